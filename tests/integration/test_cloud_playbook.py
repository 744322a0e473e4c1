"""playbooks/cloud.yml on EKS, run as a user runs it."""

import copy
import itertools
import re

import pytest

from tests.integration.operator_support import Stack
from tests.sandbox.waiting import eventually

PLAYBOOK = "playbooks/cloud.yml"
TEMPLATE_TAG = "k8s.io/cluster-autoscaler/node-template/"
STACK = "/apis/apps/v1/namespaces/gpu-stack/daemonsets"
POOLS = [
    {"name": "system", "instance_type": "m6i.large", "count": 1},
    {"name": "train", "instance_type": "g5.12xlarge", "count": 1, "taints": ["dedicated=training:NoSchedule"]},
    {"name": "burst", "instance_type": "g6.xlarge", "autoscaling": {"min": 0, "max": 8}, "taints": "tier:NoSchedule"},
]


def inventory(pools, **variables):
    return {"gpu_clusters": {"hosts": {"demo": {"gpu_provider": "eks", "gpu_pools": pools, **variables}}}}


def gpus(cluster, pool):
    nodes = cluster.api.items(f"/api/v1/nodes?labelSelector=gpuready/pool={pool}")
    return sum(cluster.allocatable(node["metadata"]["name"]) for node in nodes)


def plugins(cluster):
    return [
        item for item in cluster.api.items("/apis/apps/v1/daemonsets") if "device-plugin" in item["metadata"]["name"]
    ]


