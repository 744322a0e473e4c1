"""Judges NCCL's bandwidth among like nodes, and singles out the node that makes a pair slow."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import median_high

from .results import FAILED, NOT_TESTED, PASSED, Result, spare_if_all_fail

Pair = tuple[str, str]
# Takes pairs that share no node.
Measure = Callable[[Sequence[Pair]], Sequence[Result]]


@dataclass(frozen=True)
class Bar:
    floor: float
    share: float  # of the median
    default_floor: float = 0  # below it is only a warning

    def judge(self, result: Result, usual: float) -> Result:
        if result.busbw is None:
            return result
        if result.busbw < self.floor:
            detail = f"{result.detail} That is below the floor of {self.floor:g}."
            # Where the usual node misses it too, the floor or the whole fabric is at fault.
            return Result(FAILED, detail, result.busbw, blames_node=usual >= self.floor)
        if result.busbw < self.share * usual:
            detail = f"{result.detail} That is below {self.share:.0%} of the {usual:g} of its peers."
            return Result(FAILED, detail, result.busbw)
        if result.busbw < self.default_floor:
            warning = f"{result.detail} That is below the default floor of {self.default_floor:g} for its hardware."
            return result.doubted(warning, blames_node=usual >= self.default_floor)
        return result


def _bandwidths(results: Iterable[Result]) -> list[float]:
    return [result.busbw for result in results if result.busbw is not None] or [0.0]


def judge_alone(results: Mapping[str, Result], bar: Bar) -> dict[str, Result]:
    usual = median_high(_bandwidths(results.values()))
    return {name: bar.judge(result, usual) for name, result in spare_if_all_fail(results).items()}


def judge_pairs(names: Sequence[str], measure: Measure, bar: Bar) -> dict[str, Result]:
    """Measure pairs of nodes until each node has a result of its own.

    A pair is as slow as its slower node. So a good pair clears both, and the others meet a cleared node.
    """
    measured: dict[Pair, Result] = {}

    def run(pairs: Iterable[Pair]) -> None:
        for batch in _disjoint([pair for pair in pairs if pair not in measured and pair[::-1] not in measured]):
            measured.update(zip(batch, measure(batch), strict=True))

    def judged(reference: Callable[[list[float]], float]) -> dict[Pair, Result]:
        usual = reference(_bandwidths(_best_by_node(measured).values()))
        return {pair: bar.judge(result, usual) for pair, result in measured.items()}

    # A few slow nodes can spoil most pairs, so the median means something only once they have been paired again.
    def cleared(reference: Callable[[list[float]], float] = max) -> list[str]:
        return [name for name, result in _best_by_node(judged(reference)).items() if result.state == PASSED]

    run(combinations(names, 2) if len(names) == 3 else zip(names[::2], names[1::2], strict=False))
    if not cleared():  # each pair may hold one good node
        run(zip(names[::2], names[2::2], strict=False))
        run(zip(names[1::2], names[3::2], strict=False))
    if good := cleared():
        suspects = [name for name in names if name not in good]
        run((name, good[index % len(good)]) for index, name in enumerate(suspects))
    by_node: dict[str, list[tuple[str, Result]]] = {name: [] for name in names}
    for (first, second), result in judged(median_high).items():
        by_node[first].append((second, result))
        by_node[second].append((first, result))
    good_nodes = set(cleared(median_high))
    return {name: _conclude(own, good_nodes) for name, own in by_node.items()}


def _best_by_node(results: Mapping[Pair, Result]) -> dict[str, Result]:
    return {name: result for pair, result in sorted(results.items(), key=lambda each: _rank(each[1])) for name in pair}


def _rank(result: Result) -> tuple[bool, bool, float]:
    return result.state == PASSED, result.state == FAILED, result.busbw or 0


def _conclude(results: Sequence[tuple[str, Result]], good: set[str]) -> Result:
    if not results:
        return Result(NOT_TESTED, "No working node was left to pair it with.")
    # What counts is how it did beside a cleared node, if it met one.
    telling = [(partner, result) for partner, result in results if partner in good]
    partner, best = max(telling or results, key=lambda each: _rank(each[1]))
    if best.state == FAILED and not telling:
        detail = f"With {partner}: {best.detail} No pair passed, so the slow node could not be singled out."
        return replace(best, detail=detail, blames_node=False)
    warning = best.warning and f"With {partner}: {best.warning}"
    return replace(best, detail=f"With {partner}: {best.detail}", warning=warning)


def _disjoint(pairs: Sequence[Pair]) -> list[list[Pair]]:
    batches: list[tuple[list[Pair], set[str]]] = []
    for pair in pairs:
        batch = next((each for each in batches if each[1].isdisjoint(pair)), None)
        if batch is None:
            batches.append(batch := ([], set()))
        batch[0].append(pair)
        batch[1].update(pair)
    return [batch for batch, _ in batches]
