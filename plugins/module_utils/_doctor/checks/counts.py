"""The GPUs that a node offers, against those that it should."""

from __future__ import annotations

from ..._core.gpu_models import are_different_models, model_name
from ..._core.mig import mig_profiles
from ..._kube.components import Component
from ..._model.counts import MIG_SLICE, SHARE
from ..._model.node_labels import MIG_CONFIG_LABEL, MIG_OFF, MIG_STATE_LABEL, PLUGIN_CONFIG_LABEL, sharing_of, shows_mig
from ..._model.platforms import (
    GPU_COUNT_LABEL,
    GPU_PRODUCT_LABEL,
    INSTANCE_TYPE_LABEL,
    NVIDIA,
    PLATFORMS,
    models_for_mig,
    platforms_gpu_model,
)
from ..._model.pool import Gpu, Sharing
from ..._model.sharing import devices_per_node
from ..advice import on_daemonset, set_up
from ..codes import MAY_BE_CATCHING_UP, MAY_RECOVER, Code
from ..findings import A_NODE, ALL_NODES, Cause, Fix, kubectl
from ..survey import NodeContext
from .pods import lacks_runtime_class
from .stack import fault_of

_CLOUDS_COUNT_LABELS = tuple(each.count_label for each in PLATFORMS if each.count_label and each is not NVIDIA)
_MOST_GPUS = 8  # of a usual machine
_SHOW_MIG = kubectl(
    "get", "nodes", "-L", f"{MIG_CONFIG_LABEL},{MIG_STATE_LABEL}", note="the MIG manager's log has the reason"
)
_ON_THE_NODE = Fix(("nvidia-smi",), "on the node; look for Xid lines in dmesg, then drain and reboot or replace it")


def wrong_model(context: NodeContext) -> Cause | None:
    pool = context.pool
    if pool is None or pool.gpu is None or pool.has_mixed_types:
        return None
    found = platforms_gpu_model(context.node.labels)
    if not found or not are_different_models(found, pool.gpu.model):
        return None
    note = "correct the pool's gpu, or which machines it holds; do not relabel them"
    fix = kubectl("get", "node", ALL_NODES, "-L", f"{INSTANCE_TYPE_LABEL},{GPU_PRODUCT_LABEL}", note=note)
    text = f"The GPUs are {model_name(found)}, and pool '{pool.name}' states {pool.gpu.model}."
    return Cause.of(Code.WRONG_GPU_MODEL, text, fix)


def mig_state(context: NodeContext) -> Cause | None:
    labels = context.node.labels
    state = labels.get(MIG_STATE_LABEL, "success")
    if state == "success":
        return None
    text = f"The MIG layout {labels.get(MIG_CONFIG_LABEL, '')} is in the state {state}."
    if state == "failed":
        return Cause.of(Code.MIG_CONFIG_FAILED, text, _SHOW_MIG)
    return Cause.of(Code.MIG_CONFIG_PENDING, text, _SHOW_MIG)


def none_allocatable(context: NodeContext) -> Cause | None:
    if context.node.gpus:
        return None
    if context.uses_dra:
        text = "The DRA driver lists no GPU in a ResourceSlice, and the cluster has no device plugin."
        fix = kubectl("get", "resourceslices", note="then read the driver's log, and see that it is set to serve GPUs")
        cause = Cause.of(Code.NO_ALLOCATABLE_GPUS, text, fix)
        return cause if context.survey.knows("resourceslices") else None
    fix = kubectl("describe", "node", A_NODE, note="then read the device plugin's log, and run nvidia-smi on the node")
    text = "No GPU is allocatable."
    if placed := context.pods(Component.DEVICE_PLUGIN):
        daemonset, pod = placed[0]
        if runtime := lacks_runtime_class(daemonset, context):
            return runtime
        fix = kubectl("-n", pod.namespace, "logs", pod.name, "--all-containers", note="says why it found no device")
        text = (
            f"DaemonSet {daemonset} runs but offers no GPU. Either the driver sees none, "
            "or the pod runs without NVIDIA's runtime: make that the default, or set runtimeClassName."
        )
    elif context.plugin_is_built_in:
        text = "The device plugin that comes with the node offers no GPU. Check that its image is an NVIDIA variant."
    return Cause.of(Code.NO_ALLOCATABLE_GPUS, text, fix, grace_seconds=MAY_BE_CATCHING_UP if placed else MAY_RECOVER)


def unhealthy(context: NodeContext) -> Cause | None:
    node = context.node
    if not node.unhealthy:
        return None
    text = f"The device plugin marks {node.unhealthy} of {node.gpus + node.unhealthy} devices as unhealthy."
    return Cause.of(Code.GPUS_UNHEALTHY, text, _ON_THE_NODE)


