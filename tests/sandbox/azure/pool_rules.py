"""What AKS accepts in an agent pool. Names and enumerations come from the models of Azure's SDK."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from tests.sandbox.azure.sizes import SIZES
from tests.sandbox.azure.wire import Json, invalid

SPOT_KEY = "kubernetes.azure.com/scalesetpriority"
SPOT_TAINT = f"{SPOT_KEY}=spot:NoSchedule"
_CHANGEABLE = {
    *("count", "enableAutoScaling", "minCount", "maxCount", "nodeLabels", "nodeTaints", "mode", "tags"),
    *("upgradeSettings", "scaleDownMode", "orchestratorVersion", "powerState", "osSKU"),
}
_TAINT = re.compile(r"[\w./-]+=[\w.-]*:(NoSchedule|PreferNoSchedule|NoExecute)")


@cache
def _fields_of(model: str) -> dict[str, tuple[str, bool]]:
    """Each property's annotation, and whether it is read-only."""
    kind = getattr(_models(), model)
    kind()  # the first instance builds the table
    annotations = {name: note for base in kind.__mro__ for name, note in vars(base).get("__annotations__", {}).items()}
    return {
        field._rest_name: (str(annotations[name]), field._visibility == ["read"])
        for name, field in kind._attr_to_rest_field.items()
    }


def _models() -> Any:
    from azure.mgmt.containerservice import models  # slow to import

    return models


def check_schema(body: Json, model: str = "AgentPool") -> None:
    fields = _fields_of(model)
    for key, value in body.items():
        if key not in fields or fields[key][1]:
            raise invalid(f"'{key}' is not a writable property of {model}.", "UnmarshalError")
        annotation = fields[key][0]
        named = re.search(r"_models\.(\w+)", annotation)
        kind = getattr(_models(), named[1]) if named else None
        if value is None:
            continue
        if named and hasattr(kind, "__members__"):
            if value not in [member.value for member in kind or ()]:
                raise invalid(f"The value '{value}' of {key} is not valid.")
        elif named and "dict[" in annotation:
            for item in value.values():
                check_schema(item, named[1])
        elif named and isinstance(value, dict):
            check_schema(value, named[1])
        elif named and isinstance(value, list):
            for item in value:
                check_schema(item, named[1])
        elif not _is_a(value, annotation):
            raise invalid(f"The value of {key} has the wrong type.", "UnmarshalError")


def _is_a(value: object, annotation: str) -> bool:
    if annotation == str(type(value)):  # a required property
        return True
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return f"[{type(value).__name__}[" in f"[{annotation}" and all(isinstance(item, str) for item in items)
    return f"[{type(value).__name__}]" in annotation or (type(value) is int and "[float]" in annotation)


def check_new(name: str, pool: Json) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9]{0,11}", name):
        raise invalid("Agent pool names have at most 12 lowercase letters and digits, and start with a letter.")
    size = SIZES.get(pool.get("vmSize", "").lower())
    if size is None or size.restricted:
        raise invalid(f"The VM size {pool.get('vmSize')} is not allowed in your subscription.", "BadRequest")
    if not set(pool.get("availabilityZones", ())) <= set(size.zones):
        raise invalid("The zones are not supported for this VM size.", "AvailabilityZoneNotSupported")
    if "gpuProfile" in pool and not size.gpus:
        raise invalid("gpuProfile needs a GPU VM size.")
    if "gpuInstanceProfile" in pool and not size.has_mig:
        raise invalid("This VM size has no multi-instance GPU.")
    if pool.get("scaleSetPriority") != "Spot" and pool.keys() & {"spotMaxPrice", "scaleSetEvictionPolicy"}:
        raise invalid("Only a spot pool has a price and an eviction policy.")
    if "podSubnetID" in pool and "vnetSubnetID" not in pool:
        raise invalid("A pod subnet needs a node subnet.")
    if "nodeImageVersion" in pool:
        raise invalid("nodeImageVersion cannot be set on a new pool.")


