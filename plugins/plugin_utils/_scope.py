"""What a playbook works on under --limit, in which a cluster and its GPU hosts can stand for each other."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ansible import context
from ansible.executor.playbook_executor import PlaybookExecutor
from ansible.utils.display import Display
from ansible.vars.hostvars import HostVars

from ..filter._inventory import provider, variable_text
from ..module_utils._core.errors import some

VARIABLE = "_gpuready_scope"

_GROUPS = {"clusters": "gpu_clusters", "hosts": "gpu_hosts"}
_NOUNS = {
    "clusters": "cluster",
    "existing": "cluster of the provider existing",
    "hosts": "GPU host",
}


@dataclass(frozen=True, kw_only=True)
class Fleet:
    clusters: Sequence[str]
    hosts: Sequence[str]
    read: Callable[[str, str], str]  # a host's variable

    def cluster_of(self, host: str) -> str:
        cluster = self.read(host, "gpu_member_of")
        return cluster if cluster in self.clusters else ""

    def stood_for(self, named: Collection[str], kinds: Collection[str]) -> list[str]:
        """The clusters of the named hosts, and the hosts of each named cluster of which no host is named."""
        if not kinds:
            return []
        of_named = {self.cluster_of(host) for host in self.hosts if host in named}
        clusters = [each for each in self.clusters if each in of_named] if "clusters" in kinds else []
        whole = {each for each in self.clusters if each in named} - of_named if "hosts" in kinds else set()
        return [*clusters, *(host for host in self.hosts if whole and self.cluster_of(host) in whole)]

    def nodes(self, named: Collection[str]) -> dict[str, list[str]]:
        """For each cluster that only its hosts stand for, their nodes."""
        found: dict[str, list[str]] = {}
        for host in self.hosts:
            if host in named and (cluster := self.cluster_of(host)) and cluster not in named:
                found.setdefault(cluster, []).append((self.read(host, "gpu_node_name") or host).lower())
        return found

    def has_work(self, in_run: Collection[str], kinds: Collection[str]) -> bool:
        def is_existing(cluster: str) -> bool:
            stated = provider(self.read(cluster, "gpu_provider"))
            return stated["name"] not in stated["clouds"]

        return any(
            (each in self.hosts and "hosts" in kinds)
            or (each == "localhost" and each in kinds)
            or (each in self.clusters and ("clusters" in kinds or ("existing" in kinds and is_existing(each))))
            for each in in_run
        )

    def no_work(self, limit: str, named: list[str], kinds: Sequence[str]) -> str:
        if list(kinds) == ["localhost"]:
            return f"--limit {limit} leaves out localhost, where this playbook runs. Nothing was changed. Drop it."
        owners = sorted({self.cluster_of(each) for each in named if each in self.hosts} - {"", *named})
        next_step = f"To work on the whole cluster, name {some(owners)}." if owners else "Correct the limit."
        if not owners and "existing" not in kinds and not {*self.hosts, *self.clusters}.isdisjoint(named):
            next_step += " A GPU host belongs to the cluster in its gpu_member_of."
        return (
            f"--limit {limit} leaves nothing to do: it matches {some(named) or 'no host'}, and this playbook works on "
            f"a {' or '.join(_NOUNS[kind] for kind in kinds)}. Nothing was changed. {next_step}"
        )


def begin(wishes: Mapping[str, Any], groups: Mapping[str, str]) -> str:
    """Set the limit as this playbook reads it, and leave the outcome in VARIABLE. Gives the refusal, if any."""
    if not wishes and context.CLIARGS.get("listhosts"):
        return ""  # Ansible lists every play under the last limit, and would hide the hosts that a run reaches
    executor = _executor()
    inventory, manager = executor._inventory, executor._variable_manager
    limit = manager.get_vars().get("ansible_limit")
    hostvars = HostVars(inventory, manager, executor._loader)

    def matching(pattern: str, *, ignore_limits: bool = False) -> list[str]:
        return [host.name for host in inventory.get_hosts(pattern, ignore_limits=ignore_limits)]

    def members(kind: str) -> list[str]:
        # Ansible warns of a pattern that matches nothing, and most inventories lack one of our two groups.
        pattern = groups[kind] or _GROUPS[kind]
        return matching(pattern, ignore_limits=True) if groups[kind] or pattern in inventory.groups else []

    fleet = Fleet(
        clusters=members("clusters"),
        hosts=members("hosts"),
        read=lambda host, name: variable_text(hostvars[host], name),
    )
    inventory.subset(limit)
    named = matching("localhost,all")
    refusal, nodes = "", {}
    if (needed := wishes.get("needs")) and not any(getattr(fleet, kind) for kind in needed):
        refusal = _no_group(" or ".join(groups[kind] or _GROUPS[kind] for kind in needed), wishes.get("hint", ""))
    elif limit and wishes.get("works_on"):
        widens = wishes.get("widens_to", ())
        patterns, added = list(inventory._subset), fleet.stood_for(named, widens)
        # A playbook that changes hosts takes none beyond those that the limit names.
        if added and list(wishes["works_on"]) == ["hosts"] and not set(named).isdisjoint(fleet.hosts):
            inventory.subset([*patterns, *added])
            _warn_of_clusters(limit, sorted({fleet.cluster_of(each) for each in {*matching("all")} & {*added}}))
            added = []
        # With a slip in `rack,gpu02`, the run would take every host in place of one.
        if set(added) & set(fleet.hosts):
            refusal = _unmatched(
                limit, [each for each in patterns if each and not matching(each.lstrip("!&"), ignore_limits=True)]
            )
        # Ansible applies the limit's own exclusions last, so they also hold for what is added.
        inventory.subset([*patterns, *named, *([] if refusal else added)])
        nodes = fleet.nodes(named) if "clusters" in widens else {}
        if not refusal and not fleet.has_work(matching("localhost,all"), wishes["works_on"]):
            refusal = fleet.no_work(limit, [each for each in named if each != "localhost"], wishes["works_on"])
    if refusal and not named:
        inventory.subset("localhost")  # someone has to say it
    outcome = {"refusal": refusal, "nodes": nodes, "named": named, "in_run": matching("all")}
    inventory.groups["all"].set_variable(VARIABLE, outcome)
    return refusal


def _warn_of_clusters(limit: str, clusters: list[str]) -> None:
    if clusters:
        Display().warning(f"--limit {limit} names GPU hosts, so {some(clusters)} does not stand for its own.")


def _unmatched(limit: str, patterns: list[str]) -> str:
    if not patterns:
        return ""
    return (
        f"In --limit {limit}, {some(patterns)} matches no host, and a cluster would then stand for all its hosts. "
        "Nothing was changed. Correct the limit."
    )


def _no_group(group: str, hint: str) -> str:
    return (
        f"The inventory has no host in the group {group}. Nothing was changed. {hint}{' ' if hint else ''}"
        "Give an inventory with -i, or name your groups in gpu_clusters_group and gpu_hosts_group. "
        "If Ansible warned that it cannot parse the file, save it as UTF-8 with no byte order mark, and not as UTF-16."
    )


def _executor() -> Any:
    """What runs the playbook. Ansible hands no plugin its inventory, but it is this that renders a play's hosts."""
    callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(None))
    return next(each for each in callers if isinstance(each, PlaybookExecutor))
