"""What a cloud sells in one region, at what price, and how much of it this account may have."""

from __future__ import annotations

from dataclasses import dataclass

from .._core.gpu_models import are_different_models, canonical_model, memory_gb_in
from .machine import MachineType
from .pool import Gpu, Pool


@dataclass(frozen=True)
class Machine:
    """One machine, as it is bought."""

    type: str
    gpu: Gpu | None = None  # it matters where GPUs are attached to a type
    spot: bool = False
    reserved: bool = False
    zones: tuple[str, ...] = ()  # empty: any
    is_time_limited: bool = False

    @classmethod
    def all_of(cls, pool: Pool) -> list[Machine]:
        """One for each of the pool's types."""
        fields = pool.fields
        return [
            cls(name, pool.gpu, fields.spot, bool(fields.reservation), fields.zones, pool.is_time_limited)
            for name in fields.instance_types
        ]


@dataclass(frozen=True, kw_only=True)
class Quota:
    """A limit of the account, and what one machine takes of it."""

    name: str  # by which a user finds it in the cloud's console, and the same for all machines that share it
    unit: str  # "vCPUs"
    limit: float
    used: float | None  # None: the cloud does not tell
    per_machine: float

    @property
    def left(self) -> float:
        """At most this much."""
        return max(0, self.limit - (self.used or 0))


@dataclass(frozen=True, kw_only=True)
class Reservation:
    name: str  # as a pool's field `reservation` takes it
    zone: str | None
    free: int


class Marketplace:
    """A cloud overrides what its API can tell. Each method reads only when it is called, and needs no cluster.

    The rights are optional: a method raises as any call does, and its callers carry on without the answer.
    """

    region = ""

    def gpu_types(self) -> list[MachineType]:
        """The types that are sold here with whole NVIDIA GPUs, each with its zones and with no price.

        Where GPUs are attached, there is one entry for each count of each model, on the smallest sensible type.
        """
        return []

    def zones_of(self, machine: Machine) -> tuple[str, ...]:
        """The zones that offer it, with those last where it is sold out. Empty where the cloud has no zones."""
        return ()

    def hourly_price(self, machine: Machine) -> float | None:
        """The list price in US dollars, and for spot the highest of its zones. It tries once, and only briefly."""
        return None

    def quotas(self, machine: Machine) -> list[Quota]:
        return []

    def reservations(self, machine: Machine) -> list[Reservation]:
        """Those that a pool of this machine could name now."""
        return []

    def stock_hint(self, machine: Machine) -> str | None:
        """The cloud's own word on whether it can be had, such as "spot placement score 3 of 10"."""
        return None


def is_gpu(wanted: Gpu, found: Gpu | None) -> bool:
    """Whether a machine's GPUs may be the wanted ones."""
    return found is not None and found.count == wanted.count and not are_different_models(found.model, wanted.model)


def with_model(types: list[MachineType], model: str) -> list[MachineType]:
    """The types that have this model, and its memory if it names one. An A10G serves as an A10 where none is sold."""
    memory = memory_gb_in(model)
    named = [(each, each.gpu.model) for each in types if each.gpu and _has_memory(each, each.gpu, memory)]
    exact = [each for each, name in named if canonical_model(name) == canonical_model(model)]
    return exact or [each for each, name in named if canonical_model(name) == f"{canonical_model(model)}g"]


def _has_memory(machine_type: MachineType, gpu: Gpu, memory: int | None) -> bool:
    known = machine_type.gpu_memory_gb or memory_gb_in(gpu.model)
    # Clouds count an L4's 24 GB as anything from 22.
    return memory is None or (known is not None and abs(known - memory) <= memory / 10)
