"""The writes to agent pools, as long-running operations."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable, Mapping

from tests.sandbox.azure import pool_rules
from tests.sandbox.azure.clusters import AgentPool, ManagedCluster, full_version
from tests.sandbox.azure.quota import Quota
from tests.sandbox.azure.sizes import SIZES
from tests.sandbox.azure.wire import FAILURES, FAULTS, ArmError, Json, in_progress, invalid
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
    "nodeImageVersion": "AKSUbuntu-2404gen2containerd-202609.01.0",
}
# A PUT replaces the pool, so what it leaves out of these is gone.
_REPLACED = ("minCount", "maxCount", "nodeLabels", "nodeTaints", "tags", "status")
_IDLE = ("Succeeded", "Failed", "Canceled")


class AgentPools:
    def __init__(self, cloud: StandIn, everywhere: Callable[[], Iterable[AgentPool]]) -> None:
        self.everywhere = everywhere
        self.quota = Quota(everywhere)
        self.zone_stock: dict[str, int] = {}  # the most machines that a pool gets in a zone that is short
        self.operations: dict[str, Json] = {}
        self.reservations: dict[str, int] = {}  # the machines that each capacity reservation group holds
        # AKS's documents name both values as the default.
        self.default_management_mode = "Unmanaged"
        self._cloud = cloud

    def put(self, cluster: ManagedCluster, name: str, body: Json, headers: Mapping[str, str]) -> str:
        """Gives the operation's id."""
        pool_rules.check_schema(body)
        sent = {key: value for key, value in body.get("properties", {}).items() if value is not None}
        pool = cluster.pools.get(name)
        before = pool.properties if pool else {}
        if (pool and headers.get("if-none-match")) or headers.get("if-match") not in (None, before.get("eTag")):
            raise ArmError(412, "PreconditionFailed", "The eTag does not match.")
        _require_idle(cluster.state)
        if pool:
            self._count_write(pool)
            _require_idle(before["provisioningState"])
            pool_rules.check_change(before, sent)
            properties = {key: value for key, value in before.items() if key not in _REPLACED} | sent
        else:
            pool_rules.check_new(name, sent)
            properties = {"orchestratorVersion": cluster.version} | _with_defaults(sent, self.default_management_mode)
            pool_rules.check_fit(
                properties, [each.properties for each in cluster.pools.values()], cluster.body["identity"]
            )
        if properties["type"] == "VirtualMachineScaleSets":
            pool_rules.check_values(properties, before)
        asked = AgentPool(name, properties)
        self.quota.require(asked, asked.wanted - (pool.machines if pool else 0))
        version = _version_after(before, properties["orchestratorVersion"], cluster.version)
        properties.setdefault("currentOrchestratorVersion", version)
        written = cluster.pools.setdefault(name, AgentPool(name, {}))
        written.properties = {key: value for key, value in properties.items() if value not in ({}, [])}
        launches = properties["vmSize"] if written.wanted > written.machines else None
        failure = self._cloud.take_failure(launches) or self._shortage(cluster, properties)
        stock = [self.zone_stock[zone] for zone in properties.get("availabilityZones", ()) if zone in self.zone_stock]
        if launches and stock and written.wanted > min(stock):
            failure, written.machines = "capacity", max(written.machines, min(stock))
            cluster.sync(written)
        failure = failure or (None if pool else _subnet_race(cluster, written))

        def finish() -> None:
            written.properties["currentOrchestratorVersion"] = version
            written.machines = written.wanted
            cluster.sync(written)

        state = "Creating" if not pool else "Updating" if properties["count"] == before["count"] else "Scaling"
        return self._start(written, state, finish, failure)

    def delete(self, cluster: ManagedCluster, pool: AgentPool) -> str:
        """A deletion preempts the pool's own operation."""
        _require_idle(cluster.state)
        if pool.properties["provisioningState"] == "Deleting":
            raise in_progress("Deleting")
        if [each for each in cluster.pools.values() if each.properties["mode"] == "System"] == [pool]:
            raise invalid("There has to be at least one system agent pool.", "OperationNotAllowed")

        def finish() -> None:
            pool.machines = 0
            cluster.sync(cluster.pools.pop(pool.name))

        return self._start(pool, "Deleting", finish, None)

    def delete_machines(self, cluster: ManagedCluster, pool: AgentPool, body: Json) -> str:
        """It drains nothing. That it lowers the count is not in AKS's documents."""
        pool_rules.check_schema(body, "AgentPoolDeleteMachinesParameter")
        _require_idle(cluster.state)
        _require_idle(pool.properties["provisioningState"])
        names = set(body["machineNames"])
        if not names <= set(pool.machine_names()):
            raise invalid("Cannot find any valid machines to delete.")

        def finish() -> None:
            pool.deleted |= names
            pool.machines -= len(names)
            pool.properties["count"] -= len(names)
            cluster.sync(pool)

        return self._start(pool, "DeletingMachines", finish, self._cloud.take_failure())

    def _shortage(self, cluster: ManagedCluster, properties: Json) -> str | None:
        group = properties.get("capacityReservationGroupID")
        users = [each for each in cluster.pools.values() if each.properties.get("capacityReservationGroupID") == group]
        wanted = sum(each.wanted for each in users)
        return "capacity" if group and wanted > self.reservations.get(group, 0) else None

    def abort(self, pool: AgentPool) -> None:
        if pool.properties["provisioningState"] in (*_IDLE, "Deleting"):
            raise ArmError(409, "OperationNotAllowed", "There is no operation that can be aborted.")
        _preempt(pool)
        pool.properties |= {"provisioningState": "Canceled", "eTag": str(uuid.uuid4())}

    def new_operation(self) -> Json:
        operation = {"name": str(uuid.uuid4()), "status": "InProgress"}
        self.operations[operation["name"]] = operation
        return operation

    def _start(self, pool: AgentPool, state: str, finish: Callable[[], None], failure: str | None) -> str:
        _preempt(pool)
        operation = pool.operation = self.new_operation()
        pool.properties |= {"provisioningState": state, "eTag": operation["name"]}

        def end() -> None:
            if operation["status"] == "Canceled":
                return
            if failure:
                operation["error"] = FAILURES[failure]
                pool.properties["status"] = {"provisioningError": FAILURES[failure]}
            else:
                finish()
            operation["status"] = "Failed" if failure else "Succeeded"
            pool.properties |= {"provisioningState": operation["status"], "eTag": str(uuid.uuid4())}

        self._cloud.schedule(end)
        return str(operation["name"])

    def _count_write(self, pool: AgentPool) -> None:
        now = self._cloud.timeline.now()
        pool.writes_left, pool.written_at = min(20, pool.writes_left + (now - pool.written_at) / 60), now
        if pool.writes_left < 1:
            raise FAULTS["throttle"]
        pool.writes_left -= 1


