"""Recognises the DaemonSets of a GPU stack, whoever installed them and wherever."""

from __future__ import annotations

import re
from enum import StrEnum

from .._core.inputs import Json
from .._core.markers import GATE_NAME, OWNER_LABEL
from .placement import pod_spec_of


class Component(StrEnum):
    NODE_FEATURE_DISCOVERY = "node_feature_discovery"
    DRIVER = "driver"
    TOOLKIT = "toolkit"
    VALIDATOR = "validator"
    DEVICE_PLUGIN = "device_plugin"
    MPS_DAEMON = "mps_daemon"
    GPU_FEATURE_DISCOVERY = "gpu_feature_discovery"
    MIG_MANAGER = "mig_manager"
    DCGM = "dcgm"
    DCGM_EXPORTER = "dcgm_exporter"
    STATUS_EXPORTER = "status_exporter"
    FABRIC = "fabric"
    DRA_DRIVER = "dra_driver"
    GATE = "gate"


# Tried in order on the DaemonSet's name and its containers' names, commands and images. Several components share
# the plugin's image, and the plugin's chart puts its own name in front of theirs, so the plugin comes after them.
_PATTERNS = (
    (Component.GATE, f"^{GATE_NAME}-"),
    (Component.NODE_FEATURE_DISCOVERY, r"node-feature-discovery|nfd-worker"),
    (Component.GPU_FEATURE_DISCOVERY, r"gpu-feature-discovery"),
    (Component.MPS_DAEMON, r"mps-control-daemon"),
    (Component.FABRIC, r"efa-(k8s-)?device-plugin|nccl-(tcpxo?|rdma)-installer|nccl-plugin-|nri-device-injector"),
    (Component.DCGM_EXPORTER, r"dcgm-exporter"),
    (Component.DCGM, r"nvidia-dcgm\b|/dcgm[:@]"),
    (Component.MIG_MANAGER, r"nvidia-mig-manager|k8s-mig-manager"),
    (Component.STATUS_EXPORTER, r"nvidia-node-status-exporter"),
    (Component.VALIDATOR, r"nvidia-operator-validator"),
    (Component.TOOLKIT, r"nvidia-container-toolkit|/container-toolkit[:@]"),
    (Component.DRA_DRIVER, r"nvidia-dra-driver|dra-driver-nvidia-gpu|k8s-dra-driver-gpu|nvidia/k8s-dra-driver"),
    # Other makers call their image k8s-device-plugin too, so something must say NVIDIA.
    (Component.DEVICE_PLUGIN, r"nvidia-(gpu-)?device-plugin|nvidia[/-]k8s-device-plugin"),
    (Component.DRIVER, r"nvidia-(gpu-|vgpu-)?driver|nvidia/driver[:@]|cos-nvidia-installer"),
)


def component_of(daemonset: Json) -> Component | None:
    """The component that a DaemonSet runs. Init containers do not count: the operator's name what they wait for."""
    words = [daemonset["metadata"]["name"]]
    for container in pod_spec_of(daemonset).get("containers") or ():
        words += [container.get("name", ""), container.get("image", ""), *(container.get("command") or ())[:1]]
    evidence = " ".join(words)
    if "topology-updater" in evidence:  # shares NFD's name and image, but labels no node
        return None
    return next((component for component, pattern in _PATTERNS if re.search(pattern, evidence)), None)


def is_ours(kube_object: Json) -> bool:
    return OWNER_LABEL in (kube_object["metadata"].get("labels") or {})


def qualified_name(kube_object: Json) -> str:
    metadata = kube_object["metadata"]
    return f"{metadata['namespace']}/{metadata['name']}" if metadata.get("namespace") else str(metadata["name"])
