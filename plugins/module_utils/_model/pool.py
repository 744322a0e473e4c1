"""A pool as it is, or as it will be, in the same words on every provider."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, is_dataclass
from enum import StrEnum
from typing import Any, Literal, TypedDict, Unpack, cast

from .._core.errors import ProviderFaultError
from .._core.inputs import Json
from .._core.markers import POOL_LABEL
from .._core.taints import Taint


@dataclass(frozen=True)
class Gpu:
    model: str
    count: int  # on each node


@dataclass(frozen=True)
class Bounds:
    min: int
    max: int

    def clamp(self, size: int) -> int:
        return max(self.min, min(size, self.max))


@dataclass(frozen=True)
class Sharing:
    method: str  # time_slicing, mps or mig
    value: int | str  # replicas, or a MIG profile


CommonField = Literal[
    "instance_type",
    "gpu",
    "count",
    "autoscaling",
    "zones",
    "spot",
    "reservation",
    "compact_placement",
    "labels",
    "taints",
    "gate",
    "tags",
    "sharing",
    "nodes",
    "node_selector",
    "disk.size_gb",
    "disk.type",
    "disk.encrypted",
    "disk.key",
]


class _CommonValues(TypedDict, total=False):
    instance_types: tuple[str, ...]
    gpu: Gpu | None
    count: int
    autoscaling: Bounds | None
    zones: tuple[str, ...] | None
    spot: bool
    reservation: str | None
    compact_placement: bool
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    gate: bool | None
    tags: Mapping[str, str]
    sharing: Sharing | None
    nodes: tuple[str, ...] | None
    node_selector: Mapping[str, str] | None
    disk_size_gb: int | None
    disk_type: str | None
    disk_encrypted: bool | None
    disk_key: str | None


def _key(attribute: str) -> str:
    return "instance_type" if attribute == "instance_types" else attribute.replace("disk_", "disk.")


class Fields(Mapping[str, Any]):
    """Settings by dotted name, such as "count", "disk.size_gb" or "eks.ami_type". It is never changed in place.

    Common fields are read as properties and written as keywords, so that the type checker sees a misspelt one.
    A property gives an empty value for a field that is left out; `has` tells that from one that is cleared.
    """

    def __init__(self, values: Mapping[str, Any] | None = None, /, **common: Unpack[_CommonValues]) -> None:
        self._values: Json = {**(values or {}), **{_key(name): value for name, value in common.items()}}

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Fields({self._values!r})"

    def __or__(self, other: Mapping[str, Any]) -> Fields:
        return Fields({**self, **other})

    def __ror__(self, other: Mapping[str, Any]) -> Fields:
        return Fields({**other, **self})

    def replace(self, **common: Unpack[_CommonValues]) -> Fields:
        return Fields(self, **common)

    def without(self, *names: str) -> Fields:
        return Fields({name: value for name, value in self.items() if name not in names})

    def has(self, name: CommonField) -> bool:
        return name in self._values

    def block(self, provider: str) -> Json:
        """One provider's own options, by their names without the prefix."""
        prefix = f"{provider}."
        return {name.removeprefix(prefix): value for name, value in self.items() if name.startswith(prefix)}

    @property
    def instance_types(self) -> tuple[str, ...]:
        return self.get("instance_type") or ()

    @property
    def instance_type(self) -> str:
        """The first of `instance_types`, for a pool that is known to have one."""
        return self.instance_types[0]

    @property
    def gpu(self) -> Gpu | None:
        return self.get("gpu")

    @property
    def count(self) -> int:
        """The size. A live or wanted pool always has one; of a spec, ask `stated_count`."""
        return cast(int, self["count"])

    @property
    def stated_count(self) -> int | None:
        return self.get("count")

    @property
    def autoscaling(self) -> Bounds | None:
        return self.get("autoscaling")

    @property
    def zones(self) -> tuple[str, ...]:
        return self.get("zones") or ()

    @property
    def spot(self) -> bool:
        return bool(self.get("spot"))

    @property
    def reservation(self) -> str | None:
        return self.get("reservation")

    @property
    def compact_placement(self) -> bool:
        return bool(self.get("compact_placement"))

    @property
    def labels(self) -> Mapping[str, str]:
        return self.get("labels") or {}

    @property
    def taints(self) -> tuple[Taint, ...]:
        return self.get("taints") or ()

    @property
    def gate(self) -> bool:
        return bool(self.get("gate"))

    @property
    def tags(self) -> Mapping[str, str]:
        return self.get("tags") or {}

    @property
    def sharing(self) -> Sharing | None:
        return self.get("sharing")

    @property
    def nodes(self) -> tuple[str, ...] | None:
        return self.get("nodes")

    @property
    def node_selector(self) -> Mapping[str, str] | None:
        return self.get("node_selector")

    @property
    def disk_size_gb(self) -> int | None:
        return self.get("disk.size_gb")

    @property
    def disk_type(self) -> str | None:
        return self.get("disk.type")

    @property
    def disk_encrypted(self) -> bool | None:
        return self.get("disk.encrypted")

    @property
    def disk_key(self) -> str | None:
        return self.get("disk.key")


