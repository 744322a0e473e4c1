"""What is AKS's own in a pool. The contract suite has the rest."""

import re

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.taints import parse_taints, untolerated
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.aks.agent_pool import agent_pool_name, identify
from ansible_collections.gpuready.k8s.plugins.module_utils._stack.facts import Facts
from hypothesis import given
from hypothesis import strategies as st

from tests.contract.expectations import assert_settled, failure, refusal
from tests.unit.stack.builders import desired_stack, request_of

SPOT_TAINT = "kubernetes.azure.com/scalesetpriority=spot:NoSchedule"
A100 = "Standard_NC24ads_A100_v4"
RESERVATION = "/subscriptions/0/resourceGroups/r/providers/Microsoft.Compute/capacityReservationGroups/held"


@given(st.from_regex(r"[A-Za-z0-9][-A-Za-z0-9_.]{0,62}", fullmatch=True), st.integers(0, 200))
def test_every_name_has_one_that_aks_takes_and_that_leads_back(name, generation):
    provider_name = agent_pool_name(name, generation)
    assert re.fullmatch(r"[a-z][a-z0-9]{0,11}", provider_name)
    assert identify(provider_name, name) == (name, generation)


def test_the_names_are_a_stored_format():
    cases = [("train", 0), ("train", 2), ("gpu-serve", 0), ("gpu-serve", 1)]
    assert [agent_pool_name(*case) for case in cases] == ["train", "trainr2", "gpuservec51a", "gpuserc51ar1"]


def test_long_names_that_differ_late_stay_apart_and_survive_a_replacement(aks):
    pools = [aks.pool("training-pool-east"), aks.pool("training-pool-west")]
    east, west = aks.apply(*pools)["pools"]
    assert east["provider_names"] != west["provider_names"]

    pools[0]["instance_type"] = aks.bigger_gpu_type
    successor, _ = aks.apply(*pools, allow_replace=["training-pool-east"])["pools"]
    assert successor["name"] == "training-pool-east"
    assert aks.resources() == sorted(["system", *successor["provider_names"], *west["provider_names"]])
    assert_settled(aks, *pools)


def test_a_copied_marker_does_not_make_a_pool_ours_to_delete(aks):
    aks.make_foreign_pool("clone", nodeLabels={"gpuready/pool": "gpua"})
    assert_settled(aks, {"name": "gpua", "state": "absent"})


@pytest.mark.parametrize("taints", [["a:NoSchedule"], ["a:NoSchedule", SPOT_TAINT]])
def test_the_spot_taint_is_reported_kept_and_never_a_difference(aks, taints):
    pool = aks.pool(spot=True, taints=taints, aks={"spot_max_price": "0.5", "eviction_policy": "deallocate"})
    assert aks.apply(pool, check=True)["pools"][0]["taints"] == ["a:NoSchedule", SPOT_TAINT]
    aks.apply(pool)
    assert_settled(aks, pool)
    assert (aks.held()["spotMaxPrice"], aks.held()["scaleSetEvictionPolicy"]) == (0.5, "Deallocate")

    aks.apply({"name": "gpua", "taints": [], "labels": {}})
    assert aks.held()["nodeTaints"] == [SPOT_TAINT]


def test_a_spot_pool_can_be_replaced_by_a_regular_one_and_back(aks):
    aks.apply(aks.pool(spot=True))
    assert aks.apply(aks.pool(spot=False), allow_replace=["gpua"])["pools"][0]["taints"] == []
    assert aks.apply(aks.pool(spot=True), allow_replace=["gpua"])["pools"][0]["taints"] == [SPOT_TAINT]


@pytest.mark.parametrize(
    ("driver", "profile", "supplied"),
    [
        (None, {"driver": "Install", "nvidia": {"managementMode": "Unmanaged"}}, ["driver", "toolkit"]),
        ("None", {"driver": "None"}, []),
        (False, {"driver": "None"}, []),
        (
            "managed",
            {"driver": "Install", "nvidia": {"managementMode": "Managed"}},
            ["device_plugin", "driver", "toolkit"],
        ),
    ],
)
def test_the_choice_of_driver_says_who_supplies_what(aks, driver, profile, supplied):
    pool = aks.pool(aks={"gpu_driver": driver})
    (result,) = aks.apply(pool)["pools"]
    assert aks.held()["gpuProfile"] == profile
    assert sorted(layer for layer, is_there in result["preinstalled"].items() if is_there) == supplied
    assert_settled(aks, pool)


