"""A node group in EKS's words, and the same as a Pool. Live and predicted groups both pass through here."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ..._core.inputs import Json
from ..._core.labels import as_label_value
from ..._core.markers import CREATED_FOR_TAG, POOL_LABEL
from ..._core.taints import NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE, Taint
from ..._kube.gpus import GPU_RESOURCE
from ..._model import node_labels
from ..._model.gate import taint_fields
from ..._model.platforms import EFA_RESOURCE, EKS
from ..._model.pool import Bounds, Fields, Gpu, Pool, Status
from ..._model.sharing import devices_per_node
from . import autoscaler_tags, images
from .catalog import Catalog
from .health import health_of

# Without it the autoscaler takes a node whose plugin is still starting for one with no GPUs, and adds another.
ACCELERATOR_LABEL = EKS.model_label

_EFFECTS = {NO_SCHEDULE: "NO_SCHEDULE", NO_EXECUTE: "NO_EXECUTE", PREFER_NO_SCHEDULE: "PREFER_NO_SCHEDULE"}
_STATUSES = {
    "CREATING": Status.CREATING,
    "UPDATING": Status.UPDATING,
    "DELETING": Status.DELETING,
    "ACTIVE": Status.ACTIVE,
    "CREATE_FAILED": Status.FAILED,
    "DELETE_FAILED": Status.FAILED,
    "PLANNED": Status.PLANNED,
}


@dataclass(frozen=True, kw_only=True)
class NodeGroup:
    description: Json  # as DescribeNodegroup gives it
    template: Fields = field(default_factory=Fields)  # from the launch template version in use
    has_our_template: bool = False
    group_tags: Mapping[str, str] = field(default_factory=dict)  # all tags of the Auto Scaling group
    borrows_role: bool = False  # a planned group has another's role, which the user did not name

    @property
    def name(self) -> str:
        return str(self.description["nodegroupName"])


def group_of(pool: Pool) -> NodeGroup:
    group: NodeGroup = pool.raw
    return group


def wire_taints(taints: Iterable[Taint]) -> list[Json]:
    return [taint.to_api() | {"effect": _EFFECTS[taint.effect]} for taint in taints]


def scaling_group_of(description: Json) -> str | None:
    groups = description.get("resources", {}).get("autoScalingGroups") or [{}]
    name: str | None = groups[0].get("name")
    return name


def marker_labels(name: str, gpu: Gpu | None) -> dict[str, str]:
    return {POOL_LABEL: name, **({ACCELERATOR_LABEL: f"nvidia-{as_label_value(gpu.model)}"} if gpu else {})}


def to_pool(group: NodeGroup, cluster: str, catalog: Catalog) -> Pool:
    description = group.description
    labels = description.get("labels") or {}
    ours = (description.get("tags") or {}).get(CREATED_FOR_TAG) == cluster
    name = labels.get(POOL_LABEL, group.name) if ours else group.name
    fields = _fields(group, catalog)
    instance = catalog.machine_type(fields.instance_type) if fields.instance_types else None
    gpu = instance.gpu if instance else None
    fields = fields.replace(labels=node_labels.users_labels(labels, marker_labels(name, gpu) if ours else {}))
    derived = {key: value for key, value in labels.items() if key not in fields.labels}
    if ours:
        fields |= {"derived_labels": {key: derived[key] for key in (POOL_LABEL, ACCELERATOR_LABEL) if key in derived}}
    status = _STATUSES.get(description["status"], Status.DEGRADED)
    unhealthy = status in (Status.DEGRADED, Status.FAILED)
    preinstalled = images.contents_of(fields["eks.ami_type"])
    return Pool(
        name=name,
        provider="eks",
        provider_names=(group.name,),
        status=status,
        fields=fields,
        provider_selector={EKS.pool_label: group.name},
        ours=ours,
        generation=node_labels.generation_of(group.name, name),
        health_issue=health_of(description) if unhealthy else None,
        gpu=gpu,
        provider_labels={**derived, EKS.pool_label: group.name},
        preinstalled=preinstalled,
        nvidia_default_runtime=preinstalled.toolkit,
        fabric="efa" if fields["eks.efa"] else None,
        details={"efa_interfaces": fields.get("efa_interfaces") or len(instance.efa_cards), "region": catalog.region}
        if instance and fields["eks.efa"]
        else {},
        # EKS's default, which holds no two CUDA images.
        machine_bound=("disk.size_gb",) if description.get("diskSize") == 20 else (),
        raw=group,
    )


def wanted_autoscaler_tags(pool: Pool, catalog: Catalog) -> dict[str, str]:
    instance = catalog.machine_type(pool.fields.instance_type) if pool.fields.instance_types else None
    memory = instance.gpu_memory_gb if instance else None
    resources = {
        GPU_RESOURCE: devices_per_node(pool.gpu, pool.fields.sharing, memory) if pool.gpu else 0,
        EFA_RESOURCE: pool.details.get("efa_interfaces", 0),
    }
    return autoscaler_tags.build(pool.node_labels, pool.fields.taints, resources)


def wanted_storage_tags(pool: Pool, catalog: Catalog) -> dict[str, str]:
    """The autoscaler's tags for storage and huge pages, where a template of ours says what a node will have."""
    group, fields = group_of(pool), pool.fields
    if not (group.has_our_template and fields.disk_size_gb and autoscaler_tags.takes_storage(group.group_tags)):
        return {}
    is_striped = fields.get("eks.local_storage") == "raid0"
    types = filter(None, map(catalog.machine_type, fields.instance_types))
    size = min((each.local_disk_gib * is_striped or fields.disk_size_gb for each in types), default=fields.disk_size_gb)
    return autoscaler_tags.of_storage(size, fields["eks.efa"] and not images.is_bottlerocket(fields["eks.ami_type"]))


