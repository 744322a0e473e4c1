"""A pool's ways to get machines: its own fields, then each entry of `fallback`. Which one does a live pool stand on?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from .._core.errors import CapacityError, GpuReadyError, QuotaError
from .._core.inputs import refuse
from .._model.machine import MachineType
from .._model.market import Machine, Marketplace, is_gpu, with_model
from .._model.pool import Fields, Gpu, Pool, Status
from .._model.prices import PriceList
from .._model.spec import ANY_ZONE, PoolSpec
from .provider import Wanted
from .rules import Rules
from .wording import cards_text

SHORTAGES = (CapacityError, QuotaError)
_OF_MACHINES = ("instance_type", "gpu", "zones", "spot", "reservation")


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One try at building a pool."""

    entry: int  # 0: the pool's own fields
    wanted: Wanted
    target: Pool | None = None  # None where there is an obstacle that the run cannot wait out
    obstacle: GpuReadyError | None = None  # why it surely cannot work now
    has_namesake: bool = False  # an earlier one has the same type and place

    @property
    def title(self) -> str:
        fields = self.target.fields if self.target else self.wanted.fields
        place = f" in {', '.join(fields.zones)}" if fields.zones else ""
        market = " as spot" if fields.spot else f" from reservation {fields.reservation}" if fields.reservation else ""
        entry = f" (entry {self.entry})" if self.has_namesake else ""
        return f"{' or '.join(fields.instance_types)}{place}{market}{entry}"

    @property
    def quota(self) -> object:
        """Attempts with the same one meet the same quota."""
        fields = self.wanted.fields
        return fields.instance_types, fields.gpu, fields.spot, fields.reservation, fields.count


def entries(spec: PoolSpec) -> tuple[PoolSpec, ...]:
    return (spec, *spec.alternatives)


def standing_on(spec: PoolSpec, live: Pool, rules: Rules) -> int:
    """The number of the entry that describes a live pool best. It is 0 if none of them has its machines."""
    names = {"instance_type", "gpu", *(name for entry in spec.fallback for name in entry)}
    # Entries name their machines in either way. That tells them apart only from a pool that has the default type.
    unscored = ("instance_type", "gpu") if spec.fields.instance_types or spec.fields.gpu else ()

    def fit(number: int) -> tuple[int, int]:
        stated = entries(spec)[number].fields
        agree = {name: _agrees(name, stated, live, rules) for name in names if name in stated}
        of_machines = [holds for name, holds in agree.items() if name in _OF_MACHINES]
        score = sum(1 if holds else -1 for name, holds in agree.items() if name not in unscored)
        return (all(of_machines), score) if number == 0 or all(of_machines) else (-1, 0)

    return max(range(len(entries(spec))), key=fit)


def _agrees(name: str, stated: Fields, live: Pool, rules: Rules) -> bool:
    if name == "gpu" and stated.gpu:
        # Beside a type it only corrects the provider's data.
        return is_gpu(stated.gpu, live.gpu) or (bool(stated.instance_types) and not rules.fields["gpu"].change)
    if name == "zones" and stated.zones == (ANY_ZONE,):
        return len(live.fields.zones) <= 1
    found = live.fields.get(name)
    return bool(rules.fields[name].same(stated[name], found)) if found else not stated[name]


def spec_for(spec: PoolSpec, live: Pool, rules: Rules) -> PoolSpec:
    """The spec with which a live pool is compared."""
    entry = entries(spec)[standing_on(spec, live, rules)] if spec.alternatives else spec
    is_any = entry.fields.zones == (ANY_ZONE,)
    return replace(entry, fields=entry.fields.without("zones")) if is_any else entry


def only_of_the_fallback(spec: PoolSpec, old: Pool, entry: PoolSpec, rules: Rules) -> list[str]:
    """The fields that a pool has only because it stands on a fallback. A successor from `entry` does not get them."""
    number = standing_on(spec, old, rules) if spec.alternatives else 0
    # Once the pool's own type has been changed, no entry describes the old pool, and yet one may have made it spot.
    markets = (
        name
        for each in spec.fallback
        for name in ("spot", "reservation")
        if each.get(name) and _agrees(name, each, old, rules)
    )
    names = dict.fromkeys((*(spec.fallback[number - 1] if number else ()), *markets))
    return [name for name in names if name not in entry.fields]


def is_unfinished(spec: PoolSpec, pool: Pool) -> bool:
    """Whether a pool is an attempt that an interrupted run left."""
    if not (pool.ours and (spec.alternatives or spec.retry_for or spec.fields.zones == (ANY_ZONE,))):
        return False
    is_short = pool.health_issue is not None and issubclass(pool.health_issue.fault, SHORTAGES)
    return pool.status in (Status.CREATING, Status.DELETING) or (pool.status is Status.FAILED and is_short)


def lacks_the_gpus(spec: PoolSpec, pool: Pool) -> bool:
    """Whether a spec that asks only for GPUs has a pool with others."""
    wanted = spec.fields.gpu
    return bool(wanted and pool.gpu and not spec.fields.instance_types and not is_gpu(wanted, pool.gpu))


@dataclass(frozen=True)
class Shopper:
    """Makes a wish definite: a type for its GPUs, and the zones for `any`."""

    market: Marketplace
    prices: PriceList

    def types_for(self, spec: PoolSpec, gpu: Gpu) -> list[MachineType]:
        """The cheapest first, and then those of unknown price, the smallest first."""
        sold = with_model(self.market.gpu_types(), gpu.model)
        zones = set(spec.fields.zones) - {ANY_ZONE}
        types = [each for each in sold if each.gpu and each.gpu.count == gpu.count]
        types = [each for each in types if self._is_offered(each, zones)]
        if not types:
            place = " and ".join(sorted(zones)) or self.market.region or "this region"
            counts = sorted({each.gpu.count for each in sold if each.gpu} - {gpu.count})
            hint = f"There are machines with {', '.join(map(str, counts))}. " if counts else ""
            raise refuse(
                spec.where("gpu"),
                f"asks for {cards_text(gpu, 1)} in each node, and no instance type in {place} has that",
                f"{hint}The module gpu_capacity_info lists the offers. Or state instance_type.",
            )

        def rank(each: MachineType) -> tuple[float, int, str]:
            price = self.prices.hourly(Machine(each.name, each.gpu, spec.fields.spot, zones=tuple(sorted(zones))))
            return (float("inf") if price is None else price, each.vcpus or 0, each.name)

        return sorted(types, key=rank) if len(types) > 1 else types

    def _is_offered(self, machine_type: MachineType, zones: set[str]) -> bool:
        """Also where it is sold out for now."""
        if not machine_type.zones or zones.issubset(machine_type.zones):
            return True
        return zones.issubset(self.market.zones_of(Machine(machine_type.name, machine_type.gpu)))

    def in_each_zone(self, wanted: Wanted) -> Iterator[Wanted]:
        fields = wanted.fields
        if fields.zones != (ANY_ZONE,):
            yield wanted
            return
        zones = (
            self.market.zones_of(Machine(fields.instance_type, fields.gpu, fields.spot))
            if fields.instance_types
            else ()
        )
        for zone in zones:
            yield restated(wanted, Fields(zones=(zone,)))
        if not zones:
            spec = replace(wanted.spec, fields=wanted.spec.fields.without("zones"))
            yield replace(wanted, spec=spec, fields=fields.without("zones"))


def restated(wanted: Wanted, fields: Fields) -> Wanted:
    """As if the user had stated these fields too."""
    return replace(wanted, spec=replace(wanted.spec, fields=wanted.spec.fields | fields), fields=wanted.fields | fields)
