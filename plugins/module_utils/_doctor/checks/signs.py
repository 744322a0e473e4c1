"""Causes that the objects show by themselves, also where no log can be read."""

from __future__ import annotations

import posixpath
import re

from ..._core.runtimes import runtime_of_node
from ..._kube.components import Component
from ..._kube.pods import Stall
from ..._model.platforms import CCE, GKE, GKE_DRIVER_LABEL, GPU_PRODUCT_LABEL, NFD_PREFIX
from ..clues import Clue, has_not_run
from ..findings import A_NODE, Fix, kubectl, once_idle
from ..known.fixes import toolkit_settings
from ..known.model import Platform, Rank
from ..snapshot import DaemonSet
from ..survey import NodeContext

_OSTREE_LABEL = f"{NFD_PREFIX}system-os_release.OSTREE_VERSION"
_KERNEL_LABEL = f"{NFD_PREFIX}kernel-version.full"
_HAS_DRIVER_IMAGES = re.compile(r"-(ubuntu\d\d\.04|rhel|rhcos|rocky)")
_GPU_IMAGES = {
    Platform.BOTTLEROCKET: "an NVIDIA variant of Bottlerocket",
    Platform.EKS: "an NVIDIA variant of the AMI, such as AL2023_x86_64_NVIDIA",
    Platform.AKS: "a node image with the driver, which a pool made with --gpu-driver none lacks",
}


def operator_values(context: NodeContext, values: str) -> str:
    """Where the GPU Operator's values are set."""
    place = "nvidia_gpu_stack_operator_values" if context.survey.operator_is_ours else "the GPU Operator's Helm values"
    return f"set {values} in {place}"


def shown_by_objects(daemonset: DaemonSet, stall: Stall, context: NodeContext) -> Clue | None:
    """Why a pod of the stack is not ready, going by its node and the DaemonSets around it."""
    return _of_the_component(daemonset, stall, context) or _stopped_from_outside(daemonset, stall)


def _of_the_component(daemonset: DaemonSet, stall: Stall, context: NodeContext) -> Clue | None:
    if CCE.pool_label in context.node.labels and "driver-installer" in stall.container and not has_not_run(stall):
        return _cce_downloads_the_driver(daemonset)
    if daemonset.component is Component.DRIVER and stall.crashed:
        return stale_labels(context) or (None if stall.message else _driver_in_use(stall, context))
    if daemonset.component is Component.TOOLKIT and stall.crashed and not stall.is_init:
        return _stopped_by_its_restart(stall, context) or containerd_elsewhere(context)
    if "driver-installer" in stall.container:
        return _gke_installs_no_driver(context)
    if "driver-validation" in stall.container and not has_not_run(stall):
        return _no_driver_to_validate(context)
    if "plugin-validation" in stall.container and context.node.gpus and not context.survey.free_gpus(context.node):
        values = operator_values(context, "WITH_WORKLOAD=false under validator.plugin.env")
        fix = kubectl("get", "clusterpolicy", "-o", "jsonpath={..validator}", note=f"wait for a free GPU, or {values}")
        return Clue("Its test pod needs a GPU, and jobs hold all of them.", fix, rank=Rank.USUAL)
    if daemonset.component is Component.DEVICE_PLUGIN and stall.crashed and not stall.is_init:
        return invalid_mig_layout(context) or (None if stall.message else _image_without_driver(stall, context))
    return None


def _stopped_from_outside(daemonset: DaemonSet, stall: Stall) -> Clue | None:
    if not stall.was_stopped or stall.is_init:
        return None
    text = (
        "It has no error of its own and is stopped from outside: by a probe that is too impatient, or as containerd's "
        "SystemdCgroup does not fit the kubelet's cgroup driver."
    )
    note = (
        "for Unhealthy, raise the probe's initialDelaySeconds; for SandboxChanged, set SystemdCgroup = true for the "
        "runc and nvidia handlers, and restart containerd"
    )
    return Clue(text, kubectl("-n", daemonset.namespace, "get", "events", note=note), rank=Rank.KIND)


def _cce_downloads_the_driver(daemonset: DaemonSet) -> Clue:
    note = "if this lasts, check cce_gpu_driver_url, and that the VPC has a NAT gateway or the pool cce.public_ip"
    text = "On CCE each node downloads the driver itself, which takes a route out unless the file is in OBS."
    return Clue(text, kubectl("-n", daemonset.namespace, "get", "pods", "-o", "wide", note=note))


def _stopped_by_its_restart(stall: Stall, context: NodeContext) -> Clue | None:
    if stall.reason != "Completed":
        return None
    text = "It ends without an error, most likely as the restart of containerd that it asks for stops its own pod."
    note = f"upgrade containerd, and {operator_values(context, 'the newest toolkit.version')}; see that SystemdCgroup "
    return Clue(text, kubectl("get", "node", A_NODE, "-o", "wide", note=f"{note}fits the kubelet's cgroup driver"))


