"""The machines of a node pool, as they join the cluster."""

from __future__ import annotations

from tests.sandbox.google.container.state import GkeCluster, NodePool
from tests.sandbox.machines import Machine

_EFFECTS = {"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute", "PREFER_NO_SCHEDULE": "PreferNoSchedule"}


def sync_nodes(project: str, cluster: GkeCluster, pool: NodePool) -> None:
    if cluster.control_plane:
        machines = [
            _machine(project, cluster, pool, zone, name) for zone in pool.running for name in pool.machines(zone)
        ]
        cluster.control_plane.set_machines(pool.name, machines)


def _machine(project: str, cluster: GkeCluster, pool: NodePool, zone: str, name: str) -> Machine:
    config, card = pool.config, pool.accelerator
    is_cos = config["imageType"] == "COS_CONTAINERD"
    driver = card.get("gpuDriverInstallationConfig", {}).get("gpuDriverVersion", "INSTALLATION_DISABLED")
    has_driver = driver != "INSTALLATION_DISABLED"
    sharing = card.get("gpuSharingConfig", {})
    own = {
        "gke-nodepool": pool.name,
        "gke-os-distribution": "cos" if is_cos else "ubuntu",
        "gke-spot": "true" if config.get("spot") else "",
        "gke-gpudirect": config.get("gpuDirectConfig", {}).get("gpuDirectStrategy", "").lower(),
        "gke-accelerator": card.get("acceleratorType"),
        "gke-gpu-driver-version": driver.lower() if has_driver else "",
        "gke-gpu-partition-size": card.get("gpuPartitionSize"),
        "gke-gpu-sharing-strategy": sharing.get("gpuSharingStrategy", "").lower().replace("_", "-"),
        "gke-max-shared-clients-per-gpu": sharing.get("maxSharedClientsPerGpu"),
    }
    return Machine(
        name=name,
        labels={
            **config.get("labels", {}),
            **{f"cloud.google.com/{key}": str(value) for key, value in own.items() if value},
            "node.kubernetes.io/instance-type": config["machineType"],
            "topology.kubernetes.io/region": cluster.region,
            "topology.kubernetes.io/zone": zone,
        },
        taints=[taint | {"effect": _EFFECTS[taint["effect"]]} for taint in config.get("taints", [])],
        provider_id=f"gce://{project}/{zone}/{name}",
        os_image="Container-Optimized OS from Google" if is_cos else "Ubuntu 24.04.3 LTS",
        kubelet_version=f"v{pool.body['version']}",
        gpus=pool.gpus,
        gpu_model=card.get("acceleratorType", "").upper().replace("-", " "),
        has_driver=has_driver,
        reboots=pool.resets[name],
    )
