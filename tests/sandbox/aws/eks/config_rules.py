"""The rules for what a node group can change in place: labels, taints and sizes."""

from __future__ import annotations

import copy
import re

from tests.sandbox.aws.errors import invalid_parameter
from tests.sandbox.aws.wire import Json

_NAME = r"[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_KEY = re.compile(rf"({_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_NAME}")
_VALUE = re.compile(rf"({_NAME})?")
_RESERVED_LABEL = re.compile(r"(?!(node|kubelet)\.kubernetes\.io/)(.*\.)?(kubernetes\.io|k8s\.io|eks\.amazonaws\.com)/")
SIZES = ("minSize", "maxSize", "desiredSize")


def _check_syntax(kind: str, key: str, value: str) -> None:
    if not _KEY.fullmatch(key) or not _VALUE.fullmatch(value):
        raise invalid_parameter(f"{kind} {key}={value} is not valid in Kubernetes.")


def checked_labels(labels: dict[str, str]) -> dict[str, str]:
    for key, value in labels.items():
        _check_syntax("Label", key, value)
        if _RESERVED_LABEL.match(key):
            raise invalid_parameter(
                f"Label {key} cannot start with reserved prefixes [kubernetes.io/, k8s.io/, eks.amazonaws.com/]"
            )
    return dict(labels)


def _identity(taint: Json) -> tuple[str, str]:
    if "key" not in taint or "effect" not in taint:
        raise invalid_parameter("A taint must have a key and an effect.")
    return taint["key"], taint["effect"]


def checked_taints(taints: list[Json]) -> list[Json]:
    if len(taints) > 50:
        raise invalid_parameter("A node group can have at most 50 taints.")
    if len(set(map(_identity, taints))) < len(taints):
        raise invalid_parameter("Taints must be unique by key and effect.")
    for taint in taints:
        _check_syntax("Taint", taint["key"], taint.get("value", ""))
    return [{field: text for field, text in taint.items() if text} for taint in taints]


def check_scaling(scaling: Json) -> None:
    if scaling.keys() != set(SIZES):
        raise invalid_parameter("minSize, maxSize and desiredSize must be specified together.")
    low, high, desired = (scaling[name] for name in SIZES)
    if low > high:
        raise invalid_parameter(f"Minimum capacity {low} can't be greater than maximum size {high}")
    if low > desired:
        raise invalid_parameter(f"Minimum capacity {low} can't be greater than desired size {desired}")
    if desired > high:
        raise invalid_parameter(f"Desired capacity {desired} can't be greater than max size {high}")


def checked_update_config(current: Json, requested: Json) -> Json:
    limits = {"maxUnavailable", "maxUnavailablePercentage"}
    if limits <= requested.keys():
        raise invalid_parameter("Specify either maxUnavailable or maxUnavailablePercentage, not both.")
    if requested.get("maxUnavailable", 1) > 100:
        raise invalid_parameter("maxUnavailable cannot be greater than 100.")
    replaced = limits if limits & requested.keys() else set()
    return {name: value for name, value in current.items() if name not in replaced} | requested


def planned_changes(description: Json, params: Json) -> Json:
    """The fields of the description that an UpdateNodegroupConfig call replaces, apart from the sizes."""
    changes = {name: copy.deepcopy(params[name]) for name in ("nodeRepairConfig", "warmPoolConfig") if params.get(name)}
    if any(params.get("labels", {}).values()):
        changes["labels"] = _edited_labels(description.get("labels", {}), params["labels"])
    if any(params.get("taints", {}).values()):
        changes["taints"] = _edited_taints(description.get("taints", []), params["taints"])
    if params.get("updateConfig"):
        changes["updateConfig"] = checked_update_config(description["updateConfig"], params["updateConfig"])
    if params.get("scalingConfig"):
        check_scaling(description["scalingConfig"] | params["scalingConfig"])
    elif not changes:
        raise invalid_parameter("No changes were specified in the update request.")
    return changes


def _edited_labels(labels: dict[str, str], edit: Json) -> dict[str, str]:
    added, removed = checked_labels(edit.get("addOrUpdateLabels", {})), set(edit.get("removeLabels", []))
    if both := added.keys() & removed:
        raise invalid_parameter(f"Label {min(both)} cannot be both added and removed in one request.")
    return {key: value for key, value in labels.items() if key not in removed} | added


def _edited_taints(taints: list[Json], edit: Json) -> list[Json]:
    added = {_identity(taint): taint for taint in checked_taints(edit.get("addOrUpdateTaints", []))}
    removed = set(map(_identity, edit.get("removeTaints", [])))
    if both := added.keys() & removed:
        raise invalid_parameter(f"Taint {':'.join(min(both))} cannot be both added and removed in one request.")
    kept = {_identity(taint): taint for taint in taints if _identity(taint) not in removed}
    return checked_taints(list((kept | added).values()))
