"""What our launch template gives a machine, and what the autoscaler is told of it."""

import base64
import email
import json
import tomllib
from datetime import UTC, datetime

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks import user_data
from hypothesis import given
from hypothesis import strategies as st

from tests.contract.expectations import assert_settled, refusal
from tests.contract.test_plan import planned

RESOURCE = "k8s.io/cluster-autoscaler/node-template/resources/"
FROM_ZERO = {"min": 0, "max": 2}
BOTTLEROCKET = "BOTTLEROCKET_x86_64_NVIDIA"
SCRIPT = "#!/bin/bash\necho marker-secret"


def resources(eks):
    return {key.removeprefix(RESOURCE): value for key, value in eks.scaling_group_tags().items() if RESOURCE in key}


def machine_tags(eks, name="gpua"):
    specifications = eks.template(name).get("TagSpecifications", ())
    return {each["ResourceType"]: {tag["Key"]: tag["Value"] for tag in each["Tags"]} for each in specifications}


def test_kubelet_raid_and_a_script_reach_the_machine_and_outlast_a_roll_and_a_replacement(eks):
    kubelet = {"cpuManagerPolicy": "static", "maxPods": "58", "systemReserved": {"cpu": "1"}}
    as_saved = "\ufeff" + SCRIPT.replace("\n", "\r\n") + "\r\n"
    pool = eks.pool(eks={"kubelet": kubelet, "local_storage": "RAID0", "user_data": as_saved})
    eks.apply(pool)
    assert_settled(eks, pool)
    eks.apply({"name": "gpua", "disk": {"size_gb": 200}}, allow_disruption=True)

    eks.apply({"name": "gpua", "instance_type": "g6.xlarge"}, allow_replace=["gpua"])

    config, script = email.message_from_bytes(base64.b64decode(eks.template("gpua-r1")["UserData"])).get_payload()
    assert (config.get_content_type(), script.get_content_type()) == ("application/node.eks.aws", "text/x-shellscript")
    assert script.get_payload().strip() == SCRIPT
    assert json.loads(config.get_payload())["spec"] == {
        "kubelet": {"config": kubelet | {"maxPods": 58}},
        "instance": {"localStorage": {"strategy": "RAID0"}},
    }

    cleared = eks.pool(instance_type="g6.xlarge", eks={"kubelet": {}, "local_storage": "none", "user_data": []})
    eks.apply(cleared, allow_disruption=True)
    assert "UserData" not in eks.template("gpua-r1")


@given(st.text(st.characters(codec="utf-8")), st.dictionaries(st.sampled_from(["a", "b"]), st.text(), min_size=1))
def test_user_data_reads_back_as_it_was_written(text, kubelet):
    script = user_data.parse_script(f"#!/bin/sh\n{text}", "here")
    fields = {"eks.kubelet": kubelet, "eks.local_storage": "mount", "eks.user_data": script}
    assert user_data.decoded(user_data.encoded(fields, "AL2023_x86_64_NVIDIA")) == fields


def test_bottlerocket_takes_toml(eks):
    pool = eks.pool(eks={"ami_type": BOTTLEROCKET, "user_data": "[settings.kubernetes]\nmax-pods = 58\n"})
    eks.apply(pool)
    assert tomllib.loads(base64.b64decode(eks.template()["UserData"]).decode()) == {
        "settings": {"kubernetes": {"max-pods": 58}}
    }
    assert_settled(eks, pool)


def test_user_data_is_shown_nowhere(eks):
    pool = eks.pool(eks={"user_data": SCRIPT})
    shown = [planned(eks, pool), eks.apply(pool)]
    eks.nodes.gpu_pods = ["ml/job"]
    error = refusal(eks, eks.pool(eks={"user_data": f"{SCRIPT}2"}))
    assert error.kind == "consent"
    assert [each for each in (*shown, error, error.result, eks.info()) if "marker-secret" in str(each)] == []


def test_disk_speeds_and_the_hop_limit_are_set_and_speeds_go_with_the_disk_type(eks):
    eks.apply(eks.pool(eks={"disk_iops": 16000, "disk_throughput": 1000, "metadata_hop_limit": 1}))
    disk = eks.template()["BlockDeviceMappings"][0]["Ebs"]
    assert (disk["Iops"], disk["Throughput"]) == (16000, 1000)

    eks.apply(eks.pool(disk={"type": "io2"}), allow_disruption=True)
    disk = eks.template()["BlockDeviceMappings"][0]["Ebs"]
    assert (disk["Iops"], "Throughput" in disk) == (16000, False)
    assert eks.template()["MetadataOptions"]["HttpPutResponseHopLimit"] == 1


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"eks": {"kubelet": {"max_pods": 58}}}, "such as maxPods"),
        ({"eks": {"kubelet": {"maxPods": 58}, "ami_type": BOTTLEROCKET}}, "needs Amazon Linux 2023"),
        ({"eks": {"user_data": SCRIPT, "ami_type": BOTTLEROCKET}}, "not TOML"),
        ({"eks": {"user_data": "echo hello"}}, "starts with '#!'"),
        ({"eks": {"user_data": "#!" + "x" * 17000}}, "EC2 takes 16384"),
        ({"eks": {"local_storage": "raid0"}, "instance_type": "m6i.large"}, "no local NVMe"),
        ({"eks": {"disk_throughput": 1000}}, "eks.disk_iops to 4000"),
        ({"eks": {"disk_iops": 60000}}, "3000 to 50000"),
        ({"eks": {"disk_iops": 4000}, "disk": {"type": "gp2"}}, "on a gp2 disk"),
        ({"eks": {"metadata_hop_limit": 65}}, "at most 64"),
    ],
)
def test_what_no_machine_would_start_with_is_refused_first(eks, fields, said):
    assert said in str(refusal(eks, eks.pool(**fields)))


