"""Questions about a pod: who owns it, which GPUs it asks for, and why it is not ready."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from .._core.inputs import Json
from .components import Component, component_of
from .gpus import asks_for_gpus, gpu_resources, is_gpu_fraction
from .redact import quotable


def owner_of(metadata: Json, *kinds: str) -> Json | None:
    """The object's first owner of one of these kinds."""
    # This and the next run for every pod, where a plain loop takes a third of a generator's time.
    owners: list[Json] = metadata.get("ownerReferences") or []
    for owner in owners:
        if owner.get("kind") in kinds:
            return owner
    return None


def condition_of(status: Json, kind: str) -> Json:
    """A pod's or a node's condition of this type, which is empty when it has none."""
    conditions: list[Json] = status.get("conditions") or []
    for condition in conditions:
        if condition.get("type") == kind:
            return condition
    return {}


def containers_of(pod: Json) -> list[Json]:
    spec = pod.get("spec", {})
    return [*(spec.get("initContainers") or ()), *(spec.get("containers") or ())]


def uses_gpus(pod: Json) -> bool:
    """Whether a pod asks for GPUs, or for a share of one. A resource claim counts too, since it may be for one."""
    limits = ((container.get("resources") or {}).get("limits") for container in containers_of(pod))
    return bool(pod.get("spec", {}).get("resourceClaims")) or any(map(asks_for_gpus, limits))


def devices_held(pod: Json) -> int:
    """The whole, shared or MIG devices that a pod asks for. Amounts of a GPU's memory or cores are left out."""
    return sum(amount for name, amount in gpus_asked(pod["spec"]).items() if not is_gpu_fraction(name))


def is_tied_to_node(pod: Json) -> bool:
    """Whether a pod is a DaemonSet's or a static one, and so comes and goes with its node."""
    is_static = "kubernetes.io/config.mirror" in (pod["metadata"].get("annotations") or {})
    return is_static or owner_of(pod["metadata"], "DaemonSet") is not None


def component_of_pod(pod: Json) -> Component | None:
    """The component of a GPU stack that a DaemonSet's pod runs."""
    owner = owner_of(pod["metadata"], "DaemonSet")
    return component_of({"metadata": owner, "spec": {"template": pod}}) if owner else None


def gpus_asked(spec: Json) -> dict[str, int]:
    """The devices that the scheduler reserves for a pod, by resource name.

    A sidecar runs beside the containers, and any other init container before them.
    """
    if len(containers := spec.get("containers") or []) == 1 and not spec.get("initContainers"):
        return gpu_resources((containers[0].get("resources") or {}).get("limits"))  # most pods need no sums
    together: Counter[str] = Counter()
    before: Counter[str] = Counter()
    for key in ("containers", "initContainers"):
        for container in spec.get(key) or ():
            asked = Counter(gpu_resources((container.get("resources") or {}).get("limits")))
            if key == "containers" or container.get("restartPolicy") == "Always":
                together += asked
            else:
                before |= asked
    return dict(together | before)


@dataclass(frozen=True, slots=True, kw_only=True)
class Stall:
    """The first container that keeps a pod from being ready."""

    container: str = ""
    is_init: bool = False
    image: str = ""
    reason: str = ""
    message: str = ""
    crashed: bool = False
    runs_again: bool = False  # after a crash
    was_stopped: bool = False  # it ended as a program does that is told to


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def stall_of(status: Json, last_words: Callable[[str], str] = _last_line) -> Stall | None:
    """Why a pod is not ready, or None when it is. `last_words` picks the line to quote of a termination message."""
    if str(condition_of(status, "Ready").get("status")) == "True":
        return None
    if str((scheduled := condition_of(status, "PodScheduled")).get("status")) == "False":
        return Stall(reason="Unschedulable", message=quotable(scheduled.get("message")))
    if status.get("reason"):  # the kubelet refused or evicted it
        return Stall(reason=status["reason"], message=quotable(status.get("message")))
    for is_init, key in ((True, "initContainerStatuses"), (False, "containerStatuses")):
        unready = [
            _container_stall(each, is_init, last_words) for each in status.get(key) or () if not _is_done(each, is_init)
        ]
        if unready:
            return unready[0] if is_init else max(unready, key=lambda stall: (stall.crashed, bool(stall.message)))
    return Stall()


def _is_done(container: Json, is_init: bool) -> bool:
    ended = (container.get("state") or {}).get("terminated") or {}
    return bool(container.get("ready")) or (is_init and ended.get("exitCode") == 0)


def _container_stall(container: Json, is_init: bool, last_words: Callable[[str], str]) -> Stall:
    state = container.get("state") or {}
    waiting = state.get("waiting") or {}
    reason = waiting.get("reason") or ""
    ended = state.get("terminated") or (container.get("lastState") or {}).get("terminated") or {}
    # Between two crashes a container runs for a moment, which is still the same trouble.
    crashed = reason == "CrashLoopBackOff" or (not reason and bool(ended.get("exitCode")))
    source = ended if crashed else waiting
    said = str(source.get("message") or "")
    return Stall(
        container=container["name"],
        is_init=is_init,
        image=container.get("image") or "",
        reason=source.get("reason") or "",
        message=quotable(last_words(said) if crashed else said),
        crashed=crashed,
        runs_again=crashed and "running" in state,
        was_stopped=crashed and ended.get("exitCode", 0) in (0, 137, 143) and ended.get("reason") != "OOMKilled",
    )
