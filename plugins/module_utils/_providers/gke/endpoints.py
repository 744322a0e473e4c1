"""The addresses of a cluster's Kubernetes API, and which of them to use. Pure."""

from __future__ import annotations

from ..._core.inputs import Json
from ..._core.nested import dig

KINDS = ("public", "dns", "private")


def addresses(cluster: Json) -> dict[str, str]:
    """Those that take users' requests, by kind, the most widely reachable first."""
    by_name = dig(cluster, "controlPlaneEndpointsConfig", "dnsEndpointConfig") or {}
    by_ip = dig(cluster, "controlPlaneEndpointsConfig", "ipEndpointsConfig") or {}
    found = {
        "public": by_ip.get("enabled") and by_ip.get("enablePublicEndpoint") and by_ip.get("publicEndpoint"),
        "dns": by_name.get("allowExternalTraffic") and by_name.get("endpoint"),
        "private": by_ip.get("enabled") and by_ip.get("privateEndpoint"),
    }
    return {kind: str(address) for kind, address in found.items() if address}


def is_dns(cluster: Json, address: str) -> bool:
    """Whether it is the DNS endpoint, whose certificate is signed by a public authority and not by the cluster's."""
    return bool(address == dig(cluster, "controlPlaneEndpointsConfig", "dnsEndpointConfig", "endpoint"))
