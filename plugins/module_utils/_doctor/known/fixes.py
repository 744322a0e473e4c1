"""The kinds of fix that rows share. No command here stops a job: a step that would is left to the comment."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from dataclasses import replace

from ..._core.runtimes import K3S, MICROK8S, RKE2, Runtime
from ..findings import A_NODE, Fix, kubectl, playbook
from .model import Advice, Platform

NAMESPACE = "NAMESPACE"
POD = "POD"
CONTAINER = "CONTAINER"
MANAGED = Platform.EKS | Platform.GKE | Platform.AKS
_WITHOUT_A_SHELL = {
    Platform.TALOS: "Talos has no shell: look with talosctl, and make the change in its machine config or extensions",
    Platform.BOTTLEROCKET: "On Bottlerocket, look from the admin container, and change its settings or its release",
}


def on_node(command: str, note: str) -> Fix:
    return Fix(tuple(shlex.split(command)), f"on the node; {note}")


def within_reach(fix: Fix, platform: Platform) -> Fix:
    """The fix, and where to make it on a system that has no shell and keeps no change to its files."""
    place = next((place for system, place in _WITHOUT_A_SHELL.items() if system in platform), "")
    return replace(fix, note=f"{fix.note}. {place}") if place and fix.words[:1] == ("sudo",) else fix


def kubectl_fix(arguments: str, note: str) -> Fix:
    return kubectl(*arguments.replace("NODE", A_NODE).split(), note=note)


def describe_pod(note: str) -> Fix:
    return kubectl("-n", NAMESPACE, "describe", "pod", POD, note=note)


def in_pod(change: str) -> Fix:
    return describe_pod(f"in its spec or template, {change}")


def plugin_setting(change: str) -> Fix:
    return describe_pod(f"shows its image and settings; {change}")


def operator_setting(change: str) -> Fix:
    note = f"{change}. Keep such a setting in the Helm values, or in nvidia_gpu_stack_operator_values"
    return kubectl("edit", "clusterpolicy", note=note)


def driver_setting(change: str) -> Fix:
    fix = operator_setting(change)
    return Fix(fix.words, f"{fix.note}. A change of the driver stops GPU jobs on the nodes where it works")


def operator_upgrade(reason: str) -> Fix:
    note = f"upgrade the GPU Operator (nvidia_gpu_stack_operator_version): {reason}"
    return Fix(("helm", "list", "--all-namespaces"), note)


def pool_setting(change: str) -> Fix:
    return kubectl_fix("get node NODE -o wide", f"for its pool, {change}")


def talos(change: str) -> Fix:
    return Fix(("talosctl", "--nodes", A_NODE, "get", "extensions"), f"in the node's image or machine config, {change}")


def faulty_image(cause: str) -> dict[Platform, Advice]:
    """For a fault of the driver on a managed cloud, where nothing that is done to one node lasts."""
    ways = {
        Platform.EKS: "another release of the AMI (eks.release_version, or Karpenter's amiSelectorTerms)",
        Platform.GKE: "another node version or gpu-driver-version (gke.driver)",
        Platform.AKS: "a newer one (az aks nodepool upgrade --node-image-only)",
    }
    lead = "replace the node, and if new nodes fail too, change the node image:"
    return {platform: Advice(pool_setting(f"{lead} {way}"), cause) for platform, way in ways.items()}


INSTALL_DRIVER = playbook(
    "bare_metal",
    note="it installs the host's driver. With the GPU Operator, mend its driver's pod; after a change between the "
    "two, correct root in /etc/nvidia-container-runtime/config.toml. With a driver on the host and the operator's "
    "toolkit, set driver.enabled=false and restart the toolkit's pod, so that the config.toml under "
    '/usr/local/nvidia/toolkit/.config has root = "/"',
)
REFRESH_CDI = on_node(
    "sudo nvidia-ctk cdi generate --output=/var/run/cdi/nvidia.yaml",
    "remove an older spec in /etc/cdi, and repeat this after each change of the driver; with the GPU Operator, restart "
    "its toolkit's and plugin's pods instead",
)
UPGRADE_TOOLKIT = on_node(
    "nvidia-ctk --version",
    "upgrade the toolkit: nvidia_gpu_stack_toolkit_version, the GPU Operator's toolkit.version, or a newer node image",
)
OLDER_IMAGE = in_pod(
    "use an older image, built for the CUDA that nvidia-smi shows on the node; or move the node to a newer driver"
)

_NO_DRIVER = "The node image has no NVIDIA driver or toolkit, or the pod runs without NVIDIA's runtime."
IMAGE_WITHOUT_DRIVER = {
    Platform.BOTTLEROCKET: Advice(
        pool_setting("use the NVIDIA variant of Bottlerocket, and keep other device plugins off it"),
        "Only Bottlerocket's NVIDIA variant has a driver, and that runs its own device plugin.",
    ),
    Platform.TALOS: Advice(
        talos("add NVIDIA's kernel modules and nvidia-container-toolkit; the pod needs runtimeClassName: nvidia")
    ),
    Platform.EKS: Advice(
        pool_setting(
            "use the NVIDIA variant of the AMI (eks.ami_type: AL2023_x86_64_NVIDIA), or the GPU Operator; if it is "
            "that already, take its newest release, as an older one leaves runc the default on a new instance type"
        ),
        "The node's AMI has no NVIDIA driver or toolkit, as with the standard variant, or did not make NVIDIA's "
        "runtime the default; or the node has no GPU.",
    ),
    Platform.GKE: Advice(
        pool_setting(
            "set gpu-driver-version (gke.driver) and use GKE's own plugin; another pod needs the host's "
            "/home/kubernetes/bin/nvidia at /usr/local/nvidia"
        ),
        "The pool installs no driver, or the pod does not mount it: GKE has no NVIDIA runtime.",
    ),
    Platform.AKS: Advice(
        pool_setting("let AKS install the driver (aks.gpu_driver: install), or use the GPU Operator"), _NO_DRIVER
    ),
    Platform.JETSON: Advice(
        in_pod("set runtimeClassName: nvidia, with JetPack's toolkit; the GPU Operator does not support Jetson")
    ),
    Platform.WSL: Advice(
        on_node("ls /usr/lib/wsl/lib", "the driver comes from Windows; install only the toolkit, and use its runtime")
    ),
    Platform.KIND: Advice(
        on_node("nvidia-smi", "the node is a container, which needs the GPUs and a toolkit of its own: see nvkind")
    ),
}


def toolkit_settings(env: Iterable[tuple[str, str]]) -> str:
    return " and ".join(map("=".join, env))


def _containerd_of(runtime: Runtime, more: str = "") -> Advice:
    change = (
        f"in toolkit.env, set {toolkit_settings(runtime.toolkit_env)}, and see that {runtime.config} gets the handler"
    )
    return Advice(operator_setting(change + more))


_FOUND_BY_ITSELF = "; without the GPU Operator, install the toolkit on the host and restart {}, which then finds it"
_K0S_ENV = (
    ("CONTAINERD_SOCKET", "/run/k0s/containerd.sock"),
    ("CONTAINERD_CONFIG", "/etc/k0s/containerd.d/nvidia.toml"),
)
BY_CONTAINERD_PATH = {
    Platform.K3S: _containerd_of(K3S, _FOUND_BY_ITSELF.format("k3s")),
    Platform.RKE2: _containerd_of(RKE2, _FOUND_BY_ITSELF.format("rke2")),
    Platform.K0S: Advice(operator_setting(f"in toolkit.env, set {toolkit_settings(_K0S_ENV)}")),
    Platform.MICROK8S: _containerd_of(MICROK8S),
}

_ROOT_SETTING = "set the GPU Operator's hostPaths.driverInstallDir, or another chart's nvidiaDriverRoot, to"
BY_DRIVER_ROOT = {
    Platform.TALOS: Advice(
        describe_pod(
            f"{_ROOT_SETTING} /usr/local, with driver.enabled=false and toolkit.enabled=false; before Talos 1.13, use "
            "the device plugin's chart instead of the operator"
        ),
        "Talos keeps the driver under /usr/local, and it is looked for elsewhere.",
    ),
    Platform.GKE: Advice(
        describe_pod(f"{_ROOT_SETTING} /home/kubernetes/bin/nvidia if Google's installer brings the driver")
    ),
}
