"""The one record of a node, with graded evidence that it has NVIDIA GPUs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from typing import Any, Self

from .._core.inputs import Json
from .._core.markers import CORDON_ANNOTATION, MAINTENANCE_KEY
from .._core.memory import intern
from .._core.taints import Taint
from .._model.platforms import INSTANCE_TYPE_LABEL, PLATFORMS, has_gpu_label
from .gate import Gate, gate_of
from .gpus import GPU_RESOURCE, gpu_devices
from .maintenance import MaintenanceRecord
from .node_taints import LEAVING_TAINTS, taints_of
from .pods import condition_of
from .redact import quotable

_GPU_INSTANCE_TYPE = re.compile("|".join(each.gpu_instance_types for each in PLATFORMS if each.gpu_instance_types))
_GPU_LABEL_HINT = re.compile("|".join(each.gpu_label_hint for each in PLATFORMS if each.gpu_label_hint))
_NVIDIA_PCI_VENDOR = "10de"
_is_about_gpus = lru_cache(maxsize=256)(re.compile(r"gpu|nvidia|xid|accelerat|nvlink|nvswitch", re.I).search)


class GpuEvidence(IntEnum):
    """How surely a node has NVIDIA GPUs. Each caller names the grade that it needs.

    A hint is enough to look at a node or to tolerate its taints. Installing takes a label, as a plugin crashes
    without a GPU.
    """

    NONE = 0
    HINTED = 1  # by its instance type, or by a PCI label in a form that the stack does not select
    TAINTED = 2  # someone gave it the taint nvidia.com/gpu
    LABELLED = 3  # by NVIDIA's tools, its cloud or a person
    OFFERS = 4  # the kubelet counts them


def gpu_evidence(labels: Mapping[str, str], taints: Iterable[Taint] = ()) -> GpuEvidence:
    """The evidence of GPUs in the labels and taints of a node, or of a pool."""
    if has_gpu_label(labels):
        return GpuEvidence.LABELLED
    if any(taint.key == GPU_RESOURCE for taint in taints):
        return GpuEvidence.TAINTED
    is_hinted = _GPU_INSTANCE_TYPE.fullmatch(labels.get(INSTANCE_TYPE_LABEL, "").lower()) or any(
        _GPU_LABEL_HINT.fullmatch(key) for key in labels if _NVIDIA_PCI_VENDOR in key
    )
    return GpuEvidence.HINTED if is_hinted else GpuEvidence.NONE


@dataclass(frozen=True, slots=True, kw_only=True)
class Node:
    """What is kept of a node: little enough to hold thousands. A package that needs more adds it in a subclass."""

    name: str
    labels: Mapping[str, str]
    taints: tuple[Taint, ...] = ()  # the ephemeral ones too
    gpu_evidence: GpuEvidence = GpuEvidence.NONE
    allocatable: Mapping[str, int] = field(default_factory=dict)  # by GPU resource name
    unhealthy: int = 0  # devices in its capacity that are not allocatable
    ready: bool = False
    not_ready_reason: str = ""
    not_ready_message: str = ""
    state_since: str = ""  # when it last became Ready or ceased to be, as the API writes a time
    cordoned: bool = False
    cordoned_for: str = ""  # a CordonPurpose, while the cordon is the collection's
    maintenance: MaintenanceRecord | None = None
    leaving: bool = False  # being deleted, by an autoscaler or anyone else
    os_image: str = ""
    kubelet_version: str = ""
    kernel_version: str = ""
    machine_id: str = ""
    gpu_alarms: tuple[tuple[str, str], ...] = ()  # the type and the words of each condition that faults its GPUs
    gate: Gate | None = None  # while its pool's gate keeps it closed

    @classmethod
    def read(cls, node: Json, **own_fields: Any) -> Self:
        """The record of an API object. A subclass passes the values of the fields that it adds."""
        metadata, status = node["metadata"], node.get("status") or {}
        info, condition = status.get("nodeInfo") or {}, condition_of(status, "Ready")
        ready = str(condition.get("status")) == "True"
        cordoned = bool((node.get("spec") or {}).get("unschedulable"))
        taints = tuple(taints_of(node))
        allocatable, capacity = gpu_devices(status.get("allocatable")), gpu_devices(status.get("capacity"))
        labels = metadata.get("labels") or {}
        return cls(
            name=metadata["name"],
            labels=labels,
            taints=taints,
            gpu_evidence=GpuEvidence.OFFERS if capacity or allocatable else gpu_evidence(labels, taints),
            allocatable=allocatable,
            # A resource that was renamed keeps its capacity for some minutes, with nothing allocatable.
            unhealthy=sum(max(0, capacity.get(name, 0) - amount) for name, amount in allocatable.items()),
            ready=ready,
            not_ready_reason="" if ready else condition.get("reason") or "",
            not_ready_message="" if ready else quotable(condition.get("message")),
            state_since=str(condition.get("lastTransitionTime") or ""),
            cordoned=cordoned,
            # The mark outlives a cordon that was lifted by hand.
            cordoned_for=(metadata.get("annotations") or {}).get(CORDON_ANNOTATION, "") if cordoned else "",
            maintenance=MaintenanceRecord.of(node),
            leaving=bool(metadata.get("deletionTimestamp")) or any(taint.key in LEAVING_TAINTS for taint in taints),
            os_image=intern(info.get("osImage") or ""),
            kubelet_version=intern(info.get("kubeletVersion") or ""),
            kernel_version=intern(info.get("kernelVersion") or ""),
            machine_id=info.get("machineID") or "",
            gpu_alarms=_gpu_alarms(status),
            gate=gate_of(node) if taints else None,
            **own_fields,
        )

    @property
    def gpus(self) -> int:
        """The allocatable devices, under all resource names."""
        return sum(self.allocatable.values())

    @property
    def has_maintenance_taint(self) -> bool:
        return any(taint.key == MAINTENANCE_KEY for taint in self.taints)


def _gpu_alarms(status: Json) -> tuple[tuple[str, str], ...]:
    """What health agents report. A condition is named either for what should hold, or for the problem."""
    return tuple(
        (kind, quotable(each.get("message") or each.get("reason")))
        for each in status.get("conditions") or ()
        if _is_about_gpus(kind := each.get("type") or "")
        and str(each.get("status")) == str(not kind.endswith(("Ready", "Healthy")))
    )