def autoscaler_tags(aws, pool):
    group = aws.client("eks").describe_nodegroup(clusterName="demo", nodegroupName=pool)["nodegroup"]
    names = [group["resources"]["autoScalingGroups"][0]["name"]]
    (found,) = aws.client("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=names)["AutoScalingGroups"]
    return {tag["Key"].removeprefix(TEMPLATE_TAG): tag["Value"] for tag in found["Tags"]}


def forget(aws, cluster):
    aws.requests.clear()
    cluster.clear_requests()


@pytest.mark.long
def test_from_no_pools_to_usable_gpus_and_through_later_changes(aws, clusters, ansible):
    aws.seed_cluster("demo")
    cluster = clusters["demo"]
    pools = copy.deepcopy(POOLS)
    # Left over from work on another cluster.
    ansible.env |= {"K8S_AUTH_HOST": "https://127.0.0.1:1", "K8S_AUTH_API_KEY": "stale"}

    first = ansible.playbook(PLAYBOOK, inventory=inventory(pools))
    assert (first.rc, gpus(cluster, "train"), gpus(cluster, "system")) == (0, 4, 0)
    assert "[demo] pool 'train': creating" in first.output
    assert "train 1 4 A10G node image 4 of 4" in [" ".join(line.split()) for line in first.output.splitlines()]

    # The autoscaler grows the pool that was empty: its nodes get GPUs with no run, and a run leaves it alone.
    aws.autoscale("demo", "burst", 5)
    eventually(lambda: gpus(cluster, "burst") == 5, 120)
    forget(aws, cluster)
    second = ansible.playbook(PLAYBOOK, inventory=inventory(pools))
    assert (second.rc, second.changed, aws.writes, cluster.writes(), gpus(cluster, "burst")) == (0, 0, [], [], 5)
    assert "IAM role" in first.output
    assert "IAM role" not in second.output

    (plugin,) = plugins(cluster)
    kept = [entry for entry in plugin["spec"]["template"]["spec"]["tolerations"] if entry.get("key") != "dedicated"]
    cluster.api.patch(f"{STACK}/{plugin['metadata']['name']}", {"spec": {"template": {"spec": {"tolerations": kept}}}})
    eventually(lambda: gpus(cluster, "train") == 0, 120)

    pools[2]["taints"] = ["tier:NoSchedule", "team=ml:NoSchedule"]
    forget(aws, cluster)
    check = ansible.playbook(PLAYBOOK, "--check", "--diff", inventory=inventory(pools))
    assert (check.rc, aws.writes, cluster.writes()) == (0, [], [])

    real = ansible.playbook(PLAYBOOK, "--diff", inventory=inventory(pools))
    assert (real.rc, real.changed) == (0, check.changed)
    assert diff_lines(real) == diff_lines(check) != []
    assert (gpus(cluster, "train"), gpus(cluster, "burst")) == (4, 5)
    assert [write.operation for write in aws.writes] == ["UpdateNodegroupConfig", "CreateOrUpdateTags"]
    widened = [write.timestamp for write in cluster.writes() if write.namespace == "gpu-stack"]
    assert max(widened) < aws.writes[0].time
    assert autoscaler_tags(aws, "burst")["taint/team"] == "ml:NoSchedule"


def diff_lines(run):
    return sorted(line for line in run.output.splitlines() if line.startswith(("+", "-")))


@pytest.mark.slow
def test_a_plugin_that_is_there_is_used_and_no_credential_is_shown(aws, clusters, ansible):
    aws.access_key, aws.secret_key = "MARKERACCESSKEY", "marker-secret-key"
    aws.seed_cluster("demo")
    cluster = clusters["demo"]
    container = {
        "name": "plugin",
        "image": "nvcr.io/nvidia/k8s-device-plugin:v0.17.1",
        "volumeMounts": [{"name": "plugins", "mountPath": "/var/lib/kubelet/device-plugins"}],
    }
    pod = {
        "containers": [container],
        "volumes": [{"name": "plugins", "hostPath": {"path": "/var/lib/kubelet/device-plugins"}}],
    }
    cluster.api.apply(
        {
            "apiVersion": "apps/v1",
            "kind": "DaemonSet",
            "metadata": {"name": "nvidia-device-plugin-daemonset", "namespace": "kube-system"},
            "spec": {
                "selector": {"matchLabels": {"a": "b"}},
                "template": {"metadata": {"labels": {"a": "b"}}, "spec": pod},
            },
        }
    )
    # The environment keeps its old keys, which AWS now refuses: only those in the inventory can work.
    keys = {"eks_access_key": aws.access_key, "eks_secret_key": aws.secret_key}

    run = ansible.playbook(PLAYBOOK, "-vvv", "--diff", inventory=inventory(POOLS[:2], **keys))

    assert (run.rc, gpus(cluster, "train")) == (0, 4)
    assert [plugin["metadata"]["namespace"] for plugin in plugins(cluster)] == ["kube-system"]
    assert "gpu_daemonset_on_cpu_nodes" in run.output
    for secret in (aws.secret_key, "k8s-aws-v1.", "GPUREADY_EKS_CREDENTIALS"):
        assert secret not in run.output


def test_each_bad_cluster_of_a_fleet_fails_before_any_write(aws, clusters, ansible):
    aws.seed_cluster("demo")
    good = {"gpu_provider": "eks", "gpu_pools": POOLS}
    hosts = {
        "demo": good,
        "twin": good | {"gpu_cluster_name": "demo"},
        "typo": good,
        "badpool": good | {"gpu_cluster_name": "demo", "gpu_pools": [*POOLS, {"name": "x", "taints": ["a:Never"]}]},
        "nowhere": good | {"gpu_provider": "ekss"},
    }
    run = ansible.playbook(PLAYBOOK, inventory={"gpu_clusters": {"hosts": hosts}})

    assert (run.failed, aws.writes, clusters["demo"].writes()) == (5, [], [])
    said = " ".join(run.output.split())
    for words in ("the same cluster as twin", "'typo' does not exist", "unknown effect 'Never'", "is 'ekss'"):
        assert words in said.replace("''", "'")
    assert "Traceback" not in run.output


def test_an_inventory_with_no_cluster_is_a_failure(ansible):
    run = ansible.playbook(PLAYBOOK)
    assert run.rc != 0
    assert "no host in the group gpu_clusters" in " ".join(run.output.split())


@pytest.mark.slow
def test_a_fallback_comes_to_usable_gpus_and_a_rollout_waits_for_a_job(aws, clusters, ansible):
    aws.seed_cluster("demo")
    cluster = clusters["demo"]
    aws.out_of_stock.add("g5.xlarge")
    pools = [
        {"name": "a", "gpu": {"model": "A10G", "count": 1}, "count": 1, "fallback": [{"instance_type": "g6.xlarge"}]},
        {"name": "b", "instance_type": "g6.xlarge", "count": 1},
    ]
    prices = {"g5.xlarge": 0.001, "g6.xlarge": 2}

    first = ansible.playbook(PLAYBOOK, inventory=inventory(pools, gpu_prices=prices))
    assert (first.rc, gpus(cluster, "a"), "attempt 2 of 2, g6.xlarge" in first.output) == (0, 1, True)
    assert "Cost per hour: 0.00 -> 2.00..4.00" in first.output
    assert ansible.playbook("playbooks/doctor.yml", inventory=inventory(pools)).output.count("wrong_gpu_model") == 0

    (node,) = cluster.api.items("/api/v1/nodes?labelSelector=gpuready/pool=b")
    stack = Stack(cluster, ansible)
    stack.run_job(node["metadata"]["name"])
    pools = [pool | {"taints": ["new:NoExecute"]} for pool in pools]
    rollout = inventory(pools, gpu_rollout={"checks": ["cuda"], "wait_for_jobs": 5})
    held_up = ansible.playbook(PLAYBOOK, inventory=rollout)
    assert (held_up.rc, "did not end within 5 s" in " ".join(held_up.output.split()), stack.job_runs()) == (
        2,
        True,
        True,
    )
    assert not stack.is_cordoned(node["metadata"]["name"])

    cluster.api.delete("/api/v1/namespaces/default/pods/job")
    assert ansible.playbook(PLAYBOOK, inventory=rollout).rc == 0
    tainted = [each["spec"]["taints"][0]["key"] for each in cluster.api.items("/api/v1/nodes")]
    assert (tainted, gpus(cluster, "a"), gpus(cluster, "b")) == (["new", "new"], 1, 1)


@pytest.mark.slow
def test_the_control_plane_goes_up_and_the_pools_that_follow_it_roll_in_turn(aws, clusters, ansible):
    aws.seed_cluster("demo", version="1.34")
    eks = aws.client("eks")
    pools = [{"name": name, "instance_type": "g6.xlarge", "count": 1, "eks": {"version": "cluster"}} for name in "ab"]

    def versions():
        groups = [eks.describe_nodegroup(clusterName="demo", nodegroupName=name)["nodegroup"] for name in "ab"]
        return [each["version"] for each in (eks.describe_cluster(name="demo")["cluster"], *groups)]

    assert (ansible.playbook(PLAYBOOK, inventory=inventory(pools)).rc, versions()) == (0, ["1.34"] * 3)
    forget(aws, clusters["demo"])
    upgrade = inventory(pools, gpu_cluster_version="1.35", gpu_rollout={"checks": ["cuda"]})
    run = ansible.playbook(PLAYBOOK, inventory=upgrade)
    assert (run.rc, versions()) == (0, ["1.35"] * 3), run.output
    upgrades = [write.operation for write in aws.writes if write.operation.endswith("Version")]
    assert upgrades == ["UpdateClusterVersion", "UpdateNodegroupVersion", "UpdateNodegroupVersion"]
    steps = re.findall(r"\[demo\] (pool '.'(?=: replacing)|cuda: 1 of 1)", run.output)
    assert [step for step, _ in itertools.groupby(steps)] == ["pool 'a'", "cuda: 1 of 1", "pool 'b'", "cuda: 1 of 1"]
    assert (gpus(clusters["demo"], "a"), gpus(clusters["demo"], "b")) == (1, 1)
    assert not [node for node in clusters["demo"].api.items("/api/v1/nodes") if node["spec"].get("unschedulable")]
