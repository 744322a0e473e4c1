"""Pools as real clusters have them: in subnets, evicted, stopped, tagged, or on an old patch."""

import json
from contextlib import nullcontext

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import InputError
from ansible_collections.gpuready.k8s.plugins.module_utils._stack.facts import Facts

from tests.contract.expectations import assert_settled, failure, refusal
from tests.sandbox.azure.clusters import MANAGED_GPU_TAG, AgentPool
from tests.sandbox.upstream import UPSTREAM
from tests.unit.aks.networks import NODES, OTHER_NODES, OTHER_PODS, PODS
from tests.unit.stack.builders import desired_stack, request_of

REPLACE = {"allow_replace": ["gpua"]}
V100, A10 = "Standard_NC6s_v3", "Standard_NV36ads_A10_v5"


def recorded(aks, file):
    """Put the pools of a real reply into the stand-in."""
    path = UPSTREAM / "recorded" / f"aks-{file}.json"
    if not path.exists():
        pytest.skip("../shared/upstream has no recorded replies")
    reply = json.loads(path.read_text())
    pools = reply.get("value", [reply])
    for each in pools:
        pool = aks.cluster.pools[each["name"]] = AgentPool(each["name"], each["properties"])
        pool.machines = pool.wanted
    return pools[-1]["name"]


@pytest.mark.parametrize(
    ("file", "size", "count", "status", "version"),
    [
        ("agent-pool-gpu", V100, 1, "active", "1.30"),
        ("agent-pool-spot", "Standard_D4plds_v5", 1, "active", "1.32"),
        ("agent-pool-virtual-machines", "Standard_D4s_v3", 1, "active", "1.35"),
        ("agent-pools-one-stopped", "Standard_D8plds_v5", 0, "stopped", "1.32"),
    ],
)
def test_a_recorded_pool_is_read_and_adopted_and_takes_a_label(aks, file, size, count, status, version):
    name = recorded(aks, file)
    live, spec = aks.live(name), aks.spec(name)
    assert (live["instance_type"], live["count"], live["status"]) == (size, count, status)
    assert spec["aks"]["version"] == version
    assert_settled(aks, *aks.info()["specs"])

    before = dict(aks.held(name))
    aks.apply(spec | {"labels": {"team": "ml"}})
    assert {key for key, value in before.items() if value and aks.held(name).get(key) != value} <= {
        "eTag",
        "nodeLabels",
    }


@pytest.mark.parametrize("file", ["agent-pool-virtual-machines", "agent-pools-one-stopped"])
def test_a_recorded_pool_with_no_count_is_not_taken_for_empty(aks, file):
    name = recorded(aks, file)
    aks.nodes.gpu_pods = ["ml/job"]
    assert refusal(aks, {"name": name, "state": "absent"}).kind == "consent"
    assert "az aks nodepool" in str(refusal(aks, {"name": name, "count": 2}))


def test_the_recorded_gpu_pool_moves_to_a_size_with_less_local_disk(aks):
    name = recorded(aks, "agent-pool-gpu")
    aks.apply({"name": name, "instance_type": aks.gpu_type, "aks": {"version": "1.34"}}, allow_replace=[name])
    assert aks.held(f"{name}r1")["osDiskSizeGB"] == 176


@pytest.mark.slow
@pytest.mark.parametrize(
    ("disk", "sent"),
    [
        ({}, {}),
        ({"osDiskType": "Managed"}, {}),
        ({"osDiskType": "Managed", "osDiskSizeGB": 700}, {"osDiskType": "Managed", "osDiskSizeGB": 700}),
    ],
)
def test_a_successor_of_another_size_gets_only_a_disk_that_was_chosen(aks, disk, sent):
    aks.make_foreign_pool("gpua", vmSize=V100, **disk)
    aks.apply({"name": "gpua", "instance_type": aks.gpu_type}, **REPLACE)
    assert {key: value for key, value in aks.sent()[0].items() if key.startswith("osDisk")} == sent


