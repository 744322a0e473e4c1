"""From the desired stack to the steps, in an order that never leaves two device plugins on a node."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import chain
from typing import cast

from .._core.errors import GpuReadyError
from .._core.inputs import Json
from .._harm.judge import Judge, require_consent
from .._harm.model import Disruption, Harm, pools_of
from .._kube import objects
from .._kube.client import KubeClient
from .._kube.components import Component
from .._kube.daemonsets import NAME_LABEL
from .._kube.objects import APPLY, DAEMONSET, DELETE, NAMESPACE, PATCH, Reader, Step, describe
from . import waits
from .desired_stack import DesiredStack
from .facts import Facts, StackNode
from .gpu_operator import handover
from .gpu_operator import steps as helm
from .gpu_operator.desired_release import DesiredRelease
from .gpu_operator.disruption import find_disruptions, reloaded_nodes
from .gpu_operator.node_owners import Move
from .gpu_operator.old_layout.fence_setters import is_fence_setter
from .gpu_operator.trace import is_trace
from .gpu_operator.upgrade import blocked_upgrade
from .installed import STACK, Variant, is_gate
from .manifests import POD_SECURITY_LABEL
from .request import StackRequest

_OPERATORS_PLUGIN = {"app": "nvidia-device-plugin-daemonset"}
_PLAIN_PLUGINS = {NAME_LABEL: Variant(Component.DEVICE_PLUGIN, False).app}


class _Phase(Enum):
    """The kinds of change to the stack's own objects. Each has its place in the order."""

    PREREQUISITE = auto()
    DELETION = auto()
    DAEMONSET = auto()
    NEW_FENCE_SETTER = auto()
    OPERATOR_RESOURCE = auto()
    OLD_TRACE = auto()


def plan_steps(
    request: StackRequest,
    facts: Facts,
    desired: DesiredStack,
    live: Sequence[Json],
    cluster: Reader,
    harms: list[Harm] | None = None,
) -> list[Step]:
    """The steps from the live objects to the desired ones. Without consent it refuses those that would stop a job.

    Given a list of `harms`, it fills that with all that the steps would do to jobs, and refuses nothing.
    """
    operator = desired.operator
    trace = facts.trace
    leaves = trace is not None and (operator.values is None or trace.namespace != request.namespace)
    clearing = list(
        helm.removal_steps(trace.namespace, facts, cluster) if trace and leaves else helm.recovery_steps(facts.release)
    )
    installing = [] if operator.values is None else list(helm.release_steps(request, facts, operator.values, cluster))
    of_operator = find_disruptions(facts, DesiredRelease() if leaves else operator, bool(installing), request.pools)
    reloaded = reloaded_nodes(facts, operator.values or {}, operator.record) if installing and not leaves else []
    moving = [] if leaves else handover.handed_over(facts, operator.values, cluster)
    if moving and not reloaded:
        reloaded = [node.name for node in moving]
        what = "The driver's move to an NVIDIADriver goes on, which reloads it node by node"
        of_operator = chain(of_operator, [Disruption(what=what, pools=pools_of(moving, request.pools), nodes=reloaded)])
    # Without a cluster there are no nodes, and so nothing to ask it.
    judge = Judge(lambda: cast(KubeClient, cluster))
    blocked = blocked_upgrade(reloaded, operator.values or {}, judge) if reloaded else None
    _judge(request, chain(of_operator, desired.disruptions), judge, harms, blocked)
    rollout = _Rollout(request, desired, live, trace.namespace if trace else request.namespace)
    # The pools leave an operator one by one, so it goes after them. One that moves house goes at once.
    clears_last = operator.values is None and bool(operator.departures)
    first = [] if clears_last else rollout.noting(clearing)
    changes = rollout.converge()
    # A new fence setter starts no pod once the live nodes are fenced. An old one must let go of a pool before that.
    placing = [*changes[_Phase.DAEMONSET], *(() if clears_last else operator.node_steps)]
    return [
        *first,
        # An old plugin goes only once its successor has a place, and is gone before that one starts.
        *changes[_Phase.PREREQUISITE],
        *(_pod_security(request, facts) if operator.values else ()),
        *operator.first_steps,
        *changes[_Phase.DELETION],
        *(_plugins_gone(changes[_Phase.DELETION]) if placing or installing else ()),
        *placing,
        *changes[_Phase.NEW_FENCE_SETTER],
        *rollout.departures(),
        *([*rollout.noting(clearing), *rollout.next_stage(), *operator.node_steps] if clears_last else ()),
        *installing,
        *changes[_Phase.OPERATOR_RESOURCE],
        *([waits.driver_handed_over(request.namespace), *handover.upgrade_requests(moving)] if moving else ()),
        *rollout.arrivals(),
        *rollout.restarts(),
        *operator.mig_resets,
        *(() if leaves else waits.driver_taken_up(facts, bool(reloaded and not moving), request.switch_timeout)),
        *changes[_Phase.OLD_TRACE],
    ]