@pytest.mark.parametrize(("driver", "places"), [("install", 2), ("none", 2), ("managed", 0)])
def test_the_stack_tolerates_the_spot_taint_and_the_pools_own_before_the_pool_exists(aks, driver, places):
    pools = aks.apply(aks.pool(spot=True, taints="a:NoSchedule", aks={"gpu_driver": driver}), check=True)["pools"]
    blueprint = desired_stack(request_of({"pools": pools}), Facts())
    holders = [each["spec"]["template"]["spec"] for each in blueprint.objects if each["kind"] == "DaemonSet"]
    if driver == "none":
        assert holders == []
        values = blueprint.operator.values
        holders = [values["daemonsets"], values["node-feature-discovery"]["worker"]]
    taints = parse_taints(["a:NoSchedule", SPOT_TAINT], "taints")
    assert [untolerated(taints, each["tolerations"]) for each in holders] == [[]] * places


def test_a_default_that_the_server_fills_in_is_no_difference(aks):
    aks.make_foreign_pool("gpua")
    assert aks.held()["gpuProfile"] == {"driver": "Install"}
    assert_settled(aks, {"name": "gpua", "instance_type": aks.gpu_type.lower(), "aks": {"gpu_driver": None}})
    assert "aks.gpu_driver" in str(refusal(aks, {"name": "gpua", "aks": {"gpu_driver": "none"}}))


@pytest.mark.parametrize(
    ("size", "mig", "profile"), [(A100, "1g.10gb", "MIG1g"), ("Standard_ND96asr_v4", "2g.10gb", "MIG2g")]
)
def test_aks_sets_mig_with_its_own_driver_and_only_on_a_new_pool(aks, size, mig, profile):
    pool = aks.pool(instance_type=size, sharing={"mig": mig})
    (result,) = aks.apply(pool)["pools"]
    assert (aks.held()["gpuInstanceProfile"], result["details"]["mig_by_provider"]) == (profile, True)
    assert "nvidia.com/mig.config" not in aks.held()["nodeLabels"]
    assert_settled(aks, pool)

    whole = pool | {"sharing": {}}
    assert "allow_replace" in str(refusal(aks, whole, allow_disruption=True))
    aks.apply(whole, allow_replace=["gpua"])
    assert "gpuInstanceProfile" not in aks.held("gpuar1")


def test_with_no_driver_of_aks_mig_is_a_label_for_the_operator(aks):
    aks.apply(aks.pool(instance_type=A100, sharing={"mig": "1g.20gb"}, aks={"gpu_driver": "none"}))
    assert aks.held()["nodeLabels"]["nvidia.com/mig.config"] == "all-1g.20gb"
    assert "gpuInstanceProfile" not in aks.held()


def test_amd_gpus_do_not_count_and_unknown_ones_must_be_named(aks):
    unknown = aks.pool(instance_type="Standard_ND128isr_NDR_GB200_v6")
    assert "gpu: {model: MODEL, count: 4}" in str(refusal(aks, unknown))
    amd = aks.pool("amd", instance_type="Standard_ND96isr_MI300X_v5")
    gpu = {"model": "GB200", "count": 4}
    assert [pool["gpu"] for pool in aks.apply(amd, unknown | {"gpu": gpu})["pools"]] == [None, gpu]
    assert_settled(aks, unknown)
    assert "gets no GPU stack" in aks.run.warnings[0]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"instance_type": "Standard_ND96isr_H100_v5"}, "does not offer to this subscription"),
        ({"instance_type": "Standard_NC4as_T4"}, "Did you mean 'Standard_NC4as_T4_v3'"),
        ({"instance_type": [A100, "Standard_ND96asr_v4"]}, "several sizes"),
        ({"instance_type": A100, "zones": [1, 2]}, "Use some of: 1, 3"),
        ({"instance_type": A100, "sharing": {"mig": "1g.20gb"}}, "AKS cannot set"),
        ({"sharing": {"mig": "1g.10gb"}}, "has no MIG"),
        ({"instance_type": "Standard_D4s_v5", "aks": {"gpu_driver": "none"}}, "only for a pool with NVIDIA GPUs"),
        ({"instance_type": "Standard_D4s_v5", "gpu": {"model": "T4", "count": 1}}, "has no NVIDIA GPUs"),
        ({"sharing": {"time_slicing": 2}, "aks": {"gpu_driver": "managed"}}, "allows no time_slicing"),
        ({"aks": {"spot_max_price": 1}}, "only for a pool with spot machines"),
        ({"spot": True, "aks": {"spot_max_price": 0.000001}}, "5 decimals"),
        ({"spot": True, "aks": {"mode": "system"}}, "no spot machines"),
        ({"aks": {"version": "1.35"}}, "ahead of the control plane"),
        ({"aks": {"subnet": "default"}}, "whole resource id"),
        ({"labels": {"kubernetes.azure.com/x": "y"}}, "reserved"),
        ({"tags": {"a/b": "c"}}, "Azure refuses"),
        ({"compact_placement": True}, "not offered by AKS"),
    ],
)
def test_bad_input_is_refused_before_any_write(aks, fields, said):
    assert said in str(refusal(aks, aks.pool("good"), aks.pool(**fields)))


