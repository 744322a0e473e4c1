"""GKE's share of the stack, and its Kubernetes objects, on a real control plane behind the stand-in."""

import json

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import (
    ConflictError,
    ConsentError,
    InputError,
    WaitTimeoutError,
)
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.readiness import check_readiness
from ansible_collections.gpuready.k8s.plugins.module_utils._services.stack import plan_stack

from tests.contract.harness import CLUSTER
from tests.integration.operator_support import PATIENCE, POLICY, Stack
from tests.sandbox.google import Google
from tests.sandbox.kube.api import ApiError
from tests.sandbox.waiting import eventually
from tests.unit.gke.project import MEGA, A, B, Project

TCPXO = "DaemonSet kube-system/gpuready-nccl-tcpxo-installer-v1-0-17"
INJECTOR = "DaemonSet kube-system/gpuready-nri-device-injector"
NETWORKS = "/apis/networking.gke.io/v1/networks"
PARAMETERS = "/apis/networking.gke.io/v1/gkenetworkparamsets"
PODS = "/api/v1/namespaces/kube-system/pods"
ONE_MEGA = MEGA | {"count": 1}


class Gke(Project):
    def __init__(self, monkeypatch, cluster):
        self.kube = cluster
        super().__init__(monkeypatch)
        self.seed_gpu_networks()
        eventually(lambda: self._serves(NETWORKS) and self._serves(PARAMETERS), PATIENCE)

    def new_stand_in(self):
        return Google(self.kube.lend, self.clock.now)

    def plan(self, pools, **options):
        return plan_stack({"kubeconfig": str(self.kube.kubeconfig), "pools": pools, **options}, Run())

    def take(self, steps):
        for step in steps:
            if step["action"] == "apply":
                self.kube.api.apply(step["definition"])
            else:
                self.kube.api.delete(self.kube.api.path_of(step["definition"]))
        return [f"{step['action']} {step['object']}" for step in steps]

    def install(self, pools, **options):
        return self.take(self.plan(pools, **options)["steps"])

    def _serves(self, path):
        try:
            return self.kube.api.get(path)
        except ApiError:
            return None


@pytest.fixture
def gke(monkeypatch, cluster):
    project = Gke(monkeypatch, cluster)
    with project.cleanup:
        yield project


def test_a3_mega_gets_a_plugin_with_its_own_sidecar_an_injector_and_eight_networks(gke):
    pools = gke.apply(ONE_MEGA, gke.pool(count=1))["pools"]
    done = gke.install(pools)

    assert [line for line in done if "DaemonSet" in line] == [f"apply {TCPXO}", f"apply {INJECTOR}"]
    plan = gke.plan(pools)
    assert plan["steps"] == []
    pod = plan["nccl"]["train"]["pod_template"]
    interfaces = json.loads(pod["metadata"]["annotations"]["networking.gke.io/interfaces"])
    networks = [each["metadata"]["name"] for each in gke.kube.api.items(NETWORKS)]
    assert [each["network"] for each in interfaces] == ["default", *networks] != ["default"]
    (sidecar,) = pod["spec"]["initContainers"]
    assert sidecar["image"].endswith("gpudirect-tcpxo/tcpgpudmarxd-dev:v1.0.23")
    assert "dmabuf_import_helper" in pod["metadata"]["annotations"][f"devices.gke.io/container.{sidecar['name']}"]

    def installer_nodes():
        pods = gke.kube.api.items(PODS)
        return [each["spec"].get("nodeName") for each in pods if "tcpxo" in each["metadata"]["name"]]

    eventually(lambda: installer_nodes() == ["gke-prod-train-a0-0"], PATIENCE)


def test_a_new_release_needs_consent_and_a_pool_that_is_left_out_keeps_its_objects(gke):
    pools = gke.apply(ONE_MEGA)["pools"]
    older = {"tcpxo_version": "v1.0.15"}
    gke.install(pools, gke=older)
    assert gke.plan(pools, gke=older)["nccl"]["train"]["sidecars"][0]["image"].endswith(":v1.0.21")

    with pytest.raises(ConsentError, match=r"set tcpxo_version to v1\.0\.15"):
        gke.plan(pools)
    with pytest.raises(InputError, match="sidecar is not known"):
        gke.plan(pools, gke={"tcpxo_version": "v9.9.9"})
    assert set(gke.install(pools, allow_disruption=True)) == {f"apply {TCPXO}", f"delete {TCPXO[:-1]}5"}

    gke.apply(ONE_MEGA | {"count": 0})
    assert gke.install([]) == []
    assert len(gke.install([{"name": "train", "state": "absent"}])) == 18


