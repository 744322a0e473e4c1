"""Reads a cluster's contents from its API or from a snapshot, and notes what could not be read."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .._core.errors import ForbiddenError, InputError
from .._core.inputs import Json
from .._doctor.live import CLAIMS, SLICES
from .._doctor.shapes import CONTENTS_KIND
from .._kube.client import KubeClient
from .._kube.drain import UNFINISHED
from .records import Contents


def read_live(kube: KubeClient) -> Contents:
    contents = Contents()
    kube.collect("/api/v1/nodes", contents.add_node)
    try:
        kube.collect("/api/v1/pods", contents.add_pod, fieldSelector=UNFINISHED)
    except ForbiddenError:
        contents.lacks_holders = contents.lacks_pending = "this identity may not list the pods of all namespaces"
    if not _read_newest(kube, SLICES, contents.add_slice) and contents.shows_dra:
        contents.lacks_slices = "this identity may not list ResourceSlices"
    needs_claims = contents.slices or any(pod.claims for pod in contents.pending.values())
    if needs_claims and not _read_newest(kube, CLAIMS, contents.add_claim):
        contents.lacks_claims = "this identity may not list ResourceClaims"
    return contents


def _read_newest(kube: KubeClient, versions: Sequence[str], add: Callable[[Json], None]) -> bool:
    """Read a kind in the first of these versions that the cluster serves. False: it is forbidden."""
    try:
        any(kube.collect(path, add)[1] for path in versions)
    except ForbiddenError:
        return False
    return True


def read_saved(path: str) -> Contents:
    from .._doctor.saved import load_snapshot  # late, as most runs have no file

    contents = Contents()
    ours: Json = {}  # what a snapshot that the doctor saved says of itself
    readers: dict[str, Callable[[Json], None]] = {
        "Node": contents.add_node,
        "Pod": contents.add_pod,
        "ResourceSlice": contents.add_slice,
        "ResourceClaim": contents.add_claim,
        CONTENTS_KIND: ours.update,
    }
    unread = load_snapshot(path, visit=lambda item: readers.get(item["kind"], lambda _: None)(item)).unread
    if ("nodes", "") in unread:
        raise InputError(f"The snapshot {path} holds no nodes.", "Save it with: kubectl get nodes,pods -A -o json")
    if any(kind == "pods" for kind, _ in unread) or ours.get("all_pods") is False:
        contents.lacks_holders = contents.lacks_pending = "the snapshot does not hold the pods of all namespaces"
    elif ours and "all_pods" not in ours:
        contents.lacks_holders = "the snapshot is from a release that did not save running GPU pods"
    if contents.shows_dra and not contents.slices and "ResourceSlice" not in ours.get("kinds", ()):
        contents.lacks_slices = "the snapshot holds no ResourceSlices"
    if not contents.claims and "ResourceClaim" not in ours.get("kinds", ()):
        contents.lacks_claims = "the snapshot holds no ResourceClaims"
    return contents
