"""gpu_workload_check on the real control plane. The Jobs' logs are simulated."""

import json
import os
import signal
from dataclasses import dataclass, replace
from itertools import accumulate

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import GpuReadyError, InputError
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._kube.access import resolve_access
from ansible_collections.gpuready.k8s.plugins.module_utils._kube.client import KubeClient
from ansible_collections.gpuready.k8s.plugins.module_utils._services.verify import check_workloads
from ansible_collections.gpuready.k8s.plugins.module_utils._verify import workspace
from ansible_collections.gpuready.k8s.plugins.module_utils._verify.service import run_checks

from tests.integration.readiness_support import MACHINE, FastClock, install
from tests.integration.rights import USER, grant, refused
from tests.sandbox.kube.api import ApiError
from tests.sandbox.kube.behaviours import GPU, Behaviour
from tests.sandbox.kube.behaviours.workloads import GpuWorkloads, Health
from tests.sandbox.kube.pods import Running, Waiting
from tests.sandbox.waiting import eventually
from tests.unit.doctor.objects import TAINT, returned_pool

RUN_LABEL = "gpuready/verify-run"


@pytest.fixture
def cluster(cluster):
    grant(cluster, "doctor", "verify")
    return cluster


@dataclass
class OnCheck(Behaviour):
    """Calls `action` with each pod of a check, and takes its answer as the pod's state."""

    action: object

    def pod_state(self, host, pod):
        return self.action(pod) if RUN_LABEL in pod["metadata"].get("labels", {}) else None


def fleet(cluster, names, machine=MACHINE, **health):
    """Tainted nodes whose pods see GPUs only under a RuntimeClass."""
    cluster.behaviours.append(GpuWorkloads(health))
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "nvidia"}}
    cluster.api.apply(runtime | {"handler": "nvidia"})
    machines = [replace(machine, name=name, taints=[TAINT], nvidia_is_default_runtime=False) for name in names]
    cluster.set_machines("train", machines)
    install(cluster, tolerations=[TAINT], runtimeClassName="nvidia")
    eventually(lambda: all(cluster.allocatable(name) for name in names), 60)


def users_job(cluster, node, gpus):
    container = {"name": "main", "image": "example/train:1", "resources": {"limits": {GPU: str(gpus)}}}
    spec = {"containers": [container], "tolerations": [TAINT], "nodeSelector": {"kubernetes.io/hostname": node}}
    cluster.api.post("/api/v1/namespaces/default/pods", {"metadata": {"name": f"job-{node}"}, "spec": spec})
    return lambda: cluster.api.get(f"/api/v1/namespaces/default/pods/job-{node}")["status"]["phase"] == "Running"


def verify(cluster, run=None, **params):
    run = run or Run()
    try:
        result = check_workloads({"kubeconfig": str(cluster.kubeconfig_for(USER)), **params}, run)
    except GpuReadyError as error:
        if error.kind != "check_failed":
            raise
        result = error.result
    finally:
        # Under a fast clock, the run's own wait for the garbage collector is too short.
        eventually(lambda: not leftovers(cluster), 120 if isinstance(run.clock, FastClock) else 0)
    return result


def leftovers(cluster):
    kinds = ("api/v1/pods", "api/v1/secrets", "api/v1/namespaces", "apis/batch/v1/jobs")
    lists = (f"/{kind}?labelSelector={RUN_LABEL}" for kind in (*kinds, "apis/scheduling.k8s.io/v1/priorityclasses"))
    found = (each["metadata"] for path in lists for each in cluster.api.items(path))
    return [each["name"] for each in found if "deletionTimestamp" not in each]


def states(result, check=None):
    return {node["name"]: (node["checks"][check] if check else node)["state"] for node in result["nodes"]}


def detail(result, check="cuda"):
    return result["nodes"][0]["checks"][check]["detail"]


def cordoned(cluster):
    return [
        each["metadata"]["name"] for each in cluster.api.items("/api/v1/nodes") if each["spec"].get("unschedulable")
    ]


def test_each_fault_is_pinned_on_its_node(cluster):
    health = {
        "a": Health(cuda_error="uncorrectable ECC error encountered"),
        "b": Health(dcgm_error="Row remap failure"),
        "c": Health(nvlink=200),
        "d": Health(network=90),
    }
    fleet(cluster, "abcdef", **health)
    result = verify(cluster, checks=["cuda,dcgm,nccl,vllm"], vllm_model="example/7b", cordon_failed=True)
    failed = {
        node["name"]: [check for check, own in node["checks"].items() if own["state"] == "failed"]
        for node in result["nodes"]
    }
    assert failed == {"a": ["cuda"], "b": ["dcgm"], "c": ["nccl"], "d": ["nccl_pair"], "e": [], "f": []}
    assert (states(result)["e"], result["nodes"][4]["checks"]["nccl_pair"]["busbw"]) == ("passed", 380)
    assert list(states(result, "vllm").values()).count("passed") == 1
    assert (result["passed"], result["cordoned"], cordoned(cluster)) == (False, list("abcd"), list("abcd"))
    assert refused(cluster) == set()

    cluster.behaviours.append(GpuWorkloads())
    assert states(verify(cluster, nodes=["a"])) == {"a": "not_tested"}
    assert states(verify(cluster, nodes=["a"], include_cordoned=True)) == {"a": "passed"}


