"""What the table of known causes makes of all that a pod has said: its log, its status and its events."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .._kube.pods import Stall
from .codes import Code
from .findings import Fix, kubectl
from .known.fixes import driver_setting
from .known.lookup import known_cause
from .known.model import Fault, Rank, Setting, Where
from .log_choice import placed_setting, stack_setting
from .pod_records import BEING_MADE, NEVER_RAN
from .records import SANDBOX_CHANGED, START_REASONS, UNHEALTHY
from .snapshot import DaemonPod, DaemonSet, Event, PlacedPod, PodKey
from .survey import ClusterSurvey, NodeContext


@dataclass(frozen=True)
class Clue:
    """Why something fails, and the fix."""

    text: str
    fix: Fix
    quote: str = ""
    rank: Rank = Rank.GENERAL
    code: Code | None = None
    fault: Fault = Fault.NODE
    name: str = ""  # of its row in the table
    is_kubelets: bool = False  # the kubelet or the runtime said it, and no program in the pod


def best(clues: Iterable[Clue | None]) -> Clue | None:
    """The first of the best rank."""
    return min(filter(None, clues), key=lambda clue: clue.rank, default=None)


def clue_in(text: str, setting: Setting, pod: PodKey = ("", ""), is_kubelets: bool = True) -> Clue | None:
    if not text or (found := known_cause(text, setting)) is None:
        return None
    row = found.row
    return Clue(found.cause, found.fix_for(*pod), found.line, row.rank, row.code, row.fault, row.name, is_kubelets)


def stack_clue(daemonset: DaemonSet, pod: DaemonPod, context: NodeContext) -> Clue | None:
    return best(_clues(pod, stack_setting(daemonset.component, pod, context.platform), context.survey))


def placed_clue(pod: PlacedPod, context: NodeContext) -> Clue | None:
    return best(_clues(pod, placed_setting(pod, context.survey.snapshot, context.platform), context.survey))


def _clues(pod: DaemonPod | PlacedPod, setting: Setting, survey: ClusterSurvey) -> Iterator[Clue | None]:
    stall = pod.stall
    if stall:
        yield clue_in(stall.message, setting, pod.key, has_not_run(stall))
        yield from (clue_in(event.message, setting, pod.key) for event in start_events(pod, survey))
    yield clue_in(survey.snapshot.logs.get(pod.key, ""), setting, pod.key, is_kubelets=False)
    if stall and stall.crashed and (isinstance(pod, DaemonPod) or pod.is_for_gpus):
        killed = (event for event in survey.events_of(pod.key) if event.reason == SANDBOX_CHANGED)
        yield from (clue_in(event.message, setting, pod.key) for event in killed)
    if stall and (isinstance(pod, DaemonPod) or pod.asks):
        yield _of_the_probe(pod, stall, setting, survey)


def _of_the_probe(pod: DaemonPod | PlacedPod, stall: Stall, setting: Setting, survey: ClusterSurvey) -> Clue | None:
    if (event := survey.latest_event(UNHEALTHY, "Pod", *pod.key)) is None:
        return None
    # The driver's probe runs nvidia-smi, which fails throughout a healthy build too, but never with these words.
    said = clue_in(event.message, setting, pod.key, is_kubelets=False) if Where.DRIVER in setting.where else None
    if said and said.name in ("driver_sees_no_gpu", "gpu_lost", "gpu_needs_reset", "gpu_does_not_answer"):
        return said
    if Where.DRIVER in setting.where and (stall.was_stopped or "timed out" in event.message):
        text = (
            "Its probe fails, most likely as the build or nvidia-smi takes longer on this node than the probe allows."
        )
        change = "raise timeoutSeconds and failureThreshold in driver.startupProbe"
        return Clue(text, driver_setting(change), event.message)
    if not stall.was_stopped:
        return None
    note = "give it a startupProbe that outlasts its start, or raise the probe's initialDelaySeconds and timeoutSeconds"
    fix = kubectl("-n", pod.namespace, "describe", "pod", pod.name, note=note)
    text = "The kubelet stops it as its probe fails, most likely because it starts or answers too slowly for that."
    return Clue(text, fix, event.message, fault=Fault.POD)


def has_not_run(stall: Stall) -> bool:
    """Whether the container is held up before its program starts."""
    return stall.reason in NEVER_RAN or (bool(stall.reason) and not stall.crashed)


def start_events(pod: DaemonPod | PlacedPod, survey: ClusterSurvey) -> list[Event]:
    """The events that may say why a pod does not start, the newest first. Those of a step that it has passed do not."""
    if pod.stall is None or not has_not_run(pod.stall):
        return []
    is_being_made = pod.stall.reason in BEING_MADE
    reasons = START_REASONS if is_being_made else ("Failed", "InspectFailed", "UnexpectedAdmissionError")
    began = pod.began if isinstance(pod, PlacedPod) else 0.0  # a StatefulSet uses a name again
    return [each for each in survey.events_of(pod.key) if each.reason in reasons and not 0 < each.seen < began]
