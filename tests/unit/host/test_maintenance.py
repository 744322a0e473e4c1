"""Who may take a node out of service and return it, with a clock that costs nothing."""

import json
from copy import deepcopy

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import (
    ConflictError,
    ForbiddenError,
    ThrottledError,
    WaitTimeoutError,
)
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._kube import maintenance
from ansible_collections.gpuready.k8s.plugins.module_utils._nodes.custody import Cap, Claim, Custody
from ansible_collections.gpuready.k8s.plugins.module_utils._nodes.service import OPTIONS, Visit

from tests.contract.fake_api import pod as job
from tests.unit.doctor.objects import GPU, NOW, codes, daemonset, examine, node, pod
from tests.unit.host.fakes import Clock, params

KEY = "gpuready/maintenance"
TAINT = {"key": KEY, "effect": "NoSchedule"}
NOON = 1767268800  # NOW
PERSON = Claim()


def run_of(name, purpose="upgrade_driver"):
    return Claim(name, purpose, name)


FIRST, SECOND, SET_UP = run_of("run 1"), run_of("run 2"), run_of("run 2", "bare_metal")


class Cluster(Clock):
    """Nodes whose plugin runs unless they are tainted."""

    server = "https://cluster"

    def __init__(self):
        self.nodes = {name: node(name) for name in "abc"}
        self.jobs, self.protected, self.budgets = [], set(), []
        self.plugins = [pod()]
        self.meanwhile = self.before_write = lambda: None

    def sleep(self, seconds):
        super().sleep(seconds)
        self.meanwhile()

    def identity(self):
        return {}

    def get(self, path):
        live = self.nodes[path.rpartition("/")[2]]
        live["status"]["allocatable"][GPU] = "0" if live["spec"].get("taints") and not self.plugins else "4"
        return deepcopy(live)

    def items(self, path, fieldSelector=""):
        if path.endswith("/nodes"):
            return [each for each in self.nodes.values() if each["spec"].get("unschedulable")]
        return [*self.jobs, *self.plugins] if path.endswith("/pods") else self.budgets

    def patch(self, *_, dryRun):
        pass

    def edit(self, path, _, make_patch):
        before_write, self.before_write = self.before_write, lambda: None
        before_write()
        live = self.nodes[path.rpartition("/")[2]]
        patch = make_patch(deepcopy(live)) or {}
        marks = live["metadata"].get("annotations", {}) | patch.get("metadata", {}).get("annotations", {})
        live["metadata"]["annotations"] = {key: value for key, value in marks.items() if value}
        live["spec"] = {key: value for key, value in (live["spec"] | patch.get("spec", {})).items() if value}

    def delete(self, _):
        self.plugins = []

    def once(self, method, path, body, query):
        name = body["metadata"]["name"]
        if name in self.protected:
            raise ThrottledError("No.", "Wait.", causes=[{"message": "the budget keep needs it"}])
        if not query:
            self.jobs = [each for each in self.jobs if each["metadata"]["name"] != name]

    def add_job(self, name):
        self.jobs.append(job(f"ml/{name}", "a", uid=name))

    def custody(self, claim, name="a", check_mode=False):
        self.run = Run(clock=self, check_mode=check_mode)
        return Custody(self, name, claim, self.run, now=lambda: NOON + self.seconds)

    def visit(self, claim, state, name="a", check_mode=False, **stated):
        custody = self.custody(claim, name, check_mode)
        options = params(OPTIONS, state=state, **{"allow_disruption": True, "wait_timeout": 60, **stated})
        return Visit(self, custody, options, self.run).carry_out()

    def keep_alive(self, claim):
        self.meanwhile = lambda: self.write_record(heartbeat=maintenance.timestamp(NOON + self.seconds))
        assert self.record["holder"] == claim.holder

    def end_run(self, claim):
        self.custody(claim).beat_while(lambda: False)

    @property
    def record(self):
        return json.loads(self.nodes["a"]["metadata"]["annotations"][KEY])

    def write_record(self, **fields):
        self.nodes["a"]["metadata"]["annotations"][KEY] = json.dumps(self.record | fields)

    def is_out(self, name="a"):
        live = self.nodes[name]
        assert bool(live["spec"]) == bool(live["metadata"].get("annotations"))
        return live["spec"] == {"taints": [TAINT], "unschedulable": True}


