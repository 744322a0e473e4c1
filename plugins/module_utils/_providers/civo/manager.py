"""Creates and deletes a Civo cluster."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from ..._clusters.model import Cluster, ClusterStatus
from ..._clusters.plan import ClusterPlan, ClusterStep, Removal, cluster_deletion, open_api, setting
from ..._clusters.reconcile import require_version
from ..._clusters.request import ClusterRequest
from ..._core.errors import ClusterFailedError, NotFoundError
from ..._core.inputs import Json, refuse
from ..._core.markers import CIVO_CREATED_TAG, CIVO_UNMARKED_POOL_TAG
from ..._core.operations import ALL_SENT, Operation, to_the_end, until, when_free
from ..._core.preflight import Preflight
from ..._core.run import Run
from ..._core.versions import is_within, version_numbers
from ..._model.pool import Pool
from ..._plan.writes import created, deleted, updated
from ..._pools.quotas import QuotaCheck
from .adapter import CivoPools
from .cluster import CLUSTERS, CivoCluster
from .first_pool import FirstPool, plan_new_pools
from .network import EVERYONE, Networking, is_in_use
from .node_pool import markers
from .options import Options


class CivoManager:
    can_create = True

    def __init__(self, cluster: CivoCluster, run: Run) -> None:
        self._cluster = cluster
        self._run = run
        self._pools = CivoPools(cluster, run)
        self._networking = Networking(cluster, run)

    def describe(self) -> Cluster:
        return self._cluster.describe()

    def kubeconfig(self) -> Json:
        return self._cluster.kubeconfig()

    def plan(self, request: ClusterRequest, live: Cluster | None) -> ClusterPlan:
        options = Options.parse(request)
        if live is None:
            return ClusterPlan(
                steps=self._creation(request, options),
                future_id=f"civo/{self._cluster.civo.region}/{request.name}",
                future_region=self._cluster.civo.region,
            )
        require_version(request, live)
        self._require_settings(request, options, live)
        if pool_id := self._cluster.unmarked_pool:
            step = ClusterStep(
                description=f"mark pool '{pool_id}' as ours",
                operation=partial(self._finish, None),
                writes=(updated("cluster", live.name, says=f"marks pool {pool_id} as ours"),),
            )
            return ClusterPlan(steps=[step])
        return ClusterPlan()

    def check(self, request: ClusterRequest, live: Cluster | None, plan: ClusterPlan, preflight: Preflight) -> None:
        if live:
            return
        options = Options.parse(request)
        kind = options.type or "k3s"
        if kind == "talos" or options.cni == "flannel":
            preflight.doubt("Civo is deprecating Talos and Flannel.", "For a new cluster, prefer k3s with cilium.")
        if (version := self._version(request, kind)) and self._offered(kind)[version] in ("deprecated", "legacy"):
            preflight.doubt(f"Civo has deprecated the version {version}.", "Leave it out to get Civo's default.")
        # After a role's preflight of the cluster comes that of the pools.
        if not request.preflight:
            QuotaCheck(self._pools.market, preflight).checked(plan_new_pools(self._pools, request, kind))

    def plan_removal(self, request: ClusterRequest, removal: Removal) -> ClusterPlan:
        steps, kept = [], []
        goes = removal.live is not None and not removal.cluster_stays
        if goes:
            kept += self._volumes_that_stay()
            steps.append(
                ClusterStep(
                    description="delete the cluster and its pools",
                    operation=self._delete,
                    writes=(cluster_deletion(self._cluster.name),),
                )
            )
        name = self._networking.own_firewall_name
        if firewall := self._networking.firewall(name):
            if is_in_use(firewall) and not goes:
                kept.append(f"the firewall '{name}': it is in use")
            else:
                description = f"delete the firewall '{name}'"
                steps.append(
                    ClusterStep(
                        description=description,
                        operation=self._networking.delete_firewall,
                        writes=(deleted("firewall", name),),
                    )
                )
        return ClusterPlan(steps=steps, kept=kept, takes_pools_along=True)

    def _volumes_that_stay(self) -> list[str]:
        kept = []
        with Preflight(self._run).checking("which volumes outlive the cluster"):
            for volume in self._cluster.civo.call("GET", "/volumes", "list the volumes") or ():
                if volume.get("cluster_id") == self._cluster.found["id"]:
                    what = f"the volume '{volume.get('name')}' ({volume.get('size_gb')} GB)"
                    kept.append(f"{what}: Civo keeps it, and bills it until you delete it")
                    # Once the cluster has gone, no plan can tell whose it was.
                    self._run.warn(f"Kept {kept[-1]}.")
        return kept

    def _require_settings(self, request: ClusterRequest, options: Options, live: Cluster) -> None:
        networking, details = self._networking, live.details
        named_firewall = networking.firewall(options.firewall) if options.firewall else None
        stated_and_live = {
            "type": (options.type, details["type"]),
            "cni": (options.cni, details["cni"]),
            "network": (
                options.network and networking.network_id(options.network, request.where("network")),
                details["network_id"],
            ),
            "firewall": (named_firewall["id"] if named_firewall else options.firewall, details["firewall_id"]),
            "api_cidrs": (options.api_cidrs, options.api_cidrs and networking.api_cidrs(details["firewall_id"])),
        }
        for name, (stated, value) in stated_and_live.items():
            if stated and stated != value:
                raise refuse(
                    request.where(name),
                    f"differs from the cluster's ({value}), and the collection sets it only at creation",
                    "Leave it out, or change the cluster with Civo's own tools.",
                )

    def _creation(self, request: ClusterRequest, options: Options) -> list[ClusterStep]:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}", request.name):
            raise refuse(request.title, "has a name that Civo refuses", "Use at most 63 letters, digits, '-' or '.'.")
        kind = options.type or "k3s"
        first = FirstPool.choose(self._pools, request, kind)
        network_id = self._networking.network_id(options.network, request.where("network"))
        settings = {
            "cluster_type": kind,
            "network_id": network_id,
            "kubernetes_version": self._version(request, kind),
            "cni_plugin": options.cni,
        }
        settings = {name: value for name, value in settings.items() if value}
        firewall = options.firewall or self._networking.own_firewall_name
        create = ClusterStep(
            description=f"create the cluster with pool '{first.name}'",
            operation=partial(self._create, settings, firewall, first),
            # The pool is a listed one, and so in the plan of the pools.
            writes=(
                created(
                    "cluster",
                    request.name,
                    {"first_pool": first.name},
                    says=f"{kind} {settings.get('kubernetes_version', '')}".strip(),
                ),
            ),
            changes=tuple(setting(name, None, value) for name, value in settings.items()),
        )
        return [*self._firewall_steps(request, options, firewall, network_id), create]

    def _firewall_steps(
        self, request: ClusterRequest, options: Options, name: str, network_id: str
    ) -> list[ClusterStep]:
        firewall, where = self._networking.firewall(name), request.where("firewall")
        if firewall is None and options.firewall:
            raise refuse(where, f"is '{name}', which does not exist", "Correct it, or leave it out to get a new one.")
        if firewall is None:
            cidrs = options.api_cidrs or EVERYONE
            change = created("firewall", name, {"api_cidrs": cidrs}, says=f"lets {', '.join(cidrs)} reach the API")
            step = ClusterStep(
                writes=(change.flagged(open_api("civo_api_cidrs")) if set(EVERYONE) <= set(cidrs) else change,),
                description=f"create the firewall '{name}', with the API open to {', '.join(cidrs)}",
                operation=partial(self._networking.create_firewall, network_id, cidrs),
            )
            return [step]
        if firewall.get("network_id") != network_id:
            raise refuse(where, f"is '{name}', which belongs to another network", "Name one of the cluster's network.")
        if options.api_cidrs and options.api_cidrs != self._networking.api_cidrs(firewall["id"]):
            cause = f"differs from the rules of the firewall '{name}', which an earlier run left"
            next_step = "Remove that with the playbook gpuready.k8s.teardown, then run again."
            raise refuse(request.where("api_cidrs"), cause, next_step)
        return []

    @cached_property
    def _versions(self) -> list[Json]:
        return list(self._cluster.civo.call("GET", "/kubernetes/versions", "list the Kubernetes versions"))

    def _offered(self, kind: str) -> Json:
        """Each version for a type of cluster, with its standing, such as "stable"."""
        return {
            each["version"]: each.get("type") for each in self._versions if (each.get("clusterType") or "k3s") == kind
        }

    def _version(self, request: ClusterRequest, kind: str) -> str | None:
        """The newest stable version that the stated one stands for."""
        if request.version is None:
            return None
        offered = self._offered(kind)
        stated = request.version.removeprefix("v")
        matching: list[str] = [version for version in offered if is_within(version, stated)]
        if not matching:
            cause = f"is '{request.version}', which Civo does not offer for {kind}"
            raise refuse(f"{request.title}: version", cause, f"Use one of: {', '.join(offered)}.")

        def rank(version: str) -> tuple[bool, bool, tuple[int, ...], int]:
            numbers = version_numbers(version)
            return version == stated, offered[version] == "stable", numbers, -len(version)

        return max(matching, key=rank)

    def _create(self, settings: Json, firewall_name: str, first: FirstPool) -> Operation:
        cluster = self._cluster
        body = {
            **settings,
            "name": cluster.name,
            "instance_firewall": (self._networking.firewall(firewall_name) or {}).get("id", firewall_name),
            "tags": f"{CIVO_CREATED_TAG} {CIVO_UNMARKED_POOL_TAG}{first.name}",
        }

        def create_with(target: Pool) -> None:
            fields = target.fields
            pool = {"id": first.name, "size": fields.instance_type, "count": fields.count}
            pools = [{**pool, "public_ip_node_pool": fields["civo.public_ip"]}]
            with self._run.writing("started creating the cluster"):
                cluster.civo.create(CLUSTERS, f"create {cluster.title}", body | {"pools": pools}, cluster.exists)

        accepted = yield from first.accepted(create_with, self._run)
        yield ALL_SENT
        yield from self._finish(accepted)

    def _finish(self, target: Pool | None) -> Operation:
        """Label the first pool. A later run only marks it, as jobs may run there by now and taints need consent."""
        cluster = self._cluster
        yield from until(partial(self._building, is_new=target is not None))
        for live in self._pools.list_pools():
            if live.name == cluster.unmarked_pool:
                derived = {**live.fields["derived_labels"], **markers(cluster, live.name)}
                marked = target or replace(live, fields=live.fields | {"derived_labels": derived})
                yield from to_the_end(self._pools.update(live, marked, frozenset()))
        tags = " ".join(tag for tag in cluster.tags if not tag.startswith(CIVO_UNMARKED_POOL_TAG))
        with self._run.writing("tagged the cluster"):
            cluster.civo.call("PUT", cluster.path, f"tag {cluster.title}", {"tags": tags})

    def _building(self, *, is_new: bool) -> str | None:
        cluster = self._cluster
        if not cluster.exists():
            return "it is not listed yet"
        if cluster.status in (ClusterStatus.FAILED, ClusterStatus.DELETING):
            # One that an earlier run made may have jobs by now.
            then = "delete the cluster with the playbook gpuready.k8s.teardown" if is_new else "run again"
            next_step = f"Look up the cause in Civo's dashboard. Then {then}."
            raise ClusterFailedError(f"{cluster.title} ended as {cluster.found['status']}.", next_step)
        return None if cluster.status is ClusterStatus.ACTIVE else "building"

    def _delete(self) -> Operation:
        cluster = self._cluster

        def start() -> None:
            if cluster.exists() and cluster.status is not ClusterStatus.DELETING:
                with self._run.writing("started deleting the cluster"), suppress(NotFoundError):
                    cluster.civo.call("DELETE", cluster.path, f"delete {cluster.title}")

        yield from when_free(start)
        yield ALL_SENT
        yield from until(lambda: "deleting" if cluster.exists() else None)
