"""A large cluster on the real API server. Its objects go straight into etcd, which saves minutes."""

from __future__ import annotations

import json
import os
import signal
import uuid
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import islice

from tests.sandbox.kube.api import Object
from tests.sandbox.kube.control_plane import ControlPlane
from tests.sandbox.processes import scratch_folder
from tests.sandbox.waiting import eventually

GPUS_PER_NODE = 8
NAMESPACE = "gpu"
TAINTS = [
    {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"},
    {"key": "team", "value": "ml", "effect": "NoSchedule"},
]
DAEMONSETS = {
    "nvidia-driver-daemonset": "driver:580.178.04-ubuntu24.04",
    "nvidia-container-toolkit-daemonset": "k8s/container-toolkit:v1.20.0",
    "nvidia-device-plugin-daemonset": "k8s-device-plugin:v0.20.0",
    "gpu-feature-discovery": "k8s-device-plugin:v0.20.0",
    "nvidia-dcgm-exporter": "k8s/dcgm-exporter:4.6.0-4.8.3-distroless",
    "nvidia-operator-validator": "gpu-operator:v26.7.0",
}
_LONG_AGO = "2026-01-01T00:00:00Z"


class Fleet:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self.size = 0
        self._daemonsets: list[Object] = []

    def grow(self, size: int, with_pods: bool = False) -> None:
        names = [f"gpu-{number:05}" for number in range(self.size, size)]
        self._store((f"minions/{name}", _node(name)) for name in names)
        if with_pods:
            pods = (_pod(daemonset, name) for name in names for daemonset in self._daemonsets)
            self._store((f"pods/{NAMESPACE}/{pod['metadata']['name']}", pod) for pod in pods)
        self.size = size
        eventually(lambda: self.plane.api.items(f"/api/v1/nodes?fieldSelector=metadata.name={names[-1]}"), 120)

    def add_jobs(self, on_each_node: int) -> None:
        """Running pods that hold one GPU each, in 50 namespaces."""
        pods = [(f"team-{node % 50}", f"gpu-{node:05}", n) for node in range(self.size) for n in range(on_each_node)]
        self._store((f"pods/{space}/job-{node}-{n}", _job(space, f"job-{node}-{n}", node)) for space, node, n in pods)
        space, node, n = pods[-1]
        last = f"/api/v1/namespaces/{space}/pods?fieldSelector=metadata.name=job-{node}-{n}"
        eventually(lambda: self.plane.api.items(last), 120)

    def set_daemonsets(self, tolerant: bool) -> None:
        """Also takes away what an earlier run added to them."""
        self.plane.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
        path = f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets"
        self.plane.api.delete(path)
        self._daemonsets = [self.plane.api.post(path, _daemonset(name, tolerant)) for name in DAEMONSETS]

    def _store(self, entries: Iterable[tuple[str, Object]]) -> None:
        puts = (
            {"requestPut": {"key": _encode(f"/registry/{key}"), "value": _encode(json.dumps(value))}}
            for key, value in entries
        )
        with closing(HTTPConnection("127.0.0.1", self.plane.etcd_port)) as etcd:
            while batch := list(islice(puts, 64)):
                etcd.request("POST", "/v3/kv/txn", json.dumps({"success": batch}))
                if not json.load(etcd.getresponse()).get("succeeded"):
                    raise RuntimeError("etcd refused a batch")


@contextmanager
def empty_fleet() -> Iterator[Fleet]:
    with scratch_folder("sandbox-fleet-") as folder:
        plane = ControlPlane("fleet", folder, None)
        try:
            plane.start()
            # With no kubelets, the controllers would only fight the objects that are put in.
            for daemon in plane.daemons[2:]:
                os.kill(daemon.pid, signal.SIGSTOP)
            yield Fleet(plane)
        finally:
            plane.stop()


def _encode(text: str) -> str:
    return b64encode(text.encode()).decode()


def _metadata(name: str, **more: object) -> Object:
    return {"name": name, "uid": str(uuid.uuid4()), "creationTimestamp": _LONG_AGO, **more}


def _node(name: str) -> Object:
    """60 labels, 20 images and 2 taints."""
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.FEATURE{number}": "true" for number in range(56)}
    labels |= {"kubernetes.io/hostname": name, "nvidia.com/gpu.present": "true"}
    labels |= {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3", "nvidia.com/gpu.count": str(GPUS_PER_NODE)}
    resources = {"cpu": "192", "memory": "2Ti", "pods": "110", "nvidia.com/gpu": str(GPUS_PER_NODE)}
    conditions = {"MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False", "Ready": "True"}
    images = [
        {
            "names": [f"example.test/team/image-{n}@sha256:{n:064}", f"example.test/team/image-{n}:v1"],
            "sizeBytes": 10**9,
        }
        for n in range(20)
    ]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": _metadata(name, labels=labels),
        "spec": {"taints": TAINTS},
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "conditions": [
                {"type": kind, "status": status, "lastTransitionTime": _LONG_AGO} for kind, status in conditions.items()
            ],
            "nodeInfo": {"osImage": "Ubuntu 24.04.3 LTS", "containerRuntimeVersion": "containerd://2.1.4"},
            "images": images,
        },
    }


