"""Google Kubernetes Engine."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._clusters.model import ProviderEntry
from ..._core.inputs import Json
from ..._core.run import Run
from ..._kube.access import other_route
from .login import ACCESS_OPTIONS
from .rules import RULES

if TYPE_CHECKING:
    from .adapter import GkePools
    from .market import GoogleMarket
    from .setup.manager import GkeManager


def cluster(params: Json, run: Run) -> GkeManager:
    from .api import Google
    from .setup.manager import GkeManager

    return GkeManager(Google(params, run), params.get("cluster"), other_route(params), params.get("gke_api_address"))


def pools(params: Json, run: Run) -> GkePools:
    from .adapter import GkePools

    return GkePools(cluster(params, run), preflight=bool(params.get("preflight")))


def market(params: Json, run: Run) -> GoogleMarket:
    from .api import Google
    from .catalog import Catalog
    from .market import GoogleMarket

    google = Google(params, run)
    return GoogleMarket(google, Catalog(google))


ENTRY = ProviderEntry(
    rules=RULES,
    access_options=ACCESS_OPTIONS,
    cluster=cluster,
    pools=pools,
    market=market,
    kubeconfig_command="gcloud container clusters get-credentials {name} --location {location} --project {project}",
)
