"""What the GPU Operator says of itself. Its `ready` proves nothing, but its complaints name causes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._core.errors import some
from ..._kube.components import Component
from ..._kube.driver_upgrade import FAILED, OBSTACLES, REQUIRED, UPGRADE_PREFIX, UPGRADE_STATE_LABEL, is_mid_upgrade
from ..._model.platforms import NFD_GPU_LABELS, NFD_PREFIX
from ..advice import set_up
from ..clues import clue_in
from ..codes import MAY_RECOVER, WHILE_A_DRIVER_BUILDS, Code
from ..findings import A_NODE, Cause, Fix, kubectl
from ..known.model import Setting, Where
from ..snapshot import Policy, Role
from ..survey import ClusterSurvey, NodeContext
from .node import is_excused

_SHOW_CRDS = 'helm show crds nvidia/gpu-operator --version "${VERSION:?}"'
_APPLY_CRDS = Fix(
    ("sh", "-c", f"{_SHOW_CRDS} | kubectl apply --server-side --force-conflicts -f -"),
    "export the chart's VERSION first; then upgrade the release again, so that the dropped fields are stored",
)
_SHOW_UPGRADES = kubectl("get", "nodes", "-L", UPGRADE_STATE_LABEL, note="wait for upgrade-done")
_SYSTEM_LABELS = (f"{NFD_PREFIX}system-os_release.ID", f"{NFD_PREFIX}kernel-version.full")
_COMPLAINTS = {
    "": "The GPU Operator has not acted on it yet: see whether its pod runs.",
    "NFDLabelsMissing": "No node has Node Feature Discovery's labels: see whether its worker and master run.",
    "NoGPUNodes": "No node has a label for PCI vendor 10de that the GPU Operator knows.",
}


def withholds_plugin(survey: ClusterSurvey) -> Cause | None:
    """Why a cluster with the GPU Operator has no device plugin. None: it has no operator."""
    policy = survey.policy
    has_operands = any(each.owner and each.owner[0] == "ClusterPolicy" for each in survey.snapshot.daemonsets)
    if policy and not policy.plugin_enabled:
        patch = '{"spec":{"devicePlugin":{"enabled":true}}}'
        note = "unless another plugin is meant to run; set the same in the release's values"
        fix = kubectl("patch", "clusterpolicy", policy.name, "--type=merge", "-p", patch, note=note)
        if policy.is_ours:
            fix = set_up(survey, "first list the pool in gpu_pools, and drop devicePlugin.enabled from your values")
        elif any(node.gpus for node in survey.nodes):
            note = "devicePlugin.enabled would also put a second plugin on the nodes that have GPUs now"
            fix = kubectl("describe", "clusterpolicy", policy.name, note=note)
        text = f"ClusterPolicy {policy.name} turns the device plugin off, and the cluster has no other."
        return Cause.of(Code.NO_DEVICE_PLUGIN, text, fix, objects=_objects(policy), grace_seconds=MAY_RECOVER)
    if policy and (policy.state != "ready" or policy.reason in _COMPLAINTS.keys() - {""}):
        return _not_ready(policy, survey)
    if policy is None and not has_operands:
        return None
    text = (
        f"The GPU Operator {'reports ready' if policy else 'runs'} but deploys no device plugin. Helm never upgrades "
        "a CRD, and under an old one the API server drops the ClusterPolicy's new fields in silence."
    )
    fix = set_up(survey, "it applies the chart's CRDs") if survey.operator_is_ours else _APPLY_CRDS
    return Cause.of(Code.OPERATOR_DEPLOYS_NO_PLUGIN, text, fix, objects=_objects(policy))


def policy_trouble(survey: ClusterSurvey) -> Iterator[Cause]:
    """A warning for a GPU Operator that fails to reconcile.

    Operands that are not ready are judged on their nodes, but this shows only in the ClusterPolicy.
    """
    policy = survey.policy
    if policy and policy.reason == "ReconcileFailed" and survey.daemonsets(Component.DEVICE_PLUGIN):
        yield _not_ready(policy, survey).as_warning()


def upgrading_driver(context: NodeContext) -> Cause | None:
    node = context.node
    state = node.labels.get(UPGRADE_STATE_LABEL)
    if state == FAILED:
        return _failed_upgrade(context)
    if node.cordoned and not is_excused(context):
        return Cause.of(Code.DRIVER_UPGRADING, "The GPU Operator holds a cordon for a driver upgrade.", _SHOW_UPGRADES)
    digests = [(daemonset.driver_digest, pod.driver_digest) for daemonset, pod in context.pods(Component.DRIVER)]
    # The state alone does not tell a new driver from a pod that is only restarted.
    if any(wanted != loaded if wanted and loaded else state == REQUIRED for wanted, loaded in digests):
        return _outdated(context)
    return None


def replaced_driver(context: NodeContext) -> Cause | None:
    """The upgrade's cause for a node on which the pod of an NVIDIADriver waits for that of the ClusterPolicy to go."""
    stalls = (pod.stall for _, pod in context.pods(Component.DRIVER))
    is_due = context.node.labels.get(UPGRADE_STATE_LABEL) == REQUIRED or is_mid_upgrade(context.node)
    if is_due and any(stall and stall.reason and not stall.container for stall in stalls):
        return upgrading_driver(context) or _outdated(context)
    return None


