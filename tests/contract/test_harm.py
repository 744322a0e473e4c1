"""What every cloud promises about running jobs, and about nodes that have none."""

from contextlib import closing

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import ConsentError
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._harm import hold
from ansible_collections.gpuready.k8s.plugins.module_utils._harm.hold import Hold
from ansible_collections.gpuready.k8s.plugins.module_utils._model.view import parse_pool_views

from tests.contract.expectations import assert_settled, failure, refusal
from tests.contract.fake_api import GPU_CONTAINER, pod
from tests.contract.harness import harness_of
from tests.sandbox.waiting import eventually
from tests.unit.clusters_support import run_gpu_cluster

EVICTING = {"taints": ["evict:NoExecute"]}
CPU = {"name": "main"}
STEERING = [
    {"nvidia.com/gpu.deploy.operands": "false"},
    {"nvidia.com/gpu.deploy.driver": "false"},
    {"nvidia.com/gpu.workload.config": "vm-passthrough"},
    {"nvidia.com/device-plugin.config": "gpuready-mps-2"},
]


@pytest.fixture
def one_cloud(monkeypatch):
    """For what no adapter has a part in."""
    harness = harness_of("civo")(monkeypatch)
    with closing(harness.cleanup):
        harness.apply(harness.pool(labels={"team": "ml"}))
        yield harness


def first_node(cloud):
    return f"{cloud.live()['provider_names'][0]}-0"


def daemonset(name, container, selector):
    spec = {"nodeSelector": selector, "containers": [container]}
    return {"metadata": {"namespace": "ml", "name": name, "uid": name}, "spec": {"template": {"spec": spec}}}


def test_a_label_that_steers_the_operator_is_refused_under_a_job(cloud):
    cloud.apply(cloud.pool())
    cloud.nodes.gpu_pods = ["ml/job"]
    for labels in STEERING:
        error = refusal(cloud, cloud.pool(labels=labels))
        assert (error.kind, "ml/job" in str(error), "gpu_allow_disruption=gpua " in str(error)) == (
            "consent",
            True,
            True,
        )
    cloud.nodes.gpu_pods, cloud.nodes.reachable = [], False
    assert "could not be checked" in str(refusal(cloud, cloud.pool(labels=STEERING[0])))
    cloud.nodes.reachable = True
    assert cloud.apply(cloud.pool(labels=STEERING[0]))["plan"][0]["class"] == "in_place"


@pytest.mark.parametrize(
    ("name", "container", "stopped"), [("serve", GPU_CONTAINER, ["ml/serve-x"]), ("nvidia-driver", CPU, ["ml/job"])]
)
def test_a_label_that_a_gpu_daemonset_selects_is_refused(one_cloud, name, container, stopped):
    cloud, api = one_cloud, one_cloud.nodes.api
    api.daemonsets = [daemonset(name, container, {"team": "ml"}), daemonset("logs", CPU, {"team": "ml"})]
    owner = {"kind": "DaemonSet", "name": name, "uid": name}
    api.pods = [pod(f"ml/{name}-x", first_node(cloud), container, ownerReferences=[owner])]
    cloud.nodes.gpu_pods = ["ml/job"]

    error = refusal(cloud, cloud.pool(labels={"team": "research"}))

    assert f"takes the DaemonSet ml/{name} away" in str(error)
    assert [job["name"] for harm in error.result["plan"][0]["harms"] for job in harm["jobs"]] == stopped
    assert cloud.apply(cloud.pool(labels={"team": "ml", "more": "x"}))["plan"][0]["harms"] == []


def test_a_plain_label_edit_needs_neither_a_route_nor_new_rights(one_cloud):
    one_cloud.nodes.gpu_pods = ["ml/job"]
    one_cloud.nodes.api.forbidden = {"daemonsets"}
    assert one_cloud.apply(one_cloud.pool(labels={"team": "a"}))["changed"]
    one_cloud.nodes.reachable = False
    assert one_cloud.apply(one_cloud.pool(labels={"team": "b"}))["changed"]
    assert "Could not check whether a GPU DaemonSet" in one_cloud.run.warnings[0]


def test_other_pods_are_named_and_do_not_hold_up_a_deletion(one_cloud):
    one_cloud.nodes.api.pods = [pod("ml/ray-head", first_node(one_cloud), CPU)]
    (harm,) = one_cloud.apply({"name": "gpua", "state": "absent"})["plan"][0]["harms"]
    assert ([each["name"] for each in harm["other_pods"]], harm["jobs"]) == (["ml/ray-head"], [])


def test_consent_to_one_pool_is_none_to_another(one_cloud):
    cloud = one_cloud
    cloud.apply(cloud.pool("gpub"))
    cloud.nodes.gpu_pods = ["ml/job"]
    both = [cloud.pool(**EVICTING), cloud.pool("gpub", count=1)]
    error = refusal(cloud, *both, allow_disruption="gpua,other/gpub,gpuz")
    assert ("'gpua'" in str(error), "=gpua,other/gpub,gpuz,gpub " in str(error)) == (False, True)
    assert "'gpuz' in allow_disruption" in cloud.run.warnings[0]
    assert len(cloud.apply(*both, allow_disruption=["gpua", "prod/gpub"])["plan"]) == 2
    assert cloud.nodes.api.cordons == []


