"""The stand-in as tests see it."""

from __future__ import annotations

import json
import time
import traceback
from collections.abc import Callable, Collection
from functools import cached_property

from tests.sandbox.cloudkit import BadPageToken, HttpRequest, HttpResponse, RequestRecord, StandIn
from tests.sandbox.google import discovery, errors, rights
from tests.sandbox.google.catalog import MACHINE_TYPES
from tests.sandbox.google.compute import Compute
from tests.sandbox.google.container.clusters import Clusters
from tests.sandbox.google.container.node_pools import NodePools
from tests.sandbox.google.container.state import GkeCluster
from tests.sandbox.google.errors import GoogleError, Json
from tests.sandbox.google.groups import Groups
from tests.sandbox.google.iam import Iam
from tests.sandbox.google.market import Market
from tests.sandbox.google.monitoring import Monitoring
from tests.sandbox.google.proxy import Proxy
from tests.sandbox.google.tokens import DUMMY_TOKEN, Tokens
from tests.sandbox.machines import ClusterFactory
from tests.sandbox.processes import scratch_folder


class Google(StandIn):
    """A project with only its default network, on a loopback port, for as long as the `with` block lasts."""

    project = "sandbox-project"
    region = "us-central1"
    default_account = "123456789012-compute@developer.gserviceaccount.com"

    def __init__(self, cluster_factory: ClusterFactory | None = None, clock: Callable[[], float] = time.time) -> None:
        super().__init__(cluster_factory, clock)
        self.gpu_quota = 1000
        # Machine types and zones that are sold out. The sandbox always has one, for runs that cannot steer it.
        self.sold_out = {("a3-megagpu-8g", "us-central1-c")}
        # Google does not document whether GKE deletes a pool that it is still creating. Users report that it does not.
        self.deletes_unfinished_pools = False
        self.refuses_accelerator_updates = False
        self.tokens = Tokens()
        self.permissions = rights.EVERYTHING  # the caller's
        self.permissions_used: set[str] = set()
        self.disabled_apis: set[str] = set()  # such as "iam"
        self.compute = Compute(self, self.project)
        self.hosts: dict[str, Compute] = {}  # the other projects that share their networks with this one
        self.iam = Iam(self)
        self.monitoring = Monitoring()
        self.pools = NodePools(self)
        self.clusters = Clusters(self)
        self.market = Market(self)
        services = (self.compute, self.market, Groups(self), self.iam, self.monitoring, self.pools, self.clusters)
        self._handlers = {name: handler for service in services for name, handler in service.handlers().items()}

    @cached_property
    def proxy(self) -> Proxy:
        proxy = Proxy(self._respond_in_turn, self.cleanup.enter_context(scratch_folder("sandbox-google-")))
        self.cleanup.callback(proxy.stop)
        return proxy

    @property
    def machine_types(self) -> Collection[str]:
        return list(MACHINE_TYPES)

    @property
    def env(self) -> dict[str, str]:
        return {
            "GCP_PROJECT": self.project,
            "GCP_AUTH_KIND": "accesstoken",
            "GCP_ACCESS_TOKEN": DUMMY_TOKEN,
            "GCP_ENDPOINT_URL": self.endpoint,
            **self.proxy.env,
        }

    def service_account_key(self) -> Json:
        """The contents of a key file, whose tokens come from the stand-in."""
        return self.tokens.key_file(self.project, f"{self.endpoint}/token")

    def seed_cluster(self, name: str, **settings: object) -> GkeCluster:
        """Make a running regional cluster on the regular channel, with no node pools."""
        body = {
            "name": name,
            "ipAllocationPolicy": {"useIpAliases": True},
            "networkConfig": {"datapathProvider": "ADVANCED_DATAPATH", "enableMultiNetworking": True},
            "workloadIdentityConfig": {"workloadPool": f"{self.project}.svc.id.goog"},
        }
        with self.current_state():
            cluster = self.clusters.register(self.region, body | settings)
            self.clusters.activate(cluster)
            return cluster

    def seed_pool(self, cluster: str, pool: Json) -> None:
        """Make a running pool from the body that another tool would send."""
        with self.current_state():
            self.pools.start_creating(self.clusters.named(cluster), pool)
        self.settle()

    def seed_network(self, name: str, cidr: str, mtu: int = 1460) -> None:
        """Make a network, and in it a subnet of the same name."""
        self.compute.add(f"global/networks/{name}", {"mtu": mtu})
        subnet = {"network": self.compute.link(f"global/networks/{name}"), "ipCidrRange": cidr}
        self.compute.add(f"regions/{self.region}/subnetworks/{name}", subnet)

    def seed_shared_network(self, host: str, name: str, *range_names: str) -> None:
        """Make a network and a subnet of one name in the host project of a Shared VPC."""
        compute = self.hosts.setdefault(host, Compute(self, host))
        compute.add(f"global/networks/{name}", {})
        subnet = {"network": compute.link(f"global/networks/{name}"), "ipCidrRange": "10.200.0.0/20"}
        ranges = [{"rangeName": each} for each in range_names]
        compute.add(f"regions/{self.region}/subnetworks/{name}", subnet | {"secondaryIpRanges": ranges})

    def seed_reservation(self, name: str, zone: str, machine_type: str, count: int, policy: str = "") -> None:
        link = self.compute.link(f"regions/{self.region}/resourcePolicies/{policy}")
        hardware = MACHINE_TYPES[machine_type]
        cards = [{"acceleratorType": hardware.accelerator, "acceleratorCount": hardware.count}] * bool(hardware.count)
        machine = {"machineType": machine_type, "guestAccelerators": cards}
        reservation = {
            "specificReservation": {"count": count, "instanceProperties": machine},
            "specificReservationRequired": True,
            "resourcePolicies": {"policy": link} if policy else None,
        }
        self.compute.add(f"zones/{zone}/reservations/{name}", reservation)

    def autoscale(self, cluster: str, pool: str, *sizes: int) -> None:
        """Resize a pool's zones as the cluster autoscaler does: through their instance groups."""
        with self.current_state():
            found = self.clusters.named(cluster)
            found.pools[pool].targets = dict(zip(found.pools[pool].targets, sizes, strict=True))
            self.pools.launch(found, found.pools[pool])

    def occupy(self, cluster: str) -> None:
        """Start an operation of GKE's own, which holds the whole cluster."""
        with self.current_state():
            self.clusters.start(self.clusters.named(cluster), "UPGRADE_MASTER", lambda: None)

    def respond(self, request: HttpRequest) -> HttpResponse | None:
        if request.path == "/token":
            return self.tokens.exchange(request)
        try:
            call = discovery.route(request, self.pager)
        except GoogleError as error:
            return _refusal(error)
        record = RequestRecord(call.document["id"], call.name, {"ids": call.ids, **call.body}, call.is_write)
        return self.exchange(
            record, lambda: self._perform(call, request), lambda kind: _refusal(errors.for_fault(kind, call.name))
        )

    def _perform(self, call: discovery.Call, request: HttpRequest) -> HttpResponse:
        try:
            if request.headers.get("authorization", "").removeprefix("Bearer ") not in self.tokens.valid:
                raise errors.for_fault("expired_token", call.name)
            handler = self._handler_of(call)
            call.check()
            return _json(200, call.reply(handler(call)))
        except GoogleError as error:
            return _refusal(error)
        except BadPageToken:
            return _refusal(errors.invalid("Invalid value for field 'pageToken'."))
        except Exception:
            # Not a 500: clients would retry, and hide the bug.
            return _refusal(errors.invalid(f"The sandbox crashed: {traceback.format_exc()}"))

    def _handler_of(self, call: discovery.Call) -> Callable[[discovery.Call], Json]:
        project, service = call.ids[0], call.document["name"]
        if service in self.disabled_apis:
            raise errors.disabled(f"{service}.googleapis.com", self.project)
        if project in self.hosts and service == "compute" and not call.is_write:
            return self.hosts[project].handlers()[call.name]
        if project != self.project and (project, service) != ("-", "iam"):
            raise errors.denied(f"Permission denied on resource project {project}.")
        if call.name not in self._handlers:
            raise errors.invalid(f"The sandbox does not simulate {call.name}.")
        if lacking := rights.asked_by(call) - self.permissions:
            raise errors.denied(f"Required '{min(lacking)}' permission for 'projects/{self.project}'.")
        self.permissions_used |= rights.asked_by(call)
        return self._handlers[call.name]


def _refusal(error: GoogleError) -> HttpResponse:
    return _json(error.http, {"error": error.body})


def _json(status: int, body: Json) -> HttpResponse:
    return HttpResponse(status, json.dumps(body).encode(), {"Content-Type": "application/json"})