def _driver_in_use(stall: Stall, context: NodeContext) -> Clue | None:
    if "driver-manager" not in stall.container or not any(pod.asks for pod in context.survey.placed(context.node)):
        return None
    return Clue("Most likely it cannot unload the driver, which is in use.", once_idle("the driver's pod goes on"))


def _image_without_driver(stall: Stall, context: NodeContext) -> Clue | None:
    if stall.was_stopped or context.selecting(Component.DRIVER) or not (image := gpu_image_for(context)):
        return None
    fix = Fix(("nvidia-smi",), f"on the node; if it fails, replace the node with one that has {image}")
    return Clue("No DaemonSet brings a driver, so most likely the node image lacks one that works.", fix)


def stale_labels(context: NodeContext) -> Clue | None:
    """The GPU Operator picks the driver's image by labels, which an upgrade of the node can leave behind."""
    node = context.node
    pairs = ((_OSTREE_LABEL, node.os_image if "CoreOS" in node.os_image else ""), (_KERNEL_LABEL, node.kernel_version))
    for key, actual in pairs:
        if actual and _bare(node.labels.get(key, "")) not in _bare(actual):
            note = "restart the worker of Node Feature Discovery there, and upgrade it if the label stays as it is"
            return Clue(
                f"The label {key} is stale, so the driver is made for the system that the node ran before.",
                kubectl("get", "node", A_NODE, "-o", "wide", "-L", key, note=note),
                f"the label says {node.labels[key]}, and the node runs {actual}",
                Rank.ROOT,
            )
    return None


def _bare(text: str) -> str:
    """A label's value cannot hold every character of a version."""
    return re.sub(r"[\W_]", "", text)


def no_driver_image(stall: Stall, context: NodeContext) -> Clue:
    """Why the registry has no image of this name for the driver."""
    system = context.node.os_image or "this system"
    on_host = f"install the driver on the host and {operator_values(context, 'driver.enabled=false')}"
    fix = Fix(("skopeo", "list-tags", f"docker://{re.split(r'[:@][^/]*$', stall.image)[0]}"), on_host)
    text = f"NVIDIA publishes no driver image for {system}."
    if _HAS_DRIVER_IMAGES.search(stall.image):
        text = f"The registry has no driver image of this version for {system}, or for its kernel if precompiled."
        fix = Fix(fix.words, f"pick a driver.version whose tag is listed, or {on_host}")
    return stale_labels(context) or Clue(text, fix, rank=Rank.ROOT)


def containerd_elsewhere(context: NodeContext) -> Clue | None:
    node = context.node
    runtime = runtime_of_node(node.kubelet_version, node.os_image, node.labels)
    mounted = {path for daemonset, _ in context.pods(Component.TOOLKIT) for path in daemonset.host_paths}
    if all(posixpath.dirname(path) in mounted for name, path in runtime.toolkit_env if name.startswith("CONTAINERD_")):
        return None
    values = operator_values(context, f"{toolkit_settings(runtime.toolkit_env)} under toolkit.env")
    text = (
        f"Most likely the toolkit looks for containerd at the usual paths, and {runtime.distribution} keeps its socket "
        f"at {runtime.socket}."
    )
    return Clue(text, kubectl("get", "clusterpolicy", "-o", "jsonpath={..toolkit.env}", note=values))


def _gke_installs_no_driver(context: NodeContext) -> Clue | None:
    labels = context.node.labels
    is_off = labels.get(GKE_DRIVER_LABEL, "disabled") == "disabled"
    if Platform.GKE not in context.platform or not is_off or context.selecting(Component.DRIVER):
        return None
    note = (
        "give the pool gpu-driver-version=default or latest, which makes its nodes anew; with auto-provisioning, "
        f"select {GKE_DRIVER_LABEL} in the pod; or apply Google's daemonset-preloaded.yaml"
    )
    text = "The node's pool has no gpu-driver-version and no DaemonSet installs a driver, so none will come."
    return Clue(text, kubectl("get", "node", A_NODE, "-L", f"{GKE.pool_label},{GKE_DRIVER_LABEL}", note=note))


def _no_driver_to_validate(context: NodeContext) -> Clue | None:
    if context.selecting(Component.DRIVER):
        return None
    if Platform.TALOS in context.platform:
        values = operator_values(context, "hostPaths.driverInstallDir=/usr/local")
        text = "Talos keeps NVIDIA's programs under /usr/local, where the validator does not look by default."
        return Clue(text, Fix(("talosctl", "get", "extensions"), f"with NVIDIA's two extensions listed, {values}"))
    if Platform.GKE in context.platform:
        values = operator_values(context, "hostPaths.driverInstallDir=/home/kubernetes/bin/nvidia")
        text = "GKE keeps the driver in /home/kubernetes/bin/nvidia, where the validator does not look by default."
        return Clue(text, kubectl("get", "node", A_NODE, "-L", GKE_DRIVER_LABEL, note=f"with a driver there, {values}"))
    note = f"on the node; if it fails, install a driver there, or {operator_values(context, 'driver.enabled=true')}"
    return Clue("No DaemonSet brings a driver to this node, so its host must have one.", Fix(("nvidia-smi",), note))


