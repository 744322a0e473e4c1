"""What only GKE's pools have. The contract suite covers the rest."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import WaitTimeoutError

from tests.contract.expectations import assert_settled, failure, refusal
from tests.contract.harness import CLUSTER
from tests.sandbox.google.errors import GoogleError
from tests.unit.gke.project import MEGA, T4, A, B, C

GPU_TAINT = "nvidia.com/gpu=present:NoSchedule"
ULTRA = {"instance_type": "a3-ultragpu-8g", "zones": [B]}


def taint_keys(cloud, pool="gpua"):
    return sorted(taint["key"] for taint in cloud.stored(pool).config.get("taints", []))


def test_an_a3_mega_pool_with_every_setting_of_the_reference(cloud):
    cloud.seed_gpu_networks()
    options = {"driver": "latest", "max_distance": 2, "maintenance_interval": "periodic", "scopes": ["cloud-platform"]}
    pool = MEGA | {"disk": {"type": "pd-ssd"}, "labels": {"cloud.google.com/gke-kdump-enabled": "true"}, "gke": options}

    (result,) = cloud.apply(pool)["pools"]

    (policy,), (request,) = cloud.sent("resourcePolicies.insert"), cloud.sent("nodePools.create")
    sent, config = request["nodePool"], request["nodePool"]["config"]
    assert policy["groupPlacementPolicy"] == {"collocation": "COLLOCATED", "maxDistance": 2}
    assert sent["placementPolicy"] == {"type": "COMPACT", "policyName": policy["name"]}
    interfaces = sent["networkConfig"]["additionalNodeNetworkConfigs"]
    assert interfaces == [{"network": f"prod-gpu-{n}", "subnetwork": f"prod-gpu-{n}"} for n in range(8)]
    assert sent["upgradeSettings"] == {"maxSurge": 0, "maxUnavailable": 1}
    assert sent["maintenancePolicy"] == {"exclusionUntilEndOfSupport": {"enabled": True}}
    assert (
        config.items()
        >= {
            "diskSizeGb": 200,
            "diskType": "pd-ssd",
            "ephemeralStorageLocalSsdConfig": {"localSsdCount": 16},
            "gvnic": {"enabled": True},
            "hostMaintenancePolicy": {"maintenanceInterval": "PERIODIC"},
            "shieldedInstanceConfig": {"enableSecureBoot": True, "enableIntegrityMonitoring": True},
            "workloadMetadataConfig": {"mode": "GKE_METADATA"},
            "metadata": {"disable-legacy-endpoints": "true"},
        }.items()
    )
    assert config["accelerators"][0]["gpuDriverInstallationConfig"] == {"gpuDriverVersion": "LATEST"}
    assert (result["gpu"], result["fabric"]) == ({"model": "nvidia-h100-mega-80gb", "count": 8}, "tcpxo")
    assert_settled(cloud, pool)
    assert_settled(cloud, *cloud.info()["specs"])


def test_a_change_in_place_sends_nothing_that_rolls_the_nodes(cloud):
    cloud.seed_gpu_networks()
    pool = MEGA | {
        "compact_placement": True,
        "disk": {"type": "pd-ssd"},
        "gke": {"driver": "latest", "max_distance": 2},
    }
    cloud.apply(pool)
    cloud.apply(pool | {"taints": ["a:NoSchedule"], "labels": {"a": "b"}, "count": 3})
    assert [request.keys() - {"ids", "etag"} for request in cloud.sent("update")] == [{"labels"}, {"taints"}]
    assert cloud.stored("train").rolls == 0


def test_the_fabric_follows_the_machine_type_and_not_the_gpu(cloud):
    cloud.seed_gpu_networks(4)
    pools = [
        cloud.pool(instance_type="a3-highgpu-1g"),
        cloud.pool("eight", instance_type="a3-highgpu-8g", gke={"version": "1.33"}),
    ]
    assert [pool["fabric"] for pool in cloud.apply(*pools)["pools"]] == [None, "tcpx"]


def test_rdma_takes_gkes_networks_or_named_ones(cloud):
    names = [f"net-{number}" for number in range(9)]
    for name in names:
        cloud.cloud.seed_network(name, "192.168.0.0/24")
    pools = [cloud.pool(**ULTRA), cloud.pool("named", **ULTRA, gke={"networks": names})]

    assert [pool["fabric"] for pool in cloud.apply(*pools)["pools"]] == ["gib", "gib"]

    assert cloud.stored().body["networkConfig"]["acceleratorNetworkProfile"] == "auto"
    assert cloud.stored().config["labels"]["cloud.google.com/gke-networking-dra-driver"] == "true"
    assert len(cloud.stored("named").body["networkConfig"]["additionalNodeNetworkConfigs"]) == 9
    assert_settled(cloud, *cloud.info()["specs"])


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"instance_type": "ct5lp-hightpu-4t"}, "TPU"),
        ({"zones": ["us-central1-f"]}, f"not offered in us-central1-f. Set zones to some of: {A}, {B}, {C}"),
        ({"zones": ["europe-west4-a"]}, "us-central1 does not have"),
        ({"zones": [A, B], "count": 3}, "Give 2 or 4"),
        ({"zones": None}, "does not divide over its 3 zones"),
        ({"zones": [A, B, C], "autoscaling": {"min": 1, "max": 2}}, "Raise max to 3"),
        ({"spot": True, "reservation": "block"}, "both spot and reservation"),
        ({"reservation": "block"}, "does not exist in"),
        ({"name": "Gpu_A"}, "lower-case"),
        ({"zones": [A, B], "compact_placement": True}, "one zone"),
        ({"gke": {"placement_policy": "theirs"}}, "does not exist"),
        ({"gpu": T4["gpu"]}, "always has"),
        (T4 | {"instance_type": "e2-medium"}, "only N1"),
        (T4 | {"gpu": {"model": "nvidia-tesla-t4", "count": 8}}, "at most 4"),
        ({"sharing": {"mig": "1g.5gb"}}, "no MIG"),
        ({"disk": {"type": "pd-sdd"}}, "disk.type is pd-sdd, which is not offered"),
        ({"tags": {"Owner": "ml"}}, "lower-case"),
        ({"labels": {f"key-{n}": "v" * 60 for n in range(20)}}, "1024"),
        ({"labels": {"kubernetes.io/role": "gpu"}}, "reserved"),
        ({"taints": ["nvidia.com/gpu=yes:NoSchedule"]}, "'present'"),
        ({"gke": {"max_surge": 0, "max_unavailable": 0}}, "both 0"),
        ({"gke": {"driver": "latest", "image_type": "ubuntu_containerd"}}, "needs the image COS"),
        ({"gke": {"driver": "none", "device_plugin": False}}, "Ubuntu"),
        ({"gke": {"driver": "latest", "device_plugin": False}}, "Use installer"),
        ({"gke": {"image_type": "fedora"}}, "COS_CONTAINERD"),
        ({"gke": {"version": "1.20"}}, "1.34.3"),
        ({"gke": {"version": "1.35"}}, "1.34.3"),
        ({"gke": {"networks": "managed"}}, "only for A3"),
        ({"gke": {"flex_start": True}}, "autoscaling with min 0"),
        ({"autoscaling": {"min": 0, "max": 1}, "spot": True, "gke": {"flex_start": True}}, "cannot have spot"),
        ({"autoscaling": {"min": 0, "max": 1}, "gke": {"flex_start": True, "auto_repair": True}}, "auto_repair"),
        ({"gke": {"max_run_seconds": 604801}}, "seven days"),
        ({"instance_type": "a3-megagpu-8g"}, "prod-gpu-7/prod-gpu-7"),
        ({"instance_type": "a3-megagpu-8g", "gke": {"networks": ["default"]}}, "has 8 further"),
        ({"instance_type": "a3-megagpu-8g", "gke": {"local_ssds": 2}}, "always has 16"),
    ],
)
def test_bad_input_fails_before_any_write(cloud, fields, said):
    error = refusal(cloud, cloud.pool("good"), cloud.pool(**fields))
    assert (error.kind, said in str(error)) == ("input", True), error


def test_totals_become_counts_per_zone(cloud):
    cloud.apply(cloud.pool(zones=None, count=6))
    assert cloud.stored().targets == {A: 2, B: 2, C: 2}
    cloud.apply(cloud.pool(zones=[A, B], count=6), allow_disruption=True)
    assert cloud.stored().targets == {A: 3, B: 3}


def test_growth_never_takes_nodes_from_a_fuller_zone(cloud):
    cloud.apply(cloud.pool(zones=[A, B], autoscaling={"min": 0, "max": 9}))
    cloud.cloud.autoscale(CLUSTER, "gpua", 3, 0)
    assert "at least 6" in str(refusal(cloud, {"name": "gpua", "count": 4}))
    cloud.apply({"name": "gpua", "count": 3})
    assert cloud.stored().targets == {A: 3, B: 0}


def test_a_gpu_pool_is_tainted_even_with_no_cpu_pool_beside_it(cloud):
    assert cloud.apply(cloud.pool())["pools"][0]["taints"] == [GPU_TAINT]
    assert taint_keys(cloud) == ["nvidia.com/gpu"]


def test_a_gpu_pool_that_is_created_together_with_a_cpu_pool_has_the_taint_once(cloud):
    cpu = cloud.pool("cpua", instance_type=cloud.cpu_type)
    pools = cloud.apply(cloud.pool("before", **T4), cpu, cloud.pool("after", **T4))["pools"]
    assert [pool["taints"] for pool in pools] == [[GPU_TAINT], [], [GPU_TAINT]]
    assert taint_keys(cloud, "before") == taint_keys(cloud, "after") == ["nvidia.com/gpu"]


def test_an_untainted_gpu_pool_is_reported_and_can_be_tainted(cloud):
    cloud.make_foreign_pool("gpua", {"taints": []})
    assert_settled(cloud, {"name": "gpua"})
    assert "has no taint" in cloud.run.warnings[0]
    assert cloud.apply({"name": "gpua", "taints": [GPU_TAINT]})["pools"][0]["taints"] == [GPU_TAINT]
    assert_settled(cloud, {"name": "gpua", "taints": [GPU_TAINT]})
    assert cloud.run.warnings == []


@pytest.mark.parametrize("stated", [[], ["nvidia.com/gpu=present:NO_SCHEDULE"], ["nvidia.com/gpu:NoSchedule"]])
def test_gkes_own_taint_is_never_doubled_never_drift_and_never_lost(cloud, stated):
    cloud.apply(cloud.pool("cpua", instance_type=cloud.cpu_type))
    for own in ("a", "b"):
        pool = cloud.pool(taints=[f"{own}:NoSchedule", *stated])
        cloud.apply(pool)
        assert taint_keys(cloud) == [own, "nvidia.com/gpu"]
        assert_settled(cloud, pool)


def test_letting_gke_upgrade_a_pool_needs_consent_and_holding_it_does_not(cloud):
    cloud.apply(cloud.pool())
    upgrading = cloud.pool(gke={"auto_upgrade": True})
    assert "lets GKE replace the nodes under running jobs" in str(refusal(cloud, upgrading))
    cloud.apply(upgrading, allow_disruption=True)
    assert cloud.apply(cloud.pool(gke={"auto_upgrade": False}))["plan"][0]["class"] == "in_place"


def test_new_tags_roll_the_nodes_and_so_need_consent(cloud):
    cloud.apply(cloud.pool())
    cloud.nodes.gpu_pods = ["ml/job"]
    assert refusal(cloud, cloud.pool(tags={"owner": "ml"})).kind == "consent"
    cloud.apply(cloud.pool(tags={"owner": "ml"}), allow_disruption=True)
    assert cloud.stored().rolls == 1


@pytest.mark.parametrize(
    "fields",
    [
        {"spot": True},
        {"compact_placement": True},
        {"gpu": T4["gpu"]},
        {"disk": {"key": "projects/p/locations/l/keyRings/r/cryptoKeys/k"}},
        *({"gke": option} for option in ({"scopes": "monitoring"}, {"secure_boot": False}, {"metadata": {"a": "b"}})),
        *(
            {"gke": option}
            for option in ({"local_ssds": 1}, {"maintenance_interval": "periodic"}, {"networks": "default"})
        ),
    ],
)
def test_a_setting_that_gke_fixes_is_named_and_never_ignored(cloud, fields):
    cloud.apply(cloud.pool())
    ((name, value),) = fields.items()
    field = f"{name}.{next(iter(value))}" if name in ("gke", "disk") else name
    assert f"Cannot change {field} " in str(refusal(cloud, cloud.pool(**fields), allow_disruption=True))


@pytest.mark.parametrize("change", [{"labels": {"a": "b"}}, {"count": 3}, {"gke": {"driver": "latest"}}])
def test_an_operation_that_succeeds_and_changes_nothing_is_a_failure(cloud, monkeypatch, change):
    cloud.apply(cloud.pool())
    targets, clusters = dict(cloud.stored().targets), cloud.cloud.clusters

    def change_nothing(cluster, pool, body, kind, rolls=False):
        pool.targets = targets
        return clusters.start(cluster, kind, lambda: None, pool.name)

    monkeypatch.setattr(cloud.cloud.pools, "_change", change_nothing)
    error = failure(cloud, cloud.pool(**change), allow_disruption=True)
    assert (error.kind, next(iter(change)) in str(error)) == ("not_applied", True)


def test_a_busy_cluster_is_waited_for(cloud):
    cloud.cloud.occupy(CLUSTER)
    assert cloud.apply(cloud.pool())["pools"][0]["status"] == "active"
    assert [record.status for record in cloud.cloud.writes][-2:] == [400, 200]


def test_a_stale_etag_makes_the_change_anew(cloud, monkeypatch):
    cloud.apply(cloud.pool())
    take = cloud.cloud.faults.take

    def taint_just_before_the_write(operation, is_write):
        if is_write and len(cloud.sent("update")) == 1:
            cloud.stored().config["taints"].append({"key": "theirs", "effect": "NO_SCHEDULE"})
        return take(operation, is_write)

    monkeypatch.setattr(type(cloud.cloud.faults), "take", staticmethod(taint_just_before_the_write))
    cloud.apply(cloud.pool(taints=["ours:NoSchedule"], purge_taints=False))
    assert taint_keys(cloud) == ["nvidia.com/gpu", "ours", "theirs"]


def test_a_quota_refusal_is_not_taken_for_a_missing_right(cloud):
    cloud.cloud.gpu_quota = 1
    error = failure(cloud, cloud.pool())
    assert (error.kind, "Insufficient regional quota" in str(error)) == ("quota", True)


def test_a_pool_left_in_error_stays_a_failure_and_one_with_machines_can_shrink(cloud):
    cloud.apply(cloud.pool())
    cloud.cloud.sold_out.add((cloud.gpu_type, A))
    for pool in (cloud.pool("fresh"), cloud.pool(count=4)) * 2:
        error = failure(cloud, pool)
        assert (error.kind, "GCE_STOCKOUT" in str(error)) == ("capacity", True)
    cloud.stored().body["status"] = "ERROR"
    assert cloud.apply(cloud.pool(count=2))["pools"][0]["status"] == "active"


def test_without_a_channel_upgrades_are_simply_off(cloud):
    cloud.cloud.seed_cluster("static", releaseChannel={})
    cloud.apply(cloud.pool(), cluster="static")
    assert cloud.stored(cluster="static").body["management"] == {"autoRepair": True, "autoUpgrade": False}


def test_a_reservation_brings_its_placement_and_needs_room_for_a_successor(cloud):
    cloud.cloud.compute.add("regions/us-central1/resourcePolicies/theirs", {})
    cloud.cloud.seed_reservation("block", A, cloud.gpu_type, 3, policy="theirs")
    pool = cloud.pool(reservation="block")
    assert "cannot take another" in str(refusal(cloud, pool | {"gke": {"max_distance": 2}}))

    cloud.apply(pool)
    assert cloud.stored().body["placementPolicy"] == {"type": "COMPACT", "policyName": "theirs"}
    for change in ({"count": 4}, {"gke": {"secure_boot": False}}):
        error = refusal(cloud, pool | change, allow_replace=["gpua"])
        assert (error.kind, "has 1 free" in str(error)) == ("capacity", True)
    cloud.apply({"name": "gpua", "state": "absent"})
    assert cloud.resources() == ["regions/us-central1/resourcePolicies/theirs"]


def test_a_shared_reservation_that_cannot_be_read_is_still_used(cloud):
    cloud.apply(cloud.pool(reservation="projects/owner/reservations/block"))
    assert "was not checked" in cloud.run.warnings[0]
    assert cloud.stored().config["reservationAffinity"]["values"] == ["projects/owner/reservations/block"]


def test_a_successor_keeps_unknown_settings_and_drops_those_of_the_old_hardware(cloud):
    config = {"machineType": "a3-highgpu-1g", "kubeletConfig": {"cpuManagerPolicy": "static"}, "tags": ["fw"]}
    cloud.make_foreign_pool("gpua", config)
    cloud.apply({"name": "gpua", "instance_type": cloud.gpu_type, "spot": True}, allow_replace=["gpua"])
    new = cloud.stored("gpua-r1")
    assert (new.config["kubeletConfig"], new.config["tags"]) == (config["kubeletConfig"], ["fw"])
    assert (new.accelerator["acceleratorType"], new.config.get("ephemeralStorageLocalSsdConfig")) == ("nvidia-l4", None)
    assert new.config["reservationAffinity"] == {"consumeReservationType": "NO_RESERVATION"}


def test_a_copy_with_both_markers_is_not_ours(cloud):
    cloud.apply(cloud.pool())
    markers = {"labels": {"gpuready/pool": "gpua"}, "resourceLabels": {"gpuready-created-for": CLUSTER}}
    cloud.make_foreign_pool("clone", markers)
    cloud.apply({"name": "gpua", "state": "absent"})
    assert cloud.resources() == ["clone"]
    assert cloud.live("clone")["adopted"]


@pytest.mark.parametrize("size", [{"autoscaling": {"min": 2, "max": 8}}, {"count": 2}])
def test_growth_between_the_plan_and_the_write_is_not_undone(cloud, size):
    cloud.apply(cloud.pool(autoscaling={"min": 1, "max": 8}))
    cloud.cloud.occupy(CLUSTER)
    sleep = cloud.clock.sleep

    def grow_and_sleep(seconds):
        cloud.clock.sleep = sleep
        cloud.autoscale("gpua", 6)
        sleep(seconds)

    cloud.clock.sleep = grow_and_sleep
    assert "grew to 6 nodes" in str(failure(cloud, {"name": "gpua", **size}))
    assert cloud.stored().targets == {A: 6}


@pytest.mark.parametrize("size", [{"count": 0}, {"autoscaling": {"min": 0, "max": 4}}])
def test_the_replacement_of_an_empty_pool_in_two_zones_resumes(cloud, size):
    cloud.apply(cloud.pool(zones=[A, B], **size))
    bigger = cloud.pool(zones=[A, B], instance_type=cloud.bigger_gpu_type, **size)
    cloud.nodes.successor_error = WaitTimeoutError("No GPUs.", "Look.")
    failure(cloud, bigger, allow_replace=["gpua"])
    cloud.nodes.successor_error = None
    cloud.cloud.autoscale(CLUSTER, "gpua-r1", 0, 0)

    cloud.apply(bigger, allow_replace=["gpua"])
    assert (cloud.resources(), cloud.sent("setSize")[0]["nodeCount"]) == (["gpua-r1"], 1)
    assert_settled(cloud, bigger)


def test_a_version_copied_from_kubectl_is_sent_without_its_v(cloud):
    cloud.apply(cloud.pool(gke={"version": "v1.34.3-gke.1051000"}))
    assert cloud.sent("nodePools.create")[0]["nodePool"]["version"] == "1.34.3-gke.1051000"


@pytest.mark.parametrize(
    ("message", "seconds", "is_waited_out"),
    [
        ("Cluster is currently being created, deleted, updated or repaired and cannot be updated.", 900, True),
        ("Something else is in the way.", 60, True),
        ("Something else is in the way.", 900, False),
    ],
)
def test_a_failed_precondition_is_tried_again_and_only_a_known_one_for_long(cloud, message, seconds, is_waited_out):
    end = cloud.clock.now() + seconds

    def require_free(cluster, pool=None):
        if cloud.clock.now() < end:
            raise GoogleError(400, "FAILED_PRECONDITION", message, "failedPrecondition")

    cloud.monkeypatch.setattr(cloud.cloud.clusters, "require_free", require_free)
    if is_waited_out:
        assert cloud.apply(cloud.pool())["changed"]
    else:
        assert (failure(cloud, cloud.pool()).kind, cloud.clock.now() < end) == ("refused", True)


def test_a_reservation_that_any_machine_consumes_cannot_be_named(cloud):
    cloud.cloud.seed_reservation("block", A, cloud.gpu_type, 3)
    cloud.cloud.compute.resources[f"zones/{A}/reservations/block"]["specificReservationRequired"] = False
    assert "Remove the field" in str(refusal(cloud, cloud.pool(reservation="block")))


def test_another_version_rolls_the_nodes_with_consent_and_no_printed_spec_pins_one(cloud):
    cloud.apply(cloud.pool(gke={"version": "1.33"}))
    newer = cloud.pool(gke={"version": "1.34.3-gke.1051000"})
    cloud.nodes.gpu_pods = ["ml/job"]
    assert refusal(cloud, newer).kind == "consent"
    cloud.apply(newer, allow_disruption=True)
    assert (cloud.stored().body["version"], "version" in cloud.spec()["gke"]) == ("1.34.3-gke.1051000", False)
