"""Finds the faults in what nvidia-smi reports. A value that is N/A, or that an older schema lacks, is no fault."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

REBOOT, REPLACE = "reboot", "replace"
# The least step that can mend each fault.
ACTIONS = {
    "no_report": REBOOT,
    "gpu_missing": REBOOT,
    "ecc_uncorrected": REBOOT,
    "remap_pending": REBOOT,
    "reset_required": REBOOT,
    "nvlink_down": REBOOT,
    "fabric": REBOOT,
    "remap_failed": REPLACE,
    "memory_worn": REPLACE,
    "pcie_width": REPLACE,
    "hardware_slowdown": REPLACE,
}

_SAYS_YES = {
    "remapped_row_failure": ("remap_failed", "could not remap a row of its memory"),
    "sram_threshold_exceeded": ("memory_worn", "has more uncorrected SRAM errors than NVIDIA allows"),
    "unrepairable_memory": ("memory_worn", "has memory that cannot be repaired"),
    "remapped_row_pending": ("remap_pending", "has a row remap pending"),
    "pending_retirement": ("remap_pending", "has a page retirement pending"),
    "pending_blacklist": ("remap_pending", "has a page retirement pending"),
    "channel_repair_pending": ("remap_pending", "has the repair of a memory channel pending"),
    "tpc_repair_pending": ("remap_pending", "has the repair of a processing cluster pending"),
    "reset_required": ("reset_required", "needs a reset"),
    "drain_and_reset_recommended": ("reset_required", "needs a reset"),
}
_SLOWDOWNS = {"hw_thermal_slowdown": " for heat", "hw_power_brake_slowdown": " by the power brake", "hw_slowdown": ""}
_LOST = re.compile(r"Unable to determine the device handle.*|.*GPU is lost.*")
# These sit in slots of their full width. Clouds give healthy T4, A10G and L4 cards 8 of their 16 lanes.
_FULL_WIDTH = re.compile(r"\b(V100S?|[AH][18]00|H200?|B[23]00)\b")
_SERVER_CARD = re.compile(r"\b(T4G?|A10G?|A[34]0|L4|L40S?)\b")
# The NVLinks of each GPU on a board of eight. Cards in slots have only those that a bridge joins.
_BOARD_LINKS = {r"V100-SXM": 6, r"A100-SXM": 12, r"\b(H100 \d+GB HBM3|H200|B200)$": 18}
_BOARD_GPUS = 8


@dataclass(frozen=True)
class Fault:
    code: str
    text: str
    is_certain: bool = True  # False: some healthy machines are built so

    @property
    def action(self) -> str:
        return ACTIONS[self.code]


@dataclass(frozen=True)
class Gpu:
    index: int
    element: ElementTree.Element
    nvlinks: int | None  # the active ones

    def value(self, path: str) -> str:
        """A field's text, which is empty where the GPU does not have or tell it."""
        text = (self.element.findtext(path) or "").strip()
        is_untold = re.match(r"\[?(N/A|Not Supported|Insufficient Permissions|Requested functionality)", text, re.I)
        return "" if is_untold else text

    def number(self, path: str) -> int | None:
        found = re.match(r"\d+", self.value(path))
        return int(found[0]) if found else None

    @property
    def model(self) -> str:
        return self.value("product_name")

    @property
    def width(self) -> int | None:
        return self.number(".//current_link_width")

    @property
    def board_links(self) -> int:
        """The NVLinks that it has on a board, or 0 for a card in a slot."""
        return next((links for model, links in _BOARD_LINKS.items() if re.search(model, self.model)), 0)

    def fault(self, code: str, what: str, is_certain: bool = True) -> Fault:
        return Fault(code, f"GPU {self.index} ({self.element.get('id')}) {what}.", is_certain)


def examine(output: str, expected_gpus: int) -> tuple[list[Gpu], list[Fault]]:
    """The GPUs and their faults, gravest first, from the output of `nvidia-smi -q -x` and `nvidia-smi nvlink -s`."""
    gpus = _read(output)
    faults = [fault for gpu in gpus for fault in _faults_of(gpu, [each for each in gpus if each.model == gpu.model])]
    if lost := _LOST.search(output):
        faults.insert(0, Fault("gpu_missing", f"A GPU does not answer: {lost[0].strip()[:200].rstrip('.')}."))
    elif not gpus:
        said = output.strip().partition("\n")[0][:200].rstrip(".") or "nothing"
        faults.append(Fault("no_report", f"nvidia-smi reports on no GPU. It says: {said}."))
    elif len(gpus) < expected_gpus:
        faults.insert(0, Fault("gpu_missing", f"nvidia-smi finds {len(gpus)} of {expected_gpus} GPUs."))
    elif len(gpus) == _BOARD_GPUS - 1 and all(gpu.board_links for gpu in gpus):
        # After a reboot, the node's labels and its kubelet no longer count the eighth either.
        faults.insert(0, Fault("gpu_missing", f"nvidia-smi finds {len(gpus)} GPUs on a board of {_BOARD_GPUS}."))
    return gpus, sorted(dict.fromkeys(faults), key=lambda fault: fault.action != REPLACE)


