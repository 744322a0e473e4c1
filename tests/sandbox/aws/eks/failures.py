"""Why an operation on a node group fails after EKS accepted it, in EKS's words."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tests.sandbox.aws.eks.state import EksCluster, NodeGroup, Template
from tests.sandbox.aws.market import quota_code, vcpus
from tests.sandbox.aws.routing import reaches_aws
from tests.sandbox.aws.wire import Json

if TYPE_CHECKING:
    from tests.sandbox.aws.region import Region


@dataclass(frozen=True)
class Failure:
    issue_code: str  # in health.issues, after a create
    update_code: str  # in an update's errors, which have fewer codes
    message: str

    def as_update_error(self, group: NodeGroup) -> Json:
        return {"errorCode": self.update_code, "errorMessage": self.message, "resourceIds": [group.scaling_group_name]}


# Quota and capacity share a code: only the message tells them apart.
FAILURES = {
    "capacity": Failure(
        "AsgInstanceLaunchFailures",
        "NodeCreationFailure",
        "Could not launch On-Demand Instances. InsufficientInstanceCapacity - We currently do not have sufficient "
        "capacity in the Availability Zone you requested. Launching EC2 instance failed.",
    ),
    "quota": Failure(
        "AsgInstanceLaunchFailures",
        "NodeCreationFailure",
        "Could not launch On-Demand Instances. VcpuLimitExceeded - You have requested more vCPU capacity than your "
        "current vCPU limit of 0 allows for the instance bucket that the specified instance type belongs to. "
        "Launching EC2 instance failed.",
    ),
    "join": Failure("NodeCreationFailure", "NodeCreationFailure", "Instances failed to join the kubernetes cluster"),
    "eviction": Failure(
        "PodEvictionFailure", "PodEvictionFailure", "Reached max retries while trying to evict pods from nodes"
    ),
}
_RESERVATION_FULL = Failure(
    "AsgInstanceLaunchFailures",
    "NodeCreationFailure",
    "Could not launch On-Demand Instances. ReservationCapacityExceeded - The requested reservation does not have "
    "sufficient compatible and available capacity for this request. Launching EC2 instance failed.",
)
_NOT_READY = Failure("NodeCreationFailure", "NodeCreationFailure", "Unhealthy nodes in the kubernetes cluster")


def injected_failure(region: Region, group: NodeGroup, *, launches: bool, force: bool = False) -> Failure | None:
    reason = region.aws.take_failure(group.instance_type if launches else None)
    return None if reason is None or (force and reason == "eviction") else FAILURES[reason]


def _admitted(region: Region, cluster: EksCluster) -> set[str]:
    """The security groups whose members can reach the control plane."""
    group = region.moto_ec2.groups[cluster.vpc_id][cluster.security_group_id]
    return {group.id, *(rule.source_group.get("GroupId") for rule in group.ingress_rules if rule.source_group)}


def _exceeds_quota(region: Region, group: NodeGroup, desired: int) -> bool:
    def code_of(each: NodeGroup) -> str | None:
        is_spot = each.description["capacityType"] == "SPOT"
        return None if each.template.reservation_id else quota_code(each.instance_type, is_spot)

    if (code := code_of(group)) is None:
        return False
    sharing = [each for each in region.nodegroups if code_of(each) == code]
    needed = sum(vcpus(each.instance_type) * (desired if each is group else len(each.instances)) for each in sharing)
    return needed > region.market.limit(code)


def launch_failure(region: Region, cluster: EksCluster, group: NodeGroup, template: Template) -> Failure | None:
    """What goes wrong, through the user's own settings, when machines start from this template."""
    desired = group.description["scalingConfig"]["desiredSize"]
    if not desired:
        return None
    if template.reservation_id and desired > region.ec2.free_instances(template.reservation_id) + len(group.instances):
        return _RESERVATION_FULL
    if _exceeds_quota(region, group, desired):
        return FAILURES["quota"]
    # With any security group in the template, EKS does not add the cluster's.
    if template.security_groups and not _admitted(region, cluster) & set(template.security_groups):
        return FAILURES["join"]
    subnets = region.subnets(group.description["subnets"])
    if not all(reaches_aws(region.moto_ec2, subnet, len(template.interfaces)) for subnet in subnets):
        return FAILURES["join"]
    if not (cluster.has_own_cni or "vpc-cni" in cluster.addons):
        return _NOT_READY
    return None