def wrong_count(context: NodeContext) -> Cause | None:
    if context.uses_dra and (has_mig(context) or not context.node.gpus):
        return None
    offered, physical, sharing = context.node.gpus, physical_gpus(context), stated_sharing(context)
    each = devices_per_gpu(sharing, context)
    if sharing is None:
        expected = (physical or 0) * each
        return _too_few(offered, expected, SHARE if each > 1 else "GPU") if offered < expected else None
    expected = (physical or max(1, offered // each)) * each
    # Where the GPU's model or memory is unknown, a MIG profile may give more than was reckoned.
    if offered == expected or (sharing.method == "mig" and offered >= (physical or 1) * each):
        return None
    if offered < expected and offered % each == 0 and offered != physical:
        return _too_few(offered, expected, MIG_SLICE if sharing.method == "mig" else SHARE)
    if sharing.method == "mig" and (cause := fault_of(context, Component.MIG_MANAGER) or _no_mig_manager(context)):
        return cause
    fix = kubectl("describe", "node", A_NODE, note="check the sharing settings of its device plugin")
    if placed := context.pods(Component.DEVICE_PLUGIN):
        fix = on_daemonset("rollout restart", placed[0][0], note="the plugin reads its sharing config only at start")
    wanted = expected if physical else f"a multiple of {each}"
    text = f"With {sharing.method} {sharing.value}, allocatable GPUs should be {wanted}, but are {offered}."
    return Cause.of(Code.SHARING_NOT_APPLIED, text, fix)


def _no_mig_manager(context: NodeContext) -> Cause | None:
    labels = context.node.labels
    if MIG_CONFIG_LABEL not in labels or MIG_STATE_LABEL in labels or context.selecting(Component.MIG_MANAGER):
        return None
    note = "it needs the GPU Operator with migManager.enabled, a mig.strategy other than none, and a GPU that has MIG"
    fix = kubectl("get", "node", ALL_NODES, "-L", "nvidia.com/mig.capable,nvidia.com/mig.strategy", note=note)
    text = f"The label {MIG_CONFIG_LABEL} asks for a layout, and no MIG manager runs here to apply it."
    return Cause.of(Code.SHARING_NOT_APPLIED, text, fix)


def unread_config_label(context: NodeContext) -> Cause | None:
    """A warning for a node that names a config of the plugin, whose sidecar alone reads that label."""
    labels, placed = context.node.labels, context.pods(Component.DEVICE_PLUGIN)
    if PLUGIN_CONFIG_LABEL not in labels or not placed:
        return None
    if stated_sharing(context) or devices_per_gpu(None, context) > 1 or has_mig(context):
        return None
    daemonset, physical = placed[0][0], physical_gpus(context)
    if daemonset.is_ours or len(daemonset.containers) > 1 or context.node.gpus > (physical or _MOST_GPUS):
        return None
    note = "name the ConfigMap in config.name of the plugin's chart, or in the GPU Operator's devicePlugin.config.name"
    text = f"The label {PLUGIN_CONFIG_LABEL} has no effect, as DaemonSet {daemonset} has no configs to choose from."
    return Cause.of(Code.SHARING_NOT_APPLIED, text, on_daemonset("describe", daemonset, note=note), is_error=False)


def too_many(context: NodeContext) -> Cause | None:
    if context.uses_dra or stated_sharing(context):
        return None
    labels, offered, pool = context.node.labels, context.node.gpus, context.pool
    stated = pool.gpu.count * devices_per_gpu(None, context) if pool and pool.gpu and not pool.has_mixed_types else 0
    if MIG_STATE_LABEL in labels and labels.get(MIG_CONFIG_LABEL, MIG_OFF) == MIG_OFF and shows_mig(labels):
        text = f"MIG is no longer asked for, and the node still offers {offered} slices."
        if MIG_CONFIG_LABEL in labels:
            return Cause.of(Code.MORE_GPUS_THAN_EXPECTED, text, _SHOW_MIG, is_error=True)
        fix = set_up(context.survey, "it turns MIG off, and asks before that stops a job")
        return Cause.of(Code.MORE_GPUS_THAN_EXPECTED, text, fix if context.survey.operator_is_ours else _SHOW_MIG)
    if not 0 < stated < offered or has_mig(context):
        return None
    fix = kubectl("describe", "node", A_NODE, note="correct the pool's gpu or sharing, or the plugin's settings")
    text = f"{offered} GPUs are allocatable, where {stated} are expected."
    return Cause.of(Code.MORE_GPUS_THAN_EXPECTED, text, fix)


def expected_gpus(context: NodeContext) -> int:
    """The devices that the node should offer, by its pool, its labels or its capacity. 0: nothing tells."""
    reckoned = (physical_gpus(context) or 0) * devices_per_gpu(stated_sharing(context), context)
    return reckoned or context.node.gpus + context.node.unhealthy


def stated_sharing(context: NodeContext) -> Sharing | None:
    return (context.pool and context.pool.sharing) or sharing_of(context.node.labels)


def _too_few(offered: int, expected: int, noun: str) -> Cause:
    text = f"Only {offered} of the expected {expected} {noun}s are allocatable."
    return Cause.of(Code.FEWER_GPUS_THAN_EXPECTED, text, _ON_THE_NODE)


def physical_gpus(context: NodeContext) -> int | None:
    if context.pool and context.pool.gpu:
        return context.pool.gpu.count
    # Under MIG, NVIDIA's label may count instances.
    keys = _CLOUDS_COUNT_LABELS if has_mig(context) else (*_CLOUDS_COUNT_LABELS, GPU_COUNT_LABEL)
    return next(filter(None, (_number(context, key) for key in keys)), None)


def has_mig(context: NodeContext) -> bool:
    node = context.node
    names = (*node.allocatable, node.labels.get(GPU_PRODUCT_LABEL, ""))
    return node.labels.get(MIG_CONFIG_LABEL, MIG_OFF) != MIG_OFF or "mig-" in " ".join(names).lower()


def _number(context: NodeContext, label: str) -> int:
    value = context.node.labels.get(label, "")
    return int(value) if value.isdecimal() else 0


def devices_per_gpu(sharing: Sharing | None, context: NodeContext) -> int:
    """The devices that sharing makes of one GPU.

    A MIG profile's count depends on the GPU's memory, which the node's labels know and the pool may not.
    """
    if sharing is None:
        replicas = _number(context, "nvidia.com/gpu.replicas")
        return replicas if replicas > 1 and not has_mig(context) else 1
    stated = [context.pool.gpu.model] if context.pool and context.pool.gpu else []
    model = next((name for name in (*models_for_mig(context.node.labels), *stated) if mig_profiles(name)), "")
    return devices_per_node(Gpu(model, 1), sharing)
