"""Subnets of each kind, and whether a machine in one can reach AWS's services."""

from __future__ import annotations

from typing import Any

ANYWHERE = "0.0.0.0/0"
# "intra" has no default route, and "unmapped" has one to an internet gateway but gives machines no public address.
KINDS = ("private", "intra", "public", "unmapped")


def add_subnet(ec2: Any, vpc_id: str, zone: str, kind: str) -> str:
    """Make a subnet, with a route table of its own, in a VPC whose range is 10.0.0.0/16."""
    if kind not in KINDS:
        raise ValueError(f"unknown kind {kind!r}; choose from {', '.join(KINDS)}")
    taken = sum(subnet.vpc_id == vpc_id for each in ec2.subnets.values() for subnet in each.values())
    subnet = ec2.create_subnet(vpc_id, f"10.0.{16 * taken}.0/20", availability_zone=zone)
    subnet.map_public_ip_on_launch = kind == "public"
    table = ec2.create_route_table(vpc_id)
    ec2.associate_route_table(table.id, subnet_id=subnet.id)
    if kind == "private":
        gateway = next((each for each in ec2.nat_gateways.values() if each.vpc_id == vpc_id), None)
        gateway = gateway or ec2.create_nat_gateway(subnet.id, ec2.allocate_address("vpc").allocation_id)
        ec2.create_route(table.id, ANYWHERE, nat_gateway_id=gateway.id)
    elif kind != "intra":
        gateway = next((each for each in ec2.internet_gateways.values() if each.vpc and each.vpc.id == vpc_id), None)
        if gateway is None:
            gateway = ec2.create_internet_gateway()
            ec2.attach_internet_gateway(gateway.id, vpc_id)
        ec2.create_route(table.id, ANYWHERE, gateway_id=gateway.id)
    return str(subnet.id)


def reaches_aws(ec2: Any, subnet: Any, interfaces: int) -> bool:
    if any(each.vpc_id == subnet.vpc_id and "ecr.dkr" in each.service_name for each in ec2.vpc_end_points.values()):
        return True
    tables = [table for table in ec2.route_tables.values() if table.vpc_id == subnet.vpc_id]
    own = [table for table in tables if subnet.id in table._associations.values()]
    table = (own or [table for table in tables if table.main_association_id])[0]
    route = next((each for each in table.routes if each.destination_cidr_block == ANYWHERE), None)
    if route and route.gateway:
        # A machine with several interfaces gets no public address.
        return bool(subnet.map_public_ip_on_launch) and interfaces <= 1
    return route is not None
