"""The creation and deletion of clusters, as long-running operations."""

from __future__ import annotations

import re
from ipaddress import IPv4Address, IPv4Network

from tests.sandbox.azure import entra, pool_rules
from tests.sandbox.azure.agent_pools import AgentPools
from tests.sandbox.azure.clusters import DEFAULT_VERSION, LONG_TERM_VERSIONS, VERSIONS, ManagedCluster, full_version
from tests.sandbox.azure.sizes import LOCATION
from tests.sandbox.azure.wire import Json, in_progress, invalid
from tests.sandbox.cloudkit import StandIn

LONG_TERM = "AKSLongTermSupport"


class ManagedClusters:
    def __init__(self, cloud: StandIn, pools: AgentPools, login: entra.Entra) -> None:
        self.by_name: dict[str, ManagedCluster] = {}
        self._cloud = cloud
        self._pools = pools
        self._login = login

    def create(self, resource_id: str, body: Json) -> str:
        """Gives the operation's id."""
        name = resource_id.rpartition("/")[2]
        pool_rules.check_schema(body, "ManagedCluster")
        properties = {"networkProfile": {"networkPlugin": "azure", "networkPluginMode": "overlay"}} | body["properties"]
        profiles = properties.pop("agentPoolProfiles", [])
        version = full_version(properties.get("kubernetesVersion", DEFAULT_VERSION))
        _check(name, body, version, profiles)
        properties["networkProfile"] = {"outboundType": "loadBalancer"} | properties["networkProfile"]
        properties.setdefault("autoUpgradeProfile", {}).setdefault("nodeOSUpgradeChannel", "NodeImage")
        body = {"sku": {"name": "Base", "tier": "Free"}} | body | {"properties": properties}
        cluster = ManagedCluster(resource_id, name, "aadProfile" in properties, version, body)
        for profile in profiles:
            pool = {key: value for key, value in profile.items() if key != "name"}
            self._pools.put(cluster, profile["name"], {"properties": pool}, {})
        self._start_control_plane(cluster)
        self.by_name[name] = cluster
        cluster.state = "Creating"
        operation = self._pools.new_operation()

        def end() -> None:
            errors = [error for pool in cluster.pools.values() if (error := (pool.operation or {}).get("error"))]
            if cluster.state == "Creating":
                cluster.state = operation["status"] = "Failed" if errors else "Succeeded"
                operation.update({"error": errors[0]} if errors else {})

        self._cloud.schedule(end)
        return str(operation["name"])

    def delete(self, cluster: ManagedCluster) -> str:
        if cluster.state not in ("Succeeded", "Failed", "Creating"):
            raise in_progress(cluster.state)
        cluster.state = "Deleting"
        operation = self._pools.new_operation()

        def end() -> None:
            if cluster.control_plane:
                cluster.control_plane.stop()
            del self.by_name[cluster.name]
            operation["status"] = "Succeeded"

        self._cloud.schedule(end)
        return str(operation["name"])

    def _start_control_plane(self, cluster: ManagedCluster) -> None:
        def authenticate(token: str) -> str | None:
            accepted = (
                self._login.accepts(token, entra.AKS_SERVER) if cluster.entra_id else token == cluster.local_token
            )
            return entra.CLIENT_ID if accepted else None

        if self._cloud.cluster_factory:
            cluster.control_plane = self._cloud.cluster_factory(cluster.name, authenticate)
            self._cloud.cleanup.callback(cluster.control_plane.stop)


def versions() -> Json:
    return {
        "values": [
            {
                "version": version.rpartition(".")[0],
                "capabilities": {
                    "supportPlan": ["KubernetesOfficial"] * (version not in LONG_TERM_VERSIONS) + [LONG_TERM]
                },
                "patchVersions": {version: {"upgrades": []}},
                **({"isDefault": True} if version == DEFAULT_VERSION else {}),
            }
            for version in VERSIONS
        ]
    }


def _check(name: str, body: Json, version: str, profiles: list[Json]) -> None:
    properties = body["properties"]
    network = properties.get("networkProfile", {})
    if not re.fullmatch(r"[A-Za-z0-9]([-\w]{0,61}[A-Za-z0-9])?", name):
        raise invalid("The name of the cluster is not valid.")
    if not re.fullmatch(r"[A-Za-z0-9]([-A-Za-z0-9]{0,52}[A-Za-z0-9])?", properties.get("dnsPrefix", "")):
        raise invalid("dnsPrefix has 1 to 54 letters, digits and hyphens.")
    if body.get("location") != LOCATION:
        raise invalid("The location is not available.", "LocationNotAvailableForResourceType")
    if "identity" not in body:
        raise invalid("Required parameter servicePrincipalProfile is missing.")
    if version in LONG_TERM_VERSIONS and properties.get("supportPlan") != LONG_TERM:
        raise invalid(f"Version {version} is only available with long-term support.", "K8sVersionNotSupported")
    if not any(each.get("mode") == "System" for each in profiles):
        raise invalid("A cluster must have a system pool.", "MustDefineAtLeastOneSystemPool")
    if network.get("networkPluginMode") == "overlay" and any("podSubnetID" in each for each in profiles):
        raise invalid("A pod subnet cannot be used with an overlay.")
    if IPv4Address(network.get("dnsServiceIP", "10.0.0.10")) not in IPv4Network(
        network.get("serviceCidr", "10.0.0.0/16")
    ):
        raise invalid("The DNS service's address is outside the service range.", "DnsServiceIpOutOfServiceCidr")
