"""The AWS stand-in is as strict and as awkward as AWS."""

from __future__ import annotations

import base64
import json
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pytest
from botocore.config import Config
from botocore.exceptions import ClientError, ConnectionClosedError

from tests.sandbox.aws import Aws
from tests.sandbox.aws.wire import Json, shared_session
from tests.sandbox.machines import Authenticator, Machine

GROUP = {"clusterName": "demo", "nodegroupName": "gpu"}
TAINT = {"key": "gpu", "effect": "NO_SCHEDULE"}


class RecordingCluster:
    endpoint, ca_pem = "https://127.0.0.1:1", "certificate"

    def __init__(self, authenticate: Authenticator) -> None:
        self.authenticate = authenticate
        self.machines: dict[str, Sequence[Machine]] = {}
        self.changed = threading.Event()
        self.stopped = False

    def set_machines(self, group: str, machines: Sequence[Machine]) -> None:
        self.machines[group] = machines
        self.changed.set()

    def stop(self) -> None:
        self.stopped = True


class Account(Aws):
    """The stand-in on a clock that stands still, with the cluster `demo` and shorthands for its group `gpu`."""

    def __init__(self) -> None:
        self.now = 1e9
        super().__init__(self._start_cluster, lambda: self.now)

    def _start_cluster(self, name: str, authenticate: Authenticator) -> RecordingCluster:
        self.cluster = RecordingCluster(authenticate)
        return self.cluster

    def seed(self) -> None:
        self.seeded = self.seed_cluster("demo")
        self.eks, self.ec2 = self.client("eks"), self.client("ec2")

    def sdk(self, service: str, **overrides: str) -> Any:
        """A client as the product would make it, but without retries or checks of its own."""
        settings = {
            "region_name": self.region,
            "endpoint_url": self.endpoint,
            "aws_access_key_id": self.access_key,
            "aws_secret_access_key": self.secret_key,
        }
        config = Config(retries={"total_max_attempts": 1}, parameter_validation=False, proxies={})
        return shared_session().create_client(service, config=config, **settings | overrides)

    def request(self, **fields: Any) -> Json:
        machines = {"instanceTypes": ["g5.xlarge"], "amiType": "AL2023_x86_64_NVIDIA"}
        request = {**GROUP, "subnets": self.seeded.subnets, "nodeRole": self.seeded.node_role_arn, **machines, **fields}
        return {name: value for name, value in request.items() if value is not None}

    def create(self, **fields: Any) -> Json:
        self.eks.create_nodegroup(**self.request(**fields))
        self.settle()
        return self.describe()

    def describe(self) -> Json:
        return dict(self.eks.describe_nodegroup(**GROUP)["nodegroup"])

    def outcome(self, reply: Json) -> Json:
        self.settle()
        return dict(
            self.eks.describe_update(name="demo", nodegroupName="gpu", updateId=reply["update"]["id"])["update"]
        )

    def template(self, **data: Any) -> Json:
        self.ec2.create_launch_template(LaunchTemplateName="gpu", LaunchTemplateData=data)
        return {"name": "gpu", "version": "1"}

    def token(self, cluster: str | None = "demo", **overrides: str) -> str:
        sts = self.sdk("sts", **overrides)
        if cluster:
            sts.meta.events.register(
                "before-sign", lambda request, **_: request.headers.add_header("x-k8s-aws-id", cluster)
            )
        url = sts.generate_presigned_url("get_caller_identity", ExpiresIn=60, HttpMethod="GET")
        return "k8s-aws-v1." + base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")


@pytest.fixture
def aws() -> Iterator[Account]:
    with Account() as account:
        account.seed()
        yield account


def refusal(call: Callable[..., Any], **params: Any) -> str:
    with pytest.raises(ClientError) as caught:
        call(**params)
    reply = caught.value.response
    return f"{reply['ResponseMetadata']['HTTPStatusCode']} {reply['Error']['Code']}: {reply['Error']['Message']}"


def sizes(low: int, desired: int, high: int) -> Json:
    return {"minSize": low, "desiredSize": desired, "maxSize": high}