def test_scaling_and_upgrading_are_separate_writes_and_a_downgrade_is_refused(aks):
    aks.apply(aks.pool(aks={"version": "1.33"}))
    aks.forget_requests()
    aks.apply(aks.pool(count=3, aks={"version": "1.34"}), allow_disruption=True)
    assert [(body["count"], body["orchestratorVersion"]) for body in aks.sent()] == [(3, "1.33"), (3, "1.34.3")]
    assert "downgrade" in str(refusal(aks, aks.pool(count=3, aks={"version": "1.33"}), allow_disruption=True))


def test_settings_that_have_no_field_survive_an_update_and_a_replacement(aks):
    aks.make_foreign_pool("gpua", kubeletConfig={"cpuManagerPolicy": "static"}, enableEncryptionAtHost=True)
    aks.apply({"name": "gpua", "labels": {"team": "research"}})
    aks.apply({"name": "gpua", "instance_type": aks.bigger_gpu_type}, allow_replace=["gpua"])
    kept = [(body["kubeletConfig"], body["enableEncryptionAtHost"], body["count"]) for body in aks.sent()]
    assert kept == [({"cpuManagerPolicy": "static"}, True, 2)] * 2


def test_a_size_that_the_autoscaler_sets_during_a_write_survives(aks, monkeypatch):
    aks.make_foreign_pool("gpua")
    put = aks.cloud.agent_pools.put

    def put_after_the_autoscaler(*arguments):
        if aks.held()["count"] == 2:
            aks.autoscale("gpua", 4)
        return put(*arguments)

    monkeypatch.setattr(aks.cloud.agent_pools, "put", put_after_the_autoscaler)
    (pool,) = aks.apply({"name": "gpua", "labels": {"team": "research"}})["pools"]
    assert (pool["count"], pool["labels"]["team"]) == (4, "research")
    assert [write.status for write in aks.cloud.writes] == [412, 200]


def test_a_growth_that_failed_is_tried_again_and_needs_no_replacement(aks):
    aks.apply(aks.pool())
    aks.cloud.fail_next_operation("quota")
    assert failure(aks, aks.pool(count=4)).kind == "quota"
    assert aks.live()["status"] == "degraded"

    (step,) = aks.apply(aks.pool(count=4))["plan"]
    assert (step["action"], step["class"], aks.cluster.pools["gpua"].machines) == ("update", "in_place", 4)


def test_a_label_that_azure_shows_after_its_write_failed_is_written_again(aks):
    aks.apply(aks.pool())
    labelled = aks.pool(labels={"team": "ml"})
    aks.cloud.fail_next_operation("join")
    failure(aks, labelled)
    assert (aks.held()["provisioningState"], aks.held()["nodeLabels"]["team"]) == ("Failed", "ml")

    assert aks.apply(labelled)["pools"][0]["status"] == "active"
    assert_settled(aks, labelled)


def test_a_shrink_that_failed_is_not_finished_under_jobs_without_new_consent(aks):
    aks.apply(aks.pool(count=4))
    aks.cloud.fail_next_operation("eviction")
    failure(aks, aks.pool(count=1))
    aks.nodes.gpu_pods = ["ml/job"]

    error = refusal(aks, aks.pool(count=1))
    assert (error.kind, "failed operation" in str(error), "ml/job" in str(error)) == ("consent", True, True)
    aks.apply(aks.pool(count=1), allow_disruption=True)
    assert aks.cluster.pools["gpua"].machines == 1


@pytest.mark.parametrize("then", [{"count": 0}, {}, {"state": "absent"}])
def test_a_pool_that_failed_to_shrink_to_zero_still_has_jobs(aks, then):
    aks.apply(aks.pool(count=2))
    aks.cloud.fail_next_operation("eviction")
    failure(aks, aks.pool(count=0))
    aks.nodes.gpu_pods = ["ml/job"]

    assert refusal(aks, {"name": "gpua", **then}).kind == "consent"
    assert aks.cluster.pools["gpua"].machines == 2


