"""Runs a plan's steps: side by side, or with a rollout the disruptive ones in turns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from .._core.errors import GpuReadyError, some
from .._core.operations import Operation, rechecked, run_operations
from .._core.run import Run
from .._core.waiting import Deadline
from .._harm.idle import IdleNodes
from .._harm.judge import unconsented
from .._harm.model import Harm
from .._model.pool import Pool
from .apply import Applier
from .cordons import may_disrupt
from .plan import Action, Plan, Step
from .provider import Provider
from .report import newest_of_each_name
from .request import PoolRequest
from .rollout import Rollout, disruptive_steps

# Runs the rollout's checks on these pools, and raises if they fail.
Proof = Callable[[Sequence[Pool]], None]

# For so long the plan's look for jobs is as good as a new one.
FRESH_SECONDS = 5


@dataclass(frozen=True, kw_only=True)
class Execution:
    request: PoolRequest
    provider: Provider
    applier: Applier
    idle: IdleNodes
    run: Run
    recheck: Callable[[Step], None]  # before a write that had to wait, for its turn or for the provider
    freshness: Deadline
    prove: Proof

    def carry_out(self, plan: Plan) -> list[Pool]:
        """Give the pools as they are afterwards."""
        held = {name for harm in unconsented(self.request.consent, plan.harms) for name in harm.nodes}
        self.idle.release({name for step in plan.work for name in step.left_cordoned} - held)
        applier = self.applier
        if (rollout := self.request.rollout) and disruptive_steps(plan):
            self._roll_out(plan, rollout)
            applier = self._afresh()
        else:
            self._take(plan.work, applier)
        pools = self.provider.list_pools()
        self._remove_leftovers(plan, pools, applier.deadline)
        return pools

    def _roll_out(self, plan: Plan, rollout: Rollout) -> None:
        turns = rollout.turns(plan)
        waiting = [step.name for turn in turns for step in turn]
        quiet = [step for step in plan.work if step.name not in waiting]
        ahead = {*waiting, *(step.name for step in quiet if not step.live)}
        rules = self.provider.rules
        try:
            self._take([step for step in quiet if not step.comes_last], self.applier)
            # One of these may be where an earlier run stopped.
            settled = [
                spec.name
                for spec in self.request.specs
                if spec.name not in ahead and (may_disrupt(spec, rules) or spec.name in self.request.allow_replace)
            ]
            self._require_usable(settled, self._afresh(), rollout)
            for turn in turns:
                del waiting[: len(turn)]
                applier = self._afresh(rollout.wait_for_jobs)
                self._take(turn, applier)
                self._require_usable([step.name for step in turn], applier, rollout)
        except GpuReadyError as error:
            if waiting:
                error.next_step = f"The rollout stopped before {some(waiting)}. {error.next_step}"
            raise
        self._take([step for step in quiet if step.comes_last], self._afresh())

    def _afresh(self, more_seconds: int = 0) -> Applier:
        """An applier with a deadline of its own."""
        return replace(self.applier, deadline=Deadline(self.run.clock, self.applier.deadline.seconds + more_seconds))

    def _take(self, work: Sequence[Step], applier: Applier) -> None:
        first, last = ([step for step in work if step.comes_last is late] for late in (False, True))
        harms = [harm for step in work for harm in step.harms]
        on_idle_nodes = unconsented(self.request.consent, harms)
        spared = [harm for harm in harms if harm.awaited is not None and harm not in on_idle_nodes]
        at_once, waits = self.provider.rules.pools_at_once, self.request.wait
        with self.idle.held(on_idle_nodes, lambda: self._is_changing([*on_idle_nodes, *spared]), spared):
            for steps, wait in ((first, waits or bool(last)), (last, waits)):
                operations = {f"pool '{step.name}'": self._operation(step, applier) for step in steps}
                run_operations(operations, self.run, applier.deadline, wait=wait, at_once=at_once)

    def _operation(self, step: Step, applier: Applier) -> Operation:
        if not self.freshness.remaining:
            self.recheck(step)
        yield from rechecked(applier.operation(step), partial(self.recheck, step))

    def _require_usable(self, names: Sequence[str], applier: Applier, rollout: Rollout) -> None:
        live = newest_of_each_name(self.provider.list_pools()) if names else []
        pools = [pool for pool in live if pool.name in names and (pool.fields.stated_count or pool.fields.nodes)]
        waits = {
            f"pool '{pool.name}'": applier.nodes.wait_until_usable(pool, applier.deadline, applier.max_unready)
            for pool in pools
        }
        run_operations(waits, self.run, applier.deadline)
        if rollout.checks and (with_gpus := [pool for pool in pools if pool.gpu]):
            self.prove(with_gpus)

    def _remove_leftovers(self, plan: Plan, pools: list[Pool], deadline: Deadline) -> None:
        # While a pool is still changing, what it is about to use may look unused.
        changing = {pool.name for pool in pools if pool.status.is_busy}
        if not self.request.wait:
            changing |= {step.name for step in plan.work if step.action is Action.UPDATE}
        owners = ({spec.name for spec in self.request.specs} - changing) | (set() if changing else {None})
        removals = {left.description: left.remove() for left in self.provider.leftovers(pools) if left.pool in owners}
        run_operations(removals, self.run, deadline, at_once=1)

    def _is_changing(self, harms: list[Harm]) -> bool:
        """Whether the provider may still be at work on a pool of these harms."""
        names = {name for harm in harms for name in harm.disruption.pools}
        try:
            return any(pool.name in names and pool.status.is_busy for pool in self.provider.list_pools())
        except GpuReadyError:
            return True