def _daemonset(name: str, tolerant: bool) -> Object:
    folders = [f"folder-{number}" for number in range(6)]
    container = {
        "name": "main",
        "image": f"nvcr.io/nvidia/{DAEMONSETS[name]}",
        "env": [{"name": f"SETTING_{number}", "value": "some value"} for number in range(10)],
        "volumeMounts": [{"name": folder, "mountPath": f"/host/{folder}"} for folder in folders],
    }
    pod = {
        "containers": [container],
        "volumes": [{"name": folder, "hostPath": {"path": f"/run/{folder}"}} for folder in folders],
        "nodeSelector": {"nvidia.com/gpu.present": "true"},
        "tolerations": TAINTS if tolerant else [],
    }
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    # As under the operator, a driver's pods are not restarted by a change of their template.
    strategy = {"type": "OnDelete" if "driver" in name else "RollingUpdate"}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template, "updateStrategy": strategy}
    return {"metadata": {"name": name}, "spec": spec}


def _job(namespace: str, name: str, node: str) -> Object:
    """A pod of the size of the stack's."""
    like = _daemonset(next(iter(DAEMONSETS)), tolerant=True)
    pod = _pod(like | {"metadata": _metadata(name)}, node)
    pod["metadata"] |= {"name": name, "namespace": namespace}
    pod["metadata"]["ownerReferences"][0] |= {"apiVersion": "batch/v1", "kind": "Job"}
    gpu = {"nvidia.com/gpu": "1"}
    pod["spec"]["containers"][0] |= {
        "image": "example.test/team/train:v1",
        "resources": {"limits": gpu, "requests": gpu},
    }
    return pod


def _pod(daemonset: Object, node: str) -> Object:
    owner, template = daemonset["metadata"], daemonset["spec"]["template"]
    reference = {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "name": owner["name"],
        "uid": owner["uid"],
        "controller": True,
    }
    labels = {**template["metadata"]["labels"], "pod-template-generation": "1"}
    running = {"name": "main", "ready": True, "restartCount": 0, "state": {"running": {"startedAt": _LONG_AGO}}}
    conditions = ("PodScheduled", "Initialized", "ContainersReady", "Ready")
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": _metadata(
            f"{owner['name']}-{node}", namespace=NAMESPACE, labels=labels, ownerReferences=[reference]
        ),
        "spec": {**template["spec"], "nodeName": node},
        "status": {
            "phase": "Running",
            "conditions": [{"type": kind, "status": "True", "lastTransitionTime": _LONG_AGO} for kind in conditions],
            "containerStatuses": [running],
        },
    }
