"""Gives each node one owner: the whole GPU Operator, or by the label OPERANDS_LABEL none of it.

FENCES_ANNOTATION lists the labels that the collection set to false, and only those are taken back.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..._core.inputs import Json
from ..._core.markers import FENCES_ANNOTATION, OPERANDS_MARK
from ..._core.taints import untolerated
from ..._kube.components import Component, component_of
from ..._kube.objects import NODE, PATCH, Step
from ..._kube.placement import daemon_tolerations
from ..facts import DEPLOY_LABELS, DEPLOY_PREFIX, OPERANDS_LABEL, StackNode, selects_any
from ..owners import Decision, OwnerResolver, Party
from ..pools import reaches
from .chart import NFD
from .merge import lookup
from .own_driver import DRIVER_NAME, OWNER_OF_DRIVER_LABEL
from .release import PoolRecord, Record

MIG_MANAGER_LABEL = f"{DEPLOY_PREFIX}mig-manager"
# What the operator's driver pod writes itself, once it has found a driver on the host.
HOST_HAS_DRIVER = "pre-installed"
_DRIVER = DEPLOY_LABELS[Component.DRIVER]


@dataclass(frozen=True)
class Move:
    """One pool's way to the operator, or away from it."""

    pool: str
    nodes: Sequence[StackNode]
    patches: Sequence[Step]
    # The nodes whose patches hold labels that the operator erases until NFD has found the GPUs.
    awaiting_nfd: Sequence[StackNode] = ()


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The release's values, and what puts the operator on the right nodes."""

    values: Json | None = None  # None: no release is wanted
    objects: Sequence[Json] = ()  # beside the release
    first_steps: list[Step] = field(default_factory=list)  # node patches that come before our DaemonSets
    node_steps: Sequence[Step] = ()  # and those that come after them
    departures: list[Move] = field(default_factory=list)  # before the release changes
    arrivals: list[Move] = field(default_factory=list)  # after that
    warnings: Sequence[str] = ()


def assign_nodes(
    decisions: Sequence[Decision], record: Record, values: Json, resolver: OwnerResolver, held_pools: Sequence[str]
) -> Setup:
    """The labels for a wanted release. At a first install, `held_pools` wait until its objects are all there."""
    setup = Setup(values=values, departures=list(departures(decisions, resolver, keeps_release=True)))
    planner = _Planner(setup, resolver)
    # Not a pool's own copies, which have the labels that it is only about to give them.
    left = {node.name: node for node in resolver.facts.nodes}
    for each in decisions:
        nodes = [left.pop(node.name) for node in each.pool.nodes if node.name in left]
        if each.operated:
            planner.operate(each.pool.name, record.pools[each.pool.name], nodes, each.pool.name in held_pools)
        else:
            planner.keep_off([node for node in nodes if not _is_operated(node, resolver)])
    decided = {each.pool.name for each in decisions}
    for name, pool in record.pools.items():
        if pool.layers and name not in decided:
            nodes = [left.pop(node.name) for node in list(left.values()) if selects_any(pool.terms, [node])]
            planner.keep_off([node for node in nodes if has_other_plugin(node, resolver)])
            planner.operate(name, pool, [node for node in nodes if not has_other_plugin(node, resolver)], False)
    shut_out = shut_out_terms(record, resolver)
    # On a node that the operator serves already, the label would take the driver away.
    unserved = (node for node in left.values() if not _is_operated(node, resolver))
    planner.keep_off([node for node in unserved if is_shut_out(node, shut_out, record, resolver)])
    return setup


def departures(decisions: Sequence[Decision], resolver: OwnerResolver, keeps_release: bool) -> Iterator[Move]:
    """The pools that are not the operator's, with their nodes on which it still runs."""
    live = {node.name: node for node in resolver.facts.nodes}
    for each in (each for each in decisions if not each.operated):
        pool, is_plain = each.pool, each.party(Component.DEVICE_PLUGIN) is Party.COLLECTION
        recorded = resolver.facts.record.pools.get(pool.name)
        # A node that joined without the label works under the operator, and taking that away could stop its jobs.
        lets_stay = keeps_release and is_plain and recorded is not None and not recorded.layers
        nodes = [live[node.name] for node in pool.nodes if not (lets_stay and node.offers_gpus)]
        if operated := [node for node in nodes if _is_operated(node, resolver)]:
            yield Move(pool.name, operated, [_shut_out(node) for node in operated])


