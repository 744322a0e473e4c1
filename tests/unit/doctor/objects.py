"""Kubernetes objects as kubectl prints them, and a way to diagnose them."""

from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.diagnosis import diagnose
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.hosts import parse_hosts
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.report import report
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.saved import snapshot_of
from ansible_collections.gpuready.k8s.plugins.module_utils._model.view import parse_pool_views

GPU = "nvidia.com/gpu"
PRESENT = {"nvidia.com/gpu.present": "true"}
CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}
TAINT = {"key": "team", "value": "ml", "effect": "NoSchedule"}
CLOSED = {"key": "startup-taint.cluster-autoscaler.kubernetes.io/gpuready", "effect": "NoSchedule"}
PLUGIN = "nvidia-device-plugin"
DRIVER, VALIDATOR, NFD = "nvidia-driver-daemonset", "nvidia-operator-validator", "node-feature-discovery-worker"
TOOLKIT, DRA = "nvidia-container-toolkit-daemonset", "nvidia-dra-driver-gpu-kubelet-plugin"
CRASH = "CrashLoopBackOff"


def node(
    name="a",
    gpus=4,
    labels=PRESENT,
    pool="train",
    ready=True,
    capacity=None,
    os_image="Ubuntu",
    kubelet="v1.34.3",
    **spec,
):
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": {"gpuready/pool": pool, **labels}},
        "spec": spec,
        "status": {
            "allocatable": {GPU: str(gpus)},
            "capacity": {GPU: str(capacity or gpus)},
            "conditions": [{"type": "Ready", "status": str(ready)}],
            "nodeInfo": {"osImage": os_image, "kubeletVersion": kubelet, "machineID": f"id-{name}"},
        },
    }


def gated_node(record, **fields):
    closed = node(taints=[CLOSED], **fields)
    closed["metadata"]["annotations"] = {"gpuready/gate": record}
    return closed


def daemonset(name=PLUGIN, owner=None, generation="1", **pod_spec):
    metadata = {
        "name": name,
        "namespace": "gpu",
        "uid": name,
        "annotations": {"deprecated.daemonset.template.generation": generation},
        "ownerReferences": [{"kind": owner, "name": "cluster-policy"}] if owner else [],
    }
    spec = {"containers": [{"name": "main", "image": "example/image:1"}], **pod_spec}
    return {"kind": "DaemonSet", "metadata": metadata, "spec": {"template": {"spec": spec}}}


def pod(on="a", of=PLUGIN, waiting=None, message="", init=None):
    status = {"conditions": [{"type": "Ready", "status": str(not (waiting or init))}]}
    container = {"name": init or "main", "image": "example/image:1", "ready": False, "state": {"running": {}}}
    if waiting:
        container["state"] = {"waiting": {"reason": waiting, "message": message}}
    if waiting == "CrashLoopBackOff":
        container["lastState"] = {"terminated": {"exitCode": 1, "reason": "Error", "message": message}}
    if waiting or init:
        status["initContainerStatuses" if init else "containerStatuses"] = [container]
    metadata = {
        "name": f"{of}-{on}",
        "namespace": "gpu",
        "labels": {"pod-template-generation": "1"},
        "ownerReferences": [{"kind": "DaemonSet", "name": of}],
    }
    return {"kind": "Pod", "metadata": metadata, "spec": {"nodeName": on}, "status": status}


def job_pod(gpus=1, resource=GPU, **spec):
    containers = [{"name": "main", "resources": {"limits": {resource: str(gpus)}}}]
    metadata = {"name": "job", "namespace": "gpu"}
    return {"kind": "Pod", "metadata": metadata, "spec": {"containers": containers, **spec}}


def event(reason="Pulled", message="", kind="DaemonSet", name=PLUGIN, uid=None):
    return {
        "kind": "Event",
        "metadata": {"name": f"{name}.{reason}", "namespace": "gpu"},
        "involvedObject": {"kind": kind, "namespace": "gpu", "name": name, "uid": uid or name},
        "reason": reason,
        "message": message,
        "lastTimestamp": "2026-01-01T00:00:00Z",
    }


