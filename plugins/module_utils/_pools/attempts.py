"""Builds a pool by its attempts, one after the other. Two are never billed at once."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass, field

from .._core.errors import (
    CapacityError,
    GpuReadyError,
    MissingLibraryError,
    NotFoundError,
    ProviderFaultError,
    QuotaError,
    ReservationFullError,
    TransientError,
    some,
)
from .._core.inputs import Json
from .._core.markers import CordonPurpose
from .._core.operations import Operation, rechecked, to_the_end, until
from .._core.run import Run
from .._core.waiting import Deadline
from .._harm.judge import Judge
from .._harm.model import Disruption, every_pod
from .._kube import drain
from .._kube.client import KubeClient
from .._model.pool import Pool, Status
from .fallback import SHORTAGES, Attempt
from .harms import node_names
from .nodes import PoolNodes
from .plan import Step
from .provider import Provider, Wanted, health_error

_SIGN_SECONDS = 30
_ROUND_PAUSE_SECONDS = 60


@dataclass(kw_only=True)
class Attempts:
    step: Step
    provider: Provider
    nodes: PoolNodes
    run: Run
    target_of: Callable[[Wanted], Pool]
    _failures: dict[str, GpuReadyError] = field(default_factory=dict)  # by the attempt's title

    def build(self) -> Generator[str, None, Pool]:
        """Give the pool that came to be."""
        step = self.step
        patience = Deadline(self.run.clock, step.retry_for)
        queue = list(step.attempts)
        if step.unfinished:
            queue = queue[step.resumes_at :]
            is_last = len(queue) == 1 and not patience.remaining
            if (yield from self._succeeds(queue[0], self._finish(step.unfinished), step.unfinished, is_last)):
                resumed = self._live(step.unfinished) or step.unfinished
                self._set_cordon(drain.uncordon, resumed)
                return resumed
            # Those before it failed in the run that was interrupted, which may be long ago.
            queue = queue[1:] or list(step.attempts)
        while True:
            if pool := (yield from self._round(queue, patience)):
                return pool
            if not patience.remaining:
                raise self._all_failed()
            pause = Deadline(self.run.clock, min(_ROUND_PAUSE_SECONDS, patience.remaining))
            while pause.remaining:
                yield "no attempt got its machines; trying again soon"
            queue = list(step.attempts)

    def _round(self, queue: list[Attempt], patience: Deadline) -> Generator[str, None, Pool | None]:
        over_quota: dict[object, GpuReadyError] = {}
        for place, attempt in enumerate(queue, start=1):
            try:
                target = self._target(attempt, over_quota.get(attempt.quota))
            except (ReservationFullError, *SHORTAGES) as error:
                self._failures[attempt.title] = error
                continue
            is_last = not patience.remaining and all(map(self._obstacle, queue[place:]))
            if (yield from self._succeeds(attempt, self.provider.create(target), target, is_last)):
                return target
            if isinstance(failure := self._failures[attempt.title], QuotaError):
                over_quota[attempt.quota] = failure
        return None

    def _obstacle(self, attempt: Attempt) -> GpuReadyError | None:
        """What the plan found, unless time or the removal of an attempt that was left may have cleared it."""
        return None if self.step.retry_for or self.step.unfinished else attempt.obstacle

    def _target(self, attempt: Attempt, quota_failure: GpuReadyError | None) -> Pool:
        if obstacle := quota_failure or self._obstacle(attempt):
            raise obstacle
        if attempt.target and not (self._failures or attempt.obstacle):
            return attempt.target
        # What an earlier attempt made and removed has changed the ground.
        self.provider.list_pools()
        return self.target_of(attempt.wanted)

    def _succeeds(self, attempt: Attempt, write: Operation, pool: Pool, is_last: bool) -> Generator[str, None, bool]:
        name = f"attempt {self.step.attempts.index(attempt) + 1} of {len(self.step.attempts)}, {attempt.title}"
        self.run.progress(f"pool '{pool.name}'", name)
        try:
            yield from write if is_last else self._watched(write, pool)
        except SHORTAGES as error:
            self._failures[attempt.title] = error
            self.run.progress(f"pool '{pool.name}'", f"{name}, failed: {error.cause}")
            yield from self._remove(pool)
            return False
        return True

    def _watched(self, write: Operation, pool: Pool) -> Operation:
        """Wait for a creation, and give it up at the first sign that its machines will not come."""
        next_look = Deadline(self.run.clock, _SIGN_SECONDS)
        with closing(write):
            for state in to_the_end(write):
                yield state
                if next_look.remaining:
                    continue
                next_look = Deadline(self.run.clock, _SIGN_SECONDS)
                # With a job on it the pool cannot go, and then its other machines are worth the wait.
                if (shortage := self._shortage(pool)) and not self._occupants(self._live(pool) or pool):
                    raise shortage

    def _shortage(self, pool: Pool) -> GpuReadyError | None:
        try:
            sign = self.provider.early_fault(pool)
        except (TransientError, NotFoundError):
            return None
        except GpuReadyError as error:
            self.run.warn(f"A stock-out will be noticed only when the provider gives up. {error.problem}")
            return None
        is_short = sign and issubclass(sign.fault, SHORTAGES)
        return health_error(f"Node pool '{pool.name}' gets no machines", sign) if sign and is_short else None

    def _finish(self, pool: Pool) -> Operation:
        def pending() -> str | None:
            live = self._live(pool)
            return str(live.status) if live and live.status in (Status.CREATING, Status.DELETING) else None

        yield from until(pending)
        live = self._live(pool)
        if live is None:
            raise CapacityError(f"Node pool '{pool.name}' was given up.", CapacityError.advice)
        if live.health_issue and live.status in (Status.FAILED, Status.DEGRADED):
            raise health_error(f"Node pool '{pool.name}' could not be created", live.health_issue)
        if live.status is Status.FAILED:
            raise ProviderFaultError(f"Node pool '{pool.name}' could not be created.", "Look up the cause there.")

    def _remove(self, pool: Pool) -> Operation:
        if live := self._live(pool):
            self._require_empty(live)
            deletion = to_the_end(self.provider.delete(live))
            yield from rechecked(deletion, lambda: self._require_empty(live))
        for leftover in self.provider.leftovers(self.provider.list_pools()):
            if leftover.pool == pool.name:
                yield from to_the_end(leftover.remove())

    def _require_empty(self, live: Pool) -> None:
        """Cordon first, since pods that wait for GPUs take a new node at once."""
        occupants = self._occupants(live)
        if not occupants and self._set_cordon(drain.cordon, live):
            occupants = self._occupants(live)
        if occupants:
            self._set_cordon(drain.uncordon, live)
            failure = self._all_failed()
            raise type(failure)(
                f"{failure.problem}The last one stays with the nodes that it got, and no other was tried: {occupants}.",
                f"Lower the count of pool '{live.name}' to keep it, or run again when it is idle.",
                **failure.details,
            )

    def _set_cordon(self, change: Callable[[KubeClient, Json, str, Run], None], live: Pool) -> bool:
        """Whether it has nodes. The right to patch them is optional, and the look for jobs reports an outage."""
        nodes: list[Json] = []
        with suppress(GpuReadyError, MissingLibraryError):
            nodes = self.nodes.nodes_of(live) if self.nodes.shares_route_with(self.provider.cluster_access) else []
            for node in nodes:
                change(self.nodes.connect(), node, CordonPurpose.POOL_REPLACEMENT, self.run)
        return bool(nodes)

    def _occupants(self, live: Pool) -> str:
        """Why an attempt may not be removed. No consent counts here, as none was given with these jobs in mind."""

        def names() -> list[str]:
            try:
                return node_names(self.nodes, live)()
            except NotFoundError:
                if self.nodes.shares_route_with(self.provider.cluster_access):
                    return []
                raise

        harm = Judge(self.nodes.connect).assess(Disruption(what="", pools={live.name}, nodes=names, stops=every_pod))
        if harm.unknown:
            return f"its nodes could not be checked for jobs ({harm.unknown})"
        return f"it runs {some(list(map(str, harm.jobs)))}" if harm.jobs else ""

    def _live(self, pool: Pool) -> Pool | None:
        pools = self.provider.list_pools()
        return next((each for each in pools if (each.name, each.generation) == (pool.name, pool.generation)), None)

    def _all_failed(self) -> GpuReadyError:
        kinds = {QuotaError if isinstance(error, QuotaError) else CapacityError for error in self._failures.values()}
        fault = QuotaError if kinds == {QuotaError} else CapacityError
        lines = "".join(f"- {title}: {error.problem}\n" for title, error in self._failures.items())
        serves = " The old pool still serves." if self.step.retired else ""
        return fault(
            f"No attempt got the machines for pool '{self.step.name}' in {self.provider.cluster_title}:\n{lines}",
            f"Add entries to its fallback, or go on trying with retry_for.{serves}"
            + (f" {QuotaError.advice}" if QuotaError in kinds else ""),
            attempts=[{"attempt": title, "kind": error.kind} for title, error in self._failures.items()],
        )
