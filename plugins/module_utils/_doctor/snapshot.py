"""What the checks know of a cluster, in records small enough to hold for thousands of nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, StrEnum, auto

from .._core.inputs import Json
from .._core.markers import FENCES_NAME
from .._kube.components import Component
from .._kube.nodes import Node
from .._kube.pods import Stall

# The name of NVIDIA's DRA driver. Its devices are counted among a node's allocatable GPUs under this name.
DRA_GPUS = "gpu.nvidia.com"


class Helper(StrEnum):
    """A DaemonSet that GPUs wait for. It is no Component, so nothing else takes it for part of a stack."""

    OPERATOR_FENCES = FENCES_NAME
    VM_MANAGER = "vm_manager"  # one of those that hand GPUs to virtual machines


Layer = Component | Helper
PodKey = tuple[str, str]  # its namespace and name


def seconds_of(time: object) -> float:
    """A time of the API in seconds since the epoch, or 0 when it is not known."""
    try:
        return datetime.fromisoformat(str(time)).timestamp() if time else 0.0
    except (ValueError, OverflowError):
        return 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class _Named:
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def key(self) -> PodKey:
        return self.namespace, self.name


@dataclass(frozen=True, slots=True, kw_only=True)
class Restart:
    """The last bad end of a container whose pod is ready again."""

    container: str
    reason: str
    ended: float
    count: int
    memory_limit: str


@dataclass(frozen=True, slots=True, kw_only=True)
class DaemonSet(_Named):
    uid: str
    component: Layer
    placement: Json  # the parts of its pod spec that choose nodes
    containers: tuple[str, ...]  # their names, without the init containers
    runtime_class: str
    owner: tuple[str, str] | None  # the kind and name of the GPU Operator's resource that writes it
    is_ours: bool
    template_generation: str  # empty where old pods are not replaced by themselves
    ready_pods: int | None  # None: the snapshot has no status
    host_paths: tuple[str, ...] = ()
    driver_digest: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class DaemonPod(_Named):
    daemonset: str
    node: str
    template_generation: str
    stall: Stall | None  # None: ready
    state_since: str  # since when it is ready or stalled, as the API writes a time
    crashed_at: str  # when a container of a stalled pod last ended
    restart: Restart | None
    driver_digest: str = ""


class Role(Enum):
    WORKLOAD = auto()
    TEST = auto()  # the GPU Operator's validator starts it, to run CUDA
    OPERATOR = auto()
    LABELLER = auto()  # the master of Node Feature Discovery
    AUTOSCALER = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class PlacedPod(_Named):
    """A pod on a node that uses GPUs, or on which they depend, and that is of none of the stack's DaemonSets."""

    role: Role
    node: str
    container: str  # the one that asks for GPUs, or else the first
    image: str
    asks: bool  # for GPUs, in its limits or through a claim
    devices: int  # those in its limits
    picks_gpus: bool  # by NVIDIA's variable or a CDI annotation, which overrides what the plugin gave it
    fails_beside: bool  # the container that fails is not one that asks for GPUs
    has_memory_shm: bool  # its /dev/shm is a volume in memory. Both are known only of a pod that fails
    runtime_class: str
    stall: Stall | None  # None: ready
    restart: Restart | None
    is_over: bool  # it has failed for good
    began: float
    failed_at: float

    @property
    def is_for_gpus(self) -> bool:
        return self.asks or self.runtime_class.startswith("nvidia")


@dataclass(frozen=True, slots=True, kw_only=True)
class SmallShmPod(_Named):
    """A running pod with several GPUs in a container that has only the default /dev/shm."""


@dataclass(frozen=True, slots=True, kw_only=True)
class StuckJob(_Named):
    """A GPU pod that the operator evicts only if its upgrade policy says so."""

    node: str
    obstacles: tuple[str, ...]  # keys of driver_upgrade.OBSTACLES


@dataclass(frozen=True, slots=True, kw_only=True)
class PendingPod(_Named):
    """A pod that has no node, and asks for GPUs or has a ResourceClaim."""

    wants: Mapping[str, int]
    claims: tuple[str, ...]
    unused_templates: tuple[str, ...]  # from which its claims have yet to be made
    placement: Json
    scheduler_says: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim(_Named):
    gpus: int  # the fewest of NVIDIA's devices that satisfy it
    is_choosy: bool  # not every device will do
    allocated_on: Sequence[Json] | None  # node selector terms. Empty: any node. None: not allocated


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    reason: str
    kind: str
    namespace: str
    name: str
    uid: str
    message: str
    seen: float  # seconds since the epoch


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """The GPU Operator's ClusterPolicy."""

    name: str
    state: str
    reason: str
    message: str
    plugin_enabled: bool
    is_ours: bool  # the collection's Helm release writes it
    overrides: tuple[str, ...] = ()  # the obstacles to an eviction that its driver upgrades pass over


@dataclass(frozen=True, slots=True, kw_only=True)
class Slice:
    """GPUs that a node offers through Dynamic Resource Allocation."""

    node: str
    generation: int
    devices: int


@dataclass(frozen=True, slots=True, kw_only=True)
class IdlePool:
    """A pool without nodes that an autoscaler would grow."""

    name: str
    scaler: str
    has_gpus: bool  # False: nothing tells
    problem: str = ""  # why it cannot grow


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    nodes: Sequence[Node] = ()
    daemonsets: Sequence[DaemonSet] = ()
    pods: Sequence[DaemonPod] = ()
    placed: Sequence[PlacedPod] = ()
    pending: Sequence[PendingPod] = ()
    small_shm: Sequence[SmallShmPod] = ()
    stuck_jobs: Sequence[StuckJob] = ()  # only of a live cluster, on the nodes whose driver upgrade failed
    events: Sequence[Event] = ()
    policies: Sequence[Policy] = ()
    slices: Sequence[Slice] = ()
    claims: Sequence[Claim] = ()  # complete only where a pending pod has one
    node_pools: Sequence[IdlePool] = ()  # Karpenter's. Read only when no node shows a GPU, as is the next
    node_groups: Sequence[Sequence[IdlePool]] = ()  # those in each status of a Cluster Autoscaler
    # The most telling line of a pod's log.
    logs: Mapping[PodKey, str] = field(default_factory=dict)
    # Why a kind could not be read, by its plural name and namespace. An empty namespace stands for all.
    unread: Mapping[tuple[str, str], str] = field(default_factory=dict)
    taken: float | None = None  # seconds since the epoch; None for a file
    latest: float = 0.0  # the last time that a file shows, which stands for the present
    has_workloads: bool = True  # users' pods were read, as they are not for a wait

    @property
    def now(self) -> float:
        return self.taken or self.latest

    def is_within(self, seconds: float, time: float) -> bool:
        """Whether a time is recent. One that is not known counts as recent."""
        return not time or self.now - time <= seconds
