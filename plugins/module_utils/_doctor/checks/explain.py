"""Gives a node's fault its cause, where another pod on the node knows more than the one at which the chain broke."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._core.errors import some
from ..._kube.components import Component
from ..clues import Clue, best, clue_in, placed_clue, stack_clue
from ..codes import Code
from ..findings import A_NODE, Cause, Fix, kubectl
from ..known.model import Fault, Rank, Setting, Where
from ..log_choice import is_failing
from ..snapshot import DaemonSet, PlacedPod, Role
from ..survey import NodeContext
from . import signs

_OFFERING = (Component.DEVICE_PLUGIN, Component.DRA_DRIVER, Component.MPS_DAEMON, Component.DRIVER)
_VALIDATED = (Component.VALIDATOR, Component.DRIVER, Component.TOOLKIT)
# The components whose pods may know the cause of each fault.
_WITNESSES: dict[Code, Sequence[Component]] = {
    Code.DRIVER_NOT_READY: _VALIDATED,
    Code.TOOLKIT_NOT_READY: _VALIDATED,
    Code.CUDA_VALIDATION_FAILED: _VALIDATED,
    Code.PLUGIN_VALIDATION_FAILED: _VALIDATED,
    Code.MIG_CONFIG_FAILED: (Component.MIG_MANAGER,),
    Code.MIG_CONFIG_PENDING: (Component.MIG_MANAGER,),
    Code.NO_ALLOCATABLE_GPUS: _OFFERING,
    Code.PLUGIN_WITHOUT_NVIDIA_RUNTIME: _OFFERING,
    Code.GPUS_UNHEALTHY: _OFFERING,
    Code.FEWER_GPUS_THAN_EXPECTED: _OFFERING,
    Code.SHARING_NOT_APPLIED: _OFFERING,
}
_TESTS = (Code.CUDA_VALIDATION_FAILED, Code.PLUGIN_VALIDATION_FAILED)
_OF_COUNTS = (Code.GPUS_UNHEALTHY, Code.FEWER_GPUS_THAN_EXPECTED, Code.SHARING_NOT_APPLIED)
_NEED_IDLE_GPUS = (Code.MIG_CONFIG_FAILED, Code.DRIVER_UPGRADING, Code.DRIVER_UPGRADE_FAILED)
NO_LIBRARY = "no_library"


def witnessed(code: Code, context: NodeContext) -> Iterator[Clue | None]:
    """What the node's other pods say of a fault."""
    for pod in failing_tests(code, context):
        yield placed_clue(pod, context)
    for component in _WITNESSES.get(code, ()):
        for daemonset, own in context.pods(component):
            yield fitted(stack_clue(daemonset, own, context), daemonset, context)
    for pod in context.survey.placed(context.node) if code in _OF_COUNTS else ():
        if is_failing(pod, context.survey.snapshot) and (clue := placed_clue(pod, context)):
            yield clue if clue.fault is Fault.NODE else None


def failing_tests(code: Code, context: NodeContext) -> list[PlacedPod]:
    """The validator's test pods that do not pass, when the fault is that one has not."""
    return [pod for pod in context.survey.placed(context.node, Role.TEST) if pod.stall] if code in _TESTS else []


def fitted(clue: Clue | None, daemonset: DaemonSet, context: NodeContext) -> Clue | None:
    """A missing library is no matter of the RuntimeClass where NVIDIA's runtime is known to be in use."""
    if clue and clue.name == NO_LIBRARY and (clue.is_kubelets or daemonset.runtime_class.startswith("nvidia")):
        return replace(signs.no_driver_for_the_runtime(context), quote=clue.quote)
    return clue