class _Rollout:
    """Moves pools between the operator and the plain plugin, so that only one at a time is without GPUs."""

    def __init__(self, request: StackRequest, desired: DesiredStack, live: Sequence[Json], old_namespace: str) -> None:
        self._request = request
        self._desired = desired
        self._live = live  # as the steps so far leave them
        self._old_namespace = old_namespace
        self._pending = {move.pool for move in (*desired.operator.departures, *desired.operator.arrivals)}
        self._defers_restarts = False
        self._last_waits: list[Step] = []

    def noting(self, steps: list[Step]) -> list[Step]:
        self._live = _left_after(steps, self._live)
        return steps

    def converge(self) -> dict[_Phase, list[Step]]:
        """The steps to the objects of this moment."""
        wanted = self._desired.objects_before(self._pending)
        wanted = list(map(_without_restarts, wanted)) if self._defers_restarts else wanted
        return _by_phase(self.noting(self._desired.part.plan(wanted, self._live)))

    def next_stage(self) -> list[Step]:
        changes = self.converge()
        return [*changes[_Phase.PREREQUISITE], *changes[_Phase.DAEMONSET], *changes[_Phase.DELETION]]

    def departures(self) -> Iterator[Step]:
        for moves in self._batches(self._desired.operator.departures):
            yield from (patch for move in moves for patch in move.patches)
            yield waits.pods_gone_from(_nodes_of(moves), self._old_namespace, helm.OPERANDS)
            yield from self._release(moves)
            yield from self._gpus_back(moves, _PLAIN_PLUGINS)

    def arrivals(self) -> Iterator[Step]:
        for moves in self._batches(self._desired.operator.arrivals):
            yield from (waits.features_found(move.pool, move.awaiting_nfd) for move in moves if move.awaiting_nfd)
            yield from self._release(moves)
            yield waits.pods_gone_from(_nodes_of(moves), self._request.namespace, _PLAIN_PLUGINS)
            yield from (patch for move in moves for patch in move.patches)
            yield from self._gpus_back(moves, _OPERATORS_PLUGIN)

    def restarts(self) -> list[Step]:
        """Lets the plain plugins roll, once the last pool has its GPUs back."""
        if not self._defers_restarts:
            return []
        self._defers_restarts = False
        steps = self.next_stage()
        return [*self._last_waits, *steps] if steps else []

    def _batches(self, moves: Sequence[Move]) -> list[Sequence[Move]]:
        """Each pool by itself, or all together where nothing waits in between."""
        return [[move] for move in moves] if self._request.switch_timeout else [moves] if moves else []

    def _release(self, moves: Sequence[Move]) -> list[Step]:
        self._pending -= {move.pool for move in moves}
        # A plugin that gains or loses a pool would restart on the others too, and take their GPUs away meanwhile.
        self._defers_restarts |= bool(self._pending and self._request.switch_timeout)
        return self.next_stage()

    def _gpus_back(self, moves: Sequence[Move], plugin: dict[str, str]) -> list[Step]:
        """Waits before the next pool, for the nodes that had GPUs. Those of the last pool are kept for `restarts`."""
        request = self._request
        plain = {each.pool.name for each in self._desired.decisions if each.terms(Component.DEVICE_PLUGIN)}
        self._last_waits = [
            waits.gpus_offered(move.pool, working, request.namespace, plugin, request.switch_timeout)
            for move in moves
            if request.switch_timeout
            and (working := [node for node in move.nodes if node.offers_gpus])
            and (plugin is _OPERATORS_PLUGIN or move.pool in plain)
        ]
        return self._last_waits if self._pending else []


