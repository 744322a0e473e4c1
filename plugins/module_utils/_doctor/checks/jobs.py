"""Users' GPU pods that fail on a node now, and whose fault that is. A program's own crash is no finding."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._core.errors import some
from ..._kube.components import Component
from ..clues import Clue, has_not_run, placed_clue, start_events
from ..codes import Code
from ..findings import A_NODE, Cause, Occurrence, kubectl
from ..known.fixes import OLDER_IMAGE
from ..known.model import Fault, Platform, Rank
from ..log_choice import RECENT_SECONDS, is_failing
from ..pod_records import OOM_KILLED
from ..snapshot import PlacedPod, seconds_of
from ..survey import NodeContext
from .pods import NO_HANDLER, missing_handler

_REJECTED = "UnexpectedAdmissionError"
_ABOUT_GPUS = re.compile(r"nvidia-c|nvidia\.com/|/dev/nvidia|libnvidia|\bcdi\b|\bnvml\b|dynamic resources", re.I)
_FINDS_NO_GPU = ("container_without_driver", "container_sees_no_gpu", "driver_insufficient", "driver_not_loaded")
_NEEDS_A_NEWER_DRIVER = (
    "compat_on_wrong_gpu",
    "driver_insufficient",
    "driver_too_old_for_image",
    "image_requires_newer_driver",
)
_NO_SUCH_GPU = ("gpu_id_unknown", "cdi_device_unknown")
# A device plugin names a GPU by its UUID or its index, so any other name is the pod's own.
_ODD_GPU_NAME = re.compile(r"(device error: |CDI devices \S+/gpu=)(?!GPU-|MIG-|all\b|\d|unknown device)")
_ON_THE_SIDE = re.compile(r"\b(INFO|DEBUG|WARNING)\b|Warning: |RayTaskError")  # it went on, or another node said it
_STILL_BROKEN_SECONDS = RECENT_SECONDS / 4  # after a pod has failed for good, and no other has tried


def failing(context: NodeContext) -> list[PlacedPod]:
    """The node's GPU pods that fail now, or have just failed."""
    snapshot = context.survey.snapshot
    return [
        pod
        for pod in context.survey.placed(context.node)
        if is_failing(pod, snapshot) or (pod.is_over and snapshot.is_within(RECENT_SECONDS, _failed_at(pod, context)))
    ]


def node_at_fault(context: NodeContext) -> Cause | None:
    """An error for a node on which GPU pods fail although its stack looks well."""
    found = [(pod, cause) for pod in failing(context) if (cause := _cause(pod, context)) and cause.is_error]
    return _naming(found[0][1], [pod for pod, cause in found if cause == found[0][1]]) if found else None


def warnings(contexts: Sequence[NodeContext]) -> Iterator[Occurrence]:
    """What is wrong with the pods on nodes that have no fault."""
    alike: dict[Cause, list[tuple[PlacedPod, NodeContext]]] = defaultdict(list)
    for context in contexts:
        own = {pod.key for pod in failing(context)}
        for pod in context.survey.placed(context.node):
            is_read = not pod.is_over and pod.key in context.survey.snapshot.logs
            if (is_read or pod.key in own) and (cause := _cause(pod, context)):
                alike[cause.as_warning()].append((pod, context))
    for cause, members in alike.items():
        named = _naming(cause, [pod for pod, _ in members])
        yield from (Occurrence(named, context.node.name, context.pool_names) for _, context in members)


def _naming(cause: Cause, pods: Sequence[PlacedPod]) -> Cause:
    detail = f"This concerns the pod {some(list(map(str, pods)), 3)}."
    return replace(cause, detail=detail, objects=tuple(f"Pod {pod}" for pod in pods))


def _cause(pod: PlacedPod, context: NodeContext) -> Cause | None:
    if (clue := _clue(pod, context)) is None:
        return None
    how = _how(pod, context)
    if clue.fault is Fault.POD:
        driver = _driver_of(context) if clue.name in _NEEDS_A_NEWER_DRIVER else ""
        return Cause.of(Code.GPU_POD_MISCONFIGURED, f"{how} {clue.text}{driver}", clue.fix, clue.quote)
    if pod.is_over and clue.code and _failed_at(pod, context) < seconds_of(context.node.state_since):
        return None  # before a reboot
    code = clue.code or Code.GPU_PODS_FAIL_ON_NODE
    # A program also logs what its peers on other nodes suffer, so only its plainest words condemn this one.
    is_plain = clue.rank is Rank.ROOT or (clue.rank is Rank.USUAL and (clue.is_kubelets or clue.code is not None))
    is_firsthand = clue.is_kubelets or not _ON_THE_SIDE.search(clue.quote)
    is_error = is_plain and is_firsthand and _still_holds(pod, clue, context)
    return Cause.of(code, f"{how} {clue.text}", clue.fix, clue.quote, is_error=is_error)