def explained(cause: Cause, context: NodeContext) -> Cause:
    """A fault that is no pod's, with its cause if that is known. Its code stays, and so does a wait's patience."""
    code = cause.code
    if code in _NEED_IDLE_GPUS:
        cause = replace(cause, detail=holders(context))
    if code is Code.NODE_NOT_READY:
        clue = best([*_refusals_to_start(context), clue_in(cause.quote, Setting(Where.KUBELET, context.platform))])
    elif code in _WITNESSES and not any(each.startswith("Pod ") for each in cause.objects):
        shown = signs.offers_nothing(context) if code is Code.NO_ALLOCATABLE_GPUS else None
        clue = best([shown, *witnessed(code, context)])
    else:
        return cause
    if clue is None:
        return _with_the_log_read(cause, context)
    if code is Code.PLUGIN_WITHOUT_NVIDIA_RUNTIME:
        if clue.name == NO_LIBRARY or clue.rank > Rank.USUAL:
            return replace(cause, quote=clue.quote)
        cause = replace(cause, code=Code.NO_ALLOCATABLE_GPUS)
    lead = "No GPU is allocatable." if cause.code is Code.NO_ALLOCATABLE_GPUS else cause.text
    return replace(cause, text=f"{lead} {clue.text}", fix=clue.fix, quote=clue.quote or cause.quote)


def _refusals_to_start(context: NodeContext) -> Iterator[Clue]:
    """Why NVIDIA's runtime starts no pod on the node. As the default, it stops the network's pod too."""
    for pod in context.survey.placed(context.node):
        clue = placed_clue(pod, context) if not pod.is_for_gpus else None
        if clue and clue.is_kubelets and clue.fault is Fault.NODE and "nvidia" in clue.quote:
            yield clue


def _with_the_log_read(cause: Cause, context: NodeContext) -> Cause:
    """Quote the log to which the fix would send the user, and go on to the next step."""
    is_mig = cause.code is Code.MIG_CONFIG_FAILED
    if cause.code in (Code.NO_ALLOCATABLE_GPUS, Code.PLUGIN_WITHOUT_NVIDIA_RUNTIME):
        for _, pod in context.pods(Component.DEVICE_PLUGIN):
            if "Registered device plugin" in (said := context.survey.snapshot.logs.get(pod.key, "")):
                text = "The plugin found GPUs and registered, and the kubelet counts none, so it has lost the plugin."
                note = "if this lasts; it registers again, and running jobs keep their GPUs"
                fix = kubectl("-n", pod.namespace, "delete", "pod", pod.name, note=note)
                return replace(cause, code=Code.NO_ALLOCATABLE_GPUS, text=text, fix=fix, quote=said)
    if not is_mig and cause.code is not Code.NO_ALLOCATABLE_GPUS:
        return cause
    for daemonset, pod in context.pods(Component.MIG_MANAGER if is_mig else Component.DEVICE_PLUGIN):
        if line := context.survey.snapshot.logs.get(pod.key):
            if daemonset.runtime_class and not is_mig:
                cause = replace(cause, text=f"DaemonSet {daemonset} runs under NVIDIA's runtime, and offers no GPU.")
            return replace(cause, quote=line, fix=next_step(daemonset, context))
    return cause


def next_step(daemonset: DaemonSet, context: NodeContext) -> Fix:
    """Where to look when a component's log was read, and names no known cause."""
    if daemonset.component is Component.DRIVER:
        note = "on the node; with nothing there, the build fails, so try the newest driver.version of the branch"
        return Fix(("sudo", "journalctl", "--dmesg", "--grep=NVRM|nvidia"), note)
    if daemonset.component is Component.TOOLKIT:
        note = "check that toolkit.version supports this container runtime, and that toolkit.env has its paths"
        return kubectl("get", "node", A_NODE, "-o", "wide", note=note)
    if daemonset.component is Component.MIG_MANAGER:
        note = "on the node; the layout must use profiles that are listed here, and the GPUs must be idle"
        return Fix(("nvidia-smi", "mig", "-lgip"), note)
    image = signs.gpu_image_for(context)
    cure = f"replace the node with one that has {image}" if image else "mend the driver"
    return Fix(("nvidia-smi",), f"on the node; if it fails, {cure}, and if not, the settings of {daemonset}")


def holders(context: NodeContext) -> str:
    """Who uses the node's GPUs, as a sentence."""
    pods = [str(pod) for pod in context.survey.placed(context.node) if pod.asks and not pod.is_over]
    return f"On {context.node.name}, GPUs are held by {some(pods, 3)}." if pods else ""
