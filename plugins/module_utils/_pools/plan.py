"""From specs and live pools to steps. Check mode, the diff and a real run all follow this one plan."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Protocol, runtime_checkable

from .._core.consent import replacement_step
from .._core.errors import GpuReadyError, InputError, listed
from .._core.inputs import Json, refuse
from .._harm.model import Harm
from .._harm.node_edits import Relabelling
from .._model.market import Marketplace
from .._model.pool import Fields, Pool, Status, plain
from .._model.prices import PriceList
from .._model.spec import PoolSpec
from .._plan.fields import fingerprint
from .building import Builder
from .changes import Change, find_changes, highest_class, merge_fields
from .fallback import Attempt, Shopper, entries, is_unfinished, lacks_the_gpus, spec_for, standing_on
from .gate import check_gate
from .provider import Leftover, Wanted, Write
from .rules import ChangeClass, Rules
from .safeguards import check_size_is_known, last_vital_pools, vital_refusal


class Action(StrEnum):
    NONE = "none"
    CREATE = "create"
    UPDATE = "update"
    REPLACE = "replace"
    DELETE = "delete"
    CLEAN = "clean"  # only leftovers are to be removed


@dataclass(frozen=True, kw_only=True)
class Step:
    name: str
    action: Action
    live: Pool | None = None  # the pool that stays
    target: Pool | None = None
    retired: tuple[Pool, ...] = ()  # the pools that go, oldest first
    changes: tuple[Change, ...] = ()
    leftovers: tuple[str, ...] = ()
    left_cordoned: tuple[str, ...] = ()  # the nodes on which an interrupted run left its cordon
    harms: tuple[Harm, ...] = ()
    # It waits for the other steps, as the cluster cannot lose this pool until they have made another.
    comes_last: bool = False
    # Of a pool with a fallback or retry_for that is to be built. `target` is the first of them that has one.
    attempts: tuple[Attempt, ...] = ()
    retry_for: int = 0
    unfinished: Pool | None = None  # the attempt that an interrupted run left
    resumes_at: int = 0  # its place among the attempts
    warnings: tuple[str, ...] = ()

    @property
    def change_class(self) -> ChangeClass:
        if self.action is Action.REPLACE:
            return ChangeClass.REPLACE
        if any(harm.needs_consent for harm in self.harms):
            return ChangeClass.DISRUPTIVE
        return highest_class(change.change_class for change in self.changes)

    @property
    def write(self) -> Write | None:
        if self.target is None or (self.live and not self.changes):
            return None
        return Write(self.target, self.live, frozenset(change.field for change in self.changes))

    @property
    def is_called_off(self) -> bool:
        """Whether an interrupted replacement ends with an older pool staying."""
        return bool(self.live and self.retired and self.live.generation < self.retired[-1].generation)

    @property
    def risk(self) -> str:
        """What the step does that lets the provider take nodes away, with no drain of ours."""
        if self.action is Action.DELETE:
            return "deleting it"
        return next((change.risk for change in self.changes if change.risk and self.live), "")

    @property
    def at_risk(self) -> list[Pool]:
        pools = (self.live,) if self.live else self.retired
        return [pool for pool in pools if pool.may_have_nodes] if self.risk else []

    def summary(self) -> Json:
        return {
            "pool": self.name,
            "action": str(self.action),
            "class": str(self.change_class),
            "changes": [change.summary() for change in self.changes],
            "removes": [
                *(name for pool in self.retired for name in pool.provider_names),
                *self.leftovers,
                *(f"the cordon of node {name}" for name in self.left_cordoned),
            ],
            "harms": [harm.result() for harm in self.harms],
            **({"left_behind": list(self.target.left_behind)} if self.target and self.target.left_behind else {}),
            **({"attempts": [each.title for each in self.attempts]} if self.attempts else {}),
        }


@dataclass(frozen=True)
class Plan:
    """One step for each spec, in their order, also where there is nothing to do."""

    steps: tuple[Step, ...]

    @property
    def work(self) -> list[Step]:
        return [step for step in self.steps if step.action is not Action.NONE]

    @property
    def harms(self) -> list[Harm]:
        return [harm for step in self.work for harm in step.harms]

    def summary(self) -> list[Json]:
        return [step.summary() for step in self.work]

    def diff(self, rules: Rules) -> Json:
        def shown(field: str, value: object) -> object:
            is_secret = field in rules.fields and rules.fields[field].secret
            return fingerprint(plain(value)) if is_secret and value else plain(value)

        before: Json = {}
        after: Json = {}
        for step in self.work:
            if step.live or step.retired or step.leftovers or step.left_cordoned:
                before[step.name] = {change.field: shown(change.field, change.before) for change in step.changes}
                if removes := step.summary()["removes"]:
                    before[step.name]["removes"] = removes
            if step.target:
                after[step.name] = {change.field: shown(change.field, change.after) for change in step.changes}
        return {"before": before, "after": after}


@runtime_checkable
class PlansByNode(Protocol):
    """A provider that edits nodes one by one, so that they can differ within a pool."""

    def refine(self, plan: Plan, specs: list[PoolSpec]) -> Plan:
        """The same steps, with the changes that each node needs."""

    def relabellings(self, pool: str) -> list[Relabelling]:
        """The label edits that the latest plan makes for a pool, and that could move a GPU DaemonSet."""

    def has_held_nodes(self) -> bool:
        """Whether any node, as it was listed, bears the cordon of a change to idle nodes."""


@dataclass(frozen=True, kw_only=True)
class Planner:
    rules: Rules
    predict: Callable[[Wanted], Pool]
    defaults: Fields  # for new pools
    allow_replace: Collection[str]
    shopper: Shopper = field(default_factory=lambda: Shopper(Marketplace(), PriceList({})))
    moves_back: Collection[str] = ()  # the pools that are to leave their fallback
    prefers_successors: Collection[str] = ()  # the pools that are replaced for a change that could also roll them
    # The preflight, whose refusals so come together with those of the other pools. It may rule out attempts.
    check: Callable[[list[Step], list[Pool]], tuple[list[Step], list[GpuReadyError]]] = lambda steps, _: (steps, [])

    @property
    def builder(self) -> Builder:
        return Builder(rules=self.rules, predict=self.predict, defaults=self.defaults, shopper=self.shopper)

    def plan(self, specs: list[PoolSpec], pools: list[Pool], leftovers: list[Leftover]) -> Plan:
        steps: list[Step] = []
        faults: list[GpuReadyError] = []
        for spec in specs:
            generations = sorted((pool for pool in pools if pool.name == spec.name), key=lambda pool: pool.generation)
            is_moving = spec.name in self.prefers_successors or len(generations) > 1
            planner = replace(self, rules=self.rules.preferring_successors()) if is_moving else self
            try:
                step = planner._present(spec, generations) if spec.present else _absent(spec, generations)
                if step.target:
                    check_gate(step.target, self.rules)
                _check_name_is_free(spec, step, [*pools, *(other.target for other in steps if other.target)])
                steps.append(_with_leftovers(step, leftovers))
            except InputError as error:
                faults.append(error)
        steps, refusals = self.check(steps, pools)
        if faults or refusals:
            raise listed([*faults, *refusals])
        return Plan(self._keeping_a_vital_pool(steps, pools))

    def _keeping_a_vital_pool(self, steps: list[Step], pools: list[Pool]) -> tuple[Step, ...]:
        vital = {step.name for step in steps if step.target and self.rules.is_vital(step.target)}
        going = {step.name for step in steps if step.target or step.action is Action.DELETE} - vital
        last = last_vital_pools(pools, going, self.rules)
        if last and not vital:
            raise vital_refusal(last, self.rules, f"Keep one, or list a new {self.rules.vital_kind} too.")
        return tuple(replace(step, comes_last=step.name in last) for step in steps)

    def _present(self, spec: PoolSpec, generations: list[Pool]) -> Step:
        """Plan a pool that is to exist. After an interrupted replacement, the newest generation that fits stays."""
        unfinished = generations[-1] if generations and is_unfinished(spec, generations[-1]) else None
        finished = [pool for pool in generations if pool is not unfinished]
        if not finished:
            generation = unfinished.generation if unfinished else 0
            attempts = self.builder.attempts(spec, generation=generation, resumes=bool(unfinished))
            step = self._building(Step(name=spec.name, action=Action.CREATE), spec, attempts, unfinished)
            return replace(step, changes=settings_of(_first_target(attempts), self.rules))
        fixed: list[Change] = []
        for live in reversed(finished):
            if live.status in (Status.FAILED, Status.DELETING):
                continue
            retired = tuple(pool for pool in generations if pool is not live)
            entry = spec_for(spec, live, self.rules)
            target, changes = self._compare(entry, live, needs_a_node=bool(retired))
            fixed = [change for change in changes if change.change_class is ChangeClass.REPLACE]
            if fixed:
                continue
            if finished == [live] and (move := self._move_back(spec, live, unfinished)):
                return move
            action = Action.REPLACE if retired else Action.UPDATE if changes else Action.NONE
            step = Step(
                name=spec.name, action=action, live=live, target=target, retired=retired, changes=tuple(changes)
            )
            return replace(step, warnings=(_other_gpus(entry, live),) if lacks_the_gpus(entry, live) else ())
        return self._succeed(spec, finished, fixed, unfinished)

    def _move_back(self, spec: PoolSpec, live: Pool, unfinished: Pool | None) -> Step | None:
        """The replacement of a pool by one from an earlier entry than it stands on, or by one with the wanted GPUs."""
        if spec.name not in self.moves_back or not self.rules.removes_machines:
            return None
        number = standing_on(spec, live, self.rules)
        if lacks_the_gpus(entries(spec)[number], live):
            return self._succeed(spec, [live], [], unfinished)
        if not number:
            return None
        step = self._succeed(spec, [live], [], unfinished, before_entry=number)
        # An entry that leaves a field open may come to the same machines.
        overridden = {"instance_type", *spec.fallback[number - 1]}
        return step if any(change.field in overridden for change in step.changes) else None

    def _building(self, step: Step, spec: PoolSpec, attempts: list[Attempt], unfinished: Pool | None) -> Step:
        step = replace(step, target=_first_target(attempts))
        if not (spec.alternatives or spec.retry_for or unfinished or len(attempts) > 1):
            return step
        step = replace(step, attempts=tuple(attempts), retry_for=spec.retry_for)
        if unfinished is None:
            return step
        number = standing_on(spec, unfinished, self.rules)
        fits = [(each.entry == number, each.wanted.fields.zones == unfinished.fields.zones) for each in attempts]
        return replace(step, unfinished=unfinished, resumes_at=fits.index(max(fits)))

    def _compare(self, spec: PoolSpec, live: Pool, needs_a_node: bool) -> tuple[Pool, list[Change]]:
        fields = merge_fields(spec, live.fields, self.rules)
        fields |= {name: live.fields[name] for name, value in live.synonyms.items() if fields.get(name) == value}
        keeps_bounds = fields.autoscaling and fields.autoscaling == live.fields.autoscaling
        if keeps_bounds and (live.unsized or self.rules.restores_minimum) and not needs_a_node:
            fields = fields.replace(count=live.fields.count)
        stated_changes = find_changes(live, fields, self.rules)
        if any(change.change_class is ChangeClass.REPLACE for change in stated_changes):
            # The adapter is not asked: the live pool's other settings need not suit the new ones.
            return live, stated_changes
        if needs_a_node:
            fields = fields.replace(count=max(fields.count, 1))
        if (fields.count, fields.autoscaling) != (live.fields.count, live.fields.autoscaling):
            check_size_is_known(live, "resized")
        target = self.predict(Wanted(spec=spec, fields=fields, live=live, generation=live.generation))
        return target, find_changes(live, target.fields, self.rules)

    def _succeed(
        self,
        spec: PoolSpec,
        generations: list[Pool],
        fixed: list[Change],
        unfinished: Pool | None,
        before_entry: int | None = None,
    ) -> Step:
        oldest = generations[0]
        check_size_is_known(oldest, "replaced")
        step = Step(name=spec.name, action=Action.REPLACE, retired=tuple(generations), changes=tuple(fixed))
        if spec.name not in self.allow_replace:
            return step
        generation = unfinished.generation if unfinished else generations[-1].generation + 1
        attempts = self.builder.attempts(spec, oldest, generation, before_entry, resumes=bool(unfinished))
        step = self._building(step, spec, attempts, unfinished)
        return replace(step, changes=tuple(find_changes(oldest, _first_target(attempts).fields, self.rules)))


def _first_target(attempts: list[Attempt]) -> Pool:
    return next(each.target for each in sorted(attempts, key=lambda each: bool(each.obstacle)) if each.target)


def _other_gpus(spec: PoolSpec, live: Pool) -> str:
    found = f"Pool '{spec.name}' has machines of the type {live.fields.instance_type}, with other GPUs than it states."
    return f"{found} {replacement_step('To move it to a type that has those,', spec.name)}"


def settings_of(new: Pool, rules: Rules) -> tuple[Change, ...]:
    return tuple(
        Change(name, None, value, ChangeClass.IN_PLACE, secret=rules.fields[name].secret)
        for name, value in new.fields.items()
        if value not in (None, (), {}) and name in rules.fields and rules.fields[name].change
    )


def _absent(spec: PoolSpec, generations: list[Pool]) -> Step:
    return Step(name=spec.name, action=Action.DELETE if generations else Action.NONE, retired=tuple(generations))


def _check_name_is_free(spec: PoolSpec, step: Step, others: list[Pool]) -> None:
    if step.target is None or step.live:
        return
    for other in (other for other in others if other is not step.unfinished):
        if taken := set(step.target.provider_names) & set(other.provider_names):
            raise refuse(
                spec.where("name"),
                f"needs '{min(taken)}' at the provider, which pool '{other.name}' has",
                "Choose another name.",
            )


def with_freed(plan: Plan, pools: list[Pool], leftovers_of: Callable[[list[Pool]], list[Leftover]]) -> Plan:
    """Name what goes once an update has made it needless, such as a placement group."""
    if all(step.action is not Action.UPDATE for step in plan.steps):
        return plan
    names = {step.name for step in plan.steps if step.target}
    after = [*(pool for pool in pools if pool.name not in names), *(step.target for step in plan.steps if step.target)]
    freed = leftovers_of(after)
    named = {description for step in plan.steps for description in step.leftovers}
    steps = []
    for step in plan.steps:
        if step.action is Action.UPDATE:
            own = (each.description for each in freed if each.pool in (step.name, None))
            step = replace(step, leftovers=tuple(description for description in own if description not in named))
            named.update(step.leftovers)
        steps.append(step)
    return Plan(tuple(steps))


def _with_leftovers(step: Step, leftovers: list[Leftover]) -> Step:
    """Add what is left over to a step, unless it writes the pool, which may then use it again."""
    if step.action not in (Action.NONE, Action.DELETE):
        return step
    owners = (step.name,) if step.target else (step.name, None)
    found = tuple(leftover.description for leftover in leftovers if leftover.pool in owners)
    return replace(step, leftovers=found, action=Action.CLEAN if found and step.action is Action.NONE else step.action)