@pytest.fixture
def cluster():
    return Cluster()


@pytest.mark.parametrize("rival", [SECOND, SET_UP, PERSON])
@pytest.mark.parametrize("state", ["in_service", "drained", "held"])
def test_a_living_runs_node_is_refused_to_all_others(cluster, rival, state):
    cluster.visit(FIRST, "drained")
    cluster.keep_alive(FIRST)
    with pytest.raises(ConflictError, match=f"held for upgrade_driver by run 1, since {NOW}, which is still at work"):
        cluster.visit(rival, state)
    assert (cluster.is_out(), cluster.record["holder"]) == (True, "run 1")


def test_a_task_in_the_holders_own_playbook_may_return_the_node(cluster):
    cluster.visit(FIRST, "drained")
    cluster.keep_alive(FIRST)
    cluster.visit(Claim(caller="run 1"), "in_service")
    assert not cluster.nodes["a"]["spec"]


def test_of_two_runs_that_both_saw_a_free_node_one_gets_it(cluster):
    cluster.before_write = lambda: cluster.visit(SECOND, "drained")
    with pytest.raises(ConflictError, match="by run 2"):
        cluster.visit(FIRST, "drained", allow_disruption=False)
    assert (cluster.is_out(), cluster.record["holder"]) == (True, "run 2")


@pytest.mark.parametrize(("silent", "ended", "wait"), [(0, False, 30), (600, False, 30), (901, False, 0), (0, True, 0)])
def test_a_stale_node_is_taken_up_and_its_old_holder_is_fenced_off(cluster, silent, ended, wait):
    cluster.visit(FIRST, "drained")
    if ended:
        cluster.end_run(FIRST)
    cluster.seconds = silent
    assert cluster.visit(SECOND, "held")["standing"] == "left"
    assert cluster.seconds == pytest.approx(silent + wait)
    cluster.keep_alive(SECOND)
    with pytest.raises(ConflictError, match="by run 2"):
        cluster.visit(FIRST, "still_drained")
    result = cluster.visit(SECOND, "in_service")
    assert (result["out_of_service_seconds"], result["gpus"], cluster.is_out()) == (round(cluster.seconds), 4, False)


def test_the_heartbeat_starts_with_the_hold_and_ends_with_it(cluster):
    def meanwhile():
        if cluster.seconds > 60:
            beats.append(cluster.record["heartbeat"])
            cluster.meanwhile = lambda: None
            cluster.visit(FIRST, "in_service")
        elif cluster.seconds > 10 and not cluster.is_out():
            cluster.visit(FIRST, "drained")

    beats, cluster.meanwhile = [], meanwhile
    cluster.custody(FIRST).beat_while(lambda: cluster.seconds < 1000)
    assert (beats, cluster.seconds, cluster.is_out()) == (["2026-01-01T12:01:00Z"], 65, False)


def test_a_persons_drain_is_never_undone_by_a_run(cluster):
    firmware = Claim("ada", "firmware")
    cluster.visit(firmware, "drained")
    theirs = cluster.record
    cluster.seconds = 10**6
    assert cluster.visit(FIRST, "in_service")["standing"] == "kept"
    assert cluster.run.warnings == [f"Node a stays out of service. It is held for firmware by ada, since {NOW}."]
    cluster.visit(FIRST, "drained")
    cluster.end_run(FIRST)
    cluster.visit(SECOND, "in_service")
    assert (cluster.is_out(), cluster.record) == (True, theirs)
    with pytest.raises(ConflictError, match="by ada"):
        cluster.visit(PERSON, "in_service")
    cluster.visit(firmware, "in_service")
    assert not cluster.is_out()


