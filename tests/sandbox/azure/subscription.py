"""One subscription with one resource group, behind Resource Manager's routes."""

from __future__ import annotations

import json
import re
import time
import uuid
from collections.abc import Callable, Collection, Sequence
from typing import Self
from urllib.parse import parse_qsl, urlencode

from tests.sandbox.azure import entra
from tests.sandbox.azure.agent_pools import AgentPools
from tests.sandbox.azure.clusters import AgentPool, ManagedCluster
from tests.sandbox.azure.sizes import LOCATION, SIZES, SKUS
from tests.sandbox.azure.wire import FAULTS, ArmError, Json, invalid, reply
from tests.sandbox.cloudkit import HttpRequest, HttpResponse, RequestRecord, StandIn
from tests.sandbox.machines import ClusterFactory

SUBSCRIPTION = "00000000-0000-0000-0000-000000000000"
RESOURCE_GROUP = "sandbox"
_AKS_VERSION, _COMPUTE_VERSION = "2026-09-01", "2021-07-01"
_PROVIDERS = f"/subscriptions/{SUBSCRIPTION}/providers"
_OPERATIONS = f"{_PROVIDERS}/Microsoft.ContainerService/locations/{LOCATION}/operations"
_CLUSTER_ID = (
    f"/subscriptions/{SUBSCRIPTION}/resourceGroups/{{}}/providers/Microsoft.ContainerService/managedClusters/{{}}"
)
_CLUSTER = "(" + _CLUSTER_ID.format("[^/]+", "[^/]+") + ")"
_POOL = f"{_CLUSTER}/agentPools/([^/]+)"


