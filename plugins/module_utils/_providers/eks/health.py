"""Why EKS says that a cluster, a node group or an update has failed."""

from __future__ import annotations

from ..._core.errors import CapacityError, EvictionError, JoinError, ProviderFaultError, QuotaError
from ..._core.inputs import Json
from ..._model.pool import HealthIssue


def health_issue_of(issues: list[Json]) -> HealthIssue:
    """The cause among EKS's health issues, or among an update's errors."""
    text = "; ".join(
        f"{issue.get('code') or issue.get('errorCode')}: {issue.get('message') or issue.get('errorMessage')}"
        for issue in issues
    )
    signs = (
        (QuotaError, ("LimitExceeded", "MaxSpotInstanceCountExceeded", "vCPU limit", "spot instance count exceeded")),
        (CapacityError, ("InsufficientInstanceCapacity", "UnfulfillableCapacity", "CapacityExceeded", "capacity")),
        (JoinError, ("NodeCreationFailure",)),
        (EvictionError, ("PodEvictionFailure",)),
    )
    # Throttling is no quota.
    cause = text.replace("RequestLimitExceeded", "")
    fault = next((fault for fault, words in signs if any(word in cause for word in words)), ProviderFaultError)
    return HealthIssue(fault, text or "EKS names no cause")


def health_of(description: Json) -> HealthIssue:
    return health_issue_of(description.get("health", {}).get("issues") or [])
