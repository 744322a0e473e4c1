"""What Compute Engine sells, holds in reservations and lets the project have."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tests.sandbox.google import catalog
from tests.sandbox.google.discovery import Call, Handlers
from tests.sandbox.google.errors import Json, invalid, not_found

if TYPE_CHECKING:
    from tests.sandbox.google.project import Google

_EVERYWHERE = "GPUS_ALL_REGIONS"
# A region lists only these. The quotas of newer GPUs go by family, in the Cloud Quotas API.
_METRICS = {
    "nvidia-tesla-t4": "NVIDIA_T4_GPUS",
    "nvidia-tesla-v100": "NVIDIA_V100_GPUS",
    "nvidia-l4": "NVIDIA_L4_GPUS",
    "nvidia-tesla-a100": "NVIDIA_A100_GPUS",
}
_PREEMPTIBLE = [f"PREEMPTIBLE_{metric}" for metric in (*_METRICS.values(), "NVIDIA_H100_GPUS")]


class Market:
    def __init__(self, google: Google) -> None:
        self._google = google
        self.limits = dict.fromkeys((_EVERYWHERE, *_METRICS.values()), 1000) | dict.fromkeys(_PREEMPTIBLE, 0)
        self.family_limits = dict.fromkeys(("NVIDIA_H100", "NVIDIA_H100_MEGA", "NVIDIA_H200", "NVIDIA_B200"), 1000)

    def handlers(self) -> Handlers:
        return {
            "compute.machineTypes.get": lambda call: _one(call, _machine_types(call.ids[1])),
            "compute.machineTypes.list": lambda call: call.paged("items", _machine_types(call.ids[1])),
            "compute.acceleratorTypes.get": lambda call: _one(call, _accelerator_types(call.ids[1])),
            "compute.acceleratorTypes.list": lambda call: call.paged("items", _accelerator_types(call.ids[1])),
            "compute.reservations.get": lambda call: _one(call, self._reservations(call.ids[1])),
            "compute.reservations.aggregatedList": self._all_reservations,
            "compute.advice.capacity": self._advice,
            "cloudquotas.quotaInfos.get": self._family_quota,
        }

    def quotas(self, region: str = "") -> list[Json]:
        """A region's, or the project's own."""
        metrics = [metric for metric in self.limits if (metric == _EVERYWHERE) != bool(region)]
        return [{"metric": each, "limit": self.limits[each], "usage": self._usage(each, region)} for each in metrics]

    def _usage(self, metric: str, region: str) -> int:
        """The machines that run, and the room that reservations have left."""
        held = [
            (zone, pool.accelerator, count, pool.config.get("spot"))
            for pool in self._google.clusters.all_pools()
            for zone, count in pool.running.items()
        ]
        for each in self._reservations():
            machines = each["specificReservation"]
            for card in machines["instanceProperties"].get("guestAccelerators", ()):
                held.append((each["zone"].rpartition("/")[2], card, machines["count"] - machines["inUseCount"], False))
        return sum(
            count * int(card["acceleratorCount"])
            for zone, card, count, is_spot in held
            if card and zone.startswith(region) and metric in (_EVERYWHERE, self._metric(card, is_spot))
        )

    def _metric(self, card: Json, is_spot: object) -> str:
        standard = _METRICS.get(card["acceleratorType"], "")
        return f"PREEMPTIBLE_{standard}" if is_spot and self.limits.get(f"PREEMPTIBLE_{standard}") else standard

    def _family_quota(self, call: Call) -> Json:
        if call.ids[-1] != "GPUS-PER-GPU-FAMILY-per-project-region":
            raise not_found(call.ids[-1])
        region = self._google.region
        granted = [
            {
                "dimensions": {"gpu_family": family, "region": region},
                "details": {"value": str(limit)} if limit else {},
                "applicableLocations": [region],
            }
            for family, limit in self.family_limits.items()
        ]
        return {"dimensionsInfos": [*granted, {"details": {}, "applicableLocations": list(catalog.ZONES)}]}

    def _reservations(self, zone: str = "") -> list[Json]:
        found = []
        for path, body in self._google.compute.resources.items():
            if "/reservations/" in path and zone in ("", its_zone := path.split("/")[1]):
                in_use = self._google.clusters.reserved_machines(its_zone, body["name"])
                place = {"zone": self._google.compute.link(f"zones/{its_zone}"), "status": "READY"}
                found.append(
                    place | body | {"specificReservation": body["specificReservation"] | {"inUseCount": in_use}}
                )
        return found

    def _all_reservations(self, call: Call) -> Json:
        page = call.paged("items", self._reservations())
        zones = [zone for region in catalog.ZONES for zone in catalog.zones_of(region)]
        held = {zone: [each for each in page["items"] or () if each["zone"].endswith(zone)] for zone in zones}
        nothing = {"warning": {"code": "NO_RESULTS_ON_PAGE"}}
        return page | {"items": {f"zones/{z}": {"reservations": held[z]} if held[z] else nothing for z in zones}}

    def _advice(self, call: Call) -> Json:
        if call.body["instanceProperties"]["scheduling"]["provisioningModel"] not in ("SPOT", "FLEX_START"):
            raise invalid("Only the provisioning models SPOT and FLEX_START are supported.")
        (selection,) = call.body["instanceFlexibilityPolicy"]["instanceSelections"].values()
        is_scarce = all(map(self._google.is_out_of, selection["machineTypes"]))
        return {"recommendations": [{"scores": {"obtainability": 0.1 if is_scarce else 0.9}}]}


def _one(call: Call, items: list[Json]) -> Json:
    _, zone, name = call.ids
    if not (found := next((each for each in items if each["name"] == name), None)):
        raise not_found(f"zones/{zone}/{call.name.split('.')[1]}/{name}")
    return found


def _machine_types(zone: str) -> list[Json]:
    return [
        {
            "name": name,
            "guestCpus": found.vcpus,
            "architecture": found.architecture,
            "accelerators": [{"guestAcceleratorType": found.accelerator, "guestAcceleratorCount": found.count}]
            if found.count
            else None,
            "bundledLocalSsds": {"partitionCount": found.local_ssds} if found.local_ssds else None,
        }
        for name in catalog.MACHINE_TYPES
        if (found := catalog.machine_type(name, zone))
    ]


def _accelerator_types(zone: str) -> list[Json]:
    """Those that come with a machine type are listed too, though none can be attached."""
    built_in = {card["guestAcceleratorType"]: 8 for each in _machine_types(zone) for card in each["accelerators"] or ()}
    most = built_in | {name: catalog.most_cards(name, zone) for name in catalog.ATTACHABLE}
    return [{"name": name, "maximumCardsPerInstance": count} for name, count in most.items() if count]
