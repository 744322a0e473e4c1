import pytest
import yaml
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import GpuReadyError
from ansible_collections.gpuready.k8s.plugins.module_utils._core.mig import mig_profiles
from ansible_collections.gpuready.k8s.plugins.module_utils._model.spec import parse_pools
from ansible_collections.gpuready.k8s.plugins.module_utils._pools.rules import fit_to_provider
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.rules import RULES


def parse(fields):
    return fit_to_provider(parse_pools(yaml.safe_load(f"[{{name: p, {fields}}}]")), RULES)


@pytest.mark.parametrize(
    ("untidy", "clean"),
    [
        *(
            (f"taints: ['a=b:{effect}']", "taints: ['a=b:NoSchedule']")
            for effect in ("NO_SCHEDULE", "noschedule", "no-schedule")
        ),
        ("taints: 'a=b:NoSchedule'", "taints: ['a=b:NoSchedule']"),
        ("taints: {key: a, value: b, effect: NO_SCHEDULE}", "taints: ['a=b:NoSchedule']"),
        ("taints: [{a=b: NoSchedule}]", "taints: ['a=b:NoSchedule']"),
        ("taints: [' a = b : NoSchedule ', 'a=b:NoSchedule']", "taints: ['a=b:NoSchedule']"),
        ("taints: ['a=:NoSchedule']", "taints: ['a:NoSchedule']"),
        ("taints: [{key: a, value: null, effect: NoSchedule}]", "taints: ['a:NoSchedule']"),
        ("taints: [{key: a, value: true, effect: NoSchedule}]", "taints: ['a=true:NoSchedule']"),
        ("taints: [{key: a, value: 0, effect: NoSchedule}]", "taints: ['a=0:NoSchedule']"),
        ("taints: ['b:NoSchedule', 'a:NoSchedule']", "taints: ['a:NoSchedule', 'b:NoSchedule']"),
        ("labels: {' a ': ' b ', c: false, 5: 8}", "labels: {a: b, c: 'false', '5': '8'}"),
        ("count: ' 3 ', spot: 'yes', disk: {size_gb: '200'}", "count: 3, spot: true, disk: {size_gb: 200}"),
        ("autoscaling: {min: '0', max: 8.0}", "autoscaling: {min: 0, max: 8}"),
        ("instance_type: ' g5.xlarge ', zones: 'b, a'", "instance_type: [g5.xlarge], zones: [a, b]"),
        ("labels: '', taints: null, count: '', disk: '', eks: {ami_type: ''}", "state: ' Present '"),
    ],
)
def test_untidy_input_equals_clean_input(untidy, clean):
    assert parse(untidy) == parse(clean)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("lables: {}", ["lables", "Did you mean 'labels'"]),
        ("disk: {size: 1}", ["disk", "size_gb"]),
        ("eks: {ami: x}", ["eks.ami", "ami_type"]),
        ("gke: {gvnic: true}", ["gke.gvnic", "provider gke"]),
        ("taints: [a=b]", ["taints", "no effect"]),
        ("taints: ['a:Never']", ["taints", "Never", "NoSchedule"]),
        ("taints: ['=b:NoSchedule']", ["taints", "key"]),
        ("taints: ['a=b:NoSchedule', 'a=c:NoSchedule']", ["taints", "a=b:NoSchedule", "a=c:NoSchedule"]),
        ("autoscaling: {min: 3, max: 2}", ["autoscaling", "min 3 above max 2"]),
        ("autoscaling: {max: 2}", ["autoscaling", "lacks min"]),
        ("autoscaling: {min: 0, max: 2}, count: 1", ["count and autoscaling"]),
        ("count: -1", ["count", "at least 0"]),
        ("count: 1.5", ["count", "whole number"]),
        ("count: true", ["count", "whole number"]),
        ("labels: {cuda: 12.10}", ["cuda", "12.1", "quotes"]),
        ("labels: [a]", ["labels", "mapping"]),
        ("labels: {a: 'b c'}", ["labels", "b c"]),
        ("labels: {a: ''}", ["labels", "no value"]),
        ("labels: {kubernetes.io/gpu: x}", ["labels", "reserved"]),
        ("labels: {eks.amazonaws.com/x: x}", ["labels", "reserved"]),
        ("labels: {gpuready/pool: x}", ["labels", "reserved"]),
        ("tags: {gpuready-created-for: x}", ["tags", "reserved"]),
        ("sharing: {time_slicing: 1}", ["sharing.time_slicing", "at least 2"]),
        ("sharing: {mps: 2, mig: 1g.10gb}", ["sharing", "Keep one"]),
        ("spot: true, reservation: cr-1", ["spot and reservation"]),
        ("eks: {version: 1.30}", ["eks.version", "quotes"]),
    ],
)
def test_bad_input_names_the_pool_the_field_and_the_cause(fields, words):
    with pytest.raises(GpuReadyError) as caught:
        parse(fields)
    assert caught.value.next_step
    assert [word for word in ["Pool 'p'", *words] if word not in str(caught.value)] == []


def test_every_faulty_pool_is_reported_at_once():
    with pytest.raises(GpuReadyError, match=r"'a': name is a duplicate.*number 3 has no name"):
        parse_pools([{"name": "a"}, {"name": " a"}, {"count": 1}])


@pytest.mark.parametrize(
    ("model", "memory", "profile", "instances"),
    [
        ("A100", 40, "1g.10gb", 4),
        ("A100", 80, "1g.10gb", 7),
        ("NVIDIA-A100-SXM4-40GB", None, "1g.10gb", 4),
        ("nvidia-h100-mega-80gb", None, "3g.40gb", 2),
        ("RTX PRO Server 6000", None, "1g.24gb", 4),
        ("L40S", None, "1g.10gb", None),
    ],
)
def test_mig_instances_depend_on_the_model_and_its_memory(model, memory, profile, instances):
    assert mig_profiles(model, memory).get(profile) == instances
