"""An agent pool's properties, read into a Pool and written from one."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import replace

from ..._core.inputs import Json, as_list
from ..._core.labels import in_domain
from ..._core.markers import CREATED_FOR_TAG, POOL_LABEL
from ..._core.taints import NO_SCHEDULE, Taint
from ..._model.node_labels import sharing_labels, sharing_of, users_labels
from ..._model.platforms import AKS
from ..._model.pool import Bounds, Fields, Gpu, Pool, Preinstalled, Sharing, StackHints, Status, Unsized
from .catalog import VmSize, needs_grid
from .cluster import API_VERSION
from .rules import RESERVED_DOMAINS
from .session import health_issue_of

SPOT_TAINT = Taint("kubernetes.azure.com/scalesetpriority", "spot", NO_SCHEDULE)

# The earlier way to ask for AKS's whole GPU stack.
_MANAGED_TAG = "EnableManagedGPUExperience"
_LONGEST_NAME = 12
# The fields that are a property under another name.
_PROPERTIES = {
    "count": "count",
    "reservation": "capacityReservationGroupID",
    "disk.size_gb": "osDiskSizeGB",
    "disk.type": "osDiskType",
    "aks.spot_max_price": "spotMaxPrice",
    "aks.eviction_policy": "scaleSetEvictionPolicy",
    "aks.os_sku": "osSKU",
    "aks.max_pods": "maxPods",
    "aks.subnet": "vnetSubnetID",
    "aks.pod_subnet": "podSubnetID",
    "aks.proximity_placement_group": "proximityPlacementGroupID",
    "aks.mode": "mode",
    "gpu_instance_profile": "gpuInstanceProfile",
}
_SCALE_SETS = "VirtualMachineScaleSets"
_READ_ONLY = ("eTag", "provisioningState", "currentOrchestratorVersion", "status")
_NEVER_SENT = (*_READ_ONLY, "nodeImageVersion")  # which, sent back, can start a rollback
_GPU_PROFILES: dict[str, Json] = {
    # AKS's documents name both modes as the default.
    "install": {"driver": "Install", "nvidia": {"managementMode": "Unmanaged"}},
    "none": {"driver": "None"},
    "managed": {"driver": "Install", "nvidia": {"managementMode": "Managed"}},
}
_STACK_HINTS = {"none": StackHints(operator=True), "managed": StackHints(supplies=("dcgm_exporter",))}
_STATUSES = {
    "Succeeded": Status.ACTIVE,
    "Creating": Status.CREATING,
    "Deleting": Status.DELETING,
    "Failed": Status.FAILED,
    "Canceled": Status.FAILED,
}


def agent_pool_name(name: str, generation: int) -> str:
    """AKS's name for a pool: at most 12 lower-case letters and digits. Live pools are found by this format."""
    suffix = f"r{generation}" if generation else ""
    if re.fullmatch(r"[a-z][a-z0-9]*", name) and len(name + suffix) <= _LONGEST_NAME:
        return name + suffix
    # The digest keeps apart the names that differ only in what is cut off.
    suffix = hashlib.sha256(name.encode()).hexdigest()[:4] + suffix
    stem = re.sub(r"^[^a-z]+|[^a-z0-9]", "", name.lower()) or "pool"
    return stem[: _LONGEST_NAME - len(suffix)] + suffix


def identify(provider_name: str, marker: str | None) -> tuple[str, int]:
    """The inventory's name and the generation. A marker that was copied to some other pool does not count."""
    found = re.search(r"r([1-9][0-9]*)$", provider_name)
    for generation in (0, int(found[1]) if found else 0):
        if marker and agent_pool_name(marker, generation) == provider_name:
            return marker, generation
    return provider_name, 0


def properties_of(pool: Pool) -> Json:
    """The agent pool's properties as they were read. A successor has those of the pool that it replaces."""
    properties: Json = pool.raw
    return properties


def status_of(properties: Json) -> Status:
    status = _STATUSES.get(properties["provisioningState"], Status.UPDATING)
    return Status.STOPPED if status is Status.ACTIVE and is_stopped(properties) else status


def is_stopped(properties: Json) -> bool:
    return (properties.get("powerState") or {}).get("code") == "Stopped"


def size_names(properties: Json) -> list[str]:
    """The VM sizes. A pool of the type VirtualMachines may have several, and names them in other properties."""
    scale = (properties.get("virtualMachinesProfile") or {}).get("scale") or {}
    lists = (properties.get("virtualMachineNodesStatus"), scale.get("manual"), scale.get("autoscale"))
    names = [properties.get("vmSize"), *(each.get("size") for listed in lists for each in as_list(listed))]
    return list(dict.fromkeys(name for name in names if name))


