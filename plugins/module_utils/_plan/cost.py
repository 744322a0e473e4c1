"""A plan's cost for an hour, and its line in the summary."""

from __future__ import annotations

from dataclasses import dataclass

from .._core.errors import some
from .._core.inputs import Json


@dataclass(frozen=True)
class Span:
    """From the autoscalers' minimum to their maximum. If it is not known, these are of the machines with a price."""

    low: float
    high: float
    is_known: bool = True

    def __str__(self) -> str:
        if not self.is_known:
            return f"unknown (at least {self.low:,.2f})" if self.low else "unknown"
        return f"{self.low:,.2f}" if self.low == self.high else f"{self.low:,.2f}..{self.high:,.2f}"

    def result(self) -> Json | None:
        return {"min": self.low, "max": self.high} if self.is_known else None


@dataclass(frozen=True)
class Cost:
    before: Span
    after: Span
    unknown: tuple[str, ...] = ()  # what has no price
    currency: str = ""  # empty: that of the user's table

    def line(self) -> str:
        unit = f" {self.currency}" if self.currency and self.after.is_known else ""
        gap = f"; no price for {some([*self.unknown], 3)}" if self.unknown else ""
        return f"Cost per hour: {self.before} -> {self.after}{unit} (list price for machines{gap})"

    def result(self) -> Json:
        return {
            "before": self.before.result(),
            "after": self.after.result(),
            "unknown": list(self.unknown),
            "currency": self.currency or None,
            "line": self.line(),
        }