def _outdated(context: NodeContext) -> Cause:
    labels = context.node.labels
    if UPGRADE_STATE_LABEL in labels and labels.get(f"{UPGRADE_PREFIX}.skip") != "true":
        text = "The GPU Operator has yet to load the new driver."
        return Cause.of(Code.DRIVER_OUTDATED, text, _SHOW_UPGRADES, is_error=context.survey.operator_is_ours)
    fix = kubectl("describe", "node", A_NODE, note="once no job runs there, delete its driver's pod")
    return Cause.of(Code.DRIVER_OUTDATED, "The old driver stays, as automatic upgrades are off.", fix, is_error=False)


def _failed_upgrade(context: NodeContext) -> Cause:
    survey, text = context.survey, "The GPU Operator's driver upgrade failed."
    note = "mend what its events and its driver's pod name; the operator goes on once that pod is ready"
    fix = kubectl("describe", "node", A_NODE, note=note)
    overrides = survey.policy.overrides if survey.policy else ()
    if stuck := [
        f"{job} ({', '.join(reasons)})"
        for job in sorted(survey.snapshot.stuck_jobs, key=str)
        if job.node == context.node.name
        and (reasons := [OBSTACLES[key] for key in job.obstacles if key not in overrides])
    ]:
        text += f" It may not evict {some(stuck)}."
        note = "only when those pods have ended; the operator then tries again, and evicts the node's other GPU pods"
        fix = kubectl("label", "--overwrite", "node", A_NODE, f"{UPGRADE_STATE_LABEL}={REQUIRED}", note=note)
    return Cause.of(Code.DRIVER_UPGRADE_FAILED, text, fix, is_error=context.node.cordoned)


def _not_ready(policy: Policy, survey: ClusterSurvey) -> Cause:
    state = f"{policy.state or 'without a status'}{f' ({policy.reason})' if policy.reason else ''}"
    complaint = _COMPLAINTS.get(policy.reason, "") if policy.reason or not policy.state else ""
    fix = kubectl("describe", "clusterpolicy", policy.name, note="then read the log of the gpu-operator Deployment")
    said = policy.message
    logs = ((pod, survey.snapshot.logs.get(pod.key, "")) for pod in survey.snapshot.placed if pod.role is Role.OPERATOR)
    operator, line = next(logs, (None, ""))
    key, setting = operator.key if operator else ("", ""), Setting(Where.OPERATOR)
    if clue := clue_in(said, setting, key) or clue_in(line, setting, key):
        complaint, fix, said = clue.text, clue.fix, clue.quote
    elif line:
        note = "mend the setting that the evidence names; its chart, its CRDs and its image must be of one version"
        fix, said = replace(fix, note=note), said or line
    seen = (node for node in survey.nodes if "true" in map(node.labels.get, NFD_GPU_LABELS))
    unlabelled = [node.name for node in seen if not all(key in node.labels for key in _SYSTEM_LABELS)]
    if unlabelled and policy.reason == "ReconcileFailed":
        complaint = (
            f"Node Feature Discovery has not labelled the system and kernel of {some(unlabelled)}, and one such GPU "
            "node stops the operator for all."
        )
        fix = kubectl("describe", "node", unlabelled[0], note="start the node, or see why NFD's worker is not on it")
    return Cause.of(
        Code.CLUSTER_POLICY_NOT_READY,
        f"ClusterPolicy {policy.name} is {state}. {complaint}".strip(),
        fix,
        said,
        _objects(policy),
        grace_seconds=MAY_RECOVER if policy.reason == "ReconcileFailed" else WHILE_A_DRIVER_BUILDS,
    )


def _objects(policy: Policy | None) -> tuple[str, ...]:
    return (f"ClusterPolicy {policy.name}",) if policy else ()
