"""One cluster's count as the module returns it, and the sum of several such results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from .._core import inputs
from .._core.errors import sentence
from .._core.inputs import Json
from .._core.memory import collector_paused
from .._model.counts import plural
from .._stack.monitoring.queries import IDLE_PERCENT
from .census import Census, Tally
from .groups import PARTS, empty_group, largest_first, summed, summed_by
from .records import Contents
from .use import Use
from .waiting import waiting_pods

MOST_LISTED = 500  # of one cluster. Ansible walks every value of a result, and the counts stay whole

_LISTS = {"idle_pods": "idle pods", "pending_pods": "pending pods", "out_of_service_nodes": "nodes out of service"}
_KEYS = ("clusters", "models", "pools", "namespaces", *_LISTS)


@collector_paused()
def cluster_result(name: str, census: Census, contents: Contents, use: Use) -> Json:
    examples = {cell: tally.example for cell, tally in census.cells.items() if tally.example}
    waiting = list(waiting_pods(contents, examples))
    has_claims = any(pod.claims for pod in contents.pending.values())
    lacks_pending = contents.lacks_pending or (contents.lacks_claims if has_claims else "")
    namespaces = defaultdict(Tally, census.namespaces)
    for each in waiting:
        namespaces.setdefault(each.pod.namespace, Tally())
    for tally in namespaces.values():
        tally.unknown |= {"nodes", "largest_job"}
        if census.gaps:
            tally.unknown |= {"physical", "requested", "out_of_service", "unmeasured", "cost_per_hour"}
            tally.unknown |= {"known_cost_per_hour", "out_of_service_cost_per_hour"}
    cells = [
        {"pool": pool, "model": model, **tally.finished(bool(use.source))}
        for (pool, model), tally in census.cells.items()
    ]
    total = summed(cells)
    by_pool, by_model = summed_by(cells, "pool"), summed_by(cells, "model")
    by_namespace = largest_first({"name": key, **tally.finished(bool(use.source))} for key, tally in namespaces.items())
    pools, models, spaces = ({each["name"]: each for each in own} for own in (by_pool, by_model, by_namespace))
    for each in waiting:
        for group in (total, pools.get(each.pool), models.get(each.model), spaces[each.pod.namespace]):
            if group:
                each.add_to(group)
    for group in (total, *by_pool, *by_model, *by_namespace) if lacks_pending else ():
        group |= {"pending": None, "pending_pods": None} | {
            part: group[part] | {"pending": None} for part in PARTS.values()
        }
    models_of: dict[str, list[str]] = defaultdict(list)
    for pool, model in sorted(census.cells):
        models_of[pool].append(model)
    lists = {
        "idle_pods": census.idle_pods,
        "pending_pods": [each.to_result() for each in waiting],
        "out_of_service_nodes": census.out_of_service,
    }
    notes = [f"What pods hold is unknown: {gap}." for gap in sorted(census.gaps)]
    notes += [f"What pods wait for is unknown: {lacks_pending}."] if lacks_pending else []
    notes += [*_notes(total, use), *_cut(lists)]
    about = {"error": None, "use": {"source": use.source, "minutes": use.minutes or None}, "notes": notes}
    return {
        "clusters": [{"name": name, **total, **about}],
        "models": by_model,
        "pools": [{"cluster": name, "models": models_of[each["name"]], **each} for each in by_pool],
        "namespaces": by_namespace,
        **{key: [{"cluster": name, **each} for each in _most_first(own)[:MOST_LISTED]] for key, own in lists.items()},
    }


def _notes(total: Json, use: Use) -> Iterable[str]:
    why = "; ".join(use.problems)
    if not use.source:
        yield sentence(f"Use was not measured: {why}")
    else:
        span = (
            f"for {plural(use.minutes, 'minute')}, by Prometheus" if use.minutes else "at one reading of the exporters"
        )
        missing = f" There is no reading for {plural(total['unmeasured'], 'held GPU')}." if total["unmeasured"] else ""
        also = f" {sentence(why[:1].upper() + why[1:])}" if why else ""
        yield f"Idle means under {IDLE_PERCENT}% busy {span}.{missing}{also}"
    if count := total["uncounted_nodes"]:
        yield f"The cards of {plural(count, 'node')} are left out, as nothing tells their number. State the pool's gpu."
    if count := total["unpriced_nodes"]:
        yield f"No price is known for {plural(count, 'node')}. Give the price of each instance type in gpu_prices."


def _cut(lists: dict[str, list[Json]]) -> Iterable[str]:
    for key, entries in lists.items():
        if len(entries) > MOST_LISTED:
            yield f"Of {len(entries)} {_LISTS[key]}, the {MOST_LISTED} with the most GPUs are listed."


def _most_first(entries: Iterable[Json]) -> list[Json]:
    return sorted(entries, key=lambda each: (-(each["gpus"] or 0), each.get("namespace", ""), each["name"]))


def unreachable(name: str, error: str) -> Json:
    about = {"error": error, "use": {"source": None, "minutes": None}, "notes": []}
    return {**{key: [] for key in _KEYS}, "clusters": [{"name": name, **empty_group(None), **about}]}


def parse_results(raw: object) -> list[Json]:
    """Earlier results of the module, by the name of each cluster. That of a failed task stands for its cluster."""
    results = []
    for name, result in inputs.mapping(raw, "results").items():
        stated = dict(inputs.mapping(result, f"results: '{name}'"))
        if stated.get("failed") or stated.get("unreachable") is True:
            results.append(unreachable(str(name), str(stated.get("msg") or "The task failed.")))
        elif all(isinstance(stated.get(key), list) for key in _KEYS):
            results.append(stated)
        else:
            raise inputs.refuse(
                f"results: '{name}'", "is no result of gpu_fleet_info", "Give what its task registered."
            )
    return results


def without_twins(results: Sequence[Json], warn: Callable[[str], None]) -> list[Json]:
    """The results, with a cluster that was read under two names counted once."""
    kept: list[Json] = []
    for result in results:
        if twin := next((each for each in kept if _is_same(each, result)), None):
            first, second = (each["clusters"][0] for each in (twin, result))
            first["notes"] = [
                *first["notes"],
                f"'{second['name']}' leads to the same cluster, and is not counted again.",
            ]
            warn(f"'{first['name']}' and '{second['name']}' lead to the same cluster, which is counted once.")
        else:
            kept.append(result)
    return kept


def _is_same(first: Json, second: Json) -> bool:
    if first.get("snapshot"):
        return bool(first["snapshot"] == second.get("snapshot"))
    one, other = (each.get("cluster_identity") or {} for each in (first, second))
    key = "uid" if one.get("uid") and other.get("uid") else "fingerprint"
    return bool(one.get(key)) and one[key] == other.get(key)


def fleet_of(results: Sequence[Json]) -> Json:
    """The clusters together. The totals are those of the clusters that were read."""
    joined = {key: [entry for result in results for entry in result[key]] for key in _KEYS}
    read = [each for each in joined["clusters"] if not each["error"]]
    return {
        "totals": summed(read) if read else empty_group(None),
        "unreachable_clusters": [each["name"] for each in joined["clusters"] if each["error"]],
        **joined,
        **{key: summed_by(joined[key], "name") for key in ("models", "namespaces")},
        **{key: _most_first(joined[key]) for key in _LISTS},
    }
