"""What is refused before the operator is installed or removed, and what is worth a warning."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._core.errors import ConflictError, GpuReadyError, InputError, some
from ..._core.gpu_models import canonical_model
from ..._core.inputs import Json, near_miss
from ..._core.runtimes import K3S, RKE2, RUNTIMES
from ..._core.taints import parse_taints, untolerated
from ..._kube.components import Component, qualified_name
from ..._kube.objects import DEPLOYMENT, Reader
from ..._tolerations.owners import release_of
from ..facts import OPERANDS_LABEL, selects_any
from ..owners import Decision, OwnerResolver, Party
from ..request import HOST_POOLS, Mode
from . import chart, drivers
from .choice import kept_pools
from .merge import lookup
from .node_owners import is_stray
from .release import RELEASE_NAME, Record
from .values import Need, distributions

_NFD_FIX = (
    "In its worker's config, let sources.pci.deviceClassWhitelist hold 0300 and 0302, "
    "and set sources.pci.deviceLabelFields to [vendor] or [class, vendor]."
)
_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
_DEFAULT_RUNTIME_VARIABLES = ("NVIDIA_RUNTIME_SET_AS_DEFAULT", "CONTAINERD_SET_AS_DEFAULT")


def install_refusals(
    decisions: Sequence[Decision], record: Record, values: Json, resolver: OwnerResolver
) -> Iterator[GpuReadyError]:
    operated = [each for each in decisions if each.operated]
    yield from _driver_refusals(operated, record, values, resolver)
    yield from _values_refusals(record, values)
    names = distributions(operated)
    if lookup(values, "toolkit.enabled") and len({RUNTIMES[name].toolkit_env for name in names}) > 1:
        yield InputError(
            f"The GPU nodes run {' and '.join(names)}, and the operator has one containerd setting for all.",
            f"Install the container toolkit on the hosts of one kind, and name their pools in {HOST_POOLS}.",
        )
    if not (nfd := resolver.facts.other_nfd) or lookup(values, "nfd.enabled"):
        return
    for each in decisions:
        pool = each.pool
        odd = [key for node in pool.nodes if not node.is_seen_by_operator for key in node.nvidia_device_labels]
        if each.operated and odd:
            yield ConflictError(
                f"Node Feature Discovery {qualified_name(nfd)} labels the GPUs of pool '{pool.name}' as {odd[0]}, "
                "which the GPU Operator ignores.",
                _NFD_FIX,
            )
        if (
            resolver.keeps_old_layout
            and not each.operated
            and pool.described
            and pool.view.labels.get(OPERANDS_LABEL) != "false"
        ):
            yield ConflictError(
                f"Pool '{pool.name}' has a device plugin of its own, and the GPU Operator would start a second one on "
                f"each node that joins it, as {qualified_name(nfd)} labels them all.",
                f"Give the pool the label {OPERANDS_LABEL}: 'false'.",
            )


def rival_refusals(cluster: Reader) -> Iterator[GpuReadyError]:
    """Refuses to install beside an operator that has no ClusterPolicy. It would fight over the one we make."""
    for each in cluster.items(DEPLOYMENT.collection(), fieldSelector="metadata.name=gpu-operator"):
        if not (release_of(each) or "").endswith(f"/{RELEASE_NAME}"):
            yield ConflictError(
                f"Deployment {qualified_name(each)} is someone else's GPU Operator, and it has no ClusterPolicy.",
                "Give it one, or remove it.",
            )


def removal_refusals(decisions: Sequence[Decision], resolver: OwnerResolver) -> Iterator[GpuReadyError]:
    """What speaks against a change to a mode without the operator."""
    facts, mode = resolver.facts, resolver.request.mode
    if facts.policy:
        yield ConflictError(
            f"The cluster has both the collection's GPU Operator and ClusterPolicy {qualified_name(facts.policy)}.",
            "Remove the collection's stack with the role's entry point remove, which asks before it stops a job. "
            "Deleting that policy would take its drivers away unasked.",
        )
    kept = kept_pools(decisions, resolver)
    listed = {pool.name for pool in resolver.request.pools}
    served = [name for name, pool in kept.items() if pool.layers and selects_any(pool.terms, facts.nodes)]
    if stranded := sorted(set(served) - listed):
        yield InputError(
            f"Mode {mode} removes the GPU Operator, which also serves pools that are not listed: {some(stranded)}.",
            "List them too.",
        )
    for each in decisions:
        if lost := [layer for layer in each.unknown_layers if resolver.operator_supplies(each.pool, Component(layer))]:
            yield InputError(
                f"Mode {mode} removes the operator, and so the {' and '.join(lost)} of pool '{each.pool.name}'.",
                f"Keep mode auto or operator. If its hosts bring driver and toolkit now, name it in {HOST_POOLS}.",
            )


def install_warnings(
    decisions: Sequence[Decision], record: Record, values: Json, resolver: OwnerResolver
) -> Iterator[str]:
    for key in sorted(resolver.request.operator_values.keys() - chart.TOP_LEVEL_KEYS):
        hint = near_miss(key, chart.TOP_LEVEL_KEYS)
        yield f"The chart has no value '{key}', so that part of operator_values does nothing. {hint}".strip()
    variables = _toolkit_variables(values)
    if record.runtime in (RKE2.distribution, K3S.distribution) and "true" in map(
        variables.get, _DEFAULT_RUNTIME_VARIABLES
    ):
        yield (
            f"{record.runtime} writes containerd's config anew at each start, so the toolkit cannot make nvidia the "
            f"default runtime. Set default-runtime: nvidia in the config.yaml of {record.runtime} instead."
        )
    for each in decisions:
        if each.operated:
            yield from _pool_warnings(each, resolver)
    yield from _stray_warnings(record, values, resolver)
    yield from _drift_warnings(resolver)


def unused_warnings(resolver: OwnerResolver) -> Iterator[str]:
    """Warns of options that do nothing, in a run that installs no operator."""
    request, policy = resolver.request, resolver.facts.policy
    owner = f"ClusterPolicy {qualified_name(policy)} is someone else's" if policy else "no listed pool lacks a plugin"
    if request.mode is Mode.OPERATOR:
        yield f"The collection's GPU Operator is not installed, because {owner}."
    elif request.pools:
        for option in request.operator_options:
            yield f"The collection's GPU Operator is not installed, so {option} does nothing."


def _driver_refusals(
    operated: Sequence[Decision], record: Record, values: Json, resolver: OwnerResolver
) -> Iterator[GpuReadyError]:
    driven = [each.pool for each in operated if each.party(Component.DRIVER) is Party.OPERATOR]
    has_own_images = any(lookup(resolver.request.operator_values, f"driver.{key}") for key in ("repository", "image"))
    for pool in driven:
        yield from drivers.gpu_refusals(pool, values)
        if has_own_images:
            continue
        yield from drivers.system_refusals(pool)
        if pool.hints.needs_grid_driver:
            yield InputError(
                f"The GPUs of pool '{pool.name}' need a GRID driver, and the operator's usual one fails to install.",
                "Let the cloud install the driver, or name a GRID image in driver.repository of the operator's values.",
            )
        if Need.SUSE_DRIVER in record.needs and not all(map(drivers.is_suse, drivers.systems_of(pool))):
            yield InputError(
                f"The operator takes its driver images from SUSE for SLES nodes, and pool '{pool.name}' has others.",
                f"Install the driver on the hosts of one kind, and name their pools in {HOST_POOLS}.",
            )


def _values_refusals(record: Record, values: Json) -> Iterator[GpuReadyError]:
    if lookup(values, "gpuCluster.deployCR") or lookup(values, "clusterPolicy.deployCR") is False:
        yield InputError(
            "The option operator_values replaces the ClusterPolicy, which the collection's release needs.",
            "Remove gpuCluster.deployCR and clusterPolicy.deployCR from it.",
        )
    if str(_toolkit_variables(values).get("CONTAINERD_CONFIG")).endswith(".tmpl"):
        yield InputError(
            "The option operator_values aims CONTAINERD_CONFIG at a template of RKE2 or k3s. The toolkit would "
            "replace it, and the node can lose its CNI settings.",
            "Remove that variable from toolkit.env; the socket and config are detected.",
        )
    if record.plugin_configs and not lookup(values, "devicePlugin.config.create"):
        yield InputError(
            "The option operator_values turns devicePlugin.config.create off, which the pools' sharing needs.",
            "Put your own entries in devicePlugin.config.data instead.",
        )
    if Need.MIG in record.needs and lookup(values, "mig.strategy") == "none":
        yield InputError(
            "The option operator_values sets mig.strategy to none, which hides the MIG devices that a pool asks for.",
            "Leave it at single.",
        )


def _pool_warnings(decision: Decision, resolver: OwnerResolver) -> Iterator[str]:
    pool, nfd = decision.pool, resolver.facts.other_nfd
    has_nvlink_5 = any(canonical_model(model) in ("b200", "b300") for model in pool.gpu_models)
    if (
        has_nvlink_5
        and decision.party(Component.DRIVER) is Party.OPERATOR
        and not any(node.offers_gpus for node in pool.nodes)
    ):
        yield (
            f"The operator's driver waits on pool '{pool.name}' until its hosts have loaded the kernel modules "
            "mlx5_core and ib_umad, and loads neither. List them in a file of /etc/modules-load.d."
        )
    servers = [
        node.name
        for node in pool.nodes
        if _CONTROL_PLANE in node.labels and node.distribution in (RKE2.distribution, K3S.distribution)
    ]
    if servers and decision.party(Component.TOOLKIT) is Party.OPERATOR:
        yield (
            f"The operator's toolkit restarts RKE2 or k3s whenever its pod starts or stops, also on the servers "
            f"{some(servers)}. At the first install they restart together, and the API server is away meanwhile."
        )
    blind = [node.name for node in pool.nodes if node.is_inspected and not node.is_seen_by_operator]
    if nfd and blind:
        yield (
            f"Node Feature Discovery {qualified_name(nfd)} shows no NVIDIA device on {some(blind)} of pool "
            f"'{pool.name}', so the GPU Operator will not serve them. {_NFD_FIX}"
        )


def _stray_warnings(record: Record, values: Json, resolver: OwnerResolver) -> Iterator[str]:
    """Warns of nodes in no pool that cannot be fenced: those served already, and those that show no GPU."""
    facts, pools = resolver.facts, resolver.request.pools
    strays = [
        node
        for node in facts.nodes
        if is_stray(node, record)
        and node.labels.get(OPERANDS_LABEL) != "false"
        and not any(pool.holds(node.name, node.labels) for pool in pools)
    ]
    label = f"keep the operator off them with the label {OPERANDS_LABEL}=false"
    if served := [node.name for node in strays if facts.operator_runs(Component.DRIVER, node)]:
        yield (
            f"The GPU Operator runs its driver on nodes that are in no pool: {some(served)}. List them in a pool. "
            f"Or drain them and then {label}, which takes that driver away."
        )
    unseen = [
        node.name for node in strays if not (node.shows_gpus or node.is_inspected or _CONTROL_PLANE in node.labels)
    ]
    if unseen and facts.release is None and lookup(values, "driver.enabled"):
        yield (
            f"The GPU Operator also puts its driver on any GPU of the nodes in no pool: {some(unseen)}. "
            f"List them in a pool, or {label} before a job runs there."
        )


def _drift_warnings(resolver: OwnerResolver) -> Iterator[str]:
    """Warns of a ClusterPolicy that was edited by hand. Helm 3 does not undo an edit of a custom resource."""
    release, policy = resolver.facts.release, resolver.facts.our_policy
    if not (release and policy and release.status == "deployed"):
        return
    edited = [
        f"{section}.enabled"
        for layer, section in chart.SECTIONS.items()
        if (lookup(policy, f"spec.{section}.enabled") is not False) != release.runs(layer)
    ]
    taints = parse_taints(list(release.record.taints), "the release's taints")
    if untolerated(taints, lookup(policy, "spec.daemonsets.tolerations") or ()):
        edited.append("daemonsets.tolerations")
    if edited:
        yield (
            f"ClusterPolicy {qualified_name(policy)} was edited by hand, and differs from {release} in "
            f"{', '.join(edited)}. Put the edit in operator_values. Undoing it by hand can stop GPU jobs."
        )


def _toolkit_variables(values: Json) -> dict[str, object]:
    return {each["name"]: each.get("value") for each in lookup(values, "toolkit.env") or ()}
