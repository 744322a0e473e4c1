"""CCE clusters, and their certificates."""

from __future__ import annotations

from base64 import b64encode

from tests.sandbox.cloudkit import HttpResponse
from tests.sandbox.otc.state import CceCluster, cluster_of, stable_id
from tests.sandbox.otc.wire import Call, Json, Route, check_shape, invalid, reply

CLUSTERS = "/cce/api/v3/projects/{project}/clusters"


def list_clusters(call: Call) -> HttpResponse:
    return reply({"kind": "Cluster", "apiVersion": "v3", "items": list(map(_describe, call.otc.clusters.values()))})


def show_cluster(call: Call) -> HttpResponse:
    return reply(_describe(cluster_of(call)))


def list_nodes(call: Call) -> HttpResponse:
    cluster = cluster_of(call)
    items = [
        _node(
            f"{pool.name}-{server}",
            pool.template["flavor"],
            pool.uid,
            cluster.node_id(server),
            cluster.server_id(server),
        )
        for pool in cluster.pools.values()
        for server in pool.servers
    ] + [
        _node(name, flavor, f"eu-de-01#{flavor}#EulerOS 2.9", stable_id(name), stable_id("server", name))
        for name, flavor in cluster.lone_nodes.items()
    ]
    return reply({"kind": "List", "apiVersion": "v3", "items": items})


def _node(name: str, flavor: str, pool_id: str, uid: str, server_id: str) -> Json:
    return {
        "metadata": {"name": name, "uid": uid, "annotations": {"kubernetes.io/node-pool.id": pool_id}},
        "spec": {"flavor": flavor},
        "status": {"phase": "Active", "serverId": server_id},
    }


def issue_certificate(call: Call) -> HttpResponse:
    check_shape(call.body, {"duration!": int})
    if call.body["duration"] != -1 and not 1 <= call.body["duration"] <= 1825:
        raise invalid("duration must be between 1 and 1825")
    cluster = cluster_of(call)
    plane = cluster.control_plane
    pems = (plane.ca_pem, *plane.admin_certificate) if plane else ("no authority", "no certificate", "no client key")
    authority, certificate, key = (b64encode(pem.encode()).decode() for pem in pems)
    servers = _servers(cluster)
    entries = {
        "internal": {"certificate-authority-data": authority},
        "external": {"insecure-skip-tls-verify": True},
    }
    return reply(
        {
            "kind": "Config",
            "apiVersion": "v1",
            "preferences": {},
            "clusters": [
                {"name": f"{route}Cluster", "cluster": {"server": url, **entries[route]}}
                for route, url in servers.items()
            ],
            "users": [{"name": "user", "user": {"client-certificate-data": certificate, "client-key-data": key}}],
            "contexts": [
                {"name": route, "context": {"cluster": f"{route}Cluster", "user": "user"}} for route in servers
            ],
            "current-context": list(servers)[-1],
        }
    )


def _servers(cluster: CceCluster) -> dict[str, str]:
    """One loopback server, under two names."""
    external = cluster.control_plane.endpoint if cluster.control_plane else "https://127.0.0.1:0"
    return {
        "internal": external.replace("127.0.0.1", "localhost"),
        **({"external": external} if cluster.has_eip else {}),
    }


def _describe(cluster: CceCluster) -> Json:
    return {
        "kind": "Cluster",
        "apiVersion": "v3",
        "metadata": {"name": cluster.name, "uid": cluster.uid},
        "spec": {
            "type": "VirtualMachine",
            "category": "Turbo" if cluster.network_mode == "eni" else "CCE",
            "version": cluster.version,
            "containerNetwork": {"mode": cluster.network_mode},
            "hostNetwork": {"vpc": stable_id("vpc"), "subnet": stable_id("subnet")},
        },
        "status": {
            "phase": cluster.phase,
            "endpoints": [{"url": url, "type": route.title()} for route, url in _servers(cluster).items()],
        },
    }


ROUTES = [
    Route("cce", "GET", CLUSTERS, list_clusters),
    Route("cce", "GET", CLUSTERS + "/{cluster}", show_cluster),
    Route("cce", "GET", CLUSTERS + "/{cluster}/nodes", list_nodes),
    Route("cce", "POST", CLUSTERS + "/{cluster}/clustercert", issue_certificate, reads=True),
]
