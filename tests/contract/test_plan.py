"""On every cloud the plan names the objects that the run then writes, no more and no fewer, and says what they cost."""

import json

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.approval import excesses
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.model import Target
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.records import assemble
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.summary import summary

from tests.contract.expectations import refusal
from tests.contract.test_replacement import CONSENT, bigger, interrupt_replacement
from tests.contract.written import Watch, planned_objects

# What makes a pool bring every other object that its cloud can give it.
FULLY_EQUIPPED = {
    "eks": {
        "instance_type": "p5.48xlarge",
        "compact_placement": True,
        "eks": {"efa": True},
        "autoscaling": {"min": 1, "max": 2},
    },
    "cce": {"zones": ["eu-de-01", "eu-de-02"], "disk": {"encrypted": True}, "tags": {"owner": "ml"}},
}
ROLLS = {
    "eks": ({"disk": {"size_gb": 120}}, {"disk": {"size_gb": 300}}, "disk.size_gb 120 -> 300"),
    "gke": ({"disk": {"size_gb": 120}}, {"disk": {"size_gb": 300}}, "disk.size_gb 120 -> 300"),
    "aks": ({"aks": {"version": "1.33.5"}}, {"aks": {"version": "1.34.3"}}, "version 1.33.5 -> 1.34.3"),
}


def on(*providers):
    return pytest.mark.parametrize("new_cloud", providers, indirect=True)


def as_plan(*results):
    return assemble(Target(name="prod"), results)


def text(*results):
    return " ".join(" ".join(summary(as_plan(*results))).split())


def planned(cloud, *pools, **options):
    cloud.forget_requests()
    result = cloud.apply(*pools, plan_only=True, preflight=True, **options)
    assert (cloud.cloud.writes, cloud.run.journal) == ([], [])
    return result


def plan_and_apply(cloud, *pools):
    """Plans with no consent, applies with the consent that the plan asks for, and compares the two."""
    result = planned(cloud, *pools)
    consent = {name.removeprefix("gpu_"): value for name, value in as_plan(result).consent_needed.items()}
    assert bool(consent) == bool(result["planned"]["refusals"])
    watch = Watch(cloud.provider, cloud.cloud)
    cloud.apply(*pools, **consent)
    assert watch.written() == planned_objects(result) != set()
    assert planned(cloud, *pools)["planned"]["changes"] == []
    return result


def change_of(result, kind="pool"):
    return next(change for change in result["planned"]["changes"] if change["kind"] == kind)


def flags_of(*results):
    return {str(flag.kind) for change in as_plan(*results).changes for flag in change.flags}


def test_a_pool_is_planned_from_creation_through_edits_and_replacement_to_removal(cloud):
    fields = FULLY_EQUIPPED.get(cloud.provider, {})
    plan_and_apply(cloud, cloud.pool("full", **fields), cloud.pool(labels={"old": "x"}))

    edited = (
        cloud.pool("full", **fields, labels={"a": "b"}),
        cloud.pool(count=3, labels={"team": "ml"}, taints=["t:NoSchedule"]),
    )
    result = plan_and_apply(cloud, *edited)
    for words in ("count 2 -> 3", "labels +team=ml, -old", "taints +t:NoSchedule", "2 to change"):
        assert words in text(result)

    cloud.nodes.gpu_pods = ["ml/llama-7"]
    result = plan_and_apply(cloud, bigger(cloud))
    assert [job["name"] for job in change_of(result)["jobs"]] == ["ml/llama-7"]
    assert (flags_of(result), as_plan(result).consent_needed) == ({"double_billing"}, {"gpu_allow_replace": "gpua"})
    assert f"instance_type {cloud.gpu_type} -> {cloud.bigger_gpu_type}" in text(result)

    result = plan_and_apply(cloud, {"name": "gpua", "state": "absent"}, {"name": "full", "state": "absent"})
    assert ("- pool gpua" in text(result), "- pool full" in text(result)) == (True, True)
    assert "to remove. To apply: -e gpu_allow_disruption=full,gpua" in text(result)


