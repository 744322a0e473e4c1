"""A snapshot from saved objects, for a cluster that cannot be reached."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._core.errors import InputError
from .._core.inputs import Json
from .._core.markers import LOG_ANNOTATION
from .._kube.components import Component
from .._kube.nodes import Node
from .._kube.redact import quotable
from .._model.platforms import KARPENTER_GROUP
from . import pod_records, records
from .documents import MOST_ENTRIES, ListEnd, objects_in
from .dumps import DumpFolder, lacks_namespaces, logs_in
from .log_choice import LogChoice, Wanted
from .saved_text import Allowance, DocumentError, open_text
from .shapes import CONTENTS_KIND, ShapeError, conformed
from .snapshot import Snapshot, seconds_of

_SAVE_COMMAND = "kubectl get nodes,daemonsets,pods,events -A -o json > snapshot.json"
_USUAL_KINDS = {"Node": "nodes", "DaemonSet": "daemonsets", "Pod": "pods", "Event": "events"}
_PLURALS = {*_USUAL_KINDS.values(), "clusterpolicies", "resourceslices", "resourceclaims"}
# Other groups have kinds of the same names, such as OpenShift's Node and Kyverno's ClusterPolicy.
_GROUPS = {"", "apps", "extensions", "events.k8s.io", "nvidia.com", "resource.k8s.io", KARPENTER_GROUP}
_ABSENT = "the snapshot has none"
_PARTIAL = "the dump holds only some namespaces"
# By kind, each field of the snapshot that it feeds.
READERS: dict[str, dict[str, Callable[[Json], Any]]] = {
    "Node": {"nodes": Node.read},
    "DaemonSet": {"daemonsets": records.read_daemonset},
    "Pod": {
        "pods": pod_records.read_daemon_pod,
        "placed": pod_records.read_placed_pod,
        "pending": pod_records.read_pending_pod,
        "small_shm": pod_records.read_small_shm_pod,
    },
    "Event": {"events": records.read_event},
    "ClusterPolicy": {"policies": records.read_policy},
    "ResourceSlice": {"slices": records.read_slice},
    "ResourceClaim": {"claims": records.read_claim},
    "NodePool": {"node_pools": records.read_node_pool},
    "ConfigMap": {"node_groups": records.read_node_groups},
}


def load_snapshot(path: str, deep: bool = False, visit: Callable[[Json], None] | None = None) -> Snapshot:
    """The snapshot in a file, or in the folder of a dump. `visit` is shown each object."""
    root = reading = Path(path)
    contents, allowance = _Contents(visit), Allowance()
    try:
        folder = DumpFolder(root, _PLURALS) if root.is_dir() else None
        for reading in folder.files if folder else [root]:
            with open_text(reading, allowance) as text:
                contents.add(objects_in(text))
        reading = root
        # Nothing but a dump lists these, once for each namespace.
        dumped = contents.lists["ReplicationController"]
        is_partial = folder.lacks_namespaces if folder else lacks_namespaces(dumped, len(contents.with_pods))
        snapshot = contents.snapshot(is_partial=is_partial)
        if folder and _lacks_stack_pods(snapshot):
            snapshot = replace(snapshot, unread={**snapshot.unread, ("pods", ""): "the dump lacks the GPU stack's"})
        return _with_logs(snapshot, folder or root, deep) if folder or text.has_logs else snapshot
    except OSError as error:
        problem = f"Cannot read the snapshot {error.filename or reading}: {error.strerror}."
        raise InputError(problem, "Check the path.") from error
    except DocumentError as error:
        cause, next_step = str(error), error.advice
    except MemoryError:
        cause, next_step = "needs more memory than this process may use", ""
    del contents
    raise InputError(f"The snapshot {reading} {cause}.", next_step or f"Save it again with: {_SAVE_COMMAND}")


def snapshot_of(objects: Iterable[Any]) -> Snapshot:
    contents = _Contents()
    contents.add(objects)
    return contents.snapshot(is_partial=False)


class _Contents:
    """What the checks need of the objects that were read so far."""

    def __init__(self, visit: Callable[[Json], None] | None = None) -> None:
        self._visit = visit
        self.lists: Counter[str] = Counter()
        self.with_pods: set[str] = set()  # namespaces
        # By name, so that an object saved twice counts once.
        self._kept: dict[str, dict[tuple[str, str], Any]] = defaultdict(dict)
        self._logs: dict[tuple[str, str], str] = {}
        self._kinds: set[str] = set()
        self._objects = 0
        self._latest = 0.0

    def add(self, entries: Iterable[Any]) -> None:
        before = self._objects
        for entry in entries:
            if isinstance(entry, ListEnd):
                self.lists[entry.kind] += 1
                continue
            self._objects += 1
            if self._objects > MOST_ENTRIES:
                raise DocumentError(f"has more objects than the limit of {MOST_ENTRIES:,}")
            try:
                if not _is_foreign(entry):
                    self._keep(conformed(entry))
            except (ShapeError, ValueError, OverflowError) as error:
                fault = error if isinstance(error, ShapeError) else "a time or a number in it cannot be read"
                number = self._objects - before
                raise DocumentError(f"has an entry, number {number}, that is no Kubernetes object: {fault}") from None

    def _keep(self, item: Json) -> None:
        if self._visit:
            self._visit(item)
        self._kinds.update(item["kinds"] if item["kind"] == CONTENTS_KIND else (item["kind"],))
        metadata = item["metadata"]
        key = (metadata.get("namespace") or "default", metadata["name"])
        self._latest = max(self._latest, _latest_time(item))
        if item["kind"] == "Pod":
            self.with_pods.add(key[0])
        for name, read in READERS.get(item["kind"], {}).items():
            if (record := read(item)) is not None:
                self._kept[name][key] = record
        if line := metadata.get("annotations", {}).get(LOG_ANNOTATION):
            self._logs[key] = quotable(line)

    def snapshot(self, *, is_partial: bool) -> Snapshot:
        kept, kinds = self._kept, self._kinds | self.lists.keys()
        if not self._kinds & _USUAL_KINDS.keys():
            raise DocumentError("holds no nodes, DaemonSets, pods or events")
        if "Node" not in self._kinds:
            kinds.discard("Node")  # an empty list may be of another group's
        unread = {(plural, ""): _ABSENT for kind, plural in _USUAL_KINDS.items() if kind not in kinds}
        components = {daemonset.component for daemonset in kept["daemonsets"].values()}
        if is_partial:
            unread["pods", "other namespaces"] = _PARTIAL
            if not components & {Component.DEVICE_PLUGIN, Component.DRA_DRIVER}:
                unread["daemonsets", ""] = _PARTIAL
        has_claims = any(pod.claims for pod in kept["pending"].values())
        is_idle = any(node.gpu_evidence and not node.gpus for node in kept["nodes"].values())
        needs_slices = has_claims or is_idle or Component.DEVICE_PLUGIN not in components
        if Component.DRA_DRIVER in components and needs_slices and "ResourceSlice" not in kinds:
            unread["resourceslices", ""] = _ABSENT
        if has_claims and "ResourceClaim" not in kinds:
            unread["resourceclaims", ""] = _ABSENT
        fields: Json = {name: list(by_name.values()) for name, by_name in kept.items()}
        of_the_stack = {
            key for key, pod in kept["pods"].items() if (pod.namespace, pod.daemonset) in kept["daemonsets"]
        }
        fields["placed"] = [pod for key, pod in kept["placed"].items() if key not in of_the_stack]
        return Snapshot(**fields, logs=self._logs, unread=unread, latest=self._latest)


def _latest_time(item: Json) -> float:
    """The last moment at which the object was seen, by which a file's age is told."""
    if item["kind"] == "Node":
        beats = (each.get("lastHeartbeatTime") for each in item.get("status", {}).get("conditions", ()))
        return max(map(seconds_of, beats), default=0.0)
    return float(item.get("taken", 0)) or seconds_of(item.get("lastTimestamp") or item.get("eventTime"))


def _is_foreign(entry: object) -> bool:
    version = entry.get("apiVersion") if isinstance(entry, dict) else None
    return isinstance(version, str) and version.rpartition("/")[0] not in _GROUPS


def _lacks_stack_pods(snapshot: Snapshot) -> bool:
    """Whether a DaemonSet counts ready pods of which none was saved, as when one namespace's file is missing."""
    saved = {(pod.namespace, pod.daemonset) for pod in snapshot.pods}
    return any(each.ready_pods and (each.namespace, each.name) not in saved for each in snapshot.daemonsets)


def _with_logs(snapshot: Snapshot, dump: DumpFolder | Path, deep: bool) -> Snapshot:
    choice = LogChoice(snapshot, deep=deep)
    if not (sources := {(*wanted.pod, *source) for wanted in choice.sample for source in wanted.sources}):
        return snapshot
    if isinstance(dump, DumpFolder):
        logs = dump.logs(sources)
    else:
        logs = logs_in(dump, {each[:3] for each in sources}, Allowance())

    def line(wanted: Wanted) -> str:
        return wanted.line(lambda source: logs.get((*wanted.pod, *source)))

    return replace(snapshot, logs={**choice.lines({each: line(each) for each in choice.sample}), **snapshot.logs})
