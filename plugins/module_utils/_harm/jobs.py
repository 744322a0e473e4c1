"""Tells a GPU job from the stack's own pods, and from what merely lives on a node."""

from __future__ import annotations

import re

from .._core.inputs import Json
from .._core.markers import OWNER_LABEL
from .._kube.pods import component_of_pod, containers_of, is_tied_to_node, owner_of, uses_gpus

# The operator's validator starts these for a moment, and one of them asks for a GPU.
_VALIDATION_POD = re.compile(r"nvidia-(cuda|device-plugin)-validator")
_SEES_NO_GPU = ("", "none", "void")
# Names of DaemonSets that hand GPUs out, also HAMi's and Volcano's, or that watch them.
_SERVES_OR_WATCHES = re.compile(
    r"device-plugin|exporter|monitor|metrics|health|problem-detector|collector|datadog|telegraf|netdata|cloudwatch"
)


def is_job(pod: Json) -> bool:
    """Whether a pod holds GPUs for a user: by a resource, by a claim, or past the scheduler by its environment."""
    if _VALIDATION_POD.match(pod["metadata"].get("name", "")):
        return False
    return uses_gpus(pod) or (_sees_gpus(pod) and not _serves_gpus(pod))


def is_workload(pod: Json) -> bool:
    """Whether a pod keeps its node from being idle: a job, or any pod that was scheduled there and could move."""
    return is_job(pod) or not (is_tied_to_node(pod) or _VALIDATION_POD.match(pod["metadata"]["name"]))


def _sees_gpus(pod: Json) -> bool:
    return any(
        variable.get("name") == "NVIDIA_VISIBLE_DEVICES"
        and ("valueFrom" in variable or variable.get("value", "") not in _SEES_NO_GPU)
        for container in containers_of(pod)
        for variable in container.get("env") or ()
    )


def _serves_gpus(pod: Json) -> bool:
    """Whether a pod is part of a GPU stack or of its monitoring, whoever installed it. Most of those see every GPU."""
    daemonset = owner_of(pod["metadata"], "DaemonSet")
    labels = pod["metadata"].get("labels") or {}
    return daemonset is not None and bool(
        component_of_pod(pod)
        or _SERVES_OR_WATCHES.search(daemonset["name"])
        or OWNER_LABEL in labels
        or labels.get("app.kubernetes.io/managed-by") == "gpu-operator"
    )
