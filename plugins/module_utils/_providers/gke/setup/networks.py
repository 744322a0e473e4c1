"""Compares the networks that a cluster needs with those that exist. The role creates the rest, through google.cloud."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial

from ...._clusters.plan import ClusterPlan, ClusterStep
from ...._core.errors import ForbiddenError, some
from ...._core.inputs import Json, refuse
from ...._core.markers import CREATED_FOR_TAG
from ...._plan.model import Change
from ...._plan.writes import created, deleted
from ..api import short_name
from ..cluster import GkeCluster
from ..connections import routers
from ..operations import delete_compute_resource
from . import nat
from .layout import OPTIONAL_RULES, Network

_MADE_BY_THE_ROLE = {"networks": "network", "subnetworks": "subnet", "firewalls": "firewall rule"}
_NOUNS = {**_MADE_BY_THE_ROLE, "routers": nat.KIND}
# Google refuses to delete a subnet that others still use, which stops the removal while they have their rules.
_REMOVAL_ORDER = ("subnetworks", "routers", "firewalls", "networks")

_OTHER_NAMES = "Set gke.network_prefix in pool_defaults (gke_network_prefix in an inventory)."


class Networks:
    def __init__(self, cluster: GkeCluster) -> None:
        self._cluster = cluster
        self._google = cluster.google

    @cached_property
    def _live(self) -> dict[str, dict[str, Json]]:
        return {
            kind: self._google.by_name(self._google.compute(self._folder(kind)), f"list the {noun}s")
            for kind, noun in _MADE_BY_THE_ROLE.items()
        }

    def require_subnet(self, network: str, subnet: str, host: str, options: Json, where: Callable[[str], str]) -> None:
        """Refuses a cluster's subnet that is missing or lacks the named ranges. `host` is that of a Shared VPC."""
        if host and "pod_range_name" not in options:
            cause = "is missing, but GKE cannot make a range for pods in a Shared VPC"
            raise refuse(where("pod_range_name"), cause, "Name a secondary range of the subnet.")
        url = self._google.compute(f"{self._folder('subnetworks')}/{subnet}", project=host)
        try:
            found = (
                self._google.find(url, f"read the subnet {subnet}") if host else self._live["subnetworks"].get(subnet)
            )
        except ForbiddenError:
            if not host:
                raise
            self._google.run.warn(f"The shared subnet {subnet} cannot be read, so it was not checked.")
            return
        if not found or short_name(found["network"]) != network:
            cause = f"is {network}, which has no subnet {subnet} in {self._google.region}"
            raise refuse(where("network"), cause, "Name a pair that exists, or leave both out to have one made.")
        names = [each["rangeName"] for each in found.get("secondaryIpRanges", ())]
        for option in ("pod_range_name", "service_range_name"):
            if option in options and options[option] not in names:
                cause = f"is {options[option]}, which the subnet {subnet} does not have"
                raise refuse(where(option), cause, f"Use one of: {', '.join(names)}." if names else "Add it there.")

    def is_or_will_be_ours(self, network: str) -> bool:
        return network not in self._live["networks"] or self.is_ours(network)

    def is_ours(self, name: str, kind: str = "networks") -> bool:
        return self._live[kind].get(name, {}).get("description") == self._cluster.marker

    def plan(self, wanted: list[Network], options: Json, where: Callable[[str], str]) -> ClusterPlan:
        """Lists the networks, subnets and firewall rules that are missing.

        Someone else's network of the same name is used as it is, and gets no firewall rule.
        """
        missing: dict[str, list[Json]] = {kind: [] for kind in _MADE_BY_THE_ROLE}
        for network in wanted:
            self._check(network, options, where)
            is_new = network.name not in self._live["networks"]
            link = (
                f"https://www.googleapis.com/compute/v1/projects/{self._google.project}/global/networks/{network.name}"
            )
            marked, inside = {"description": self._cluster.marker}, {"network": {"selfLink": link}}
            subnet: Json = {"name": network.name, "ip_cidr_range": network.range, "region": self._google.region}
            parts: list[tuple[str, Json]] = [
                ("networks", {"name": network.name, "mtu": network.mtu}),
                ("subnetworks", subnet | inside),
                *(("firewalls", rule | inside) for rule in network.rules if is_new or self.is_ours(network.name)),
            ]
            for kind, part in parts:
                if part["name"] not in self._live[kind]:
                    missing[kind].append(part | marked)
                elif (owner := self._network_of(kind, part["name"])) != network.name:
                    cause = f"needs the name {part['name']}, which a {_NOUNS[kind]} of network {owner} has"
                    raise refuse(self._cluster.title, cause, _OTHER_NAMES)
        prerequisites = {
            kind: f"create {len(parts)} {_NOUNS[kind]}{'s' * (len(parts) > 1)} ({some([p['name'] for p in parts], 3)})"
            for kind, parts in missing.items()
            if parts
        }
        return ClusterPlan(
            prerequisites=prerequisites,
            details=missing,
            before_steps=[_creation(kind, part, len(parts)) for kind, parts in missing.items() for part in parts],
        )

    def closings(self, prefix: str, options: Json) -> list[ClusterStep]:
        names = [f"{prefix}-{rule[0]}" for option, rule in OPTIONAL_RULES.items() if options.get(option) is False]
        return [self._deletion("firewalls", name) for name in names if self.is_ours(name, "firewalls")]

    def plan_removal(self, in_use: set[str]) -> ClusterPlan:
        """Plans the deletion of our unused networks, each after what is in it."""
        subnets = self._live["subnetworks"]
        self._live["routers"] = self._routers() if any(map(self.is_ours, self._live["networks"])) else {}
        shared = {self._network_of("subnetworks", name) for name in subnets if not self.is_ours(name, "subnetworks")}
        # Only this region's subnets are listed, but a network names those of all regions.
        for name, network in self._live["networks"].items():
            if any(self._folder("subnetworks") not in link for link in network.get("subnetworks", ())):
                shared.add(name)
        reasons = dict.fromkeys(shared, "it holds a subnet of someone else's") | dict.fromkeys(in_use, "it is in use")
        ours = [(kind, name) for kind in _REMOVAL_ORDER for name in self._live[kind] if self.is_ours(name, kind)]
        return ClusterPlan(
            steps=[self._deletion(kind, name) for kind, name in ours if self._network_of(kind, name) not in reasons],
            kept=[
                f"the {_NOUNS[kind]} {name}: {reasons[name]}"
                for kind, name in ours
                if kind == "networks" and name in reasons
            ],
        )

    def _routers(self) -> dict[str, Json]:
        try:
            return routers(self._google)
        except ForbiddenError as error:
            self._google.run.warn(f"{error.problem} A Cloud NAT of the collection's, if any, stays with its network.")
            return {}

    def _check(self, network: Network, options: Json, where: Callable[[str], str]) -> None:
        maker = self._live["networks"].get(network.name, {}).get("description", "")
        if maker.startswith(CREATED_FOR_TAG) and not self.is_ours(network.name):
            cause = f"needs the network {network.name}, which was made for another cluster ({maker})"
            raise refuse(self._cluster.title, cause, _OTHER_NAMES)
        rule = network.rules[0]
        live_sources = self._live["firewalls"].get(rule["name"], {}).get("sourceRanges")
        for option, wanted, found in (
            (network.mtu_option, network.mtu, self._live["networks"].get(network.name, {}).get("mtu")),
            (network.range_option, network.range, self._live["subnetworks"].get(network.name, {}).get("ipCidrRange")),
            ("internal_ranges", rule["source_ranges"], live_sources and sorted(live_sources)),
        ):
            if option in options and found not in (None, wanted):
                cause = (
                    f"is {wanted}, but network {network.name} has {found}, and the collection never changes a network"
                )
                raise refuse(where(option), cause, "State what it has, or change it with Google's tools.")

    def _network_of(self, kind: str, name: str) -> str:
        return name if kind == "networks" else short_name(self._live[kind].get(name, {}).get("network", ""))

    def _folder(self, kind: str) -> str:
        return f"regions/{self._google.region}/{kind}" if kind in ("subnetworks", "routers") else f"global/{kind}"

    def _deletion(self, kind: str, name: str) -> ClusterStep:
        what = f"the {_NOUNS[kind]} {name}"
        remove = partial(delete_compute_resource, self._google, f"{self._folder(kind)}/{name}", what)
        return ClusterStep(
            description=f"delete {what}", operation=remove, group=kind, writes=(deleted(_NOUNS[kind], name),)
        )


def _creation(kind: str, part: Json, of_its_kind: int) -> Change:
    settings = {name: value for name, value in part.items() if name not in ("name", "description")}
    settings |= {"network": short_name(part["network"]["selfLink"])} if "network" in part else {}
    says = f"{of_its_kind} {_NOUNS[kind]}{'s' * (of_its_kind > 1)}"
    return created(_NOUNS[kind], part["name"], settings, says=says, part_of="networks")
