"""What a node shows of its gate, and how a run opens it. The gate's own pod is in _verify/programs/gate.py."""

from __future__ import annotations

import json
from typing import NamedTuple

from .._core.inputs import Json
from .._core.markers import GATE_ANNOTATION, GATE_TAINT_KEY
from .._core.nested import dig
from .._core.run import Run
from .client import KubeClient
from .redact import quotable

OPEN, FAILED = "open", "failed"


class Gate(NamedTuple):
    """The record on a closed node. All is empty until the gate's pod has written one."""

    state: str = ""  # waiting, checking or failed; or open, just before its taint is lifted
    reason: str = ""
    action: str = ""  # for a failure, the least step that can mend it: reboot or replace


def gate_of(node: Json) -> Gate | None:
    """The record of a node that the gate keeps closed, or None for any other node."""
    if not any(taint["key"] == GATE_TAINT_KEY for taint in dig(node, "spec", "taints") or ()):
        return None
    try:
        record = json.loads(dig(node, "metadata", "annotations", GATE_ANNOTATION) or "{}")
        return Gate(*(quotable(record.get(name)) for name in Gate._fields))
    except (ValueError, TypeError, AttributeError):
        return Gate()


def lift(kube: KubeClient, node: Json, run: Run, reason: str = "A run opened it.") -> None:
    """Open a node, and record why, so that the gate's pod lifts the taint again should a cloud bring it back."""

    def patch(live: Json) -> Json:
        record = {"state": OPEN, "reason": reason, "machine": dig(live, "status", "nodeInfo", "systemUUID") or ""}
        return _without_taint(live, json.dumps(record))

    name = node["metadata"]["name"]
    with run.writing(f"opened the gate of node {name}"):
        kube.edit(f"/api/v1/nodes/{name}", node, patch)


def erase(kube: KubeClient, node: Json, run: Run) -> None:
    """Take all of the gate from a node."""
    name = node["metadata"]["name"]
    if gate_of(node) or dig(node, "metadata", "annotations", GATE_ANNOTATION):
        with run.writing(f"removed the gate from node {name}"):
            kube.edit(f"/api/v1/nodes/{name}", node, lambda live: _without_taint(live, None))


def _without_taint(node: Json, record: str | None) -> Json:
    kept = [taint for taint in dig(node, "spec", "taints") or () if taint["key"] != GATE_TAINT_KEY]
    spec = {"spec": {"taints": kept or None}} if gate_of(node) else {}
    return {"metadata": {"annotations": {GATE_ANNOTATION: record}}, **spec}
