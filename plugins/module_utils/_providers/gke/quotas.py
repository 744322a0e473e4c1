"""The quotas on which a machine's GPUs draw. Where it is not sure that one applies, it is left out."""

from __future__ import annotations

from functools import cached_property

from ..._core.inputs import Json
from ..._core.nested import dig
from ..._core.preflight import Preflight
from ..._model.market import Quota
from ..._model.pool import Gpu
from .api import Google
from .cards import CARDS
from .reservations import Reservations

_EVERYWHERE = "GPUS_ALL_REGIONS"
_BY_FAMILY = "services/compute.googleapis.com/quotaInfos/GPUS-PER-GPU-FAMILY-per-project-region"


class Quotas:
    def __init__(self, google: Google, reservations: Reservations) -> None:
        self._google = google
        self._reservations = reservations

    def of(self, gpu: Gpu, *, spot: bool) -> list[Quota]:
        found = [self._regional(gpu, spot)] if gpu.model in CARDS else []
        if everywhere := _entry(self._google.project_facts, _EVERYWHERE):
            found.append(self._quota(_EVERYWHERE, everywhere, gpu, is_regional=False))
        # A limit of -1 is none.
        return [quota for quota in found if quota and quota.limit >= 0]

    def _regional(self, gpu: Gpu, spot: bool) -> Quota | None:
        family, region = CARDS[gpu.model].quota, self._google.region
        standard, preemptible = (
            _entry(self._google.region_facts, f"{prefix}{family}_GPUS") for prefix in ("", "PREEMPTIBLE_")
        )
        # Spot machines draw on the standard quota until the project is granted a preemptible one.
        if entry := preemptible if spot and preemptible and preemptible["limit"] else standard:
            return self._quota(f"{entry['metric']} in {region}", entry, gpu, is_regional=True)
        if spot or (limit := self._family_limits.get(family)) is None:
            return None
        name = f"GPUS_PER_GPU_FAMILY for {family} in {region}"
        return Quota(name=name, unit="GPUs", limit=limit, used=None, per_machine=gpu.count)

    def _quota(self, name: str, entry: Json, gpu: Gpu, *, is_regional: bool) -> Quota:
        used = entry.get("usage", 0)
        # A reservation counts as used, and yet a new machine may take its place in one that need not be named.
        for each in self._reservations.with_room if used else ():
            if each.gpu and not each.must_be_named:
                applies = not is_regional or (each.is_in(self._google.region) and each.gpu.model == gpu.model)
                used -= each.free * each.gpu.count * applies
        return Quota(name=name, unit="GPUs", limit=entry["limit"], used=max(used, 0), per_machine=gpu.count)

    @cached_property
    def _family_limits(self) -> dict[str, int]:
        """Of the H100 and newer GPUs, which only the Cloud Quotas API knows. It tells no usage."""
        google = self._google
        url = google.url("cloudquotas", f"v1/projects/{google.project}/locations/global/{_BY_FAMILY}")
        limits: dict[str, int] = {}
        with Preflight(google.run).checking("the quota of the H100 and newer GPUs"):
            # The most specific entry comes first.
            for each in google.call("GET", url, "ask the Cloud Quotas API").get("dimensionsInfos", ()):
                family = dig(each, "dimensions", "gpu_family")
                if family and google.region in each.get("applicableLocations", ()):
                    limits.setdefault(family, int(dig(each, "details", "value") or 0))
        return limits


def _entry(facts: Json, metric: str) -> Json | None:
    return next((each for each in facts.get("quotas", ()) if each["metric"] == metric), None)
