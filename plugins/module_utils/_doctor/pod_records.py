"""Pods reduced to a snapshot's records. Each reader gives None for a pod of no interest."""

from __future__ import annotations

import re
from dataclasses import replace

from .._core.inputs import Json
from .._core.memory import intern
from .._core.nested import dig
from .._kube.driver_upgrade import driver_digest, obstacles_of
from .._kube.gpus import asks_for_gpus, count_gpus, is_gpu_fraction
from .._kube.placement import required_terms
from .._kube.pods import Stall, condition_of, containers_of, devices_held, gpus_asked, owner_of, stall_of, uses_gpus
from .._kube.redact import quotable
from .known.ending import cause_of_the_end
from .known.lookup import telling_line
from .known.model import Setting
from .records import CDI_ANNOTATIONS, VISIBLE_DEVICES, placement_of
from .snapshot import DaemonPod, PendingPod, PlacedPod, Restart, Role, SmallShmPod, StuckJob, seconds_of

AnyPod = DaemonPod | PlacedPod | PendingPod | SmallShmPod

_RESTARTS_OF_A_CRASH_LOOP = 3
# The reasons of a container that the runtime could not start, which therefore has no log.
NEVER_RAN = ("StartError", "ContainerCannotRun", "RunContainerError", "CreateContainerError")
OOM_KILLED = "OOMKilled"
BEING_MADE = ("ContainerCreating", "PodInitializing")
# By the start of a pod's name, or a part of it that a Helm release's name may precede.
_ROLES = {
    Role.TEST: r"^nvidia-(?:cuda|device-plugin)-validator-",
    Role.LABELLER: r"node-feature-discovery-master|^nfd-master",
    Role.OPERATOR: r"^gpu-operator-\w+-\w+$",
    Role.AUTOSCALER: r"cluster-autoscaler|^karpenter-",
}
_ROLE = re.compile("|".join(f"(?P<{role.name}>{pattern})" for role, pattern in _ROLES.items()))


def read_daemon_pod(pod: Json) -> DaemonPod | None:
    metadata = pod["metadata"]
    owner = owner_of(metadata, "DaemonSet")
    if owner is None or metadata.get("deletionTimestamp"):
        return None
    status = pod.get("status") or {}
    ready = condition_of(status, "Ready")
    stall = None if ready.get("status") == "True" else stall_of(status, telling_line)
    # A pod in a crash loop is Ready for a moment at each restart, so that condition does not tell since when.
    is_looping = stall is not None and stall.crashed and _restarts(status) >= _RESTARTS_OF_A_CRASH_LOOP
    changed = None if is_looping else ready.get("lastTransitionTime")
    return DaemonPod(
        namespace=intern(metadata.get("namespace") or "default"),
        name=metadata["name"],
        daemonset=intern(owner["name"]),
        node=intern(pod["spec"].get("nodeName") or _target_node(pod["spec"])),
        template_generation=(metadata.get("labels") or {}).get("pod-template-generation", ""),
        stall=stall,
        state_since=intern(str(changed or metadata.get("creationTimestamp") or "")),
        crashed_at=_last_end(status) if stall else "",
        driver_digest=intern(driver_digest(pod["spec"])),
        restart=None if stall else _restart(pod),
    )


def read_placed_pod(pod: Json) -> PlacedPod | None:
    metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status") or {}
    containers = spec.get("containers")
    if not spec.get("nodeName") or not containers or status.get("phase") == "Succeeded":
        return None
    asks, stall = uses_gpus(pod), stall_of(status, telling_line)
    found = _ROLE.search(metadata["name"])
    role = Role[found.lastgroup or ""] if found and (found.lastgroup == Role.TEST.name or not asks) else Role.WORKLOAD
    if role is Role.WORKLOAD and not asks and not _may_need_gpus(pod, stall):
        return None
    if role is Role.WORKLOAD and stall and stall.crashed and stall.message and stall.reason not in NEVER_RAN:
        stall = stall_of(status, what_ended_it)
    asking = (each for each in containers if asks_for_gpus(dig(each, "resources", "limits")))
    container = next(asking, containers[0])
    began = seconds_of(status.get("startTime") or metadata.get("creationTimestamp"))
    is_leaving = bool(metadata.get("deletionTimestamp"))  # it holds its GPUs still, and its end is no failure
    return PlacedPod(
        namespace=intern(metadata.get("namespace") or "default"),
        name=metadata["name"],
        role=role,
        node=intern(spec["nodeName"]),
        container=intern(container.get("name", "")),
        image=intern(container.get("image", "")),
        asks=asks,
        devices=devices_held(pod),
        picks_gpus=stall is not None and _picks_gpus(pod),
        fails_beside=asks and stall is not None and _asks_for_none(pod, stall.container),
        has_memory_shm=stall is not None and _has_memory_shm(spec),
        runtime_class=intern(spec.get("runtimeClassName") or ""),
        stall=None if is_leaving else stall,
        restart=None if stall else _restart(pod),
        is_over=status.get("phase") == "Failed",
        began=began,
        failed_at=(seconds_of(_last_end(status)) or began) if stall else 0.0,
    )


def what_ended_it(last_words: str) -> str:
    """The line of a user's termination message that names a known cause. That message can be the end of a log."""
    found = cause_of_the_end(last_words, replace(Setting.of_workload(), has_failed=True))
    return found.line if found else ""


def _asks_for_none(pod: Json, name: str) -> bool:
    own = [each for each in containers_of(pod) if each.get("name") == name]
    return bool(own) and not pod["spec"].get("resourceClaims") and not asks_for_gpus(dig(own[0], "resources", "limits"))


