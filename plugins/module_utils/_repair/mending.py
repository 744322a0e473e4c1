"""One node's repair, from its cordon until its GPUs can be tested. Each step is noted first, so a later run resumes."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import cast

from .._core.errors import GpuReadyError, NotFoundError, WaitTimeoutError
from .._core.operations import Operation, rechecked, until
from .._core.run import Run
from .._core.waiting import Deadline
from .._doctor.diagnosis import diagnose
from .._doctor.live import LiveCluster
from .._kube.client import KubeClient
from .._kube.drain import NODES
from .._kube.maintenance import REPAIR
from .._kube.placement import selector_text
from .._model.pool import Pool
from .._nodes.custody import Cap, Custody, MaintainedNode
from .._nodes.node import NodeMaintenance
from .._verify.programs.health import REBOOT, REPLACE
from . import history
from .cases import GIVE_UP, Case
from .means import Means
from .replacements import Replacement, Replacements, machine_ids_of, machine_of
from .request import DRAIN, RETURN, RepairRequest, short_reason

IN_SERVICE, OUT_OF_SERVICE, AWAITS_REBOOT, UNCHANGED = "in_service", "out_of_service", "awaits_reboot", "unchanged"
TO_BE_TESTED, CORDONED, GATED, GIVEN_UP = "to_be_tested", "cordoned", "gated", "given_up"
# A cloud gives a machine about four minutes to shut down. A second reboot sent sooner could strike after the checks.
_REBOOT_UNDER_WAY_SECONDS = 300


class GpusNotBackError(WaitTimeoutError):
    """The machine runs, and offers too few GPUs."""


@dataclass(frozen=True, kw_only=True)
class Workshop:
    """What the repairs of one task share."""

    kube: KubeClient
    request: RepairRequest
    means: Means
    cap: Cap
    run: Run
    now: Callable[[], float]
    heartbeats: ExitStack


def read_node(kube: KubeClient, name: str) -> MaintainedNode | None:
    live = kube.get(f"{NODES}/{name}")
    return MaintainedNode.from_api(live) if live else None


class Mending:
    def __init__(self, case: Case, shop: Workshop) -> None:
        self.case = case
        self.custody = case.custody  # after a replacement, the new node's
        self.state = OUT_OF_SERVICE if case.is_held or case.replacement else UNCHANGED
        self.error: GpuReadyError | None = None
        self._shop = shop
        self._kube, self._run = shop.kube, shop.run
        self._replacements = Replacements(shop.kube, shop.run, is_replacing=case.step == REPLACE)

    @property
    def _maintenance(self) -> NodeMaintenance:
        return NodeMaintenance(self._kube, self.custody, self._run)

    def carry_out(self) -> Operation:
        """A failure is kept in `error`, so that the other nodes go on."""
        steps = {
            DRAIN: self._drain,
            REBOOT: self._reboot,
            REPLACE: self._replace,
            RETURN: self._return,
            GIVE_UP: self._give_up,
        }
        try:
            yield from steps[self.case.step]()
        except GpuReadyError as error:
            self.error = error

    def leave_out(self, awaits: str) -> None:
        """End the repair with the node out of service, in a way that the doctor can tell from an interruption."""
        name = self.custody.name
        self.custody.note(f"left node {name} out of service", step="", boot_id="", awaits=awaits)
        self._replacements.drop(name)
        self.state = OUT_OF_SERVICE

    def _take(self, step: str, reason: str) -> None:
        case, custody, shop = self.case, self.custody, self._shop
        node = custody.read()
        notes = {"reason": reason, "step": step, "awaits": "", **({} if node.record.step == step else {"boot_id": ""})}
        custody.claim = replace(custody.claim, notes=notes)
        shop.heartbeats.enter_context(custody.beating())
        if case.drain and step != RETURN:
            self._maintenance.close(case.drain, shop.request.consent, shop.cap, node.gpus + node.unhealthy)
        else:
            custody.take(close=not node.cordoned)
        self.state = OUT_OF_SERVICE

    def _take_out(self) -> Operation:
        self._take(self.case.step, self.case.reason)
        history.remember(self._kube, self.custody.read(), self._run)
        if self.case.drain:
            # A person who works on the host needs the GPUs free of the stack too. A dead kubelet stops nothing.
            is_for_a_person = self.case.step == DRAIN and self.custody.read().ready
            work = self._maintenance.empty() if is_for_a_person else self._maintenance.evict()
            next_step = "It stays cordoned. Let the pod finish or make room in its budget, then run again."
            yield from self._within(work, next_step)

    def _drain(self) -> Operation:
        yield from self._take_out()
        self.leave_out(self.case.awaits)

    def _return(self) -> Operation:
        self._take(RETURN, self.case.reason)
        yield from self._await_gpus()

    def _give_up(self) -> Operation:
        pending = self.case.replacement
        if pending and not pending.is_sent:
            self._run.warn(
                f"Pool '{pending.pool}' had {pending.size} machines, and may stay one short. The playbook cloud "
                "restores its count."
            )
        self._replacements.drop(self.case.name)
        self.state = GIVEN_UP
        yield from ()

    def _reboot(self) -> Operation:
        yield from self._take_out()
        name, means = self.case.name, self._shop.means
        if self.case.drain and means.has_cloud and self.custody.read().record.boot_id:
            patience = Deadline(self._run.clock, _REBOOT_UNDER_WAY_SECONDS)
            yield from takewhile(lambda _: patience.remaining, until(self._not_rebooted))
        if self.case.drain and self._not_rebooted():
            node = self.custody.read()
            self.custody.note(f"noted the boot id of node {name}", boot_id=node.boot_id)
            if not means.has_cloud:
                self.state = AWAITS_REBOOT
                return
            yield from self._send(means.machines.reboot_machine(means.pool_of(name, node.labels), machine_of(node)))
        next_step = "It stays out of service. Run again to reboot it once more, or use the action replace."
        yield from self._within(until(self._not_rebooted), next_step)
        yield from self._await_gpus()

    def _not_rebooted(self) -> str | None:
        node = self.custody.read()
        has_changed = node.record.boot_id and node.boot_id not in ("", node.record.boot_id)
        self.custody.require_own(node)
        return None if has_changed else "waiting for a new boot id"

    def _send(self, request: Operation, is_there: Callable[[], bool] = lambda: True) -> Operation:
        """Have the cloud act, for as long as the node is this run's and empty."""

        def require_empty() -> None:
            with suppress(NotFoundError):
                if is_there():
                    self._maintenance.require_empty()

        require_empty()
        yield from self._within(rechecked(request, require_empty), "Run again to go on from there.")

    def _replace(self) -> Operation:
        case, means = self.case, self._shop.means
        pending = case.replacement
        if case.drain:
            try:
                yield from self._take_out()
                pending = self._noted_replacement()
            except NotFoundError:
                # An earlier run's request may have taken effect only now.
                if not pending or read_node(self._kube, case.name):
                    raise
        pending = cast(Replacement, pending)
        if not pending.is_sent:
            node = read_node(self._kube, case.name)
            # A machine that was rebuilt under its id may have jobs by now, and must not be given up too.
            if node is None or pending.is_still(node) or machine_of(node).provider_id != pending.provider_id:
                is_old = pending.is_still
                pool = means.pool_of(case.name, pending.labels)
                # A pool that someone has shrunk since gets back only what the repairs took.
                size = min(pending.size, pool.fields.count + len(self._unsent(pool)))
                request = means.machines.replace_machine(pool, pending.machine, size)
                yield from self._send(request, lambda: is_old(read_node(self._kube, case.name)))
            self._replacements.keep(pending := replace(pending, is_sent=True))
        yield from self._receive(pending)

    def _noted_replacement(self) -> Replacement:
        node, earlier = self.custody.read(), self.case.replacement
        pool = self._shop.means.pool_of(node.name, node.labels)
        # A replacement that is under way, this one's first try included, may have lowered the size.
        sizes = [each.size for each in self._unsent(pool)]
        pending = Replacement(
            node=node.name,
            provider_id=machine_of(node).provider_id,
            labels=node.labels,
            machine_ids=machine_ids_of(node),
            boot_id=node.boot_id,
            gpus=node.record.gpus or 0,
            reason=self.case.reason,
            pool=pool.name,
            size=max([pool.fields.count, *sizes]),
            peers=earlier.peers if earlier else [each.name for each in self._nodes_of(pool)],
        )
        self._replacements.keep(pending)
        return pending

    def _unsent(self, pool: Pool) -> list[Replacement]:
        return [each for each in self._replacements.read().values() if each.pool == pool.name and not each.is_sent]

    def _nodes_of(self, pool: Pool) -> list[MaintainedNode]:
        nodes = self._kube.items(NODES, labelSelector=selector_text(pool.provider_selector))
        return list(map(MaintainedNode.from_api, nodes))

    def _receive(self, pending: Replacement) -> Operation:
        """Close the new node as it joins, which is before it offers GPUs."""
        reason = short_reason(f"new for {pending.node}: {pending.reason}").rstrip(":")
        next_step = (
            "The cloud may have no such machine now; its console says why. Run again to go on waiting, or stop with "
            "-e gpu_repair_action=return."
        )
        successor = read_node(self._kube, pending.successor) if pending.successor else None
        if successor is None:
            pool = self._shop.means.pool_of(pending.node, pending.labels)

            def missing() -> str | None:
                nonlocal successor
                successor = self._successor(pending, pool, reason)
                return None if successor else f"waiting for a new node of pool '{pool.name}'"

            yield from self._within(until(missing), next_step)
        successor = cast(MaintainedNode, successor)
        if successor.name != self.custody.name:
            self.custody = Custody(self._kube, successor.name, self.custody.claim, self._run, self._shop.now)
            self.custody.look()
        if successor.name == pending.successor and not successor.record.step:  # the earlier run was all but done
            self._replacements.drop(pending.node)
            self.state = OUT_OF_SERVICE if successor.is_in_maintenance else IN_SERVICE
            return
        self._take(RETURN, reason)
        history.forget(self._kube, self.custody.read(), self._run)
        if successor.name != pending.successor:
            self._replacements.keep(replace(pending, successor=successor.name))

        def old_one() -> str | None:
            return "waiting for the old node to go" if pending.is_still(read_node(self._kube, pending.node)) else None

        yield from self._within(until(old_one), "Run again to go on waiting.")
        yield from self._await_gpus(min(pending.gpus, 1))  # a pool of several types may bring a smaller machine

    def _successor(self, pending: Replacement, pool: Pool, reason: str) -> MaintainedNode | None:
        def is_new(node: MaintainedNode) -> bool:
            if node.name == pending.node:
                return not pending.is_still(node)
            is_free = not node.is_in_maintenance or (node.record.purpose, node.record.reason) == (REPAIR, reason)
            return node.name not in pending.peers and is_free and not node.leaving

        # An autoscaler's node may have come too. One with GPUs has been there for longer, and may have jobs.
        candidates = filter(is_new, self._nodes_of(pool))
        return min(candidates, key=lambda each: (not each.is_in_maintenance, each.gpus, each.name), default=None)

    def _await_gpus(self, at_least: int = 0) -> Operation:
        def back() -> Operation:
            yield from self._maintenance.await_gpus(at_least, None)
            yield from until(self._unusable)

        yield from self._within(back(), "", GpusNotBackError)
        self.state = TO_BE_TESTED

    def _unusable(self) -> str | None:
        """The checks pass over a node until the doctor finds its stack whole."""
        for verdict in diagnose(LiveCluster(self._kube).snapshot(), self._shop.request.pools).verdicts:
            if verdict.context.node.name == self.custody.name and verdict.context.has_gpus:
                return f"the doctor finds {verdict.fault.code}" if verdict.fault and not verdict.gpus else None
        return "waiting for it to show a GPU"

    def _within(self, work: Operation, next_step: str, kind: type[WaitTimeoutError] = WaitTimeoutError) -> Operation:
        deadline = Deadline(self._run.clock, self._shop.request.seconds)
        for state in work:
            if not deadline.remaining:
                raise kind(f"Gave up on node {self.custody.name} after {deadline.seconds:.0f} s: {state}.", next_step)
            yield state
