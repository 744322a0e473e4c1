"""An EKS cluster, with its roles, network and autoscaler, behind the protocol of gpu_cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from ..._clusters.model import Cluster
from ..._clusters.plan import (
    ClusterPlan,
    ClusterStep,
    Removal,
    cluster_deletion,
    open_api_notice,
)
from ..._clusters.request import ClusterRequest
from ..._core.errors import ConflictError, GpuReadyError, some
from ..._core.inputs import Json
from ..._core.markers import CREATED_FOR_TAG
from ..._core.preflight import Preflight
from ..._core.run import Run
from ..._kube.client import KubeClient
from ..._kube.components import qualified_name
from ..._model.gate import registered_taints
from ..._model.pool import Fields, Pool
from ..._plan.writes import deleted
from ..._pools.changes import merge_fields
from .adapter import EksPools
from .addons import Addons
from .autoscaler.plan import Autoscaler
from .autoscaler.startup import wait_until_running
from .cluster import EksCluster
from .cluster_changes import API_RANGES, is_open, plan_changes
from .cluster_checks import check_creation, check_upgrade
from .cluster_options import ClusterOptions, parse_options
from .control_plane import ControlPlane
from .iam import SERVICE_ROLES, Roles
from .network_removal import NetworkRemoval
from .new_cluster import NewCluster
from .pool_resources import PoolResources
from .rules import RULES
from .support import Support


class EksManager:
    can_create = True

    def __init__(self, cluster: EksCluster, route: Json | None, run: Run) -> None:
        self._cluster = cluster
        self._route = route
        self._run = run
        self._roles = Roles(cluster, run)
        self._plane = ControlPlane(cluster, run)
        self._autoscaler = Autoscaler(cluster, self._roles, run)

    def describe(self) -> Cluster:
        return self._cluster.describe()

    def kubeconfig(self) -> Json:
        return self._cluster.kubeconfig()

    @cached_property
    def _kube(self) -> KubeClient:
        return KubeClient(self._route or {"kubeconfig": self.kubeconfig()}, self._run.clock)

    def plan(self, request: ClusterRequest, live: Cluster | None) -> ClusterPlan:
        options = parse_options(request)
        support, addons = Support(self._cluster, self._run), Addons(self._cluster, options, self._plane, self._run)
        version: str | None
        if live:
            plan = ClusterPlan(steps=plan_changes(self._cluster, request, options, self._plane, support))
            version = options.version or live.version
            addon_steps = list(addons.of_live_cluster(request, version))
            if self._run.plan_only and version == live.version:
                with Preflight(self._run).checking("the support of the cluster's version"):
                    support.warn_unless_standard(version)
        else:
            new = NewCluster(self._cluster, request, options, self._roles, support)
            plan, version = new.plan(self._plane), new.version
            addon_steps = list(addons.of_new_cluster(version or ""))
        if plan.steps and not request.wait:
            # They would have to wait for the cluster, so the next run takes them up.
            addon_steps = []
        live_pools = EksPools(self._cluster, self._run, preflight=True).list_pools if live else list
        if warning := _system_pods_warning(request, live_pools):
            self._run.warn(warning)
        connect = (lambda: self._kube) if live and live.is_reachable else None
        if options.wait_for_autoscaler and not (self._run.check_mode or request.preflight):
            wait_until_running(self._kube, request.title, request.wait_timeout, self._run)
        autoscaler = self._autoscaler.plan(request, options, version, connect)
        tags = {**(options.tags or {}), CREATED_FOR_TAG: self._cluster.name}
        recipes = {f"{purpose}_role": self._roles.recipe(purpose) for purpose in SERVICE_ROLES}
        return replace(
            plan,
            steps=[*plan.steps, *addon_steps, *autoscaler.steps],
            objects=autoscaler.objects,
            after_steps=autoscaler.after_steps,
            notices=[open_api_notice(live.name, API_RANGES)] if live and self._stays_open(live, options) else [],
            details={"cluster": self._cluster.name, "tags": tags, **recipes, **plan.details, **autoscaler.details},
        )

    def check(self, request: ClusterRequest, live: Cluster | None, plan: ClusterPlan, preflight: Preflight) -> None:
        options = parse_options(request)
        if live is None:
            check_creation(self._cluster, options, plan, preflight)
        elif options.version and options.version != live.version:
            check_upgrade(self._cluster, options.version, preflight)

    def _stays_open(self, live: Cluster, options: ClusterOptions) -> bool:
        """Whether a cluster of ours has an open API for want of any word on it."""
        is_unstated = options.public_access is None and options.public_access_cidrs is None
        return live.ours and is_unstated and is_open(self._cluster.network)

    def plan_removal(self, request: ClusterRequest, removal: Removal) -> ClusterPlan:
        if removal.live and removal.cluster_stays:
            return self._plan_partial_removal(removal, removal.live)
        network = NetworkRemoval(self._cluster, self._run)
        if removal.live:
            self._check_deletable(removal.live)
            steps = [
                ClusterStep(
                    description="delete the cluster",
                    operation=self._plane.delete,
                    writes=(cluster_deletion(self._cluster.name),),
                )
            ]
        else:
            # Someone else deleted the cluster, and the pools' leftovers can no longer be found through it.
            self._cluster.assumed = True
            leftovers = PoolResources(self._cluster, self._run).leftovers([])
            steps = [
                ClusterStep(description=f"delete {each.description}", operation=each.remove, writes=(each.change,))
                for each in leftovers
            ]
            steps += network.orphaned_security_groups()
        # The network comes before the roles, since its NAT gateway is what costs money.
        return ClusterPlan(
            steps=[*steps, *network.steps(), *self._role_deletions("autoscaler", *SERVICE_ROLES)],
            future_id=self._cluster.arn,
        )

    def _plan_partial_removal(self, removal: Removal, live: Cluster) -> ClusterPlan:
        foreign = removal.foreign_pools
        kept = ["the cluster's own IAM role and VPC: the cluster stays"] if live.ours else []
        steps = list(self._role_deletions("node"))
        node_role = self._cluster.node_role_name
        if steps and (
            users := [pool.name for pool in foreign if pool.fields["eks.node_role"].endswith(f"/{node_role}")]
        ):
            steps = []
            kept.append(f"the IAM role {node_role}: it serves {some(users)}")
        if scaled := [pool.name for pool in foreign if pool.fields["autoscaler_tags"]]:
            return ClusterPlan(steps=steps, kept=[*kept, f"the Cluster Autoscaler, if any: it serves {some(scaled)}"])
        autoscaler = self._autoscaler.plan_removal((lambda: self._kube) if live.is_reachable else None)
        return replace(autoscaler, steps=[*autoscaler.steps, *steps], kept=[*kept, *autoscaler.kept])

    def _role_deletions(self, *purposes: str) -> Iterator[ClusterStep]:
        for name in map(self._cluster.role_name, purposes):
            if (role := self._roles.find(name)) and self._roles.is_ours(role):
                yield ClusterStep(
                    description=f"delete the IAM role {name}",
                    operation=partial(self._roles.delete, name),
                    writes=(deleted("IAM role", name),),
                )

    def _check_deletable(self, live: Cluster) -> None:
        """Refuses a deletion that EKS would refuse, or that would leave something running.

        EKS would show that only after the pools were gone.
        """
        title = self._cluster.title
        if self._cluster.description.get("deletionProtection"):
            raise ConflictError(f"{title} has deletion protection.", "Turn that off in EKS, if it is to go.")
        if not live.is_reachable:
            return
        action = f"list the Fargate profiles of {title}"
        profiles = self._cluster.aws.pages(
            "eks", "list_fargate_profiles", action, "fargateProfileNames", clusterName=live.name
        )
        if names := list(profiles):
            raise ConflictError(
                f"{title} has the Fargate profiles {some(names)}.", "If the cluster is to go, delete them first."
            )
        if balanced := self._load_balancers():
            raise ConflictError(
                f"Deleting {title} would leave the load balancers of {some(balanced)} running.",
                "If the cluster is to go, delete those first.",
            )

    def _load_balancers(self) -> list[str]:
        paths = {"Service": "/api/v1/services", "Ingress": "/apis/networking.k8s.io/v1/ingresses"}
        try:
            return [
                f"{kind} {qualified_name(each)}"
                for kind, path in paths.items()
                for each in self._kube.items(path)
                if each.get("status", {}).get("loadBalancer", {}).get("ingress")
            ]
        except GpuReadyError as error:
            self._run.warn(f"Cannot check {self._cluster.title} for load balancers, which outlive it: {error.problem}")
            return []


def _system_pods_warning(request: ClusterRequest, live_pools: Callable[[], list[Pool]]) -> str | None:
    """A warning if no pool will take CoreDNS and its like.

    The live pools are read only when the listed ones leave a doubt.
    """
    if not (request.pools or request.absent_pools):
        return None
    if not request.absent_pools and any(_takes_system_pods(spec.fields) for spec in request.pools):
        return None
    pools = {pool.name: pool.fields for pool in live_pools() if pool.name not in request.absent_pools}
    pools |= {spec.name: merge_fields(spec, pools.get(spec.name, Fields()), RULES) for spec in request.pools}
    if any(map(_takes_system_pods, pools.values())):
        return None
    return (
        f"{request.title} is left with no untainted pool that always has a node, so CoreDNS and other system pods "
        "may have nowhere to run. Add a small pool with no taints, unless the cluster has other nodes."
    )


def _takes_system_pods(fields: Fields) -> bool:
    fewest = fields.autoscaling.min if fields.autoscaling else fields.stated_count
    # EKS's own add-ons tolerate this taint, which is how a pool is kept for them.
    barriers = [taint for taint in registered_taints(fields) if taint.key != "CriticalAddonsOnly"]
    return fewest != 0 and not any(taint.blocks_scheduling for taint in barriers)
