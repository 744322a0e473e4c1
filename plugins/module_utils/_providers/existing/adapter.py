"""Pools that are sets of nodes. Only labels, taints and our annotation are written: no node is drained or deleted."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from ..._core.inputs import Json
from ..._core.markers import MANAGED_ANNOTATION, POOL_LABEL
from ..._core.operations import Operation
from ..._core.preflight import Preflight
from ..._core.run import Run
from ..._harm.hold import IDLE_CHANGE
from ..._harm.node_edits import Relabelling
from ..._kube import gate
from ..._kube.drain import NODES
from ..._kube.placement import selector_text
from ..._model.market import Marketplace
from ..._model.pool import HealthIssue, Pool, Status
from ..._model.sharing import check_sharing
from ..._model.spec import PoolSpec
from ..._plan import model as record
from ..._plan.writes import updated
from ..._pools.changes import Change
from ..._pools.gate import IN_SERVICE, nodes_with_jobs, opened_though_failed
from ..._pools.plan import Action, Plan, Step
from ..._pools.provider import Leftover, Wanted, Write
from ..._pools.rules import ChangeClass
from ..._pools.wording import nodes_text as count_text
from .assign import members_of, nodes_text, plan_edits
from .cluster import ExistingCluster
from .describe import describe, find_pools
from .edit import Edit, settings_after
from .node import ExistingNode
from .rules import RULES
from .writer import Writer


class ExistingPools:
    rules = RULES
    market = Marketplace()
    prerequisites: Sequence[str] = ()

    def __init__(self, cluster: ExistingCluster, run: Run) -> None:
        self._cluster = cluster
        self._run = run
        self._edits: dict[str, list[Edit]] = {}  # of the latest plan, by the pool that writes them

    @property
    def cluster_title(self) -> str:
        return self._cluster.title

    @cached_property
    def _nodes(self) -> dict[str, ExistingNode]:
        return {node.name: node for node in self._cluster.kube.collect(NODES, ExistingNode.from_api)[0]}

    def list_pools(self) -> list[Pool]:
        return find_pools(self._nodes.values())

    def predict(self, wanted: Wanted) -> Pool:
        spec = wanted.spec
        members = members_of(spec, wanted.live, self._nodes)
        if not members and (selector := spec.fields.node_selector):
            self._run.warn(f"The node_selector {selector_text(selector)} of pool '{spec.name}' matches no node.")
        pool = describe(spec.name, members, settings_after(spec, wanted.fields))
        if pool.gpu:
            check_sharing(pool.gpu, pool.fields.sharing, spec.where("sharing"))
        # Named even where they are selected: until they are marked, nothing else tells the GPU stack which they are.
        return replace(pool, ours=True, fields=pool.fields.replace(nodes=_names(members)))

    def early_fault(self, target: Pool) -> HealthIssue | None:
        return None

    def check(self, writes: list[Write], pools: list[Pool], preflight: Preflight) -> None:
        return

    def refine(self, plan: Plan, specs: list[PoolSpec]) -> Plan:
        targets = {step.name: step.target for step in plan.steps if step.target}
        self._edits = defaultdict(list)
        losing: set[str | None] = set()
        marked_by_others: dict[str, list[str]] = defaultdict(list)
        gated = (pool for pool in targets.values() if pool.fields.gate)
        busy = nodes_with_jobs(self._cluster.kube, [n.name for pool in gated for n in pool.raw if n.pool != pool.name])
        edits = plan_edits(specs, targets, self._nodes, busy)
        if failed := [e.node.name for e in edits if e.ends_gate and e.node.gate and e.node.gate.state == gate.FAILED]:
            self._run.warn(opened_though_failed(failed))
        for edit in edits:
            if edit.is_needed:
                self._edits[edit.membership.spec.name if edit.membership else str(edit.node.pool)].append(edit)
                losing.add(edit.node.pool)
            if not edit.membership and POOL_LABEL in edit.labels:
                marked_by_others[edit.labels[POOL_LABEL]].append(edit.node.name)
        for pool, names in marked_by_others.items():
            self._run.warn(f"The label {POOL_LABEL}={pool} stays on {nodes_text(names)}, as someone else set it.")
        return Plan(tuple(self._refined(step, step.name in losing) for step in plan.steps))

    def _refined(self, step: Step, loses_nodes: bool) -> Step:
        edits = self._edits.get(step.name, [])
        if not edits and not loses_nodes:
            return replace(step, action=Action.NONE, changes=(), retired=())
        # What a change costs depends on what each node has, so the pool's own changes carry no class.
        changes = [
            replace(change, change_class=ChangeClass.IN_PLACE, hazards=())
            for change in step.changes
            if change.field != "nodes"
        ]
        live = step.live or next(iter(step.retired), None)
        before, after = _names(live.raw if live else ()), _names(step.target.raw if step.target else ())
        if before != after:
            changes.append(Change("nodes", before, after, ChangeClass.IN_PLACE))
        changes += _node_changes(edits, mention_annotation=not changes)
        if step.action is Action.CREATE and step.target:
            return replace(step, changes=tuple(changes), target=replace(step.target, status=Status.PLANNED))
        return replace(step, action=Action.UPDATE if step.target else Action.DELETE, changes=tuple(changes))

    def relabellings(self, pool: str) -> list[Relabelling]:
        return [
            Relabelling(edit.node.name, edit.node.labels, edit.labels, edit.pools)
            for edit in self._edits.get(pool, ())
            # A label that is only added to a node with no sign of a GPU is not worth a list of all DaemonSets.
            if edit.labels != edit.node.labels
            and (edit.node.gpu_evidence or not edit.node.labels.items() <= edit.labels.items())
        ]

    def has_held_nodes(self) -> bool:
        return any(node.cordoned_for == IDLE_CHANGE for node in self._nodes.values())

    def create(self, target: Pool) -> Operation:
        return self._write(target.name)

    def update(self, live: Pool, target: Pool, changed: frozenset[str]) -> Operation:
        return self._write(target.name)

    def delete(self, live: Pool) -> Operation:
        return self._write(live.name)

    def _write(self, pool: str) -> Operation:
        kube, edits = self._cluster.kube, self._edits.get(pool, [])
        Writer(kube, self._nodes, self._run).write(pool, edits)
        # A job may have come since the plan, and the gate's checks must not run beside it.
        for name in nodes_with_jobs(kube, [edit.node.name for edit in edits if edit.closes]):
            if node := kube.get(f"{NODES}/{name}"):
                gate.lift(kube, node, self._run, IN_SERVICE)
        yield from ()

    def leftovers(self, pools: list[Pool]) -> list[Leftover]:
        return []

    def companions(
        self, name: str, live: Pool | None, target: Pool | None, changed: frozenset[str]
    ) -> list[record.Change]:
        edits = self._edits.get(name, [])
        says = f"edits {count_text(len(edits))}" if live else ""
        return [updated("Node", edit.node.name, *_node_fields(edit), says=says) for edit in edits]

    def prerequisite_changes(self) -> list[record.Change]:
        return []

    def found_later(self, target: Pool) -> list[str]:
        return []

    def cluster_access(self) -> Json:
        return self._cluster.access


def _names(nodes: Sequence[ExistingNode]) -> tuple[str, ...]:
    return tuple(sorted(node.name for node in nodes))


def _node_fields(edit: Edit) -> list[record.Field]:
    before, after = edit.difference()
    fields = [record.Field(name, before.get(name), after.get(name)) for name in {**before, **after}]
    return fields or [record.Field(MANAGED_ANNOTATION, "out of date", "up to date")]


def _node_changes(edits: Sequence[Edit], mention_annotation: bool) -> list[Change]:
    """One change for the nodes that change alike."""
    alike: dict[str, list[Edit]] = defaultdict(list)
    for edit in edits:
        pools = sorted(map(str, edit.pools)) if edit.hazards else ()
        alike[repr((edit.difference(), edit.hazards, pools))].append(edit)
    changes = []
    for group in alike.values():
        (before, after), hazards = group[0].difference(), group[0].hazards
        if not before and not after:
            if not mention_annotation:
                continue
            before, after = {MANAGED_ANNOTATION: "out of date"}, {MANAGED_ANNOTATION: "up to date"}
        names = tuple(edit.node.name for edit in group)
        change_class = ChangeClass.DISRUPTIVE if any(hazard.strict for hazard in hazards) else ChangeClass.IN_PLACE
        changes.append(
            Change(nodes_text(names), before, after, change_class, hazards, nodes=names, pools=group[0].pools)
        )
    return changes
