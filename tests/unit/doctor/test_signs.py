"""Causes that the objects show with no log, causes that another pod knows, and who serves each node."""

import pytest

from tests.unit.doctor.objects import (
    CLOCK,
    CRASH,
    DRA,
    DRIVER,
    NFD,
    NOW,
    PLUGIN,
    PRESENT,
    TOOLKIT,
    VALIDATOR,
    codes,
    crashing,
    daemonset,
    event,
    examine,
    job_pod,
    logged,
    node,
    placed_job,
    pod,
    policy,
    resource_slice,
)

NFD_LABEL = "feature.node.kubernetes.io/"
NO_LIBRARY = "failed to construct device spec generators: failed to initialize NVML: ERROR_LIBRARY_NOT_FOUND"
ELSEWHERE = daemonset(nodeSelector={"gke-plugin": "true"})
VM = PRESENT | {"nvidia.com/gpu.workload.config": "vm-passthrough"}
GROUPS = "nodeGroups:\n- name: {}\n  health:\n    status: Healthy\n    cloudProviderTarget: 0\n    minSize: 0\n"
OLD_GROUPS = "NodeGroups:\n  Name:        {}\n  Health:      Healthy (ready=0 cloudProviderTarget=0 (minSize=0))\n"


def stuck(name, **how):
    return [daemonset(name), pod(of=name, **how)]


def unpulled(tag):
    subject = pod(of=DRIVER, waiting="ImagePullBackOff", message="Back-off pulling image")
    subject["status"]["containerStatuses"][0]["image"] = f"nvcr.io/nvidia/driver:{tag}"
    said = event("Failed", f"Failed to pull image: nvcr.io/nvidia/driver:{tag}: not found", "Pod", f"{DRIVER}-a")
    echo = event("Failed", "Error: ImagePullBackOff", "Pod", f"{DRIVER}-a") | {"metadata": {"name": "echo"}}
    return [daemonset(DRIVER), subject, said, echo | {"lastTimestamp": NOW}]


def killed(at):
    status = crashing(reason="OOMKilled", at=at) | {"conditions": [{"type": "Ready", "status": "True"}]}
    return [node(), daemonset(), pod() | {"status": status}, CLOCK]


def alarmed(kind, status):
    subject = node()
    subject["status"]["conditions"].append({"type": kind, "status": status, "reason": "NvidiaXID79Error"})
    return [subject, daemonset(), pod()]


def autoscaler(status):
    return {"kind": "ConfigMap", "metadata": {"name": "cluster-autoscaler-status"}, "data": {"status": status}}


def node_pool(family="g6", ready="True"):
    requirement = {"key": "karpenter.k8s.aws/instance-family", "operator": "In", "values": [family]}
    status = {"conditions": [{"type": "Ready", "status": ready, "message": "NodeClassReady=False"}]}
    spec = {"template": {"spec": {"requirements": [requirement]}}}
    return {"kind": "NodePool", "metadata": {"name": "train"}, "spec": spec, "status": status}


def cuda_test(line):
    test = placed_job("nvidia-cuda-validator-abcde", gpus=0, status=crashing())
    return [node(), daemonset(), pod(), *stuck(VALIDATOR, init="cuda-validation"), logged(test, line)]


