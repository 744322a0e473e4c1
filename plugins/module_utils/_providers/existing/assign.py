"""Which node goes to which pool, and the edits that follow. Whatever is ambiguous is refused here."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from ..._core.errors import GpuReadyError, InputError, combined, some
from ..._core.inputs import near_miss, refuse
from ..._core.labels import has_labels
from ..._kube.placement import selector_text
from ..._model.pool import Pool
from ..._model.spec import PoolSpec
from .edit import Edit, Membership, plan_edit
from .node import ExistingNode

_MOST_REFUSALS = 20


def members_of(spec: PoolSpec, live: Pool | None, nodes: Mapping[str, ExistingNode]) -> list[ExistingNode]:
    if selector := spec.fields.node_selector:
        return [node for node in nodes.values() if has_labels(node.labels, selector)]
    if (names := spec.fields.nodes) is not None:
        if missing := [name for name in names if name not in nodes]:
            short = missing[0].lower().partition(".")[0]
            similar = [name for name in nodes if name.partition(".")[0] == short]
            hint = f"Did you mean '{similar[0]}'? " if similar else near_miss(missing[0], nodes)
            next_step = f"{hint}Use the names of 'kubectl get nodes', or join the machines first."
            raise refuse(spec.where("nodes"), f"names {some(missing)}, which the cluster does not have", next_step)
        return [nodes[name] for name in names]
    if live is None:
        raise refuse(
            f"pool '{spec.name}'", "is new, and does not say which nodes form it", "Give nodes or node_selector."
        )
    return list(live.raw)


def plan_edits(
    specs: Sequence[PoolSpec],
    targets: Mapping[str, Pool],
    nodes: Mapping[str, ExistingNode],
    busy: Collection[str] = (),
) -> list[Edit]:
    """One edit for each node that is, or was, in a stated pool. A node that changes pools is edited once."""
    stated = {spec.name for spec in specs}
    claims: dict[str, Membership] = {}
    refusals: dict[tuple[str, str], list[str]] = defaultdict(list)
    for spec in specs:
        if target := targets.get(spec.name):
            membership = Membership(spec, target.fields, busy)
            for node in target.raw:
                if rival := claims.get(node.name):
                    refusals[_claimed_twice(rival.spec.name, spec.name)].append(node.name)
                elif node.pool and node.pool not in stated:
                    refusals[_held(node.pool, spec.name)].append(node.name)
                else:
                    claims[node.name] = membership
    edits = [plan_edit(node, claims.get(name)) for name, node in nodes.items() if name in claims or node.pool in stated]
    selecting = [spec for spec in specs if spec.present and spec.fields.node_selector]
    for edit in edits:
        for refusal in (*clashes_of(edit), *_unstable(edit, selecting)):
            refusals[refusal].append(edit.node.name)
    if refusals:
        faults: list[GpuReadyError] = [
            InputError(f"{nodes_text(names).capitalize()}: {cause}.", next_step)
            for (cause, next_step), names in refusals.items()
        ]
        raise combined(faults[:_MOST_REFUSALS])
    return edits


def nodes_text(names: Sequence[str]) -> str:
    return f"node{'s' if len(names) > 1 else ''} {some(sorted(names))}"


def clashes_of(edit: Edit) -> list[tuple[str, str]]:
    pool = edit.membership.spec.name if edit.membership else ""
    next_step = "State the same value in the pool, or first remove theirs with kubectl label or kubectl taint."
    return [(f"for pool '{pool}', someone else has set {clash}", next_step) for clash in edit.clashes]


def _claimed_twice(first: str, second: str) -> tuple[str, str]:
    return f"claimed by both pool '{first}' and pool '{second}'", "A node can be in one pool: narrow one of the two."


def _held(holder: str, claimant: str) -> tuple[str, str]:
    return (
        f"claimed by pool '{claimant}', but in pool '{holder}', which this run does not list",
        f"To move nodes, list '{holder}' as well: without them, or with state: absent.",
    )


def _unstable(edit: Edit, selecting: Sequence[PoolSpec]) -> list[tuple[str, str]]:
    """Refusals of selectors that read labels which this run writes, and so would pick other nodes on the next."""
    if edit.labels == edit.node.labels:
        return []
    return [
        (
            f"this run changes labels that the node_selector {selector_text(selector)} of pool '{spec.name}' reads",
            "Select by labels that no pool sets, or name the nodes.",
        )
        for spec in selecting
        if has_labels(edit.labels, selector := spec.fields.node_selector or {})
        != has_labels(edit.node.labels, selector)
    ]
