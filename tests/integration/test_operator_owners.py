"""One owner for each node: the operator beside node images, other systems and other plugins."""

import re

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import ConflictError, ConsentError

from tests.integration.operator_support import (
    AL2023,
    BOTTLEROCKET,
    OPERANDS,
    OPERATORS_PLUGIN,
    PATIENCE,
    Stack,
    machine,
    pool_of,
)
from tests.sandbox.kube.watch import Watch
from tests.sandbox.waiting import eventually
from tests.unit.stack.builders import EXPORTER, PLUGIN, POOL, foreign_plugin

PRESENT = {"nvidia.com/gpu.present": "true"}
KEPT_OFF = {OPERANDS: "false"}
THEIR_RUNTIME_CLASS = {
    "apiVersion": "node.k8s.io/v1",
    "kind": "RuntimeClass",
    "metadata": {"name": "nvidia", "labels": {"made-by": "k3s"}},
    "handler": "nvidia",
}


@pytest.fixture
def stack(cluster, ansible):
    return Stack(cluster, ansible)


def test_a_mixed_cluster_has_one_owner_for_each_node_and_its_teardown_leaves_nothing(cluster, stack):
    first = [machine("a", "image", **AL2023), machine("b", "whole", **BOTTLEROCKET), machine("c", "bare")]
    later = [machine("d", "whole", KEPT_OFF, **BOTTLEROCKET), machine("e", "bare")]
    cluster.set_machines("all", first)
    cluster.api.apply(THEIR_RUNTIME_CLASS)
    reached = set()

    def note_host_layers(pod, exists):
        if re.search("-driver-|container-toolkit", pod["metadata"]["name"]):
            reached.add(pod["spec"]["nodeName"])

    watch = Watch(cluster.api, "/api/v1/pods?fieldSelector=spec.nodeName!=", note_host_layers)
    whole = pool_of("whole", plugin=True, labels={POOL: "whole", **KEPT_OFF})

    stack.apply(pools=[pool_of("image"), whole, pool_of("bare", driver=False)])
    cluster.set_machines("later", later)

    stack.expect_gpus(a=2, b=2, c=2, d=2, e=2)
    for node in "abc":
        stack.run_job(node, f"job-{node}")
    watch.stop()
    assert reached == {"c", "e"}
    assert (stack.nodes_with(PLUGIN), stack.nodes_with(OPERATORS_PLUGIN)) == ({"a"}, {"c", "e"})
    eventually(lambda: stack.nodes_with(EXPORTER) == {"a", "b", "d"}, PATIENCE)
    eventually(lambda: all("nvidia.com/gpu.product" in stack.labels(node) for node in "ace"), PATIENCE)
    assert "gpuready-operator-fences" not in cluster.kubectl("get", "clusterroles,daemonsets", "-A", "--output=name")
    stack.expect_rest()

    with pytest.raises(ConsentError, match="The operator's driver is removed"):
        stack.plan(state="absent")
    removal = stack.plan(allow_disruption=True)["steps"]
    cluster.api.patch("/api/v1/nodes/c", {"metadata": {"labels": {"nvidia.com/gpu.deploy.late": "true"}}})
    assert not stack.take(removal)["failed"]

    assert not stack.pods("-driver-")
    left = {key for name in "ace" for key in stack.labels(name) if re.search("nvidia|feature", key)}
    assert left == PRESENT.keys()
    assert "nvidia.com" not in cluster.kubectl("get", "nodes", "--output=jsonpath={..annotations}")
    eventually(lambda: not cluster.api.items("/api/v1/namespaces/gpu-stack/pods"), PATIENCE)
    assert "gpuready" not in cluster.kubectl("get", "clusterroles,clusterrolebindings", "--output=name")
    restored = cluster.api.get(cluster.api.path_of(THEIR_RUNTIME_CLASS))
    assert (restored["metadata"]["labels"], restored["metadata"].get("ownerReferences")) == ({"made-by": "k3s"}, None)
    assert stack.plan()["steps"] == []


