"""A report as one HTML page. It has no script and loads nothing, and every value passes through `_tag`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from html import escape

from .._core.inputs import Json

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_MOST_NAMED_CELLS = 96
# A state's colour, and a sign for those who cannot tell the colours apart. The gravest come first.
_STATES = {
    "error": ("bad", "✕"),
    "failed": ("bad", "✕"),
    "warning": ("warn", "!"),
    "not_tested": ("none", "?"),
    "ready": ("good", "✓"),
    "passed": ("good", "✓"),
}
_BANDWIDTHS = {"nccl": "within the node", "nccl_pair": "with another node"}
_MOST_GPU_ROWS = 1024
# By check: the title of its table, and the heading of each of a GPU's figures.
_GPU_TABLES = {
    "burn": (
        "Each GPU under load, the furthest behind its peers first",
        {
            "uuid": "GPU",
            "tflops": "TFLOPS",
            "tflops_of_peers": "Of its peers",
            "memory_gbps": "Memory GB/s",
            "memory_gbps_of_peers": "Of its peers",
            "wrong": "Wrong",
        },
    ),
    "health": (
        "Each GPU's health, failed nodes first",
        {"gpu": "GPU", "model": "Model", "pcie_width": "PCIe lanes", "nvlinks": "NVLinks", "temperature": "°C"},
    ),
}
_STYLE = """
:root { color-scheme: light dark; --line: #8884; --good: #1a7f37; --warn: #9a6700; --bad: #cf222e; --none: #656d76 }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 64rem; margin: 1.5rem auto; padding: 0 1rem;
  overflow-wrap: anywhere }
