"""Reboots or replaces one machine of a pool, through Compute Engine."""

from __future__ import annotations

import re
from dataclasses import dataclass
from uuid import uuid4

from ..._core.errors import InputError, NotFoundError
from ..._core.inputs import Json
from ..._core.operations import ALL_SENT, Operation, until
from ..._model.pool import Pool
from ..._pools.machines import NodeMachine
from .api import Google, short_name
from .cluster import raw_of
from .flex_start import waits_for_capacity
from .groups import Group, groups_of
from .operations import await_compute, send


@dataclass(frozen=True)
class Machines:
    google: Google

    def why_not_replace(self, pool: Pool) -> str:
        if waits_for_capacity(pool.fields):
            return f"Only GKE's autoscaler can ask for a machine of pool '{pool.name}', which waits for capacity."
        return f"Pool '{pool.name}' {pool.unsized.cause}, so its size could not be restored." if pool.unsized else ""

    def reboot(self, pool: Pool, machine: NodeMachine) -> Operation:
        zone, path = self._locate(machine)
        if not self._holder(pool, zone, path):
            raise NotFoundError(f"The machine of node {machine.name} no longer exists.", "Check the pool's nodes.")
        yield from self._post(path, "reset", f"reset the machine of node {machine.name}")
        yield ALL_SENT

    def replace(self, pool: Pool, machine: NodeMachine, size: int) -> Operation:
        """Deletes it, and grows its zone again.

        Recreating would keep its name, so a run that resumes could not tell it from its successor, which may have jobs.
        """
        zone, path = self._locate(machine)
        if group := self._holder(pool, zone, path):
            # The flag lets it pass over a machine that is going already.
            body = {"instances": [path], "skipInstancesOnValidationError": True}
            yield from self._post(group.path, "deleteInstances", f"delete the machine of node {machine.name}", body)
            # Until then it holds its place in a reservation or a quota.
            yield from until(lambda: f"deleting node {machine.name}" if self._has(group, path) else None)
        groups = groups_of(raw_of(pool).body, self.google)
        emptiest = min((each for each in groups if each.zone == zone), key=lambda each: each.size, default=None)
        if emptiest and sum(each.size for each in groups) < size:
            action = f"add a machine to pool '{pool.name}' in {zone}"
            yield from self._post(emptiest.path, "resize", action, size=str(emptiest.size + 1))
        yield ALL_SENT

    def _locate(self, machine: NodeMachine) -> tuple[str, str]:
        """Its zone, and its path below the project."""
        form = rf"gce://{re.escape(self.google.project)}/([-a-z0-9]+)/([-a-z0-9]+)"
        if not (found := re.fullmatch(form, machine.provider_id)):
            raise InputError(
                f"Node {machine.name} has the providerID '{machine.provider_id}', which is no machine of project "
                f"{self.google.project}.",
                "Check the project, and the cluster that the kubeconfig leads to.",
            )
        return found[1], f"zones/{found[1]}/instances/{found[2]}"

    def _holder(self, pool: Pool, zone: str, path: str) -> Group | None:
        """The pool's group that has the machine, or None if that is gone."""
        groups = groups_of(raw_of(pool).body, self.google)
        holder = next((each for each in groups if each.zone == zone and self._has(each, path)), None)
        if not holder and self.google.find(self.google.compute(path), f"read the machine {short_name(path)}"):
            raise InputError(
                f"The machine {short_name(path)} is not in pool '{pool.name}'.", "Check its node's labels."
            )
        return holder

    def _has(self, group: Group, path: str) -> bool:
        url = self.google.compute(f"{group.path}/listManagedInstances")
        pages = self.google.pages(url, f"list the machines of {short_name(group.path)}", "POST")
        return any(each["name"] == short_name(path) for page in pages for each in page.get("managedInstances", ()))

    def _post(self, path: str, verb: str, action: str, body: Json | None = None, **query: str) -> Operation:
        google = self.google
        # With it, Compute Engine performs a request once, however often a lost reply has it sent.
        query["requestId"] = str(uuid4())
        url = google.compute(f"{path}/{verb}")
        operation = yield from send(
            google, f"started to {action}", lambda: google.rest.call("POST", url, action, body, query=query).body
        )
        yield from await_compute(google, operation, path, f"Cannot {action}")