@pytest.mark.parametrize(("bounds", "size"), [({"min": 5, "max": 8}, 5), ({"min": 1, "max": 2}, 2)])
def test_a_resize_that_fails_leaves_the_autoscaler_on_and_the_machines_as_they_are(aks, bounds, size):
    aks.apply(aks.pool(autoscaling={"min": 1, "max": 4}))
    aks.autoscale("gpua", 3)
    aks.cloud.fail_next_operation("quota")

    assert failure(aks, aks.pool(autoscaling=bounds)).kind == "quota"

    assert (aks.live()["autoscaling"], aks.live()["status"]) == ({"min": 1, "max": 4}, "active")
    assert aks.cluster.pools["gpua"].machines == 3
    (pool,) = aks.apply(aks.pool(autoscaling=bounds))["pools"]
    assert (pool["autoscaling"], pool["count"]) == (bounds, size)


def test_an_autoscaler_that_cannot_be_turned_on_again_is_named_beside_the_first_cause(aks):
    aks.apply(aks.pool(autoscaling={"min": 1, "max": 4}))
    aks.cloud.fail_next_operation("quota")
    aks.cloud.faults.inject("denied", skip=1, writes_only=True)
    assert failure(aks, aks.pool(autoscaling={"min": 5, "max": 8})).kind == "quota"
    assert "may be off" in aks.run.warnings[0]
    assert aks.apply(aks.pool(autoscaling={"min": 5, "max": 8}))["pools"][0]["autoscaling"] == {"min": 5, "max": 8}


@pytest.mark.parametrize("change", [{"state": "absent"}, {"aks": {"mode": "User"}}])
def test_the_last_system_pool_goes_only_after_another_has_come(aks, change):
    old = {"name": "system", **change}
    assert "no System pool" in str(refusal(aks, aks.pool(), old))
    aks.apply(old, aks.pool("core", instance_type=aks.cpu_type, aks={"mode": "System"}))
    assert [name for name in aks.resources() if aks.held(name)["mode"] == "System"] == ["core"]


def test_a_failed_upgrade_is_reported_and_not_resumed_unasked(aks):
    aks.apply(aks.pool(aks={"version": "1.33"}))
    aks.cloud.fail_next_operation("eviction")
    assert failure(aks, aks.pool(aks={"version": "1.34"}), allow_disruption=True).kind == "eviction"
    assert refusal(aks, aks.pool()).kind == "eviction"
    aks.nodes.gpu_pods = ["ml/job"]
    assert refusal(aks, aks.pool(aks={"version": "1.34"})).kind == "consent"
    assert "would resume it" in str(refusal(aks, aks.pool(labels={"team": "ml"})))
    assert aks.apply(aks.pool(aks={"version": "1.34"}), allow_disruption=True)["pools"][0]["status"] == "active"


def test_a_reservation_with_no_room_for_both_leaves_the_old_pool_untouched(aks):
    aks.cloud.agent_pools.reservations[RESERVATION] = 3
    aks.apply(aks.pool(reservation=RESERVATION))
    before = dict(aks.held())
    assert failure(aks, aks.pool(disk={"size_gb": 512}), allow_replace=["gpua"]).kind == "capacity"
    assert (aks.held(), aks.nodes.events) == (before, [])


def test_without_the_right_to_read_operations_the_pool_tells(aks):
    aks.cloud.faults.inject("denied", "locations/operations/read", times=1000)
    aks.cloud.fail_next_operation("quota")
    assert failure(aks, aks.pool(), aks.pool("other")).kind == "quota"
    assert aks.live("other")["status"] == "active"


def test_a_copy_with_both_markers_is_not_ours_but_a_pool_that_lost_its_label_is(aks):
    tags = {"gpuready-created-for": "prod"}
    aks.make_foreign_pool("clone", nodeLabels={"gpuready/pool": "gpua"}, tags=tags)
    aks.make_foreign_pool("bare", tags=tags)
    assert (aks.live("clone")["adopted"], aks.live("bare")["adopted"]) == (True, False)


def test_growth_by_the_autoscaler_after_planning_is_not_undone(aks):
    aks.apply(aks.pool(autoscaling={"min": 0, "max": 8}))
    aks.autoscale("gpua", 6)
    aks.nodes.gpu_pods_on = lambda pool: aks.autoscale("gpua", 8) or []
    assert "grew to 8" in str(failure(aks, aks.pool(autoscaling={"min": 0, "max": 4})))
    assert aks.live()["count"] == 8
