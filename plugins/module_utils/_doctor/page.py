"""The page of a diagnosis or of a workload check."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from .._core.inputs import Json
from .._core.markup import Html, document, table, tag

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


def render(report: Json) -> str:
    title = f"{report['name']}: GPU {report['report']} report"
    is_good = report.get("passed", report["ready"])
    body = tag(
        "body",
        tag("h1", title, " ", tag("small", report["time"])),
        tag("p", report["msg"], css=f"verdict {'good' if is_good else 'bad'}"),
        *_pools(report["pools"], report["nodes"]),
        *_findings(report["findings"]),
        *_unproven(report["nodes"]),
        *_warnings(report["nodes"]),
        *_bandwidth(report["nodes"]),
        *_gpus(report["nodes"]),
    )
    return document(title, body)


def _pools(pools: Sequence[Json], nodes: Sequence[Json]) -> list[Html]:
    members: dict[str, list[Json]] = defaultdict(list)
    for node in nodes:
        members[node["pool"]].append(node)
    by_name = {pool["name"]: pool for pool in pools}
    parts = [tag("h2", "Nodes")] if pools or nodes else []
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
        parts.append(tag("h3", name, " ", tag("small", ", ".join(facts))))
        parts.append(tag("div", *(_cell(node, is_dense) for node in own), css="grid dense" if is_dense else "grid"))
    return parts


def _cell(node: Json, is_dense: bool) -> Html:
    tone, sign = _STATES[node["state"]]
    about = ", ".join(filter(None, (node["name"], _words(node["state"]), node.get("code"))))
    return tag("span", sign if is_dense else f"{sign} {node['name']}", css=f"cell {tone}", title=about)


def _findings(findings: Sequence[Json]) -> list[Html]:
    parts = [tag("h2", "Findings"), *([] if findings else [tag("p", "None.")])]
    for finding in findings:
        nodes = finding["nodes"]
        every_node = [tag("details", tag("summary", f"All {len(nodes)} nodes"), ", ".join(nodes))]
        parts.append(
            tag(
                "article",
                tag("b", f"{finding['severity']}: {finding['code']}"),
                tag("p", finding["message"]),
                *(every_node if len(nodes) > 3 else ()),
                tag("pre", finding["fix"]),
                *(tag("p", f"As a result: {each}") for each in finding.get("consequences", ())),
                css=_STATES[finding["severity"]][0],
            )
        )
    return parts


def _unproven(nodes: Sequence[Json]) -> list[Html]:
    rows = [
        tag("tr", *(tag("td", text) for text in (node["name"], check, _words(result["state"]), result["detail"])))
        for state in ("failed", "not_tested")
        for node in nodes
        for check, result in node.get("checks", {}).items()
        if result["state"] == state
    ]
    return [tag("h2", "Checks that did not pass"), table(("Node", "Check", "Result", "Why"), rows)] if rows else []


def _warnings(nodes: Sequence[Json]) -> list[Html]:
    rows = [
        tag("tr", *(tag("td", text) for text in (node["name"], check, result["warning"])))
        for node in nodes
        for check, result in node.get("checks", {}).items()
        if "warning" in result
    ]
    return [tag("h2", "Checks that passed with a warning"), table(("Node", "Check", "Why"), rows)] if rows else []


def _gpus(nodes: Sequence[Json]) -> list[Html]:
    parts = []
    for check, (title, headings) in _GPU_TABLES.items():
        results = ((node, node.get("checks", {}).get(check, {})) for node in nodes)
        gpus = [(node, result["state"], gpu) for node, result in results for gpu in result.get("gpus", ())]
        gpus.sort(key=lambda each: (min(_shares(each[2]).values(), default=1), each[1] != "failed"))
        rows = []
        for node, _, gpu in gpus[:_MOST_GPU_ROWS]:
            shown = gpu | {name: f"{share:.0%}" for name, share in _shares(gpu).items()}
            texts = (node["name"], node["pool"], *(shown.get(name, "") for name in headings))
            rows.append(tag("tr", *(tag("td", text) for text in texts)))
        if rows:
            parts += [tag("h2", title), table(("Node", "Pool", *headings.values()), rows)]
        if len(gpus) > len(rows):
            parts.append(tag("p", f"The JSON report has {len(gpus) - len(rows)} more."))
    return parts


def _shares(gpu: Json) -> dict[str, float]:
    return {name: share for name, share in gpu.items() if name.endswith("_of_peers")}


def _bandwidth(nodes: Sequence[Json]) -> list[Html]:
    parts = []
    for check, scope in _BANDWIDTHS.items():
        results = ((node, node.get("checks", {}).get(check, {})) for node in nodes)
        measured = [(node, result) for node, result in results if result.get("busbw") is not None]
        highest = max((result["busbw"] for _, result in measured), default=0) or 1
        rows = []
        for node, result in sorted(measured, key=lambda each: (each[0]["pool"], each[1]["busbw"])):
            width = f"width: {100 * result['busbw'] / highest:.0f}%"
            bar = tag("div", css=f"bar {_STATES[result['state']][0]}", style=width)
            cells = (tag("td", text) for text in (node["name"], node["pool"], f"{result['busbw']:.1f}"))
            rows.append(tag("tr", *cells, tag("td", bar, style="width: 55%")))
        if rows:
            parts += [tag("h2", f"NCCL bus bandwidth {scope}"), table(("Node", "Pool", "GB/s", ""), rows)]
    return parts


def _words(state: str) -> str:
    return state.replace("_", " ")