@dataclass(frozen=True)
class _Planner:
    setup: Setup
    resolver: OwnerResolver

    def keep_off(self, nodes: Sequence[StackNode]) -> None:
        self.setup.first_steps.extend(_shut_out(node) for node in nodes if not node.is_shut_out)

    def operate(self, name: str, pool: PoolRecord, nodes: Sequence[StackNode], is_held: bool) -> None:
        facts = self.resolver.facts
        rivals = facts.foreign(Component.DEVICE_PLUGIN)
        taken = {node.name for node in nodes if any(reaches(each, node) for each in rivals)}
        self.keep_off([node for node in nodes if node.name in taken])
        has_plain = any(name in each.terms for each in self.resolver.installed.values())
        arriving, patches, early = [], [], []
        for node in nodes:
            is_users = node.is_shut_out and OPERANDS_LABEL not in node.fences
            if node.name in taken or is_users or OPERANDS_LABEL in pool.fences:
                continue
            declined = self._declined(pool, node)
            is_early = bool(declined) and not (node.is_seen_by_operator or _is_operated(node, self.resolver))
            waits = has_plain or (facts.release is None and (is_held or is_early))
            if waits:
                self.keep_off([node])
            if waits or set(node.fences) - declined.keys() or node.our_nfd_labels:
                arriving.append(node)
                patches.append(self._admission(pool, _once_shut_out(node) if waits else node, declined))
                early += [node] * (is_early and admits_nfd(node, self.setup.values))
            elif not is_early:
                self.setup.first_steps.extend(self._corrections(name, pool, node, declined))
        if arriving or has_plain:
            self.setup.arrivals.append(Move(name, arriving, patches, early))

    def _declined(self, pool: PoolRecord, node: StackNode) -> dict[str, str]:
        """The labels by which a node of the operator declines what it has already. No GPU pod depends on them."""
        values, labels = self.setup.values, dict.fromkeys(pool.fences, "false")
        installers = self.resolver.facts.foreign(Component.DRIVER)
        has_driver = Component.DRIVER not in pool.layers or any(reaches(each, node) for each in installers)
        if has_driver and lookup(values, "driver.enabled"):
            labels.setdefault(_DRIVER, HOST_HAS_DRIVER)
        if pool.has_own_mig and lookup(values, "migManager.enabled"):
            labels[MIG_MANAGER_LABEL] = "false"
        if Component.DCGM_EXPORTER not in pool.layers and lookup(values, "dcgmExporter.enabled"):
            labels[DEPLOY_LABELS[Component.DCGM_EXPORTER]] = "false"
        return labels

    def _admission(self, pool: PoolRecord, node: StackNode, declined: dict[str, str]) -> Step:
        """The patch that lets the operator in. It gives back no label that is only deleted, so each is set to true."""
        labels: Json = dict.fromkeys(node.fences, "true")
        if Component.DRIVER in pool.layers and node.is_seen_by_operator and _DRIVER not in declined:
            # The operator picks the node's NVIDIADriver from its cache, which lacks the labels that it has just set.
            labels |= _driver_labels()
        # A cloud's pool cannot drop the label in a way that reaches every node, so there it becomes true.
        operands = "true" if OPERANDS_MARK in node.labels else None
        labels |= {**declined, OPERANDS_LABEL: operands, **dict.fromkeys(_unconfirmed_labels(node))}
        # Only ours guard it: the operator erases its other labels from a node that it is kept off.
        return node_patch(node, labels, _note(pool, node, declined), guarded=[OPERANDS_LABEL])

    def _corrections(self, name: str, pool: PoolRecord, node: StackNode, declined: dict[str, str]) -> Iterator[Step]:
        """What a node that stays with the operator lacks."""
        labels = {key: value for key, value in declined.items() if node.labels.get(key) not in (value, "false")}
        earlier = self.resolver.facts.record.pools.get(name)
        gains_driver = earlier and Component.DRIVER in set(pool.layers) - set(earlier.layers)
        if gains_driver and _DRIVER not in declined and node.labels.get(_DRIVER) == HOST_HAS_DRIVER:
            labels |= _driver_labels()
        if labels:
            yield node_patch(node, labels, _note(pool, node, declined))


