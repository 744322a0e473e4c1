"""The line to quote from a log whose cause is not in the table."""

from __future__ import annotations

import re

_LONGEST = 560  # what a quote keeps, less room for redaction
_MOST_LINES = 5000

# Lines that follow any failure, or that healthy programs print too.
_SAYS_NOTHING = re.compile(
    r"see root cause above|engine core initialization failed|engine process failed to start|enginecore failed to start"
    r"|\.\. \S+ pid \d+: test failure|test failure \S+:\d+$"
    r"|childfailederror|^traceback \(most|\] traceback \(most|during handling of the above|above exception was the"
    r"|^make(\[\d+\])?: \*\*\*|installation has failed|please see the file|some warnings being treated"
    r"|stopping nvidia persistence|unloading nvidia driver|unmounting nvidia driver|shutting down|caught signal"
    r"|retrying after|module verification failed|unable to determine the (path|default x)|failed to get d-bus"
    r"|detected non-tegra|ignoring error|error: init \d+ result="
    r"|states not ready: |the object has been modified|read net iface attribute"
    r"|selected configuration not currently applied|not collecting \w+ metrics|^make: .*leaving directory"
    r"|could not locate|error 0\b|errors?[=:] ?(0|null|nil|<nil>|none|\"\")(\W|$)|fail_?on_?init_?error|-werror"
    r"|^\++ |^goroutine \d|^\s+(at |file \"|raise |/\S+\.go:\d)|^exit status \d+$|^command terminated with"
)
_TROUBLE = (
    r"(?i:\b(error|fail(ed|ure|s)?|unable to|cannot|could not|couldn't|no such|denied|timed out"
    r"|not (found|defined|supported|permitted))\b)"
)
# The gravest first. A crash outranks an error, since programs log errors that they survive.
_COMPLAINTS = tuple(
    map(
        re.compile,
        (
            r"NCCL WARN",
            r"Test (CUDA|NCCL) failure",
            r"^panic: |^fatal error: |level=(fatal|panic)|\"level\":\"(fatal|panic)\"|^F\d{4} |\bFATAL\b",
            r"(^|[\])] +)(\w+\.)*\w+(Error|Exception): \S",
            r"\bERROR\b|\b[Ee]rror: |level=error|\"level\":\"error\"|^E\d{4} |^E: ",
            rf"^(?![IW]\d{{4}} |.*(?i:level=(warn|info|debug)|warning:)).*{_TROUBLE}",
            _TROUBLE,
        ),
    )
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# A program that ends on an error logs it last, so complaints near the end are tried before the rest.
_NEAR_THE_END = 40


def first_complaint(log: str) -> str:
    """The first line of the gravest kind, as what follows it is mostly its consequence. Or else the last line."""
    lines = [_COLOUR.sub("", line).rstrip() for line in log.splitlines()[-_MOST_LINES:]]
    lines = [line for line in lines if line]
    telling = [line for line in lines if not _SAYS_NOTHING.search(line[:_LONGEST].lower())]
    for complaint in _COMPLAINTS:
        for part in (telling[-_NEAR_THE_END:], telling) if complaint in _COMPLAINTS[-3:] else (telling,):
            for line in part:
                if found := complaint.search(line, 0, 4 * _LONGEST):
                    return excerpt(line, *found.span())
    return (telling or lines or [""])[-1].strip()


def excerpt(text: str, start: int, end: int) -> str:
    """The line around a place. A long one loses whole words, so that no secret is parted from what marks it."""
    first = text.rfind("\n", 0, start) + 1
    last = text.find("\n", end)
    line = text[first : last if last >= 0 else None]
    if len(line) <= _LONGEST or end - first <= _LONGEST - 120:
        return line.strip()
    # Runtimes wrap an error in clause after clause, and the cause comes last.
    earliest = min(start - first, max(0, min(end - first + 120, len(line)) - _LONGEST))
    clause = line.find(": ", earliest, start - first)
    return line[clause + 2 if clause >= 0 and not _MARKS_A_SECRET.search(line, 0, clause) else start - first :].strip()


_MARKS_A_SECRET = re.compile(r"token|secret|pass|key|auth|cookie", re.I)
