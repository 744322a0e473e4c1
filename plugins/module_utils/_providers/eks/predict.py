"""From a wanted pool to the node group that EKS will describe once it is written."""

from __future__ import annotations

from dataclasses import replace

from ..._core.inputs import Json, refuse
from ..._core.markers import CREATED_FOR_TAG, POOL_LABEL
from ..._model.gate import registered_taints
from ..._model.node_labels import sharing_labels
from ..._model.pool import Fields, Pool, Preinstalled
from ..._model.sharing import check_sharing
from ..._model.spec import PoolSpec
from ..._pools.provider import Wanted
from . import autoscaler_tags, hardware, successor
from .catalog import Catalog
from .cluster import EksCluster
from .new_group import NewGroups, our_template
from .node_group import (
    NodeGroup,
    group_of,
    marker_labels,
    scaling_config,
    to_pool,
    wanted_autoscaler_tags,
    wanted_storage_tags,
    wire_taints,
)
from .rules import ROLLING_FIELDS, TEMPLATE_FIELDS, check_label_domains
from .versions import Versions

# Stating one of these puts an adopted group's autoscaler tags in our care.
_DESCRIBED_BY_TAGS = {"count", "autoscaling", "labels", "taints", "sharing", "eks.autoscaler_tags"}


class Predictor:
    def __init__(self, cluster: EksCluster, catalog: Catalog, versions: Versions, new_groups: NewGroups) -> None:
        self._cluster = cluster
        self._catalog = catalog
        self._versions = versions
        self._new_groups = new_groups

    def predict(self, wanted: Wanted) -> Pool:
        spec, before = wanted.spec, wanted.live or wanted.predecessor
        check_label_domains(spec, before.fields.labels if before else {})
        if not wanted.live or spec.get("eks.security_groups") != wanted.live.fields.get("eks.security_groups"):
            hardware.check_security_groups(spec, self._cluster.network.get("vpcId"), self._catalog)
        group = self._rolled(wanted, wanted.live) if wanted.live else self._new_groups.draft(wanted)
        group = replace(group, description=group.description | self._in_place_settings(wanted, group))
        pool = self._as_pool(spec, group)
        self._check_enumerations(wanted, pool)
        if spec.get("eks.autoscaler_tags") is not False and (pool.ours or _DESCRIBED_BY_TAGS & spec.fields.keys()):
            tags = wanted_autoscaler_tags(pool, self._catalog) if wanted.fields.autoscaling else {}
            further = wanted_storage_tags(pool, self._catalog) if tags else {}
            pool = self._as_pool(spec, _with_autoscaler_tags(spec, group, tags, further))
        if wanted.live:
            _check_block_is_empty(spec, wanted.live, pool)
        return replace(pool, left_behind=successor.lost_settings(wanted.predecessor))

    def _check_enumerations(self, wanted: Wanted, pool: Pool) -> None:
        """Refuses a disk type or an update strategy that AWS does not know.

        What a pool already has is not held against it.
        """
        spec, before, aws = wanted.spec, wanted.live or wanted.predecessor, self._cluster.aws
        new = {name for name, value in spec.fields.items() if not before or before.fields.get(name) != value}
        if "disk.type" in new and not pool.fields["eks.launch_template"]:
            hardware.check_disk_type(spec, pool.fields["eks.ami_type"], aws.enumeration("ec2", "VolumeType"))
        if "eks.update_strategy" in new:
            hardware.check_known(spec, "eks.update_strategy", aws.enumeration("eks", "NodegroupUpdateStrategies"))

    def _rolled(self, wanted: Wanted, live: Pool) -> NodeGroup:
        """The live group with the changes that replace its nodes."""
        spec, group = wanted.spec, group_of(live)
        description = group.description | self._versions.of_live_group(spec, live)
        users_template, template_name = group.template, live.fields["eks.launch_template"]
        if {"eks.launch_template", "eks.launch_template_version"} & spec.fields.keys():
            reference, users_template = self._versions.users_template(wanted)
            template_name = reference["name"] if reference else template_name
            # Against the version that is asked for, or a misfit would show only after the nodes were replaced.
            hardware.check_fits_template(spec, users_template, template_name)
            group = replace(group, has_our_template=False)
            description["launchTemplate"] = reference
        if any(wanted.fields.get(name) != live.fields.get(name) for name in TEMPLATE_FIELDS):
            if group.has_our_template:
                template = self._next_template(wanted, live)
            else:
                hardware.check_fits_template(spec, users_template, template_name)
                template = Fields({name: spec.fields[name] for name in TEMPLATE_FIELDS if name in spec.fields})
            description["capacityType"] = self._check_template_change(wanted, live) or description["capacityType"]
            group = replace(group, template=group.template | template)
        return replace(group, description=description)

    def _next_template(self, wanted: Wanted, live: Pool) -> Fields:
        spec, fields = wanted.spec, wanted.fields
        if (fields.reservation, fields.compact_placement) != (live.fields.reservation, live.fields.compact_placement):
            fields |= hardware.placement(spec, hardware.reservation_for(spec, fields, self._catalog), fields)
        template = our_template(spec, fields, self._cluster)
        instances = hardware.instance_types(spec, fields, self._catalog, self._cluster.aws.region)
        hardware.check_boot(spec, template, fields["eks.ami_type"], instances)
        if all(template.get(name) == live.fields.get(name) for name in TEMPLATE_FIELDS):
            return template
        # A new version has EFA on every card, also where the old one had not.
        return template | {"efa_interfaces": len(instances[0].efa_cards) if fields["eks.efa"] else 0}

    def _check_template_change(self, wanted: Wanted, live: Pool) -> str | None:
        """Checks a change to the launch template. If the reservation changes, it gives the new capacity type."""
        spec, fields, zones = wanted.spec, wanted.fields, set(live.fields.zones)
        hardware.check_fabric(
            spec, fields, hardware.instance_types(spec, fields, self._catalog, self._cluster.aws.region)
        )
        hardware.check_one_zone(spec, fields, zones)
        if fields.reservation == live.fields.reservation:
            return None
        reservation = hardware.reservation_for(spec, fields, self._catalog)
        if reservation and zones != {reservation.zone}:
            cause = f"is in {reservation.zone}, but the pool runs in {', '.join(sorted(zones))}"
            raise refuse(spec.where("reservation"), cause, f"Set zones to {reservation.zone}, which needs a new pool.")
        return "CAPACITY_BLOCK" if reservation and reservation.capacity_block else "ON_DEMAND"

    def _in_place_settings(self, wanted: Wanted, group: NodeGroup) -> Json:
        spec, fields, description = wanted.spec, wanted.fields, group.description
        instance = self._catalog.machine_type(fields.instance_type) if fields.instance_types else None
        gpu = instance.gpu if instance else None
        if spec.fields.has("sharing") or not wanted.live:
            memory = instance.gpu_memory_gb if instance else None
            check_sharing(spec.fields.gpu or gpu, fields.sharing, spec.where("sharing"), memory)
        # Whatever is hidden from the user's view of the labels and tags must survive a write.
        tags, labels = description.get("tags") or {}, description.get("labels") or {}
        hidden_tags = {key: value for key, value in tags.items() if key == CREATED_FOR_TAG or key.startswith("aws:")}
        if tags.get(CREATED_FOR_TAG) == self._cluster.name:
            hidden_labels = marker_labels(spec.name, gpu)
        else:
            hidden_labels = {key: value for key, value in labels.items() if key == POOL_LABEL}
        update_config = dict(description.get("updateConfig") or {})
        if most := fields.get("eks.max_unavailable"):
            update_config = {"maxUnavailable": most, "updateStrategy": update_config.get("updateStrategy")}
        if strategy := fields.get("eks.update_strategy"):
            update_config = (update_config or {"maxUnavailable": 1}) | {"updateStrategy": strategy}
        return {
            "labels": {**hidden_labels, **fields.labels, **sharing_labels(fields.sharing)},
            "taints": wire_taints(registered_taints(fields)),
            "tags": {**fields.tags, **hidden_tags},
            "scalingConfig": scaling_config(fields.count, fields.autoscaling),
            "updateConfig": {key: value for key, value in update_config.items() if value},
        }

    def _as_pool(self, spec: PoolSpec, group: NodeGroup) -> Pool:
        """The group as a Pool, with the stated GPUs and image contents, which the user knows better than EKS does."""
        pool = to_pool(group, self._cluster.name, self._catalog)
        if (parts := spec.get("eks.preinstalled")) is not None:
            pool = replace(pool, preinstalled=Preinstalled(**dict.fromkeys(parts, True)))
        return replace(pool, gpu=spec.fields.gpu or pool.gpu)


