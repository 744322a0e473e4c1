"""Why pods that ask for GPUs have no node. These are warnings: a full cluster is a healthy one."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field

from ..._core.errors import some
from ..._core.inputs import Json
from ..._core.taints import untolerated
from ..._kube.components import Component
from ..._kube.node_taints import is_ephemeral
from ..._kube.nodes import Node
from ..._kube.placement import selects, term_matches, unmet_requirements
from ..clues import clue_in
from ..codes import Code
from ..findings import Cause, kubectl
from ..known.model import Setting, Where
from ..snapshot import DRA_GPUS, Claim, PendingPod
from ..survey import ClusterSurvey, NodeContext
from .placement import does_not_tolerate, requirements_text

# Each kind of pod is held against every GPU node, so a long queue is explained only in part.
_MOST_KINDS = 20
OF_AUTOSCALERS = ("FailedScaleUp", "FailedScheduling", "NotTriggerScaleUp")  # Karpenter's alone is kept of the second
_OF_A_DEPLOYMENT = re.compile(r"(.+)-([b-z2-9]{6,10})-[b-z2-9]{5}")  # its name, and the hash of its template
_LACKING = re.compile(r"Insufficient (cpu|memory|ephemeral-storage|hugepages-\w+|(?!nvidia\.com/)[\w.-]+/[\w.-]*\w)")


@dataclass(frozen=True)
class _Reason:
    text: str
    step: str = "compare it with the GPU nodes"


# What else the scheduler may hold against a node that has free GPUs.
_OTHER_CONSTRAINTS = {
    "volume node affinity conflict": _Reason("its volume is in another zone", "add GPUs there, or use a new volume"),
    "PersistentVolume's node affinity": _Reason("its volume is in another zone", "add GPUs there, or use a new volume"),
    "unbound immediate PersistentVolumeClaims": _Reason("its volume is not bound", "mend its PersistentVolumeClaim"),
    "anti-affinity": _Reason("an anti-affinity rule keeps it off them", "loosen that rule, or add a node"),
    "free ports": _Reason("its host port is taken there", "drop hostPort or hostNetwork, or add a node"),
    "Too many pods": _Reason("they run as many pods as they may", "taint them against other pods, or raise maxPods"),
}


@dataclass(frozen=True)
class _Demand:
    """What a pod needs, by its limits and its ResourceClaims. Pods with equal demands share a finding."""

    placement: Json
    wants: Mapping[str, int]
    obstacle: str = ""  # which no node could overcome
    is_choosy: bool = False
    tied_to: Mapping[str, Sequence[Json]] = field(default_factory=dict)  # node selector terms, by allocated claim


def waiting_for(nodes: Sequence[NodeContext]) -> list[str]:
    """The pending pods that select one of these nodes, which are taken to be alike."""
    node, pods = nodes[0].node, nodes[0].survey.snapshot.pending
    return sorted(str(pod) for pod in pods if selects(pod.placement, node.labels, node.name))


def pending_pods(survey: ClusterSurvey, faults: Mapping[str, Cause]) -> Iterator[Cause]:
    """`faults` has the error of each node that offers no usable GPU."""
    claims = {(claim.namespace, claim.name): claim for claim in survey.snapshot.claims}
    kinds: dict[str, tuple[_Demand, list[PendingPod]]] = {}
    for pod in sorted(survey.snapshot.pending, key=str):
        if demand := _demand(pod, claims, survey):
            kinds.setdefault(json.dumps(asdict(demand), sort_keys=True), (demand, []))[1].append(pod)
    for demand, pods in sorted(kinds.values(), key=lambda kind: -len(kind[1]))[:_MOST_KINDS]:
        first = pods[0]
        why = _only_broken_nodes(demand, survey, faults) or _why(first, demand, survey)
        said = next((each.message for each in survey.events_of(first.key) if each.reason in OF_AUTOSCALERS), "")
        clue = clue_in(said, Setting(Where.KUBELET), first.key)
        names = some(list(map(str, pods)), 3)
        yield Cause.of(
            Code.GPU_POD_PENDING,
            f"No node takes the GPU pod {names}: {why.text} {clue.text if clue else ''}".rstrip(),
            clue.fix if clue else kubectl("-n", first.namespace, "describe", "pod", first.name, note=why.step),
            said or first.scheduler_says,
            tuple(f"Pod {pod}" for pod in pods),
        )


def _own_predecessor(pod: PendingPod, survey: ClusterSurvey) -> str:
    """A sentence on a pod of the same Deployment that holds GPUs until this one is ready."""
    if new := _OF_A_DEPLOYMENT.fullmatch(pod.name):
        for other in survey.snapshot.placed:
            old = other.namespace == pod.namespace and _OF_A_DEPLOYMENT.fullmatch(other.name)
            if old and old[1] == new[1] and old[2] != new[2] and other.asks and not other.is_over:
                return f" A rolling update keeps {other} until its successor is ready, so each waits for the other."
    return ""


def _only_broken_nodes(demand: _Demand, survey: ClusterSurvey, faults: Mapping[str, Cause]) -> _Reason | None:
    codes = set()
    for context in survey.contexts if faults and not demand.obstacle else ():
        if context.has_gpus and selects(demand.placement, context.node.labels, context.node.name):
            if context.node.name not in faults:
                return None
            codes.add(str(faults[context.node.name].code))
    text = f"every GPU node that it selects is broken, as {some(sorted(codes), 3)} says."
    return _Reason(text, "it starts by itself once that is mended") if codes else None


def _demand(pod: PendingPod, claims: Mapping[tuple[str, str], Claim], survey: ClusterSurvey) -> _Demand | None:
    """What the pod needs, or None when nothing suggests that its claims are for NVIDIA's GPUs."""
    own = [claims[pod.namespace, name] for name in pod.claims if (pod.namespace, name) in claims]
    has_driver = bool(survey.daemonsets(Component.DRA_DRIVER) or survey.dra_devices)
    lack = _lacking_claim(pod, own, survey)
    if not (pod.wants or any(claim.gpus for claim in own) or (lack and has_driver)):
        return None
    open_claims = [claim for claim in own if claim.gpus and claim.allocated_on is None]
    if open_claims and not has_driver and survey.knows("daemonsets"):
        lack = "it claims GPUs through DRA, and the cluster has no NVIDIA DRA driver."
    elif open_claims and not (has_driver and survey.knows("resourceslices")):
        lack = "it claims GPUs through DRA, and the ResourceSlices could not be read."
    return _Demand(
        pod.placement,
        dict(Counter(pod.wants) + Counter({DRA_GPUS: sum(claim.gpus for claim in open_claims)})),
        obstacle=lack,
        is_choosy=any(claim.is_choosy for claim in open_claims),
        tied_to={claim.name: claim.allocated_on for claim in own if claim.allocated_on},
    )


