"""NVIDIA's devices as Kubernetes resources."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

GPU_RESOURCE = "nvidia.com/gpu"
# How Volcano and HAMi hand out parts of a GPU.
_FRACTION = re.compile(r"volcano\.sh/v?gpu-|nvidia\.com/(gpumem|gpucores|priority)")


@lru_cache(maxsize=1024)
def is_gpu_resource(name: str) -> bool:
    """Whether a resource is a whole, shared or MIG device, also under a name that the plugin's config chose."""
    return name.startswith("nvidia.com/") and not any(part in name for part in ("rdma", "sriov", "hostdev", "mlnx"))


def is_gpu_fraction(name: str) -> bool:
    """Whether a resource belongs to a scheduler that splits GPUs, and so is no count of devices."""
    return bool(_FRACTION.match(name))


def asks_for_gpus(limits: Mapping[str, object] | None) -> bool:
    """Whether a container's limits hold a device, or a part of one."""
    asked = (name for name, amount in (limits or {}).items() if str(amount) != "0")
    return any(is_gpu_resource(name) or is_gpu_fraction(name) for name in asked)


def count_gpus(resources: Mapping[str, object] | None) -> int:
    """The devices in a node's capacity or allocatable, or in a container's limits."""
    return sum(gpu_devices(resources).values())


def gpu_devices(resources: Mapping[str, object] | None) -> dict[str, int]:
    """The devices by resource name, without the parts of one, such as its memory."""
    return {
        name: amount
        for name, written in (resources or {}).items()
        if _is_device(name) and (amount := _quantity(written))
    }


@lru_cache(maxsize=1024)
def _is_device(name: str) -> bool:
    return is_gpu_resource(name) and not is_gpu_fraction(name)


def gpu_resources(resources: Mapping[str, object] | None) -> dict[str, int]:
    """The devices and parts of devices by resource name, without the names that have none."""
    amounts = ((name, _quantity(amount)) for name, amount in (resources or {}).items() if is_gpu_resource(name))
    return {name: amount for name, amount in amounts if amount}


def _quantity(amount: object) -> int:
    # The API server writes 1000 as "1k".
    written = str(amount)
    factor = {"k": 1000, "M": 1000_000}.get(written[-1:], 1)
    digits = written if factor == 1 else written[:-1]
    return int(digits) * factor if digits.isdecimal() else 0
