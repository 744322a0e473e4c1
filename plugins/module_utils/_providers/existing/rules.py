"""The fields of a pool whose nodes exist already."""

from __future__ import annotations

from ..._core import inputs
from ..._core.labels import check_key
from ..._model.gate import GATE_TAINT
from ..._model.node_labels import sharing_labels
from ..._model.spec import PoolSpec, positive_number
from ..._pools.rules import ChangeClass, FieldRule, Rules

_FABRICS = ("none", "efa", "infiniband", "roce")


def _fabric(raw: object, where: str) -> str:
    return inputs.one_of(raw, where, _FABRICS)


def _resource(raw: object, where: str) -> str:
    name = inputs.text(raw, where)
    if "/" not in name:
        raise inputs.refuse(where, f"is '{name}', which has no prefix", "Give it in full, such as rdma/hca_shared.")
    check_key(name, where)
    return name


def _networks(raw: object, where: str) -> tuple[str, ...]:
    return inputs.text_list(raw, where)


def _check(spec: PoolSpec) -> None:
    if taken := sharing_labels(spec.fields.sharing).keys() & spec.fields.labels.keys():
        raise inputs.refuse(spec.where("labels"), f"has '{min(taken)}', which sharing sets", "Remove the label.")


RULES = Rules(
    name="existing",
    title="the provider existing",
    fields={
        "nodes": FieldRule(
            ChangeClass.IN_PLACE, doc="With neither this nor C(node_selector), a pool keeps the nodes that it has."
        ),
        "node_selector": FieldRule(ChangeClass.IN_PLACE, doc="It is evaluated on each run."),
        "labels": FieldRule(ChangeClass.IN_PLACE, doc="They are what the pool adds. Other people's stay."),
        "taints": FieldRule(ChangeClass.IN_PLACE, doc="They are what the pool adds. Other people's stay."),
        "gate": FieldRule(
            ChangeClass.IN_PLACE,
            doc="A run closes a node as it first joins the pool, unless a GPU job runs there. To have it closed from "
            f"its first second, start its kubelet with C(--register-with-taints={GATE_TAINT}).",
            default="V(false)",
        ),
        "sharing": FieldRule(
            ChangeClass.IN_PLACE,
            doc="It sets the label that NVIDIA's device plugin or MIG manager reads. Of the values that someone else "
            "set there, only the GPU Operator's default V(all-disabled) is replaced.",
        ),
        "gpu": FieldRule(
            ChangeClass.IN_PLACE,
            doc="A node with no GPU stack yet shows no GPU, so state this or the taint C(nvidia.com/gpu).",
            default="what the labels of GPU Feature Discovery, Karpenter or EKS Auto Mode say, if the nodes agree",
        ),
        "existing.fabric": FieldRule(
            ChangeClass.IN_PLACE,
            _fabric,
            doc="The network between the nodes' GPUs, for NCCL. It is V(none), V(infiniband), V(roce) or V(efa).",
            default="V(none)",
        ),
        "existing.rdma_resource": FieldRule(
            ChangeClass.IN_PLACE,
            _resource,
            doc="The resource that your RDMA device plugin offers, with its prefix, such as V(rdma/hca_shared).",
            default="none",
        ),
        "existing.rdma_count": FieldRule(
            ChangeClass.IN_PLACE,
            positive_number,
            doc="How many of that resource a pod asks for.",
            default="one for each network, or one if there is none",
        ),
        "existing.networks": FieldRule(
            ChangeClass.IN_PLACE, _networks, doc="The Multus networks that a pod joins.", default="none"
        ),
    },
    removes_machines=False,
    check=_check,
)
