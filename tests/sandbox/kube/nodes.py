"""The Node that a machine registers."""

from __future__ import annotations

import uuid
import zlib
from collections.abc import Mapping
from datetime import UTC, datetime
from ipaddress import ip_address

from tests.sandbox.kube.api import Object
from tests.sandbox.machines import Machine

_CAPACITY = {"cpu": "48", "memory": "201326592Ki", "ephemeral-storage": "209715200Ki", "pods": "110"}
_CONDITIONS = (
    ("MemoryPressure", "False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
    ("DiskPressure", "False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
    ("PIDPressure", "False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
    ("Ready", "True", "KubeletReady", "kubelet is posting ready status"),
)


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def address_of(name: str) -> str:
    """Give a stable address in a range that is reserved for tests and routed nowhere."""
    return str(ip_address("198.18.0.0") + zlib.crc32(name.encode()) % 2**17)


def new_node(machine: Machine, kubelet_port: int) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": machine.name, "labels": _labels(machine)},
        "spec": {"providerID": machine.provider_id, "taints": [dict(taint) for taint in machine.taints]},
        "status": {
            "capacity": _CAPACITY,
            "allocatable": _CAPACITY,
            "conditions": healthy_conditions(),
            "addresses": [
                {"type": "InternalIP", "address": address_of(machine.name)},
                {"type": "Hostname", "address": machine.name},
                {"type": "InternalDNS", "address": "localhost"},  # where the API server asks for logs
            ],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet_port}},
            "nodeInfo": node_info(machine),
        },
    }


def healthy_conditions() -> list[Object]:
    times = dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), timestamp())
    return [
        {"type": kind, "status": status, "reason": reason, "message": message, **times}
        for kind, status, reason, message in _CONDITIONS
    ]


def node_info(machine: Machine) -> Object:
    return {
        "architecture": machine.arch,
        "bootID": str(uuid.uuid5(uuid.NAMESPACE_OID, f"{machine.name} {machine.provider_id} {machine.reboots}")),
        "containerRuntimeVersion": machine.container_runtime,
        "kernelVersion": "6.8.0",
        "kubeletVersion": machine.kubelet_version,
        "operatingSystem": "linux",
        "osImage": machine.os_image,
    }


def node_patch(node: Object, before: Machine, after: Machine) -> Object:
    """Give the merge patch for a changed machine. Labels and taints that others put on its Node stay."""
    ours = {_identity(taint) for taint in (*before.taints, *after.taints)}
    foreign = [taint for taint in node["spec"].get("taints", []) if _identity(taint) not in ours]
    return {
        "metadata": {
            "resourceVersion": node["metadata"]["resourceVersion"],
            "labels": {**dict.fromkeys(_labels(before)), **_labels(after)},
        },
        "spec": {"taints": [*foreign, *map(dict, after.taints)]},
    }


def _labels(machine: Machine) -> dict[str, str]:
    return {
        "kubernetes.io/hostname": machine.name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": machine.arch,
        "beta.kubernetes.io/os": "linux",
        "beta.kubernetes.io/arch": machine.arch,
        **machine.labels,
    }


def _identity(taint: Mapping[str, str]) -> tuple[str, str]:
    return taint["key"], taint["effect"]
