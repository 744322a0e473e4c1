"""Removes what the collection made for a cluster, and nothing else."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from .._core.errors import ConflictError, ConsentError, GpuReadyError, MissingLibraryError, WaitTimeoutError, some
from .._core.inputs import Json
from .._core.labels import has_labels
from .._core.operations import rechecked
from .._core.run import Run
from .._core.waiting import Deadline
from .._harm.judge import Judge, refusal, unconsented
from .._harm.model import Disruption, Harm, every_pod
from .._kube.client import KubeClient
from .._kube.nodes import GpuEvidence, Node
from .._model.pool import Pool
from .._plan.writes import deleted
from .._pools.harms import node_names
from .._pools.nodes import PoolNodes
from .._pools.provider import Provider
from .._pools.safeguards import last_vital_pools, vital_refusal
from .._pools.wording import pool_text
from .model import ClusterStatus
from .plan import ClusterPlan, ClusterStep, Removal
from .reconcile import ObservedCluster, require_consent, require_done, run_steps, wait_while
from .request import ClusterRequest

# A cluster that is being created is not waited for, as it may never be ready.
_GOING = (ClusterStatus.DELETING,)


@dataclass(frozen=True, kw_only=True)
class PlannedRemoval:
    """The cluster as it was found, and what a removal would do to it."""

    observed: ObservedCluster
    removal: Removal
    plan: ClusterPlan
    pools_at_once: int | None
    other_gpu_nodes: list[str]
    pool_names: frozenset[str]

    def result(self) -> Json:
        foreign = self.removal.foreign_pools
        return {
            "stays": self.removal.cluster_stays,
            "kept": list(self.plan.kept),
            "foreign_gpu_pools": sorted({pool.name for pool in foreign if pool.gpu}),
            "other_gpu_nodes": self.other_gpu_nodes,
            "harms": [harm.result() for harm in self.plan.harms],
        }


@dataclass(frozen=True, kw_only=True)
class Remover:
    request: ClusterRequest
    look: Callable[[], ObservedCluster]
    pools: Callable[[], Provider]
    route: Json | None  # the user's own access to the cluster's API
    run: Run

    def remove(self) -> tuple[ClusterPlan, PlannedRemoval]:
        """Carry out the removal. Gives the plan that was followed, and what was found afterwards."""
        request = self.request
        deadline = Deadline(self.run.clock, request.wait_timeout)
        only_planning = self.run.check_mode or request.preflight
        planned = self._plan(self.look() if only_planning else wait_while(_GOING, self.look, self.run, deadline))
        if not only_planning and planned.observed.status is ClusterStatus.CREATING:
            planned = self._once_it_can_be_judged(planned, deadline)
        plan = planned.plan
        request.consent.warn_of_unknown(planned.pool_names, self.run)
        if not request.preflight:
            with self.run.asking_consent():
                self._require_consent(plan)
        if only_planning or not plan.steps:
            return plan, planned
        run_steps(plan.steps, self.run, deadline, wait=request.wait, at_once=planned.pools_at_once)
        if request.wait:
            planned = self._plan(wait_while(_GOING, self.look, self.run, deadline))
            require_done(planned.plan, request)
        return plan, planned

    def _require_consent(self, plan: ClusterPlan) -> None:
        require_consent(plan, self.request, Judge(lambda: KubeClient(self._access(self.pools()), self.run.clock)))

    def _once_it_can_be_judged(self, planned: PlannedRemoval, deadline: Deadline) -> PlannedRemoval:
        """Wait for a cluster that is being created only if consent is lacking, as its jobs cannot be seen till then."""
        try:
            self._require_consent(planned.plan)
        except ConsentError as lacking:
            self.run.progress("the removal", f"waiting for the cluster, since going ahead needs consent. {lacking}")
            with suppress(WaitTimeoutError):
                return self._plan(wait_while((ClusterStatus.CREATING, *_GOING), self.look, self.run, deadline))
        return planned

    def _require_no_new_harm(self, pool: Pool, nodes: PoolNodes) -> None:
        """Refuse a deletion that was held up if jobs have come to the pool since."""
        consent = self.request.consent
        harm = None if consent.covers({pool.name}) else _harm_to(pool, nodes, Judge(nodes.connect))
        if harm and unconsented(consent, [harm]):
            raise refusal(consent, [harm], self.request.title)

    def _plan(self, observed: ObservedCluster) -> PlannedRemoval:
        provider = self.pools()
        pools = provider.list_pools()
        ours, foreign = [pool for pool in pools if pool.ours], [pool for pool in pools if not pool.ours]
        reason = self._why_it_stays(observed, [pool for pool in foreign if not pool.auto_created])
        foreign = foreign if reason else []
        if reason and (last := last_vital_pools(pools, {pool.name for pool in ours}, provider.rules)):
            next_step = (
                f"Add a {provider.rules.vital_kind} with the cloud's own tools, or delete the cluster with them."
            )
            raise vital_refusal(last, provider.rules, next_step)
        removal = Removal(live=observed.live, cluster_stays=bool(reason), foreign_pools=foreign)
        own = observed.manager.plan_removal(self.request, removal) if observed.manager else ClusterPlan()
        leftovers = [
            ClusterStep(
                description=f"delete {leftover.description}", operation=leftover.remove, writes=(leftover.change,)
            )
            for leftover in provider.leftovers(foreign)
        ]
        cluster_goes = observed.live is not None and not reason
        nodes = PoolNodes(partial(self._access, provider), self.run, other_route=bool(self.route))
        judge = Judge(nodes.connect)
        going = [] if cluster_goes and own.takes_pools_along else ours
        of_cluster = self._harm_to_the_cluster(observed, pools, nodes, judge) if cluster_goes else None
        # Where the cluster goes, its harm decides, and a pool's only tells the listing where the jobs are.
        asks_pools = not cluster_goes or bool(of_cluster and of_cluster.needs_consent)
        of_pools = [_harm_to(pool, nodes, judge) if asks_pools else None for pool in going]
        deletions = [
            _deletion(pool, provider, harm, partial(self._require_no_new_harm, pool, nodes))
            for pool, harm in zip(going, of_pools, strict=True)
        ]
        own_steps = list(own.steps)
        if own_steps and of_cluster and of_cluster.needs_consent:
            danger = f"is part of deleting the cluster, which {of_cluster.effect}"
            own_steps[0] = replace(own_steps[0], danger=danger, judged=True)
            own_steps[0] = replace(
                own_steps[0], writes=tuple(each.stopping([of_cluster]) for each in own_steps[0].writes)
            )
        steps = (
            [*own_steps, *leftovers] if cluster_goes and own.takes_pools_along else [*deletions, *leftovers, *own_steps]
        )
        harms = [harm for harm in ([of_cluster] if cluster_goes else of_pools) if harm]
        kept = [
            *([f"the cluster: {reason}"] if reason else []),
            *(f"pool '{pool.name}': the collection did not create it" for pool in foreign),
            *own.kept,
        ]
        plan = replace(own, steps=steps, kept=kept, harms=harms)
        asked = self.request.preflight and reason and observed.live and observed.live.is_reachable
        return PlannedRemoval(
            observed=observed,
            removal=removal,
            plan=plan,
            pools_at_once=provider.rules.pools_at_once,
            pool_names=frozenset(pool.name for pool in pools),
            other_gpu_nodes=self._gpu_nodes_outside(pools, provider) if asked else [],
        )

    def _gpu_nodes_outside(self, pools: list[Pool], provider: Provider) -> list[str]:
        """The GPU nodes of no pool, such as Karpenter's. They may need the GPU stack, so in doubt there are some."""

        def outsider(item: Json) -> str | None:
            node = Node.read(item)
            in_a_pool = any(has_labels(node.labels, pool.provider_selector) for pool in pools)
            return node.name if node.gpu_evidence >= GpuEvidence.LABELLED and not in_a_pool else None

        try:
            return KubeClient(self._access(provider), self.run.clock).collect("/api/v1/nodes", outsider)[0]
        except (GpuReadyError, MissingLibraryError):
            return ["nodes that could not be listed"]

    def _why_it_stays(self, observed: ObservedCluster, foreign: list[Pool]) -> str:
        if observed.live is None:
            return ""
        if not (observed.live.ours and observed.manager and observed.manager.can_create):
            reason = "the collection did not create it"
        elif foreign:
            reason = f"it holds pools that the collection did not create ({some([pool.name for pool in foreign])})"
        else:
            return ""
        if not self.request.keep_foreign:
            raise ConflictError(
                f"Cannot delete {self.request.title}: {reason}.",
                "Delete that with the tool that made it, or set keep_foreign to remove only what is the collection's.",
            )
        return reason

    def _harm_to_the_cluster(
        self, observed: ObservedCluster, pools: list[Pool], nodes: PoolNodes, judge: Judge
    ) -> Harm | None:
        """What deleting the cluster would stop. Every node counts, also those of no pool, such as Karpenter's."""
        if not (observed.live and observed.live.is_reachable) and not any(pool.may_have_nodes for pool in pools):
            return None
        deletion = Disruption(what="The cluster would be deleted", pools=(), nodes=None, stops=every_pod)
        harm = judge.assess(deletion)
        if harm.needs_consent or not self.route:
            return harm
        # Asking pool by pool shows up a kubeconfig that leads to another cluster.
        by_pool = judge.assess(replace(deletion, nodes=node_names(nodes, *pools)))
        return by_pool if by_pool.unknown else harm

    def _access(self, provider: Provider) -> Json:
        return self.route or provider.cluster_access()


def _harm_to(pool: Pool, nodes: PoolNodes, judge: Judge) -> Harm | None:
    if not pool.may_have_nodes:
        return None
    what = f"Pool '{pool.name}' would be deleted"
    return judge.assess(Disruption(what=what, pools=[pool.name], nodes=node_names(nodes, pool), stops=every_pod))


def _deletion(pool: Pool, provider: Provider, harm: Harm | None, recheck: Callable[[], None]) -> ClusterStep:
    names = "" if pool.provider_names == (pool.name,) else f" ({', '.join(pool.provider_names)})"
    change = replace(
        deleted("pool", pool.name, says=pool_text(pool)), details={"provider_names": list(pool.provider_names)}
    )
    return ClusterStep(
        writes=(change.stopping([harm] if harm else []),),
        description=f"delete pool '{pool.name}'{names}",
        operation=lambda: rechecked(provider.delete(pool), recheck),
        danger=harm.effect if harm and harm.needs_consent else "",
        judged=True,
        group="pools",
    )
