"""gpu_cluster and gpu_node_pool in this process, on a fake clock, against the stand-in for AWS."""

import json
from contextlib import contextmanager
from functools import cache

import botocore.loaders
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._services.clusters import ensure_cluster
from ansible_collections.gpuready.k8s.plugins.module_utils._services.pools import ensure_pools
from ansible_collections.gpuready.k8s.plugins.modules import gpu_cluster, gpu_node_pool

from tests.contract.harness import FakeClock
from tests.sandbox.aws import Aws
from tests.sandbox.paths import ROOT

NAME = "prod"
POLICY = json.loads((ROOT / "docs/providers/eks-policy.json").read_text())
SYSTEM = {"name": "system", "instance_type": "m6i.large", "count": 1}
TRAIN = {"name": "train", "instance_type": "g5.xlarge", "count": 1, "taints": ["dedicated=ml:NoSchedule"]}
# Fails at once, where the cloud's own access would first start a program for its token.
_NO_ROUTE = {"apiVersion": "v1", "kind": "Config"}

# Every session would otherwise parse EC2's model anew, which takes longer than a test.
shared_loader = cache(botocore.loaders.create_loader)


@contextmanager
def open_account(monkeypatch, cluster_factory=None):
    monkeypatch.setattr("botocore.session.create_loader", shared_loader)
    clock = FakeClock()
    with Aws(cluster_factory, clock.now) as aws:
        aws.operation_seconds = 20
        for name, value in aws.env.items():
            monkeypatch.setenv(name, value)
        with under_the_policy(aws):
            yield Account(aws, clock)


@contextmanager
def under_the_policy(aws):
    """Holds the product to the manual's IAM policy. A refused check only warns, so the refusals are looked at too."""
    # As the manual says to, for the roles of a cluster that someone else made.
    passing = {"Effect": "Allow", "Action": ["iam:PassRole"], "Resource": "arn:aws:iam::*:role/*-seeded-*"}
    aws.policy = policy = POLICY | {"Statement": [*POLICY["Statement"], passing]}
    yield
    assert aws.policy is not policy or aws.beyond_policy == []


def policy_without(*actions):
    statements = [
        each | {"Action": [name for name in each["Action"] if name not in actions]} for each in POLICY["Statement"]
    ]
    return POLICY | {"Statement": statements}


def contents(aws):
    """All that exists in the account, read from the stand-in and not through the product."""
    ec2, eks = aws.client("ec2"), aws.client("eks")
    clusters = eks.list_clusters()["clusters"]
    found = {
        "clusters": clusters,
        "groups": [group for name in clusters for group in eks.list_nodegroups(clusterName=name)["nodegroups"]],
        "add-ons": [addon for name in clusters for addon in eks.list_addons(clusterName=name)["addons"]],
        "roles": [role["RoleName"] for role in aws.client("iam").list_roles()["Roles"]],
        "vpcs": [vpc["VpcId"] for vpc in ec2.describe_vpcs()["Vpcs"]],
        "subnets": [subnet["SubnetId"] for subnet in ec2.describe_subnets()["Subnets"]],
        "tables": [table["RouteTableId"] for table in ec2.describe_route_tables()["RouteTables"]],
        "internet": [each["InternetGatewayId"] for each in ec2.describe_internet_gateways()["InternetGateways"]],
        "nat": [
            each["NatGatewayId"] for each in ec2.describe_nat_gateways()["NatGateways"] if each["State"] != "deleted"
        ],
        "addresses": [address["AllocationId"] for address in ec2.describe_addresses()["Addresses"]],
        "templates": [each["LaunchTemplateName"] for each in ec2.describe_launch_templates()["LaunchTemplates"]],
        "placement": [group["GroupName"] for group in ec2.describe_placement_groups()["PlacementGroups"]],
        "security": [
            group["GroupId"]
            for group in ec2.describe_security_groups()["SecurityGroups"]
            if group["GroupName"] != "default"
        ],
    }
    return {kind: sorted(names) for kind, names in found.items()}


