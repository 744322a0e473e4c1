"""The logic of gpu_workload_check."""

from __future__ import annotations

import signal
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from .._core.errors import CheckFailedError, GpuReadyError, InterruptedRunError, some
from .._core.inputs import Json
from .._core.run import Run
from .._doctor.diagnosis import Diagnosis, diagnose
from .._doctor.files import write_reports
from .._doctor.live import LiveCluster
from .._doctor.report import aligned, report
from .._kube.access import resolve_access
from .._kube.client import KubeClient
from .._stack.nccl.needs import FabricTable
from .campaign import Campaign
from .cordons import cordon_failed
from .request import VerifyRequest, parse_request
from .results import FAILED, NOT_TESTED, PASSED, Result, none_applies, overall
from .targets import Target, choose_targets

_MOST_ROWS = 40
_MOST_REASONS = 3

Results = Mapping[str, Mapping[str, Result]]


def run_checks(kube: KubeClient, params: Json, run: Run, fabrics: FabricTable, on_held_nodes: bool = False) -> Results:
    """The results by node and check, for a caller that acts on them itself. `params` are the module's options."""
    return _carry_out(kube, replace(parse_request(params), on_held_nodes=on_held_nodes), run, fabrics)[2]


def _carry_out(
    kube: KubeClient, request: VerifyRequest, run: Run, fabrics: FabricTable
) -> tuple[Diagnosis, list[Target], Results]:
    diagnosis = diagnose(LiveCluster(kube).snapshot(), request.pools)
    targets = choose_targets(diagnosis, request)
    campaign = Campaign(kube, targets, request, run, fabrics)
    with _stopping_in_order():
        campaign.carry_out()
    return diagnosis, targets, campaign.results


def check_workloads(params: Json, run: Run, fabrics: FabricTable) -> Json:
    request = parse_request(params)
    kube = KubeClient(resolve_access(params), run.clock)
    diagnosis, targets, results = _carry_out(kube, request, run, fabrics)
    _warn(results, run)
    nodes = [_node_result(target, results[target.name]) for target in targets]
    counts = Counter(node["state"] for node in nodes)
    complaint = _complaint(counts, targets, diagnosis, request)
    summary = f"{counts[PASSED]} passed, {counts[FAILED]} failed, {counts[NOT_TESTED]} not tested"
    seen = report(diagnosis, {})
    content = {
        "passed": not complaint,
        "msg": f"Nodes: {summary}.",
        "nodes": nodes,
        **{key: seen[key] for key in ("ready", "findings", "pools")},
    }
    result = {**content, "table": _table(nodes), "reports": write_reports(params, "verify", content, run)}
    try:
        blamable = results if request.cordon_failed else {}
        result["cordoned"], notes = cordon_failed(kube, diagnosis, blamable, request.cordon_max, run)
        if complaint and not run.check_mode:
            problem = " ".join(filter(None, (complaint, content["msg"], _reasons(results), *notes)))
            raise CheckFailedError(problem, _next_step(results))
    except GpuReadyError as error:
        error.result = result
        raise
    if counts[NOT_TESTED] and not run.check_mode:
        run.warn(f"Some nodes were not tested. {_reasons(results)}")
    return {**result, "changed": bool(run.journal)}


@contextmanager
def _stopping_in_order() -> Iterator[None]:
    """Turn signals into an error, so that a cancelled run still removes its Jobs.

    Only the main thread can take signals.
    """

    def interrupt(number: int, _frame: object) -> None:
        for each in previous:
            signal.signal(each, signal.SIG_IGN)
        cause = f"The checks were stopped by {signal.Signals(number).name}."
        raise _Interrupted(cause)

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ()
    previous = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    except _Interrupted as stop:
        raise InterruptedRunError(str(stop), "Run them again.") from None
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class _Interrupted(BaseException):
    """A signal stopped the run. It is no Exception, so that nothing on its way up takes it for a failed call."""


def _complaint(counts: Counter[str], targets: Sequence[Target], diagnosis: Diagnosis, request: VerifyRequest) -> str:
    if counts[FAILED]:
        return "GPUs failed their checks."
    is_whole = request.nodes is None and not request.node_selector
    if any(target.is_broken for target in targets) or (is_whole and diagnosis.faults):
        return " ".join(["Some GPUs are not usable.", *(error.message for error in diagnosis.faults[:1])])
    if not counts[PASSED]:
        return "No node passed, so nothing is proven." if targets else "There is no GPU node to test."
    return "Some nodes were not tested, and require_all is set." if request.require_all and counts[NOT_TESTED] else ""


def _next_step(results: Results) -> str:
    unproven = [own.values() for own in results.values() if overall(own.values()) != PASSED]
    if unproven and all(map(none_applies, unproven)):
        return "Add the check cuda, which applies to every node."
    return "Mend what is named, then run the checks again."


def _reasons(results: Results) -> str:
    names: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for name, own in results.items():
        for check, result in own.items():
            if result.state in (FAILED, NOT_TESTED) or none_applies(own.values()):
                names[result.state, check, result.detail].append(name)
    shown = sorted(names, key=lambda key: key[0] != FAILED)[:_MOST_REASONS]
    return " ".join(f"{some(names[key], 3)} ({key[1]}): {key[2]}" for key in shown)


def _warn(results: Results, run: Run) -> None:
    doubts = [
        f"{name} ({check}): {result.warning}"
        for name, own in results.items()
        for check, result in own.items()
        if result.warning
    ]
    if doubts:
        more = f" The report has {len(doubts) - _MOST_REASONS} more." if len(doubts) > _MOST_REASONS else ""
        run.warn(f"{' '.join(doubts[:_MOST_REASONS])}{more} With gpu_verify_strict, or strict, that is a failure.")


def _node_result(target: Target, results: Mapping[str, Result]) -> Json:
    return {
        "name": target.name,
        "pool": target.pool.name,
        "state": overall(results.values()),
        "checks": {check: result.to_result() for check, result in results.items()},
    }


def _table(nodes: Sequence[Json]) -> list[str]:
    checks = list(dict.fromkeys(check for node in nodes for check in node["checks"]))
    gravest_first = sorted(nodes, key=lambda node: (FAILED, NOT_TESTED, PASSED).index(node["state"]))
    rows = [["node", "pool", "result", *checks]]
    for node in gravest_first[:_MOST_ROWS]:
        rows.append([node["name"], node["pool"], _cell(node), *(_cell(node["checks"].get(each)) for each in checks)])
    return aligned(rows) + ([f"and {len(nodes) - _MOST_ROWS} more"] if len(nodes) > _MOST_ROWS else [])


def _cell(result: Json | None) -> str:
    if result is None or result["state"] not in (PASSED, FAILED, NOT_TESTED):
        return "-"
    words = ["warning" if "warning" in result else str(result["state"]).replace("_", " ")]
    if "busbw" in result:
        words.append(f"{result['busbw']:g} GB/s")
    if rates := [gpu["tflops"] for gpu in result.get("gpus", ()) if "tflops" in gpu]:
        words.append(f"{min(rates):g} TFLOPS")
    return " ".join(words)
