"""What the doctor, the check health and a person's words say is wrong with a node, and the step that each calls for."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from .._core.errors import some
from .._core.inputs import Json
from .._doctor.codes import Code
from .._doctor.diagnosis import Diagnosis, Verdict
from .._doctor.findings import Cause, Finding
from .._doctor.hosts import Host
from .._doctor.known.lookup import known_cause
from .._doctor.known.model import Setting
from .._doctor.xid import Action, xids_named
from .._verify.programs.health import REBOOT, REPLACE
from .._verify.results import NOT_TESTED, Result

# Runs checks on nodes, with these options of gpu_workload_check. It gives the results by node and check.
RunChecks = Callable[[Json], Mapping[str, Mapping[str, Result]]]

DOCTOR, HEALTH, REASON = "doctor", "health", "reason"

# A reboot also resets the GPUs, which no pod could do while the stack holds them open.
_STEP_OF_XID = {Action.REBOOT: REBOOT, Action.RESET: REBOOT, Action.INSPECT: REPLACE}
_STEP_OF_CODE = {
    **{action.value: step for action, step in _STEP_OF_XID.items()},
    **dict.fromkeys((Code.GPU_LOST, Code.GPUS_UNHEALTHY, Code.NVSWITCH_FAULT, Code.NODE_NOT_READY), REBOOT),
    Code.NODE_GPU_CONDITION: REBOOT,
}
_MENDED_BY_A_REBOOT = ("gpu_lost", "gpu_needs_reset", "memory_errors", "nvlink_errors")  # known causes
_NO_FAULTS = (Code.NODE_HELD, Code.MAINTENANCE_INTERRUPTED, Code.NODE_OPTED_OUT, Code.GATE_CLOSED)
_MOST_PEERS_TESTED = 8


@dataclass(frozen=True)
class Sign:
    source: str
    code: str
    step: str  # reboot or replace. Empty for a fault that neither mends
    text: str
    fix: str = ""


def least_step(signs: Iterable[Sign]) -> str:
    """The one step that can mend them all."""
    steps = {sign.step for sign in signs}
    return next((step for step in (REPLACE, REBOOT) if step in steps), "")


def in_words(signs: Iterable[Sign]) -> str:
    gravest_first = sorted(signs, key=lambda sign: (REPLACE, REBOOT, "").index(sign.step))
    return " ".join([*dict.fromkeys(sign.text for sign in gravest_first)][:2])


def signs_in_reason(reason: str) -> list[Sign]:
    step = _step_of_xids(reason) if xids_named(reason) else _step_of_words(reason)
    return [Sign(REASON, REASON, step, f"{reason}.")] if step else []


def _step_of_xids(text: str) -> str:
    steps = {_STEP_OF_XID.get(action) for action in xids_named(text).values() if action}
    return next((step for step in (REPLACE, REBOOT) if step in steps), "")


def _step_of_words(text: str) -> str:
    found = known_cause(text, Setting()) if text else None
    return REBOOT if found and found.row.name in _MENDED_BY_A_REBOOT else ""


def _signs_of(verdict: Verdict) -> list[Sign]:
    node = verdict.context.node
    signs = []
    for cause in filter(None, (verdict.fault, *verdict.remarks)):
        step = _step_of(cause)
        if node.gate and cause.code is Code.GATE_FAILED:
            step = REPLACE if node.gate.action == REPLACE else REBOOT
        if step or (cause is verdict.fault and cause.code not in _NO_FAULTS):
            finding = Finding(cause, (), ())
            signs.append(Sign(DOCTOR, str(cause.code), step, finding.message, cause.fix.line([node.name])))
    return signs


def _step_of(cause: Cause) -> str:
    if cause.code is Code.NODE_GPU_CONDITION and xids_named(cause.quote):
        return _step_of_xids(cause.quote)
    return _STEP_OF_CODE.get(cause.code) or (_step_of_words(cause.quote) if cause.is_error else "")


class Examination:
    """A cluster's GPU nodes as the doctor finds them, and as health finds those on which it was run."""

    def __init__(self, diagnosis: Diagnosis, run_checks: RunChecks) -> None:
        self.verdicts = {each.context.node.name: each for each in diagnosis.verdicts if each.context.has_gpus}
        self.health: dict[str, Result] = {}
        self._run_checks = run_checks

    def pool_of(self, name: str) -> str:
        return self.verdicts[name].pools[0]

    def host_of(self, name: str) -> Host | None:
        return self.verdicts[name].context.host if name in self.verdicts else None

    def signs(self, name: str) -> list[Sign]:
        faults = self.health[name].faults if name in self.health else ()
        return [*_signs_of(self.verdicts[name]), *(Sign(HEALTH, each.code, each.action, each.text) for each in faults)]

    def is_tested(self, name: str) -> bool:
        return name in self.health and self.health[name].state != NOT_TESTED

    def test(self, names: Collection[str]) -> None:
        if untested := [name for name in names if name not in self.health]:
            results = self._run_checks({"checks": [HEALTH], "nodes": untested})
            self.health |= {name: own[HEALTH] for name, own in results.items()}

    def test_with_peers(self, names: Collection[str]) -> None:
        """Where health finds a fault, also test some of the pool's other nodes, to see whether they share it."""
        self.test(names)
        faulty = {self.pool_of(name) for name in names if self.health[name].faults}
        peers = ([name for name in self._members(pool) if name not in names] for pool in sorted(faulty))
        self.test([name for of_one_pool in peers for name in of_one_pool[:_MOST_PEERS_TESTED]])

    def shared_fault(self, name: str) -> str:
        """Says so where most of the node's pool fails as it does."""
        pool = self.pool_of(name)
        for sign in self.signs(name):
            members = [each for each in self._members(pool) if sign.source == DOCTOR or self.is_tested(each)]
            alike = [each for each in members if sign.code in (other.code for other in self.signs(each))]
            if len(alike) > max(1, len(members) / 2):
                nodes = "nodes" if sign.source == DOCTOR else "tested nodes"
                return f"{len(alike)} of {len(members)} {nodes} of pool '{pool}' have {sign.code} ({some(alike, 3)})"
        return ""

    def _members(self, pool: str) -> Sequence[str]:
        return [name for name in self.verdicts if self.pool_of(name) == pool]
