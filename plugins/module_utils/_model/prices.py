"""Prices for an hour of a machine: from the user's table, or else from its cloud. An unknown one is None, never 0."""

from __future__ import annotations

import math
from collections.abc import Mapping

from .._core import inputs
from .._core.errors import GpuReadyError, MissingLibraryError
from .market import Machine, Marketplace


def parse_price(raw: object, where: str) -> float:
    try:
        price = math.nan if isinstance(raw, bool) else float(str(raw).strip().removeprefix("$"))
    except ValueError:
        price = math.nan
    if not 0 <= price < math.inf:
        raise inputs.refuse(where, f"is '{raw}', which is no price", "Give a number with a point, such as 4.25.")
    return price


def parse_prices(raw: object, where: str = "prices (gpu_prices in an inventory)") -> dict[str, float]:
    """The user's table, by instance type in lower case."""
    table = {} if inputs.is_blank(raw) else inputs.mapping(raw, where)
    return {
        str(name).strip().lower(): parse_price(price, f"{where}: {name}")
        for name, price in table.items()
        if not inputs.is_blank(price)
    }


class PriceList:
    def __init__(self, table: Mapping[str, float], market: Marketplace | None = None) -> None:
        self._table = table
        self._market = market
        self._fetched: dict[Machine, float | None] = {}
        self.trouble = ""  # why the cloud's prices could not be had
        self.has_used_table = False  # then the currency is the user's

    def hourly(self, machine: Machine) -> float | None:
        if machine.type.lower() in self._table:
            self.has_used_table = True
            return self._table[machine.type.lower()]
        # After one failure the cloud is not asked again, so that prices cannot slow a run.
        if self._market and machine not in self._fetched and not self.trouble:
            try:
                self._fetched[machine] = self._market.hourly_price(machine) or None
            except GpuReadyError as error:
                self.trouble = error.problem
            except MissingLibraryError as error:
                self.trouble = f"The library {error.library} is missing."
        return self._fetched.get(machine)
