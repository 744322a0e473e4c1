"""The project's reservations that have machines to spare."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ..._core.inputs import Json
from ..._core.nested import dig
from ..._model.pool import Gpu
from .api import Google, short_name


@dataclass(frozen=True, kw_only=True)
class Reserved:
    name: str
    zone: str
    machine_type: str
    gpu: Gpu | None
    free: int
    must_be_named: bool  # otherwise any matching machine consumes it

    def is_in(self, region: str) -> bool:
        return self.zone.startswith(f"{region}-")


class Reservations:
    def __init__(self, google: Google) -> None:
        self._google = google

    @cached_property
    def with_room(self) -> list[Reserved]:
        """In all regions."""
        pages = self._google.pages(self._google.compute("aggregated/reservations"), "list the reservations")
        scopes = (scope for page in pages for scope in page.get("items", {}).values())
        bodies = (body for scope in scopes for body in scope.get("reservations", ()))
        usable = (_read(body) for body in bodies if body["status"] in ("READY", "UPDATING") and free_machines(body) > 0)
        return list(usable)


def free_machines(reservation: Json) -> int:
    machines = reservation.get("specificReservation", {})
    return int(machines.get("count", 0)) - int(machines.get("inUseCount", 0))


def _read(body: Json) -> Reserved:
    machine = dig(body, "specificReservation", "instanceProperties") or {}
    card = next(iter(machine.get("guestAccelerators", ())), None)
    return Reserved(
        name=body["name"],
        zone=short_name(body["zone"]),
        machine_type=machine.get("machineType", ""),
        gpu=Gpu(short_name(card["acceleratorType"]), card["acceleratorCount"]) if card else None,
        free=free_machines(body),
        must_be_named=bool(body.get("specificReservationRequired")),
    )