@pytest.mark.slow
@pytest.mark.parametrize("labels", [KEPT_OFF, {}], ids=["labelled", "unlabelled"])
def test_a_pool_of_another_system_grows_from_zero_and_touches_no_other_node(cluster, stack, labels):
    cluster.set_machines("ubuntu", [machine("u", "ubuntu")])
    stack.apply(pools=[pool_of("ubuntu", driver=False), pool_of("amazon", count=0, labels={POOL: "amazon", **labels})])
    stack.expect_gpus(u=2)
    stack.run_job("u", has_controller=True)
    driver = stack.pods("-driver-")["u"]["metadata"]["uid"]

    cluster.set_machines("amazon", [machine(name, "amazon", labels, **AL2023) for name in "abc"])

    stack.expect_gpus(a=2, b=2, c=2)
    stack.run_job("a", "second")
    stack.expect_rest()
    assert {node: pod["metadata"]["uid"] for node, pod in stack.pods("-driver-").items()} == {"u": driver}
    assert (stack.job_runs(), stack.is_cordoned("u")) == (True, False)
    assert stack.nodes_with(PLUGIN) == (set("abc") if labels else set())


@pytest.mark.slow
def test_anothers_plugin_keeps_its_pool_and_does_not_follow_the_operators_label(cluster, stack):
    cluster.set_machines("all", [machine("o", "old", PRESENT, **AL2023), machine("n", "new")])
    theirs = foreign_plugin("their-plugin", nodeSelector=PRESENT)
    cluster.api.apply(theirs)
    stack.expect_gpus(o=2)
    stack.run_job("o")
    pools = [{"name": name, "nodes": [name[0]], "gpu": {"model": "H100", "count": 2}} for name in ("old", "new")]

    with pytest.raises(ConflictError, match=r"their-plugin selects GPU nodes by a label .* pool 'new'"):
        stack.plan(pools=pools)
    theirs["spec"]["template"]["spec"]["nodeSelector"] = {**PRESENT, POOL: "old"}
    cluster.api.apply(theirs)
    stack.apply()

    stack.wait()
    stack.expect_rest()
    stack.expect_gpus(o=2, n=2)
    assert (stack.nodes_with("their-plugin"), stack.nodes_with(OPERATORS_PLUGIN)) == ({"o"}, {"n"})
    assert stack.job_runs()


@pytest.mark.slow
def test_a_node_that_nfd_cannot_reach_holds_up_no_other(cluster, stack):
    sles = {"os_image": "SUSE Linux Enterprise Server 15 SP7"}
    off = {"taints": [{"key": "switched-off", "effect": "NoSchedule"}], "has_driver": True, "has_toolkit": True}
    cluster.set_machines("all", [machine("s", "bare", **sles), machine("h", "hosts", **sles, **off)])

    stack.apply(pools=[pool_of("bare", driver=False), pool_of("hosts", default_runtime=False)])

    stack.expect_gpus(s=2)
    assert not [key for key in stack.labels("h") if key.startswith("feature.node")]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["auto", "operator"])
def test_a_pool_that_gives_its_own_driver_up_gets_the_operators(cluster, stack, mode):
    own = {"has_driver": True, "has_toolkit": True, "nvidia_is_default_runtime": True}
    cluster.set_machines("all", [machine("a", "bare"), machine("b", "hosts", **own)])
    stack.apply(pools=[pool_of("bare", driver=False), pool_of("hosts")], mode=mode)
    stack.expect_gpus(a=2, b=2)
    cluster.set_machines("all", [machine("a", "bare"), machine("b", "hosts")])
    stack.expect_gpus(b=0)

    stack.apply(pools=[pool_of("bare", driver=False), pool_of("hosts", driver=False)])

    stack.expect_gpus(a=2, b=2)
    assert stack.drivers().keys() == {"a", "b"}
    stack.expect_rest()


