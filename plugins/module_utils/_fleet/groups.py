"""A group of GPUs as it is reported, and the sum of groups. What is not known is None, and never zero."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from .._core.inputs import Json
from .._model.counts import MIG_SLICE, SHARE

UNKNOWN = "unknown"
STATES = ("requested", "free", "out_of_service")
CARDS = (*STATES, "split")
PARTS = {SHARE: "shares", MIG_SLICE: "mig_slices"}
PART_COUNTS = ("total", *STATES, "pending", "idle")
COSTS = ("cost_per_hour", "free_cost_per_hour", "out_of_service_cost_per_hour", "idle_cost_per_hour")
IDLENESS = ("idle", "idle_cost_per_hour")  # of the cards that were measured
VERSIONS = ("driver_versions", "kubernetes_versions")

# One member for which it is unknown makes the sum unknown.
_EXACT = ("nodes", "unmeasured", "pending", "pending_pods", "uncounted_nodes", "unpriced_nodes", *COSTS[:3])
# These hold what is known, and another field says how much is missing.
_AS_FAR_AS_KNOWN = ("physical", "known_cost_per_hour")


def empty_group(value: int | None = 0) -> Json:
    return {
        **dict.fromkeys(("nodes", "physical", *STATES, "split"), value),
        **{name: dict.fromkeys(PART_COUNTS, value) for name in PARTS.values()},
        **dict.fromkeys(("pending", "pending_pods", "largest_job", "idle", "unmeasured"), value),
        **dict.fromkeys((*COSTS, "known_cost_per_hour", "unpriced_nodes", "uncounted_nodes"), value),
        "largest_job_node": None,
        **{name: {} for name in VERSIONS},
    }


def summed(groups: Sequence[Json]) -> Json:
    total = empty_group()
    total |= {name: _exact(each[name] for each in groups) for name in _EXACT}
    total |= {name: _known(each[name] for each in groups) for name in _AS_FAR_AS_KNOWN}
    counted = [each for each in groups if not _is_uncounted(each)]
    total |= {name: None if _is_uncounted(total) else _exact(each[name] for each in counted) for name in CARDS}
    for part in PARTS.values():
        total[part] = {name: _exact(each[part][name] for each in groups) for name in PART_COUNTS}
        total[part]["idle"] = _known(each[part]["idle"] for each in groups)
    for name in VERSIONS:
        total[name] = dict(sum((Counter(each[name]) for each in groups), Counter[str]()).most_common())
    if any(each["largest_job"] is None for each in groups):
        total["largest_job"] = None
    elif groups:
        roomiest = max(groups, key=lambda each: each["largest_job"])
        total |= {name: roomiest[name] for name in ("largest_job", "largest_job_node")}
    measured = [each for each in groups if each["idle"] is not None]
    total |= {name: _exact(each[name] for each in measured) if measured else None for name in IDLENESS}
    return total


def summed_by(groups: Iterable[Json], key: str) -> list[Json]:
    """One sum for each value of the key, the largest first."""
    members: dict[str, list[Json]] = defaultdict(list)
    for group in groups:
        members[group[key]].append(group)
    return largest_first({"name": name, **summed(own)} for name, own in members.items())


def largest_first(groups: Iterable[Json]) -> list[Json]:
    return sorted(groups, key=lambda group: (-(group["physical"] or 0), group["name"]))


def _is_uncounted(group: Json) -> bool:
    return group["physical"] is None and bool(group["uncounted_nodes"])


def _exact(values: Iterable[Any]) -> Any:
    listed = list(values)
    return None if None in listed else round(sum(listed), 4)


def _known(values: Iterable[Any]) -> Any:
    """The sum of those that are known. A zero beside an unknown one says nothing."""
    listed = list(values)
    total = round(sum(filter(None, listed)), 4)
    return None if not total and None in listed else total
