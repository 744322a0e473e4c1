"""What a repair decides to do, and what it refuses before its first write."""

import pytest
from ansible.parsing.splitter import parse_kv
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import (
    CheckFailedError,
    ConflictError,
    ConsentError,
    ForbiddenError,
    GpuReadyError,
    InputError,
    NotFoundError,
    NotReadyError,
)
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.approval import excesses
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.records import read_plan
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.summary import summary
from ansible_collections.gpuready.k8s.plugins.module_utils._repair.signs import least_step, signs_in_reason
from ansible_collections.gpuready.k8s.plugins.plugin_utils._steps.repair import whole_reason

from tests.contract.sweep import Killed
from tests.unit.repair.support import RECORD, cluster_of


@pytest.fixture
def cluster():
    return cluster_of()


def assert_refused(cluster, kind, words, *nodes, **options):
    before = list(cluster.writes), list(cluster.cloud.calls)
    with pytest.raises(kind, match=words):
        cluster.repair(*nodes, **options)
    assert (cluster.writes, cluster.cloud.calls) == before


def plan(cluster, *nodes, **options):
    return read_plan(cluster.repair(*nodes, plan_only=True, **options)["planned"])


def alarm(cluster, name, message):
    cluster.nodes[name]["status"]["conditions"].append({"type": "GpuXid", "status": "True", "message": message})


@pytest.mark.parametrize(
    ("reason", "step"),
    [
        *((text, "reboot") for text in ("Xid 79", "xid=48", "XID119", "Xid 13, 79", "Xid 79, 74 times a day")),
        ("NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus.", "reboot"),
        ("It has fallen off the bus", "reboot"),
        ("Xid 79 and 74", "replace"),
        *((text, "") for text in ("Xid 13", "Xid 63", "Xid 7900", "slow", "ticket 79", "")),
    ],
)
def test_a_reason_counts_by_nvidias_catalogue(reason, step):
    assert least_step(signs_in_reason(reason)) == step


@pytest.mark.parametrize(
    ("argument", "whole"),
    [
        ("gpu_repair_reason=Xid 79", "Xid 79"),
        ("gpu_repair_nodes=a gpu_repair_reason=Xid 79, pid=1 gpu_repair_max=2", "Xid 79, pid=1"),
        ('gpu_repair_reason="Xid 79"', "Xid 79"),
    ],
)
def test_a_reason_with_spaces_survives_the_command_line(argument, whole):
    assert whole_reason(parse_kv(argument)["gpu_repair_reason"], [argument, "@vars.yml"]) == whole


def test_a_sound_node_is_left_alone(cluster):
    result = cluster.repair("a", reason="Xid 13")
    assert (result["changed"], result["nodes"][0]["state"], cluster.writes) == (False, "unchanged", [])
    assert "gpu_repair_action=reboot" in cluster.run.warnings[0]


def test_an_untested_node_does_not_pass_for_sound(cluster):
    cluster.untestable.add("a")
    assert_refused(cluster, CheckFailedError, "health did not run", "a")


def test_a_fault_of_the_stack_gets_the_doctors_fix_and_no_reboot(cluster):
    cluster.nodes["a"]["status"]["allocatable"]["nvidia.com/gpu"] = "0"
    assert_refused(cluster, NotReadyError, "not its machine's", "a")


@pytest.mark.parametrize(("message", "calls"), [("Xid=79", [("reboot", "a")]), ("NvidiaXID63Error", [])])
def test_a_health_agents_condition_is_evidence(cluster, message, calls):
    alarm(cluster, "a", message)
    cluster.repair("a")
    assert cluster.cloud.calls == calls


def test_with_no_node_named_it_lists_and_writes_nothing():
    cluster = cluster_of("abcde")
    cluster.faults = {"a": ("remap_pending", False), "b": ("remap_failed", True)}
    alarm(cluster, "c", "Xid=79")
    result = cluster.repair()
    assert {node["name"]: node["action"] for node in result["nodes"]} == {"a": "reboot", "b": "replace", "c": "reboot"}
    assert (result["msg"], cluster.writes) == ("To be repaired: 3 of 5 GPU nodes. Nothing was changed.", [])


def test_bad_input_is_refused(cluster):
    assert_refused(cluster, NotFoundError, "no node aa", "aa")
    assert_refused(cluster, InputError, "no node can be called", "a b")
    assert_refused(cluster, InputError, "no node is named", action="reboot")
    assert_refused(cluster, InputError, "gpu_repair_max", "a", max_nodes=0)
    assert_refused(cluster, InputError, "cudda", "a", checks=["cudda"])


def test_a_job_needs_consent_for_its_own_pool(cluster):
    cluster.add_job("a")
    words = "ml/llama.*gpu_allow_disruption=other,train"
    assert_refused(cluster, ConsentError, words, "a", reason="Xid 79", allow_disruption="other")
    cluster.faults["a"] = ("remap_pending", False)
    assert_refused(cluster, ConsentError, "ml/llama", "a")


