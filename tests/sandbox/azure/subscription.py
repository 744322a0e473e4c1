"""One subscription behind Resource Manager's routes."""

from __future__ import annotations

import json
import re
import time
import uuid
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Self
from urllib.parse import parse_qsl, urlencode

from tests.sandbox.azure import entra, reservations
from tests.sandbox.azure.agent_pools import AgentPools
from tests.sandbox.azure.clusters import AgentPool, ManagedCluster
from tests.sandbox.azure.managed_clusters import LONG_TERM, ManagedClusters, versions
from tests.sandbox.azure.manager import RESOURCE_GROUP as RESOURCE_GROUP
from tests.sandbox.azure.manager import ResourceManager
from tests.sandbox.azure.prices import PRICES_PATH, retail_prices
from tests.sandbox.azure.sizes import LOCATION, SIZES, SKUS
from tests.sandbox.azure.wire import FAULTS, SUBSCRIPTION, ArmError, Json, invalid, reply
from tests.sandbox.cloudkit import HttpRequest, HttpResponse, RequestRecord, StandIn
from tests.sandbox.machines import ClusterFactory

_AKS, _COMPUTE = "Microsoft.ContainerService", "Microsoft.Compute"
_RESOURCES, _AUTHORIZATION = "Microsoft.Resources", "Microsoft.Authorization"
_PROVIDERS = f"/subscriptions/{SUBSCRIPTION}/providers"
_REGION = f"{_PROVIDERS}/{_AKS}/locations/{LOCATION}"
_GROUP = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/([^/]+)"
_CLUSTER_ID = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/{{}}/providers/{_AKS}/managedClusters/{{}}"
_CLUSTER = "(" + _CLUSTER_ID.format("[^/]+", "[^/]+") + ")"
_POOL = f"{_CLUSTER}/agentPools/([^/]+)"
_RESERVATIONS = f"(.+/providers/{_COMPUTE}/capacityReservationGroups/[^/]+)/capacityReservations"
# These resources have versions of their own.
_OWN_VERSIONS = {"locks/read": "2016-09-01", "skus/read": "2021-07-01"}

Handler = Callable[..., HttpResponse]


