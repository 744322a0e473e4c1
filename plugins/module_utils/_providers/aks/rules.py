"""What an AKS agent pool can be told, and what each change costs."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..._core import inputs
from ..._core.inputs import refuse
from ..._core.versions import is_within
from ..._model.spec import PoolSpec, positive_number
from ..._pools.rules import ChangeClass, FieldRule, Rules, same_but_for_case
from ..._pools.versions import FOLLOWS_DOC, or_cluster

RESERVED_DOMAINS = ("kubernetes.azure.com", "kubernetes.io")
FIRST_POOL = "system"
_MOST_NODES = 1000
_MOST_TAGS = 49  # and our own


def _driver(raw: object, where: str) -> str:
    if isinstance(raw, bool):
        return "install" if raw else "none"
    return inputs.one_of(raw, where, ("install", "none", "managed"))


def _price(raw: object, where: str) -> float:
    written = f"{raw:.10f}".rstrip("0") if isinstance(raw, float) else str(raw).strip()
    if not re.fullmatch(r"-1(\.0*)?|[0-9]{1,6}(\.[0-9]{0,5})?", written) or not float(written):
        raise refuse(where, f"is {raw!r}", "Give US dollars an hour with at most 5 decimals, or -1 for no limit.")
    return float(written)


def version(raw: object, where: str) -> str:
    written = inputs.text(raw, where).removeprefix("v")
    if not re.fullmatch(r"[0-9]+\.[0-9]+(\.[0-9]+)?", written):
        raise refuse(where, f"is '{written}'", 'Give a version such as "1.36" or "1.36.2".')
    return written


def minor_of(full: str) -> str:
    return ".".join(full.split(".")[:2])


def _surge(raw: object, where: str) -> str:
    surge = inputs.text(raw, where)
    if not re.fullmatch(r"[0-9]+%?", surge):
        raise refuse(where, f"is '{surge}'", "Give a number of nodes, or a share such as 33%.")
    return surge


def _mode(raw: object, where: str) -> str:
    return inputs.one_of(raw, where, ("user", "system")).capitalize()


def _eviction_policy(raw: object, where: str) -> str:
    return inputs.one_of(raw, where, ("delete", "deallocate")).capitalize()


def resource_id(raw: object, where: str) -> str:
    value = inputs.text(raw, where)
    if not value.lower().startswith("/subscriptions/"):
        raise refuse(where, f"is '{value}'", "Give the whole resource id, which starts with /subscriptions/.")
    return value


def _check(spec: PoolSpec) -> None:
    if len(spec.fields.instance_types) > 1:
        raise refuse(spec.where("instance_type"), "lists several sizes", "An agent pool has one: make a pool for each.")
    bounds = spec.fields.autoscaling
    if (bounds.max if bounds else spec.fields.stated_count or 0) > _MOST_NODES:
        raise refuse(spec.where("autoscaling" if bounds else "count"), f"is above {_MOST_NODES}", "Split the pool.")
    if spec.fields.reservation:
        resource_id(spec.fields.reservation, spec.where("reservation"))
    if spec.fields.disk_type:
        inputs.one_of(spec.fields.disk_type, spec.where("disk.type"), ("managed", "ephemeral"))
    check_tags(spec.fields.tags, spec.where("tags"))


def check_tags(tags: Mapping[str, str], where: str) -> None:
    if len(tags) > _MOST_TAGS:
        raise refuse(where, f"has {len(tags)} entries", f"AKS takes at most {_MOST_TAGS}.")
    for key, value in tags.items():
        if not re.fullmatch(r"[^<>%&\\?/]{1,512}", key) or len(value) > 256:
            rule = "A key has 1 to 512 characters and none of < > % & \\ ? /, and a value has at most 256."
            raise refuse(where, f"has the tag '{key}', which Azure refuses", rule)


RULES = Rules(
    name="aks",
    title="AKS",
    reserved_label_domains=RESERVED_DOMAINS,
    is_vital=lambda pool: pool.fields["aks.mode"] == "System",
    vital_kind="System pool",
    first_pool=FIRST_POOL,
    creates_cluster_by_default=False,
    restores_minimum=True,
    check=_check,
    why_no_gate="its webhook refuses to let a pool's taint be lifted from a node",
    fields={
        "instance_type": FieldRule(
            ChangeClass.REPLACE, same=same_but_for_case, doc="One VM size that the region offers to the subscription."
        ),
        "gpu": FieldRule(
            None,
            doc="The model is known for T4, V100, M60, A10, A100, H100, H200 and RTX PRO 6000 sizes, and AMD's count "
            "as having no GPUs. A new pool of any other GPU size needs this field.",
        ),
        "count": FieldRule(ChangeClass.IN_PLACE, doc="Up to 1,000."),
        "autoscaling": FieldRule(
            ChangeClass.IN_PLACE,
            doc="Up to 1,000. AKS runs the autoscaler, which regrows a pool that is evicted below its minimum.",
        ),
        "zones": FieldRule(ChangeClass.REPLACE),
        "spot": FieldRule(
            ChangeClass.REPLACE,
            doc="AKS adds the taint C(kubernetes.azure.com/scalesetpriority=spot:NoSchedule), which you need not "
            "state.",
        ),
        "reservation": FieldRule(
            ChangeClass.REPLACE,
            same=same_but_for_case,
            doc="The resource id of a capacity reservation group. The cluster needs a user-assigned identity.",
        ),
        "labels": FieldRule(ChangeClass.IN_PLACE),
        "taints": FieldRule(ChangeClass.IN_PLACE),
        "tags": FieldRule(
            ChangeClass.IN_PLACE, doc="Up to 49. A key has at most 512 characters, and a value at most 256."
        ),
        "sharing": FieldRule(
            ChangeClass.IN_PLACE,
            doc="MPS brings the GPU Operator. With AKS's driver, MIG becomes the pool's C(gpuInstanceProfile), so a "
            "change of it makes a new pool. AKS has one profile for each number of slices: on an 80 GB A100, "
            "V(1g.10gb) but not V(1g.20gb).",
        ),
        "disk.size_gb": FieldRule(
            ChangeClass.REPLACE,
            doc="A successor of another VM size takes over only a managed disk whose size is not AKS's default.",
            default="AKS's",
        ),
        "disk.type": FieldRule(
            ChangeClass.REPLACE,
            lambda raw, where: inputs.text(raw, where).capitalize(),
            doc="V(Managed) or V(Ephemeral).",
            default="AKS's",
        ),
        "aks.gpu_driver": FieldRule(
            ChangeClass.REPLACE,
            _driver,
            doc="What AKS installs. V(install) is the driver and the toolkit, and V(none) leaves all to the GPU "
            "Operator. V(managed) is the whole stack, as with the tag C(EnableManagedGPUExperience). It allows no "
            "time-slicing or MPS, and in its preview no autoscaling. With V(none), A10 and RTX PRO 6000 sizes need a "
            "GRID driver in the operator's values. The option can be changed only while the pool has no nodes or has "
            "failed.",
            default="V(install)",
        ),
        "aks.spot_max_price": FieldRule(
            ChangeClass.REPLACE,
            _price,
            doc="The most that a spot machine may cost, in US dollars an hour, or -1 for no limit.",
            default="AKS's",
        ),
        "aks.eviction_policy": FieldRule(
            ChangeClass.REPLACE,
            _eviction_policy,
            doc="What becomes of an evicted spot machine, V(Delete) or V(Deallocate).",
            default="AKS's",
        ),
        "aks.os_sku": FieldRule(
            ChangeClass.DISRUPTIVE,
            inputs.text,
            same=same_but_for_case,
            replaces_if_allowed=True,
            doc="The nodes' system, such as V(AzureLinux). A change makes a new pool if C(allow_replace) names the "
            "pool, which a Windows pool needs.",
            default="AKS's",
        ),
        "aks.max_pods": FieldRule(
            ChangeClass.REPLACE, positive_number, doc="The most pods on a node.", default="AKS's"
        ),
        "aks.subnet": FieldRule(
            ChangeClass.REPLACE,
            resource_id,
            same=same_but_for_case,
            doc="The resource id of the nodes' subnet.",
            default="C(aks_subnet_id), or the system pool's",
        ),
        "aks.pod_subnet": FieldRule(
            ChangeClass.REPLACE,
            resource_id,
            same=same_but_for_case,
            doc="The resource id of the pods' subnet. All pools of a cluster have one, or none has. Addresses are "
            "allocated in the system pool's mode.",
            default="C(aks_pod_subnet_id), or the system pool's",
        ),
        "aks.proximity_placement_group": FieldRule(
            ChangeClass.REPLACE,
            resource_id,
            same=same_but_for_case,
            doc="The resource id of a proximity placement group.",
            default="none",
        ),
        "aks.mode": FieldRule(
            ChangeClass.IN_PLACE, _mode, doc="V(User) or V(System). A cluster keeps one System pool.", default="V(User)"
        ),
        "aks.max_surge": FieldRule(
            ChangeClass.IN_PLACE,
            _surge,
            doc="The nodes that a roll may add, as a number or a share such as V(33%). A spot pool takes none.",
            default="AKS's",
        ),
        "aks.version": FieldRule(
            ChangeClass.DISRUPTIVE,
            or_cluster(version),
            same=lambda stated, live: is_within(live, stated),
            lasting=minor_of,
            doc='The nodes\' Kubernetes version, such as V("1.34") or V("1.34.3"), up to the control plane\'s. '
            + FOLLOWS_DOC,
            default="the control plane's, and for a successor its predecessor's minor version",
        ),
        "gpu_instance_profile": FieldRule(ChangeClass.REPLACE, derived=True),
        "windows_sku": FieldRule(ChangeClass.REPLACE, derived=True),
        # After a growth that failed. AKS tries again only when the pool is written again.
        "missing_nodes": FieldRule(ChangeClass.IN_PLACE, derived=True),
        # After any other operation that failed. AKS then shows what was asked for, and not what the nodes have.
        "failed_operation": FieldRule(
            ChangeClass.IN_PLACE, derived=True, risk="trying its failed operation again, which AKS does not name,"
        ),
    },
)
