"""Civo's pools behind the provider protocol."""

from __future__ import annotations

from functools import cached_property

from ..._cloud_api.pools import CloudPools, planned_pool
from ..._core.errors import InputError
from ..._core.inputs import near_miss, refuse
from ..._core.operations import Operation
from ..._core.run import Run
from ..._model.node_labels import successor_name
from ..._model.pool import Pool
from ..._model.sharing import check_sharing
from ..._pools.machines import NodeMachine
from ..._pools.provider import Wanted
from .catalog import Catalog
from .cluster import CivoCluster
from .market import CivoMarket
from .node_pool import NO_VALIDATOR, described, markers, read_pools
from .rules import RULES
from .writer import Writer

_LONGEST_ID = 63
_NO_REBOOT = "Civo documents no reboot for the nodes of a cluster."


class CivoPools(CloudPools[CivoCluster]):
    rules = RULES

    def __init__(self, cluster: CivoCluster, run: Run, *, preflight: bool = False) -> None:
        self._run = run
        self._preflight = preflight
        self._catalog = Catalog(cluster.civo)
        self._recycler = Writer(cluster, self._catalog, run)
        super().__init__(cluster, self._recycler)

    def list_pools(self) -> list[Pool]:
        if self._preflight:
            self._cluster.exists()
        else:
            self._cluster.refresh()
        return read_pools(self._cluster, self._catalog)

    def predict(self, wanted: Wanted) -> Pool:
        spec, fields = wanted.spec, {"civo.public_ip": False} | wanted.fields
        pool = wanted.live or self._new_pool(wanted)
        gpu = fields.gpu or self._catalog.machine_type(fields.instance_type).gpu
        if not fields.gpu and (doubt := self._catalog.doubt_about(fields.instance_type)):
            size = f"The size {fields.instance_type} of pool '{spec.name}'"
            self._run.warn(f"{size} {doubt}. If it has NVIDIA GPUs, state them in gpu.")
        check_sharing(gpu, fields.sharing, spec.where("sharing"))
        cluster_type = self._cluster.type if self._cluster.found else fields.get("civo.cluster_type") or "k3s"
        if spec.get("civo.cluster_type") not in (None, cluster_type):
            raise refuse(spec.where("civo.cluster_type"), f"differs from the cluster's, {cluster_type}", "Remove it.")
        derived = markers(self._cluster, spec.name) if pool.ours else dict(fields["derived_labels"])
        if cluster_type == "talos" and ((gpu and pool.ours) or fields.labels.items() >= NO_VALIDATOR.items()):
            derived |= NO_VALIDATOR
        labels = {key: value for key, value in fields.labels.items() if key not in derived}
        fields = fields.replace(labels=labels) | {"derived_labels": derived}
        return described(pool, fields, gpu, cluster_type)

    @cached_property
    def market(self) -> CivoMarket:
        return CivoMarket(self._cluster.civo, self._catalog)

    def why_not(self, action: str, pool: Pool) -> str:
        return _NO_REBOOT if action == "reboot" else ""

    def reboot_machine(self, pool: Pool, machine: NodeMachine) -> Operation:
        raise InputError(_NO_REBOOT, "Replace the machine.")

    def replace_machine(self, pool: Pool, machine: NodeMachine, size: int) -> Operation:
        return self._recycler.recycle(pool, machine, size)

    def _new_pool(self, wanted: Wanted) -> Pool:
        spec, pool_id = wanted.spec, successor_name(wanted.spec.name, wanted.generation)
        (size,) = wanted.fields.instance_types or ("",)
        if not self._catalog.machine_type(size).offers:
            cause = f"is {size}, which {self._cluster.civo.region} does not offer for Kubernetes"
            next_step = f"{near_miss(size, self._catalog.names_on_sale)}'civo kubernetes size' lists the sizes."
            raise refuse(spec.where("instance_type"), cause if size else "is needed to create the pool", next_step)
        if len(pool_id) > _LONGEST_ID:
            cause = f"gives the id '{pool_id}', and Civo takes {_LONGEST_ID} characters"
            raise refuse(spec.where("name"), cause, "Choose a shorter name.")
        return planned_pool(wanted, "civo", pool_id)
