"""How a new pool's nodes are connected: their subnet, their further networks, and their way out."""

from __future__ import annotations

from ..._core.inputs import Json, refuse
from ..._core.nested import dig
from ..._core.preflight import Preflight
from ..._core.versions import version_numbers
from ..._model.pool import Fields
from ..._pools.provider import Wanted
from .api import Google, short_name
from .catalog import Catalog
from .cluster import GkeCluster
from .fabrics import FABRICS, FIRST_WITH_MANAGED_NETWORKS, MANAGED, WITH_MANAGED_NETWORKS
from .reader import connection_of, is_auto_created

_WAY_OUT = "or set gke.networks to [] to do without."
_SERVING = ("RUNNING", "RUNNING_WITH_ERROR", "RECONCILING")


def fitted(wanted: Wanted, fields: Fields, cluster: Json) -> Fields:
    """The fields, with what all working pools share where they say nothing, and less what GKE would choose anyway."""
    usual = {
        "gke.private_nodes": bool(dig(cluster, "networkConfig", "defaultEnablePrivateNodes")),
        "gke.subnetwork": cluster.get("subnetwork"),
        "gke.pod_range_name": dig(cluster, "ipAllocationPolicy", "clusterSecondaryRangeName"),
    }
    shared = {} if wanted.predecessor else _shared_by_pools(cluster, fields)
    # A cluster whose default was made private after its pools were made means it for new ones.
    fields = {name: value for name, value in shared.items() if value} | fields
    return fields.without(
        *(name for name in usual if fields.get(name) == usual[name] and name not in wanted.spec.fields)
    )


def _shared_by_pools(cluster: Json, fields: Fields) -> Json:
    pools = [pool for pool in cluster.get("nodePools", ()) if pool["status"] in _SERVING and not is_auto_created(pool)]
    if not (each := [connection_of(pool, cluster) for pool in pools]):
        return {}
    shared = {name: value for name, value in each[0].items() if all(other[name] == value for other in each)}
    shared["gke.network_tags"] = tuple(sorted(set.intersection(*(set(one["gke.network_tags"]) for one in each))))
    # Any other range was made for one pool, to its size, and goes with it.
    of_the_cluster = dig(cluster, "ipAllocationPolicy", "additionalPodRangesConfig", "podRangeNames") or ()
    has_own_subnet = shared.get("gke.subnetwork") not in (None, cluster.get("subnetwork"))
    if "gke.subnetwork" in fields or not (has_own_subnet or shared.get("gke.pod_range_name") in of_the_cluster):
        shared.pop("gke.pod_range_name", None)
    return shared


def check_further_networks(wanted: Wanted, fields: Fields, cluster: Json, preflight: bool) -> None:
    networks, machine_type, where = fields["gke.networks"], fields.instance_type, wanted.spec.where("gke.networks")
    if not networks:
        return
    if cluster and dig(cluster, "networkConfig", "datapathProvider") != "ADVANCED_DATAPATH":
        raise refuse(where, "needs Dataplane V2, which the cluster lacks", f"Create a cluster with it, {_WAY_OUT}")
    if networks == MANAGED:
        version = cluster.get("currentMasterVersion", FIRST_WITH_MANAGED_NETWORKS)
        if not machine_type.startswith(WITH_MANAGED_NETWORKS):
            cause = f"is managed, which GKE does only for A3, A4 and A4X, and not for {machine_type}"
            raise refuse(where, cause, "Remove it, or name networks.")
        if version_numbers(version) < version_numbers(FIRST_WITH_MANAGED_NETWORKS):
            cause = f"is managed by GKE from {FIRST_WITH_MANAGED_NETWORKS}, but the cluster has {version}"
            raise refuse(where, cause, f"Upgrade it, name networks that exist, {_WAY_OUT}")
        return
    if (fabric := FABRICS.get(machine_type)) and len(networks) != fabric.interfaces:
        cause = f"has {len(networks)} entries, but {machine_type} has {fabric.interfaces} further interfaces"
        raise refuse(where, cause, f"Name one subnet for each, {_WAY_OUT}")
    if cluster and not dig(cluster, "networkConfig", "enableMultiNetworking") and not preflight:
        cause = "needs multi-networking, which is off in the cluster"
        raise refuse(where, cause, f"Turn it on (gke_multi_networking in an inventory), {_WAY_OUT}")


def in_host_project(wanted: Wanted, pairs: list[str], cluster: GkeCluster, catalog: Catalog) -> dict[str, Json]:
    """The interfaces for subnets that our own project lacks. They must be those of the Shared VPC's host."""
    region = cluster.google.region
    host = (
        wanted.fields.get("gke.network_project") or wanted.defaults.get("gke.network_project") or cluster.host_project
    )
    if missing := [pair for pair in pairs if not host or pair not in catalog.subnets(host)]:
        raise refuse(
            wanted.spec.where("gke.networks"),
            f"needs {', '.join(missing)} (network/subnet), missing in {region}",
            "Name networks that exist, or leave the field to the role gpuready.k8s.gke.",
        )
    return {pair: subnet_paths(host, region, *pair.split("/")) for pair in pairs}


def subnet_paths(project: str, region: str, network: str, subnet: str) -> Json:
    return {
        "network": f"projects/{project}/global/networks/{network}",
        "subnetwork": f"projects/{project}/regions/{region}/subnetworks/{subnet}",
    }


def routers(google: Google, project: str = "") -> dict[str, Json]:
    return google.by_name(google.compute(f"regions/{google.region}/routers", project=project), "list the routers")


def has_nat(google: Google, network: str, project: str = "") -> bool:
    return any(
        short_name(each["network"]) == network and each.get("nats") for each in routers(google, project).values()
    )


def check_way_out(google: Google, network: str, project: str, preflight: Preflight) -> None:
    """Doubts a network without NAT. It may have a proxy, or need nothing but Google's own registries."""
    with preflight.checking("the private nodes' route out"):
        if not has_nat(google, network, project):
            preflight.doubt(
                f"The network {network} has no Cloud NAT in {google.region}, so private nodes may reach no registry "
                "but Google's, and NVIDIA's images would not be pulled.",
                "Add one, unless the nodes have another route out or a mirror.",
            )
