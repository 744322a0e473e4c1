"""Why a DaemonSet's pod is not ready."""

from __future__ import annotations

import re
from dataclasses import replace

from ..._core.gpu_models import canonical_model
from ..._kube.components import Component
from ..._kube.pods import Stall
from ..._model.platforms import INSTANCE_TYPE_LABEL, PLATFORMS
from ..advice import on_daemonset, set_up
from ..clues import Clue, best, has_not_run, stack_clue, start_events
from ..codes import MAY_RECOVER, NEEDS_A_PERSON, WHILE_A_DRIVER_BUILDS, Code, Source
from ..findings import Cause, Fix, kubectl
from ..known.model import Rank
from ..pod_records import BEING_MADE, NEVER_RAN, OOM_KILLED
from ..snapshot import DaemonPod, DaemonSet, Layer, seconds_of
from ..survey import NodeContext
from . import signs
from .explain import NO_LIBRARY, failing_tests, fitted, holders, next_step, witnessed

CONFIGURE_RUNTIME = Fix(
    ("sudo", "nvidia-ctk", "runtime", "configure", "--runtime=containerd"),
    "on each node, then restart containerd; k3s and RKE2 need only the toolkit and a restart",
)
_CONFIGURE_CRIO = Fix(
    ("sudo", "nvidia-ctk", "runtime", "configure", "--runtime=crio"),
    "on each node; the file that it writes must be in /etc/crio/crio.conf.d. Then restart CRI-O",
)