def test_idle_nodes_are_cordoned_in_place_of_consent(cloud):
    cloud.apply(cloud.pool())
    api, node = cloud.nodes.api, first_node(cloud)
    api.pods = [pod("kube-system/logs-x", node, CPU, ownerReferences=[{"kind": "DaemonSet", "name": "logs"}])]
    cloud.forget_requests()
    predicted = cloud.apply(cloud.pool(**EVICTING), check=True)
    assert (api.cordons, cloud.cloud.writes) == ([], [])
    has_written = []
    api.after_cordon = lambda: has_written.append(bool(cloud.cloud.writes))

    assert cloud.apply(cloud.pool(**EVICTING))["plan"] == predicted["plan"]

    assert [cordoned for _, cordoned in api.cordons] == [True, True, False, False]
    assert has_written == [False, False, True, True]


@pytest.mark.parametrize("doubt", ["a pod", "no right", "no route", "no wait", "a node to come", "another route"])
def test_in_doubt_it_takes_consent_all_the_same(one_cloud, monkeypatch, doubt):
    cloud, nodes_of = one_cloud, one_cloud.nodes.nodes_of
    cloud.nodes.api.pods = [pod("web/shop", first_node(cloud), CPU)] * (doubt == "a pod")
    cloud.nodes.api.forbidden = {"patch"} if doubt == "no right" else set()
    cloud.nodes.reachable = doubt != "no route"
    cloud.nodes.is_route_proven = doubt != "another route"
    if doubt == "a node to come":
        monkeypatch.setattr(cloud.nodes, "nodes_of", lambda pool: nodes_of(pool)[:1])
    for check in (True, False):
        assert refusal(cloud, cloud.pool(**EVICTING), check=check, wait=doubt != "no wait").kind == "consent"


@pytest.fixture
def gke(monkeypatch):
    """A cloud that rolls the nodes once for each kind of change."""
    harness = harness_of("gke")(monkeypatch)
    with closing(harness.cleanup):
        yield harness


SMALL, BIG = ({"disk": {"size_gb": size}} for size in (200, 300))
AUTOSCALED = {"autoscaling": {"min": 1, "max": 3}}


@pytest.mark.parametrize(
    ("before", "after", "gap"),
    [
        (AUTOSCALED, AUTOSCALED, "the autoscaler can add nodes"),
        ({}, AUTOSCALED, "the autoscaler can add nodes"),
        ({}, {"count": 3}, "have yet to join"),
        ({}, EVICTING, "could take jobs before the next"),
    ],
)
def test_a_roll_takes_consent_where_nodes_can_come_without_the_cordon(gke, before, after, gap):
    gke.apply(gke.pool(**SMALL, **before))
    assert gap in str(refusal(gke, gke.pool(**BIG, **after)))
    assert gke.nodes.api.cordons == []


def test_the_cordon_outlasts_a_run_that_gives_up_on_a_roll(gke):
    gke.apply(gke.pool(**SMALL))
    gke.cloud.operation_seconds = 600
    assert "Gave up" in str(failure(gke, gke.pool(**BIG), wait_timeout=60))
    assert [cordoned for _, cordoned in gke.nodes.api.cordons] == [True, True]
    assert "stay cordoned" in gke.run.warnings[-1]
    gke.apply(gke.pool(**BIG))
    assert [cordoned for _, cordoned in gke.nodes.api.cordons] == [True, True, False, False]


def test_a_job_that_arrives_before_the_cordon_stops_the_change(one_cloud):
    cloud, api = one_cloud, one_cloud.nodes.api
    api.after_cordon = lambda: setattr(cloud.nodes, "gpu_pods", ["ml/late"])
    cloud.forget_requests()
    assert "ml/late" in str(failure(cloud, cloud.pool(**EVICTING)))
    assert (cloud.cloud.writes, [cordoned for _, cordoned in api.cordons]) == ([], [True, True, False, False])


def test_the_cordon_is_lifted_after_a_failure_and_someone_elses_stays(one_cloud, monkeypatch):
    cloud, api = one_cloud, one_cloud.nodes.api
    cloud.apply(cloud.pool(**EVICTING), check=True)
    theirs, ours = api.nodes
    api.nodes[theirs]["spec"]["unschedulable"] = True
    monkeypatch.setattr(
        "ansible_collections.gpuready.k8s.plugins.module_utils._pools.carry_out.run_operations", lambda *_, **__: 1 / 0
    )
    with pytest.raises(ZeroDivisionError):
        cloud.apply(cloud.pool(**EVICTING))
    assert api.cordons == [(ours, True), (ours, False)]


