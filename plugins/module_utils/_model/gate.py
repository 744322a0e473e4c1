"""The pool field `gate` as a cloud stores it: a start-up taint among the pool's others."""

from __future__ import annotations

from collections.abc import Iterable

from .._core.markers import GATE_TAINT_KEY
from .._core.taints import NO_SCHEDULE, Taint
from .pool import Fields

GATE_TAINT = Taint(GATE_TAINT_KEY, "", NO_SCHEDULE)


def with_gate(taints: Iterable[Taint], gate: bool) -> tuple[Taint, ...]:
    return (*taints, *[GATE_TAINT] * gate)


def registered_taints(fields: Fields) -> tuple[Taint, ...]:
    """The taints with which a new node of the pool registers."""
    return with_gate(fields.taints, fields.gate)


def taint_fields(registered: Iterable[Taint]) -> Fields:
    """The reverse: the fields `taints` and `gate`."""
    taints = sorted(registered)
    return Fields(gate=GATE_TAINT in taints or None, taints=tuple(taint for taint in taints if taint != GATE_TAINT))