def test_what_someone_else_installed_is_used_and_not_doubled(gke):
    pools = gke.apply(ONE_MEGA)["pools"]
    for step in gke.plan(pools)["steps"]:
        theirs = step["definition"]
        theirs["metadata"] = {
            key: theirs["metadata"][key] for key in ("name", "namespace") if key in theirs["metadata"]
        }
        theirs["metadata"]["name"] = theirs["metadata"]["name"].removeprefix("gpuready-")
        gke.kube.api.apply(theirs)
    assert gke.install(pools) == []

    gke.kube.api.patch(f"{PARAMETERS}/vpc2", {"spec": {"vpcSubnet": "other"}})
    with pytest.raises(ConflictError, match="vpc2"):
        gke.plan(pools)
    assert gke.install(pools, gke={"network_objects": False}) == []


def test_a_pod_for_each_fabric_is_one_that_kubernetes_accepts(gke):
    ultra = {"instance_type": "a3-ultragpu-8g", "zones": [B], "count": 0}
    gke.cloud.seed_network("gvnic", "172.16.0.0/24")
    named = ["gvnic", *(f"prod-gpu-{number}" for number in range(8))]
    specs = [
        {"name": "high", "instance_type": "a3-highgpu-8g", "zones": [A], "count": 0, "gke": {"version": "1.33"}},
        {"name": "managed", **ultra},
        {"name": "named", **ultra, "gke": {"networks": named}},
    ]
    pools = gke.apply(*specs)["pools"]
    assert len([line for line in gke.install(pools) if "DaemonSet" in line]) == 3

    plan = gke.plan(pools)
    assert plan["steps"] == []
    for name, needs in plan["nccl"].items():
        gke.kube.api.apply(*needs["claim_templates"])
        pod = needs["pod_template"]
        pod["metadata"]["name"], pod["spec"]["containers"][0]["image"] = name, "trainer"
        gke.kube.api.post("/api/v1/namespaces/default/pods?fieldValidation=Strict", pod)
    assert [bool(needs["claim_templates"]) for needs in plan["nccl"].values()] == [False, True, False]
    parameters = gke.kube.api.items(PARAMETERS)
    rdma = [each["metadata"]["name"] for each in parameters if each["spec"]["deviceMode"] == "RDMA"]
    assert rdma == [f"rdma-{number}" for number in range(8)]


def test_a_node_is_ready_only_once_our_installers_have_run(gke):
    pools = gke.apply(ONE_MEGA)["pools"]
    eventually(lambda: gke.kube.allocatable("gke-prod-train-a0-0") == 8, PATIENCE)
    steps = [step for step in gke.plan(pools)["steps"] if "DaemonSet" in step["object"]]
    gate = steps[0]["definition"]["spec"]["template"]["spec"]["schedulingGates"] = [{"name": "example.com/later"}]
    gke.take(steps)
    options = {"kubeconfig": str(gke.kube.kubeconfig), "pools": pools, "wait": True}

    with pytest.raises(WaitTimeoutError, match="gpuready-nccl-tcpxo-installer"):
        check_readiness(options | {"wait_timeout": 1}, Run())

    gke.kube.api.delete(gke.kube.api.path_of(steps[0]["definition"]))
    gate.clear()
    eventually(lambda: not any("tcpxo" in pod["metadata"]["name"] for pod in gke.kube.api.items(PODS)), PATIENCE)
    gke.take(steps[:1])
    assert check_readiness(options | {"wait_timeout": PATIENCE}, Run())["ready"]