@on("eks")
def test_a_new_pool_reads_as_its_machines_and_gpus(cloud):
    result = planned(cloud, cloud.pool("infer", instance_type="g6.xlarge", sharing={"time_slicing": 4}))
    assert "+ pool infer 2 x g6.xlarge (2 L4, time-sliced x4), launch template Cost per hour" in text(result)


@on(*ROLLS)
def test_a_roll_reads_as_a_roll_and_names_its_jobs(cloud):
    before, after, words = ROLLS[cloud.provider]
    cloud.apply(cloud.pool(**before))
    cloud.nodes.gpu_pods = ["ml/llama-7"]
    today = refusal(cloud, cloud.pool(**after))
    result = plan_and_apply(cloud, cloud.pool(**after))
    assert f"~ pool gpua {words}; rolls 2 nodes" in text(result)
    assert "stops ml/llama-7 (1 GPU" in text(result)
    assert (change_of(result)["class"], flags_of(result)) == ("disruptive", set())
    assert result["planned"]["refusals"][0]["problem"] == today.problem


@on("gke")
def test_a_roll_of_idle_nodes_plans_their_cordons_and_the_time_without_gpus(cloud):
    cloud.apply(cloud.pool(count=1))
    result = plan_and_apply(cloud, cloud.pool(count=1, disk={"size_gb": 300}))
    assert (change_of(result, "Node")["name"], True) in cloud.nodes.api.cordons
    assert (flags_of(result), as_plan(result).consent_needed) == ({"gpu_gap"}, {})


@on("eks")
def test_what_an_edit_frees_or_leaves_alone_is_planned(cloud):
    scaled = {"autoscaling": {"min": 1, "max": 2}}
    cloud.apply(cloud.pool(compact_placement=True, **scaled))
    plan_and_apply(cloud, cloud.pool(compact_placement=False, **scaled))
    cloud.make_foreign_pool("legacy")
    result = plan_and_apply(cloud, {"name": "legacy", "eks": {"autoscaler_tags": True}})
    assert [change["kind"] for change in result["planned"]["changes"]] == ["autoscaler tags"]


def test_a_called_off_replacement_reads_as_that_and_needs_an_approval_of_its_own(cloud):
    interrupt_replacement(cloud)
    onwards = planned(cloud, bigger(cloud))
    assert "finishes the move" in text(onwards)
    result = plan_and_apply(cloud, cloud.pool())
    assert "~ pool gpua calls its replacement off" in text(result)
    assert "0 to replace" in text(result)
    assert excesses(as_plan(result), as_plan(onwards))


def test_the_approval_of_a_replacement_covers_what_an_interruption_leaves(cloud):
    cloud.apply(cloud.pool())
    approved = as_plan(planned(cloud, bigger(cloud)))
    assert excesses(as_plan(planned(cloud, bigger(cloud), **CONSENT)), approved) == []
    interrupt_replacement(cloud)
    assert excesses(as_plan(planned(cloud, bigger(cloud), **CONSENT)), approved) == []


@on("gke", "cce")
def test_a_plan_holds_no_script(cloud):
    script = "echo marker-secret"
    options = {"gke": {"metadata": {"startup-script": script}}, "cce": {"pre_install": script}}[cloud.provider]
    result = planned(cloud, cloud.pool(**{cloud.provider: options}))
    assert "marker-secret" not in json.dumps([result["planned"], result["diff"]])


def test_only_a_complete_list_warns_of_our_pools_that_it_lacks(cloud):
    cloud.make_foreign_pool("legacy")
    cloud.apply(cloud.pool(), cloud.pool("batch"))

    def warnings(**options):
        result = cloud.apply(cloud.pool(), **options)
        assert [pool["name"] for pool in result["unlisted_pools"]] == ["batch"]
        return [warning for warning in cloud.run.warnings if "not listed" in warning], result

    assert warnings()[0] == []
    (warning,), result = warnings(complete=True, plan_only=True)
    assert "another inventory's" in warning
    assert "! pool batch made by this collection, not in the inventory: 2 " in text(result)
    advised = cloud.apply(cloud.pool(), warning.rpartition("gpu_pools: ")[2], complete=True)
    assert ([step["action"] for step in advised["plan"]], advised["unlisted_pools"]) == (["delete"], [])
