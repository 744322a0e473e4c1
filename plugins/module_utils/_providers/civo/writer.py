"""Creates, updates and deletes pools, and waits until the cluster shows each change."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

from ..._cloud_api.pools import created_meanwhile, require_no_growth
from ..._cloud_api.rebase import rebased
from ..._clusters.model import ClusterStatus
from ..._core.errors import InputError, NotFoundError
from ..._core.inputs import Json
from ..._core.operations import ALL_SENT, Operation, until, when_free
from ..._core.run import Run
from ..._model.pool import Fields, Pool, Status
from ..._pools.machines import NodeMachine
from ..._pools.provider import health_error
from .catalog import Catalog
from .cluster import CivoCluster
from .node_pool import labels_and_taints, read_pools


@dataclass(frozen=True)
class Writer:
    cluster: CivoCluster
    catalog: Catalog
    run: Run

    def create(self, target: Pool) -> Operation:
        pool_id, fields = target.provider_names[0], target.fields
        body = {
            "id": pool_id,
            "size": fields.instance_type,
            "count": fields.count,
            "public_ip_node_pool": fields["civo.public_ip"],
            **labels_and_taints(target),
        }

        def start() -> None:
            if self._read(pool_id):
                raise created_meanwhile(self._title(pool_id))
            with self.run.writing(f"started creating pool '{pool_id}'"):
                action = f"create {self._title(pool_id)}"
                self.cluster.civo.create(f"{self.cluster.path}/pools", action, body, lambda: self._read(pool_id))

        yield from when_free(start, self._building)
        yield ALL_SENT
        yield from self._follow(Fields(), target, "creating")

    def update(self, live: Pool, target: Pool, changed: frozenset[str]) -> Operation:
        pool_id = live.provider_names[0]
        # Otherwise the size stays out, as Civo's autoscaler may own it.
        size = {"count": target.fields.count} if "count" in changed else {}

        def start() -> None:
            now = self._read(pool_id)
            if now and size:
                require_no_growth(
                    self._title(pool_id),
                    planned=live.fields.count,
                    now=now.fields.count,
                    wanted=target.fields.count,
                )
            with self.run.writing(f"started updating pool '{pool_id}'"):
                body = _with_edits(now or live, live.fields, target) | size
                self.cluster.civo.call("PUT", self._path(pool_id), f"update {self._title(pool_id)}", body)

        # A node that never comes keeps the cluster BUILDING, and a lower count is the way out.
        shrinks = target.fields.count < live.fields.count
        yield from when_free(start) if shrinks else when_free(start, self._building)
        yield ALL_SENT
        yield from self._follow(live.fields, target, "updating")

    def delete(self, live: Pool) -> Operation:
        pool_id = live.provider_names[0]

        def start() -> None:
            if (now := self._read(pool_id)) and now.status is not Status.DELETING:
                with self.run.writing(f"started deleting pool '{pool_id}'"), suppress(NotFoundError):
                    self.cluster.civo.call("DELETE", self._path(pool_id), f"delete {self._title(pool_id)}")

        yield from when_free(start)
        yield ALL_SENT
        yield from until(lambda: "deleting" if self._read(pool_id) else None)

    def recycle(self, pool: Pool, machine: NodeMachine, size: int) -> Operation:
        """Has Civo give one machine up and build another, which leaves the pool's size as it is."""
        pool_id = pool.provider_names[0]

        def start() -> None:
            if hostname := self._hostname_of(pool_id, machine):
                with self.run.writing(f"started recycling node {machine.name}"):
                    path, action = f"{self.cluster.path}/recycle", f"recycle node {machine.name}"
                    self.cluster.civo.call("POST", path, action, {"hostname": hostname})

        yield from when_free(start)
        if (now := self._read(pool_id)) and now.fields.count < size:
            yield from self.update(now, replace(now, fields=now.fields.replace(count=size)), frozenset({"count"}))

    def _hostname_of(self, pool_id: str, machine: NodeMachine) -> str | None:
        """None if the machine is gone. It is found by its id, as the next one might get its name."""
        self.cluster.refresh()
        key, value = (
            ("id", machine.provider_id.rpartition("/")[2]) if machine.provider_id else ("hostname", machine.name)
        )
        for pool in self.cluster.found.get("pools") or ():
            for instance in (each for each in pool.get("instances") or () if each.get(key) == value):
                if pool["id"] != pool_id:
                    raise InputError(f"Civo has node {machine.name} in pool '{pool['id']}'.", "Check its labels.")
                return str(instance["hostname"])
        return None

    def _follow(self, before: Fields, target: Pool, doing: str) -> Operation:
        pool_id = target.provider_names[0]

        def pending() -> str | None:
            now = self._read(pool_id)
            if now is None or now.status.is_busy:
                return doing
            if now.health_issue:
                raise health_error(f"{doing.capitalize()} {self._title(pool_id)} failed", now.health_issue)
            shows_edits = labels_and_taints(now) == _with_edits(now, before, target)
            return None if shows_edits else "its labels and taints do not show"

        yield from until(pending)

    def _read(self, pool_id: str) -> Pool | None:
        self.cluster.refresh()
        return next((pool for pool in read_pools(self.cluster, self.catalog) if pool_id in pool.provider_names), None)

    def _building(self) -> str | None:
        self.cluster.refresh()
        return (
            "waiting for the cluster, which is being built" if self.cluster.status is ClusterStatus.CREATING else None
        )

    def _path(self, pool_id: str) -> str:
        return f"{self.cluster.path}/pools/{pool_id}"

    def _title(self, pool_id: str) -> str:
        return f"pool '{pool_id}' of {self.cluster.title}"


def _with_edits(now: Pool, before: Fields, target: Pool) -> Json:
    """The pool's labels and taints as they are now, with the plan's edits."""
    return labels_and_taints(replace(target, fields=rebased(now.fields, before, target.fields)))