@dataclass(frozen=True, kw_only=True)
class StackHints:
    """What a provider tells the GPU stack about a pool. It is returned as `details.stack`, less what is None."""

    supplies: tuple[str, ...] | None = None  # further layers that the cloud brings, such as "dcgm_exporter"
    exclusive: bool | None = None  # the cloud's add-on wants nothing of ours beside it
    lacks: tuple[str, ...] | None = None  # layers that an exclusive add-on does not bring, such as "driver"
    driver_installer: str | None = None  # in words, the DaemonSet of a stack extension that installs the driver
    needs_grid_driver: bool | None = None  # its GPUs are virtual ones, which NVIDIA's usual driver does not run
    operator: bool | None = None  # mode auto chooses the GPU Operator, even if the image has driver and toolkit
    # Of nodes that have not joined yet, such as "ubuntu22.04" and "k3s".
    os: str | None = None
    distribution: str | None = None

    @classmethod
    def from_json(cls, hints: Json) -> StackHints:
        known: Json = {name: value for name, value in hints.items() if name in cls.__dataclass_fields__}
        known |= {name: tuple(value) for name, value in known.items() if isinstance(value, list)}
        return cls(**known)

    def to_json(self) -> Json:
        return {name: plain(value) for name, value in asdict(self).items() if value is not None}

    def cloud_supplies(self, layer: str) -> bool:
        return bool(self.exclusive and layer not in (self.lacks or ())) or layer in (self.supplies or ())


@dataclass(frozen=True)
class Preinstalled:
    """What the node image or the cloud brings."""

    driver: bool = False
    toolkit: bool = False
    device_plugin: bool = False


MISSING = "missing"  # the status, in a result, of a listed pool that its cloud does not have


class Status(StrEnum):
    PLANNED = "planned"
    CREATING = "creating"
    UPDATING = "updating"
    DELETING = "deleting"
    ACTIVE = "active"
    DEGRADED = "degraded"
    FAILED = "failed"
    STOPPED = "stopped"

    @property
    def is_busy(self) -> bool:
        return self in (Status.CREATING, Status.UPDATING, Status.DELETING)


@dataclass(frozen=True)
class HealthIssue:
    """Why a pool is unhealthy. `fault` is the class of the error that reports it."""

    fault: type[ProviderFaultError]
    text: str


@dataclass(frozen=True)
class Unsized:
    """Why a pool's `count` and `autoscaling` may not tell its size. Such a pool is neither resized nor replaced."""

    cause: str  # follows the pool's name: "is stopped"
    next_step: str


@dataclass(frozen=True, kw_only=True)
class Pool:
    name: str  # in the inventory
    provider: str
    provider_names: tuple[str, ...]
    status: Status
    # Always holds "count", the live size, and "labels" and "taints" without those that the provider adds.
    fields: Fields
    # Selects exactly this pool's nodes by the provider's own label, so it also works for a pool with no marker.
    provider_selector: Mapping[str, str]
    ours: bool  # created by the collection, not adopted
    auto_created: bool = False  # by its cluster, for pending pods, so it is nobody's and goes with the cluster
    generation: int = 0  # rises with each replacement
    health_issue: HealthIssue | None = None
    unsized: Unsized | None = None
    # Of a live pool: the fields whose values the cloud may have chosen for its machine type. They stay behind with it.
    machine_bound: tuple[str, ...] = ()
    # Of a live pool: for some fields, a second value that a spec may state with the same meaning.
    synonyms: Mapping[str, Any] = field(default_factory=dict)
    # Of a planned successor: its predecessor's settings that it does not get, each in a few words and with no secret.
    left_behind: tuple[str, ...] = ()
    gpu: Gpu | None = None
    provider_labels: Mapping[str, str] = field(default_factory=dict)
    provider_taints: tuple[Taint, ...] = ()
    preinstalled: Preinstalled = field(default_factory=Preinstalled)
    nvidia_default_runtime: bool = False
    is_time_limited: bool = False  # the cloud lends its machines only for a set time
    fabric: str | None = None
    stack_hints: StackHints | None = None
    # Facts that only this provider has and that the GPU stack needs. They are returned, so never a secret.
    details: Mapping[str, Any] = field(default_factory=dict)
    # Whatever the adapter needs to write this pool again. It may hold secrets, so it is never shown.
    raw: Any = field(default=None, repr=False, compare=False)

    @property
    def may_have_nodes(self) -> bool:
        """Whether any machine may exist. During a shrink, or after it failed, the count is only the one asked for."""
        is_settled = self.status in (Status.ACTIVE, Status.PLANNED)
        return bool(self.fields.count or self.fields.autoscaling or self.unsized or not is_settled)

    @property
    def node_labels(self) -> dict[str, str]:
        return {**self.provider_labels, **self.fields.labels}

    @property
    def node_taints(self) -> tuple[Taint, ...]:
        return tuple(sorted({*self.fields.taints, *self.provider_taints}))

    @property
    def node_selector(self) -> dict[str, str]:
        """Selects the nodes by our marker, which a successor bears too, or else by the provider's label."""
        has_marker = self.node_labels.get(POOL_LABEL) == self.name
        return {POOL_LABEL: self.name} if has_marker else dict(self.provider_selector)

    @property
    def returned_details(self) -> Json:
        hints = {"stack": self.stack_hints.to_json()} if self.stack_hints else {}
        return cast(Json, plain({**self.details, **hints}))


def plain(value: object) -> Any:
    """A field's value as it is written in an inventory."""
    if isinstance(value, Taint):
        return str(value)
    if isinstance(value, Sharing):
        return {value.method: value.value}
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in sorted(value.items())}
    return [plain(item) for item in value] if isinstance(value, tuple | list) else value


def nested(fields: Mapping[str, Any]) -> Json:
    """Dotted names turned back into an inventory's mappings."""
    result: Json = {}
    for name, value in fields.items():
        if value is not None:
            block, dot, key = name.partition(".")
            if dot:
                result.setdefault(block, {})[key] = plain(value)
            else:
                result[name] = plain(value)
    if len(result.get("instance_type", ())) == 1:
        result["instance_type"] = result["instance_type"][0]
    return result
