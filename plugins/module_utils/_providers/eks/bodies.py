"""The bodies of EKS's write calls."""

from __future__ import annotations

from collections.abc import Mapping

from ..._core.inputs import Json
from ..._model.gate import registered_taints
from ..._model.pool import Pool
from . import images
from .node_group import group_of, wire_taints

_SENT_AT_CREATION = (
    "subnets",
    "nodeRole",
    "instanceTypes",
    "amiType",
    "capacityType",
    "scalingConfig",
    "labels",
    "taints",
    "tags",
    "updateConfig",
    "nodeRepairConfig",
    "version",
    "releaseVersion",
)


def creation(target: Pool, template: Json) -> Json:
    description = group_of(target).description
    request = {key: description[key] for key in _SENT_AT_CREATION if description.get(key)}
    if request["amiType"] == images.CUSTOM:
        del request["amiType"]
    return request | {"launchTemplate": template}


def configuration(live: Pool, target: Pool, changed: frozenset[str], size_now: int) -> Json:
    """The body of UpdateNodegroupConfig, with only what differs.

    The autoscaler's size is changed only to meet new bounds, or to give a successor a node.
    """
    before, after = group_of(live).description, group_of(target).description
    labels, removed_labels = difference(before.get("labels") or {}, after["labels"])
    old_taints, new_taints = registered_taints(live.fields), registered_taints(target.fields)
    kept = {taint.identity for taint in new_taints}
    scaling = {key: after["scalingConfig"][key] for key in ("minSize", "maxSize")}
    bounds = target.fields.autoscaling
    size = target.fields.count
    if bounds:
        size = bounds.clamp(max(size_now, size) if size > live.fields.count else size_now)
    if "count" in changed and size != size_now:
        scaling["desiredSize"] = size
    return _without_empty(
        labels=_without_empty(addOrUpdateLabels=labels, removeLabels=removed_labels),
        taints=_without_empty(
            addOrUpdateTaints=wire_taints(taint for taint in new_taints if taint not in old_taints),
            removeTaints=wire_taints(taint for taint in old_taints if taint.identity not in kept),
        ),
        scalingConfig=scaling if scaling.items() - before["scalingConfig"].items() else None,
        updateConfig=after["updateConfig"] if changed & {"eks.max_unavailable", "eks.update_strategy"} else None,
    )


def roll(target: Pool, changed: frozenset[str], template: Json | None) -> Json:
    """The body of UpdateNodegroupVersion.

    EKS moves to its newest version and release unless told, so those that are to stay are sent too.
    """
    if target.fields["eks.ami_type"] == images.CUSTOM:
        return {"launchTemplate": template}
    follows_version = "eks.version" in changed and "eks.release_version" not in changed
    release = None if follows_version else target.fields["eks.release_version"]
    return _without_empty(version=target.fields["eks.version"], releaseVersion=release, launchTemplate=template)


def difference(before: Mapping[str, str], after: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """The entries to set, and the keys to remove."""
    added = {key: value for key, value in after.items() if before.get(key) != value}
    return added, sorted(before.keys() - after.keys())


def _without_empty(**parts: object) -> Json:
    return {name: part for name, part in parts.items() if part}
