"""One account in one region, behind the API's routes."""

from __future__ import annotations

import json
import math
import re
import time
from collections.abc import Callable, Collection
from urllib.parse import parse_qsl

from tests.sandbox.civo.catalog import NETWORKS, REGION, SIZES, VERSIONS
from tests.sandbox.civo.kubernetes import Kubernetes
from tests.sandbox.civo.state import KubernetesCluster
from tests.sandbox.civo.wire import FAULTS, CivoError, Json, reply
from tests.sandbox.cloudkit import HttpRequest, HttpResponse, RequestRecord, StandIn
from tests.sandbox.machines import ClusterFactory

TOKEN = "sandbox-civo-api-key"
ACCOUNT = {"id": "5d0c7a52-6f1b-4c38-9e47-2b8a1f3d6c90", "label": "sandbox", "api_key": TOKEN}
_DONE = {"result": "success"}


class Civo(StandIn):
    """Each request is logged under its method and route, such as "PUT /kubernetes/clusters/{}/pools/{}"."""

    def __init__(self, cluster_factory: ClusterFactory | None = None, clock: Callable[[], float] = time.time) -> None:
        super().__init__(cluster_factory, clock)
        self.kubernetes = api = Kubernetes(self)
        # A handler takes the body, or the query of a GET, and then the ids in the path.
        self._routes: dict[str, Callable[..., object]] = {
            "GET /accounts": lambda _: {"page": 1, "per_page": 20, "pages": 1, "items": [ACCOUNT]},
            "GET /sizes": lambda _: list(SIZES.values()),
            "GET /regions": lambda _: [api.region],
            "GET /quota": lambda _: api.quota(),
            "GET /volumes": lambda _: api.volumes,
            "GET /networks": lambda _: NETWORKS,
            "GET /firewalls": lambda _: [api.firewall(each) for each in api.firewalls],
            "POST /firewalls": lambda body: {"id": api.create_firewall(body), **_DONE},
            "GET /firewalls/{}/rules": lambda _, firewall: api.firewall(firewall)["rules"],
            "DELETE /firewalls/{}": lambda _, firewall: api.delete_firewall(firewall),
            "GET /kubernetes/versions": lambda _: VERSIONS,
            "GET /kubernetes/clusters": self._list_clusters,
            "POST /kubernetes/clusters": lambda body: api.create_cluster(body).resource(),
            "GET /kubernetes/clusters/{}": lambda _, cluster: api.cluster(cluster).resource(),
            "PUT /kubernetes/clusters/{}": lambda body, cluster: api.update_cluster(api.cluster(cluster), body),
            "DELETE /kubernetes/clusters/{}": lambda _, cluster: api.delete_cluster(api.cluster(cluster)),
            "POST /kubernetes/clusters/{}/recycle": lambda body, cluster: api.recycle(api.cluster(cluster), body),
            "POST /kubernetes/clusters/{}/pools": lambda body, cluster: api.create_pool(api.cluster(cluster), body),
            "PUT /kubernetes/clusters/{}/pools/{}": lambda body, cluster, pool: api.update_pool(
                api.cluster(cluster), pool, body
            ),
            "DELETE /kubernetes/clusters/{}/pools/{}": lambda _, cluster, pool: api.delete_pool(
                api.cluster(cluster), pool
            ),
        }

    @property
    def machine_types(self) -> Collection[str]:
        return list(SIZES)

    @property
    def env(self) -> dict[str, str]:
        return {"CIVO_TOKEN": TOKEN, "CIVO_REGION": REGION, "CIVO_API_URL": self.endpoint}

    def cluster(self, name: str) -> KubernetesCluster:
        return next(each for each in self.kubernetes.clusters.values() if each.settings["name"] == name)

    def seed_cluster(self, name: str, cluster_type: str = "k3s") -> KubernetesCluster:
        """A cluster from the dashboard, with one pool that has no GPUs."""
        with self.current_state():
            network = {"network_id": NETWORKS[-1]["id"]}
            firewall = self.kubernetes.create_firewall({"name": f"{name}-firewall", **network})
            pools = [{"id": "dashboard", "size": "g4s.kube.medium", "count": 1}]
            cluster = self.kubernetes.create_cluster(
                {"name": name, "cluster_type": cluster_type, "firewall_id": firewall, "pools": pools, **network}
            )
            self.settle()
        return cluster

    def seed_pool(self, cluster: str, pool_id: str, **spec: object) -> None:
        """Make a pool as another tool would."""
        with self.current_state():
            self.kubernetes.create_pool(self.cluster(cluster), {"id": pool_id, **spec})
            self.settle()

    def autoscale(self, cluster: str, pool_id: str, size: int) -> None:
        with self.current_state():
            self.kubernetes.update_pool(self.cluster(cluster), pool_id, {"count": size})
            self.settle()

    def respond(self, request: HttpRequest) -> HttpResponse | None:
        for route in self._routes:
            pattern = route.replace(" ", " /v2").replace("{}", "([^/]+)")
            if found := re.fullmatch(pattern, f"{request.method} {request.path}"):
                return self._exchange(request, route, found.groups())
        return HttpResponse(404, b"404 page not found")

    def _exchange(self, request: HttpRequest, route: str, ids: tuple[str, ...]) -> HttpResponse | None:
        query = dict(parse_qsl(request.query))
        given = json.loads(request.body or "{}") if request.method in ("POST", "PUT") else query

        def perform() -> HttpResponse:
            try:
                if request.headers.get("authorization") != f"bearer {TOKEN}":
                    raise CivoError("authentication_invalid_key", "The API key is not valid")
                if not query.get("region") == given.get("region") == REGION:
                    raise CivoError("region_unavailable", "The region is not available")
                result = self._routes[route]({key: value for key, value in given.items() if key != "region"}, *ids)
            except CivoError as error:
                return error.response
            return reply(_DONE if result is None else result)

        record = RequestRecord("civo", route, given, is_write=request.method != "GET")
        return self.exchange(record, perform, FAULTS.__getitem__)

    def _list_clusters(self, query: Json) -> Json:
        clusters, page = list(self.kubernetes.clusters.values()), int(query.get("page", 1))
        size = min(self.page_size, int(query.get("per_page", 20)))
        items = [each.resource() for each in clusters[(page - 1) * size : page * size]]
        return {"page": page, "per_page": size, "pages": math.ceil(len(clusters) / size), "items": items}