# Each is the first finding's code, words of its message or its fix, and the objects.
SIGNS = {
    "no image for the system": (
        "image_pull_failed",
        "no driver image for Debian 12",
        [node(gpus=0, os_image="Debian 12"), *unpulled("550-debian12")],
    ),
    "no image of the version": ("image_pull_failed", "driver.version", [node(gpus=0), *unpulled("1-ubuntu24.04")]),
    "a stale label": (
        "driver_crashing",
        "OSTREE_VERSION is stale",
        [
            node(
                gpus=0,
                labels=PRESENT | {f"{NFD_LABEL}system-os_release.OSTREE_VERSION": "416.1"},
                os_image="CoreOS 416.2",
            ),
            *stuck(DRIVER, waiting=CRASH),
        ],
    ),
    "containerd of RKE2": (
        "toolkit_crashing",
        "CONTAINERD_SOCKET=/run/k3s/",
        [node(gpus=0, kubelet="v1.34.3+rke2r1"), *stuck(TOOLKIT, waiting=CRASH)],
    ),
    "no installer on GKE": (
        "driver_not_ready",
        "gpu-driver-version=default",
        [node(gpus=0, kubelet="v1.34.3-gke.1"), *stuck(PLUGIN, init="nvidia-driver-installer")],
    ),
    "no route to the driver on CCE": (
        "driver_not_ready",
        "NAT gateway",
        [
            node(gpus=0, labels=PRESENT | {"cce.cloud.com/cce-nodepool": "a"}),
            *stuck(PLUGIN, init="nvidia-driver-installer"),
        ],
    ),
    "Talos": (
        "driver_not_ready",
        "driverInstallDir",
        [node(gpus=0, os_image="Talos (v1.9)"), *stuck(VALIDATOR, init="driver-validation")],
    ),
    "an invalid MIG layout": (
        "device_plugin_crashing",
        "mig.strategy=mixed",
        [node(gpus=0, labels={"nvidia.com/gpu.product": "A30-MIG-INVALID"}), *stuck(PLUGIN, waiting=CRASH)],
    ),
    "a container that cannot start": (
        "pod_cannot_start",
        "finds no driver on the node",
        [
            node(gpus=0, kubelet="v1.34.3+k3s1"),
            daemonset(runtimeClassName="nvidia"),
            pod(waiting="ContainerCreating"),
            event("FailedCreatePodSandBox", NO_LIBRARY, "Pod", f"{PLUGIN}-a"),
        ],
    ),
    "the CUDA test knows why": (
        "fabric_manager_not_running",
        "fabric",
        cuda_test("error code system not yet initialized"),
    ),
    "the CUDA test says something new": ("cuda_validation_failed", "code 4711", cuda_test("Failed with code 4711")),
    "a ready plugin knows why": (
        "no_allocatable_gpus",
        "kernel module",
        [node(gpus=0), daemonset(), logged(pod(), "Driver/library version mismatch")],
    ),
    "a plugin crashes on a managed cloud": (
        "device_plugin_crashing",
        "AL2023_x86_64_NVIDIA",
        [node(gpus=0, kubelet="v1.34.3-eks-1"), *stuck(PLUGIN, waiting=CRASH)],
    ),
    "a job holds the driver": (
        "driver_crashing",
        "held by gpu/job",
        [node(gpus=0), *stuck(DRIVER, init="k8s-driver-manager", waiting=CRASH), placed_job()],
    ),
    "an empty slice beside a plugin for other nodes": (
        "no_allocatable_gpus",
        "ResourceSlice is empty",
        [node(gpus=0), ELSEWHERE, daemonset(DRA), pod(of=DRA), resource_slice(0)],
    ),
    "a plugin on an unlabelled node": (
        "plugin_without_nvidia_runtime",
        "If there is one",
        [node(gpus=0, labels={}, kubelet="v1.34.3+k3s1"), daemonset(), pod()],
    ),
    "no labels, as their worker crashes": ("pod_crashing", NFD, [node(gpus=0, labels={}), *stuck(NFD, waiting=CRASH)]),
    "the operator is down": (
        "pod_crashing",
        "runs out of memory",
        [node(gpus=0), policy(""), placed_job("gpu-operator-5d8f7-x2x9q", gpus=0, status=crashing(reason="OOMKilled"))],
    ),
    "a VM manager is down": (
        "no_working_node",
        "",
        [node(gpus=0, labels=VM), *stuck("nvidia-vfio-manager", waiting=CRASH)],
    ),
    "killed for memory": ("pod_out_of_memory", "limits.memory", killed(NOW)),
    "a condition that should hold": ("node_gpu_condition", "XID79", alarmed("AcceleratedHardwareReady", "False")),
    "a condition that should not": ("node_gpu_condition", "GpuXidError", alarmed("GpuXidError", "True")),
    "a group that may have GPUs": ("gpu_pool_at_zero", "holds big at", [daemonset(), autoscaler(GROUPS.format("big"))]),
    "a pool that cannot grow": ("no_gpu_nodes", "NodeClassReady", [daemonset(), node_pool(ready="False")]),
    "a pool for CPUs": ("no_gpu_nodes", "No node shows", [daemonset(), node_pool("m7i")]),
    "a pool at zero and no plugin": ("future_nodes_no_plugin", "Karpenter", [node_pool()]),
    "a pod that the pool does not take": (
        "no_gpu_nodes",
        "did not tolerate",
        [
            daemonset(),
            node_pool(),
            job_pod(),
            event("FailedScheduling", "Failed to schedule pod, did not tolerate x", "Pod", "job"),
        ],
    ),
}


@pytest.mark.parametrize(("code", "words", "objects"), SIGNS.values(), ids=SIGNS)
def test_the_first_finding_has_the_cause(code, words, objects):
    first = examine(*objects)["findings"][0]
    assert first["code"] == code
    assert words in f"{first['message']} {first['fix']}"


HEALTHY = {
    "DRA beside a plugin for other nodes": [node(gpus=0), ELSEWHERE, daemonset(DRA), pod(of=DRA), resource_slice()],
    "virtual machines alone": [node(labels=VM), ELSEWHERE, *stuck("nvidia-vfio-manager")],
    "Karpenter at zero": [daemonset(), node_pool()],
    "the autoscaler at zero": [daemonset(), autoscaler(GROUPS.format("eks-gpu-1a"))],
    "an older autoscaler at zero": [daemonset(), autoscaler(OLD_GROUPS.format("eks-gpu-1a"))],
    "killed long ago": killed("2025-12-01T00:00:00Z"),
    "a condition that holds": alarmed("AcceleratedHardwareReady", "True"),
    "a problem that is absent": alarmed("GpuXidError", "False"),
}


@pytest.mark.parametrize("objects", HEALTHY.values(), ids=HEALTHY)
def test_a_healthy_cluster_has_no_finding(objects):
    assert examine(*objects)["findings"] == []


def test_the_fault_of_a_vm_manager_is_named():
    assert codes(examine(*SIGNS["a VM manager is down"][2]), "warning") == ["pod_crashing"]


def test_a_pod_with_a_runtime_class_is_not_told_to_get_one():
    (finding,) = examine(
        node(gpus=0), daemonset(runtimeClassName="nvidia"), pod(waiting=CRASH, message="could not load NVML library")
    )["findings"]
    assert "runtimeClassName" not in finding["message"] + finding["fix"]


def test_a_cloud_machine_without_gpus_is_not_suspected():
    subject = node(gpus=0, labels={"node.kubernetes.io/instance-type": "m7i.large"})
    assert codes(examine(subject, *stuck(PLUGIN, waiting=CRASH))) == ["no_gpu_nodes"]


@pytest.mark.parametrize("name", [PLUGIN, DRIVER, TOOLKIT])
def test_a_log_that_was_read_is_not_the_fix(name):
    subject = pod(of=name, waiting=CRASH)
    unread, read = (
        examine(node(gpus=0), daemonset(name), each)["findings"][0] for each in (subject, logged(subject, "panic: new"))
    )
    assert (" logs " in unread["fix"], " logs " in read["fix"], "panic: new" in read["message"]) == (True, False, True)
