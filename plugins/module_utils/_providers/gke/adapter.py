"""GKE node pools behind the provider protocol."""

from __future__ import annotations

from ..._cloud_api.pools import CloudPools
from ..._core.errors import InputError, NotFoundError, StalePlanError
from ..._core.nested import dig
from ..._core.operations import Operation
from ..._core.preflight import Preflight
from ..._model.pool import HealthIssue, Pool
from ..._plan.model import Change
from ..._pools.machines import NodeMachine
from ..._pools.provider import Leftover, Wanted, Write
from .catalog import Catalog
from .cluster import GkeCluster
from .connections import check_way_out
from .groups import shortage_in
from .machines import Machines
from .market import GoogleMarket
from .placement import Placement
from .predict import Predictor
from .reader import read_pool
from .rules import RULES
from .setup.checks import check_pool_rights
from .setup.iam import Iam
from .writer import Writer


class GkePools(CloudPools[GkeCluster]):
    rules = RULES

    def __init__(self, cluster: GkeCluster, *, preflight: bool) -> None:
        self._preflight = preflight
        self._placement = Placement(cluster)
        catalog = Catalog(cluster.google)
        self._predictor = Predictor(cluster, catalog, self._placement, preflight)
        self._market = GoogleMarket(cluster.google, catalog)
        self._machines = Machines(cluster.google)
        super().__init__(cluster, Writer(cluster, self._placement))

    @property
    def prerequisites(self) -> list[str]:
        return self._predictor.prerequisites

    @property
    def market(self) -> GoogleMarket:
        return self._market

    @property
    def control_plane_version(self) -> str:
        return str(self._cluster.body.get("currentMasterVersion", ""))

    def list_pools(self) -> list[Pool]:
        self._placement.forget()
        try:
            body = self._cluster.refresh()
        except NotFoundError:
            if not self._preflight:
                raise
            return []
        if dig(body, "autopilot", "enabled"):
            raise InputError(
                f"{self.cluster_title} is an Autopilot cluster.", "Only Standard clusters have pools to manage."
            )
        if body["status"] == "STOPPING" and not self._preflight:
            raise StalePlanError(f"{self.cluster_title} is being deleted.", "Run again when it is gone.")
        return [read_pool(pool, self._cluster, self._placement) for pool in body.get("nodePools", ())]

    def predict(self, wanted: Wanted) -> Pool:
        return self._predictor.predict(wanted)

    def check(self, writes: list[Write], pools: list[Pool], preflight: Preflight) -> None:
        cluster = self._cluster
        if cluster.body:
            policies = [each for write in writes if not write.live for each in self._placement.changes(write.target)]
            check_pool_rights(Iam(cluster.google), writes, policies, preflight)
        # In the role's preflight, the plan of a cluster that is new or ours may yet bring a NAT.
        if not cluster.body or (self._preflight and cluster.is_ours):
            return
        by_default = dig(cluster.body, "networkConfig", "defaultEnablePrivateNodes")
        if any(write.target.fields.get("gke.private_nodes", by_default) for write in writes if not write.live):
            check_way_out(cluster.google, cluster.body["network"], cluster.host_project, preflight)

    def early_fault(self, target: Pool) -> HealthIssue | None:
        google, name = self._cluster.google, target.provider_names[0]
        return shortage_in(google.call("GET", self._cluster.url(f"/nodePools/{name}"), f"read pool '{name}'"), google)

    def why_not(self, action: str, pool: Pool) -> str:
        return self._machines.why_not_replace(pool) if action == "replace" else ""

    def reboot_machine(self, pool: Pool, machine: NodeMachine) -> Operation:
        return self._machines.reboot(pool, machine)

    def replace_machine(self, pool: Pool, machine: NodeMachine, size: int) -> Operation:
        return self._machines.replace(pool, machine, size)

    def leftovers(self, pools: list[Pool]) -> list[Leftover]:
        return self._placement.leftovers(pools)

    def companions(self, name: str, live: Pool | None, target: Pool | None, changed: frozenset[str]) -> list[Change]:
        return self._placement.changes(target) if target and not live else []
