"""Cloud Container Engine, of Open Telekom Cloud."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._clusters.model import ProviderEntry
from ..._core import inputs
from ..._core.inputs import Json
from ..._core.run import Run
from .rules import RULES
from .session import ACCESS_OPTIONS, Session

if TYPE_CHECKING:
    from .adapter import CcePools
    from .manager import CceManager
    from .market import CceMarket


def cluster(params: Json, run: Run) -> CceManager:
    from .cluster import CceCluster
    from .manager import CceManager

    return CceManager(CceCluster(Session(params, run), params), run)


def pools(params: Json, run: Run) -> CcePools:
    from .adapter import CcePools
    from .cluster import CceCluster

    stated = (params.get("pool_defaults") or {}).get("cce") or {}

    def wants(name: str) -> bool | None:
        return None if inputs.is_blank(stated.get(name)) else inputs.boolean(stated[name], f"pool_defaults: cce.{name}")

    return CcePools(
        CceCluster(Session(params, run), params),
        run,
        preflight=bool(params.get("preflight")),
        wants_addon=wants("gpu_addon"),
        wants_autoscaler=wants("autoscaler"),
    )


def market(params: Json, run: Run) -> CceMarket:
    from .catalog import Catalog
    from .market import CceMarket

    session = Session(params, run)
    return CceMarket(session, Catalog(session))


ENTRY = ProviderEntry(rules=RULES, access_options=ACCESS_OPTIONS, cluster=cluster, pools=pools, market=market)
