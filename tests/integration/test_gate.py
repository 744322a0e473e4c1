"""The gate on the real control plane. Its pods' scripts are the real ones, and nvidia-smi is simulated."""

import json
from dataclasses import replace

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._services.stack import plan_stack

from tests.integration.readiness_support import readiness
from tests.integration.rights import grant, refused
from tests.integration.test_existing_pools import Nodes
from tests.integration.test_stack_plan import converge
from tests.sandbox.catalog import CLOUDS
from tests.sandbox.clouds import stand_in
from tests.sandbox.kube.api import Api, ApiError
from tests.sandbox.kube.behaviours.gate import GatePods, pod_token
from tests.sandbox.kube.behaviours.workloads import Health
from tests.sandbox.machines import Machine
from tests.sandbox.waiting import eventually
from tests.unit.doctor.objects import codes
from tests.unit.stack.builders import cloud_pool

KEY, RECORD = "startup-taint.cluster-autoscaler.kubernetes.io/gpuready", "gpuready/gate"
CLOSED, OTHER = {"key": KEY, "effect": "NoSchedule"}, {"key": "team", "value": "ml", "effect": "NoSchedule"}
HOST = Machine(name="a", gpus=2, has_driver=True, has_toolkit=True)
GPU = {"model": "H100", "count": 2}


def gate(cluster, name):
    """Whether the node is closed, and its record."""
    node = cluster.api.get(f"/api/v1/nodes/{name}")
    record = json.loads(node["metadata"].get("annotations", {}).get(RECORD, "{}"))
    return CLOSED in node["spec"].get("taints", ()), record


def states(cluster, names):
    return [(is_closed, record.get("state")) for is_closed, record in (gate(cluster, name) for name in names)]


def gate_pod(cluster, node):
    query = f"labelSelector=app.kubernetes.io/name=gpuready-gate&fieldSelector=spec.nodeName={node}"
    return eventually(lambda: cluster.api.items(f"/api/v1/pods?{query}"), 120)[0]


def test_its_token_can_lift_its_taint_on_its_node_and_change_nothing_else(cluster):
    """The nodes have no GPUs, so that their pods only wait."""
    machine = Machine(name="a", labels={"gpuready/pool": "train"}, taints=[OTHER, CLOSED])
    cluster.set_machines("train", [machine, replace(machine, name="b")])
    converge(cluster, [cloud_pool("train", gate=True, taints=[OTHER])])
    own = Api(cluster.endpoint, cluster.ca_pem, pod_token(cluster.api, gate_pod(cluster, "a")))
    account = "/api/v1/namespaces/gpu-stack/serviceaccounts/gpuready-gate-agent/token"
    unbound = Api(cluster.endpoint, cluster.ca_pem, cluster.api.post(account, {"spec": {}})["status"]["token"])
    cluster.api.patch(
        "/api/v1/nodes/a", {"metadata": {"annotations": {"theirs": "1"}}, "spec": {"unschedulable": True}}
    )

    def answer(path, body, api=own, method="patch"):
        try:
            getattr(api, method)(f"/api/v1/{path}?dryRun=All", body)
        except ApiError as error:
            return str(error).partition("The gate ")[2].partition(".")[0] or str(error.status)
        return "allowed"

    def taints(*listed):
        return {"spec": {"taints": list(listed)}}

    def event(node):
        return {"metadata": {"name": "e"}, "involvedObject": {"kind": "Node", "name": node}}

    lift = taints(OTHER)
    eventually(lambda: answer("nodes/b", lift) == "may change only its own node", 120)
    assert answer("nodes/a", lift, unbound) == "may change only its own node"
    for body in (
        taints(),
        taints(CLOSED),
        taints({**OTHER, "effect": "NoExecute"}),
        taints(OTHER, {**OTHER, "key": "x"}),
    ):
        assert answer("nodes/a", body) == "may only lift its own taint"
    for spec in ({"unschedulable": None}, {"podCIDR": "10.0.0.0/24"}):
        assert answer("nodes/a", {"spec": spec}) == "may change no field of a node's spec but its taints"
    for metadata in ({"labels": {"x": "y"}}, {"labels": {"gpuready/pool": None}}, {"finalizers": ["example.com/x"]}):
        assert answer("nodes/a", {"metadata": metadata}) == "may change no label or other metadata"
    for annotations in ({"x": "y"}, {"theirs": "2"}, {"theirs": None}):
        assert answer("nodes/a", {"metadata": {"annotations": annotations}}) == "may write only its own annotation"
    assert (answer("nodes/a/status", {"status": {}}), answer("nodes/a", None, method="delete")) == ("403", "403")
    assert answer("namespaces/default/events", event("b"), method="post") == "may report only on its own node"
    assert answer("namespaces/default/events", event("a"), method="post") == "allowed"
    assert answer("nodes/a", {**lift, "metadata": {"annotations": {RECORD: "{}"}}}) == "allowed"
    cluster.api.patch("/api/v1/nodes/a", lift)
    assert answer("nodes/a", taints(OTHER, CLOSED)) == "may only lift its own taint"


