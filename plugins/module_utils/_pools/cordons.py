"""Finds the cordons that an interrupted change of idle nodes left on pools, so that the plan lifts them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._core.inputs import Json
from .._core.labels import has_labels
from .._harm.node_edits import label_hazards, taint_hazards
from .._kube.components import qualified_name
from .._model.spec import PoolSpec
from .._model.view import pool_name_of
from .nodes import PoolNodes
from .plan import Action, Plan, PlansByNode, Step
from .provider import Provider
from .rules import ChangeClass, Rules


def with_left_cordons(plan: Plan, specs: Sequence[PoolSpec], provider: Provider, nodes: PoolNodes) -> Plan:
    """The plan, with the cordons to lift. It asks the cluster only where there may be some, as most runs need not."""
    if isinstance(provider, PlansByNode):
        may_have_some = provider.has_held_nodes()
    else:
        stated = zip(specs, plan.steps, strict=True)
        may_have_some = any(
            # The stack cordons a pool with a fabric while it swaps the NCCL plugin.
            step.live and (step.live.fabric or may_disrupt(spec, provider.rules))
            for spec, step in stated
        )
    held = nodes.left_cordoned() if may_have_some else []
    steps = []
    for step in plan.steps:
        # A change that is still under way needs its cordon.
        is_busy = step.live and step.live.status.is_busy
        names = () if is_busy else tuple(qualified_name(node) for node in held if _belongs(node, step, provider))
        held = [node for node in held if qualified_name(node) not in names]
        action = Action.CLEAN if names and step.action is Action.NONE else step.action
        steps.append(replace(step, left_cordoned=names, action=action))
    return Plan(tuple(steps))


def may_disrupt(spec: PoolSpec, rules: Rules) -> bool:
    """Whether a spec states anything whose change would have been disruptive."""
    fields = spec.fields
    return bool(
        (fields.has("sharing") and not (fields.sharing and fields.sharing.method == "time_slicing"))
        or any(rules.fields[name].change is ChangeClass.DISRUPTIVE for name in fields)
        or label_hazards({}, fields.labels)
        or taint_hazards((), fields.taints)
    )


def _belongs(node: Json, step: Step, provider: Provider) -> bool:
    labels = node["metadata"].get("labels") or {}
    if isinstance(provider, PlansByNode):
        # The run may have ended before the node joined its pool, or after it left.
        is_member = step.target and qualified_name(node) in (step.target.fields.nodes or ())
        return bool(is_member) or pool_name_of(labels) in (step.name, None)
    return bool(step.live and has_labels(labels, step.live.provider_selector))
