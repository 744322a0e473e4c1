"""A pool as a whole: its state at the cloud, its size, and what awaits the nodes that it does not have yet."""

from __future__ import annotations

from ..._core.errors import some
from ..._core.inputs import Json
from ..._core.labels import in_domain
from ..._core.markers import POOL_LABEL
from ..._kube.components import Component
from ..._kube.node_taints import is_ephemeral
from ..._kube.placement import selector_text, unmet_requirements
from ..._kube.redact import quotable
from ..._model.gate import with_gate
from ..._model.node_labels import sharing_labels
from ..._model.platforms import PLATFORMS
from ..._model.pool import Status
from ..._model.view import PoolView
from ..advice import edit, install, tolerate
from ..codes import Code
from ..findings import Cause, Fix, kubectl, playbook
from ..snapshot import DaemonSet
from ..survey import ClusterSurvey
from .placement import (
    blocking_taints,
    does_not_tolerate,
    is_hardware_label,
    nearest_miss,
    requirements_text,
)

# The kubelet and the clouds label a node when it joins, with values that a pool does not tell.
_JOIN_DOMAINS = ("kubernetes.io", *(each.join_domain for each in PLATFORMS if each.join_domain))
_BELOW_THE_PLUGIN = (Component.DRIVER, Component.TOOLKIT, Component.VALIDATOR)


def fewest_nodes(pool: PoolView) -> int:
    if pool.nodes is not None:
        return len(pool.nodes)
    if pool.autoscaling:
        return max(pool.autoscaling.min, min(pool.count or 0, 1))
    return 1 if pool.count is None else pool.count


def state(pool: PoolView, survey: ClusterSurvey) -> Cause | None:
    """Why the pool lacks nodes. What its cloud says comes first, as it names the cause."""
    if not pool.exists:
        fix = playbook("cloud", "--check", note="it shows how the pool would be created; or correct the pool's name")
        return Cause.of(Code.POOL_MISSING, f"Pool '{pool.name}' is listed, and its cloud has no such pool.", fix)
    shortage = _short_of_nodes(pool, survey)
    if pool.status not in (Status.FAILED, Status.DEGRADED):
        return shortage
    has_failed = pool.status == Status.FAILED
    text = f"Pool '{pool.name}' is {pool.status} at its cloud.{f' {shortage.text}' if shortage else ''}"
    fix = playbook("cloud", "--check", note="first mend the cause at the cloud")
    if has_failed:
        fix = _plan_replacement(pool, "it shows how the pool would be rebuilt; first mend the cause")
    is_error = shortage is not None or (has_failed and not survey.members[pool.name])
    return Cause.of(Code.POOL_UNHEALTHY, text, fix, quotable(pool.problem), is_error=is_error)


def unfinished_replacement(pool: PoolView, survey: ClusterSurvey) -> Cause | None:
    if not pool.other_generations:
        return None
    states = (f"{some(list(each.provider_names))} ({each.status})" for each in (pool, *pool.other_generations))
    text = f"The replacement of pool '{pool.name}' is unfinished: its cloud has {' and '.join(states)}."
    problem = next((each.problem for each in pool.other_generations if each.problem), "")
    note = "it shows what is left to do; to call the replacement off, first restore the pool's old fields"
    return Cause.of(Code.REPLACEMENT_UNFINISHED, text, _plan_replacement(pool, note), quotable(problem))


def _plan_replacement(pool: PoolView, note: str) -> Fix:
    return playbook("cloud", "--check", "-e", f"gpu_allow_replace={pool.name}", note=note)


def _short_of_nodes(pool: PoolView, survey: ClusterSurvey) -> Cause | None:
    members = survey.members[pool.name]
    # The autoscaler may be taking away the last node that the provider counted.
    shrinking = pool.autoscaling is not None and pool.autoscaling.min == 0
    present = {node.name for node in members if shrinking or not node.leaving}
    if len(present) >= (fewest := fewest_nodes(pool)):
        return None
    text = f"Pool '{pool.name}' has {len(present)} of {'at least ' if pool.autoscaling else ''}{fewest} nodes."
    if pool.nodes is not None:
        text += f" Missing: {some([name for name in pool.nodes if name not in present])}."
        fix = kubectl("get", "nodes", note="correct the names in the pool, or join the machines to the cluster")
    else:
        selector = selector_text(pool.node_selector or {POOL_LABEL: pool.name})
        note = "if they stay away, ask the provider about quota, capacity and machines that failed to join"
        fix = kubectl("get", "nodes", "-l", selector, note=note)
    return Cause.of(Code.POOL_SHORT_OF_NODES, text, fix)


