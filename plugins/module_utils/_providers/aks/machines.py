"""Reboots or replaces one machine of an agent pool."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..._cloud_api.pools import deleted_meanwhile
from ..._core.errors import ForbiddenError, InputError, NotFoundError
from ..._core.inputs import Json
from ..._core.operations import ALL_SENT, Operation
from ..._model.pool import Pool, Status
from ..._pools.machines import NodeMachine
from .cluster import AksCluster
from .rules import RULES
from .session import COMPUTE_API_VERSION
from .writer import Writer


@dataclass(frozen=True)
class Machines:
    cluster: AksCluster
    writer: Writer
    list_pools: Callable[[], list[Pool]]

    def why_not_replace(self, pool: Pool) -> str:
        """AKS only deletes a machine, so the pool must be able to grow again."""
        if pool.unsized:
            return f"Pool '{pool.name}' {pool.unsized.cause}, so its size could not be restored."
        if pool.status in (Status.FAILED, Status.DEGRADED):
            return (
                f"The last operation on pool '{pool.name}' failed, and restoring its size would resume that, which "
                "may reimage other nodes: finish it first with the playbook gpuready.k8s.cloud."
            )
        return ""

    def reboot(self, pool: Pool, machine: NodeMachine) -> Operation:
        """AKS has no call for it, so this is the Compute API's."""
        self._require_in(pool, machine)
        if (found := self._find(pool.provider_names[0], machine)) is None:
            raise NotFoundError(f"{self.cluster.title} has no machine {machine.name}.", "Check that it still exists.")
        path = f"{found['properties']['resourceId']}/restart?api-version={COMPUTE_API_VERSION}"
        try:
            with self.writer.run.writing(f"started rebooting machine {machine.name}"):
                self.cluster.azure.call("POST", path, f"reboot {machine.name}")
        except ForbiddenError as error:
            group = self.cluster.description["properties"].get("nodeResourceGroup")
            step = f"Grant that right on the resource group {group}. If that is locked down, replace the machine."
            raise ForbiddenError(error.problem, step, **error.details) from error
        yield ALL_SENT

    def replace(self, pool: Pool, machine: NodeMachine, size: int) -> Operation:
        name = pool.provider_names[0]
        self._require_in(pool, machine)
        if RULES.is_vital(pool) and size < 2:
            raise InputError(f"Pool '{pool.name}' is a System pool, which needs a node.", "Give it a second one first.")
        yield from self.writer.delete_machine(name, lambda: (self._find(name, machine) or {}).get("name"))
        live = next((each for each in self.list_pools() if name in each.provider_names), None)
        if live is None:
            raise deleted_meanwhile(f"agent pool '{name}'")
        bounds = live.fields.autoscaling
        wanted = bounds.clamp(size) if bounds else size
        # By its machines, as AKS does not document what the deletion does to the count.
        if self.cluster.count_machines(name) < wanted:
            target = replace(live, fields=live.fields.replace(count=max(wanted, live.fields.count)))
            yield from self.writer.update(live, target, frozenset({"count"}))
        else:
            yield ALL_SENT

    def _require_in(self, pool: Pool, machine: NodeMachine) -> None:
        """Refuse a machine of another cluster or pool. One that is gone is in none."""
        group = self.cluster.description["properties"].get("nodeResourceGroup")
        if (
            f"/subscriptions/{self.cluster.subscription}/resourceGroups/{group}/".lower()
            not in machine.provider_id.lower()
        ):
            raise InputError(
                f"Node {machine.name} is no machine of {self.cluster.title}, going by its providerID.",
                "Check that the kubeconfig is this cluster's.",
            )
        if self._find(pool.provider_names[0], machine):
            return
        for other in self.cluster.pool_profiles():
            if other["name"] not in pool.provider_names and self._find(other["name"], machine):
                raise InputError(
                    f"AKS has node {machine.name} in '{other['name']}', not in pool '{pool.name}'.", "Check its labels."
                )

    def _find(self, agent_pool: str, machine: NodeMachine) -> Json | None:
        wanted = machine.provider_id.lower()
        listed = self.cluster.machines(agent_pool)
        return next((each for each in listed if f"azure://{each['properties']['resourceId']}".lower() == wanted), None)
