"""The block `aks` of gpu_cluster."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from ipaddress import IPv4Network

from ..._clusters.request import ClusterRequest
from ..._core import inputs
from ..._core.errors import listed
from ..._core.inputs import Json, refuse
from ..._core.markers import CREATED_FOR_TAG
from ..._model.spec import Parser
from .rules import check_tags, resource_id

_MOST_RANGES = 200
_CHANNELS = {each.lower(): each for each in ("None", "Unmanaged", "SecurityPatch", "NodeImage")}


@dataclass(frozen=True, kw_only=True)
class ClusterOptions:
    """An empty value stands for what is not stated."""

    tier: str = ""
    authorized_ip_ranges: tuple[str, ...] = ()
    identity: str = ""
    service_cidr: str = ""
    node_os_upgrades: str = ""
    tags: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, request: ClusterRequest) -> ClusterOptions:
        stated = inputs.stated_fields(request.options, f"{request.title}: aks", _PARSERS)
        return cls(**{name: _PARSERS[name](value, request.where(name)) for name, value in stated.items()})

    def stated(self) -> Json:
        return {name: value for name, value in asdict(self).items() if value}

    def require_of(self, cluster: Json, request: ClusterRequest) -> None:
        """Refuse what differs from a live cluster."""
        properties, tags = cluster["properties"], cluster.get("tags") or {}
        identities = (cluster.get("identity") or {}).get("userAssignedIdentities") or ()
        live = {
            "tier": (cluster.get("sku") or {}).get("tier"),
            "authorized_ip_ranges": authorized_ranges(cluster),
            "identity": next(iter(identities), None),
            "service_cidr": (properties.get("networkProfile") or {}).get("serviceCidr"),
            "node_os_upgrades": (properties.get("autoUpgradeProfile") or {}).get("nodeOSUpgradeChannel"),
            "tags": {key: tags.get(key) for key in self.tags},
        }
        if faults := [
            refuse(
                request.where(name),
                f"differs from the cluster's ({live[name] or 'none'}), and the collection sets it only at creation",
                "Leave it out, or change the cluster with 'az aks update'.",
            )
            for name, value in self.stated().items()
            if str(value).lower() != str(live[name]).lower()
        ]:
            raise listed([*faults])


def authorized_ranges(cluster: Json) -> tuple[str, ...]:
    ranges = (cluster["properties"].get("apiServerAccessProfile") or {}).get("authorizedIPRanges") or ()
    return tuple(sorted({each if "/" in each else f"{each}/32" for each in ranges}))


def _ranges(raw: object, where: str) -> tuple[str, ...]:
    if len(ranges := inputs.ip_ranges(raw, where)) > _MOST_RANGES:
        raise refuse(where, f"has {len(ranges)} ranges", f"Give at most {_MOST_RANGES}.")
    return ranges


def _service_range(raw: object, where: str) -> str:
    ranges = inputs.ip_ranges(raw, where)
    if len(ranges) != 1 or not 13 <= IPv4Network(ranges[0]).prefixlen <= 28:
        raise refuse(where, f"is '{', '.join(ranges)}'", "Give one range from /13 to /28.")
    return ranges[0]


def _tags(raw: object, where: str) -> dict[str, str]:
    tags = inputs.text_mapping(raw, where)
    if CREATED_FOR_TAG in map(str.lower, tags):
        raise refuse(where, f"has the reserved key '{CREATED_FOR_TAG}'", "Remove it.")
    check_tags(tags, where)
    return tags


_PARSERS: dict[str, Parser] = {
    "tier": lambda raw, where: inputs.one_of(raw, where, ("free", "standard")).capitalize(),
    "authorized_ip_ranges": _ranges,
    "identity": resource_id,
    "service_cidr": _service_range,
    "node_os_upgrades": lambda raw, where: _CHANNELS[inputs.one_of(raw, where, _CHANNELS)],
    "tags": _tags,
}
