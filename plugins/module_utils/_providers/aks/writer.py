"""Creates, updates and deletes agent pools, and follows each operation to its end."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from ..._cloud_api.pools import created_meanwhile, deleted_meanwhile, require_no_growth
from ..._cloud_api.rebase import rebased
from ..._core.errors import BusyError, ConflictError, ForbiddenError, GpuReadyError, NotFoundError, RefusedError
from ..._core.inputs import Json
from ..._core.markers import POOL_LABEL
from ..._core.operations import ALL_SENT, Operation, until, when_free
from ..._core.run import Run
from ..._model.pool import Bounds, Pool, Status
from ..._pools.provider import health_error
from ..._pools.stuck import lowers_size
from .agent_pool import creation, error_of, scaling, settings, size_names, status_of, to_pool, writable
from .catalog import Catalog
from .cluster import AksCluster
from .rules import minor_of
from .session import health_issue_of

# From a pool's properties as they are now to those that change.
Stage = Callable[[Json], Json]
# The system first, as a newer version may have dropped the old one.
_ROLLS = {"aks.os_sku": "osSKU", "aks.version": "orchestratorVersion"}


@dataclass(frozen=True)
class Writer:
    cluster: AksCluster
    catalog: Catalog
    run: Run

    def create(self, target: Pool) -> Operation:
        name, target = target.provider_names[0], self._within_the_plane(target)

        def is_ours(properties: Json) -> bool:
            return (properties.get("nodeLabels") or {}).get(POOL_LABEL) == target.name

        def start() -> str | None:
            try:
                # One PUT both creates and updates, so without this header it would overwrite a pool of that name.
                return self._put(
                    name, "creating", creation(target, self.cluster.api_version), {"If-None-Match": "*"}, is_ours
                )
            except ConflictError as error:
                if self._read(name):
                    raise created_meanwhile(self._title(name)) from error
                raise

        link = yield from when_free(start, partial(self._other_creation, target))
        yield ALL_SENT
        yield from self._follow(name, "creating", link)

    def update(self, live: Pool, target: Pool, changed: frozenset[str]) -> Operation:
        name = live.provider_names[0]
        stages = self._stages(live, self._within_the_plane(target), changed)
        if live.status.is_busy and lowers_size(live.fields, target.fields):
            self._abort_scaling(name)
        for stage in stages:
            link = yield from when_free(partial(self._send, name, stage))
            if stage is stages[-1]:
                yield ALL_SENT
            try:
                yield from self._follow(name, "updating", link)
            except GpuReadyError:
                if target.fields.autoscaling and live.fields.autoscaling:
                    yield from self._restore_autoscaler(name, live.fields.autoscaling)
                raise

    def delete(self, live: Pool) -> Operation:
        name = live.provider_names[0]

        def start() -> str | None:
            properties = self._read(name)
            if properties is None or status_of(properties) is Status.DELETING:
                return None
            with self.run.writing(f"started deleting agent pool '{name}'"):
                reply = self.cluster.azure.call("DELETE", self._path(name), f"delete {self._title(name)}")
            return reply.headers.get("Azure-AsyncOperation")

        link = yield from when_free(start)
        yield ALL_SENT
        yield from self._follow(name, "deleting", link)

    def delete_machine(self, name: str, find: Callable[[], str | None]) -> Operation:
        """`find` gives the machine's name for as long as the pool has it."""

        def start() -> str | None:
            if status_of(now := self._existing(name)).is_busy:
                raise BusyError(f"It is {now['provisioningState']}.", "Run again once that has ended.")
            if status_of(now) is Status.FAILED:
                raise health_error(f"The {self._title(name)} has failed", health_issue_of(error_of(now)))
            if (machine := find()) is None:
                return None
            path = self.cluster.path(f"/agentPools/{name}/deleteMachines")
            with self.run.writing(f"started deleting machine {machine}"):
                try:
                    reply = self.cluster.azure.call("POST", path, f"delete {machine}", {"machineNames": [machine]})
                except RefusedError:
                    if find():
                        raise
                    return None  # the request met its own first try
            return reply.headers.get("Azure-AsyncOperation")

        link = yield from when_free(start)
        yield from self._follow(name, "shrinking", link)
        yield from until(lambda: (machine := find()) and f"deleting machine {machine}")

    def _within_the_plane(self, target: Pool) -> Pool:
        """AKS takes a minor version for its newest patch, and refuses one that the control plane lacks."""
        if target.fields.get("aks.version") != minor_of(self.cluster.version):
            return target
        return replace(target, fields=target.fields | {"aks.version": self.cluster.version})

    def _other_creation(self, target: Pool) -> str | None:
        """In a network of the user's, AKS accepts two creations at once, and can then fail the second."""
        if not target.fields.get("aks.subnet"):
            return None
        for each in self.cluster.azure.items(
            self.cluster.path("/agentPools"), f"list the pools of {self.cluster.title}"
        ):
            if each["name"] not in target.provider_names and status_of(each["properties"]) is Status.CREATING:
                return f"waiting for agent pool '{each['name']}', as pools in your own subnets are created in turn"
        return None

    def _abort_scaling(self, name: str) -> None:
        """Ends a wait for machines that the shrink makes needless. AKS takes no write during an operation."""
        if self._existing(name)["provisioningState"] not in ("Creating", "Scaling"):
            return
        try:
            with self.run.writing(f"aborted the scaling of agent pool '{name}'"):
                path = self.cluster.path(f"/agentPools/{name}/abort")
                self.cluster.azure.call("POST", path, f"abort the scaling of {self._title(name)}")
        except (ForbiddenError, ConflictError, RefusedError) as error:
            self.run.warn(f"{error.problem} The run waits for it to end instead.")

    def _stages(self, live: Pool, target: Pool, changed: frozenset[str]) -> list[Stage]:
        """The writes that make up an update, in order.

        AKS takes no count while it autoscales, and does not scale and upgrade at once.
        """
        name, bounds = live.provider_names[0], target.fields.autoscaling

        def configure(now: Json) -> Json:
            fields_now = to_pool(name, now, self.catalog.main_type(size_names(now)), self.cluster.name).fields
            properties = settings(replace(target, fields=rebased(fields_now, live.fields, target.fields)), now, changed)
            if not changed & {"count", "autoscaling"}:
                return properties
            size = now.get("count") or 0
            wanted = target.fields.count
            if bounds:
                # Planned growth can lie within the bounds: an empty successor needs a node to prove its GPUs on.
                wanted = bounds.clamp(max(size, wanted) if wanted > live.fields.count else size)
            require_no_growth(self._title(name), planned=live.fields.count, now=size, wanted=wanted)
            return properties | ({**scaling(None), "count": wanted} if "count" in changed else scaling(bounds))

        stages: list[Stage] = [configure] if changed - _ROLLS.keys() else []
        if bounds and "count" in changed:
            stages.append(lambda now: scaling(bounds))
        rolls = ({key: target.fields[field]} for field, key in _ROLLS.items() if field in changed)
        return [*stages, *(partial(lambda roll, now: roll, roll) for roll in rolls)]

    def _restore_autoscaler(self, name: str, before: Bounds) -> Operation:
        """Turns the autoscaler back on after a resize that failed.

        The pool keeps the machines that it has, as jobs may run on them by now.
        """
        try:
            if self._existing(name).get("enableAutoScaling"):
                return
            size = max(self.cluster.count_machines(name), before.min)
            restored = {**scaling(Bounds(before.min, max(before.max, size))), "count": size}
            link = yield from when_free(partial(self._send, name, lambda now: restored))
            yield from self._follow(name, "updating", link)
        except GpuReadyError as error:
            self.run.warn(f"The autoscaler of {self._title(name)} may be off until a run succeeds: {error.problem}")

    def _send(self, name: str, stage: Stage) -> str | None:
        """Writes one stage of an update.

        A PUT replaces the whole pool, so it starts from a fresh copy, and only applies to that copy.
        """
        now = self._existing(name)
        if status_of(now).is_busy:
            raise BusyError(f"It is {now['provisioningState']}.", "Run again once that has ended.")
        changes = stage(now)

        def has_them(properties: Json) -> bool:
            same = all((properties.get(key) or None) == (value or None) for key, value in changes.items())
            return same and status_of(properties) is not Status.FAILED

        guard = {"If-Match": now["eTag"]} if now.get("eTag") else {}
        return self._put(name, "updating", writable(now | changes), guard, has_them)

    def _put(
        self, name: str, doing: str, properties: Json, guard: dict[str, str], took_effect: Callable[[Json], bool]
    ) -> str | None:
        """Writes the pool and gives the operation's link, which is lost when the request met its own first try."""
        with self.run.writing(f"started {doing} agent pool '{name}'"):
            try:
                action = f"write {self._title(name)}"
                reply = self.cluster.azure.call("PUT", self._path(name), action, {"properties": properties}, guard)
            except ConflictError:
                if (now := self._read(name)) and took_effect(now):
                    return None
                raise
        return reply.headers.get("Azure-AsyncOperation")

    def _follow(self, name: str, doing: str, link: str | None) -> Operation:
        def failure(error: Json | None) -> GpuReadyError:
            return health_error(f"{doing.capitalize()} {self._title(name)} failed", health_issue_of(error))

        def pool_pending() -> str | None:
            properties = self._read(name) if doing == "deleting" else self._existing(name)
            if properties and status_of(properties) is Status.FAILED:
                raise failure(error_of(properties))
            return doing if properties and (doing == "deleting" or status_of(properties).is_busy) else None

        yield from self.cluster.azure.follow(link, self._title(name), doing, failure)
        yield from until(pool_pending)

    def _read(self, name: str) -> Json | None:
        with suppress(NotFoundError):
            return Json(
                self.cluster.azure.call("GET", self._path(name), f"read {self._title(name)}").body["properties"]
            )
        return None

    def _existing(self, name: str) -> Json:
        if (properties := self._read(name)) is None:
            raise deleted_meanwhile(self._title(name))
        return properties

    def _path(self, name: str) -> str:
        return self.cluster.path(f"/agentPools/{name}")

    def _title(self, name: str) -> str:
        return f"agent pool '{name}' of {self.cluster.title}"