@pytest.mark.slow
def test_an_existing_pool_from_its_first_nodes_to_no_gate(cluster):
    health = {"bad": Health(smi={"remapped_row_failure": "Yes"}), "busy": Health(lost_gpus=1)}
    cluster.behaviours.append(GatePods(health))
    names, nodes = ["good", "bad", "busy"], Nodes(cluster)
    cluster.set_machines("rack", [replace(HOST, name=name) for name in names])
    nodes.start_job("busy")
    pool = {"name": "train", "nodes": names, "gpu": GPU, "gate": True}

    pools = nodes.converge(pool)["pools"]
    assert (states(cluster, names), pools[0]["taints"]) == ([(True, None), (True, None), (False, None)], [])
    converge(cluster, pools, host_pools=True)
    eventually(lambda: states(cluster, names) == [(False, "open"), (True, "failed"), (False, "open")], 180)
    assert (gate(cluster, "bad")[1]["action"], "CUDA passed" in gate(cluster, "good")[1]["reason"]) == ("replace", True)
    (event,) = eventually(lambda: cluster.api.items("/api/v1/events?fieldSelector=reason=GpuGateFailed"), 60)
    assert (event["involvedObject"]["name"], "could not remap a row" in event["message"]) == ("bad", True)
    found = readiness(cluster, pools=pools)
    assert (codes(found), "could not remap" in found["findings"][0]["message"]) == (["gate_failed"], True)
    assert not nodes.ensure(pool)["changed"]

    nodes.patch("good", {"spec": {"taints": [CLOSED]}})  # as a cloud may
    eventually(lambda: states(cluster, ["good"]) == [(False, "open")], 60)

    cluster.clear_requests()
    options = {"kubeconfig": grant(cluster, "stack", "gate"), "pools": pools, "host_pools": True}
    assert (plan_stack(options, Run())["steps"], refused(cluster) - {"secrets"}) == ([], set())  # Helm's

    pools = nodes.ensure({**pool, "gate": False})["pools"]
    assert "bad, which failed it" in nodes.run.warnings[0]
    gone = converge(cluster, pools, host_pools=True)
    assert (len(gone), gone[-1]) == (7, "delete DaemonSet gpu-stack/gpuready-gate-train")
    assert [is_closed for is_closed, _ in states(cluster, names)] == [False] * 3
    assert cluster.api.get("/api/v1/namespaces/default/pods/job")["status"]["phase"] == "Running"


@pytest.mark.slow
def test_repair_sees_a_node_that_failed_and_opens_it_once_it_passes(cluster, ansible, tmp_path):
    cluster.behaviours.append(GatePods({"a": Health(cuda_error="unknown error")}))
    machine = replace(HOST, labels={"gpuready/pool": "train"}, taints=[CLOSED], nvidia_is_default_runtime=True)
    cluster.set_machines("train", [machine])
    converge(cluster, [cloud_pool("train", gate=True, gpu=GPU)])
    eventually(lambda: states(cluster, "a") == [(True, "failed")], 180)
    rack = {"gpu_kubeconfig": str(cluster.kubeconfig), "gpu_report_dir": str(tmp_path)}

    def repair(**variables):
        inventory = {"gpu_clusters": {"hosts": {"rack": rack}}}
        return ansible.playbook("playbooks/repair.yml", inventory=inventory, extra_vars=variables)

    assert "CUDA failed on GPU 0" in " ".join(repair().output.split())
    assert repair(gpu_repair_nodes="a", gpu_repair_action="return").rc == 0
    assert states(cluster, "a") == [(False, "open")]


