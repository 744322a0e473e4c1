"""The order and pace of the changes that can stop jobs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._core import inputs
from .._core.errors import some
from .._plan.model import Notice
from .plan import Plan, Step
from .rules import ChangeClass, Rules

_WHERE = "rollout (gpu_rollout in an inventory)"


@dataclass(frozen=True, kw_only=True)
class Rollout:
    pools_at_once: int = 1
    checks: tuple[str, ...] = ()
    wait_for_jobs: int = 0

    @classmethod
    def parse(cls, raw: object) -> Rollout | None:
        if inputs.is_blank(raw):
            return None
        stated = inputs.stated_fields(raw, _WHERE, ("pools_at_once", "checks", "wait_for_jobs"))
        return cls(
            pools_at_once=inputs.whole_number(stated.get("pools_at_once", 1), f"{_WHERE}: pools_at_once", 1),
            checks=inputs.text_list(stated.get("checks", []), f"{_WHERE}: checks"),
            wait_for_jobs=inputs.whole_number(stated.get("wait_for_jobs", 0), f"{_WHERE}: wait_for_jobs"),
        )

    def turns(self, plan: Plan) -> list[Sequence[Step]]:
        steps, size = disruptive_steps(plan), self.pools_at_once
        return [steps[start : start + size] for start in range(0, len(steps), size)]


def disruptive_steps(plan: Plan) -> list[Step]:
    steps = (step for step in plan.work if step.change_class is not ChangeClass.IN_PLACE)
    return sorted(steps, key=lambda step: step.comes_last)


def pace_notices(plan: Plan, rollout: Rollout | None, rules: Rules) -> list[Notice]:
    names = [step.name for step in disruptive_steps(plan)]
    if rollout and names:
        order = ", then ".join(" and ".join(step.name for step in turn) for turn in rollout.turns(plan))
        proof = f"be usable and pass {', '.join(rollout.checks)}" if rollout.checks else "be usable"
        return [Notice("rollout", f"{order}; after each, the GPUs must {proof}")]
    if len(names) > 1 and rules.pools_at_once != 1:
        return [Notice("rollout", f"pools {some(names)} are disrupted at once; gpu_rollout takes them in turn")]
    return []