def error_of(properties: Json) -> Json | None:
    return (properties.get("status") or {}).get("provisioningError")


def to_pool(provider_name: str, properties: Json, size: VmSize, cluster: str) -> Pool:
    labels, tags = properties.get("nodeLabels") or {}, dict(properties.get("tags") or {})
    name, generation = identify(provider_name, labels.get(POOL_LABEL))
    # A copy of one of our pools has the tag too, but a label that names another pool.
    ours = tags.pop(CREATED_FOR_TAG, None) == cluster and labels.get(POOL_LABEL, name) == name
    spot = properties.get("scaleSetPriority") == "Spot"
    taints = {_taint(text) for text in properties.get("nodeTaints") or ()}
    profiles = {aks: Sharing("mig", profile) for profile, aks in size.instance_profiles.items()}
    # The GPU stack is for Linux.
    gpu = size.gpu if properties.get("osType") != "Windows" else None
    driver = _driver_of(properties) if gpu or size.unknown_gpus else None
    is_managed_by_tag = driver == "install" and bool(managed_tag(tags))
    values = {
        **{field: properties.get(key) for field, key in _PROPERTIES.items()},
        "instance_type": (size.name,) if size.name else None,
        "count": properties.get("count")
        or sum(each.get("count") or 0 for each in properties.get("virtualMachineNodesStatus") or ()),
        "autoscaling": Bounds(properties.get("minCount") or 0, properties["maxCount"])
        if properties.get("enableAutoScaling")
        else None,
        "zones": tuple(sorted(properties.get("availabilityZones") or ())) or None,
        "spot": spot,
        "labels": {key: value for key, value in users_labels(labels, {}).items() if not _is_reserved(key)},
        "taints": tuple(sorted(taints - {SPOT_TAINT} if spot else taints)),
        "tags": tags,
        "sharing": sharing_of(labels) or profiles.get(properties.get("gpuInstanceProfile") or ""),
        "aks.gpu_driver": "managed" if is_managed_by_tag else driver,
        "windows_sku": properties.get("osSKU") if properties.get("osType") == "Windows" else None,
        "aks.max_surge": (properties.get("upgradeSettings") or {}).get("maxSurge"),
        "aks.version": properties.get("currentOrchestratorVersion") or properties.get("orchestratorVersion"),
    }
    fields = Fields(values)
    status = status_of(properties)
    pool = Pool(
        name=name,
        provider="aks",
        provider_names=(provider_name,),
        status=status,
        fields=fields,
        provider_selector={},
        ours=ours,
        generation=generation,
        health_issue=health_issue_of(error_of(properties)) if status is Status.FAILED else None,
        unsized=_unsized(provider_name, properties),
        synonyms={"aks.gpu_driver": "install"} if is_managed_by_tag else {},
        machine_bound=() if _has_chosen_disk(fields, size) else ("disk.size_gb", "disk.type"),
        raw=properties,
    )
    return described(pool, fields, gpu)


def managed_tag(tags: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in tags.items() if (key.lower(), value.lower()) == (_MANAGED_TAG.lower(), "true")}


def _unsized(name: str, properties: Json) -> Unsized | None:
    if is_stopped(properties):
        return Unsized("is stopped", f"Start it with 'az aks nodepool start --nodepool-name {name}', then run again.")
    if (kind := properties.get("type") or _SCALE_SETS) != _SCALE_SETS:
        step = "Leave its size out and change that with 'az aks nodepool', or move the jobs to a pool of another name."
        return Unsized(f"is of the type {kind}", step)
    return None


def _has_chosen_disk(fields: Fields, size: VmSize) -> bool:
    """Whether the OS disk is surely the user's choice and suits any VM size. AKS fits an ephemeral one to the size."""
    return fields.disk_type == "Managed" and fields.disk_size_gb not in (128, size.managed_disk_gb)


