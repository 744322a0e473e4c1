"""How a machine in a subnet reaches AWS's services and the registries, without which it cannot join."""

from __future__ import annotations

from enum import Enum, auto

from ..._clusters.plan import EVERYONE
from ..._core.inputs import Json


class WayOut(Enum):
    PRIVATE = auto()  # through a NAT gateway, a transit gateway or the like
    PUBLIC = auto()  # through an internet gateway, with the machine's public address
    NO_ROUTE = auto()  # only through endpoints or a proxy, if at all
    NO_ADDRESS = auto()  # its route is to an internet gateway, and the machine gets no public address


def way_out(subnet_id: str, gives_addresses: bool, tables: list[Json]) -> WayOut:
    """A subnet's way out, by its default route. With no table to go by, the subnet is taken to work."""

    def associated(key: str, value: object) -> list[Json]:
        return [table for table in tables if any(each.get(key) == value for each in table.get("Associations", ()))]

    found = associated("SubnetId", subnet_id) or associated("Main", True)
    if not found:
        return WayOut.PUBLIC if gives_addresses else WayOut.PRIVATE
    for route in found[0].get("Routes", ()):
        if route.get("DestinationCidrBlock") == EVERYONE and route.get("State") != "blackhole":
            if not route.get("GatewayId", "").startswith("igw-"):
                return WayOut.PRIVATE
            return WayOut.PUBLIC if gives_addresses else WayOut.NO_ADDRESS
    return WayOut.NO_ROUTE
