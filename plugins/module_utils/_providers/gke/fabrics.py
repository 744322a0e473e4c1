"""The GPU network of each machine type. Compute Engine's API does not say, and the GPU model does not decide it."""

from __future__ import annotations

from dataclasses import dataclass

from ..._model.pool import Fields

TCPX, TCPXO, RDMA = "tcpx", "tcpxo", "gib"
# In place of a list of networks: GKE makes and owns them.
MANAGED = "managed"
FIRST_WITH_MANAGED_NETWORKS = "1.34.1-gke.1829001"
WITH_MANAGED_NETWORKS = ("a3-", "a4-", "a4x-")
# They have a GPU network too, and need settings or an Arm build of the plugin that we lack.
WITHOUT_PLUGIN = ("a3-edgegpu-", "a4x-")


@dataclass(frozen=True)
class MachineFabric:
    name: str
    interfaces: int  # besides the node's first


FABRICS = {
    "a3-highgpu-8g": MachineFabric(TCPX, 4),
    "a3-megagpu-8g": MachineFabric(TCPXO, 8),
    "a3-ultragpu-8g": MachineFabric(RDMA, 9),
    "a4-highgpu-8g": MachineFabric(RDMA, 9),
}


def fabric_of(fields: Fields) -> str | None:
    fabric, networks = FABRICS.get(fields.instance_type), fields["gke.networks"]
    return fabric.name if fabric and (networks == MANAGED or len(networks) >= fabric.interfaces) else None


def gpu_network_name(prefix: str, number: int) -> str:
    """The name of a GPU network, and of its subnet."""
    return f"{prefix}-gpu-{number}"


def default_networks(machine_type: str, prefix: str) -> tuple[str, ...] | str:
    """The GPU networks that a machine type gets, each as network/subnet."""
    fabric = FABRICS.get(machine_type)
    if fabric and fabric.name == RDMA:
        return MANAGED
    names = (gpu_network_name(prefix, number) for number in range(fabric.interfaces if fabric else 0))
    return tuple(f"{name}/{name}" for name in names)
