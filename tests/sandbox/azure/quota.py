"""The region's limits on vCPUs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable

from tests.sandbox.azure.clusters import AgentPool
from tests.sandbox.azure.sizes import SIZES
from tests.sandbox.azure.wire import Json, invalid

_AMPLE = 1_000_000


class Quota:
    def __init__(self, pools: Callable[[], Iterable[AgentPool]]) -> None:
        self.limits: dict[str, int] = {}  # by "cores", "lowPriorityCores" or a size's family
        self.used_elsewhere: Counter[str] = Counter()  # deallocated machines count too
        self._pools = pools

    def usages(self) -> list[Json]:
        """A family is not always spelled as in the list of sizes."""
        titles = {"cores": "Total Regional vCPUs", "lowPriorityCores": "Total Regional Low-priority vCPUs"}
        titles |= {size.family: f"{size.family} vCPUs" for size in SIZES.values()}
        return [
            {
                "name": {"value": name.replace("Standard ", "standard"), "localizedValue": title},
                "unit": "Count",
                "currentValue": self._used(name),
                "limit": self.limits.get(name, _AMPLE),
            }
            for name, title in titles.items()
        ]

    def require(self, pool: AgentPool, machines: int) -> None:
        for name in _quotas_of(pool) if machines > 0 else ():
            left = self.limits.get(name, _AMPLE) - self._used(name)
            if (cores := machines * SIZES[pool.size.lower()].cores) > left:
                message = f"Insufficient vcpu quota requested {cores}, remaining {left} for {name}."
                raise invalid(message, "ErrCode_InsufficientVCPUQuota")

    def _used(self, name: str) -> int:
        pools = (pool for pool in self._pools() if name in _quotas_of(pool))
        return self.used_elsewhere[name] + sum(pool.machines * SIZES[pool.size.lower()].cores for pool in pools)


def _quotas_of(pool: AgentPool) -> tuple[str, ...]:
    if "capacityReservationGroupID" in pool.properties:
        return ()  # the reservation has taken its quota
    is_spot = pool.properties.get("scaleSetPriority") == "Spot"
    return ("lowPriorityCores",) if is_spot else ("cores", SIZES[pool.size.lower()].family)
