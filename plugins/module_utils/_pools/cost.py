"""What a cluster's machines cost for an hour, before and after a plan."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._core.errors import CostError, some
from .._model.market import Machine
from .._model.pool import Pool, Status
from .._model.prices import PriceList
from .._plan.cost import Cost, Span
from .plan import Action, Plan, Step

_NO_MACHINES = (Status.STOPPED, Status.DELETING)


def changes_cost(plan: Plan) -> bool:
    return any(_machines(_before(step)) != _machines(_after(step)) for step in plan.work)


def cost_of(plan: Plan, pools: Sequence[Pool], prices: PriceList) -> Cost:
    """Pools outside the plan count too. A pool with a fallback spans all of its attempts."""
    names = {step.name for step in plan.work}
    staying = [[pool] for pool in pools if pool.name not in names]
    unknown: dict[str, None] = {}

    def span(choices: Iterable[Sequence[Pool]]) -> Span:
        low = high = 0.0
        is_known = True
        for ways in choices:
            amounts = []
            for pool in (pool for pool in ways if pool.status not in _NO_MACHINES):
                sizes = _sizes(pool)
                machines = Machine.all_of(pool) if sizes[1] else []
                if pool.unsized or (sizes[1] and not machines):
                    unknown[f"pool {pool.name}"] = None
                    is_known = False
                    continue
                for machine in machines:
                    if (price := prices.hourly(machine)) is None:
                        unknown[machine.type] = None
                        is_known = False
                    else:
                        amounts += [price * size for size in sizes]
            low, high = low + min(amounts, default=0), high + max(amounts, default=0)
        return Span(round(low, 4), round(high, 4), is_known)

    before = span([pool] for pool in pools)
    after = span([*staying, *map(_after, plan.work)])
    return Cost(before, after, tuple(unknown), "" if prices.has_used_table else "USD")


def cost_refusal(cost: Cost, limit: float, plan: Plan, cluster_title: str) -> CostError | None:
    """A plan that only takes machines away always passes, or a cluster above its limit could not shrink."""
    if all(map(_only_saves, plan.work)):
        return None
    if not cost.after.is_known:
        return CostError(
            f"gpu_max_hourly_cost is set, and the cost of {cluster_title} is unknown: "
            f"there is no price for {some([*cost.unknown])}.",
            "Give the price for an hour in gpu_prices, or remove the limit.",
        )
    if cost.after.high <= limit or (cost.before.is_known and cost.after.high < cost.before.high):
        return None
    return CostError(
        f"With this plan {cluster_title} can cost {cost.after.high:.2f} an hour, and gpu_max_hourly_cost is {limit:g}.",
        "Ask for fewer or cheaper machines, or raise the limit.",
    )


def _before(step: Step) -> list[Pool]:
    return [*filter(None, [step.live]), *step.retired]


def _after(step: Step) -> list[Pool]:
    return [each.target for each in step.attempts if each.target] or list(filter(None, [step.target]))


def _sizes(pool: Pool) -> tuple[int, int]:
    bounds = pool.fields.autoscaling
    return (bounds.min, bounds.max) if bounds else (pool.fields.count, pool.fields.count)


def _machines(pools: list[Pool]) -> list[tuple[object, ...]]:
    return [(pool.fields.instance_types, pool.fields.spot, _sizes(pool)) for pool in pools]


def _only_saves(step: Step) -> bool:
    if step.target is None or step.live is None:
        return step.action in (Action.DELETE, Action.CLEAN)
    is_same = step.live.fields.instance_types == step.target.fields.instance_types
    return is_same and all(new <= old for new, old in zip(_sizes(step.target), _sizes(step.live), strict=True))
