"""Node pools. Counts are per zone, every write is an operation, and one that is DONE may have failed."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING

from tests.sandbox.google.catalog import VERSIONS
from tests.sandbox.google.container import pool_rules
from tests.sandbox.google.container.nodes import sync_nodes
from tests.sandbox.google.container.state import GkeCluster, NodePool, matching_version
from tests.sandbox.google.discovery import Call, Handlers
from tests.sandbox.google.errors import Json, already_exists, denied, invalid, stale_etag

if TYPE_CHECKING:
    from tests.sandbox.google.project import Google

_NOT_ALL_RUNNING = "Not all instances running in IGM after 35m4s. Current errors:"
_FAILURES = {
    "capacity": ("GCE_STOCKOUT", f"{_NOT_ALL_RUNNING} [GCE_STOCKOUT]: The zone does not have enough resources."),
    "quota": ("GCE_QUOTA_EXCEEDED", f"{_NOT_ALL_RUNNING} [GCE_QUOTA_EXCEEDED]: Quota 'GPUS_ALL_REGIONS' exceeded."),
    "join": ("UNKNOWN", "All cluster resources were brought up, but: only 0 nodes out of 2 have registered."),
    "eviction": ("UNKNOWN", "Pods could not be evicted in time."),
}
_LAUNCH_ERRORS = {
    "capacity": ("ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS", "The zone '{zone}' does not have enough resources."),
    "quota": ("QUOTA_EXCEEDED", "Quota 'GPUS_ALL_REGIONS' exceeded."),
}
_FIRST_TRY_SECONDS = 60
# An update's fields that wrap the whole new value, by the wrapper's own field.
_WRAPPED = {"labels": "labels", "taints": "taints", "tags": "tags", "resourceLabels": "labels"}
_ROLLING = {"machineType", "diskType", "diskSizeGb", "imageType", "gvnic", "workloadMetadataConfig", "accelerators"}
_ON_THE_POOL = {"locations", "upgradeSettings", "maintenancePolicy"}


class NodePools:
    def __init__(self, google: Google) -> None:
        self._google = google

    def handlers(self) -> Handlers:
        return {
            "container.nodePools.get": lambda call: self._find(call)[1].view(self._google.project),
            "container.nodePools.create": self._create,
            "container.nodePools.update": self._update,
            "container.nodePools.delete": self._delete,
            "container.nodePools.setSize": self._set_size,
            "container.nodePools.setAutoscaling": lambda call: self._set(call, "autoscaling"),
            "container.nodePools.setManagement": lambda call: self._set(call, "management"),
        }

    def register(self, cluster: GkeCluster, request: Json) -> NodePool:
        body = pool_rules.with_defaults(cluster, request) | {"status": "PROVISIONING"}
        pool_rules.check(self._google, cluster, body)
        pool = NodePool(cluster.name, body, dict.fromkeys(body["locations"], body.get("initialNodeCount", 0)))
        self._check_quota(pool, sum(pool.targets.values()))
        cluster.pools[pool.name] = pool
        return pool

    def start_creating(self, cluster: GkeCluster, request: Json) -> Json:
        if request.get("name") in cluster.pools:
            raise already_exists(f"node pool {request['name']}")
        cluster_api = self._google.clusters
        cluster_api.require_free(cluster, request.get("name"))
        pool, failure = self.register(cluster, request), self._google.take_failure()
        first_try = min(_FIRST_TRY_SECONDS, self._google.operation_seconds / 2)
        self._google.timeline.after(first_try, lambda: self._first_try(cluster, pool, failure))
        return cluster_api.start(cluster, "CREATE_NODE_POOL", lambda: self.launch(cluster, pool, failure), pool.name)

    def launch(self, cluster: GkeCluster, pool: NodePool, failure: str | None = None) -> Json | None:
        """Bring the machines to the instance groups' sizes. Gives the operation's error, if any."""
        if not failure and not self.fill(cluster, pool):
            failure = "capacity"
        if failure:
            code, message = _FAILURES[failure]
            pool.body["status"] = "ERROR" if pool.body["status"] == "PROVISIONING" else "RUNNING_WITH_ERROR"
            pool.body["conditions"] = [{"code": code, "message": message}]
            return {"code": 13 if code == "UNKNOWN" else 8, "message": message}
        pool.body.update(status="RUNNING", conditions=[])
        return None

    def fill(self, cluster: GkeCluster, pool: NodePool) -> bool:
        """Give each zone that has stock its machines. Tells whether all have them."""
        short = self._sold_out_zones(pool)
        _note_errors(pool, short, "capacity")
        pool.running = {zone: pool.running.get(zone, 0) if zone in short else n for zone, n in pool.targets.items()}
        sync_nodes(self._google.project, cluster, pool)
        return not short

    def _sold_out_zones(self, pool: NodePool) -> list[str]:
        name = pool.config["machineType"]
        growing = (zone for zone, size in pool.targets.items() if size > pool.running.get(zone, 0))
        return [zone for zone in growing if self._google.is_out_of(name) or (name, zone) in self._google.sold_out]

    def _first_try(self, cluster: GkeCluster, pool: NodePool, failure: str | None) -> None:
        """Compute Engine knows of a shortage at once, while GKE goes on waiting."""
        if failure in _LAUNCH_ERRORS:
            _note_errors(pool, list(pool.targets), str(failure))
        elif not failure and pool.body["status"] == "PROVISIONING" and self._sold_out_zones(pool):
            self.fill(cluster, pool)

    def _check_quota(self, pool: NodePool, more_nodes: int) -> None:
        used = sum(each.gpus * sum(each.targets.values()) for each in self._google.clusters.all_pools())
        if more_nodes > 0 and pool.gpus and used + pool.gpus * more_nodes > self._google.gpu_quota:
            raise denied('Insufficient regional quota to satisfy request: resource "GPUS_PER_GPU_FAMILY".')

    def _find(self, call: Call) -> tuple[GkeCluster, NodePool]:
        cluster = self._google.clusters.find(call)
        pool = cluster.pool(call.ids[3])
        if call.is_write:
            self._google.clusters.require_free(cluster, pool.name)
        return cluster, pool

    def _create(self, call: Call) -> Json:
        return self.start_creating(self._google.clusters.find(call), call.body["nodePool"])

    def _delete(self, call: Call) -> Json:
        cluster, name = self._google.clusters.find(call), call.ids[3]
        is_unfinished = cluster.pool(name).body["status"] == "PROVISIONING" and name in cluster.holders
        if is_unfinished and self._google.deletes_unfinished_pools:
            self._google.clusters.abort(cluster, name)
        cluster, pool = self._find(call)
        pool.body["status"] = "STOPPING"

        def finish() -> None:
            pool.running = {}
            sync_nodes(self._google.project, cluster, cluster.pools.pop(pool.name))

        return self._google.clusters.start(cluster, "DELETE_NODE_POOL", finish, pool.name)

    def _set_size(self, call: Call) -> Json:
        cluster, pool = self._find(call)
        targets = dict.fromkeys(pool.targets, call.body.get("nodeCount", 0))
        self._check_quota(pool, sum(targets.values()) - sum(pool.targets.values()))
        pool.targets = targets
        return self._change(cluster, pool, pool.body, "SET_NODE_POOL_SIZE")

    def _set(self, call: Call, field: str) -> Json:
        cluster, pool = self._find(call)
        return self._change(cluster, pool, pool.body | {field: call.body[field]}, "SET_NODE_POOL_MANAGEMENT")

    def _update(self, call: Call) -> Json:
        cluster, pool = self._find(call)
        request = dict(call.body)
        if request.pop("etag", pool.etag) != pool.etag:
            raise stale_etag()
        if "locations" in request and len(request) > 1:
            raise invalid("The sandbox refuses locations with other fields, which would reach only the new nodes.")
        if "accelerators" in request and self._google.refuses_accelerator_updates:
            raise invalid("Updating accelerators is not supported for this node pool.")
        body = copy.deepcopy(pool.body)
        for field, value in request.items():
            if field in _WRAPPED:
                body["config"][field] = value.get(_WRAPPED[field], {} if _WRAPPED[field] == "labels" else [])
            elif field in _ROLLING:
                body["config"][field] = int(value) if field == "diskSizeGb" else value
            elif field in _ON_THE_POOL:
                body[field] = value
            elif field == "nodeVersion":
                body["version"] = matching_version(value, VERSIONS) or value
            else:
                raise invalid(f"The sandbox does not simulate an update of {field}.")
        pool_rules.add_own_labels(body["config"])
        return self._change(
            cluster,
            pool,
            body,
            "UPGRADE_NODES",
            rolls=bool(request.keys() & {*_ROLLING, "nodeVersion", "resourceLabels"}),
        )

    def _change(self, cluster: GkeCluster, pool: NodePool, body: Json, kind: str, rolls: bool = False) -> Json:
        pool_rules.check(self._google, cluster, body)
        pool.body["status"] = "RECONCILING"
        failure = self._google.take_failure()

        def finish() -> Json | None:
            if not failure:
                pool.body = body
                pool.rolls += rolls
                pool.targets = {zone: pool.targets.get(zone, max(pool.targets.values())) for zone in body["locations"]}
            return self.launch(cluster, pool, failure)

        return self._google.clusters.start(cluster, kind, finish, pool.name)


def _note_errors(pool: NodePool, zones: list[str], failure: str) -> None:
    code, message = _LAUNCH_ERRORS[failure]
    for zone in zones:
        errors = pool.launch_errors.setdefault(zone, [])
        error = {"code": code, "message": f"Instance creation failed: {message.format(zone=zone)}"}
        errors.append({"error": error, "timestamp": f"{2000 + len(errors)}-01-01T00:00:00.000-08:00"})
