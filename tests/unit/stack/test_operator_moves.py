"""Pools on their way to the operator or away from it, also from the old layout and after an interruption."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import ConsentError, InputError
from ansible_collections.gpuready.k8s.plugins.module_utils._kube.placement import pod_spec_of
from ansible_collections.gpuready.k8s.plugins.module_utils._stack.facts import Facts
from ansible_collections.gpuready.k8s.plugins.module_utils._stack.gpu_operator.release import OLD_LAYOUT, Record
from ansible_collections.gpuready.k8s.plugins.module_utils._stack.gpu_operator.trace import Trace
from ansible_collections.gpuready.k8s.plugins.module_utils._stack.steps import _Rollout
from ansible_collections.gpuready.k8s.plugins.module_utils._stack.waits import driver_taken_up

from tests.unit.stack.builders import POOL, cloud_pool, foreign_plugin, request_of
from tests.unit.stack.test_desired_stack import daemonsets, draw, node
from tests.unit.stack.test_operator_changes import DRIVER, NFD_GPU, TOOLKIT, patches, remains_of
from tests.unit.stack.test_operator_harm import driver_daemonset
from tests.unit.stack.test_operator_plan import OPERATOR, SERVED, bare, mine, release_of, steps

MIXED = [bare(), cloud_pool("b")]
MIGRATE = {"migrate": True}
MPS = {"nvidia.com/mps.capable": "true"}
OPERANDS = "nvidia.com/gpu.deploy.operands"
SLICES = {"create": True, "name": "mine", "default": "d", "data": {"d": "sharing: {timeSlicing: {}}"}}


def old_release(options=None):
    return release_of(MIXED, options, remains=Trace("gpu-stack", Record(version=OLD_LAYOUT), has_nfd=True))


def fenced(labels=None):
    """A node of pool b as the old layout leaves it."""
    own = SERVED | {DRIVER: "false", TOOLKIT: "false", NFD_GPU: "true"} | (labels or {})
    notes = {"gpuready/operator-fences": f"{NFD_GPU},{TOOLKIT},{DRIVER}"}
    return node("n", "b", own, annotations=notes, offers_gpus=True)


def operated(options, **facts):
    return [each.pool.name for each in draw(MIXED, options, **facts).decisions if each.operated]


@pytest.mark.parametrize(
    ("stated", "pools"),
    [
        ({"devicePlugin": {"config": SLICES}}, ["a", "b"]),
        ({"devicePlugin": {"env": [{"name": "DEVICE_ID_STRATEGY", "value": "index"}]}}, ["a", "b"]),
        ({"mig": {"strategy": "mixed"}}, ["a", "b"]),
        ({"migManager": {"enabled": True}}, ["a", "b"]),
        ({"sandboxWorkloads": {"enabled": True}}, ["a", "b"]),
        ({"devicePlugin": {"version": "v0.20.0"}, "sandboxWorkloads": {"enabled": False}}, ["a"]),
    ],
)
def test_values_that_say_how_gpus_are_handed_out_keep_reaching_a_pool_with_its_own_driver(stated, pools):
    options = mine(**stated)
    assert operated(options) == pools
    assert operated(options | MIGRATE, release=old_release(options), nodes=[fenced()]) == pools


def test_such_values_take_no_pool_from_the_plain_plugin():
    live = daemonsets(draw(MIXED))
    assert operated(mine(mig={"strategy": "mixed"}), release=release_of(MIXED), daemonsets=live) == ["a"]


@pytest.mark.parametrize("labels", [MPS, {"nvidia.com/gpu.product": "A100-SXM4-40GB-MIG-1g.5gb"}])
def test_a_pool_whose_gpus_were_divided_by_hand_stays_with_the_operator(labels):
    assert operated(MIGRATE, release=old_release(), nodes=[fenced(labels)]) == ["a", "b"]


def test_taking_the_mps_daemon_from_one_pool_needs_consent():
    nodes = [node("n", "b", SERVED | MPS, offers_gpus=True)]
    release = release_of([cloud_pool("a"), cloud_pool("b")], OPERATOR)
    pools = [cloud_pool("a"), cloud_pool("b", labels={POOL: "b", OPERANDS: "false"})]
    with pytest.raises(ConsentError, match=r"MPS daemons are removed.* ml/job"):
        steps(pools, OPERATOR, release=release, nodes=nodes)


def test_a_first_install_that_broke_off_still_needs_consent_to_add_the_toolkit():
    facts = {"nodes": [node("n", "b", offers_gpus=True)], "daemonsets": daemonsets(draw([cloud_pool("b")]))}
    with pytest.raises(ConsentError, match=r"toolkit is added.* ml/job"):
        steps(MIXED, OPERATOR, remains=remains_of(MIXED, OPERATOR, **facts), **facts)


@pytest.mark.parametrize("is_inspected", [False, True])
def test_the_move_takes_back_a_label_that_only_the_old_layout_vouched_for(is_inspected):
    """On a GPU node without NFD's other labels the operator fails, whether or not it is kept off that node."""
    kernel = {"feature.node.kubernetes.io/kernel-version.full": "6.8.0"} if is_inspected else {}
    (patch,) = patches(MIXED, MIGRATE, release=old_release(), nodes=[fenced(kernel)])
    assert patch["labels"][OPERANDS] == "false"
    assert (patch["labels"].get(NFD_GPU, "true") is not None) == is_inspected
    assert (NFD_GPU in patch["annotations"]["gpuready/operator-fences"]) == is_inspected