def test_a_drain_that_was_lifted_by_hand_keeps_no_node_out(cluster):
    cluster.visit(PERSON, "drained")
    cluster.nodes["a"]["spec"] = {}
    cluster.visit(FIRST, "drained")
    cluster.visit(FIRST, "in_service")
    assert not cluster.is_out()


@pytest.mark.parametrize("stored", ['{"version": 1, "gpus": 4}', "{damaged", "[]", '{"gpus": Infinity}'])
@pytest.mark.parametrize("finisher", [PERSON, FIRST])
def test_the_first_releases_marks_are_returned_only_on_purpose(cluster, stored, finisher):
    cluster.nodes["a"]["metadata"]["annotations"] = {KEY: stored, "gpuready/cordoned-for": "host-maintenance"}
    cluster.nodes["a"]["spec"] = {"taints": [TAINT], "unschedulable": True}
    assert cluster.visit(FIRST, "in_service")["standing"] == "unclaimed"
    assert (cluster.is_out(), "An earlier release drained node a" in cluster.run.warnings[0]) == (True, True)
    cluster.visit(finisher, "held")
    assert cluster.record["gpus"] == 4
    cluster.visit(finisher, "in_service")
    assert not cluster.nodes["a"]["spec"]


def test_a_set_up_that_takes_up_an_upgrade_leaves_it_one(cluster):
    cluster.visit(FIRST, "drained")
    cluster.visit(SET_UP, "held")
    assert (cluster.record["holder"], cluster.record["purpose"]) == ("run 2", "upgrade_driver")


def test_other_work_keeps_its_nodes_and_can_have_a_cap_of_its_own(cluster, monkeypatch):
    monkeypatch.setitem(maintenance.WORK_OF_PLAYBOOK, "repair", "repair")
    repair, cap = run_of("run 3", "repair"), Cap(1, "gpu_repair_max", {"repair"})
    cluster.visit(FIRST, "drained", "b")
    cluster.custody(repair).take(close=True, cap=cap)
    with pytest.raises(ConflictError, match=r"gpu_repair_max is 1, and out already is a\."):
        cluster.custody(repair, "c").take(close=True, cap=cap)
    cluster.end_run(repair)
    with pytest.raises(ConflictError, match="Finish repair first"):
        cluster.visit(FIRST, "drained")
    cluster.visit(FIRST, "in_service")
    assert cluster.is_out()


def test_nodes_that_earlier_runs_left_count_towards_the_limit(cluster):
    cluster.visit(FIRST, "drained", "b")
    for check_mode in (True, False):
        with pytest.raises(ConflictError, match="gpu_max_out_of_service is 1, and out already is b"):
            cluster.visit(SECOND, "drained", check_mode=check_mode, max_out_of_service=1)
    cluster.before_write = lambda: cluster.visit(PERSON, "drained", "c")
    with pytest.raises(ConflictError, match="are b, c"):
        cluster.visit(SECOND, "drained", max_out_of_service=2)
    assert not cluster.nodes["a"]["spec"]
    cluster.visit(SECOND, "drained")
    assert "beside this run's nodes: b, c" in cluster.run.warnings[0]


@pytest.mark.parametrize(
    ("meddle", "says"),
    [
        (lambda cluster: cluster.add_job("late"), "now has ml/late"),
        (lambda cluster: cluster.nodes["a"]["spec"].pop("unschedulable"), "lifted its cordon"),
        (lambda cluster: cluster.nodes["a"]["spec"].pop("taints"), "lifted its taint"),
        (lambda cluster: cluster.nodes.update(a=node()), "put back in service by someone else"),
    ],
)
def test_a_node_that_is_no_longer_closed_and_empty_stops_the_work(cluster, meddle, says):
    cluster.visit(FIRST, "drained")
    assert not cluster.visit(FIRST, "still_drained")["changed"]
    meddle(cluster)
    with pytest.raises(ConflictError, match=says):
        cluster.visit(FIRST, "still_drained")