def admits_nfd(node: StackNode, values: Json | None) -> bool:
    """Whether our NFD's worker tolerates the node's lasting taints."""
    blocking = (each for each in node.lasting_taints if each.blocks_scheduling)
    return not untolerated(blocking, daemon_tolerations(lookup(values, f"{NFD}.worker")))


def _driver_labels() -> dict[str, str]:
    """A change of the second makes the operator look at the first."""
    return {_DRIVER: "true", OWNER_OF_DRIVER_LABEL: DRIVER_NAME}


def _note(pool: PoolRecord, node: StackNode, declined: dict[str, str]) -> Json:
    closed = {key for key, value in declined.items() if value == "false"} - set(pool.fences)
    ours = (key for key in sorted(closed) if key in node.fences or node.labels.get(key) != "false")
    return {FENCES_ANNOTATION: ",".join(ours) or None}


def _shut_out(node: StackNode) -> Step:
    """The patch that keeps the operator off. It clears the operator's labels too, in case that does not run."""
    theirs = (key for key, value in node.labels.items() if key.startswith(DEPLOY_PREFIX) and value != "false")
    labels = {**dict.fromkeys([*theirs, *node.fences, *_unconfirmed_labels(node)]), OPERANDS_LABEL: "false"}
    note = ",".join([*(key for key in node.our_nfd_labels if key not in labels), OPERANDS_LABEL])
    return node_patch(node, labels, {FENCES_ANNOTATION: note}, guarded=[OPERANDS_LABEL])


def _unconfirmed_labels(node: StackNode) -> list[str]:
    """NFD's label as the old layout set it, on a node that NFD has not reached. It stops the operator for all nodes."""
    return [] if node.has_nfd_labels else node.our_nfd_labels


def _once_shut_out(node: StackNode) -> StackNode:
    """The node as a later patch of the same plan finds it."""
    if node.is_shut_out:
        return node
    patch = _shut_out(node).definition["metadata"]
    labels = {key: value for key, value in {**node.labels, **patch["labels"]}.items() if value is not None}
    return replace(node, labels=labels, annotations={**node.annotations, **patch["annotations"]})


def _is_operated(node: StackNode, resolver: OwnerResolver) -> bool:
    return not node.is_shut_out and resolver.facts.operator_runs(Component.DEVICE_PLUGIN, node)


def is_shut_out(node: StackNode, shut_out: Sequence[Json], record: Record, resolver: OwnerResolver) -> bool:
    """Whether the operator is to be kept off a node that is in none of its pools."""
    # Later on the operator may serve a node of no pool already, and the label would take its driver away.
    is_new_stray = resolver.facts.release is None and node.shows_gpus and is_stray(node, record)
    return selects_any(shut_out, [node]) or has_other_plugin(node, resolver) or is_new_stray


def is_stray(node: StackNode, record: Record) -> bool:
    """Whether the node is in none of the release's pools."""
    return not any(selects_any(pool.terms, [node]) for pool in record.pools.values())


def shut_out_terms(record: Record, resolver: OwnerResolver) -> list[Json]:
    """The terms of the pools with another plugin: someone else's, or our plain one."""
    plain = (each for each in resolver.installed.values() if each.variant.component is Component.DEVICE_PLUGIN)
    return [
        *(term for _, pool in sorted(record.pools.items()) if not pool.layers for term in pool.terms),
        *(term for each in plain for name, own in each.terms.items() if resolver.is_unlisted(name) for term in own),
    ]


def has_other_plugin(node: StackNode, resolver: OwnerResolver) -> bool:
    if DEPLOY_LABELS[Component.DEVICE_PLUGIN] in node.labels and resolver.facts.release:
        return False
    plugins = (each for each in resolver.facts.daemonsets if component_of(each) is Component.DEVICE_PLUGIN)
    return node.offers_gpus or (node.shows_gpus and any(reaches(each, node) for each in plugins))


def node_patch(node: StackNode, labels: Json, annotations: Json, guarded: Sequence[str] | None = None) -> Step:
    """A patch that is taken only while the labels, or the `guarded` ones, are as they were read."""
    before = {"name": node.name, "labels": {key: node.labels.get(key) for key in guarded or labels}}
    before["annotations"] = {key: node.annotations.get(key) for key in annotations}
    after = {"name": node.name, "labels": labels, "annotations": annotations}
    return Step(PATCH, NODE.manifest(after), NODE.manifest(before))
