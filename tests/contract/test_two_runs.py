"""A change that another run makes between this run's plan and its write is not undone."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._cloud_api.pools import CloudPools
from ansible_collections.gpuready.k8s.plugins.module_utils._cloud_api.rest import RestClient
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.cce.addon_writer import AddonWriter
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.control_plane import ControlPlane

from tests.contract.harness import CLUSTER
from tests.unit.clusters_support import run_gpu_cluster

ADD_ONLY = {"name": "gpua", "purge_labels": False, "purge_taints": False}
DRIVER = "https://us.download.nvidia.com/tesla/{0}/NVIDIA-Linux-x86_64-{0}.run"


def overtake(cloud, other_run, owner=CloudPools, method="update", when=lambda *_: True):
    """Lets another run go from start to end just before the next such call."""
    real, waiting = getattr(owner, method), [other_run]

    def late(self, *arguments, **options):
        if waiting and when(*arguments):
            waiting.pop()()
        return real(self, *arguments, **options)

    cloud.monkeypatch.setattr(owner, method, late)


def test_the_labels_and_taints_of_both_runs_stay(cloud):
    size = {"autoscaling": {"min": 1, "max": 3}} if "autoscaling" in cloud.costs() else {}
    cloud.apply(cloud.pool(labels={"old": "x"}, **size))
    overtake(cloud, lambda: cloud.apply({"name": "gpua", "labels": {"theirs": "1"}, "taints": ["theirs:NoSchedule"]}))

    cloud.apply(ADD_ONLY | {"labels": {"ours": "2"}, "taints": ["ours:NoSchedule"]})

    spec = cloud.spec()
    assert (spec["labels"], spec["taints"]) == ({"ours": "2", "theirs": "1"}, ["ours:NoSchedule", "theirs:NoSchedule"])


def test_a_resize_keeps_the_other_runs_labels(cloud):
    cloud.apply(cloud.pool())
    overtake(cloud, lambda: cloud.apply({"name": "gpua", "labels": {"theirs": "1"}}))
    cloud.apply({"name": "gpua", "count": 3})
    assert (cloud.spec()["count"], cloud.spec()["labels"]) == (3, {"theirs": "1"})


@pytest.mark.parametrize(
    ("new_cloud", "block", "theirs", "ours"),
    [
        ("eks", "eks", {"max_unavailable": 3}, {"update_strategy": "MINIMAL"}),
        ("eks", "disk", {"size_gb": 333}, {"type": "gp2"}),
        ("gke", "gke", {"auto_repair": False}, {"auto_upgrade": True}),
        ("cce", "cce", {"priority": 5}, {"scale_down_cooldown_minutes": 7}),
    ],
    indirect=["new_cloud"],
)
def test_settings_that_travel_in_one_request_both_stay(cloud, block, theirs, ours):
    if cloud.provider == "gke":  # off a channel, both settings are in `management`
        cloud.cloud.clusters.named(CLUSTER).body["releaseChannel"] = {}
    cloud.apply(cloud.pool())
    overtake(cloud, lambda: cloud.apply({"name": "gpua", block: theirs}, allow_disruption=True))
    cloud.apply({"name": "gpua", block: ours}, allow_disruption=True)
    assert cloud.spec()[block].items() >= (theirs | ours).items()


@pytest.mark.parametrize("new_cloud", ["gke"], indirect=True)
def test_gkes_location_policy_keeps_the_other_runs_bounds(cloud):
    cloud.apply(cloud.pool(autoscaling={"min": 1, "max": 3}, gke={"location_policy": "BALANCED"}))
    overtake(cloud, lambda: cloud.apply({"name": "gpua", "autoscaling": {"min": 1, "max": 9}}))
    cloud.apply({"name": "gpua", "gke": {"location_policy": "ANY"}})
    assert (cloud.spec()["autoscaling"]["max"], cloud.spec()["gke"]["location_policy"]) == (9, "ANY")


@pytest.mark.parametrize("new_cloud", ["cce"], indirect=True)
def test_cce_plans_again_and_sends_no_size_that_was_planned_for_other_bounds(cloud):
    cloud.apply(cloud.pool(autoscaling={"min": 2, "max": 3}))
    overtake(cloud, lambda: cloud.apply({"name": "gpua", "count": 1}))
    ours = {"name": "gpua", "labels": {"ours": "1"}}
    (pool,) = cloud.apply(ours)["pools"]
    assert (pool["count"], pool["autoscaling"], pool["labels"]["ours"]) == (1, None, "1")


@pytest.mark.parametrize("new_cloud", ["cce"], indirect=True)
def test_a_new_version_of_cces_add_on_keeps_the_other_runs_driver(cloud):
    old, new = DRIVER.format("570.86.15"), DRIVER.format("580.65.06")
    run_gpu_cluster(cloud, cce={"gpu_addon": True, "gpu_addon_version": "2.8.4", "gpu_driver_url": old})
    overtake(cloud, lambda: run_gpu_cluster(cloud, cce={"gpu_driver_url": new}), AddonWriter, "write")

    run_gpu_cluster(cloud, cce={"gpu_addon_version": "2.11.1"})

    spec = cloud.cluster.addons["gpu-beta"]["spec"]
    assert (spec["version"], spec["values"]["custom"]["nvidia_driver_download_url"]) == ("2.11.1", new)


@pytest.mark.parametrize("new_cloud", ["eks"], indirect=True)
def test_new_ranges_do_not_reopen_an_eks_api_that_the_other_run_closed(cloud):
    overtake(cloud, lambda: run_gpu_cluster(cloud, eks={"public_access": False}), ControlPlane, "update")
    run_gpu_cluster(cloud, eks={"public_access_cidrs": ["203.0.113.0/24"]})
    network = cloud.cloud.client("eks").describe_cluster(name=CLUSTER)["cluster"]["resourcesVpcConfig"]
    assert network["endpointPublicAccess"] is False


@pytest.mark.parametrize("new_cloud", ["gke"], indirect=True)
def test_a_gke_cluster_that_changes_after_the_last_read_is_read_again(cloud):
    cluster = cloud.cloud.clusters.named(CLUSTER)

    def limit_the_cpus():
        cluster.body["autoscaling"] = {"resourceLimits": [{"resourceType": "cpu", "maximum": "64"}]}

    overtake(cloud, limit_the_cpus, RestClient, "call", when=lambda method, *_: method == "PUT")
    run_gpu_cluster(cloud, gke={"autoscaling_profile": "OPTIMIZE_UTILIZATION"})

    assert [write.status for write in cloud.cloud.writes] == [409, 200]
    assert cluster.body["autoscaling"].keys() == {"resourceLimits", "autoscalingProfile"}
