"""The instance groups that hold a node pool's machines, one or more in each zone."""

from __future__ import annotations

from dataclasses import dataclass

from ..._core.inputs import Json
from ..._core.nested import dig
from ..._model.pool import HealthIssue
from ..._pools.fallback import SHORTAGES
from .api import Google
from .operations import health_issue_in


@dataclass(frozen=True)
class Group:
    zone: str
    path: str  # below the project
    size: int  # the one that it is to have
    running: int


def groups_of(pool: Json, google: Google) -> list[Group]:
    """Those that Compute Engine can find."""
    groups = []
    for link in pool.get("instanceGroupUrls", ()):
        zone, _, name = link.split("/")[-3:]
        path = f"zones/{zone}/instanceGroupManagers/{name}"
        if found := google.find(google.compute(path), f"read the size of node pool '{pool['name']}'"):
            groups.append(Group(zone, path, found.get("targetSize", 0), dig(found, "currentActions", "none") or 0))
    return groups


def shortage_in(pool: Json, google: Google) -> HealthIssue | None:
    """A stock-out or a quota that holds back some zone's machines. GKE itself reports it only after 35 minutes."""
    # A group keeps its errors after it has got its machines.
    for group in (each for each in groups_of(pool, google) if each.running < each.size):
        pages = google.pages(google.compute(f"{group.path}/listErrors"), f"list the errors of '{pool['name']}'")
        errors = [each for page in pages for each in page.get("items", ())]
        if latest := max(errors, key=lambda each: each.get("timestamp", ""), default=None):
            issue = health_issue_in([latest["error"]])
            if issubclass(issue.fault, SHORTAGES):
                return issue
    return None