def _has_memory_shm(spec: Json) -> bool:
    in_memory = {each.get("name") for each in spec.get("volumes") or () if dig(each, "emptyDir", "medium") == "Memory"}
    mounts = (mount for container in spec["containers"] for mount in container.get("volumeMounts") or ())
    return any(each["mountPath"].rstrip("/") == "/dev/shm" and each.get("name") in in_memory for each in mounts)


def _picks_gpus(pod: Json) -> bool:
    if any(each.get("name") == VISIBLE_DEVICES for one in containers_of(pod) for each in one.get("env") or ()):
        return True
    return any(key.startswith(CDI_ANNOTATIONS) for key in pod["metadata"].get("annotations") or ())


def _may_need_gpus(pod: Json, stall: Stall | None) -> bool:
    """Whether a pod that asks for no GPU still goes through NVIDIA's runtime, or may fail for want of a GPU."""
    # Where that runtime is the default and is broken, no pod starts, not even the network's.
    if stall and (stall.reason in BEING_MADE or (stall.reason in NEVER_RAN and "nvidia" in stall.message)):
        return True
    if owner_of(pod["metadata"], "DaemonSet"):
        return False
    if (pod["spec"].get("runtimeClassName") or "").startswith("nvidia"):
        return True
    return stall is not None and stall.crashed and stall.reason not in NEVER_RAN


def _restart(pod: Json) -> Restart | None:
    for each in (pod.get("status") or {}).get("containerStatuses") or ():
        if (last := each.get("lastState")) and (ended := last.get("terminated")) and ended.get("exitCode"):
            own = (one for one in pod["spec"].get("containers") or () if one.get("name") == each["name"])
            return Restart(
                container=each["name"],
                reason=ended.get("reason") or "",
                ended=seconds_of(ended.get("finishedAt")),
                count=each.get("restartCount") or 0,
                memory_limit=str(dig(next(own, {}), "resources", "limits", "memory") or ""),
            )
    return None


def _containers(status: Json) -> list[Json]:
    return [*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())]


def _restarts(status: Json) -> int:
    return max((each.get("restartCount") or 0 for each in _containers(status)), default=0)


def _last_end(status: Json) -> str:
    ends = (
        dig(each, key, "terminated", "finishedAt") for each in _containers(status) for key in ("state", "lastState")
    )
    return max(map(str, filter(None, ends)), default="")


def _target_node(spec: Json) -> str:
    """The node of a DaemonSet's pod that is not scheduled yet, which only its affinity names."""
    fields = (field for term in required_terms(spec) or () for field in term.get("matchFields") or ())
    return next((str(field["values"][0]) for field in fields if field.get("values")), "")


def read_pending_pod(pod: Json) -> PendingPod | None:
    metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status") or {}
    if spec.get("nodeName") or status.get("phase", "Pending") != "Pending" or spec.get("schedulingGates"):
        return None
    wants, references = gpus_asked(spec), spec.get("resourceClaims") or ()
    if not wants and not references:
        return None
    # An entry without a claim's name says that none was needed.
    made = {each["name"]: each.get("resourceClaimName") for each in status.get("resourceClaimStatuses") or ()}
    claims = (each.get("resourceClaimName") or made.get(each["name"]) for each in references)
    templates = (each.get("resourceClaimTemplateName") for each in references if each["name"] not in made)
    return PendingPod(
        namespace=metadata.get("namespace") or "default",
        name=metadata["name"],
        wants={name: amount for name, amount in wants.items() if not is_gpu_fraction(name)},
        claims=tuple(dict.fromkeys(filter(None, claims))),
        unused_templates=tuple(filter(None, templates)),
        placement=placement_of(spec),
        scheduler_says=quotable(condition_of(status, "PodScheduled").get("message")),
    )


def read_small_shm_pod(pod: Json) -> SmallShmPod | None:
    metadata, spec = pod["metadata"], pod["spec"]
    if spec.get("hostIPC") or (pod.get("status") or {}).get("phase") != "Running":
        return None
    for container in spec.get("containers") or ():
        if count_gpus((container.get("resources") or {}).get("limits")) > 1:
            paths = {mount["mountPath"].rstrip("/") for mount in container.get("volumeMounts") or ()}
            if not paths & {"/dev/shm", "/dev"}:
                return SmallShmPod(namespace=metadata.get("namespace") or "default", name=metadata["name"])
    return None


def read_stuck_job(pod: Json) -> StuckJob | None:
    metadata, found = pod["metadata"], tuple(obstacles_of(pod))
    node = pod["spec"]["nodeName"]
    return (
        StuckJob(namespace=metadata["namespace"], name=metadata["name"], node=node, obstacles=found) if found else None
    )


def read_workload_pod(pod: Json) -> tuple[AnyPod, ...] | None:
    return tuple(filter(None, (read_pending_pod(pod), read_placed_pod(pod), read_small_shm_pod(pod)))) or None


def read_any_pod(pod: Json) -> tuple[AnyPod, ...] | None:
    """The records of a pod in a namespace of the stack, where most are ready pods of its DaemonSets."""
    if (own := read_daemon_pod(pod)) is None:
        return read_workload_pod(pod)
    return (own, other) if own.stall and (other := read_placed_pod(pod)) else (own,)


def read_stack_pod(pod: Json) -> tuple[AnyPod, ...] | None:
    """The same, without users' pods."""
    if own := read_daemon_pod(pod):
        return (own,)
    other = read_placed_pod(pod)
    return (other,) if other and other.role is not Role.WORKLOAD else None
