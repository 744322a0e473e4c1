"""The GPUs that Compute Engine sells in a region.

It has no prices: Google's catalogue names a machine's parts only in free text, and a wrong sum is worse than none.
"""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property

from ..._core.inputs import Json
from ..._core.nested import dig
from ..._model.machine import MachineType, Offer
from ..._model.market import Machine, Marketplace, Quota, Reservation
from ..._model.pool import Gpu
from . import cards
from .api import Google
from .catalog import Catalog, accelerator_of
from .quotas import Quotas
from .reservations import Reservations

_ATTACHED_COUNTS = (1, 2, 4, 8)
_LEAST_VCPUS_PER_ATTACHED_GPU = 4
# Smaller G4 machines have a slice of a GPU, which is listed as one.
_LEAST_VCPUS_OF_A_WHOLE_G4 = 48


class GoogleMarket(Marketplace):
    def __init__(self, google: Google, catalog: Catalog) -> None:
        self.region = google.region
        self._google = google
        self._catalog = catalog
        self._reservations = Reservations(google)
        self._quotas = Quotas(google, self._reservations)

    def gpu_types(self) -> list[MachineType]:
        return self._gpu_types

    @cached_property
    def _gpu_types(self) -> list[MachineType]:
        zones: dict[tuple[str, int, Gpu], list[str]] = defaultdict(list)
        for zone in self._google.region_zones:
            types = self._catalog.listing(zone, "machineTypes")
            for body, gpu in (
                *_with_own_gpus(types),
                *_attachable(types, self._catalog.listing(zone, "acceleratorTypes")),
            ):
                zones[body["name"], body["guestCpus"], gpu].append(zone)
        return [
            MachineType(
                name=name,
                gpu=gpu,
                gpu_memory_gb=cards.memory_gb(gpu.model),
                vcpus=vcpus,
                offers=tuple(map(Offer, sold)),
            )
            for (name, vcpus, gpu), sold in zones.items()
        ]

    def zones_of(self, machine: Machine) -> tuple[str, ...]:
        zones = self._catalog.machine_type(machine.type).zones
        gpu = _attached(machine)
        return tuple(zone for zone in zones if not gpu or self._catalog.offered(zone, "acceleratorTypes", gpu.model))

    def quotas(self, machine: Machine) -> list[Quota]:
        # A reservation holds its quota already. Machines with a time limit may draw on either of two.
        if machine.reserved or machine.is_time_limited or not machine.gpu:
            return []
        return self._quotas.of(machine.gpu, spot=machine.spot)

    def reservations(self, machine: Machine) -> list[Reservation]:
        return [
            Reservation(name=each.name, zone=each.zone, free=each.free)
            for each in self._reservations.with_room
            if each.must_be_named and each.is_in(self.region) and each.machine_type == machine.type
            if _attached(machine) in (None, each.gpu)
        ]

    def stock_hint(self, machine: Machine) -> str | None:
        selection: Json = {"machineTypes": [machine.type]}
        if gpu := _attached(machine):
            selection["guestAccelerators"] = [{"acceleratorType": gpu.model, "acceleratorCount": gpu.count}]
        request = {
            "size": 1,
            "instanceFlexibilityPolicy": {"instanceSelections": {"wanted": selection}},
            # Google gives no advice on standard machines.
            "instanceProperties": {"scheduling": {"provisioningModel": "SPOT"}},
            "distributionPolicy": {"targetShape": "ANY_SINGLE_ZONE"},
        }
        url = self._google.compute(f"regions/{self.region}/advice/capacity")
        advice = self._google.call("POST", url, f"ask for the stock of {machine.type}", request)
        scores = [dig(each, "scores", "obtainability") for each in advice.get("recommendations", ())]
        known = [score for score in scores if score is not None]
        return f"spot obtainability {max(known):g} of 1" if known else None


def _attached(machine: Machine) -> Gpu | None:
    return cards.as_attached(machine.gpu) if machine.gpu and cards.takes_attached_gpus(machine.type) else None


def _with_own_gpus(types: dict[str, Json]) -> list[tuple[Json, Gpu]]:
    return [
        (body, gpu)
        for name, body in types.items()
        if (gpu := accelerator_of(body)) and gpu.model.startswith("nvidia-")
        if not (name.startswith("g4-") and body["guestCpus"] < _LEAST_VCPUS_OF_A_WHOLE_G4)
    ]


def _attachable(types: dict[str, Json], accelerators: dict[str, Json]) -> list[tuple[Json, Gpu]]:
    hosts = sorted(
        (body for name, body in types.items() if name.startswith("n1-standard-")), key=lambda body: body["guestCpus"]
    )
    return [
        (host, Gpu(model, count))
        for model in cards.ATTACHED
        for count in _ATTACHED_COUNTS
        if count <= accelerators.get(model, {}).get("maximumCardsPerInstance", 0)
        if (host := next((each for each in hosts if each["guestCpus"] >= count * _LEAST_VCPUS_PER_ATTACHED_GPU), None))
    ]
