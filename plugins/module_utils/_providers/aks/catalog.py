"""VM sizes. The Compute API counts a size's GPUs but names no maker, so the model comes from a table."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol
from urllib.parse import quote

from ..._core.inputs import Json
from ..._core.mig import mig_profiles
from ..._model.machine import MachineType, Offer
from ..._model.pool import Fields, Gpu
from .session import Azure

_SKUS_API_VERSION = "2021-07-01"
# The model, its memory in GB, and each size with its GPUs, for one that the region no longer lists.
_NVIDIA: tuple[tuple[str, int, dict[str, int]], ...] = (
    ("T4", 16, {"NC4as_T4_v3": 1, "NC8as_T4_v3": 1, "NC16as_T4_v3": 1, "NC64as_T4_v3": 4}),
    ("V100", 16, {"NC6s_v3": 1, "NC12s_v3": 2, "NC24s_v3": 4, "NC24rs_v3": 4}),
    ("V100", 32, {"ND40rs_v2": 8}),
    ("M60", 8, {"NV12s_v3": 1, "NV24s_v3": 2, "NV48s_v3": 4}),
    ("A10", 24, {"NV6ads_A10_v5": 1, "NV12ads_A10_v5": 1, "NV18ads_A10_v5": 1}),
    ("A10", 24, {"NV36ads_A10_v5": 1, "NV36adms_A10_v5": 1, "NV72ads_A10_v5": 2}),
    ("A100", 40, {"ND96asr_v4": 8}),
    ("A100", 80, {"NC24ads_A100_v4": 1, "NC48ads_A100_v4": 2, "NC96ads_A100_v4": 4, "ND96amsr_A100_v4": 8}),
    ("H100", 80, {"ND96isr_H100_v5": 8}),
    ("H100", 94, {"NC40ads_H100_v5": 1, "NC80adis_H100_v5": 2}),
    ("H200", 141, {"ND96isr_H200_v5": 8}),
    ("RTX PRO 6000", 24, {f"NC{size}_xl_RTXPRO6000BSE_v6": 1 for size in ("24lds", "36ds", "36lds")}),
    ("RTX PRO 6000", 48, {f"NC{size}_xl_RTXPRO6000BSE_v6": 1 for size in ("72ds", "72lds")}),
    ("RTX PRO 6000", 96, {f"NC{size}_xl_RTXPRO6000BSE_v6": 1 for size in ("144ds", "144lds")}),
    ("RTX PRO 6000", 96, {f"NC{size}_xl_RTXPRO6000BSE_v6": 2 for size in ("288ds", "288lds")}),
)
_AMD = {f"standard_{size}".lower() for size in ("ND96isr_MI300X_v5", "NV4as_v4", "NV8as_v4", "NV16as_v4", "NV32as_v4")}
_KNOWN = {
    f"standard_{size}".lower(): (model, memory, count)
    for model, memory, sizes in _NVIDIA
    for size, count in sizes.items()
}

_PART_OF_A_GPU = re.compile("_NV(6|12|18)ads_A10_|_NC(24|36|72)l?ds_xl_RTX", re.IGNORECASE)


class Place(Protocol):
    """A region of a subscription."""

    @property
    def azure(self) -> Azure: ...

    @property
    def subscription(self) -> str: ...

    @property
    def location(self) -> str: ...


@dataclass(frozen=True, kw_only=True)
class VmSize(MachineType):
    """A VM size, with its offers to this subscription in the cluster's region."""

    unknown_gpus: int  # of a maker that the table does not name
    family: str  # which has a quota
    closed_zones: tuple[str, ...]  # to this subscription
    ephemeral_gb: int | None  # the most that an ephemeral OS disk can have. None: Azure does not say

    @property
    def has_whole_gpus(self) -> bool:
        return bool(self.gpu) and not _PART_OF_A_GPU.search(self.name)

    @property
    def managed_disk_gb(self) -> int:
        """The size that AKS gives a managed OS disk."""
        return next(gb for cores, gb in ((64, 1024), (16, 512), (8, 256), (0, 128)) if (self.vcpus or 0) >= cores)

    def holds_disk(self, fields: Fields) -> bool:
        """False where the pool's OS disk is an ephemeral one that surely does not fit."""
        room = self.ephemeral_gb
        return fields.disk_type != "Ephemeral" or room is None or room >= (fields.disk_size_gb or 1)

    @property
    def instance_profiles(self) -> dict[str, str]:
        """AKS's name for each MIG profile that it can set. It has only the smallest for a number of slices."""
        profiles = mig_profiles(self.gpu.model, self.gpu_memory_gb) if self.gpu and not needs_grid(self.name) else None
        most_last = sorted((profiles or {}).items(), key=lambda item: item[1])
        by_slices = {f"MIG{profile.partition('.')[0]}": profile for profile, _ in most_last}
        return {profile: name for name, profile in by_slices.items()}


