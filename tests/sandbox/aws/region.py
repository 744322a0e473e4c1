"""One region's services, and the way from a call to its handler."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from botocore import xform_name

from tests.sandbox.aws.autoscaling import AutoScaling
from tests.sandbox.aws.ec2 import Ec2
from tests.sandbox.aws.eks.addons import Addons
from tests.sandbox.aws.eks.clusters import Clusters
from tests.sandbox.aws.eks.nodegroups import NodeGroups
from tests.sandbox.aws.eks.pod_identity import PodIdentity
from tests.sandbox.aws.eks.state import EksCluster, NodeGroup
from tests.sandbox.aws.eks.tags import Tags
from tests.sandbox.aws.eks.updates import Updates
from tests.sandbox.aws.errors import AwsError, invalid_parameter, not_found
from tests.sandbox.aws.instances import Instances
from tests.sandbox.aws.launch_templates import LaunchTemplates
from tests.sandbox.aws.market import Market
from tests.sandbox.aws.schema import violations
from tests.sandbox.aws.ssm import Ssm
from tests.sandbox.aws.vpc import Vpc
from tests.sandbox.aws.wire import Call, Json

if TYPE_CHECKING:
    from tests.sandbox.aws.account import Aws


class Region:
    def __init__(self, aws: Aws, name: str) -> None:
        self.aws = aws
        self.name = name
        self.moto_ec2 = aws.moto.ec2(name)
        self.clusters: dict[str, EksCluster] = {}
        self.ec2 = Ec2(self.moto_ec2, aws.timeline, self._instances_using)
        self.autoscaling = AutoScaling()
        self.cluster_api = Clusters(self)
        self.addons = Addons(self)
        self.market = Market(self)
        self.instances_launched = 0
        self._handlers: dict[str, list[object]] = {
            "autoscaling": [self.autoscaling, Instances(self)],
            "ec2": [self.ec2, LaunchTemplates(self.moto_ec2), Vpc(self), Instances(self), self.market],
            "eks": [self.cluster_api, NodeGroups(self), Updates(self), Tags(self), self.addons, PodIdentity(self)],
            "pricing": [self.market],
            "service-quotas": [self.market],
            "ssm": [Ssm(aws)],
        }
        self._replies_by_token: dict[tuple[str, str], tuple[Json, Json]] = {}

    def arn(self, service: str, resource: str) -> str:
        return f"arn:aws:{service}:{self.name}:{self.aws.account_id}:{resource}"

    def cluster(self, name: str) -> EksCluster:
        if name not in self.clusters:
            raise not_found(f"No cluster found for name: {name}.")
        return self.clusters[name]

    def subnets(self, ids: list[str]) -> list[Any]:
        known = {key: subnet for zone in self.moto_ec2.subnets.values() for key, subnet in zone.items()}
        if missing := [each for each in ids if each not in known]:
            raise invalid_parameter(f"The subnet ID '{missing[0]}' does not exist")
        return [known[each] for each in ids]

    def require_security_groups(self, ids: list[str], vpc_id: str) -> None:
        if missing := [each for each in ids if each not in self.moto_ec2.groups[vpc_id]]:
            raise invalid_parameter(f"The security group '{missing[0]}' does not exist in VPC '{vpc_id}'")

    def handle(self, call: Call) -> Json | None:
        """The reply to a call, or None if it is not handled here."""
        name = xform_name(call.operation)
        owner = next((each for each in self._handlers.get(call.service, []) if hasattr(each, name)), None)
        if owner is None:
            return None
        if call.service == "eks":
            self._validate_eks(call)
        token = call.params.get("clientRequestToken") or call.params.get("ClientToken")
        if (call.operation, token) in self._replies_by_token:
            return self._replay(call, str(token))
        reply: Json | None = getattr(owner, name)(call)
        if token and reply is not None:
            self._replies_by_token[call.operation, token] = (call.params, reply)
        return reply

    def _replay(self, call: Call, token: str) -> Json:
        # A kept reply refers to the live resource, so it shows the present state.
        params, reply = self._replies_by_token[call.operation, token]
        if params != call.params:
            code = "InvalidParameterException" if call.service == "eks" else "IdempotentParameterMismatch"
            raise AwsError(code, "The client token was already used with different parameters.")
        return reply

    def _validate_eks(self, call: Call) -> None:
        problems = list(violations(call.model.input_shape, call.params, {"AMITypes": self.aws.extra_ami_types}))
        if problems:
            code = "BadRequestException" if "resourceArn" in call.params else "InvalidParameterException"
            raise AwsError(code, "; ".join(problems))

    @property
    def nodegroups(self) -> list[NodeGroup]:
        return [group for each in self.clusters.values() for group in each.nodegroups.values()]

    def _instances_using(self, resource: str) -> int:
        return sum(len(group.instances) for group in self.nodegroups if group.template.refers_to(resource))