def test_a_successor_of_the_same_size_keeps_its_disk_and_its_minor_version(aks):
    aks.make_foreign_pool("gpua", osDiskSizeGB=100, orchestratorVersion="1.33")
    aks.held()["currentOrchestratorVersion"] = "1.33.1"  # which AKS no longer offers
    aks.apply({"name": "gpua", "spot": True}, **REPLACE)
    assert (aks.held("gpuar1")["osDiskSizeGB"], aks.sent()[0]["orchestratorVersion"]) == (100, "1.33")


def test_a_disk_that_outgrows_the_local_storage_becomes_a_managed_one(aks):
    aks.apply(aks.pool())
    (step,) = aks.apply(aks.pool(disk={"size_gb": 512}), **REPLACE)["plan"]
    assert (step["left_behind"], aks.held("gpuar1")["osDiskType"]) == (["disk.type Ephemeral"], "Managed")


def test_a_pool_of_virtual_machines_has_its_gpus_and_a_stopped_one_is_named(aks):
    aks.make_unsized_pool("gpua", "VirtualMachines")
    aks.make_unsized_pool("night", "stopped")
    assert (aks.live()["gpu"], aks.live()["count"]) == ({"model": "T4", "count": 1}, 2)
    assert_settled(aks, {"name": "gpua", "count": 2}, {"name": "night"})
    assert [("night" in warning, "stopped" in warning) for warning in aks.run.warnings] == [(True, True)]


@pytest.mark.parametrize("mode", [pytest.param("DynamicIndividual", marks=pytest.mark.slow), "StaticBlock"])
def test_new_pools_follow_the_system_pools_subnets_and_are_created_in_turn(aks, mode):
    aks.cluster = aks.cloud.seed_cluster("cni", vnetSubnetID=NODES, podSubnetID=PODS, podIPAllocationMode=mode)
    pools = [aks.pool(), aks.pool("gpub"), aks.pool("gpuc", aks={"subnet": OTHER_NODES, "pod_subnet": OTHER_PODS})]
    aks.apply(*pools, cluster="cni")
    assert [(body["vnetSubnetID"], body["podSubnetID"], body["podIPAllocationMode"]) for body in aks.sent()] == [
        (NODES, PODS, mode),
        (NODES, PODS, mode),
        (OTHER_NODES, OTHER_PODS, mode),
    ]
    assert not aks.apply(*pools, cluster="cni")["changed"]

    aks.apply({"name": "gpuc", "spot": True}, cluster="cni", allow_replace=["gpuc"])
    assert aks.held("gpucr1")["podSubnetID"] == OTHER_PODS


def test_a_pool_that_was_evicted_below_its_minimum_is_left_to_the_autoscaler(aks):
    pool = aks.pool(spot=True, autoscaling={"min": 2, "max": 4})
    aks.apply(pool)
    aks.autoscale("gpua", 0)
    assert_settled(aks, pool)
    aks.apply(pool | {"labels": {"team": "ml"}})
    assert [(body["count"], body["enableAutoScaling"]) for body in aks.sent()] == [(0, True)]
    assert aks.apply(pool | {"autoscaling": {"min": 3, "max": 4}})["pools"][0]["count"] == 3


@pytest.mark.slow
def test_the_system_of_a_windows_pool_is_changed_by_a_successor(aks):
    aks.make_foreign_pool("gpua", osType="Windows", osSKU="Windows2022", vmSize=aks.cpu_type)
    pool = {"name": "gpua", "aks": {"os_sku": "Windows2025"}}
    assert "allow_replace" in str(refusal(aks, pool, allow_disruption=True))
    aks.apply(pool, **REPLACE)
    assert_settled(aks, pool)


