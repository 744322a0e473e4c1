"""The node itself, whether it has GPUs or not."""

from __future__ import annotations

import json
from dataclasses import replace

from ..._core.labels import in_domain
from ..._core.markers import MAINTENANCE_KEY, CordonPurpose
from ..._core.taints import NO_EXECUTE, Taint
from ..._kube.components import Component
from ..._kube.driver_upgrade import is_mid_upgrade
from ..._kube.maintenance import REPAIR, UPGRADE, WORK_OF_PLAYBOOK, MaintenanceRecord
from ..._kube.node_taints import is_ephemeral
from ..._kube.nodes import Node
from ..._kube.placement import selector_text
from ..._kube.redact import quotable
from ..._model.platforms import CLOUDS
from ..._model.view import PoolView
from ..advice import is_free_label, set_up
from ..clues import clue_in
from ..codes import Code
from ..findings import A_NODE, ALL_NODES, NODE_LIST, Cause, Fix, kubectl, module, once_idle, playbook
from ..known.model import Setting
from ..survey import WORKLOAD_LABEL, NodeContext
from .placement import blocking_taints

CORDON_TAINT = "node.kubernetes.io/unschedulable"
_SILENCE_SECONDS = 120  # many heartbeats, as the clocks of two machines are compared
_OPERANDS = "nvidia.com/gpu.deploy.operands"

_END_MAINTENANCE = module(
    "gpu_node_maintenance",
    f"node={A_NODE} state=in_service",
    "only when the work on its host is done; if a playbook was interrupted, run that again instead",
)
_TEST_AGAIN = playbook(
    "verify",
    *("-e", f"gpu_verify_nodes={NODE_LIST} gpu_verify_checks=cuda,dcgm"),
    *("-e", '{"gpu_verify": {"include_cordoned": true}}'),
    note="after a repair; add the check that failed, and keep the cordon until that passes",
)


def is_set_aside(node: Node) -> bool:
    """Whether the node was taken out of service on purpose, or out of the GPU Operator's hands."""
    return node.leaving or is_taken_out(node) or bool(_opt_out(node))


def is_excused(context: NodeContext) -> bool:
    """Whether the node's errors are only warnings, as no job is meant to run there."""
    return context.node.leaving or is_taken_out(context.node) or _is_opted_out(context)


def is_taken_out(node: Node) -> bool:
    """Whether someone cordoned the node, or began its maintenance.

    The GPU Operator's cordon for a driver upgrade does not count, as that has yet to end well.
    """
    if not node.cordoned:
        return node.has_maintenance_taint
    return not is_mid_upgrade(node) or bool(node.cordoned_for) or node.has_maintenance_taint


def takes_pods(node: Node) -> bool:
    """Whether the scheduler may put a new job on the node, given room and tolerations for its lasting taints."""
    return not (node.cordoned or node.leaving or holding_taints(node))


def holding_taints(node: Node) -> list[Taint]:
    """The taints that keep pods away for a while, other than a cordon's."""
    return [each for each in node.taints if is_ephemeral(each) and each.blocks_scheduling and each.key != CORDON_TAINT]


def _opt_out(node: Node) -> str:
    """The label that tells the GPU Operator to offer this node's GPUs to no container."""
    if node.labels.get(_OPERANDS) == "false":
        return _OPERANDS
    return WORKLOAD_LABEL if node.labels.get(WORKLOAD_LABEL, "").startswith("vm-") else ""


def _is_opted_out(context: NodeContext) -> bool:
    """Whether a label keeps the GPUs from containers. A pool with a plugin of its own only keeps the operator away."""
    if (label := _opt_out(context.node)) != _OPERANDS:
        return bool(label)
    plugins = context.selecting(Component.DEVICE_PLUGIN)
    return not (
        context.plugin_is_built_in or any(not each.owner and (each.is_ours or context.pool) for each in plugins)
    )


def opted_out(context: NodeContext) -> Cause | None:
    if context.node.gpus or not _is_opted_out(context):
        return None
    label = _opt_out(context.node)
    note = "without the label the GPU Operator takes over the node's driver, which stops what uses its GPUs now"
    fix = kubectl("get", "node", ALL_NODES, "-L", label, note=note)
    text = f"The label {label}={context.node.labels[label]} keeps the GPU stack away."
    # As an error it ends the node's chain. It is reported as a warning, since the node is set aside.
    return Cause.of(Code.NODE_OPTED_OUT, text, fix, is_error=True)