@pytest.fixture
def rival(one_cloud, monkeypatch):
    """Another run that holds the pool's nodes, and beats whenever this one pauses."""
    api, clock = one_cloud.nodes.api, one_cloud.clock
    one_cloud.apply(one_cloud.pool(**EVICTING), check=True)  # which shows the nodes
    other = Hold(lambda: api, Run(clock=clock))
    other.pause = other.beat
    real = clock.sleep
    monkeypatch.setattr(clock, "sleep", lambda seconds: (real(seconds), other.pause()))
    return other


def test_a_run_does_not_lift_the_cordon_of_one_that_is_at_work(one_cloud, rival):
    api, pool = one_cloud.nodes.api, one_cloud.pool(**EVICTING)
    one_cloud.apply(pool, allow_disruption=True)
    rival.take(api.items("nodes"), ())

    one_cloud.apply(pool)

    assert [cordoned for _, cordoned in api.cordons] == [True, True]
    assert "another run's change of them goes on" in one_cloud.run.warnings[-1]


def test_a_run_that_needs_the_same_nodes_waits_for_its_turn_and_plans_again(one_cloud, rival):
    api, end = one_cloud.nodes.api, one_cloud.clock.now() + 100
    rival.take(api.items("nodes"), ())
    rival.pause = lambda: rival.beat() if one_cloud.clock.now() < end else rival.lift(rival.own_nodes())

    one_cloud.apply(one_cloud.pool(**EVICTING))

    assert [cordoned for _, cordoned in api.cordons] == [True, True, False, False] * 2
    assert one_cloud.spec()["taints"] == EVICTING["taints"]


def test_a_run_beats_while_it_holds_nodes(one_cloud, monkeypatch):
    monkeypatch.setattr(hold, "_BEAT_SECONDS", 0.001)
    api = one_cloud.nodes.api
    one_cloud.apply(one_cloud.pool(**EVICTING), check=True)
    holder = Hold(lambda: api, Run())
    holder.take(api.items("nodes"), ())
    with holder.beating():
        eventually(lambda: hold.Record.of(api.items("nodes")[0]).beat > 1)


def test_the_next_run_lifts_the_cordon_that_a_killed_one_left(one_cloud, monkeypatch):
    cloud, pool = one_cloud, one_cloud.pool(**EVICTING)
    with monkeypatch.context() as killed:
        killed.setattr(Hold, "lift", lambda *_: None)
        cloud.apply(pool)

    (step,) = cloud.apply(pool, preflight=True)["plan"]
    assert (step["action"], step["removes"][0]) == ("clean", f"the cordon of node {first_node(cloud)}")
    assert cloud.apply(pool)["changed"]
    assert not any(node["spec"]["unschedulable"] for node in cloud.nodes.api.nodes.values())
    assert_settled(cloud, pool)


def test_a_teardown_blames_the_pool_that_has_the_job(monkeypatch):
    cloud = harness_of("eks")(monkeypatch)
    with closing(cloud.cleanup):
        cloud.apply(cloud.pool("batch"), cloud.pool("infer"))
        monkeypatch.setattr(
            "ansible_collections.gpuready.k8s.plugins.module_utils._clusters.removal.PoolNodes",
            lambda *_, **__: cloud.nodes,
        )
        cloud.nodes.api.pods = [pod("ml/job", "infer-0")]
        options = {"state": "absent", "keep_foreign": True, "check": True}
        with pytest.raises(ConsentError, match=r"Pool 'infer' would be deleted.*ml/job.*disruption=infer ") as caught:
            run_gpu_cluster(cloud, **options)
        assert "batch" not in str(caught.value)
        assert run_gpu_cluster(cloud, **options, allow_disruption="infer")["changed"]

        monkeypatch.setattr(
            "ansible_collections.gpuready.k8s.plugins.module_utils._clusters.removal.Remover._why_it_stays",
            lambda *_: "",
        )
        with pytest.raises(ConsentError, match=r"cluster would be deleted.*ml/job.*disruption=true ") as caught:
            run_gpu_cluster(cloud, **options, allow_disruption="batch,infer")
        blamed = [step["description"] for step in caught.value.result["plan"] if step["danger"]]
        assert [description for description in blamed if "pool" in description] == ["delete pool 'infer'"]


def test_a_diagnosis_gets_the_serving_generation_and_the_failed_one_beside_it(monkeypatch):
    cloud = harness_of("eks")(monkeypatch)
    with closing(cloud.cleanup):
        cloud.apply(cloud.pool())
        cloud.cloud.fail_next_operation("capacity")
        failure(cloud, cloud.pool(instance_type=cloud.bigger_gpu_type), allow_replace=["gpua"])

        (view,) = parse_pool_views(cloud.info(pools=[{"name": "gpua"}])["pools"])
        (successor,) = view.other_generations
        assert (view.instance_type, view.status, successor.status) == (cloud.gpu_type, "active", "failed")
        assert view.provider_selector != successor.provider_selector
        assert "To call it off" in str(refusal(cloud, cloud.pool()))
