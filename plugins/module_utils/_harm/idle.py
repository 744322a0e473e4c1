"""Lets a change go ahead without consent on nodes that hold only their own pods, by keeping jobs off meanwhile."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .._core.consent import Consent
from .._core.errors import ForbiddenError, GpuReadyError, WaitTimeoutError, some
from .._core.inputs import Json
from .._core.operations import Operation, run_operations, until
from .._core.run import Run
from .._core.waiting import Deadline
from .._kube.client import KubeClient
from .._kube.components import qualified_name
from .._kube.drain import NODES, may_cordon
from .._model.node_labels import MIG_CONFIG_LABEL, MIG_STATE_LABEL
from .hold import CORDONED, IDLE_CHANGE, Hold, Record, left_cordoned
from .judge import Judge, refusal, unconsented
from .model import Disruption, Harm
from .restarts import pods_of, still_rolling, still_there

_MIG_MANAGER_SECONDS = 60
_RESTART_SECONDS = 900

_CANNOT_CORDON = "Idle nodes need no consent if they can be cordoned first, which takes the right to patch nodes."


class IdleNodes:
    """Decides which harms a cordon can stand in for, and holds that cordon."""

    def __init__(
        self, connect: Callable[[], KubeClient], consent: Consent, run: Run, subject: str = "", wait_for_jobs: int = 0
    ) -> None:
        self._wait_for_jobs = wait_for_jobs
        self._connect = connect
        self._consent = consent
        self._run = run
        self._subject = subject
        self._hold = Hold(connect, run)

    def approve(self, harms: Iterable[Harm]) -> list[Harm]:
        """Refuse what lacks consent, and give the harms that may go ahead once `held`. It writes nothing."""
        lacking = unconsented(self._consent, harms)
        if busy := [harm for harm in lacking if harm.disruption.cordon_gap or not harm.is_idle]:
            raise refusal(self._consent, busy, self._subject)
        nodes = [name for harm in lacking for name in harm.nodes]
        if nodes and not may_cordon(self._connect(), nodes[0]):
            raise refusal(self._consent, lacking, self._subject, _CANNOT_CORDON)
        return lacking

    @contextmanager
    def held(self, harms: Sequence[Harm], goes_on: Callable[[], bool], spared: Sequence[Harm] = ()) -> Iterator[None]:
        """Cordon the nodes of approved harms, look again, and lift the cordon once the change has taken effect.

        After a failure the cordon stays if the change `goes_on` without this run, as it would meet new jobs.
        The `spared` harms have consent, and their jobs only get the time to end.
        """
        names = {name for harm in (*harms, *spared) for name in harm.nodes}
        if not names:
            self._look_again(harms, names)
            yield
            return
        restarts = [harm.disruption.restart for harm in harms if harm.disruption.restart]
        ending = {name for each in restarts for name in each.ends}
        rolling = {name for each in restarts for name in each.rolls_out}
        has_begun = stays = False
        try:
            with self._hold.beating():
                before = self._cordon(harms, spared, names, rolling or ending)
                old_pods = pods_of(self._connect(), ending, names)
                has_begun = True
                yield
                self._await_mig_manager(before)
                self._await_restarts(names, ending, rolling, old_pods)
        except BaseException:
            if stays := has_begun and goes_on():
                self._run.warn(f"As the change goes on, {some(sorted(names))} stay cordoned until the next run.")
                self._hold.let_go()
            raise
        finally:
            with self._warning_on_failure(names):
                self._hold.lift(() if stays else self._hold.own_nodes())

    def _cordon(self, harms: Sequence[Harm], spared: Sequence[Harm], names: set[str], rolling: set[str]) -> list[Json]:
        nodes = self._read(names)
        try:
            self._hold.take(nodes, rolling)
        except ForbiddenError as error:
            raise refusal(self._consent, harms, self._subject, _CANNOT_CORDON) from error
        if self._wait_for_jobs:
            self._await_jobs(harms, spared)
        self._look_again(harms, names)
        return nodes

    def _await_jobs(self, harms: Sequence[Harm], spared: Sequence[Harm]) -> None:
        disruptions = [harm.disruption for harm in (*harms, *spared)]
        try:
            waiting = {"the jobs": jobs_ended(self._connect, disruptions)}
            run_operations(waiting, self._run, Deadline(self._run.clock, self._wait_for_jobs))
        except WaitTimeoutError:
            judge = Judge(self._connect)
            if busy := [again for harm in harms if not (again := judge.assess(harm.disruption)).is_idle]:
                advice = f"They did not end within {self._wait_for_jobs} s, so the cordons are lifted."
                raise refusal(self._consent, busy, self._subject, advice) from None

    def _look_again(self, harms: Sequence[Harm], names: set[str]) -> None:
        judge = Judge(self._connect)
        again = [judge.assess(harm.disruption) for harm in harms]
        if changed := [harm for harm in again if not (harm.is_idle and names.issuperset(harm.nodes))]:
            raise refusal(self._consent, changed, self._subject, "A pod or a node came while the nodes were cordoned.")

    def _read(self, names: Collection[str]) -> list[Json]:
        if not names:
            return []
        return self._connect().collect(NODES, lambda node: node if qualified_name(node) in names else None)[0]

    def _await_mig_manager(self, before: Sequence[Json]) -> None:
        """Give a node's MIG manager time to begin. Until then, a job could take the GPUs that it will reset."""
        waiting = {qualified_name(node): node for node in before if _mig_state(node)[0]}
        for _ in Deadline(self._run.clock, _MIG_MANAGER_SECONDS).polls():
            pairs = [(waiting[qualified_name(node)], node) for node in self._read(waiting)]
            waiting = {
                qualified_name(old): old
                for old, new in pairs
                if _mig_layout(new) != _mig_layout(old) and _mig_state(new) == _mig_state(old)
            }
            if not waiting:
                return

    def _await_restarts(self, names: set[str], ending: set[str], rolling: set[str], old_pods: list[Json]) -> None:
        def pending() -> str | None:
            kube = self._connect()
            nodes = still_there(kube, ending, names, old_pods) or still_rolling(kube, rolling, names)
            return (
                f"waiting for the pods of {some(sorted(ending | rolling))} on {some(sorted(nodes))}" if nodes else None
            )

        try:
            run_operations({"the restart": until(pending)}, self._run, Deadline(self._run.clock, _RESTART_SECONDS))
        except WaitTimeoutError as error:
            next_step = "Run the playbook gpuready.k8s.doctor for the cause. Once those pods are ready, run again."
            raise WaitTimeoutError(error.problem, next_step) from error

    def release(self, names: Collection[str]) -> None:
        """Lift the cordon that an interrupted run left on these nodes, or warn that it stays."""
        if not names:
            return
        with self._warning_on_failure(names):
            kube = self._connect()
            nodes = [node for node in left_cordoned(kube) if qualified_name(node) in names]
            living = self._hold.living_runs(nodes)
            staying = {qualified_name(node) for node in nodes if Record.of(node).run in living}
            for daemonsets in {Record.of(node).daemonsets for node in nodes}:
                waiting = [qualified_name(node) for node in nodes if Record.of(node).daemonsets == daemonsets]
                staying |= still_rolling(kube, daemonsets, waiting)
            if staying:
                self._run.warn(f"{some(sorted(staying))} stay cordoned, as another run's change of them goes on.")
            self._hold.lift(node for node in nodes if qualified_name(node) not in staying)

    @contextmanager
    def _warning_on_failure(self, names: Collection[str]) -> Iterator[None]:
        try:
            yield
        except GpuReadyError as error:
            # Raising would hide the failure that may have led here.
            self._run.warn(f"Nodes among {some(sorted(names))} stay cordoned until the next run. {error.problem}")


