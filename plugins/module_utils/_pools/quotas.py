"""Compares a whole plan with the account's quotas. It refuses only what surely cannot work."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from .._core.errors import QuotaError, some
from .._core.preflight import Preflight
from .._model.market import Machine, Marketplace, Quota
from .._model.pool import Pool, Status
from .fallback import Attempt
from .plan import Action, Step


@dataclass
class _Demand:
    quota: Quota
    now: float = 0  # what the plan adds
    fixed: dict[str, float] = field(default_factory=dict)  # by pool, the part of that which has no fallback
    later: float = 0  # and what autoscalers may add to that
    freed: float = 0
    pools: list[str] = field(default_factory=list)
    # By pool, what goes once its successor serves. Other pools can use that, if they come later.
    handed_back: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def room_for(self, names: Collection[str]) -> float:
        """The most that these pools can get together. The last of their successors stands beside its old pool."""
        held = min((self.handed_back[name] for name in names), default=0)
        return self.quota.left + self.freed + sum(self.handed_back.values()) - held

    def shortfall(self, amount: float, needs: str) -> tuple[str, str]:
        quota = self.quota
        in_use = f", of which {quota.used:g} are in use" if quota.used else ""
        return (
            f"{needs} {amount:g} more {quota.unit} of the quota '{quota.name}', which is {quota.limit:g}{in_use}.",
            f"Ask for {(quota.used or 0) + amount:g} or more, or for fewer machines.",
        )


class QuotaCheck:
    def __init__(self, market: Marketplace, preflight: Preflight) -> None:
        self._market = market
        self._preflight = preflight
        self._demands: dict[str, _Demand] = {}
        self._read: dict[Machine, list[Quota]] = {}

    def checked(self, steps: Sequence[Step]) -> list[Step]:
        """The steps, with an obstacle on each attempt that its quota rules out."""
        if not any(map(_grows, steps)):
            return list(steps)
        with self._preflight.checking("the account's quota"):
            for step in steps:
                self._note_freed(step)
            for step in (step for step in steps if not step.attempts):
                self._note_growth(step.name, step.target, step.live)
            steps = [self._with_obstacles(step) if step.attempts else step for step in steps]
            self._conclude()
        return list(steps)

    def _note_freed(self, step: Step) -> None:
        # A serving pool goes only after its successor has come.
        going = [pool for pool in step.retired if step.action is Action.DELETE or pool.status is Status.FAILED]
        sizes = [(pool, pool.fields.count) for pool in (*going, *filter(None, [step.unfinished]))]
        if step.live and step.target:
            sizes.append((step.live, step.live.fields.count - step.target.fields.count))
        for pool, count in sizes:
            for demand, each in self._shares(pool) if count > 0 else ():
                demand.freed += count * each
        for pool in (pool for pool in step.retired if pool not in going):
            for demand, each in self._shares(pool):
                demand.handed_back[step.name] += pool.fields.count * each

    def _note_growth(self, name: str, target: Pool | None, live: Pool | None, *, is_fixed: bool = True) -> None:
        if target is None or (live and _sizes(live) == _sizes(target)):
            return
        added = max(0, target.fields.count - (live.fields.count if live else 0))
        for demand, each in self._shares(target):
            demand.now += added * each
            if added and is_fixed:
                demand.fixed[name] = added * each
            demand.later += (_sizes(target)[1] - target.fields.count) * each
            demand.pools.append(f"'{name}'")

    def _with_obstacles(self, step: Step) -> Step:
        attempts = [replace(each, obstacle=each.obstacle or self._obstacle(step.name, each)) for each in step.attempts]
        if first := next((each for each in attempts if not each.obstacle), None):
            self._note_growth(step.name, first.target, None, is_fixed=False)
        elif not (step.retry_for or step.unfinished):
            for each in attempts:
                if error := each.obstacle:
                    self._preflight.refuse(type(error)(f"{each.title}: {error.problem}", error.next_step))
        return replace(step, attempts=tuple(attempts))

    def _obstacle(self, name: str, attempt: Attempt) -> QuotaError | None:
        for demand, each in self._shares(attempt.target) if attempt.target else ():
            amount = attempt.wanted.fields.count * each
            if amount > demand.room_for([name]):
                return QuotaError(*demand.shortfall(amount, f"Pool '{name}' needs"))
        return None

    def _conclude(self) -> None:
        for demand in self._demands.values():
            subject = f"Pool {demand.pools[0]}" if len(demand.pools) == 1 else f"Pools {some(demand.pools)}"
            needs = f"{subject} {'needs' if len(demand.pools) == 1 else 'need'}"
            left = demand.quota.left
            groups = (demand.fixed, *({name: amount} for name, amount in demand.fixed.items()))
            if (lacking := max(sum(group.values()) - demand.room_for(group) for group in groups)) > 0:
                self._preflight.refuse(QuotaError(*demand.shortfall(left + lacking, needs)))
            elif demand.now > left:
                self._preflight.doubt(*demand.shortfall(demand.now, f"{subject} may need"))
            elif demand.later and demand.now + demand.later > left + demand.freed:
                amount = demand.now + demand.later - demand.freed
                self._preflight.doubt(*demand.shortfall(amount, f"At the autoscaler's maximum, p{needs[1:]}"))

    def _shares(self, pool: Pool) -> list[tuple[_Demand, float]]:
        """What a machine of the pool takes of each quota. Of several types, only what each of them would take."""
        by_type = [{quota.name: quota for quota in self._quotas(machine)} for machine in Machine.all_of(pool)]
        shared = (
            [quota for name, quota in by_type[0].items() if all(name in each for each in by_type)] if by_type else []
        )
        return [
            (
                self._demands.setdefault(quota.name, _Demand(quota)),
                min(each[quota.name].per_machine for each in by_type),
            )
            for quota in shared
        ]

    def _quotas(self, machine: Machine) -> list[Quota]:
        if machine not in self._read:
            self._read[machine] = self._market.quotas(machine)
        return self._read[machine]


def _sizes(pool: Pool) -> tuple[int, int]:
    fields = pool.fields
    return fields.count, max(fields.count, fields.autoscaling.max if fields.autoscaling else 0)


def _grows(step: Step) -> bool:
    if step.target is None:
        return False
    return step.live is None or any(new > old for new, old in zip(_sizes(step.target), _sizes(step.live), strict=True))
