"""The writes to agent pools, as long-running operations."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping

from tests.sandbox.azure import pool_rules
from tests.sandbox.azure.clusters import VERSIONS, AgentPool, ManagedCluster
from tests.sandbox.azure.sizes import SIZES
from tests.sandbox.azure.wire import FAILURES, ArmError, Json, invalid
from tests.sandbox.cloudkit import StandIn

_DEFAULTS = {
    "count": 1,
    "enableAutoScaling": False,
    "kubeletDiskType": "OS",
    "maxPods": 110,
    "osType": "Linux",
    "osSKU": "Ubuntu",
    "mode": "User",
    "type": "VirtualMachineScaleSets",
    "scaleDownMode": "Delete",
    "enableFIPS": False,
    "powerState": {"code": "Running"},
    "orchestratorVersion": VERSIONS[-1],
    "nodeImageVersion": "AKSUbuntu-2404gen2containerd-202609.01.0",
}
# A PUT replaces the pool, so what it leaves out of these is gone.
_REPLACED = ("minCount", "maxCount", "nodeLabels", "nodeTaints", "tags", "status")


class AgentPools:
    def __init__(self, cloud: StandIn) -> None:
        self.operations: dict[str, Json] = {}
        self.reservations: dict[str, int] = {}  # the machines that each capacity reservation group holds
        self._cloud = cloud

    def put(self, cluster: ManagedCluster, name: str, body: Json, headers: Mapping[str, str]) -> str:
        """Gives the operation's id."""
        pool_rules.check_schema(body)
        sent = {key: value for key, value in body.get("properties", {}).items() if value is not None}
        pool = cluster.pools.get(name)
        before = pool.properties if pool else {}
        if (pool and headers.get("if-none-match")) or headers.get("if-match") not in (None, before.get("eTag")):
            raise ArmError(412, "PreconditionFailed", "The eTag does not match.")
        if pool:
            _require_idle(pool)
            pool_rules.check_change(before, sent)
            properties = {key: value for key, value in before.items() if key not in _REPLACED} | sent
        else:
            pool_rules.check_new(name, sent)
            properties = _with_defaults(sent)
        if properties["type"] == "VirtualMachineScaleSets":
            pool_rules.check_values(properties)
        version = _version_after(before, properties["orchestratorVersion"])
        properties.setdefault("currentOrchestratorVersion", version)
        written = cluster.pools.setdefault(name, AgentPool(name, {}))
        written.properties = {key: value for key, value in properties.items() if value not in ({}, [])}
        launches = properties["vmSize"] if written.wanted > written.machines else None
        failure = self._cloud.take_failure(launches) or self._shortage(cluster, properties)

        def finish() -> None:
            written.properties["currentOrchestratorVersion"] = version
            written.machines = written.wanted
            cluster.sync(written)

        return self._start(written, "Updating" if pool else "Creating", finish, failure)

    def delete(self, cluster: ManagedCluster, pool: AgentPool) -> str:
        _require_idle(pool)
        if [each for each in cluster.pools.values() if each.properties["mode"] == "System"] == [pool]:
            raise invalid("There has to be at least one system agent pool.", "OperationNotAllowed")

        def finish() -> None:
            pool.machines = 0
            cluster.sync(cluster.pools.pop(pool.name))

        return self._start(pool, "Deleting", finish, None)

    def _shortage(self, cluster: ManagedCluster, properties: Json) -> str | None:
        group = properties.get("capacityReservationGroupID")
        users = [each for each in cluster.pools.values() if each.properties.get("capacityReservationGroupID") == group]
        wanted = sum(each.wanted for each in users)
        return "capacity" if group and wanted > self.reservations.get(group, 0) else None

    def _start(self, pool: AgentPool, state: str, finish: Callable[[], None], failure: str | None) -> str:
        name = str(uuid.uuid4())
        operation: Json = {"name": name, "status": "InProgress"}
        self.operations[name] = operation
        pool.properties |= {"provisioningState": state, "eTag": name}

        def end() -> None:
            if failure:
                operation["error"] = FAILURES[failure]
                pool.properties["status"] = {"provisioningError": FAILURES[failure]}
            else:
                finish()
            operation["status"] = "Failed" if failure else "Succeeded"
            pool.properties |= {"provisioningState": operation["status"], "eTag": str(uuid.uuid4())}

        self._cloud.schedule(end)
        return name


def _require_idle(pool: AgentPool) -> None:
    if pool.properties["provisioningState"] not in ("Succeeded", "Failed"):
        raise ArmError(409, "OperationNotAllowed", "Another operation on this agent pool is in progress.")


def _with_defaults(sent: Json) -> Json:
    properties = _DEFAULTS | sent | _os_disk(sent)
    if SIZES[sent["vmSize"].lower()].product:
        properties["gpuProfile"] = {"driver": "Install"} | sent.get("gpuProfile", {})
    if sent.get("scaleSetPriority") != "Spot":
        return {"upgradeSettings": {"maxSurge": "10%"}} | properties
    properties["nodeLabels"] = {**sent.get("nodeLabels", {}), pool_rules.SPOT_KEY: "spot"}
    properties["nodeTaints"] = list(dict.fromkeys([*sent.get("nodeTaints", ()), pool_rules.SPOT_TAINT]))
    return {"spotMaxPrice": -1.0, "scaleSetEvictionPolicy": "Delete"} | properties


def _os_disk(sent: Json) -> Json:
    """An ephemeral disk where one fits, as large as the temporary storage. Otherwise a managed one, by the cores."""
    size = SIZES[sent["vmSize"].lower()]
    fits = sent.get("osDiskSizeGB", 128) <= size.local_gb
    kind = sent.get("osDiskType", "Ephemeral" if fits else "Managed")
    if kind == "Ephemeral" and not fits:
        raise invalid(f"{size.name} has {size.local_gb} GB for an ephemeral disk.", "VMCannotFitEphemeralOSDisk")
    managed = next(gb for cores, gb in ((64, 1024), (16, 512), (8, 256), (0, 128)) if size.cores >= cores)
    default = min(size.local_gb, 2040) if kind == "Ephemeral" else managed
    return {"osDiskType": kind, "osDiskSizeGB": sent.get("osDiskSizeGB", default)}


def _full_version(version: str) -> str:
    for known in VERSIONS:
        if version in (known, known.rpartition(".")[0]):
            return known
    raise invalid(f"Version {version} is not supported in this region.", "AgentPoolK8sVersionNotSupported")


def _version_after(before: Json, asked: str) -> str:
    """The same version asked for again moves nothing, and only another one must be supported."""
    running: str = before.get("currentOrchestratorVersion", "")
    return running if asked in (running, running.rpartition(".")[0]) else _full_version(asked)
