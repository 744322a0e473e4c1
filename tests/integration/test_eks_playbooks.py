"""The examples for EKS through the real playbooks, from an empty account and back to one."""

import json
import sys

import pytest

from tests.eks_account import POLICY, contents
from tests.sandbox.paths import ROOT
from tests.sandbox.waiting import eventually

INVENTORY = ROOT / "inventories/eks_training"


def host(**variables):
    pools = [{"name": "system", "instance_type": "m6i.large"}]
    return {"gpu_provider": "eks", "gpu_cluster_create": "true", "gpu_pools": pools, **variables}


def test_the_example_is_short():
    assert len((INVENTORY / "hosts.yml").read_text().splitlines()) < 30


@pytest.mark.slow
@pytest.mark.own_control_planes
@pytest.mark.long
def test_the_example_from_nothing_to_nothing(ansible, aws, clusters):
    empty, aws.policy = contents(aws), POLICY

    def play(name, *arguments, **variables):
        aws.requests.clear()
        return ansible.playbook(f"playbooks/{name}.yml", *arguments, inventory=INVENTORY, extra_vars=variables)

    check = play("cloud", "--check", "--diff")
    assert (check.rc, aws.writes) == (0, [])
    for line in ("create the VPC gpuready-training", "create the cluster", "+ pool train", "EFA device plugin"):
        assert line in check.output

    aws.faults.inject("denied", "CreateNatGateway")
    assert play("cloud").failed == 1
    assert play("cloud").rc == 0
    made = contents(aws)
    assert [len(made[kind]) - len(empty[kind]) for kind in ("vpcs", "addresses", "nat", "roles")] == [1, 1, 1, 3]

    assert {"Key": "team", "Value": "ml"} in aws.client("ec2").describe_launch_template_versions(
        LaunchTemplateName="gpuready.training.train"
    )["LaunchTemplateVersions"][0]["LaunchTemplateData"]["TagSpecifications"][0]["Tags"]

    cluster = clusters["training"]
    aws.autoscale("training", "train", 1)
    (node,) = eventually(lambda: cluster.api.items("/api/v1/nodes?labelSelector=workload%3Dtraining"), 60)
    name = node["metadata"]["name"]
    eventually(lambda: (cluster.allocatable(name), cluster.allocatable(name, "vpc.amazonaws.com/efa")) == (8, 32), 60)

    unconfirmed = play("teardown", gpu_teardown_confirm="trainin")
    assert (unconfirmed.failed, aws.writes) == (1, [])
    assert "delete the NAT gateway" in unconfirmed.output

    assert play("teardown", gpu_teardown_confirm="training").rc == 0
    assert contents(aws) == empty
    again = play("teardown")
    assert (again.rc, again.changed, aws.beyond_policy) == (0, 0, [])


def test_bad_inventories_stop_before_anything_is_created(ansible, aws):
    hosts = {
        "bad-pool": host(gpu_pools=[{"name": "a", "instance_type": "g5.xlarg"}]),
        "bad-stack": host(nvidia_gpu_stack_namespace="No Good"),
        "typo": host(gpu_cluster_create=""),
        "one": host(gpu_cluster_name="same"),
        "other": host(gpu_cluster_name="same", gpu_region=aws.region),
    }

    run = ansible.playbook("playbooks/cloud.yml", inventory={"gpu_clusters": {"hosts": hosts}})

    assert (run.failed, aws.writes) == (5, [])
    output = " ".join(run.output.split())
    for cause in (
        "is unknown to EC2",
        "'No Good'",
        "'typo' does not exist",
        "'one' leads to the same cluster as other",
    ):
        assert cause in output


@pytest.mark.slow
def test_an_autoscaler_that_has_no_node_fails_the_run(ansible, aws):
    aws.seed_cluster("empty")
    pools = [{"name": "gpu", "instance_type": "g5.xlarge", "autoscaling": {"min": 0, "max": 2}}]
    inventory = {"gpu_clusters": {"hosts": {"empty": host(gpu_pools=pools, gpu_wait_timeout=30)}}}

    run = ansible.playbook("playbooks/cloud.yml", inventory=inventory)

    assert run.failed == 1
    assert "has not started after 30 s, so pools may not autoscale: Unschedulable" in " ".join(run.output.split())


@pytest.mark.slow
def test_teardown_leaves_a_foreign_cluster_as_it_was_found(ansible, aws, clusters):
    aws.seed_cluster("theirs")
    before = contents(aws)
    pools = [{"name": "gpu", "instance_type": "g5.xlarge", "autoscaling": {"min": 1, "max": 2}}]
    inventory = {"gpu_clusters": {"hosts": {"theirs": host(gpu_cluster_create=False, gpu_pools=pools)}}}
    api = clusters["theirs"].api

    def workloads():
        return api.items("/apis/apps/v1/daemonsets") + api.items("/apis/apps/v1/deployments")

    assert ansible.playbook("playbooks/cloud.yml", inventory=inventory).rc == 0
    assert len(workloads()) == 3

    confirmed = {"gpu_teardown_confirm": ["another", "theirs"]}
    assert ansible.playbook("playbooks/teardown.yml", inventory=inventory, extra_vars=confirmed).rc == 0
    assert (contents(aws), workloads()) == (before, [])


@pytest.mark.slow
def test_the_clusters_own_objects_are_planned_again_after_another_runs_write(ansible, aws, clusters, tmp_path):
    aws.seed_cluster("demo")
    pools = [{"name": "burst", "instance_type": "m5.large", "autoscaling": {"min": 0, "max": 2}}]
    theirs = {"provider": "eks", "cluster": "demo", "pools": pools, "preflight": True}
    theirs["eks"] = {"autoscaler_image": "hub.invalid/autoscaler:theirs"}
    role = {"name": "gpuready.k8s.cloud_common"}
    tasks = [
        {"ansible.builtin.include_role": role | {"tasks_from": "validate"}},
        {"gpuready.k8s.gpu_cluster": theirs, "register": "other"},
        {"gpuready.k8s.gpu_apply": {"kubeconfig": "{{ cloud_common_kubeconfig }}", "steps": "{{ other.objects }}"}},
        {"ansible.builtin.include_role": role | {"tasks_from": "apply_objects"}},
    ]
    play = {"hosts": "localhost", "gather_facts": False, "tasks": tasks}
    play["module_defaults"] = {"group/gpuready.k8s.cloud": {"provider": "eks"}}
    play["vars"] = {"gpu_cluster_name": "demo", "gpu_pools": pools, "ansible_python_interpreter": sys.executable}
    (tmp_path / "play.yml").write_text(json.dumps([play]))

    run = ansible.playbook(str(tmp_path / "play.yml"))

    assert run.rc == 0, run.output
    ours = clusters["demo"].api.get("/apis/apps/v1/namespaces/kube-system/deployments/gpuready-cluster-autoscaler")
    assert "theirs" not in ours["spec"]["template"]["spec"]["containers"][0]["image"]