@pytest.mark.slow
def test_pools_switch_one_by_one_and_no_job_stops(cluster, stack):
    gpus = dict.fromkeys(("a", "b"), 2)
    cluster.set_machines("all", [machine(name, name, **AL2023) for name in gpus])
    stack.apply(pools=[pool_of("a"), pool_of("b")])
    stack.expect_gpus(**gpus)
    stack.run_job("a")
    offered, fewest = {}, []

    def count(node, exists):
        offered[node["metadata"]["name"]] = node["status"]["allocatable"].get("nvidia.com/gpu", "0") != "0"
        fewest.append(sum(offered.values()))

    watch = Watch(cluster.api, "/api/v1/nodes", count)
    for mode, plugin in (("operator", OPERATORS_PLUGIN), ("device_plugin", PLUGIN)):
        stack.apply(mode=mode)
        eventually(lambda plugin=plugin: stack.nodes_with(plugin) == gpus.keys(), PATIENCE)
        stack.expect_gpus(**gpus)
    watch.stop()

    assert (min(fewest) > 0, stack.job_runs()) == (True, True)
    assert stack.plan()["steps"] == []


@pytest.mark.slow
def test_a_clouds_pool_registers_its_nodes_with_the_label_that_keeps_the_operator_off(aws, clusters, ansible):
    aws.seed_cluster("demo")
    cluster = clusters["demo"]
    stack = Stack(cluster, ansible)
    pools = [
        {"name": "mps", "instance_type": "g5.xlarge", "count": 1, "sharing": {"mps": 2}},
        {"name": "burst", "instance_type": "g6.xlarge", "autoscaling": {"min": 0, "max": 2}, "labels": {"team": "ml"}},
    ]
    inventory = {"gpu_clusters": {"hosts": {"demo": {"gpu_provider": "eks", "gpu_pools": pools}}}}

    first = ansible.playbook("playbooks/cloud.yml", inventory=inventory)
    assert (first.rc, "A node that joins" in first.output) == (0, False)
    aws.autoscale("demo", "burst", 1)

    (joined,) = eventually(lambda: stack.nodes_with(PLUGIN), PATIENCE)
    assert (KEPT_OFF | {"team": "ml"}).items() <= stack.labels(joined).items()
    assert joined not in stack.pods(OPERATORS_PLUGIN)
    stack.run_job(joined)
    aws.requests.clear()
    cluster.clear_requests()
    second = ansible.playbook("playbooks/cloud.yml", inventory=inventory)
    assert (second.rc, second.changed, aws.writes, cluster.writes()) == (0, 0, [], [])


@pytest.mark.slow
def test_a_clouds_pools_go_over_to_the_operator_one_by_one(aws, clusters, ansible):
    aws.seed_cluster("demo")
    cluster = clusters["demo"]
    stack = Stack(cluster, ansible)
    pools = [{"name": name, "instance_type": "g5.xlarge", "count": 1} for name in ("a", "b")]
    pools.append({"name": "mps", "instance_type": "g5.xlarge", "count": 1, "sharing": {"mps": 2}})
    host = {"gpu_provider": "eks", "gpu_pools": pools}
    assert ansible.playbook("playbooks/cloud.yml", inventory={"gpu_clusters": {"hosts": {"demo": host}}}).rc == 0
    plain = stack.nodes_with(PLUGIN)
    offered, fewest = dict.fromkeys(plain, True), []

    def count(node, exists):
        if node["metadata"]["name"] in plain:
            offered[node["metadata"]["name"]] = node["status"]["allocatable"].get("nvidia.com/gpu", "0") != "0"
            fewest.append(sum(offered.values()))

    watch = Watch(cluster.api, "/api/v1/nodes", count)
    inventory = {"gpu_clusters": {"hosts": {"demo": host | {"nvidia_gpu_stack_mode": "operator"}}}}
    switch = ansible.playbook("playbooks/cloud.yml", inventory=inventory)
    watch.stop()

    assert (switch.rc, len(plain), min(fewest)) == (0, 2, 1)
    assert plain <= stack.nodes_with(OPERATORS_PLUGIN)
    assert {stack.labels(node)[OPERANDS] for node in plain} == {"true"}
    assert ansible.playbook("playbooks/cloud.yml", inventory=inventory).changed == 0
