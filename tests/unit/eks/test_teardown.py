import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import (
    ConflictError,
    ConsentError,
    ForbiddenError,
)

from tests.eks_account import NAME, SYSTEM, TRAIN, contents

FABRIC = {"name": "fabric", "instance_type": "p5.48xlarge", "count": 1, "compact_placement": True, "eks": {"efa": True}}


def test_all_that_was_made_goes_and_a_neighbour_is_untouched(account):
    account.aws.seed_cluster("neighbour")
    account.prepare(name="prod2")
    before = contents(account.aws)
    account.create(SYSTEM, FABRIC)

    listed = account.teardown(preflight=True)
    assert not account.aws.writes
    done = account.teardown(allow_disruption=True)

    assert done["summary"] == listed["summary"]
    assert (done["exists"], done["kept"], contents(account.aws)) == (False, [], before)
    assert not account.teardown()["changed"]
    assert not account.aws.writes


@pytest.mark.parametrize(
    "operation", ["DeleteLaunchTemplate", "DeleteNatGateway", "DeleteInternetGateway", "DeleteVpc", "DeleteRole"]
)
def test_an_interrupted_teardown_is_finished_by_the_next(account, operation):
    before = contents(account.aws)
    account.create(SYSTEM)
    account.aws.faults.inject("denied", operation)
    with pytest.raises(ForbiddenError):
        account.teardown(allow_disruption=True)

    account.teardown(allow_disruption=True)

    assert contents(account.aws) == before


def test_leftovers_are_found_after_someone_else_deleted_the_cluster(account):
    before = contents(account.aws)
    account.create(FABRIC)
    account.eks.delete_nodegroup(clusterName=NAME, nodegroupName="fabric")
    account.aws.settle()
    account.eks.delete_cluster(name=NAME)

    account.teardown()

    assert contents(account.aws) == before


def test_a_cluster_whose_pods_cannot_be_seen_needs_consent(account):
    account.create(TRAIN)
    assert "could not be checked" in account.teardown(preflight=True)["plan"][0]["danger"]

    with pytest.raises(ConsentError, match="allow_disruption"):
        account.teardown()
    assert not account.aws.writes


def test_a_foreign_cluster_loses_only_our_pools(account):
    seeded = account.aws.seed_cluster(NAME)
    account.foreign_pool("theirs", role="prod-seeded-node")
    before = contents(account.aws)
    account.pools(TRAIN, pool_defaults={"eks": {"node_role": seeded.node_role_arn}})
    with pytest.raises(ConflictError, match="the collection did not create it"):
        account.cluster(state="absent", allow_disruption=True)

    result = account.teardown(allow_disruption=True)

    assert (result["stays"], result["foreign_gpu_pools"], contents(account.aws)) == (True, ["theirs"], before)


def test_a_foreign_pool_keeps_our_cluster_and_what_it_needs(account):
    account.create()
    account.foreign_pool("theirs")
    before = contents(account.aws)
    account.pools(TRAIN)
    with pytest.raises(ConflictError, match=r"holds pools that the collection did not create \(theirs\)"):
        account.cluster(state="absent", allow_disruption=True)

    result = account.teardown(allow_disruption=True)

    assert contents(account.aws) == before
    assert any(line.endswith("-node: it serves theirs") for line in result["kept"])


def test_a_role_of_our_name_without_our_tag_stays(account):
    account.make_role(account.cluster(preflight=True)["details"]["node_role"], {})
    assert account.teardown()["plan"] == []


def test_a_role_that_a_machine_uses_keeps_its_policies(account):
    details = account.cluster(preflight=True)["details"]
    account.make_role(details["node_role"], details["tags"])
    role = details["node_role"]["name"]
    account.iam.create_instance_profile(InstanceProfileName="theirs")
    account.iam.add_role_to_instance_profile(InstanceProfileName="theirs", RoleName=role)

    with pytest.raises(ConflictError, match="still used by the instance profile theirs"):
        account.teardown()
    assert not account.aws.writes


def test_a_vpc_that_others_use_stays_whole_and_a_leaked_interface_is_no_obstacle(account):
    account.create()
    subnet = account.described["resourcesVpcConfig"]["subnetIds"][0]
    account.ec2.create_network_interface(SubnetId=subnet, Description="aws-K8S-i-0123")
    theirs = account.ec2.create_network_interface(SubnetId=subnet, Description="a database")["NetworkInterface"]

    with pytest.raises(ConflictError, match=r"stays whole.*\(a database\)"):
        account.teardown(allow_disruption=True)
    assert len(contents(account.aws)["nat"]) == 1

    account.ec2.delete_network_interface(NetworkInterfaceId=theirs["NetworkInterfaceId"])
    account.teardown()
    assert subnet not in contents(account.aws)["subnets"]


@pytest.mark.parametrize("obstacle", ["deletion protection", "Fargate profiles"])
def test_what_eks_would_refuse_is_refused_before_the_pools_go(account, obstacle):
    account.create(SYSTEM)
    if obstacle == "deletion protection":
        account.eks.update_cluster_config(name=NAME, deletionProtection=True)
        account.aws.settle()
    else:
        account.aws.seed_fargate_profile(NAME, "theirs")

    with pytest.raises(ConflictError, match=obstacle):
        account.teardown(allow_disruption=True)
    assert not account.aws.writes


def test_leaked_interfaces_hold_up_neither_efas_group_nor_the_clusters(account):
    before = contents(account.aws)
    account.create(SYSTEM, FABRIC)
    account.aws.leaks_interfaces, started = True, account.clock.now()

    account.teardown(allow_disruption=True)

    assert (contents(account.aws), account.clock.now() - started < 600) == (before, True)


def test_what_eks_and_guardduty_left_goes_and_another_security_group_is_named(account):
    before = contents(account.aws)
    account.create()
    network, ec2 = account.described["resourcesVpcConfig"], account.ec2
    vpc, subnet = network["vpcId"], network["subnetIds"][0]
    ec2.create_network_interface(SubnetId=subnet, Description="aws-K8S-i-1", Groups=[network["clusterSecurityGroupId"]])
    account.eks.delete_cluster(name=NAME)
    guardduty, theirs = (
        ec2.create_security_group(GroupName=name, Description=name, VpcId=vpc)["GroupId"]
        for name in (f"GuardDutyManagedSecurityGroup-{vpc}", "database")
    )
    tags = [{"Key": "GuardDutyManaged", "Value": "true"}]
    ec2.create_tags(Resources=[guardduty], Tags=tags)
    ec2.create_vpc_endpoint(
        VpcId=vpc,
        VpcEndpointType="Interface",
        ServiceName=f"com.amazonaws.{account.aws.region}.guardduty-data",
        SubnetIds=[subnet],
        SecurityGroupIds=[guardduty],
        TagSpecifications=[{"ResourceType": "vpc-endpoint", "Tags": tags}],
    )

    with pytest.raises(ConflictError, match=rf"holds the security groups {theirs} \(database\)\."):
        account.teardown()
    assert contents(account.aws)["nat"] == []

    ec2.delete_security_group(GroupId=theirs)
    account.teardown()
    assert contents(account.aws) == before


def test_a_cluster_that_is_still_being_created_is_torn_down(account):
    before = contents(account.aws)
    account.prepare()
    account.cluster(wait=False)
    account.teardown(allow_disruption=True)
    assert contents(account.aws) == before
