"""The logic of gpu_fleet_info."""

from __future__ import annotations

from .._core import inputs
from .._core.inputs import Json
from .._core.memory import collector_paused
from .._core.run import Run
from .._fleet.census import Census, dra_holders
from .._fleet.reading import read_live, read_saved
from .._fleet.report import fleet_report
from .._fleet.result import cluster_result, parse_results, without_twins
from .._fleet.use import Source, Use, measure
from .._kube.access import other_route, resolve_access
from .._kube.client import KubeClient
from .._model.market import Marketplace
from .._model.platforms import CLOUDS
from .._model.prices import PriceList, parse_prices
from .._model.view import parse_pool_views
from .providers import PROVIDER_OPTIONS, PROVIDERS

OPTIONS: Json = {
    **PROVIDER_OPTIONS,
    "provider": {"type": "str", "default": "existing", "choices": list(PROVIDERS)},
    "cluster": {"type": "str"},
    "name": {"type": "str"},
    "pools": {"type": "raw"},
    "prices": {"type": "raw"},
    "measure_use": {"type": "bool", "default": True},
    "prometheus": {"type": "str"},
    "idle_minutes": {"type": "int", "default": 30},
    "snapshot": {"type": "path"},
    "results": {"type": "dict"},
    "report_dir": {"type": "path"},
}
_LONGEST_IDLE_MINUTES = 24 * 60


@collector_paused()
def describe_fleet(params: Json, run: Run) -> Json:
    if params.get("results") is None:
        result, origin = _count_cluster(params, run)
        return fleet_report([result], params.get("report_dir"), run) | origin
    if params.get("snapshot"):
        raise inputs.refuse("results", "cannot be used with snapshot, since no cluster is read", "Drop one of them.")
    return fleet_report(without_twins(parse_results(params["results"]), run.warn), params.get("report_dir"), run)


def _count_cluster(params: Json, run: Run) -> tuple[Json, Json]:
    """A cluster's result, and the keys that say what was read."""
    pools, table = parse_pool_views(params.get("pools")), parse_prices(params.get("prices"))
    prometheus, minutes = Source.parse(params.get("prometheus"), run), _idle_minutes(params)
    market: Marketplace | None = None
    if params.get("snapshot"):
        contents, origin = read_saved(params["snapshot"]), {"snapshot": params["snapshot"]}
        use = Use(problems=["a snapshot has no metrics"])
    else:
        if params["provider"] in CLOUDS:
            cloud = PROVIDERS[params["provider"]].pools(params, run)
            access, market = other_route(params) or cloud.cluster_access(), cloud.market
        else:
            access = resolve_access(params)
        kube = KubeClient(access, run.clock)
        contents, origin = read_live(kube), {"cluster_identity": kube.identity()}
        busy = {holder.node for holder in (*contents.holders.values(), *dra_holders(contents))}
        use = Use(problems=["that was turned off"])
        if params["measure_use"]:
            use = measure(kube, contents, busy, prometheus, minutes)
    prices = PriceList(table, market)
    census = Census(contents, pools, use, prices.hourly)
    result = cluster_result(params.get("name") or params.get("cluster") or "cluster", census, contents, use)
    if prices.trouble:
        result["clusters"][0]["notes"].append(f"The cloud's prices could not be read. {prices.trouble}")
    return result, origin


def _idle_minutes(params: Json) -> int:
    minutes = inputs.whole_number(params["idle_minutes"], "idle_minutes", minimum=1)
    if minutes > _LONGEST_IDLE_MINUTES:
        raise inputs.refuse("idle_minutes", f"is {minutes}, and the limit is {_LONGEST_IDLE_MINUTES}", "Give fewer.")
    return minutes
