"""Brings a cluster to what is stated: read, plan, ask for consent, apply, read back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from .._core.errors import (
    ClusterFailedError,
    GpuReadyError,
    InputError,
    NotAppliedError,
    NotFoundError,
    StalePlanError,
    some,
)
from .._core.inputs import Json, is_blank, refuse
from .._core.operations import run_operations, until
from .._core.preflight import Preflight
from .._core.run import Run
from .._core.versions import is_within
from .._core.waiting import Deadline
from .._harm.judge import Judge, refusal, unconsented
from .._harm.model import Disruption
from .._kube.client import KubeClient
from .model import Cluster, ClusterReader, ClusterStatus
from .plan import ChecksFirst, ClusterManager, ClusterPlan, ClusterStep
from .request import ClusterRequest

_BUSY = (ClusterStatus.CREATING, ClusterStatus.UPDATING)


@dataclass(frozen=True)
class ObservedCluster:
    """One look at a cluster: its provider's reader, and the cluster as it was found."""

    reader: ClusterReader
    live: Cluster | None
    absence: NotFoundError | None = None  # the provider's words for a missing cluster

    @classmethod
    def read(cls, reader: ClusterReader) -> ObservedCluster:
        try:
            return cls(reader, reader.describe())
        except NotFoundError as error:
            return cls(reader, None, error)

    @property
    def manager(self) -> ClusterManager | None:
        return self.reader if isinstance(self.reader, ClusterManager) else None

    @property
    def status(self) -> ClusterStatus | None:
        return self.live.status if self.live else None

    def judge(self, request: ClusterRequest, run: Run) -> Judge:
        return Judge(lambda: KubeClient(request.route or {"kubeconfig": self.reader.kubeconfig()}, run.clock))

    def result(self, plan: ClusterPlan, request: ClusterRequest, region: str) -> Json:
        future_id = plan.future_id or f"{request.provider}/{region}/{request.name}"
        return {
            "changed": bool(plan.steps),
            "exists": self.live is not None,
            "reachable": bool(self.live and self.live.is_reachable),
            "id": self.live.id if self.live else future_id,
            "account": self.live.account if self.live else plan.future_account,
            "region": self.live.region if self.live else plan.future_region,
            "cluster": self.live.result() if self.live else None,
            "plan": [step.summary() for step in plan.steps],
            "summary": plan.lines(),
            "diff": plan.diff(),
            "prerequisites": list(plan.prerequisites),
        }


def wait_while(
    statuses: tuple[ClusterStatus, ...], look: Callable[[], ObservedCluster], run: Run, deadline: Deadline
) -> ObservedCluster:
    """Look until the cluster has none of these statuses, so that what anyone started comes to its end."""
    latest: list[ObservedCluster] = []

    def pending() -> str | None:
        latest[:] = [look()]
        return f"it is {latest[0].status}" if latest[0].status in statuses else None

    run_operations({"the cluster": until(pending)}, run, deadline)
    return latest[0]


def ensure_present(
    request: ClusterRequest,
    look: Callable[[], ObservedCluster],
    run: Run,
    check_first_plan: Callable[[ObservedCluster, ClusterPlan], None] = lambda *_: None,
) -> tuple[ClusterPlan, ObservedCluster, ClusterPlan]:
    """Create or update the cluster. Gives the plan that was followed, the cluster then, and the plan that is left."""
    deadline = Deadline(run.clock, request.wait_timeout)
    observed = look()
    plan = _approved_plan(request, observed, run)
    check_first_plan(observed, plan)
    if isinstance(observed.reader, ChecksFirst) and (plan.steps or plan.prerequisites):
        preflight = Preflight(run)
        observed.reader.check(request, observed.live, plan, preflight)
        preflight.conclude()
    if run.check_mode or request.preflight:
        return plan, observed, plan
    if observed.status in _BUSY and (plan.steps or (request.wait and observed.status == ClusterStatus.CREATING)):
        observed = wait_while(_BUSY, look, run, deadline)
        plan = _approved_plan(request, observed, run)
    if not plan.steps:
        return plan, observed, plan
    run_steps(plan.steps, run, deadline, wait=request.wait)
    if not request.wait:
        return plan, look(), ClusterPlan(details=plan.details)
    observed = wait_while(_BUSY, look, run, deadline)
    rest = _plan(request, observed, run)
    require_done(rest, request)
    return plan, observed, rest


