"""What a project holds."""

from __future__ import annotations

import uuid
from collections import Counter
from dataclasses import dataclass, field

from tests.sandbox.machines import Cluster
from tests.sandbox.otc.wire import Call, Json, OtcError

REGION = "eu-de"
ZONES = ("eu-de-01", "eu-de-02", "eu-de-03")
PROJECT_ID = "5dd3c0b24cdc4d31952c49589182a89d"


def stable_id(*words: object) -> str:
    """The same on every run, so that two runs can be compared."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(words)))


@dataclass
class NodePool:
    uid: str
    name: str
    spec: Json
    size: int  # what CCE works towards. The autoscaler moves this, and leaves initialNodeCount behind.
    phase: str = ""
    servers: list[int] = field(default_factory=list)
    scaling: bool = False
    conditions: list[Json] = field(default_factory=list)
    is_locked: bool = False  # by another request

    @property
    def template(self) -> Json:
        template: Json = self.spec["nodeTemplate"]
        return template

    @property
    def volumes(self) -> list[Json]:
        return [self.template["rootVolume"], *self.template["dataVolumes"]]

    def describe(self) -> Json:
        gap = self.size - len(self.servers) if self.scaling else 0
        # currentNode holds the nodes that are being created, and not those that are being deleted.
        counts = {"currentNode": len(self.servers) + gap, "creatingNode": max(gap, 0), "deletingNode": max(-gap, 0)}
        return {
            "kind": "NodePool",
            "apiVersion": "v3",
            "metadata": {"name": self.name, "uid": self.uid},
            "spec": self.spec,
            "status": {"phase": self.phase, **counts, **({"conditions": self.conditions} if self.conditions else {})},
        }


@dataclass
class CceCluster:
    name: str
    version: str
    network_mode: str
    control_plane: Cluster | None
    phase: str = "Available"
    has_eip: bool = True
    pools: dict[str, NodePool] = field(default_factory=dict)  # by uid
    addons: dict[str, Json] = field(default_factory=dict)  # by template name
    lone_nodes: dict[str, str] = field(default_factory=dict)  # in no pool: the flavor by the name
    servers_launched: int = 0
    reboots: Counter[int] = field(default_factory=Counter)  # by server

    @property
    def uid(self) -> str:
        return stable_id("cluster", self.name)

    def node_id(self, server: int) -> str:
        """CCE's id of a node, which is its providerID in Kubernetes."""
        return stable_id(self.uid, server)

    def server_id(self, server: int) -> str:
        return stable_id(self.uid, "server", server)

    def pool_named(self, name: str) -> NodePool:
        return next(pool for pool in self.pools.values() if pool.name == name)


def cluster_of(call: Call, uid: str | None = None) -> CceCluster:
    uid = uid or call.path.get("cluster")
    for cluster in call.otc.clusters.values():
        if cluster.uid == uid:
            return cluster
    raise OtcError(404, "CCE.01404001", f"Resource not found: cluster {uid}")
