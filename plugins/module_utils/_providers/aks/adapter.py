"""AKS agent pools behind the provider protocol."""

from __future__ import annotations

from dataclasses import replace

from ..._cloud_api.pools import CloudPools
from ..._core.errors import GpuReadyError
from ..._core.inputs import Json
from ..._core.operations import Operation
from ..._core.preflight import Preflight
from ..._core.run import Run
from ..._model.pool import Pool, Status
from ..._pools.machines import NodeMachine
from ..._pools.provider import Wanted, Write
from .agent_pool import is_stopped, properties_of, size_names, to_pool
from .catalog import Catalog
from .cluster import AksCluster
from .machines import Machines
from .market import AksMarket
from .pool_checks import check_pools
from .predict import Predictor
from .rules import RULES
from .writer import Writer


class AksPools(CloudPools[AksCluster]):
    rules = RULES

    def __init__(self, cluster: AksCluster, run: Run, *, preflight: bool) -> None:
        self._preflight = preflight
        self._run = run
        self._catalog = Catalog(cluster)
        self._predictor = Predictor(cluster, self._catalog)
        self._market = AksMarket(cluster, self._catalog, cluster.pool_profiles)
        writer = Writer(cluster, self._catalog, run)
        self._machines = Machines(cluster, writer, self.list_pools)
        super().__init__(cluster, writer)

    @property
    def market(self) -> AksMarket:
        return self._market

    @property
    def control_plane_version(self) -> str:
        return self._cluster.version if self._cluster.exists else ""

    def list_pools(self) -> list[Pool]:
        if self._preflight and not self._cluster.exists:
            return []
        if is_stopped(self._cluster.description["properties"]):
            raise GpuReadyError(f"{self.cluster_title} is stopped.", "Start it with 'az aks start', then run again.")
        listed = self._cluster.azure.items(self._cluster.path("/agentPools"), f"list the pools of {self.cluster_title}")
        return [self._pool(each["name"], each["properties"]) for each in listed]

    def predict(self, wanted: Wanted) -> Pool:
        pool = self._predictor.predict(wanted)
        if not pool.gpu and pool.fields.get("aks.gpu_driver") and properties_of(pool).get("osType") != "Windows":
            self._run.warn(
                f"Pool '{pool.name}' has GPUs, and Azure does not say whose, so it gets no GPU stack. "
                "If they are NVIDIA's, add gpu: {model: MODEL, count: N} to it."
            )
        if pool.status is Status.STOPPED and pool.unsized:
            self._run.warn(f"Pool '{pool.name}' is stopped, so it has no nodes. {pool.unsized.next_step}")
        return pool

    def check(self, writes: list[Write], pools: list[Pool], preflight: Preflight) -> None:
        check_pools(self._cluster, self._catalog, writes, preflight)

    def why_not(self, action: str, pool: Pool) -> str:
        return self._machines.why_not_replace(pool) if action == "replace" else ""

    def reboot_machine(self, pool: Pool, machine: NodeMachine) -> Operation:
        return self._machines.reboot(pool, machine)

    def replace_machine(self, pool: Pool, machine: NodeMachine, size: int) -> Operation:
        return self._machines.replace(pool, machine, size)

    def _pool(self, name: str, properties: Json) -> Pool:
        pool = to_pool(name, properties, self._catalog.main_type(size_names(properties)), self._cluster.name)
        if pool.status is not Status.FAILED:
            return pool
        # AKS says Failed after any failed operation, also of a pool whose machines go on running jobs.
        machines = self._cluster.count_machines(name)
        if not machines:
            return pool
        missing = pool.fields.count - machines
        unfinished = {"missing_nodes": missing} if missing > 0 else {"failed_operation": True}
        return replace(pool, status=Status.DEGRADED, fields=pool.fields | unfinished)