def _lacking_claim(pod: PendingPod, found: Sequence[Claim], survey: ClusterSurvey) -> str:
    if pod.unused_templates:
        return f"no claim was made from the ResourceClaimTemplate {pod.unused_templates[0]}. Is it in that namespace?"
    absent = sorted(set(pod.claims) - {claim.name for claim in found})
    if absent and survey.knows("resourceclaims"):
        return f"its ResourceClaim {absent[0]} does not exist."
    return "its ResourceClaims could not be read." if absent and not pod.wants else ""


def _why(pod: PendingPod, demand: _Demand, survey: ClusterSurvey) -> _Reason:
    if demand.obstacle:
        return _Reason(demand.obstacle)
    if not survey.knows("nodes"):
        return _Reason("the nodes could not be read.")
    with_gpus = [context.node for context in survey.contexts if context.has_gpus]
    if not with_gpus:
        return _Reason("the cluster has no GPU node.", "add a GPU pool, or let an autoscaler grow one")
    nodes = [node for node in with_gpus if selects(demand.placement, node.labels, node.name)]
    if not nodes:
        ways = (way for node in with_gpus for way in unmet_requirements(demand.placement, node.labels, node.name))
        nearest = requirements_text(min(ways, key=len, default=[]))
        text = f"its nodeSelector or affinity matches no GPU node. The nearest lacks {nearest}."
        return _Reason(text, "correct that in its spec, or give the pool that label")
    for claim, terms in demand.tied_to.items():
        nodes = [node for node in nodes if any(term_matches(term, node.labels, node.name) for term in terms)]
        if not nodes:
            return _Reason(f"its ResourceClaim {claim} is already allocated, on a node that the pod cannot use.")
    offers = [Counter({**node.allocatable, DRA_GPUS: survey.dra_devices.get(node.name, 0)}) for node in nodes]
    for resource, amount in demand.wants.items():
        if (most := max(offer[resource] for offer in offers)) < amount:
            text = f"it asks for {amount} {resource}, and no node that it selects has more than {most}."
            if others := sorted({name for offer in offers for name in +offer} - {resource}):
                step = "ask for a resource that the nodes offer; under the MIG strategy mixed, each profile has its own"
                return _Reason(f"{text} They offer {some(others)}.", step)
            return _Reason(text, "ask for fewer, since one pod's GPUs all come from one node")
    large_enough = [node for node, offer in zip(nodes, offers, strict=True) if offer >= Counter(demand.wants)]
    return (
        _kept_off(large_enough, demand)
        or _beside_free_gpus(pod, large_enough, demand, survey)
        or _busy(pod, large_enough, demand, survey)
    )


