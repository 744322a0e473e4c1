"""The GPU stack on one node, layer by layer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._kube.components import Component
from ..._model.platforms import GKE, NFD_PREFIX
from ..advice import edit, install, on_daemonset
from ..clues import stack_clue
from ..codes import MAY_RECOVER, NEEDS_A_PERSON, Code, Trait
from ..findings import A_NODE, Cause, kubectl
from ..snapshot import DaemonPod, DaemonSet, Helper, Layer
from ..survey import NodeContext
from .operator import withholds_plugin
from .placement import no_pod, refusal, selector_mismatch, untolerated_taint
from .pods import is_overdue, stalled_pod

_PLUGIN = Component.DEVICE_PLUGIN
_DRA = Component.DRA_DRIVER
_EXTRAS = (
    Component.GPU_FEATURE_DISCOVERY,
    Component.MIG_MANAGER,
    Component.DCGM,
    Component.DCGM_EXPORTER,
    Component.FABRIC,
)


def fault_of(context: NodeContext, component: Layer) -> Cause | None:
    """Why the component is not ready on the node. None: it runs here, or is not meant to."""
    if not context.survey.daemonsets(component):
        return None
    if placed := context.pods(component):
        daemonset, pod = min(placed, key=lambda each: each[1].stall is not None)
        return stalled_pod(daemonset, pod, pod.stall, context) if pod.stall else None
    causes = [no_pod(daemonset, context) for daemonset in context.selecting(component)]
    # One that is on its way is enough.
    return min(
        causes,
        key=lambda cause: (cause is not None, cause is not None and not cause.code.has(Trait.NORMAL_START)),
        default=None,
    )


def _layer(context: NodeContext, component: Component) -> Cause | None:
    """The fault of a layer below the plugin.

    A node that offers GPUs without this layer's pod has the layer from elsewhere.
    """
    cause = fault_of(context, component)
    return cause.as_warning() if cause and context.node.gpus and not context.pods(component) else cause


def operator_fences(context: NodeContext) -> Cause | None:
    """Why the node has no fences yet.

    The pod labels its node and so ends its own selection. Until then, Node Feature Discovery keeps away.
    """
    if not (selecting := context.selecting(Helper.OPERATOR_FENCES)):
        return None
    fix = on_daemonset("describe", selecting[0], note="read its pod's log if this lasts")
    text = f"The pod of DaemonSet {selecting[0]} has not labelled the node yet."
    cause = fault_of(context, Helper.OPERATOR_FENCES) or Cause.of(Code.POD_STARTING, text, fix)
    return cause.as_warning() if context.node.gpus else cause


def hardware_labels(context: NodeContext) -> Cause | None:
    """The fault of Node Feature Discovery, while the plugin waits for its labels."""
    if context.plugin_is_built_in or context.selecting(_PLUGIN) or (context.uses_dra and context.selecting(_DRA)):
        return None
    if any(key.startswith(NFD_PREFIX) for key in context.node.labels):
        return None
    return _layer(context, Component.NODE_FEATURE_DISCOVERY)


def driver(context: NodeContext) -> Cause | None:
    cause = _layer(context, Component.DRIVER)
    if cause and context.node.gpus:
        clues = (stack_clue(daemonset, pod, context) for daemonset, pod in context.pods(Component.DRIVER))
        if any(clue and clue.name == "driver_is_the_hosts" for clue in clues):
            return cause.as_warning()
    return cause


def toolkit(context: NodeContext) -> Cause | None:
    return _layer(context, Component.TOOLKIT)


def validated_layers(context: NodeContext) -> Cause | None:
    """The fault of the validator's first steps, for which the plugin waits."""
    cause = validator(context)
    steps = [pod.stall.container for _, pod in context.pods(Component.VALIDATOR) if pod.stall]
    is_early = any(step in ("driver-validation", "toolkit-validation") for step in steps)
    return cause if is_early else None


def validator(context: NodeContext) -> Cause | None:
    return _layer(context, Component.VALIDATOR)


def mps_daemon(context: NodeContext) -> Cause | None:
    return fault_of(context, Component.MPS_DAEMON)


def device_plugin(context: NodeContext) -> Cause | None:
    survey = context.survey
    if context.plugin_is_built_in or not survey.knows("daemonsets"):
        return None
    if context.uses_dra:
        if context.selecting(_DRA) or not survey.daemonsets(_DRA):
            return fault_of(context, _DRA)
        return selector_mismatch(survey.daemonsets(_DRA), context.node, survey)
    if not survey.daemonsets(_PLUGIN):
        return _no_plugin(context)
    if not context.selecting(_PLUGIN):
        is_foreign = not any(each.owner or each.is_ours for each in survey.daemonsets(_PLUGIN))
        if is_foreign and context.node.gpus and not context.pods(_PLUGIN) and not context.pools:
            return _no_plugin(context)
        # The controller removes a pod that is no longer selected, so one that still runs proves nothing.
        return _stale(context, selector_mismatch(survey.daemonsets(_PLUGIN), context.node, survey))
    cause = fault_of(context, _PLUGIN)
    return _stale(context, cause) if cause else _outlived_toleration(context)


