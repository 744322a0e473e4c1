"""Pools whose machines come when Google has capacity: flex-start and queued provisioning. Pure."""

from __future__ import annotations

from ..._core import inputs
from ..._core.inputs import refuse
from ..._core.versions import version_numbers
from ..._model.pool import Fields
from ..._pools.provider import Wanted

SWITCHES = ("gke.flex_start", "gke.queued_provisioning")
_FIRST_VERSION = "1.32.2-gke.1652000"
_LONGEST_RUN = 7 * 24 * 3600


def waits_for_capacity(fields: Fields) -> bool:
    return any(fields.get(name) for name in SWITCHES)


def run_seconds(raw: object, where: str) -> int:
    if (seconds := inputs.whole_number(raw, where, 1)) > _LONGEST_RUN:
        raise refuse(where, f"is {seconds}, which is more than seven days", f"Give at most {_LONGEST_RUN}.")
    return seconds


def check_new(wanted: Wanted, fields: Fields, version: str) -> None:
    if not waits_for_capacity(fields):
        return
    where = wanted.spec.where(next(name for name in SWITCHES if fields.get(name)))
    if fields.get("gke.flex_start") and version and version_numbers(version) < version_numbers(_FIRST_VERSION):
        raise refuse(where, f"needs {_FIRST_VERSION}, but the pool would have {version}", "Upgrade the cluster.")
    if not fields.autoscaling or fields.autoscaling.min:
        cause = "gets its nodes only from the autoscaler"
        raise refuse(where, cause, "Give the pool autoscaling with min 0, and no count.")
    for name in ("spot", "reservation", "gke.auto_repair"):
        if fields.get(name):
            raise refuse(where, f"is on, so the pool cannot have {name}", "Turn one of them off.")
    if (old := wanted.predecessor) and old.fields.count:
        raise refuse(
            where,
            f"is on, so a successor starts empty and could not take the jobs of the pool's {old.fields.count} nodes",
            "Run again when the pool has no nodes, or add the new pool under another name.",
        )
