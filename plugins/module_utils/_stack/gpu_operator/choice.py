"""Whether the collection runs the GPU Operator, and what that makes of each pool's owners. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..._core.runtimes import RUNTIMES, TALOS
from ..._kube.components import Component
from ..._model.node_labels import shows_mig
from ..facts import OPERANDS_LABEL, selects_any
from ..owners import Decision, OwnerResolver, Party, Supply
from ..pools import PoolWithNodes, left_by
from ..request import Mode
from .chart import SECTIONS
from .merge import lookup
from .release import PoolRecord

# The user's values that change which GPUs a node offers, or how. The plain plugin would ignore them.
_SHAPING_VALUES = (
    *("devicePlugin.config", "devicePlugin.env", "devicePlugin.args"),
    *("mig.strategy", "migManager.enabled", "sandboxWorkloads.enabled"),
)


def with_operator(decisions: Sequence[Decision], resolver: OwnerResolver) -> list[Decision] | None:
    """The decisions once our operator has taken its pools, or None when it is not wanted."""
    if not (reason := _reason_for_operator(decisions, resolver)):
        return None
    if resolver.keeps_old_layout:
        return [_handed_over(each, reason) for each in decisions]
    assigned = [
        _handed_over(each, why) if (why := _own_reason(each, decisions, resolver)) else each for each in decisions
    ]
    if Component.TOOLKIT in operator_layers(assigned, resolver) or _switch(resolver, "toolkit"):
        assigned = [_with_its_toolkit(each, assigned, resolver) for each in assigned]
    is_used = any(each.operated for each in assigned) or operator_layers(assigned, resolver)
    return assigned if is_used else None


def _own_reason(decision: Decision, decisions: Sequence[Decision], resolver: OwnerResolver) -> str | None:
    """Why a pool gets the operator, in a cluster that has it. None: it gets the plain plugin, if it has none."""
    pool = decision.pool
    need = _need(decision, resolver)
    if pool.view.labels.get(OPERANDS_LABEL) == "false" and not need:
        return None
    if resolver.request.mode is Mode.OPERATOR:
        return "mode operator"
    if need:
        return f"pool '{pool.name}' {need}"
    # The old layout gave it to all pools as soon as one needed it.
    was_for_others = resolver.facts.has_old_layout and any(_need(each, resolver) for each in _open(decisions))
    if resolver.operator_supplies(pool, Component.DEVICE_PLUGIN) and (not was_for_others or _is_divided(pool)):
        return "the collection's release is installed"
    if resolver.serving(pool, Component.DEVICE_PLUGIN):
        return None
    if stated := next((key for key in _SHAPING_VALUES if lookup(resolver.request.operator_values, key)), None):
        return f"operator_values sets {stated}"
    return "its pods then need no runtime class" if decision.needs_runtime_class else None


def _is_divided(pool: PoolWithNodes) -> bool:
    """Whether its nodes show MPS or MIG that the plain plugin would not serve."""
    return any(node.uses_mps or (shows_mig(node.labels) and not pool.mig_by_provider) for node in pool.nodes)


def _with_its_toolkit(decision: Decision, decisions: Sequence[Decision], resolver: OwnerResolver) -> Decision:
    """The decision where the operator's toolkit is on. Its plugin then works only with that toolkit, on every node."""
    party = decision.party(Component.TOOLKIT)
    if not decision.operated or party is Party.OPERATOR or _switch(resolver, "toolkit") is False:
        return decision
    plain = resolver.decide(decision.pool)
    # Pods that run without a runtime class today would get no GPU from the plain plugin.
    must_stay = plain.needs_runtime_class and resolver.operator_supplies(decision.pool, Component.DEVICE_PLUGIN)
    if toolkit_obstacle(decision, decisions) and not (_need(plain, resolver) or must_stay):
        return plain
    supply = Supply(Party.OPERATOR, "its plugin works only with its toolkit, which is on", replaces=party)
    return replace(decision, supplies={**decision.supplies, Component.TOOLKIT: supply})


def toolkit_obstacle(decision: Decision, decisions: Sequence[Decision]) -> str | None:
    """Why a pool that has a toolkit cannot take the operator's."""
    if TALOS.distribution in decision.pool.distributions:
        return "its system is read-only"
    if decision.own_party(Component.TOOLKIT) is Party.OTHER:
        return "another DaemonSet sets up its runtime"
    lacking = (each.pool for each in decisions if each.own_party(Component.TOOLKIT) is Party.OPERATOR)
    settings = {RUNTIMES[name].toolkit_env for pool in lacking for name in pool.distributions}
    differs = settings and any(RUNTIMES[name].toolkit_env not in settings for name in decision.pool.distributions)
    return "its containerd is in another place" if differs else None


