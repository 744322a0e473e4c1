"""Kubernetes objects reduced to a snapshot's records. Each reader gives None for an object of no interest."""

from __future__ import annotations

import re
from datetime import datetime

from .._core.inputs import Json
from .._core.nested import dig
from .._kube.components import Component, component_of, is_ours
from .._kube.driver_upgrade import OBSTACLES, driver_digest
from .._kube.placement import pod_spec_of, required_terms
from .._kube.pods import condition_of, owner_of
from .._kube.redact import quotable
from .known.lookup import known_cause
from .snapshot import DRA_GPUS, Claim, DaemonSet, Event, Helper, IdlePool, Layer, Policy, Slice

_SURELY_KEPT = 500  # characters of a quote
_MIG_CLASS = "mig.nvidia.com"
_GPU_CLASSES = (DRA_GPUS, _MIG_CLASS)
# Those with which the kubelet says why a container does not start.
START_REASONS = ("Failed", "FailedCreatePodSandBox", "FailedMount", "FailedPrepareDynamicResources", "InspectFailed")
_EVENT_REASONS = {*START_REASONS, "FailedCreate", "FailedScaleUp", "NotTriggerScaleUp", "UnexpectedAdmissionError"}
VISIBLE_DEVICES = "NVIDIA_VISIBLE_DEVICES"
CDI_ANNOTATIONS = "cdi.k8s.io/"
UNHEALTHY = "Unhealthy"
SANDBOX_CHANGED = "SandboxChanged"
_MORE_THAN_REBOOTS = 3  # each of which changes a sandbox once
_ECHOES = ("Error: ErrImagePull", "Error: ImagePullBackOff")  # they follow the event that says why
_VM_MANAGERS = re.compile(r"nvidia-(vfio-manager|vgpu-(device-)?manager|kata-manager|(kata-)?sandbox-)")
_GPU_WORDS = re.compile(r"gpu|nvidia|accelerator|\b(p|g|gr)[2-9][a-z]*\b|standard_n[cdv]", re.I)
# In the status of a Cluster Autoscaler, which is YAML since 1.30 and plain text before.
_NODE_GROUP = re.compile(r"\b[Nn]ame: +(\S+)\n(?:(?![- ]*[Nn]ame:).*\n)*?.*cloudProviderTarget[=:] ?(\d+)")
AUTOSCALER_STATUS = "cluster-autoscaler-status"


def read_daemonset(daemonset: Json) -> DaemonSet | None:
    metadata = daemonset["metadata"]
    component = _layer_of(daemonset)
    if component is None or metadata.get("deletionTimestamp"):
        return None
    owner = owner_of(metadata, "ClusterPolicy", "NVIDIADriver")
    rolls = (daemonset["spec"].get("updateStrategy") or {}).get("type") != "OnDelete"
    generation = (metadata.get("annotations") or {}).get("deprecated.daemonset.template.generation", "")
    return DaemonSet(
        namespace=metadata.get("namespace") or "default",
        name=metadata["name"],
        uid=metadata.get("uid") or "",
        component=component,
        placement=placement_of(pod_spec_of(daemonset)),
        containers=tuple(each.get("name", "") for each in pod_spec_of(daemonset).get("containers") or ()),
        runtime_class=pod_spec_of(daemonset).get("runtimeClassName") or "",
        owner=(owner["kind"], owner["name"]) if owner else None,
        is_ours=is_ours(daemonset),
        template_generation=generation if rolls else "",
        ready_pods=(daemonset.get("status") or {}).get("numberReady"),
        host_paths=_host_paths(pod_spec_of(daemonset)),
        driver_digest=driver_digest(pod_spec_of(daemonset)),
    )


def _host_paths(spec: Json) -> tuple[str, ...]:
    paths = (dig(volume, "hostPath", "path") for volume in spec.get("volumes") or ())
    return tuple(path.rstrip("/") for path in paths if path)


def _layer_of(daemonset: Json) -> Layer | None:
    if daemonset["metadata"]["name"].startswith(Helper.OPERATOR_FENCES):
        return Helper.OPERATOR_FENCES
    if _VM_MANAGERS.match(daemonset["metadata"]["name"]):
        return Helper.VM_MANAGER
    return component_of(daemonset) or (Component.DEVICE_PLUGIN if _serves_gpus(daemonset) else None)


def _serves_gpus(daemonset: Json) -> bool:
    """Whether this is another maker's plugin for NVIDIA GPUs, such as HAMi's."""
    spec = pod_spec_of(daemonset)
    words = " ".join([daemonset["metadata"]["name"], *(each.get("image", "") for each in spec.get("containers") or ())])
    return (
        any(path.endswith("/device-plugins") for path in _host_paths(spec))
        and bool(re.search(r"gpu|nvidia|hami", words))
        and not re.search(r"amdgpu|amd-|rocm|intel|rdma|sriov|mellanox|kubevirt|sandbox|dra-", words)
    )