def test_tags_reach_a_new_pools_machines_and_a_later_change_rolls_nothing(eks):
    defaults = {"eks": {"node_role": eks.seeded.node_role_arn, "machine_tags": {"org": "lab", "team": "all"}}}
    eks.apply(eks.pool(tags={"team": "ml"}), pool_defaults=defaults)
    assert machine_tags(eks) == {
        kind: {"org": "lab", "team": "ml"} for kind in ("instance", "volume", "network-interface")
    }

    eks.apply(eks.pool(tags={"team": "ai"}))
    assert (eks.sent("UpdateNodegroupVersion"), "not its machines" in eks.run.warnings[0]) == ([], True)

    eks.apply(eks.pool(instance_type="g6.xlarge"), allow_replace=["gpua"])
    assert machine_tags(eks, "gpua-r1")["volume"] == {"org": "lab", "team": "ai"}


def test_a_pool_at_zero_is_described_with_its_storage_and_huge_pages(eks):
    pool = eks.pool(instance_type="p5.48xlarge", autoscaling=FROM_ZERO, disk={"size_gb": 500}, eks={"efa": True})
    eks.apply(pool)
    assert (resources(eks)["ephemeral-storage"], resources(eks)["hugepages-2Mi"]) == ("448Gi", "10256Mi")

    eks.apply(pool | {"eks": {"efa": False, "local_storage": "raid0"}}, allow_disruption=True)
    assert resources(eks) == {"nvidia.com/gpu": "8", "ephemeral-storage": "25478Gi"}


def test_a_pool_from_before_keeps_its_tags_and_the_users(eks):
    pool = eks.pool(autoscaling=FROM_ZERO)
    eks.apply(pool)
    client, group = (
        eks.cloud.client("autoscaling"),
        {"ResourceId": eks.scaling_group(), "ResourceType": "auto-scaling-group"},
    )
    client.delete_tags(Tags=[group | {"Key": "gpuready-describes-storage"}])
    client.create_or_update_tags(
        Tags=[group | {"Key": f"{RESOURCE}ephemeral-storage", "Value": "1Gi", "PropagateAtLaunch": False}]
    )

    assert_settled(eks, pool | {"tags": {}})
    eks.apply(pool | {"labels": {"a": "b"}})
    assert resources(eks)["ephemeral-storage"] == "1Gi"


def test_cards_that_take_only_efa_get_it_and_an_older_template_is_described_as_it_is(eks, monkeypatch):
    monkeypatch.setattr(
        "ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.catalog.Catalog._zones_offering",
        lambda *_: frozenset(eks.seeded.zones),
    )
    pool = eks.pool(instance_type="p7-rubin.48xlarge", eks={"efa": True})
    eks.apply(pool)
    kinds = [each["InterfaceType"] for each in eks.template()["NetworkInterfaces"]]
    assert (kinds.count("efa"), kinds.count("efa-only")) == (2, 16)

    data = eks.stored("gpua").template.data
    data["NetworkInterfaces"] = [each for each in data["NetworkInterfaces"] if each["InterfaceType"] == "efa"]
    assert_settled(eks, pool)
    assert eks.live()["details"]["efa_interfaces"] == 2


def reserved(eks, block=False, **fields):
    reservation = eks.cloud.seed_reservation("p5.48xlarge", eks.seeded.zones[0], 4, block, **fields)
    return eks.pool(instance_type="p5.48xlarge", reservation=reservation)


@pytest.mark.parametrize("state", ["payment-failed", "unsupported", "cancelling", "unavailable"])
def test_a_reservation_that_will_give_no_machine_is_refused(eks, state):
    assert f"is {state}" in str(refusal(eks, reserved(eks, State=state)))


def test_a_capacity_block_says_when_it_begins_and_rolls_only_when_empty(eks):
    eks.apply(reserved(eks, True, State="scheduled", StartDate=datetime(2027, 2, 1, 11, 30, tzinfo=UTC)), check=True)
    assert "begins on 2027-02-01 at 11:30 UTC" in eks.run.warnings[0]

    eks.apply(pool := reserved(eks, True))
    bigger = pool | {"disk": {"size_gb": 200}}
    assert "only at size 0" in str(refusal(eks, bigger, allow_disruption=True))
    assert eks.apply(bigger | {"count": 0}, allow_disruption=True)["changed"]


def test_a_reservations_placement_group_is_used_and_left_with_it(eks):
    ec2 = eks.cloud.client("ec2")
    arn = ec2.create_placement_group(GroupName="theirs", Strategy="cluster")["PlacementGroup"]["GroupArn"]
    pool = reserved(eks, PlacementGroupArn=arn)
    eks.apply(pool)
    assert_settled(eks, pool | {"compact_placement": True})
    eks.apply(pool | {"disk": {"size_gb": 200}}, allow_disruption=True)
    assert (eks.template()["Placement"], eks.sent("CreatePlacementGroup")) == ({"GroupName": "theirs"}, [])

    assert "no placement group" in str(refusal(eks, reserved(eks) | {"compact_placement": True}, allow_disruption=True))
    eks.apply(reserved(eks), allow_disruption=True)
    assert ("Placement" in eks.template(), "placement theirs" in eks.resources()) == (False, True)
