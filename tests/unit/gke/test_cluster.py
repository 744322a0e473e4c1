"""The cluster, its networks, IAM bindings and dashboard, and their teardown."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import GpuReadyError

from tests.contract.harness import CLUSTER
from tests.unit.gke.project import DEFAULT_NETWORK, GONE, MEGA, NODE_ROLE, A

NODE_ROLES = ["roles/logging.logWriter", "roles/monitoring.metricWriter", "roles/monitoring.viewer"]


def body(cloud, name="new"):
    return cloud.cloud.clusters.named(name).body


def assert_no_change(cloud, name="new", **options):
    cloud.forget_requests()
    result = cloud.cluster(name, **options)
    assert (result["summary"], cloud.cloud.writes) == ([], [])


def test_a_new_cluster_has_the_references_settings_but_for_those_that_are_unsafe(cloud):
    options = {"pool_defaults": {"zones": [A]}, "version": "1.33"}
    predicted = cloud.cluster(check=True, preflight=True, **options)
    assert cloud.cloud.writes == []

    result = cloud.build(**options)

    assert (predicted["plan"], predicted["id"]) == (result["plan"], result["id"])
    (request,) = cloud.sent("clusters.create")
    sent = request["cluster"]
    assert (
        sent.items()
        >= {
            "locations": [A],
            "network": "new",
            "releaseChannel": {"channel": "REGULAR"},
            "networkConfig": {"datapathProvider": "ADVANCED_DATAPATH", "enableMultiNetworking": True},
            "ipAllocationPolicy": {"useIpAliases": True, "clusterIpv4CidrBlock": "/14", "servicesIpv4CidrBlock": "/20"},
            "workloadIdentityConfig": {"workloadPool": "sandbox-project.svc.id.goog"},
            "shieldedNodes": {"enabled": True},
            "autoscaling": {"autoscalingProfile": "OPTIMIZE_UTILIZATION"},
            "addonsConfig": {
                name: {"enabled": True} for name in ("gcePersistentDiskCsiDriverConfig", "gcsFuseCsiDriverConfig")
            },
        }.items()
    )
    (hold,) = sent["maintenancePolicy"]["window"]["maintenanceExclusions"].values()
    assert hold["maintenanceExclusionOptions"]["scope"] == "NO_MINOR_OR_NODE_UPGRADES"
    assert not sent.keys() & {
        "authenticatorGroupsConfig",
        "controlPlaneEndpointsConfig",
        "masterAuthorizedNetworksConfig",
    }
    assert (result["cluster"]["version"], result["cluster"]["ours"]) == ("1.33.5-gke.2100000", True)
    assert cloud.stored("default-pool", "new").targets == {A: 1}
    assert cloud.cloud.iam.members(cloud.cloud.project, NODE_ROLE) == [f"serviceAccount:{cloud.cloud.default_account}"]
    assert_no_change(cloud, **options, gke={"pod_range": "/14"})


def test_a3_mega_needs_nine_closed_networks_and_only_the_missing_ones_are_made(cloud):
    missing = cloud.cluster(preflight=True, pools=[MEGA])["details"]["missing"]
    assert [network["mtu"] for network in missing["networks"]] == [8896, *[8244] * 8]
    ranges = [[subnet["ip_cidr_range"]] for subnet in missing["subnetworks"]]
    assert [rule["source_ranges"] for rule in missing["firewalls"]] == ranges
    assert "must first create 9 networks" in str(cloud.cluster_refusal(pools=[MEGA]))

    cloud.build(pools=[MEGA])
    assert_no_change(cloud, pools=[MEGA])
    del cloud.cloud.compute.resources["regions/us-central1/subnetworks/new-gpu-3"]
    assert cloud.cluster(preflight=True, pools=[MEGA])["summary"] == ["create 1 subnet (new-gpu-3)"]


def test_the_references_own_ranges_and_rules_can_be_had_and_closed_again(cloud):
    ranges = [f"10.{number}.0.0/19" for number in range(1, 9)]
    options = {"gpu_ranges": ranges, "internal_ranges": "10.0.0.0/8", "allow_iap_ssh": "true", "allow_ping": True}
    cloud.build(pools=[MEGA], gke=options)
    resources = cloud.cloud.compute.resources
    assert resources["regions/us-central1/subnetworks/new-gpu-7"]["ipCidrRange"] == "10.8.0.0/19"
    assert resources["global/firewalls/new-iap-ssh"]["sourceRanges"] == ["35.235.240.0/20"]
    assert_no_change(cloud, pools=[MEGA], gke=options)

    assert cloud.cluster(gke={"allow_ping": False})["summary"] == ["delete the firewall rule new-external-ingress"]
    assert "never changes a network" in str(cloud.cluster_refusal(gke={"mtu": 1460}))


def test_someone_elses_networks_are_used_as_they_are(cloud):
    cloud.seed_gpu_networks(prefix="new")
    assert cloud.cluster(preflight=True, pools=[MEGA], gke=DEFAULT_NETWORK)["prerequisites"] == []


def test_an_existing_cluster_gets_only_what_is_stated(cloud):
    cloud.make_foreign_pool("train", {"machineType": "a3-megagpu-8g"})
    assert_no_change(cloud, CLUSTER, pools=cloud.info()["specs"])
    assert_no_change(cloud, CLUSTER, pools=[MEGA])
    assert {record.service.partition(":")[0] for record in cloud.cloud.requests} <= {"container", "compute"}


@pytest.mark.parametrize(
    ("option", "value", "is_disruptive"),
    [
        ("channel", "stable", True),
        ("hold_upgrades", False, True),
        ("multi_networking", False, True),
        ("workload_identity", False, True),
        ("shielded_nodes", False, True),
        ("disk_driver", False, True),
        ("gcsfuse_driver", "false", True),
        ("authorized_networks", ["203.0.113.0/24"], False),
        ("security_group", "gke-security-groups@example.com", False),
        ("logging", [], False),
        ("monitoring", ["dcgm", "kubelet"], False),
        ("autoscaling_profile", "balanced", False),
        ("tags", {"owner": "ml"}, False),
    ],
)
def test_a_setting_is_changed_with_the_consent_that_it_needs_and_no_other_moves(cloud, option, value, is_disruptive):
    cloud.cluster(gke=DEFAULT_NETWORK)
    before = dict(body(cloud))
    if is_disruptive:
        assert cloud.cluster_refusal(gke={option: value}).kind == "consent"
    cloud.cloud.occupy("new")
    result = cloud.cluster(gke={option: value}, allow_disruption=is_disruptive)
    changed = {key for key, value in body(cloud).items() if value != before.get(key)}
    assert len(changed - {"labelFingerprint"}) == 1
    assert (len(result["plan"]), result["cluster"]["ours"]) == (1, True)
    assert_no_change(cloud, gke={option: value})


def test_the_control_plane_moves_up_one_minor_version_with_consent(cloud):
    cloud.cluster(version="1.33", gke=DEFAULT_NETWORK)
    assert cloud.cluster_refusal(version="1.34").kind == "consent"
    assert cloud.cluster(version="1.34", allow_disruption=True)["cluster"]["version"] == "1.34.3-gke.1051000"
    assert "only moves up" in str(cloud.cluster_refusal(version="1.33", allow_disruption=True))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"version": "1.35"}, "channel regular does not offer"),
        ({"region": "us-moon1"}, "does not exist"),
        ({"project": "My Project"}, "its id"),
        ({"gke": {"channel": "fast"}}, "rapid"),
        ({"gke": {"chanel": "rapid"}}, "Did you mean 'channel'"),
        ({"gke": {"network": "theirs"}}, "no subnet theirs"),
        ({"gke": {"network": "default", "mtu": 8896}}, "the cluster is in default"),
        ({"gke": {"mtu": 9000}}, "at most 8896"),
        ({"gke": {"node_range": "10.0.0.1/19"}}, "not an address range"),
        ({"gke": {"internal_ranges": []}}, "internet"),
        ({"gke": {"internal_ranges": ["0.0.0.0/0"]}}, "internet"),
        ({"gke": {"pod_range": "192.168.0.0/17"}, "pools": [MEGA]}, "overlaps"),
        ({"gke": {"dataplane_v2": False}, "pools": [MEGA]}, "further network interfaces"),
        ({"gke": {"dataplane_v2": False, "multi_networking": True}}, "needs dataplane_v2"),
        ({"gke": {"security_group": "admins@example.com"}}, "gke-security-groups@"),
        ({"gke": {"workload_identity": False, "kubernetes_account": {"name": "a"}}}, "needs workload_identity"),
        ({"pool_defaults": {"gke": {"service_account": "typo@example.com"}}}, "does not exist"),
        ({"name": CLUSTER, "gke": {"pod_range": "/16"}}, "fixes that"),
        ({"name": CLUSTER, "gke": {"network": "other"}}, "fixes that"),
    ],
)
def test_bad_input_fails_in_the_preflight(cloud, options, said):
    error = cloud.cluster_refusal(preflight=True, **options)
    assert (error.kind, said in str(error)) == ("input", True), error


def test_a_creation_that_ends_in_an_error_is_a_failure(cloud):
    cloud.cloud.fail_next_operation("quota")
    with pytest.raises(GpuReadyError) as caught:
        cloud.cluster(gke=DEFAULT_NETWORK)
    assert caught.value.kind == "quota"


@pytest.mark.usefixtures("no_kubernetes")
@pytest.mark.parametrize("write", range(4))
def test_a_lost_reply_to_any_write_makes_nothing_twice(cloud, write):
    options = {"gke": DEFAULT_NETWORK | {"kubernetes_account": {"name": "trainer"}}}
    cloud.cloud.faults.inject("lost_reply", skip=write, writes_only=True)
    cloud.cluster(**options)
    assert (cloud.cloud.faults.pending, len(cloud.cloud.monitoring.dashboards)) == (0, 1)
    assert_no_change(cloud, **options)


@pytest.mark.usefixtures("no_kubernetes")
def test_bindings_are_added_under_the_etag_and_remove_nobody(cloud):
    google, iam = cloud.cloud, cloud.cloud.iam
    nodes, user = f"serviceAccount:{google.default_account}", "roles/iam.workloadIdentityUser"
    conditional = {"role": NODE_ROLES[0], "members": [nodes], "condition": {"title": "t", "expression": "false"}}
    iam.bind(google.project, dict(conditional))
    iam.bindings["pods@example.com"] = [{"role": user, "members": ["user:first@example.com"]}]
    iam.before_next_write = lambda: iam.bind(google.project, {"role": NODE_ROLES[1], "members": ["user:b@example.com"]})
    account = {"namespace": "ml", "name": "trainer", "google_account": "pods@example.com"}

    cloud.cluster(gke=DEFAULT_NETWORK | {"kubernetes_account": account, "node_roles": NODE_ROLES})

    assert conditional in iam.bindings[google.project]
    assert [iam.members(google.project, role) for role in NODE_ROLES] == [
        [nodes, nodes],
        ["user:b@example.com", nodes],
        [nodes],
    ]
    member = "serviceAccount:sandbox-project.svc.id.goog[ml/trainer]"
    assert iam.members("pods@example.com", user) == ["user:first@example.com", member]


def test_the_dashboard_is_made_renewed_and_removed(cloud):
    cloud.cluster(gke=DEFAULT_NETWORK)
    (dashboard,) = cloud.cloud.monitoring.dashboards.values()
    for series in ("accelerator_duty_cycle", "accelerator_memory_used", 'DCGM_FI_PROF_SM_ACTIVE{cluster="new"}'):
        assert series in str(dashboard)
    dashboard["labels"]["gpuready-digest"] = "older"
    assert cloud.cluster()["summary"] == ["update the dashboard gpuready-new-us-central1"]
    cloud.cluster(gke={"dashboard": False})
    assert cloud.cloud.monitoring.dashboards == {}


def test_teardown_removes_all_that_was_made_and_is_safe_twice(cloud):
    untouched = set(cloud.cloud.compute.resources)
    cloud.build(pools=[MEGA])
    cloud.apply(MEGA | {"compact_placement": True}, cluster="new")

    cloud.cluster(**GONE)

    assert (set(cloud.cloud.compute.resources), cloud.cloud.monitoring.dashboards) == (untouched, {})
    assert [name for _, name in cloud.cloud.clusters.running] == [CLUSTER]
    assert_no_change(cloud, **GONE)


@pytest.mark.usefixtures("no_kubernetes")
def test_teardown_keeps_what_a_foreign_pool_needs(cloud):
    cloud.build(pools=[MEGA])
    cloud.apply(MEGA, cluster="new")
    interfaces = {"additionalNodeNetworkConfigs": [{"network": "new-gpu-0", "subnetwork": "new-gpu-0"}]}
    cloud.cloud.seed_pool("new", {"name": "theirs", "networkConfig": interfaces})

    result = cloud.cluster(**GONE)

    assert list(cloud.cloud.clusters.named("new").pools) == ["theirs"]
    networks = [path.rpartition("/")[2] for path in cloud.cloud.compute.resources if "/networks/" in path]
    assert networks == ["default", "new", "new-gpu-0"]
    assert "the network new-gpu-0: it is in use" in result["kept"]


def test_a_namesake_in_another_region_keeps_its_networks(cloud):
    cloud.build()
    assert_no_change(cloud, region="europe-west4", **GONE)
    assert "gke_network_prefix" in str(cloud.cluster_refusal(region="europe-west4", preflight=True))


@pytest.mark.usefixtures("no_kubernetes")
def test_a_network_that_another_cluster_lives_in_keeps_its_firewall_rule(cloud):
    cloud.build()
    cloud.cloud.seed_cluster("lodger", network="new", subnetwork="new")
    with pytest.raises(GpuReadyError, match="being used by"):
        cloud.cluster(**GONE)
    assert "global/firewalls/new-internal-ingress" in cloud.cloud.compute.resources


@pytest.mark.usefixtures("no_kubernetes")
def test_a_network_with_a_subnet_in_another_region_is_kept_whole(cloud):
    cloud.build(pools=[MEGA])
    compute = cloud.cloud.compute
    for name, regions in {"new": ("us-central1", "europe-west4"), "new-gpu-0": ("us-central1",)}.items():
        links = [compute.link(f"regions/{region}/subnetworks/{name}") for region in regions]
        compute.resources[f"global/networks/{name}"]["subnetworks"] = links
    assert cloud.cluster(**GONE)["kept"] == ["the network new: it holds a subnet of someone else's"]
    assert "global/firewalls/new-internal-ingress" in compute.resources