def test_each_stand_in_has_an_empty_account_of_its_own(aws: Account) -> None:
    for _ in range(2):
        with Aws() as other:
            assert other.client("iam").list_roles()["Roles"] == []
            other.seed_cluster("demo")
            endpoint = other.client("eks").describe_cluster(name="demo")["cluster"]["endpoint"]
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(("127.0.0.1", int(endpoint.rpartition(":")[2])))
    assert len(aws.client("iam").list_roles()["Roles"]) == 2
    assert aws.sdk("eks", region_name="eu-west-1").list_clusters()["clusters"] == []


def test_creation_takes_time_and_fills_in_defaults(aws: Account) -> None:
    group = aws.eks.create_nodegroup(**aws.request(instanceTypes=None, amiType=None))["nodegroup"]
    assert (group["diskSize"], group["instanceTypes"], group["scalingConfig"]) == (20, ["t3.medium"], sizes(1, 2, 2))
    assert not group.keys() & {"resources", "labels", "taints", "remoteAccess", "launchTemplate"}
    aws.now += 1
    assert (aws.describe()["status"], "resources" in aws.describe()) == ("CREATING", True)
    aws.now += 1
    assert aws.cluster.changed.wait(5), "nodes join without a request"
    assert aws.describe()["status"] == "ACTIVE"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"taints": [{"key": "a", "effect": "NoSchedule"}]}, "must be one of"),
        ({"taints": [TAINT, TAINT]}, "unique"),
        ({"labels": {"a": ""}}, "length greater"),
        ({"labels": {"a": "x" * 64}}, "length less"),
        ({"labels": {"node-role.kubernetes.io/gpu": "x"}}, "reserved"),
        ({"scalingConfig": {"minSize": 1}}, "together"),
        ({"scalingConfig": sizes(3, 3, 2)}, "greater than maximum"),
        ({"amiType": "AL2030_x86_64_NVIDIA"}, "must be one of"),
        ({"amiType": "AL2_x86_64_GPU"}, "1.32 or earlier"),
        ({"instanceTypes": ["g5g.xlarge"]}, "not a valid instance type for requested amiType"),
        ({"instanceTypes": ["g99.huge"]}, "do not exist"),
        ({"subnets": ["subnet-1"]}, "does not exist"),
        ({"nodeRole": "arn:aws:iam::123456789012:role/none"}, "cannot be found"),
        ({"version": "1.33"}, "equal to cluster version"),
        ({"capacityType": "CAPACITY_BLOCK"}, "capacity-block"),
        ({"launchTemplate": {"id": "lt-1", "name": "gpu"}}, "Either provide launch template ID or"),
    ],
)
def test_a_bad_node_group_is_refused(aws: Account, fields: Json, cause: str) -> None:
    message = refusal(aws.sdk("eks").create_nodegroup, **aws.request(**fields))
    assert message.startswith("400 InvalidParameterException")
    assert cause in message
    assert aws.eks.list_nodegroups(clusterName="demo")["nodegroups"] == []


def test_unknown_fields_are_refused_but_new_image_types_can_be_added(aws: Account) -> None:
    eks = aws.sdk("eks")
    eks.meta.events.register("before-call", lambda params, **_: params.update(body=b'{"colour": "red"}'))
    assert "colour is not a known field" in refusal(eks.update_nodegroup_config, **GROUP)
    aws.extra_ami_types.append("AL2030_x86_64_NVIDIA")
    assert aws.create(amiType="AL2030_x86_64_NVIDIA")["status"] == "ACTIVE"


def test_updates_lag_and_run_one_at_a_time(aws: Account) -> None:
    aws.create(scalingConfig=sizes(1, 1, 2), labels={"a": "1"}, taints=[TAINT])
    update = aws.eks.update_nodegroup_config
    too_high = refusal(update, **GROUP, scalingConfig={"minSize": 2, "maxSize": 3})
    assert too_high.endswith("Minimum capacity 2 can't be greater than desired size 1")
    assert "No changes" in refusal(update, **GROUP, labels={"removeLabels": []})
    assert "both" in refusal(update, **GROUP, labels={"addOrUpdateLabels": {"a": "2"}, "removeLabels": ["a"]})
    reply = update(**GROUP, labels={"removeLabels": ["a"]}, taints={"addOrUpdateTaints": [TAINT | {"value": "x"}]})
    assert aws.describe()["status"] == "ACTIVE"
    assert refusal(update, **GROUP, scalingConfig={"maxSize": 3}).startswith("409 ResourceInUseException")
    assert refusal(aws.eks.describe_update, name="demo", updateId=reply["update"]["id"]).startswith("404")
    aws.now += 1
    assert (aws.describe()["status"], aws.describe()["labels"]) == ("UPDATING", {"a": "1"})
    assert aws.outcome(reply)["status"] == "Successful"
    assert "labels" not in aws.describe()
    assert aws.cluster.machines["gpu"][0].taints == [{"key": "gpu", "value": "x", "effect": "NoSchedule"}]


