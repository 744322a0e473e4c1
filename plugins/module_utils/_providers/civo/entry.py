"""Civo Kubernetes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._clusters.model import ProviderEntry
from ..._core.inputs import Json
from ..._core.run import Run
from .rules import RULES
from .session import ACCESS_OPTIONS, Civo

if TYPE_CHECKING:
    from .adapter import CivoPools
    from .manager import CivoManager
    from .market import CivoMarket


def cluster(params: Json, run: Run) -> CivoManager:
    from .cluster import CivoCluster
    from .manager import CivoManager

    # The account costs a call, and only a teardown's listing shows it.
    is_listing = bool(params.get("preflight")) and params.get("state") == "absent"
    return CivoManager(CivoCluster(Civo(params, run), params.get("cluster"), names_account=is_listing), run)


def pools(params: Json, run: Run) -> CivoPools:
    from .adapter import CivoPools
    from .cluster import CivoCluster

    return CivoPools(
        CivoCluster(Civo(params, run), params.get("cluster")), run, preflight=bool(params.get("preflight"))
    )


def market(params: Json, run: Run) -> CivoMarket:
    from .catalog import Catalog
    from .market import CivoMarket

    civo = Civo(params, run)
    return CivoMarket(civo, Catalog(civo))


ENTRY = ProviderEntry(
    rules=RULES,
    access_options=ACCESS_OPTIONS,
    cluster=cluster,
    pools=pools,
    market=market,
    kubeconfig_command="civo kubernetes config {name} --region {region} --save",
)