def test_busy_gpus_are_left_alone_and_never_pass(cluster):
    fleet(cluster, "abc")
    jobs = [users_job(cluster, "a", 4), users_job(cluster, "b", 1)]
    eventually(lambda: all(runs() for runs in jobs), 60)
    result = verify(cluster, checks=["cuda", "nccl"])
    assert states(result, "cuda") == {"a": "not_tested", "b": "passed", "c": "passed"}
    assert states(result, "nccl") == {"a": "not_tested", "b": "not_tested", "c": "passed"}
    assert "3 of 4 GPUs" in result["nodes"][1]["checks"]["cuda"]["detail"]
    result = verify(cluster, run := Run())
    assert (result["passed"], result["changed"], "no free GPU" in run.warnings[0]) == (True, False, True)
    assert not verify(cluster, require_all=True)["passed"]
    assert all(runs() for runs in jobs)


def test_health_runs_beside_jobs_and_on_held_nodes_and_burn_compares_peers(cluster, tmp_path):
    fleet(cluster, "abcd", a=Health(smi={"remapped_row_pending": "Yes"}), b=Health(lost_gpus=1), c=Health(tflops=400))
    eventually(runs := users_job(cluster, "a", 4), 60)
    result = verify(cluster, checks=["health", "burn"], cordon_failed=True, cordon_max=2, report_dir=str(tmp_path))
    assert states(result, "health") == {"a": "failed", "b": "failed", "c": "passed", "d": "passed"}
    assert states(result, "burn") == {"a": "not_tested", "b": "not_tested", "c": "failed", "d": "passed"}
    assert (cordoned(cluster), runs(), refused(cluster)) == (["a", "b"], True, set())
    assert "<td>400.0</td><td>61%</td>" in next(tmp_path.glob("*.html")).read_text()

    cluster.kubectl("taint", "node", "b", "example.com/quarantine:NoSchedule")
    kube = KubeClient(resolve_access({"kubeconfig": str(cluster.kubeconfig_for(USER))}), Run().clock)
    held = run_checks(kube, {"checks": ["health"], "nodes": ["b"]}, Run(), {}, on_held_nodes=True)["b"]["health"]
    assert (held.detail, held.faults[0].action) == ("nvidia-smi finds 3 of 4 GPUs.", "reboot")


def test_an_evenly_slow_fleet_is_a_warning_unless_strict_and_tcp_fails(cluster):
    slow = Health(nvlink=150)
    fleet(cluster, "abc", replace(MACHINE, gpus=8), a=slow, b=slow, c=replace(slow, transport="Socket"))
    result = verify(cluster, run := Run(), checks=["nccl"], pools=[returned_pool(fabric="infiniband")])
    assert states(result, "nccl_pair") == {"a": "passed", "b": "passed", "c": "failed"}
    assert (set(states(result, "nccl").values()), "default floor of 290" in run.warnings[0]) == ({"passed"}, True)
    result = verify(cluster, checks=["nccl"], nodes=["a"], strict=True, cordon_failed=True)
    assert (states(result), cordoned(cluster)) == ({"a": "failed"}, [])
    assert verify(cluster, checks=["nccl"], nodes=["a"], strict=True, nccl_floor=0)["passed"]


def test_a_check_yields_to_a_job_that_arrives(cluster):
    jobs, policies = [], set()

    def hold(pod):
        policies.add(pod["spec"]["preemptionPolicy"])
        jobs or jobs.append(users_job(cluster, "a", 4))
        return Running()

    fleet(cluster, "a")
    cluster.behaviours.append(OnCheck(hold))
    result = verify(cluster, cordon_failed=True)
    assert (states(result), result["passed"], cordoned(cluster)) == ({"a": "not_tested"}, False, [])
    assert ("taken away" in detail(result), policies) == (True, {"Never"})
    eventually(jobs[0], 60)


def test_no_more_nodes_than_the_limit_are_tested_at_once(cluster):
    seen = set()

    def hold_the_first_until_there_is_a_second(pod):
        if pod["metadata"]["uid"] not in seen:
            seen.add(pod["metadata"]["uid"])
            cluster.resync()
        return Running() if len(seen) < 2 else None

    fleet(cluster, "abcde")
    cluster.behaviours.append(OnCheck(hold_the_first_until_there_is_a_second))
    cluster.clear_requests()
    assert verify(cluster, concurrency=2)["passed"]
    steps = (1 if request.verb == "create" else -1 for request in cluster.writes() if "/jobs" in request.uri)
    assert max(accumulate(steps)) == 2


