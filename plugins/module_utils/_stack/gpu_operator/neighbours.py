"""What speaks against the whole operator on its nodes, beside what they and the other nodes have already."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._core.errors import ConflictError, GpuReadyError, InputError, some
from ..._core.inputs import Json
from ..._kube.components import Component, qualified_name
from ..._kube.objects import NVIDIA_DRIVER
from ..._model.platforms import GPU_PRESENT_LABEL
from ..extension import StackContext
from ..facts import NFD_GPU_LABEL
from ..owners import Decision, OwnerResolver, Party
from ..pools import reaches, selects_node
from ..request import HOST_POOLS
from . import drivers, handover
from .choice import toolkit_obstacle
from .merge import lookup
from .node_owners import admits_nfd
from .own_driver import DRIVER_NAME, has_own_driver

_COMING_LABELS = {GPU_PRESENT_LABEL: "true", NFD_GPU_LABEL: "true"}


def refusals(context: StackContext, values: Json, resolver: OwnerResolver) -> Iterator[GpuReadyError]:
    decisions = context.decisions
    has_own_images = any(lookup(resolver.request.operator_values, f"driver.{key}") for key in ("repository", "image"))
    for each in decisions:
        if each.party(Component.DRIVER) is Party.OPERATOR and not has_own_images:
            yield from drivers.branch_refusals(each.pool, values)
        if each.operated:
            yield from _second_plugin_refusals(each, resolver)
        if each.operated and each.supplies[Component.TOOLKIT].replaces and (why := toolkit_obstacle(each, decisions)):
            yield InputError(
                f"Pool '{each.pool.name}' needs the GPU Operator, whose toolkit other pools need, but {why}.",
                f"Install the container toolkit on the hosts of those pools, and name them in {HOST_POOLS}.",
            )
        if _lacks_cdi(each, values) and not _may_go_on(each, resolver):
            yield InputError(*_cdi_advice(each))
    yield from handover.refusals(resolver.facts, values)
    yield from _nri_refusals(decisions, values)
    yield from _unlabelled_refusals(values, resolver)
    drivers_now = context.cluster.items(NVIDIA_DRIVER.collection()) if has_own_driver(values) else []
    if others := sorted({each["metadata"]["name"] for each in drivers_now} - {DRIVER_NAME}):
        yield ConflictError(
            f"NVIDIADriver {some(others)} would select the same nodes as the collection's, which stops both.",
            "To keep it, set driver.nvidiaDriverCRD to {enabled: true, deployDefaultCR: true} in operator_values.",
        )


def warnings(decisions: Sequence[Decision], values: Json) -> list[str]:
    return [" ".join(_cdi_advice(each)) for each in decisions if _lacks_cdi(each, values)]


def _second_plugin_refusals(decision: Decision, resolver: OwnerResolver) -> Iterator[GpuReadyError]:
    """Refuses a pool that someone else's plugin would follow the operator's labels into."""
    pool = decision.pool
    for rival in resolver.rivals(pool, Component.DEVICE_PLUGIN):
        free = (node for node in pool.samples if not selects_node(rival, node))
        if any(selects_node(rival, replace(node, labels={**node.labels, **_COMING_LABELS})) for node in free):
            yield ConflictError(
                f"DaemonSet {qualified_name(rival)} selects GPU nodes by a label that the GPU Operator would give to "
                f"pool '{pool.name}', which would then have two device plugins.",
                "Add a node selector to that DaemonSet that finds only the pools which it serves now.",
            )


def _unlabelled_refusals(values: Json, resolver: OwnerResolver) -> Iterator[GpuReadyError]:
    """Refuses to take a plugin off nodes that our NFD cannot reach, where the operator sets GPU_PRESENT_LABEL false."""
    facts = resolver.facts
    if facts.release or not lookup(values, "nfd.enabled"):
        return
    for plugin in facts.foreign(Component.DEVICE_PLUGIN):
        served = (node for node in facts.nodes if reaches(plugin, node) and not node.is_seen_by_operator)
        if lost := [
            node.name
            for node in served
            if not admits_nfd(node, values)
            and not selects_node(plugin, replace(node, labels={**node.labels, GPU_PRESENT_LABEL: "false"}))
        ]:
            yield ConflictError(
                f"The GPU Operator would set {GPU_PRESENT_LABEL} to false on {some(lost)}, as their taints keep its "
                f"Node Feature Discovery out. DaemonSet {qualified_name(plugin)} would then leave them.",
                "List those nodes in a pool that states their taints.",
            )


def _nri_refusals(decisions: Sequence[Decision], values: Json) -> Iterator[GpuReadyError]:
    if not lookup(values, "cdi.nriPluginEnabled"):
        return
    if not lookup(values, "toolkit.enabled"):
        yield InputError(
            "cdi.nriPluginEnabled needs the operator's toolkit, and its pools bring their own.",
            "Remove it from operator_values, or set toolkit.enabled to true there.",
        )
    if pools := [each.pool.name for each in decisions if each.needs_runtime_class and not each.operated]:
        yield InputError(
            f"cdi.nriPluginEnabled deletes the RuntimeClass nvidia, which these pools need: {some(pools)}.",
            "Remove it from operator_values, or set the stack's mode to operator.",
        )


def _lacks_cdi(decision: Decision, values: Json) -> bool:
    """Whether the operator's plugin would hand out GPUs by CDI, which the pool's containerd may ignore."""
    is_settled = lookup(values, "toolkit.enabled") or lookup(values, "cdi.enabled") is not None
    return decision.operated and not is_settled and decision.pool.may_ignore_cdi


def _may_go_on(decision: Decision, resolver: OwnerResolver) -> bool:
    """Whether the host role, the cloud's recipe or an earlier run may have settled the runtime."""
    pool = decision.pool
    return bool(pool.name in resolver.request.host_pools or pool.hints.operator or resolver.facts.trace)


def _cdi_advice(decision: Decision) -> tuple[str, str]:
    return (
        f"Pool '{decision.pool.name}' has its own toolkit and containerd 1.x, which gives pods no GPU from the "
        "operator's plugin unless enable_cdi is set.",
        "If it is, as gpuready.k8s.bare_metal leaves it, set cdi.enabled to true in operator_values. "
        "Otherwise set toolkit.enabled to true there.",
    )