def needs_grid(size: str) -> bool:
    """Whether the size's GPUs are virtual ones, which run only with Azure's GRID driver."""
    return bool(re.search("_a10_v|_rtxpro6000", size, re.IGNORECASE))


def _ephemeral_gb(capabilities: dict[str, str]) -> int | None:
    if capabilities.get("EphemeralOSDiskSupported") == "False":
        return 0
    per_gb = {"CachedDiskBytes": 2**30, "MaxResourceVolumeMB": 2**10, "NvmeDiskSizeInMiB": 2**10}
    return max(math.ceil(float(capabilities.get(name, 0)) / unit) for name, unit in per_gb.items()) or None


class Catalog:
    def __init__(self, place: Place) -> None:
        self._place = place

    @cached_property
    def listed(self) -> dict[str, Json]:
        location = self._place.location
        query = f"api-version={_SKUS_API_VERSION}&$filter=" + quote(f"location eq '{location}'")
        path = f"/subscriptions/{self._place.subscription}/providers/Microsoft.Compute/skus?{query}"
        skus = self._place.azure.items(path, f"list the VM sizes of {location}")
        return {sku["name"].lower(): sku for sku in skus if sku["resourceType"] == "virtualMachines"}

    def main_type(self, names: list[str]) -> VmSize:
        """The size that stands for a pool with these: one with GPUs, if there is any."""
        return max(map(self.machine_type, names or [""]), key=lambda size: bool(size.gpu or size.unknown_gpus))

    def machine_type(self, name: str) -> VmSize:
        """The size of that name. One that the region does not list has no offers, but a live pool may still have it."""
        sku = self.listed.get(name.lower(), {})
        restrictions = {each["type"]: each.get("restrictionInfo", {}) for each in sku.get("restrictions") or ()}
        zones = {zone for place in sku.get("locationInfo") or () for zone in place.get("zones") or ()}
        capabilities = {each["name"]: each["value"] for each in sku.get("capabilities") or ()}
        gpus = int(capabilities.get("GPUs", 0))
        model, memory, count = _KNOWN.get(name.lower(), (None, None, 0))
        open_zones = sorted(zones.difference(restrictions.get("Zone", {}).get("zones") or ()))
        is_sold = bool(sku) and "Location" not in restrictions
        return VmSize(
            name=sku.get("name", name),
            gpu=Gpu(model, gpus or count) if model else None,
            gpu_memory_gb=memory,
            # A pool may name no zone, so the region itself is an offer.
            offers=tuple(Offer(zone) for zone in (None, *open_zones)) if is_sold else (),
            unknown_gpus=0 if model or name.lower() in _AMD else gpus,
            vcpus=int(capabilities.get("vCPUs", 0)) or None,
            family=sku.get("family") or "",
            closed_zones=tuple(sorted(zones.difference(open_zones))),
            ephemeral_gb=_ephemeral_gb(capabilities),
        )
