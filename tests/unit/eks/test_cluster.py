import ipaddress
from itertools import combinations

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import (
    ConflictError,
    GpuReadyError,
    InputError,
    NotFoundError,
)
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.network import lay_out
from hypothesis import given
from hypothesis import strategies as st

from tests.eks_account import NAME, SYSTEM, TRAIN, contents


def test_a_preflight_gives_the_whole_plan_for_an_empty_account_and_writes_nothing(account):
    result = account.cluster(
        preflight=True, pools=[SYSTEM, {**TRAIN, "count": None, "autoscaling": {"min": 0, "max": 2}}]
    )

    assert result["prerequisites"] == ["network", "cluster_role"]
    assert [step["description"] for step in result["plan"]] == [
        "create the cluster",
        "install the add-ons vpc-cni, kube-proxy, coredns",
        "create the IAM role gpuready-prod-us-east-2-autoscaler",
        "install the add-on eks-pod-identity-agent",
        "give the Cluster Autoscaler its role",
    ]
    assert result["summary"][-1] == "apply Deployment kube-system/gpuready-cluster-autoscaler"
    assert not result["exists"]
    assert not account.aws.writes


def test_a_cluster_is_created_once_and_keeps_its_id(account):
    future_id = account.cluster(preflight=True)["id"]

    created = account.create(version="1.33", eks={"tags": {"team": "ml"}, "public_access_cidrs": ["203.0.113.0/24"]})

    assert (created["changed"], created["id"], created["cluster"]["ours"]) == (True, future_id, True)
    described = account.described
    assert (described["status"], described["version"], described["tags"]["team"]) == ("ACTIVE", "1.33", "ml")
    assert described["resourcesVpcConfig"]["publicAccessCidrs"] == ["203.0.113.0/24"]
    assert described["resourcesVpcConfig"]["endpointPrivateAccess"]
    assert not account.cluster(version="1.33", pools=[SYSTEM], eks={"tags": {"team": "ml"}})["changed"]
    assert [request.operation for request in account.aws.requests] == ["DescribeCluster"]


def test_without_create_a_typo_builds_nothing(account):
    with pytest.raises(NotFoundError, match=r"'prdo' does not exist.*gpu_cluster_create"):
        account.cluster(name="prdo", create=False)


@pytest.mark.parametrize("check", [False, True])
def test_the_module_alone_names_what_the_role_would_make(account, check):
    with pytest.raises(InputError, match=r"create the VPC gpuready-prod.*create the IAM role.*gpuready\.k8s\.eks"):
        account.cluster(check=check)
    assert not account.aws.writes


def test_given_subnets_and_a_given_role_are_used(account):
    other = account.aws.seed_cluster("other")

    account.cluster(eks={"role": "other-seeded-cluster"}, pool_defaults={"eks": {"subnets": other.subnets}})

    assert account.described["roleArn"] == other.cluster_role_arn
    assert sorted(account.described["resourcesVpcConfig"]["subnetIds"]) == sorted(other.subnets)
    with pytest.raises(InputError, match="at least two zones"):
        account.cluster(name="third", preflight=True, eks={"subnets": other.subnets[:1]})


def test_a_new_role_is_waited_for(account):
    account.aws.role_delay_seconds = 15
    account.create()

    attempts = [request.status for request in account.aws.writes if request.operation == "CreateCluster"]
    assert attempts[0] == 400
    assert attempts[-1] == 200


def test_a_lost_reply_creates_one_cluster(account):
    account.aws.faults.inject("lost_reply", "CreateCluster")
    assert account.create()["cluster"]["status"] == "active"


def test_a_run_that_stopped_waiting_is_taken_up(account):
    account.prepare()
    assert account.cluster(wait=False)["cluster"]["status"] == "creating"
    assert not account.cluster(preflight=True, credentials=True)["reachable"]

    result = account.cluster(credentials=True)

    assert (result["reachable"], result["kubeconfig"]["current-context"]) == (True, NAME)
    assert [write.operation for write in account.aws.writes] == [*["CreateAddon"] * 3, "TagResource"]


def test_roles_left_without_their_policies_are_asked_for_again(account):
    details = account.cluster(preflight=True)["details"]
    for purpose in ("cluster_role", "node_role"):
        account.make_role({**details[purpose], "policies": []}, details["tags"])

    assert account.cluster(preflight=True)["prerequisites"] == ["network", "cluster_role", "node_role"]


def test_role_names_fit_iam_and_differ_by_cluster_and_region(account):
    names = [
        account.cluster(name=name, region=region, preflight=True)["details"]["cluster_role"]["name"]
        for name in ("x" * 99 + "a", "x" * 99 + "b", "short")
        for region in ("us-east-2", "eu-west-1")
    ]
    assert len(set(names)) == 6
    assert max(map(len, names)) == 64


def test_subnets_go_where_the_machines_are_offered_and_eks_is(account):
    offerings = account.aws.moto.ec2("us-east-1").describe_instance_type_offerings(
        "availability-zone", {"instance-type": ["p4d.24xlarge"]}
    )
    offered = {each["Location"] for each in offerings}

    def zones(*pools):
        network = account.cluster(region="us-east-1", preflight=True, pools=list(pools))["details"]["network"]
        return {part["zone"] for part in network["private"]}

    assert zones({"name": "a", "instance_type": "p4d.24xlarge"}) == offered
    assert offered < zones()
    assert len(zones()) == 5  # of six


