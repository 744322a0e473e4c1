"""The examples that ansible-doc prints. Those of the host modules run in the molecule scenario bare_metal."""

import importlib
import json

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpuready.k8s.plugins.module_utils._model.spec import parse_pools

from tests.sandbox.machines import Machine
from tests.sandbox.paths import ROOT
from tests.sandbox.waiting import eventually

WHOLE_WAY = ("gpu_variables_info", "gpu_node_pool")
POOLS = ("gpu_node_pool_info", "gpu_cluster_info", "gpu_stack_info", "gpu_apply")
GPUS = ("gpu_readiness_info", "gpu_workload_check", "gpu_node_maintenance", "gpu_daemonset_tolerations", "gpu_cluster")
OF_A_FLEET = ("gpu_capacity_info", "gpu_fleet_info", "gpu_node_repair")
OF_ROLES = ("gpu_show", "gpu_role_step")


def examples(name, real_names):
    text = importlib.import_module(f"ansible_collections.gpuready.k8s.plugins.modules.{name}").EXAMPLES
    for placeholder, real in real_names.items():
        text = text.replace(placeholder, real)
    return yaml.safe_load(text)


def test_every_modules_example_runs(aws, clusters, ansible, tmp_path):
    modules = {path.stem for path in ROOT.glob("plugins/modules/*.py") if "_host_" not in path.stem}
    assert {*WHOLE_WAY, *POOLS, *GPUS, *OF_A_FLEET, *OF_ROLES} == modules
    seeded = aws.seed_cluster("research", version="1.36")
    cluster = clusters["research"]
    real_names = {
        "subnet-0a1b2c3d, subnet-4e5f6a7b": ", ".join(seeded.subnets),
        "research-cluster": seeded.cluster_role_arn,
        # The role eks, which is not part of the example, would have made one.
        "name: train\n": f"name: train\n    eks: {{node_role: '{seeded.node_role_arn}'}}\n",
    }
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/rack-a").symlink_to(cluster.kubeconfig)
    ansible.env["HOME"] = str(tmp_path)
    cluster.set_machines("rack", [Machine(name="gpu01")])
    pod = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "agent", "image": "fluent-bit"}]}}
    cluster.api.apply(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "logging"}},
        {
            "apiVersion": "apps/v1",
            "kind": "DaemonSet",
            "metadata": {"name": "fluent-bit", "namespace": "logging"},
            "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": pod},
        },
    )

    def run(modules):
        tasks = [task for name in modules for task in examples(name, real_names)]
        play = {"hosts": "localhost", "gather_facts": False, "vars": {"gpu_pools": "{{ found.pools }}"}, "tasks": tasks}
        (tmp_path / "examples.json").write_text(json.dumps([play]))
        assert ansible.playbook(tmp_path / "examples.json").rc == 0

    # With no kubeconfig around, only the access that the example hands on can reach the cluster.
    run(WHOLE_WAY)
    (shared,) = cluster.api.items("/api/v1/nodes?labelSelector=gpuready/pool=infer")
    assert cluster.allocatable(shared["metadata"]["name"]) == 4

    ansible.env["KUBECONFIG"] = str(cluster.kubeconfig)
    run(POOLS)
    aws.autoscale("research", "train", 2)
    nodes = "/api/v1/nodes?labelSelector=gpuready/pool"
    eventually(
        lambda: sum(cluster.allocatable(node["metadata"]["name"]) for node in cluster.api.items(nodes)) == 23, 120
    )
    (tmp_path / "snapshot.json").write_text(cluster.kubectl("get", "nodes,daemonsets,pods,events", "-A", "-o", "json"))
    run(("gpu_node_pool_info", *OF_ROLES, *GPUS))
    assert aws.client("eks").list_nodegroups(clusterName="research")["nodegroups"] == []


@pytest.mark.slow
def test_the_examples_for_a_fleet_run(aws, clusters, ansible, tmp_path):
    aws.seed_cluster("research")
    cluster = clusters["research"]
    host = {"gpu_provider": "eks", "gpu_pools": [{"name": "train", "instance_type": "g6.xlarge", "count": 1}]}
    assert ansible.playbook("playbooks/cloud.yml", inventory={"gpu_clusters": {"hosts": {"research": host}}}).rc == 0
    (old,) = cluster.api.items("/api/v1/nodes")
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/lab").symlink_to(cluster.kubeconfig)
    (tmp_path / "edge.json").write_text(cluster.kubectl("get", "nodes,daemonsets,pods", "-A", "-o", "json"))
    real_names = {"ip-10-0-0-13.us-east-2.compute.internal": old["metadata"]["name"]}
    tasks = [task for name in OF_A_FLEET for task in examples(name, real_names)]
    # The simulated exporters have addresses that lead nowhere.
    defaults = {"gpuready.k8s.gpu_fleet_info": {"measure_use": False}}
    play = {"hosts": "localhost", "gather_facts": False, "module_defaults": defaults, "tasks": tasks}
    (tmp_path / "examples.json").write_text(json.dumps([play]))

    run = ansible.playbook(tmp_path / "examples.json", env={"HOME": str(tmp_path)})

    assert (run.rc, "p5.48xlarge" in run.output, (tmp_path / "gpu-reports/fleet.csv").exists()) == (0, True, True)
    (new,) = cluster.api.items("/api/v1/nodes")
    assert new["spec"]["providerID"] != old["spec"]["providerID"]


def entry_points(role):
    return yaml.safe_load((ROOT / f"roles/{role}/meta/argument_specs.yml").read_text())["argument_specs"]


@pytest.mark.parametrize("role", sorted({path.name for path in ROOT.glob("roles/*")} - {"cloud_common"}))
def test_a_roles_example_states_only_what_the_role_takes(role):
    main = entry_points(role)["main"]
    (play,) = yaml.safe_load(main["examples"])
    assert f"gpuready.k8s.{role}" in play["roles"]
    assert all(entry_points(name.removeprefix("gpuready.k8s.")) for name in play["roles"])
    shared = {name for name in play["vars"] if f"C({name})" in str(main)}
    own = {name: value for name, value in play["vars"].items() if name.startswith(role) or name not in shared}
    assert ArgumentSpecValidator(main["options"]).validate(own).error_messages == []
    assert parse_pools(play["vars"]["gpu_pools"])


@pytest.mark.slow
def test_the_example_of_the_role_existing_runs(cluster, ansible, tmp_path):
    machine = Machine(name="gpu01", gpus=8, has_driver=True, has_toolkit=True, nvidia_is_default_runtime=True)
    cluster.set_machines("rack", [machine])
    example = entry_points("existing")["main"]["examples"].replace("~/.kube/rack-a", str(cluster.kubeconfig))
    (tmp_path / "example.yml").write_text(example)
    run = ansible.playbook(tmp_path / "example.yml", extra_vars={"nvidia_gpu_stack_mode": "device_plugin"})
    assert (run.rc, cluster.allocatable("gpu01")) == (0, 8)
