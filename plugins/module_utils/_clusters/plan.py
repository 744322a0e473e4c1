"""What a provider gives the shared logic of gpu_cluster: steps, from reads alone."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from .._core.inputs import Json
from .._core.operations import Operation
from .._core.preflight import Preflight
from .._harm.model import Harm
from .._kube import objects
from .._model.pool import Pool, plain
from .._plan import model as record
from .._plan.writes import deleted
from .._pools.changes import Change
from .._pools.rules import ChangeClass
from .model import Cluster, ClusterReader
from .request import ClusterRequest

IRREVERSIBLE = record.Flag(record.FlagKind.IRREVERSIBLE, "cannot be undone")
EVERYONE = "0.0.0.0/0"


@dataclass(frozen=True, kw_only=True)
class ClusterStep:
    description: str  # an order, distinct within its plan: "create the cluster"
    operation: Callable[[], Operation] = field(compare=False)
    changes: tuple[Change, ...] = ()
    # The objects that it writes. The first gets `changes` as its fields. A step that only waits has none.
    writes: tuple[record.Change, ...] = ()
    replaces_nodes: bool = False  # all of the cluster's, and so it stops every pod
    # How it can stop a job, as words that follow "it": "replaces every node". Such a step needs consent.
    danger: str = ""
    judged: bool = False  # the danger is the judge's answer, and its plan holds the harm
    # Steps run in their order. Neighbours with the same group run side by side.
    group: str = ""

    @property
    def change_class(self) -> ChangeClass:
        return ChangeClass.DISRUPTIVE if self.danger else ChangeClass.IN_PLACE

    def summary(self) -> Json:
        return {
            "description": self.description,
            "class": str(self.change_class),
            "danger": self.danger,
            "changes": [change.summary() for change in self.changes],
        }


@dataclass(frozen=True, kw_only=True)
class ClusterPlan:
    steps: Sequence[ClusterStep] = ()
    # What the provider's role must make before the steps can run, as {name: "create the VPC ..."}.
    prerequisites: Mapping[str, str] = field(default_factory=dict)
    # Kubernetes objects that belong with the cluster. The role hands them to gpu_apply after the steps.
    objects: Sequence[objects.Step] = ()
    # For a review: the objects that the role writes around the steps, and what stays as it is and should be seen.
    before_steps: Sequence[record.Change] = ()
    after_steps: Sequence[record.Change] = ()
    notices: Sequence[record.Notice] = ()
    details: Json = field(default_factory=dict)  # for the provider's role; returned, so never a secret
    future_id: str = ""  # tells a cluster that is yet to be made from a namesake in another account
    future_account: str = ""
    future_region: str = ""
    kept: Sequence[str] = ()  # in a removal: what is ours and stays, each with the reason
    takes_pools_along: bool = False  # in a removal: deleting the cluster deletes its pools
    harms: Sequence[Harm] = ()  # in a removal: the pods that it stops

    def lines(self) -> list[str]:
        steps = [f"{step.description} (it {step.danger})" if step.danger else step.description for step in self.steps]
        in_cluster = [f"{step.action} {objects.describe(step.definition)}" for step in self.objects]
        return [*self.prerequisites.values(), *steps, *in_cluster]

    def diff(self) -> Json:
        before: Json = {}
        after: Json = {}
        for step in self.steps:
            before |= {change.field: plain(change.before) for change in step.changes if change.before is not None}
            after |= {change.field: plain(change.after) for change in step.changes if change.after is not None}
        return {"before": before, "after": {**after, "steps": self.lines()} if self.steps else after}


@dataclass(frozen=True, kw_only=True)
class Removal:
    """What the shared logic has decided. It deletes our pools and their leftovers itself."""

    live: Cluster | None
    cluster_stays: bool  # it is not ours, or holds foreign pools
    foreign_pools: Sequence[Pool] = ()


@runtime_checkable
class ClusterManager(ClusterReader, Protocol):
    """What `ProviderEntry.cluster` gives where the provider changes anything. Else a ClusterReader will do.

    Planning never writes. After the steps a new manager plans again, and must then find no step.
    """

    @property
    def can_create(self) -> bool:
        """Whether it creates clusters. If not, the shared logic refuses a missing cluster and another version."""

    def plan(self, request: ClusterRequest, live: Cluster | None) -> ClusterPlan:
        """The steps to the stated cluster. `live` is None for a new one, and in a preflight may still be creating."""

    def plan_removal(self, request: ClusterRequest, removal: Removal) -> ClusterPlan:
        """The steps that delete the cluster unless it stays or is gone, and what else the collection made for it."""


@runtime_checkable
class ChecksFirst(Protocol):
    """A ClusterManager that can find out whether a plan will work."""

    def check(self, request: ClusterRequest, live: Cluster | None, plan: ClusterPlan, preflight: Preflight) -> None:
        """It reads, once, and only for a plan with steps or prerequisites. A removal is not checked."""


def setting(name: str, before: object, after: object) -> Change:
    """One entry of a step's changes."""
    return Change(name, before, after, ChangeClass.IN_PLACE)


def cluster_deletion(name: str) -> record.Change:
    return deleted("cluster", name).flagged(IRREVERSIBLE)


def open_api(option: str) -> record.Flag:
    """The flag for an API that anyone can reach. `option` is the variable that limits it."""
    return record.Flag(record.FlagKind.OPEN_API, f"its API is open to the world; {option} limits that")


def open_api_notice(name: str, option: str) -> record.Notice:
    flag = open_api(option)
    return record.Notice(f"cluster {name}", flag.text, flag.kind)
