"""The region's GPU flavors, their stock and the project's quota. OTC's APIs tell no prices."""

from __future__ import annotations

from functools import cached_property

from ..._core.inputs import Json
from ..._model.machine import MachineType
from ..._model.market import Machine, Marketplace, Quota
from .catalog import UNKNOWN_GPU, Catalog
from .session import Session

# Each quota's name in the console, its unit, its limit and use in the reply, and the flavor's figure for it.
_QUOTAS = (
    ("ECS: ECSs", "machines", "maxTotalInstances", "totalInstancesUsed", None),
    ("ECS: vCPUs", "vCPUs", "maxTotalCores", "totalCoresUsed", "vcpus"),
    ("ECS: Memory", "MB", "maxTotalRAMSize", "totalRAMUsed", "ram"),
)


class CceMarket(Marketplace):
    def __init__(self, session: Session, catalog: Catalog) -> None:
        self._session = session
        self._catalog = catalog
        self.region = session.region

    def gpu_types(self) -> list[MachineType]:
        types = filter(None, map(self._catalog.machine_type, self._catalog.flavors))
        with_gpus = (each for each in types if each.gpu and each.gpu != UNKNOWN_GPU)
        return [each for each in with_gpus if each.offers or self._catalog.sold_out_zones(each.name)]

    def zones_of(self, machine: Machine) -> tuple[str, ...]:
        flavor = self._catalog.machine_type(machine.type)
        return (*flavor.zones, *self._catalog.sold_out_zones(flavor.name)) if flavor else ()

    def quotas(self, machine: Machine) -> list[Quota]:
        """None is for GPUs, and a limit of -1 is none."""
        flavor = self._catalog.listed.get(machine.type, {})
        return [
            Quota(name=name, unit=unit, limit=self._limits[limit], used=self._limits.get(used), per_machine=takes)
            for name, unit, limit, used, figure in _QUOTAS
            if (takes := int(flavor.get(figure) or 0) if figure else 1)
            and not machine.spot
            and self._limits.get(limit, -1) >= 0
        ]

    def stock_hint(self, machine: Machine) -> str | None:
        zones = self._catalog.sold_out_zones(machine.type)
        return f"sold out in {', '.join(zones)}" if zones else None

    @cached_property
    def _limits(self) -> Json:
        url = f"{self._session.url_of('ecs')}/cloudservers/limits"
        return Json(self._session.call("GET", url, "read the project's quota").get("absolute") or {})
