"""gpu_node_maintenance against the real control plane."""

from dataclasses import replace

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import (
    ConflictError,
    ConsentError,
    NotFoundError,
    WaitTimeoutError,
)
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._kube.client import KubeClient
from ansible_collections.gpuready.k8s.plugins.module_utils._nodes.service import OPTIONS, maintain_node

from tests.integration.readiness_support import MACHINE, install
from tests.integration.rights import USER, grant, refused
from tests.sandbox.waiting import eventually
from tests.unit.host.fakes import params

NODE = "/api/v1/nodes/a"
PLUGIN = "/apis/apps/v1/namespaces/gpu/daemonsets/plugin"


@pytest.fixture
def cluster(cluster):
    grant(cluster, "doctor", "drain")
    cluster.set_machines("rack", [MACHINE])
    install(cluster)
    eventually(lambda: cluster.allocatable("a") == 4, 120)
    return cluster


def maintain(cluster, state, run=None, **stated):
    stated = {"node": "a", "allow_disruption": True, "wait_timeout": 120, **stated}
    kubeconfig = str(cluster.kubeconfig_for(USER))
    return maintain_node(params(OPTIONS, kubeconfig=kubeconfig, state=state, **stated), run or Run())


def pods(cluster):
    return sorted(pod["metadata"]["name"].split("-")[0] for pod in cluster.api.items("/api/v1/pods"))


def is_cordoned(cluster):
    return cluster.api.get(NODE)["spec"].get("unschedulable", False)


def test_a_budget_holds_up_the_drain_and_the_plugin_stops_last(cluster):
    cluster.kubectl("run", "job", "--image=job", "--labels=app=job")
    cluster.kubectl("run", "other", "--image=job", '--overrides={"spec": {"nodeName": "a"}}')
    cluster.kubectl("create", "poddisruptionbudget", "keep-job", "--selector=app=job", "--min-available=1")
    cluster.kubectl("wait", "--for=jsonpath={.status.currentHealthy}=1", "--timeout=120s", "pdb/keep-job")
    with pytest.raises(WaitTimeoutError, match=r"pod default/job .*budget keep-job.*stays cordoned"):
        maintain(cluster, "drained", wait_timeout=1)
    assert (pods(cluster), is_cordoned(cluster)) == (["job", "other", "plugin"], True)

    cluster.kubectl("delete", "pdb", "keep-job")
    assert maintain(cluster, "drained")["gpus"] == 0
    assert pods(cluster) == []
    assert not maintain(cluster, "drained")["changed"]

    assert maintain(cluster, "in_service")["gpus"] == 4
    node = cluster.api.get(NODE)
    assert "gpuready" not in str([node["spec"], node["metadata"].get("annotations")])
    assert (is_cordoned(cluster), refused(cluster)) == (False, set())
    cluster.clear_requests()
    assert not maintain(cluster, "in_service")["changed"]
    assert cluster.writes() == []


def test_a_node_whose_gpus_do_not_come_back_stays_cordoned(cluster):
    maintain(cluster, "drained")
    cluster.api.patch(PLUGIN, {"spec": {"template": {"spec": {"nodeSelector": {"else": "where"}}}}})
    # Otherwise the controller could see the taint go first, and start the plugin once more.
    eventually(lambda: cluster.api.get(PLUGIN)["status"]["observedGeneration"] == 2, 120)
    with pytest.raises(WaitTimeoutError, match=r"(?s)0 of 4 are allocatable\. Node a: .*Next:"):
        maintain(cluster, "in_service", wait_timeout=1)
    cluster.set_machines("rack", [replace(MACHINE, gpus=3)])
    cluster.api.patch(PLUGIN, {"spec": {"template": {"spec": {"nodeSelector": None}}}})
    with pytest.raises(WaitTimeoutError, match="of 4 are allocatable"):
        maintain(cluster, "in_service", wait_timeout=2)
    assert is_cordoned(cluster)
    cluster.kubectl("annotate", "node", "a", "gpuready/maintenance-")
    maintain(cluster, "in_service")
    assert not is_cordoned(cluster)


@pytest.mark.parametrize(("before", "during"), [(["cordon"], []), ([], ["uncordon", "cordon"])])
def test_someone_elses_cordon_stays(cluster, before, during):
    for command in before:
        cluster.kubectl(command, "a")
    maintain(cluster, "drained")
    for command in during:
        cluster.kubectl(command, "a")
    run = Run()
    assert maintain(cluster, "in_service", run)["gpus"] == 4
    assert is_cordoned(cluster)
    assert "someone else cordoned it" in run.warnings[0]
    assert not maintain(cluster, "in_service")["was_in_maintenance"]


def test_refusals_and_check_mode_write_nothing(cluster):
    cluster.api.patch(f"{NODE}/status", {"status": {"nodeInfo": {"machineID": "aaa"}}})
    cluster.kubectl("run", "job", "--image=job", '--overrides={"spec": {"nodeName": "a"}}')
    cluster.clear_requests()
    with pytest.raises(ConflictError, match="machine id is aaa, not bbb"):
        maintain(cluster, "drained", machine_id="bbb")
    with pytest.raises(ConsentError, match=r"default/job.*gpu_allow_disruption=train "):
        maintain(cluster, "drained", allow_disruption=False)
    with pytest.raises(NotFoundError, match="gpu_node_name"):
        maintain(cluster, "drained", node="b")
    assert maintain(cluster, "drained", Run(check_mode=True))["changed"]
    assert cluster.writes() == []


def test_an_idle_node_is_drained_unasked_and_a_busy_one_with_consent_to_its_pool(cluster, monkeypatch):
    edit = KubeClient.edit

    def a_pod_comes_first(*arguments):
        monkeypatch.undo()
        cluster.kubectl("run", "late", "--image=job", '--overrides={"spec": {"nodeName": "a"}}')
        return edit(*arguments)

    monkeypatch.setattr(KubeClient, "edit", a_pod_comes_first)
    with pytest.raises(ConsentError, match=r"default/late.*gpu_allow_disruption=infer,train "):
        maintain(cluster, "drained", allow_disruption="infer")
    assert (pods(cluster), is_cordoned(cluster)) == (["late", "plugin"], False)
    assert maintain(cluster, "drained", Run(check_mode=True), allow_disruption="infer,train")["pool"] == "train"

    cluster.kubectl("delete", "pod", "late", "--force")
    with pytest.raises(ConsentError, match=r"harmed: a reboot\..*not enough, as slurmd runs"):
        maintain(cluster, "drained", allow_disruption=False, host_disruptions=["a reboot"], cordon_gap="slurmd runs")
    assert maintain(cluster, "drained", allow_disruption=False, host_disruptions=["a reboot"])["gpus"] == 0
    assert is_cordoned(cluster)
