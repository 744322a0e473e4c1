"""Cordons the nodes that are to blame for a failed check, up to a cap for each pool."""

from __future__ import annotations

from collections.abc import Mapping

from .._core.errors import some
from .._core.markers import CordonPurpose
from .._core.run import Run
from .._doctor.allowance import Allowance
from .._doctor.checks.node import takes_pods
from .._doctor.diagnosis import Diagnosis
from .._kube.client import KubeClient
from .._kube.drain import NODES, cordon
from .results import FAILED, Result

_LEAST_DEFAULT_CAP = 5


def cordon_failed(
    kube: KubeClient, diagnosis: Diagnosis, results: Mapping[str, Mapping[str, Result]], cap: Allowance | None, run: Run
) -> tuple[list[str], list[str]]:
    """The failed nodes that are now cordoned, and what the user must be told of that."""
    blamed = {name for name, own in results.items() if any(r.state == FAILED and r.blames_node for r in own.values())}
    cordoned, notes = [], []
    for pool, verdicts in diagnosis.by_pool.items():
        nodes = [verdict.context.node for verdict in verdicts]
        most = cap.of(len(nodes)) if cap else max(_LEAST_DEFAULT_CAP, len(nodes) // 3)
        room = max(0, most - sum(node.cordoned_for == CordonPurpose.FAILED_GPU_CHECK for node in nodes))
        due = [node.name for node in nodes if node.name in blamed and not node.cordoned]
        cordoned += [node.name for node in nodes if node.name in blamed and node.cordoned]
        blamed -= {node.name for node in nodes}  # a node may be in several pools
        for name in due[:room]:
            if live := kube.get(f"{NODES}/{name}"):
                cordon(kube, live, CordonPurpose.FAILED_GPU_CHECK, run)
                cordoned.append(name)
        if spared := due[room:]:
            notes.append(
                f"{some(spared)} failed and can still take jobs: at most {most} nodes of pool '{pool}' may be cordoned "
                "for a failed check. Look for a cause that they share, or raise cordon_max."
            )
        in_service = {node.name for node in nodes if takes_pods(node)}
        if in_service and in_service <= set(cordoned):
            notes.append(f"With the cordon of {some(sorted(in_service))}, pool '{pool}' has no node left for jobs.")
    return [name for name in results if name in cordoned], notes
