"""The pod template of each check."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._core.inputs import Json
from .._core.taints import NO_SCHEDULE, missing_tolerations
from .._doctor.checks.node import CORDON_TAINT
from .._kube.gpus import GPU_RESOURCE
from .._kube.node_taints import is_ephemeral
from .._model.gate import GATE_TAINT
from .._model.platforms import driver_folder
from .._stack.nccl.needs import PodNeeds
from . import scripts
from .programs import burn as burn_program
from .request import VerifyRequest
from .targets import Target

_MATRIX_SIZE = 8192
_SMALLEST_NCCL_MEBIBYTES = 8


def seeing_all_gpus(name: str, image: str, script: str, host_folder: str) -> tuple[Json, list[Json]]:
    """A container that sees every GPU and takes none from the scheduler, and the volumes that it needs.

    Bottlerocket, GKE and MIG allow that only to a privileged one.
    """
    variables = {"NVIDIA_VISIBLE_DEVICES": "all", "NVIDIA_DRIVER_CAPABILITIES": "compute,utility"}
    # Or a driver older than the image's CUDA would keep it from starting, and from saying so.
    variables["NVIDIA_DISABLE_REQUIRE"] = "true"
    container = {
        **_container(name, image, {}, ["sh", "-c", script], variables),
        "securityContext": {"privileged": True},
    }
    if not host_folder:
        return container, []
    container["volumeMounts"] = [{"name": "driver", "mountPath": scripts.DRIVER_PATH, "readOnly": True}]
    return container, [{"name": "driver", "hostPath": {"path": host_folder}}]


def health(target: Target, request: VerifyRequest) -> Json:
    folder = driver_folder(target.node.labels)
    container, volumes = seeing_all_gpus("health", request.image("health"), scripts.HEALTH, folder)
    return _template(target, [container], volumes=volumes)


def burn(target: Target, request: VerifyRequest, count: int) -> Json:
    """A container for each GPU, so that all are loaded at once, as a job would load them."""
    command = ["python3", "-c", inspect.getsource(burn_program), "cuda", str(request.burn_seconds), str(_MATRIX_SIZE)]
    image = request.image("burn")
    return _template(target, [_container(f"gpu-{index}", image, {GPU_RESOURCE: 1}, command) for index in range(count)])


def cuda(target: Target, request: VerifyRequest, resource: str, count: int) -> Json:
    """The pod that runs the CUDA sample. The sample uses one GPU, so each gets a container of its own."""
    image = request.image("cuda")
    return _template(target, [_container(f"gpu-{index}", image, {resource: 1}) for index in range(count)])


def dcgm(target: Target, request: VerifyRequest, count: int) -> Json:
    command = ["sh", "-c", scripts.DCGM, "sh", str(request.dcgm_level)]
    container = _container("dcgm", request.image("dcgm"), {GPU_RESOURCE: count}, command)
    return _template(target, [{**container, "securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}])


def vllm_gpus(target: Target, request: VerifyRequest) -> int:
    """The GPUs that the vLLM pod asks for.

    A privileged container can use any GPU of the node, so none may be left for a job that arrives later.
    """
    return max(request.vllm.gpus, target.node.gpus if request.vllm.privileged else 0)


def vllm(target: Target, request: VerifyRequest) -> Json:
    settings = request.vllm
    options = ["--tensor-parallel-size", str(settings.gpus), "--max-model-len", "1024", *settings.args]
    command = ["python3", "-c", scripts.VLLM, settings.model, *options]
    limits = {GPU_RESOURCE: vllm_gpus(target, request)}
    container = _container("vllm", request.image("vllm"), limits, command, {"CHECK_PORT": 8000})
    container["volumeMounts"] = [{"name": "shared-memory", "mountPath": "/dev/shm"}]
    if settings.token_secret:
        source = {"secretKeyRef": {"name": settings.token_secret, "key": "token"}}
        container["env"].append({"name": "HF_TOKEN", "valueFrom": source})
    if settings.privileged:
        container["securityContext"] = {"privileged": True}
    return _template(target, [container], volumes=[{"name": "shared-memory", "emptyDir": {"medium": "Memory"}}])


def nccl_alone(target: Target, request: VerifyRequest, needs: PodNeeds) -> Json:
    return _nccl(target, request, needs, scripts.NCCL_ALONE, _benchmark(request, target.node.gpus), {})


def nccl_follower(target: Target, request: VerifyRequest, needs: PodNeeds, keys: str) -> Json:
    needs = _naming_its_network(needs)
    template = _with_keys(_nccl(target, request, needs, scripts.NCCL_FOLLOWER, [], {}), keys)
    container = template["spec"]["containers"][0]
    container["readinessProbe"] = {"tcpSocket": {"port": scripts.SSH_PORT}, "periodSeconds": 2}
    # CRI-O does not grant this by default, and sshd needs it.
    container.setdefault("securityContext", {}).setdefault("capabilities", {}).setdefault("add", []).append(
        "SYS_CHROOT"
    )
    return template


def nccl_leader(target: Target, request: VerifyRequest, needs: PodNeeds, keys: str, peer_address: str) -> Json:
    variables = {"PEER_ADDRESS": peer_address, "GPUS": target.node.gpus, "RANKS": 2 * target.node.gpus}
    needs = _naming_its_network(needs)
    return _with_keys(_nccl(target, request, needs, scripts.NCCL_LEADER, _benchmark(request, 1), variables), keys)


def _naming_its_network(needs: PodNeeds) -> PodNeeds:
    """NCCL falls back to TCP in silence. At this level it says which network it took."""
    if needs.fabric == "none":
        return needs
    return replace(needs, environment={**needs.environment, "NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT"})


def _benchmark(request: VerifyRequest, gpus: int) -> list[str]:
    """The arguments of all_reduce_perf. Sizes double up to the stated one, so the first is that one halved."""
    smallest = request.nccl_mebibytes
    while smallest > _SMALLEST_NCCL_MEBIBYTES and smallest % 2 == 0:
        smallest //= 2
    return ["-b", f"{smallest}M", "-e", request.nccl_size, "-f", "2", "-g", str(gpus), "-n", "10"]


def _nccl(
    target: Target,
    request: VerifyRequest,
    needs: PodNeeds,
    script: str,
    words: list[str],
    variables: Mapping[str, object],
) -> Json:
    variables = {**variables, "ENVIRONMENT_SCRIPTS": " ".join(needs.environment_scripts)}
    image, limits = request.image("nccl", needs.fabric), {GPU_RESOURCE: target.node.gpus}
    container = _container("nccl", image, limits, ["bash", "-c", script, "bash", *words], variables)
    # The node is named outright, and may lack the pool's marker.
    needs = replace(needs, node_selector={}, environment={"NCCL_DEBUG": "WARN", **needs.environment})
    return needs.applied_to(_template(target, [container]))


def _with_keys(template: Json, secret: str) -> Json:
    spec = template["spec"]
    container = spec["containers"][0]
    spec["volumes"].append({"name": "ssh-keys", "secret": {"secretName": secret, "defaultMode": 0o400}})
    container["volumeMounts"].append({"name": "ssh-keys", "mountPath": scripts.KEYS_PATH, "readOnly": True})
    container["env"] += [
        *_env({"KEYS": scripts.KEYS_PATH, "SSH_PORT": scripts.SSH_PORT}),
        {"name": "OWN_ADDRESS", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
    ]
    return template


def _container(
    name: str,
    image: str,
    limits: Mapping[str, int],
    command: Sequence[str] = (),
    variables: Mapping[str, object] | None = None,
) -> Json:
    return {
        "name": name,
        "image": image,
        **({"command": [_literal(word) for word in command]} if command else {}),
        "env": _env(variables or {}),
        "resources": {"limits": {resource: str(amount) for resource, amount in limits.items()}},
    }


def _env(variables: Mapping[str, object]) -> list[Json]:
    return [{"name": name, "value": _literal(str(value))} for name, value in variables.items()]


def _literal(word: str) -> str:
    """Escape a word for the kubelet, which expands $(NAME) and makes $ of $$."""
    return re.sub(r"\$(?=[$(])", "$$", word)


def _template(target: Target, containers: list[Json], **more: object) -> Json:
    taints = [each for each in (*target.pool.taints, *target.node.taints) if not is_ephemeral(each)]
    tolerations = missing_tolerations(taints, ())
    if target.node.cordoned:
        tolerations.append({"key": CORDON_TAINT, "operator": "Exists", "effect": NO_SCHEDULE})
    if target.node.gate:
        tolerations.append(GATE_TAINT.toleration())
    if target.is_held_by_caller:
        tolerations.append({"operator": "Exists", "effect": NO_SCHEDULE})
    # Through the scheduler: with nodeName, the pod could take a GPU that was just promised to another.
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [target.name]}]}
    spec = {
        "containers": containers,
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}},
        "tolerations": tolerations,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 5,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        **({"runtimeClassName": target.runtime_class} if target.runtime_class else {}),
        **more,
    }
    return {"metadata": {}, "spec": spec}
