"""Which steps need not wait for a busy pool. One that never fills is busy for good, and is billed all the while."""

from __future__ import annotations

from .._core.errors import WaitTimeoutError
from .._model.pool import Fields, Pool, Status
from .plan import Action, Plan, Step

_MAY_BE_STUCK = (Status.CREATING, Status.UPDATING)


def frees_a_busy_pool(step: Step) -> bool:
    """Whether the step deletes or shrinks a pool that is being built or changed."""
    if step.action is Action.DELETE:
        return any(pool.status in _MAY_BE_STUCK for pool in step.retired)
    if step.is_called_off and step.live and not step.live.status.is_busy:
        return any(pool.status in _MAY_BE_STUCK for pool in step.retired)
    # A roll, or a change that needs a cordon, is only safe on nodes that hold still.
    if not (step.live and step.target) or any(change.hazards for change in step.changes):
        return False
    return step.live.status in _MAY_BE_STUCK and lowers_size(step.live.fields, step.target.fields)


def lowers_size(before: Fields, after: Fields) -> bool:
    lowers_bounds = before.autoscaling and after.autoscaling and after.autoscaling.min < before.autoscaling.min
    return bool(after.count < before.count or lowers_bounds)


def without_the_waiting(plan: Plan, pools: list[Pool]) -> Plan:
    """The work of a plan, less the steps that have to wait for a busy pool, and those that must come after them."""
    busy = {pool.name for pool in pools if pool.status.is_busy}
    steps = [step for step in plan.work if step.name not in busy or frees_a_busy_pool(step)]
    is_whole = len(steps) == len(plan.work)
    return Plan(tuple(step for step in steps if is_whole or not step.comes_last))


def with_way_out_of_the_wait(error: WaitTimeoutError) -> WaitTimeoutError:
    way_out = "If a pool is stuck, lower its count and change nothing else, or set its state to absent."
    return WaitTimeoutError(error.problem, f"{error.next_step} {way_out}")