def test_no_pod_goes_until_all_can(cluster):
    cluster.add_job("free")
    cluster.add_job("kept")
    cluster.protected = {"kept"}
    with pytest.raises(WaitTimeoutError, match=r"ml/kept \(the budget keep needs it"):
        cluster.visit(FIRST, "drained")
    cluster.protected = set()
    budget = {"metadata": {"namespace": "ml", "name": "one"}, "spec": {"selector": {}}}
    cluster.budgets = [budget | {"status": {"disruptionsAllowed": 1}}]
    with pytest.raises(WaitTimeoutError, match=r"ml/one \(it allows 1 of 2 pods that nothing restarts"):
        cluster.visit(FIRST, "drained")
    assert len(cluster.jobs) == 2
    cluster.meanwhile = cluster.budgets.clear
    cluster.visit(FIRST, "drained")
    assert cluster.jobs == []


def test_a_missing_right_to_evict_shows_before_the_cordon(cluster):
    def forbid(*_):
        raise ForbiddenError("No right to evict.", "Grant it.")

    cluster.add_job("llama")
    cluster.once = forbid
    with pytest.raises(ForbiddenError):
        cluster.visit(FIRST, "drained")
    assert not cluster.nodes["a"]["spec"]


def test_a_plugin_that_comes_back_during_the_drain_is_stopped_again(cluster):
    """Its controller has yet to see the taint when the pod goes, and makes it once more a moment later."""

    def make_again():
        cluster.plugins, cluster.meanwhile = [pod()], lambda: None

    cluster.meanwhile = make_again
    assert (cluster.visit(FIRST, "drained")["gpus"], cluster.plugins) == (0, [])


def doctor(cluster, seconds, **options):
    clock = {"kind": "GpuReadySnapshot", "metadata": {"name": "contents"}, "kinds": [], "taken": NOON + seconds}
    return examine(clock, cluster.get("a"), node("b"), daemonset(), pod("b"), **options)


@pytest.mark.parametrize("stage", ["at a budget", "drained", "not back yet"])
def test_the_doctor_tells_an_interrupted_upgrade_from_one_under_way(cluster, stage):
    cluster.custody(FIRST).take(close=True)
    if stage != "at a budget":
        cluster.visit(FIRST, "drained")
    if stage == "not back yet":
        cluster.visit(FIRST, "in_service", keep_cordon=True)
    assert doctor(cluster, 10)["ready"]
    assert codes(doctor(cluster, 600)) == ["maintenance_interrupted"]
    cluster.end_run(FIRST)
    (finding,) = (each for each in doctor(cluster, 10)["findings"] if each["nodes"] == ["a"])
    assert (finding["code"], finding["severity"]) == ("maintenance_interrupted", "error")
    assert finding["fix"].startswith("ansible-playbook gpuready.k8s.upgrade_driver")
    assert "gpu_upgrade_give_up=true" in finding["fix"]


def test_the_doctor_advises_no_reboot_for_a_driver_that_an_upgrade_left_half_done(cluster):
    cluster.visit(FIRST, "drained")
    driver = {"loaded": "580.95.05", "installed": "580.178.04", "libraries": "580.178.04", "mismatch": True}
    host = {"name": "a", "facts": {"gpus": [{"bound_driver": "nvidia"}], "driver": driver, "kernel_log": []}}
    findings = doctor(cluster, 600, hosts=[host])["findings"]
    assert [each["code"] for each in findings if each["nodes"] == ["a"]] == ["maintenance_interrupted"]


def test_the_doctor_names_the_person_who_holds_a_node(cluster):
    cluster.visit(Claim("ada", "firmware"), "drained")
    result = doctor(cluster, 10**6)
    (finding,) = (each for each in result["findings"] if each["code"] == "node_held")
    assert (result["ready"], "held for firmware by ada" in finding["message"]) == (True, True)
    assert 'holder="ada"' in finding["fix"]
