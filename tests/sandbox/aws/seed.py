"""A ready-made cluster, with the network and the roles that it needs."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tests.sandbox.aws.routing import add_subnet

if TYPE_CHECKING:
    from tests.sandbox.aws.region import Region

NODE_POLICIES = ("AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly", "AmazonEKS_CNI_Policy")


@dataclass(frozen=True)
class SeededCluster:
    name: str
    vpc_id: str
    subnets: list[str]
    zones: list[str]  # of the subnets, in the same order
    cluster_role_arn: str
    node_role_arn: str
    security_group_id: str


def seed_cluster(region: Region, name: str, version: str, subnet_kind: str, settings: dict[str, Any]) -> SeededCluster:
    ec2, iam = region.moto_ec2, region.aws.moto.iam
    vpc = ec2.create_vpc("10.0.0.0/16")
    zones = [region.name + letter for letter in "abc"]
    subnets = [add_subnet(ec2, vpc.id, zone, subnet_kind) for zone in zones]
    cluster_role = _role(iam, f"{name}-seeded-cluster", "eks.amazonaws.com", ("AmazonEKSClusterPolicy",))
    node_role = _role(iam, f"{name}-seeded-node", "ec2.amazonaws.com", NODE_POLICIES)
    cluster = region.cluster_api.register(
        {
            "name": name,
            "version": version,
            "roleArn": cluster_role,
            "resourcesVpcConfig": {"subnetIds": list(subnets)},
            "accessConfig": {"authenticationMode": "API_AND_CONFIG_MAP"},
            **settings,
        }
    )
    region.cluster_api.activate(cluster)
    for addon in ("vpc-cni", "kube-proxy", "coredns") if cluster.has_own_cni else ():
        region.addons.install(cluster, {"addonName": addon}).status = "ACTIVE"
    return SeededCluster(name, vpc.id, subnets, zones, cluster_role, node_role, cluster.security_group_id)


def _role(iam: Any, name: str, service: str, policies: tuple[str, ...]) -> str:
    statement = {"Effect": "Allow", "Principal": {"Service": service}, "Action": "sts:AssumeRole"}
    role = iam.create_role(
        role_name=name,
        assume_role_policy_document=json.dumps({"Version": "2012-10-17", "Statement": [statement]}),
        path="/",
        permissions_boundary=None,
        description="",
        tags=[],
        max_session_duration=3600,
    )
    for policy in policies:
        iam.attach_role_policy(f"arn:aws:iam::aws:policy/{policy}", name)
    return str(role.arn)
