"""The network interfaces that the VPC CNI and EKS sometimes leave behind. They hold subnets and security groups."""

from __future__ import annotations

from contextlib import suppress

from ..._core.errors import NotFoundError
from ..._core.inputs import Json
from ..._core.run import Run
from .cluster import EksCluster
from .network import Network

# Interfaces and addresses outlive what used them by some minutes. What stays longer is someone else's.
LINGER_SECONDS = 600
_DESCRIPTIONS = ("aws-K8S-", "Amazon EKS ")


def clear_interfaces(cluster: EksCluster, run: Run, condition: str, value: str) -> list[Json]:
    """Deletes the leaked ones among the interfaces that meet EC2's filter, and gives the others."""
    others = []
    for interface in Network(cluster).find("network_interfaces", "NetworkInterfaces", **{condition: value}):
        name = interface["NetworkInterfaceId"]
        if interface["Status"] == "available" and interface.get("Description", "").startswith(_DESCRIPTIONS):
            with run.writing(f"deleted the interface {name}"), suppress(NotFoundError):
                cluster.aws.call(
                    "ec2", "delete_network_interface", f"delete the interface {name}", NetworkInterfaceId=name
                )
        else:
            others.append(interface)
    return others


def named(interfaces: list[Json]) -> list[str]:
    return [f"{each['NetworkInterfaceId']} ({each.get('Description') or 'no description'})" for each in interfaces]