def _fields(group: NodeGroup, catalog: Catalog) -> Fields:
    description = group.description
    template_tags = autoscaler_tags.managed(group.group_tags)
    update_config = description.get("updateConfig") or {}
    users_template = {} if group.has_our_template else description.get("launchTemplate") or {}
    tags = description.get("tags") or {}
    without_template = Fields(disk_size_gb=description.get("diskSize"), compact_placement=False)
    fields = without_template | {"eks.efa": False, "eks.security_groups": ()} | group.template
    fields |= taint_fields(map(Taint.from_api, description.get("taints") or ()))
    return fields.replace(
        instance_types=tuple(description.get("instanceTypes") or group.template.instance_types),
        count=description["scalingConfig"]["desiredSize"],
        autoscaling=_bounds(description["scalingConfig"], bool(template_tags)),
        zones=tuple(sorted({subnet.zone for subnet in catalog.subnets(description["subnets"])})),
        spot=description.get("capacityType") == "SPOT",
        tags={key: value for key, value in tags.items() if key != CREATED_FOR_TAG and not key.startswith("aws:")},
        sharing=node_labels.sharing_of(description.get("labels") or {}),
    ) | {
        "capacity_block": description.get("capacityType") == "CAPACITY_BLOCK",
        "autoscaler_tags": template_tags,
        "eks.ami_type": description.get("amiType") or images.CUSTOM,
        "eks.subnets": tuple(sorted(description["subnets"])),
        "eks.node_role": description["nodeRole"],
        "eks.version": description.get("version"),
        "eks.release_version": description.get("releaseVersion"),
        "eks.launch_template": users_template.get("name"),
        "launch_template_id": users_template.get("id"),
        "eks.launch_template_version": users_template.get("version"),
        "eks.max_unavailable": update_config.get("maxUnavailable"),
        "eks.update_strategy": update_config.get("updateStrategy"),
    }


def scaling_config(count: int, bounds: Bounds | None) -> Json:
    low, high = (bounds.min, bounds.max) if bounds else (count, max(count, 1))
    return {"minSize": low, "maxSize": high, "desiredSize": count}


def _bounds(scaling: Json, has_template_tags: bool) -> Bounds | None:
    """A group's autoscaling bounds, or None if its size is fixed.

    EKS has no switch for autoscaling, and no maximum of 0. Where the bounds leave it open, the tags decide.
    """
    looks_fixed = scaling == scaling_config(scaling["desiredSize"], None)
    return None if looks_fixed and not has_template_tags else Bounds(scaling["minSize"], scaling["maxSize"])