def _switch(resolver: OwnerResolver, section: str) -> object:
    return lookup(resolver.request.operator_values, f"{section}.enabled")


def _open(decisions: Sequence[Decision]) -> list[Decision]:
    """Those of the pools that have no device plugin from elsewhere."""
    return [each for each in decisions if each.party(Component.DEVICE_PLUGIN) is Party.COLLECTION]


def _reason_for_operator(decisions: Sequence[Decision], resolver: OwnerResolver) -> str | None:
    """Why the collection's operator is wanted, or None when it is not."""
    mode = resolver.request.mode
    if resolver.facts.policy or mode not in (Mode.AUTO, Mode.OPERATOR):
        return None
    open_pools = _open(decisions)
    if mode is Mode.OPERATOR and open_pools:
        return "mode operator"
    if resolver.facts.release and open_pools:
        return "the collection's release is installed"
    if any(pool.layers for pool in kept_pools(decisions, resolver).values()):
        return "it serves pools that this run does not decide"
    needs = ((each.pool.name, _need(each, resolver)) for each in open_pools)
    return next((f"pool '{name}' {need}" for name, need in needs if need), None)


def may_hide_gpus(pool: PoolWithNodes, resolver: OwnerResolver) -> bool:
    """Whether the pool may have GPUs that only the operator's NFD would show."""
    unseen = any(not node.is_inspected or node.nvidia_device_labels for node in pool.nodes)
    return unseen or resolver.request.offline or resolver.request.mode is Mode.OPERATOR


def _handed_over(decision: Decision, reason: str) -> Decision:
    """The decision with our operator as the owner of what is open. A pool with another plugin stays as it is."""
    if decision.party(Component.DEVICE_PLUGIN) is not Party.COLLECTION:
        return decision
    supplies = {
        layer: Supply(Party.OPERATOR, reason) if supply.party in (Party.COLLECTION, Party.UNKNOWN) else supply
        for layer, supply in decision.supplies.items()
    }
    return replace(decision, supplies=supplies, needs_runtime_class=False, operated=True)


def layers_of(decision: Decision) -> list[str]:
    return sorted(str(each) for each in SECTIONS if decision.operated and decision.own_party(each) is Party.OPERATOR)


def operator_layers(decisions: Sequence[Decision], resolver: OwnerResolver) -> set[str]:
    """The layers that the release has turned on."""
    kept = (pool.layers for pool in kept_pools(decisions, resolver).values())
    layers = {layer for own in (*kept, *map(layers_of, decisions)) for layer in own}
    if not resolver.request.dcgm_exporter:
        layers.discard(Component.DCGM_EXPORTER)
    return layers


def kept_pools(decisions: Sequence[Decision], resolver: OwnerResolver) -> dict[str, PoolRecord]:
    """The release's pools that this run does not decide. An absent one goes once its nodes are gone."""
    request, facts = resolver.request, resolver.facts
    settled = {each.pool.name for each in decisions} | {pool.name for pool in request.pools if pool.has_gpus is False}
    kept = {}
    for name, pool in facts.record.pools.items():
        remaining = (node.after_leaving(name) for node in facts.nodes)
        if name in settled or (name in request.absent_pools and not selects_any(pool.terms, remaining)):
            continue
        terms = left_by((each.pool for each in decisions), pool.terms)
        if terms or not pool.terms:
            kept[name] = replace(pool, terms=terms)
    return kept


def _need(decision: Decision, resolver: OwnerResolver) -> str | None:
    pool = decision.pool
    if pool.hints.operator:
        return "needs it on its cloud"
    if pool.sharing_needs_operator and pool.view.sharing:
        return f"shares its GPUs by {pool.view.sharing.method}"
    # A pool that our plugin serves has its driver from somewhere, also while that does not show.
    is_served = resolver.serving(pool, Component.DEVICE_PLUGIN) and not _has_given_up_a_layer(decision, resolver)
    if decision.unknown_layers and not is_served:
        return f"has no known {' or '.join(decision.unknown_layers)}"
    return None


def _has_given_up_a_layer(decision: Decision, resolver: OwnerResolver) -> bool:
    """Whether a pool beside the operator has lost a layer of its image, or the user asks for the operator's."""
    recorded = resolver.facts.record.pools.get(decision.pool.name)
    return recorded is not None and any(
        layer in recorded.from_image or _switch(resolver, layer) for layer in decision.unknown_layers
    )
