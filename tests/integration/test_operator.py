"""Our GPU Operator release, with real Helm on the real control plane."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import ConflictError, ConsentError

from tests.integration.operator_support import H100, OPERATORS_PLUGIN, PATIENCE, POLICY, RELEASE, Stack
from tests.integration.test_monitoring import add_prometheus
from tests.integration.test_stack_role import write_playbook
from tests.sandbox.bare import KUBEADM, OPENSUSE, RKE2, UBUNTU, control_plane_machine, gpu_machine
from tests.sandbox.kube.behaviours.gpu_operator.checkout import real_controller
from tests.sandbox.kube.watch import Watch
from tests.sandbox.upstream import STAND_IN_CHART, install_operator_crds, operator_chart
from tests.sandbox.waiting import eventually
from tests.unit.stack.builders import PLUGIN, POOL, cloud_pool

# Helm would read an unquoted y as true.
SPOT = {"key": "kubernetes.azure.com/scalesetpriority", "value": "y", "effect": "NoSchedule"}
NFD, PROMETHEUS = "nfd", "prometheus"
CONFIG = "nvidia.com/device-plugin.config"
KEY = {"name": "NGC_API_KEY", "value": "made-up-key-0123456789"}


@pytest.fixture
def stack(cluster, ansible):
    return Stack(cluster, ansible)


def install_other_nfd(cluster, tmp_path, fields):
    """As an SR-IOV operator brings it."""
    chart = shutil.copytree(
        STAND_IN_CHART, tmp_path / "nfd", ignore=shutil.ignore_patterns("crds", "policy.*", "oper*")
    )
    setting = f"node-feature-discovery.worker.config.sources.pci.deviceLabelFields={{{fields}}}"
    cluster.helm("install", "sriov", chart, "--namespace=sriov", "--create-namespace", f"--set={setting}")


@pytest.mark.parametrize(
    ("distribution", "system", "others"),
    [
        pytest.param(KUBEADM, UBUNTU, (), marks=pytest.mark.slow),
        (RKE2, UBUNTU, (NFD, PROMETHEUS)),
        pytest.param(KUBEADM, OPENSUSE, (NFD,), marks=pytest.mark.slow),
        pytest.param(RKE2, OPENSUSE, (PROMETHEUS,), marks=pytest.mark.slow),
    ],
)
def test_from_a_bare_cluster_to_gpus_and_no_second_change(cluster, stack, tmp_path, distribution, system, others):
    machine = replace(gpu_machine("gpu", distribution, system), taints=[SPOT])
    cluster.set_machines("all", [control_plane_machine(distribution), machine])
    pools = [{"name": "a", "nodes": ["gpu"], "taints": [SPOT]}]
    if PROMETHEUS in others:
        add_prometheus(cluster, namespaces={})
    if NFD in others:
        install_other_nfd(cluster, tmp_path, "class,vendor")
        worker = "/apis/apps/v1/namespaces/sriov/daemonsets/sriov-node-feature-discovery-worker"
        cluster.api.patch(worker, {"spec": {"template": {"spec": {"tolerations": [{"operator": "Exists"}]}}}})
    options = {"mode": "operator", "host_pools": True} if system == OPENSUSE else {}
    home = tmp_path / "home"
    home.mkdir()
    environment = {"HOME": str(home), "ANSIBLE_REMOTE_TMP": str(tmp_path), "HELM_KUBECONTEXT": "left-over"}
    environment |= dict.fromkeys(("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"), "")

    result = stack.attempt(env=environment, pools=pools, **options)

    assert (result["failed"], list(home.iterdir())) == (False, [])
    assert result["done"][0] == "applied Namespace gpu-stack"
    assert result["done"][-1] == f"deployed Helm release gpu-stack/{RELEASE}"
    stack.expect_gpus(gpu=2)
    assert bool(stack.pods("-driver-")) == (system == UBUNTU)
    assert bool(stack.pods(f"{RELEASE}-node-feature-discovery")) != (NFD in others)
    if PROMETHEUS in others:
        (monitor,) = cluster.api.items("/apis/monitoring.coreos.com/v1/servicemonitors")
        service = cluster.api.get("/api/v1/namespaces/gpu-stack/services/nvidia-dcgm-exporter")
        assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
        assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    eventually(lambda: "nvidia.com/gpu.product" in stack.labels("gpu"), PATIENCE)
    assert stack.plan()["steps"] == []
    assert stack.plan(host_pools=False, mode="auto")["steps"] == []


@pytest.mark.slow
def test_sharing_restarts_only_the_plugins_that_it_concerns(cluster, stack):
    def share(**methods):
        labels = {
            name: {POOL: name}
            | ({"nvidia.com/mig.config": f"all-{n}"} if how == "mig" else {CONFIG: f"gpuready-{how}-{n}"})
            for name, (how, n) in methods.items()
        }
        sharing = {name: {how.replace("-", "_"): n} for name, (how, n) in methods.items()}
        stack.apply(pools=[cloud_pool(name, driver=False, gpu=H100, sharing=sharing[name]) for name in methods])
        cluster.set_machines("all", [replace(gpu_machine(name), labels=labels[name]) for name in methods])

    def plugins():
        return {node: pod["metadata"]["uid"] for node, pod in stack.pods("device-plugin-daemonset").items()}

    share(a=("time-slicing", 4), b=("mps", 3), c=("mig", "1g.10gb"))
    stack.expect_gpus(a=8, b=6, c=14)
    before = plugins()
    stack.start_job("b")

    share(a=("time-slicing", 5), b=("mps", 3), c=("mig", "1g.10gb"))
    stack.expect_gpus(a=10, b=6, c=14)
    assert plugins() == before

    edited = '{"version": "v1", "sharing": {"timeSlicing": {"resources": [{"name": "nvidia.com/gpu", "replicas": 2}]}}}'
    values = {"devicePlugin": {"config": {"data": {"gpuready-time-slicing-5": edited}}}}
    with pytest.raises(ConsentError, match=r"restarts the MPS daemons\. It stops the GPU pods default/job"):
        stack.plan(operator_values=values)
    stack.apply(allow_disruption=True)
    stack.expect_gpus(a=4, b=6, c=14)


@pytest.mark.slow
def test_the_plain_plugin_slices_time_for_each_pool(cluster, stack):
    machines = [replace(gpu_machine(name, os_image=OPENSUSE), labels={POOL: name}) for name in "ab"]
    cluster.set_machines("all", machines)
    whole = cloud_pool("b", default_runtime=False)
    stack.apply(pools=[cloud_pool("a", default_runtime=False, sharing={"time_slicing": 4}), whole])
    stack.expect_gpus(a=8, b=2)
    untouched = stack.pods(PLUGIN)["b"]["metadata"]["uid"]

    stack.apply(pools=[cloud_pool("a", default_runtime=False, sharing={"time_slicing": 3}), whole])

    stack.expect_gpus(a=6, b=2)
    assert stack.pods(PLUGIN)["b"]["metadata"]["uid"] == untouched
    configs = {each["metadata"]["name"] for each in cluster.api.items("/api/v1/namespaces/gpu-stack/configmaps")}
    assert {name for name in configs if "slicing" in name} == {"gpuready-time-slicing-3"}
    assert stack.plan()["steps"] == []


@pytest.mark.slow
def test_switching_modes_never_doubles_a_plugin_and_removal_leaves_nothing(cluster, stack):
    cluster.set_machines("all", [replace(gpu_machine("gpu", os_image=OPENSUSE), labels={POOL: "a"})])
    labels_before, plugins, most = stack.labels("gpu"), set(), [0]

    def count(pod, exists):
        if "device-plugin" in pod["metadata"]["name"]:
            (plugins.add if exists else plugins.discard)(pod["metadata"]["uid"])
            most[0] = max(most[0], len(plugins))

    watch = Watch(cluster.api, "/api/v1/pods", count)
    switches = (("auto", PLUGIN, ""), ("operator", OPERATORS_PLUGIN, "release"), ("device_plugin", PLUGIN, "await"))
    for mode, plugin, interrupted_at in switches:
        steps = stack.plan(pools=[cloud_pool("a", default_runtime=False)], mode=mode)["steps"]
        if interrupted_at:
            assert not stack.take(steps[: [step["action"] for step in steps].index(interrupted_at)])["failed"]
        stack.apply()
        eventually(lambda plugin=plugin: "gpu" in stack.pods(plugin), PATIENCE)
        stack.expect_gpus(gpu=2)
        assert stack.plan()["steps"] == []
    watch.stop()
    assert most == [1]
    assert stack.labels("gpu") == labels_before | {"nvidia.com/gpu.present": "true"}

    stack.apply(state="absent")

    eventually(lambda: not stack.pods(""), PATIENCE)
    for kind in ("daemonsets", "deployments", "services", "secrets", "clusterpolicies"):
        eventually(lambda kind=kind: not cluster.kubectl("get", kind, "--namespace=gpu-stack", "--output=name"))
    assert "gpuready" not in cluster.kubectl("get", "configmaps", "--namespace=gpu-stack", "--output=name")
    assert stack.plan()["steps"] == []


NEW_DRIVER = {"version": "610.57.04"}
UNKNOWN_GPU_LABEL = {"worker": {"config": {"sources": {"pci": {"deviceLabelFields": ["vendor", "device"]}}}}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("harmless", "harmful"),
    [
        ({"driver": NEW_DRIVER | {"upgradePolicy": {"autoUpgrade": False}}}, {"driver": NEW_DRIVER}),
        (None, {"sandboxWorkloads": {"enabled": True, "defaultWorkload": "vm-passthrough"}}),
        (None, {"node-feature-discovery": UNKNOWN_GPU_LABEL}),
    ],
)
def test_an_edit_that_kills_a_job_by_a_detour_is_refused_without_consent(cluster, stack, harmless, harmful):
    cluster.set_machines("all", [replace(gpu_machine("gpu"), labels={POOL: "a"})])
    stack.apply(pools=[cloud_pool("a", driver=False)])
    stack.expect_gpus(gpu=2)
    stack.run_job("gpu", has_controller=True)
    if harmless:
        stack.apply(operator_values=harmless)

    with pytest.raises(ConsentError, match=r"default/job.* -e gpu_allow_disruption=a "):
        stack.plan(operator_values=harmful)
    assert stack.job_runs()

    stack.apply(allow_disruption="a")
    eventually(lambda: not stack.job_runs(), PATIENCE)


@pytest.mark.slow
def test_a_new_taint_is_tolerated_through_the_values_before_it_arrives(cluster, stack, ansible, tmp_path):
    cluster.set_machines("all", [control_plane_machine(), replace(gpu_machine("gpu"), labels={POOL: "a"})])
    stack.apply(pools=[cloud_pool("a", driver=False)])
    stack.expect_gpus(gpu=2)
    stack.start_job("gpu")
    cluster.clear_requests()
    variables = {
        "gpu_pools": [cloud_pool("a", driver=False, taints=["team=ml:NoExecute"])],
        "gpu_kubeconfig": yaml.safe_load(cluster.kubeconfig.read_text()),
        "nvidia_gpu_stack_operator_values": {"gfd": {"env": [KEY]}},
    }
    play = write_playbook(tmp_path, "validate", "tolerations")

    run = ansible.playbook(play, "-vvvv", "--diff", extra_vars=variables)

    assert (run.rc, run.changed) == (0, 1)
    assert cluster.admin_token not in run.output
    policy, controller = cluster.api.get(POLICY), (real_controller() or Path()).name
    assert (KEY["name"] in run.output, KEY["value"] in run.output) == (True, False)
    assert policy["spec"]["gfd"]["env"] == [KEY]
    assert [entry["key"] for entry in policy["spec"]["daemonsets"]["tolerations"]] == ["nvidia.com/gpu", "team"]
    assert {entry["manager"] for entry in policy["metadata"]["managedFields"]} - {"sandbox", controller} == {"helm"}
    assert "gpu" in stack.pods("job")


@pytest.mark.slow
def test_an_old_crd_is_upgraded_and_a_broken_release_is_repaired(cluster, stack):
    old = yaml.safe_load((STAND_IN_CHART / "crds" / "nvidia.com_clusterpolicies.yaml").read_text())
    old["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {
        "type": "object",
        "properties": {"spec": {"type": "object"}},
    }
    cluster.api.apply(old)
    cluster.set_machines("all", [replace(gpu_machine("gpu"), labels={POOL: "a"})])

    stack.apply(pools=[cloud_pool("a", driver=False)])
    assert cluster.api.get(POLICY)["spec"]["devicePlugin"]["enabled"] is True

    stack.expect_gpus(gpu=2)
    cluster.api.delete(POLICY)
    assert stack.apply() == [f"deployed Helm release gpu-stack/{RELEASE}"]
    stack.expect_gpus(gpu=2)
    assert stack.plan()["steps"] == []

    newest = f"/api/v1/namespaces/gpu-stack/secrets/sh.helm.release.v1.{RELEASE}.v2"
    cluster.api.patch(newest, {"metadata": {"labels": {"status": "pending-upgrade"}}})
    with pytest.raises(ConflictError, match="another run may be at work"):
        stack.plan()


def test_the_rendered_objects_are_strictly_valid_and_pull_only_listed_images_from_the_mirror(cluster, stack, tmp_path):
    install_operator_crds(cluster.api)
    cluster.set_machines("all", [replace(gpu_machine("gpu", RKE2, "Rocky Linux 9.5"), labels={POOL: "old"})])
    pools = [
        cloud_pool("old", driver=False, gpu={"model": "V100", "count": 1}, taints=[SPOT], sharing={"mps": 2}),
        cloud_pool("new", driver=False, gpu=H100, sharing={"mig": "1g.10gb"}, details={"stack": {"os": "ubuntu24.04"}}),
        cloud_pool("whole", plugin=True),
    ]
    plan = stack.plan(pools=pools, mirror="hub.corp/gpu", pull_secrets=["hub"], driver_proxy={"no_proxy": ".corp"})
    (tmp_path / "values.json").write_text(json.dumps(plan["operator"]["values"]))

    text = cluster.helm("template", RELEASE, operator_chart(), "--no-hooks", f"--values={tmp_path}/values.json")

    rendered = [each for each in yaml.safe_load_all(text) if each]
    assert {"ClusterPolicy", "NVIDIADriver", "DaemonSet"} <= {each["kind"] for each in rendered}
    for each in rendered:
        cluster.api.post(cluster.api.path_of(each).rpartition("/")[0] + "?dryRun=All&fieldValidation=Strict", each)
    (policy,) = (each["spec"] for each in rendered if each["kind"] == "ClusterPolicy")
    (driver,) = (each["spec"] for each in rendered if each["kind"] == "NVIDIADriver")
    sections = [policy[name] for name in ("validator", "toolkit", "devicePlugin", "gfd", "dcgmExporter", "migManager")]
    assert [each["imagePullSecrets"] for each in (*sections, driver)] == [["hub"]] * 7
    pulled = {"{repository}/{image}:{version}".format(**each) for each in (*sections, driver["manager"])}
    pulled |= {"{repository}/{image}:{version}-".format(**driver) + each for each in ("rocky9", "ubuntu24.04")}
    pulled |= set(re.findall(r'image: "?([^"\s]+/[^"\s]+)', text))
    assert pulled == {each["image"] for each in plan["images"]}
    assert all(image.startswith("hub.corp/gpu/") for image in pulled)


def test_the_images_of_an_inventory_are_printed_without_a_cluster(ansible):
    host = {"gpu_pools": [{"name": "a", "instance_type": "g5.xlarge"}], "nvidia_gpu_stack_mirror": "hub.invalid"}
    run = ansible.playbook("playbooks/images.yml", inventory={"gpu_clusters": {"hosts": {"far": host}}})
    assert (run.rc, run.changed) == (0, 0)
    assert "nvcr.io/nvidia/k8s/container-toolkit:v1.20.0: hub.invalid/nvidia/k8s/container-toolkit" in run.output


def test_a_chart_that_cannot_be_rendered_fails_before_any_write(cluster, stack):
    values = {"devicePlugin": {"config": {"create": True, "name": ""}}}
    result = stack.attempt(pools=[cloud_pool("a", driver=False)], operator_values=values)
    assert (result["failed"], result["changed"], cluster.writes()) == (True, False, [])
    assert "Cannot render the chart" in result["msg"]
    assert "devicePlugin.config" in result["msg"]


def test_someone_elses_operator_is_the_owner(cluster, stack):
    install_operator_crds(cluster.api)
    cluster.helm("install", "theirs", operator_chart(), "--namespace=nvidia", "--create-namespace", "--skip-crds")

    plan = stack.plan(pools=[cloud_pool("a", driver=False, taints=[SPOT])], mode="operator", expect_tolerations=True)

    assert (plan["operator"], plan["needs_tolerations"], plan["steps"]) == (None, True, [])
    assert "ClusterPolicy cluster-policy is someone else's" in " ".join(stack.warnings)
    cluster.api.delete(POLICY)
    eventually(lambda: not cluster.api.items(POLICY.rpartition("/")[0]))
    with pytest.raises(ConflictError, match="nvidia/gpu-operator is someone else's GPU Operator"):
        stack.plan()


def test_an_nfd_whose_labels_the_operator_ignores_is_reported(cluster, stack, tmp_path):
    cluster.set_machines("all", [replace(gpu_machine("gpu"), labels={POOL: "a"})])
    install_other_nfd(cluster, tmp_path, "class,vendor,device")
    eventually(lambda: any("10de" in key for key in stack.labels("gpu")), PATIENCE)
    with pytest.raises(ConflictError, match=r"as \S+pci-0302_10de_2330.present, which the GPU Operator ignores"):
        stack.plan(pools=[cloud_pool("a", driver=False)])
