"""The few things that a count of GPUs keeps of a cluster's objects, whether they come from its API or from a file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .._core.inputs import Json
from .._core.memory import intern
from .._core.nested import dig
from .._doctor.pod_records import read_pending_pod
from .._doctor.records import read_claim, read_slice
from .._doctor.snapshot import DRA_GPUS, Claim, PendingPod, PodKey, Slice
from .._kube.components import Component
from .._kube.gpus import gpu_devices, is_gpu_fraction
from .._kube.nodes import Node
from .._kube.pods import component_of_pod, gpus_asked, owner_of

# MIG devices of the DRA driver are counted under this name, which is built like those of the device plugin.
DRA_SLICES = f"{DRA_GPUS}/mig-devices"

_EXPORTER_PORT, _PROMETHEUS_PORT = 9400, 9090
_ROUTE_PREFIX = re.compile(r"--web\.route-prefix=(/[\w/-]*)")


@dataclass(frozen=True, slots=True, kw_only=True)
class CountedNode(Node):
    capacity: Mapping[str, int] = field(default_factory=dict)  # by GPU resource name, the unhealthy devices too


class Holder(NamedTuple):
    """A pod that holds GPUs on a node."""

    namespace: str
    name: str
    node: str
    devices: Mapping[str, int]  # by resource name


class Offered(NamedTuple):
    """A ResourceSlice, with what its devices tell."""

    slice: Slice
    devices: tuple[str, ...]
    model: str
    driver: str


class Allocation(NamedTuple):
    claim: Claim
    pod: str  # the first that uses it, or else the claim's own name
    devices: tuple[tuple[str, str], ...]  # the node and the name of each


@dataclass
class Contents:
    """What was read of one cluster. Everything is kept by name, so that an object which comes twice counts once."""

    nodes: dict[str, CountedNode] = field(default_factory=dict)
    holders: dict[PodKey, Holder] = field(default_factory=dict)
    pending: dict[PodKey, PendingPod] = field(default_factory=dict)
    slices: dict[str, Offered] = field(default_factory=dict)
    claims: dict[PodKey, Allocation] = field(default_factory=dict)
    # Paths on the API server that lead to a pod's port: the exporters by node, and one Prometheus for each owner.
    exporters: dict[str, str] = field(default_factory=dict)
    prometheuses: dict[PodKey, str] = field(default_factory=dict)
    shows_dra: bool = False
    # Why something is not known. Empty: it is.
    lacks_holders: str = ""
    lacks_pending: str = ""
    lacks_slices: str = ""
    lacks_claims: str = ""
    _components: dict[PodKey, Component | None] = field(default_factory=dict)

    def add_node(self, node: Json) -> None:
        capacity = gpu_devices((node.get("status") or {}).get("capacity"))
        self.nodes[node["metadata"]["name"]] = CountedNode.read(node, capacity=capacity)

    def add_pod(self, pod: Json) -> None:
        metadata, spec = pod["metadata"], pod["spec"]
        phase, node = (pod.get("status") or {}).get("phase"), spec.get("nodeName")
        if phase in ("Succeeded", "Failed"):
            return
        key = (intern(metadata.get("namespace") or "default"), metadata["name"])
        if not node:
            if waiting := read_pending_pod(pod):
                self.pending[key] = waiting
        elif asked := {name: amount for name, amount in gpus_asked(spec).items() if not is_gpu_fraction(name)}:
            self.holders[key] = Holder(*key, intern(node), asked)
        else:
            self._add_service_pod(key, pod, phase == "Running")

    def _add_service_pod(self, key: PodKey, pod: Json, is_running: bool) -> None:
        metadata, containers = pod["metadata"], pod["spec"].get("containers") or ()
        if owner := owner_of(metadata, "DaemonSet"):
            if (daemonset := (key[0], owner["name"])) not in self._components:
                self._components[daemonset] = component_of_pod(pod)
            self.shows_dra |= self._components[daemonset] is Component.DRA_DRIVER
            if is_running and self._components[daemonset] is Component.DCGM_EXPORTER:
                own: Json = next((each for each in containers if "exporter" in each.get("name", "")), {})
                self.exporters[pod["spec"]["nodeName"]] = _proxy_path(key, own, _EXPORTER_PORT)
            return
        for container in containers if is_running else ():
            if container.get("name") in ("prometheus", "prometheus-server"):
                prefix = _ROUTE_PREFIX.search(" ".join(container.get("args") or ()))
                path = _proxy_path(key, container, _PROMETHEUS_PORT) + (prefix[1].rstrip("/") if prefix else "")
                owner = owner_of(metadata, "StatefulSet", "ReplicaSet") or metadata
                self.prometheuses.setdefault((key[0], owner["name"]), path)

    def add_slice(self, resource_slice: Json) -> None:
        if found := read_slice(resource_slice):
            devices = [each for each in resource_slice["spec"].get("devices") or () if "vfio" not in each["name"]]
            # In v1beta1 a device has its attributes one level down.
            facts = next(((each.get("basic") or each).get("attributes") for each in devices), None) or {}
            self.slices[resource_slice["metadata"]["name"]] = Offered(
                found,
                tuple(intern(each["name"]) for each in devices),
                dig(facts, "productName", "string") or "",
                dig(facts, "driverVersion", "version") or "",
            )

    def add_claim(self, claim: Json) -> None:
        found, status = read_claim(claim), claim.get("status") or {}
        results = dig(status, "allocation", "devices", "results") or ()
        # NVIDIA's driver names each pool after its node. A claim with adminAccess only watches others' devices.
        devices = tuple(
            (each.get("pool", ""), each.get("device", ""))
            for each in results
            if each.get("driver") == DRA_GPUS and not each.get("adminAccess")
        )
        pod = next((each.get("name") for each in status.get("reservedFor") or ()), None)
        self.claims[found.key] = Allocation(found, pod or found.name, devices)


def dra_resource(device: str) -> str:
    """The name under which a device of the DRA driver is counted. Its own is like gpu-0 or gpu-0-mig-1g5gb-19-0."""
    return DRA_SLICES if "-mig-" in device else DRA_GPUS


def _proxy_path(pod: PodKey, container: Json, usual_port: int) -> str:
    ports = [each.get("containerPort") for each in container.get("ports") or ()]
    port = usual_port if usual_port in ports or not ports else ports[0]
    return f"/api/v1/namespaces/{pod[0]}/pods/{pod[1]}:{port}/proxy"
