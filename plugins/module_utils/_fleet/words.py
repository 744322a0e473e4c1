"""The fleet in words and columns, for the terminal and the page alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from .._core.errors import some
from .._core.inputs import Json
from .._doctor.report import aligned
from .._model.counts import plural
from .groups import PARTS, UNKNOWN

_MOST_ROWS, _MOST_PODS = 20, 5  # in a terminal

Column = tuple[str, Callable[[Json], str]]


def number(value: int | None) -> str:
    return UNKNOWN if value is None else f"{value:,}"


def money(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.2f}"


def physical(group: Json) -> str:
    return number(group["physical"]) + ("+" if group["physical"] and group["uncounted_nodes"] else "")


def idle(group: Json) -> str:
    return "-" if group["idle"] is None else number(group["idle"]) + ("+" if group["unmeasured"] else "")


def cost(group: Json) -> str:
    is_partial = group["cost_per_hour"] is None and group["known_cost_per_hour"] is not None
    return money(group["known_cost_per_hour"]) + ("+" if is_partial else "")


def parts(group: Json) -> str:
    """Such as "3 of 8 shares requested, 2 pending"."""
    told = []
    for noun, key in PARTS.items():
        own = group[key]
        if own["total"] or own["pending"]:
            held = f"{number(own['requested'])} of " if own["requested"] != own["total"] else ""
            more = (f"{own[state]} {state}" for state in ("pending", "idle") if own[state])
            told.append(", ".join([f"{held}{plural(own['total'] or 0, noun)} requested", *more]))
    return "; ".join(told)


def versions(counts: Json) -> str:
    return ", ".join(f"{version} ({plural(count, 'node')})" for version, count in counts.items())


def _count(key: str) -> Callable[[Json], str]:
    return lambda group: number(group[key])


COLUMNS: Sequence[Column] = (
    ("GPUs", physical),
    ("requested", _count("requested")),
    ("idle", idle),
    ("free", _count("free")),
    ("out of service", _count("out_of_service")),
    ("pending", _count("pending")),
    ("largest job", _count("largest_job")),
    ("cost/h", cost),
)
NAMESPACE_COLUMNS = [each for each in COLUMNS if each[0] in ("requested", "idle", "pending", "cost/h")]


def sections(fleet: Json) -> list[tuple[str, list[tuple[str, Json]], Sequence[Column]]]:
    """Each way of grouping: its noun, its groups with their titles, and its columns."""
    read = [each for each in fleet["clusters"] if not each["error"]]

    def title(pool: Json) -> str:
        name = pool["name"] if len(fleet["clusters"]) == 1 else f"{pool['cluster']}/{pool['name']}"
        return f"{name} ({', '.join(pool['models'])})"

    def named(groups: Iterable[Json]) -> list[tuple[str, Json]]:
        return [(each["name"], each) for each in groups]

    every = [
        ("model", named(fleet["models"]), COLUMNS),
        ("cluster", named(read), COLUMNS),
        ("pool", [(title(each), each) for each in fleet["pools"]], COLUMNS),
        ("namespace", named(fleet["namespaces"]), NAMESPACE_COLUMNS),
    ]
    return [section for section in every if section[1]]


def summary(fleet: Json) -> str:
    totals, missing = fleet["totals"], fleet["unreachable_clusters"]
    lacking = f" Not reached: {some(missing)}." if missing else ""
    if not (read := len(fleet["clusters"]) - len(missing)):
        return f"No cluster was read.{lacking}"
    cards = f"{physical(totals)} GPU{'' if totals['physical'] == 1 else 's'}"
    cards = "An unknown number of GPUs" if totals["physical"] is None else cards
    states = ", ".join(
        f"{number(totals[key])} {key.replace('_', ' ')}" for key in ("requested", "free", "out_of_service")
    )
    return f"{cards} in {plural(read, 'cluster')}: {states}.{lacking}"


def headlines(totals: Json) -> Iterable[str]:
    if totals["pending_pods"]:
        wanted = [(totals["pending"], "GPU"), *((totals[key]["pending"], noun) for noun, key in PARTS.items())]
        amounts = " and ".join(plural(amount, noun) for amount, noun in wanted if amount)
        yield f"Pending: {amounts}, for {plural(totals['pending_pods'], 'pod')}."
    if totals["largest_job"]:
        size = plural(totals["largest_job"], "GPU")
        yield f"The largest job that fits now has {size}, on {totals['largest_job_node']}."
    if totals["known_cost_per_hour"]:
        keys = {"free": "free", "out of service": "out_of_service", "held but idle": "idle"}
        shares = [f"{money(value)} {word}" for word, key in keys.items() if (value := totals[f"{key}_cost_per_hour"])]
        of_which = f", of which {', '.join(shares)}" if shares else ""
        yield f"Cost per hour: {cost(totals)}{of_which} (list price for GPU machines)."


def remarks(fleet: Json) -> list[str]:
    """The clusters' notes. One that several share stands once."""
    clusters: dict[str, list[str]] = {}
    for cluster in fleet["clusters"]:
        for note in cluster["notes"]:
            clusters.setdefault(note, []).append(cluster["name"])
    return [f"{some(names)}: {note}" for note, names in clusters.items()]


def idle_devices(pod: Json) -> str:
    amounts = (
        (pod["gpus"], f"{pod['gpus']} {pod['model']}"),
        (pod["mig_slices"], plural(pod["mig_slices"], "MIG slice")),
    )
    return " and ".join(words for amount, words in amounts if amount)


def terminal_lines(fleet: Json) -> list[str]:
    lines = []
    for noun, groups, columns in sections(fleet):
        shown = groups[:_MOST_ROWS]
        headings = (
            noun,
            *(heading for heading, _ in columns),
            "shared" if any(parts(each) for _, each in shown) else "",
        )
        lines += aligned(
            [headings, *((title, *(cell(each) for _, cell in columns), parts(each)) for title, each in shown)]
        )
        lines += [*([f"and {len(groups) - len(shown)} more"] if len(groups) > len(shown) else ()), ""]
    lines += headlines(fleet["totals"])
    for name, key in (("Drivers", "driver_versions"), ("Kubernetes", "kubernetes_versions")):
        lines += [f"{name}: {versions(fleet['totals'][key])}."] if fleet["totals"][key] else []
    if pods := [
        f"{pod['cluster']}/{pod['namespace']}/{pod['name']} ({idle_devices(pod)})" for pod in fleet["idle_pods"]
    ]:
        lines.append(f"Held but idle: {some(pods, _MOST_PODS)}.")
    lines += remarks(fleet)
    return lines + [f"{each['name']}: unreachable. {each['error']}" for each in fleet["clusters"] if each["error"]]
