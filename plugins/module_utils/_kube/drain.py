"""Cordons and drains nodes within their pods' disruption budgets."""

from __future__ import annotations

from collections.abc import Callable, Collection

from .._core.errors import (
    ConflictError,
    ForbiddenError,
    GpuReadyError,
    NotFoundError,
    ThrottledError,
    TransientError,
    some,
)
from .._core.inputs import Json
from .._core.markers import CORDON_ANNOTATION, FIELD_MANAGER
from .._core.operations import Operation, until
from .._core.run import Run
from .client import KubeClient
from .components import qualified_name
from .pods import is_tied_to_node

NODES = "/api/v1/nodes"
UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
# Above this, one list of the cluster's pods is cheaper than one for each node.
_MOST_NODES_ASKED_SINGLY = 50


def cordon(kube: KubeClient, node: Json, purpose: str, run: Run) -> None:
    """Cordon a node, and record the purpose on it.

    A node that is already cordoned is left unmarked, so that its cordon is never taken for ours.
    """

    def patch(live: Json) -> Json | None:
        if live.get("spec", {}).get("unschedulable"):
            return None
        return {"metadata": {"annotations": {CORDON_ANNOTATION: purpose}}, "spec": {"unschedulable": True}}

    if patch(node):
        with run.writing(f"cordoned node {qualified_name(node)}"):
            kube.edit(f"{NODES}/{qualified_name(node)}", node, patch)


def uncordon(kube: KubeClient, node: Json, purpose: str, run: Run) -> None:
    """Lift only a cordon that we made for this purpose."""

    def patch(live: Json) -> Json | None:
        if (live["metadata"].get("annotations") or {}).get(CORDON_ANNOTATION) != purpose:
            return None
        return {"metadata": {"annotations": {CORDON_ANNOTATION: None}}, "spec": {"unschedulable": None}}

    if patch(node):
        with run.writing(f"uncordoned node {qualified_name(node)}"):
            kube.edit(f"{NODES}/{qualified_name(node)}", node, patch)


def is_cordon_ours(node: Json, purpose: str) -> bool:
    """Whether we cordoned a node for this purpose. The writer counts too, as our mark outlives an uncordon."""
    metadata = node["metadata"]
    writers = {
        entry.get("manager")
        for entry in metadata.get("managedFields") or ()
        if "f:unschedulable" in entry.get("fieldsV1", {}).get("f:spec", {})
    }
    return (metadata.get("annotations") or {}).get(CORDON_ANNOTATION) == purpose and writers <= {FIELD_MANAGER}


def may_cordon(kube: KubeClient, node_name: str) -> bool:
    """Whether this identity may cordon a node. The server tries it and stores nothing."""
    try:
        kube.patch(f"{NODES}/{node_name}", {"spec": {"unschedulable": True}}, dryRun="All")
    except GpuReadyError:
        return False
    return True


def pods_on(
    kube: KubeClient, node_names: Collection[str] | None, wanted: Callable[[Json], bool] = lambda pod: True
) -> list[Json]:
    """The wanted pods that have not finished, on these nodes or with None on any."""
    if node_names is not None and len(node_names) <= _MOST_NODES_ASKED_SINGLY:
        selectors = (f"spec.nodeName={name},{UNFINISHED}" for name in node_names)
        return [pod for each in selectors for pod in kube.items("/api/v1/pods", fieldSelector=each) if wanted(pod)]
    names = None if node_names is None else set(node_names)

    def keep(pod: Json) -> Json | None:
        node = pod["spec"].get("nodeName")
        pod["metadata"].pop("managedFields", None)  # half of a pod's size
        return pod if node and (names is None or node in names) and wanted(pod) else None

    return kube.collect("/api/v1/pods", keep, fieldSelector=UNFINISHED)[0]


def drain(kube: KubeClient, purpose: str, run: Run, **node_query: str) -> Operation:
    """Empty the nodes that a query finds. It is asked again each round, as an autoscaler may add one."""

    def pending() -> str | None:
        nodes = kube.items(NODES, **node_query)
        for node in nodes:
            cordon(kube, node, purpose, run)
        # A DaemonSet's pod would come straight back, and a static pod cannot be evicted.
        pods = pods_on(kube, [qualified_name(node) for node in nodes], lambda pod: not is_tied_to_node(pod))
        return evict_all(kube, pods, run)

    return until(pending)


def evict_all(kube: KubeClient, pods: list[Json], run: Run) -> str | None:
    """One round of a drain. The result says what is left to wait for."""
    if refusals := [refusal for pod in pods if (refusal := _evict(kube, pod, run))]:
        return f"draining, held up by {some(refusals)}"
    return f"draining, waiting for {some([qualified_name(pod) for pod in pods])} to stop" if pods else None


def refused_evictions(kube: KubeClient, pods: list[Json]) -> list[str]:
    """Why some of these pods could not be evicted now. The server tries each alone, and stores nothing."""
    return [refusal for pod in pods if (refusal := _evict(kube, pod, Run(), dryRun="All"))]


def _evict(kube: KubeClient, pod: Json, run: Run, **query: str) -> str | None:
    """Ask once for a pod's eviction. The result says why it may not go yet."""
    metadata = pod["metadata"]
    if metadata.get("deletionTimestamp"):
        return None
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": metadata["name"], "namespace": metadata["namespace"]},
        # A StatefulSet's pod comes back under the same name, perhaps already on another node.
        "deleteOptions": {"preconditions": {"uid": metadata["uid"]}},
    }
    try:
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}/eviction"
        kube.once("POST", path, eviction, query)
    except (NotFoundError, ConflictError):
        return None
    except ForbiddenError as error:
        # A namespace that is being deleted takes no evictions, and removes its pods itself.
        if "is being terminated" not in error.provider_message:
            raise
        return None
    except TransientError as error:
        causes = error.details.get("causes") if isinstance(error, ThrottledError) else None
        return f"pod {qualified_name(pod)} ({causes[0]['message'] if causes else error.problem})"
    run.journal.append(f"evicted pod {qualified_name(pod)}")
    return None
