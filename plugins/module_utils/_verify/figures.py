"""What healthy hardware achieves, and the default floors that follow. A model that is not listed has no floor."""

from __future__ import annotations

import re
from typing import NamedTuple

from .._core.gpu_models import canonical_model


class Sheet(NamedTuple):
    """A datasheet's figures: dense 16-bit TFLOPS, and the memory's GB/s."""

    tflops: float
    memory_gbps: float
    # The share of the TFLOPS that a healthy one holds for long. A card in a slot soon meets its power limit.
    sustained: float = 0.25

    def floors(self) -> dict[str, float]:
        return {"tflops": self.tflops * self.sustained, "memory_gbps": self.memory_gbps * 0.55}


# The first pattern that fits the driver's name of the GPU counts.
_SHEETS = {
    r"A100-SXM.*80GB": Sheet(312, 2039, 0.5),
    r"A100-SXM": Sheet(312, 1555, 0.5),
    r"\bA100\b": Sheet(312, 1555),
    r"\bH100 \d+GB HBM3$": Sheet(989, 3350, 0.5),
    r"\bH100\b": Sheet(756, 2000),
    r"\bH200$": Sheet(989, 4800, 0.5),
    r"\bB200$": Sheet(2250, 8000, 0.45),
    r"\bL40S$": Sheet(362, 864),
    r"\bL4$": Sheet(121, 300),
    r"\bA10G$": Sheet(70, 600),
    r"\bT4$": Sheet(65, 320),
}

_BOARD_GPUS = 8
_SMALLEST_MEBIBYTES = 4096  # smaller messages do not fill the links
_IN_A_SLOT = re.compile(r"pcie|nvl", re.I)
# GB/s: about 80% of an all-reduce on a healthy board without NVLS, which is 235, 367, 367 and 682.
_WITHIN_A_NODE = {"a100": 185, "h100": 290, "h200": 290, "b200": 540}
# GB/s: half of the network's line rate. A site chooses its own InfiniBand or RoCE, so one adapter is assumed.
_ONE_ADAPTER = {"a100": 6, "h100": 12, "h200": 12, "b200": 25}
_BETWEEN_NODES = {
    "efa": {"a100": 25, "h100": 200, "h200": 200, "b200": 200},
    "tcpx": {"h100": 50},
    "tcpxo": {"h100": 100},
    "gib": {"h200": 200, "b200": 200},
    "infiniband": _ONE_ADAPTER,
    "roce": _ONE_ADAPTER,
}


def sheet_of(model: str) -> Sheet | None:
    return next((sheet for pattern, sheet in _SHEETS.items() if re.search(pattern, model)), None)


def nccl_floor(model: str, gpus: int, mebibytes: int, fabric: str | None = None) -> float:
    """The default floor within a node, or with a fabric that between two. Only boards of eight GPUs have one."""
    if gpus != _BOARD_GPUS or mebibytes < _SMALLEST_MEBIBYTES or _IN_A_SLOT.search(model):
        return 0
    floors = _WITHIN_A_NODE if fabric is None else _BETWEEN_NODES.get(fabric, {})
    return floors.get(canonical_model(model), 0)