class Azure(StandIn):
    """Each request is logged under the action that Azure's access control would check."""

    def __init__(self, cluster_factory: ClusterFactory | None = None, clock: Callable[[], float] = time.time) -> None:
        super().__init__(cluster_factory, clock)
        self.agent_pools = AgentPools(
            self, lambda: [pool for each in self.clusters.values() for pool in each.pools.values()]
        )
        self.manager = ResourceManager(self, lambda: [cluster.id for cluster in self.clusters.values()])
        self.api_versions = {
            _AKS: "2026-09-01",
            _COMPUTE: "2026-04-01",
            _RESOURCES: "2021-04-01",
            _AUTHORIZATION: "2022-04-01",
        }
        pools, groups = "managedClusters/agentPools", "subscriptions/resourceGroups"
        reserved = "capacityReservationGroups"
        self._routes: dict[str, list[tuple[str, str, str, Handler]]] = {
            _AKS: [
                ("GET", _CLUSTER, "managedClusters/read", self._get_cluster),
                ("PUT", _CLUSTER, "managedClusters/write", self._put_cluster),
                ("DELETE", _CLUSTER, "managedClusters/delete", self._delete_cluster),
                (
                    "POST",
                    f"{_CLUSTER}/listClusterUserCredential",
                    "managedClusters/listClusterUserCredential/action",
                    self._get_credentials,
                ),
                ("GET", f"{_CLUSTER}/agentPools", f"{pools}/read", self._list_pools),
                ("GET", _POOL, f"{pools}/read", self._get_pool),
                ("PUT", _POOL, f"{pools}/write", self._put_pool),
                ("DELETE", _POOL, f"{pools}/delete", self._delete_pool),
                ("POST", f"{_POOL}/abort", f"{pools}/abort/action", self._abort),
                ("POST", f"{_POOL}/deleteMachines", f"{pools}/deleteMachines/action", self._delete_machines),
                ("GET", f"{_POOL}/machines", f"{pools}/machines/read", self._list_machines),
                ("GET", f"{_REGION}/operations/([^/]+)", "locations/operations/read", self._get_operation),
                ("GET", f"{_REGION}/kubernetesVersions", "locations/kubernetesversions/read", _answer(versions)),
            ],
            _COMPUTE: [
                ("GET", f"{_PROVIDERS}/{_COMPUTE}/skus", "skus/read", self._list_skus),
                ("POST", "(.+)/restart", "virtualMachineScaleSets/virtualMachines/restart/action", self._restart),
                ("GET", f"{_PROVIDERS}/{_COMPUTE}/locations/{LOCATION}/usages", "locations/usages/read", self._usages),
                ("GET", f"{_PROVIDERS}/{_COMPUTE}/{reserved}", f"{reserved}/read", self._list_reservation_groups),
                ("GET", _RESERVATIONS, f"{reserved}/capacityReservations/read", self._list_reservations),
                ("GET", f"{_RESERVATIONS}/first", f"{reserved}/capacityReservations/read", self._get_reservation),
            ],
            _RESOURCES: [
                ("GET", f"{_PROVIDERS}/([^/]+)", "subscriptions/providers/read", _answer(self.manager.provider)),
                ("GET", _GROUP, f"{groups}/read", _answer(self.manager.group)),
                ("PUT", _GROUP, f"{groups}/write", self._put_group),
                ("DELETE", _GROUP, f"{groups}/delete", self._delete_group),
                ("GET", f"{_GROUP}/resources", f"{groups}/resources/read", self._list_resources),
            ],
            _AUTHORIZATION: [
                ("GET", f"(.+)/providers/{_AUTHORIZATION}/permissions", "permissions/read", self._list_permissions),
                ("GET", f"(.+)/providers/{_AUTHORIZATION}/locks", "locks/read", self._list_locks),
            ],
        }

    def __enter__(self) -> Self:
        self.entra = entra.Entra(self.timeline.now, self.cleanup)
        self.managed_clusters = ManagedClusters(self, self.agent_pools, self.entra)
        return super().__enter__()

    @property
    def clusters(self) -> dict[str, ManagedCluster]:
        return self.managed_clusters.by_name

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
            "AZURE_PRICES_URL": f"{self.endpoint}{PRICES_PATH}",
            "REQUESTS_CA_BUNDLE": str(self.entra.ca_file),
        }

    def seed_cluster(self, name: str, *, entra_id: bool = True, **system_pool: object) -> ManagedCluster:
        """A cluster on 1.34 with long-term support, and with the system pool that AKS demands."""
        properties = {
            "dnsPrefix": "seeded",
            "kubernetesVersion": "1.34",
            "supportPlan": LONG_TERM,
            "agentPoolProfiles": [{"name": "system", "vmSize": "Standard_D4s_v5", "mode": "System", **system_pool}],
            **({"aadProfile": {"managed": True}} if entra_id else {}),
            **({"networkProfile": {"networkPlugin": "azure"}} if "podSubnetID" in system_pool else {}),
        }
        body = {"location": LOCATION, "sku": {"name": "Base", "tier": "Premium"}, "identity": {"type": "UserAssigned"}}
        with self.current_state():
            self.managed_clusters.create(_CLUSTER_ID.format(RESOURCE_GROUP, name), body | {"properties": properties})
            self.settle()
        return self.clusters[name]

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
        if request.path == PRICES_PATH:
            record = RequestRecord("prices", "retail/prices", {}, is_write=False)
            return self.exchange(record, partial(retail_prices, request), lambda fault: FAULTS[fault].response())
        for service, routes in self._routes.items():
            for method, pattern, action, handle in routes:
                if method == request.method and (found := re.fullmatch(pattern, request.path, re.IGNORECASE)):
                    is_write = method != "GET" and handle != self._get_credentials
                    record = RequestRecord(service, action, json.loads(request.body or "{}"), is_write=is_write)
                    perform = partial(self._perform, request, record, handle, found.groups())
                    return self.exchange(record, perform, lambda fault: FAULTS[fault].response())
        return ArmError(404, "SubscriptionNotFound", "The subscription or the route is not known.").response()

    def _perform(
        self, request: HttpRequest, record: RequestRecord, handle: Handler, names: Sequence[str]
    ) -> HttpResponse:
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if not self.entra.accepts(token, entra.MANAGER):
            return FAULTS["expired_token"].response()
        if not self.manager.allows(f"{record.service}/{record.operation}"):
            return FAULTS["denied"].response()
        version = _OWN_VERSIONS.get(record.operation, self.api_versions[record.service])
        try:
            if dict(parse_qsl(request.query)).get("api-version") != version:
                raise invalid(f"The supported api-versions are '{version}'.", "NoRegisteredProviderFound")
            if record.is_write:
                self.manager.check_write(request.method, request.path, record.service)
            return handle(request, *names)
        except ArmError as error:
            return error.response()

    def _cluster(self, resource_id: str) -> ManagedCluster:
        self.manager.group(resource_id.split("/")[4])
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
        link = f"{self.endpoint}{_REGION}/operations/{operation}?api-version={self.api_versions[_AKS]}"
        return {"Azure-AsyncOperation": link}

    def _get_cluster(self, _: HttpRequest, cluster_id: str) -> HttpResponse:
        return reply(200, self._cluster(cluster_id).resource())

    def _put_cluster(self, request: HttpRequest, cluster_id: str) -> HttpResponse:
        self.manager.group(cluster_id.split("/")[4])
        if cluster_id.rpartition("/")[2] in self.clusters:
            if request.headers.get("if-none-match"):
                raise ArmError(412, "PreconditionFailed", "The cluster exists.")
            raise NotImplementedError("this would overwrite a cluster")
        operation = self.managed_clusters.create(cluster_id, json.loads(request.body))
        return reply(201, self._cluster(cluster_id).resource(), self._link(operation))

    def _delete_cluster(self, _: HttpRequest, cluster_id: str) -> HttpResponse:
        if cluster_id.rpartition("/")[2] not in self.clusters:
            return HttpResponse(204)
        return HttpResponse(202, headers=self._link(self.managed_clusters.delete(self._cluster(cluster_id))))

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

    def _abort(self, _: HttpRequest, cluster_id: str, name: str) -> HttpResponse:
        self.agent_pools.abort(self._pool(cluster_id, name))
        return HttpResponse(204)

    def _list_machines(self, request: HttpRequest, cluster_id: str, name: str) -> HttpResponse:
        cluster, names = self._cluster(cluster_id), self._pool(cluster_id, name).machine_names()
        return self._page(
            request, [{"name": each, "properties": {"resourceId": cluster.machine_id(each)}} for each in names]
        )

    def _delete_machines(self, request: HttpRequest, cluster_id: str, name: str) -> HttpResponse:
        cluster, pool = self._cluster(cluster_id), self._pool(cluster_id, name)
        return HttpResponse(
            202, headers=self._link(self.agent_pools.delete_machines(cluster, pool, json.loads(request.body)))
        )

    def _restart(self, _: HttpRequest, machine_id: str) -> HttpResponse:
        for cluster in self.clusters.values():
            for pool in cluster.pools.values():
                for name in pool.machine_names():
                    if cluster.machine_id(name).lower() == machine_id.lower():
                        self.schedule(partial(cluster.reboot, pool, name))
                        return HttpResponse(202)
        raise ArmError(404, "NotFound", "The entity was not found in this Azure location.")

    def _get_operation(self, _: HttpRequest, name: str) -> HttpResponse:
        return reply(200, self.agent_pools.operations[name])

    def _list_skus(self, request: HttpRequest) -> HttpResponse:
        here = dict(parse_qsl(request.query)).get("$filter") == f"location eq '{LOCATION}'"
        return self._page(request, SKUS if here else [])

    def _usages(self, request: HttpRequest) -> HttpResponse:
        return reply(200, {"value": self.agent_pools.quota.usages()})

    def _list_reservation_groups(self, request: HttpRequest) -> HttpResponse:
        return self._page(request, reservations.groups(self.agent_pools))

    def _list_reservations(self, request: HttpRequest, group: str) -> HttpResponse:
        return self._page(request, [reservations.reservation(self.agent_pools, group)])

    def _get_reservation(self, request: HttpRequest, group: str) -> HttpResponse:
        expands = dict(parse_qsl(request.query)).get("$expand") == "instanceView"
        return reply(200, reservations.reservation(self.agent_pools, group, instance_view=expands))

    def _put_group(self, request: HttpRequest, name: str) -> HttpResponse:
        return reply(201, self.manager.put_group(name, json.loads(request.body)))

    def _delete_group(self, _: HttpRequest, name: str) -> HttpResponse:
        self.manager.delete_group(name)
        return HttpResponse(202)

    def _list_resources(self, request: HttpRequest, name: str) -> HttpResponse:
        return self._page(request, self.manager.resources(name))

    def _list_permissions(self, request: HttpRequest, scope: str) -> HttpResponse:
        if group := re.match(_GROUP, scope, re.IGNORECASE):
            self.manager.group(group[1])
        return self._page(request, [{"actions": self.manager.granted, "notActions": []}])

    def _list_locks(self, request: HttpRequest, scope: str) -> HttpResponse:
        return self._page(request, self.manager.locks_on(scope))


def _answer(read: Callable[..., Json]) -> Handler:
    return lambda _, *names: reply(200, read(*names))


def _resource(pool: AgentPool) -> Json:
    kind = "Microsoft.ContainerService/managedClusters/agentPools"
    return {"name": pool.name, "type": kind, "properties": pool.properties}
