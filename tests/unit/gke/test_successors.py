"""What a new pool takes from the pool that it replaces, and from the pools beside it."""

import pytest

from tests.contract.expectations import assert_settled, refusal
from tests.contract.harness import CLUSTER
from tests.unit.gke.project import A, B

REPLACE = {"allow_replace": ["gpua"]}
OTHER_BOOT = {"name": "gpua", "gke": {"secure_boot": True}}
ARM_TAINT = "kubernetes.io/arch=arm64:NoSchedule"
FLEX = {"autoscaling": {"min": 0, "max": 4}, "gke": {"flex_start": True}}


def test_a_successor_on_the_same_machines_keeps_every_setting(cloud):
    config = {
        "minCpuPlatform": "Intel Cascade Lake",
        "nodeGroup": "tenants",
        "enableConfidentialStorage": True,
        "storagePools": ["fast"],
        "diskType": "hyperdisk-balanced",
        "bootDisk": {"diskType": "hyperdisk-balanced", "sizeGb": "100", "provisionedIops": "5000"},
        "ephemeralStorageLocalSsdConfig": {"localSsdCount": 1, "dataCacheCount": 1},
    }
    network = {"networkPerformanceConfig": {"totalEgressBandwidthTier": "TIER_1"}, "subnetwork": "b", "podRange": "c"}
    upgrades = {"strategy": "BLUE_GREEN", "blueGreenSettings": {"nodePoolSoakDuration": "600s"}}
    cloud.make_foreign_pool("gpua", config, networkConfig=network, upgradeSettings=upgrades)

    cloud.apply(OTHER_BOOT, **REPLACE)

    sent = cloud.sent("nodePools.create")[0]["nodePool"]
    assert {key: sent["config"].get(key) for key in config} == config
    assert (sent["networkConfig"], sent["upgradeSettings"], cloud.run.warnings) == (network, upgrades, [])
    assert not {"etag", "status", "instanceGroupUrls", "effectiveCgroupMode"} & {*sent, *sent["config"]}


def test_a_stated_surge_and_another_disk_type_name_what_they_leave_behind(cloud):
    disk = {"diskType": "hyperdisk-balanced", "bootDisk": {"provisionedIops": "5000"}}
    cloud.make_foreign_pool("gpua", disk, upgradeSettings={"strategy": "BLUE_GREEN"})
    cloud.apply({"name": "gpua", "spot": True, "disk": {"type": "pd-ssd"}, "gke": {"max_surge": 1}}, **REPLACE)
    new = cloud.stored("gpua-r1")
    assert (new.body["upgradeSettings"], new.config.get("bootDisk")) == ({"maxSurge": 1, "maxUnavailable": 0}, None)
    assert all(word in cloud.run.warnings[0] for word in ("bootDisk", "BLUE_GREEN"))


@pytest.mark.parametrize(("change", "ssds"), [({}, 2), ({"instance_type": "a3-edgegpu-8g"}, 16)])
def test_raw_nvme_stays_raw(cloud, change, ssds):
    cloud.make_foreign_pool("gpua", {"machineType": "a3-highgpu-1g", "localNvmeSsdBlockConfig": {"localSsdCount": 2}})
    pool = cloud.spec() | change | {"spot": True}
    del pool["gpu"]
    cloud.apply(pool, **REPLACE)
    config = cloud.stored("gpua-r1").config
    assert (config["localNvmeSsdBlockConfig"], config.get("ephemeralStorageLocalSsdConfig")) == (
        {"localSsdCount": ssds},
        None,
    )


@pytest.mark.parametrize("stated", [[], [ARM_TAINT]])
def test_an_arm_pool_keeps_gkes_taint(cloud, stated):
    for own in ("a", "b"):
        pool = cloud.pool(instance_type="c4a-standard-4", taints=[f"{own}:NoSchedule", *stated])
        expected = [f"{own}:NoSchedule", ARM_TAINT]
        assert cloud.apply(pool, check=True)["pools"][0]["taints"] == expected
        assert cloud.apply(pool)["pools"][0]["taints"] == expected
        assert_settled(cloud, pool)


@pytest.mark.parametrize("options", [{"flex_start": True, "max_run_seconds": 3600}, {"queued_provisioning": True}])
def test_a_pool_that_waits_for_capacity_starts_empty(cloud, options):
    pool = cloud.pool(**FLEX | {"gke": options})
    predicted = cloud.apply(pool, check=True)["pools"][0]["taints"]
    assert cloud.apply(pool)["pools"][0]["taints"] == predicted
    stored = cloud.stored()
    assert (stored.targets, stored.body["upgradeSettings"]) == ({A: 0}, {"strategy": "SHORT_LIVED"})
    assert stored.config.get("maxRunDuration") == ("3600s" if "flex_start" in options else None)
    assert len(predicted) == 1 + ("queued_provisioning" in options)
    assert_settled(cloud, pool)
    assert_settled(cloud, *cloud.info()["specs"])


def test_a_flex_start_pool_is_replaced_only_while_it_is_empty(cloud):
    cloud.apply(cloud.pool(**FLEX))
    bigger = {"name": "gpua", "instance_type": cloud.bigger_gpu_type}
    cloud.autoscale("gpua", 2)
    assert "starts empty" in str(refusal(cloud, bigger, **REPLACE))

    cloud.autoscale("gpua", 0)
    cloud.apply(bigger, **REPLACE)
    assert (cloud.resources(), cloud.stored("gpua-r1").config["flexStart"]) == (["gpua-r1"], True)

    cloud.apply({"name": "gpua", "gke": {"flex_start": False}}, **REPLACE)
    body = cloud.stored("gpua-r2").body
    assert (body["management"]["autoRepair"], body["config"].get("reservationAffinity")) == (True, None)


def test_a_new_pool_follows_what_all_working_pools_share(cloud):
    network = {"enablePrivateNodes": True, "subnetwork": "second", "podRange": "second-pods"}
    for name, tags in (("one", ["ssh", "web"]), ("two", ["ssh"])):
        cloud.make_foreign_pool(name, {"tags": tags}, networkConfig=network)

    cloud.apply(cloud.pool(), cloud.pool("own", gke={"private_nodes": False, "network_tags": []}))

    follower, own = (request["nodePool"] for request in cloud.sent("nodePools.create"))
    assert (follower["networkConfig"], follower["config"]["tags"]) == (network, ["ssh"])
    assert (own["networkConfig"]["enablePrivateNodes"], own["config"].get("tags")) == (False, None)
    assert_settled(cloud, *cloud.info()["specs"])


def test_a_pool_that_gke_is_upgrading_is_followed_too(cloud):
    cloud.make_foreign_pool("one", networkConfig={"enablePrivateNodes": True})
    cloud.stored("one").body["status"] = "RECONCILING"
    cloud.apply(cloud.pool())
    assert cloud.sent("nodePools.create")[0]["nodePool"]["networkConfig"].get("enablePrivateNodes")


def test_one_pools_own_range_is_not_followed(cloud):
    cloud.make_foreign_pool("one", networkConfig={"podRange": "made-for-one"})
    cloud.apply(cloud.pool(zones=[B]))
    assert cloud.stored().body["networkConfig"]["podRange"] == f"gke-{CLUSTER}-pods"