def not_ready(context: NodeContext) -> Cause | None:
    node = context.node
    if node.ready:
        return None
    fix = kubectl(
        "describe", "node", A_NODE, note="read its conditions and the kubelet's log; cordon or replace a dead node"
    )
    text = f"The kubelet is not Ready ({node.not_ready_reason or 'it has not reported'})."
    return Cause.of(Code.NODE_NOT_READY, text, fix, quote=node.not_ready_message)


def gpu_condition(context: NodeContext) -> Cause | None:
    """What a health agent, such as the Node Problem Detector or that of EKS, says of the GPUs."""
    if not context.node.gpu_alarms:
        return None
    kind, said = context.node.gpu_alarms[0]
    clue = clue_in(said, Setting(platform=context.platform))
    text = f"The node's condition {quotable(kind)} reports a fault of its GPUs. {clue.text if clue else ''}"
    fix = clue.fix if clue else once_idle("reboot it, and replace it if the condition comes back")
    return Cause.of(Code.NODE_GPU_CONDITION, text.rstrip(), fix, said)


def under_pressure(context: NodeContext) -> Cause | None:
    """Kubernetes' own taints for a node that cannot take pods."""
    for taint in holding_taints(context.node):
        if in_domain(taint.key, "node.kubernetes.io") or in_domain(taint.key, "node.cloudprovider.kubernetes.io"):
            fix = kubectl("describe", "node", A_NODE, note="mend the condition behind the taint; do not tolerate it")
            return Cause.of(Code.NODE_CONDITION, f"Kubernetes keeps new pods away with the taint {taint}.", fix)
    return None


def lacks_pool_labels(context: NodeContext) -> Cause | None:
    labels = context.node.labels
    for pool in context.pools:
        if missing := {key: value for key, value in pool.labels.items() if labels.get(key) != value}:
            text = f"Pool '{pool.name}' has the labels {selector_text(missing)}, which did not reach its nodes."
            # With a label's old value go the DaemonSet pods that select it.
            if changed := [key for key in missing if key in labels]:
                text += f" They have another value of {', '.join(changed)}."
            if changed or not all(is_free_label(key, context.survey) for key in missing):
                return Cause.of(Code.POOL_LABELS_MISSING, text, _through_the_pool(pool, context))
            pairs = (f"{key}={value}" for key, value in missing.items())
            fix = kubectl("label", "node", ALL_NODES, *pairs, note="or replace the nodes")
            return Cause.of(Code.POOL_LABELS_MISSING, text, fix)
    return None


def lacks_pool_taints(context: NodeContext) -> Cause | None:
    for pool in context.pools:
        # A startup taint is meant to be taken off.
        if missing := [each for each in pool.taints if each not in context.node.taints and not is_ephemeral(each)]:
            words = list(map(str, missing))
            fix = kubectl("taint", "--overwrite", "node", ALL_NODES, *words, note="or replace the nodes")
            shuts_out = any(blocking_taints(each, missing) for each in context.selecting(Component.DEVICE_PLUGIN))
            if shuts_out or any(each.effect == NO_EXECUTE for each in missing):
                fix = _through_the_pool(pool, context)
            text = f"Pool '{pool.name}' has the taints {', '.join(words)}, which did not reach its nodes."
            return Cause.of(Code.POOL_TAINTS_MISSING, text, fix)
    return None


def _through_the_pool(pool: PoolView, context: NodeContext) -> Fix:
    """The fix for a label or a taint that could stop a job if it were set by hand."""
    if pool.provider in CLOUDS:
        return kubectl(
            "describe", "node", A_NODE, note="only the cloud should set these; if it does not, replace the node"
        )
    return set_up(context.survey, "it sets them, and asks before that stops a job")


def stopped_for_maintenance(context: NodeContext) -> Cause | None:
    """The cause for a node whose GPU stack our own taint keeps away, so that the rest of its chain tells nothing."""
    node = context.node
    if interrupted := _interrupted(context):
        return interrupted
    if not node.has_maintenance_taint:
        return None
    if node.ready and node.gpus and (context.plugin_is_built_in or context.pods(Component.DEVICE_PLUGIN)):
        return None
    # As an error it ends the node's chain. It is reported as a warning, since the node is set aside.
    return _in_maintenance(node, is_error=True)


def _in_maintenance(node: Node, is_error: bool) -> Cause:
    text = f"The collection holds it out of service for work on its host, with the taint {MAINTENANCE_KEY}."
    cause = Cause.of(Code.NODE_HELD, text, _end_of_maintenance(node), is_error=is_error)
    return replace(cause, detail=_who_holds(node))


def _who_holds(node: Node) -> str:
    return f"Node {node.name} is {node.maintenance}." if node.maintenance and node.maintenance.purpose else ""


