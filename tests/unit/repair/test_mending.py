"""A repair from its cordon to its return, and after a kill at any point."""

import itertools
import json
from contextlib import suppress
from pathlib import Path

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import (
    CheckFailedError,
    ConflictError,
    ConsentError,
    InputError,
    NotReadyError,
    WaitTimeoutError,
)
from ansible_collections.gpuready.k8s.plugins.module_utils._core.markers import GATE_ANNOTATION, GATE_TAINT_KEY
from ansible_collections.gpuready.k8s.plugins.module_utils._kube.maintenance import timestamp

from tests.contract.sweep import Killed
from tests.unit.doctor.objects import CLOCK, daemonset, examine, pod
from tests.unit.repair.support import HISTORY, RECORD, cluster_of

CONSENT = {"allow_disruption": "train"}


@pytest.fixture
def cluster():
    cluster = cluster_of()
    cluster.add_job("a")
    cluster.add_job("b", "bystander")
    return cluster


def findings(cluster):
    clock = CLOCK | {"taken": cluster.clock.now()}
    objects = (
        clock,
        daemonset(),
        *(pod(name) for name in cluster.nodes if cluster.gpus(name)),
        *cluster.nodes.values(),
    )
    return {each["code"]: each for each in examine(*objects)["findings"] if each["nodes"] == ["a"]}


def test_auto_saves_the_evidence_reboots_tests_and_returns(cluster, tmp_path):
    cluster.faults["a"] = ("remap_pending", False)
    result = cluster.repair("a", report_dir=str(tmp_path), **CONSENT)
    assert (cluster.cloud.calls, list(cluster.jobs)) == ([("reboot", "a")], ["bystander"])
    assert (cluster.is_whole(), cluster.opened_untested, result["nodes"][0]["state"]) == (True, [], "in_service")
    (past,) = cluster.annotation("a", HISTORY)
    assert (past["action"], past["reason"]) == ("reboot", "GPU 0 has remap_pending")
    evidence = json.loads(Path(*result["reports"]).read_text())
    assert (evidence["provider_id"], evidence["nvidia_smi"]) == ("id/a", ["<serial>1650</serial>"])


@pytest.mark.parametrize(
    ("fault", "refusals", "reboots"),
    [("remap_pending", {}, 1), ("remap_failed", {}, 0), ("remap_pending", {"reboot": "No such call."}, 0)],
)
def test_auto_says_when_only_replace_is_left_and_never_reboots_twice(cluster, fault, refusals, reboots):
    cluster.faults["a"], cluster.cloud.refusals = (fault, True), refusals
    for _ in range(2):
        with pytest.raises((CheckFailedError, NotReadyError), match=r"only replace is left.*gpu_repair_action=replace"):
            cluster.repair("a", reason="Xid 79", **CONSENT)
        assert (cluster.is_out("a"), len(cluster.cloud.calls)) == (True, reboots)
    (finding,) = findings(cluster).values()
    assert (finding["severity"], "gpu_repair_action=replace" in finding["fix"]) == ("warning", True)
    cluster.repair("a", action="replace")
    assert (cluster.is_whole(), "a" in cluster.nodes) == (True, False)


def test_a_drained_node_stays_out_until_it_passes(cluster):
    cluster.repair("a", action="drain", reason="new fan", **CONSENT)
    assert (cluster.is_out("a"), cluster.gpus("a"), list(cluster.jobs)) == (True, 0, ["bystander"])
    assert "held for repair (new fan)" in findings(cluster)["node_held"]["message"]
    cluster.untestable.add("a")
    with pytest.raises(CheckFailedError, match="not proven"):
        cluster.repair("a", action="return")
    assert cluster.is_out("a")
    cluster.untestable.clear()
    cluster.repair("a", action="return")
    assert (cluster.is_whole(), cluster.cloud.calls) == (True, [])
    assert not cluster.repair("a", action="return")["changed"]


def test_a_reboot_that_leaves_the_boot_id_proves_nothing(cluster):
    cluster.cloud.reboot = lambda name: None
    with pytest.raises(WaitTimeoutError, match="waiting for a new boot id"):
        cluster.repair("a", action="reboot", **CONSENT)
    assert "gpuready.k8s.repair -e gpu_repair_nodes=a --check" in findings(cluster)["maintenance_interrupted"]["fix"]


def test_a_budget_stops_the_repair_before_the_reboot_and_not_that_of_another_node(cluster):
    cluster.protected.add("llama")
    with pytest.raises(WaitTimeoutError, match="the budget keep") as caught:
        cluster.repair("a", "c", action="reboot", max_nodes=2, **CONSENT)
    assert [node["state"] for node in caught.value.result["nodes"]] == ["out_of_service", "in_service"]
    assert (cluster.cloud.calls, "llama" in cluster.jobs) == ([("reboot", "c")], True)


