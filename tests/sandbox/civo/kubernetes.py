"""The writes to clusters and pools, and the firewalls that clusters need."""

from __future__ import annotations

import re
import uuid
from collections.abc import Collection

from tests.sandbox.civo import wire
from tests.sandbox.civo.catalog import NETWORKS, REGION, SIZES, VERSIONS
from tests.sandbox.civo.images import SingleH100, ValidationFiles
from tests.sandbox.civo.state import KubernetesCluster, Pool
from tests.sandbox.civo.wire import CivoError, Json, check_fields
from tests.sandbox.cloudkit import StandIn
from tests.sandbox.kube import KubeCluster

_SHORTAGES = {"quota": "quota_limit_reached", "capacity": "out_of_capacity"}
_OPEN_RULE = {"protocol": "tcp", "start_port": "1", "end_port": "65535", "cidr": ["0.0.0.0/0"], "direction": "ingress"}


class Kubernetes:
    def __init__(self, cloud: StandIn) -> None:
        self.clusters: dict[str, KubernetesCluster] = {}
        self.firewalls: dict[str, Json] = {}
        self.volumes: list[Json] = []  # they outlive their cluster
        self.limits = {"cpu_core": 4000, "ram_mb": 32_000_000, "disk_gb": 100_000}
        self.gpus_enabled = True
        self.region = {"code": REGION, "out_of_capacity": False, "features": {"kubernetes": True, "gpu": True}}
        self.failing_firewall_deletions = 0
        self._cloud = cloud

    def quota(self) -> Json:
        usage = _needs([spec for cluster in self.clusters.values() for spec in cluster.required.values()])
        return {f"{name}_{side}": of[name] for side, of in (("limit", self.limits), ("usage", usage)) for name in usage}

    def _require_room(self, *added: Json) -> None:
        quota = self.quota()
        if not self.gpus_enabled and any(SIZES[spec["size"]]["gpu_count"] for spec in added):
            raise CivoError("gpu_count_exceeded", "The region's GPU count is exceeded", "requested 1, available 0", 403)
        if any(quota[f"{name}_usage"] + need > self.limits[name] for name, need in _needs(added).items()):
            raise CivoError("quota_limit_reached", "The quota of the account is reached")

    def cluster(self, cluster_id: str) -> KubernetesCluster:
        if cluster_id not in self.clusters:
            raise CivoError("database_kubernetes_cluster_not_found", "The cluster could not be found")
        return self.clusters[cluster_id]

    def create_cluster(self, body: Json) -> KubernetesCluster:
        settings = self._settings(body)
        if not body.get("pools"):
            raise CivoError("database_kubernetes_cluster_no_pools", "A cluster needs at least one pool")
        for spec in body["pools"]:
            _check_pool(spec)
        self._require_room(*body["pools"])
        failed = self._take_failure(*body["pools"])
        cluster = KubernetesCluster(settings)
        # Civo accepts labels and taints here, and drops them.
        cluster.required = {spec["id"]: {**spec, "labels": {}, "taints": []} for spec in body["pools"]}
        self.clusters[cluster.id] = cluster

        def finish() -> None:
            if cluster.status == "DELETING":
                return
            if factory := self._cloud.cluster_factory:
                cluster.control_plane = factory(settings["name"], lambda token: None)
                self._cloud.cleanup.callback(cluster.control_plane.stop)
                if isinstance(cluster.control_plane, KubeCluster):
                    cluster.control_plane.behaviours += [SingleH100(), ValidationFiles()]
            for pool_id in cluster.required:
                cluster.converge(pool_id, "ERROR" if failed else "ACTIVE")
            cluster.status = "ERROR" if failed else "ACTIVE"

        self._cloud.schedule(finish)
        return cluster

    def _settings(self, body: Json) -> Json:
        check_fields(body, wire.CLUSTER)
        name, kind, cni = body.get("name", ""), body.get("cluster_type", "k3s"), body.get("cni_plugin", "flannel")
        if not re.fullmatch(r"\S{1,63}", name):
            raise CivoError("kubernetes_cluster_invalid_name", "The name is not valid")
        if any(each.settings["name"] == name for each in self.clusters.values()):
            raise CivoError("database_kubernetes_cluster_duplicate", "A cluster with this name exists")
        if (kind, cni) not in (("k3s", "flannel"), ("k3s", "cilium"), ("talos", "flannel")):
            raise CivoError("database_kubernetes_cluster_invalid", "The type or the CNI plugin is not valid")
        versions = {each["version"]: each.get("default") for each in VERSIONS if each["clusterType"] == kind}
        version = body.get("kubernetes_version") or next(each for each, default in versions.items() if default)
        if version not in versions:
            raise CivoError("database_kubernetes_cluster_invalid_version", "The version is not valid")
        firewall = self.firewall(body.get("instance_firewall") or body.get("firewall_id", ""))
        if firewall["network_id"] != body.get("network_id"):
            raise CivoError("database_firewall_mismatch", "The firewall belongs to another network")
        return {
            "name": name,
            "cluster_type": kind,
            "cni_plugin": cni,
            "kubernetes_version": version,
            "network_id": firewall["network_id"],
            "firewall_id": firewall["id"],
            "tags": body.get("tags", "").split(),
        }

    def update_cluster(self, cluster: KubernetesCluster, body: Json) -> None:
        check_fields(body, {"tags": str})
        cluster.settings["tags"] = body["tags"].split()

    def delete_cluster(self, cluster: KubernetesCluster) -> None:
        def finish() -> None:
            if self.clusters.pop(cluster.id, None) and cluster.control_plane:
                cluster.control_plane.stop()

        cluster.status = "DELETING"
        self._cloud.schedule(finish)

    def create_pool(self, cluster: KubernetesCluster, spec: Json) -> None:
        _check_pool(spec)
        _require_idle(cluster)
        if spec["id"] in cluster.required:
            raise CivoError("database_kubernetes_cluster_invalid", "A pool with this id exists")
        self._require_room(spec)
        failed = self._take_failure(spec)
        cluster.required[spec["id"]] = spec

        def show_it_building() -> None:
            cluster.pools.setdefault(spec["id"], Pool(dict(spec), []))

        # The pool is listed with its full count before it has any machine.
        self._cloud.schedule(show_it_building, progress=0.3)
        self._rescale(cluster, spec["id"], failed)

    def update_pool(self, cluster: KubernetesCluster, pool_id: str, body: Json) -> None:
        check_fields(body, wire.POOL)
        # A new size is accepted, and ignored.
        spec = _required(cluster, pool_id) | {key: body[key] for key in ("count", "labels", "taints") if key in body}
        _check_pool(spec, is_new=False)
        _require_idle(cluster)
        added = spec["count"] - cluster.required[pool_id]["count"]
        if added > 0:
            self._require_room(spec | {"count": added})
        failed = self._take_failure(spec) if added > 0 else self._take_failure()
        cluster.required[pool_id] = spec
        self._rescale(cluster, pool_id, failed)

    def delete_pool(self, cluster: KubernetesCluster, pool_id: str) -> None:
        _required(cluster, pool_id)
        _require_idle(cluster)
        if len(cluster.required) == 1:
            raise CivoError("database_kubernetes_cluster_no_pools", "A cluster needs at least one pool")
        del cluster.required[pool_id]
        self._rescale(cluster, pool_id, failed=False)

    def recycle(self, cluster: KubernetesCluster, body: Json) -> None:
        check_fields(body, {"hostname": str})
        pool = next((each for each in cluster.pools.values() if body.get("hostname") in each.hostnames()), None)
        if pool is None:
            raise CivoError("database_kubernetes_cluster_instance_not_found", "The instance could not be found")
        _require_idle(cluster)
        number = pool.hostnames().index(body["hostname"])
        pool.recycles[number] += 1
        pool.instances[number] = "BUILDING"

        def finish() -> None:
            pool.instances[number] = "ACTIVE"
            cluster.converge(pool.spec["id"])

        self._cloud.schedule(finish)

    def _take_failure(self, *growing: Json) -> bool:
        """A shortage is refused at once. Any other failure leaves the new machines broken."""
        sizes = (spec["size"] for spec in growing if spec["count"])
        reason = self._cloud.take_failure(next(filter(self._cloud.is_out_of, sizes), None))
        if reason in _SHORTAGES:
            raise CivoError(_SHORTAGES[reason], f"There is not enough {reason} for this request")
        return reason is not None

    def _rescale(self, cluster: KubernetesCluster, pool_id: str, failed: bool) -> None:
        def finish() -> None:
            if cluster.status == "SCALING":
                cluster.converge(pool_id, "ERROR" if failed else "ACTIVE")
                cluster.status = "ACTIVE"

        cluster.status = "SCALING"
        self._cloud.schedule(finish)

    def firewall(self, firewall_id: str) -> Json:
        if firewall_id not in self.firewalls:
            raise CivoError("database_firewall_not_found", "The firewall could not be found")
        users = sum(each.settings["firewall_id"] == firewall_id for each in self.clusters.values())
        return {"instance_count": 0, "loadbalancer_count": 0, **self.firewalls[firewall_id], "cluster_count": users}

    def create_firewall(self, body: Json) -> str:
        check_fields(body, wire.FIREWALL)
        for rule in body.get("rules", ()):
            check_fields(rule, wire.RULE)
        if body.get("network_id") not in [network["id"] for network in NETWORKS]:
            raise CivoError("database_network_not_found", "The network could not be found")
        if any(each["name"] == body["name"] for each in self.firewalls.values()):
            raise CivoError("database_firewall_duplicate_name", "A firewall with this name exists")
        rules = [*body.get("rules", ()), *([_OPEN_RULE] if body.get("create_rules", True) else ())]
        firewall = {"id": str(uuid.uuid4()), "name": body["name"], "network_id": body["network_id"], "rules": rules}
        self.firewalls[firewall["id"]] = firewall
        return str(firewall["id"])

    def delete_firewall(self, firewall_id: str) -> Json | None:
        firewall = self.firewall(firewall_id)
        if firewall["cluster_count"] or firewall["instance_count"] or firewall["loadbalancer_count"]:
            raise CivoError("database_firewall_delete_failed", "The firewall is in use")
        if self.failing_firewall_deletions:
            self.failing_firewall_deletions -= 1
            return {"result": "failed"}
        del self.firewalls[firewall_id]
        return None


