"""A diagnosis as the module returns it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from .._core.errors import some
from .._core.gpu_models import model_name
from .._core.inputs import Json
from .._core.memory import collector_paused
from .._kube.components import Component
from .._model.counts import MIG_SLICE, SHARE, Devices, cards_in, in_all, of_model
from .._model.platforms import gpu_model_of
from .._model.sharing import devices_per_node
from .._model.view import PoolView
from .checks.counts import expected_gpus
from .checks.pools import fewest_nodes
from .codes import Code
from .devices import part_of
from .diagnosis import Diagnosis, Verdict

_NO_CLUSTER = "(hosts in no cluster)"
_HEADINGS = ("pool", "nodes", "allocatable GPUs", "driver from", "schedulable")


@collector_paused()
def report(diagnosis: Diagnosis, drivers: Mapping[str, str]) -> Json:
    views = {pool.name: pool for pool in diagnosis.survey.pools}
    names = list(views) or sorted(diagnosis.by_pool)
    # An error that names no pool is about them all.
    failing = {name for error in diagnosis.errors for name in error.pools or names}
    pools = [
        {**_pool(name, views.get(name), diagnosis, drivers.get(name)), "ready": name not in failing} for name in names
    ]
    expected = [pool["expected_gpus"] for pool in pools]
    # A node that is in several pools counts once.
    twice = sum(_expected_of(each) * (len(each.pools) - 1) for each in diagnosis.verdicts if len(each.pools) > 1)
    return {
        "ready": diagnosis.ready,
        "gpus": sum(verdict.gpus for verdict in diagnosis.verdicts),
        "schedulable_gpus": sum(verdict.schedulable_gpus for verdict in diagnosis.verdicts),
        "expected_gpus": None if None in expected else sum(expected) - twice,
        "findings": [finding.to_result() for finding in diagnosis.findings],
        "pools": pools,
        "table": aligned([_HEADINGS, *(_row(pool, views.get(pool["name"]), diagnosis) for pool in pools)]),
    }


def node_states(diagnosis: Diagnosis) -> list[Json]:
    """Each judged node, with the gravest finding that names it."""
    gravest = {name: finding.cause for finding in reversed(diagnosis.findings) for name in finding.nodes}
    states = []
    subjects = [(each.context.node.name, each.pools[0], each.gpus) for each in diagnosis.verdicts]
    subjects += [(each.name, _NO_CLUSTER, 0) for each in diagnosis.survey.hosts_without_node]
    for name, pool, gpus in subjects:
        cause = gravest.get(name)
        state = "ready" if cause is None else "error" if cause.is_error else "warning"
        code = str(cause.code) if cause else None
        states.append({"name": name, "pool": pool, "state": state, "gpus": gpus, "code": code})
    return states


def summary(diagnosis: Diagnosis) -> str:
    if (hosts := diagnosis.survey.hosts_without_node) and not diagnosis.survey.nodes:
        broken = {name for error in diagnosis.errors for name in error.nodes}
        return f"{len(hosts) - len(broken)} of {len(hosts)} hosts without an error"
    good = sum(verdict.fault is None for verdict in diagnosis.verdicts)
    offered = _devices(diagnosis.verdicts)
    schedulable = _devices(verdict for verdict in diagnosis.verdicts if verdict.schedulable_gpus)
    held = ""
    if len(schedulable) < len(offered):
        is_split = any(each.part for each in offered)
        held = f", {in_all(schedulable) if is_split else f'{cards_in(schedulable)} of them'} schedulable"
    mistaken = {name for each in diagnosis.findings if each.cause.code is Code.WRONG_GPU_MODEL for name in each.pools}
    wrong = f", but the wrong GPU model in pool {some(sorted(mistaken), 3)}" if mistaken else ""
    return f"{good} of {len(diagnosis.verdicts)} nodes ready, {in_all(offered)} allocatable{held}{wrong}"


def _devices(verdicts: Iterable[Verdict]) -> list[Devices]:
    return [devices for verdict in verdicts for devices in verdict.devices]


def _pool(name: str, view: PoolView | None, diagnosis: Diagnosis, stated_driver: str | None) -> Json:
    verdicts = diagnosis.by_pool[name]
    model = driver = None
    expected: int | None = 0
    if view is None or name in diagnosis.survey.gpu_pools:
        model, driver = _model(view, verdicts), stated_driver or _driver(view, verdicts)
        expected = _expected(view, verdicts)
    elif view.has_gpus is None and not verdicts:
        model, driver = "unknown", stated_driver or "unknown"
        expected = _expected(view, verdicts)
    devices = _devices(verdicts)
    return {
        "name": name,
        "nodes": len(verdicts),
        "gpu_model": model,
        "gpus": sum(verdict.gpus for verdict in verdicts),
        "cards": cards_in(devices),
        "allocatable": of_model(_model_names(model, view, verdicts), devices) if model else None,
        "schedulable_gpus": sum(verdict.schedulable_gpus for verdict in verdicts),
        "expected_gpus": expected,
        "driver": driver,
    }


def _model(view: PoolView | None, verdicts: Sequence[Verdict]) -> str:
    """The pool's GPU model as it is stated, unless the nodes show another."""
    if view and view.gpu and not any(each.code is Code.WRONG_GPU_MODEL for one in verdicts for each in one.remarks):
        return view.gpu.model
    return _joined(gpu_model_of(verdict.context.node.labels) for verdict in verdicts)


