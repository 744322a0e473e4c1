"""Private filters that read variables: the provider, what belongs to which cluster, and the surveys that set them.

Ansible imports every filter file in each task's process, so these import next to nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ansible.plugins.filter.core import ansible_default

Variables = Mapping[str, Any]
HostVariables = Mapping[str, Variables]

_ROLES = Path(__file__).parents[2] / "roles"


def provider(stated: object, fallback: str = "") -> dict[str, Any]:
    """The provider that gpu_provider names, and the clouds that it could name."""
    name = str(stated or "").strip().lower() or fallback
    # A cloud is a role that can inspect a cluster, so that a new one is entered in no list.
    clouds = sorted({path.parents[1].name for path in _ROLES.glob("*/tasks/inspect.yml")} - {"cloud_common"})
    return {"name": name, "is_known": name in (*clouds, "existing"), "clouds": clouds}


def names(stated: object) -> list[str]:
    """The names in a list, in a text with commas between them, or in a mix of both.

    Refuses nothing: the module that gets the same value has the better message.
    """
    if isinstance(stated, list | tuple):
        return [name for item in stated for name in names(item)]
    parts = [] if stated is None else str(stated).split(",")
    return [part.strip() for part in parts if part.strip()]


def host_pools(pools: object, cluster: str, hosts: Iterable[str], hostvars: HostVariables) -> list[str] | bool:
    """The pools whose driver comes from the cluster's inventory hosts. With no pool stated, whether all do."""
    members = [
        (variable_text(variables, "gpu_node_name") or host, variable_text(variables, "nvidia_gpu_stack_driver_source"))
        for host in hosts
        if variable_text(variables := hostvars[host], "gpu_member_of") == cluster
    ]
    with_driver = [node.lower() for node, driver_source in members if driver_source != "operator"]
    all_bring_driver = 0 < len(with_driver) == len(members)

    def is_of_hosts(pool: Variables) -> bool:
        nodes = names(pool.get("nodes") or None)
        return not set(nodes).isdisjoint(with_driver) if nodes else all_bring_driver

    stated = _named_pools(pools)
    if not stated:
        return all_bring_driver
    return [pool["name"] for pool in stated if pool.get("state") != "absent" and is_of_hosts(pool)]


def pool_of_node(pools: object, node: str) -> str:
    """The stated pool that lists a node, or else the only one, if that goes by a selector. Empty if unknown."""
    stated = [pool for pool in _named_pools(pools) if pool.get("state") != "absent"]
    listing = [pool for pool in stated if node.lower() in names(pool.get("nodes") or None)]
    candidates = listing or [pool for pool in stated if not pool.get("nodes")]
    return str(candidates[0]["name"]) if len(candidates) == 1 else ""


def diagnosed_twins(host: str, hosts: Iterable[str], hostvars: HostVariables) -> list[str]:
    """The other hosts for which doctor.yml read the same cluster: by its uid, or else by its address."""
    identities = {each: hostvars[each].get("_doctor", {}).get("cluster_identity") for each in hosts}
    own = identities.pop(host)

    def is_same(other: Variables) -> bool:
        key = "uid" if own.get("uid") and other.get("uid") else "fingerprint"
        return bool(own[key] == other[key])

    return [other for other, identity in identities.items() if own and identity and is_same(identity)]


def fleet_counts(hosts: Iterable[str], hostvars: HostVariables) -> dict[str, Variables]:
    """What fleet.yml counted on each cluster, by itself or through the role of a cloud, or why it could not."""
    counts = {}
    for host in hosts:
        variables = hostvars[host]
        own = variables.get("_fleet_counted") or {"failed": True, "msg": "It failed earlier in this run."}
        counts[own.get("name", host)] = variables["_cloud_common_counted"] if own.get("skipped") else own
    return counts


def left_out_twins(
    identity: Variables, host: str, clusters: list[str], in_play: list[str], hostvars: Any, playbook_dir: str
) -> list[str]:
    """The clusters outside the play whose variables lead to the cluster of `host`, which has this identity."""
    own = variable_text(hostvars[host], "gpu_member_of") or host
    others = [other for other in clusters if other != own and other not in in_play]
    if own not in clusters or not others:
        return []
    from ..plugin_utils._twins import twins_by_inventory

    def read(each: str, name: str) -> object:
        return ansible_default(hostvars[each].get(name), "", True)

    def read_raw(each: str, name: str) -> object:
        return hostvars.raw_get(each).get(name)

    return twins_by_inventory(identity, own, others, read, read_raw, playbook_dir)


def identity_seen(cluster: str, hosts: Iterable[str], hostvars: HostVariables) -> Variables:
    """What an earlier play found of a cluster, by itself or through the node of one of these GPU hosts."""
    if found := hostvars[cluster].get("existing_cluster"):
        return dict(found["identity"])
    members = (variables for host in hosts if variable_text(variables := hostvars[host], "gpu_member_of") == cluster)
    return next(filter(None, (each.get("_nvidia_gpu_stack_node_identity") for each in members)), {})