def read_event(event: Json) -> Event | None:
    reason, message = event.get("reason"), event.get("message") or event.get("note") or ""
    is_karpenters = reason == "FailedScheduling" and message.startswith("Failed to schedule pod")
    is_killed_often = reason == SANDBOX_CHANGED and (event.get("count") or 0) >= _MORE_THAN_REBOOTS
    is_fatal_probe = reason == UNHEALTHY and message.startswith(("Liveness probe", "Startup probe"))
    if not (reason in _EVENT_REASONS or is_karpenters or is_killed_often or is_fatal_probe) or message in _ECHOES:
        return None
    subject = event.get("involvedObject") or event.get("regarding") or {}
    latest = (event.get("series") or {}).get("lastObservedTime")
    time = latest or event.get("lastTimestamp") or event.get("eventTime")
    return Event(
        reason=event["reason"],
        kind=subject.get("kind") or "",
        namespace=subject.get("namespace") or "default",
        name=subject.get("name") or "",
        uid=subject.get("uid") or "",
        message=quoted(message),
        seen=datetime.fromisoformat(str(time)).timestamp() if time else 0.0,
    )


def quoted(message: object) -> str:
    """A message of the kubelet, fit to quote. A long one keeps the part that names a known cause."""
    text = str(message or "")
    found = known_cause(text) if len(text) > _SURELY_KEPT else None
    return quotable(found.line if found else text)


def read_node_pool(pool: Json) -> IdlePool | None:
    """A NodePool of Karpenter that is meant for GPUs."""
    spec = pool.get("spec") or {}
    template = dig(spec, "template", "spec") or {}
    words = [pool["metadata"]["name"], *(spec.get("limits") or ())]
    words += [each["key"] for each in template.get("taints") or ()]
    for each in template.get("requirements") or ():
        if each["operator"] in ("In", "Exists", "Gt"):
            values = each.get("values") or ()
            is_family = each["key"].endswith(("instance-category", "sku-family")) and {"g", "p", "N"} & set(values)
            words += ["gpu"] if is_family else [each["key"], *values]
    if not _GPU_WORDS.search(" ".join(words)):
        return None
    ready = condition_of(pool.get("status") or {}, "Ready")
    problem = quotable(ready.get("message") or "it is not ready") if str(ready.get("status")) == "False" else ""
    return IdlePool(name=pool["metadata"]["name"], scaler="Karpenter", has_gpus=True, problem=problem)


def read_node_groups(config_map: Json) -> tuple[IdlePool, ...] | None:
    """The groups that a Cluster Autoscaler holds at zero. Its status tells only their names."""
    if config_map["metadata"]["name"] != AUTOSCALER_STATUS:
        return None
    groups = _NODE_GROUP.findall(dig(config_map, "data", "status") or "")
    names = (quotable(name.rpartition("/")[2]) for name, target in groups if target == "0")
    return tuple(
        IdlePool(name=each, scaler="the Cluster Autoscaler", has_gpus=bool(_GPU_WORDS.search(each))) for each in names
    )


def read_policy(policy: Json) -> Policy | None:
    status = policy.get("status") or {}
    if status.get("state") == "ignored":  # the operator heeds only the oldest
        return None
    holding = [each for each in status.get("conditions") or () if str(each.get("status")) == "True"]
    condition: Json = max(holding, key=lambda each: each.get("type") == "Error", default={})
    return Policy(
        name=policy["metadata"]["name"],
        state=status.get("state") or "",
        reason=condition.get("reason") or "",
        message=quotable(condition.get("message")),
        plugin_enabled=((policy.get("spec") or {}).get("devicePlugin") or {}).get("enabled") is not False,
        is_ours=is_ours(policy),
        overrides=tuple(key for key in OBSTACLES if dig(policy, "spec", "driver", "upgradePolicy", "podDeletion", key)),
    )


def read_slice(resource_slice: Json) -> Slice | None:
    spec = resource_slice["spec"]
    if spec.get("driver") != DRA_GPUS or not spec.get("nodeName"):
        return None
    # A GPU is listed a second time where it could be passed through to a virtual machine.
    names = (device["name"] for device in spec.get("devices") or ())
    devices = sum("vfio" not in name for name in names)
    return Slice(node=spec["nodeName"], generation=(spec.get("pool") or {}).get("generation", 0), devices=devices)


def read_claim(claim: Json) -> Claim:
    metadata, devices = claim["metadata"], (claim.get("spec") or {}).get("devices") or {}
    # Each request as its alternatives. In v1beta1, one that has none holds its fields itself.
    requests = [each.get("firstAvailable") or [each.get("exactly") or each] for each in devices.get("requests") or ()]
    for_gpus = [ways for ways in requests if all(way.get("deviceClassName") in _GPU_CLASSES for way in ways)]
    is_choosy = any(way.get("selectors") or way["deviceClassName"] == _MIG_CLASS for ways in for_gpus for way in ways)
    allocation = (claim.get("status") or {}).get("allocation")
    return Claim(
        namespace=metadata.get("namespace") or "default",
        name=metadata["name"],
        gpus=sum(min(way.get("count") or 1 for way in ways) for ways in for_gpus),
        is_choosy=is_choosy or bool(devices.get("constraints")),
        allocated_on=None
        if allocation is None
        else (allocation.get("nodeSelector") or {}).get("nodeSelectorTerms", ()),
    )


def placement_of(spec: Json) -> Json:
    kept = {key: spec[key] for key in ("nodeSelector", "tolerations", "hostNetwork") if spec.get(key)}
    if (terms := required_terms(spec)) is not None:
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        kept["affinity"] = {"nodeAffinity": required}
    return kept
