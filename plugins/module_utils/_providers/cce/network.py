"""How a new pool fits the cluster's network, and whether its nodes can reach the internet."""

from __future__ import annotations

import ipaddress
from collections import Counter
from contextlib import suppress
from urllib.parse import urlsplit

from ..._core.errors import some
from ..._core.inputs import Json
from ..._core.preflight import Preflight
from ..._model.pool import Pool, Status
from .cluster import CceCluster
from .member import members_of

POD_GROUPS = "pod_security_groups"


def usual_network(cluster: CceCluster, pools: list[Pool]) -> Json:
    """The subnet and security groups of most working nodes. Each is left out if CCE's default works for any."""
    defaults = {"cce.subnet_id": cluster.host_network.get("subnet"), "cce.security_groups": (), POD_GROUPS: ()}
    in_use: dict[str, Counter[object]] = {name: Counter() for name in defaults}
    serving = (pool for pool in pools if pool.status in (Status.ACTIVE, Status.UPDATING))
    for member in (each for pool in serving for each in members_of(pool) if each.nodes):
        pod_groups = tuple(sorted(group["id"] for group in member.spec.get("podSecurityGroups") or ()))
        fields = member.fixed_fields() | {POD_GROUPS: pod_groups}
        for name, default in defaults.items():
            in_use[name][fields[name] or default] += member.nodes
    return {name: used.most_common(1)[0][0] for name, used in in_use.items() if used and defaults[name] not in used}


def check_route_out(cluster: CceCluster, pools: list[str], driver_url: str | None, preflight: Preflight) -> None:
    """Doubt that GPU pools with no public addresses get their driver: from that address, or else from registries."""
    if not pools or (driver_url and _is_near(driver_url)):
        return
    session = cluster.session
    with preflight.checking("whether the VPC has a NAT gateway"):
        url, vpc = session.url_of("nat"), cluster.host_network.get("vpc", "")
        gateways = session.call("GET", f"{url}/nat_gateways", "list the NAT gateways", router_id=vpc)
        for gateway in gateways.get("nat_gateways") or ():
            rules = session.call("GET", f"{url}/snat_rules", "list the SNAT rules", nat_gateway_id=gateway["id"])
            if rules.get("snat_rules"):
                return
        source = urlsplit(driver_url).hostname if driver_url else "NVIDIA's registry"
        preflight.doubt(
            f"The VPC of {cluster.title} has no NAT gateway with an SNAT rule, so the nodes of {some(pools)} may not "
            f"reach {source} for their driver, and would be billed with no usable GPU.",
            "Unless they have another route or a mirror, add one or set cce.public_ip.",
        )


def _is_near(url: str) -> bool:
    """Whether nodes reach it with no route to the internet: in OBS, or at a private address."""
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return not ipaddress.ip_address(host).is_global
    return "obs" in host.split(".")
