"""Compute Engine: the project, its regions, networks and placement policies, and operations."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from ipaddress import ip_network
from typing import TYPE_CHECKING

from tests.sandbox.google import catalog
from tests.sandbox.google.discovery import Call, Handlers
from tests.sandbox.google.errors import GoogleError, Json, already_exists, invalid, not_found

if TYPE_CHECKING:
    from tests.sandbox.google.project import Google

_COLLECTIONS = ("networks", "subnetworks", "firewalls", "routers", "resourcePolicies")
_NAME = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")


class Compute:
    def __init__(self, google: Google, project: str) -> None:
        self._google = google
        self._project = project
        self.quotas = {"NETWORKS": 30, "SUBNETWORKS": 275, "FIREWALLS": 200, "ROUTERS": 10}
        self.ai_zones: list[str] = []  # listed with their region once a project turns them on
        # By path below the project, such as global/networks/default.
        self.resources: dict[str, Json] = {}
        self._operations: dict[str, Json] = {}
        self._by_request_id: dict[str, Json] = {}
        self.add("global/networks/default", {"mtu": 1460})
        for number, region in enumerate(catalog.ZONES):
            subnet = {"network": self.link("global/networks/default"), "ipCidrRange": f"10.{128 + number}.0.0/20"}
            self.add(f"regions/{region}/subnetworks/default", subnet)

    def handlers(self) -> Handlers:
        verbs = {"get": self._get, "list": self._list, "insert": self._insert, "delete": self._delete}
        return {
            **{f"compute.{kind}.{verb}": partial(run, kind) for kind in _COLLECTIONS for verb, run in verbs.items()},
            "compute.globalOperations.get": self._operation,
            "compute.regionOperations.get": self._operation,
            "compute.zoneOperations.get": self._operation,
            "compute.projects.get": self._describe,
            "compute.regions.get": self._region,
            "compute.diskTypes.get": self._disk_type,
        }

    def link(self, path: str) -> str:
        return f"https://www.googleapis.com/compute/v1/projects/{self._project}/{path}"

    def add(self, path: str, resource: Json) -> None:
        self.resources[path] = {**resource, "name": path.rpartition("/")[2], "selfLink": self.link(path)}

    def require(self, path: str) -> Json:
        if path not in self.resources:
            raise not_found(f"projects/{self._project}/{path}")
        return self.resources[path]

    def check_subnet(self, region: str, network: str, subnet: str) -> Json:
        """As GKE does, for which a missing network is a bad request. A path may name a Shared VPC's host."""
        owner = self._google.hosts.get(subnet.split("/")[1], self) if "/" in subnet else self
        found = owner.resources.get(f"regions/{region}/subnetworks/{subnet.rpartition('/')[2]}")
        if not found or not found["network"].endswith("/" + network.rpartition("/")[2]):
            raise invalid(f'Network "{network}" has no subnetwork "{subnet}" in {region}.')
        return found

    def _usage(self, metric: str) -> int:
        return sum(f"/{metric}/" in path.upper() for path in self.resources)

    def _describe(self, call: Call) -> Json:
        quotas = [{"metric": name, "limit": limit, "usage": self._usage(name)} for name, limit in self.quotas.items()]
        return {"defaultServiceAccount": self._google.default_account, "quotas": quotas + self._google.market.quotas()}

    def _folder(self, kind: str, call: Call) -> str:
        return f"global/{kind}/" if kind in ("networks", "firewalls") else f"regions/{call.ids[1]}/{kind}/"

    def _get(self, kind: str, call: Call) -> Json:
        return self.require(self._folder(kind, call) + call.ids[-1])

    def _list(self, kind: str, call: Call) -> Json:
        folder = self._folder(kind, call)
        return call.paged("items", [item for path, item in sorted(self.resources.items()) if path.startswith(folder)])

    def _insert(self, kind: str, call: Call) -> Json:
        resource = dict(call.body)
        path = self._folder(kind, call) + resource.get("name", "")
        if not _NAME.fullmatch(resource.get("name", "")):
            raise invalid(f"Invalid value for field 'resource.name'. Must be a match of regex '{_NAME.pattern}'")
        if path in self.resources or self._is_pending(path):
            raise already_exists(path)
        if kind == "networks" and not 1300 <= resource.setdefault("mtu", 1460) <= 8896:
            raise invalid("Invalid value for field 'resource.mtu'.")
        if kind.upper() in self.quotas and self._usage(kind.upper()) >= self.quotas[kind.upper()]:
            raise GoogleError(403, "PERMISSION_DENIED", f"Quota '{kind.upper()}' exceeded.", "quotaExceeded")
        if kind in ("subnetworks", "firewalls", "routers"):
            network = "global/" + resource.get("network", "").rpartition("global/")[2]
            resource["network"] = self.require(network)["selfLink"]
        if kind == "subnetworks":
            self._check_range(resource)
        return self.start("insert", path, lambda: self.add(path, resource))

    def _check_range(self, subnet: Json) -> None:
        for other in self.resources.values():
            shares_network = "ipCidrRange" in other and other["network"] == subnet["network"]
            if shares_network and ip_network(other["ipCidrRange"]).overlaps(ip_network(subnet["ipCidrRange"])):
                raise invalid(f"Invalid IPCidrRange: it conflicts with the subnetwork '{other['name']}'.")

    def _delete(self, kind: str, call: Call) -> Json:
        path = self._folder(kind, call) + call.ids[-1]
        link = self.require(path)["selfLink"]
        users = [item["name"] for item in self.resources.values() if item.get("network") == link]
        users += self._google.clusters.users_of(kind, call.ids[-1])
        if users:
            message = f"The resource '{path}' is already being used by '{users[0]}'"
            raise GoogleError(400, "INVALID_ARGUMENT", message, "resourceInUseByAnotherResource")
        if self._is_pending(path):
            raise GoogleError(400, "INVALID_ARGUMENT", f"The resource '{path}' is not ready", "resourceNotReady")
        return self.start("delete", path, lambda: self.resources.pop(path))

    def _is_pending(self, path: str) -> bool:
        return any(op["targetLink"] == self.link(path) and op["status"] != "DONE" for op in self._operations.values())

    def once(self, write: Callable[[Call], Json]) -> Callable[[Call], Json]:
        """A request with an id that is known already only gets its operation again."""

        def perform(call: Call) -> Json:
            if not (request_id := call.query.get("requestId")):
                return write(call)
            if request_id not in self._by_request_id:
                self._by_request_id[request_id] = write(call)
            return self._by_request_id[request_id]

        return perform

    def start(self, verb: str, path: str, effect: Callable[[], object]) -> Json:
        name = f"operation-{len(self._operations) + 1}"
        operation = {"name": name, "operationType": verb, "targetLink": self.link(path), "status": "RUNNING"}
        self._operations[name] = operation

        def finish() -> None:
            effect()
            operation["status"] = "DONE"

        # Seconds, however long GKE takes.
        self._google.timeline.after(min(0.2 * self._google.operation_seconds, 20), finish)
        return operation

    def _operation(self, call: Call) -> Json:
        operation = self._operations.get(call.ids[-1])
        if not operation or ("/global/" in operation["targetLink"]) != call.name.startswith("compute.global"):
            raise not_found(call.ids[-1])
        return operation

    def _region(self, call: Call) -> Json:
        if not (zones := catalog.zones_of(call.ids[1])):
            raise not_found(f"regions/{call.ids[1]}")
        links = [self.link(f"zones/{zone}") for zone in (*zones, *self.ai_zones)]
        return {"name": call.ids[1], "zones": links, "quotas": self._google.market.quotas(call.ids[1])}

    def _disk_type(self, call: Call) -> Json:
        _, zone, name = call.ids
        if name not in catalog.DISK_TYPES:
            raise not_found(f"zones/{zone}/diskTypes/{name}")
        return {"name": name}
