"""Compute Engine's side of node pools: their instance groups, and the machines in them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tests.sandbox.google.container.nodes import sync_nodes
from tests.sandbox.google.container.state import GkeCluster, NodePool
from tests.sandbox.google.discovery import Call, Handlers
from tests.sandbox.google.errors import Json, invalid, not_found

if TYPE_CHECKING:
    from tests.sandbox.google.project import Google


class Groups:
    def __init__(self, google: Google) -> None:
        self._google = google
        self._compute = google.compute

    def handlers(self) -> Handlers:
        return {
            "compute.instanceGroupManagers.get": self._get,
            "compute.instanceGroupManagers.listErrors": self._errors,
            "compute.instanceGroupManagers.listManagedInstances": self._members,
            "compute.instanceGroupManagers.deleteInstances": self._compute.once(self._delete_instances),
            "compute.instanceGroupManagers.resize": self._compute.once(self._resize),
            "compute.instances.get": self._instance,
            "compute.instances.reset": self._compute.once(self._reset),
        }

    def _pools(self) -> list[tuple[GkeCluster, NodePool]]:
        return [(each, pool) for each in self._google.clusters.running.values() for pool in each.pools.values()]

    def _group(self, call: Call) -> tuple[GkeCluster, NodePool, str]:
        _, zone, name = call.ids
        for cluster, pool in self._pools():
            if zone in pool.targets and not pool.hides_groups and pool.group_name(zone) == name:
                return cluster, pool, zone
        raise not_found(_path(call, "instanceGroupManagers"))

    def _owner(self, call: Call) -> tuple[GkeCluster, NodePool]:
        _, zone, name = call.ids
        for cluster, pool in self._pools():
            if name in pool.machines(zone):
                return cluster, pool
        raise not_found(_path(call, "instances"))

    def _get(self, call: Call) -> Json:
        _, pool, zone = self._group(call)
        target, running = pool.targets[zone], pool.running.get(zone, 0)
        actions = {"none": min(running, target), "creating": max(target - running, 0)}
        return {"name": call.ids[2], "targetSize": target, "currentActions": actions}

    def _errors(self, call: Call) -> Json:
        _, pool, zone = self._group(call)
        return call.paged("items", pool.launch_errors.get(zone, []))

    def _members(self, call: Call) -> Json:
        _, pool, zone = self._group(call)
        members = [
            {
                "name": name,
                "instance": self._compute.link(f"zones/{zone}/instances/{name}"),
                "currentAction": "DELETING" if name in pool.going else "NONE",
            }
            for name in pool.machines(zone)
        ]
        return call.paged("managedInstances", members)

    def _instance(self, call: Call) -> Json:
        self._owner(call)
        return {"name": call.ids[2], "status": "RUNNING"}

    def _reset(self, call: Call) -> Json:
        cluster, pool = self._owner(call)

        def boot() -> None:
            pool.resets[call.ids[2]] += 1
            sync_nodes(self._google.project, cluster, pool)

        return self._compute.start("reset", _path(call, "instances"), boot)

    def _delete_instances(self, call: Call) -> Json:
        """The size falls at once, and the operation ends long before the machines are gone."""
        cluster, pool, zone = self._group(call)
        asked = {link.rpartition("/")[2] for link in call.body["instances"]}
        names = asked & set(pool.machines(zone)) - pool.going
        if names != asked and not call.body.get("skipInstancesOnValidationError"):
            raise invalid(f"The instance '{min(asked - names)}' is not a member of the group, or is being deleted.")
        pool.going |= names
        pool.targets[zone] -= len(names)

        def finish() -> None:
            pool.going -= names
            pool.deleted |= names
            pool.running[zone] -= len(names)
            sync_nodes(self._google.project, cluster, pool)

        self._google.schedule(finish)
        return self._compute.start("deleteInstances", _path(call, "instanceGroupManagers"), lambda: None)

    def _resize(self, call: Call) -> Json:
        cluster, pool, zone = self._group(call)
        pool.targets[zone] = int(call.query["size"])
        self._google.schedule(lambda: self._google.pools.fill(cluster, pool))
        return self._compute.start("resize", _path(call, "instanceGroupManagers"), lambda: None)


def _path(call: Call, kind: str) -> str:
    return f"zones/{call.ids[1]}/{kind}/{call.ids[2]}"
