"""What a rollout promises: pools in turn, proof in between, and time for jobs to end."""

from contextlib import closing
from functools import partial

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import NotReadyError
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.records import read_plan
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.summary import summary

from tests.contract.expectations import assert_settled, failure, refusal
from tests.contract.fake_api import pod
from tests.contract.harness import harness_of
from tests.contract.sweep import die_after

EVICTING = {"taints": ["evict:NoExecute"]}
NAMES = ("a", "b", "c")
HOUR = {"wait_for_jobs": 3600}


@pytest.fixture
def aks(monkeypatch):
    """For what no adapter has a part in. AKS changes pools side by side."""
    harness = harness_of("aks")(monkeypatch)
    with closing(harness.cleanup):
        harness.apply(*map(harness.pool, NAMES))
        yield harness


def evicting(cloud, names=NAMES, **fields):
    return [cloud.pool(name, **EVICTING, **fields) for name in names]


def changed(cloud):
    return [name for name in NAMES if "evict:NoExecute" in cloud.live(name)["taints"]]


def run_job(cloud, pool="a", owner="Job", ends_after=None):
    node = f"{cloud.live(pool)['provider_names'][0]}-0"
    cloud.nodes.api.pods = [pod("ml/train", node, ownerReferences=[{"kind": owner, "name": "train"}])]
    began, pause = cloud.clock.now(), cloud.clock.sleep

    def sleep(seconds):
        pause(seconds)
        if ends_after and cloud.clock.now() > began + ends_after and cloud.nodes.api.pods:
            assert (changed(cloud), cloud.nodes.api.nodes[node]["spec"]["unschedulable"]) == ([], True)
            cloud.nodes.api.pods = []

    cloud.monkeypatch.setattr(cloud.clock, "sleep", sleep)


def cordoned(cloud):
    return [name for name, node in cloud.nodes.api.nodes.items() if node["spec"].get("unschedulable")]


def test_each_pool_is_proven_before_the_next_begins(cloud):
    cloud.apply(*map(cloud.pool, NAMES))
    seen = []
    cloud.nodes.prove = lambda pools: seen.append(([pool.name for pool in pools], changed(cloud)))
    cloud.apply(*evicting(cloud), rollout={"pools_at_once": 2, "checks": ["cuda"]})
    assert seen == [(["a", "b"], ["a", "b"]), (["c"], list(NAMES))]
    assert_settled(cloud, *evicting(cloud))


def test_each_turn_has_its_own_deadline(aks):
    aks.cloud.operation_seconds = 400
    aks.apply(*evicting(aks), rollout={}, wait_timeout=500)
    assert changed(aks) == list(NAMES)


def test_a_failure_stops_the_rest_and_the_next_run_too(aks):
    aks.nodes.successor_error = NotReadyError("No GPUs.", "Mend it.")
    for _ in range(2):
        error = failure(aks, *evicting(aks), rollout={})
        assert ("The rollout stopped before b, c." in aks.run.explain(error), changed(aks)) == (True, ["a"])
    aks.nodes.successor_error = None
    aks.apply(*evicting(aks), rollout={})
    assert changed(aks) == list(NAMES)


def test_the_plan_names_the_variable_where_pools_are_disrupted_at_once(aks):
    def text(**options):
        return " ".join(summary(read_plan(aks.apply(*evicting(aks), plan_only=True, **options)["planned"])))

    assert "pools a, b, c are disrupted at once; gpu_rollout" in text()
    assert "a, then b, then c" in text(rollout={})
    run_job(aks)
    assert "stops ml/train" in text(rollout={})
    waiting = text(rollout=HOUR)
    assert ("first lets ml/train finish" in waiting, "stops" in waiting, "To apply" in waiting) == (True, False, False)


def test_a_job_that_ends_in_time_makes_consent_needless(aks):
    run_job(aks, ends_after=3000)
    assert refusal(aks, *evicting(aks), rollout={}).kind == "consent"
    aks.apply(*evicting(aks), rollout=HOUR, wait_timeout=600)
    assert (changed(aks), cordoned(aks)) == (list(NAMES), [])


def test_a_job_that_does_not_end_is_named_and_the_cordons_are_lifted(aks):
    run_job(aks)
    error = failure(aks, *evicting(aks), rollout=HOUR)
    assert (error.kind, "ml/train" in str(error), "3600 s" in str(error)) == ("consent", True, True)
    assert (changed(aks), cordoned(aks)) == ([], [])

    began = aks.clock.now()
    aks.apply(*evicting(aks), rollout=HOUR, allow_disruption="a")
    assert (changed(aks), cordoned(aks), aks.clock.now() - began > 3600) == (list(NAMES), [], True)


def test_waiting_is_no_substitute_for_consent_where_it_cannot_protect(aks):
    run_job(aks, owner="ReplicaSet")
    assert "ml/train may never end" in str(refusal(aks, *evicting(aks), rollout=HOUR))
    run_job(aks)
    scaled = evicting(aks, "a", autoscaling={"min": 1, "max": 4})
    assert "the autoscaler can add nodes" in str(refusal(aks, *scaled, rollout=HOUR))


def test_a_deletion_and_a_replacement_wait_for_jobs_too(aks):
    run_job(aks, ends_after=100)
    aks.apply({"name": "a", "state": "absent"}, rollout=HOUR)
    assert aks.nodes.api.pods == []
    aks.apply(aks.pool("b", instance_type=aks.bigger_gpu_type), rollout=HOUR, allow_replace=["b"])
    assert [event[0] for event in aks.nodes.events] == ["usable", "jobs awaited", "drained", "usable"]


def test_a_pool_that_an_interrupted_run_left_cordoned_is_proven_before_the_next(aks):
    aks.cloud.operation_seconds = 100
    failure(aks, *evicting(aks), rollout={}, wait_timeout=5)
    assert cordoned(aks)
    aks.nodes.successor_error = NotReadyError("No GPUs.", "Mend it.")
    failure(aks, *evicting(aks), rollout={})
    assert changed(aks) == ["a"]


@pytest.mark.parametrize("options", [{}, {"rollout": HOUR}])
def test_a_job_that_lands_while_a_deletion_waits_its_turn_is_spared(monkeypatch, options):
    civo = harness_of("civo")(monkeypatch)
    with closing(civo.cleanup):
        civo.apply(civo.pool("a"))
        pause = civo.clock.sleep
        monkeypatch.setattr(civo.clock, "sleep", lambda time: setattr(civo.nodes, "gpu_pods", ["ml/x"]) or pause(time))
        error = failure(civo, civo.pool("b"), {"name": "a", "state": "absent"}, **options)
        assert ("ml/x" in str(error), "a" in civo.resources()) == (True, True)


@pytest.mark.slow
def test_a_rollout_that_dies_after_any_write_is_resumed(new_cloud):
    def writes(last_write):
        cloud = new_cloud()
        with closing(cloud.cleanup):
            cloud.cloud.operation_seconds = 1
            cloud.apply(*map(cloud.pool, NAMES))
            cloud.forget_requests()
            proven = set()
            cloud.nodes.prove = lambda pools: proven.update(pool.name for pool in pools)
            run = partial(cloud.apply, *evicting(cloud), rollout={"checks": ["cuda"]})
            if last_write:
                die_after(last_write, cloud.cloud, cloud.clock, run)
            run()
            assert (changed(cloud), cordoned(cloud), proven >= {"a", "b"}) == (list(NAMES), [], True), last_write
            return len(cloud.cloud.writes)

    for last_write in range(1, writes(None) + 1):
        writes(last_write)
