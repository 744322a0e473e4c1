"""Decides what is to be done to each named node, and refuses what must not be. It changes no node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast

from .._core import inputs
from .._core.errors import CheckFailedError, ConflictError, InputError, NotFoundError, NotReadyError, some
from .._core.markers import CordonPurpose
from .._core.run import Run
from .._harm.model import Disruption, every_pod
from .._kube.client import KubeClient
from .._kube.maintenance import REPAIR, MaintenanceRecord
from .._model.view import pool_name_of
from .._nodes.custody import Cap, Claim, Custody, MaintainedNode, Standing
from .._nodes.node import NodeMaintenance
from .._nodes.service import CAP_VARIABLE as CAP_OF_ALL_WORK
from .._verify.programs.health import REBOOT, REPLACE
from .history import history_of, repeat_offence
from .means import Means
from .replacements import Replacement, Replacements
from .request import AUTO, CAP_VARIABLE, DRAIN, RETURN, RepairRequest, short_reason
from .signs import Examination, Sign, in_words, least_step, signs_in_reason

GIVE_UP = "give up"  # a replacement whose machine has not come


@dataclass(kw_only=True)
class Case:
    name: str
    custody: Custody
    node: MaintainedNode | None  # None: its machine was given up
    pool: str | None
    replacement: Replacement | None = None  # one that an earlier run began
    step: str = ""  # empty: nothing is done
    signs: Sequence[Sign] = field(default_factory=list)
    reason: str = ""
    drain: Disruption | None = None  # None where the step needs none, or no longer
    is_tentative: bool = False  # check mode runs no health, so this is the most that auto could do
    # Where the step leaves the node out of service: the action that a person has to take, and why auto stops short.
    awaits: str = ""
    dead_end: str = ""
    offence: str = ""

    @property
    def record(self) -> MaintenanceRecord:
        return self.node.record if self.node else MaintenanceRecord()

    @property
    def is_held(self) -> bool:
        return self.record.purpose == REPAIR

    @property
    def drained_for(self) -> str:
        """The reason of a drain after which nothing has been done to the machine yet."""
        latest = history_of(self.node.api_object)[-1:] if self.node else []
        return next((each.reason for each in latest if (each.since, each.action) == (self.record.since, DRAIN)), "")

    @property
    def was_rebooted(self) -> bool:
        """Whether the reboot that an earlier run or task asked for has happened."""
        return self.node is not None and self.record.boot_id not in ("", self.node.boot_id)


class Triage:
    def __init__(
        self,
        kube: KubeClient,
        request: RepairRequest,
        examination: Examination,
        means: Means,
        run: Run,
        now: Callable[[], float],
    ) -> None:
        self._kube = kube
        self._request = request
        self._examination = examination
        self._means = means
        self._run = run
        self._now = now
        self._replacements = Replacements(kube, run, is_replacing=request.action == REPLACE)
        self._pending = self._replacements.read()

    @property
    def cap(self) -> Cap:
        gone = [name for name, each in self._pending.items() if not each.successor]
        return Cap(self._request.max_nodes, CAP_VARIABLE, {REPAIR}, gone)

    def decide(self, nodes: dict[str, bool]) -> list[Case]:
        """`nodes` tells for each name whether its Node exists."""
        cases = [self._opened(name, exists) for name, exists in nodes.items()]
        fresh = [case for case in cases if not self._resumes(case)]
        if self._request.action != AUTO:
            for case in fresh:
                self._as_asked(case)
        suspects = [case for case in fresh if self._request.action == AUTO or case.step not in ("", RETURN)]
        if self._request.checks and suspects:
            self._examination.test_with_peers([case.name for case in suspects])
        for case in suspects:
            case.signs = [
                *signs_in_reason(self._request.reason or case.drained_for),
                *self._examination.signs(case.name),
            ]
            if self._request.action == AUTO:
                self._by_the_evidence(case)
        leaving = [case for case in suspects if case.step and not case.is_held]
        self._refuse_shared_faults(leaving)
        self._require_room(leaving)
        for case in cases:
            self._prepare(case)
        return cases

    def _opened(self, name: str, exists: bool) -> Case:
        caller, pending = self._request.caller, self._pending.get(name)
        custody = Custody(self._kube, name, Claim(caller, REPAIR, caller), self._run, self._now)
        node = None
        with suppress(NotFoundError):  # a machine that was given up may go at any time
            node = custody.look() if exists else None
        if node and custody.standing(node) not in (Standing.FREE, Standing.OWN) and node.record.purpose != REPAIR:
            held = node.record if node.record.purpose else "in maintenance"
            raise ConflictError(f"Node {name} is {held}.", "End that first. The playbook gpuready.k8s.doctor says how.")
        if pending:
            return Case(name=name, custody=custody, node=node, pool=pending.pool, replacement=pending)
        if node is None or name not in self._examination.verdicts:
            cause = f"names {name}, which is no GPU node{' of the pools' if self._request.pools else ''}"
            raise inputs.refuse("nodes", cause, "Correct gpu_repair_nodes.")
        if node.leaving:
            raise ConflictError(f"Node {name} is being removed.", "Let that end.")
        pool = self._examination.verdicts[name].context.pool
        return Case(name=name, custody=custody, node=node, pool=pool.name if pool else pool_name_of(node.labels))

    def _resumes(self, case: Case) -> bool:
        """Take up the step that an earlier run left, unless another is asked for."""
        action, record, pending = self._request.action, case.record, case.replacement
        is_untouched = bool(pending and not pending.is_sent and pending.is_still(case.node))
        if pending and action == RETURN and not pending.successor:
            case.step = RETURN if is_untouched else GIVE_UP
        elif pending and (action == REPLACE or (action in (AUTO, RETURN) and not is_untouched)):
            case.step = REPLACE
        elif pending or (action == AUTO and record.step == REPLACE):
            raise ConflictError(
                f"An earlier run began to replace node {case.name}.",
                "Finish that with -e gpu_repair_action=replace, or give it up with -e gpu_repair_action=return.",
            )
        elif action == AUTO and record.awaits == REPLACE:
            case.awaits, case.dead_end = REPLACE, f"An earlier repair could not mend it ({record.reason})."
        elif record.step in (REBOOT, RETURN) and action in (AUTO, record.step):
            case.step = record.step
            if case.step == REBOOT and not (case.was_rebooted or self._request.rebooted):
                self._require_means(case)
        elif self._request.rebooted:
            raise ConflictError(f"Node {case.name} is no longer out for its reboot.", "Find out why, then run again.")
        return bool(case.step or case.dead_end)

    def _as_asked(self, case: Case) -> None:
        node = cast(MaintainedNode, case.node)
        case.step = self._request.action
        if case.step == DRAIN:
            case.awaits = case.record.awaits or RETURN
        elif case.step != RETURN:
            self._require_means(case)
        elif not (case.is_held or node.gate or node.cordoned_for == CordonPurpose.FAILED_GPU_CHECK):
            case.step = ""

    def _why_not(self, action: str, case: Case) -> str:
        return self._means.why_not(action, cast(MaintainedNode, case.node), self._examination.host_of(case.name))

    def _require_means(self, case: Case) -> None:
        if why := self._why_not(case.step, case):
            can_replace = case.step == REBOOT and not self._why_not(REPLACE, case)
            other_way = "replace" if can_replace else "drain, do the work yourself, and end with return"
            raise InputError(f"Cannot {case.step} node {case.name}. {why}", f"Else use the action {other_way}.")

    def _by_the_evidence(self, case: Case) -> None:
        needed = least_step(case.signs)
        if not needed and self._request.checks and self._run.check_mode:
            needed, case.is_tentative = REBOOT, True
        if needed == REPLACE:
            case.step, case.awaits = DRAIN, REPLACE
            case.dead_end = f"No reboot mends this: {in_words(each for each in case.signs if each.step == REPLACE)}"
        elif needed and (why := self._why_not(REBOOT, case)):
            case.step, case.awaits = DRAIN, RETURN if self._why_not(REPLACE, case) else REPLACE
            case.dead_end = f"It needs a reboot, which this run cannot give it. {why}"
        elif needed:
            case.step = REBOOT
        elif case.record.step == DRAIN:
            case.step, case.awaits = DRAIN, RETURN
        elif case.is_held:
            case.step = RETURN
        else:
            self._require_sound(case)

    def _require_sound(self, case: Case) -> None:
        """Leaving a node alone must not pass for a clean bill of health."""
        anyway = "To reboot it all the same, add -e gpu_repair_action=reboot."
        if case.signs:
            problem = f"Node {case.name} has a fault that is not its machine's. {case.signs[0].text}"
            raise NotReadyError(problem, f"{anyway} Next:\n{case.signs[0].fix}")
        if case.node and case.node.cordoned_for == CordonPurpose.FAILED_GPU_CHECK:
            problem = f"Node {case.name} is cordoned for a failed check, and neither health nor the doctor finds why."
            raise CheckFailedError(problem, f"{anyway} Put the check that failed in gpu_repair_checks.")
        if self._request.checks and not self._examination.is_tested(case.name):
            cause = self._examination.health[case.name].detail
            raise CheckFailedError(
                f"The doctor finds no fault on node {case.name}, and health did not run. {cause}", anyway
            )

    def _refuse_shared_faults(self, cases: Sequence[Case]) -> None:
        for case in () if self._request.force else cases:
            if shared := self._examination.shared_fault(case.name):
                raise ConflictError(
                    f"Node {case.name} is not repaired, since {shared}. The cause is then hardly in each machine.",
                    "Look for what they share, such as a new driver or image; the playbook gpuready.k8s.doctor helps. "
                    "To go on all the same, add -e gpu_repair_force=true.",
                )

    def _require_room(self, cases: Sequence[Case]) -> None:
        most = self._request.max_out_of_service
        names = [case.name for case in cases]
        others = cases[0].custody.others_out() if cases else {}
        for cap in [self.cap, *([Cap(most, CAP_OF_ALL_WORK, gone=self.cap.gone)] if most else [])] if cases else []:
            out = sorted({*cap.gone, *(name for name, record in others.items() if cap.counts(record))})
            if len(out) + len(names) > cap.most:
                already = f", and out already {'is' if len(out) == 1 else 'are'} {some(out)}" if out else ""
                raise ConflictError(
                    f"{some(names)} cannot be taken out for repair: {cap.variable} is {cap.most}{already}.",
                    f"{'Finish that first' if out else 'Name fewer nodes'}, or raise {cap.variable}.",
                )

    def _prepare(self, case: Case) -> None:
        """Give a case its reason and its drain, for which consent and rights are required."""
        pending, request = case.replacement, self._request
        case.reason = request.reason or case.record.reason or short_reason(in_words(case.signs))
        case.offence = repeat_offence(case.node, self._now()) if case.node else ""
        if case.step == REPLACE and not self._run.check_mode:
            self._replacements.require_rights()
        is_past_it = (pending.is_sent or not pending.is_still(case.node)) if pending else request.rebooted
        is_past_it |= case.step == case.record.step == REBOOT and case.was_rebooted
        if case.step not in (DRAIN, REBOOT, REPLACE) or is_past_it:
            return
        host = self._examination.host_of(case.name)
        case.drain = Disruption(
            what=f"Node {case.name} would be drained for repair",
            pools=[case.pool],
            nodes=[case.name],
            stops=every_pod,
            strict=True,
            cordon_gap=(host.facts.get("cordon_gap") or "") if host and case.step == REBOOT else "",
        )
        if not case.is_tentative:
            with self._run.asking_consent():
                NodeMaintenance(self._kube, case.custody, self._run).approve(case.drain, request.consent)