def _end_of_maintenance(node: Node) -> Fix:
    record = node.maintenance or MaintenanceRecord()
    if record.awaits:
        action = "replace" if record.awaits == "replace" else "return"
        return _repair(f"gpu_repair_nodes={A_NODE} gpu_repair_action={action}", "its repair has left that to do")
    if record.is_a_runs:
        return kubectl("get", "node", ALL_NODES, "--watch", note="that run is at work, and will return the node")
    if record.holder:
        arguments = f"node={A_NODE} state=in_service holder={json.dumps(record.holder)}"
        return module("gpu_node_maintenance", arguments, "only when its holder has finished the work on its host")
    return _END_MAINTENANCE


def _repair(variables: str, note: str) -> Fix:
    return playbook(REPAIR, "-e", variables, "--check", note=f"{note}; the same command without --check does it")


def _interrupted(context: NodeContext) -> Cause | None:
    """The cause for a node that a run left out of service. Unlike a person's drain, nobody knows of it."""
    node, record = context.node, context.node.maintenance
    if not (record and record.is_a_runs and (node.cordoned or node.has_maintenance_taint)) or record.awaits:
        return None
    if record.holder and record.silent_seconds(context.survey.snapshot.now) < _SILENCE_SECONDS:
        return None
    note = "the same command without --check finishes it, which an uncordon does not"
    if record.purpose == UPGRADE:
        note += "; to give the upgrade up instead, add -e gpu_upgrade_give_up=true"
    # A newer release may have other playbooks, and the record is anyone's to write.
    fix = playbook(record.purpose, "--check", note=f"with that run's variables it shows what is left; {note}")
    if record.purpose == REPAIR:
        action = " gpu_repair_action=replace" if record.step == "replace" else ""
        fix = _repair(f"gpu_repair_nodes={A_NODE}{action}", "it shows what is left")
    text = f"A run of {record.purpose} took it out of service, and stopped before it was done."
    cause = Cause.of(
        Code.MAINTENANCE_INTERRUPTED, text, fix if record.purpose in WORK_OF_PLAYBOOK else _END_MAINTENANCE
    )
    return replace(cause, detail=f"Node {node.name} has been out since {record.since}.")


def is_under_work(node: Node) -> bool:
    """Whether a playbook has its host half done, which explains whatever is wrong with the driver there."""
    return bool(node.maintenance and node.maintenance.is_a_runs and node.has_maintenance_taint)


def our_cordon(context: NodeContext) -> Cause | None:
    """The collection's own cordon, whose purpose decides how it ends."""
    node = context.node
    match node.cordoned_for:
        case CordonPurpose.FAILED_GPU_CHECK:
            reason, fix = "because it failed a GPU check of gpuready.k8s.verify", _TEST_AGAIN
        case CordonPurpose.HOST_MAINTENANCE if not (node.has_maintenance_taint or _interrupted(context)):
            reason, fix = "for maintenance, which has not ended", _end_of_maintenance(node)
        case CordonPurpose.POOL_REPLACEMENT:
            reason = "to drain it into its pool's replacement, which is unfinished"
            fix = playbook("cloud", "--check", note="unless a run is under way, it says how to finish the replacement")
        case CordonPurpose.IDLE_CHANGE:
            reason = "to change it while it had no jobs"
            note = "only when no run is under way, and the cloud has finished changing the pool"
            fix = kubectl("uncordon", ALL_NODES, note=note)
        case "" | CordonPurpose.HOST_MAINTENANCE:
            return None
        case other:
            reason, fix = f"for {quotable(other)}", kubectl("describe", "node", A_NODE, note="a newer version set this")
    return Cause.of(Code.NODE_CORDONED, f"The collection cordoned it {reason}.", fix)


def out_of_service(context: NodeContext) -> Cause | None:
    node = context.node
    if node.leaving:
        return None
    if node.has_maintenance_taint:
        return _in_maintenance(node, is_error=False)
    if node.cordoned_for:
        return None
    held = ", ".join(map(str, holding_taints(node)))
    describe = kubectl("describe", "node", A_NODE, note="see who set the taint, and why; do not tolerate it")
    if node.cordoned and held:
        return Cause.of(Code.NODE_CORDONED, f"A cordon and the taint {held} keep new pods away.", describe)
    if node.cordoned:
        fix = kubectl("uncordon", ALL_NODES, note="only when whoever cordoned them is done, and found no fault")
        return Cause.of(Code.NODE_CORDONED, "A cordon keeps new pods away.", fix)
    if held:
        return Cause.of(Code.NODE_HELD, f"The taint {held} keeps new pods away for now.", describe, is_error=False)
    return None
