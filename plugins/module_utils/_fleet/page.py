"""The fleet as one page, whose charts are bars of plain HTML."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._core.inputs import Json
from .._core.markup import Html, document, table, tag
from .._model.counts import plural
from . import words
from .groups import PARTS, UNKNOWN

_OPEN_ROWS = 12  # of a longer table, the rest are folded away
_SEGMENTS = {
    "busy": "requested",
    "idle": "requested, but idle",
    "free": "free",
    "out": "out of service",
    "unsure": UNKNOWN,
}
# The stripes are for those who cannot tell the colours apart.
_STYLE = """
body { max-width: 76rem } .busy { --tone: #3b6fc4 } .free { --tone: #4cb782 } .unsure { --tone: #8886 }
.idle { --tone: repeating-linear-gradient(90deg, #e8a317 0 4px, #f5cf7a 4px 6px) }
.out { --tone: repeating-linear-gradient(45deg, #cf222e 0 4px, #ee8d94 4px 6px) }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(8.5rem, 1fr)); gap: .6rem; margin: .8rem 0 }
.tiles div { border: 1px solid var(--line); border-radius: 6px; padding: .5rem .7rem }
.tiles b { display: block; font-size: 1.5rem } .tiles small { display: block }
.stack { display: flex; gap: 1px; height: .9rem; min-width: 3px }
.stack span { background: var(--tone); min-width: 2px }
.whole .stack { height: 1.5rem } .legend { display: flex; flex-wrap: wrap; gap: .2rem 1rem }
.legend i { display: inline-block; width: .8rem; height: .8rem; margin-right: .3rem; background: var(--tone) }
.scroll { overflow-x: auto } .scroll table { min-width: 46rem } summary { cursor: pointer; margin: .3rem 0 }
.groups table { table-layout: fixed; min-width: 62rem } .groups small { display: block }
.groups th:first-child { width: 21% } .groups th:nth-child(2) { width: 24% }
.groups td:first-child { overflow-wrap: anywhere }
.groups :is(th, td):nth-child(n+3) { text-align: right; font-variant-numeric: tabular-nums; overflow-wrap: normal }
"""


def render(fleet: Json) -> str:
    totals = fleet["totals"]
    failed = [each for each in fleet["clusters"] if each["error"]]
    body = tag(
        "body",
        tag("h1", "GPU fleet ", tag("small", fleet["time"])),
        tag("p", fleet["msg"], css=f"verdict {'bad' if failed else 'none'}"),
        *(
            tag("article", tag("b", f"{each['name']} is unreachable"), tag("p", each["error"]), css="bad")
            for each in failed
        ),
        *(_overview(totals) if len(failed) < len(fleet["clusters"]) else ()),
        *(part for section in words.sections(fleet) for part in _groups(*section)),
        *_lists(fleet),
        *([tag("h2", "Notes")] if words.remarks(fleet) else ()),
        *(tag("p", note) for note in words.remarks(fleet)),
    )
    return document("GPU fleet", body, _STYLE)


def _overview(totals: Json) -> list[Html]:
    def per_hour(key: str) -> str:
        return "" if totals[key] is None else f"{words.money(totals[key])} per hour"

    is_priced = totals["known_cost_per_hour"] is not None
    tiles = (
        (words.physical(totals), "GPUs", f"{words.cost(totals)} per hour" if is_priced else "cost unknown"),
        (words.number(totals["requested"]), "requested", ""),
        (
            words.idle(totals),
            "of them idle",
            "not measured" if totals["idle"] is None else per_hour("idle_cost_per_hour"),
        ),
        (words.number(totals["free"]), "free", per_hour("free_cost_per_hour")),
        (words.number(totals["out_of_service"]), "out of service", per_hour("out_of_service_cost_per_hour")),
        (words.number(totals["pending"]), "pending", ""),
        (words.number(totals["largest_job"]), "fit on one node now", totals["largest_job_node"] or ""),
    )
    shown = [css for css in _SEGMENTS if css != "unsure" or _amounts(totals)[css]]
    return [
        tag(
            "div",
            *(tag("div", tag("b", value), label, tag("small", more)) for value, label, more in tiles),
            css="tiles",
        ),
        tag("div", _bar(totals, totals["physical"]), css="whole"),
        tag("p", *(tag("span", tag("i", css=css), _SEGMENTS[css]) for css in shown), css="legend"),
        tag("p", tag("small", "Counts are whole cards. Costs are list prices for GPU machines. A + means at least.")),
    ]


def _amounts(group: Json) -> dict[str, int]:
    idle, requested = group["idle"] or 0, group["requested"] or 0
    known = {"busy": requested - idle, "idle": idle} if requested else {}
    known |= {"free": group["free"] or 0, "out": group["out_of_service"] or 0}
    return {**known, "unsure": (group["physical"] or 0) - sum(known.values())}


def _bar(group: Json, longest: int | None) -> Html:
    amounts = {css: amount for css, amount in _amounts(group).items() if amount > 0}
    if not amounts or not longest:
        return tag("div")
    told = {css: f"{amount} {_SEGMENTS[css]}" for css, amount in amounts.items()}
    return tag(
        "div",
        *(tag("span", css=css, style=f"flex: {amount}", title=told[css]) for css, amount in amounts.items()),
        css="stack",
        style=f"width: {100 * group['physical'] / longest:.1f}%",
        role="img",
        **{"aria-label": "; ".join(told.values())},
    )


def _groups(noun: str, groups: Sequence[tuple[str, Json]], columns: Sequence[words.Column]) -> list[Html]:
    longest = max(group["physical"] or 0 for _, group in groups)
    rows = [
        tag(
            "tr",
            tag("td", title),
            tag("td", _bar(group, longest), tag("small", words.parts(group))),
            *(tag("td", cell(group)) for _, cell in columns),
        )
        for title, group in groups
    ]
    return _section(f"By {noun}", (noun, "", *(heading for heading, _ in columns)), rows, "groups")


def _lists(fleet: Json) -> list[Html]:
    def rows(entries: Iterable[Sequence[str]]) -> list[Html]:
        return [tag("tr", *(tag("td", text) for text in entry)) for entry in entries]

    def wanted(pod: Json) -> str:
        amounts = ((pod["gpus"], "GPU"), *((pod[key], noun) for noun, key in PARTS.items()))
        return ", ".join(plural(amount, noun) for amount, noun in amounts if amount)

    def name(pod: Json) -> str:
        return f"{pod['namespace']}/{pod['name']}"

    idle = (
        (
            pod["cluster"],
            name(pod),
            pod["node"],
            words.idle_devices(pod),
            f"{pod['peak_percent']:g}%",
            words.money(pod["cost_per_hour"]),
        )
        for pod in fleet["idle_pods"]
    )
    pending = (
        (pod["cluster"], name(pod), wanted(pod), pod["model"] or "", pod["reason"]) for pod in fleet["pending_pods"]
    )
    out = (
        (node["cluster"], node["name"], node["pool"], words.number(node["gpus"]), node["reason"])
        for node in fleet["out_of_service_nodes"]
    )
    versions = (
        (
            pool["cluster"],
            pool["name"],
            words.versions(pool["driver_versions"]),
            words.versions(pool["kubernetes_versions"]),
        )
        for pool in fleet["pools"]
        if pool["nodes"]
    )
    return [
        *_section("Held but idle", ("cluster", "pod", "node", "idle", "peak use", "cost/h"), rows(idle)),
        *_section("Pending pods", ("cluster", "pod", "waits for", "model", "the scheduler says"), rows(pending)),
        *_section("Out of service", ("cluster", "node", "pool", "GPUs", "why"), rows(out)),
        *_section("Versions", ("cluster", "pool", "driver", "Kubernetes"), rows(versions)),
    ]


def _section(title: str, headings: Sequence[str], rows: Sequence[Html], css: str = "") -> list[Html]:
    def block(some: Sequence[Html]) -> Html:
        return tag("div", table(headings, some), css=f"scroll {css}".strip())

    rest = rows[_OPEN_ROWS:]
    folded = [tag("details", tag("summary", f"{len(rest)} more"), block(rest))] if rest else []
    return [tag("h2", title), block(rows[:_OPEN_ROWS]), *folded] if rows else []
