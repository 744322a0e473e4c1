"""The block `gke` of gpu_cluster, parsed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Network

from ...._clusters.request import ClusterRequest
from ...._core import inputs
from ...._core.inputs import Json, refuse
from ...._model.spec import Parser
from ..rules import choice, cloud_labels, compute_name, constant

_MOST_AUTHORIZED_NETWORKS = 50


@dataclass(frozen=True)
class KubernetesAccount:
    namespace: str
    name: str
    google_account: str | None  # None: the nodes' own


def parse_options(request: ClusterRequest) -> Json:
    """The stated options, checked. Those that are left out are missing."""
    stated = inputs.stated_fields(request.options, f"{request.title}: gke", _PARSERS)
    return {name: _PARSERS[name](value, request.where(name)) for name, value in stated.items()}


def _matching(raw: object, where: str, form: str, example: str) -> str:
    if not re.fullmatch(form, value := inputs.text(raw, where)):
        raise refuse(where, f"has '{value}'", f"Write it like {example}.")
    return value


def _range(raw: object, where: str) -> str:
    written = _matching(raw, where, r"[0-9.]+/[0-9]+", "10.0.0.0/19")
    try:
        return str(IPv4Network(written))
    except ValueError as error:
        raise refuse(where, f"is not an address range ({error})", "Write it like 10.0.0.0/19.") from error


def _range_or_mask(raw: object, where: str) -> str:
    written = inputs.text(raw, where)
    return written if re.fullmatch(r"/(9|[12][0-9])", written) else _range(written, where)


def _ranges(raw: object, where: str) -> tuple[str, ...]:
    return tuple(_range(item, where) for item in inputs.text_list(raw, where))


def _internal_ranges(raw: object, where: str) -> tuple[str, ...]:
    ranges = tuple(sorted(_ranges(raw, where)))
    # Compute Engine takes a rule with no source as one for every address.
    if not ranges or any(IPv4Network(each).prefixlen < 8 for each in ranges):
        raise refuse(where, "would open every port to the internet", "List your own ranges, or leave it out.")
    return ranges


def _authorized_networks(raw: object, where: str) -> tuple[str, ...]:
    if len(ranges := _ranges(raw, where)) > _MOST_AUTHORIZED_NETWORKS:
        raise refuse(where, f"has {len(ranges)} ranges", f"Give at most {_MOST_AUTHORIZED_NETWORKS}.")
    return tuple(sorted(ranges))


def _mtu(raw: object, where: str) -> int:
    if (mtu := inputs.whole_number(raw, where, 1300)) > 8896:
        raise refuse(where, f"is {mtu}, but must be at most 8896", "Correct the value.")
    return mtu


def _security_group(raw: object, where: str) -> str:
    return (
        "" if raw in ([], {}) else _matching(raw, where, r"gke-security-groups@\S+", "gke-security-groups@example.com")
    )


def _components(raw: object, where: str) -> tuple[str, ...]:
    """The stated components with the system's own, without which GKE takes none."""
    names = {constant(item, where) for item in inputs.text_list(raw, where)}
    return tuple(sorted(names and {*names, "SYSTEM_COMPONENTS"}))


def _roles(raw: object, where: str) -> tuple[str, ...]:
    form = r"((projects|organizations)/[^/\s]+/)?roles/[\w.]+"
    return tuple(_matching(item, where, form, "roles/logging.logWriter") for item in inputs.text_list(raw, where))


def _kubernetes_account(raw: object, where: str) -> KubernetesAccount | None:
    fields = inputs.stated_fields(raw, where, ("namespace", "name", "google_account"))
    if not fields:
        return None
    label, account = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", fields.get("google_account")
    return KubernetesAccount(
        _matching(fields.get("namespace", "default"), f"{where}.namespace", label, "team-a"),
        _matching(fields.get("name", ""), f"{where}.name", label, "trainer"),
        account and _matching(account, f"{where}.google_account", r"[-\w.]+@[-\w.]+", "a@b.iam.gserviceaccount.com"),
    )


_SWITCHES = (
    *("hold_upgrades", "dataplane_v2", "multi_networking", "workload_identity", "shielded_nodes"),
    *("disk_driver", "gcsfuse_driver", "allow_iap_ssh", "allow_ping", "dashboard"),
    *("private_nodes", "dns_endpoint", "ip_endpoint"),
)
_PARSERS: Mapping[str, Parser] = {
    **dict.fromkeys(_SWITCHES, inputs.boolean),
    "channel": constant,
    "pod_range": _range_or_mask,
    "service_range": _range_or_mask,
    "pod_range_name": compute_name,
    "service_range_name": compute_name,
    "authorized_networks": _authorized_networks,
    "security_group": _security_group,
    "logging": _components,
    "monitoring": _components,
    "autoscaling_profile": choice("optimize_utilization", "balanced"),
    "tags": cloud_labels,
    "network": compute_name,
    "subnetwork": compute_name,
    "node_range": _range,
    "mtu": _mtu,
    "gpu_ranges": _ranges,
    "gpu_mtu": _mtu,
    "internal_ranges": _internal_ranges,
    "node_roles": _roles,
    "kubernetes_account": _kubernetes_account,
}