class Account:
    def __init__(self, aws, clock):
        self.aws, self.clock = aws, clock
        self.ec2, self.eks, self.iam = (aws.client(name) for name in ("ec2", "eks", "iam"))

    def cluster(self, check=False, name=NAME, **options):
        return self._call(gpu_cluster, ensure_cluster, check, name=name, **options)

    def pools(self, *pools, **options):
        return self._call(gpu_node_pool, ensure_pools, False, cluster=NAME, pools=list(pools), **options)

    def teardown(self, **options):
        return self.cluster(**{"state": "absent", "keep_foreign": True, "kubeconfig": _NO_ROUTE, **options})

    def create(self, *pools, **options):
        """What the role does for a new cluster, with plain calls in place of amazon.aws."""
        self.prepare(*pools, **options)
        result = self.cluster(pools=list(pools), **options)
        if pools:
            self.pools(*pools)
        return result

    def prepare(self, *pools, **options):
        details = self.cluster(pools=list(pools), preflight=True, **options)["details"]
        self.make_role(details["cluster_role"], details["tags"])
        self.make_role(details["node_role"], details["tags"])
        if "network" in details:
            self._make_network(details["network"], details["tags"])

    def make_role(self, recipe, tags):
        trust = json.dumps(recipe["trust"])
        self.iam.create_role(RoleName=recipe["name"], AssumeRolePolicyDocument=trust, Tags=_tag_list(tags))
        for policy in recipe["policies"]:
            self.iam.attach_role_policy(RoleName=recipe["name"], PolicyArn=policy)

    def foreign_pool(self, name, role=None, **settings):
        role = role or self.cluster()["details"]["node_role"]["name"]
        self.eks.create_nodegroup(
            clusterName=NAME,
            nodegroupName=name,
            subnets=self.described["resourcesVpcConfig"]["subnetIds"],
            nodeRole=self.iam.get_role(RoleName=role)["Role"]["Arn"],
            **{"instanceTypes": ["g5.xlarge"], "amiType": "AL2023_x86_64_NVIDIA", **settings},
        )
        self.aws.settle()

    @property
    def described(self):
        return self.eks.describe_cluster(name=NAME)["cluster"]

    def _make_network(self, recipe, tags):
        ec2 = self.ec2

        def tagged(kind):
            return {"TagSpecifications": [{"ResourceType": kind, "Tags": _tag_list({**tags, "Name": recipe["name"]})}]}

        def subnet(part):
            made = ec2.create_subnet(
                VpcId=vpc, CidrBlock=part["cidr"], AvailabilityZone=part["zone"], **tagged("subnet")
            )
            return made["Subnet"]["SubnetId"]

        vpc = ec2.create_vpc(CidrBlock=recipe["cidr"], **tagged("vpc"))["Vpc"]["VpcId"]
        internet = ec2.create_internet_gateway(**tagged("internet-gateway"))["InternetGateway"]["InternetGatewayId"]
        ec2.attach_internet_gateway(InternetGatewayId=internet, VpcId=vpc)
        address = ec2.allocate_address(Domain="vpc", **tagged("elastic-ip"))["AllocationId"]
        nat = ec2.create_nat_gateway(SubnetId=subnet(recipe["public"]), AllocationId=address, **tagged("natgateway"))
        table = ec2.create_route_table(VpcId=vpc, **tagged("route-table"))["RouteTable"]["RouteTableId"]
        ec2.create_route(
            RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", NatGatewayId=nat["NatGateway"]["NatGatewayId"]
        )
        for part in recipe["private"]:
            ec2.associate_route_table(RouteTableId=table, SubnetId=subnet(part))

    def _call(self, module, logic, check, **options):
        checked = ArgumentSpecValidator(module.ARGUMENT_SPEC).validate({"provider": "eks", **options})
        assert not checked.error_messages
        plan_only = checked.validated_parameters["plan_only"]
        self.run = Run(check_mode=check or plan_only, plan_only=plan_only, clock=self.clock)
        self.aws.requests.clear()
        return logic(checked.validated_parameters, self.run)


def _tag_list(tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]
