"""The labels, taints and metadata that GKE adds to a pool, or that we derive from its fields."""

from __future__ import annotations

from collections.abc import Mapping

from ..._core.markers import GKE_INSTALLER_LABEL
from ..._core.taints import NO_SCHEDULE, Taint
from ..._kube.gpus import GPU_RESOURCE
from ..._model.node_labels import sharing_labels
from ..._model.pool import Fields
from .fabrics import MANAGED

NO_PLUGIN = "gke-no-default-nvidia-gpu-device-plugin"
# On the nodes whose NCCL plugin GKE installs.
GPUDIRECT = "cloud.google.com/gke-gpudirect"
NETWORK_CLAIMS = "cloud.google.com/gke-networking-dra-driver"
# Each value of gke.driver that means this DaemonSet, and the label's value for it.
INSTALLERS = {"installer": "default", "installer-latest": "latest"}
OPTIONS = {NO_PLUGIN: "gke.device_plugin", GKE_INSTALLER_LABEL: "gke.driver"}

GKES_OWN_PREFIX = "goog-gke"
GPU_TAINT = Taint(GPU_RESOURCE, "present", NO_SCHEDULE)
QUEUED_TAINT = Taint("cloud.google.com/gke-queued", "true", NO_SCHEDULE)
ARM_TAINT = Taint("kubernetes.io/arch", "arm64", NO_SCHEDULE)
# GKE always adds these itself, and refuses a duplicate.
ADDED_TAINTS = (QUEUED_TAINT, ARM_TAINT)
USUAL_METADATA = {"disable-legacy-endpoints": "true"}


def derived_labels(fields: Fields) -> dict[str, str]:
    derived = {}
    if fields.get("gke.device_plugin") is False:
        # NVIDIA's plugin takes its way of sharing from labels, where GKE's takes it from the pool.
        derived = {NO_PLUGIN: "true", **sharing_labels(fields.sharing)}
    if version := INSTALLERS.get(fields.get("gke.driver") or ""):
        derived[GKE_INSTALLER_LABEL] = version
    if fields.get("gke.networks") == MANAGED:
        derived[NETWORK_CLAIMS] = "true"
    return derived


def without_usual_metadata(metadata: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in metadata.items() if USUAL_METADATA.get(key) != value}