def test_our_rdma_installer_keeps_off_the_pools_that_have_gkes(gke):
    gke.cloud.clusters.named(CLUSTER).body["currentMasterVersion"] = "1.36.2-gke.1368000"
    ultra = {"instance_type": "a3-ultragpu-8g", "zones": [B], "count": 1}
    theirs = gke.apply({"name": "theirs", **ultra, "gke": {"rdma_installer": True}})["pools"]
    assert gke.install(theirs) == []

    (step,) = gke.plan([*theirs, *gke.apply({"name": "ours", **ultra})["pools"]])["steps"]
    gke.take([step])

    path = gke.kube.api.path_of(step["definition"])
    eventually(lambda: gke.kube.api.get(path)["status"].get("numberReady"), PATIENCE)
    nodes = [pod["spec"].get("nodeName") for pod in gke.kube.api.items(PODS) if "rdma" in pod["metadata"]["name"]]
    assert nodes == ["gke-prod-ours-b0-0"]


def test_the_driver_installer_serves_gkes_plugin(gke):
    pools = gke.apply(gke.pool(count=1, sharing={"time_slicing": 3}, gke={"driver": "installer-latest"}))["pools"]
    assert gke.kube.allocatable("gke-prod-gpua-a0-0") == 0
    assert gke.install(pools) == ["apply DaemonSet kube-system/gpuready-nvidia-driver-installer-latest"]
    eventually(lambda: gke.kube.allocatable("gke-prod-gpua-a0-0") == 3, PATIENCE)
    assert gke.install(pools) == []


@pytest.mark.slow
def test_the_operator_gets_googles_driver_folder_and_a_quota_before_its_release(gke, ansible):
    specs = [
        gke.pool(count=1, gke={"device_plugin": False}),
        gke.pool("own", count=1),
        gke.pool("cpua", instance_type=gke.cpu_type, count=1),
    ]
    stack = Stack(gke.kube, ansible)
    steps = stack.plan(pools=gke.apply(*specs)["pools"])["steps"]
    quota = next(number for number, step in enumerate(steps) if step["object"].startswith("ResourceQuota"))
    assert quota < [step["action"] for step in steps].index("release")

    stack.apply()

    policy = gke.kube.api.get(POLICY)["spec"]
    assert policy["hostPaths"]["driverInstallDir"] == policy["toolkit"]["installDir"] == "/home/kubernetes/bin/nvidia"
    assert not policy["driver"]["enabled"]
    assert {"name": "RUNTIME_CONFIG_SOURCE", "value": "file"} in policy["toolkit"]["env"]
    stack.expect_gpus(**{"gke-prod-gpua-a0-0": 1, "gke-prod-own-a0-0": 1})
    assert list(stack.pods("nvidia-container-toolkit")) == ["gke-prod-gpua-a0-0"]


@pytest.mark.slow
def test_networks_that_never_come_end_the_run_at_its_deadline(ansible):
    pools = [{"name": "cpu", "instance_type": "e2-standard-4", "count": 3}]
    host = {"gpu_provider": "gke", "gpu_region": Google.region, "gpu_cluster_create": True, "gpu_pools": pools}
    inventory = {"gpu_clusters": {"hosts": {"new": host | {"gpu_wait_timeout": 5}}}}
    with Google() as google:
        google.operation_seconds = 100_000
        run = ansible.playbook("playbooks/cloud.yml", inventory=inventory, env=google.env)

        assert (run.failed, {write.operation for write in google.writes} <= {"compute.networks.insert"}) == (1, True)
    assert "did not finish within 5 s: new (" in " ".join(run.output.split())


def test_the_kubernetes_account_is_made_and_goes_with_a_teardown(gke):
    route = {"name": CLUSTER, "kubeconfig": str(gke.kube.kubeconfig)}
    options = {"gke": {"kubernetes_account": {"namespace": "ml", "name": "trainer"}}}
    gke.take(gke.cluster(**route, **options)["objects"])

    account = gke.kube.api.get("/api/v1/namespaces/ml/serviceaccounts/trainer")
    assert account["metadata"]["annotations"]["iam.gke.io/gcp-service-account"] == gke.cloud.default_account
    assert gke.cluster(**route, **options)["summary"] == []
    removal = gke.cluster(**route, state="absent", keep_foreign=True, preflight=True)
    assert removal["summary"] == ["delete ServiceAccount ml/trainer"]
