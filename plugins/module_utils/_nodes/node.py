"""Empties one node for work on its host, and brings it back."""

from __future__ import annotations

from collections import Counter

from .._core.consent import Consent
from .._core.errors import ConflictError, some
from .._core.inputs import Json
from .._core.operations import Operation, until
from .._core.run import Run
from .._core.taints import missing_tolerations
from .._harm.idle import IdleNodes
from .._harm.judge import Judge, refusal
from .._harm.model import Disruption, Harm, every_pod
from .._kube.client import KubeClient
from .._kube.components import Component, qualified_name
from .._kube.drain import evict_all, pods_on, refused_evictions
from .._kube.maintenance import REPAIR, timestamp
from .._kube.pods import component_of_pod, is_tied_to_node, owner_of, uses_gpus
from .custody import TAINT, Cap, Custody

_NEED_NO_GPU = (None, Component.NODE_FEATURE_DISCOVERY, Component.DRIVER, Component.TOOLKIT, Component.FABRIC)
_STUCK_SECONDS = 120  # after the end of its grace period


class NodeMaintenance:
    """Drains a node and brings it back. Its record stays until the GPUs are back, so a later run can finish."""

    def __init__(self, kube: KubeClient, custody: Custody, run: Run) -> None:
        self._kube = kube
        self._custody = custody
        self._name = custody.name
        self._run = run

    def approve(self, drain: Disruption, consent: Consent) -> None:
        """Refuse a drain that lacks consent, unless the node is idle. It writes nothing."""
        if not consent.covers(drain.pools):
            IdleNodes(lambda: self._kube, consent, self._run).approve([self.harm_of(drain)])

    def harm_of(self, drain: Disruption) -> Harm:
        return Judge(lambda: self._kube).assess(drain)

    def close(self, drain: Disruption, consent: Consent, cap: Cap | None, gpus: int = 0) -> None:
        """Close the node. That is undone if, without consent, it turns out not to be idle."""
        was_out = self._custody.read().is_in_maintenance
        pods = pods_on(self._kube, [self._name])
        refused_evictions(self._kube, _evictable(pods))  # a missing right shows before the cordon
        self._custody.take(close=True, gpus=max(gpus, int(_has_plugin(pods))), cap=cap)
        if not (consent.covers(drain.pools) or (harm := self.harm_of(drain)).is_idle):
            if not was_out:
                self._custody.end()
            raise refusal(consent, [harm])

    def evict(self) -> Operation:
        yield from until(self._obstacle)
        yield from until(lambda: evict_all(self._kube, _evictable(self._pods()), self._run))

    def empty(self) -> Operation:
        yield from self.evict()
        # Only now: a job cannot outlive the MPS daemon, and the exporter should watch it to the end.
        stops_plugin = _has_plugin([pod for pod in self._pods() if _must_stop(pod)])
        # In one wait, since a DaemonSet's controller that has yet to see the taint makes its pod again.
        yield from until(lambda: self._stop_gpu_pods() or (self._stale_gpus() if stops_plugin else None))

    def _pods(self) -> list[Json]:
        """The node's pods, for as long as it is closed and this holder's."""
        node = self._custody.read()
        self._custody.require_own(node)
        if not (node.cordoned and node.has_maintenance_taint):
            lifted = f"its taint {TAINT.key}" if node.cordoned else "its cordon"
            raise ConflictError(
                f"Node {self._name} is no longer closed, as someone has lifted {lifted}.",
                "Find out why, then run again to drain it anew.",
            )
        return pods_on(self._kube, [self._name], lambda pod: not self._is_given_up(pod))

    def _is_given_up(self, pod: Json) -> bool:
        """On a dead kubelet or a hung GPU, an evicted pod ends only with the repair that waits for it."""
        due = pod["metadata"].get("deletionTimestamp")
        overdue = timestamp(self._custody.now() - _STUCK_SECONDS)
        return bool(self._custody.claim.purpose == REPAIR and due and due < overdue)

    def require_empty(self) -> None:
        if pods := _evictable(self._pods()):
            raise ConflictError(
                f"Node {self._name} was drained, and now has {some([qualified_name(pod) for pod in pods])}.",
                "Find out what puts pods on a cordoned node, then run again to drain it anew.",
            )

    def _obstacle(self) -> str | None:
        """Why not every pod could go. None goes before then, so that no job is lost to a drain that cannot end."""
        pods = _evictable(self._pods())
        refusals = refused_evictions(self._kube, pods) or (self._overdrawn_budgets() if len(pods) > 1 else [])
        return f"waiting to evict all pods together, held up by {some(refusals)}" if refusals else None

    def _overdrawn_budgets(self) -> list[str]:
        """The budgets that let each pod go alone and never all, as nothing would replace those that went."""
        harm = Judge(lambda: self._kube).assess(Disruption(what="", pools=(), nodes=[self._name], stops=every_pod))
        lost = Counter(each for pod in (*harm.jobs, *harm.others) if not pod.owner for each in pod.budgets or ())
        return [
            f"budget {budget.name} (it allows {budget.allows} of {count} pods that nothing restarts)"
            for budget, count in lost.items()
            if 0 < budget.allows < count
        ]

    def _stop_gpu_pods(self) -> str | None:
        pods = [pod for pod in self._pods() if _must_stop(pod)]
        for pod in pods:
            metadata = pod["metadata"]
            if not metadata.get("deletionTimestamp"):
                with self._run.writing(f"stopped pod {qualified_name(pod)}"):
                    self._kube.delete(f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}")
        return f"waiting for {some([qualified_name(pod) for pod in pods])} to stop" if pods else None

    def _stale_gpus(self) -> str | None:
        """Say so while the node still counts GPUs, since that count would pass for the new driver's."""
        return "waiting for the kubelet to withdraw the GPUs" if self._custody.read().gpus else None

    def await_gpus(self, at_least: int, boot_id: str | None) -> Operation:
        """Let the GPU DaemonSets back, and wait for the node. It stays cordoned."""
        custody = self._custody
        expected = max(at_least, custody.read().record.gpus or 0)
        custody.lift_taint()
        yield from until(lambda: self._unfit(expected, boot_id))

    def _unfit(self, expected: int, boot_id: str | None) -> str | None:
        node = self._custody.read()
        if not node.ready or (boot_id and node.boot_id not in ("", boot_id)):
            return "waiting for the node to be Ready"
        return f"waiting for its GPUs: {node.gpus} of {expected} are allocatable" if node.gpus < expected else None


def _evictable(pods: list[Json]) -> list[Json]:
    return [pod for pod in pods if not is_tied_to_node(pod)]


def _has_plugin(pods: list[Json]) -> bool:
    return any(component_of_pod(pod) is Component.DEVICE_PLUGIN for pod in pods)


def _must_stop(pod: Json) -> bool:
    """Whether this is a DaemonSet's pod that keeps the driver open. A drain leaves those.

    One that tolerates every taint would come straight back, so it stays. If it holds the driver, the host is rebooted.
    """
    is_daemon = owner_of(pod["metadata"], "DaemonSet") is not None
    stays_away = bool(missing_tolerations([TAINT], pod["spec"].get("tolerations") or []))
    return is_daemon and stays_away and (component_of_pod(pod) not in _NEED_NO_GPU or uses_gpus(pod))
