"""Which networks, subnets and firewall rules a cluster and its pools need. Pure."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import IPv4Network
from itertools import combinations

from ...._clusters.request import ClusterRequest
from ...._core.inputs import Json, refuse
from ...._model.spec import PoolSpec
from ..api import Google
from ..fabrics import FABRICS, MANAGED, default_networks, gpu_network_name
from ..reader import inventory_name, networks_of

# Outside 10.0.0.0/8, from which GKE picks the pods' range with no regard to other networks.
_GPU_RANGES = tuple(map(str, IPv4Network("192.168.0.0/16").subnets(new_prefix=19)))
_EVERYTHING = [{"ip_protocol": "icmp"}, *({"ip_protocol": name, "ports": ["0-65535"]} for name in ("tcp", "udp"))]
# By the option that asks for it: the end of its name, its source, and what it lets in.
OPTIONAL_RULES = {
    "allow_iap_ssh": ("iap-ssh", "35.235.240.0/20", [{"ip_protocol": "tcp", "ports": ["22"]}]),
    "allow_ping": ("external-ingress", "0.0.0.0/0", [{"ip_protocol": "icmp"}]),
}


@dataclass(frozen=True)
class Network:
    """A network with one subnet of the same name. The rules are in the words of google.cloud's module."""

    name: str
    mtu: int
    range: str
    rules: tuple[Json, ...]  # the first is the internal one
    mtu_option: str
    range_option: str


def prefix_of(request: ClusterRequest) -> str:
    return str(request.pool_defaults.get("gke.network_prefix") or request.name)


def host_project_of(request: ClusterRequest, google: Google) -> str:
    """The stated host project of a Shared VPC, or nothing."""
    stated = request.pool_defaults.get("gke.network_project") or ""
    return "" if stated == google.project else str(stated)


def primary_network(prefix: str, options: Json) -> Network:
    cidr = options.get("node_range", "10.0.0.0/19")
    rules = [_internal_rule(f"{prefix}-internal-ingress", cidr, options)]
    for option, (suffix, source, allowed) in OPTIONAL_RULES.items():
        if options.get(option):
            rules.append({"name": f"{prefix}-{suffix}", "source_ranges": [source], "allowed": allowed})
    return Network(prefix, options.get("mtu", 8896), cidr, tuple(rules), "mtu", "node_range")


def gpu_networks(request: ClusterRequest, options: Json, live: Json) -> list[Network]:
    ranges = options.get("gpu_ranges", _GPU_RANGES)
    networks = {}
    for prefix, pairs, _ in pool_networks(request, live):
        for number in range(len(_GPU_RANGES)):
            name = gpu_network_name(prefix, number)
            if f"{name}/{name}" not in pairs:
                continue
            if number >= len(ranges):
                raise refuse(request.where("gpu_ranges"), f"has no range for {name}", "Give one for each GPU network.")
            rule = _internal_rule(f"{prefix}-internal-ingress-gpu-{number}", ranges[number], options)
            networks[name] = Network(
                name, options.get("gpu_mtu", 8244), ranges[number], (rule,), "gpu_mtu", "gpu_ranges"
            )
    return list(networks.values())


def pool_networks(request: ClusterRequest, live: Json) -> Iterator[tuple[str, tuple[str, ...], bool]]:
    """For each listed pool with named networks: their prefix, the networks, and whether the pool is yet to be made."""
    existing = {inventory_name(pool, request.name): pool for pool in live.get("nodePools", ())}
    for spec in request.pools:
        prefix, pool = spec.get("gke.network_prefix") or prefix_of(request), existing.get(spec.name)
        (machine_type,) = spec.fields.instance_types or (pool["config"]["machineType"] if pool else "",)
        kept = pool if pool and pool["config"]["machineType"] == machine_type else None
        pairs = spec.fields.get("gke.networks", networks_of(kept) if kept else default_networks(machine_type, prefix))
        if pairs and pairs != MANAGED:
            yield prefix, pairs, not kept or pairs != networks_of(kept)


def new_fabrics(request: ClusterRequest, live: Json) -> Iterator[tuple[PoolSpec, str]]:
    """The listed pools that are yet to get machines with GPUDirect, each with its fabric."""
    existing = {
        (inventory_name(pool, request.name), pool["config"]["machineType"]) for pool in live.get("nodePools", ())
    }
    for spec in request.pools:
        fields = request.pool_defaults | spec.fields
        for machine_type in fields.instance_types:
            if (
                machine_type in FABRICS
                and fields.get("gke.networks") != ()
                and (spec.name, machine_type) not in existing
            ):
                yield spec, FABRICS[machine_type].name


def check_ranges(request: ClusterRequest, networks: list[Network], options: Json) -> None:
    """Refuses address ranges that overlap. A node has an interface in each, and routes to pods and services besides."""
    ranges = [(network.range_option, network.range) for network in networks]
    ranges += [(name, options[name]) for name in ("pod_range", "service_range") if options.get(name, "/")[0] != "/"]
    for (option, first), (other, second) in combinations(ranges, 2):
        if IPv4Network(first).overlaps(IPv4Network(second)):
            raise refuse(request.where(option), f"has {first}, which overlaps {second} of {other}", "Move one of them.")


def _internal_rule(name: str, own_range: str, options: Json) -> Json:
    return {"name": name, "source_ranges": list(options.get("internal_ranges", [own_range])), "allowed": _EVERYTHING}
