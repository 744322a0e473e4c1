"""What else is wrong on a broken node because of its fault. It is listed beneath the finding, and needs no fix."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._core.errors import some
from .._kube.components import Component
from .checks.jobs import failing
from .checks.pending import waiting_for
from .findings import Finding
from .survey import NodeContext


def consequences_of(finding: Finding, broken: Sequence[NodeContext]) -> Iterator[str]:
    """`broken` are the nodes whose first broken link is this finding."""
    if not broken:
        return
    held_up = {
        daemonset.name
        for context in broken
        for component in Component
        for daemonset, pod in context.pods(component)
        if pod.stall and f"DaemonSet {daemonset}" not in finding.cause.objects
    }
    if held_up:
        yield f"The pods of {some(sorted(held_up))} are not ready there."
    if jobs := [
        str(pod)
        for context in broken
        for pod in failing(context)
        if pod.is_for_gpus and f"Pod {pod}" not in finding.cause.objects
    ]:
        yield f"The GPU pod {some(jobs, 3)} does not run there."
    if pending := waiting_for(broken):
        yield f"The GPU pod {some(pending, 3)} is pending."
