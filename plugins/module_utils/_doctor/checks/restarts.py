"""Pods of the stack that look well between two crashes."""

from __future__ import annotations

from collections.abc import Iterator

from ..._kube.components import Component
from ..._kube.redact import quotable
from ..clues import clue_in
from ..codes import Code
from ..findings import Cause, Occurrence, kubectl
from ..log_choice import habitual_restart, restart_setting
from ..pod_records import OOM_KILLED
from ..snapshot import DaemonPod, DaemonSet
from ..survey import ClusterSurvey, NodeContext
from .explain import next_step
from .pods import more_memory

_A_DAY = 86400.0


def between_crashes(survey: ClusterSurvey) -> Iterator[Occurrence]:
    restarted = {pod.node for pod in survey.snapshot.pods if pod.restart}
    for context in (each for each in survey.contexts if each.node.name in restarted):
        for daemonset, pod in (placed for component in Component for placed in context.pods(component)):
            if cause := _killed_for_memory(daemonset, pod, context) or _crashes_often(daemonset, pod, context):
                yield Occurrence(cause, context.node.name, context.pool_names)


def _killed_for_memory(daemonset: DaemonSet, pod: DaemonPod, context: NodeContext) -> Cause | None:
    last = pod.restart
    if last is None or last.reason != OOM_KILLED or not context.survey.snapshot.is_within(_A_DAY, last.ended):
        return None
    limit = f" at its limit of {quotable(last.memory_limit)}" if last.memory_limit else ""
    text = f"Container {last.container} of DaemonSet {daemonset} ran out of memory{limit}, and restarted."
    objects = (f"DaemonSet {daemonset}", f"Pod {pod}")
    return Cause.of(Code.POD_OUT_OF_MEMORY, text, more_memory(daemonset, context), objects=objects)


def _crashes_often(daemonset: DaemonSet, pod: DaemonPod, context: NodeContext) -> Cause | None:
    snapshot = context.survey.snapshot
    if not (snapshot.has_workloads and context.node.gpus and (last := habitual_restart(pod, context.node, snapshot))):
        return None
    line = snapshot.logs.get(pod.key, "")
    clue = clue_in(line, restart_setting(daemonset.component, last, context.platform), pod.key)
    text = f"Container {last.container} of DaemonSet {daemonset} is ready now, and crashes again and again."
    fix = kubectl("-n", pod.namespace, "logs", pod.name, "-c", last.container, "--previous", note="says why")
    return Cause.of(
        Code.POD_CRASHING,
        f"{text} {clue.text}" if clue else text,
        clue.fix if clue else next_step(daemonset, context) if line else fix,
        line,
        (f"DaemonSet {daemonset}", f"Pod {pod}"),
        is_error=False,
    )
