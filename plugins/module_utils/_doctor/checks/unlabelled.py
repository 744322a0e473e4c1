"""Nodes that show no GPU. They may have none, or the fault may be that nothing finds it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ..._kube.components import Component
from ..._model.platforms import INSTANCE_TYPE_LABEL, NFD_PREFIX, POOL_NAME_LABELS
from ..advice import edit
from ..codes import Code, Trait
from ..findings import Cause, Occurrence
from ..survey import ClusterSurvey, NodeContext
from . import counts, stack
from .explain import explained

_CLOUD_TYPE = re.compile(r"[a-z]+\d[\w-]*\.\w+|Standard_\w+|[a-z]\d\w?-[a-z]+-\d+")


def may_have_gpus(context: NodeContext) -> bool:
    """Whether nothing that would have seen a GPU has looked: no cloud, no Node Feature Discovery and no pool."""
    labels = context.node.labels
    if context.pools and all(pool.has_gpus is False for pool in context.pools):
        return False
    if _CLOUD_TYPE.fullmatch(labels.get(INSTANCE_TYPE_LABEL, "")):
        return False
    return not any(key in POOL_NAME_LABELS or key.startswith(NFD_PREFIX) for key in labels)


def blind_stack(survey: ClusterSurvey) -> Iterator[Occurrence]:
    """In a cluster that shows no GPU, the faults of the pods that should have found one."""
    for context in survey.contexts:
        is_judged = context.node.ready and (context.pools or not survey.pools) and may_have_gpus(context)
        if is_judged and (cause := _of_discovery(context) or _of_the_plugin(context)):
            cause = replace(cause, text=f"Nothing shows a GPU here. If there is one: {cause.text}", grace_seconds=None)
            yield Occurrence(cause, context.node.name)


def _of_discovery(context: NodeContext) -> Cause | None:
    cause = stack.fault_of(context, Component.NODE_FEATURE_DISCOVERY)
    return (
        cause if cause and cause.code is not Code.UNTOLERATED_TAINT and not cause.code.has(Trait.NORMAL_START) else None
    )


def _of_the_plugin(context: NodeContext) -> Cause | None:
    if not context.selecting(Component.DEVICE_PLUGIN):
        return None
    cause = stack.fault_of(context, Component.DEVICE_PLUGIN) or counts.none_allocatable(context)
    if cause is None or cause.code in (Code.UNTOLERATED_TAINT, Code.POD_MISSING):
        return None
    return explained(cause, context)


def on_cpu_node(context: NodeContext) -> Iterator[Cause]:
    for component in Component:
        if component not in (Component.NODE_FEATURE_DISCOVERY, Component.FABRIC):
            for daemonset, _ in context.pods(component):
                text = f"DaemonSet {daemonset} runs where nothing shows a GPU. It may crash there and fill the disk."
                note = "add a nodeSelector for a label that only the GPU pools set, such as nvidia.com/gpu.present"
                fix, quote = edit(daemonset, context.survey, note), ""
                if daemonset.owner and not context.survey.operator_is_ours:
                    step = "remove the node's nvidia.com/gpu.deploy labels, or with none, upgrade the GPU Operator"
                    fix = replace(fix, note=f"{fix.note}, so {step}")
                if component is Component.DEVICE_PLUGIN and may_have_gpus(context) and (own := _of_the_plugin(context)):
                    text, quote = f"{text} If there is a GPU, this is why it is not offered: {own.text}", own.quote
                    fix = replace(
                        fix, note=f"with no GPU there, {fix.note}; with one: {own.fix.line([context.node.name])}"
                    )
                yield Cause.of(Code.GPU_DAEMONSET_ON_CPU_NODES, text, fix, quote, (f"DaemonSet {daemonset}",))
