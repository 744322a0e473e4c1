"""Nodes that their pool's gate keeps closed."""

from __future__ import annotations

from ..._core.errors import sentence
from ..._core.markers import GATE_NAME
from ..._kube.components import Component
from ..._kube.daemonsets import NAME_LABEL
from ..._kube.gate import FAILED
from ..advice import set_up
from ..codes import MAY_RECOVER, Code
from ..findings import A_NODE, NODE_LIST, Cause, kubectl, playbook
from ..survey import NodeContext
from .stack import fault_of

_KEEP_ITS_POD_FROM_RUNNING = (Code.IMAGE_PULL_FAILED, Code.UNTOLERATED_TAINT, Code.POD_CANNOT_START, Code.POD_CRASHING)


def failed(context: NodeContext) -> Cause | None:
    gate = context.node.gate
    if gate is None or gate.state != FAILED:
        return None
    step = "it needs replacing" if gate.action == "replace" else "after a reboot the gate tests it again"
    fix = playbook("repair", "-e", f"gpu_repair_nodes={NODE_LIST}", note=step)
    return Cause.of(Code.GATE_FAILED, f"It failed its pool's gate, and stays closed. {sentence(gate.reason)}", fix)


def closed(context: NodeContext) -> Cause | None:
    gate = context.node.gate
    if gate is None:
        return None
    if context.pool and context.pool.provider and not context.pool.gate:
        text = f"It has the gate's taint, and pool '{context.pool.name}' has no gate that would lift it."
        asking = ("-e", f"gpu_repair_nodes={NODE_LIST}", "-e", "gpu_repair_action=return")
        fix = playbook("repair", *asking, note="it tests the node, and opens it")
        return Cause.of(Code.GATE_CLOSED, text, fix, grace_seconds=MAY_RECOVER)
    if (cause := fault_of(context, Component.GATE)) and cause.code in _KEEP_ITS_POD_FROM_RUNNING:
        return cause
    if gate.state:
        selection = ("-l", f"{NAME_LABEL}={GATE_NAME}", "--field-selector", f"spec.nodeName={A_NODE}")
        fix = kubectl("get", "pods", "-A", *selection, note="if this lasts, describe that pod")
        return Cause.of(Code.GATE_CLOSED, f"Its pool's gate has yet to open it. {sentence(gate.reason)}", fix)
    text = "It has the gate's taint, and no pod of the gate has reported from it."
    fix = set_up(context.survey, f"it installs the gate of each pool that has one; else see the pods {GATE_NAME}-*")
    return Cause.of(Code.GATE_CLOSED, text, fix, grace_seconds=MAY_RECOVER)
