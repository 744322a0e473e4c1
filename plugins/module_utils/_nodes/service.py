"""The logic of gpu_node_maintenance."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from .._core import inputs
from .._core.consent import CONSENT_OPTION, Consent
from .._core.errors import ConflictError, GpuReadyError, WaitTimeoutError, some
from .._core.inputs import Json
from .._core.operations import Operation, run_operations
from .._core.run import Run
from .._core.waiting import Deadline
from .._doctor.diagnosis import diagnose
from .._doctor.findings import Finding
from .._doctor.live import LiveCluster
from .._harm.judge import Judge
from .._harm.model import Disruption, every_pod
from .._kube.access import resolve_access
from .._kube.client import KubeClient
from .._kube.maintenance import MANUAL, WORK_OF_PLAYBOOK
from .._kube.nodes import Node
from .._kube.redact import quotable
from .._model.view import pool_name_of
from .._plan.hosts import MAINTENANCE
from .._plan.model import Action, Change, Field, Plan
from .._plan.records import PLAN_OPTIONS, handed_over
from .custody import Cap, Claim, Custody, MaintainedNode, Standing
from .node import NodeMaintenance

CAP_VARIABLE = "gpu_max_out_of_service"
DRAINED, STILL_DRAINED, HELD, IN_SERVICE = "drained", "still_drained", "held", "in_service"
OPTIONS: Json = {
    "node": {"type": "str", "required": True},
    "state": {"type": "str", "choices": [DRAINED, STILL_DRAINED, HELD, IN_SERVICE], "required": True},
    "holder": {"type": "str"},
    "purpose": {"type": "str", "default": MANUAL},
    "heartbeat": {"type": "bool", "default": False},
    "caller": {"type": "dict"},
    "max_out_of_service": {"type": "int"},
    "keep_cordon": {"type": "bool", "default": False},
    "machine_id": {"type": "str"},
    "boot_id": {"type": "str"},
    "min_gpus": {"type": "int", "default": 0},
    "allow_disruption": CONSENT_OPTION,
    "host_disruptions": {"type": "list", "elements": "str", "default": []},
    "cordon_gap": {"type": "str"},
    "wait_timeout": {"type": "int", "default": 1800},
    **PLAN_OPTIONS,
}


def maintain_node(params: Json, run: Run) -> Json:
    name = params["node"].strip().lower()
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?", name):
        raise inputs.refuse("node", f"is {name!r}, which no node can be called", "Set gpu_node_name.")
    claim = _claim_of(params)
    kube = KubeClient(resolve_access(params), run.clock)
    custody = Custody(kube, name, claim, run)
    if not params["heartbeat"]:
        return Visit(kube, custody, params, run).carry_out()
    if params["state"] != HELD or not claim.is_a_runs:
        raise inputs.refuse("heartbeat", f"needs the state {HELD}, and a playbook as the purpose", "Leave it out.")
    if not run.check_mode:
        custody.beat_while(lambda: _is_running(params["caller"]["process"]))
    return {}


def _claim_of(params: Json) -> Claim:
    # As the record will be read: one short line.
    holder, caller = quotable(params["holder"]), quotable((params["caller"] or {}).get("name"))
    purpose = quotable(params["purpose"]) or MANUAL
    if purpose not in WORK_OF_PLAYBOOK:
        return Claim(holder, purpose, caller)
    if holder or not caller:
        raise inputs.refuse("purpose", f"is {purpose}, which is kept for that playbook", "Choose other words.")
    return Claim(caller, purpose, caller)


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError:
        return False
    return True


class Visit:
    """One call of the module."""

    def __init__(self, kube: KubeClient, custody: Custody, params: Json, run: Run) -> None:
        self._kube = kube
        self._custody = custody
        self._params = params
        self._run = run
        self._maintenance = NodeMaintenance(kube, custody, run)
        self._seconds = inputs.whole_number(params["wait_timeout"], "wait_timeout")
        self._consent = Consent.parse(params["allow_disruption"])
        most = params["max_out_of_service"]
        self._cap = None if most is None else Cap(inputs.whole_number(most, "max_out_of_service", 1), CAP_VARIABLE)

    def carry_out(self) -> Json:
        custody, state, run = self._custody, self._params["state"], self._run
        before = custody.look()
        _require_same_machine(before, self._params["machine_id"], self._kube.server)
        standing, was_out = custody.standing(before), before.is_in_maintenance
        drain = self._drain(before) if state == DRAINED else None
        returns = state == IN_SERVICE and self._bring_back(before, standing)
        if state == STILL_DRAINED and not run.check_mode:
            self._maintenance.require_empty()
        if state == HELD and was_out and not run.check_mode:
            custody.take(close=False)
        # A run may take up an unclaimed node, if its host turns out to have work left.
        is_planned = was_out and standing is not Standing.KEPT
        planned = handed_over(_plan(before.name, is_planned, drain, self._kube), run) if run.plan_only else {}
        is_out = bool(drain) or (was_out and not returns)
        return {
            **planned,
            "changed": was_out != is_out if run.check_mode else bool(run.journal),
            "was_in_maintenance": was_out,
            "standing": standing.value,
            "purpose": before.record.purpose or None,
            "out_of_service_seconds": before.record.seconds_out(custody.now()),
            "others_out_of_service": sorted(custody.others_out()) if custody.claim.is_a_runs else None,
            "gpus": (before if run.check_mode else custody.read()).gpus,
            "pool": pool_name_of(before.labels),
            "cluster_identity": self._kube.identity(),
            "diff": {"before": {"in_maintenance": was_out}, "after": {"in_maintenance": is_out}},
        }

    def _drain(self, node: MaintainedNode) -> Disruption:
        custody, params, run, consent = self._custody, self._params, self._run, self._consent
        pool = pool_name_of(node.labels)
        drain = _drain_of(node.name, pool, params["host_disruptions"], params["cordon_gap"] or "")
        custody.require_takeable(node)
        if not node.is_in_maintenance:
            self._mind_the_others()
        with run.asking_consent():
            self._maintenance.approve(drain, consent)
        if run.check_mode:
            return drain
        self._maintenance.close(drain, consent, self._cap)
        try:
            self._await(self._maintenance.empty())
        except WaitTimeoutError as error:
            raise _held_up(error) from error
        return drain

    def _mind_the_others(self) -> None:
        custody = self._custody
        if self._cap:
            custody.require_room(self._cap)
        elif custody.claim.is_a_runs and not self._run.check_mode:
            others = [name for name, record in custody.others_out().items() if record.holder != custody.claim.holder]
            if others:
                self._run.warn(f"Out of service beside this run's nodes: {some(others)}. {CAP_VARIABLE} sets a limit.")

    def _bring_back(self, node: MaintainedNode, standing: Standing) -> bool:
        """Gives whether the node is, or would be, returned to service."""
        custody, params, run = self._custody, self._params, self._run
        if standing in (Standing.KEPT, Standing.UNCLAIMED):
            if not custody.claim.is_a_runs:
                custody.require_takeable(node)
            run.warn(_stays_out(node))
            return False
        if run.check_mode or not (node.is_in_maintenance or params["min_gpus"]):
            return node.is_in_maintenance
        if node.is_in_maintenance:
            custody.take(close=False)
        if custody.read().record.kept_for:
            if not params["keep_cordon"]:
                custody.hand_back()
                run.warn(_stays_out(custody.read()))
            return False
        try:
            self._await(self._maintenance.await_gpus(params["min_gpus"], params["boot_id"]))
        except WaitTimeoutError as error:
            raise _not_back(error, self._kube, node.name) from error
        if params["keep_cordon"]:
            return False
        if custody.read().is_cordoned_by_another:
            run.warn(f"Node {node.name} stays cordoned, as someone else cordoned it.")
        custody.end()
        return True

    def _await(self, work: Operation) -> None:
        run_operations({f"node {self._custody.name}": work}, self._run, Deadline(self._run.clock, self._seconds))


def _stays_out(node: MaintainedNode) -> str:
    if node.record.purpose:
        return f"Node {node.name} stays out of service. It is {node.record}."
    return (
        f"An earlier release drained node {node.name}, and did not note for whom. Only a run that has work left on its "
        f"driver returns it. To do that yourself: ansible localhost -m gpuready.k8s.gpu_node_maintenance -a "
        f"'node={node.name} state={IN_SERVICE}'"
    )


def _plan(name: str, was_out: bool, drain: Disruption | None, kube: KubeClient) -> Plan:
    if not (was_out or drain):
        return Plan()
    change = Change(
        action=Action.UPDATE,
        kind="Node",
        name=name,
        says="is drained" if drain else "back in service",
        fields=(Field(MAINTENANCE, was_out, drain is not None),),
    )
    return Plan(changes=(change.stopping([Judge(lambda: kube).assess(drain)], cordons=True) if drain else change,))


def _drain_of(name: str, pool: str | None, host_disruptions: list[str], cordon_gap: str) -> Disruption:
    what = f"Node {name} would be drained"
    if host_disruptions:
        what = f"Jobs on the host would be harmed: {'; '.join(host_disruptions)}. {what} first"
    return Disruption(what=what, pools=[pool], nodes=[name], stops=every_pod, strict=True, cordon_gap=cordon_gap)


def _require_same_machine(node: Node, machine_id: str | None, server: str) -> None:
    if machine_id and node.machine_id not in ("", machine_id):
        raise ConflictError(
            f"Node {node.name} of the cluster at {server} is not this host: its machine "
            f"id is {node.machine_id}, not {machine_id}.",
            "Correct gpu_node_name, gpu_member_of or that cluster's gpu_kubeconfig.",
        )


def _held_up(error: WaitTimeoutError) -> WaitTimeoutError:
    return WaitTimeoutError(
        error.problem, "The node stays cordoned. Let the pod finish or make room in its budget, then run again."
    )


def _not_back(error: WaitTimeoutError, kube: KubeClient, name: str) -> WaitTimeoutError:
    with suppress(GpuReadyError):
        for verdict in diagnose(LiveCluster(kube).snapshot()).verdicts:
            if verdict.context.node.name == name and verdict.fault:
                finding = Finding(verdict.fault, (name,), ())
                return WaitTimeoutError(f"{error.problem} {finding.message}", f"Next:\n{finding.fix}")
    return WaitTimeoutError(error.problem, "Run the playbook gpuready.k8s.doctor for the cause, then run again.")
