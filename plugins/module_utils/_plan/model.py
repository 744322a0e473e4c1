"""The records of a plan. Every module that plans makes them, and one summary, file and comparison serve them all."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from .._core.consent import Consent
from .._harm.model import Harm, StoppedPod

# In a change's name or in a field's name: any text. It stands for what has no name until the run has begun.
ANY = "*"


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    REPLACE = "replace"
    DELETE = "delete"


class ChangeClass(StrEnum):
    """In rising order of the consent that a change needs."""

    IN_PLACE = "in_place"
    DISRUPTIVE = "disruptive"
    REPLACE = "replace"

    @property
    def rank(self) -> int:
        return list(ChangeClass).index(self)


class FlagKind(StrEnum):
    IRREVERSIBLE = "irreversible"
    OPEN_API = "open_api"
    GPU_GAP = "gpu_gap"
    DOUBLE_BILLING = "double_billing"
    UNSCHEDULABLE = "unschedulable"


@dataclass(frozen=True)
class Flag:
    """What a reviewer must not miss. `text` is a clause that stands alone: "cannot be undone"."""

    kind: str  # a FlagKind
    text: str
    subjects: tuple[str, ...] = ()  # whom it hits, where an approval covers only those


@dataclass(frozen=True)
class Field:
    """One value that changes, as plain JSON. `fields.py` makes those that hold secrets or lie deep in a document."""

    name: str
    before: Any
    after: Any
    known: bool = True  # false where only the run will find `after`, such as the id of a new network


@dataclass(frozen=True)
class Permit:
    """A consent that a change needs, whether or not it was given."""

    variable: str
    pool: str | None = None  # None: only `true` will do

    @classmethod
    def to_disrupt(cls, pool: str | None) -> Permit:
        return cls("gpu_allow_disruption", pool)

    @classmethod
    def to_replace(cls, pool: str) -> Permit:
        return cls("gpu_allow_replace", pool)


@dataclass(frozen=True, kw_only=True)
class Change:
    """One object that the run would write. Its kind and name are the same in every run, and unique in a plan."""

    action: Action
    kind: str  # "pool", "launch template", "DaemonSet"
    name: str
    says: str = ""  # a few words for the summary: "version 1.35 -> 1.36; rolls 2 nodes"
    part_of: str = ""  # the line of the summary that it shares: "pool train", "stack"
    change_class: ChangeClass = ChangeClass.IN_PLACE
    fields: tuple[Field, ...] = ()
    jobs: tuple[StoppedPod, ...] = ()  # the GPU pods that it stops
    jobs_unknown: str = ""  # why it may stop others too
    other_pods: tuple[str, ...] = ()  # they stop too, and hold no GPU
    consent: tuple[Permit, ...] = ()
    flags: tuple[Flag, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)  # for readers of the file, and never compared

    @property
    def subject(self) -> str:
        return f"{self.kind} {self.name}".strip()

    @property
    def line(self) -> str:
        return self.part_of or self.subject

    def flagged(self, *flags: Flag) -> Change:
        return replace(self, flags=_once((*self.flags, *flags)))

    def stopping(self, harms: Collection[Harm], *, cordons: bool = False, asks: bool = True) -> Change:
        """This change with the judge's answers: the pods that it stops, and the consent that this takes.

        With `cordons`, idle nodes are cordoned instead of asking. Without `asks`, another consent covers the harms.
        """
        grave = [harm for harm in harms if harm.needs_consent]
        asked = [harm for harm in grave if not (cordons and harm.is_idle and not harm.disruption.cordon_gap)]
        permits = [Permit.to_disrupt(pool) for harm in asked if asks for pool in harm.disruption.pools or (None,)]
        jobs = {pod.name: pod for pod in (*self.jobs, *(pod for harm in harms for pod in harm.jobs))}
        is_raised = grave and self.change_class is ChangeClass.IN_PLACE
        return replace(
            self,
            change_class=ChangeClass.DISRUPTIVE if is_raised else self.change_class,
            jobs=tuple(jobs.values()),
            jobs_unknown=self.jobs_unknown or next((harm.unknown for harm in grave if harm.unknown), ""),
            other_pods=_once((*self.other_pods, *(pod.name for harm in harms for pod in harm.others))),
            consent=_once((*self.consent, *sorted(permits, key=str))),
        )


@dataclass(frozen=True)
class Notice:
    """A line of the summary that is no change, such as that the API is open to the world and stays so."""

    subject: str
    text: str
    kind: str = ""  # a FlagKind, if one fits


@dataclass(frozen=True)
class UnlistedPool:
    """A pool that the collection made, and that the inventory does not name."""

    name: str
    billed: str = ""  # "4 L4", or "3 x m5.large". Empty when it has no nodes


@dataclass(frozen=True)
class Refusal:
    """An error that a module would have raised for want of consent."""

    problem: str
    next_step: str
    kind: str = "consent"


@dataclass(frozen=True, kw_only=True)
class Target:
    """The cluster, or the group of hosts, that a plan is for."""

    name: str  # the inventory's name for it, which also names the file
    # Shown after the name, in order: {"provider": "eks", "account": "123456789012", "region": "us-east-2"}
    place: Mapping[str, str] = field(default_factory=dict)
    # Not shown: {"cluster": "research", "uid": ...}. An approval needs all that both plans know of these two to agree.
    identity: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What one module would do, or with a target, what the whole run would do to one cluster."""

    changes: tuple[Change, ...] = ()
    notices: tuple[Notice, ...] = ()
    unlisted_pools: tuple[UnlistedPool, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    cost: Mapping[str, Any] | None = None  # as `Cost.result` gives it, where the plan changes it
    target: Target = field(default_factory=lambda: Target(name=""))

    @property
    def consent_needed(self) -> dict[str, str]:
        """Each variable with the narrowest value that lets all the changes through."""
        pools: dict[str, set[str | None]] = {}
        for permit in (permit for change in self.changes for permit in change.consent):
            pools.setdefault(permit.variable, set()).add(permit.pool)
        return {variable: Consent().widened(pools[variable]) for variable in sorted(pools)}


def _once(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))
