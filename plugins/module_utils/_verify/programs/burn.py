"""Loads one device with matrix products and memory copies, checks every result, and prints its figures."""

from __future__ import annotations

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, Protocol

MARK = "BURN:"
_PRODUCTS_AT_ONCE = 8
_SAMPLED_ROWS = 16
_MEMORY_SHARE = 0.6
_BLOCK_BYTES = 2**30


class Load(Protocol):
    amount: float  # of work in one round

    def work(self) -> None:
        """Do one round, and wait until the device has finished it."""

    def wrong_results(self) -> int:
        """How many results of that round are wrong."""


def measure(load: Load, seconds: float, now: Callable[[], float] = time.perf_counter) -> tuple[float, int]:
    """The work per second, and the wrong results. The rate is that of the second half, when the device is hot."""
    rates: list[float] = []
    wrong, end = 0, now() + seconds
    while len(rates) < 2 or now() < end:
        start = now()
        load.work()
        rates.append(load.amount / (now() - start))
        wrong += load.wrong_results()
    return statistics.median(rates[len(rates) // 2 :]), wrong


class Products:
    """One product, again and again. The CPU checks rows of the first, and each later one must equal it bit for bit."""

    def __init__(self, torch: Any, device: str, size: int, number_type: Any, wait: Callable[[], None]) -> None:
        self.amount = 2.0 * size**3 * _PRODUCTS_AT_ONCE
        self._torch, self._wait = torch, wait
        self._factors = [torch.randn(size, size, device=device, dtype=number_type) for _ in range(2)]
        self._first = torch.matmul(*self._factors)
        self._results = [torch.zeros_like(self._first) for _ in range(_PRODUCTS_AT_ONCE)]
        rows = slice(None, None, max(1, size // _SAMPLED_ROWS))
        true = torch.matmul(self._factors[0][rows].cpu().float(), self._factors[1].cpu().float())
        # A product's values spread by the root of the size. Rounding to 16 bits stays far below a tenth of that.
        self._first_is_wrong = not torch.allclose(self._first[rows].cpu().float(), true, rtol=0, atol=size**0.5 / 10)
        wait()

    def work(self) -> None:
        for result in self._results:
            self._torch.matmul(*self._factors, out=result)
        self._wait()

    def wrong_results(self) -> int:
        wrong = sum(self._first_is_wrong or not self._torch.equal(each, self._first) for each in self._results)
        for result in self._results:
            result.zero_()
        self._wait()
        return wrong


class Copies:
    """Blocks of random bits, which are inverted after each round so that every cell has to hold both values."""

    def __init__(self, torch: Any, device: str, total_bytes: int, wait: Callable[[], None]) -> None:
        block = min(_BLOCK_BYTES, total_bytes // 2) // 8
        self._torch, self._wait = torch, wait
        self._sources = [
            torch.randint(-(2**63), 2**63 - 1, (block,), device=device) for _ in range(total_bytes // (16 * block))
        ]
        self._copies = [torch.zeros_like(each) for each in self._sources]
        self._sums = [int(each.sum()) for each in self._sources]
        self.amount = 16.0 * block * len(self._sources)  # read and written
        wait()

    def work(self) -> None:
        for source, copy in zip(self._sources, self._copies, strict=True):
            copy.copy_(source)
        self._wait()

    def wrong_results(self) -> int:
        wrong = 0
        for index, (source, copy) in enumerate(zip(self._sources, self._copies, strict=True)):
            # The sum shows a bit that flipped in the source, which its copy would share.
            wrong += bool((int(source.sum()) - self._sums[index]) % 2**64) or not self._torch.equal(source, copy)
            source.bitwise_not_()
            self._sums[index] = -self._sums[index] - source.numel()
        self._wait()
        return wrong


def burn(torch: Any, device: str, seconds: float, size: int) -> dict[str, object]:
    about: dict[str, object] = {"model": device}
    number_type, free_bytes, wait = torch.float32, 64 * size**2, lambda: None
    if device == "cuda":
        own = torch.cuda.get_device_properties(0)
        about = {"model": own.name, "uuid": f"GPU-{own.uuid}", "memory_gb": round(own.total_memory / 2**30)}
        number_type, wait = torch.bfloat16 if own.major >= 8 else torch.float16, torch.cuda.synchronize
    operations, wrong_products = measure(Products(torch, device, size, number_type, wait), seconds * 2 / 3)
    if device == "cuda":
        torch.cuda.empty_cache()
        free_bytes = torch.cuda.mem_get_info()[0]
    moved, wrong_copies = measure(Copies(torch, device, int(free_bytes * _MEMORY_SHARE), wait), seconds / 3)
    return {**about, "tflops": operations / 1e12, "memory_gbps": moved / 1e9, "wrong": wrong_products + wrong_copies}


def main(device: str, seconds: str, size: str) -> None:
    try:
        torch = importlib.import_module("torch")
    except ImportError as error:
        print(f"The image has no PyTorch: {error}")
        sys.exit(127)
    print(MARK + json.dumps(burn(torch, device, float(seconds), int(size))))


if __name__ == "__main__":
    main(*sys.argv[1:])
