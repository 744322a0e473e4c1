"""The results of the checks that look at each GPU: health and burn."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import median_high

from .._core.inputs import Json
from .._kube.redact import quotable
from .figures import sheet_of
from .logs import failure
from .programs import burn, health
from .results import FAILED, PASSED, Result
from .runner import Ending

_MOST_NAMED = 3
_UNITS = {"tflops": "TFLOPS", "memory_gbps": "GB/s of memory bandwidth"}


def read_health(ending: Ending, expected_gpus: int) -> Result:
    gpus, found = health.examine(ending.log, expected_gpus)
    if ending.exit_code is None and not gpus:
        found = [health.Fault("no_report", "nvidia-smi still ran when its time was up.")]
    faults = tuple(fault for fault in found if fault.is_certain)
    result = Result(
        FAILED if faults else PASSED,
        _first([fault.text for fault in faults]) or f"nvidia-smi shows no fault on {len(gpus)} GPUs.",
        faults=faults,
        gpus=tuple(map(_readings, gpus)),
        log=ending.log,
    )
    return result.doubted(_first([fault.text for fault in found if not fault.is_certain]))


def _readings(gpu: health.Gpu) -> Json:
    readings = {
        "gpu": gpu.index,
        "model": gpu.model,
        "uuid": gpu.value("uuid"),
        "serial": gpu.value("serial"),
        "bus_id": gpu.element.get("id"),
        "pcie_width": gpu.width,
        "nvlinks": gpu.nvlinks,
        "temperature": gpu.number("temperature/gpu_temp"),
    }
    return {name: value for name, value in readings.items() if value not in (None, "")}


def read_burn(endings: Sequence[Ending], of: str) -> Result:
    """Each GPU's figures, which have yet to be judged."""
    gpus = []
    for index, ending in enumerate(endings):
        if (figures := _figures(ending)) is None:
            bad = sum(_figures(each) is None for each in endings)
            return failure(ending, f"The burn did not complete on {bad} of {len(endings)} GPUs.")
        gpus.append({"gpu": index, **figures})
    if wrong := [f"{_name(gpu)} gave {gpu['wrong']} wrong results." for gpu in gpus if gpu["wrong"]]:
        return Result(FAILED, _first(wrong), gpus=tuple(gpus))
    slowest = " and ".join(f"{min(gpu[name] for gpu in gpus):g} {unit}" for name, unit in _UNITS.items())
    return Result(PASSED, f"At least {slowest} on {of}, with no wrong value.", gpus=tuple(gpus))


def _figures(ending: Ending) -> Json | None:
    with suppress(LookupError, TypeError, ValueError):
        said = json.loads(re.findall(rf"^{burn.MARK}(.*)", ending.log, re.M)[-1])
        names = {name: str(said[name]) for name in ("model", "uuid") if name in said}
        rates = {name: float(f"{said[name]:.4g}") for name in _UNITS}
        if ending.exit_code == 0 and all(rate > 0 for rate in rates.values()):
            return {**names, **rates, "wrong": int(said["wrong"])}
    return None


def judge_burn(results: Mapping[str, Result], share: float) -> dict[str, Result]:
    """Judge the GPUs of a pool's nodes against the others of their model, and against its datasheet."""
    peers: dict[str, list[Json]] = defaultdict(list)
    for result in results.values():
        for gpu in result.gpus:
            peers[gpu["model"]].append(gpu)
    usual = {(model, name): median_high(gpu[name] for gpu in own) for model, own in peers.items() for name in _UNITS}
    return {name: _judged(result, usual, share) for name, result in results.items()}


def _judged(result: Result, usual: Mapping[tuple[str, str], float], share: float) -> Result:
    gpus, behind_peers, below_sheet, is_own_fault = [], [], [], False
    for gpu in result.gpus:
        sheet, compared = sheet_of(gpu["model"]), dict(gpu)
        for name, unit in _UNITS.items():
            median, floor = usual[gpu["model"], name], sheet.floors()[name] if sheet else 0
            compared[f"{name}_of_peers"] = round(gpu[name] / median, 2)
            has = f"{_name(gpu)} has {gpu[name]:g} {unit}, below"
            if gpu[name] < share * median:
                behind_peers.append(f"{has} {share:.0%} of the {median:g} of its peers.")
            elif gpu[name] < floor:
                below_sheet.append(f"{has} the default floor of {floor:.0f} for the {gpu['model']}.")
                is_own_fault |= median >= floor
        gpus.append(compared)
    result = replace(result, gpus=tuple(gpus))
    if behind_peers and result.state == PASSED:
        return replace(result, state=FAILED, detail=_first(behind_peers))
    return result.doubted(_first(below_sheet), blames_node=is_own_fault)


def _name(gpu: Json) -> str:
    return str(gpu.get("uuid") or f"GPU {gpu['gpu']}")


def _first(sentences: Sequence[str]) -> str:
    more = [f"And {len(sentences) - _MOST_NAMED} more."] if len(sentences) > _MOST_NAMED else []
    return " ".join([*map(quotable, sentences[:_MOST_NAMED]), *more])
