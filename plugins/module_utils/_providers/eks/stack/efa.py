"""The Elastic Fabric Adapter: AWS's device plugin for the pools that have one, and what a training pod needs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from ...._core.inputs import Json
from ...._core.taints import Taint
from ...._kube.components import qualified_name
from ...._kube.daemonsets import (
    IN_BATCHES,
    NODE_CRITICAL,
    daemonset,
    live_tolerations,
    node_affinity,
    widened_tolerations,
)
from ...._kube.placement import pod_spec_of, required_terms
from ...._model.platforms import EFA_RESOURCE, INSTANCE_TYPE_LABEL
from ...._model.view import PoolView
from ...._stack.affinity import distinct, identity, label_term, outside
from ...._stack.extension import Contribution, StackContext
from ...._stack.installed import STACK
from ...._stack.nccl.fabrics import LOCK_MEMORY, MEMLOCK_NOTE, device_count
from ...._stack.nccl.needs import PodNeeds
from ...._stack.pools import LINUX, tolerates_all
from .registries import plugin_image

FABRIC = "efa"
_NAME = "gpuready-efa-device-plugin"
# AWS's chart keeps off Auto Mode's nodes by this label, and no node group's nodes are among those.
_NOT_AUTO_MODE = {"eks.amazonaws.com/compute-type": ""}
_MOUNTS = {"device-plugins": "/var/lib/kubelet/device-plugins", "infiniband": "/dev/infiniband"}


def contribute(context: StackContext) -> Contribution:
    """Our EFA device plugin, on the nodes of EFA pools that nobody else's selects."""
    plugins = [each for each in context.facts.daemonsets if _is_plugin(each)]
    live = next(filter(STACK.owns, plugins), None)
    foreign = [each for each in plugins if not STACK.owns(each)]
    terms = list(_terms_of_other_pools(live, context))
    # gpu_daemonset_tolerations gives it the taints of every GPU pool, and is to find nothing to add.
    taints = list(context.request.taints)
    summary, warnings = [], []
    for pool in context.request.pools:
        if pool.fabric != FABRIC or not pool.node_selector:
            continue
        own = [label_term(pool.node_selector)]
        known = {**LINUX, **_NOT_AUTO_MODE, **pool.labels, INSTANCE_TYPE_LABEL: pool.instance_type or ""}
        for other in foreign:
            own = outside(own, other, known)
        if own:
            terms += own
            taints += pool.taints
        elif not pool.gpu and not any(tolerates_all(other, pool.taints) for other in foreign):
            # The taints of GPU pools are added to it anyway.
            warnings.append(f"DaemonSet {qualified_name(foreign[0])} does not tolerate the taints of '{pool.name}'.")
        source = "gpuready (the pool has EFA)" if own else f"existing (DaemonSet {qualified_name(foreign[0])})"
        summary.append(f"{pool.name} - EFA device plugin - {source}")
    region = next((pool.details["region"] for pool in context.request.pools if "region" in pool.details), "")
    image = plugin_image(region, pod_spec_of(live)["containers"][0]["image"] if live else "")
    objects = [_daemonset(context.request.namespace, image, distinct(terms), taints, live)] if terms else []
    return Contribution(objects=objects, summary=summary, warnings=warnings)


def _is_plugin(live: Json) -> bool:
    images = (container.get("image", "") for container in pod_spec_of(live).get("containers") or ())
    return any(re.search(r"efa-(k8s-)?device-plugin", text) for text in (live["metadata"]["name"], *images))


def _terms_of_other_pools(live: Json | None, context: StackContext) -> Iterator[Json]:
    """The live terms of pools that are unlisted, or only specs, and so keep their plugin.

    A term begins with its pool's name.
    """
    request = context.request
    decided = request.cloud_pools | request.absent_pools
    for term in (required_terms(pod_spec_of(live)) or ()) if live else ():
        first: Json = next(iter(term.get("matchExpressions") or ()), {})
        if not decided & set(first.get("values") or ()):
            yield term


def _daemonset(namespace: str, image: str, terms: list[Json], taints: list[Taint], live: Json | None) -> Json:
    container = {
        "name": "efa-device-plugin",
        "image": image,
        "resources": {"requests": {"cpu": "10m", "memory": "20Mi"}},
        "securityContext": {"privileged": True, "runAsUser": 0},
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in _MOUNTS.items()],
    }
    pod_spec = {
        "priorityClassName": NODE_CRITICAL,
        "automountServiceAccountToken": False,
        "hostNetwork": True,
        "affinity": node_affinity(sorted(terms, key=identity)),
        "tolerations": widened_tolerations(live_tolerations(live), taints),
        "containers": [container],
        "volumes": [{"name": name, "hostPath": {"path": path}} for name, path in _MOUNTS.items()],
    }
    return daemonset(_NAME, namespace, pod_spec, update_strategy=IN_BATCHES)


def pod_needs(pool: PoolView, allocatable: Mapping[str, int]) -> PodNeeds:
    """What a training pod needs to use EFA."""
    count = pool.details.get("rdma_count") or pool.details.get("efa_interfaces") or allocatable.get(EFA_RESOURCE)
    notes = ["The image must hold libfabric and the aws-ofi-nccl plugin.", MEMLOCK_NOTE]
    if not count:
        notes.append(f"No node shows how many {EFA_RESOURCE} it has, so one is asked for. Ask for all of them.")
    return PodNeeds(
        resources={EFA_RESOURCE: device_count(count, pool)},
        environment={"FI_PROVIDER": "efa"},
        capabilities=LOCK_MEMORY,
        notes=tuple(notes),
    )
