"""Capacity reservation groups as the Compute API shows them. Each holds one reservation, of T4 machines."""

from __future__ import annotations

from tests.sandbox.azure.agent_pools import AgentPools
from tests.sandbox.azure.sizes import LOCATION
from tests.sandbox.azure.wire import Json


def groups(pools: AgentPools) -> list[Json]:
    return [{"id": group, "name": group.rpartition("/")[2], "location": LOCATION} for group in pools.reservations]


def reservation(pools: AgentPools, group: str, *, instance_view: bool = False) -> Json:
    users = (pool for pool in pools.everywhere() if pool.properties.get("capacityReservationGroupID") == group)
    allocated = [{"id": name} for pool in users for name in pool.machine_names()]
    view = {"instanceView": {"utilizationInfo": {"virtualMachinesAllocated": allocated}}} if instance_view else {}
    return {
        "id": f"{group}/capacityReservations/first",
        "name": "first",
        "location": LOCATION,
        "sku": {"name": "Standard_NC4as_T4_v3", "capacity": pools.reservations[group]},
        "properties": {"provisioningState": "Succeeded", **view},
    }
