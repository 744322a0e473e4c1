from ansible_collections.gpuready.k8s.plugins.module_utils._core.markers import OWNER_LABEL
from ansible_collections.gpuready.k8s.plugins.module_utils._core.taints import Taint, untolerated
from ansible_collections.gpuready.k8s.plugins.module_utils._kube.placement import pod_spec_of, selects
from ansible_collections.gpuready.k8s.plugins.module_utils._stack.facts import Facts
from ansible_collections.gpuready.k8s.plugins.module_utils._stack.installed import STACK

from tests.unit.stack.builders import desired_stack, request_of


def pool(name, **fields):
    return {
        "name": name,
        "provider": "eks",
        "provider_names": [name],
        "instance_type": "p5.48xlarge",
        "gpu": {"model": "H100", "count": 8},
        "preinstalled": {"driver": True, "toolkit": True},
        "nvidia_default_runtime": True,
        "node_selector": {"gpuready/pool": name},
        "fabric": "efa",
        **fields,
    }


def plugin(*pools, live=()):
    desired = desired_stack(request_of({"pools": list(pools)}), Facts(daemonsets=live))
    found = next((each for each in desired.objects if "efa" in each["metadata"]["name"]), None)
    if found:
        found["metadata"]["labels"] = {**found["metadata"]["labels"], OWNER_LABEL: STACK.name}
    return found


def served(daemonset):
    return [name for name in "abc" if selects(pod_spec_of(daemonset), {"gpuready/pool": name})]


def chart(*instance_types):
    conditions = [
        {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": list(instance_types)},
        {"key": "eks.amazonaws.com/compute-type", "operator": "NotIn", "values": ["auto"]},
    ]
    required = {"nodeSelectorTerms": [{"matchExpressions": conditions}]}
    spec = {
        "containers": [{"name": "main", "image": "ecr.test/eks/aws-efa-k8s-device-plugin:v1"}],
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}},
    }
    metadata = {"name": "theirs", "namespace": "kube-system"}
    return {"kind": "DaemonSet", "metadata": metadata, "spec": {"template": {"spec": spec}}}


def test_it_runs_only_on_efa_pools_and_tolerates_their_taints_with_or_without_gpus():
    daemonset = plugin(
        pool("a", taints=["x=y:NoSchedule"]), pool("b", fabric=None), pool("c", gpu=None, taints=["z:NoExecute"])
    )

    assert served(daemonset) == ["a", "c"]
    taints = [Taint("x", "y", "NoSchedule"), Taint("z", "", "NoExecute")]
    assert untolerated(taints, pod_spec_of(daemonset)["tolerations"]) == []
    assert plugin(pool("b", fabric=None)) is None


def test_a_pool_keeps_it_until_it_is_absent_or_loses_efa():
    live = [plugin(pool("a"), pool("b"))]

    assert served(plugin(pool("c"), live=live)) == ["a", "b", "c"]
    assert served(plugin({"name": "a"}, live=live)) == ["a", "b"]
    assert served(plugin(pool("a", fabric=None), live=live)) == ["b"]
    assert plugin(pool("a", fabric=None), {"name": "b", "state": "absent"}, live=live) is None


def test_someone_elses_is_used_where_it_runs():
    pools = (pool("a"), pool("b", instance_type="p4d.24xlarge"))

    assert served(plugin(*pools, live=[chart("p5.48xlarge")])) == ["b"]
    assert plugin(*pools, live=[chart("p5.48xlarge", "p4d.24xlarge")]) is None


def test_china_has_a_registry_of_its_own_and_other_regions_keep_theirs():
    def registry(daemonset):
        return pod_spec_of(daemonset)["containers"][0]["image"].partition("/")[0]

    def in_region(region, *live):
        return plugin(pool("a", details={"region": region}), live=live)

    earlier, china = plugin(pool("a")), "918309763551.dkr.ecr.cn-north-1.amazonaws.com.cn"
    assert registry(in_region("eu-west-1", earlier)) == registry(earlier)
    assert registry(in_region("cn-north-1", earlier)) == china
    assert registry(plugin(pool("b", fabric=None), live=[in_region("cn-north-1")])) == china