def test_operations_fail_on_request(aws: Account) -> None:
    before = aws.create()
    aws.fail_next_operation("eviction")
    update = aws.outcome(aws.eks.update_nodegroup_version(**GROUP, releaseVersion="1.34.3-20270101"))
    assert (update["status"], update["errors"][0]["errorCode"]) == ("Failed", "PodEvictionFailure")
    assert aws.describe() == before
    aws.degrade("demo", "gpu", "AccessDenied")
    assert aws.describe()["status"] == "DEGRADED"
    aws.eks.delete_nodegroup(**GROUP)
    aws.settle()
    assert aws.cluster.machines["gpu"] == []
    assert aws.client("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"] == []
    aws.fail_next_operation("quota")
    failed = aws.create()
    assert failed["status"] == "CREATE_FAILED"
    assert "VcpuLimitExceeded" in failed["health"]["issues"][0]["message"]


def test_the_scaling_group_holds_the_size_and_at_most_fifty_tags(aws: Account) -> None:
    group = aws.create(scalingConfig=sizes(0, 0, 5), tags={"team": "ml"})
    aws.autoscale("demo", "gpu", 5)
    assert (aws.describe()["scalingConfig"]["desiredSize"], len(aws.cluster.machines["gpu"])) == (5, 5)
    aws.eks.tag_resource(resourceArn=group["nodegroupArn"], tags={"cost": "x"})
    assert aws.describe()["tags"] == {"team": "ml", "cost": "x"}
    name, scaling = group["resources"]["autoScalingGroups"][0]["name"], aws.client("autoscaling")
    owner = {"ResourceId": name, "ResourceType": "auto-scaling-group", "PropagateAtLaunch": False}
    tags = [{**owner, "Key": f"key{number}", "Value": ""} for number in range(46)]
    assert "LimitExceeded" in refusal(scaling.create_or_update_tags, Tags=tags)
    scaling.create_or_update_tags(Tags=tags[:45])
    scaling.delete_tags(Tags=tags[1:])
    pages = aws.sdk("autoscaling").get_paginator("describe_tags")
    found = list(pages.paginate(Filters=[{"Name": "auto-scaling-group", "Values": [name]}]))
    assert [len(page["Tags"]) for page in found] == [2, 2, 2]


def test_pages_can_be_empty(aws: Account) -> None:
    aws.empty_pages = True
    assert [page["clusters"] for page in aws.sdk("eks").get_paginator("list_clusters").paginate()] == [[], ["demo"]]


@pytest.mark.parametrize(
    ("ami_type", "instance_type", "expected"),
    [
        ("AL2023_x86_64_NVIDIA", "g6f.large", (1, "NVIDIA L4", "amd64", True, False)),
        ("BOTTLEROCKET_ARM_64_NVIDIA", "g5g.xlarge", (1, "NVIDIA T4g", "arm64", True, True)),
        ("AL2023_x86_64_STANDARD", "p4d.24xlarge", (8, "NVIDIA A100", "amd64", False, False)),
    ],
)
def test_machines_follow_type_and_image(aws: Account, ami_type: str, instance_type: str, expected: object) -> None:
    aws.create(amiType=ami_type, instanceTypes=[instance_type], labels={"team": "ml"})
    node = aws.cluster.machines["gpu"][0]
    assert (node.gpus, node.gpu_model, node.arch, node.has_driver, node.has_device_plugin) == expected
    assert {"team": "ml", "eks.amazonaws.com/nodegroup": "gpu"}.items() <= node.labels.items()


