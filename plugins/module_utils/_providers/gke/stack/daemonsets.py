"""The DaemonSets that prepare GKE's GPU nodes. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...._core import pins
from ...._core.inputs import Json
from ...._core.markers import GKE_INSTALLER_LABEL
from ...._kube.daemonsets import NODE_CRITICAL, ON_DELETE, daemonset, node_affinity
from ...._model.platforms import INSTANCE_TYPE_LABEL
from ..fabrics import FABRICS, RDMA, TCPX, TCPXO
from ..labels import GPUDIRECT
from .releases import NcclRelease

NVIDIA_FOLDER = "/home/kubernetes/bin/nvidia"
GIB_FOLDER = "/home/kubernetes/bin/gib"
APERTURES = "/dev/aperture_devices"

_ENTRY = "/scripts/container_entry.sh"
# Run on the host. 1ae0:0084 is the PCI id of the apertures through which the plugin signals to a network card.
_HOST_SCRIPTS = {
    TCPX: "echo 131072 > /proc/sys/net/core/optmem_max\n",
    TCPXO: f"""\
iptables -C INPUT -p tcp -j ACCEPT 2>/dev/null || iptables -I INPUT -p tcp -j ACCEPT
modprobe import-helper
for device in /sys/bus/pci/devices/*; do
  [ "$(cat "$device/vendor") $(cat "$device/device")" = "0x1ae0 0x0084" ] || continue
  aperture="{APERTURES}/${{device##*/}}"
  mkdir -p "$aperture"
  grep -qF " $aperture " /proc/mounts || mount --bind "$device/" "$aperture"
  chmod -R a+r "$aperture"
  chmod a+rw "$aperture"/resource*
done
""",
}


def machine_types(*fabrics: str) -> list[str]:
    return [name for name, fabric in FABRICS.items() if fabric.name in fabrics]


def is_gkes_plugin(live: Json) -> bool:
    return str(live["metadata"]["name"]).startswith("nvidia-gpu-device-plugin")


def is_gkes_own(live: Json) -> bool:
    return is_gkes_plugin(live) or "addonmanager.kubernetes.io/mode" in (live["metadata"].get("labels") or {})


def installer_prefix(fabric: str) -> str:
    return f"gpuready-nccl-{'rdma' if fabric == RDMA else fabric}-installer-"


def nccl_installer(release: NcclRelease, beside_gkes: bool) -> Json:
    """The DaemonSet that puts a NCCL plugin on the nodes.

    It is named after its release, so that a new one takes the place of the old on all nodes at once.
    """
    fabric = release.fabric
    if fabric == RDMA:
        mounts = {f"{NVIDIA_FOLDER}/lib64": "/host/lib64", GIB_FOLDER: "/host/gib"}
        steps = [f"{_ENTRY} install", "cp -R /var/lib/gib/lib64/. /host/lib64", "cp -R /var/lib/gib/. /host/gib"]
    else:
        mounts = {"/var/lib": "/var/lib", "/home/kubernetes/bin": "/usr/local"}
        target = "/usr/local/nvidia/lib64"
        steps = [f"{_ENTRY} install --install-nccl", f"mkdir -p {target}", f"cp -R /var/lib/{fabric}/lib64/. {target}"]
    script = "\n".join((f"chmod +x {_ENTRY}", *steps))
    containers = [_container("install-nccl-plugin", release.plugin_image, ["sh", "-euc", script], mounts)]
    if fabric in _HOST_SCRIPTS:
        on_host = ["nsenter", "--target=1", "--all", "--", "sh", "-euc", _HOST_SCRIPTS[fabric]]
        containers.insert(0, _container("prepare-host", pins.GKE_HOST_SHELL_IMAGE, on_host, {}))
    name = installer_prefix(fabric) + release.plugin.replace(".", "-")
    # GKE's own installer writes to the same folders.
    unless = GPUDIRECT if fabric == RDMA and beside_gkes else ""
    return _daemonset(name, INSTANCE_TYPE_LABEL, machine_types(fabric), containers, _PAUSE, mounts, unless)


def device_injector() -> Json:
    """The DaemonSet that gives a sidecar the GPUs' device files. The main container holds the GPUs."""
    mounts = {"/dev": "/dev", "/var/run/nri": "/var/run/nri"}
    container = _container("device-injector", pins.GKE_DEVICE_INJECTOR_IMAGE, [], mounts)
    return _daemonset(
        "gpuready-nri-device-injector", INSTANCE_TYPE_LABEL, machine_types(TCPX, TCPXO), [], container, mounts
    )


