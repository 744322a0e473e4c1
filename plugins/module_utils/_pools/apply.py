"""Turns a plan's steps into operations."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass

from .._core.operations import Operation, giving_way, to_the_end
from .._core.run import Run
from .._core.waiting import Deadline
from .._doctor.allowance import Allowance
from .._model.pool import Pool, Status
from .advice import with_way_out
from .attempts import Attempts
from .building import Builder
from .gate import turning_gate
from .nodes import PoolNodes
from .plan import Action, PlansByNode, Step
from .provider import Provider


@dataclass(frozen=True, kw_only=True)
class Applier:
    provider: Provider
    nodes: PoolNodes
    deadline: Deadline
    run: Run
    max_unready: Allowance
    builder: Builder
    wait_for_jobs: int

    def operation(self, step: Step) -> Operation:
        if step.action is Action.REPLACE and step.target:
            yield from to_the_end(self._replace(step, step.target))
        elif step.action is Action.DELETE:
            for pool in step.retired[:-1]:
                yield from to_the_end(self.provider.delete(pool))
            yield from self.provider.delete(step.retired[-1])
        elif step.target:
            yield from self._write(step, step.target)

    def _write(self, step: Step, target: Pool) -> Generator[str, None, Pool]:
        """Give the pool that was written, which after a fallback is another than `target`."""
        if step.attempts:
            target_of = self.builder.target_of
            attempts = Attempts(step=step, provider=self.provider, nodes=self.nodes, run=self.run, target_of=target_of)
            return (yield from attempts.build())
        if step.live is None:
            yield from with_way_out(self.provider.create(target), step, self.provider.rules)
        elif step.changes:
            update = self.provider.update(step.live, target, frozenset(change.field for change in step.changes))
            turns_gate = step.live.fields.gate != target.fields.gate and step.live.may_have_nodes
            if turns_gate and not isinstance(self.provider, PlansByNode):
                update = turning_gate(to_the_end(update), step.live, target.fields.gate, self.nodes, self.run)
            yield from with_way_out(update, step, self.provider.rules)
        return target

    def _replace(self, step: Step, target: Pool) -> Operation:
        """Build the successor, then retire the old pool, which is not touched until the new GPUs are usable."""
        # A failed successor may hold the quota or the reservation that the next one needs.
        failed_successors = [pool for pool in step.retired[1:] if pool.status is Status.FAILED]
        for pool in failed_successors:
            yield from self._retire(pool)
        target = yield from self._write(step, target)
        if step.live:
            # When a replacement is called off, the pool that stays is the one that was being drained.
            self.nodes.uncordon(step.live)
        yield from self._giving_way(self.nodes.wait_until_usable(target, self.deadline, self.max_unready))
        for pool in step.retired:
            if pool not in failed_successors:
                yield from self._retire(pool)

    def _retire(self, pool: Pool) -> Operation:
        if self.wait_for_jobs:
            yield from self.nodes.let_jobs_end(pool, Deadline(self.run.clock, self.wait_for_jobs))
        yield from self._giving_way(self.nodes.drain(pool))
        yield from self.provider.delete(pool)

    def _giving_way(self, wait: Operation) -> Operation:
        """Let the next pool go ahead of a stuck wait, where pools take turns.

        Not at once, since the quota may have room for only one successor.
        """
        return giving_way(wait, Deadline(self.run.clock, self.deadline.seconds / 4))
