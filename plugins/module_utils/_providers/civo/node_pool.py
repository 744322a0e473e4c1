"""A cluster's pools, read into Pools and written from them."""

from __future__ import annotations

from dataclasses import replace

from ..._core.errors import ProviderFaultError
from ..._core.inputs import Json
from ..._core.labels import as_label_value, in_domain
from ..._core.markers import CIVO_CREATED_FOR_LABEL, POOL_LABEL
from ..._core.taints import Taint
from ..._model.node_labels import generation_of, sharing_labels, sharing_of, successor_name, users_labels
from ..._model.platforms import CIVO
from ..._model.pool import Fields, Gpu, HealthIssue, Pool, Preinstalled, StackHints, Status
from .catalog import Catalog
from .cluster import CivoCluster
from .rules import CIVO_DOMAIN

# On Talos, the operator's validator would delete the marker files that let the other pods start.
NO_VALIDATOR = {"nvidia.com/gpu.deploy.operator-validator": "false"}
_BROKEN = ("ERROR", "FAILED", "SHUTOFF", "STOPPED")


def read_pools(cluster: CivoCluster, catalog: Catalog) -> list[Pool]:
    """The pools in the cluster's last reply, which lists each as it was asked for and as it is."""
    required, actual = (
        {pool["id"]: pool for pool in cluster.found.get(key) or ()} for key in ("required_pools", "pools")
    )
    # A cluster has at least one pool, so a reply that requires none only does not say.
    required = required or actual
    return [_pool(cluster, catalog, required.get(pool_id), actual.get(pool_id)) for pool_id in required | actual]


def _pool(cluster: CivoCluster, catalog: Catalog, required: Json | None, actual: Json | None) -> Pool:
    stated = {**(actual or {}), **{key: value for key, value in (required or {}).items() if value}}
    pool_id = stated["id"]
    labels = {key: value for key, value in (stated.get("labels") or {}).items() if not in_domain(key, CIVO_DOMAIN)}
    name = labels.get(POOL_LABEL) or pool_id
    generation = generation_of(pool_id, name)
    # A marker that was copied to some other pool does not count.
    is_marked = successor_name(name, generation) == pool_id
    derived = {key: labels[key] for key in (POOL_LABEL, CIVO_CREATED_FOR_LABEL) if key in labels}
    if cluster.type == "talos" and labels.items() >= NO_VALIDATOR.items():
        derived |= NO_VALIDATOR
    fields = Fields(
        instance_types=(stated["size"],),
        count=stated.get("count") or 0,
        labels=users_labels(labels, derived),
        taints=tuple(sorted(map(Taint.from_api, stated.get("taints") or ()))),
        sharing=sharing_of(labels),
    ) | {"civo.public_ip": bool(stated.get("public_ip_node_pool")), "derived_labels": derived}
    status, health_issue = _health(required, actual)
    pool = Pool(
        name=name if is_marked else pool_id,
        provider="civo",
        provider_names=(pool_id,),
        status=status,
        health_issue=health_issue,
        fields=fields,
        provider_selector={},
        ours=(is_marked and labels.items() >= markers(cluster, name).items()) or pool_id == cluster.unmarked_pool,
        generation=generation,
    )
    return described(pool, fields, catalog.machine_type(stated["size"]).gpu, cluster.type)


def _health(required: Json | None, actual: Json | None) -> tuple[Status, HealthIssue | None]:
    """A pool's status and what is wrong with it, judged by its machines, as it has no status of its own."""
    if required is None:
        return Status.DELETING, None
    if actual is None:
        return Status.CREATING, None
    instances = actual.get("instances") or []
    active = sum(each.get("status") == "ACTIVE" for each in instances)
    broken = [f"{each.get('hostname')} is {each['status']}" for each in instances if each.get("status") in _BROKEN]
    if not (required.get("count") or 0) == (actual.get("count") or 0) == len(instances) == active + len(broken):
        return Status.UPDATING if active else Status.CREATING, None
    if broken:
        return Status.DEGRADED if active else Status.FAILED, HealthIssue(ProviderFaultError, ", ".join(broken))
    return Status.ACTIVE, None


def markers(cluster: CivoCluster, name: str) -> dict[str, str]:
    return {POOL_LABEL: name, CIVO_CREATED_FOR_LABEL: as_label_value(cluster.name)}


def described(pool: Pool, fields: Fields, gpu: Gpu | None, cluster_type: str) -> Pool:
    """The pool with these fields, and all that follows from them."""
    selector = {CIVO.pool_label: pool.provider_names[0]}
    is_talos = cluster_type == "talos"
    return replace(
        pool,
        fields=fields,
        gpu=gpu,
        provider_selector=selector,
        provider_labels={**selector, **fields["derived_labels"], **sharing_labels(fields.sharing)},
        preinstalled=Preinstalled(driver=bool(gpu) and is_talos, toolkit=bool(gpu)),
        stack_hints=StackHints(operator=True, distribution=cluster_type),
        details={"cluster_type": cluster_type},
    )


def labels_and_taints(pool: Pool) -> Json:
    """A pool's labels and taints in Civo's words. Every write has both, whole, so that none can drop either."""
    fields = pool.fields
    return {
        "labels": {**fields.labels, **fields["derived_labels"], **sharing_labels(fields.sharing)},
        "taints": [taint.to_api() for taint in fields.taints],
    }