def driver_installer(version: str) -> Json:
    """The DaemonSet that installs Google's driver, whose `version` is default or latest.

    Its image is part of Container-Optimized OS.
    """
    folders = {
        "NVIDIA_INSTALL_DIR": (NVIDIA_FOLDER, "/usr/local/nvidia"),
        "VULKAN_ICD_DIR": (f"{NVIDIA_FOLDER}/vulkan/icd.d", "/etc/vulkan/icd.d"),
        "COS_TOOLS_DIR": ("/var/lib/cos-tools", "/build/cos-tools"),
    }
    mounts = {**dict(folders.values()), "/dev": "/dev", "/": "/root"}
    variables = {"ROOT_MOUNT_DIR": "/root"}
    for name, (on_host, inside) in folders.items():
        variables |= {f"{name}_HOST": on_host, f"{name}_CONTAINER": inside}
    install = "/cos-gpu-installer install" + " --version=latest" * (version == "latest")
    script = f"grep -q '^nvidia ' /proc/modules || {install}\nchmod 755 /root{NVIDIA_FOLDER}"
    container = _container("install-driver", "cos-nvidia-installer:fixed", ["sh", "-euc", script], mounts)
    container |= {
        "imagePullPolicy": "Never",
        "env": [{"name": key, "value": value} for key, value in variables.items()],
    }
    name = f"gpuready-nvidia-driver-installer-{version}"
    return _daemonset(name, GKE_INSTALLER_LABEL, [version], [container], _PAUSE, mounts)


_PAUSE = {"name": "pause", "image": pins.GKE_PAUSE_IMAGE}


def _volume_name(host_path: str) -> str:
    return "host" + host_path.rstrip("/").replace("/", "-").replace(".", "-")


def _container(name: str, image: str, command: list[str], mounts: Mapping[str, str]) -> Json:
    """A privileged container. `mounts` leads from the host's paths to the container's."""
    return {
        "name": name,
        "image": image,
        "command": command,
        "resources": {"requests": {"cpu": "150m"}},
        "securityContext": {"privileged": True},
        "volumeMounts": [{"name": _volume_name(on_host), "mountPath": inside} for on_host, inside in mounts.items()],
    }


def _daemonset(
    name: str,
    label: str,
    values: list[str],
    first: Sequence[Json],
    main: Json,
    mounts: Mapping[str, str],
    unless: str = "",
) -> Json:
    """For the nodes whose `label` has one of the values, and that lack the label `unless`."""
    lacks = [{"key": unless, "operator": "DoesNotExist"}] if unless else []
    terms = [{"matchExpressions": [{"key": label, "operator": "In", "values": values}, *lacks]}]
    pod = {
        "priorityClassName": NODE_CRITICAL,
        "hostNetwork": True,
        "hostPID": True,
        "automountServiceAccountToken": False,
        "affinity": node_affinity(terms),
        "tolerations": [{"operator": "Exists"}],
        "initContainers": list(first),
        "containers": [main],
        "volumes": [
            {"name": _volume_name(path), "hostPath": {"path": path, "type": "DirectoryOrCreate"}} for path in mounts
        ],
    }
    # Only in kube-system does GKE admit a critical pod with no quota. A restart would copy libraries over those that
    # running jobs have loaded, so an edit reaches only new nodes.
    return daemonset(name, "kube-system", pod, update_strategy=ON_DELETE)
