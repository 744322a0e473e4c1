"""Asks the judge what each step of a plan would stop."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from .._core.errors import GpuReadyError, MissingLibraryError, some
from .._core.run import Run
from .._harm.judge import Judge, cause_of
from .._harm.model import Disruption, Harm, every_pod
from .._harm.node_edits import Relabelling, moved_daemonsets
from .._kube.components import qualified_name
from .._model.node_labels import sharing_labels
from .._model.pool import Pool
from .nodes import PoolNodes
from .plan import Action, Plan, PlansByNode, Step
from .provider import Provider
from .request import PoolRequest


def node_names(nodes: PoolNodes, *pools: Pool) -> Callable[[], list[str]]:
    """A look-up of these pools' nodes, for the judge to call."""
    return lambda: [qualified_name(node) for pool in pools if pool.may_have_nodes for node in nodes.nodes_of(pool)]


@dataclass(frozen=True, kw_only=True)
class PlanJudge:
    provider: Provider
    nodes: PoolNodes
    judge: Judge
    request: PoolRequest
    run: Run

    def judged(self, plan: Plan) -> Plan:
        return Plan(
            tuple(
                replace(step, harms=tuple(self._after_waiting(step, harm) for harm in self._harms(step)))
                for step in plan.steps
            )
        )

    def _after_waiting(self, step: Step, harm: Harm) -> Harm:
        """With wait_for_jobs, a change that would stop only pods that end by themselves is as one to idle nodes."""
        pods = (*harm.jobs, *harm.others)
        if not (self.request.wait_for_jobs and harm.needs_consent and not harm.unknown):
            return harm
        harm = replace(harm, awaited=tuple(pod for pod in pods if pod.may_end))
        if harm.is_idle or self.request.consent.covers(harm.disruption.pools):
            return harm
        lasting = some([pod.name for pod in pods if not pod.may_end] or list(harm.bystanders))
        gap = harm.disruption.cordon_gap or self._cordon_gap(step, harm) or (lasting and f"{lasting} may never end")
        if gap:
            return replace(harm, disruption=replace(harm.disruption, cordon_gap=gap))
        return replace(harm, jobs=(), others=(), disruption=replace(harm.disruption, strict=True))

    def _harms(self, step: Step) -> Iterator[Harm]:
        if step.action is Action.REPLACE and step.live is None:
            return  # the changes go into a new pool, and allow_replace is the consent to the drain
        yield from self._of_hazards(step)
        if self.provider.rules.removes_machines and step.at_risk:
            what = f"In pool '{step.name}', {step.risk} can take nodes away"
            what = f"Pool '{step.name}' would be deleted" if step.action is Action.DELETE else what
            nodes = node_names(self.nodes, *step.at_risk)
            yield self.judge.assess(Disruption(what=what, pools={step.name}, nodes=nodes, stops=every_pod))
        yield from map(self.judge.assess, self._moved_daemonsets(step))

    def _of_hazards(self, step: Step) -> Iterator[Harm]:
        live = [step.live] if step.live else []
        for change in step.changes:
            for hazard in change.hazards:
                disruption = Disruption(
                    what=f"In pool '{step.name}', changing {change.field} {hazard.how}",
                    pools=change.pools or {step.name},
                    nodes=change.nodes or node_names(self.nodes, *live),
                    stops=hazard.stops,
                    strict=hazard.strict,
                    fears_unknown=hazard.fears_unknown,
                )
                harm = self.judge.assess(disruption)
                if harm.unknown and not harm.needs_consent:
                    self.run.warn(str(harm))
                if harm.is_idle and harm.needs_consent:
                    gap = hazard.cordon_gap or self._cordon_gap(step, harm)
                    harm = replace(harm, disruption=replace(disruption, cordon_gap=gap))
                yield harm

    def _cordon_gap(self, step: Step, harm: Harm) -> str:
        """How a job could come to harm although the idle nodes are cordoned. New nodes come without the cordon."""
        if not self.request.wait:
            return "the run does not wait for the change to end"
        if isinstance(self.provider, PlansByNode) or not (step.live and step.target):
            return ""
        live, target = step.live.fields, step.target.fields
        if step.action is Action.REPLACE:
            return "a successor must take pods to prove its GPUs"
        if live.autoscaling or target.autoscaling or step.live.unsized:
            return "the autoscaler can add nodes meanwhile"
        if len(harm.nodes) < max(live.count, target.count):
            return "some of its nodes have yet to join"
        hazards = [hazard for change in step.changes for hazard in change.hazards]
        if any(hazard.stops is every_pod for hazard in hazards) and (len(hazards) > 1 or step.risk):
            return "the new nodes of one change could take jobs before the next"
        if harm.nodes and not self.nodes.shares_route_with(self.provider.cluster_access):
            return "the kubeconfig is not proven to lead to this cluster"
        return ""

    def _moved_daemonsets(self, step: Step) -> list[Disruption]:
        """What a label edit does to the GPU DaemonSets. Most do nothing, so one that cannot be checked goes on."""
        read: Callable[[], Sequence[Relabelling]]
        if isinstance(self.provider, PlansByNode):
            read = partial(self.provider.relabellings, step.name)
            is_due = bool(read())
        elif step.live and step.target and step.live.gpu and step.live.may_have_nodes:
            read = partial(self._relabellings, step.live, step.target)
            is_due = _labels(step.live) != _labels(step.target)
        else:
            return []
        what = f"In pool '{step.name}', changing labels"
        try:
            return list(moved_daemonsets(self.judge.daemonsets(), read, what)) if is_due else []
        except (GpuReadyError, MissingLibraryError) as error:
            self.run.warn(f"Could not check whether a GPU DaemonSet selects the changed labels: {cause_of(error)}.")
            return []

    def _relabellings(self, live: Pool, target: Pool) -> list[Relabelling]:
        old, new = _labels(live), _labels(target)
        found = []
        for node in self.nodes.nodes_of(live):
            before = node["metadata"].get("labels") or {}
            after = {key: value for key, value in before.items() if key not in old} | new
            found.append(Relabelling(qualified_name(node), before, after, frozenset({live.name})))
        return found


def _labels(pool: Pool) -> dict[str, str]:
    return {**pool.fields.labels, **sharing_labels(pool.fields.sharing)}
