"""The stack writes what the release wrote. Any difference would restart pods on an upgrade of the collection alone.

stack_objects.json holds each case's digests in their order, and the object of each digest.
"""

import hashlib
import importlib
import json
from contextlib import closing
from pathlib import Path

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import GpuReadyError
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._kube.client import KubeClient
from ansible_collections.gpuready.k8s.plugins.module_utils._stack.owners import OwnerResolver

from tests.unit.release.surface import load_module

RECORD = Path(__file__).with_name("stack_objects.json")
TAINTED = {"taints": ["dedicated=training:NoSchedule"]}
SLICED = {"sharing": {"time_slicing": 4}}
L4 = {"gpu": {"model": "L4", "count": 1}}
UBUNTU = "Ubuntu 24.04.3 LTS"

# By "provider/name": the nodes' system, and the pools.
CLUSTERS = {
    "eks/plain": ("Amazon Linux 2023", [TAINTED, SLICED, {"instance_type": "m6i.large"}]),
    "eks/efa": ("Amazon Linux 2023", [{"instance_type": "p5.48xlarge", "eks": {"efa": True}, **TAINTED}]),
    "eks/mig": ("Amazon Linux 2023", [{"instance_type": "p5.48xlarge", "sharing": {"mig": "1g.10gb"}}, TAINTED]),
    "eks/bottlerocket": ("Bottlerocket OS 1.40.0", [{"eks": {"ami_type": "BOTTLEROCKET_x86_64_NVIDIA"}}]),
    "gke/plain": ("Container-Optimized OS from Google", [TAINTED, SLICED]),
    "gke/installer": ("Container-Optimized OS from Google", [{"gke": {"driver": "installer"}, **TAINTED}]),
    "gke/no_driver": (UBUNTU, [{"gke": {"driver": "none", "image_type": "UBUNTU_CONTAINERD"}}, {}]),
    "gke/no_plugin": (UBUNTU, [{"gke": {"driver": "installer", "device_plugin": False}}]),
    "gke/fabrics": (
        "Container-Optimized OS from Google",
        [{"instance_type": f"a3-{kind}gpu-8g", "gke": {"version": "1.33"}, **TAINTED} for kind in ("high", "mega")],
    ),
    "gke/rdma": (
        "Container-Optimized OS from Google",
        [{"instance_type": "a3-ultragpu-8g", "zones": ["us-central1-b"], "spot": True, "compact_placement": False}],
    ),
    "aks/plain": (UBUNTU, [TAINTED, SLICED]),
    "aks/mig": (UBUNTU, [{"instance_type": "Standard_NC24ads_A100_v4", "sharing": {"mig": "1g.10gb"}}]),
    "cce/plain": ("EulerOS 2.0", [TAINTED]),
    "civo/k3s": (UBUNTU, [TAINTED, {"instance_type": "an.g1.h100.kube.x1"}]),
    "civo/talos": ("Talos (v1.9.0)", [TAINTED]),
    "existing/plain": (UBUNTU, [L4 | TAINTED, L4 | SLICED]),
    "existing/legacy": ("SUSE Linux Enterprise Server 15 SP6", [{"gpu": {"model": "V100", "count": 4}}]),
    "existing/infiniband": (UBUNTU, [L4 | {"existing": {"fabric": "infiniband", "rdma_resource": "rdma/ib"}}]),
}
OPTIONS = {
    "auto": {},
    "operator": {"mode": "operator", "dcgm_exporter": False},
    "device_plugin": {"mode": "device_plugin", "namespace": "gpus"},
    "mirror": {"mirror": "registry.example.com/gpu", "pull_secrets": ["pull"], "host_pools": ["p0"]},
}


def pools_of(cluster, monkeypatch):
    """As the provider returns them, so that what it tells the stack is covered too."""
    provider, _, name = cluster.partition("/")
    stated = CLUSTERS[cluster][1]
    if provider == "existing":
        return [{"name": f"p{number}", **fields} for number, fields in enumerate(stated)]
    cloud = importlib.import_module(f"tests.contract.clouds.{provider}").Cloud(monkeypatch)
    with closing(cloud.cleanup):
        new = {"cluster": "new", "pool_defaults": {"civo": {"cluster_type": name}}} if provider == "civo" else {}
        pools = [cloud.pool(f"p{number}", **fields) for number, fields in enumerate(stated)]
        return cloud.apply(*pools, preflight=True, **new)["pools"]


def node_of(pool, system):
    labels = {"kubernetes.io/os": "linux", "gpuready/pool": pool["name"], **pool.get("labels", {})}
    return {
        "metadata": {"name": f"{pool['name']}-node", "labels": labels | pool.get("node_selector", {})},
        "spec": {},
        "status": {"nodeInfo": {"osImage": system, "kubeletVersion": "v1.34.3"}},
    }


def written(pools, options, nodes, monkeypatch):
    """What gpu_stack_info would have applied to a cluster that holds only these nodes, or to none yet."""

    def get(self, path, **query):
        return {"metadata": {}, "items": nodes} if path == "/api/v1/nodes" else {"metadata": {}} if query else None

    monkeypatch.setattr(KubeClient, "__init__", lambda *arguments: None)
    monkeypatch.setattr(KubeClient, "get", get)
    monkeypatch.setattr(KubeClient, "identity", lambda self: {})
    spec, logic = load_module("gpu_stack_info")
    stated = {"pools": pools, "offline": not nodes, "host": "https://127.0.0.1:1", "api_key": "unused", **options}
    try:
        result = logic(ArgumentSpecValidator(spec).validate(stated).validated_parameters, Run())
    except GpuReadyError as error:
        return [{"refused": error.kind}]
    steps = [{step["action"]: step["definition"]} for step in result["steps"]]
    templates = {pool: needs["pod_template"] for pool, needs in result["nccl"].items()}
    return json.loads(json.dumps([*steps, {"operator": result["operator"]}, {"nccl": templates}]))


def cases_of(cluster, monkeypatch):
    pools = pools_of(cluster, monkeypatch)
    nodes = [node_of(pool, CLUSTERS[cluster][0]) for pool in pools]
    return {
        f"{cluster} {name} {state}": written(pools, options, live, monkeypatch)
        for name, options in OPTIONS.items()
        for state, live in (("planned", []), ("live", nodes))
    }


def digest(written_object):
    return hashlib.sha256(json.dumps(written_object, sort_keys=True).encode()).hexdigest()[:12]


@pytest.mark.parametrize("cluster", CLUSTERS)
def test_the_stack_writes_what_the_release_wrote(cluster, monkeypatch):
    # The record is of first installs. A cluster that the release set up is planned in that way from then on.
    monkeypatch.setattr(OwnerResolver, "keeps_old_layout", True)
    monkeypatch.setattr(OwnerResolver, "keeps_old_mig_plugin", lambda *arguments: True)
    record = json.loads(RECORD.read_text())
    for case, objects in cases_of(cluster, monkeypatch).items():
        assert objects == [record["objects"][key] for key in record["cases"][case]], case
        assert list(map(digest, objects)) == record["cases"][case], case
