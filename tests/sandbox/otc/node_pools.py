"""Node pools: each lives in one zone, and an update replaces whatever it does not repeat."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING

from tests.sandbox.cloudkit import HttpResponse
from tests.sandbox.otc import pool_rules
from tests.sandbox.otc.clusters import CLUSTERS
from tests.sandbox.otc.nodes import show_nodes
from tests.sandbox.otc.state import CceCluster, NodePool, cluster_of, stable_id
from tests.sandbox.otc.wire import Call, Json, OtcError, Route, reply

if TYPE_CHECKING:
    from tests.sandbox.otc.project import Otc

_CONDITIONS = {
    "capacity": ("ResourceInsufficient", "The flavor is sold out"),
    "key pair": ("UnexpectedError", "Ecs.0314: the keypair does not match the user_id"),
}


def list_pools(call: Call) -> HttpResponse:
    return reply({"kind": "List", "apiVersion": "v3", "items": [p.describe() for p in cluster_of(call).pools.values()]})


def create_pool(call: Call) -> HttpResponse:
    cluster = _available_cluster(call)
    pool_rules.check_creation(call)
    name, spec = call.body["metadata"]["name"], copy.deepcopy(call.body["spec"])
    if any(pool.name == name for pool in cluster.pools.values()):
        raise OtcError(409, "CCE.01409001", f"The node pool {name} already exists.")
    failure = _accepted_failure(call.otc)
    pool = NodePool(stable_id(cluster.uid, name), name, spec, size=spec.setdefault("initialNodeCount", 0))
    _fill_in_defaults(call.otc, pool)
    cluster.pools[pool.uid] = pool
    scale(call.otc, cluster, pool, failure)
    return reply(pool.describe(), 201)


def update_pool(call: Call) -> HttpResponse:
    cluster, pool = _available_cluster(call), _pool_of(call)
    pool_rules.check_update(call)
    if pool.scaling or pool.phase == "Deleting":
        raise _locked()
    failure = _accepted_failure(call.otc)
    spec = copy.deepcopy(call.body["spec"])
    pool.name, pool.size = call.body["metadata"]["name"], spec.get("initialNodeCount", 0)
    pool.spec |= {"initialNodeCount": pool.size, "autoscaling": spec.get("autoscaling", {})}
    pool.template.update({"k8sTags": {}, "taints": [], **spec["nodeTemplate"]})
    pool.spec |= {name: spec[name] for name in pool_rules.POLICIES if name in spec}
    _fill_in_defaults(call.otc, pool)
    # The machines are launched in the caller's name, and a key pair is private to its user.
    if pool.size > len(pool.servers) and pool.template["login"]["sshKey"] not in call.otc.key_pairs:
        failure = "key pair"
    scale(call.otc, cluster, pool, failure)
    return reply(pool.describe())


def delete_pool(call: Call) -> HttpResponse:
    cluster, pool = _available_cluster(call), _pool_of(call)

    def finish() -> None:
        pool.servers.clear()
        show_nodes(call.otc, cluster, pool)
        del cluster.pools[pool.uid]

    if pool.phase != "Deleting":
        pool.phase = "Deleting"
        call.otc.schedule(finish)
    return reply(pool.describe())


def delete_node(call: Call) -> HttpResponse:
    """It lowers its pool's size."""
    cluster = _available_cluster(call)
    for pool in cluster.pools.values():
        for server in pool.servers:
            if cluster.node_id(server) == call.path["node"]:
                if not pool.scaling:
                    # A shrink takes the last.
                    pool.servers.sort(key=server.__eq__)
                    pool.size = pool.spec["initialNodeCount"] = len(pool.servers) - 1
                    scale(call.otc, cluster, pool)
                return reply({"kind": "Node"})
    raise OtcError(404, "CCE.01404001", f"Resource not found: node {call.path['node']}")


