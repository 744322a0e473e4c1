"""What Compute Engine offers a pool: machine types, GPUs, disks, reservations and subnets."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from ..._core.errors import ForbiddenError, ReservationFullError
from ..._core.inputs import Json, refuse
from ..._core.nested import dig
from ..._model.machine import MachineType, Offer
from ..._model.pool import Gpu
from ..._model.spec import PoolSpec
from .api import Google, short_name
from .cards import ATTACHED, CARDS, as_attached, describes, takes_attached_gpus
from .reservations import free_machines


@dataclass(frozen=True, kw_only=True)
class ComputeMachineType(MachineType):
    """A Compute Engine machine type. `gpu` is what it always has, unless a pool attaches some."""

    local_ssds: int = 0  # those that come with the type
    is_arm: bool = False
    other_accelerator: str | None = None  # a TPU, or another that is not NVIDIA's


class Catalog:
    def __init__(self, google: Google) -> None:
        self._google = google
        self.offered = cache(self._read)
        self.subnets = cache(self._subnets)

    def _subnets(self, project: str = "") -> set[str]:
        """The region's subnets in a project, by default our own, each as network/subnet."""
        url = self._google.compute(f"regions/{self._google.region}/subnetworks", project=project)
        found = self._google.by_name(url, "list the subnets")
        return {f"{short_name(subnet['network'])}/{name}" for name, subnet in found.items()}

    def machine_type(self, name: str, zones: Sequence[str] = ()) -> ComputeMachineType:
        """The type of that name, with its offers in `zones` or else in the whole region. Each zone costs a call."""
        listed = {zone: self.offered(zone, "machineTypes", name) for zone in zones or self._google.region_zones}
        found: Json = next(filter(None, listed.values()), {})
        accelerator = accelerator_of(found)
        is_nvidia = accelerator is not None and accelerator.model.startswith("nvidia-")
        return ComputeMachineType(
            name=name,
            gpu=accelerator if is_nvidia else None,
            offers=tuple(Offer(zone) for zone, each in listed.items() if each),
            local_ssds=dig(found, "bundledLocalSsds", "partitionCount") or 0,
            is_arm=found.get("architecture") == "ARM64",
            other_accelerator=accelerator.model if accelerator and not is_nvidia else None,
        )

    def machine_for(
        self, spec: PoolSpec, name: str, zones: tuple[str, ...], attached: Gpu | None
    ) -> ComputeMachineType:
        """A pool's machine type with any attached GPUs. It refuses one that not every zone offers."""
        self._in_every_zone(spec, "instance_type", "machineTypes", name, zones)
        machine = self.machine_type(name, zones)
        if other := machine.other_accelerator:
            cause = f"is {name}, whose accelerator ({other}) is a TPU or another that is not NVIDIA's"
            raise refuse(spec.where("instance_type"), cause, "Choose a type with NVIDIA GPUs, or with none.")
        if own := machine.gpu:
            if spec.fields.gpu and not describes(spec.fields.gpu, own):
                cause = f"differs from the {own.count} {own.model} that {name} always has"
                raise refuse(spec.where("gpu"), cause, "Remove the field.")
            return machine
        if attached:
            attached = as_attached(attached)
            self._check_attached(spec, name, zones, attached)
        return replace(machine, gpu=attached)

    def check_disk_type(self, spec: PoolSpec, name: str, zones: tuple[str, ...]) -> None:
        self._in_every_zone(spec, "disk.type", "diskTypes", name, zones)

    def _check_attached(self, spec: PoolSpec, machine_type: str, zones: tuple[str, ...], gpu: Gpu) -> None:
        if not takes_attached_gpus(machine_type):
            cause = f"asks for {gpu.model} on {machine_type}, but only N1 types take attached NVIDIA GPUs"
            raise refuse(
                spec.where("gpu"), cause, "Use a type such as n1-standard-8, and a model such as nvidia-tesla-t4."
            )
        if not gpu.model.startswith("nvidia-") or (gpu.model in CARDS and gpu.model not in ATTACHED):
            cause = f"asks for {gpu.model}, which cannot be attached to {machine_type}"
            raise refuse(spec.where("gpu"), cause, "State an instance_type that has it: gpu_capacity_info lists them.")
        most = self._in_every_zone(spec, "gpu", "acceleratorTypes", gpu.model, zones)["maximumCardsPerInstance"]
        if gpu.count > most:
            raise refuse(spec.where("gpu"), f"asks for {gpu.count} {gpu.model}", f"A machine takes at most {most}.")

    def _in_every_zone(self, spec: PoolSpec, field: str, kind: str, name: str, zones: tuple[str, ...]) -> Json:
        known = self._google.region_zones
        if unknown := [zone for zone in zones if zone not in known]:
            cause = f"has {', '.join(unknown)}, which {self._google.region} does not have"
            raise refuse(spec.where("zones"), cause, f"Use some of: {', '.join(known)}.")
        if lacking := [zone for zone in zones if not self.offered(zone, kind, name)]:
            others = ", ".join(zone for zone in known if self.offered(zone, kind, name))
            next_step = f"Set zones to some of: {others}." if others else "No zone of the region does: check the name."
            raise refuse(spec.where(field), f"is {name}, which is not offered in {', '.join(lacking)}", next_step)
        return self.offered(zones[0], kind, name) or {}

    def listing(self, zone: str, kind: str) -> dict[str, Json]:
        return self._google.by_name(self._google.compute(f"zones/{zone}/{kind}"), f"list the {kind} of {zone}")

    def _read(self, zone: str, kind: str, name: str) -> Json | None:
        if not re.fullmatch(r"[a-z][-a-z0-9]*", name):
            return None
        return self._google.find(self._google.compute(f"zones/{zone}/{kind}/{name}"), f"look up {name} in {zone}")

    def reservation(self, spec: PoolSpec, name: str, machine_type: str, zone: str, needed: int) -> Json:
        """A reservation, checked to have room for `needed` more machines.

        Empty if it is another project's, and closed to us.
        """
        parts = name.split("/")
        owner, short = (parts[1], parts[3]) if parts[0] == "projects" and len(parts) > 3 else ("", parts[0])
        url = self._google.compute(f"zones/{zone}/reservations/{short}", project=owner)
        where = spec.where("reservation")
        try:
            found = self._google.find(url, f"read the reservation {name}")
        except ForbiddenError:
            if not owner:
                raise
            self._google.run.warn(f"The shared reservation {name} cannot be read, so its room was not checked.")
            return {}
        if found is None:
            raise refuse(where, f"is {name}, which does not exist in {zone}", "Check its name and the pool's zones.")
        if found.get("specificReservationRequired") is False:
            cause = f"is {name}, which matching machines consume by themselves, and which so cannot be named"
            raise refuse(where, cause, "Remove the field: the pool then uses that reservation anyway.")
        if not (machines := found.get("specificReservation")):
            return found
        if (reserved := dig(machines, "instanceProperties", "machineType")) not in (None, machine_type):
            raise refuse(where, f"is {name}, which holds {reserved}, not {machine_type}", "Use that type.")
        if (free := free_machines(found)) < needed:
            raise ReservationFullError(
                f"Pool '{spec.name}' needs {needed} more machines in {zone}, but reservation {name} has {free} free.",
                "Enlarge the reservation, or ask for fewer. A replacement needs room for both pools at once.",
            )
        return found


def accelerator_of(machine_type: Json) -> Gpu | None:
    card = next(iter(machine_type.get("accelerators") or ()), None)
    return Gpu(card["guestAcceleratorType"], card["guestAcceleratorCount"]) if card else None
