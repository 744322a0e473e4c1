"""Runs the checks over a snapshot. A new check is one function, one entry in a list here, and its row in codes.py."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from .._core.errors import some
from .._core.memory import collector_paused
from .._kube.components import Component
from .._model.counts import Devices
from .._model.view import PoolView
from .checks import (
    cluster,
    controllers,
    counts,
    gate,
    host,
    jobs,
    node,
    operator,
    pending,
    pools,
    restarts,
    stack,
    unlabelled,
    workloads,
)
from .checks.explain import explained
from .codes import Code, Trait
from .consequences import consequences_of
from .devices import devices_of
from .findings import Cause, Finding, Occurrence, group, kubectl
from .hosts import Host
from .snapshot import Helper, Layer, Snapshot
from .survey import ClusterSurvey, NodeContext, Server

Link = Callable[[NodeContext], Cause | None]

# In the order in which each needs the one before. Only a node's first error is reported.
_NODE_CHAIN: Sequence[Link] = (node.not_ready, node.under_pressure, node.lacks_pool_labels, node.lacks_pool_taints)
_GPU_CHAIN: Sequence[Link] = (
    node.stopped_for_maintenance,
    *_NODE_CHAIN,
    gate.failed,
    node.opted_out,
    stack.operator_fences,
    stack.hardware_labels,
    operator.replaced_driver,
    stack.driver,
    stack.toolkit,
    stack.validated_layers,
    counts.mig_state,
    stack.mps_daemon,
    stack.device_plugin,
    stack.two_plugins,
    counts.none_allocatable,
    counts.unhealthy,
    counts.wrong_count,
    counts.too_many,
    counts.unread_config_label,
    stack.validator,
    stack.nccl_plugin,
    jobs.node_at_fault,
    operator.upgrading_driver,
    stack.plugin_rollout,
    gate.closed,
    node.out_of_service,
)
# These find nothing in a cluster without such a DaemonSet, and most clusters have few of them.
_ONLY_WITH: Mapping[Link, Layer] = {
    stack.operator_fences: Helper.OPERATOR_FENCES,
    stack.hardware_labels: Component.NODE_FEATURE_DISCOVERY,
    operator.replaced_driver: Component.DRIVER,
    stack.driver: Component.DRIVER,
    stack.toolkit: Component.TOOLKIT,
    stack.validated_layers: Component.VALIDATOR,
    stack.mps_daemon: Component.MPS_DAEMON,
    stack.validator: Component.VALIDATOR,
}
_VM_CHAIN: Sequence[Link] = (
    node.stopped_for_maintenance,
    *_NODE_CHAIN,
    stack.vm_manager,
    node.opted_out,
    node.out_of_service,
)
_HOST_CHAIN: Sequence[Callable[[Host, NodeContext | None], Cause | None]] = (
    host.runtime_config,
    host.no_gpus,
    host.grave_xid,
    host.fallen_off_the_bus,
    host.switch_fault,
    host.other_driver,
    host.driver_flavour,
    host.driver_versions,
    host.driver_files,
    host.driver_works,
    host.gpu_left_out,
    host.fabric_manager,
    host.runtime_handler,
)
# These hold wherever the chain breaks.
_REMARKS: Sequence[Link] = (node.our_cordon, node.gpu_condition, counts.wrong_model)
# What a host shows between two steps of a playbook. Their own fixes would be wrong there.
_MID_UPGRADE = (
    *(Code.DRIVER_VERSION_MISMATCH, Code.HOST_DRIVER_MISSING, Code.HOST_DRIVER_NOT_LOADED, Code.HOST_DRIVER_BROKEN),
    *(Code.FABRIC_MANAGER_NOT_RUNNING, Code.FABRIC_MANAGER_MISMATCH, Code.HOST_TOOLKIT_MISSING),
    Code.RUNTIME_HANDLER_MISSING,
)
_SUMS_UP = (Code.NO_GPU_NODES, Code.NO_WORKING_NODE)
_POOL_CHECKS = (pools.state, pools.unfinished_replacement, pools.unknown_hardware, pools.future_nodes)
_CLUSTER_CHECKS = (
    cluster.unread,
    cluster.no_gpu_nodes,
    workloads.autoscaler_sees_no_gpus,
    workloads.refused_workloads,
    operator.policy_trouble,
)


@dataclass
class Verdict:
    context: NodeContext
    pools: tuple[str, ...]  # none: `ready` is not about this node
    fault: Cause | None  # its first broken link
    remarks: tuple[Cause, ...]
    # The node's allocatable GPUs, or none when its fault makes that count stale.
    gpus: int = field(init=False)
    # Those of them that a new job could get, once they are free.
    schedulable_gpus: int = field(init=False)

    def __post_init__(self) -> None:
        is_usable = self.fault is None or self.fault.code.has(Trait.GPUS_USABLE)
        self.gpus = self.context.node.gpus if is_usable and self.context.server is not Server.VM_MANAGER else 0
        self.schedulable_gpus = self.gpus if node.takes_pods(self.context.node) else 0

    @cached_property
    def devices(self) -> list[Devices]:
        """The same GPUs, as cards and their parts."""
        return [each for each in devices_of(self.context) if each.amount] if self.gpus else []

    @property
    def is_meant_for_jobs(self) -> bool:
        """Whether the node stays, and its GPUs are for containers."""
        is_for_others = (
            self.fault.code is Code.NODE_OPTED_OUT if self.fault else self.context.server is Server.VM_MANAGER
        )
        return not self.context.node.leaving and not is_for_others


@dataclass(frozen=True)
class Diagnosis:
    survey: ClusterSurvey
    verdicts: Sequence[Verdict]  # of the nodes that `ready` is about
    by_pool: dict[str, list[Verdict]]
    occurrences: Sequence[Occurrence]

    @cached_property
    def findings(self) -> Sequence[Finding]:
        broken: dict[tuple[Code, str], list[NodeContext]] = defaultdict(list)
        for verdict in self.verdicts:
            if verdict.fault:
                broken[verdict.fault.code, verdict.fault.text].append(verdict.context)
        return [
            replace(each, consequences=tuple(consequences_of(each, broken[each.cause.code, each.cause.text])))
            for each in _roots_first(group(self.occurrences))
        ]

    def excusing(self, nodes: Collection[str]) -> Diagnosis:
        """The same diagnosis, with the errors of these nodes as warnings."""
        if not nodes:
            return self
        occurrences = [
            replace(each, cause=each.cause.as_warning()) if each.node in nodes else each for each in self.occurrences
        ]
        return replace(self, occurrences=occurrences)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.cause.is_error]

    @property
    def faults(self) -> list[Finding]:
        """The errors, but for those of pools that someone holds out of service."""
        return [error for error in self.errors if not error.cause.code.has(Trait.ON_PURPOSE)]

    @property
    def ready(self) -> bool:
        return not self.errors


@collector_paused()
def diagnose(snapshot: Snapshot, views: Sequence[PoolView] = (), hosts: Sequence[Host] = ()) -> Diagnosis:
    survey = ClusterSurvey(snapshot, views, hosts)
    gpu_chain = [link for link in _GPU_CHAIN if link not in _ONLY_WITH or survey.daemonsets(_ONLY_WITH[link])]
    verdicts = [_with_host(_judge(context, gpu_chain)) for context in survey.contexts]
    by_pool: dict[str, list[Verdict]] = {pool.name: [] for pool in views}
    for verdict in verdicts:
        for name in verdict.pools:
            by_pool.setdefault(name, []).append(verdict)
    judged = [verdict for verdict in verdicts if verdict.pools]
    occurrences = [occurrence for verdict in verdicts for occurrence in _occurrences(verdict)]
    for pool in views if survey.knows("nodes") else ():
        causes = [check(pool, survey) for check in _POOL_CHECKS]
        causes.append(_no_working_node(f"node of pool '{pool.name}'", by_pool[pool.name]))
        occurrences += [Occurrence(cause, pools=(pool.name,)) for cause in causes if cause]
    if not views and (cause := _no_working_node("GPU node", judged, even_leaving=True)):
        occurrences.append(Occurrence(cause, pools=tuple(by_pool)))
    broken = {name for each in occurrences if each.cause.code is Code.NO_WORKING_NODE for name in each.pools}
    for name, members in by_pool.items():
        if name not in broken and (cause := _out_of_service(name, members)):
            occurrences.append(Occurrence(cause, pools=(name,)))
    occurrences = _with_the_cluster(occurrences, verdicts, survey)
    occurrences += cluster.untainted_gpu_nodes(survey)
    occurrences += _host_occurrences(survey.hosts_without_node)
    if survey.knows("nodes"):
        occurrences += [Occurrence(host.not_joined(each), each.name) for each in survey.hosts_without_node]
    return Diagnosis(survey, judged, by_pool, occurrences)


def _with_the_cluster(
    of_nodes: list[Occurrence], verdicts: Sequence[Verdict], survey: ClusterSurvey
) -> list[Occurrence]:
    """The nodes' and pools' occurrences, and those of the cluster as a whole."""
    found = [*of_nodes, *(Occurrence(cause) for check in _CLUSTER_CHECKS for cause in check(survey))]
    errors = {each.cause.code for each in found if each.cause.is_error}
    if Code.NO_GPU_NODES in errors and (blind := list(unlabelled.blind_stack(survey))):
        names = {each.node for each in blind}
        found = [
            each for each in found if each.cause.code is not Code.GPU_DAEMONSET_ON_CPU_NODES or each.node not in names
        ]
        found = [*blind, *found]
    is_root = not errors.isdisjoint(controllers.FOLLOWING) and not survey.pools
    found += [Occurrence(replace(each, is_error=is_root)) for each in controllers.broken_controllers(survey)]
    found += jobs.warnings(
        [each.context for each in verdicts if each.fault is None and survey.placed(each.context.node)]
    )
    found += restarts.between_crashes(survey)
    faults = {each.context.node.name: each.fault for each in verdicts if each.fault and not each.gpus}
    return [*found, *map(Occurrence, (*pending.pending_pods(survey, faults), *workloads.small_shared_memory(survey)))]


def _roots_first(findings: Sequence[Finding]) -> list[Finding]:
    """Errors come first. Among them and among the warnings, what follows from another finding comes after it."""

    def depth(cause: Cause) -> int:
        return 2 if cause.code in _SUMS_UP else 1 if is_down and cause.code in controllers.FOLLOWING else 0

    is_down = any(not each.nodes and each.cause.code in (Code.POD_CRASHING, Code.POD_CANNOT_START) for each in findings)
    return sorted(findings, key=lambda each: (not each.cause.is_error, depth(each.cause)))


def diagnose_hosts(hosts: Sequence[Host]) -> Diagnosis:
    """Diagnose hosts that are in no cluster."""
    return Diagnosis(ClusterSurvey(Snapshot(), (), hosts), [], {}, _host_occurrences(hosts))


def _host_occurrences(hosts: Sequence[Host]) -> list[Occurrence]:
    return [Occurrence(cause, each.name) for each in hosts for cause in _host_causes(each, None)]


def _host_causes(subject: Host, context: NodeContext | None) -> list[Cause]:
    """A host's first error, and its warnings. None has a grace period, as no wait reads a host again."""
    return [
        replace(cause, grace_seconds=None, fix=cause.fix if context else cause.fix.without_cluster or cause.fix)
        for cause in _check_host(subject, context)
    ]