def _plain_plugin(manifest: Json) -> Variant | None:
    variant = Variant.named(manifest["metadata"]["name"]) if manifest["kind"] == DAEMONSET.name else None
    return variant if variant and variant.component is Component.DEVICE_PLUGIN else None


def _without_restarts(manifest: Json) -> Json:
    if not _plain_plugin(manifest):
        return manifest
    return {**manifest, "spec": {**manifest["spec"], "updateStrategy": {"type": "OnDelete"}}}


def _nodes_of(moves: Collection[Move]) -> list[StackNode]:
    return [node for move in moves for node in move.nodes]


def _judge(
    request: StackRequest,
    disruptions: Iterable[Disruption],
    judge: Judge,
    harms: list[Harm] | None,
    blocked: GpuReadyError | None,
) -> None:
    """`blocked` is the refusal of a change that consent alone would not get through."""
    if harms is None:
        unconsented = (each for each in disruptions if not request.consent.covers(each.pools))
        require_consent(request.consent, map(judge.assess, unconsented), advice=blocked.problem if blocked else "")
    else:
        harms[:] = map(judge.assess, disruptions)
    if blocked:
        raise blocked


def _left_after(steps: Sequence[Step], live: Sequence[Json]) -> list[Json]:
    """The live objects as these steps leave them."""
    touched = {describe(step.definition) for step in steps}
    restored = [step.definition for step in steps if step.action == APPLY]
    return [*(each for each in live if describe(each) not in touched), *restored]


def _by_phase(steps: Sequence[Step]) -> dict[_Phase, list[Step]]:
    return {phase: [step for step in steps if _phase_of(step) is phase] for phase in _Phase}


def _phase_of(step: Step) -> _Phase:
    definition = step.definition
    if step.action == DELETE:
        # These go last, as they tell the next run that there is more to remove.
        return _Phase.OLD_TRACE if is_trace(definition) or is_gate(step.before) else _Phase.DELETION
    if definition["apiVersion"].startswith("nvidia.com/"):  # its kind comes with the operator's chart
        return _Phase.OPERATOR_RESOURCE
    if is_fence_setter(definition) and not step.before:
        return _Phase.NEW_FENCE_SETTER
    return _Phase.DAEMONSET if definition["kind"] == DAEMONSET.name else _Phase.PREREQUISITE


def _plugins_gone(deletions: Sequence[Step]) -> Iterator[Step]:
    """Waits for the pods of each deleted device plugin to end."""
    for step in deletions:
        if variant := _plain_plugin(step.definition):
            yield objects.pods_gone(step.definition["metadata"]["namespace"], variant.labels)


def _pod_security(request: StackRequest, facts: Facts) -> Iterator[Step]:
    """Labels a namespace that the user made for the operator, as pull secrets require, and gave no level."""
    live, name = facts.namespace, request.namespace
    if not (live and request.label_namespace) or STACK.owns(live) or name == "default" or name.startswith("kube-"):
        return
    if POD_SECURITY_LABEL not in (live["metadata"].get("labels") or {}):
        labelled = NAMESPACE.manifest({"name": name, "labels": {POD_SECURITY_LABEL: "privileged"}})
        yield Step(PATCH, labelled, NAMESPACE.manifest({"name": name, "labels": {POD_SECURITY_LABEL: None}}))