def scale(otc: Otc, cluster: CceCluster, pool: NodePool, failure: str | None = None) -> None:
    """For a while the pool looks healthy and idle, though nothing has happened yet."""
    is_out = otc.is_out_of(pool.template["flavor"]) or pool.template["az"] in otc.zones_out_of_stock
    if pool.size > len(pool.servers) and is_out:
        failure = failure or "capacity"

    def start() -> None:
        if pool.phase != "Deleting":
            pool.phase, pool.scaling = "Synchronizing", True

    def finish() -> None:
        pool.scaling = False
        if pool.phase == "Deleting":
            return
        pool.phase = {None: "", "capacity": "SoldOut"}.get(failure, "Error")
        if failure in _CONDITIONS:
            kind, message = _CONDITIONS[failure]
            pool.conditions = [
                {"type": "Scalable", "status": "False"},
                {"type": kind, "status": "True", "message": message},
            ]
        del pool.servers[pool.size :]
        while not failure and len(pool.servers) < pool.size:
            cluster.servers_launched += 1
            pool.servers.append(cluster.servers_launched)
        show_nodes(otc, cluster, pool)

    pool.phase, pool.conditions = "", []
    show_nodes(otc, cluster, pool)
    if failure or pool.size != len(pool.servers):
        otc.schedule(start, 0.3)
        otc.schedule(finish)


def _accepted_failure(otc: Otc) -> str | None:
    """CCE looks at quotas before it accepts a request."""
    failure = otc.take_failure()
    if failure == "quota":
        raise OtcError(400, "CCE.01400009", "Insufficient CPU quota.")
    return failure


def layout(volume: Json, runtime_percent: int = 90) -> Json:
    """How a node's first data disk is found and divided."""
    labels = {"size": str(volume["size"]), "volumeType": volume["volumetype"], "count": "1"}
    spaces = [
        {"name": "runtime", "size": f"{runtime_percent}%"},
        {"name": "kubernetes", "size": f"{100 - runtime_percent}%"},
    ]
    return {
        "storageSelectors": [{"name": "cceUse", "storageType": "evs", "matchLabels": labels}],
        "storageGroups": [{"name": "vgpaas", "selectorNames": ["cceUse"], "cceManaged": True, "virtualSpaces": spaces}],
    }


def _fill_in_defaults(otc: Otc, pool: NodePool) -> None:
    template = pool.template
    pool.spec.setdefault("type", "vm")
    # Zero and false are left out of replies.
    pool.spec["autoscaling"] = {key: value for key, value in pool.spec.get("autoscaling", {}).items() if value}
    own_labels = {"cce.cloud.com/cce-nodepool": pool.name, "cce.cloud.com/cce-nodepool-id": pool.uid}
    template["k8sTags"] = template.get("k8sTags", {}) | own_labels
    defaults: Json = {
        "os": "EulerOS 2.9",
        "runtime": {"name": "null"},
        "publicIP": {"eip": {"bandwidth": {}}},
        "nodeNicSpec": {"primaryNic": {"subnetId": stable_id("subnet")}},
        "storage": layout(template["dataVolumes"][0]),
        "billingMode": 0,
    }
    template.update(defaults | template)
    public_key = otc.key_pairs.get(template["login"]["sshKey"], "")
    template["extendParam"] = {"maxPods": 110, "publicKey": public_key} | template.get("extendParam", {})
    for name in ("taints", "userTags"):
        if not template.get(name):
            template.pop(name, None)


def _available_cluster(call: Call) -> CceCluster:
    cluster = cluster_of(call)
    if cluster.phase != "Available":
        raise OtcError(403, "CCE.01403009", f"The cluster is {cluster.phase}, which does not allow this operation.")
    return cluster


def _pool_of(call: Call) -> NodePool:
    pool = cluster_of(call).pools.get(call.path["pool"])
    if pool is None:
        raise OtcError(404, "CCE.01404001", f"Resource not found: node pool {call.path['pool']}")
    if pool.is_locked:
        raise _locked()
    return pool


def _locked() -> OtcError:
    return OtcError(429, "CCE.01429002", "The resource is locked by another request.")


_POOLS = CLUSTERS + "/{cluster}/nodepools"
ROUTES = [
    Route("cce", "DELETE", CLUSTERS + "/{cluster}/nodes/{node}", delete_node),
    Route("cce", "GET", _POOLS, list_pools),
    Route("cce", "POST", _POOLS, create_pool),
    Route("cce", "PUT", _POOLS + "/{pool}", update_pool),
    Route("cce", "DELETE", _POOLS + "/{pool}", delete_pool),
]