def check_fit(pool: Json, others: list[Json], identity: Json) -> None:
    """What a new pool must have in common with its cluster."""
    for other in others:
        for key in ("vnetSubnetID", "podSubnetID"):
            networks = {each.get(key, "").lower().partition("/subnets/")[0] for each in (pool, other)}
            if len(networks) > 1:
                raise invalid(f"All pools or none must set {key}, and in one virtual network.")
        if other.get("podIPAllocationMode") != pool.get("podIPAllocationMode"):
            raise invalid("The pools of a cluster cannot mix modes of pod IP allocation.")
    if "capacityReservationGroupID" in pool and identity["type"] != "UserAssigned":
        raise invalid("A capacity reservation group needs a cluster with a user-assigned identity.")


def check_change(before: Json, sent: Json) -> None:
    for key in sent.keys() - _CHANGEABLE:
        if key == "nodeImageVersion":
            raise invalid("Setting nodeImageVersion starts a rollback, and there is no earlier image.")
        if sent[key] != before.get(key):
            raise invalid(f"Changing property '{key}' is not allowed.", "PropertyChangeNotAllowed")
    if before["osType"] == "Windows" and sent.get("osSKU", before["osSKU"]) != before["osSKU"]:
        raise invalid("Changing property 'osSKU' is not allowed.", "PropertyChangeNotAllowed")
    if before["type"] == "VirtualMachines" and sent.get("count"):
        raise invalid("A pool of the type VirtualMachines is scaled through its virtualMachinesProfile.")
    if before["powerState"]["code"] == "Stopped" and sent.get("count"):
        raise invalid("A stopped pool cannot be scaled.", "OperationNotAllowed")
    scales = before["count"] is not None and sent.get("count", before["count"]) != before["count"]
    if scales and before.get("enableAutoScaling") and sent.get("enableAutoScaling"):
        raise invalid("The count cannot be set while the autoscaler is enabled.")
    if scales and sent.get("orchestratorVersion", before["orchestratorVersion"]) != before["orchestratorVersion"]:
        raise invalid("A pool cannot be scaled and upgraded at once.", "OperationNotAllowed")
    if SPOT_TAINT in before.get("nodeTaints", ()) and SPOT_TAINT not in sent.get("nodeTaints", ()):
        raise invalid("The spot taint cannot be removed.")
    if SPOT_KEY in before.get("nodeLabels", ()) and SPOT_KEY not in sent.get("nodeLabels", ()):
        raise invalid("The spot label cannot be removed.")


def check_values(pool: Json, before: Json) -> None:
    spot = pool.get("scaleSetPriority") == "Spot"
    if pool["enableAutoScaling"]:
        # An eviction can leave fewer machines than the minimum.
        is_resized = any(pool.get(key) != before.get(key) for key in ("count", "minCount", "maxCount"))
        if is_resized and not pool.get("minCount", 1001) <= pool["count"] <= pool.get("maxCount", -1):
            raise invalid("The count must lie between minCount and maxCount.")
        if pool.get("gpuProfile", {}).get("nvidia", {}).get("managementMode") == "Managed":
            raise invalid("Managed GPU nodes do not support the autoscaler.")
    elif pool.keys() & {"minCount", "maxCount"}:
        raise invalid("minCount and maxCount must be null when the autoscaler is disabled.")
    if not (pool["mode"] == "System") <= pool.get("minCount", pool["count"]) <= 1000:
        raise invalid("The count is out of range.")
    if spot and (pool["mode"] == "System" or pool.get("upgradeSettings", {}).get("maxSurge")):
        raise invalid("A spot pool is a user pool, and has no max surge.")
    for key in pool.get("nodeLabels", ()):
        if re.match(r"(.+\.)?(kubernetes\.azure\.com|kubernetes\.io)/", key) and not (spot and key == SPOT_KEY):
            raise invalid(f"The label '{key}' has a reserved prefix.")
    for taint in pool.get("nodeTaints", ()):
        if not _TAINT.fullmatch(taint):
            raise invalid(f"The taint '{taint}' is not valid.")
    if any(set(key) & set("<>%&\\?/") for key in pool.get("tags", ())):
        raise invalid("A tag name has a reserved character.", "InvalidTagNameCharacters")
