"""Who may take a node out of service, take it up again or return it. Every write of its record is here."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

from .._core.errors import ConflictError, GpuReadyError, NotFoundError, some
from .._core.inputs import Json
from .._core.markers import CORDON_ANNOTATION, MAINTENANCE_KEY, CordonPurpose
from .._core.nested import dig
from .._core.run import Run
from .._core.taints import NO_SCHEDULE, Taint
from .._core.waiting import Deadline
from .._kube.client import KubeClient
from .._kube.drain import NODES, is_cordon_ours
from .._kube.maintenance import MANUAL, REMOVAL, REPAIR, SET_UP, UPGRADE, WORK_OF_PLAYBOOK, MaintenanceRecord, timestamp
from .._kube.nodes import Node

CORDON_PURPOSE = CordonPurpose.HOST_MAINTENANCE
TAINT = Taint(MAINTENANCE_KEY, "", NO_SCHEDULE)

_BEAT_SECONDS = 5
_SILENCE_SECONDS = 30
# More than two controllers' clocks differ by. A younger heartbeat is watched before its node is taken.
_SURELY_DEAD_SECONDS = 900


class Standing(StrEnum):
    """What a node's marks mean to one claim."""

    FREE = auto()
    OWN = auto()
    LEFT = auto()  # by a run that has ended, and whose work this claim may finish
    KEPT = auto()  # by a person, or for work of another kind
    UNCLAIMED = auto()  # drained by the first release, which noted neither holder nor purpose


@dataclass(frozen=True)
class Claim:
    holder: str = ""
    purpose: str = MANUAL
    caller: str = ""  # the run that the claim's task is part of
    notes: Mapping[str, str] = field(default_factory=dict)  # further fields of the record, set as the node is taken

    @property
    def is_a_runs(self) -> bool:
        return self.purpose in WORK_OF_PLAYBOOK


@dataclass(frozen=True)
class Cap:
    """The most nodes of a cluster that may be out of service. With `purposes`, only those that are out for these."""

    most: int
    variable: str
    purposes: Collection[str] | None = None
    gone: Collection[str] = ()  # nodes that count although they have left the cluster

    def counts(self, record: MaintenanceRecord) -> bool:
        return self.purposes is None or record.purpose in self.purposes


@dataclass(frozen=True, slots=True, kw_only=True)
class MaintainedNode(Node):
    """A node with the marks that maintenance leaves on it."""

    api_object: Json  # for guarded edits
    boot_id: str

    @classmethod
    def from_api(cls, node: Json) -> MaintainedNode:
        return cls.read(node, api_object=node, boot_id=dig(node, "status", "nodeInfo", "bootID") or "")

    @property
    def record(self) -> MaintenanceRecord:
        return self.maintenance or MaintenanceRecord()

    @property
    def has_our_cordon_mark(self) -> bool:
        return bool(dig(self.api_object, "metadata", "annotations", CORDON_ANNOTATION) == CORDON_PURPOSE)

    @property
    def is_in_maintenance(self) -> bool:
        return self.has_maintenance_taint or self.maintenance is not None or self.has_our_cordon_mark

    @property
    def is_cordoned_by_another(self) -> bool:
        return self.cordoned and not is_cordon_ours(self.api_object, CORDON_PURPOSE)

    def taints_with(self, *ours: Taint) -> list[Json]:
        others = [taint for taint in dig(self.api_object, "spec", "taints") or () if taint["key"] != MAINTENANCE_KEY]
        return [*others, *(taint.to_api() for taint in ours)]


