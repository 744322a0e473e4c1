"""The Cloud NAT through which private nodes in a network of ours reach the internet."""

from __future__ import annotations

from ...._clusters.plan import ClusterStep
from ...._core.operations import Operation
from ...._plan.writes import created
from ..cluster import GkeCluster
from ..connections import subnet_paths
from ..operations import await_compute, creation, send

KIND = "NAT router"


def nat_creation(cluster: GkeCluster, network: str) -> ClusterStep:
    google, name = cluster.google, f"{network[:59]}-nat"
    folder, what = f"regions/{google.region}/routers", f"the {KIND} {name}"
    nat = {"natIpAllocateOption": "AUTO_ONLY", "sourceSubnetworkIpRangesToNat": "ALL_SUBNETWORKS_ALL_IP_RANGES"}
    body = {
        "name": name,
        "description": cluster.marker,
        "network": subnet_paths(google.project, google.region, network, network)["network"],
        # The fixed 64 ports for each node do not last a node that pulls many layers or reads a data set.
        "nats": [{"name": name, **nat, "enableDynamicPortAllocation": True, "enableEndpointIndependentMapping": False}],
    }

    def operation() -> Operation:
        started = yield from send(google, f"created {what}", creation(google, google.compute(folder), what, body))
        yield from await_compute(google, started, f"{folder}/{name}", f"Cannot create {what}")

    change = created(KIND, name, {"network": network}, says="a Cloud NAT, which is billed", part_of="networks")
    return ClusterStep(description=f"create {what}", operation=operation, writes=(change,))