def _no_plugin(context: NodeContext) -> Cause:
    if context.node.gpus:
        # The kubelet withdraws the GPUs of a plugin that has gone, so one runs outside any DaemonSet.
        text = "GPUs are allocatable, but from no DaemonSet, so their device plugin was not checked."
        fix = kubectl("describe", "node", A_NODE, note="nothing to do if the plugin is a service of the host")
        return Cause.of(Code.DEVICE_PLUGIN_UNKNOWN, text, fix)
    if event := context.survey.operator_refusal:
        return refusal(event, context.survey)
    if cause := withholds_plugin(context.survey):
        return cause
    grace_seconds = MAY_RECOVER if context.survey.labels_itself else NEEDS_A_PERSON
    return Cause.of(
        Code.NO_DEVICE_PLUGIN,
        "The cluster has no NVIDIA device plugin.",
        install(context.survey),
        grace_seconds=grace_seconds,
    )


def _stale(context: NodeContext, cause: Cause) -> Cause:
    return replace(cause, text=f"{cause.text} The allocatable count is stale.") if context.node.gpus else cause


def _outlived_toleration(context: NodeContext) -> Cause | None:
    """A taint that the plugin does not tolerate, although its pod runs.

    A NoSchedule taint spares a pod that already runs, until the next rollout or restart.
    """
    at_risk = []
    for daemonset, pod in context.pods(_PLUGIN):
        cause = untolerated_taint(daemonset, context)
        if cause is None or cause.code is not Code.UNTOLERATED_TAINT:
            return None
        evicts = ":NoExecute" in cause.text
        text = f"{cause.text} Its pod still runs, but will not come back once it stops."
        at_risk.append(replace(cause, text=text, is_error=evicts or _is_outdated(daemonset, pod)))
    return min(at_risk, key=lambda cause: cause.is_error, default=None)


def _is_outdated(daemonset: DaemonSet, pod: DaemonPod) -> bool:
    generations = (daemonset.template_generation, pod.template_generation)
    return all(generations) and generations[0] != generations[1]


def two_plugins(context: NodeContext) -> Cause | None:
    if len(context.pods(_PLUGIN)) + context.runs_bottlerocket < 2:
        return None
    daemonsets = sorted({str(daemonset): daemonset for daemonset, _ in context.pods(_PLUGIN)}.values(), key=str)
    names = [f"DaemonSet {daemonset}" for daemonset in daemonsets]
    plugins = [*names, "the one in Bottlerocket"] if context.runs_bottlerocket else names
    if len(plugins) < 2:
        return None
    spare = min(daemonsets, key=lambda daemonset: daemonset.owner is not None)
    return Cause.of(
        Code.DUPLICATE_DEVICE_PLUGIN,
        f"More than one device plugin runs, and each displaces the other at the kubelet: {' and '.join(plugins)}.",
        edit(spare, context.survey, "keep one of them off these nodes with a nodeSelector, or uninstall it"),
        objects=tuple(names),
        is_error=not context.node.gpus,
    )


def plugin_rollout(context: NodeContext) -> Cause | None:
    for daemonset, pod in context.pods(_PLUGIN):
        if _is_outdated(daemonset, pod):
            fix = on_daemonset("rollout status", daemonset, note="follows the rollout")
            text = f"DaemonSet {daemonset} has yet to replace its pod, so its latest change is unproven."
            return Cause.of(Code.DEVICE_PLUGIN_UPDATING, text, fix)
    return None


def vm_manager(context: NodeContext) -> Cause | None:
    """The first pod that is not ready, of those that hand the node's GPUs to virtual machines."""
    placed = sorted(context.pods(Helper.VM_MANAGER), key=lambda each: "sandbox" in each[0].name)
    return next((stalled_pod(daemonset, pod, pod.stall, context) for daemonset, pod in placed if pod.stall), None)


def nccl_plugin(context: NodeContext) -> Cause | None:
    """Our installers for GPUDirect. A job that starts before them falls back to plain TCP without a word."""
    has_fabric = any(pool.provider == GKE.provider and pool.fabric for pool in context.pools)
    if not has_fabric or "container-optimized" not in context.node.os_image.lower():
        return None
    placed = {daemonset.uid: pod for daemonset, pod in context.pods(Component.FABRIC)}
    for daemonset in (each for each in context.selecting(Component.FABRIC) if each.is_ours):
        if (pod := placed.get(daemonset.uid)) is None:
            if cause := no_pod(daemonset, context):
                return cause
        elif pod.stall:
            return stalled_pod(daemonset, pod, pod.stall, context)
    return None


def extras(context: NodeContext) -> Iterator[Cause]:
    """Warnings for the components without which GPUs still work."""
    for component in _EXTRAS if context.uses_dra or not context.pods(_DRA) else (*_EXTRAS, _DRA):
        if (cause := fault_of(context, component)) and (
            not cause.code.has(Trait.NORMAL_START)
            or any(is_overdue(pod, context) for _, pod in context.pods(component))
        ):
            yield cause.as_warning()
    for component in (Component.NODE_FEATURE_DISCOVERY, Component.STATUS_EXPORTER):
        for daemonset, pod in context.pods(component):
            if pod.stall and pod.stall.crashed:
                yield stalled_pod(daemonset, pod, pod.stall, context).as_warning()