@given(st.permutations("abcdef"), st.integers(0, 6), st.integers(16, 21))
def test_a_layout_keeps_the_subnets_that_exist(zones, made, prefix):
    first = lay_out(f"10.8.0.0/{prefix}", "abcdef", [])
    existing = [{"AvailabilityZone": zone, "CidrBlock": first.private[zone]} for zone in zones[:made]]

    second = lay_out(first.cidr, zones, existing)

    assert all(second.private[zone] == first.private[zone] for zone in zones[:made])
    ranges = list(map(ipaddress.IPv4Network, [*second.private.values(), second.public_cidr]))
    assert len(ranges) == 7
    assert not any(one.overlaps(other) for one, other in combinations(ranges, 2))


def test_someone_elses_vpc_of_our_name_is_not_taken_over(account):
    tags = [{"ResourceType": "vpc", "Tags": [{"Key": "Name", "Value": "gpuready-prod"}]}]
    account.ec2.create_vpc(CidrBlock="10.0.0.0/16", TagSpecifications=tags)

    with pytest.raises(ConflictError, match="is not the one that the collection made"):
        account.cluster(preflight=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "a.b"}, "does not suit EKS"),
        ({"version": 1.3}, "Put the value in quotes"),
        ({"version": "1.34.2"}, "minor version"),
        ({"version": "1.12"}, "does not offer"),
        ({"eks": {"vpc_cdir": "x"}}, "Did you mean 'vpc_cidr'"),
        ({"eks": {"vpc_cidr": "10.0.0.1/16"}}, "no IPv4 range"),
        ({"eks": {"vpc_cidr": "10.0.0.0/24"}}, "from /16 to /21"),
        ({"eks": {"public_access_cidrs": []}}, "has 0 ranges"),
        ({"eks": {"tags": {"aws:x": "y"}}}, "AWS refuses"),
        ({"eks": {"role": "nobody"}}, "does not exist in IAM"),
        ({"eks": {"subnets": ["subnet-1", "subnet-2"]}}, "not found"),
        ({"gke": {"project": "x"}}, "is for the provider gke"),
        ({"pools": [{**TRAIN, "taints": ["a=b:Never"]}]}, "unknown effect"),
        ({"pools": [{**TRAIN, "labels": {"node-role.kubernetes.io/gpu": "x"}}]}, "prefix is reserved"),
        ({"pools": [{**TRAIN, "eks": {"subnets": ["subnet-1"]}}]}, "about to be created"),
        ({"pools": [{**TRAIN, "eks": {"version": "1.33"}}], "version": "1.34"}, "the new cluster gets 1.34"),
    ],
)
def test_bad_input_fails_the_preflight(account, options, message):
    with pytest.raises(InputError, match=message):
        account.cluster(preflight=True, **options)


def test_an_upgrade_is_planned_then_followed_to_its_end(account):
    account.aws.seed_cluster(NAME, "1.33")

    planned = account.cluster(check=True, version="1.34")
    assert (planned["diff"]["before"], account.aws.writes) == ({"version": "1.33"}, [])

    assert account.cluster(version="1.34")["cluster"]["version"] == "1.34"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"version": "1.32"}, "only moves up"),
        ({"version": "1.35"}, "one minor version at a time"),
        ({"eks": {"role": "another"}}, "set only at creation"),
        ({"eks": {"subnets": ["subnet-1"]}}, "set only at creation"),
        ({"eks": {"vpc_cidr": "10.9.0.0/16"}}, "set only at creation"),
    ],
)
def test_what_eks_cannot_change_fails_before_any_write(account, options, message):
    account.aws.seed_cluster(NAME, "1.33")
    with pytest.raises(InputError, match=message):
        account.cluster(**{**options, "eks": {"tags": {"a": "b"}, **options.get("eks", {})}})
    assert not account.aws.writes


def test_limiting_public_access_keeps_a_way_in_for_the_nodes(account):
    account.aws.seed_cluster(NAME)

    result = account.cluster(eks={"public_access_cidrs": "198.51.100.0/24", "tags": {"a": "b"}})

    network = account.described["resourcesVpcConfig"]
    assert (network["publicAccessCidrs"], network["endpointPrivateAccess"]) == (["198.51.100.0/24"], True)
    assert account.described["tags"] == {"a": "b"}
    assert not result["cluster"]["ours"]


def test_a_change_that_does_not_read_back_is_a_failure(account, monkeypatch):
    account.aws.seed_cluster(NAME)
    monkeypatch.setattr("tests.sandbox.aws.eks.tags.Tags.tag_resource", lambda self, call: {})

    with pytest.raises(GpuReadyError, match="still to do: tag the cluster"):
        account.cluster(eks={"tags": {"a": "b"}})


@pytest.mark.parametrize(
    ("pools", "warns"),
    [
        ([TRAIN], True),
        ([TRAIN, {**SYSTEM, "count": 0}], True),
        ([TRAIN, SYSTEM], False),
        ([{**TRAIN, "taints": ["a=b:PreferNoSchedule"]}], False),
        ([{**SYSTEM, "taints": ["CriticalAddonsOnly=true:NoSchedule"]}], False),
    ],
)
def test_a_new_cluster_with_no_room_for_system_pods_is_warned_of(account, pools, warns):
    account.cluster(preflight=True, pools=pools)
    assert any("no untainted pool" in warning for warning in account.run.warnings) == warns


def test_live_pools_count_as_room_for_system_pods_until_they_are_deleted(account):
    account.create(SYSTEM)
    before = contents(account.aws)

    account.cluster(pools=[TRAIN])
    assert account.run.warnings == []

    account.cluster(pools=[TRAIN, {"name": "system", "state": "absent"}])
    assert "no untainted pool" in account.run.warnings[0]
    assert contents(account.aws) == before