def test_a_dead_kubelets_pods_do_not_hold_up_its_reboot(cluster):
    cluster.hung.add("llama")
    cluster.nodes["a"]["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    cluster.repair("a", **CONSENT)
    assert (cluster.is_whole(), cluster.cloud.calls) == (True, [("reboot", "a")])


@pytest.mark.parametrize(
    ("mark", "state"), [({}, "cordoned"), ({"gpuready/cordoned-for": "failed-gpu-check"}, "in_service")]
)
def test_it_lifts_the_cordon_of_a_failed_check_and_no_other(cluster, mark, state):
    cluster.nodes["c"]["spec"]["unschedulable"], cluster.nodes["c"]["metadata"]["annotations"] = True, mark
    assert cluster.repair("c", action="reboot")["nodes"][0]["state"] == state
    assert cluster.is_out("c") == (not mark)
    assert any("passed only health, cuda" in each for each in cluster.run.warnings) == bool(mark)


@pytest.mark.parametrize(
    ("checks", "state"), [(["health", "cuda"], "in_service"), (["health"], "gated"), (["none"], "gated")]
)
def test_a_failed_gate_calls_for_its_step_and_opens_only_after_its_own_checks(cluster, checks, state):
    failed = {"state": "failed", "reason": "CUDA failed.", "action": "reboot"}
    cluster.nodes["c"]["metadata"]["annotations"] = {GATE_ANNOTATION: json.dumps(failed)}
    cluster.nodes["c"]["spec"]["taints"] = [{"key": GATE_TAINT_KEY, "effect": "NoSchedule"}]
    assert cluster.repair("c", checks=checks)["nodes"][0]["state"] == state
    assert (cluster.cloud.calls, bool(cluster.nodes["c"]["spec"].get("taints"))) == (
        [("reboot", "c")],
        state == "gated",
    )


def test_a_repeat_offender_is_named_and_its_history_stays_short(cluster):
    for number in range(12):
        result = cluster.repair("c", reason="Xid 79")
        assert bool(result["nodes"][0]["repeat_offender"]) == (number >= 2)
    assert "with 10 earlier repairs in 30 days (Xid 79)" in cluster.run.warnings[0]
    assert [node["name"] for node in cluster.repair()["nodes"]] == ["c"]
    cluster.clock.sleep(31 * 24 * 3600)
    assert cluster.repair()["nodes"] == []


def test_two_replacements_side_by_side_keep_the_size(cluster):
    result = cluster.repair("a", "c", action="replace", max_nodes=2, **CONSENT)
    assert {node["replaced_by"] for node in result["nodes"]} == cluster.nodes.keys() - {"b"}
    assert (cluster.is_whole(), len(cluster.nodes), cluster.opened_untested) == (True, 3, [])
    assert "the cloud may have no other" in cluster.run.warnings[0]


def test_a_new_machine_that_fails_stays_closed(cluster):
    cluster.faults["new1"] = ("remap_failed", True)
    with pytest.raises(CheckFailedError, match="gpu_repair_nodes=new1 -e gpu_repair_action=replace"):
        cluster.repair("a", action="replace", **CONSENT)
    assert (cluster.is_out("new1"), cluster.config_map) == (True, None)


def test_a_living_runs_node_is_refused(cluster):
    cluster.writes_left = 1
    with pytest.raises(Killed):
        cluster.repair("c", action="reboot")
    cluster.writes_left, pause = None, cluster.clock.sleep

    def beat(seconds):
        pause(seconds)
        record = cluster.annotation("c", RECORD) | {"heartbeat": timestamp(cluster.clock.now())}
        cluster.nodes["c"]["metadata"]["annotations"][RECORD] = json.dumps(record)

    cluster.clock.sleep = beat
    with pytest.raises(ConflictError, match="still at work"):
        cluster.repair("c", action="return")


def test_a_host_is_left_to_be_rebooted_and_then_proven(cluster):
    def repair(facts, **options):
        facts = facts and {"machine_id": "id-c", "gpus": [{}], **facts}
        hosts = [{"name": "c.example", "facts": facts, "error": "" if facts else "timed out"}]
        return cluster.repair("c", action="reboot", hosts=hosts, means=lambda run: None, **options)

    with pytest.raises(InputError, match="could not be read: timed out"):
        repair({})
    with pytest.raises(InputError, match="another machine id"):
        repair({"machine_id": "other"})
    with pytest.raises(ConsentError, match="slurmd"):
        repair({"cordon_gap": "slurmd can start jobs on the host"})
    (node,) = repair({"cordon_gap": ""})["nodes"]
    assert (node["state"], node["host"], cluster.is_out("c")) == ("awaits_reboot", "c.example", True)
    with pytest.raises(WaitTimeoutError, match="boot id"):
        repair({}, rebooted=True)
    cluster.cloud.reboot("c")
    repair({}, rebooted=True)
    assert cluster.is_whole()


@pytest.mark.parametrize("pause", [0, 1000], ids=["at once", "later"])
@pytest.mark.parametrize(
    ("action", "keeps_names", "calls"),
    [("auto", False, ["reboot"]), ("replace", False, ["delete", "grow"]), ("replace", True, ["delete", "grow"])],
)
def test_a_run_that_is_killed_after_any_write_is_finished_by_the_next(action, keeps_names, calls, pause):
    for writes in itertools.count(1):
        cluster = cluster_of(keeps_names=keeps_names)
        cluster.add_job("a")
        cluster.add_job("b", "bystander")
        cluster.faults["a"], cluster.writes_left = ("remap_pending", False), writes
        with suppress(Killed):
            cluster.repair("a", action=action, **CONSENT)
            break
        cluster.writes_left = None
        cluster.clock.sleep(pause)
        if not (cluster.is_whole() and len(cluster.cloud.calls) == len(calls)):  # killed after its last write
            cluster.repair("a", action=action, **CONSENT)
        cluster.clock.sleep(1000)
        assert [what for what, _ in cluster.cloud.calls] == calls, writes
        assert (cluster.is_whole(), len(cluster.nodes), cluster.opened_untested) == (True, 3, []), writes
        assert (list(cluster.jobs), cluster.faults) == (["bystander"], {}), writes
        assert sum(len(cluster.annotation(name, HISTORY) or ()) for name in cluster.nodes) == (action == "auto")
    assert writes > 7
