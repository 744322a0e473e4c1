"""A repair as a plan. Each part is a change of its own, so that an approval also covers what is left after a kill."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from .._harm.judge import Judge
from .._plan.model import Action, Change, ChangeClass, Flag, FlagKind, Notice, Plan
from .._verify.programs.health import REBOOT, REPLACE
from .cases import GIVE_UP, Case
from .request import DRAIN

MAY_NOT_COME_BACK = "the machine is given up with its local disks, and the cloud may have no other"


def plan_of(cases: Sequence[Case], checks: Sequence[str], judge: Judge) -> Plan:
    changes: list[Change] = []
    notices: list[Notice] = []
    for case in cases:
        line = f"node {case.name}"
        if case.step:
            action = Action.REPLACE if case.step == REPLACE else Action.UPDATE
            parts = list(_parts(case, judge))
            changes.append(Change(action=action, kind="node", name=case.name, says=_says(case, checks)))
            changes += (replace(part, part_of=line) for part in parts)
        dead_end = "" if case.is_tentative else case.dead_end
        notices += (Notice(line, text) for text in (dead_end, case.offence) if text)
    return Plan(changes=tuple(changes), notices=tuple(notices))


def _parts(case: Case, judge: Judge) -> Iterator[Change]:
    if case.drain:
        yield Change(action=Action.UPDATE, kind="drain", name=case.name).stopping(
            [judge.assess(case.drain)], cordons=True
        )
    if case.drain and case.step == REBOOT:
        yield Change(action=Action.UPDATE, kind=REBOOT, name=case.name, change_class=ChangeClass.DISRUPTIVE)
    if case.drain and case.step == REPLACE:
        machine = Change(action=Action.REPLACE, kind="machine", name=case.name, change_class=ChangeClass.REPLACE)
        yield machine.flagged(Flag(FlagKind.IRREVERSIBLE, MAY_NOT_COME_BACK))
    if case.step != DRAIN or (case.is_tentative and case.is_held):
        yield Change(action=Action.UPDATE, kind="return", name=case.name)


def _says(case: Case, checks: Sequence[str]) -> str:
    back = f"back in service once it passes {', '.join(checks)}" if checks else "back in service with no check"
    reason = f" ({case.reason})" if case.reason else ""
    if case.step == GIVE_UP:
        return "no longer waits for its new machine"
    if not case.drain:
        return f"its new machine is {back}" if case.step == REPLACE else back
    work = {
        DRAIN: f"is drained{reason}, and stays out of service",
        REBOOT: f"is drained and rebooted{reason}; {back}",
        REPLACE: f"is drained and replaced{reason}; the new one is {back}",
    }[case.step]
    return f"if health finds a fault, {work}" if case.is_tentative else work
