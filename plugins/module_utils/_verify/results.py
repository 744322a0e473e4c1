"""What a check found on one node."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from .._core.inputs import Json
from .programs.health import Fault

PASSED = "passed"
FAILED = "failed"
NOT_TESTED = "not_tested"
NOT_APPLICABLE = "not_applicable"


@dataclass(frozen=True)
class Result:
    state: str
    detail: str
    busbw: float | None = None  # GB/s
    # False where a failure may as well come from the settings or the network. Such a node is never cordoned.
    blames_node: bool = True
    warning: str = ""  # of a pass: what `strict` would fail
    faults: tuple[Fault, ...] = ()
    gpus: tuple[Json, ...] = ()  # each one's figures
    log: str = ""  # evidence for a vendor's support, which is too long for a report

    def doubted(self, warning: str, blames_node: bool = True) -> Result:
        """The result with a warning, if there is one and it passed."""
        return replace(self, warning=warning, blames_node=blames_node) if warning and self.state == PASSED else self

    def strictly(self) -> Result:
        return replace(self, state=FAILED, detail=self.warning, warning="") if self.warning else self

    def to_result(self) -> Json:
        faults = [{"code": each.code, "action": each.action, "detail": each.text} for each in self.faults]
        more = {"warning": self.warning, "faults": faults, "gpus": list(self.gpus)}
        return {
            "state": self.state,
            "detail": self.detail,
            **({} if self.busbw is None else {"busbw": self.busbw}),
            **{name: value for name, value in more.items() if value},
        }


def overall(results: Iterable[Result]) -> str:
    """A node's state, from its results.

    A node passes only when every check that applies to it ran, and at least one did.
    """
    states = {result.state for result in results} - {NOT_APPLICABLE}
    if FAILED in states:
        return FAILED
    return PASSED if states == {PASSED} else NOT_TESTED


def none_applies(results: Iterable[Result]) -> bool:
    return all(result.state == NOT_APPLICABLE for result in results)


def spare_if_all_fail(results: Mapping[str, Result]) -> dict[str, Result]:
    """The results, with no node blamed for a check that passes on none.

    That is hardly the fault of each: a wrong image or fabric setting is likelier.
    """
    states = [result.state for result in results.values()]
    if PASSED in states or states.count(FAILED) < 2:
        return dict(results)
    return {name: replace(result, blames_node=False) for name, result in results.items()}
