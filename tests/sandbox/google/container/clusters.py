"""Clusters, their operations, and the control planes behind them."""

from __future__ import annotations

import base64
import socket
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from tests.sandbox.google import catalog
from tests.sandbox.google.container import addons, cluster_rules
from tests.sandbox.google.container.state import GkeCluster, NodePool
from tests.sandbox.google.discovery import Call, Handlers
from tests.sandbox.google.errors import Json, already_exists, busy, invalid, not_found, stale_etag
from tests.sandbox.kube import KubeCluster
from tests.sandbox.kube.pki import new_pki

if TYPE_CHECKING:
    from tests.sandbox.google.project import Google


class Clusters:
    def __init__(self, google: Google) -> None:
        self._google = google
        self.running: dict[tuple[str, str], GkeCluster] = {}  # by location and name
        self.has_identity_pool = False  # it comes with the project's first cluster that uses it
        self._operations: dict[str, Json] = {}

    def handlers(self) -> Handlers:
        return {
            "container.clusters.get": lambda call: self.find(call).view(self._google.project),
            "container.clusters.create": self._create,
            "container.clusters.update": self._update,
            "container.clusters.delete": self._delete,
            "container.clusters.setMaintenancePolicy": self._set_maintenance_policy,
            "container.clusters.setResourceLabels": self._set_labels,
            "container.operations.get": self._operation,
            "container.locations.getServerConfig": _server_config,
        }

    def named(self, name: str) -> GkeCluster:
        return next(cluster for cluster in self.running.values() if cluster.name == name)

    def find(self, call: Call) -> GkeCluster:
        _, location, name = call.ids[:3]
        if (location, name) not in self.running:
            raise not_found(f"projects/{self._google.project}/locations/{location}/clusters/{name}")
        return self.running[location, name]

    def all_pools(self) -> list[NodePool]:
        return [pool for cluster in self.running.values() for pool in cluster.pools.values()]

    def users_of(self, collection: str, name: str) -> list[str]:
        """The clusters and pools that keep a Compute Engine resource from being deleted."""
        field = {"networks": "network", "subnetworks": "subnetwork", "resourcePolicies": "policyName"}.get(collection)
        users = [cluster.name for cluster in self.running.values() if cluster.body.get(field or "") == name]
        for pool in self.all_pools():
            parts = [
                pool.body.get("placementPolicy", {}),
                *pool.body["networkConfig"].get("additionalNodeNetworkConfigs", []),
            ]
            users += [pool.name for part in parts if part.get(field) == name]
        return users

    def reserved_machines(self, zone: str, reservation: str) -> int:
        users = (
            each
            for each in self.all_pools()
            if each.config.get("reservationAffinity", {}).get("values") == [reservation]
        )
        return sum(pool.running.get(zone, 0) for pool in users)

    def require_free(self, cluster: GkeCluster, pool: str | None = None) -> None:
        """Different pools can change at once. An operation on the cluster excludes every other."""
        for held, operation in cluster.holders.items():
            if pool is None or held in (None, pool):
                raise busy(operation)

    def start(self, cluster: GkeCluster, kind: str, effect: Callable[[], Json | None], pool: str | None = None) -> Json:
        """`effect` gives the error that the operation ends with, if any."""
        name = cluster.holders[pool] = f"operation-{len(self._operations) + 1}"
        operation = self._operations[name] = {"name": name, "operationType": kind, "status": "RUNNING"}

        def finish() -> None:
            if cluster.holders.get(pool) == name:
                del cluster.holders[pool]
                self._operations[name] = {**operation, "status": "DONE", "error": effect()}

        self._google.schedule(finish)
        return operation

    def abort(self, cluster: GkeCluster, pool: str) -> None:
        error = {"code": 10, "message": "The operation was aborted."}
        name = cluster.holders.pop(pool)
        self._operations[name] = self._operations[name] | {"status": "DONE", "error": error}

    def register(self, location: str, request: Json) -> GkeCluster:
        if (location, request.get("name")) in self.running:
            raise already_exists(request["name"])
        cluster = GkeCluster(cluster_rules.with_defaults(location, request) | {"status": "PROVISIONING"})
        cluster_rules.check(self._google.project, cluster.body)
        subnet = self._google.compute.check_subnet(cluster.region, cluster.body["network"], cluster.body["subnetwork"])
        cluster_rules.attach(self._google.project, cluster.body, subnet)
        for pool in cluster.body.pop("nodePools", []):
            self._google.pools.register(cluster, pool)
        self.running[location, cluster.name] = cluster
        self._google.cleanup.enter_context(cluster.cleanup)
        return cluster

    def activate(self, cluster: GkeCluster, failure: str | None = None) -> Json | None:
        endpoint, ca_pem = self._start_control_plane(cluster)
        authority = {"clusterCaCertificate": base64.b64encode(ca_pem.encode()).decode()}
        self._store(cluster, cluster.body | {"endpoint": endpoint.removeprefix("https://"), "masterAuth": authority})
        for pool in cluster.pools.values():
            if error := self._google.pools.launch(cluster, pool, failure):
                cluster.body.update(status="ERROR", conditions=pool.body["conditions"])
                return error
        return None

    def _store(self, cluster: GkeCluster, body: Json) -> None:
        cluster.body = cluster_rules.with_endpoints(body, body["endpoint"]) | {"status": "RUNNING"}
        self.has_identity_pool |= bool(body.get("workloadIdentityConfig", {}).get("workloadPool"))
        if cluster.control_plane and body["networkConfig"].get("enableMultiNetworking"):
            addons.install_network_kinds(cluster.control_plane)

    def _start_control_plane(self, cluster: GkeCluster) -> tuple[str, str]:
        if self._google.cluster_factory is None:
            # Bound but not listening: connections are refused at once, and nothing else can take the port.
            closed_port = cluster.cleanup.enter_context(socket.socket())
            closed_port.bind(("127.0.0.1", 0))
            return f"127.0.0.1:{closed_port.getsockname()[1]}", new_pki().ca_pem

        def authenticate(token: str) -> str | None:
            return "sandbox@example.com" if token in self._google.tokens.valid else None

        plane = cluster.control_plane = cast(KubeCluster, self._google.cluster_factory(cluster.name, authenticate))
        cluster.cleanup.callback(plane.stop)
        addons.install_device_plugin(plane)
        return plane.endpoint, plane.ca_pem

    def _create(self, call: Call) -> Json:
        if not call.body["cluster"].get("nodePools"):
            raise invalid("Cluster.initial_node_count must be greater than zero.")
        cluster, failure = self.register(call.ids[1], call.body["cluster"]), self._google.take_failure()
        return self.start(cluster, "CREATE_CLUSTER", lambda: self.activate(cluster, failure))

    def _change(self, cluster: GkeCluster, body: Json) -> Json:
        self.require_free(cluster)
        cluster_rules.check(self._google.project, body)
        cluster.body["status"] = "RECONCILING"
        return self.start(cluster, "UPDATE_CLUSTER", lambda: self._store(cluster, body))

    def _update(self, call: Call) -> Json:
        cluster, update = self.find(call), dict(call.body["update"])
        if update.pop("etag", cluster.etag) != cluster.etag:
            raise stale_etag()
        return self._change(cluster, cluster_rules.updated(cluster.body, update))

    def _set_maintenance_policy(self, call: Call) -> Json:
        cluster, policy = self.find(call), call.body["maintenancePolicy"]
        version = cluster.body["maintenancePolicy"]["resourceVersion"]
        if policy.get("resourceVersion") != version:
            raise stale_etag()
        policy = policy | {"resourceVersion": str(int(version) + 1)}
        return self._change(cluster, cluster.body | {"maintenancePolicy": policy})

    def _set_labels(self, call: Call) -> Json:
        cluster = self.find(call)
        fingerprint = cluster.body["labelFingerprint"]
        if call.body.get("labelFingerprint") != fingerprint:
            raise stale_etag()
        labels = {"resourceLabels": call.body["resourceLabels"], "labelFingerprint": str(int(fingerprint) + 1)}
        return self._change(cluster, cluster.body | labels)

    def _delete(self, call: Call) -> Json:
        cluster = self.find(call)
        self.require_free(cluster)
        cluster.body["status"] = "STOPPING"
        key = (cluster.body["location"], cluster.name)
        return self.start(cluster, "DELETE_CLUSTER", lambda: self.running.pop(key).cleanup.close())

    def _operation(self, call: Call) -> Json:
        if call.ids[2] not in self._operations:
            raise not_found(call.ids[2])
        return self._operations[call.ids[2]]


def _server_config(call: Call) -> Json:
    channels = [
        {"channel": name, "validVersions": versions, "defaultVersion": versions[0]}
        for name, versions in catalog.CHANNELS.items()
    ]
    return {
        "validMasterVersions": catalog.VERSIONS,
        "validNodeVersions": catalog.VERSIONS,
        "defaultClusterVersion": catalog.DEFAULT_VERSION,
        "validImageTypes": ["COS_CONTAINERD", "UBUNTU_CONTAINERD"],
        "channels": channels,
    }
