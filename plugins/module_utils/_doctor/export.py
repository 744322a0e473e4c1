"""Saves a snapshot that can be passed on. Only the objects and fields that a check reads are kept."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from .._core.errors import ForbiddenError
from .._core.inputs import Json
from .._core.markers import LOG_ANNOTATION
from .._kube.client import KubeClient
from .live import AUTOSCALER_STATUS, CLAIMS, DAEMONSETS, NODE_POOLS, POLICIES, SLICES, event_selectors
from .pod_records import NEVER_RAN, what_ended_it
from .saved import READERS
from .shapes import CONTENTS_KIND, conformed
from .snapshot import DaemonPod, Event, PlacedPod, PodKey, Role, Snapshot


def snapshot_text(kube: KubeClient, snapshot: Snapshot) -> Iterator[str]:
    """The text of a snapshot, in parts, in the form that kubectl prints.

    `snapshot` says which pods are the stack's, and has their logs' lines.
    """
    # An identity that may not list all pods may still list the stack's.
    namespaces = sorted({each.namespace for each in snapshot.daemonsets}) if ("pods", "") in snapshot.unread else []
    lists = [
        ("Node", "/api/v1/nodes", ""),
        ("DaemonSet", DAEMONSETS, ""),
        *(("Pod", path, "") for path in [f"/api/v1/namespaces/{each}/pods" for each in namespaces] or ["/api/v1/pods"]),
        *(("Event", "/api/v1/events", selector) for selector in event_selectors(snapshot)),
        ("ClusterPolicy", POLICIES, ""),
        *(("ResourceSlice", path, "") for path in SLICES),
        *(
            ("ResourceClaim", path, "")
            for path in CLAIMS
            if snapshot.slices or any(pod.claims for pod in snapshot.pending)
        ),
        *([("NodePool", NODE_POOLS, "")] if snapshot.node_pools else ()),
        *([("ConfigMap", *AUTOSCALER_STATUS)] if snapshot.node_groups else ()),
    ]
    pods = {pod.key for pod in (*snapshot.pods, *snapshot.placed, *snapshot.pending)}
    stack = {(each.namespace, each.name) for each in snapshot.daemonsets}
    kinds = set()
    yield '{"apiVersion": "v1", "items": [\n'
    for kind, path, selector in lists:
        with suppress(ForbiddenError):
            yield from kube.collect(path, partial(_line, kind, stack, pods, snapshot), fieldSelector=selector)[0]
            kinds.add(kind)
    contents = {"kind": CONTENTS_KIND, "metadata": {"name": "contents"}, "kinds": sorted(kinds)}
    yield json.dumps({**contents, "taken": snapshot.taken, "all_pods": ("pods", "") not in snapshot.unread})
    yield '\n], "kind": "List"}\n'


def _line(kind: str, stack: set[tuple[str, str]], pods: set[PodKey], snapshot: Snapshot, item: Json) -> str | None:
    found = [each for read in READERS[kind].values() if _is_needed(each := read(item), stack, pods)]
    if not found:
        return None
    is_stacks = (
        isinstance(each, DaemonPod) or (isinstance(each, PlacedPod) and each.role is not Role.WORKLOAD)
        for each in found
    )
    if kind == "Pod" and not any(is_stacks):
        _drop_users_words(item.get("status") or {})
    kept = conformed({**item, "kind": kind}, saving=True)
    metadata = kept["metadata"]
    if kind == "Pod" and (line := snapshot.logs.get((metadata["namespace"], metadata["name"]))):
        metadata.setdefault("annotations", {})[LOG_ANNOTATION] = line
    return json.dumps(kept) + ",\n"


def _is_needed(record: object, stack: set[tuple[str, str]], pods: set[PodKey]) -> bool:
    if isinstance(record, DaemonPod):
        return (record.namespace, record.daemonset) in stack
    if isinstance(record, Event) and record.kind == "Pod":
        return (record.namespace, record.name) in pods
    return record is not None


def _drop_users_words(status: Json) -> None:
    """Leave out the last words of a user's program, unless they name a known cause."""
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        for state in ("state", "lastState"):
            ended = container.get(state, {}).get("terminated", {})
            if ended.get("reason") not in NEVER_RAN and (line := what_ended_it(ended.pop("message", ""))):
                ended["message"] = line