def _clue(pod: PlacedPod, context: NodeContext) -> Clue | None:
    clue = placed_clue(pod, context)
    if pod.stall and has_not_run(pod.stall):
        return _of_the_kubelet(pod, clue, context)
    if clue and not pod.asks and clue.name == "image_for_cpus":
        return None
    if clue is None:
        return _shown_by_its_end(pod) if pod.asks else None
    if clue.name in _FINDS_NO_GPU and (own := _why_it_finds_no_gpu(pod, clue, context)):
        return own
    return clue if clue.rank is not Rank.WAITING and (pod.is_for_gpus or clue.fault is Fault.POD) else None


def _its_own(pod: PlacedPod, text: str, change: str, quote: str = "") -> Clue:
    return Clue(text, kubectl("-n", pod.namespace, "describe", "pod", pod.name, note=change), quote, fault=Fault.POD)


def _shown_by_its_end(pod: PlacedPod) -> Clue | None:
    reason = pod.stall.reason if pod.stall and pod.stall.crashed else ""
    if reason == "Completed":
        change = "give it a command that keeps running, or run it as a Job or with restartPolicy: OnFailure"
        return _its_own(pod, "Its program ends without an error, and is started again and again.", change)
    if reason == OOM_KILLED and pod.has_memory_shm:
        text = "It is killed at its memory limit, which also counts its /dev/shm and what CUDA pins, but no GPU memory."
        return _its_own(pod, text, "raise its memory limit by the size of /dev/shm, or use fewer loader workers")
    return None


def _why_it_finds_no_gpu(pod: PlacedPod, clue: Clue, context: NodeContext) -> Clue | None:
    """The row lists all that can keep the driver from a container, and the pod's spec rules most of it out."""
    lacks_class = _runs_without_nvidia(pod, context)
    if not pod.asks or pod.fails_beside:
        who = f"Its container {pod.stall.container}" if pod.stall and pod.fails_beside else "It"
        change = "add nvidia.com/gpu: 1 to its limits" + (", and set runtimeClassName: nvidia" if lacks_class else "")
        text = f"{who} looks for a GPU, and asks for none."
        if context.runs_bottlerocket:
            text += " Bottlerocket ignores NVIDIA_VISIBLE_DEVICES in a pod that is not privileged."
            change += "; to share a GPU, turn on time-slicing in settings.kubelet-device-plugins.nvidia"
        return _its_own(pod, text, change, clue.quote)
    if lacks_class:
        change = "set runtimeClassName: nvidia in its spec, or make NVIDIA's runtime the node's default"
        text = "It names no RuntimeClass, and the node's default runtime gives a container no GPU."
        return _its_own(pod, text, change, clue.quote)
    if not _runs_with_nvidia(pod, context) or Platform.GKE in context.platform:
        return None
    if clue.name == "driver_insufficient":
        text = "The image's CUDA needs a newer driver than the node has."
        return replace(_its_own(pod, text, OLDER_IMAGE.note, clue.quote), name=clue.name)
    if clue.name != "container_without_driver":
        return None
    text = "It runs under NVIDIA's runtime, and still does not find the driver's libraries."
    change = (
        "set NVIDIA_DRIVER_CAPABILITIES=compute,utility, drop NVIDIA_VISIBLE_DEVICES, and use a recent image with "
        "glibc and ldconfig. If other images fail there too, the handler is not NVIDIA's runtime, or the toolkit "
        "does not accept the plugin's deviceListStrategy"
    )
    return _its_own(pod, text, change, clue.quote)


def _driver_of(context: NodeContext) -> str:
    """A sentence on the node's driver, by the labels of GPU Feature Discovery in their new and old form."""
    labels, prefix = context.node.labels, "nvidia.com/cuda."
    branch, major, minor = (
        labels.get(f"{prefix}{of}-version.{part}") or labels.get(f"{prefix}{of}.{part}")
        for of, part in (("driver", "major"), ("runtime", "major"), ("runtime", "minor"))
    )
    return f" That driver is {branch}, for CUDA up to {major}.{minor}." if branch and major else ""


def _runs_with_nvidia(pod: PlacedPod, context: NodeContext) -> bool:
    """By its RuntimeClass, or as the default of a cloud's node image, on which the plugin needs none either."""
    if pod.runtime_class:
        return pod.runtime_class.startswith("nvidia")
    is_needed = any(daemonset.runtime_class for daemonset, _ in context.pods(Component.DEVICE_PLUGIN))
    return bool(context.platform & (Platform.EKS | Platform.AKS | Platform.BOTTLEROCKET)) and not is_needed