def _check_host(subject: Host, context: NodeContext | None) -> Iterator[Cause]:
    if not subject.facts:
        yield host.not_examined(subject, context)
        return
    for link in _HOST_CHAIN:
        if cause := link(subject, context):
            yield cause
            if cause.is_error:
                break
    yield from host.remarks(subject)


def _with_host(verdict: Verdict) -> Verdict:
    if (subject := verdict.context.host) is None or verdict.context.server is Server.VM_MANAGER:
        return verdict
    causes = _host_causes(subject, verdict.context)
    remarks = (*verdict.remarks, *(cause for cause in causes if not cause.is_error))
    if (fault := next((cause for cause in causes if cause.is_error), None)) is None:
        return replace(verdict, remarks=remarks)
    if verdict.fault and node.is_under_work(verdict.context.node) and fault.code in _MID_UPGRADE:
        return replace(verdict, remarks=remarks)
    if verdict.fault and verdict.fault.code.has(Trait.OF_THE_CLUSTER):
        remarks = (verdict.fault, *remarks)
    return replace(verdict, fault=fault, remarks=remarks)


def _judge(context: NodeContext, gpu_chain: Sequence[Link]) -> Verdict:
    has_gpus = context.has_gpus
    names = context.pool_names
    lasting = [cause for link in _REMARKS if (cause := link(context))] if has_gpus or names else []
    lasting += () if has_gpus else unlabelled.on_cpu_node(context)
    remarks = []
    chain = _VM_CHAIN if context.server is Server.VM_MANAGER else gpu_chain
    for link in chain if has_gpus else _NODE_CHAIN if names else ():
        if cause := link(context):
            if cause.is_error:
                return Verdict(context, names, explained(cause, context), tuple(lasting))
            remarks.append(cause)
    return Verdict(context, names, None, (*lasting, *remarks, *(stack.extras(context) if has_gpus else ())))


