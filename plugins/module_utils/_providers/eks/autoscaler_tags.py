"""The tags from which the Cluster Autoscaler learns what a node of an empty group would be like."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..._core.markers import EKS_RESOURCES_TAG
from ..._core.taints import NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE, Taint
from ..._kube.gpus import GPU_RESOURCE
from ..._model.platforms import EFA_RESOURCE

MOST_TAGS = 50
# EKS puts this many of its own on a new Auto Scaling group.
TAGS_OF_EKS = 5

STORAGE, HUGE_PAGES = "ephemeral-storage", "hugepages-2Mi"
# The EFA driver sets aside 5128 of them.
EFA_HUGE_PAGES = "10256Mi"

_PREFIX = "k8s.io/cluster-autoscaler/node-template/"
_STRENGTH = (PREFER_NO_SCHEDULE, NO_SCHEDULE, NO_EXECUTE)


def managed(tags: Mapping[str, str]) -> dict[str, str]:
    """Those of a group's tags that the collection writes.

    Tags for other resources, and the autoscaler's options, are the user's. So are storage and huge pages, on a group
    that had its tags before the collection described those.
    """
    names = [GPU_RESOURCE, EFA_RESOURCE, *([STORAGE, HUGE_PAGES] if EKS_RESOURCES_TAG in tags else [])]
    keys = {EKS_RESOURCES_TAG, *(f"{_PREFIX}resources/{name}" for name in names)}
    prefixes = (f"{_PREFIX}label/", f"{_PREFIX}taint/")
    return {key: value for key, value in tags.items() if key.startswith(prefixes) or key in keys}


def takes_storage(tags: Mapping[str, str]) -> bool:
    return EKS_RESOURCES_TAG in tags or not any(key.startswith(_PREFIX) for key in tags)


def of_storage(disk_gib: int, has_huge_pages: bool) -> dict[str, str]:
    # To the autoscaler all of it is allocatable. The kubelet keeps back a tenth and 1 GiB, and the file system some.
    amounts = {
        STORAGE: f"{max(disk_gib * 9 // 10 - 2, 1)}Gi",
        **({HUGE_PAGES: EFA_HUGE_PAGES} if has_huge_pages else {}),
    }
    return {EKS_RESOURCES_TAG: "true", **{f"{_PREFIX}resources/{name}": amount for name, amount in amounts.items()}}


def build(labels: Mapping[str, str], taints: Iterable[Taint], resources: Mapping[str, int]) -> dict[str, str]:
    # A key has one tag, so of two taints that share a key the stronger is described.
    by_strength = sorted(taints, key=lambda taint: _STRENGTH.index(taint.effect))
    return {
        **{f"{_PREFIX}label/{key}": value for key, value in labels.items()},
        **{f"{_PREFIX}taint/{taint.key}": f"{taint.value}:{taint.effect}" for taint in by_strength},
        **{f"{_PREFIX}resources/{name}": str(amount) for name, amount in resources.items() if amount},
    }
