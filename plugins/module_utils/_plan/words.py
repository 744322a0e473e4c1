"""Short clauses for the summary, in which objects that do the same are named together."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from .._core.errors import some
from .._core.inputs import Json
from .._core.taints import NO_SCHEDULE
from .._harm.model import Harm
from .._kube.components import Component, component_of
from .model import Change

STACK = "stack"  # the line of the summary that the GPU stack's objects share

_OPENING = r"^(An?|The|\w+ing) "
_TITLES = {
    Component.DCGM: "DCGM",
    Component.DCGM_EXPORTER: "DCGM exporter",
    Component.DRA_DRIVER: "DRA driver",
    Component.GPU_FEATURE_DISCOVERY: "GPU Feature Discovery",
    Component.MIG_MANAGER: "MIG manager",
    Component.MPS_DAEMON: "MPS daemon",
    Component.NODE_FEATURE_DISCOVERY: "Node Feature Discovery",
}


@dataclass(frozen=True)
class Clause:
    """`predicate` has "{s}" where one subject takes an s: "also tolerate{s} tier=infer"."""

    subject: str
    predicate: str


def worded(drafts: Iterable[tuple[Change, Sequence[Clause]]]) -> list[Change]:
    """The changes with their words. One that has no clause keeps those that it has."""
    drafts = list(drafts)
    subjects: dict[str, dict[str, None]] = {}
    for clause in (clause for _, clauses in drafts for clause in clauses):
        subjects.setdefault(clause.predicate, {})[clause.subject] = None
    sentences = {
        predicate: f"{listed(_ranked(names))} {predicate.replace('{s}', '' if len(names) > 1 else 's')}"
        for predicate, names in subjects.items()
    }
    return [
        replace(change, says="; ".join(sentences[each.predicate] for each in clauses) or change.says)
        for change, clauses in drafts
    ]


def _ranked(subjects: Iterable[str]) -> list[str]:
    return sorted(subjects, key=lambda subject: not subject.startswith("device plugin"))


def listed(names: list[str], most: int = 5) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if 1 < len(names) <= most else some(names, most)


def daemonset_title(daemonset: Json) -> str:
    component = component_of(daemonset)
    if component in (None, Component.FABRIC, Component.GATE):
        return f"DaemonSet {daemonset['metadata']['name']}"
    return _TITLES.get(component) or component.replace("_", " ")


def toleration_clauses(subject: str, before: Iterable[Json] | None, after: Iterable[Json] | None) -> list[Clause]:
    old, new = ([*map(_toleration, entries or ())] for entries in (before, after))
    gained, lost = [each for each in new if each not in old], [each for each in old if each not in new]
    return [
        Clause(subject, f"{adverb} tolerate{{s}} {some(entries)}")
        for adverb, entries in (("also", gained), ("no longer", lost))
        if entries
    ]


def _toleration(entry: Json) -> str:
    text = f"{entry.get('key') or 'every taint'}={entry.get('value') or ''}".removesuffix("=")
    return text if entry.get("effect") in (None, "", NO_SCHEDULE) else f"{text}:{entry['effect']}"


def with_harms(change: Change, harms: Sequence[Harm], cordons: bool = False) -> Change:
    """The change with the jobs that it stops, and in its words how it does."""
    causes = (harm.disruption.what for harm in harms if harm.needs_consent)
    phrases = dict.fromkeys([change.says, *(re.sub(_OPENING, lambda word: word[0].lower(), each) for each in causes)])
    return replace(change.stopping(harms, cordons=cordons), says="; ".join(filter(None, phrases)))