def no_driver_for_the_runtime(context: NodeContext) -> Clue:
    """For a pod that does run under NVIDIA's runtime, and still gets no NVML library."""
    text = "NVIDIA's runtime is in use and finds no driver library, so the host's driver is missing or incomplete."
    note = "on the node; if it fails, install the driver with its libraries, as gpuready.k8s.bare_metal does"
    if context.selecting(Component.DRIVER):
        text = "NVIDIA's runtime is in use and finds no driver library, although a DaemonSet brings the driver."
        note = (
            "on the node; once this lists the library, restart the toolkit's pod and then this one, which may have "
            "started before the driver; remove any toolkit of the host"
        )
        return Clue(text, Fix(("find", "/run/nvidia/driver", "-name", "libnvidia-ml.so*"), note), rank=Rank.USUAL)
    if image := gpu_image_for(context):
        note = f"on the node; if it fails, replace the node with one that has {image}"
    note += (
        ". If it works, the toolkit ignores the pod's NVIDIA_VISIBLE_DEVICES, as with deviceListStrategy "
        "volume-mounts: give the pod the capability SYS_ADMIN"
    )
    return Clue(text, Fix(("nvidia-smi",), note), rank=Rank.USUAL)


def no_toolkit(context: NodeContext) -> Clue | None:
    """Where the toolkit comes from, on a system on which it cannot just be installed."""
    if Platform.TALOS in context.platform:
        note = "add the extension nvidia-container-toolkit of the driver's branch to the node's image"
        return Clue("On Talos it comes from a system extension.", Fix(("talosctl", "get", "extensions"), note))
    if image := gpu_image_for(context):
        fix = kubectl("get", "node", A_NODE, "-o", "wide", note=f"replace the node with one that has {image}")
        return Clue("On this cloud it comes with the node image.", fix)
    return None


def gpu_image_for(context: NodeContext) -> str:
    return next((image for platform, image in _GPU_IMAGES.items() if platform in context.platform), "")


def invalid_mig_layout(context: NodeContext) -> Clue | None:
    labels = context.node.labels
    if not labels.get(GPU_PRODUCT_LABEL, "").endswith("MIG-INVALID"):
        return None
    note = f"{operator_values(context, 'mig.strategy=mixed')}, or give every GPU of the node one and the same profile"
    return Clue(
        "The MIG strategy is single, and the node's GPUs are not all cut alike, which only the strategy mixed allows.",
        kubectl("get", "node", A_NODE, "-L", "nvidia.com/mig.strategy,nvidia.com/mig.config", note=note),
        f"{GPU_PRODUCT_LABEL}={labels[GPU_PRODUCT_LABEL]}",
        Rank.USUAL,
    )


def offers_nothing(context: NodeContext) -> Clue | None:
    """Why a plugin or a DRA driver that runs has no GPU to offer."""
    if context.uses_dra and (placed := context.pods(Component.DRA_DRIVER)):
        daemonset, _ = placed[0]
        if context.node.name in context.survey.dra_devices:
            text = "The DRA driver's ResourceSlice is empty. It looks for GPUs only at its start, and found none then."
            note = "once nvidia-smi works on the node, delete the DRA driver's pod there, so that it looks again"
        else:
            text = "The DRA driver publishes no ResourceSlice of gpu.nvidia.com, so it is not set to serve GPUs."
            note = "set resources.gpus.enabled=true and gpuResourcesEnabledOverride=true in its Helm values"
        return Clue(text, kubectl("-n", daemonset.namespace, "get", "pods", "-o", "wide", note=note))
    if context.runs_bottlerocket and "nvidia" not in context.node.os_image.lower():
        note = "replace the node with one that has an NVIDIA variant of Bottlerocket as its node image"
        text = "Only the NVIDIA variants of Bottlerocket have a driver and a device plugin, and this is none."
        return Clue(text, kubectl("get", "node", A_NODE, "-o", "wide", note=note))
    if context.runs_bottlerocket and not context.pods(Component.DEVICE_PLUGIN):
        note = (
            "if this lasts, replace the node; if new nodes fail too, pin the release of Bottlerocket that last worked"
        )
        text = "Bottlerocket's own device plugin has not registered, as when it or the driver fails in this release."
        return Clue(text, kubectl("get", "node", A_NODE, "-o", "wide", note=note))
    return invalid_mig_layout(context)
