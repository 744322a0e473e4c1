"""Whether pools can be written, and will work in their cluster."""

from __future__ import annotations

from ..._core.errors import some
from ..._core.inputs import Json, refuse
from ..._core.preflight import Preflight
from ..._model.pool import Pool
from ..._pools.provider import Write
from .catalog import Catalog
from .cluster import AksCluster, model_pool
from .rules import minor_of
from .subscription import CLUSTERS, check_rights, lock_names, supported_versions

_OWN_ROUTE_OUT = ("userDefinedRouting", "userAssignedNATGateway")


def check_pools(cluster: AksCluster, catalog: Catalog, writes: list[Write], preflight: Preflight) -> None:
    new = [write.target for write in writes if write.live is None]
    for write in writes:
        _check_autoscaling(write, preflight)
    for pool in new:
        _check_disk(pool, catalog, preflight)
    if not (new and cluster.exists):
        return
    for pool in new:
        check_fit(pool, cluster.description, preflight)
    _check_cluster(cluster, new, preflight)
    _check_versions(cluster, new, preflight)
    # A right to change a pool that exists can be on that pool alone, and the write that lacks it costs nothing.
    replaces = any(pool.generation for pool in new)
    verbs = ["write", *["delete"] * replaces]
    check_rights(cluster, cluster.id, [f"{CLUSTERS}/agentPools/{verb}" for verb in verbs], preflight)
    with preflight.checking("the cluster's locks"):
        if replaces and (locks := lock_names(cluster)):
            preflight.doubt(
                f"The lock '{locks[0]}' on {cluster.title} may keep a replaced pool from being deleted.",
                "Remove it for the run, or the old pool stays and is billed.",
            )


def check_fit(pool: Pool, cluster: Json, preflight: Preflight) -> None:
    """Compare a new pool with its cluster, as that was read or is about to be written."""
    fields, model, where = pool.fields, model_pool(cluster), f"pool '{pool.name}':"
    if fields.get("aks.pod_subnet") and not model.get("podSubnetID"):
        cause = "is set, but the cluster has no pod subnets, and AKS wants one on all pools or on none"
        preflight.refuse(refuse(f"{where} aks.pod_subnet", cause, "Remove it."))
    network = _network_of(model.get("vnetSubnetID"))
    for name in ("aks.subnet", "aks.pod_subnet"):
        if network and _network_of(fields.get(name)) not in ("", network):
            cause = "is in another virtual network than the system pool's"
            preflight.refuse(refuse(f"{where} {name}", cause, f"Name a subnet of {network}, or leave it out."))
    if fields.reservation and (cluster.get("identity") or {}).get("type") == "SystemAssigned":
        remedy = "Give it one that is Contributor on the reservation's group: aks_identity, or 'az aks update'."
        preflight.refuse(refuse(f"{where} reservation", "needs a cluster with a user-assigned identity", remedy))


def _network_of(subnet: str | None) -> str:
    return (subnet or "").lower().partition("/subnets/")[0]


def _check_autoscaling(write: Write, preflight: Preflight) -> None:
    fields = write.target.fields
    is_new = write.live is None or "autoscaling" in write.changed
    if is_new and fields.autoscaling and fields.get("aks.gpu_driver") == "managed":
        preflight.doubt(
            f"Pool '{write.target.name}' autoscales, which AKS does not allow in the preview of managed GPUs.",
            "If AKS refuses it, use the driver 'install' or a count.",
        )


def _check_disk(pool: Pool, catalog: Catalog, preflight: Preflight) -> None:
    size = catalog.machine_type(pool.fields.instance_type)
    if not size.holds_disk(pool.fields):
        room = size.ephemeral_gb
        cause = f"does not fit {size.name}, which has {f'{room} GB for an' if room else 'no'} ephemeral disk"
        preflight.refuse(refuse(f"pool '{pool.name}': disk", cause, "Leave it out, or make it smaller or Managed."))


def _check_cluster(cluster: AksCluster, new: list[Pool], preflight: Preflight) -> None:
    properties = cluster.description["properties"]
    network = properties.get("networkProfile") or {}
    if (cluster.description.get("sku") or {}).get("name") == "Automatic" and any(pool.gpu for pool in new):
        preflight.doubt(
            f"{cluster.title} is an AKS Automatic one, whose safeguards bar the host paths of the GPU stack.",
            "Exclude the stack's namespace, if you have not: 'az aks safeguards update --excluded-ns gpu-stack'.",
        )
    if network.get("networkPlugin") == "none":
        preflight.doubt(
            f"AKS installs no CNI on {cluster.title}, so new nodes stay NotReady until yours runs there.",
            "Check that its DaemonSet tolerates the pools' taints.",
        )
    in_use = {(each.get("vnetSubnetID") or "").lower() for each in properties.get("agentPoolProfiles") or ()}
    untried = [f"'{pool.name}'" for pool in new if (pool.fields.get("aks.subnet") or "").lower() not in in_use]
    if untried and network.get("outboundType") in _OWN_ROUTE_OUT:
        preflight.doubt(
            f"The subnet of pool {some(untried)} is new to {cluster.title}, whose route out is your own.",
            "Give it the route table or NAT gateway of the other subnets, or the nodes cannot join.",
        )


def _check_versions(cluster: AksCluster, new: list[Pool], preflight: Preflight) -> None:
    """Only a doubt, as AKS still adds pools to a cluster for a while after its version's support has ended."""
    with preflight.checking("the pools' Kubernetes versions"):
        supported = supported_versions(cluster, cluster.description["properties"].get("supportPlan"))
        for pool in new:
            if (minor := minor_of(pool.fields.get("aks.version") or cluster.version)) not in supported:
                preflight.doubt(
                    f"Pool '{pool.name}' would run Kubernetes {minor}, which AKS no longer supports, and may refuse.",
                    f"Move the cluster and the pool's aks.version to one of: {', '.join(supported)}.",
                )
