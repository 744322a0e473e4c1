"""The logic of gpu_node_repair."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack

from .._core import inputs
from .._core.errors import GpuReadyError, NotFoundError, NotReadyError, listed, some
from .._core.inputs import Json
from .._core.operations import run_operations
from .._core.run import Run
from .._core.waiting import Deadline
from .._doctor.diagnosis import diagnose
from .._doctor.live import LiveCluster
from .._doctor.report import aligned
from .._harm.judge import Judge
from .._kube.client import KubeClient
from .._kube.components import qualified_name
from .._kube.drain import NODES
from .._plan.model import Plan
from .._plan.records import handed_over
from .._verify.programs.health import REPLACE
from .._verify.results import Result
from . import evidence, proof
from .cases import Case, Triage
from .listing import candidates, node_result
from .means import Means
from .mending import AWAITS_REBOOT, TO_BE_TESTED, UNCHANGED, GpusNotBackError, Mending, Workshop, read_node
from .preview import MAY_NOT_COME_BACK, plan_of
from .replacements import Replacements
from .request import AUTO, RepairRequest
from .signs import HEALTH, Examination, RunChecks

# An image that cannot be pulled would otherwise keep a broken node in service for twenty minutes.
_EXAMINATION_START_SECONDS = 120
_MOST_WAITS = 10  # each has its own deadline, so this bounds nothing
_MOST_ROWS = 40
_LONGEST_CELL = 100


class Repairs:
    """One call of the module."""

    def __init__(
        self,
        kube: KubeClient,
        request: RepairRequest,
        means: Means,
        run_checks: RunChecks,
        run: Run,
        now: Callable[[], float] = time.time,
    ) -> None:
        self._kube = kube
        self._request = request
        self._means = means
        self._run_checks = run_checks
        self._run = run
        self._now = now
        self._files: list[str] = []

    def carry_out(self) -> Json:
        request, run = self._request, self._run
        if not request.nodes:
            return self._list()
        if not (found := self._find()):
            return self._result([], "It has none of these nodes.")
        examination = self._examine()
        triage = Triage(self._kube, request, examination, self._means, run, self._now)
        cases = triage.decide(found)
        if run.check_mode:
            plan = plan_of(cases, request.checks, Judge(lambda: self._kube))
            nodes = [
                node_result(each.name, each.pool, each.step, UNCHANGED, each.reason, each.offence) for each in cases
            ]
            return self._result(nodes, "Nothing was changed.", plan) | {"changed": bool(plan.changes)}
        for case in cases:
            self._before(case, examination)
        with ExitStack() as heartbeats:
            shop = Workshop(
                kube=self._kube,
                request=request,
                means=self._means,
                cap=triage.cap,
                run=run,
                now=self._now,
                heartbeats=heartbeats,
            )
            mendings = [Mending(case, shop) for case in cases]
            work = {f"node {each.case.name}": each.carry_out() for each in mendings if each.case.step}
            run_operations(work, run, Deadline(run.clock, _MOST_WAITS * request.seconds + 3600))
            self._prove(mendings, shop)
        return self._ended(mendings, examination)

    def _examine(self) -> Examination:
        snapshot = LiveCluster(self._kube, workloads=True).snapshot()
        patience = {"start_timeout": _EXAMINATION_START_SECONDS}
        diagnosis = diagnose(snapshot, self._request.pools, self._request.hosts)
        return Examination(diagnosis, lambda options: self._run_checks(patience | options))

    def _list(self) -> Json:
        if self._run.plan_only:
            return self._result([], "No node is named.")
        examination = self._examine()
        if self._request.checks:
            examination.test(list(examination.verdicts))
        nodes = list(candidates(self._kube, examination, self._run, self._now()))
        due = sum(bool(node["action"]) for node in nodes)
        return self._result(
            nodes, f"To be repaired: {due} of {len(examination.verdicts)} GPU nodes. Nothing was changed."
        )

    def _find(self) -> dict[str, bool]:
        """The named nodes that are this cluster's, and whether each still has its Node."""
        pending = Replacements(self._kube, self._run).read()
        exists = {name: read_node(self._kube, name) is not None for name in self._request.nodes}
        missing = [name for name in exists if not (exists[name] or name in pending)]
        if missing and not self._request.skip_missing:
            hint = inputs.near_miss(missing[0], self._kube.collect(NODES, qualified_name)[0])
            problem = f"The cluster at {self._kube.server} has no node {some(missing)}."
            raise NotFoundError(problem, f"{hint}Correct gpu_repair_nodes.")
        return {name: is_there for name, is_there in exists.items() if name not in missing}

    def _before(self, case: Case, examination: Examination) -> None:
        if case.offence:
            self._run.warn(f"Node {case.name} is {case.offence}. Consider replacing it.")
        if case.drain and case.step == REPLACE:
            self._run.warn(f"Replacing node {case.name}: {MAY_NOT_COME_BACK}.")
        if case.drain and case.node:
            results = {HEALTH: examination.health[case.name]} if case.name in examination.health else {}
            found = evidence.evidence_of(self._kube, case.node, case.signs, results, examination.host_of(case.name))
            self._save(found, "before", case.reason)

    def _save(self, found: Json, moment: str, reason: str) -> None:
        if self._request.report_dir:
            self._files.append(evidence.save(found, moment, reason, self._request, self._run, self._now()))

    def _prove(self, mendings: Sequence[Mending], shop: Workshop) -> None:
        ready = [each for each in mendings if each.state == TO_BE_TESTED]
        results: Mapping[str, Mapping[str, Result]] = {}
        if ready and self._request.checks:
            names = [each.custody.name for each in ready]
            results = self._run_checks({"checks": list(self._request.checks), "nodes": names})
        for mending in mendings:
            own = results.get(mending.custody.name, {})
            try:
                if mending in ready:
                    proof.conclude(mending, own, shop)
                elif isinstance(mending.error, GpusNotBackError):
                    proof.conclude_without_gpus(mending, mending.error, shop)
                else:
                    continue
                if mending.error:
                    node = mending.custody.read()
                    self._save(evidence.evidence_of(self._kube, node, (), own, None), "after", mending.case.reason)
            except GpuReadyError as error:
                mending.error = mending.error or error

    def _ended(self, mendings: Sequence[Mending], examination: Examination) -> Json:
        nodes: list[Json] = []
        errors: list[GpuReadyError] = []
        for mending in mendings:
            case, name = mending.case, mending.custody.name
            host = examination.host_of(case.name) if mending.state == AWAITS_REBOOT else None
            reason = case.reason if case.step or case.dead_end else self._why_left_alone(case)
            nodes.append(
                node_result(case.name, case.pool, case.step, mending.state, reason, case.offence)
                | {"replaced_by": name if case.step == REPLACE and name != case.name else None}
                | {"host": host and host.name}
            )
            if mending.error:
                errors.append(mending.error)
            elif case.dead_end:
                next_step = proof.what_is_left(name, case.awaits, self._means.has_cloud)
                errors.append(NotReadyError(f"Node {name} is not repaired. {case.dead_end}", next_step))
        states = Counter(node["state"].replace("_", " ") for node in nodes)
        result = self._result(nodes, f"Nodes: {', '.join(f'{count} {state}' for state, count in states.items())}.")
        if errors:
            error = listed(errors)
            error.result |= result
            raise error
        return result | {"changed": bool(self._run.journal)}

    def _why_left_alone(self, case: Case) -> str:
        if self._request.action != AUTO:
            return "It is not out for repair."
        self._run.warn(
            f"Nothing calls for a repair of node {case.name}, so it was left alone. To reboot it all the same, add "
            "-e gpu_repair_action=reboot."
        )
        return "Nothing calls for a repair."

    def _result(self, nodes: Sequence[Json], message: str, plan: Plan | None = None) -> Json:
        result = {
            "msg": message,
            "summary": message,
            "nodes": list(nodes),
            "table": _table(nodes),
            "reports": self._files,
        }
        planned = handed_over(plan or Plan(), self._run) if self._run.plan_only else {}
        return result | planned | {"cluster_identity": self._kube.identity()}


def _table(nodes: Sequence[Json]) -> list[str]:
    rows = [["node", "pool", "action", "state", "why"]]
    for node in nodes[:_MOST_ROWS]:
        state = node["state"].replace("_", " ") + (f" as {node['replaced_by']}" if node.get("replaced_by") else "")
        why = node["reason"] if len(node["reason"]) <= _LONGEST_CELL else f"{node['reason'][:_LONGEST_CELL]}..."
        offence = f" It is {node['repeat_offender']}." if node["repeat_offender"] else ""
        rows.append([node["name"], node["pool"] or "-", node["action"] or "-", state, (why + offence).strip()])
    return aligned(rows) + [f"and {len(nodes) - _MOST_ROWS} more"] * (len(nodes) > _MOST_ROWS) if nodes else []
