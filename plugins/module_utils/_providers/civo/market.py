"""The region's GPU sizes and the account's quota, which has no figure for GPUs. Civo's API tells no prices."""

from __future__ import annotations

from functools import cached_property

from ..._core.inputs import Json
from ..._model.machine import MachineType
from ..._model.market import Machine, Marketplace, Quota
from .catalog import Catalog
from .session import Civo

# By the reply's name for a quota: its name for users, its unit, and a size's figure for it.
_QUOTAS = {
    "cpu_core": ("CPU cores", "cores", "cpu_cores"),
    "ram_mb": ("RAM", "MB", "ram_mb"),
    "disk_gb": ("Disk space", "GB", "disk_gb"),
}


class CivoMarket(Marketplace):
    def __init__(self, civo: Civo, catalog: Catalog) -> None:
        self._civo = civo
        self._catalog = catalog
        self.region = civo.region

    def gpu_types(self) -> list[MachineType]:
        return [each for each in map(self._catalog.machine_type, self._catalog.names_on_sale) if each.gpu]

    def quotas(self, machine: Machine) -> list[Quota]:
        return [
            Quota(name=name, unit=unit, limit=limit, used=self._quota.get(f"{key}_usage"), per_machine=takes)
            for key, (name, unit, figure) in _QUOTAS.items()
            if not machine.spot
            and (takes := self._catalog.takes(machine.type, figure))
            and (limit := self._quota.get(f"{key}_limit") or 0) > 0
        ]

    def stock_hint(self, machine: Machine) -> str | None:
        if self._region.get("out_of_capacity"):
            return "the region is out of capacity"
        return "the region has no GPUs" if (self._region.get("features") or {}).get("gpu") is False else None

    @cached_property
    def _quota(self) -> Json:
        return Json(self._civo.call("GET", "/quota", "read the quota"))

    @cached_property
    def _region(self) -> Json:
        regions = self._civo.call("GET", "/regions", "list the regions")
        return next((each for each in regions if each.get("code", "").upper() == self.region), {})