@pytest.mark.parametrize("action", ["auto", "drain", "reboot", "replace"])
@pytest.mark.parametrize("source", ["health", "doctor"])
def test_it_refuses_when_most_of_a_pool_fails_alike(cluster, action, source):
    for name in "ab":
        cluster.faults.update({name: ("fabric", False)}) if source == "health" else alarm(cluster, name, "Xid=79")
    assert_refused(cluster, ConflictError, "2 of 3 .*nodes of pool 'train' have", "a", action=action, max_nodes=3)
    assert [node["action"] for node in cluster.repair()["nodes"]] == [None, None]
    assert cluster.repair("a", action=action, force=True)["changed"]


@pytest.mark.parametrize(
    ("names", "codes"), [("a", ["fabric"]), ("abcd", ["fabric"] * 2), ("ab", ["fabric", "no_report"])]
)
def test_a_lone_node_half_a_pool_and_unlike_faults_are_repaired(names, codes):
    cluster = cluster_of(names)
    cluster.faults = {name: (code, False) for name, code in zip(names, codes, strict=False)}
    assert cluster.repair("a")["nodes"][0]["state"] == "in_service"


def test_the_cap_counts_earlier_runs(cluster):
    assert_refused(cluster, ConflictError, "gpu_repair_max is 1", "a", "b", action="reboot")
    cluster.repair("a", action="drain")
    assert_refused(cluster, ConflictError, "out already is a", "b", action="reboot")
    assert_refused(
        cluster, ConflictError, "out_of_service is 1", "b", action="drain", max_nodes=2, max_out_of_service=1
    )
    cluster.repair("a", "b", action="reboot", max_nodes=2)
    assert cluster.is_whole()


def test_the_cap_counts_a_machine_that_has_not_come(cluster):
    cluster.cloud.has_stock = False
    with pytest.raises(GpuReadyError, match=r"waiting for a new node.*may have no such machine"):
        cluster.repair("a", action="replace")
    assert_refused(cluster, ConflictError, "out already is a", "b", action="reboot")
    assert [(node["name"], node["state"]) for node in cluster.repair()["nodes"]] == [("a", "out_of_service")]
    assert cluster.repair("a", action="return")["nodes"][0]["state"] == "given_up"
    assert cluster.is_whole()


def test_what_cannot_be_done_is_refused_before_the_drain(cluster, tmp_path):
    (tmp_path / "file").touch()
    assert_refused(cluster, GpuReadyError, "Cannot write", "a", action="reboot", report_dir=str(tmp_path / "file"))
    cluster.cloud.refusals["reboot"] = "It has no such call."
    assert_refused(cluster, InputError, "no such call. Else use the action replace", "a", action="reboot")
    assert_refused(cluster, InputError, "no machine of a cloud's", "a", action="replace", means=lambda run: None)
    cluster.forbidden.add("configmaps")
    assert_refused(cluster, ForbiddenError, "configmaps", "a", action="replace")


@pytest.mark.parametrize("record", ['{"purpose": "firmware"}', '{"gpus": 4}'])
def test_a_node_in_other_maintenance_is_refused(cluster, record):
    cluster.nodes["a"]["metadata"]["annotations"] = {RECORD: record}
    cluster.nodes["a"]["spec"] |= {"unschedulable": True, "taints": [{"key": RECORD, "effect": "NoSchedule"}]}
    for action in ("reboot", "return"):
        assert_refused(cluster, ConflictError, "End that first", "a", action=action)


@pytest.mark.parametrize("writes", [1, 3])
def test_auto_never_takes_up_a_replacement_whose_machine_still_runs(cluster, writes):
    cluster.writes_left = writes
    with pytest.raises(Killed):
        cluster.repair("a", action="replace")
    cluster.writes_left = None
    assert_refused(cluster, ConflictError, "began to replace", "a")
    cluster.repair("a", action="return")
    assert (cluster.is_whole(), cluster.cloud.calls) == (True, [])


def test_the_plan_names_the_jobs_the_consent_and_the_risk(cluster):
    cluster.add_job("a")
    said = " ".join(" ".join(summary(plan(cluster, "a", action="replace", reason="Xid 74"))).split())
    assert "-/+ node a is drained and replaced (Xid 74); the new one is back in service once it passes" in said
    for words in ("stops ml/llama", "the cloud may have no other", "-e gpu_allow_disruption=train"):
        assert words in said
    assert cluster.repair("a", check=True, action="reboot", allow_disruption=True)["changed"]
    assert (cluster.writes, cluster.tested) == ([], [])


def test_an_approval_covers_what_health_may_find_and_what_a_kill_leaves_but_no_graver_step(cluster):
    approved = plan(cluster, "a")
    assert "if health finds a fault, is drained and rebooted" in approved.changes[0].says
    assert excesses(plan(cluster, "a", action="replace"), approved)
    assert excesses(plan(cluster, "b"), approved)
    assert excesses(approved, plan(cluster, "a", action="drain"))
    cluster.faults["a"], cluster.writes_left = ("remap_pending", False), 5
    with pytest.raises(Killed):
        cluster.repair("a")
    cluster.writes_left = None
    assert excesses(plan(cluster, "a"), approved) == []