def described(pool: Pool, fields: Fields, gpu: Gpu | None) -> Pool:
    """The pool with these fields, and all that follows from them."""
    driver = fields.get("aks.gpu_driver")
    has_driver = driver in ("install", "managed")
    hints = _STACK_HINTS.get(driver or "", StackHints())
    if driver == "none" and any(map(needs_grid, fields.instance_types)):
        hints = replace(hints, needs_grid_driver=True)
    selector = {AKS.pool_label: pool.provider_names[0]}
    spot_label = {SPOT_TAINT.key: SPOT_TAINT.value} if fields.spot else {}
    return replace(
        pool,
        fields=fields,
        gpu=gpu,
        provider_selector=selector,
        provider_labels={**selector, **spot_label, **_derived_labels(fields, properties_of(pool))},
        provider_taints=(SPOT_TAINT,) if fields.spot else (),
        preinstalled=Preinstalled(driver=has_driver, toolkit=has_driver, device_plugin=driver == "managed"),
        nvidia_default_runtime=has_driver,
        stack_hints=hints,
        details={"gpu_driver": driver, "mig_by_provider": bool(fields.get("gpu_instance_profile"))},
    )


def writable(properties: Json) -> Json:
    return {key: value for key, value in properties.items() if key not in _NEVER_SENT and value is not None}


def creation(target: Pool, api_version: str) -> Json:
    """The properties that create a pool.

    They start from `properties_of`, which holds the markers, and for a successor the settings that have no field, such
    as its kubelet's.
    """
    fields = target.fields
    properties = {
        "osType": "Linux",
        "type": _SCALE_SETS,
        **properties_of(target),
        **{key: fields.get(field) for field, key in _PROPERTIES.items()},
        **scaling(fields.autoscaling),
        "vmSize": fields.instance_type,
        "availabilityZones": list(fields.zones) or None,
        "scaleSetPriority": "Spot" if fields.spot else None,
        "gpuProfile": _gpu_profile(fields, api_version),
        "orchestratorVersion": fields.get("aks.version"),
    }
    # AKS takes no surge for spot machines, so a predecessor's setting must not carry over.
    if fields.spot:
        properties["upgradeSettings"] = None
    return writable(properties | settings(target, properties, frozenset(fields)))


def _gpu_profile(fields: Fields, api_version: str) -> Mapping[str, object] | None:
    driver = fields.get("aks.gpu_driver")
    # The tag says it already, and an older API may refuse the mode as unknown.
    if (driver == "managed" and managed_tag(fields.tags)) or (driver == "install" and api_version < API_VERSION):
        return {"driver": "Install"}
    return _GPU_PROFILES[driver] if driver else None


def scaling(bounds: Bounds | None) -> Json:
    return {"enableAutoScaling": bool(bounds), "minCount": bounds and bounds.min, "maxCount": bounds and bounds.max}


def settings(target: Pool, live: Json, changed: frozenset[str]) -> Json:
    """The properties that change in place, but for the size. Maps and lists go whole, with what AKS added to them."""
    fields, properties = target.fields, Json()
    if changed & {"labels", "sharing"}:
        reserved = {key: value for key, value in (live.get("nodeLabels") or {}).items() if _is_reserved(key)}
        properties["nodeLabels"] = {**fields.labels, **reserved, **_derived_labels(fields, live)}
    if "taints" in changed:
        # The documented form has '=' also where there is no value.
        taints = (*fields.taints, *target.provider_taints)
        properties["nodeTaints"] = [f"{taint.key}={taint.value}:{taint.effect}" for taint in taints]
    if "tags" in changed:
        properties["tags"] = {**fields.tags, **_only(CREATED_FOR_TAG, live.get("tags"))}
    if "aks.mode" in changed:
        properties["mode"] = fields["aks.mode"]
    if "aks.max_surge" in changed and fields["aks.max_surge"]:
        properties["upgradeSettings"] = {**(live.get("upgradeSettings") or {}), "maxSurge": fields["aks.max_surge"]}
    return properties


def _derived_labels(fields: Fields, properties: Json) -> dict[str, str]:
    sharing = fields.sharing
    # NVIDIA's MIG manager would act on the label, against the layout that AKS has set.
    by_aks = sharing and sharing.method == "mig" and fields.get("gpu_instance_profile")
    return {**_only(POOL_LABEL, properties.get("nodeLabels")), **({} if by_aks else sharing_labels(sharing))}


def _only(key: str, entries: dict[str, str] | None) -> dict[str, str]:
    return {key: entries[key]} if entries and key in entries else {}


def _is_reserved(key: str) -> bool:
    return any(in_domain(key, domain) for domain in RESERVED_DOMAINS)


def _taint(text: str) -> Taint:
    rest, _, effect = text.rpartition(":")
    key, _, value = rest.partition("=")
    return Taint(key, value, effect)


def _driver_of(properties: Json) -> str:
    profile = properties.get("gpuProfile") or {}
    if (profile.get("nvidia") or {}).get("managementMode") == "Managed":
        return "managed"
    return "none" if profile.get("driver") == "None" else "install"
