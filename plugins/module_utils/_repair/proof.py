"""Tests the mended nodes, and returns those that pass."""

from __future__ import annotations

from collections.abc import Mapping

from .._core.errors import CheckFailedError, GpuReadyError
from .._core.markers import CordonPurpose
from .._kube import gate
from .._kube.drain import is_cordon_ours, uncordon
from .._verify.programs.health import REBOOT, REPLACE
from .._verify.results import FAILED, PASSED, Result, overall
from .mending import CORDONED, GATED, IN_SERVICE, GpusNotBackError, Mending, Workshop
from .replacements import Replacements
from .request import RETURN


def conclude(mending: Mending, results: Mapping[str, Result], shop: Workshop) -> None:
    """Return a node whose checks passed, and leave any other out of service with its error."""
    name = mending.custody.name
    if not shop.request.checks or overall(results.values()) == PASSED:
        _return(mending, shop)
        return
    details = " ".join(f"{check}: {each.detail}" for check, each in results.items() if each.state != PASSED)
    if any(each.state == FAILED and each.blames_node for each in results.values()):
        needs_more = any(fault.action == REPLACE for each in results.values() for fault in each.faults)
        _leave_broken(mending, CheckFailedError, f"Node {name} failed its checks. {details}", shop, needs_more)
    else:
        mending.leave_out(RETURN)
        mending.error = CheckFailedError(
            f"Node {name} stays out of service, as its GPUs are not proven. {details}",
            f"Mend that, or choose other gpu_repair_checks, then run again with {_asking(name, RETURN)}.",
        )


def conclude_without_gpus(mending: Mending, error: GpusNotBackError, shop: Workshop) -> None:
    _leave_broken(mending, GpusNotBackError, error.problem, shop, needs_more=False)


def what_is_left(name: str, awaits: str, has_cloud: bool) -> str:
    """The next step for a node that stays out of service."""
    then_return = f"then run again with {_asking(name, RETURN)}."
    if awaits != REPLACE:
        return f"Node {name} stays out of service. Reboot or mend it, {then_return}"
    how = f"run again with {_asking(name, REPLACE)}." if has_cloud else f"have its hardware replaced, {then_return}"
    return f"Node {name} stays out of service, and only replace is left: {how}"


def _asking(name: str, action: str) -> str:
    return f"-e gpu_repair_nodes={name} -e gpu_repair_action={action}"


def _leave_broken(mending: Mending, kind: type[GpuReadyError], problem: str, shop: Workshop, needs_more: bool) -> None:
    was_rebooted = mending.case.step == REBOOT or mending.case.record.awaits == REPLACE
    awaits = REPLACE if was_rebooted or needs_more else RETURN
    mending.leave_out(awaits)
    mending.error = kind(problem, what_is_left(mending.custody.name, awaits, shop.means.has_cloud))


def _return(mending: Mending, shop: Workshop) -> None:
    custody, kube, run = mending.custody, shop.kube, shop.run
    node = custody.read()
    custody.require_own(node)
    if is_cordon_ours(node.api_object, CordonPurpose.FAILED_GPU_CHECK):
        uncordon(kube, node.api_object, CordonPurpose.FAILED_GPU_CHECK, run)
        run.warn(
            f"Node {node.name} was cordoned for a failed check, and has now passed only "
            f"{', '.join(shop.request.checks) or 'a count of its GPUs'}. If it failed another, such as burn, run that "
            f"with the playbook verify and -e gpu_verify_nodes={node.name}."
        )
    is_proven_for_gate = {"health", "cuda"} <= set(shop.request.checks)
    if node.gate and is_proven_for_gate:
        gate.lift(kube, custody.read().api_object, run, "A repair returned it to service.")
    stays_cordoned = custody.read().is_cordoned_by_another
    custody.end()
    Replacements(kube, run, is_replacing=mending.case.step == REPLACE).drop(node.name)
    mending.state = CORDONED if stays_cordoned else IN_SERVICE
    if stays_cordoned:
        run.warn(f"Node {node.name} is repaired and stays cordoned, as someone else cordoned it.")
    if node.gate and not is_proven_for_gate:
        mending.state = GATED
        run.warn(f"Node {node.name} stays closed by its pool's gate, which only health and cuda together can open.")
