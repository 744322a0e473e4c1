"""What each check's output says. Nothing passes on an exit status alone."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from .._core.errors import sentence, some
from .._core.inputs import Json
from .._doctor.known.lookup import known_cause
from .._doctor.known.model import Fault, Setting
from .._doctor.known.telling import first_complaint
from .._kube.redact import quotable
from .results import FAILED, NOT_TESTED, PASSED, Result
from .runner import Ending
from .scripts import ANSWER_MARK

# The pods are the collection's own, so the table's fixes for a pod's spec become options.
_ADVICE = {
    **dict.fromkeys(
        ("driver_insufficient", "driver_too_old_for_image", "compat_on_wrong_gpu"), " Name an older image in images."
    ),
    **dict.fromkeys(("image_lacks_architecture", "compat_library_older"), " Name another image in images."),
    "locked_memory_limited": " Set LimitMEMLOCK=infinity on the container runtime's unit.",
}
# A check asks for whole, free GPUs in the right way. If it gets none that works, the pod is not at fault.
_THE_NODES_IN_A_CHECK = {
    "cuda_call_fails",
    "efa_transfer_fails",
    "feature_not_offered",
    "library_cannot_start",
    "peer_unreachable",
    "container_without_driver",
    "container_sees_no_gpu",
    "gpu_busy",
    "mps_unreachable",
}
# AWS's plugin keeps its own name when libfabric finds no EFA device.
_OVER_TCP = re.compile(r"NCCL INFO (Using network Socket|NET/OFI Selected provider is (tcp|sockets))", re.I)
_DCGM_ROOTS = ("DCGM Diagnostic", "DCGM GPU Diagnostic")
_DCGM_CONFIG_SEVERITY = 5


def read_cuda(endings: Sequence[Ending], of: str) -> Result:
    if bad := [each for each in endings if each.exit_code != 0 or "Test PASSED" not in each.log]:
        return failure(bad[0], f"The vector add failed on {len(bad)} of {len(endings)} GPUs.")
    return Result(PASSED, f"The vector add passed on {of}.")


def read_nccl(ending: Ending, ranks: int, fabric: str = "none") -> Result:
    """The bus bandwidth at the largest size, which has yet to be judged. The log's own average spans all sizes."""
    fell_back = fabric != "none" and _OVER_TCP.search(ending.log)
    # These lines tell of things that NCCL tried and did not need, which read like errors.
    ending = Ending(ending.exit_code, re.sub(r"(?m)^(?![ #]).* NCCL INFO .*\n?", "", ending.log))
    rows = list(_nccl_rows(ending.log))
    footer = re.search(r"^# Out of bounds values\s*:\s*(\d+)", ending.log, re.M)
    if any(wrong for _, _, wrong in rows) or (footer and int(footer[1])):
        return Result(FAILED, "The all-reduce gave wrong values.")
    if ending.exit_code != 0 or not footer or not rows:
        return failure(ending, "The all-reduce did not complete.")
    if (seen := len(set(re.findall(r"^#\s+Rank\s+(\d+)", ending.log, re.M)))) != ranks:
        return Result(NOT_TESTED, f"It ran with {seen} of {ranks} ranks: the image's nccl-tests need an MPI build.")
    largest = max(size for size, _, _ in rows)
    busbw = min(bandwidth for size, bandwidth, _ in rows if size == largest)
    detail = f"{busbw:g} GB/s at {largest / 2**20:g} MiB."
    if fell_back:
        advice = "Check the fabric's devices on the nodes, and that the image has its NCCL plugin."
        return Result(FAILED, f"NCCL fell back to TCP, although the pool has the fabric {fabric}: {detail} {advice}")
    return Result(PASSED, detail, busbw)


def nccl_model(ending: Ending) -> str:
    """The driver's name of the GPUs, which tells a board from cards in slots where a cloud's label does not."""
    found = re.search(r"^#\s+Rank .*\] (.+)", ending.log, re.M)
    return found[1].strip() if found else ""