def jobs_ended(connect: Callable[[], KubeClient], disruptions: Sequence[Disruption]) -> Operation:
    """Wait until these would stop no pod that ends by itself."""

    def pending() -> str | None:
        judge = Judge(connect)
        harms = list(map(judge.assess, disruptions))
        names = dict.fromkeys(pod.name for harm in harms for pod in (*harm.jobs, *harm.others) if pod.may_end)
        unknown = next((f"no answer ({harm.unknown})" for harm in harms if harm.unknown), None)
        return f"waiting for {some(list(names))} to end" if names else unknown

    return until(pending)


def cordoned_if_reachable(kube: KubeClient) -> list[Json]:
    """As `left_cordoned`, but at the cost of one try. Whoever cannot ask could not have cordoned them."""
    try:
        reply = kube.once("GET", NODES, query={"fieldSelector": CORDONED})
        return left_cordoned(kube) if IDLE_CHANGE.encode() in reply else []
    except GpuReadyError:
        return []


def _mig_state(node: Json) -> tuple[Any, Any]:
    return (node["metadata"].get("labels") or {}).get(MIG_STATE_LABEL), (node.get("status") or {}).get("allocatable")


def _mig_layout(node: Json) -> Any:
    return (node["metadata"].get("labels") or {}).get(MIG_CONFIG_LABEL)
