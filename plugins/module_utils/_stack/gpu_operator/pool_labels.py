"""The label that keeps the operator off a pool's nodes from the moment that they register."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ..._core import inputs
from ..._core.inputs import Json
from ..._core.markers import OPERANDS_MARK
from ..._kube.components import Component
from ..._model.spec import parse_pools
from ..extension import StackContext
from ..facts import OPERANDS_LABEL
from ..owners import Decision, Party


def pool_labels(context: StackContext) -> dict[str, dict[str, str]]:
    """The labels that clouds' pools should have beside the stated ones."""
    values = {each.pool.name: _operands(each, context) for each in context.decisions if each.pool.described}
    return {name: {OPERANDS_LABEL: value, OPERANDS_MARK: "true"} for name, value in values.items() if value}


def admits_operator(labels: Mapping[str, Mapping[str, str]]) -> bool:
    """Whether these labels let the operator into a pool. A cloud would do that for all pools at once."""
    return any(each[OPERANDS_LABEL] == "true" for each in labels.values())


def with_labels(stated_pools: object, labels: Mapping[str, Mapping[str, str]]) -> list[Json]:
    """An inventory's pools with these labels too. One that states no labels keeps its live ones."""
    pools = []
    for raw, spec in zip(inputs.as_list(stated_pools), parse_pools(stated_pools), strict=True):
        pool = dict(inputs.mapping(raw, "a pool"))
        if spec.name in labels:
            pool |= {} if spec.fields.has("labels") else {"purge_labels": False}
            pool["labels"] = {**spec.fields.labels, **labels[spec.name]}
        pools.append(pool)
    return pools


def _operands(decision: Decision, context: StackContext) -> str | None:
    pool = decision.pool
    if decision.operated or OPERANDS_LABEL in pool.view.labels:
        return "true" if pool.is_kept_off else None
    if any(node.is_shut_out and OPERANDS_MARK in node.labels for node in pool.nodes):
        return "false"
    # A cloud would take the operator from all nodes at once, and unasked. So the steps must have done that before.
    is_off = not any(context.facts.operator_runs(Component.DEVICE_PLUGIN, node) for node in pool.nodes)
    return "false" if context.uses_operator and not context.keeps_old_layout and is_off else None


def growth_warnings(decisions: Sequence[Decision], about_to_be_labelled: Sequence[str]) -> Iterator[str]:
    for each in decisions:
        pool = each.pool
        is_labelled = pool.is_kept_off or pool.name in about_to_be_labelled or OPERANDS_LABEL in pool.view.labels
        if each.operated or pool.view.nodes is not None or is_labelled:
            continue
        is_plain = each.party(Component.DEVICE_PLUGIN) is Party.COLLECTION
        effect = "and keeps it" if is_plain else "beside its own device plugin, until the next run"
        by_cloud = " The next run of gpuready.k8s.cloud sees to that, once the operator has left the pool."
        yield (
            f"A node that joins pool '{pool.name}' gets the GPU Operator, {effect}. "
            f"Have its nodes register with the label {OPERANDS_LABEL}: 'false'.{by_cloud * pool.described}"
        )