def _kept_off(nodes: Sequence[Node], demand: _Demand) -> _Reason | None:
    tolerations = demand.placement.get("tolerations") or ()
    blocking = ([taint for taint in node.taints if taint.blocks_scheduling] for node in nodes)
    barriers = (untolerated(taints, tolerations) for taints in blocking)
    taints = min(barriers, key=lambda found: (any(map(is_ephemeral, found)), len(found)), default=[])
    if any(map(is_ephemeral, taints)):
        return _Reason("the nodes that would fit are out of service.")
    return _Reason(f"it {does_not_tolerate(taints)}", "add those tolerations to its spec") if taints else None


def _beside_free_gpus(pod: PendingPod, nodes: Sequence[Node], demand: _Demand, survey: ClusterSurvey) -> _Reason | None:
    """What else the scheduler misses, where GPUs are known to be free."""
    wanted = sum(demand.wants.values())
    if not survey.snapshot.has_workloads or not any(survey.free_gpus(node) >= wanted for node in nodes):
        return None
    lead = "the nodes that would fit have free GPUs, and most likely"
    if other := next((each for words, each in _OTHER_CONSTRAINTS.items() if words in pod.scheduler_says), None):
        return _Reason(f"{lead} {other.text}.", other.step)
    if lacking := _LACKING.findall(pod.scheduler_says):
        step = "lower its requests to what a GPU node has left beside its DaemonSets, or use larger nodes"
        return _Reason(f"{lead} too little {' or '.join(lacking)}.", step)
    return None


def _busy(pod: PendingPod, nodes: Sequence[Node], demand: _Demand, survey: ClusterSurvey) -> _Reason:
    other = "fail another of its constraints"
    if demand.is_choosy:
        other = "no device meets the class, selectors and constraints of its claim"
    text = f"the nodes that would fit are busy, or {other}."
    if not (holders := _holders(nodes, survey)):
        return _Reason(text)
    if predecessor := _own_predecessor(pod, survey):
        step = "give its Deployment the strategy Recreate, or maxSurge: 0 and maxUnavailable: 1"
        return _Reason(text + holders + predecessor, step)
    return _Reason(text + holders, "wait for those pods, add a node, or share the GPUs with the pool's sharing")


def _holders(nodes: Sequence[Node], survey: ClusterSurvey) -> str:
    """Who holds the GPUs of these nodes, those with most first."""
    pods = [pod for node in nodes for pod in survey.placed(node) if pod.asks and not pod.is_over]
    if not pods:
        return ""
    pods.sort(key=lambda pod: -pod.devices)
    names = some([f"{pod} ({pod.devices})" if pod.devices else str(pod) for pod in pods], 3)
    if not all(pod.devices for pod in pods):
        return f" Their GPUs are held by {names}."
    return f" {sum(pod.devices for pod in pods)} of their {sum(node.gpus for node in nodes)} GPUs are held by {names}."
