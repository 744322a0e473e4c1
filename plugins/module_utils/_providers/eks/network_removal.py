"""Takes apart the VPC that the collection made, once its cluster is gone."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from ..._clusters.plan import ClusterStep
from ..._core.errors import ConflictError, ForbiddenError, GpuReadyError, NotFoundError, RefusedError, sentence, some
from ..._core.inputs import Json
from ..._core.operations import ALL_SENT, Operation, until
from ..._core.run import Run
from ..._core.waiting import Deadline
from ..._plan.writes import deleted
from .cluster import EksCluster
from .leaks import LINGER_SECONDS, clear_interfaces, named
from .network import Network, parts_of
from .session import tag_mapping

_STILL_IN_USE = ("DependencyViolation", "InvalidIPAddress.InUse")


class NetworkRemoval:
    def __init__(self, cluster: EksCluster, run: Run) -> None:
        self._cluster = cluster
        self._network = Network(cluster)
        self._run = run

    def steps(self) -> list[ClusterStep]:
        vpcs = {vpc["VpcId"]: vpc["CidrBlock"] for vpc in self._network.ours("vpcs", "Vpcs")}
        gateways = self._network.nat_gateways()
        endpoints = {vpc: self._endpoints_of_guardduty(vpc) for vpc in vpcs}
        steps = [
            *(
                ClusterStep(
                    description=f"check that nothing else uses the VPC {vpc}",
                    operation=partial(self._wait_until_unused, vpc, endpoints[vpc]),
                )
                for vpc in vpcs
            ),
            *(_step("NAT gateway", each["NatGatewayId"], partial(self._delete_nat, each)) for each in gateways),
        ]
        for address in self._network.ours("addresses", "Addresses"):
            steps.append(
                self._deletion("address", address["PublicIp"], "release_address", AllocationId=address["AllocationId"])
            )
        for gateway in self._network.ours("internet_gateways", "InternetGateways"):
            what = f"the internet gateway {gateway['InternetGatewayId']}"
            steps.append(
                _step(
                    "internet gateway",
                    gateway["InternetGatewayId"],
                    partial(self._delete_internet_gateway, what, gateway),
                )
            )
        for name in (endpoint["VpcEndpointId"] for found in endpoints.values() for endpoint in found):
            steps.append(_step("GuardDuty endpoint", name, partial(self._delete_endpoint, name)))
        return steps + [step for vpc, cidr in vpcs.items() for step in self._inside(vpc, cidr)]

    def orphaned_security_groups(self) -> list[ClusterStep]:
        """The steps that delete our security groups. With the cluster gone, only their tag still finds them."""
        return [
            self._deletion("security group", group["GroupName"], "delete_security_group", GroupId=group["GroupId"])
            for group in self._network.ours("security_groups", "SecurityGroups")
        ]

    def _inside(self, vpc: str, cidr: str) -> Iterator[ClusterStep]:
        # amazon.aws tags a subnet only after making it, so an interrupted run may have left one with no tag.
        for subnet in self._network.inside(vpc, "subnets", "Subnets"):
            if self._network.is_ours(subnet) or (not subnet.get("Tags") and subnet["CidrBlock"] in parts_of(cidr)):
                yield self._deletion("subnet", subnet["SubnetId"], "delete_subnet", SubnetId=subnet["SubnetId"])
        for table in filter(self._network.is_ours, self._network.inside(vpc, "route_tables", "RouteTables")):
            table_id = table["RouteTableId"]
            yield self._deletion("route table", table_id, "delete_route_table", RouteTableId=table_id)
        yield _step("VPC", vpc, partial(self._delete_vpc, vpc))

    def _endpoints_of_guardduty(self, vpc: str) -> list[Json]:
        """GuardDuty's runtime monitoring adds one to each VPC that has a cluster, and never takes it away."""
        try:
            endpoints = self._network.inside(vpc, "vpc_endpoints", "VpcEndpoints")
        except ForbiddenError as error:
            self._run.warn(f"Could not look for an endpoint of GuardDuty, which would keep the VPC: {error.problem}")
            return []
        return [
            each
            for each in endpoints
            if each["ServiceName"].endswith(".guardduty-data")
            and _is_of_guardduty(each)
            and each["State"].lower() != "deleted"
        ]

    def _delete_endpoint(self, name: str) -> Operation:
        action = f"delete GuardDuty's endpoint {name}"
        with self._run.writing(f"deleted GuardDuty's endpoint {name}"), suppress(NotFoundError):
            reply = self._cluster.aws.call("ec2", "delete_vpc_endpoints", action, VpcEndpointIds=[name])
            for error in (each["Error"] for each in reply.get("Unsuccessful") or ()):
                if not error["Code"].endswith("NotFound"):
                    raise RefusedError(f"Cannot {action}: {sentence(error['Message'])}", "Delete it, and run again.")
        yield ALL_SENT

    def _delete_vpc(self, vpc: str) -> Operation:
        """Deletes the VPC, with the security groups that AWS left there. EKS's shows only once the cluster is gone."""
        others = []
        for group in self._network.inside(vpc, "security_groups", "SecurityGroups"):
            name = group["GroupName"]
            if (
                _is_of_guardduty(group)
                or tag_mapping(group.get("Tags")).get("aws:eks:cluster-name") == self._cluster.name
            ):
                what = f"the security group {name}"
                yield from self._send("delete", what, "delete_security_group", GroupId=group["GroupId"])
            elif name != "default":
                others.append(f"{group['GroupId']} ({name})")
        if others:
            raise ConflictError(
                f"The VPC {vpc} stays, as it holds the security groups {some(others)}.",
                "They are not the collection's, and cost nothing. Delete them, and run again.",
            )
        yield from self._send("delete", f"the VPC {vpc}", "delete_vpc", VpcId=vpc)

    def _wait_until_unused(self, vpc: str, endpoints: list[Json]) -> Operation:
        """Waits until the VPC holds nothing but our gateways and these endpoints.

        Once those go, whatever else runs there would lose its way out.
        """
        grace = Deadline(self._run.clock, LINGER_SECONDS)
        gateways = self._network.nat_gateways()
        own = {address.get("NetworkInterfaceId") for each in gateways for address in each["NatGatewayAddresses"]}
        own |= {name for endpoint in endpoints for name in endpoint.get("NetworkInterfaceIds", ())}
        while True:
            interfaces = clear_interfaces(self._cluster, self._run, "vpc-id", vpc)
            users = named([each for each in interfaces if each["NetworkInterfaceId"] not in own])
            if not users:
                return
            if not grace.remaining:
                raise ConflictError(
                    f"The VPC {vpc} stays whole, as it still holds the interfaces {some(users)}.",
                    "They are not the collection's. Keep the VPC while they are needed, and run again once they go.",
                )
            yield f"waiting for {some(users)} to go"

    def _delete_nat(self, gateway: Json) -> Operation:
        name = gateway["NatGatewayId"]
        if gateway["State"] != "deleting":
            yield from self._send("delete", f"the NAT gateway {name}", "delete_nat_gateway", NatGatewayId=name)
        yield from until(
            lambda: "deleting" if any(each["NatGatewayId"] == name for each in self._network.nat_gateways()) else None
        )

    def _delete_internet_gateway(self, what: str, gateway: Json) -> Operation:
        identity = {"InternetGatewayId": gateway["InternetGatewayId"]}
        for attachment in gateway.get("Attachments") or ():
            yield from self._send("detach", what, "detach_internet_gateway", VpcId=attachment["VpcId"], **identity)
        yield from self._send("delete", what, "delete_internet_gateway", **identity)

    def _deletion(self, kind: str, name: str, operation: str, **request: str) -> ClusterStep:
        return _step(kind, name, partial(self._send, "delete", f"the {kind} {name}", operation, **request))

    def _send(self, verb: str, what: str, operation: str, **request: Any) -> Operation:
        grace = Deadline(self._run.clock, LINGER_SECONDS)
        while True:
            try:
                with self._run.writing(f"{verb.removesuffix('e')}ed {what}"), suppress(NotFoundError):
                    self._cluster.aws.call("ec2", operation, f"{verb} {what}", **request)
                return
            except GpuReadyError as error:
                if error.details.get("code") == "Gateway.NotAttached":
                    return
                if error.details.get("code") not in _STILL_IN_USE:
                    raise
                if not grace.remaining:
                    next_step = (
                        "Others have added to it. Keep it while they need that, and run again once that is gone."
                    )
                    raise ConflictError(error.problem, next_step) from error
            yield f"{what} is still in use"


def _is_of_guardduty(resource: Json) -> bool:
    return tag_mapping(resource.get("Tags")).get("GuardDutyManaged") == "true"


def _step(kind: str, name: str, operation: partial[Operation]) -> ClusterStep:
    return ClusterStep(description=f"delete the {kind} {name}", operation=operation, writes=(deleted(kind, name),))