class Custody:
    """One claim on one node. Each write is guarded by the node's version, so of two rivals only one succeeds."""

    def __init__(
        self, kube: KubeClient, name: str, claim: Claim, run: Run, now: Callable[[], float] = time.time
    ) -> None:
        self.name = name
        self.claim = claim
        self.now = now
        self._kube = kube
        self._run = run
        self._dead: MaintenanceRecord | None = None  # a record whose heartbeat was seen to have stopped

    def read(self) -> MaintainedNode:
        node = self._kube.get(f"{NODES}/{self.name}")
        if node is None:
            raise NotFoundError(
                f"The cluster at {self._kube.server} has no node '{self.name}'.",
                "Its autoscaler or its cloud may have removed it. The playbook gpuready.k8s.doctor shows what is left."
                if self.claim.purpose == REPAIR
                else "Join the host to it first, or correct gpu_node_name or gpu_member_of.",
            )
        return MaintainedNode.from_api(node)

    def look(self) -> MaintainedNode:
        """The node, once it is known whether another run that holds it still lives."""
        node = self.read()
        record = node.record
        if not record.is_a_runs or record.holder in ("", self.claim.caller):
            return node
        # Who only reads can trust the clocks.
        enough = _SILENCE_SECONDS if self._run.check_mode else _SURELY_DEAD_SECONDS
        for _ in Deadline(self._run.clock, _SILENCE_SECONDS).polls(longest_pause=2):
            if (node := self.read()).record != record:
                return node
            if record.silent_seconds(self.now()) > enough:
                break
            self._run.progress(f"node {self.name}", f"seeing whether {record.holder} still holds it")
        self._dead = record
        return node

    def standing(self, node: MaintainedNode) -> Standing:
        """Refuses a node that another run is at work on."""
        record, claim = node.record, self.claim
        if not node.is_in_maintenance:
            return Standing.FREE
        if not record.purpose:
            # Without the taint it was on its way back, whoever had drained it.
            return Standing.UNCLAIMED if claim.is_a_runs and node.has_maintenance_taint else Standing.LEFT
        if record.holder == claim.holder and record.is_a_runs == claim.is_a_runs:
            return Standing.OWN
        if not record.is_a_runs:
            return Standing.KEPT if node.cordoned or node.has_maintenance_taint else Standing.LEFT
        if record.holder not in ("", claim.caller) and record != self._dead:
            raise ConflictError(
                f"Node {self.name} is {record}, which is still at work.",
                "Run again when that run has ended, or leave the host out with --limit.",
            )
        is_same_work = WORK_OF_PLAYBOOK.get(record.purpose) == WORK_OF_PLAYBOOK.get(claim.purpose)
        return Standing.LEFT if is_same_work or not claim.is_a_runs else Standing.KEPT

    def require_takeable(self, node: MaintainedNode) -> None:
        """Refuse a node that is another's. Only a person's drain is no obstacle to a run, which hands it back."""
        record = node.record
        if self.standing(node) is Standing.KEPT and (record.is_a_runs or not self.claim.is_a_runs):
            next_step = f"Finish {record.purpose} first." if record.is_a_runs else "Give the same holder, or ask it."
            raise ConflictError(f"Node {self.name} is {record}.", next_step)

    def require_own(self, node: MaintainedNode) -> None:
        if self.standing(node) is not Standing.OWN:
            now = f"is now {node.record}" if node.record.purpose else "was put back in service by someone else"
            raise ConflictError(f"Node {self.name} {now}.", "Find out why, then run again.")

    def take(self, *, close: bool, gpus: int = 0, cap: Cap | None = None) -> None:
        """Become the holder. With `close` the node is tainted and cordoned in the same write."""
        was_free = not self.read().is_in_maintenance
        if was_free and cap:
            self.require_room(cap)

        def patch(node: MaintainedNode) -> Json | None:
            self.require_takeable(node)
            record = replace(self._claimed(node, gpus), **self.claim.notes)  # type: ignore[arg-type]
            marks = {} if record == node.maintenance else {MAINTENANCE_KEY: record.text}
            spec: Json = {"taints": node.taints_with(TAINT)} if close and not node.has_maintenance_taint else {}
            if close and not node.cordoned:
                marks[CORDON_ANNOTATION], spec["unschedulable"] = CORDON_PURPOSE, True
            return {"metadata": {"annotations": marks}, "spec": spec} if marks or spec else None

        self._edit(f"cordoned and marked node {self.name}" if close else f"took up node {self.name}", patch)
        if was_free and cap:
            try:
                self.require_room(cap)  # two runs may have seen the same room
            except ConflictError:
                self.end()
                raise

    def _claimed(self, node: MaintainedNode, gpus: int) -> MaintenanceRecord:
        record, claim, standing = node.record, self.claim, self.standing(node)
        # A set-up that finishes an upgrade owes the same proof, also when it has to try again.
        purpose = UPGRADE if (record.purpose, claim.purpose) == (UPGRADE, SET_UP) else claim.purpose
        if standing is Standing.OWN and purpose in (record.purpose, MANUAL):
            return record
        if standing is Standing.KEPT:
            record = replace(record, kept_for=record.purpose, kept_by=record.holder)
        elif not claim.is_a_runs:
            record = replace(record, kept_for="", kept_by="")
        now = timestamp(self.now())
        return replace(
            record,
            gpus=0 if claim.purpose == REMOVAL else record.gpus or max(node.gpus, gpus),
            purpose=purpose,
            holder=claim.holder,
            since=record.since or now,
            heartbeat=now if claim.is_a_runs else "",
        )

    def others_out(self) -> dict[str, MaintenanceRecord]:
        """The cluster's other nodes that the collection has taken out of service."""
        nodes = map(MaintainedNode.from_api, self._kube.items(NODES, fieldSelector="spec.unschedulable=true"))
        return {node.name: node.record for node in nodes if node.is_in_maintenance and node.name != self.name}

    def require_room(self, cap: Cap) -> None:
        names = [name for name, record in self.others_out().items() if cap.counts(record)]
        names += [name for name in cap.gone if name not in (*names, self.name)]
        if len(names) >= cap.most:
            raise ConflictError(
                f"Node {self.name} cannot be taken out of service: {cap.variable} is {cap.most}, and out already "
                f"{'is' if len(names) == 1 else 'are'} {some(names)}.",
                f"Bring those back first, or raise {cap.variable}. The playbook gpuready.k8s.doctor says how.",
            )

    def lift_taint(self) -> None:
        self._edit_own(
            f"let the GPU DaemonSets back on node {self.name}",
            lambda node: {"spec": {"taints": node.taints_with()}} if node.has_maintenance_taint else None,
        )

    def note(self, done: str, **fields: str) -> None:
        """Change fields of the record."""

        def patch(node: MaintainedNode) -> Json | None:
            record = replace(node.record, **fields)  # type: ignore[arg-type]
            return None if record == node.record else {"metadata": {"annotations": {MAINTENANCE_KEY: record.text}}}

        self._edit_own(done, patch)

    def hand_back(self) -> None:
        """Leave the node to the person who had drained it."""

        def patch(node: MaintainedNode) -> Json:
            record = node.record
            theirs = MaintenanceRecord(
                gpus=record.gpus, purpose=record.kept_for, holder=record.kept_by, since=record.since
            )
            return {"metadata": {"annotations": {MAINTENANCE_KEY: theirs.text}}}

        self._edit_own(f"handed node {self.name} back", patch)

    def end(self) -> None:
        """Take off every mark, and a cordon that is ours."""

        def patch(node: MaintainedNode) -> Json:
            marks = [MAINTENANCE_KEY, *([CORDON_ANNOTATION] if node.has_our_cordon_mark else [])]
            spec: Json = {} if node.is_cordoned_by_another else {"unschedulable": None}
            spec |= {"taints": node.taints_with()} if node.has_maintenance_taint else {}
            return {"metadata": {"annotations": dict.fromkeys(marks)}, "spec": spec}

        self._edit_own(f"ended the maintenance of node {self.name}", patch)

    def beat_while(self, is_alive: Callable[[], bool]) -> None:
        """Show that the holder lives, from when it takes the node until it gives it up. If it ends first, say so."""
        has_held = False
        while is_alive():
            with suppress(GpuReadyError):  # a control plane's own host may be rebooting
                holds = self._rewrite(heartbeat=timestamp(self.now()))
                if has_held and not holds:
                    return
                has_held = holds
            for _ in Deadline(self._run.clock, _BEAT_SECONDS).polls(longest_pause=0.5):
                if not is_alive():
                    break
        self._rewrite(holder="")

    @contextmanager
    def beating(self) -> Iterator[None]:
        """The same for work that is done within one task. The node may vanish meanwhile."""
        ended = threading.Event()

        def beat() -> None:
            while not ended.wait(_BEAT_SECONDS):
                with suppress(GpuReadyError):
                    self._rewrite(heartbeat=timestamp(self.now()))

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
            with suppress(GpuReadyError):
                self._rewrite(holder="")

    def _rewrite(self, **fields: str) -> bool:
        """Change the record, if it is still this holder's."""

        def patch(live: Json) -> Json | None:
            record = MaintenanceRecord.of(live)
            if record is None or record.holder != self.claim.holder:
                return None
            return {"metadata": {"annotations": {MAINTENANCE_KEY: replace(record, **fields).text}}}  # type: ignore[arg-type]

        live = self.read().api_object
        self._kube.edit(f"{NODES}/{self.name}", live, patch)
        return patch(live) is not None

    def _edit_own(self, done: str, patch: Callable[[MaintainedNode], Json | None]) -> None:
        def guarded(node: MaintainedNode) -> Json | None:
            if not node.is_in_maintenance:
                return None
            self.require_own(node)
            return patch(node)

        self._edit(done, guarded)

    def _edit(self, done: str, patch: Callable[[MaintainedNode], Json | None]) -> None:
        if patch(node := self.read()):
            with self._run.writing(done):
                self._kube.edit(f"{NODES}/{self.name}", node.api_object, lambda live: patch(node.from_api(live)))