class Azure(StandIn):
    """Each request is logged under the action that Azure's access control would check."""

    def __init__(self, cluster_factory: ClusterFactory | None = None, clock: Callable[[], float] = time.time) -> None:
        super().__init__(cluster_factory, clock)
        self.clusters: dict[str, ManagedCluster] = {}
        self.agent_pools = AgentPools(self)
        self._routes: list[tuple[str, str, str, Callable[..., HttpResponse]]] = [
            ("GET", _CLUSTER, "managedClusters/read", self._get_cluster),
            (
                "POST",
                f"{_CLUSTER}/listClusterUserCredential",
                "managedClusters/listClusterUserCredential/action",
                self._get_credentials,
            ),
            ("GET", f"{_CLUSTER}/agentPools", "managedClusters/agentPools/read", self._list_pools),
            ("GET", _POOL, "managedClusters/agentPools/read", self._get_pool),
            ("PUT", _POOL, "managedClusters/agentPools/write", self._put_pool),
            ("DELETE", _POOL, "managedClusters/agentPools/delete", self._delete_pool),
            ("GET", f"{_POOL}/machines", "managedClusters/agentPools/machines/read", self._list_machines),
            ("GET", f"{_OPERATIONS}/([^/]+)", "locations/operations/read", self._get_operation),
            ("GET", f"{_PROVIDERS}/Microsoft.Compute/skus", "skus/read", self._list_skus),
        ]

    def __enter__(self) -> Self:
        self.entra = entra.Entra(self.timeline.now, self.cleanup)
        return super().__enter__()

    @property
    def machine_types(self) -> Collection[str]:
        return list(SIZES)

    @property
    def env(self) -> dict[str, str]:
        return {
            "AZURE_SUBSCRIPTION_ID": SUBSCRIPTION,
            "AZURE_TENANT": entra.TENANT,
            "AZURE_CLIENT_ID": entra.CLIENT_ID,
            "AZURE_SECRET": entra.SECRET,
            "AZURE_AUTHORITY_HOST": self.entra.authority,
            "AZURE_ENDPOINT_URL": self.endpoint,
            "REQUESTS_CA_BUNDLE": str(self.entra.ca_file),
        }

    def seed_cluster(self, name: str, *, entra_id: bool = True) -> ManagedCluster:
        """A cluster with the system pool that AKS demands."""
        cluster = ManagedCluster(_CLUSTER_ID.format(RESOURCE_GROUP, name), name, entra_id)

        def authenticate(token: str) -> str | None:
            accepted = self.entra.accepts(token, entra.AKS_SERVER) if entra_id else token == cluster.local_token
            return entra.CLIENT_ID if accepted else None

        if self.cluster_factory:
            cluster.control_plane = self.cluster_factory(name, authenticate)
            self.cleanup.callback(cluster.control_plane.stop)
        self.clusters[name] = cluster
        self.seed_pool(name, "system", vmSize="Standard_D4s_v5", mode="System")
        return cluster

    def seed_pool(self, cluster: str, name: str, **properties: object) -> None:
        """Make a pool as another tool would."""
        with self.current_state():
            self.agent_pools.put(self.clusters[cluster], name, {"properties": properties}, {})
            self.settle()

    def autoscale(self, cluster: str, name: str, size: int) -> None:
        with self.current_state():
            pool = self.clusters[cluster].pools[name]
            pool.machines = size
            pool.properties |= {"count": size, "eTag": str(uuid.uuid4())}
            self.clusters[cluster].sync(pool)

    def seed_virtual_machines(self, cluster: str, name: str, size: str, count: int) -> None:
        """Make an autoscaled pool of the type VirtualMachines, which tells its size in properties of its own."""
        self.seed_pool(cluster, name, vmSize=size, count=count)
        self.clusters[cluster].pools[name].properties |= {
            "type": "VirtualMachines",
            "count": None,
            "vmSize": "",
            "virtualMachinesProfile": {"scale": {"autoscale": [{"size": size.lower(), "minCount": 1, "maxCount": 9}]}},
            "virtualMachineNodesStatus": [{"size": size, "count": count}],
        }

    def stop_pool(self, cluster: str, name: str) -> None:
        self.autoscale(cluster, name, 0)
        self.clusters[cluster].pools[name].properties["powerState"] = {"code": "Stopped"}

    def respond(self, request: HttpRequest) -> HttpResponse | None:
        for method, pattern, action, handle in self._routes:
            if method == request.method and (found := re.fullmatch(pattern, request.path, re.IGNORECASE)):
                return self._exchange(request, action, handle, found.groups())
        return ArmError(404, "SubscriptionNotFound", "The subscription or the route is not known.").response()

    def _exchange(
        self, request: HttpRequest, action: str, handle: Callable[..., HttpResponse], names: Sequence[str]
    ) -> HttpResponse | None:
        service = "Microsoft.Compute" if action == "skus/read" else "Microsoft.ContainerService"
        params = json.loads(request.body or "{}")
        record = RequestRecord(service, action, params, is_write=request.method in ("PUT", "DELETE"))

        def perform() -> HttpResponse:
            try:
                token = request.headers.get("authorization", "").removeprefix("Bearer ")
                if not self.entra.accepts(token, entra.MANAGER):
                    return FAULTS["expired_token"].response()
                version = _COMPUTE_VERSION if action == "skus/read" else _AKS_VERSION
                if dict(parse_qsl(request.query)).get("api-version") != version:
                    raise invalid(f"The api-version must be {version}.", "InvalidApiVersionParameter")
                return handle(request, *names)
            except ArmError as error:
                return error.response()

        return self.exchange(record, perform, lambda fault: FAULTS[fault].response())

    def _cluster(self, resource_id: str) -> ManagedCluster:
        for cluster in self.clusters.values():
            if cluster.id.lower() == resource_id.lower():
                return cluster
        raise ArmError(404, "ResourceNotFound", f"The resource '{resource_id}' was not found.")

    def _pool(self, cluster_id: str, name: str) -> AgentPool:
        if pool := self._cluster(cluster_id).pools.get(name):
            return pool
        raise ArmError(404, "NotFound", f"The agent pool '{name}' was not found.")

    def _page(self, request: HttpRequest, items: Sequence[Json]) -> HttpResponse:
        query = dict(parse_qsl(request.query))
        page, token = self.pager.page(items, query.get("$skiptoken"))
        link = f"{self.endpoint}{request.path}?{urlencode({**query, '$skiptoken': token})}"
        return reply(200, {"value": page, **({"nextLink": link} if token else {})})

    def _link(self, operation: str) -> dict[str, str]:
        return {"Azure-AsyncOperation": f"{self.endpoint}{_OPERATIONS}/{operation}?api-version={_AKS_VERSION}"}

    def _get_cluster(self, _: HttpRequest, cluster_id: str) -> HttpResponse:
        return reply(200, self._cluster(cluster_id).resource())

    def _get_credentials(self, _: HttpRequest, cluster_id: str) -> HttpResponse:
        return reply(200, self._cluster(cluster_id).user_credentials())

    def _list_pools(self, request: HttpRequest, cluster_id: str) -> HttpResponse:
        return self._page(request, [_resource(pool) for pool in self._cluster(cluster_id).pools.values()])

    def _get_pool(self, _: HttpRequest, cluster_id: str, name: str) -> HttpResponse:
        return reply(200, _resource(self._pool(cluster_id, name)))

    def _put_pool(self, request: HttpRequest, cluster_id: str, name: str) -> HttpResponse:
        cluster = self._cluster(cluster_id)
        status = 200 if name in cluster.pools else 201
        operation = self.agent_pools.put(cluster, name, json.loads(request.body), request.headers)
        return reply(status, _resource(cluster.pools[name]), self._link(operation))

    def _delete_pool(self, _: HttpRequest, cluster_id: str, name: str) -> HttpResponse:
        cluster = self._cluster(cluster_id)
        if name not in cluster.pools:
            return HttpResponse(204)
        return HttpResponse(202, headers=self._link(self.agent_pools.delete(cluster, cluster.pools[name])))

    def _list_machines(self, request: HttpRequest, cluster_id: str, name: str) -> HttpResponse:
        return self._page(request, [{"name": each} for each in self._pool(cluster_id, name).machine_names()])

    def _get_operation(self, _: HttpRequest, name: str) -> HttpResponse:
        return reply(200, self.agent_pools.operations[name])

    def _list_skus(self, request: HttpRequest) -> HttpResponse:
        here = dict(parse_qsl(request.query)).get("$filter") == f"location eq '{LOCATION}'"
        return self._page(request, SKUS if here else [])


def _resource(pool: AgentPool) -> Json:
    kind = "Microsoft.ContainerService/managedClusters/agentPools"
    return {"name": pool.name, "type": kind, "properties": pool.properties}
