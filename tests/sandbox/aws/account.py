"""The stand-in as tests see it."""

from __future__ import annotations

import sys
import time
import traceback
from collections.abc import Callable, Collection
from typing import Any, Self

from botocore.config import Config
from moto.ec2.models.instance_types import INSTANCE_TYPES

from tests.sandbox.aws import rights, routing, tokens, wire
from tests.sandbox.aws.eks.state import NodeGroup
from tests.sandbox.aws.errors import AwsError, common_error
from tests.sandbox.aws.moto_account import RESPONDERS, MotoAccount
from tests.sandbox.aws.region import Region
from tests.sandbox.aws.seed import SeededCluster, seed_cluster
from tests.sandbox.cloudkit import BadPageToken, HttpRequest, HttpResponse, Pager, RequestRecord, StandIn
from tests.sandbox.machines import ClusterFactory

_TEST_CLIENT_KEY = "SANDBOXTESTCLIENT"


class Aws(StandIn):
    """An empty AWS account on a loopback port, for as long as the `with` block lasts."""

    region = "us-east-2"

    def __init__(self, cluster_factory: ClusterFactory | None = None, clock: Callable[[], float] = time.time) -> None:
        super().__init__(cluster_factory, clock)
        self.access_key = "SANDBOXACCESSKEY"
        self.secret_key = "sandbox-dummy-secret"
        self.token_seconds = 900.0  # on the wall clock, which is the one that signs tokens
        self.role_delay_seconds = 0.0  # until other services know a new IAM role
        self.extra_ami_types: list[str] = []
        self.custom_images: dict[str, str] = {}  # image id: the amiType whose contents it has
        self.release_date = "20261201"  # a later one publishes new recommended images
        self.policy: wire.Json | None = None  # of the identity that the product uses; None allows all
        self.beyond_policy: list[str] = []  # the actions that it refused
        self.addon_outcomes: dict[str, tuple[str, str | None]] = {}  # the status and issue that a creation ends in
        self.leaks_interfaces = False  # the VPC CNI leaves an interface behind when a node group goes
        self.insights: list[wire.Json] = []  # of every cluster, as ListInsights gives them
        self.quotas: dict[str, float] = {}  # by quota code; any other is ample
        self.other_instances: list[wire.Json] = []  # of no node group, as DescribeInstances gives them
        self.stock: dict[tuple[str, str], int] = {}  # how many machines of a type a zone can run; any other has plenty
        self._regions: dict[str, Region] = {}
        self._clients: dict[str, Any] = {}

    def __enter__(self) -> Self:
        self.moto = MotoAccount()
        self.cleanup.callback(self.moto.close)
        return super().__enter__()

    @property
    def account_id(self) -> str:
        return self.moto.id

    @property
    def machine_types(self) -> Collection[str]:
        return list(INSTANCE_TYPES)

    @property
    def env(self) -> dict[str, str]:
        return {
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_REGION": self.region,
            "AWS_DEFAULT_REGION": self.region,
            "AWS_URL": self.endpoint,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def client(self, service: str) -> Any:
        """A client for the test itself. Its calls are not logged, meet no fault and get whole lists."""
        if service not in self._clients:
            self._clients[service] = wire.shared_session().create_client(
                service,
                region_name=self.region,
                endpoint_url=self.endpoint,
                aws_access_key_id=_TEST_CLIENT_KEY,
                aws_secret_access_key="unchecked",
                config=Config(retries={"total_max_attempts": 1}, proxies={}, defaults_mode="legacy"),
            )
            self.cleanup.callback(self._clients[service].close)
        return self._clients[service]

    def seed_cluster(
        self, name: str, version: str = "1.34", subnets: str = "private", **settings: Any
    ) -> SeededCluster:
        """Make an ACTIVE cluster with no node groups, in subnets of that kind. `settings` are CreateCluster's."""
        with self.current_state():
            return seed_cluster(self._region(self.region), name, version, subnets, settings)

    def seed_subnet(self, vpc_id: str, zone: str, kind: str) -> str:
        with self.current_state():
            return routing.add_subnet(self.moto.ec2(self.region), vpc_id, zone, kind)

    def seed_reservation(
        self, instance_type: str, zone: str, count: int, capacity_block: bool = False, **fields: Any
    ) -> str:
        with self.current_state():
            return self._region(self.region).ec2.add_reservation(instance_type, zone, count, capacity_block, fields)

    def seed_fargate_profile(self, cluster: str, name: str) -> None:
        with self.current_state():
            self._region(self.region).cluster(cluster).fargate_profiles.append(name)

    def nodegroup(self, cluster: str, name: str) -> NodeGroup:
        return self._region(self.region).cluster(cluster).nodegroup(name)

    def degrade(self, cluster: str, nodegroup: str, code: str | None) -> None:
        """Give a node group this health issue. None makes it healthy again."""
        with self.current_state():
            self._region(self.region).cluster(cluster).nodegroup(nodegroup).degrade(code)

    def autoscale(self, cluster: str, nodegroup: str, desired: int) -> None:
        """Resize a node group as the Cluster Autoscaler does: through its Auto Scaling group."""
        with self.current_state():
            region = self._region(self.region)
            group = region.cluster(cluster).nodegroup(nodegroup)
            region.autoscaling.groups[group.scaling_group_name].resize(desired)

    def authenticate(self, cluster: str, token: str) -> str | None:
        """Who a bearer token proves on this cluster. Takes no lock, as the API server asks while nodes join."""
        valid = tokens.is_valid(
            token,
            cluster=cluster,
            access_key=self.access_key,
            secret_key=self.secret_key,
            max_age=self.token_seconds,
            own_host=self.endpoint.removeprefix("http://"),
        )
        return f"arn:aws:iam::{self.account_id}:user/sandbox" if valid else None

    def respond(self, request: HttpRequest) -> HttpResponse | None:
        try:
            call = wire.decode(request, self.pager)
        except AwsError as error:
            is_form = "urlencoded" in request.headers.get("content-type", "")
            return wire.encode_error("query" if is_form else "json", error)
        if call.access_key == _TEST_CLIENT_KEY:
            call.pager = Pager(sys.maxsize)
            return self._perform(call, request)
        record = RequestRecord(call.service, call.operation, call.params, call.is_write)
        return self.exchange(record, lambda: self._perform(call, request), lambda kind: _refuse(call, kind))

    def _perform(self, call: wire.Call, request: HttpRequest) -> HttpResponse:
        if call.access_key not in (self.access_key, _TEST_CLIENT_KEY):
            return _refuse(call, "unknown_key")
        action = call.action
        if call.access_key == self.access_key and not rights.allows(self.policy, action, call.params.get("RoleName")):
            self.beyond_policy.append(action)
            return _refuse(call, "denied")
        if action == "iam:SimulatePrincipalPolicy":
            return wire.encode(call, rights.simulate(self.policy, call))
        try:
            # IAM and STS are global, and may be signed for any region.
            reply = None if call.service in ("iam", "sts") else self._region(call.region).handle(call)
            if reply is not None:
                return wire.encode(call, reply)
            if call.service not in RESPONDERS:
                raise NotImplementedError
            if call.operation == "CreateRole" and self.role_delay_seconds:
                self._delay_role(call.params["RoleName"])
            return self.moto.forward(call, request)
        except AwsError as error:
            return wire.encode_error(call.protocol, error)
        except BadPageToken:
            return _refuse(call, "bad_page_token")
        except NotImplementedError:
            message = f"The sandbox does not simulate {call.service}:{call.operation}."
            return wire.encode_error(call.protocol, AwsError("NotSimulated", message))
        except Exception:
            # Not a 500: clients would retry, and hide the bug.
            return wire.encode_error(call.protocol, AwsError("SandboxCrashed", traceback.format_exc()))

    def _delay_role(self, name: str) -> None:
        self.moto.unknown_roles.add(name)
        self.timeline.after(self.role_delay_seconds, lambda: self.moto.unknown_roles.discard(name))

    def _region(self, name: str) -> Region:
        if name not in self._regions:
            self._regions[name] = Region(self, name)
        return self._regions[name]


def _refuse(call: wire.Call, kind: str) -> HttpResponse:
    return wire.encode_error(call.protocol, common_error(kind, call.protocol, call.action))