def confirmations(
    host: str, name: str, cluster_id: str, in_play: list[str], clusters: list[str], hostvars: HostVariables
) -> list[str]:
    """The words that confirm the teardown of a host's cluster, and of no other in the play. The best comes first.

    That is the cluster's `name`. One that has a namesake is also confirmed by its host, or by its id.
    """

    def name_of(other: str) -> str:
        # The variables of a host outside the play may be in a vault that this run cannot open.
        with suppress(Exception):
            variables = hostvars[other]
            seen = variables.get("_cloud_common_stated_name") or variables.get("existing_cluster", {}).get("name")
            return seen or variable_text(variables, "gpu_cluster_name") or other
        return other

    others = {other: name_of(other) for other in {*in_play, *clusters} if other != host}
    words = [name, host, cluster_id] if name in others.values() else [name]
    taken = {others[other] for other in in_play if other != host}
    return [word for word in dict.fromkeys(words) if word not in taken]


def user_path(stated: object, playbook_dir: str) -> object:
    """A relative path as the collection's own modules take it, for the modules of another."""
    from ..plugin_utils import _paths

    return _paths.user_path(stated, playbook_dir)


def user_environment(playbook_dir: str) -> dict[str, str]:
    """What makes another collection's modules find the same credential files as our own."""
    from ..plugin_utils import _paths

    return _paths.user_environment(playbook_dir)


def hosts_in_order(groups: Mapping[str, Iterable[str]], *wanted: str) -> list[str] | str:
    """A play's hosts: one group after another, each by name. Ansible refuses an empty list, so none is a pattern."""
    return [host for group in wanted for host in sorted(groups.get(group, ()), key=str.lower)] or "!all"


def batches(hosts: list[str] | str, hostvars: HostVariables) -> list[int]:
    """A play's `serial`. A batch leaves room for the nodes out of service that the play will not return."""
    checked = [] if isinstance(hosts, str) else [hostvars[host] for host in hosts]
    nodes = {(variable_text(each, "gpu_node_name") or each["inventory_hostname"]).lower() for each in checked}
    sizes = []
    for variables in checked:
        terms, node = variables["_nvidia_gpu_stack_terms"], variables["_nvidia_gpu_stack_node_result"]
        size = terms["batch_size"]
        sizes.append(size if isinstance(size, int) else len(checked) * int(size.removesuffix("%")) // 100)
        if terms["max_out"]:
            staying_out = {*node.get("others_out_of_service", ())} - nodes
            sizes.append(terms["max_out"] - len(staying_out))
    return [1, max(1, min(sizes, default=1))]


def host_readings(hosts: Iterable[str], cluster: str, hostvars: HostVariables) -> list[Variables]:
    """What doctor.yml read on the hosts of a cluster. The cluster "" stands for the hosts that are judged alone."""
    each_host = (hostvars[host] for host in hosts)
    return [variables["_doctor_host"] for variables in each_host if variables.get("_doctor_cluster") == cluster]


def scope(wishes: Variables, clusters_group: str = "", hosts_group: str = "") -> str:
    """For a play's `hosts` alone: apply --limit as playbooks/_begin.yml describes, and give who must refuse the run."""
    from ..plugin_utils._scope import begin

    return "localhost,all" if begin(wishes, {"clusters": clusters_group, "hosts": hosts_group}) else "!all"


def survey(variables: Iterable[str], questions: Mapping[str, Variables]) -> dict[str, Any]:
    """An AWX survey that asks for these variables. An answer is optional, unless its question says otherwise."""
    spec = [{"variable": name, "required": False, **questions[name]} for name in variables]
    return {"name": "", "description": "", "spec": spec}


def _named_pools(pools: object) -> list[Variables]:
    """The pools of gpu_pools. Refuses nothing: the module that gets the same value has the better message."""
    from ..module_utils._core import errors, inputs

    try:
        listed = inputs.as_list(pools, "gpu_pools")
    except errors.InputError:
        return []
    return [pool for pool in listed if isinstance(pool, Mapping) and "name" in pool]


def variable_text(variables: Variables, name: str) -> str:
    """A host's variable as text. One that refers to an undefined variable is blank, as with the filter `default`."""
    return str(ansible_default(variables.get(name), "", True)).strip()


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        every = (
            *(provider, names, user_path, survey, host_pools, pool_of_node, hosts_in_order, host_readings),
            *(diagnosed_twins, left_out_twins, identity_seen, confirmations, user_environment, scope, batches),
            fleet_counts,
        )
        return {f"_{function.__name__}": function for function in every}
