"""Creates and deletes an AKS cluster."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from ..._cloud_api.pools import created_meanwhile, deleted_meanwhile
from ..._clusters.model import Cluster, ClusterStatus
from ..._clusters.plan import (
    EVERYONE,
    IRREVERSIBLE,
    ClusterPlan,
    ClusterStep,
    Removal,
    open_api,
    open_api_notice,
    setting,
)
from ..._clusters.reconcile import require_version
from ..._clusters.request import ClusterRequest
from ..._core.errors import ConflictError, GpuReadyError, NotFoundError
from ..._core.inputs import Json
from ..._core.operations import ALL_SENT, Operation, until, when_free
from ..._core.preflight import Preflight
from ..._core.run import Run
from ..._plan.writes import created, deleted
from ..._pools.preview import new_pool_change
from ..._pools.provider import health_error
from .agent_pool import error_of
from .cluster import AksCluster, is_made_for, status_of
from .cluster_options import ClusterOptions, authorized_ranges
from .new_cluster import NewCluster
from .resource_group import ResourceGroup
from .rules import RULES
from .session import health_issue_of

_API_RANGES = "aks_authorized_ip_ranges"


class AksManager:
    can_create = True

    def __init__(self, cluster: AksCluster, run: Run) -> None:
        self._cluster = cluster
        self._run = run
        self._group = ResourceGroup(cluster, run)
        self._new: NewCluster | None = None

    def describe(self) -> Cluster:
        return self._cluster.describe()

    def kubeconfig(self) -> Json:
        return self._cluster.kubeconfig()

    def plan(self, request: ClusterRequest, live: Cluster | None) -> ClusterPlan:
        cluster = self._cluster
        if live:
            require_version(request, live)
            ClusterOptions.parse(request).require_of(cluster.description, request)
            is_open = live.ours and _is_open(authorized_ranges(cluster.description))
            return ClusterPlan(notices=[open_api_notice(live.name, _API_RANGES)] if is_open else [])
        self._new = new = NewCluster(cluster, request)
        group = ClusterStep(
            description=f"create {self._group.title}",
            operation=partial(self._group.create, new.options.tags),
            writes=(created("resource group", cluster.group, says=f"in {cluster.location}"),),
        )
        return ClusterPlan(
            steps=[*([] if cluster.has_group else [group]), self._creation(request, new)],
            future_id=cluster.id.lower(),
            future_account=cluster.subscription.lower(),
            future_region=cluster.location,
        )

    def check(self, request: ClusterRequest, live: Cluster | None, plan: ClusterPlan, preflight: Preflight) -> None:
        if self._new:
            self._new.check(self._group.id, preflight)

    def plan_removal(self, request: ClusterRequest, removal: Removal) -> ClusterPlan:
        if removal.cluster_stays:
            return ClusterPlan()
        steps, kept = [], []
        if removal.live:
            along = "with its pools, and the disks and addresses in its node resource group"
            change = deleted("cluster", removal.live.name, says=along).flagged(IRREVERSIBLE)
            steps.append(
                ClusterStep(description=f"delete the cluster {along}", operation=self._delete, writes=(change,))
            )
        if self._group.is_ours():
            if reason := self._group.why_it_stays():
                kept.append(f"{self._group.title}: {reason}")
            else:
                change = deleted("resource group", self._cluster.group)
                steps.append(
                    ClusterStep(
                        description=f"delete {self._group.title}", operation=self._group.delete, writes=(change,)
                    )
                )
        return ClusterPlan(steps=steps, kept=kept, takes_pools_along=True)

    def _creation(self, request: ClusterRequest, new: NewCluster) -> ClusterStep:
        first, tier = new.first_pool, new.body["sku"]["tier"]
        says = f"Kubernetes {new.version or 'of the default version'}, {tier} tier"
        change = created("cluster", self._cluster.name, {"first_pool": first.name}, says=says)
        if _is_open(new.options.authorized_ip_ranges):
            change = change.flagged(open_api(_API_RANGES))
            self._run.warn(
                f"The API of {self._cluster.title} will take requests with valid credentials from any address. "
                f"To limit that, set aks.authorized_ip_ranges ({_API_RANGES} in an inventory)."
            )
        # One that is listed is in the plan of the pools.
        is_listed = any(spec.name == first.name for spec in request.pools)
        shown = {"version": new.version, **{f"aks.{name}": value for name, value in new.options.stated().items()}}
        return ClusterStep(
            description=f"create the cluster with pool '{first.name}'",
            operation=partial(self._create, new.body),
            writes=(change, *([] if is_listed else [new_pool_change(first, RULES)])),
            changes=tuple(setting(name, None, value) for name, value in shown.items() if value),
        )

    def _create(self, body: Json) -> Operation:
        cluster = self._cluster

        def start() -> str | None:
            with self._run.writing("started creating the cluster"):
                try:
                    # Without this header, the PUT would overwrite a cluster that has been made since the plan.
                    reply = cluster.azure.call(
                        "PUT", cluster.path(), f"create {cluster.title}", body, {"If-None-Match": "*"}
                    )
                except ConflictError as error:
                    if (found := self._read()) is None:
                        raise
                    if is_made_for(cluster.name, found):
                        return None  # the request met its own first try
                    raise created_meanwhile(cluster.title) from error
            return reply.headers.get("Azure-AsyncOperation")

        def failure(error: Json | None) -> GpuReadyError:
            way_out = "The cluster is left as it is: remove it with the playbook gpuready.k8s.teardown first."
            return health_error(f"Creating {cluster.title} failed", health_issue_of(error), way_out)

        def pending() -> str | None:
            if (found := self._read()) is None:
                raise deleted_meanwhile(cluster.title)
            if status_of(found) is ClusterStatus.FAILED:
                raise failure(error_of(found["properties"]))
            return "creating" if status_of(found) is ClusterStatus.CREATING else None

        link = yield from when_free(start)
        yield ALL_SENT
        yield from cluster.azure.follow(link, cluster.title, "creating", failure)
        yield from until(pending)

    def _delete(self) -> Operation:
        cluster = self._cluster

        def start() -> str | None:
            if (found := self._read()) is None or status_of(found) is ClusterStatus.DELETING:
                return None
            with self._run.writing("started deleting the cluster"):
                reply = cluster.azure.call("DELETE", cluster.path(), f"delete {cluster.title}")
            return reply.headers.get("Azure-AsyncOperation")

        def failure(error: Json | None) -> GpuReadyError:
            return health_error(f"Deleting {cluster.title} failed", health_issue_of(error))

        link = yield from when_free(start)
        yield ALL_SENT
        yield from cluster.azure.follow(link, cluster.title, "deleting", failure)
        yield from until(lambda: "deleting" if self._read() else None)

    def _read(self) -> Json | None:
        with suppress(NotFoundError):
            return self._cluster.read()
        return None


def _is_open(ranges: tuple[str, ...]) -> bool:
    return not ranges or EVERYONE in ranges
