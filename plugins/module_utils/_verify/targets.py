"""The nodes to test, and how much of each is free."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from .._core import inputs
from .._core.errors import some
from .._core.gpu_models import parse_product
from .._core.labels import has_labels
from .._core.markers import VERIFY_RUN_LABEL
from .._doctor.checks.node import holding_taints, is_set_aside
from .._doctor.diagnosis import Diagnosis, Verdict
from .._kube.client import KubeClient
from .._kube.components import Component
from .._kube.drain import pods_on
from .._kube.gpus import GPU_RESOURCE
from .._kube.nodes import Node
from .._kube.pods import gpus_asked
from .._model.gate import GATE_TAINT
from .._model.node_labels import sharing_of
from .._model.platforms import GPU_COUNT_LABEL, GPU_PRODUCT_LABEL, PLATFORMS, gpu_model_of
from .._model.view import PoolView
from .request import VerifyRequest


@dataclass(frozen=True, kw_only=True)
class Target:
    node: Node
    pool: PoolView
    model: str
    runtime_class: str
    is_shared: bool  # a free device may lie on a GPU that a user's job is on
    obstacle: str  # why no Job can run there
    health_obstacle: str  # the same for a Job that asks for no GPU
    is_broken: bool
    is_held_by_caller: bool

    @property
    def expected_gpus(self) -> int:
        """The most whole GPUs that its pool, its labels or its kubelet tell of."""
        stated = self.pool.gpu.count if self.pool.gpu and not self.pool.has_mixed_types else 0
        label = self.node.labels.get(GPU_COUNT_LABEL, "")
        counted = max(int(label) if label.isdecimal() else 0, self.node.gpus + self.node.unhealthy)
        # Shares and partitions are counted as GPUs, and a node without devices does not show which it had.
        is_whole = not self.is_shared if self.node.gpus else not _is_divided(self.node) and not self.pool.sharing
        return max(stated or 0, counted if is_whole else 0)

    @property
    def name(self) -> str:
        return self.node.name


def choose_targets(diagnosis: Diagnosis, request: VerifyRequest) -> list[Target]:
    verdicts = {each.context.node.name: each for each in diagnosis.verdicts if each.context.has_gpus}
    if unknown := [name for name in request.nodes or () if name not in verdicts]:
        cause = f"names {some(unknown)}, which is no GPU node{' of the pools' if request.pools else ''}"
        raise inputs.refuse("nodes", cause, f"{inputs.near_miss(unknown[0], verdicts)}Correct the list.")
    for floor in (request.nccl_floor, request.nccl_pair_floor):
        if unknown := sorted(floor.by_pool.keys() - diagnosis.by_pool.keys()):
            next_step = f"Use some of: {some(sorted(diagnosis.by_pool), 20)}."
            raise inputs.refuse(floor.option, f"names {some(unknown)}, which is no pool", next_step)
    chosen = (verdicts[name] for name in (verdicts if request.nodes is None else request.nodes))
    return [_target(each, request) for each in chosen if has_labels(each.context.node.labels, request.node_selector)]


def _target(verdict: Verdict, request: VerifyRequest) -> Target:
    context = verdict.context
    node = context.node
    pool = context.pool or PoolView(name=verdict.pools[0], has_gpus=True)
    plugins = [each for each, _ in context.pods(Component.DEVICE_PLUGIN)] or context.selecting(Component.DEVICE_PLUGIN)
    return Target(
        node=node,
        pool=pool,
        model=gpu_model_of(node.labels) or "",
        # Where the plugin needs a RuntimeClass to see the GPUs, so does a workload.
        runtime_class=next((each.runtime_class for each in plugins), ""),
        is_shared=bool(pool.sharing) or _is_shared(node),
        obstacle=_obstacle(verdict, request),
        health_obstacle=_hold(node, request) if node.ready else "It is not Ready.",
        is_held_by_caller=request.on_held_nodes,
        is_broken=verdict.fault is not None and not is_set_aside(node),
    )


def _is_shared(node: Node) -> bool:
    return set(node.allocatable) != {GPU_RESOURCE} or _is_divided(node)


def _is_divided(node: Node) -> bool:
    labels = node.labels
    product = parse_product(labels.get(GPU_PRODUCT_LABEL, ""))
    count = labels.get(GPU_COUNT_LABEL, "")
    return (
        sharing_of(labels) is not None
        or labels.get("nvidia.com/gpu.replicas", "1") != "1"
        or bool(product.mig_profile)
        or product.is_shared
        or (count.isdecimal() and node.gpus > int(count))
        or any(key in labels for platform in PLATFORMS for key in platform.sharing_labels)
    )


def _obstacle(verdict: Verdict, request: VerifyRequest) -> str:
    node = verdict.context.node
    if not verdict.gpus:
        return f"It has no usable GPU{f': see the finding {verdict.fault.code}' if verdict.fault else ''}."
    if verdict.context.uses_dra:
        return "Its GPUs come through DRA, and the checks ask for a device plugin's."
    return _hold(node, request)


def _hold(node: Node, request: VerifyRequest) -> str:
    if node.leaving:
        return "It is being removed."
    if request.on_held_nodes:
        return ""
    if node.cordoned and not request.include_cordoned:
        return "It is cordoned. Set include_cordoned to test it."
    if node.gate and not request.include_cordoned:
        return "Its pool's gate keeps it closed. Set include_cordoned to test it."
    held = (taint for taint in holding_taints(node) if taint != GATE_TAINT)
    return next((f"The taint {taint} holds it out of service." for taint in held), "")


def free_gpus(kube: KubeClient, target: Target, run_id: str) -> dict[str, int]:
    """The node's free devices by resource name, as of now.

    The scheduler has the last word, so a job that arrives later loses nothing.
    """
    free = Counter(target.node.allocatable)
    for pod in pods_on(kube, [target.name]):
        if (pod["metadata"].get("labels") or {}).get(VERIFY_RUN_LABEL) != run_id:
            free -= Counter(gpus_asked(pod["spec"]))
    return dict(free)
