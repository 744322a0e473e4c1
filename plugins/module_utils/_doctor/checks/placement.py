"""Why a DaemonSet has no pod on a node: selector, taints, admission."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence

from ..._core.inputs import Json
from ..._core.labels import in_domain
from ..._core.taints import Taint, missing_tolerations, untolerated
from ..._kube.node_taints import is_ephemeral
from ..._kube.nodes import Node
from ..._kube.placement import daemon_tolerations, requirement_text, unmet_requirements
from ..._model.gate import GATE_TAINT
from ..._model.platforms import GPU_PRESENT_LABEL, NFD_DOMAIN, is_platform_key
from ..advice import edit, is_free_label, on_daemonset, tolerate
from ..codes import NEEDS_A_PERSON, WHILE_A_DRIVER_BUILDS, Code
from ..findings import A_NODE, ALL_NODES, Cause, Fix, kubectl
from ..snapshot import DaemonSet, Event
from ..survey import ClusterSurvey, NodeContext

# A controller retries ever more slowly, so an older refusal may have been mended since.
_FRESH_EVENT_SECONDS = 120


def blocking_taints(daemonset: DaemonSet, taints: Sequence[Taint]) -> list[Taint]:
    blocking = [taint for taint in taints if taint.blocks_scheduling]
    return sorted(untolerated(blocking, daemon_tolerations(daemonset.placement))) if blocking else []


def untolerated_taint(daemonset: DaemonSet, context: NodeContext) -> Cause | None:
    taints = blocking_taints(daemonset, context.node.taints)
    objects = (f"DaemonSet {daemonset}",)
    # The gate waits for the stack, so its taint does not pass.
    if lasting := [taint for taint in taints if not is_ephemeral(taint) or taint == GATE_TAINT]:
        text = f"DaemonSet {daemonset} {does_not_tolerate(lasting)}"
        if not all(_is_stray(taint, context) for taint in lasting):
            return Cause.of(Code.UNTOLERATED_TAINT, text, tolerate(daemonset, lasting, context.survey), objects=objects)
        note = "unless someone set it to keep pods away; if it is to stay, add it to the pool's taints"
        fix = kubectl("taint", "node", ALL_NODES, *(f"{each.key}:{each.effect}-" for each in lasting), note=note)
        return Cause.of(Code.UNTOLERATED_TAINT, f"{text} Its pool has no such taint.", fix, objects=objects)
    if taints:
        fix = kubectl("describe", "node", A_NODE, note="see who set the taint, and why; do not tolerate it")
        text = f"The taint {taints[0].key} marks a passing state, and keeps DaemonSet {daemonset} away until it goes."
        return Cause.of(Code.NODE_HELD, text, fix, objects=objects)
    return None


def _is_stray(taint: Taint, context: NodeContext) -> bool:
    """Whether someone put the taint on this node alone. On a cordoned node it may be part of the reason."""
    if context.node.cordoned or is_platform_key(taint.key) or any(taint in pool.taints for pool in context.pools):
        return False
    return context.survey.is_rare_in_pool(taint, context.node)


def does_not_tolerate(taints: Sequence[Taint]) -> str:
    entries = json.dumps(missing_tolerations(taints, ()))
    return f"does not tolerate the taint {', '.join(map(str, taints))}. It needs the tolerations {entries}."


def is_hardware_label(key: str) -> bool:
    """Whether Node Feature Discovery or the GPU Operator sets this label, where they run."""
    return in_domain(key, NFD_DOMAIN) or in_domain(key, "nvidia.com")


def nearest_miss(
    daemonsets: Sequence[DaemonSet], labels: Mapping[str, str], node_name: str = ""
) -> tuple[DaemonSet, list[Json]]:
    """The DaemonSet that comes closest to selecting a node, and what the node lacks for it."""
    ways = [(each, unmet) for each in daemonsets for unmet in unmet_requirements(each.placement, labels, node_name)]

    def distance(way: tuple[DaemonSet, list[Json]]) -> tuple[int, bool]:
        # Of equal ways, take the one whose label is meant to be set by hand.
        return len(way[1]), all(each["key"] != GPU_PRESENT_LABEL for each in way[1])

    return min(ways, key=distance, default=(daemonsets[0], []))


def requirements_text(unmet: Sequence[Json]) -> str:
    return " and ".join(map(requirement_text, unmet)) or "a node affinity that no node can meet"


def selector_mismatch(daemonsets: Sequence[DaemonSet], node: Node, survey: ClusterSurvey) -> Cause:
    daemonset, unmet = nearest_miss(daemonsets, node.labels, node.name)
    absent = bool(unmet) and all(each["key"] not in node.labels and each["key"] != "metadata.name" for each in unmet)
    if absent and all(each["operator"] in ("In", "Exists") and is_free_label(each["key"], survey) for each in unmet):
        pairs = (f"{each['key']}={(each.get('values') or ['true'])[0]}" for each in unmet)
        fix = kubectl("label", "node", ALL_NODES, *pairs, note="and add it to the pool's labels, for future nodes")
    else:
        fix = edit(daemonset, survey, "widen its nodeSelector or affinity")
    # The GPU Operator takes its pods off a node in this way while it changes the driver or the MIG layout.
    paused = any("paused-for-" in node.labels.get(each["key"], "") for each in unmet)
    may_come = survey.labels_itself and absent and all(is_hardware_label(each["key"]) for each in unmet)
    if may_come or paused:
        keys = ",".join(each["key"] for each in unmet)
        note = "Node Feature Discovery or the GPU Operator sets these; if this lasts, read their logs"
        fix = kubectl("get", "node", ALL_NODES, "-L", keys, note=note)
    return Cause.of(
        Code.SELECTOR_MISMATCH,
        f"No device plugin selects these labels. DaemonSet {daemonset} asks for {requirements_text(unmet)}.",
        fix,
        objects=(f"DaemonSet {daemonset}",),
        grace_seconds=WHILE_A_DRIVER_BUILDS if may_come or paused else NEEDS_A_PERSON,
    )


def refused_pod(daemonset: DaemonSet, survey: ClusterSurvey) -> Cause | None:
    event = survey.latest_event("FailedCreate", "DaemonSet", daemonset.namespace, daemonset.name)
    if event is None or (event.uid and daemonset.uid and event.uid != daemonset.uid):
        return None
    return refusal(event, survey)


def refusal(event: Event, survey: ClusterSurvey) -> Cause:
    namespace, subject = event.namespace, f"{event.kind} {event.namespace}/{event.name}"
    code, by = Code.ADMISSION_REFUSED, "Admission"
    fix = kubectl("-n", namespace, "describe", event.kind.lower(), event.name, note="exempt it from the named policy")
    if "violates PodSecurity" in event.message:
        code, by = Code.POD_SECURITY_REFUSED, "Pod Security"
        label = "pod-security.kubernetes.io/enforce=privileged"
        fix = kubectl(
            "label",
            "--overwrite",
            "namespace",
            namespace,
            label,
            note="the GPU stack needs host access, and every other pod there may then have it too",
        )
    elif "insufficient quota to match these scopes" in event.message:
        code, by = Code.QUOTA_REFUSED, "The lack of a quota for critical pods"
        classes = ["system-node-critical", "system-cluster-critical"]
        scope = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": classes}]}
        spec = {"hard": {"pods": str(max(1000, 20 * len(survey.nodes)))}, "scopeSelector": scope}
        quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "gpu-critical-pods"}, "spec": spec}
        fix = Fix(("kubectl", "-n", namespace, "apply", "-f", "-"), "admits critical pods", stdin=json.dumps(quota))
    elif found := re.search(r"(?:exceeded|failed) quota: ([a-z0-9][-a-z0-9.]*)", event.message):
        code, by = Code.QUOTA_REFUSED, f"ResourceQuota {found[1]}"
        fix = kubectl("-n", namespace, "edit", "resourcequota", found[1], note="make room for a pod on each GPU node")
    elif found := re.search(r'RuntimeClass "([^"]+)" not found', event.message):
        code, by = Code.RUNTIME_CLASS_MISSING, f"The lack of RuntimeClass {found[1]}"
        runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": found[1]}}
        note = "the nodes' container runtime must have this handler"
        fix = Fix(("kubectl", "apply", "-f", "-"), note, stdin=json.dumps({**runtime, "handler": found[1]}))
    is_fresh = (survey.snapshot.taken or 0) - event.seen < _FRESH_EVENT_SECONDS
    grace_seconds = NEEDS_A_PERSON if is_fresh else None
    return Cause.of(
        code, f"{by} blocks the pods of {subject}.", fix, event.message, (subject,), grace_seconds=grace_seconds
    )


def no_pod(daemonset: DaemonSet, context: NodeContext) -> Cause | None:
    """Why a DaemonSet that selects the node has no pod there.

    None: its pods could not be read, and nothing speaks against one.
    """
    node, survey = context.node, context.survey
    if cause := untolerated_taint(daemonset, context):
        return cause
    if not survey.knows_pods_of(daemonset) and daemonset.ready_pods != 0 and node.gpus:
        return None
    if cause := refused_pod(daemonset, survey):
        return cause
    if not survey.knows_pods_of(daemonset) and daemonset.ready_pods != 0:
        return None
    fix = on_daemonset("describe", daemonset, note="read its events if this lasts")
    text = f"DaemonSet {daemonset} has no ready pod here yet."
    return Cause.of(Code.POD_MISSING, text, fix, objects=(f"DaemonSet {daemonset}",))