def _occurrences(verdict: Verdict) -> Iterator[Occurrence]:
    subject = verdict.context.node
    for cause in filter(None, (verdict.fault, *verdict.remarks)):
        # Nobody meant such a node to stay out. Only a wait, which is for a run's own changes, lets it pass.
        is_lost = cause.code is Code.MAINTENANCE_INTERRUPTED and verdict.context.survey.snapshot.has_workloads
        is_excused = cause.is_error and not is_lost and (not verdict.pools or node.is_excused(verdict.context))
        yield Occurrence(cause.as_warning() if is_excused else cause, subject.name, verdict.pools)


def _no_working_node(subject: str, verdicts: Sequence[Verdict], even_leaving: bool = False) -> Cause | None:
    """An error when every node is both set aside and broken.

    A cordon excuses a broken node, but cannot make ready what has no working node at all.
    """
    staying = [verdict for verdict in verdicts if even_leaving or not verdict.context.node.leaving]
    if not staying or not all(verdict.fault and node.is_excused(verdict.context) for verdict in staying):
        return None
    if any(verdict.context.node.has_maintenance_taint for verdict in staying):
        return None
    fix = kubectl("describe", "node", staying[0].context.node.name, note="mend what the warnings name")
    return Cause.of(Code.NO_WORKING_NODE, f"Every {subject} is out of service, and broken too.", fix)


def _out_of_service(pool: str, verdicts: Sequence[Verdict]) -> Cause | None:
    """An error when no node of a pool takes pods, and none has an error of its own that says so."""
    names = []
    for verdict in verdicts:
        subject = verdict.context.node
        if not verdict.is_meant_for_jobs:
            continue
        if node.takes_pods(subject) or (verdict.fault and not node.is_excused(verdict.context)):
            return None
        names.append(subject.name)
    if not names:
        return None
    text = f"No job can start in pool '{pool}', as each of its nodes is out of service: {some(names, 3)}."
    fix = kubectl("describe", "node", names[0], note="the warnings say why each is out, and how it comes back")
    return Cause.of(Code.POOL_OUT_OF_SERVICE, text, fix)