def test_the_tag_for_managed_gpus_is_read_as_managed_and_kept(aks):
    aks.make_foreign_pool("gpua", tags={MANAGED_GPU_TAG: "true"})
    assert (aks.spec()["aks"]["gpu_driver"], aks.live()["preinstalled"]["device_plugin"]) == ("managed", True)
    assert_settled(aks, aks.spec())
    # The first release printed this for such a pool.
    earlier = {"name": "gpua", "aks": {"gpu_driver": "install"}, "tags": {MANAGED_GPU_TAG: "true"}}
    assert_settled(aks, earlier)

    aks.apply({"name": "gpua", "tags": {"team": "ml"}})
    assert aks.held()["tags"] == {MANAGED_GPU_TAG: "true", "team": "ml"}
    bigger = earlier | {"instance_type": aks.bigger_gpu_type, "tags": {}}
    assert aks.apply(bigger, **REPLACE)["pools"][0]["preinstalled"]["device_plugin"]
    assert_settled(aks, bigger)

    aks.apply({"name": "gpua", "count": 0})
    aks.apply({"name": "gpua", "aks": {"gpu_driver": "none"}}, **REPLACE)
    assert MANAGED_GPU_TAG not in aks.held("gpuar2")["tags"]


def test_the_driver_alone_is_asked_for_whatever_the_default_is(aks):
    aks.cloud.agent_pools.default_management_mode = "Managed"
    assert not aks.apply(aks.pool())["pools"][0]["preinstalled"]["device_plugin"]


def test_whether_managed_gpus_can_autoscale_is_for_aks_to_say(aks):
    error = failure(aks, aks.pool(autoscaling={"min": 0, "max": 2}, aks={"gpu_driver": "managed"}))
    assert (error.kind, "preview" in aks.run.warnings[0]) == ("refused", True)


@pytest.mark.slow
@pytest.mark.parametrize("size", [A10, "Standard_NC144ds_xl_RTXPRO6000BSE_v6"])
@pytest.mark.parametrize(
    ("driver", "values", "is_refused"),
    [("none", {}, True), ("none", {"driver": {"repository": "registry.example/grid"}}, False), ("install", {}, False)],
)
def test_a_size_that_needs_a_grid_driver_does_not_get_the_operators_usual_one(aks, size, driver, values, is_refused):
    pools = aks.apply(aks.pool(instance_type=size, aks={"gpu_driver": driver}), check=True)["pools"]
    with pytest.raises(InputError, match="GRID") if is_refused else nullcontext():
        desired_stack(request_of({"pools": pools, "operator_values": values}), Facts())


@pytest.mark.slow
def test_a_stuck_growth_is_waited_for_without_the_right_to_abort_it(aks):
    aks.apply(aks.pool(count=3))
    aks.make_stuck("gpua")
    aks.cloud.faults.inject("denied", "managedClusters/agentPools/abort/action", times=1000)
    aks.cloud.timeline.after(300, lambda: aks.held().update(provisioningState="Failed"))
    assert aks.apply(aks.pool(count=2))["pools"][0]["count"] == 2
    assert "abort" in aks.run.warnings[0]


def test_an_upgrade_is_never_aborted_for_a_shrink(aks):
    aks.apply(aks.pool(count=3))
    aks.held()["provisioningState"] = "Upgrading"
    assert refusal(aks, aks.pool(count=2), wait_timeout=60).kind == "timeout"


def test_a_cloud_with_an_older_api_is_told_how_to_ask_for_it(aks):
    aks.cloud.api_versions["Microsoft.ContainerService"] = "2025-10-01"
    assert "aks_api_version" in str(refusal(aks, aks.pool()))
    aks.apply(aks.pool(), aks_api_version="2025-10-01")
    assert aks.held()["gpuProfile"] == {"driver": "Install"}


def test_a_new_system_comes_with_a_successor_where_allow_replace_names_the_pool(aks):
    aks.apply(aks.pool(), aks.pool("other"))
    aks.nodes.gpu_pods = ["ml/train"]
    pool, other = (aks.pool(name, aks={"os_sku": "AzureLinux"}) for name in ("gpua", "other"))
    assert "allow_disruption" in str(refusal(aks, other, **REPLACE))

    (step,) = aks.apply(pool, **REPLACE)["plan"]
    assert (step["action"], step["changes"][0]["class"]) == ("replace", "replace")
    assert (aks.resources(), aks.held("gpuar1")["osSKU"]) == (["gpuar1", "other", "system"], "AzureLinux")
    assert_settled(aks, pool)