def _nccl_rows(log: str) -> Iterator[tuple[int, float, bool]]:
    """Each size's out-of-place bandwidth, and whether values were wrong. Options add columns, so the heading leads."""
    headings: list[str] = []
    for line in log.splitlines():
        words = line.removeprefix("#").split()
        if line.startswith("#"):
            headings = words if "busbw" in words else headings
        elif headings and len(words) >= len(headings) and words[0].isdecimal():
            cells = list(zip(headings, words, strict=False))
            with suppress(ValueError):  # a line of NCCL's own broke into the row
                busbw = next(float(cell) for heading, cell in cells if heading == "busbw")
                wrong = any(float(cell) for heading, cell in cells if heading == "#wrong" and cell != "N/A")
                if math.isfinite(busbw):
                    yield int(words[0]), busbw, wrong


def read_dcgm(ending: Ending, of: str) -> Result:
    report = _dcgm_report(ending.log)
    if report is None:
        failed_run = failure(ending, "dcgmi gave no report.")
        return failed_run if ending.exit_code is None else Result(NOT_TESTED, failed_run.detail)
    outcomes = list(_dcgm_outcomes(report))
    if failed := [(subject, warnings) for subject, status, warnings in outcomes if status == "fail"]:
        warnings = [warning for _, own in failed for warning in own]
        said = f" {sentence(quotable(warnings[0].get('warning')))}" if warnings else ""
        only_settings = bool(warnings) and all(each.get("error_severity") == _DCGM_CONFIG_SEVERITY for each in warnings)
        subjects = quotable(some([subject for subject, _ in failed]))
        return Result(FAILED, f"Failed: {subjects}.{said}", blames_node=not only_settings)
    if error := report.get("runtime_error"):
        return Result(NOT_TESTED, f"The diagnostic could not run: {sentence(quotable(error))}")
    if ending.exit_code != 0:
        return Result(FAILED, f"dcgmi names no failed test, but ended with status {ending.exit_code}.")
    if not any(status in ("pass", "warn") for _, status, _ in outcomes):
        return Result(NOT_TESTED, "dcgmi skipped every test.")
    warned = [subject for subject, status, _ in outcomes if status == "warn"]
    return Result(PASSED, f"No test failed on {of}.{f' Warnings: {quotable(some(warned))}.' if warned else ''}")


def _dcgm_report(log: str) -> Json | None:
    for start in re.finditer(r"^\{", log, re.M):
        with suppress(ValueError):
            document = json.JSONDecoder().raw_decode(log, start.start())[0]
            if reports := [document[root] for root in _DCGM_ROOTS if isinstance(document.get(root), dict)]:
                return dict(reports[0])
    return None


def _dcgm_outcomes(report: Json) -> Iterator[tuple[str, str, list[Json]]]:
    """A subject, its status and its warnings. A test's summary counts where it is worse than its GPUs' results."""
    for category in report.get("test_categories") or ():
        for test in category.get("tests") or ():
            results = list(test.get("results") or ())
            summary = test.get("test_summary") or {}
            if summary.get("status") not in [each.get("status") for each in results]:
                results.append(summary)
            for result in results:
                gpu = result.get("entity_id", result.get("gpu_id"))
                subject = f"{test.get('name')}{'' if gpu is None else f' on GPU {gpu}'}"
                raw = result.get("warnings") or []
                warnings = raw if isinstance(raw, list) else [{"warning": raw}]
                yield subject, str(result.get("status")).lower(), warnings


def read_vllm(ending: Ending, model: str) -> Result:
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        line = re.findall(rf"^{ANSWER_MARK}(.*)", ending.log, re.M)[-1]
        text = json.JSONDecoder().raw_decode(line)[0]["choices"][0]["text"].strip()
        if text and ending.exit_code == 0:
            return Result(PASSED, f"{model} answered: {quotable(text)}")
    # A wrong name, a gated model or too little memory fail on any node.
    return Result(FAILED, failure(ending, f"{model} gave no completion.").detail, blames_node=False)


def failure(ending: Ending, lead: str) -> Result:
    if ending.exit_code is None:
        lead += " It still ran when its time was up."
    found = known_cause(ending.log, Setting.of_workload())
    line = found.line if found else first_complaint(ending.log)
    said = f" Its log says: {sentence(quotable(line))}" if line else ""
    if found is None:
        return Result(FAILED, f"{lead}{said}")
    advice = _ADVICE.get(found.row.name, "")
    blames_node = found.row.fault is Fault.NODE or found.row.name in _THE_NODES_IN_A_CHECK
    return Result(FAILED, f"{lead} {found.cause}{advice}{said}", blames_node=blames_node)
