"""What the judge is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from .._core.errors import some
from .._core.inputs import Json
from .._core.taints import NO_EXECUTE, Taint, tolerates
from .._model.view import PoolView, pool_name_of
from .jobs import is_job

# Says whether a change stops a pod that runs on one of its nodes.
PodTest = Callable[[Json], bool]


def every_pod(pod: Json) -> bool:
    """For nodes that are removed, rolled or drained."""
    return True


def evicted_by(taints: Iterable[Taint]) -> PodTest:
    """For new taints. A toleration with a time limit only puts the eviction off."""
    evicting = [taint for taint in taints if taint.effect == NO_EXECUTE]

    def is_evicted(pod: Json) -> bool:
        for taint in evicting:
            first = next((each for each in pod["spec"].get("tolerations") or () if tolerates(each, taint)), None)
            if first is None or first.get("tolerationSeconds") is not None:
                return True
        return False

    return is_evicted


class _LabelledNode(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def labels(self) -> Mapping[str, str]: ...


def pools_of(nodes: Iterable[_LabelledNode], pools: Sequence[PoolView] = ()) -> frozenset[str | None]:
    """The pools of these nodes, by the listed pools and else by the nodes' labels. None stands for a node of none."""
    return frozenset(
        next((pool.name for pool in pools if pool.holds(node.name, node.labels)), None) or pool_name_of(node.labels)
        for node in nodes
    )


@dataclass(frozen=True)
class Restart:
    """The pods of DaemonSets that a write ends some time later. Each DaemonSet is named with its namespace."""

    ends: tuple[str, ...]
    rolls_out: tuple[str, ...] = ()  # those that bring the successors, which can do harm until they are ready


@dataclass(frozen=True, kw_only=True)
class Disruption:
    """A change as the judge sees it: where it happens, and which pods there it stops."""

    what: str  # a sentence without its full stop: "The operator's driver is removed"
    pools: Collection[str | None]  # whose consent it takes
    # By name. A function is called when it is judged, and may fail. None: every node.
    nodes: Collection[str] | Callable[[], Collection[str]] | None
    stops: PodTest = is_job  # by default the GPUs are reset, or lose their driver
    # It needs consent also where it stops no job now, unless its nodes are idle and are cordoned first.
    strict: bool = False
    cordon_gap: str = ""  # why a cordon could not keep jobs from harm, as words that follow "as"
    restart: Restart | None = None  # a cordon must outlast it
    fears_unknown: bool = True  # false where a job is so unlikely that only one that is seen counts


@dataclass(frozen=True)
class Budget:
    """A PodDisruptionBudget, with the number of pods that it would let go now."""

    name: str
    allows: int


@dataclass(frozen=True, kw_only=True)
class StoppedPod:
    name: str  # with its namespace
    node: str
    gpus: int  # 0 where the pod holds them in a way that has no count
    owner: str  # "Job llama", or empty for a pod that nothing would start again
    budgets: tuple[Budget, ...] | None  # None: they could not be read

    @property
    def may_end(self) -> bool:
        """Whether it can be waited for. These owners' pods are meant to run for ever."""
        return self.owner.partition(" ")[0] not in ("ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController")

    def __str__(self) -> str:
        facts = [f"{self.gpus} GPU{'s' * (self.gpus > 1)}"] if self.gpus else []
        facts += [self.owner] if self.owner else []
        facts += [f"budget {budget.name} allows {budget.allows}" for budget in self.budgets or ()]
        return f"{self.name} ({', '.join(facts)})" if facts else self.name

    def result(self) -> Json:
        budgets = None if self.budgets is None else [{"name": b.name, "allows": b.allows} for b in self.budgets]
        return {"name": self.name, "node": self.node, "gpus": self.gpus, "owner": self.owner, "budgets": budgets}


@dataclass(frozen=True, kw_only=True)
class Harm:
    """What a disruption would do to the cluster as it is."""

    disruption: Disruption
    nodes: tuple[str, ...] = ()
    jobs: tuple[StoppedPod, ...] = ()
    others: tuple[StoppedPod, ...] = ()  # they stop too, hold no GPU and are not a node's own
    bystanders: tuple[str, ...] = ()  # they go on, and keep the nodes from being idle
    unknown: str = ""  # why the cluster could not be asked. The lists then say nothing
    awaited: tuple[StoppedPod, ...] | None = None  # where the run waits for jobs: those that get time to end

    @property
    def is_idle(self) -> bool:
        """Whether the nodes are known to hold only their own pods, and no job among those."""
        return not (self.unknown or self.jobs or self.others or self.bystanders)

    @property
    def needs_consent(self) -> bool:
        return bool(self.jobs or self.disruption.strict or (self.unknown and self.disruption.fears_unknown))

    def __str__(self) -> str:
        gap = self.disruption.cordon_gap if self.is_idle or self.awaited is not None else ""
        return f"{self.disruption.what}. It {self.effect}." + (f" A cordon is not enough, as {gap}." if gap else "")

    @property
    def effect(self) -> str:
        """Which pods stop, as words that follow "it"."""
        if self.unknown:
            return f"may stop GPU pods, and that could not be checked ({self.unknown})"
        stopped = [
            f"the {kind} {some([str(pod) for pod in pods])}"
            for kind, pods in (("GPU pods", self.jobs), ("other pods" if self.jobs else "pods", self.others))
            if pods
        ]
        if stopped:
            return f"stops {', and '.join(stopped)}"
        in_use = f", but its nodes are in use by {some(list(self.bystanders))}" if self.bystanders else ""
        return f"stops no pod that runs now{in_use}"

    def result(self) -> Json:
        return {
            "what": self.disruption.what,
            "pools": sorted(pool for pool in self.disruption.pools if pool),
            "jobs": None if self.unknown else [pod.result() for pod in self.jobs],
            "other_pods": None if self.unknown else [pod.result() for pod in self.others],
            "unknown": self.unknown or None,
        }
