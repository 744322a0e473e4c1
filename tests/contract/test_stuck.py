"""A pool or cluster that is busy for good can be shrunk or deleted, and only a real "busy" is waited out."""

from contextlib import closing

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import GpuReadyError

from tests.contract.expectations import assert_settled, failure, refusal
from tests.contract.harness import harness_of
from tests.unit.clusters_support import run_gpu_cluster

ABSENT = {"name": "gpua", "state": "absent"}
# The cluster has no Kubernetes API, and this access fails at once.
NO_API = {"kubeconfig": {"apiVersion": "v1", "kind": "Config"}}


@pytest.fixture
def stuck(cloud):
    cloud.apply(cloud.pool(count=3))
    cloud.make_stuck("gpua")
    return cloud


def sizes(cloud):
    return {pool["name"]: pool["count"] for pool in cloud.info()["specs"] if pool["name"].startswith("gpu")}


@pytest.mark.parametrize("count", [2, None], ids=["shrunk", "deleted"])
def test_a_stuck_pool_is_freed_at_once_with_the_usual_consent(stuck, count):
    if count and not stuck.resizes_when_stuck:
        pytest.skip(f"{stuck.provider} resizes no pool that is busy")
    spec = stuck.pool(count=count) if count else ABSENT
    stuck.nodes.gpu_pods = ["ml/train"]
    error = refusal(stuck, spec, wait_timeout=30)
    assert (error.kind, "train" in str(error)) == ("consent", True)

    started = stuck.clock.now()
    result = stuck.apply(spec, allow_disruption=True)
    assert stuck.clock.now() - started < 300
    assert (result["changed"], [step["pool"] for step in result["plan"]]) == (True, ["gpua"])
    assert sizes(stuck) == ({"gpua": count} if count else {})
    assert_settled(stuck, spec)


def test_the_wait_for_a_stuck_pool_names_the_ways_out(stuck):
    error = refusal(stuck, stuck.pool(count=3), wait_timeout=30)
    assert (error.kind, "lower its count" in str(error), "absent" in str(error)) == ("timeout", True, True)


def test_one_stuck_pool_does_not_keep_another(cloud):
    cloud.apply(cloud.pool(count=3), cloud.pool("gpub", count=3))
    cloud.make_stuck("gpua")
    cloud.make_stuck("gpub")
    error = failure(cloud, ABSENT, cloud.pool("gpub", count=3), wait_timeout=200)
    assert (error.kind, "gpub" in str(error), sizes(cloud)) == ("timeout", True, {"gpub": 3})


def test_a_busy_cloud_is_asked_at_most_once_a_minute_after_the_first_tries(cloud):
    cloud.apply(cloud.pool())
    started, end_it = cloud.clock.now(), cloud.make_busy("gpua")
    cloud.cloud.timeline.after(900, end_it)
    cloud.forget_requests()
    cloud.apply(ABSENT)
    assert sizes(cloud) == {}
    assert 900 < cloud.clock.now() - started < 1100
    assert len(cloud.cloud.writes) <= 10 + 900 / 60


def test_a_job_that_starts_while_the_cloud_is_busy_is_not_stopped(cloud):
    cloud.apply(cloud.pool())
    cloud.cloud.timeline.after(200, cloud.make_busy("gpua"))
    cloud.cloud.timeline.after(50, lambda: cloud.nodes.gpu_pods.append("ml/train"))
    error = failure(cloud, ABSENT)
    assert (error.kind, "train" in str(error), sizes(cloud)) == ("consent", True, {"gpua": 2})


def test_a_conflict_that_never_clears_is_not_waited_out(cloud):
    cloud.apply(cloud.pool())
    cloud.lock("gpua")
    cloud.forget_requests()
    error = failure(cloud, ABSENT)
    assert (error.kind, "wait_timeout" in str(error), len(cloud.cloud.writes)) == ("conflict", False, 1)


def test_a_cluster_that_is_never_built_is_torn_down_with_the_usual_consent(monkeypatch):
    civo = harness_of("civo")(monkeypatch)
    with closing(civo.cleanup):
        civo.cloud.operation_seconds = 10**6
        run_gpu_cluster(civo, "new", pools=[civo.pool()], wait=False)
        civo.cloud.operation_seconds, started = 20, civo.clock.now()
        with pytest.raises(GpuReadyError) as caught:
            run_gpu_cluster(civo, "new", state="absent", wait_timeout=30, **NO_API)
        assert (caught.value.kind, civo.cloud.cluster("new").status) == ("consent", "BUILDING")

        assert not run_gpu_cluster(civo, "new", state="absent", allow_disruption=True, **NO_API)["exists"]
        assert civo.clock.now() - started < 300
