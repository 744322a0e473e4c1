"""The region's GPU sizes and their prices, and the subscription's quota and reservations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

from ..._core.errors import InputError
from ..._core.inputs import Json
from ..._core.run import Run
from ..._model.machine import MachineType
from ..._model.market import Machine, Marketplace, Quota, Reservation
from .catalog import Catalog, Place
from .prices import hourly_prices
from .session import COMPUTE_API_VERSION, Azure, location_of, setting


@dataclass(frozen=True)
class Region:
    """A place with no cluster."""

    azure: Azure
    subscription: str
    location: str

    @classmethod
    def of(cls, params: Json, run: Run) -> Region:
        parts = {"subscription_id": setting(params, "subscription_id"), "region": location_of(params)}
        if missing := " and ".join(name for name, value in parts.items() if not value):
            raise InputError(f"Azure's offers depend on the {missing}.", f"Set {missing}.")
        return cls(Azure(params, run), *(quote(value, safe="") for value in parts.values()))


class AksMarket(Marketplace):
    def __init__(self, place: Place, catalog: Catalog, pools: Callable[[], list[Json]] = list) -> None:
        """`pools` gives the properties of the cluster's agent pools."""
        self._place = place
        self._catalog = catalog
        self._pools = pools
        self._prices: dict[str, dict[bool, float]] = {}

    @cached_property
    def region(self) -> str:  # type: ignore[override]
        return self._place.location

    def gpu_types(self) -> list[MachineType]:
        return [
            size
            for size in map(self._catalog.machine_type, self._catalog.listed)
            if size.has_whole_gpus and size.offers
        ]

    def zones_of(self, machine: Machine) -> tuple[str, ...]:
        return self._catalog.machine_type(machine.type).zones

    def hourly_price(self, machine: Machine) -> float | None:
        size = self._catalog.machine_type(machine.type).name  # the price list minds the case
        if size not in self._prices:
            self._prices[size] = hourly_prices(self.region, size, verify=self._place.azure.verify)
        return self._prices[size].get(machine.spot)

    def quotas(self, machine: Machine) -> list[Quota]:
        """A reservation has taken its quota already."""
        size = self._catalog.machine_type(machine.type)
        if machine.reserved or not size.vcpus:
            return []
        names = ("lowPriorityCores",) if machine.spot else (size.family, "cores")
        # Deallocated machines count as used, and a pool that starts them again takes nothing more.
        may_restart = any(
            (pool.get("vmSize") or "").lower() == size.name.lower()
            and "Deallocate" in (pool.get("scaleDownMode"), pool.get("scaleSetEvictionPolicy"))
            for pool in self._pools()
        )
        return [
            Quota(
                name=usage["name"].get("localizedValue") or name,
                unit="vCPUs",
                limit=int(usage["limit"]),
                used=None if may_restart else int(usage["currentValue"]),
                per_machine=size.vcpus,
            )
            for name in names
            if (usage := self._usages.get(_plain(name)))
        ]

    def reservations(self, machine: Machine) -> list[Reservation]:
        found = []
        for group, reservation in self._reservations:
            if reservation["sku"]["name"].lower() == machine.type.lower() and not machine.spot:
                path = f"{reservation['id']}?api-version={COMPUTE_API_VERSION}&$expand=instanceView"
                properties = self._place.azure.call("GET", path, "read a capacity reservation").body["properties"]
                use = (properties.get("instanceView") or {}).get("utilizationInfo") or {}
                free = reservation["sku"]["capacity"] - len(use.get("virtualMachinesAllocated") or ())
                if free > 0 and properties.get("provisioningState") == "Succeeded":
                    found.append(Reservation(name=group, zone=min(reservation.get("zones") or [None]), free=free))
        return found

    def stock_hint(self, machine: Machine) -> str | None:
        zones = self._catalog.machine_type(machine.type).closed_zones
        return f"closed to this subscription in zone {', '.join(zones)}" if zones else None

    @cached_property
    def _usages(self) -> dict[str, Json]:
        usages = self._list(f"{self._compute}/locations/{self.region}/usages", f"read the quota of {self.region}")
        return {_plain(usage["name"]["value"]): usage for usage in usages}

    @cached_property
    def _reservations(self) -> list[tuple[str, Json]]:
        """Each with the id of its group, which is what a pool names."""
        action = "list the capacity reservations"
        return [
            (group["id"], reservation)
            for group in self._list(f"{self._compute}/capacityReservationGroups", action)
            if _plain(group["location"]) == self.region
            for reservation in self._list(f"{group['id']}/capacityReservations", action)
        ]

    @property
    def _compute(self) -> str:
        return f"/subscriptions/{self._place.subscription}/providers/Microsoft.Compute"

    def _list(self, path: str, action: str) -> list[Json]:
        return list(self._place.azure.items(f"{path}?api-version={COMPUTE_API_VERSION}", action))


def _plain(name: str) -> str:
    return name.replace(" ", "").lower()
