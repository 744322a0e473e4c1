"""gpu_daemonset_tolerations from start to end: read, plan, check consent, write."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from .._core.errors import ConflictError, ConsentError, GpuReadyError, InputError, OvertakenError, combined
from .._core.inputs import Json
from .._core.run import Run
from .._core.taints import MOST_TAINTS, PREFER_NO_SCHEDULE, Taint
from .._harm.hold import Record
from .._harm.idle import IdleNodes, cordoned_if_reachable
from .._harm.judge import Judge, refusal
from .._harm.model import Harm
from .._kube.access import resolve_access
from .._kube.client import KubeClient
from .._kube.components import qualified_name
from .._kube.node_taints import is_ephemeral
from .._kube.nodes import Node
from .._model.gate import GATE_TAINT
from .._plan.model import Plan
from .._plan.records import handed_over
from . import report
from .disruption import disruptions, may_restart_jobs
from .owners import Manager, release_field_ownership
from .plan import Change, plan_change
from .preview import planned_changes
from .request import TolerationsRequest, parse_request
from .stranded import stranding
from .survey import may_have_gpus, read_nodes, read_targets
from .targets import TolerationTarget


def manage_tolerations(params: Json, run: Run) -> Json:
    request = parse_request(params)
    client = KubeClient(resolve_access(params), run.clock)
    try:
        return Reconciler(request, client, run).reconcile()
    except OvertakenError:
        return Reconciler(request, client, run).reconcile()


class Reconciler:
    def __init__(self, request: TolerationsRequest, client: KubeClient, run: Run) -> None:
        self._request = request
        self._client = client
        self._run = run
        self._idle = IdleNodes(lambda: client, request.consent, run)
        self._has_edited = False  # or tried to

    def reconcile(self, skips: Callable[[TolerationTarget], bool] = lambda target: False) -> Json:
        targets = read_targets(self._client, self._request.daemonsets)
        changes = self._plan([target for target in targets if not skips(target)])
        harms = self._harms(changes)
        on_idle_nodes = self._approve(changes, harms)
        if not self._run.check_mode:
            changes = self._apply_all(changes, on_idle_nodes)
        for change in changes:
            for warning in report.warnings(change, self._taints if self._request.present else ()):
                self._run.warn(warning)
        nothing_named = self._request.daemonsets == ()
        result = {
            **self._describe(changes),
            "changed": any(change.writes for change in changes) if self._run.check_mode else bool(self._run.journal),
            "msg": "The list of DaemonSets is empty." if nothing_named else report.summary(changes),
        }
        if self._run.plan_only:
            result |= handed_over(Plan(changes=tuple(planned_changes(changes, harms))), self._run)
        self._report_stranded_nodes([change for change in changes if change.missing], result)
        return result

    def _report_stranded_nodes(self, lacking: Sequence[Change], result: Json) -> None:
        if not lacking or self._request.fail_on_missing is False:
            return
        if not (error := stranding(lacking, self._nodes, self._taints)):
            return
        # With pools, the task may stand between a plan and the steps that widen our release.
        ours = [change for change in lacking if change.target.owner.manager is Manager.COLLECTION_HELM]
        fatal = lacking if self._request.fail_on_missing else [] if self._request.states_pools else ours
        if stranding(fatal, self._nodes, self._taints):
            error.next_step += " If a later task has the owner add them, set fail_on_missing to false."
            error.result = result
            raise error
        result["msg"] += f" {error.problem}"
        self._run.warn(error.problem)

    @cached_property
    def _nodes(self) -> list[Node]:
        """The tainted nodes. This is the one large read, which a plain addition does not need."""
        return read_nodes(self._client, self._request.gpu_pools, only_tainted=True)

    @cached_property
    def _discovered(self) -> list[Taint]:
        nodes = self._nodes if self._request.discover else ()
        return sorted({taint for node in nodes if may_have_gpus(node) for taint in node.taints})

    @cached_property
    def _taints(self) -> list[Taint]:
        lasting = [taint for taint in self._discovered if not is_ephemeral(taint) or taint == GATE_TAINT]
        taints = list(dict.fromkeys([*self._request.taints, *lasting]))
        if len(taints) > MOST_TAINTS:
            raise InputError(
                f"The options, pools and nodes give {len(taints)} different taints, and the limit is {MOST_TAINTS}.",
                "Turn discover off and give the key without a value, which tolerates every value of it.",
            )
        return taints

    def _plan(self, targets: Sequence[TolerationTarget]) -> list[Change]:
        changes, errors = [], []
        for target in targets:
            try:
                changes.append(self._change(target))
            except GpuReadyError as error:
                errors.append(error)
        if errors:
            raise combined(errors)
        return changes

    def _change(self, target: TolerationTarget) -> Change:
        change = plan_change(target, self._taints, self._request)
        only_soft = not change.removed and all(entry["effect"] == PREFER_NO_SCHEDULE for entry in change.added)
        # Such a taint never keeps a DaemonSet's pod off, so tolerating it is not worth a job.
        return Change(target=target, after=target.written) if only_soft and disruptions(change, ()) else change

    def _reasons(self, change: Change) -> list[str]:
        return [f"{each.what}." for each in disruptions(change, self._nodes if change.removed else ())]

    def _harms(self, changes: Sequence[Change]) -> dict[str, list[Harm]]:
        """Each target's harms. Where all is allowed, only a plan looks for them."""
        pools, is_allowed = self._request.gpu_pools, self._request.consent.everywhere
        if (is_allowed and not self._run.plan_only) or not any(map(self._reasons, changes)):
            return {}
        nodes, judge = read_nodes(self._client, pools, only_tainted=False), Judge(lambda: self._client)
        return {str(each.target): list(map(judge.assess, disruptions(each, nodes, pools))) for each in changes}

    def _approve(self, changes: Sequence[Change], harms: dict[str, list[Harm]] | None = None) -> list[Harm]:
        """Refuse what lacks consent, and give the harms for which a cordon stands in."""
        harms = self._harms(changes) if harms is None else harms
        try:
            return self._idle.approve(harm for own in harms.values() for harm in own)
        except ConsentError as error:
            error.result["plan"] = self._describe(changes)["plan"]
            self._run.refuse(error)
            return []

    def _apply_all(self, changes: Sequence[Change], on_idle_nodes: list[Harm]) -> list[Change]:
        held = {name for harm in on_idle_nodes for name in harm.nodes}
        if self._request.prune or not self._request.present or any(may_restart_jobs(each.target) for each in changes):
            # A cordon without DaemonSets is that of a pool's change, whose end only its provider can tell.
            left = (node for node in cordoned_if_reachable(self._client) if Record.of(node).daemonsets)
            self._idle.release({qualified_name(node) for node in left} - held)
        with self._idle.held(on_idle_nodes, lambda: self._has_edited):
            return [done for change in changes if (done := self._apply(change, held))]

    def _describe(self, changes: Sequence[Change]) -> Json:
        return {
            **report.describe(changes),
            "plan": [report.step(change, self._reasons(change)) for change in changes if change.writes],
            "taints": [str(taint) for taint in self._taints],
            "ignored_taints": [str(taint) for taint in self._discovered if taint not in self._taints],
        }

    def _apply(self, planned: Change, held: set[str]) -> Change | None:
        """What was done, which differs from the plan when someone else wrote first. None: the target is gone."""
        target = planned.target
        if not planned.writes:
            return planned
        done = planned

        def make_patch(current: Json) -> Json | None:
            nonlocal done
            change = self._change(target.reread(current))
            if uncovered := [harm for harm in self._approve([change]) if not held.issuperset(harm.nodes)]:
                raise refusal(self._request.consent, uncovered)
            self._has_edited = True
            # With nothing left to do, our own write may have landed and lost its reply.
            if change.record or change.missing:
                done = change
            return change.patch()

        live: Json | None = target.live
        if planned.record:
            with self._run.writing(f"edited the tolerations of {target}"):
                live = self._client.edit(target.url, target.live, make_patch)
        if live is None:
            self._run.warn(f"{target} was deleted during the run.")
            return None
        if release_field_ownership(live):
            with self._run.writing(f"handed the tolerations of {target} back to their owner"):
                self._client.edit(target.url, live, release_field_ownership)
        if self._change(target.reread(live)).alters_pods:
            raise ConflictError(
                f"The API server accepted the edit of {target}, but stored other tolerations.",
                "Look for an admission webhook or policy that rewrites them.",
            )
        return done
