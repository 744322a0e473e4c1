"""What is particular to EKS about ordinary pools. The common promises are in tests/contract."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.catalog import Catalog
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.images import default_ami_type
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.session import Aws

from tests.contract.expectations import assert_settled, failure, refusal

TAG = "k8s.io/cluster-autoscaler/node-template/"
FROM_ZERO = {"min": 0, "max": 4}


def template_tags(eks, name="gpua"):
    return {key.removeprefix(TAG): value for key, value in eks.scaling_group_tags(name).items() if key.startswith(TAG)}


@pytest.mark.parametrize(
    ("instance_type", "ami_type", "gpu"),
    [
        ("p5.48xlarge", "AL2023_x86_64_NVIDIA", {"model": "H100", "count": 8}),
        ("g6f.large", "AL2023_x86_64_NVIDIA", {"model": "L4", "count": 1}),
        ("m7g.large", "AL2023_ARM_64_STANDARD", None),
        ("inf2.xlarge", "AL2023_x86_64_NEURON", None),
    ],
)
def test_the_gpu_and_the_image_follow_from_the_instance_types_data(eks, instance_type, ami_type, gpu):
    (pool,) = eks.apply(eks.pool(instance_type=instance_type))["pools"]
    assert (eks.group()["amiType"], pool["gpu"]) == (ami_type, gpu)
    assert pool["preinstalled"] == {"driver": bool(gpu), "toolkit": bool(gpu), "device_plugin": False}


def test_an_arm_gpu_gets_an_arm_image_and_a_region_that_lacks_it_is_refused(eks):
    instance = Catalog(Aws({}, Run())).machine_type("g5g.xlarge")
    assert default_ami_type(instance) == "AL2023_ARM_64_NVIDIA"
    assert "offered in no zone" in str(refusal(eks, eks.pool(instance_type="g5g.xlarge")))


@pytest.mark.parametrize("ami_type", ["AL2023_x86_64_NVIDIA", "AL2031_x86_64_NVIDIA"])
def test_an_image_type_is_passed_on_also_one_that_is_not_yet_invented(eks, ami_type):
    eks.cloud.extra_ami_types.append("AL2031_x86_64_NVIDIA")
    assert eks.apply(eks.pool(eks={"ami_type": ami_type}))["pools"][0]["preinstalled"]["driver"]
    assert eks.group()["amiType"] == ami_type


def test_bottlerocket_has_the_plugin_and_its_own_data_disk(eks):
    (pool,) = eks.apply(eks.pool(eks={"ami_type": "BOTTLEROCKET_x86_64_NVIDIA"}, disk={"size_gb": 250}))["pools"]
    (disk,) = eks.template()["BlockDeviceMappings"]
    assert (pool["preinstalled"]["device_plugin"], disk["DeviceName"], disk["Ebs"]["VolumeSize"]) == (
        True,
        "/dev/xvdb",
        250,
    )


def test_spot_takes_several_types(eks):
    pool = eks.pool(instance_type=["g5.xlarge", "g6.xlarge"], spot=True)
    eks.apply(pool)
    assert (eks.group()["capacityType"], eks.group()["instanceTypes"]) == ("SPOT", ["g5.xlarge", "g6.xlarge"])
    assert_settled(eks, pool)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"eks": {"ami_type": "AL2023_x86_64_STANDARD"}}, "no NVIDIA driver"),
        ({"eks": {"ami_type": "AL2023_ARM_64_NVIDIA"}}, "architecture"),
        ({"instance_type": ["g5.xlarge", "g5.12xlarge"]}, "numbers of GPUs"),
        ({"zones": ["us-west-1a"]}, "not offered"),
        ({"eks": {"subnets": ["subnet-0000"]}}, "subnet-0000"),
        ({"eks": {"security_groups": ["sg-0000"]}}, "sg-0000"),
        ({"eks": {"node_role": "nobody"}}, "does not exist in IAM"),
        ({"eks": {"version": "1.30"}}, "the cluster's version"),
        ({"sharing": {"mig": "1g.10gb"}}, "no MIG"),
        ({"disk": {"type": "gp33"}}, "disk.type is 'gp33'. Use one of: "),
        ({"disk": {"type": "io2"}}, "IOPS"),
        ({"disk": {"type": "st1"}}, "cannot boot"),
        ({"eks": {"update_strategy": "fast"}}, "DEFAULT, MINIMAL"),
        ({"autoscaling": FROM_ZERO, "labels": {f"k{n}": "v" for n in range(50)}}, "room for"),
    ],
)
def test_what_aws_would_refuse_later_is_refused_first(eks, fields, said):
    assert said in str(refusal(eks, eks.pool("good"), eks.pool(**fields)))


def test_a_disk_type_is_checked_before_a_roll_but_never_held_against_a_pool_that_has_it(eks, monkeypatch):
    eks.apply(eks.pool(disk={"type": "GP2"}))
    assert "gp33" in str(refusal(eks, eks.pool(count=3, disk={"type": "gp33"}), allow_disruption=True))

    monkeypatch.setattr(Aws, "enumeration", lambda *_: ["gp3"])  # an older botocore
    assert_settled(eks, eks.pool(disk={"type": "gp2"}))


def test_a_changed_image_type_is_never_reported_as_ok(eks):
    eks.apply(eks.pool())
    assert "eks.ami_type" in str(refusal(eks, eks.pool(eks={"ami_type": "BOTTLEROCKET_x86_64_NVIDIA"})))


def test_scale_from_zero_tags_are_on_the_auto_scaling_group(eks):
    taints = ["team=ml:NO_SCHEDULE", "bare:NoSchedule"]
    eks.apply(eks.pool(instance_type="g4dn.12xlarge", autoscaling=FROM_ZERO, labels={"a": "b"}, taints=taints))

    assert template_tags(eks) == {
        "label/a": "b",
        "label/gpuready/pool": "gpua",
        "label/eks.amazonaws.com/nodegroup": "gpua",
        "label/k8s.amazonaws.com/accelerator": "nvidia-t4",
        "taint/team": "ml:NoSchedule",
        "taint/bare": ":NoSchedule",
        "resources/nvidia.com/gpu": "4",
        "resources/ephemeral-storage": "88Gi",
    }
    assert eks.group()["labels"]["k8s.amazonaws.com/accelerator"] == "nvidia-t4"
    assert {taint["effect"] for taint in eks.group()["taints"]} == {"NO_SCHEDULE"}


def test_stale_tags_are_pruned_and_other_peoples_stay(eks):
    eks.apply(eks.pool(autoscaling=FROM_ZERO, labels={"old": "x"}, taints=["old:NoSchedule"]))
    theirs = {"owner": "finance", f"{TAG}resources/hugepages-1Gi": "1Gi"}
    resource = {"ResourceId": eks.scaling_group(), "ResourceType": "auto-scaling-group", "PropagateAtLaunch": False}
    eks.cloud.client("autoscaling").create_or_update_tags(
        Tags=[{**resource, "Key": k, "Value": v} for k, v in theirs.items()]
    )

    eks.apply(eks.pool(autoscaling=FROM_ZERO, labels={}, taints=[]))
    assert not {"label/old", "taint/old"} & template_tags(eks).keys()
    eks.apply(eks.pool(count=0))
    assert template_tags(eks) == {"resources/hugepages-1Gi": "1Gi"}
    assert eks.scaling_group_tags().keys() >= {*theirs, "k8s.io/cluster-autoscaler/enabled"}
    assert_settled(eks, eks.pool(count=0))


@pytest.mark.parametrize(
    ("sharing", "devices"), [({"time_slicing": 4}, "32"), ({"mig": "1g.10gb"}, "32"), ({"mig": "1g.5gb"}, "56")]
)
def test_the_autoscaler_expects_the_shared_count(eks, sharing, devices):
    eks.apply(eks.pool(instance_type="p4d.24xlarge", autoscaling=FROM_ZERO, sharing=sharing))
    assert (template_tags(eks)["resources/nvidia.com/gpu"], eks.spec()["sharing"]) == (devices, sharing)


def test_a_mig_change_needs_consent_and_time_slicing_does_not(eks):
    eks.apply(eks.pool(instance_type="p4d.24xlarge"))
    assert eks.apply({"name": "gpua", "sharing": {"time_slicing": 2}})["changed"]
    eks.nodes.gpu_pods = ["ml/job"]
    assert refusal(eks, {"name": "gpua", "sharing": {"mig": "1g.5gb"}}).kind == "consent"


def test_an_adopted_pool_gets_tags_once_its_spec_describes_it(eks):
    eks.make_foreign_pool("legacy")
    assert_settled(eks, {"name": "legacy"})
    eks.apply({"name": "legacy", "autoscaling": FROM_ZERO})
    assert template_tags(eks, "legacy")["taint/dedicated"] == "ml:NoSchedule"
    assert "launchTemplate" not in eks.group("legacy")


def test_the_size_is_clamped_in_the_request_that_moves_the_bounds(eks):
    eks.apply(eks.pool(autoscaling={"min": 1, "max": 2}))
    eks.apply(eks.pool(autoscaling={"min": 1, "max": 3}))
    eks.apply(eks.pool(autoscaling={"min": 2, "max": 3}))
    assert [request["scalingConfig"] for request in eks.sent("UpdateNodegroupConfig")] == [
        {"minSize": 1, "maxSize": 3},
        {"minSize": 2, "maxSize": 3, "desiredSize": 2},
    ]


def test_growth_by_the_autoscaler_after_planning_is_not_undone(eks):
    eks.apply(eks.pool(autoscaling={"min": 0, "max": 8}))
    eks.autoscale("gpua", 6)
    eks.nodes.gpu_pods_on = lambda pool: eks.autoscale("gpua", 8) or []
    assert "grew to 8" in str(failure(eks, eks.pool(autoscaling={"min": 0, "max": 4})))
    assert eks.live()["count"] == 8


def test_a_degraded_pool_is_not_ok_but_can_still_be_changed(eks):
    eks.apply(eks.pool())
    eks.cloud.degrade("prod", "gpua", "InsufficientFreeAddresses")
    assert "InsufficientFreeAddresses" in str(refusal(eks, eks.pool()))
    assert eks.apply(eks.pool(), preflight=True)["pools"][0]["status"] == "degraded"
    failure(eks, eks.pool(count=1))
    assert eks.live()["count"] == 1


def test_nodes_that_did_not_join_are_named_as_that(eks):
    eks.cloud.fail_next_operation("join")
    error = failure(eks, eks.pool())
    assert (error.kind, "NodeCreationFailure" in str(error)) == ("join", True)


def test_ten_pools_take_as_long_as_one_and_add_only_their_own_reads(eks):
    started = eks.clock.now()
    pools = [eks.pool(f"p{number}") for number in range(10)]
    eks.apply(*pools)
    assert eks.clock.now() - started < 2 * eks.cloud.operation_seconds

    eks.cloud.page_size = 100
    assert_settled(eks, *pools)
    assert len(eks.cloud.requests) <= 2 * len(pools) + 8
