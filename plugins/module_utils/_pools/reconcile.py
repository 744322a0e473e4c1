"""Brings pools to their specs: read, plan, ask for consent, apply, read back."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict, replace

from .._core.errors import (
    ConsentError,
    CostError,
    GpuReadyError,
    NotAppliedError,
    OvertakenError,
    WaitTimeoutError,
    combined,
    some,
)
from .._core.inputs import Json
from .._core.operations import run_operations, until
from .._core.preflight import Preflight
from .._core.run import Run
from .._core.waiting import Deadline
from .._harm.idle import IdleNodes
from .._harm.judge import Judge, refusal, unconsented
from .._model.pool import Pool, Status
from .._model.prices import PriceList
from .._plan import model as record
from .._plan.cost import Cost
from .._plan.records import handed_over
from .apply import Applier
from .carry_out import FRESH_SECONDS, Execution, Proof
from .consent import require_consent
from .cordons import with_left_cordons
from .cost import changes_cost, cost_of, cost_refusal
from .fallback import Attempt, Shopper, is_unfinished
from .harms import PlanJudge
from .nodes import PoolNodes
from .plan import Action, Plan, Planner, PlansByNode, Step, with_freed
from .preview import Preview
from .provider import Provider, health_error
from .quotas import QuotaCheck
from .report import pool_result
from .request import PoolRequest
from .rollout import disruptive_steps, pace_notices
from .stuck import frees_a_busy_pool, with_way_out_of_the_wait, without_the_waiting
from .successors import left_behind_warning
from .unlisted import unlisted_pools, unlisted_warning
from .versions import HasControlPlane, Versions

_MOST_NEW_PLANS = 3


class Reconciler:
    def __init__(self, request: PoolRequest, provider: Provider, nodes: PoolNodes, run: Run, prove: Proof) -> None:
        self._prove = prove
        self._request = request
        self._provider = provider
        self._nodes = nodes
        self._run = run
        self._names = {spec.name for spec in request.specs}
        self._deadline = Deadline(
            run.clock, request.wait_timeout + max((spec.retry_for for spec in request.specs), default=0)
        )
        self._idle = IdleNodes(nodes.connect, request.consent, run, provider.cluster_title, request.wait_for_jobs)
        self._prices = PriceList(request.prices, provider.market)
        self._planner = Planner(
            rules=provider.rules,
            predict=lambda wanted: self._versions.predict(provider.predict, wanted),
            defaults=request.defaults,
            shopper=Shopper(provider.market, self._prices),
            allow_replace=request.allow_replace,
            moves_back=request.allow_replace,
            prefers_successors=request.allow_replace,
            check=self._check,
        )
        self._built: set[str] = set()
        self._checked: dict[str, tuple[Attempt, ...]] = {}  # by pool, its attempts as the preflight left them

    def reconcile(self) -> Json:
        only_planning = self._run.check_mode or self._request.preflight
        pools = self._provider.list_pools()
        self._request.consent.warn_of_unknown(self._names | {pool.name for pool in pools}, self._run)
        early = Plan(())
        if not only_planning and self._request.wait:
            early, pools = self._freed_or_settled(pools)
        unlisted = unlisted_pools(pools, self._names, self._provider.rules)
        for pool in unlisted if self._request.complete else ():
            self._run.warn(unlisted_warning(pool, self._provider.cluster_title, self._provider.rules))
        judge = Judge(self._nodes.connect)
        outcome = rest = self._approved_plan(pools, judge)
        plan = Plan((*early.steps, *rest.steps))
        cost = self._cost(rest, pools)
        for warning in (warning for step in plan.steps for warning in step.warnings):
            self._run.warn(warning)
        for step in plan.work:
            if step.target and step.target.left_behind:
                self._run.warn(left_behind_warning(step.target))
        try:
            if rest.work and not only_planning:
                outcome = self._apply_or_plan_again(rest)
            if not self._request.preflight:
                self._require_health(outcome)
        except GpuReadyError as error:
            error.result["plan"] = plan.summary()
            raise
        result = {
            "changed": bool(plan.work),
            "plan": plan.summary(),
            "diff": plan.diff(self._provider.rules),
            "pools": [pool_result(step.target) for step in outcome.steps if step.target],
            "absent": [{"name": spec.name, "state": "absent"} for spec in self._request.specs if not spec.present],
            "prerequisites": list(self._provider.prerequisites),
            "unlisted_pools": list(map(asdict, unlisted)),
            "cost": cost.result() if cost else None,
        }
        if not self._run.plan_only:
            return result
        changes = Preview(
            plan=plan,
            pools=pools,
            provider=self._provider,
            nodes=self._nodes,
            judge=judge,
            consent=self._request.consent,
        ).changes()
        others = [pool for pool in pools if pool.name not in self._names]
        planned = record.Plan(
            changes=tuple(changes),
            unlisted_pools=tuple(unlisted if self._request.complete else ()),
            notices=(
                *self._versions.skew_notices([*filter(None, (step.target for step in plan.steps)), *others]),
                *pace_notices(plan, self._request.rollout, self._provider.rules),
                *(record.Notice("cost", each.problem) for each in self._run.refusals if isinstance(each, CostError)),
            ),
            cost=cost.result() if cost else None,
        )
        return result | handed_over(planned, self._run)

    @property
    def _versions(self) -> Versions:
        provider, request = self._provider, self._request
        live = provider.control_plane_version if isinstance(provider, HasControlPlane) else ""
        return Versions(
            provider.rules, live, request.cluster_version if self._run.check_mode or request.preflight else ""
        )

    def _plan(self, pools: list[Pool]) -> Plan:
        versions = self._versions
        planner = replace(self._planner, defaults=versions.definite_fields(self._request.defaults))
        plan = planner.plan(list(map(versions.definite, self._request.specs)), pools, self._provider.leftovers(pools))
        return self._provider.refine(plan, self._request.specs) if isinstance(self._provider, PlansByNode) else plan

    def _check(self, steps: list[Step], pools: list[Pool]) -> tuple[list[Step], list[GpuReadyError]]:
        """The preflight. A run plans several times, and this is done once, before it has written."""
        preflight = Preflight(self._run)
        writes = [write for step in steps if (write := step.write)]
        if {write.target.name for write in writes} - self._checked.keys() and not self._run.journal:
            self._provider.check(writes, pools, preflight)
            checked = QuotaCheck(self._provider.market, preflight).checked(steps)
            self._checked |= {step.name: step.attempts for step in checked if step.write}
        return [_with_obstacles(step, self._checked.get(step.name, ())) for step in steps], preflight.refusals

    def _cost(self, plan: Plan, pools: list[Pool]) -> Cost | None:
        """The cost, once it is known to be within the limit. Prices are fetched only where it changes, and is asked."""
        limit = self._request.max_hourly_cost
        is_asked = limit is not None or self._run.check_mode
        if not (is_asked and self._provider.rules.removes_machines and changes_cost(plan)):
            return None
        cost = cost_of(plan, pools, self._prices)
        if limit is not None and (error := cost_refusal(cost, limit, plan, self._provider.cluster_title)):
            error.result |= {"plan": plan.summary(), "cost": cost.result()}
            self._run.refuse(error)
        return cost

    def _approved_plan(self, pools: list[Pool], judge: Judge) -> Plan:
        plan = self._judged_plan(pools, judge)
        try:
            require_consent(plan, self._provider, self._idle, self._request.allow_replace)
            if any(step.action is Action.REPLACE for step in plan.work) or (
                self._request.rollout and disruptive_steps(plan)
            ):
                # Better to learn now that the old pool cannot be drained, than after paying for the new one.
                self._nodes.check_access()
        except GpuReadyError as error:
            self._run.refuse(error)
        if any(step.action is Action.REPLACE and step.target is None for step in plan.work):
            # Only a plan is asked for, and it shows the successors that consent would bring.
            self._planner = replace(self._planner, allow_replace=self._names)
            return self._judged_plan(pools, judge)
        return plan

    def _judged_plan(self, pools: list[Pool], judge: Judge) -> Plan:
        plan = with_freed(self._plan(pools), pools, self._provider.leftovers)
        plan = with_left_cordons(plan, self._request.specs, self._provider, self._nodes)
        return self._judged(plan, judge, self._request)

    def _judged(self, plan: Plan, judge: Judge, request: PoolRequest) -> Plan:
        return PlanJudge(
            provider=self._provider, nodes=self._nodes, judge=judge, request=request, run=self._run
        ).judged(plan)

    def _freed_or_settled(self, pools: list[Pool]) -> tuple[Plan, list[Pool]]:
        """Delete or shrink busy pools as stated, and wait for the others. Gives what was done, and the pools."""
        is_busy = any(pool.name in self._names and pool.status.is_busy for pool in pools)
        if not is_busy or not (freeing := list(filter(frees_a_busy_pool, self._plan(pools).work))):
            return Plan(()), self._settled(pools)
        try:
            whole = self._approved_plan(pools, Judge(self._nodes.connect))
            self._cost(whole, pools)
            early = without_the_waiting(whole, pools)
        except ConsentError as lacking:
            if any(step.retired for step in freeing):
                raise
            # A size can be too high for a while, as in a surge, and then there is nothing to consent to.
            self._run.progress("the pools", f"waiting, since going ahead needs consent. {lacking}")
            with suppress(WaitTimeoutError):
                return Plan(()), self._settled(pools)
            raise
        try:
            with suppress(OvertakenError):
                self._carry_out(early)
            return early, self._settled(self._provider.list_pools())
        except GpuReadyError as error:
            error.result["plan"] = early.summary()
            raise

    def _require_no_new_harm(self, step: Step) -> None:
        """Refuse a write that had to wait if jobs have come to its nodes since. Idle nodes were settled in the plan."""
        consent = self._request.consent
        if step.at_risk and not consent.covers({step.name}):
            # The time for waiting is over, so a job that would end counts like any other.
            harms = self._judged(Plan((step,)), Judge(self._nodes.connect), replace(self._request, rollout=None)).harms
            if lacking := [harm for harm in unconsented(consent, harms) if not harm.is_idle]:
                raise refusal(consent, lacking, self._provider.cluster_title)

    def _settled(self, pools: list[Pool]) -> list[Pool]:
        """The pools once what an earlier run started has ended, so that the plan is made from the result."""

        def busy() -> list[str]:
            return [f"'{pool.name}' is {pool.status}" for pool in pools if self._is_awaited(pool)]

        def pending() -> str | None:
            pools[:] = self._provider.list_pools()
            return some(busy()) or None

        if busy():
            # Bad input should not have to sit through the wait.
            self._plan(pools)
            try:
                run_operations({"earlier changes": until(pending)}, self._run, self._deadline)
            except WaitTimeoutError as error:
                raise with_way_out_of_the_wait(error) from error
        return pools

    def _is_awaited(self, pool: Pool) -> bool:
        """Whether a plan has to wait for a pool. An attempt that was left is watched as it would have been."""
        spec = next((spec for spec in self._request.specs if spec.name == pool.name), None)
        is_taken_up = spec and spec.present and pool.name not in self._built and is_unfinished(spec, pool)
        return spec is not None and pool.status.is_busy and (pool.status is Status.DELETING or not is_taken_up)

    def _apply_or_plan_again(self, plan: Plan) -> Plan:
        for _ in range(_MOST_NEW_PLANS):
            try:
                return self._apply(plan)
            except OvertakenError as conflict:
                self._run.progress("the pools", f"planning again. {conflict.problem}")
                plan = self._approved_plan(self._settled(self._provider.list_pools()), Judge(self._nodes.connect))
        return self._apply(plan)

    def _apply(self, plan: Plan) -> Plan:
        """Carry out the plan, and give one made from what was read back, whose targets are the pools as they are."""
        pools = self._carry_out(plan)
        if not self._request.wait:
            return self._plan(pools) if all(step.action is Action.CREATE for step in plan.work) else plan
        if self._request.rollout:
            self._deadline = Deadline(self._run.clock, self._deadline.seconds)  # the turns had their own
        pools = self._settled(pools)
        may_differ = any(step.action is Action.REPLACE or step.unfinished for step in plan.work)
        if may_differ and (rest := self._approved_plan(pools, Judge(self._nodes.connect))).work:
            # A successor starts with at least one node, also for a pool that should have none.
            # An attempt that was taken up has the fields that were stated then.
            pools = self._settled(self._carry_out(rest))
        outcome = self._plan(pools)
        if outcome.work:
            raise combined(
                [self._not_applied(step.name, step.action, [*map(str, step.changes)]) for step in outcome.work]
            )
        return outcome

    def _carry_out(self, plan: Plan) -> list[Pool]:
        self._built |= {step.name for step in plan.work if step.target and not step.live}
        # Or a pool that has just come to stand on its fallback would be planned anew.
        replaced = {step.name for step in plan.work if step.action is Action.REPLACE}
        self._planner = replace(self._planner, moves_back=set(self._planner.moves_back) - self._built - replaced)
        applier = Applier(
            provider=self._provider,
            nodes=self._nodes,
            deadline=self._deadline,
            run=self._run,
            max_unready=self._request.max_unready,
            builder=self._planner.builder,
            wait_for_jobs=self._request.wait_for_jobs,
        )
        execution = Execution(
            request=self._request,
            provider=self._provider,
            applier=applier,
            idle=self._idle,
            run=self._run,
            recheck=self._require_no_new_harm,
            freshness=Deadline(self._run.clock, FRESH_SECONDS),
            prove=self._prove,
        )
        return execution.carry_out(plan)

    def _not_applied(self, name: str, action: Action, changes: list[str]) -> GpuReadyError:
        return NotAppliedError(
            f"Node pool '{name}' in {self._provider.cluster_title} does not read back as it was written; "
            f"still to do: {action} {'; '.join(changes)}".rstrip()
            + ".",
            "Check whether something else manages this pool, then run again.",
        )

    def _require_health(self, plan: Plan) -> None:
        """Fail on a pool that matches its spec and is degraded. One that is about to change may yet recover."""
        faults = [
            health_error(
                f"Node pool '{step.name}' in {self._provider.cluster_title} is degraded", step.live.health_issue
            )
            for step in plan.steps
            if step.live and not step.changes and step.live.status is Status.DEGRADED and step.live.health_issue
        ]
        if faults:
            raise combined(faults)


def _with_obstacles(step: Step, checked: tuple[Attempt, ...]) -> Step:
    obstacles = {each.title: each.obstacle for each in checked}
    attempts = (replace(each, obstacle=each.obstacle or obstacles.get(each.title)) for each in step.attempts)
    return replace(step, attempts=tuple(attempts))