def test_a_new_template_version_replaces_the_machines(aws: Account) -> None:
    aws.ec2.create_placement_group(GroupName="near", Strategy="cluster")
    efa = {"InterfaceType": "efa", "DeviceIndex": 0, "Groups": [aws.seeded.security_group_id]}
    user_data = base64.b64encode(b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nhi\n--b--\n").decode()
    template = aws.template(NetworkInterfaces=[efa], Placement={"GroupName": "near"}, UserData=user_data)
    assert "Disk size" in refusal(aws.create, launchTemplate=template, diskSize=50)
    assert "EFA" in refusal(aws.create, launchTemplate=template)
    group = aws.create(launchTemplate=template, instanceTypes=["p5.48xlarge"])
    old_names = {machine.name for machine in aws.cluster.machines["gpu"]}
    aws.ec2.create_launch_template_version(
        LaunchTemplateName="gpu", SourceVersion="1", LaunchTemplateData={"EbsOptimized": True}
    )
    latest = aws.ec2.describe_launch_template_versions(LaunchTemplateName="gpu", Versions=["$Latest"])
    assert latest["LaunchTemplateVersions"][0]["LaunchTemplateData"]["UserData"] == user_data
    assert "Either" in refusal(aws.eks.update_nodegroup_version, **GROUP, launchTemplate=group["launchTemplate"])
    aws.outcome(aws.eks.update_nodegroup_version(**GROUP, launchTemplate=template | {"version": "2"}))
    assert [(each.efa_interfaces, each.name in old_names) for each in aws.cluster.machines["gpu"]] == [(1, False)] * 2
    assert "InUse" in refusal(aws.ec2.delete_placement_group, GroupName="near")


def test_nodes_do_not_join_without_the_cluster_security_group(aws: Account) -> None:
    own = aws.ec2.create_security_group(GroupName="own", Description="own", VpcId=aws.seeded.vpc_id)["GroupId"]
    group = aws.create(launchTemplate=aws.template(SecurityGroupIds=[own]))
    assert group["health"]["issues"][0]["code"] == "NodeCreationFailure"


def test_a_capacity_block_is_bound_to_its_zone(aws: Account) -> None:
    block = aws.seed_reservation("p5.48xlarge", aws.seeded.zones[0], 3, capacity_block=True)
    template = aws.template(
        InstanceType="p5.48xlarge",
        InstanceMarketOptions={"MarketType": "capacity-block"},
        CapacityReservationSpecification={"CapacityReservationTarget": {"CapacityReservationId": block}},
    )
    fields = {"launchTemplate": template, "instanceTypes": None, "capacityType": "CAPACITY_BLOCK"}
    assert "only for p5.48xlarge in us-east-2a" in refusal(aws.create, **fields)
    assert "instanceTypes" not in aws.create(**fields, subnets=aws.seeded.subnets[:1])
    assert aws.ec2.describe_capacity_reservations()["CapacityReservations"][0]["AvailableInstanceCount"] == 1


def test_ssm_names_the_release_that_new_groups_get(aws: Account) -> None:
    path = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/nvidia/recommended/release_version"
    assert aws.client("ssm").get_parameter(Name=path)["Parameter"]["Value"] == aws.create()["releaseVersion"]


def test_the_life_of_a_cluster(aws: Account) -> None:
    eks, request = aws.eks, {"name": "new", "version": "1.34", "roleArn": aws.seeded.cluster_role_arn}
    assert "two different AZs" in refusal(
        eks.create_cluster, **request, resourcesVpcConfig={"subnetIds": aws.seeded.subnets[:1]}
    )
    assert (
        "endpoint" not in eks.create_cluster(**request, resourcesVpcConfig={"subnetIds": aws.seeded.subnets})["cluster"]
    )
    aws.settle()
    assert "Unsupported" in refusal(eks.update_cluster_version, name="new", version="1.36")
    eks.update_cluster_version(name="new", version="1.35")
    aws.settle()
    eks.update_cluster_config(name="new", resourcesVpcConfig={"endpointPrivateAccess": True})
    aws.settle()
    cluster = eks.describe_cluster(name="new")["cluster"]
    network = cluster["resourcesVpcConfig"]
    assert (cluster["version"], network["endpointPrivateAccess"], len(network["subnetIds"])) == ("1.35", True, 3)
    eks.delete_cluster(name="new")
    aws.settle()
    assert aws.cluster.stopped
    assert "NotFound" in refusal(aws.ec2.describe_security_groups, GroupIds=[network["clusterSecurityGroupId"]])
    assert "No cluster found" in refusal(eks.describe_nodegroup, clusterName="new", nodegroupName="gpu")


def test_pod_identity_needs_a_role_that_trusts_it(aws: Account) -> None:
    addon = {"clusterName": "demo", "addonName": "eks-pod-identity-agent"}
    assert aws.eks.create_addon(**addon)["addon"]["status"] == "CREATING"
    aws.settle()
    assert aws.eks.describe_addon(**addon)["addon"]["status"] == "ACTIVE"
    associate = aws.eks.create_pod_identity_association
    account = {"clusterName": "demo", "namespace": "kube-system", "serviceAccount": "autoscaler"}
    assert "pods.eks.amazonaws.com" in refusal(associate, **account, roleArn=aws.seeded.node_role_arn)
    trust = {
        "Effect": "Allow",
        "Principal": {"Service": "pods.eks.amazonaws.com"},
        "Action": ["sts:AssumeRole", "sts:TagSession"],
    }
    role = aws.client("iam").create_role(RoleName="pods", AssumeRolePolicyDocument=json.dumps({"Statement": [trust]}))
    associate(**account, roleArn=role["Role"]["Arn"])
    assert refusal(associate, **account, roleArn=role["Role"]["Arn"]).startswith("409")
    assert len(aws.eks.list_pod_identity_associations(**account)["associations"]) == 1


@pytest.mark.parametrize(
    ("kind", "service", "method", "expected"),
    [
        ("throttle", "eks", "list_clusters", "429 ThrottlingException"),
        ("throttle", "ec2", "describe_placement_groups", "429 RequestLimitExceeded"),
        ("throttle", "autoscaling", "describe_tags", "429 Throttling:"),
        ("server_error", "eks", "list_clusters", "500 ServerException"),
        ("expired_token", "sts", "get_caller_identity", "403 ExpiredToken"),
        ("denied", "iam", "list_roles", "403 AccessDenied"),
    ],
)
def test_faults_take_each_wire_form(aws: Account, kind: str, service: str, method: str, expected: str) -> None:
    call = getattr(aws.sdk(service), method)
    aws.faults.inject(kind, skip=1)
    call()
    getattr(aws.client(service), method)()
    assert refusal(call).startswith(expected)
    call()
    assert [record.fault for record in aws.requests] == [None, kind, None]
    assert aws.writes == []


@pytest.mark.parametrize(("kind", "groups"), [("reset", []), ("lost_reply", ["gpu"])])
def test_a_request_token_makes_a_broken_connection_safe(aws: Account, kind: str, groups: list[str]) -> None:
    create, request = aws.sdk("eks").create_nodegroup, aws.request(clientRequestToken="t" * 36)
    aws.faults.inject(kind, "CreateNodegroup")
    with pytest.raises(ConnectionClosedError):
        create(**request)
    assert aws.eks.list_nodegroups(clusterName="demo")["nodegroups"] == groups
    assert create(**request)["nodegroup"]["status"] == "CREATING"
    assert refusal(create, **aws.request()).startswith("409")
    assert (aws.writes[0].operation, aws.writes[0].params) == ("CreateNodegroup", request)


def test_only_the_right_keys_and_tokens_are_accepted(aws: Account) -> None:
    authenticate = aws.cluster.authenticate
    assert authenticate(aws.token())
    assert authenticate(aws.token(endpoint_url="https://sts.us-east-2.amazonaws.com"))  # signed, never contacted
    forged = [aws.token("other"), aws.token(None), aws.token(aws_secret_access_key="wrong"), "k8s-aws-v1.abc", "abc"]
    assert [authenticate(token) for token in forged] == [None] * 5
    aws.token_seconds = 0
    assert authenticate(aws.token()) is None
    assert refusal(aws.sdk("eks", aws_access_key_id="OTHER").list_clusters).startswith("403 UnrecognizedClient")
