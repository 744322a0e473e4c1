"""The Auto Scaling group that holds a node group's machines."""

from __future__ import annotations

from itertools import islice

from ..._core.errors import CapacityError, QuotaError
from ..._core.inputs import Json
from ..._model.pool import HealthIssue
from .cluster import EksCluster
from .health import health_issue_of


def find_scaling_group(cluster: EksCluster, node_group: str) -> Json | None:
    """By its tags, as a node group that is being created may not name it yet."""
    tags = {"eks:cluster-name": cluster.name, "eks:nodegroup-name": node_group}
    groups = cluster.aws.pages(
        "autoscaling",
        "describe_auto_scaling_groups",
        f"read the Auto Scaling group of node group '{node_group}'",
        "AutoScalingGroups",
        Filters=[{"Name": f"tag:{key}", "Values": [value]} for key, value in tags.items()],
    )
    # Only one that is being deleted has a status.
    return next((group for group in groups if not group.get("Status")), None)


def shortage_in(cluster: EksCluster, node_group: str) -> HealthIssue | None:
    """A stock-out or a quota that holds back its machines. EKS itself reports it only after half an hour."""
    group = find_scaling_group(cluster, node_group)
    if group is None or len(group.get("Instances", ())) >= group["DesiredCapacity"]:
        return None
    newest_first = cluster.aws.pages(
        "autoscaling",
        "describe_scaling_activities",
        f"read the launches of node group '{node_group}'",
        "Activities",
        AutoScalingGroupName=group["AutoScalingGroupName"],
    )
    # After one zone's refusal the group tries another by itself.
    needed = 2 if len(group["AvailabilityZones"]) > 1 else 1
    issues = list(map(_issue_of, islice(newest_first, needed)))
    shortages = [each for each in issues if each and each.fault in (CapacityError, QuotaError)]
    return shortages[0] if len(shortages) == needed else None


def _issue_of(activity: Json) -> HealthIssue | None:
    if activity["StatusCode"] not in ("Failed", "Cancelled"):
        return None
    return health_issue_of([{"code": activity["StatusCode"], "message": activity.get("StatusMessage", "")}])
