"""Plans a GKE cluster and its surroundings for gpu_cluster."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ...._clusters.model import Cluster
from ...._clusters.plan import ClusterPlan, ClusterStep, Removal
from ...._clusters.request import ClusterRequest
from ...._core.errors import ForbiddenError, GpuReadyError
from ...._core.inputs import Json, refuse
from ...._core.preflight import Preflight
from ...._kube import objects
from ...._kube.client import KubeClient
from ...._plan.objects import object_changes
from .. import gpudirect
from ..api import Google
from ..cluster import GkeCluster
from ..connections import check_way_out, has_nat
from ..fabrics import MANAGED
from . import checks, layout, nat
from .control_plane import ControlPlane
from .dashboard import Dashboard
from .iam import IDENTITY, NO_NODE_ROLES, Iam, identity_objects
from .networks import Networks
from .options import parse_options

_NAMESPACES_OF_ANY_CLUSTER = [objects.NAMESPACE.manifest({"name": name}) for name in ("default", "kube-system")]
_OF_THE_PRIMARY_NETWORK = ("node_range", "mtu", *layout.OPTIONAL_RULES)
_NO_DASHBOARD = "Or set gke.dashboard (gke_dashboard in an inventory) to false."
# Such machines can take over an hour to come.
_GPUDIRECT_SECONDS = 7200


class GkeManager(GkeCluster):
    can_create = True

    def __init__(self, google: Google, name: str | None, route: Json | None, api_address: str | None) -> None:
        super().__init__(google, name, api_address, has_route=bool(route))
        self._route = route
        self._networks = Networks(self)
        self._iam = Iam(google)
        self._unread: list[GpuReadyError] = []  # why the plan of a new cluster lacks a part

    def plan(self, request: ClusterRequest, live: Cluster | None) -> ClusterPlan:
        options = parse_options(request)
        plane = ControlPlane(self, request, options)
        # What surrounds a cluster has defaults only if the cluster is ours. They hold on, so a stopped run converges.
        is_ours = live is None or live.ours
        network, subnet = self._primary(request, options, plane)
        networks = self._plan_networks(request, options, plane, network, is_ours)
        node_account = request.pool_defaults.get("gke.service_account", "default")
        accounts = [node_account, *(spec.get("gke.service_account") or node_account for spec in request.pools)]
        plane.check_system_pool()
        grants = partial(self._iam.node_steps, accounts, options.get("node_roles", None if is_ours else ()))
        steps = [
            *self._optional(grants, NO_NODE_ROLES, is_stated="node_roles" in options),
            *self._nat_steps(request, options, network, is_ours),
            *(plane.changes() if live else [plane.creation(network, subnet)]),
            *networks.steps,
        ]
        manifests: list[Json] = []
        if account := options.get("kubernetes_account"):
            if not plane.values["workload_identity"]:
                raise refuse(request.where("kubernetes_account"), "needs workload_identity", "Set that to true.")
            address = self._iam.address(account.google_account or node_account)
            # After the cluster, which brings the identity pool that the binding names.
            steps += self._iam.identity_steps(account, address)
            manifests = identity_objects(account, address)
        if options.get("dashboard", is_ours):
            steps += self._optional(
                partial(Dashboard(self).steps, True), _NO_DASHBOARD, is_stated="dashboard" in options
            )
        elif "dashboard" in options:
            steps += self._dashboard_removal()
        in_cluster = self._plan_objects(live, manifests) if "kubernetes_account" in options else []
        # Those of a new cluster are planned once it can be asked, but a review must see them now.
        foreseen = in_cluster if live and live.is_reachable else IDENTITY.plan(manifests, _NAMESPACES_OF_ANY_CLUSTER)
        details: Json = {
            "project": self.google.project,
            "auth_kind": self.google.login.kind,
            "missing": networks.details,
        }
        details |= {"wait_timeout": _GPUDIRECT_SECONDS} if any(layout.new_fabrics(request, self.body)) else {}
        return replace(
            networks,
            steps=steps,
            objects=in_cluster,
            after_steps=object_changes(foreseen),
            notices=plane.notices() if live and live.ours else [],
            details=details,
            future_id=self.id,
            future_account=self.google.project,
            future_region=self.google.location,
        )

    def check(self, request: ClusterRequest, live: Cluster | None, plan: ClusterPlan, preflight: Preflight) -> None:
        writes = [*plan.before_steps, *(write for step in plan.steps for write in step.writes)]
        for error in self._unread:
            preflight.refuse(error)
        usual = request.pool_defaults.get("gke.service_account", "default")
        accounts = dict.fromkeys(spec.get("gke.service_account") or usual for spec in request.pools) or [usual]
        checks.check_rights(self._iam, writes, [] if live else list(accounts), preflight)
        checks.check_quotas(self.google, writes, preflight)
        if live:
            return
        options = parse_options(request)
        version = ControlPlane(self, request, options).future_version()
        for spec, fabric in layout.new_fabrics(request, {}):
            if not spec.get("gke.version") and (fault := gpudirect.version_fault(spec, fabric, version)):
                preflight.refuse(fault)
        if _wants_private_nodes(request, options) and all(write.kind != nat.KIND for write in writes):
            network = options.get("network") or layout.prefix_of(request)
            check_way_out(self.google, network, layout.host_project_of(request, self.google), preflight)

    def plan_removal(self, request: ClusterRequest, removal: Removal) -> ClusterPlan:
        in_use = {self.body["network"]} if removal.cluster_stays else set()
        for pool in removal.foreign_pools:
            pairs = pool.fields["gke.networks"]
            in_use |= {pair.partition("/")[0] for pair in pairs if pairs != MANAGED}
        networks = self._networks.plan_removal(in_use)
        goes = removal.live is not None and not removal.cluster_stays
        steps = [ControlPlane(self, request, {}).deletion()] if goes else []
        # The role takes them from the preflight, so the deletions themselves need no route to the cluster.
        in_cluster = self._plan_objects(removal.live, []) if removal.cluster_stays and request.preflight else []
        return replace(
            networks,
            steps=[*steps, *networks.steps, *self._dashboard_removal()],
            objects=in_cluster,
            after_steps=object_changes(in_cluster),
            future_id=self.id,
            takes_pools_along=True,
        )

    def _primary(self, request: ClusterRequest, options: Json, plane: ControlPlane) -> tuple[str, str]:
        """The nodes' first network and subnet."""
        host = layout.host_project_of(request, self.google)
        if self.body:
            if host not in ("", self.host_project):
                raise plane.fixed("network_project", self.host_project or self.google.project, host)
            for name in ("network", "subnetwork"):
                if options.get(name) not in (None, self.body.get(name)):
                    raise plane.fixed(name, self.body.get(name))
            return self.body["network"], self.body.get("subnetwork", "")
        if "network" not in options:
            for name in ("subnetwork", "pod_range_name", "service_range_name", "network_project"):
                if name in options or (host and name == "network_project"):
                    raise refuse(request.where(name), "is given without a network", "Give gke.network too.")
            return layout.prefix_of(request), layout.prefix_of(request)
        network: str = options["network"]
        subnet: str = options.get("subnetwork") or network
        self._networks.require_subnet(network, subnet, host, options, request.where)
        return network, subnet

    def _plan_networks(
        self, request: ClusterRequest, options: Json, plane: ControlPlane, primary: str, is_ours: bool
    ) -> ClusterPlan:
        prefix = layout.prefix_of(request)
        wanted = layout.gpu_networks(request, options, self.body)
        if (
            any(is_new for *_, is_new in layout.pool_networks(request, self.body))
            and not plane.values["multi_networking"]
        ):
            cause = "is off, but a pool needs further network interfaces"
            raise refuse(
                request.where("multi_networking"), cause, "Set it to true, or set the pool's gke.networks to []."
            )
        if is_ours and primary == prefix and "network" not in options:
            wanted.insert(0, layout.primary_network(prefix, options))
        elif unused := [name for name in _OF_THE_PRIMARY_NETWORK if options.get(name)]:
            cause = f"is for a network that the collection makes, but the cluster is in {primary}"
            raise refuse(request.where(unused[0]), cause, "Remove it.")
        layout.check_ranges(request, wanted, options)
        plan = self._networks.plan(wanted, options, request.where)
        return replace(plan, steps=self._networks.closings(prefix, options))

    def _nat_steps(self, request: ClusterRequest, options: Json, network: str, is_ours: bool) -> list[ClusterStep]:
        is_made_by_us = is_ours and network == layout.prefix_of(request) and "network" not in options
        if not (
            is_made_by_us and _wants_private_nodes(request, options) and self._networks.is_or_will_be_ours(network)
        ):
            return []
        return self._optional(
            lambda: [] if has_nat(self.google, network) else [nat.nat_creation(self, network)],
            "Private nodes need a Cloud NAT.",
            is_stated=False,
        )

    def _optional(self, plan: Callable[[], list[ClusterStep]], way_out: str, is_stated: bool) -> list[ClusterStep]:
        """The steps of a part that the cluster can do without. A run on a live one needs no right to a default."""
        try:
            return plan()
        except ForbiddenError as error:
            refusal = ForbiddenError(error.problem, f"{error.next_step} {way_out}")
        if not self.body:
            self._unread.append(refusal)
        elif is_stated:
            raise refusal
        else:
            self.google.run.warn(f"{refusal.problem} The run goes on without. {refusal.next_step}")
        return []

    def _dashboard_removal(self) -> list[ClusterStep]:
        # Nobody should need rights to a feature that they do not use.
        with suppress(ForbiddenError):
            return Dashboard(self).steps(wanted=False)
        return []

    def _plan_objects(self, live: Cluster | None, manifests: list[Json]) -> list[objects.Step]:
        if not (live and live.is_reachable):
            return []
        client = KubeClient(self._route or {"kubeconfig": self.kubeconfig()}, self.google.run.clock)
        return IDENTITY.plan(manifests, IDENTITY.read(client, manifests))


def _wants_private_nodes(request: ClusterRequest, options: Json) -> bool:
    of_pools = (
        each.get("gke.private_nodes") for each in (request.pool_defaults, *(spec.fields for spec in request.pools))
    )
    return bool(options.get("private_nodes") or any(of_pools))
