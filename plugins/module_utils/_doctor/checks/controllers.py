"""The Deployments on which the stack depends: the GPU Operator, and the master of Node Feature Discovery."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..clues import has_not_run, placed_clue, start_events
from ..codes import Code
from ..findings import Cause, kubectl
from ..log_choice import habitual_restart
from ..snapshot import PlacedPod, Role
from ..survey import ClusterSurvey

_DUTIES = {
    Role.OPERATOR: "The GPU Operator does not run, so it deploys and mends nothing",
    Role.LABELLER: "The master of Node Feature Discovery does not run, so no node gets its hardware labels",
}
# What follows when one of them is down.
FOLLOWING = (
    Code.CLUSTER_POLICY_NOT_READY,
    Code.NO_DEVICE_PLUGIN,
    Code.NO_GPU_NODES,
    Code.OPERATOR_DEPLOYS_NO_PLUGIN,
    Code.SELECTOR_MISMATCH,
)


def broken_controllers(survey: ClusterSurvey) -> Iterator[Cause]:
    for role, duty in _DUTIES.items():
        pods = [pod for pod in survey.snapshot.placed if pod.role is role and not pod.is_over]
        if not pods or not all(pod.stall for pod in pods):
            yield from _between_crashes(pods, survey)
            continue
        pod, stall = pods[0], pods[0].stall
        context = next((each for each in survey.contexts if each.node.name == pod.node), None)
        said = next((event.message for event in start_events(pod, survey)), "")
        if stall is None or context is None or not (stall.crashed or said or stall.message):
            continue
        clue = placed_clue(pod, context)
        text, note = f"{duty}: its pod {pod} crashes.", "see that its chart, its CRDs and its rights are of one version"
        if stall.reason == "OOMKilled":
            text, note = f"{duty}: its pod {pod} runs out of memory.", "raise its memory limit in the Helm values"
        elif has_not_run(stall):
            text, note = f"{duty}: its pod {pod} cannot start.", "supply what its events name"
        yield Cause.of(
            Code.POD_CRASHING if stall.crashed else Code.POD_CANNOT_START,
            f"{text} {clue.text}" if clue else text,
            clue.fix.on(pod.node) if clue else kubectl("-n", pod.namespace, "describe", "pod", pod.name, note=note),
            survey.snapshot.logs.get(pod.key) or said or stall.message,
            (f"Pod {pod}",),
            is_error=False,
            grace_seconds=None,
        )


def _between_crashes(pods: Sequence[PlacedPod], survey: ClusterSurvey) -> Iterator[Cause]:
    for pod in (each for each in pods if each.restart and survey.snapshot.has_workloads):
        context = next((each for each in survey.contexts if each.node.name == pod.node), None)
        if context and habitual_restart(pod, context.node, survey.snapshot) and (clue := placed_clue(pod, context)):
            text = f"The pod {pod} is ready now, and crashes again and again. {clue.text}"
            yield Cause.of(Code.POD_CRASHING, text, clue.fix.on(pod.node), clue.quote, (f"Pod {pod}",), is_error=False)
            return
