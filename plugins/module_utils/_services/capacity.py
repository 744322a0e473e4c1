"""The logic of gpu_capacity_info."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import TypeVar

from .._core import inputs
from .._core.errors import GpuReadyError
from .._core.gpu_models import model_name
from .._core.inputs import Json, refuse
from .._core.run import Run
from .._doctor.report import aligned
from .._model.machine import MachineType
from .._model.market import Machine, Marketplace, Quota, with_model
from .._model.pool import Gpu
from .._model.prices import PriceList, parse_prices
from .providers import PROVIDERS

T = TypeVar("T")

OPTIONS: Json = {
    "model": {"type": "str"},
    "count": {"type": "int"},
    "regions": {"type": "list", "elements": "str"},
    "prices": {"type": "raw"},
}
_MOST_REGIONS = 50
_HEADINGS = ("region", "type", "GPUs", "zones", "on demand", "spot", "quota for", "reserved", "stock")


def list_offers(params: Json, run: Run) -> Json:
    if (market_of := PROVIDERS[params["provider"]].market) is None:
        raise refuse("provider", f"is {params['provider']}, which sells no machines", "Name a cloud.")
    table = parse_prices(params.get("prices"))
    regions = dict.fromkeys(inputs.text_list(params.get("regions") or [], "regions") or [params.get("region")])
    if len(regions) > _MOST_REGIONS:
        raise refuse("regions", f"has {len(regions)} entries", f"Give at most {_MOST_REGIONS}.")
    offers: list[Json] = []
    models: set[str] = set()
    for region in regions:
        shop = _Region(market_of({**params, "region": region}, run), table, run)
        types = shop.market.gpu_types()
        models |= {model_name(each.gpu.model) for each in types if each.gpu}
        for each in with_model(types, params["model"]) if params.get("model") else types:
            if each.gpu and params.get("count") in (None, each.gpu.count):
                offers.append(shop.offer(each, each.gpu))
    offers.sort(key=lambda each: (each["price"] is None, each["price"], each["gpu"]["count"], each["instance_type"]))
    if not offers:
        run.warn(f"No instance type there has these GPUs. On sale: {', '.join(sorted(models)) or 'no GPUs'}.")
    return {"offers": offers, "table": aligned([_HEADINGS, *map(_row, offers)])}


class _Region:
    def __init__(self, market: Marketplace, table: dict[str, float], run: Run) -> None:
        self.market = market
        self._prices = PriceList(table, market)
        # The user's table has one price for a type, which is not its spot price.
        self._spot_prices = PriceList({}, market)
        self._run = run
        self._unread: set[str] = set()

    def offer(self, machine_type: MachineType, gpu: Gpu) -> Json:
        machine = Machine(machine_type.name, gpu)
        spot = replace(machine, spot=True)
        reservations = self._read("reservations", lambda: self.market.reservations(machine))
        offer = {
            "region": self.market.region,
            "instance_type": machine_type.name,
            "gpu": {"model": model_name(gpu.model), "count": gpu.count, "memory_gb": machine_type.gpu_memory_gb},
            "zones": list(machine_type.zones),
            "price": self._prices.hourly(machine),
            "spot_price": self._spot_prices.hourly(spot),
            "quota": _tightest(self._read("quotas", lambda: self.market.quotas(machine))),
            "spot_quota": _tightest(self._read("quotas", lambda: self.market.quotas(spot))),
            "reservations": None if reservations is None else list(map(asdict, reservations)),
            "stock": self._read("the hints of stock", lambda: self.market.stock_hint(machine)),
        }
        if trouble := self._prices.trouble or self._spot_prices.trouble:
            self._run.warn(f"Could not read prices in {self.market.region}: {trouble}")
        return offer

    def _read(self, subject: str, read: Callable[[], T]) -> T | None:
        """None where it cannot be had. What failed once is not asked for again."""
        try:
            return None if subject in self._unread else read()
        except GpuReadyError as error:
            self._unread.add(subject)
            self._run.warn(f"Could not read {subject} in {self.market.region}: {error.problem}")
            return None


def _tightest(quotas: list[Quota] | None) -> Json | None:
    counted = [(int(quota.left // quota.per_machine), quota) for quota in quotas or () if quota.per_machine]
    if not counted:
        return None
    machines, quota = min(counted, key=lambda each: each[0])
    facts = {name: getattr(quota, name) for name in ("name", "unit", "limit", "used", "left")}
    return facts | {"machines": machines}


def _row(offer: Json) -> tuple[str, ...]:
    gpu, quota, reservations = offer["gpu"], offer["quota"], offer["reservations"]
    return (
        offer["region"],
        offer["instance_type"],
        f"{gpu['count']} {gpu['model']}" + (f" {gpu['memory_gb']} GB" if gpu["memory_gb"] else ""),
        ",".join(zone.removeprefix(offer["region"]).lstrip("-") for zone in offer["zones"]) or "-",
        *("unknown" if offer[key] is None else f"{offer[key]:.2f}" for key in ("price", "spot_price")),
        "unknown" if quota is None else f"{'up to ' * (quota['used'] is None)}{quota['machines']}",
        "unknown" if reservations is None else str(sum(each["free"] for each in reservations)),
        offer["stock"] or "-",
    )