def _needs(pools: Collection[Json]) -> dict[str, int]:
    keys = {"cpu_core": "cpu_cores", "ram_mb": "ram_mb", "disk_gb": "disk_gb"}
    return {name: sum(SIZES[pool["size"]][key] * pool["count"] for pool in pools) for name, key in keys.items()}


def _required(cluster: KubernetesCluster, pool_id: str) -> Json:
    if pool_id not in cluster.required:
        raise CivoError("database_cluster_pool_not_found", "The pool could not be found")
    return cluster.required[pool_id]


def _require_idle(cluster: KubernetesCluster) -> None:
    # A cluster that has been built can show BUILDING again while it waits for a node.
    if cluster.status != "ACTIVE" and not (cluster.status == "BUILDING" and cluster.pools):
        raise CivoError("cannot_scale_already_rescaling_cluster", "The cluster is already being rescaled")


def _check_pool(spec: Json, is_new: bool = True) -> None:
    check_fields(spec, wire.POOL)
    size = SIZES.get(spec.get("size", ""), {})
    if size.get("type") != "Kubernetes" or (is_new and not size["selectable"]):
        raise CivoError("database_size_not_found", "The size could not be found")
    effects = {taint.get("effect") for taint in spec.get("taints", ())}
    good_taints = effects <= {"NoSchedule", "PreferNoSchedule", "NoExecute"}
    if not (re.fullmatch(r"[\w.-]{1,63}", spec.get("id", "")) and spec.get("count", 0) >= 1 and good_taints):
        raise CivoError("database_kubernetes_cluster_invalid", "The pool's id, count or taints are not valid")
