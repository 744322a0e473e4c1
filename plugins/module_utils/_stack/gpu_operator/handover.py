"""The driver's move from the ClusterPolicy to an NVIDIADriver.

The operator leaves the old pods without a DaemonSet, and upgrades their nodes only if it looks at them after that.
Otherwise it does so at some later event, and evicts jobs when no run is under way. So the run asks for the upgrade.
"""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.errors import InputError
from ..._core.inputs import Json
from ..._kube.components import Component
from ..._kube.driver_upgrade import DONE, REQUIRED, UPGRADE_STATE_LABEL, WAS_CORDONED_ANNOTATION
from ..._kube.objects import PATCH, POD, Reader, Step
from ..._kube.placement import selector_text
from ..facts import Facts, StackNode
from .changes import UPGRADE_POLICY
from .merge import lookup
from .node_owners import node_patch
from .upgrade import drivers_with_settings

POLICY_DRIVER = "nvidia-driver-daemonset"  # a precompiled one has its kernel after this
DRIVER_PODS = {"app.kubernetes.io/component": "nvidia-driver"}  # an NVIDIADriver's pods have no other label in common
_AS_OBJECTS = "driver.nvidiaDriverCRD.enabled"


def orphaned_drivers(namespace: str, cluster: Reader) -> list[Json]:
    pods = cluster.items(POD.collection(namespace), labelSelector=selector_text(DRIVER_PODS))
    return [pod for pod in pods if not pod["metadata"].get("ownerReferences")]


def handed_over(facts: Facts, values: Json | None, cluster: Reader) -> list[StackNode]:
    """The nodes whose driver is to move, now or since an interrupted run, and whose upgrade has not begun."""
    release = facts.release
    if not (release and lookup(values, _AS_OBJECTS)) or _upgrades_by_hand(values):
        return []
    idle = [node for node in facts.nodes if facts.operator_runs(Component.DRIVER, node) and _is_idle(node)]
    if _policy_has_driver(facts):
        return idle
    if not any(lookup(each, "status.numberUnavailable") for each, _ in drivers_with_settings(facts)):
        return []
    left = {pod["spec"].get("nodeName") for pod in orphaned_drivers(release.namespace, cluster)}
    return [node for node in idle if node.name in left]


def refusals(facts: Facts, values: Json) -> Iterator[InputError]:
    if lookup(values, _AS_OBJECTS) and _upgrades_by_hand(values) and _policy_has_driver(facts):
        yield InputError(
            f"{UPGRADE_POLICY}.autoUpgrade is false, so the operator would not move the running drivers to an "
            "NVIDIADriver, and leave them without a DaemonSet.",
            f"Set it to true for this run, or keep the drivers as they are with {_AS_OBJECTS}: false.",
        )


def _upgrades_by_hand(values: Json | None) -> bool:
    return lookup(values, f"{UPGRADE_POLICY}.autoUpgrade") is False


def _policy_has_driver(facts: Facts) -> bool:
    return any(each["metadata"]["name"].startswith(POLICY_DRIVER) for each, _ in drivers_with_settings(facts))


def upgrade_requests(nodes: list[StackNode]) -> Iterator[Step]:
    for node in filter(_is_idle, nodes):
        notes = {WAS_CORDONED_ANNOTATION: "true"} if node.cordoned else {}
        yield node_patch(node, {UPGRADE_STATE_LABEL: REQUIRED}, notes)


def _is_idle(node: StackNode) -> bool:
    return node.labels.get(UPGRADE_STATE_LABEL, DONE) == DONE


def is_upgrade_request(step: Json) -> bool:
    return bool(
        step["action"] == PATCH and step["definition"]["metadata"].get("labels") == {UPGRADE_STATE_LABEL: REQUIRED}
    )
