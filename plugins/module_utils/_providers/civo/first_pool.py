"""The pool with which a cluster is created, as Civo makes none without."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass

from ..._clusters.request import ClusterRequest
from ..._core.errors import GpuReadyError, listed
from ..._core.inputs import refuse
from ..._core.run import Run
from ..._core.waiting import Deadline
from ..._model.pool import Pool
from ..._model.prices import PriceList
from ..._pools.fallback import SHORTAGES, Shopper
from ..._pools.plan import Planner, Step
from .adapter import CivoPools
from .rules import RULES

_ROUND_PAUSE_SECONDS = 60


def plan_new_pools(pools: CivoPools, request: ClusterRequest, cluster_type: str) -> list[Step]:
    defaults = request.pool_defaults | {"civo.cluster_type": cluster_type}
    shopper = Shopper(pools.market, PriceList(request.prices))
    planner = Planner(rules=RULES, predict=pools.predict, defaults=defaults, allow_replace=(), shopper=shopper)
    return list(planner.plan(list(request.pools), [], []).steps)


@dataclass(frozen=True)
class FirstPool:
    attempts: list[Pool]
    retry_for: int

    @classmethod
    def choose(cls, pools: CivoPools, request: ClusterRequest, cluster_type: str) -> FirstPool:
        """Every pool is checked, and one with no GPUs is preferred."""
        steps = plan_new_pools(pools, request, cluster_type)
        if not steps:
            raise refuse(request.title, "has no pool, and Civo makes no cluster without one", "List one in pools.")
        step = min(steps, key=lambda each: bool(each.target and each.target.gpu))
        targets = [attempt.target for attempt in step.attempts] or [step.target]
        return cls(list(filter(None, targets)), step.retry_for)

    @property
    def name(self) -> str:
        return self.attempts[0].name

    def accepted(self, create: Callable[[Pool], None], run: Run) -> Generator[str, None, Pool]:
        """Gives the first attempt with which Civo takes the cluster. It refuses a shortage at once."""
        patience = Deadline(run.clock, self.retry_for)
        while True:
            failures: list[GpuReadyError] = []
            for number, pool in enumerate(self.attempts, 1):
                size = pool.fields.instance_type
                if len(self.attempts) > 1:
                    run.progress(f"pool '{pool.name}'", f"attempt {number} of {len(self.attempts)}, {size}")
                try:
                    create(pool)
                    return pool
                except SHORTAGES as error:
                    failures.append(type(error)(f"With {size}: {error.problem}", error.next_step, **error.details))
            if not patience.remaining:
                raise listed(failures)
            pause = Deadline(run.clock, min(_ROUND_PAUSE_SECONDS, patience.remaining))
            while pause.remaining:
                yield "no attempt got its machines; trying again soon"