h1 { font-size: 1.4rem; margin: 0 } h2 { font-size: 1.1rem; margin: 1.4rem 0 .4rem }
h3 { font-size: 1rem; margin: .7rem 0 .3rem } p { margin: .3rem 0 } small { opacity: .7; font-weight: 400 }
.good { --tone: var(--good) } .warn { --tone: var(--warn) } .bad { --tone: var(--bad) } .none { --tone: var(--none) }
.verdict, article { border-left: 4px solid var(--tone); padding: .2rem .7rem; margin: .6rem 0 }
.verdict { font-weight: 600 } .grid { display: flex; flex-wrap: wrap; gap: 4px }
.cell { background: var(--tone); color: #fff; border-radius: 4px; padding: .2rem .5rem }
.dense .cell { width: 1.2rem; padding: 0; text-align: center; font-size: 11px }
pre { background: #8882; padding: .4rem .6rem; margin: .3rem 0; white-space: pre-wrap; user-select: all }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; padding: .2rem .6rem .2rem 0; border-bottom: 1px solid var(--line) }
td:not(:last-child) { overflow-wrap: normal } .bar { background: var(--tone); height: .8rem; min-width: 2px }
"""


class _Html(str):
    """Markup that this file made, as opposed to text."""


def _tag(name: str, *children: object, css: str = "", **attributes: str) -> _Html:
    stated = "".join(f' {key}="{escape(value)}"' for key, value in {"class": css, **attributes}.items() if value)
    inner = "".join(child if isinstance(child, _Html) else escape(str(child)) for child in children)
    return _Html(f"<{name}{stated}>{inner}</{name}>")


def render(report: Json) -> str:
    title = f"{report['name']}: GPU {report['report']} report"
    is_good = report.get("passed", report["ready"])
    body = _tag(
        "body",
        _tag("h1", title, " ", _tag("small", report["time"])),
        _tag("p", report["msg"], css=f"verdict {'good' if is_good else 'bad'}"),
        *_pools(report["pools"], report["nodes"]),
        *_findings(report["findings"]),
        *_unproven(report["nodes"]),
        *_warnings(report["nodes"]),
        *_bandwidth(report["nodes"]),
        *_gpus(report["nodes"]),
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{_tag('title', title)}<style>{_STYLE}</style></head>{body}</html>\n"
    )


def _pools(pools: Sequence[Json], nodes: Sequence[Json]) -> list[_Html]:
    members: dict[str, list[Json]] = defaultdict(list)
    for node in nodes:
        members[node["pool"]].append(node)
    by_name = {pool["name"]: pool for pool in pools}
    parts = [_tag("h2", "Nodes")] if pools or nodes else []
    for name in dict.fromkeys([*by_name, *members]):
        pool = by_name.get(name, {})
        own = sorted(members[name], key=lambda node: list(_STATES).index(node["state"]))
        facts = [f"{count} {_words(state)}" for state, count in Counter(node["state"] for node in own).items()]
        facts = facts or ["no node in this report"]
        if pool.get("allocatable"):
            facts.append(f"{pool['allocatable']} allocatable")
        if pool.get("expected_gpus"):
            facts.append(f"{pool['schedulable_gpus']} of {pool['expected_gpus']} schedulable")
        is_dense = len(own) > _MOST_NAMED_CELLS
        parts.append(_tag("h3", name, " ", _tag("small", ", ".join(facts))))
        parts.append(_tag("div", *(_cell(node, is_dense) for node in own), css="grid dense" if is_dense else "grid"))
    return parts


def _cell(node: Json, is_dense: bool) -> _Html:
    tone, sign = _STATES[node["state"]]
    about = ", ".join(filter(None, (node["name"], _words(node["state"]), node.get("code"))))
    return _tag("span", sign if is_dense else f"{sign} {node['name']}", css=f"cell {tone}", title=about)


def _findings(findings: Sequence[Json]) -> list[_Html]:
    parts = [_tag("h2", "Findings"), *([] if findings else [_tag("p", "None.")])]
    for finding in findings:
        nodes = finding["nodes"]
        every_node = [_tag("details", _tag("summary", f"All {len(nodes)} nodes"), ", ".join(nodes))]
        parts.append(
            _tag(
                "article",
                _tag("b", f"{finding['severity']}: {finding['code']}"),
                _tag("p", finding["message"]),
                *(every_node if len(nodes) > 3 else ()),
                _tag("pre", finding["fix"]),
                *(_tag("p", f"As a result: {each}") for each in finding.get("consequences", ())),
                css=_STATES[finding["severity"]][0],
            )
        )
    return parts


def _unproven(nodes: Sequence[Json]) -> list[_Html]:
    rows = [
        _tag("tr", *(_tag("td", text) for text in (node["name"], check, _words(result["state"]), result["detail"])))
        for state in ("failed", "not_tested")
        for node in nodes
        for check, result in node.get("checks", {}).items()
        if result["state"] == state
    ]
    return [_tag("h2", "Checks that did not pass"), _table(("Node", "Check", "Result", "Why"), rows)] if rows else []


def _warnings(nodes: Sequence[Json]) -> list[_Html]:
    rows = [
        _tag("tr", *(_tag("td", text) for text in (node["name"], check, result["warning"])))
        for node in nodes
        for check, result in node.get("checks", {}).items()
        if "warning" in result
    ]
    return [_tag("h2", "Checks that passed with a warning"), _table(("Node", "Check", "Why"), rows)] if rows else []


def _gpus(nodes: Sequence[Json]) -> list[_Html]:
    parts = []
    for check, (title, headings) in _GPU_TABLES.items():
        results = ((node, node.get("checks", {}).get(check, {})) for node in nodes)
        gpus = [(node, result["state"], gpu) for node, result in results for gpu in result.get("gpus", ())]
        gpus.sort(key=lambda each: (min(_shares(each[2]).values(), default=1), each[1] != "failed"))
        rows = []
        for node, _, gpu in gpus[:_MOST_GPU_ROWS]:
            shown = gpu | {name: f"{share:.0%}" for name, share in _shares(gpu).items()}
            texts = (node["name"], node["pool"], *(shown.get(name, "") for name in headings))
            rows.append(_tag("tr", *(_tag("td", text) for text in texts)))
        if rows:
            parts += [_tag("h2", title), _table(("Node", "Pool", *headings.values()), rows)]
        if len(gpus) > len(rows):
            parts.append(_tag("p", f"The JSON report has {len(gpus) - len(rows)} more."))
    return parts


def _shares(gpu: Json) -> dict[str, float]:
    return {name: share for name, share in gpu.items() if name.endswith("_of_peers")}


def _bandwidth(nodes: Sequence[Json]) -> list[_Html]:
    parts = []
    for check, scope in _BANDWIDTHS.items():
        results = ((node, node.get("checks", {}).get(check, {})) for node in nodes)
        measured = [(node, result) for node, result in results if result.get("busbw") is not None]
        highest = max((result["busbw"] for _, result in measured), default=0) or 1
        rows = []
        for node, result in sorted(measured, key=lambda each: (each[0]["pool"], each[1]["busbw"])):
            width = f"width: {100 * result['busbw'] / highest:.0f}%"
            bar = _tag("div", css=f"bar {_STATES[result['state']][0]}", style=width)
            cells = (_tag("td", text) for text in (node["name"], node["pool"], f"{result['busbw']:.1f}"))
            rows.append(_tag("tr", *cells, _tag("td", bar, style="width: 55%")))
        if rows:
            parts += [_tag("h2", f"NCCL bus bandwidth {scope}"), _table(("Node", "Pool", "GB/s", ""), rows)]
    return parts


def _table(headings: Sequence[str], rows: Sequence[_Html]) -> _Html:
    return _tag("table", _tag("tr", *(_tag("th", heading) for heading in headings)), *rows)


def _words(state: str) -> str:
    return state.replace("_", " ")
