"""EFA, placement, reservations, and the changes that roll a group's nodes."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.catalog import Catalog
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.launch_template import efa_interfaces
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.session import Aws

from tests.contract.expectations import assert_settled, failure, refusal
from tests.contract.harness import CLUSTER

TRAINING = {"instance_type": "p5.48xlarge", "compact_placement": True, "eks": {"efa": True}}


def users_template(eks, **data):
    ec2 = eks.cloud.client("ec2")
    ec2.create_launch_template(LaunchTemplateName="mine", LaunchTemplateData={"EbsOptimized": True, **data})
    disk = {"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 500}}
    ec2.create_launch_template_version(
        LaunchTemplateName="mine", LaunchTemplateData={"BlockDeviceMappings": [disk], **data}
    )


def test_efa_is_on_every_card(eks):
    (pool,) = eks.apply(eks.pool(**TRAINING))["pools"]
    interfaces = eks.template()["NetworkInterfaces"]
    assert (pool["fabric"], [interface["InterfaceType"] for interface in interfaces]) == ("efa", ["efa"] * 32)
    assert [(i["NetworkCardIndex"], i["DeviceIndex"]) for i in interfaces[:3]] == [(0, 0), (1, 1), (2, 1)]
    assert_settled(eks, eks.pool(**TRAINING))


def test_a_first_card_that_has_no_efa_still_carries_the_nodes_address(eks):
    interfaces = efa_interfaces(Catalog(Aws({}, Run())).machine_type("p6-b300.48xlarge"), [])
    assert [interface["InterfaceType"] for interface in interfaces] == ["interface"] + ["efa"] * 16


def test_a_training_pool_has_one_subnet_a_placement_group_and_both_security_groups(eks):
    eks.apply(eks.pool(**TRAINING))
    ec2 = eks.cloud.client("ec2")

    (placement,) = ec2.describe_placement_groups()["PlacementGroups"]
    assert (placement["Strategy"], placement["GroupName"]) == ("cluster", eks.template()["Placement"]["GroupName"])
    assert len(eks.group()["subnets"]) == 1
    (efa_id,) = set(eks.template()["NetworkInterfaces"][5]["Groups"]) - {eks.seeded.security_group_id}
    assert eks.seeded.security_group_id in eks.template()["NetworkInterfaces"][5]["Groups"]
    (group,) = ec2.describe_security_groups(GroupIds=[efa_id])["SecurityGroups"]
    for direction in ("IpPermissions", "IpPermissionsEgress"):
        assert [pair["GroupId"] for rule in group[direction] for pair in rule["UserIdGroupPairs"]] == [efa_id]


def test_the_efa_group_goes_with_its_last_user_also_after_an_interruption(eks):
    eks.apply(eks.pool("a", **TRAINING), eks.pool("b", **TRAINING))
    eks.apply({"name": "a", "state": "absent"})
    assert f"gpuready-{CLUSTER}-efa" in eks.resources()

    eks.apply({"name": "b", "state": "absent"}, wait=False)
    eks.cloud.settle()
    assert eks.apply({"name": "b", "state": "absent"})["plan"][0]["action"] == "clean"
    assert eks.resources() == []


def test_the_plan_names_the_groups_that_go_with_their_option(eks):
    plain = {"compact_placement": False, "eks": {"efa": False}}
    eks.apply(eks.pool("a", **TRAINING), eks.pool("b", **TRAINING))
    placement, efa = f"the placement group gpuready.{CLUSTER}.", f"the security group gpuready-{CLUSTER}-efa"

    for name, removes in (("a", [f"{placement}a"]), ("b", [f"{placement}b", efa])):
        predicted = eks.apply({"name": name, **plain}, check=True, allow_disruption=True)
        before = eks.resources()
        assert eks.apply({"name": name, **plain}, allow_disruption=True)["plan"] == predicted["plan"]
        assert predicted["plan"][0]["removes"] == predicted["diff"]["before"][name]["removes"] == removes
        assert len(eks.resources()) == len(before) - len(removes)


@pytest.mark.parametrize("block", [False, True])
def test_a_reservation_fixes_the_zone(eks, block):
    zone = eks.seeded.zones[1]
    reservation = eks.cloud.seed_reservation("p5.48xlarge", zone, 2, capacity_block=block)
    pool = eks.pool(instance_type="p5.48xlarge", reservation=reservation)
    eks.apply(pool)

    assert eks.template()["CapacityReservationSpecification"]["CapacityReservationTarget"] == {
        "CapacityReservationId": reservation
    }
    assert eks.group()["capacityType"] == ("CAPACITY_BLOCK" if block else "ON_DEMAND")
    assert (eks.spec()["zones"], eks.spec()["eks"]["update_strategy"]) == ([zone], "MINIMAL")
    assert_settled(eks, pool)


def test_a_reservation_with_no_room_for_both_leaves_the_old_pool_untouched(eks):
    pool = eks.pool(
        instance_type="p5.48xlarge", reservation=eks.cloud.seed_reservation("p5.48xlarge", eks.seeded.zones[0], 3)
    )
    eks.apply(pool)
    changed = pool | {"eks": {"ami_type": "BOTTLEROCKET_x86_64_NVIDIA"}}
    assert "room for 1 more" in str(refusal(eks, changed, allow_replace=["gpua"]))


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"eks": {"efa": True}}, "has no EFA"),
        ({"compact_placement": True, "zones": ["us-east-2a", "us-east-2b"]}, "one zone"),
        ({"reservation": "cr-0123456789abcdef0"}, "does not exist"),
        ({"eks": {"launch_template": "nothing"}}, "does not exist"),
    ],
)
def test_bad_training_settings_are_refused_first(eks, fields, said):
    assert said in str(refusal(eks, eks.pool(**fields)))


def test_disks_are_encrypted_by_default_and_take_a_key(eks):
    key = "arn:aws:kms:us-east-2:123456789012:key/1"
    eks.apply(eks.pool(), eks.pool("keyed", disk={"key": key}))
    assert eks.template()["BlockDeviceMappings"][0]["Ebs"]["Encrypted"]
    assert eks.template("keyed")["BlockDeviceMappings"][0]["Ebs"]["KmsKeyId"] == key


def test_a_new_image_release_is_taken_only_when_asked_for_and_with_consent(eks):
    eks.apply(eks.pool())
    old = eks.group()["releaseVersion"]
    eks.cloud.release_date = "20270101"
    eks.apply(eks.pool(disk={"size_gb": 200}), allow_disruption=True)
    assert eks.group()["releaseVersion"] == old

    latest = eks.pool(eks={"release_version": "latest"})
    eks.nodes.gpu_pods = ["ml/job"]
    assert refusal(eks, latest).kind == "consent"
    eks.apply(latest, allow_disruption=True)
    assert eks.group()["releaseVersion"].endswith("20270101")
    assert_settled(eks, latest)


def test_a_kubernetes_version_follows_the_cluster_with_consent(eks):
    eks.apply(eks.pool())
    newer = eks.pool(eks={"version": "1.35"})
    assert "to the cluster's version" in str(refusal(eks, newer, allow_disruption=True))
    eks.cloud.client("eks").update_cluster_version(name=CLUSTER, version="1.35")
    eks.cloud.settle()

    eks.nodes.gpu_pods = ["ml/job"]
    assert refusal(eks, newer).kind == "consent"
    eks.cloud.fail_next_operation("eviction")
    assert failure(eks, newer, allow_disruption=True).kind == "eviction"
    eks.apply(newer, allow_disruption=True)
    assert eks.group()["version"] == "1.35"


def test_a_new_version_of_the_users_template_is_an_update_with_one_identifier(eks):
    users_template(eks)
    eks.apply(eks.pool(eks={"launch_template": "mine", "launch_template_version": "1"}))
    second = eks.pool(eks={"launch_template": "mine", "launch_template_version": 2})

    eks.nodes.gpu_pods = ["ml/job"]
    assert refusal(eks, second).kind == "consent"
    assert eks.apply(second, allow_disruption=True)["plan"][0]["action"] == "update"
    (request,) = eks.sent("UpdateNodegroupVersion")
    assert request["launchTemplate"].keys() == {"id", "version"}
    assert (eks.group()["launchTemplate"]["version"], eks.spec()["disk"]["size_gb"]) == ("2", 500)
    assert "decided by the launch template" in str(refusal(eks, eks.pool(disk={"size_gb": 9}), allow_disruption=True))

    eks.nodes.gpu_pods = []
    eks.apply({"name": "gpua", "state": "absent"})
    assert eks.resources() == ["mine"]


def test_a_custom_image_needs_the_user_to_say_what_it_holds(eks):
    users_template(eks, ImageId="ami-0123456789abcdef0")
    assert "eks.preinstalled" in str(refusal(eks, eks.pool(eks={"launch_template": "mine"})))
    pool = eks.pool(eks={"launch_template": "mine", "preinstalled": ["driver"]})
    assert eks.apply(pool)["pools"][0]["preinstalled"] == {"driver": True, "toolkit": False, "device_plugin": False}
    assert_settled(eks, pool)


def test_a_disk_change_on_an_adopted_group_needs_a_new_pool(eks):
    eks.make_foreign_pool("legacy")
    assert "allow_replace" in str(refusal(eks, {"name": "legacy", "disk": {"size_gb": 200}}, allow_disruption=True))