@pytest.mark.parametrize(
    ("state", "outcome", "says"),
    [(Waiting("ErrImagePull", "x: not found"), "not_tested", "x: not found"), (Running(), "failed", "time was up")],
)
def test_a_pod_that_never_starts_or_never_ends(cluster, state, outcome, says):
    seen = []
    fleet(cluster, "a")
    cluster.behaviours.append(OnCheck(lambda pod: seen.append(pod["spec"]["containers"][0]["image"]) or state))
    result = verify(cluster, Run(clock=FastClock()), run_timeout=10, start_timeout=6000, mirror="mirror.example/m")
    assert (states(result), says in detail(result)) == ({"a": outcome}, True)
    assert seen[0].startswith("mirror.example/m/nvidia/k8s/cuda-sample:")


def refuses_host_access(cluster):
    """Admission learns of a namespace's label through a cache."""
    spec = {"hostPID": True, "containers": [{"name": "main", "image": "example/probe:1"}]}
    try:
        cluster.api.post("/api/v1/namespaces/default/pods?dryRun=All", {"metadata": {"name": "probe"}, "spec": spec})
    except ApiError as error:
        return "violates PodSecurity" in str(error)
    return False


def test_a_refusal_by_admission_is_named(cluster):
    fleet(cluster, "a")
    cluster.kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce=baseline")
    eventually(lambda: refuses_host_access(cluster), 120)
    result = verify(cluster, checks=["nccl", "dcgm"], namespace="default")
    assert states(result) == {"a": "not_tested"}
    assert "violates PodSecurity" in detail(result, "dcgm")


def test_nccl_pods_get_the_pools_fabric_and_shared_gpus_get_no_load(cluster):
    seen = []
    fleet(cluster, "a")
    cluster.behaviours.append(OnCheck(lambda pod: seen.append(pod["spec"]["containers"][0])))
    assert verify(cluster, checks=["nccl"], pools=[returned_pool(fabric="infiniband")])["passed"]
    assert {"name": "NCCL_NET", "value": "IB"} in seen[0]["env"]
    cluster.kubectl("label", "node", "a", "nvidia.com/gpu.replicas=2")
    result = verify(cluster, checks=["cuda", "dcgm"])
    assert (states(result, "cuda"), states(result, "dcgm")) == ({"a": "passed"}, {"a": "not_applicable"})
    assert (states(result), result["passed"]) == ({"a": "passed"}, True)


def test_a_cancelled_run_cleans_up(cluster):
    sent = []
    fleet(cluster, "a")
    cluster.behaviours.append(
        OnCheck(lambda pod: (sent or sent.append(os.kill(os.getpid(), signal.SIGTERM)), Running())[1])
    )
    with pytest.raises(GpuReadyError, match="stopped by SIGTERM"):
        verify(cluster, checks=["nccl"], namespace="default")


def test_what_a_killed_run_left_is_removed_later(cluster, monkeypatch):
    fleet(cluster, "a")
    body = {"metadata": {"name": "old", "labels": {RUN_LABEL: "old"}}, "value": -1}
    cluster.api.post("/apis/scheduling.k8s.io/v1/priorityclasses", body)
    monkeypatch.setattr(workspace, "_ABANDONED_SECONDS", -1)
    assert verify(cluster)["passed"]


def test_check_mode_and_bad_input_write_nothing(cluster):
    fleet(cluster, "a")
    cluster.clear_requests()
    assert states(verify(cluster, Run(check_mode=True))) == {"a": "not_tested"}
    bad = {"nodes": ["z"], "namespace": "absent", "priority_class": "system-node-critical", "nccl_floor": {"x": 1}}
    for option, value in bad.items():
        with pytest.raises(InputError):
            verify(cluster, **{option: value})
    assert cluster.writes() == []


def test_the_playbook_reports_and_then_fails(cluster, ansible, tmp_path):
    fleet(cluster, "ab", a=Health(cuda_error="{{ 6 * 7 }}"))
    host = {
        "gpu_kubeconfig": cluster.kubeconfig_for(USER),
        "gpu_report_dir": tmp_path,
        "gpu_verify": {"concurrency": "1"},
    }
    run = ansible.playbook(
        "playbooks/verify.yml",
        inventory={"gpu_clusters": {"hosts": {"lab": host}}},
        extra_vars={"gpu_verify_checks": "cuda,dcgm", "gpu_verify_cordon_failed": "", "gpu_verify_nodes": ""},
        env={"ANSIBLE_SHOW_CUSTOM_STATS": "true"},
    )
    assert (run.rc, run.failed, run.changed) == (2, 1, 0)
    assert "{{ 6 * 7 }}" in run.output.partition("CUSTOM STATS")[2]
    assert cluster.admin_token not in run.output
    assert states(json.loads((tmp_path / "lab-verify.json").read_text())) == {"a": "failed", "b": "passed"}
