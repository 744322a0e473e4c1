"""NVIDIA's test programs and vLLM. The logs have the real programs' formats, and made-up figures."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from tests.sandbox.kube.api import Object
from tests.sandbox.kube.behaviours.base import Behaviour, Host, containers_of, image_name
from tests.sandbox.kube.behaviours.cdi import uses_cdi
from tests.sandbox.kube.behaviours.nvidia import GPU, gpus_work, has_driver, plugin_containers, sees_gpus
from tests.sandbox.kube.nodes import address_of
from tests.sandbox.kube.pods import Exited, PodState
from tests.sandbox.smi import MODEL, nvlink_status, query

_NO_DRIVER = "CUDA driver version is insufficient for CUDA runtime version"
_UNITS = {"K": 2**10, "M": 2**20, "G": 2**30}


@dataclass(frozen=True)
class Health:
    """What the programs find on one machine. Bandwidths are in GB/s."""

    cuda_error: str = ""
    dcgm_error: str = ""
    nvlink: float = 470.0
    network: float = 380.0
    transport: str = "IB"  # that NCCL finds between nodes
    smi: Mapping[str, str] = field(default_factory=dict)  # fields of the last GPU's report
    lost_gpus: int = 0
    tflops: float = 660.0


@dataclass
class GpuWorkloads(Behaviour):
    health: Mapping[str, Health] = field(default_factory=dict)  # by machine

    def pod_state(self, host: Host, pod: Object) -> PodState | None:
        container = pod["spec"]["containers"][0]
        image, words = image_name(container), [*container.get("command", []), *container.get("args", [])]
        script = " ".join(words)
        health = self.health.get(host.machine.name, Health())
        error = health.cuda_error if _has_gpus(host, pod) else _NO_DRIVER
        if "nvidia-smi -q -x" in script:
            return smi_report(host, pod, health)
        if "BURN:" in script:
            figures = {"model": MODEL, "tflops": health.tflops, "memory_gbps": 2900.0, "wrong": 0}
            return Exited(1, log=f"RuntimeError: {error}\n") if error else Exited(log=f"BURN:{json.dumps(figures)}\n")
        if image == "cuda-sample":
            return vector_add(error)
        if image == "dcgm" and "dcgmi diag" in script:
            return _dcgm(int(container["resources"]["limits"][GPU]), error or health.dcgm_error)
        if image == "vllm-openai":
            return _vllm(error)
        if "all_reduce_perf" in script:
            return _nccl_failure(error) if error else self._all_reduce(host, pod, words)
        return None

    def _all_reduce(self, host: Host, pod: Object, words: list[str]) -> PodState:
        container = pod["spec"]["containers"][0]
        gpus = int(container["resources"]["limits"][GPU])
        if gpus > 1 and not any(each["mountPath"] == "/dev/shm" for each in container.get("volumeMounts", [])):
            return _nccl_failure("Call to posix_fallocate failed: No space left on device")
        names = [host.machine.name]
        if address := next((each["value"] for each in container["env"] if each["name"] == "PEER_ADDRESS"), None):
            others = host.api.items(f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods")
            names += [each["spec"]["nodeName"] for each in others if address_of(each["metadata"]["uid"]) == address]
            if len(names) == 1:
                return Exited(255, log=f"ssh: connect to host {address}: Connection timed out\n")
        healths = [self.health.get(name, Health()) for name in names]
        busbw = min(each.network for each in healths) if address else healths[0].nvlink
        first, last = (words[words.index(flag) + 1] for flag in ("-b", "-e"))
        sizes = [int(size[:-1]) * _UNITS[size[-1]] for size in (first, last)]
        log = nccl_log([name for name in names for _ in range(gpus)], sizes[0], sizes[1], busbw)
        if {"name": "NCCL_DEBUG", "value": "INFO"} in container["env"]:
            log += "".join(f"pod:1:1 [0] NCCL INFO Using network {each.transport}\n" for each in healths)
        return Exited(log=log)


def smi_report(host: Host, pod: Object, health: Health) -> Exited:
    """A pod that asks for no GPU gets the driver from NVIDIA's runtime, or on GKE from the host's folder."""
    paths = [each.get("hostPath", {}).get("path") for each in pod["spec"].get("volumes", ())]
    if not (sees_gpus(host, pod) or ("/home/kubernetes/bin/nvidia" in paths and has_driver(host))):
        return Exited(127, log="sh: 1: nvidia-smi: not found\n")
    gpus = host.machine.gpus - health.lost_gpus
    return Exited(log=query([{}] * (gpus - 1) + [health.smi]) + nvlink_status([18] * gpus))


def _has_gpus(host: Host, pod: Object) -> bool:
    """CDI gives a pod its GPUs whatever its runtime. On containerd 1.x the operator's toolkit turns it on."""
    has_toolkit_pod = any(image_name(each["spec"]["containers"][0]) == "container-toolkit" for each in host.ready_pods)
    runtime_knows_cdi = has_toolkit_pod or not host.machine.container_runtime.startswith("containerd://1.")
    has_cdi = runtime_knows_cdi and any(map(uses_cdi, filter(plugin_containers, host.ready_pods)))
    asks = any(name.startswith("nvidia.com/") for name in pod["spec"]["containers"][0]["resources"].get("limits", {}))
    # Google's plugin mounts the devices and the driver itself, with no runtime of NVIDIA's.
    has_googles = has_driver(host) and any(containers_of(each, "nvidia-gpu-device-plugin") for each in host.ready_pods)
    return asks and (has_googles or sees_gpus(host, pod) or (has_cdi and gpus_work(host)))