def _read(output: str) -> list[Gpu]:
    # The names of processes are not escaped.
    output = re.sub(r"<processes>.*?</processes>", "", output, flags=re.S)
    found = re.search(r"<nvidia_smi_log>.*</nvidia_smi_log>", output, re.S)
    try:
        elements = ElementTree.fromstring(found[0]).findall("gpu") if found else []
    except ElementTree.ParseError:
        return []
    sections = re.findall(r"^GPU \d+: .*\(UUID: (\S+)\)((?:\n(?!GPU \d).*)*)", output, re.M)
    links = {uuid: len(re.findall(r"Link \d+: [\d.]+ GB/s", lines)) for uuid, lines in sections}
    return [Gpu(index, each, links.get(each.findtext("uuid"))) for index, each in enumerate(elements)]


def _faults_of(gpu: Gpu, like: Sequence[Gpu]) -> Iterator[Fault]:
    for field, (code, what) in _SAYS_YES.items():
        if gpu.value(f".//{field}") == "Yes":
            yield gpu.fault(code, what)
    # The lifetime's count stays after a row was remapped, so only the count since the driver loaded tells.
    counters = [each.tag for each in gpu.element.findall("ecc_errors/volatile/*") if "uncorrectable" in each.tag]
    if errors := sum(gpu.number(f"ecc_errors/volatile/{each}") or 0 for each in (*counters, "double_bit/total")):
        yield gpu.fault("ecc_uncorrected", f"has uncorrected ECC errors ({errors})")
    if (action := gpu.value("gpu_recovery_action")) not in ("", "None"):
        yield gpu.fault("reset_required", f"asks for the recovery action '{action}'")
    if any("requires reset" in text for text in gpu.element.itertext()):
        yield gpu.fault("reset_required", "needs a reset")
    if "Unknown Error" in gpu.value("temperature/gpu_temp"):
        yield gpu.fault("no_report", "does not answer: its temperature reads 'Unknown Error'")
    active = [each.tag for each in gpu.element.iter() if (each.text or "").strip() == "Active"]
    if causes := [cause for name, cause in _SLOWDOWNS.items() if any(tag.endswith(name) for tag in active)]:
        yield gpu.fault("hardware_slowdown", f"is slowed down by its hardware{causes[0]}")
    yield from _pcie(gpu, like)
    yield from _nvlinks(gpu, like)
    yield from _fabric(gpu)


def _pcie(gpu: Gpu, like: Sequence[Gpu]) -> Iterator[Fault]:
    """Only the width counts, as an idle GPU lowers its link's generation."""
    width, most = gpu.width, gpu.number(".//max_link_width")
    if not width or not most or width >= most:
        return
    what = f"has {width} of its {most} PCIe lanes"
    is_odd_one = any((each.width or 0) > width for each in like)
    if _FULL_WIDTH.search(gpu.model):
        # Some servers halve all their slots.
        yield gpu.fault("pcie_width", what, is_odd_one or 2 * width < most or "SXM" in gpu.model or "HBM" in gpu.model)
    elif is_odd_one or (2 * width < most and _SERVER_CARD.search(gpu.model)):
        yield gpu.fault("pcie_width", what, bool(_SERVER_CARD.search(gpu.model)) and 2 * width < most)


def _nvlinks(gpu: Gpu, like: Sequence[Gpu]) -> Iterator[Fault]:
    if gpu.nvlinks is None or any(each.value("mig_mode/current_mig") == "Enabled" for each in like):
        return  # MIG turns the links off
    on_board = gpu.board_links
    best = max(each.nvlinks or 0 for each in like)
    is_whole_board = bool(on_board) and len(like) >= _BOARD_GPUS
    usual = on_board if is_whole_board and best else best
    if gpu.nvlinks < usual and (gpu.nvlinks or on_board):
        # A virtual machine with part of a V100 board lacks the links to the rest.
        is_certain = is_whole_board or (bool(on_board) and "V100" not in gpu.model)
        yield gpu.fault("nvlink_down", f"has {gpu.nvlinks} of {usual} NVLinks up", is_certain)
    elif is_whole_board and not best:
        yield Fault("nvlink_down", "No GPU has an NVLink up.", is_certain=False)


def _fabric(gpu: Gpu) -> Iterator[Fault]:
    state, status = gpu.value("fabric/state"), gpu.value("fabric/status")
    if state not in ("", "Completed"):
        yield gpu.fault("fabric", f"has not joined the NVLink fabric ({state}): see nvidia-fabricmanager")
    elif state and status not in ("", "Success", "NVML_SUCCESS"):
        yield gpu.fault("fabric", f"failed to join the NVLink fabric ({status})")
    elif gpu.value("fabric/health/summary") == "Unhealthy" or gpu.value("fabric/health/bandwidth") == "Degraded":
        yield gpu.fault("fabric", "has a degraded NVLink fabric")