def unknown_hardware(pool: PoolView, survey: ClusterSurvey) -> Cause | None:
    if pool.has_gpus is not None or pool.name in survey.gpu_pools or not survey.members[pool.name]:
        return None
    names = (node.name for node in survey.members[pool.name][:1])
    fix = kubectl("describe", "node", *names, note="if it has GPUs, state gpu: {model, count} in the pool")
    text = f"Nothing shows a GPU in pool '{pool.name}', so it was judged as a CPU pool."
    return Cause.of(Code.POOL_TAKEN_FOR_CPU, text, fix)


def future_nodes(pool: PoolView, survey: ClusterSurvey) -> Cause | None:
    """A warning when the first node of a pool at zero would come up without GPUs."""
    if survey.members[pool.name] or not pool.exists or pool.has_gpus is False or pool.preinstalled.device_plugin:
        return None
    if not survey.knows("daemonsets"):
        return None
    labels = {POOL_LABEL: pool.name, **sharing_labels(pool.sharing), **(pool.node_selector or {}), **pool.labels}
    start = f"Future nodes of pool '{pool.name}' will offer no GPU:"
    plugins = survey.daemonsets(Component.DEVICE_PLUGIN) or survey.daemonsets(Component.DRA_DRIVER)
    if selecting := [each for each in plugins if _may_select(each, labels, survey)]:
        return _future_taints(pool, survey, selecting, labels, start)
    if pool.name not in survey.gpu_pools:
        return None
    if plugins:
        daemonset, unmet = nearest_miss(plugins, labels)
        wanted = requirements_text([each for each in unmet if not _may_come(each, labels, survey)])
        fix = edit(daemonset, survey, "widen its nodeSelector or affinity, or add the label to the pool")
        text = f"{start} DaemonSet {daemonset} asks for {wanted}, which the pool's labels do not meet."
        return Cause.of(Code.FUTURE_NODES_NOT_SELECTED, text, fix, objects=(f"DaemonSet {daemonset}",))
    if survey.labels_itself:  # the GPU Operator makes its DaemonSets when the first GPU node joins
        return _future_taints(pool, survey, [], labels, start)
    return Cause.of(Code.FUTURE_NODES_NO_PLUGIN, f"{start} the cluster has no NVIDIA device plugin.", install(survey))


def _future_taints(
    pool: PoolView, survey: ClusterSurvey, plugins: list[DaemonSet], labels: dict[str, str], start: str
) -> Cause | None:
    taints = with_gate((taint for taint in pool.taints if not is_ephemeral(taint)), pool.gate)
    needed = list(_BELOW_THE_PLUGIN)
    if not any([] in unmet_requirements(plugin.placement, labels) for plugin in plugins):
        needed.insert(0, Component.NODE_FEATURE_DISCOVERY)
    layers = [[each for each in survey.daemonsets(layer) if _may_select(each, labels, survey)] for layer in needed]
    for daemonsets in (plugins, *layers):
        if daemonsets and all(blocking_taints(daemonset, taints) for daemonset in daemonsets):
            daemonset = daemonsets[0]
            blocking = blocking_taints(daemonset, taints)
            text = f"{start} DaemonSet {daemonset} {does_not_tolerate(blocking)}"
            fix, objects = tolerate(daemonset, blocking, survey), (f"DaemonSet {daemonset}",)
            return Cause.of(Code.FUTURE_NODES_UNTOLERATED_TAINT, text, fix, objects=objects)
    return None


def _may_select(daemonset: DaemonSet, labels: dict[str, str], survey: ClusterSurvey) -> bool:
    ways = unmet_requirements(daemonset.placement, labels)
    return any(all(_may_come(requirement, labels, survey) for requirement in unmet) for unmet in ways)


def _may_come(requirement: Json, labels: dict[str, str], survey: ClusterSurvey) -> bool:
    key = requirement["key"]
    if key in labels:
        return False
    if is_hardware_label(key):
        return survey.labels_itself
    return any(in_domain(key, domain) for domain in _JOIN_DOMAINS)
