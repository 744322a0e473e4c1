"""What CCE puts into a cluster: a pool's machines, and the GPU add-on's DaemonSets."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tests.sandbox.machines import Machine
from tests.sandbox.otc.state import REGION, ZONES, CceCluster, NodePool
from tests.sandbox.otc.wire import Json

if TYPE_CHECKING:
    from tests.sandbox.otc.project import Otc

GPU_ADDON = "gpu-beta"

# The simulated nodes know a driver and a device plugin by their images' names.
_DAEMONSETS = {"nvidia-driver-installer": "driver", "nvidia-gpu-device-plugin": "k8s-device-plugin"}
_SOCKETS = "/var/lib/kubelet/device-plugins"


def show_nodes(otc: Otc, cluster: CceCluster, pool: NodePool) -> None:
    if cluster.control_plane:
        cluster.control_plane.set_machines(pool.uid, [machine(otc, cluster, pool, each) for each in pool.servers])


def show_gpu_addon(otc: Otc, cluster: CceCluster) -> None:
    if not cluster.control_plane:
        return
    api, addon = cluster.control_plane.api, cluster.addons.get(GPU_ADDON)
    for name, image in _DAEMONSETS.items():
        if addon:
            api.apply(_daemonset(name, f"swr.invalid/cce-addons/{image}:{addon['spec']['version']}"))
        else:
            api.delete(f"/apis/apps/v1/namespaces/kube-system/daemonsets/{name}")
    for pool in cluster.pools.values():
        show_nodes(otc, cluster, pool)


def machine(otc: Otc, cluster: CceCluster, pool: NodePool, server: int) -> Machine:
    template = pool.template
    model, _, count = otc.flavors[template["flavor"]].get("pci_passthrough:alias", "").partition(":")
    zone = ZONES[0] if template["az"] == "random" else template["az"]
    labels = {
        **template["k8sTags"],
        **({"accelerator": model} if model else {}),
        "node.kubernetes.io/instance-type": template["flavor"],
        "topology.kubernetes.io/region": REGION,
        "topology.kubernetes.io/zone": zone,
    }
    has_toolkit = bool(model) and GPU_ADDON in cluster.addons
    return Machine(
        name=f"192.168.{server // 240}.{server % 240 + 10}",
        labels=labels,
        taints=template.get("taints", []),
        provider_id=cluster.node_id(server),
        reboots=cluster.reboots[server],
        os_image=template["os"],
        gpus=int(count or 0),
        gpu_model=model.upper().replace("-", " "),
        has_toolkit=has_toolkit,
        nvidia_is_default_runtime=has_toolkit,
    )


def _daemonset(name: str, image: str) -> Json:
    """Whether the real pods tolerate a pool's own taints is not documented, so these do not."""
    on_gpu_nodes = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "accelerator", "operator": "Exists"}]}]}
    release = {"meta.helm.sh/release-name": "cceaddon-gpu-beta", "meta.helm.sh/release-namespace": "kube-system"}
    pod = {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": on_gpu_nodes}},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
        "containers": [{"name": name, "image": image, "volumeMounts": [{"name": "sockets", "mountPath": _SOCKETS}]}],
        "volumes": [{"name": "sockets", "hostPath": {"path": _SOCKETS}}],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": "kube-system", "annotations": release},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
        },
    }
