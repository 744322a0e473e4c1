"""The cluster as a whole, and the limits of what could be seen of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._core.errors import some
from ..._kube.components import Component
from ..._kube.gpus import GPU_RESOURCE
from ..._kube.node_taints import is_ephemeral
from ..._model.platforms import GPU_PRESENT_LABEL, KARPENTER_GROUP, NFD_PREFIX
from ..advice import install, is_free_label
from ..codes import Code
from ..findings import ALL_NODES, Cause, Occurrence, kubectl, playbook
from ..known.model import Platform
from ..records import AUTOSCALER_STATUS
from ..snapshot import IdlePool
from ..survey import ClusterSurvey, NodeContext
from .pending import OF_AUTOSCALERS
from .placement import untolerated_taint
from .pools import fewest_nodes
from .unlabelled import may_have_gpus

_NOT_CHECKED = {
    "nodes": "nothing shows that a GPU is usable",
    "daemonsets": "the GPU stack was not checked, and allocatable counts were taken on trust",
    "pods": "crashes, image pulls and pending pods were not checked",
    "events": "refusals by admission or quota were not checked",
    "logs": "the causes of crashes were not told apart",
    "further logs": "some of those were not explained",
    "nodepools": "a GPU pool that Karpenter holds at zero would not be seen",
    "configmaps": "a GPU pool that the Cluster Autoscaler holds at zero would not be seen",
    "clusterpolicies": "the GPU Operator's own status was not checked",
    "resourceslices": "GPUs that come through DRA were not counted",
    "resourceclaims": "pending pods that have one were not fully explained",
}
_RESOURCES = "nodes,daemonsets.apps,pods,pods/log,events"
_FURTHER_RESOURCES = {
    "clusterpolicies": ",clusterpolicies.nvidia.com",
    "resourceslices": ",resourceslices.resource.k8s.io",
    "resourceclaims": ",resourceclaims.resource.k8s.io",
    "nodepools": f",nodepools.{KARPENTER_GROUP}",
}


def unread(survey: ClusterSurvey) -> Iterator[Cause]:
    for (kind, namespace), reason in survey.snapshot.unread.items():
        extra = _FURTHER_RESOURCES.get(kind, "")
        fix = kubectl(
            "get", f"nodes,daemonsets,pods,events{extra}", "-A", "-o", "json", note="save this as the snapshot"
        )
        if survey.snapshot.taken:
            role = ("create", "clusterrole", "gpu-doctor", "--verb=get,list,watch")
            fix = kubectl(*role, f"--resource={_RESOURCES}{extra}", note="then bind it to this identity")
        if kind == "configmaps":
            local = ("-n", namespace, "create", "role", "gpu-doctor", "--verb=list", "--resource=configmaps")
            fix = kubectl(*local, f"--resource-name={AUTOSCALER_STATUS}", note="then bind it to this identity")
        if kind == "further logs":
            fix = kubectl("get", "pods", "-A", note="remove or mend those that are explained, and run again")
        if kind == "cluster":
            fix = kubectl("get", "nodes", note="check the kubeconfig, and the route to the API server")
            yield Cause.of(
                Code.NOT_CHECKED,
                "The cluster could not be read, so only its hosts were checked.",
                fix,
                reason,
                is_error=True,
                grace_seconds=None,
            )
            continue
        where = f" in {namespace}" if namespace else ""
        text = f"The {kind}{where} are unknown, as {reason}, so {_NOT_CHECKED[kind]}."
        hides_gpus = kind == "resourceslices" and any(each.uses_dra and not each.node.gpus for each in survey.contexts)
        yield Cause.of(Code.NOT_CHECKED, text, fix, is_error=kind == "nodes" or hides_gpus)


def no_gpu_nodes(survey: ClusterSurvey) -> Iterator[Cause]:
    if not survey.knows("nodes") or survey.gpu_pools:
        return
    if survey.pools:
        # Pools that are known to be CPU pools, or that may be GPU pools at zero, can be ready without a GPU.
        undecided = [pool for pool in survey.pools if pool.has_gpus is None]
        empty = (pool for pool in undecided if not survey.members[pool.name])
        if not undecided or any(not pool.exists or not fewest_nodes(pool) for pool in empty):
            return
    elif any(context.has_gpus for context in survey.contexts):
        return
    if cause := _kept_from_labelling(survey):
        yield cause
        return
    if not survey.pools and (idle := _idle_pools(survey)):
        yield from _held_at_zero(idle, survey)
        return
    by_hand = f", or label them {GPU_PRESENT_LABEL}=true" if is_free_label(GPU_PRESENT_LABEL, survey) else ""
    note = f"if some have GPUs, pass pools that state their gpu{by_hand}"
    text = f"No node{' of the pools' if survey.pools else ''} shows an NVIDIA GPU, by a label or as a resource."
    plugins = survey.daemonsets(Component.DEVICE_PLUGIN)
    unseen = [context for context in survey.contexts if may_have_gpus(context)]
    if plugins and unseen and not any(context.selecting(Component.DEVICE_PLUGIN) for context in survey.contexts):
        text += f" DaemonSet {plugins[0]} runs nowhere: it selects nodes by a label that nothing has set."
        note += "; Node Feature Discovery sets such labels by itself"
    if found := _what_discovery_saw(survey):
        text, note = f"{text} {found[0]}", f"{found[1]}; {note}"
    yield Cause.of(Code.NO_GPU_NODES, text, kubectl("get", "nodes", "--show-labels", note=note))


def _what_discovery_saw(survey: ClusterSurvey) -> tuple[str, str] | None:
    """Why the GPU Operator has found no GPU node, and the next step. It goes only by Node Feature Discovery."""
    if survey.policy is None or not survey.nodes:
        return None
    if not any(key.startswith(NFD_PREFIX) for node in survey.nodes for key in node.labels):
        text = "The GPU Operator finds GPUs by the labels of Node Feature Discovery, and no node has any."
        if survey.daemonsets(Component.NODE_FEATURE_DISCOVERY):
            return text, "see that its master runs, that its workers reach it, and that its CRDs are of its version"
        return text, "install it with nfd.enabled=true, or on OpenShift create a NodeFeatureDiscovery object"
    if any(each.platform & (Platform.WSL | Platform.JETSON) for each in survey.contexts):
        text = "The GPU Operator looks for GPUs on the PCI bus, where WSL and Jetson show none."
        return text, "use the device plugin alone there, with NVIDIA's runtime"
    return (
        "Node Feature Discovery has looked, and labelled no PCI device of vendor 10de.",
        "if lspci -d 10de: shows none on the node, pass the GPU through to it; otherwise give NFD's worker the "
        'deviceClassWhitelist ["03"] and the deviceLabelFields [vendor]',
    )


def _idle_pools(survey: ClusterSurvey) -> list[IdlePool]:
    """The pools at zero that have GPUs. Failing those, any that may, in a cluster which is set up for GPUs."""
    pools = [*survey.snapshot.node_pools, *(each for groups in survey.snapshot.node_groups for each in groups)]
    return [each for each in pools if each.has_gpus] or (pools if _has_stack(survey) else [])


def _has_stack(survey: ClusterSurvey) -> bool:
    return bool(survey.policy or survey.daemonsets(Component.DEVICE_PLUGIN) or survey.daemonsets(Component.DRA_DRIVER))


def _held_at_zero(pools: Sequence[IdlePool], survey: ClusterSurvey) -> Iterator[Cause]:
    """A pool at zero is healthy, unless it cannot grow or a pod asks for it in vain."""
    lead = f"No node shows an NVIDIA GPU, and {pools[0].scaler} holds {some([each.name for each in pools], 3)} at zero."
    events = (event for pod in survey.snapshot.pending for event in survey.events_of(pod.key))
    refusal = next((event for event in events if event.reason in OF_AUTOSCALERS), None)
    if all(each.problem for each in pools):
        fix = kubectl("describe", "nodepool", pools[0].name, note="mend what its conditions name, as in its NodeClass")
        yield Cause.of(Code.NO_GPU_NODES, f"{lead} It cannot make a node.", fix, pools[0].problem)
    elif refusal:
        note = "make the pod and the pool agree on labels, taints and size, or mend the quota that its events name"
        fix = kubectl("-n", refusal.namespace, "describe", "pod", refusal.name, note=note)
        yield Cause.of(Code.NO_GPU_NODES, f"{lead} It makes no node for a pending GPU pod.", fix, refusal.message)
    elif not pools[0].has_gpus:
        fix = playbook("doctor", note="list the GPU pools in gpu_pools, to have their future nodes checked")
        yield Cause.of(Code.GPU_POOL_AT_ZERO, f"{lead} Nothing tells whether that has GPUs.", fix)
    elif survey.knows("daemonsets") and not _has_stack(survey) and not _brings_own_plugin(survey):
        text = f"{lead} Its nodes will offer no GPU unless their image has a device plugin, as the cluster has none."
        yield Cause.of(Code.FUTURE_NODES_NO_PLUGIN, text, install(survey))


def _brings_own_plugin(survey: ClusterSurvey) -> bool:
    return any(context.runs_bottlerocket for context in survey.contexts)


def _kept_from_labelling(survey: ClusterSurvey) -> Cause | None:
    """A taint that keeps Node Feature Discovery off a node.

    Nothing can then show a GPU there, and the GPU Operator still says ready.
    """
    component = Component.NODE_FEATURE_DISCOVERY
    for context in survey.contexts:
        if context.pods(component) or (survey.pools and not context.pools) or _is_control_plane(context):
            continue
        for daemonset in context.selecting(component):
            if (cause := untolerated_taint(daemonset, context)) and cause.code is Code.UNTOLERATED_TAINT:
                lead = f"No node shows an NVIDIA GPU, and nothing looks for one on {context.node.name}:"
                # The node may be one without GPUs, while those with GPUs have yet to join.
                return replace(
                    cause, text=f"{lead} {cause.text}", fix=cause.fix.on(context.node.name), grace_seconds=None
                )
    return None


def untainted_gpu_nodes(survey: ClusterSurvey) -> Iterator[Occurrence]:
    """GPU nodes that ordinary pods can fill, where those have somewhere else to go."""
    open_to_all = [context for context in survey.contexts if not context.node.leaving and not _repels(context)]
    if all(context.has_gpus or _is_control_plane(context) for context in open_to_all):
        return
    note = "only once the GPU stack and your GPU pods tolerate it, drop --dry-run and add it to the pool's taints"
    cause = Cause.of(
        Code.GPU_NODES_UNTAINTED,
        "No taint keeps ordinary pods away, so they can fill the node and block GPU work.",
        kubectl("taint", "node", ALL_NODES, f"{GPU_RESOURCE}=present:NoSchedule", "--dry-run=server", note=note),
    )
    for context in open_to_all:
        if context.has_gpus and (context.pools or not survey.pools) and not any(pool.taints for pool in context.pools):
            yield Occurrence(cause, context.node.name, context.pool_names)


def _repels(context: NodeContext) -> bool:
    return any(taint.blocks_scheduling and not is_ephemeral(taint) for taint in context.node.taints)


def _is_control_plane(context: NodeContext) -> bool:
    return any(f"node-role.kubernetes.io/{role}" in context.node.labels for role in ("control-plane", "master"))