def vector_add(error: str) -> Exited:
    start = "[Vector addition of 50000 elements]\n"
    if error:
        return Exited(1, log=f"{start}Failed to allocate device vector A (error code {error})!\n")
    return Exited(log=f"{start}CUDA kernel launch with 196 blocks of 256 threads\nTest PASSED\nDone\n")


def _nccl_failure(error: str) -> PodState:
    return Exited(3, log=f"pod:1:1 [0] init.cc:102 NCCL WARN {error}\npod: Test NCCL failure common.cu:1102\n")


def nccl_log(hosts: list[str], smallest: int, largest: int, busbw: float, wrong: int = 0) -> str:
    """`hosts` has an entry for each rank. Smaller messages get less bandwidth."""
    ranks = len(hosts)
    lines = [f"# nThread 1 nGpus 1 minBytes {smallest} maxBytes {largest} step: 2(factor)", "#", "# Using devices"]
    lines += [
        f"#  Rank {rank:2} Group  0 Pid {rank + 40:6} on {name:>10} device {rank % 8:2} [0000:18:00] NVIDIA H100"
        for rank, name in enumerate(hosts)
    ]
    lines += [
        "#",
        "#" + " " * 62 + "out-of-place                       in-place",
        "#       size         count      type   redop    root" + "     time   algbw   busbw  #wrong" * 2,
        "#        (B)    (elements)                          " + "     (us)  (GB/s)  (GB/s)        " * 2,
    ]
    size, rates = smallest, []
    while size <= largest:
        rates.append(rate := busbw * (size / largest) ** 0.3)
        algbw = rate / (2 * (ranks - 1) / ranks)
        half = f"  {size / algbw / 1000:7.1f}  {algbw:6.2f}  {rate:6.2f}  {wrong:6}"
        lines.append(f"{size:12}  {size // 4:12}     float     sum      -1{half}{half}")
        size *= 2
    lines.append(f"# Out of bounds values : {wrong} {'FAILED' if wrong else 'OK'}")
    lines.append(f"# Avg bus bandwidth    : {sum(rates) / len(rates):g} ")
    return "\n".join(lines) + "\n#\n"


def _dcgm(gpus: int, error: str) -> PodState:
    results: list[Object] = [{"entity_group": "GPU", "entity_id": index, "status": "Pass"} for index in range(gpus)]
    if error:
        warning = {"error_category": 8, "error_id": 80, "error_severity": 2, "warning": error}
        results[-1] |= {"status": "Fail", "warnings": [warning]}
    test = {"name": "software", "results": results, "test_summary": {"status": results[-1]["status"]}}
    report = {"DCGM Diagnostic": {"test_categories": [{"category": "Deployment", "tests": [test]}]}, "metadata": {}}
    log = "Started host engine version 4.6.0 using port number: 5555 \n" + json.dumps(report, indent="\t") + "\n"
    return Exited(226 if error else 0, log=log)


def _vllm(error: str) -> PodState:
    if error:
        return Exited(1, log=f"Traceback (most recent call last):\nRuntimeError: {error}\n")
    answer = {"object": "text_completion", "choices": [{"index": 0, "text": " Paris.", "finish_reason": "stop"}]}
    return Exited(log=f"INFO:     Application startup complete.\n\nCOMPLETION:{json.dumps(answer)}\n")
