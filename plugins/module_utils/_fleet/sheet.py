"""The fleet as CSV, with one row for each group."""

from __future__ import annotations

import csv
import io
import re

from .._core.inputs import Json
from .groups import COSTS, PART_COUNTS, PARTS, STATES, UNKNOWN, VERSIONS
from .words import versions

_FIGURES = (
    *("nodes", "physical", *STATES, "split", "idle", "unmeasured", "pending", "pending_pods", "largest_job"),
    *(*COSTS, "known_cost_per_hour", "unpriced_nodes", "uncounted_nodes"),
)
_NOT_OF_A_NAMESPACE = ("nodes", "largest_job")
# A spreadsheet makes a formula, a number, a date or a truth value of these, even in quotes.
_NOT_TAKEN_AS_TEXT = re.compile(
    r"[\s=+@'-]|[\d\s.,:/%$()+e-]*\d[\d\s.,:/%$()+e-]*([ap]m?)?$|(true|false)$"
    r"|[\d\s./-]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\d\s./-]*$(?<!\D$)"
    r"|\d+[\s./-]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*$",
    re.IGNORECASE,
)
# Where the list separator is a semicolon or a tab, a spreadsheet starts a new cell after each.
_FORMULA_WITHIN = re.compile(r"""([;\t\r\n]["\s]*)(?=[=+@-])""")


def as_text(value: str) -> str:
    guarded = _FORMULA_WITHIN.sub(r"\1'", value)
    return f"'{guarded}" if _NOT_TAKEN_AS_TEXT.match(value) else guarded


def sheet(fleet: Json) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    of_parts = [(part, count) for part in PARTS.values() for count in PART_COUNTS]
    writer.writerow(("group", "cluster", "name", *_FIGURES, *map("_".join, of_parts), *VERSIONS, "error"))
    groups = [("total", {"name": "total", **fleet["totals"]})]
    groups += [(kind, each) for kind in ("model", "cluster", "pool", "namespace") for each in fleet[f"{kind}s"]]
    for kind, group in groups:
        figures = ["" if kind == "namespace" and key in _NOT_OF_A_NAMESPACE else group[key] for key in _FIGURES]
        figures += [group[part][count] for part, count in of_parts]
        before = (kind, group["name"] if kind == "cluster" else group.get("cluster", ""), group["name"])
        after = (*(versions(group[key]) for key in VERSIONS), group.get("error") or "")
        writer.writerow(
            (*map(as_text, before), *(UNKNOWN if each is None else each for each in figures), *map(as_text, after))
        )
    # Excel reads a file as UTF-8 only after this mark, which other programs take for part of the first heading.
    return ("" if text.getvalue().isascii() else "\ufeff") + text.getvalue()
