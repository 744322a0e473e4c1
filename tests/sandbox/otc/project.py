"""The stand-in as tests see it."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Collection
from urllib.parse import parse_qsl

from tests.sandbox.cloudkit import HttpRequest, HttpResponse, RequestRecord, StandIn
from tests.sandbox.machines import ClusterFactory
from tests.sandbox.otc import addons, clusters, compute, iam, kms, nat, node_pools
from tests.sandbox.otc.rights import ACTIONS
from tests.sandbox.otc.state import PROJECT_ID, REGION, CceCluster, stable_id
from tests.sandbox.otc.wire import Call, Json, OtcError, Route, invalid

_ROUTES = [route for api in (iam, clusters, node_pools, addons, compute, kms, nat) for route in api.ROUTES]
_FAULTS = {
    "throttle": (429, "CCE.02429001", "The throttling threshold has been reached."),
    "server_error": (500, "CCE.01500001", "Internal error."),
    "expired_token": (401, "CCE.01401001", "The token has expired."),
    "denied": (403, "CCE.01403001", "Policy doesn't allow this action to be performed."),
}


class Otc(StandIn):
    """An empty project on a loopback port, for as long as the `with` block lasts."""

    region = REGION

    def __init__(self, cluster_factory: ClusterFactory | None = None, clock: Callable[[], float] = time.time) -> None:
        super().__init__(cluster_factory, clock)
        self.password = "sandbox-dummy-password"
        self.tokens: list[str] = []
        self.catalog_urls: dict[str, str] = {}  # by service type, in place of this server's own
        self.clusters: dict[str, CceCluster] = {}
        self.flavors = compute.default_flavors()
        self.unlisted_flavors: set[str] = set()
        self.addon_versions = addons.default_versions()
        self.key_pairs: dict[str, str] = {}
        self.keys: dict[str, Json] = {}
        self.key_tags: dict[str, dict[str, str]] = {}
        self.other_disks: list[Json] = []
        self.nat_gateways: list[Json] = [{"id": "nat", "router_id": stable_id("vpc"), "status": "ACTIVE"}]
        self.snat_rules: list[Json] = [{"nat_gateway_id": "nat", "network_id": stable_id("subnet"), "status": "ACTIVE"}]
        self.limits = {"maxTotalInstances": -1, "maxTotalCores": 20_000, "maxTotalRAMSize": -1}  # -1: none
        self.zones_out_of_stock: set[str] = set()  # which the flavors do not tell
        self.policy: set[str] | None = None  # the actions that the user may take. None: all

    @property
    def machine_types(self) -> Collection[str]:
        return list(self.flavors)

    @property
    def env(self) -> dict[str, str]:
        return {
            "OS_AUTH_TYPE": "v3password",
            "OS_AUTH_URL": f"{self.endpoint}/v3",
            "OS_USERNAME": iam.USER,
            "OS_PASSWORD": self.password,
            "OS_USER_DOMAIN_NAME": iam.DOMAIN,
            "OS_PROJECT_DOMAIN_NAME": iam.DOMAIN,
            "OS_PROJECT_NAME": iam.PROJECT,
            "OS_REGION_NAME": REGION,
            "OS_CCE_ADDON_ENDPOINT_OVERRIDE": self.endpoint + addons.ADDON_HOST_PATH,
        }

    def seed_cluster(self, name: str, version: str = "v1.34", network_mode: str = "vpc-router") -> CceCluster:
        """A cluster with the autoscaler add-on and no pools. It takes client certificates, and no tokens."""
        plane = self.cluster_factory(name, lambda token: None) if self.cluster_factory else None
        cluster = self.clusters[name] = CceCluster(name, version, network_mode, plane)
        cluster.addons["autoscaler"] = {
            "metadata": {"uid": stable_id(name, "autoscaler"), "name": "autoscaler"},
            "spec": {"addonTemplateName": "autoscaler", "version": "1.34.1", "values": {}},
            "status": {"status": "running"},
        }
        return cluster

    def seed_key(self, alias: str) -> str:
        key = kms.new_key(alias)
        self.keys[key["key_id"]] = key
        return str(key["key_id"])

    def seed_disk(self, name: str, key_id: str) -> None:
        """An encrypted disk that belongs to no node, as a persistent volume's does."""
        metadata = {"__system__encrypted": "1", "__system__cmkid": key_id}
        self.other_disks.append({"id": stable_id("disk", name), "name": name, "metadata": metadata})

    def seed_pool(self, cluster: str, name: str, spec: Json) -> None:
        """A pool that someone else made, under the same rules."""
        body = {"kind": "NodePool", "apiVersion": "v3", "metadata": {"name": name}, "spec": spec}
        with self.current_state():
            node_pools.create_pool(Call(self, {"cluster": self.clusters[cluster].uid}, {}, body))
        self.settle()

    def autoscale(self, cluster: str, name: str, size: int) -> None:
        with self.current_state():
            pool = self.clusters[cluster].pool_named(name)
            pool.size = size
            node_pools.scale(self, self.clusters[cluster], pool)
        self.settle()

    def make_stuck(self, cluster: str, name: str) -> None:
        """A pool that lacks a node is Synchronizing, though nothing is under way."""
        pool = self.clusters[cluster].pool_named(name)
        pool.servers.pop()
        pool.phase = "Synchronizing"

    def respond(self, request: HttpRequest) -> HttpResponse | None:
        for route in _ROUTES:
            if (path := route.match(request.method, request.path)) is not None:
                return self._serve(route, path, request)
        return OtcError(404, "APIGW.0101", f"There is no API {request.method} {request.path}").response("gateway")

    def _serve(self, route: Route, path: dict[str, str], request: HttpRequest) -> HttpResponse | None:
        query, body = dict(parse_qsl(request.query)), json.loads(request.body or "{}")

        def perform() -> HttpResponse:
            try:
                self._admit(route, path, request)
                return route.handler(Call(self, path, query, body, request.headers.get("host", "")))
            except OtcError as error:
                return error.response(route.service)

        record = RequestRecord(route.service, route.handler.__name__, {**path, **query, **body}, route.is_write)
        return self.exchange(record, perform, lambda fault: OtcError(*_FAULTS[fault]).response(route.service))

    def _admit(self, route: Route, path: dict[str, str], request: HttpRequest) -> None:
        if route.handler in (iam.describe_version, iam.log_in):
            return
        is_signed = "authorization" in request.headers
        if is_signed and not iam.is_signed(request):
            raise OtcError(401, "APIGW.0301", "Incorrect IAM authentication information: verify aksk signature fail")
        if not is_signed and request.headers.get("x-auth-token") not in self.tokens:
            raise OtcError(*_FAULTS["expired_token"])
        if route.service == "iam":
            return
        # The project is a subproject, which a signed request must name.
        if is_signed and request.headers.get("x-project-id") != PROJECT_ID:
            raise OtcError(*_FAULTS["denied"])
        if self.policy is not None and ACTIONS[route.handler.__name__] not in self.policy:
            raise OtcError(*_FAULTS["denied"])
        if path.get("project", PROJECT_ID) != PROJECT_ID:
            raise OtcError(*_FAULTS["denied"])
        if route.service == "cce" and not request.headers.get("content-type", "").startswith("application/json"):
            raise invalid("Content-Type is required, whatever the method")