def policy(state="ready", reason="Reconciled", **spec):
    conditions = [{"type": "Ready" if state == "ready" else "Error", "status": "True", "reason": reason}]
    status = {"state": state, "conditions": conditions} if state else {}
    return {"kind": "ClusterPolicy", "metadata": {"name": "cluster-policy"}, "spec": spec, "status": status}


def resource_slice(devices=4, generation=1, driver="gpu.nvidia.com"):
    spec = {"driver": driver, "nodeName": "a", "pool": {"generation": generation}}
    spec["devices"] = [{"name": f"gpu-{index}"} for index in range(devices)]
    return {"kind": "ResourceSlice", "metadata": {"name": f"a-{driver}-{generation}"}, "spec": spec}


def claiming_pod(name="job", template=None, made=True, **spec):
    """Its claim is called gpus, whether the pod names it or it comes from a template."""
    source = {"resourceClaimTemplateName": template} if template else {"resourceClaimName": "gpus"}
    statuses = [{"name": "own", "resourceClaimName": "gpus"}] if template and made else []
    spec = {"containers": [{"name": "main", "image": "train:1"}], "resourceClaims": [{"name": "own", **source}], **spec}
    metadata = {"name": name, "namespace": "gpu"}
    return {"kind": "Pod", "metadata": metadata, "spec": spec, "status": {"resourceClaimStatuses": statuses}}


def devices(count=1, of="gpu.nvidia.com", **more):
    return {"deviceClassName": of, "allocationMode": "ExactCount", "count": count, **more}


def claim(request=None, name="gpus", on=None):
    spec = {"devices": {"requests": [{"name": "gpu", **(request or {"exactly": devices()})}]}}
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [on]}]}
    status = {"allocation": {"nodeSelector": {"nodeSelectorTerms": [term]}}} if on else {}
    return {"kind": "ResourceClaim", "metadata": {"name": name, "namespace": "gpu"}, "spec": spec, "status": status}


def returned_pool(name="train", **fields):
    """As gpu_node_pool returns it."""
    pool = {"name": name, "provider_names": [name], "count": 1, "gpu": {"model": "L4", "count": 4}, "labels": PRESENT}
    return {**pool, "node_selector": {"gpuready/pool": name}, **fields}


def diagnosis_of(*objects, pools=None, hosts=()):
    """Bystanders make every kind known, as it is on a live cluster."""
    bystanders = [node("cpu", 0, CONTROL_PLANE, "other"), daemonset("kube-proxy"), pod("cpu", "kube-proxy"), event()]
    return diagnose(snapshot_of([*bystanders, *objects]), parse_pool_views(pools), parse_hosts(hosts))


def examine(*objects, pools=None, drivers=None, hosts=()):
    return report(diagnosis_of(*objects, pools=pools, hosts=hosts), drivers or {})


def codes(result, severity="error"):
    return [finding["code"] for finding in result["findings"] if finding["severity"] == severity]


NOW = "2026-01-01T12:00:00Z"
CLOCK = {"kind": "GpuReadySnapshot", "metadata": {"name": "contents"}, "kinds": [], "taken": 1767268800}  # at NOW


def logged(subject, line):
    """The pod with a line of its log, as a saved snapshot has it."""
    return subject | {"metadata": subject["metadata"] | {"annotations": {"gpuready/log-line": line}}}


def placed_job(name="job", on="a", gpus=1, began="2026-01-01T11:00:00Z", status=None, **spec):
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    metadata = {"name": name, "namespace": "gpu", "creationTimestamp": began}
    return job_pod(gpus, nodeName=on, hostIPC=True, **spec) | {"metadata": metadata, "status": status or ready}


def crashing(message="", reason="Error", at=NOW):
    """The status of a pod in a crash loop."""
    ended = {"terminated": {"exitCode": 1, "reason": reason, "message": message, "finishedAt": at}}
    container = {"name": "main", "image": "vllm:1", "state": {"waiting": {"reason": CRASH}}, "lastState": ended}
    return {"phase": "Running", "containerStatuses": [container]}
