"""The defaults that GKE fills into a cluster, what it refuses, and what each update does."""

from __future__ import annotations

import copy
import re

from tests.sandbox.google import catalog
from tests.sandbox.google.container.state import matching_version, version_key
from tests.sandbox.google.errors import Json, invalid

# An update's field, and the cluster's field that it replaces.
_REPLACED = {
    "desiredReleaseChannel": "releaseChannel",
    "desiredWorkloadIdentityConfig": "workloadIdentityConfig",
    "desiredShieldedNodes": "shieldedNodes",
    "desiredAuthenticatorGroupsConfig": "authenticatorGroupsConfig",
    "desiredClusterAutoscaling": "autoscaling",
    "desiredLoggingConfig": "loggingConfig",
    "desiredControlPlaneEndpointsConfig": "controlPlaneEndpointsConfig",
}
_MERGED = {"desiredAddonsConfig": "addonsConfig", "desiredMonitoringConfig": "monitoringConfig"}


def with_defaults(location: str, request: Json) -> Json:
    cluster = {
        "network": "default",
        "subnetwork": "default",
        "locations": catalog.zones_of(location)[:3] or [location],
        "releaseChannel": {"channel": "REGULAR"},
        "networkConfig": {},
        "addonsConfig": {},
        "shieldedNodes": {"enabled": True},
        "autoscaling": {"autoscalingProfile": "BALANCED"},
        "loggingConfig": {"componentConfig": {"enableComponents": ["SYSTEM_COMPONENTS", "WORKLOADS"]}},
        "monitoringConfig": {"componentConfig": {"enableComponents": ["SYSTEM_COMPONENTS"]}},
        "controlPlaneEndpointsConfig": {"ipEndpointsConfig": {"enabled": True, "enablePublicEndpoint": True}},
        **copy.deepcopy(request),
        "location": location,
        "labelFingerprint": "0",
    }
    cluster["maintenancePolicy"] = {**cluster.get("maintenancePolicy", {}), "resourceVersion": "0"}
    cluster["currentMasterVersion"] = _version(cluster, cluster.get("initialClusterVersion", catalog.DEFAULT_VERSION))
    ranges = cluster.setdefault("ipAllocationPolicy", {})
    for field, name, start, mask in (
        ("clusterIpv4CidrBlock", "clusterSecondaryRangeName", "10.64.0.0", "/14"),
        ("servicesIpv4CidrBlock", "servicesSecondaryRangeName", "10.96.0.0", "/20"),
    ):
        if field in ranges and name in ranges:
            raise invalid(f"Only one of {field} and {name} can be given.")
        if ranges.setdefault(field, mask).startswith("/"):
            ranges[field] = start + ranges[field]
    return cluster


def attach(project: str, cluster: Json, subnet: Json) -> None:
    """Put a cluster into its subnet. Replies have the names alone, and the paths in networkConfig."""
    network, path = ("projects/" + subnet[link].partition("/projects/")[2] for link in ("network", "selfLink"))
    ranges, offered = cluster["ipAllocationPolicy"], [each["rangeName"] for each in subnet.get("secondaryIpRanges", [])]
    for field in ranges.keys() & {"clusterSecondaryRangeName", "servicesSecondaryRangeName"}:
        if ranges[field] not in offered:
            raise invalid(f'Secondary range "{ranges[field]}" does not exist in subnetwork "{subnet["name"]}".')
    if path.split("/")[1] != project and "clusterSecondaryRangeName" not in ranges:
        raise invalid("A cluster in a Shared VPC must use an existing secondary range for pods.")
    ranges.setdefault("clusterSecondaryRangeName", f"gke-{cluster['name']}-pods")
    cluster["networkConfig"] |= {"network": network, "subnetwork": path}
    cluster |= {"network": network.rpartition("/")[2], "subnetwork": subnet["name"]}


def with_endpoints(cluster: Json, address: str) -> Json:
    """The cluster with its API's addresses. All are names of one loopback port."""
    config, port = copy.deepcopy(cluster["controlPlaneEndpointsConfig"]), address.rpartition(":")[2]
    name = config.setdefault("dnsEndpointConfig", {})["endpoint"] = f"localhost:{port}"
    by_ip = config.setdefault("ipEndpointsConfig", {"enabled": True, "enablePublicEndpoint": True})
    if not by_ip.get("enabled"):
        return cluster | {"controlPlaneEndpointsConfig": config, "endpoint": name}
    by_ip["privateEndpoint"] = address = f"127.0.0.1:{port}"
    by_ip["publicEndpoint"] = address if by_ip.get("enablePublicEndpoint") else None
    return cluster | {"controlPlaneEndpointsConfig": config, "endpoint": address}


def _version(cluster: Json, wanted: str) -> str:
    offered = catalog.CHANNELS.get(cluster["releaseChannel"].get("channel"), catalog.VERSIONS)
    if not (version := matching_version(wanted, offered)):
        raise invalid(f'No valid versions with the prefix "{wanted}" found.')
    return version


def check(project: str, cluster: Json) -> None:
    if not re.fullmatch(r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?", cluster.get("name", "")):
        raise invalid("Cluster.name must be at most 40 lower-case letters, digits and hyphens.")
    has_dataplane_v2 = cluster["networkConfig"].get("datapathProvider") == "ADVANCED_DATAPATH"
    if cluster["networkConfig"].get("enableMultiNetworking") and not has_dataplane_v2:
        raise invalid("Multi-networking requires Dataplane V2.")
    if has_dataplane_v2 and cluster.get("networkPolicy", {}).get("enabled"):
        raise invalid("Enabling NetworkPolicy for clusters with DatapathProvider=ADVANCED_DATAPATH is not allowed.")
    if cluster.get("workloadIdentityConfig", {}).get("workloadPool") not in (None, "", f"{project}.svc.id.goog"):
        raise invalid("The workload pool must be that of the cluster's project.")
    groups = cluster.get("authenticatorGroupsConfig", {})
    if groups.get("enabled") and not groups.get("securityGroup", "").startswith("gke-security-groups@"):
        raise invalid("The security group must be named gke-security-groups@DOMAIN.")
    for service in ("loggingConfig", "monitoringConfig"):
        components = cluster[service].get("componentConfig", {}).get("enableComponents", [])
        if components and "SYSTEM_COMPONENTS" not in components:
            raise invalid(f"{service} must include SYSTEM_COMPONENTS.")
        if "DCGM" in components and not cluster[service].get("managedPrometheusConfig", {}).get("enabled"):
            raise invalid("DCGM metrics need Managed Service for Prometheus.")


def updated(cluster: Json, update: Json) -> Json:
    if len(update) != 1:
        raise invalid("Exactly one field of the update must be set.")
    ((field, value),) = update.items()
    if field in _REPLACED:
        return cluster | {_REPLACED[field]: value}
    if field in _MERGED:
        return cluster | {_MERGED[field]: cluster[_MERGED[field]] | value}
    if field == "desiredEnableMultiNetworking":
        return cluster | {"networkConfig": cluster["networkConfig"] | {"enableMultiNetworking": value}}
    if field == "desiredMasterVersion":
        version = _version(cluster, value)
        if version_key(version)[1] - version_key(cluster["currentMasterVersion"])[1] not in (0, 1):
            raise invalid("The master can only be upgraded by one minor version at a time.")
        return cluster | {"currentMasterVersion": version}
    raise invalid(f"The sandbox does not simulate the update {field}.")