def _with_autoscaler_tags(spec: PoolSpec, group: NodeGroup, tags: dict[str, str], further: dict[str, str]) -> NodeGroup:
    """The group with these tags, and with the further ones if they have room."""
    managed = autoscaler_tags.managed(group.group_tags)
    others = {key: value for key, value in group.group_tags.items() if key not in managed}
    room = autoscaler_tags.MOST_TAGS - (len(others) or autoscaler_tags.TAGS_OF_EKS)
    if len(tags) > room:
        cause = f"and taints need {len(tags)} tags for the autoscaler, but the Auto Scaling group has room for {room}"
        raise refuse(spec.where("labels"), cause, "Use fewer, or set eks.autoscaler_tags to false.")
    return replace(group, group_tags=others | tags | (further if len(tags) + len(further) <= room else {}))


def _check_block_is_empty(spec: PoolSpec, live: Pool, target: Pool) -> None:
    rolled = [name for name in ROLLING_FIELDS if live.fields.get(name) != target.fields.get(name)]
    if rolled and live.fields["capacity_block"] and target.fields["capacity_block"] and target.fields.count:
        cause = "would roll the nodes, which EKS does in a capacity block only at size 0"
        raise refuse(spec.where(rolled[0]), cause, "Set count to 0 with this change, and raise it afterwards.")
