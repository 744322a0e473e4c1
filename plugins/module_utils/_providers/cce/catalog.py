"""The region's zones and flavors, each read once."""

from __future__ import annotations

import re
from functools import cached_property
from urllib.parse import quote

from ..._core.inputs import Json
from ..._model.machine import MachineType, Offer
from ..._model.pool import Gpu
from .session import Session

UNKNOWN_GPU = Gpu("unknown", 1)
_ON_SALE = ("normal", "obt", "promotion")


class Catalog:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._unlisted: dict[str, Gpu | None] = {}

    @cached_property
    def zones(self) -> list[str]:
        url = f"{self._session.url_of('compute')}/os-availability-zone"
        zones = self._session.call("GET", url, "list the availability zones")["availabilityZoneInfo"]
        return sorted(zone["zoneName"] for zone in zones if zone["zoneState"]["available"])

    @cached_property
    def listed(self) -> dict[str, Json]:
        listed = self._session.call("GET", f"{self._session.url_of('ecs')}/cloudservers/flavors", "list the flavors")
        return {flavor["id"]: flavor for flavor in listed["flavors"]}

    @cached_property
    def flavors(self) -> dict[str, Json]:
        """The extra specs of each listed flavor."""
        return {name: flavor.get("os_extra_specs") or {} for name, flavor in self.listed.items()}

    def machine_type(self, name: str) -> MachineType | None:
        """The flavor of that name with the zones that have it on sale, or None if the region does not list it."""
        specs = self.flavors.get(name)
        if specs is None:
            return None
        offers = tuple(Offer(zone) for zone in self.zones if _standing(specs, zone) in _ON_SALE)
        vcpus = int(self.listed[name].get("vcpus") or 0) or None
        return MachineType(name=name, gpu=_gpu_in(specs), vcpus=vcpus, offers=offers)

    def sold_out_zones(self, name: str) -> list[str]:
        """The zones that offer a flavor and have none now."""
        return [zone for zone in self.zones if _standing(self.flavors.get(name, {}), zone) == "sellout"]

    def forget_stock(self) -> None:
        for name in ("listed", "flavors"):
            vars(self).pop(name, None)

    def gpu_of(self, flavor: str) -> Gpu | None:
        """The GPUs of a live pool's flavor, which may have been taken off the list. No zones are read for it."""
        if flavor in self.flavors:
            return _gpu_in(self.flavors[flavor])
        if flavor not in self._unlisted:
            url = f"{self._session.url_of('compute')}/flavors/{quote(flavor, safe='')}/os-extra_specs"
            found = self._session.find(url, f"read the flavor {flavor}")
            self._unlisted[flavor] = _gpu_in(found["extra_specs"]) if found else None
        return self._unlisted[flavor]


def _gpu_in(specs: Json) -> Gpu | None:
    """The GPUs that a flavor's extra specs name. Its own name says neither the model nor the count."""
    devices = re.findall(r"nvidia-([^:,]+):([0-9]+)", specs.get("pci_passthrough:alias", "").lower())
    if devices:
        return Gpu(devices[0][0].upper(), sum(int(count) for _, count in devices))
    says_gpu = specs.get("pci_passthrough:enable_gpu") == "true"
    return UNKNOWN_GPU if says_gpu or specs.get("ecs:performancetype") == "gpu" else None


def _standing(specs: Json, zone: str) -> str:
    by_zone = dict(re.findall(r"([\w-]+)\s*\((\w+)\)", specs.get("cond:operation:az", "")))
    return str(by_zone.get(zone, specs.get("cond:operation:status", "normal")))
