"""The GPUs that EC2 sells in a region, with their prices, quotas and reservations."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from ..._core.inputs import Json
from ..._model.machine import MachineType, Offer
from ..._model.market import Machine, Marketplace, Quota, Reservation
from . import prices
from .catalog import Catalog
from .quotas import Quotas
from .session import Aws

# For fewer types, AWS's score is always low.
_LEAST_TYPES_FOR_A_SCORE = 3


class AwsMarket(Marketplace):
    def __init__(self, aws: Aws, catalog: Catalog) -> None:
        self.region = aws.region
        self._aws = aws
        self._catalog = catalog
        self._hints: dict[str, str | None] = {}
        self.forget_usage()

    def forget_usage(self) -> None:
        self._quotas = Quotas(self._aws)
        self._with_room: list[Json] | None = None

    def gpu_types(self) -> list[MachineType]:
        return self._gpu_types

    @cached_property
    def _gpu_types(self) -> list[MachineType]:
        types = {each.name: each for each in self._catalog.accelerated_types() if each.gpu and not each.has_gpu_slice}
        zones = self._catalog.offerings(sorted(types)) if types else {}
        return [replace(types[name], offers=tuple(map(Offer, sorted(zones[name])))) for name in sorted(zones)]

    def zones_of(self, machine: Machine) -> tuple[str, ...]:
        return tuple(sorted(self._catalog.zones_offering(machine.type)))

    def hourly_price(self, machine: Machine) -> float | None:
        return prices.spot(self._aws, machine) if machine.spot else prices.on_demand(self._aws, machine.type)

    def quotas(self, machine: Machine) -> list[Quota]:
        instance = self._catalog.machine_type(machine.type)
        if machine.reserved or not (instance and instance.gpu and instance.vcpus):
            return []
        # A reservation holds its quota already, and an open one takes machines that do not name it.
        if not machine.spot and any(each["InstanceMatchCriteria"] == "open" for each in self._reserved_for(machine)):
            return []
        return self._quotas.of(instance.name, instance.vcpus, spot=machine.spot)

    def reservations(self, machine: Machine) -> list[Reservation]:
        return [
            Reservation(
                name=each["CapacityReservationId"], zone=each["AvailabilityZone"], free=each["AvailableInstanceCount"]
            )
            for each in self._reserved_for(machine)
        ]

    def _reserved_for(self, machine: Machine) -> list[Json]:
        if self._with_room is None:
            found = self._aws.pages(
                "ec2",
                "describe_capacity_reservations",
                "list the capacity reservations",
                "CapacityReservations",
                Filters=[{"Name": "state", "Values": ["active"]}],
            )
            self._with_room = [each for each in found if each.get("AvailableInstanceCount")]
        return [
            each
            for each in self._with_room
            if (each["InstanceType"], each["InstancePlatform"]) == (machine.type, "Linux/UNIX")
            if not machine.zones or each["AvailabilityZone"] in machine.zones
        ]

    def stock_hint(self, machine: Machine) -> str | None:
        """One for all types of the GPU model. AWS also limits how many different questions an account asks in a day."""
        if machine.gpu is None:
            return None
        if machine.gpu.model not in self._hints:
            self._hints[machine.gpu.model] = self._score(machine.gpu.model)
        return self._hints[machine.gpu.model]

    def _score(self, model: str) -> str | None:
        types = [each.name for each in self._gpu_types if each.gpu and each.gpu.model == model]
        if len(types) < _LEAST_TYPES_FOR_A_SCORE:
            return None
        scores = self._aws.pages(
            "ec2",
            "get_spot_placement_scores",
            f"ask for the spot placement score of {model} machines",
            "SpotPlacementScores",
            briefly=True,
            InstanceTypes=types,
            TargetCapacity=1,
            RegionNames=[self.region],
        )
        return next((f"spot placement score {each['Score']} of 10 for any {model} type" for each in scores), None)