_PULL_REASONS = {"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}
_NO_SUCH_IMAGE = re.compile(r": not found|manifest unknown|no match for platform", re.I)
_PULL_DENIED = re.compile(r"unauthorized|denied|forbidden", re.I)
# The kubelet repeats an event at least every five minutes while its cause lasts.
_EVENT_REPEAT_SECONDS = 330
_LONGEST_USUAL_WAIT = 300.0
_LONGEST_START = 1200.0
NO_HANDLER = re.compile(r'no runtime for \\?"([^"\\]+)\\?" is configured|failed to find runtime handler (\S+)')
_CRASH_CODES: dict[Layer, Code] = {
    Component.DRIVER: Code.DRIVER_CRASHING,
    Component.TOOLKIT: Code.TOOLKIT_CRASHING,
    Component.DEVICE_PLUGIN: Code.DEVICE_PLUGIN_CRASHING,
}
# By a word in the name of an init container, in the GPU Operator's pods and in a cloud's own plugin.
_LAYERS = (
    ("driver-validation", Code.DRIVER_NOT_READY, "a working driver"),
    ("driver-installer", Code.DRIVER_NOT_READY, "a working driver"),
    ("toolkit-validation", Code.TOOLKIT_NOT_READY, "a working container toolkit"),
    ("cuda-validation", Code.CUDA_VALIDATION_FAILED, "a CUDA test to pass"),
    ("plugin-validation", Code.PLUGIN_VALIDATION_FAILED, "a test pod to get a GPU"),
)


def stalled_pod(daemonset: DaemonSet, pod: DaemonPod, stall: Stall, context: NodeContext) -> Cause:
    events = start_events(pod, context.survey)
    said = events[0].message if events and stall.reason not in NEVER_RAN else ""
    stall = replace(stall, message=context.survey.snapshot.logs.get(pod.key) or said or stall.message)
    clue = fitted(stack_clue(daemonset, pod, context), daemonset, context)
    cause = (
        _unschedulable(daemonset, pod, stall)
        or _image_pull(daemonset, pod, stall, clue, context)
        or _lone_h100(daemonset, stall, clue, context)
        or (lacks_runtime_class(daemonset, context) if clue and clue.name == NO_LIBRARY and not stall.is_init else None)
        or _with_cause(daemonset, pod, stall, clue, context)
    )
    # The driver's first step unloads the modules, which fails while they are in use.
    detail = holders(context) if "driver-manager" in stall.container and stall.crashed else cause.detail
    objects = (f"DaemonSet {daemonset}", f"Pod {pod}")
    return replace(cause, quote=cause.quote or stall.message, objects=objects, detail=detail)


def _with_cause(daemonset: DaemonSet, pod: DaemonPod, stall: Stall, own: Clue | None, context: NodeContext) -> Cause:
    """How the pod fails, and why, by the best of its own words, the objects and the other pods on its node."""
    cause = (
        _cannot_start(daemonset, pod, stall, context)
        or _waits_for_layer(daemonset, pod, stall, context)
        or _crashing(daemonset, pod, stall, context)
        or Cause.of(
            Code.POD_STARTING,
            f"The pod of DaemonSet {daemonset} is not ready yet.",
            next_step(daemonset, context)
            if is_overdue(pod, context) and pod.key in context.survey.snapshot.logs
            else _describe(pod, "read its events if this lasts"),
        )
    )
    shown = signs.shown_by_objects(daemonset, stall, context)
    # Its own words come before a guess from the objects, but for a missing library, whose reason only they show.
    first = [shown, own] if own and own.name == NO_LIBRARY else [own, shown]
    clue = best([*first, *witnessed(cause.code, context)])
    is_settled = stall.reason == OOM_KILLED or cause.code is Code.RUNTIME_HANDLER_MISSING
    if clue is None or (is_settled and clue.rank is not Rank.ROOT):
        return cause
    has_failed = stall.crashed or cause.code is Code.POD_CANNOT_START
    cause = replace(cause, fix=clue.fix, quote=clue.quote or cause.quote)
    is_new = context.survey.snapshot.is_within(_LONGEST_USUAL_WAIT, since := seconds_of(pod.state_since)) and since
    if not has_failed and is_new and clue.rank >= Rank.GENERAL:
        return replace(cause, text=f"{cause.text} If this lasts: {clue.text}")
    if clue.code:
        # Even a cause that someone has just mended shows until the kubelet's next try.
        is_sure = has_failed or (clue is own and "validator" in pod.daemonset and clue.rank <= Rank.USUAL)
        grace_seconds = clue.code.row.grace_seconds if is_sure and not _builds_again(daemonset, stall) else None
        if clue.code.row.source is not Source.LOG:
            grace_seconds = cause.grace_seconds
        text = f"DaemonSet {daemonset} fails in {stall.container or 'its pod'}. {clue.text}"
        return replace(cause, code=clue.code, text=text, grace_seconds=grace_seconds)
    if cause.code is Code.POD_STARTING:
        text = f"The pod of DaemonSet {daemonset} is held up in {stall.container or 'its start'}."
        cause = replace(cause, code=Code.POD_CANNOT_START, text=text)
    return replace(cause, text=f"{cause.text} {clue.text}")


def is_overdue(pod: DaemonPod, context: NodeContext) -> bool:
    """Whether a pod has been unready for longer than any start takes."""
    return not context.survey.snapshot.is_within(_LONGEST_START, seconds_of(pod.state_since))


def lacks_runtime_class(daemonset: DaemonSet, context: NodeContext) -> Cause | None:
    """The cause for a plugin without a RuntimeClass, where NVIDIA's runtime is known not to be the default."""
    if daemonset.runtime_class or daemonset.component is not Component.DEVICE_PLUGIN or not context.defaults_to_runc:
        return None
    patch = '{"spec":{"template":{"spec":{"runtimeClassName":"nvidia"}}}}'
    note = "with Helm, set runtimeClassName=nvidia instead; the host needs a driver and the toolkit"
    fix = on_daemonset("patch", daemonset, "-p", patch, note=note)
    if daemonset.is_ours:
        fix = set_up(context.survey, "it names the RuntimeClass; the host needs a driver and the toolkit")
    elif str(daemonset) in context.survey.serving:
        note = "set runtimeClassName=nvidia only if the nodes on which it works now have that handler too"
        fix = on_daemonset("describe", daemonset, note=note)
    return Cause.of(
        Code.PLUGIN_WITHOUT_NVIDIA_RUNTIME,
        f"DaemonSet {daemonset} names no RuntimeClass, so it runs under the default runtime and finds no GPU.",
        fix,
        objects=(f"DaemonSet {daemonset}",),
    )


def _unschedulable(daemonset: DaemonSet, pod: DaemonPod, stall: Stall) -> Cause | None:
    if stall.container or not stall.reason:
        return None
    fix = _describe(pod, "free what it lacks, or give it the priority class system-node-critical")
    text = f"There is no room for the pod of DaemonSet {daemonset} ({stall.reason})."
    return Cause.of(Code.POD_UNSCHEDULABLE, text, fix)


def pull_grace_seconds(stall: Stall) -> float | None:
    """How long to bear a failed pull. None: no pull has failed."""
    if stall.reason not in _PULL_REASONS:
        return None
    if stall.reason in ("InvalidImageName", "ErrImageNeverPull") or _NO_SUCH_IMAGE.search(stall.message):
        return NEEDS_A_PERSON
    # A slow or throttled pull fails a few times and then succeeds, and a new node's rights take time to arrive.
    return MAY_RECOVER if _PULL_DENIED.search(stall.message) else WHILE_A_DRIVER_BUILDS


def _image_pull(
    daemonset: DaemonSet, pod: DaemonPod, stall: Stall, clue: Clue | None, context: NodeContext
) -> Cause | None:
    if (grace_seconds := pull_grace_seconds(stall)) is None:
        return None
    if daemonset.component is Component.DRIVER and _NO_SUCH_IMAGE.search(stall.message) and "/driver" in stall.image:
        clue = signs.no_driver_image(stall, context)
    text = f"DaemonSet {daemonset} cannot pull the image {stall.image}. {clue.text if clue else ''}"
    fix = _describe(pod, "check the image's name and tag, the pull secret, and the node's route to the registry")
    return Cause.of(Code.IMAGE_PULL_FAILED, text.rstrip(), clue.fix if clue else fix, grace_seconds=grace_seconds)


def _cannot_start(daemonset: DaemonSet, pod: DaemonPod, stall: Stall, context: NodeContext) -> Cause | None:
    if not has_not_run(stall) or not stall.message or not stall.container:
        return None
    grace_seconds: float | None = WHILE_A_DRIVER_BUILDS if daemonset.owner else MAY_RECOVER
    if stall.reason in BEING_MADE and (events := start_events(pod, context.survey)):
        # A pod that got past this, and now pulls a large image, looks the same.
        is_old = (context.survey.snapshot.taken or 0) - events[0].seen > _EVENT_REPEAT_SECONDS
        grace_seconds = None if is_old else grace_seconds
    if found := NO_HANDLER.search(stall.message):
        text = f"The container runtime has no handler '{found[1] or found[2]}', which DaemonSet {daemonset} needs."
        clue = missing_handler(context, is_crio=bool(found[2]))
        return Cause.of(
            Code.RUNTIME_HANDLER_MISSING, f"{text} {clue.text}".rstrip(), clue.fix, grace_seconds=grace_seconds
        )
    if stall.crashed:
        return None
    text = f"The kubelet cannot start the pod of DaemonSet {daemonset}."
    fix = _describe(pod, "supply what its events name")
    return Cause.of(Code.POD_CANNOT_START, text, fix, grace_seconds=grace_seconds)


def missing_handler(context: NodeContext, is_crio: bool = False) -> Clue:
    """Why the container runtime lacks NVIDIA's handler."""
    if not context.pods(Component.TOOLKIT):
        return signs.no_toolkit(context) or Clue("", _CONFIGURE_CRIO if is_crio else CONFIGURE_RUNTIME)
    note = (
        "on the node; if it shows nothing, aim CONTAINERD_CONFIG and CONTAINERD_SOCKET in toolkit.env at the "
        "containerd that the kubelet uses, see that its config imports conf.d, and restart the toolkit's pod"
    )
    text = "The toolkit's pod runs, so the runtime has not loaded the config that it wrote."
    return signs.containerd_elsewhere(context) or Clue(text, Fix(("sh", "-c", "sudo crictl info | grep nvidia"), note))


def _lone_h100(daemonset: DaemonSet, stall: Stall, clue: Clue | None, context: NodeContext) -> Cause | None:
    is_explained = clue is not None and clue.rank <= Rank.USUAL and clue.code is not Code.KERNEL_MODULE_REFUSED
    if daemonset.component is not Component.DRIVER or not stall.crashed or is_explained:
        return None
    if not _has_one_h100(context):
        return None
    option = "--from-literal=nvidia.conf=options nvidia NVreg_NvLinkDisable=1"
    note = "then set driver.kernelModuleConfig.name to it, but never for nodes with several GPUs"
    return Cause.of(
        Code.NVLINK_WITHOUT_PEER,
        f"DaemonSet {daemonset} keeps crashing on a lone H100, most likely as its NVLink has no peer. "
        "The module option NVreg_NvLinkDisable=1 cures that.",
        kubectl("-n", daemonset.namespace, "create", "configmap", "nvidia-kernel-config", option, note=note),
        grace_seconds=_crash_grace_seconds(daemonset, stall),
    )


def _has_one_h100(context: NodeContext) -> bool:
    if (gpu := context.pool.gpu if context.pool else None) and (canonical_model(gpu.model), gpu.count) == ("h100", 1):
        return True
    patterns = filter(None, (platform.lone_h100_instance_types for platform in PLATFORMS))
    return any(re.fullmatch(pattern, context.node.labels.get(INSTANCE_TYPE_LABEL, "")) for pattern in patterns)


def _waits_for_layer(daemonset: DaemonSet, pod: DaemonPod, stall: Stall, context: NodeContext) -> Cause | None:
    for word, code, need in _LAYERS if stall.is_init else ():
        if word in stall.container:
            logs = context.survey.snapshot.logs
            said = (logs.get(each.key) or each.stall.message for each in failing_tests(code, context) if each.stall)
            cause = Cause.of(
                code,
                f"DaemonSet {daemonset} waits in {stall.container} for {need}.{_hint(stall)}",
                _look_further(daemonset, pod, stall, context),
                next(said, ""),
                grace_seconds=WHILE_A_DRIVER_BUILDS if stall.crashed else None,
            )
            return replace(cause, detail=holders(context)) if code is Code.PLUGIN_VALIDATION_FAILED else cause
    return None


def _crashing(daemonset: DaemonSet, pod: DaemonPod, stall: Stall, context: NodeContext) -> Cause | None:
    if not stall.crashed:
        return None
    how = "cannot be started by the runtime" if stall.reason in NEVER_RAN else "keeps crashing"
    return Cause.of(
        _CRASH_CODES.get(daemonset.component, Code.POD_CRASHING),
        f"Container {stall.container} of DaemonSet {daemonset} {how}.{_hint(stall)}",
        _look_further(daemonset, pod, stall, context),
        grace_seconds=_crash_grace_seconds(daemonset, stall),
    )


def _crash_grace_seconds(daemonset: DaemonSet, stall: Stall) -> float:
    awaits_a_build = daemonset.owner or daemonset.component in (Component.DRIVER, Component.TOOLKIT)
    return WHILE_A_DRIVER_BUILDS if awaits_a_build and stall.reason != OOM_KILLED else MAY_RECOVER


def _builds_again(daemonset: DaemonSet, stall: Stall) -> bool:
    """Whether the driver's pod is trying again, so that its last words are those of the try before."""
    return daemonset.component is Component.DRIVER and stall.runs_again


def _hint(stall: Stall) -> str:
    return " It runs out of memory: raise its limit." if stall.reason == OOM_KILLED else ""


def _describe(pod: DaemonPod, note: str) -> Fix:
    return kubectl("-n", pod.namespace, "describe", "pod", pod.name, note=note)


def _look_further(daemonset: DaemonSet, pod: DaemonPod, stall: Stall, context: NodeContext) -> Fix:
    """The next step while no cause is known. That is the log only if there is one, and it was not read."""
    if stall.reason == OOM_KILLED:
        return more_memory(daemonset, context)
    if has_not_run(stall):
        return _describe(pod, "it never ran, so it has no log; its events name what the runtime refuses")
    if pod.key in context.survey.snapshot.logs:
        return next_step(daemonset, context)
    return kubectl("-n", pod.namespace, "logs", pod.name, "-c", stall.container, note="look for its first error")


def more_memory(daemonset: DaemonSet, context: NodeContext) -> Fix:
    values = "the component's resources.limits.memory"
    note = signs.operator_values(context, values) if daemonset.owner else f"raise {values} where it was installed"
    return on_daemonset("describe", daemonset, note=f"{note}; try twice the present limit")