def _approved_plan(request: ClusterRequest, observed: ObservedCluster, run: Run) -> ClusterPlan:
    plan = _plan(request, observed, run)
    if plan.prerequisites and not request.preflight:
        raise InputError(
            f"For {request.title}, something must first {'; '.join(plan.prerequisites.values())}.",
            f"Use the role gpuready.k8s.{request.provider}, which does that, or name ones that exist.",
        )
    with run.asking_consent():
        require_consent(plan, request, observed.judge(request, run))
    return plan


def _plan(request: ClusterRequest, observed: ObservedCluster, run: Run) -> ClusterPlan:
    manager, live = observed.manager, observed.live
    can_create = bool(manager and manager.can_create)
    if live is None:
        _require_creation(request, observed, can_create)
    else:
        _require_alive(request, live, run)
        if not can_create:
            require_version(request, live)
    if manager:
        return manager.plan(request, live)
    for option, value in request.options.items():
        if not is_blank(value):
            raise refuse(request.where(option), "is an unknown option", "This provider has none for a cluster.")
    return ClusterPlan()


def _require_creation(request: ClusterRequest, observed: ObservedCluster, can_create: bool) -> None:
    if can_create and request.create:
        return
    absence = observed.absence or NotFoundError(f"{request.title} does not exist.", "Check its name.")
    further_step = (
        "To have it created, set create (gpu_cluster_create in an inventory)."
        if can_create
        else f"The collection cannot create clusters on {request.provider}, so make it with the cloud's own tools."
    )
    raise NotFoundError(absence.problem, f"{absence.next_step} {further_step}")


def _require_alive(request: ClusterRequest, live: Cluster, run: Run) -> None:
    if live.status == ClusterStatus.DELETING:
        raise StalePlanError(f"{request.title} is being deleted.", "Run again when it is gone.")
    if live.status == ClusterStatus.FAILED and not live.is_reachable:
        next_step = "Look up the cause at the provider."
        if live.ours:
            next_step += " If it cannot be mended and holds nothing that you need, run gpuready.k8s.teardown."
        raise ClusterFailedError(f"{request.title} has failed.", next_step)
    if live.status == ClusterStatus.FAILED:
        run.warn(f"The provider reports {request.title} as failed, so changes to it may be refused.")


def require_version(request: ClusterRequest, live: Cluster) -> None:
    """Refuse a version other than the live one, where the collection cannot upgrade. "1.34" means any patch."""
    if request.version and not is_within(live.version, request.version):
        raise refuse(
            f"{request.title}: version",
            f"is '{request.version}', but the cluster runs {live.version}, and the collection does not upgrade it",
            "Upgrade it with the cloud's own tools, or leave the version out.",
        )


def require_consent(plan: ClusterPlan, request: ClusterRequest, judge: Judge) -> None:
    """Refuse the plan's harms that lack consent, and its dangerous steps, which are no pool's and so take `true`."""
    dangers = [f"{step.description}: it {step.danger}" for step in plan.steps if step.danger and not step.judged]
    if dangers and not request.consent.everywhere:
        at_stake = judge.assess(Disruption(what="", pools=(), nodes=None))
        jobs = some([str(job) for job in at_stake.jobs]) or ("could not be checked" if at_stake.unknown else "none")
        problem = f"Cannot change {request.title} without consent. The plan would {'; '.join(dangers)}."
        error: GpuReadyError = request.consent.refusal(f"{problem} GPU pods in the cluster: {jobs}.")
    elif lacking := unconsented(request.consent, plan.harms):
        error = refusal(request.consent, lacking, request.title)
    else:
        return
    error.result["plan"] = [step.summary() for step in plan.steps]
    raise error


def run_steps(
    steps: Sequence[ClusterStep], run: Run, deadline: Deadline, *, wait: bool, at_once: int | None = None
) -> None:
    """Run the steps, group by group. A failure stops the later groups, and only the last may be left early."""
    groups = [list(group) for _, group in groupby(steps, key=lambda step: step.group or step.description)]
    for group in groups:
        operations = {f"the step '{step.description}'": step.operation() for step in group}
        run_operations(operations, run, deadline, wait=wait or group is not groups[-1], at_once=at_once)


def require_done(plan: ClusterPlan, request: ClusterRequest) -> None:
    if plan.steps:
        left = some([step.description for step in plan.steps])
        raise NotAppliedError(
            f"{request.title} does not read back as it was written; still to do: {left}.",
            "Check whether something else manages this cluster, then run again.",
        )
