"""A node's earlier repairs, kept on its Node so that a repeat offender can be named."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

from .._core.errors import some
from .._core.inputs import Json
from .._core.markers import REPAIRS_ANNOTATION
from .._core.nested import dig
from .._core.run import Run
from .._kube.client import KubeClient
from .._kube.drain import NODES
from .._kube.maintenance import timestamp
from .._kube.redact import quotable
from .._nodes.custody import MaintainedNode

_MOST_KEPT = 10
_RECENT_DAYS = 30
_TOO_MANY = 2


class PastRepair(NamedTuple):
    since: str  # when the node went out of service, which the steps of one repair share
    action: str
    reason: str


def history_of(node: Json) -> list[PastRepair]:
    """The oldest first. A damaged record counts as none."""
    try:
        stored = json.loads(dig(node, "metadata", "annotations", REPAIRS_ANNOTATION) or "[]")
        return [PastRepair(*(quotable(each.get(name)) for name in PastRepair._fields)) for each in stored]
    except (AttributeError, TypeError, ValueError):
        return []


def remember(kube: KubeClient, node: MaintainedNode, run: Run) -> None:
    """Add the step that is under way on a node, unless an interrupted run has."""
    record, history = node.record, history_of(node.api_object)
    if (record.since, record.step) not in ((each.since, each.action) for each in history):
        _write(kube, node, [*history, PastRepair(record.since, record.step, record.reason)], run)


def forget(kube: KubeClient, node: MaintainedNode, run: Run) -> None:
    """For a new machine that has taken over the old one's Node."""
    if history_of(node.api_object):
        _write(kube, node, [], run)


def _write(kube: KubeClient, node: MaintainedNode, history: Sequence[PastRepair], run: Run) -> None:
    text = json.dumps([each._asdict() for each in history[-_MOST_KEPT:]]) if history else None
    with run.writing(f"wrote the history of node {node.name}"):
        kube.patch(f"{NODES}/{node.name}", {"metadata": {"annotations": {REPAIRS_ANNOTATION: text}}})


def repeat_offence(node: MaintainedNode, now: float) -> str:
    """What makes the node a repeat offender, as a clause, or nothing. A repair that is under way does not count."""
    earliest = timestamp(now - _RECENT_DAYS * 24 * 3600)
    recent = {each.since: each for each in history_of(node.api_object) if earliest <= each.since != node.record.since}
    if len(recent) < _TOO_MANY:
        return ""
    reasons = some([*dict.fromkeys(each.reason or each.action for each in reversed(recent.values()))], 3)
    return f"a repeat offender, with {len(recent)} earlier repairs in {_RECENT_DAYS} days ({reasons})"
