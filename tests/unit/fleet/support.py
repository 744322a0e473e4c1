"""Objects for counts of GPUs, and ways to count them."""

import json

from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._services.fleet import OPTIONS, describe_fleet

from tests.unit.doctor.objects import GPU, node

DEFAULTS = {name: option["default"] for name, option in OPTIONS.items() if "default" in option}
TYPE, PRODUCT, COUNT = "node.kubernetes.io/instance-type", "nvidia.com/gpu.product", "nvidia.com/gpu.count"
H100 = {TYPE: "p5.48xlarge", PRODUCT: "NVIDIA-H100-80GB-HBM3", COUNT: "8"}
SHARED_L4 = {TYPE: "g6.12xlarge", PRODUCT: "NVIDIA-L4-SHARED", COUNT: "4", "nvidia.com/gpu.replicas": "4"}
MIG_A100 = {PRODUCT: "NVIDIA-A100-SXM4-40GB-MIG-1g.5gb", COUNT: "56", "nvidia.com/mig.config": "all-1g.5gb"}
PRICES = {"p5.48xlarge": 80, "g6.12xlarge": 4}


def fleet(run=None, **params):
    return describe_fleet(DEFAULTS | params, run or Run())


def saved(folder, *objects, name="snapshot"):
    (path := folder / f"{name}.json").write_text(json.dumps({"kind": "List", "items": objects}))
    return str(path)


def h100(name="a", gpus=8, **more):
    return node(name, gpus, **{"labels": H100, **more})


def offering(subject, resources):
    amounts = {name: str(amount) for name, amount in resources.items()}
    return subject | {"status": subject["status"] | {"allocatable": amounts, "capacity": amounts}}


def job(name="job", on="a", gpus=1, namespace="ml", resource=GPU, phase=None, **spec):
    containers = [{"name": "main", "image": "train:1", "resources": {"limits": {resource: str(gpus)}}}]
    return {
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"containers": containers, **({"nodeName": on} if on else {}), **spec},
        "status": {"phase": phase or ("Running" if on else "Pending")},
    }


def cards(group):
    return tuple(group[key] for key in ("physical", "requested", "free", "out_of_service"))


def parts(group, kind):
    return tuple(group[kind][key] for key in ("total", "requested", "free", "out_of_service"))


def by_name(groups):
    return {group["name"]: group for group in groups}