def test_a_plain_pool_keeps_the_operators_label_for_the_mig_strategy():
    (discovery,) = (each for each in daemonsets(draw(MIXED)) if "feature-discovery" in each["metadata"]["name"])
    assert {"name": "MIG_STRATEGY", "value": "single"} in pod_spec_of(discovery)["containers"][0]["env"]


def test_the_vgpu_manager_is_not_taken_for_a_driver_that_lags_behind():
    manager = foreign_plugin("nvidia-vgpu-manager-daemonset", "registry.example/vgpu-manager:580.95.02-ubuntu24.04")
    pod_spec_of(manager)["containers"][0]["command"] = ["nvidia-driver"]
    policy = {"spec": {"driver": {"version": "610.57.04"}, "vgpuManager": {"version": "580.95.02"}}}
    settled = Facts(release=old_release(), our_policy=policy, our_operands=[driver_daemonset(), manager])
    assert list(driver_taken_up(settled, False, 600)) == []
    assert list(driver_taken_up(replace(settled, our_operands=[driver_daemonset("595.91.07"), manager]), False, 600))


def test_a_node_that_joined_a_plain_pool_under_the_operator_gets_the_pools_time_slices():
    pools = [bare(), cloud_pool("b", sharing={"time_slicing": 4})]
    facts = {"release": release_of(pools), "daemonsets": daemonsets(draw(pools))}
    joined = draw(pools, nodes=[node("n", "b", SERVED, offers_gpus=True)], **facts).operator
    assert joined.departures == []
    assert "gpuready-time-slicing-4" in joined.record.plugin_configs
    assert draw(pools, nodes=[node("n", "b", {OPERANDS: "false"})], **facts).operator.values == facts["release"].values


@pytest.mark.parametrize(("seconds", "waits"), [(0, 0), (60, 2)])
def test_a_pool_that_leaves_as_another_arrives_is_waited_for_only_if_asked(seconds, waits):
    pools = [cloud_pool("a"), cloud_pool("b")]
    request = request_of({"pools": pools, "switch_timeout": seconds})
    desired = draw(pools)
    leaving, arriving = (
        SimpleNamespace(
            pool=name, nodes=[replace(node(name, name), allocatable={"nvidia.com/gpu": 1})], patches=[], awaiting_nfd=[]
        )
        for name in "ab"
    )
    desired = replace(desired, operator=SimpleNamespace(departures=[leaving], arrivals=[arriving]))
    rollout = _Rollout(request, desired, [], request.namespace)

    found = [*rollout.departures(), *rollout.arrivals(), *rollout.restarts()]

    assert [step.definition["kind"] for step in found].count("GPUs") == waits


def test_a_move_that_the_operator_would_never_finish_is_refused():
    by_hand = {"driver": {"upgradePolicy": {"autoUpgrade": False}}}
    of_policy = driver_daemonset()
    of_policy["metadata"]["name"] = "nvidia-driver-daemonset"
    facts = {"release": old_release(mine(**by_hand)), "our_operands": [of_policy], "nodes": [node("m", "a", SERVED)]}
    with pytest.raises(InputError, match=r"autoUpgrade is false.*nvidiaDriverCRD\.enabled"):
        draw(MIXED, MIGRATE | mine(**by_hand), **facts)

    keeping = {"driver": by_hand["driver"] | {"nvidiaDriverCRD": {"enabled": False}}}
    assert draw(MIXED, MIGRATE | mine(**keeping), **facts).operator.record.version != OLD_LAYOUT
    assert draw(MIXED, mine(**by_hand), **facts).operator.record.version == OLD_LAYOUT


def test_a_pool_is_not_taken_from_the_operator_where_its_pods_would_then_need_a_runtime_class():
    pools = [bare(), cloud_pool("b", default_runtime=False)]
    nodes = [node("m", "a"), node("n", "b", SERVED, distribution="k3s", offers_gpus=True)]
    with pytest.raises(InputError, match=r"Pool 'b' needs the GPU Operator.*its containerd is in another place"):
        draw(pools, OPERATOR, release=release_of(pools[1:], OPERATOR), nodes=nodes)
