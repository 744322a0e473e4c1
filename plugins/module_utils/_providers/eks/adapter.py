"""EKS managed node groups behind the provider protocol."""

from __future__ import annotations

from ..._cloud_api.pools import CloudPools
from ..._core.errors import GpuReadyError, NotFoundError
from ..._core.inputs import Json
from ..._core.operations import Operation
from ..._core.preflight import Preflight
from ..._core.run import Run
from ..._kube.client import KubeClient
from ..._model.pool import HealthIssue, Pool
from ..._plan.model import Change
from ..._pools.machines import NodeMachine
from ..._pools.provider import Leftover, Wanted, Write
from . import preview
from .catalog import Catalog
from .cluster import EksCluster
from .iam import Roles
from .machines import Machines
from .market import AwsMarket
from .neighbours import Neighbours
from .new_group import NewGroups
from .pool_checks import PoolChecks
from .pool_resources import PoolResources
from .predict import Predictor
from .reader import Reader
from .rules import RULES
from .scaling_group import shortage_in
from .versions import Versions
from .writer import Writer


class EksPools(CloudPools[EksCluster]):
    rules = RULES

    def __init__(self, cluster: EksCluster, run: Run, *, preflight: bool, route: Json | None = None) -> None:
        self._run = run
        self._route = route
        catalog = self._catalog = Catalog(cluster.aws)
        self._roles = Roles(cluster, run)
        self._preflight = preflight
        self._resources = PoolResources(cluster, run)
        self._reader = Reader(cluster, catalog, self._resources)
        versions = Versions(cluster, catalog, self._resources, self._reader)
        self._new_groups = NewGroups(cluster, catalog, versions, run, preflight)
        writer = Writer(cluster, catalog, self._resources, self._reader, run)
        super().__init__(cluster, writer)
        self._market = AwsMarket(cluster.aws, catalog)
        self._machines = Machines(cluster, writer, run)
        self._predictor = Predictor(cluster, catalog, versions, self._new_groups)

    @property
    def prerequisites(self) -> list[str]:
        return self._new_groups.prerequisites

    @property
    def market(self) -> AwsMarket:
        return self._market

    @property
    def control_plane_version(self) -> str:
        return "" if self._cluster.assumed else str(self._cluster.description.get("version", ""))

    def list_pools(self) -> list[Pool]:
        # An attempt that was removed has freed its quota.
        self._market.forget_usage()
        # Read first, since EKS has one error for a missing cluster and a missing group.
        try:
            status = self._cluster.refresh()["status"]
        except NotFoundError:
            if not self._preflight:
                raise
            self._cluster.assumed = True
            return []
        if status not in ("ACTIVE", "UPDATING") and not self._preflight:
            raise GpuReadyError(f"{self.cluster_title} is {status}.", "Run again when it is ACTIVE.")
        pools = self._reader.pools()
        self._new_groups.neighbours = Neighbours(pools)
        return pools

    def predict(self, wanted: Wanted) -> Pool:
        return self._predictor.predict(wanted)

    def check(self, writes: list[Write], pools: list[Pool], preflight: Preflight) -> None:
        checks = PoolChecks(self._cluster, self._catalog, Neighbours(pools), preflight)
        checks.run(writes, self._connect, makes_role=bool(self.prerequisites))

    def early_fault(self, target: Pool) -> HealthIssue | None:
        return shortage_in(self._cluster, target.provider_names[0])

    def why_not(self, action: str, pool: Pool) -> str:
        return ""

    def reboot_machine(self, pool: Pool, machine: NodeMachine) -> Operation:
        return self._machines.reboot(pool, machine)

    def replace_machine(self, pool: Pool, machine: NodeMachine, size: int) -> Operation:
        return self._machines.replace(pool, machine, size)

    def _connect(self) -> KubeClient:
        return KubeClient(self._route or self.cluster_access(), self._run.clock)

    def leftovers(self, pools: list[Pool]) -> list[Leftover]:
        return [] if self._cluster.assumed else self._resources.leftovers(pools)

    def companions(self, name: str, live: Pool | None, target: Pool | None, changed: frozenset[str]) -> list[Change]:
        return list(preview.companions(live, target, changed, self._resources, self._catalog)) if target else []

    def prerequisite_changes(self) -> list[Change]:
        return [self._roles.change("node")] if self.prerequisites else []

    def found_later(self, target: Pool) -> list[str]:
        return [*preview.found_later(target), *(["eks.version"] if self._cluster.assumed else [])]