def _preempt(pool: AgentPool) -> None:
    if pool.operation and pool.operation["status"] == "InProgress":
        pool.operation |= {"status": "Canceled", "error": {"code": "AKSOperationPreempted", "message": "Preempted."}}


def _require_idle(state: str) -> None:
    if state not in _IDLE:
        raise in_progress(state)


def _subnet_race(cluster: ManagedCluster, pool: AgentPool) -> str | None:
    """Two creations in one subnet of the user's are both accepted, and the later one can fail."""
    creating = [each for each in cluster.pools.values() if each.properties.get("provisioningState") == "Creating"]
    subnet = pool.properties.get("vnetSubnetID")
    return "subnet" if subnet and any(each.properties.get("vnetSubnetID") == subnet for each in creating) else None


def _with_defaults(sent: Json, management_mode: str) -> Json:
    properties = _DEFAULTS | sent | _os_disk(sent)
    if SIZES[sent["vmSize"].lower()].product:
        properties["gpuProfile"] = {"driver": "Install"} | sent.get("gpuProfile", {})
        if management_mode == "Managed" and properties["gpuProfile"]["driver"] == "Install":
            properties["gpuProfile"].setdefault("nvidia", {"managementMode": management_mode})
    if "podSubnetID" in sent:
        properties.setdefault("podIPAllocationMode", "DynamicIndividual")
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


def _version_after(before: Json, asked: str, plane: str) -> str:
    """The same version asked for again moves nothing, and only another one must be supported."""
    running: str = before.get("currentOrchestratorVersion", "")
    if asked in (running, running.rpartition(".")[0]):
        return running
    version = asked if asked == plane else full_version(asked)
    if list(map(int, version.split("."))) > list(map(int, plane.split("."))):
        raise invalid(
            f"Version {version} is greater than the control plane's {plane}.", "NodePoolMcVersionIncompatible"
        )
    return version
