"""What the one region offers. Only the L40S's gpu_type is known from a real reply; the others follow its form."""

from __future__ import annotations

from tests.sandbox.civo.wire import Json

REGION = "LON1"
NETWORKS = [
    {"id": "5c16ab17-0000-4000-8000-000000000002", "label": "research", "default": False},
    {"id": "5c16ab17-0000-4000-8000-000000000001", "label": "Default", "default": True},
]
# What users report of an account whose quota was never raised.
ORDINARY_QUOTA = {"cpu_core": 16, "ram_mb": 64512, "disk_gb": 400}
VERSIONS = [
    {"version": "1.30.5-k3s1", "type": "deprecated", "clusterType": "k3s"},
    {"version": "1.33.6-k3s1", "type": "stable", "clusterType": "k3s"},
    {"version": "1.34.2-k3s1", "type": "stable", "clusterType": "k3s", "default": True},
    {"version": "1.34.2-k3s1-gpu", "type": "stable", "clusterType": "k3s"},
    {"version": "1.34.3-k3s1", "type": "development", "clusterType": "k3s"},
    {"version": "talos-v1.5.0", "type": "stable", "clusterType": "talos", "default": True},
]


def _size(name: str, gpus: int = 0, chip: str = "", kind: str = "Kubernetes", selectable: bool = True) -> Json:
    gpu_type = f"nvidia.com/{chip}" if chip else ""
    cores, memory, disk = (12 * gpus, 98304 * gpus, 200) if gpus else (2, 4096, 50)
    return {
        "name": name,
        "type": kind,
        "selectable": selectable,
        "gpu_count": gpus,
        "gpu_type": gpu_type,
        "cpu_cores": cores,
        "ram_mb": memory,
        "disk_gb": disk,
    }


SIZES = {
    size["name"]: size
    for size in (
        _size("g4s.kube.medium"),
        _size("g3.k3s.medium", selectable=False),
        _size("g4g.kube.small", 1, "GA100_A100_PCIE_80GB"),
        _size("an.g1.l40s.kube.x1", 1, "AD102GL_L40S"),
        _size("an.g1.l40s.kube.x2", 2, "AD102GL_L40S"),
        _size("an.g1.h100.kube.x1", 1, "GH100_H100_PCIE"),
        _size("an.g1.h100.kube.x8", 8, "GH100_H100_PCIE"),
        _size("an.g1.h200sxm.kube.x1", 1, "GH100_H200_SXM_141GB"),
        _size("an.g1.l40s.x1", 1, "AD102GL_L40S", kind="Instance"),
    )
}
