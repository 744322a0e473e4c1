"""Whether the account's quota has room for the nodes that a plan adds. Civo's quota has no figure for GPUs."""

from __future__ import annotations

from collections.abc import Iterable

from ..._core.errors import QuotaError
from ..._core.preflight import Preflight
from ..._model.pool import Pool
from ..._pools.provider import Write
from .catalog import Catalog
from .session import Civo

# By the quota's name for it: a size's name for it, and its unit.
_FIGURES = {
    "cpu_core": ("cpu_cores", "cores"),
    "ram_mb": ("ram_mb", "MB of memory"),
    "disk_gb": ("disk_gb", "GB of disk"),
}
_REMEDY = "Have the quota raised in Civo's dashboard, or ask for fewer or smaller nodes."


def check_quota(civo: Civo, catalog: Catalog, writes: list[Write], pools: list[Pool], preflight: Preflight) -> None:
    """Refuse what would not fit even if the run first deleted the cluster's other pools, and doubt what might."""
    if not any(write.live is None or write.target.fields.count > write.live.fields.count for write in writes):
        return

    def taken(by: Iterable[Pool], figure: str) -> int:
        return sum(pool.fields.count * catalog.takes(pool.fields.instance_type, figure) for pool in by)

    updated = [write.live for write in writes if write.live]
    with preflight.checking("the account's quota"):
        quota = civo.call("GET", "/quota", "read the quota")
        lacks, is_sure = [], False
        for name, (figure, unit) in _FIGURES.items():
            limit = quota.get(f"{name}_limit") or 0
            free = limit - (quota.get(f"{name}_usage") or 0)
            added = taken((write.target for write in writes), figure) - taken(updated, figure)
            if limit > 0 and added > max(free, 0):
                lacks.append(f"{added} {unit} more, and {max(free, 0)} of {limit} are free")
                is_sure |= added > free + taken(pools, figure) - taken(updated, figure)
        problem = f"The quota of the Civo account in {civo.region} is too small: the pools need {'; '.join(lacks)}."
        if is_sure:
            preflight.refuse(QuotaError(problem, _REMEDY))
        elif lacks:
            preflight.doubt(problem, f"That works only if this run first removes other nodes. {_REMEDY}")
