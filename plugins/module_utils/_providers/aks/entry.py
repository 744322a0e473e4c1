"""Azure Kubernetes Service."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._clusters.model import ProviderEntry
from ..._core.inputs import Json
from ..._core.run import Run
from .rules import RULES
from .session import ACCESS_OPTIONS

if TYPE_CHECKING:
    from .adapter import AksPools
    from .manager import AksManager
    from .market import AksMarket


def cluster(params: Json, run: Run) -> AksManager:
    from .cluster import AksCluster
    from .manager import AksManager

    return AksManager(AksCluster(params, run), run)


def pools(params: Json, run: Run) -> AksPools:
    from .adapter import AksPools
    from .cluster import AksCluster

    return AksPools(AksCluster(params, run), run, preflight=bool(params.get("preflight")))


def market(params: Json, run: Run) -> AksMarket:
    from .catalog import Catalog
    from .market import AksMarket, Region

    region = Region.of(params, run)
    return AksMarket(region, Catalog(region))


ENTRY = ProviderEntry(
    rules=RULES,
    access_options=ACCESS_OPTIONS,
    cluster=cluster,
    pools=pools,
    market=market,
    kubeconfig_command="az aks get-credentials -n {name} -g {resource_group} --subscription {account}",
)
