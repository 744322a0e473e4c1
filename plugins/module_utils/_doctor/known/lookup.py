"""Finds the known cause in a log or a message, or else the line that tells most."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from ..findings import Fix
from .fixes import CONTAINER, NAMESPACE, POD, within_reach
from .model import GAP, Advice, KnownCause, Platform, Rank, Setting, Where
from .telling import excerpt, first_complaint

_UNKNOWN = Setting()
_LONGEST_MESSAGE = 4096
_WRAPPED_ERROR = re.compile(r"^ERROR: .*(?:\n {7}\S.*)+", re.M)  # NVIDIA's installer breaks its lines at any word
_MOST_NEAR_MISSES = 2000  # of one sign in one text, which bounds the time
_GIVES_UP = re.compile(r"^(?:panic|fatal|error): |level=(?:fatal|error)", re.M)


@dataclass(frozen=True)
class Match:
    """A row, with its cause and fix for the platform. `line` is not redacted, and gives the same row again."""

    row: KnownCause
    cause: str
    fix: Fix
    line: str

    def fix_for(self, namespace: str, pod: str, container: str = "") -> Fix:
        """The fix, with the failing pod's names in place of NAMESPACE, POD and CONTAINER."""
        names = {NAMESPACE: namespace, POD: pod, CONTAINER: container}
        return replace(self.fix, words=tuple(names.get(word) or word for word in self.fix.words))


def row_named(name: str) -> KnownCause:
    return _rows()[name]


@cache
def _rows() -> dict[str, KnownCause]:
    """The table, best rank first. A healthy cluster never needs it, so it is loaded late."""
    from .table import BY_NAME

    return BY_NAME


def advice_of(row: KnownCause, platform: Platform = Platform.NONE, line: str = "") -> Match:
    advice = next((each for platforms, each in row.on.items() if platforms & platform), Advice(row.fix))
    return Match(row, advice.cause or row.cause, within_reach(advice.fix, platform), line)


def known_cause(text: str, setting: Setting = _UNKNOWN) -> Match | None:
    """The row of the best rank whose sign is in a whole log or a message."""
    return (_remembered if len(text) <= _LONGEST_MESSAGE else _search)(text, setting)


def telling_line(log: str, setting: Setting = _UNKNOWN) -> str:
    """The line that says most about why a program failed. It is not redacted."""
    found = known_cause(log, setting)
    return found.line if found else _open_complaint(log, setting)


def _search(text: str, setting: Setting) -> Match | None:
    if Where.DRIVER in setting.where:
        text = _WRAPPED_ERROR.sub(lambda found: " ".join(found[0].split()), text)
    found = _first_row(text, setting, of_kinds=False)
    return found or (_first_row(_open_complaint(text, setting), setting, of_kinds=True) if setting.has_failed else None)


def _first_row(text: str, setting: Setting, of_kinds: bool) -> Match | None:
    # The signs are ASCII, and this keeps each character at its place, as str.lower does not.
    lowered = text.encode("ascii", "replace").lower().decode()
    for row, parts in _signs(setting, of_kinds):
        span = parts[0] in lowered and _last_place(lowered, parts, row.unless)
        if span and not _is_past(row, lowered[span[1] :].partition("\n")[2]):
            return advice_of(row, setting.platform, excerpt(text, *span))
    return None


def _open_complaint(log: str, setting: Setting) -> str:
    """The gravest line of a log without a known cause. A sign in it is one that the program got over."""
    line = first_complaint(log)
    if (past := _first_row(line, setting, of_kinds=False)) is None:
        return line
    signs = [sign.lower().split(GAP) for sign in past.row.signs]
    rest = (
        each for each in log.splitlines() if not any(all(part in each.lower() for part in parts) for parts in signs)
    )
    return _open_complaint(shorter, setting) if len(shorter := "\n".join(rest)) < len(log.strip()) else ""


def _is_past(row: KnownCause, later: str) -> bool:
    """Whether the lines after a sign show that the program went on."""
    if any(words.lower() in later for words in row.over_by):
        return True
    if row.rank is Rank.WAITING:
        return bool(_GIVES_UP.search(later))
    return 0 < row.last_lines <= later.count("\n")


_remembered = lru_cache(maxsize=1024)(_search)


@cache
def _signs(setting: Setting, of_kinds: bool) -> list[tuple[KnownCause, list[str]]]:
    return [
        (row, sign.lower().split(GAP))
        for row in _rows().values()
        if row.where & setting.where and (row.while_running or not setting.is_ready)
        if (row.rank is Rank.KIND) == of_kinds
        for sign in row.signs
    ]


def _last_place(lowered: str, parts: list[str], unless: tuple[str, ...]) -> tuple[int, int] | None:
    """Where the parts stand in order, on the last line that has them."""
    before = len(lowered)
    for _ in range(_MOST_NEAR_MISSES):
        if (hit := lowered.rfind(parts[0], 0, before)) < 0:
            break
        before = lowered.rfind("\n", 0, hit) + 1
        line_end = lowered.find("\n", hit)
        line = lowered[before : line_end if line_end >= 0 else None]
        start = end = line.find(parts[0])
        for part in parts:
            if (place := line.find(part, end)) < 0:
                break
            end = place + len(part)
        else:
            if not any(word.lower() in line for word in unless):
                return before + start, before + end
    return None
