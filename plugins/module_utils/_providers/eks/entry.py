"""Amazon EKS."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._clusters.model import ProviderEntry
from ..._core.inputs import Json
from ..._core.run import Run
from ..._kube.access import other_route
from .rules import RULES
from .session import ACCESS_OPTIONS, Aws

if TYPE_CHECKING:
    from .adapter import EksPools
    from .cluster import EksCluster
    from .manager import EksManager
    from .market import AwsMarket


def cluster(params: Json, run: Run) -> EksManager:
    from .manager import EksManager

    return EksManager(_cluster(params, run), other_route(params), run)


def pools(params: Json, run: Run) -> EksPools:
    from .adapter import EksPools

    return EksPools(_cluster(params, run), run, preflight=bool(params.get("preflight")), route=other_route(params))


def market(params: Json, run: Run) -> AwsMarket:
    from .catalog import Catalog
    from .market import AwsMarket

    aws = Aws(params, run)
    return AwsMarket(aws, Catalog(aws))


def _cluster(params: Json, run: Run) -> EksCluster:
    from .cluster import EksCluster

    return EksCluster(Aws(params, run), params.get("cluster"))


ENTRY = ProviderEntry(
    rules=RULES,
    access_options=ACCESS_OPTIONS,
    cluster=cluster,
    pools=pools,
    market=market,
    kubeconfig_command="aws eks update-kubeconfig --name {name} --region {region}",
)