@pytest.mark.slow
@pytest.mark.own_control_planes
def test_on_eks_the_playbook_turns_it_on_under_a_job_and_tests_only_the_new_node(ansible, aws, clusters):
    def play(name="cloud", *arguments, **fields):
        pools = [
            {"name": "system", "instance_type": "m6i.large"},
            {"name": "train", "instance_type": "g6.xlarge", **fields},
        ]
        host = {"gpu_provider": "eks", "gpu_region": "us-east-2", "gpu_cluster_create": True, "gpu_pools": pools}
        run = ansible.playbook(
            f"playbooks/{name}.yml", *arguments, inventory={"gpu_clusters": {"hosts": {"lab": host}}}
        )
        assert run.rc == 0, run.output
        return " ".join(run.output.split())

    play(count=1)
    cluster = clusters["lab"]
    (old,) = (machine.name for machine in cluster.machines() if machine.gpus)
    Nodes(cluster).start_job(old)
    said = play(count=2, gate=True)
    assert ("gate on: new nodes stay closed" in said, "gpuready-gate-train" in said) == (True, True)
    (new,) = (machine.name for machine in cluster.machines() if machine.gpus and machine.name != old)
    assert states(cluster, [old, new]) == [(False, "open")] * 2
    assert ["CUDA passed" in gate(cluster, name)[1]["reason"] for name in (old, new)] == [False, True]
    play(count=2, gate=False)
    assert not [each for each in cluster.api.items("/apis/apps/v1/daemonsets") if "gate" in each["metadata"]["name"]]
    assert cluster.api.get("/api/v1/namespaces/default/pods/job")["status"]["phase"] == "Running"


@pytest.mark.slow
def test_on_gke_the_playbook_tests_only_the_new_node_and_a_teardown_leaves_no_gate(ansible, clusters):
    def play(name, *arguments, **fields):
        pool = {"name": "train", "instance_type": "g2-standard-4", "zones": ["us-central1-a"], **fields}
        inventory = {"gpu_clusters": {"hosts": {"demo": CLOUDS["google"].fleet.host_variables | {"gpu_pools": [pool]}}}}
        run = ansible.playbook(f"playbooks/{name}.yml", *arguments, inventory=inventory, env=google.env)
        assert run.rc == 0, run.output

    def gate_objects():
        lists = [
            "/api/v1/serviceaccounts",
            "/api/v1/configmaps",
            "/apis/apps/v1/daemonsets",
            "/apis/rbac.authorization.k8s.io/v1/clusterroles",
            "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
            "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies",
            "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings",
        ]
        names = [each["metadata"]["name"] for path in lists for each in cluster.api.items(path)]
        return [name for name in names if name.startswith("gpuready-gate-")]

    with stand_in("google", clusters.create) as google:
        google.seed_cluster("demo")
        cluster = clusters["demo"]
        play("cloud", count=1)
        (old,) = (machine.name for machine in cluster.machines() if machine.gpus)
        Nodes(cluster).start_job(old)
        play("cloud", count=2, gate=True)
        (new,) = (machine.name for machine in cluster.machines() if machine.gpus and machine.name != old)
        assert states(cluster, [old, new]) == [(False, "open")] * 2
        assert ["CUDA passed" in gate(cluster, name)[1]["reason"] for name in (old, new)] == [False, True]
        assert cluster.api.get("/api/v1/namespaces/default/pods/job")["status"]["phase"] == "Running"
        assert "gpuready-gate-train" in gate_objects()
        play("teardown", "-e", "gpu_teardown_confirm=demo gpu_allow_disruption=train", count=2, gate=True)
        assert (gate_objects(), [machine for machine in cluster.machines() if machine.gpus]) == ([], [])
