"""Our counts are totals, and GKE's are per zone. Pure."""

from __future__ import annotations

from ..._core.inputs import refuse
from ..._model.pool import Bounds
from ..._pools.provider import Wanted
from .cluster import raw_of
from .flex_start import waits_for_capacity


def reachable_count(wanted: Wanted, zones: tuple[str, ...]) -> int:
    """The total that the pool will have, given that a write sets every zone to the same size."""
    count = wanted.fields.count
    live, bounds, stated = wanted.live, wanted.fields.autoscaling, wanted.spec.fields.stated_count
    if bounds and waits_for_capacity(wanted.fields):
        return live.fields.count if live else 0  # only the autoscaler can ask for its machines
    stays_put = live is not None and live.fields.zones == zones
    if live and stays_put and count == live.fields.count:
        return count
    if bounds:
        count = _nearest_even(wanted, bounds, count, len(zones))
    elif stated == 0 or (stated is None and not (live and live.fields.count)):
        # The count is a default, a predecessor's, or the one node that a replacement needs.
        count = _rounded_up(count, len(zones))
    elif count % len(zones):
        above = _rounded_up(count, len(zones))
        cause = f"is {count}, which does not divide over its {len(zones)} zones ({', '.join(zones)})"
        sizes = " or ".join(str(size) for size in (above - len(zones), above) if size)
        raise refuse(wanted.spec.where("count"), cause, f"Give {sizes}, or name other zones.")
    fullest = max(raw_of(live).sizes.values(), default=0) if live and stays_put else 0
    if live and count > live.fields.count and count < fullest * len(zones):
        # It looks like growth, so nobody would be asked for consent.
        cause = f"would become {count}, which takes nodes from a zone that has {fullest}"
        next_step = f"Ask for at least {fullest * len(zones)} nodes, or for no more than the pool has now."
        raise refuse(wanted.spec.where("count"), cause, next_step)
    return count


def _nearest_even(wanted: Wanted, bounds: Bounds, count: int, zones: int) -> int:
    above = _rounded_up(count, zones)
    even = above if above <= bounds.max else above - zones
    if even < bounds.min or (wanted.predecessor and not even):
        cause = f"allows no usable size that divides over the pool's {zones} zones"
        raise refuse(wanted.spec.where("autoscaling"), cause, f"Raise max to {above}, or name other zones.")
    return even


def _rounded_up(count: int, zones: int) -> int:
    return -(-count // zones) * zones