def _model_names(model: str, view: PoolView | None, verdicts: Sequence[Verdict]) -> str:
    spellings = model.split(", ")
    if view and view.has_mixed_types:
        spellings = [found for each in verdicts if (found := gpu_model_of(each.context.node.labels))] or spellings
    return "/".join(sorted({model_name(each) for each in spellings if each != "unknown"}))


def _expected(view: PoolView | None, verdicts: Sequence[Verdict]) -> int | None:
    """The GPUs of a pool with all of its nodes working, or None. A node that tells nothing counts like the rest."""
    counts = [_expected_of(verdict) for verdict in verdicts if verdict.is_meant_for_jobs]
    unknown = counts.count(0) + (max(0, fewest_nodes(view) - len(counts)) if view else 0)
    if not unknown:
        return sum(counts)
    each = max(counts, default=0) or (devices_per_node(view.gpu, view.sharing) if view and view.gpu else 0)
    return sum(counts) + unknown * each if each else None


def _expected_of(verdict: Verdict) -> int:
    return expected_gpus(verdict.context) if verdict.fault and verdict.context.has_gpus else verdict.gpus


def _driver(view: PoolView | None, verdicts: Sequence[Verdict]) -> str:
    if view and view.preinstalled.driver:
        return view.stack_hints.driver_installer or "node image"
    return _joined(_driver_on(verdict) for verdict in verdicts)


def _driver_on(verdict: Verdict) -> str | None:
    if placed := verdict.context.pods(Component.DRIVER):
        daemonset = placed[0][0]
        return "GPU Operator" if daemonset.owner else f"DaemonSet {daemonset.name}"
    if verdict.context.runs_bottlerocket:
        return "node image"
    survey = verdict.context.survey
    saw_all = survey.knows("daemonsets") and all(map(survey.knows_pods_of, survey.daemonsets(Component.DRIVER)))
    return "host" if verdict.gpus and saw_all else None


def _joined(values: Iterable[str | None]) -> str:
    return ", ".join(sorted(set(filter(None, values)))) or "unknown"


def _row(pool: Json, view: PoolView | None, diagnosis: Diagnosis) -> Sequence[str]:
    if not pool["gpu_model"]:
        return (pool["name"], str(pool["nodes"]), "-", "-", "-")
    verdicts = diagnosis.by_pool[pool["name"]]
    parts = {each.part for each in _devices(verdicts)} or {part_of(verdict.context) for verdict in verdicts}
    if not parts and view and view.sharing:
        parts = {MIG_SLICE if view.sharing.method == "mig" else SHARE}
    unit = " devices" if len(parts) > 1 else "".join(f" {part}s" for part in parts if part)
    share = f"{pool['schedulable_gpus']} of {'unknown' if pool['expected_gpus'] is None else pool['expected_gpus']}"
    return (pool["name"], str(pool["nodes"]), pool["allocatable"], pool["driver"], share + unit)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
