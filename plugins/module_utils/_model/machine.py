"""A machine type and where it is sold, in the same words on every cloud.

Each cloud's `Catalog.machine_type(name)` gives one. Facts that only one cloud has go in a subclass.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from .pool import Gpu


class Market(StrEnum):
    ON_DEMAND = "on_demand"
    SPOT = "spot"


@dataclass(frozen=True)
class Offer:
    """One way to buy a machine type. That it is sold does not mean that it is in stock."""

    zone: str | None  # None: the region, with no zone named
    market: Market = Market.ON_DEMAND
    hourly_price: float | None = None  # None: unknown, which is never zero


@dataclass(frozen=True, kw_only=True)
class MachineType:
    name: str
    gpu: Gpu | None = None  # NVIDIA's only
    gpu_memory_gb: int | None = None  # of one GPU
    vcpus: int | None = None
    offers: tuple[Offer, ...] | None = None  # None: not looked up. Empty: it is not sold.

    @property
    def zones(self) -> tuple[str, ...]:
        """The zones in which it is known to be sold, sorted."""
        return tuple(sorted({offer.zone for offer in self.offers or () if offer.zone}))