def _runs_without_nvidia(pod: PlacedPod, context: NodeContext) -> bool:
    """Whether a pod that finds no GPU lacks the RuntimeClass that the plugin on its node needs too."""
    if pod.runtime_class:
        return False
    plugins = [daemonset for daemonset, _ in context.pods(Component.DEVICE_PLUGIN)]
    return any(each.runtime_class and (context.defaults_to_runc or not each.owner) for each in plugins)


def _of_the_kubelet(pod: PlacedPod, clue: Clue | None, context: NodeContext) -> Clue | None:
    """Why the pod was not started, if that has to do with GPUs. An image or a volume that is missing has not."""
    stall, events = pod.stall, start_events(pod, context.survey)
    messages = [*([stall.message] if stall else ()), *(event.message for event in events)]
    if stall is None or "Image" in stall.reason or stall.reason == "Evicted":
        return None
    if said := next((each for each in messages if NO_HANDLER.search(each) and "nvidia" in each), ""):
        why = missing_handler(context, is_crio="find runtime handler" in said)
        text = f"The container runtime lacks the handler of its RuntimeClass, {pod.runtime_class}. {why.text}".rstrip()
        return Clue(text, why.fix, said, code=Code.RUNTIME_HANDLER_MISSING)
    said = next(
        (each for each in messages if _ABOUT_GPUS.search(each) or (stall.reason == _REJECTED and "device" in each)), ""
    )
    if clue and clue.name == "container_without_driver":
        return _why_it_finds_no_gpu(pod, clue, context) or clue
    if not pod.is_for_gpus and not (said and clue):
        return None
    if clue and not pod.is_for_gpus and "nvidia-container-cli" in said:
        text = f"It asks for no GPU, and its image's NVIDIA_VISIBLE_DEVICES does. {clue.text}"
        note = f"{clue.fix.note}. A pod that needs no GPU can set NVIDIA_VISIBLE_DEVICES=void"
        return replace(clue, text=text, fix=replace(clue.fix, note=note))
    if clue and clue.name == "gpus_counted_twice" and not context.survey.free_gpus(context.node):
        text = "Other pods hold all of the node's GPUs, so it did not come through the scheduler."
        return _its_own(pod, text, "use a nodeSelector instead of nodeName", clue.quote)
    if clue and clue.name in _NO_SUCH_GPU and (pod.picks_gpus or _ODD_GPU_NAME.search(clue.quote)):
        note = "drop NVIDIA_VISIBLE_DEVICES and any cdi.k8s.io annotation, and ask for nvidia.com/gpu instead"
        text = "It names its GPUs itself, and the node or its CDI spec has none of that name."
        return _its_own(pod, text, note, clue.quote)
    if clue and (said or clue.code or clue.rank <= Rank.USUAL):
        return clue
    server = "DRA driver" if "dynamic resources" in said else "device plugin"
    note = f"if other GPU pods fail there too, restart the {server}'s pod on it and check its toolkit"
    return (
        Clue("Its devices could not be set up.", kubectl("describe", "node", A_NODE, note=note), said) if said else None
    )


def _how(pod: PlacedPod, context: NodeContext) -> str:
    if pod.stall and pod.stall.reason == _REJECTED:
        return f"The kubelet rejects a GPU pod with {_REJECTED}."
    if pod.stall and has_not_run(pod.stall):
        return "A GPU pod cannot start." if pod.is_for_gpus else "A pod cannot start under NVIDIA's runtime."
    return "A GPU pod crashes." if is_failing(pod, context.survey.snapshot) else "A running GPU pod logs a failure."


def _failed_at(pod: PlacedPod, context: NodeContext) -> float:
    return max([pod.failed_at, *(event.seen for event in start_events(pod, context.survey))])


def _still_holds(pod: PlacedPod, clue: Clue, context: NodeContext) -> bool:
    """Whether the failure shows that the node is broken now. A pod that has since started there speaks against it."""
    stall, snapshot = pod.stall, context.survey.snapshot
    if stall is None or not (pod.asks and (stall.crashed or stall.reason)):
        return False
    failed_at = _failed_at(pod, context)
    if 0 < failed_at < seconds_of(context.node.state_since):
        return False
    if (pod.is_over or stall.runs_again) and not snapshot.is_within(_STILL_BROKEN_SECONDS, failed_at):
        return False
    # A crash loop is new at each turn, and a program's words count for less than the kubelet's.
    since = failed_at if pod.is_over or clue.is_kubelets else pod.began
    others = context.survey.placed(context.node)
    return not any(each.asks and not each.stall and not each.restart and each.began > since for each in others)
