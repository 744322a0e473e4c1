"""A plan for pools as the objects that it would write, for a person to review and approve."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from .._core.consent import Consent
from .._core.errors import GpuReadyError, MissingLibraryError, some
from .._harm.judge import Judge, unconsented
from .._harm.model import Disruption, every_pod
from .._kube.drain import may_cordon
from .._model.pool import Pool, Status, plain
from .._model.view import PoolView
from .._plan import model as record
from .._plan.fields import later_field, secret_field
from .._plan.future_nodes import Move
from .._plan.merging import merged
from .._plan.model import ChangeClass, Field, Flag, FlagKind, Permit
from .._plan.rescheduling import with_stranded_pods
from .changes import Change, highest_class
from .harms import node_names
from .nodes import PoolNodes
from .plan import Action, Plan, Step, settings_of
from .provider import Provider
from .rules import Rules
from .wording import edits_text, machines_text, nodes_text, pool_text


def new_pool_change(pool: Pool, rules: Rules, later: Collection[str] = ()) -> record.Change:
    fields = _fields(settings_of(pool, rules), rules, later)
    # Where the machines are there already, these are all that the pool brings.
    marks = [
        field for field in fields if field.name in ("labels", "taints") and field.after and not rules.removes_machines
    ]
    return record.Change(
        action=record.Action.CREATE,
        kind="pool",
        name=pool.name,
        says="; ".join([pool_text(pool), *edits_text(marks, rules.name)]),
        fields=fields,
        details={"provider_names": list(pool.provider_names)},
    )


@dataclass(frozen=True, kw_only=True)
class Preview:
    plan: Plan  # judged, with a target for every successor
    pools: list[Pool]
    provider: Provider
    nodes: PoolNodes
    judge: Judge
    consent: Consent

    def changes(self) -> list[record.Change]:
        of_steps = [change for step in self.plan.work for change in self._of_step(step)]
        changes = merged([*self.provider.prerequisite_changes(), *of_steps, *self._cordons(), *self._leftovers()])
        return with_stranded_pods(changes, list(map(_move, self.plan.steps)), self.nodes.connect)

    def _of_step(self, step: Step) -> Iterator[record.Change]:
        if lead := self._of_pool(step):
            yield _with_waits(_with_attempts(lead, step), step).stopping(step.harms, cordons=self._may_cordon)
        parts = self.provider.companions(
            step.name, step.live, step.target, frozenset(each.field for each in step.changes)
        )
        if step.action is Action.REPLACE:
            parts = [*parts, *_generations(step)]
        yield from (replace(part, part_of=part.part_of or f"pool {step.name}") for part in parts)

    def _of_pool(self, step: Step) -> record.Change | None:
        rules = self.provider.rules
        if step.action is Action.DELETE:
            names = [name for pool in step.retired for name in pool.provider_names]
            what = " and ".join(map(pool_text, step.retired))
            return record.Change(
                action=record.Action.DELETE,
                kind="pool",
                name=step.name,
                says=what if rules.removes_machines else f"takes its labels and taints from {what}",
                details={"provider_names": names},
            )
        if step.target is None or step.action is Action.CLEAN:
            return None
        later = () if step.live else self.provider.found_later(step.target)
        if step.action is Action.CREATE:
            return new_pool_change(step.target, rules, later)
        changes = [change for change in step.changes if not change.nodes]
        edit = record.Change(
            action=record.Action.UPDATE,
            kind="pool",
            name=step.name,
            change_class=highest_class(change.change_class for change in changes),
            fields=_fields(changes, rules, later),
            flags=tuple(_gpu_gaps(step, rules)),
            details={"provider_names": list(step.target.provider_names)},
        )
        if step.action is Action.REPLACE:
            return self._replacement(step, step.target, edit)
        if not (edit.fields or step.harms):
            return None
        words = [
            *_edits(edit.fields, rules),
            *([f"rolls {nodes_text(step.live.fields.count)}"] if step.live and _rolls(step, rules) else []),
        ]
        return replace(edit, says="; ".join(words))

    def _replacement(self, step: Step, target: Pool, edit: record.Change) -> record.Change:
        going = " and ".join(name for pool in step.retired for name in pool.provider_names)
        staying = " and ".join(target.provider_names)
        words = _edits(edit.fields, self.provider.rules)
        if step.is_called_off:
            edit = replace(
                edit, says="; ".join([f"calls its replacement off: keeps {staying}, removes {going}", *words])
            )
        else:
            doing = f"finishes the move to {staying}" if step.live else f"builds {pool_text(target)} as {staying}"
            lost = [f"leaves behind {', '.join(target.left_behind)}"] if target.left_behind else []
            says = "; ".join([*words, f"{doing}, then drains and deletes {going}", *lost])
            edit = replace(edit, action=record.Action.REPLACE, says=says)
            if billed := [
                machines_text(pool) for pool in step.retired if pool.fields.count and pool.status is not Status.FAILED
            ]:
                both = " and ".join([*billed, machines_text(target)])
                edit = edit.flagged(Flag(FlagKind.DOUBLE_BILLING, f"{both} are billed together until the drain ends"))
        drain = Disruption(
            what=f"Pool '{step.name}' is drained",
            pools={step.name},
            nodes=node_names(self.nodes, *step.retired),
            stops=every_pod,
        )
        edit = replace(edit, change_class=ChangeClass.REPLACE, consent=(Permit.to_replace(step.name),))
        return edit.stopping([self.judge.assess(drain)], asks=False)

    @cached_property
    def _may_cordon(self) -> bool:
        """Whether a cordon can stand in for consent where nodes are idle."""
        idle = (name for harm in self.plan.harms if harm.needs_consent and harm.is_idle for name in harm.nodes)
        try:
            return (name := next(idle, None)) is None or may_cordon(self.nodes.connect(), name)
        except (GpuReadyError, MissingLibraryError):
            return False

    def _cordons(self) -> Iterator[record.Change]:
        """The cordons of a run that is given the consent that the plan asks for, and no more."""
        busy = [
            harm for harm in self.plan.harms if harm.needs_consent and (harm.disruption.cordon_gap or not harm.is_idle)
        ]
        asked = {pool for harm in busy for pool in harm.disruption.pools}
        consent = replace(self.consent, names=(*self.consent.names, *filter(None, asked)))
        for step in self.plan.work:
            held = {name for harm in unconsented(consent, step.harms) if harm not in busy for name in harm.nodes}
            for name in sorted(held):
                yield _node(
                    name, step, f"cordons {nodes_text(len(held))} meanwhile", Field("cordoned_meanwhile", False, True)
                )
            for name in sorted(set(step.left_cordoned) - held):
                yield _node(name, step, "lifts the cordons of an interrupted run", Field("cordoned", True, False))

    def _leftovers(self) -> Iterator[record.Change]:
        """What no pool uses once the steps are done. A run with any work removes it."""
        if not self.plan.work:
            return
        names = {step.name for step in self.plan.steps}
        after = [
            *(pool for pool in self.pools if pool.name not in names),
            *filter(None, (step.target for step in self.plan.steps)),
        ]
        for each in self.provider.leftovers(after):
            if each.pool is None:
                yield replace(each.change, says="no pool uses it any more")
            elif each.pool in names:
                yield replace(each.change, says=f"deletes {each.change.subject}", part_of=f"pool {each.pool}")


def _with_attempts(change: record.Change, step: Step) -> record.Change:
    """The fallback is a field too, so that an approved plan covers only these machines."""
    if not step.attempts:
        return change
    titles = [each.title for each in step.attempts]
    others = [f"falls back to {', then '.join(titles[1:])}"] if titles[1:] else []
    retries = [f"goes on trying for {step.retry_for} s"] if step.retry_for else []
    resumes = [f"takes up its attempt with {titles[step.resumes_at]}"] if step.unfinished else []
    skips = [
        f"passes over {each.title}: {each.obstacle.problem.rstrip('.')}" for each in step.attempts if each.obstacle
    ]
    says = "; ".join([change.says, *others, *retries, *resumes, *skips])
    return replace(change, says=says, fields=(*change.fields, Field("attempts", None, titles)))


def _with_waits(change: record.Change, step: Step) -> record.Change:
    names = [*dict.fromkeys(pod.name for harm in step.harms for pod in harm.awaited or ())]
    words = [change.says, f"first lets {some(names)} finish"]
    return replace(change, says="; ".join(filter(None, words))) if names else change


def _move(step: Step) -> Move:
    serving = step.retired[0] if step.retired and not step.is_called_off else step.live
    return PoolView.of(serving) if serving else None, PoolView.of(step.target) if step.target else None


def _fields(changes: Iterable[Change], rules: Rules, later: Collection[str]) -> tuple[Field, ...]:
    fields = []
    for change in changes:
        rule = rules.fields[change.field]
        if change.field not in later and not rule.in_companion:
            fields.append(
                (secret_field if rule.secret else Field)(change.field, plain(change.before), plain(change.after))
            )
    return (*fields, *map(later_field, later))


def _edits(fields: Collection[Field], rules: Rules) -> list[str]:
    """The words for the stated fields. Those that follow from them only speak where they are alone."""
    stated = [
        field for field in fields if not rules.fields[field.name].derived and field.known and field.after is not None
    ]
    cleared = [
        field for field in fields if field.name in ("autoscaling", "sharing", "reservation") and field.after is None
    ]
    return edits_text([*stated, *cleared] or fields, rules.name)


def _rolls(step: Step, rules: Rules) -> bool:
    live = step.live
    rule_of = rules.fields.get
    return live is not None and any(
        (rule := rule_of(change.field)) and rule.class_for(live) is ChangeClass.DISRUPTIVE for change in step.changes
    )


def _gpu_gaps(step: Step, rules: Rules) -> Iterator[Flag]:
    if not (step.live and step.target and step.live.fields.count and (step.live.gpu or step.target.fields.sharing)):
        return
    before, after = step.live.fields.sharing, step.target.fields.sharing
    changed = frozenset(change.field for change in step.changes)
    if before != after and any(sharing and sharing.method != "time_slicing" for sharing in (before, after)):
        yield Flag(FlagKind.GPU_GAP, "the pool has no allocatable GPUs while they are reconfigured")
    elif _rolls(step, rules) and rules.roll_takes(step.target.fields, changed) >= step.live.fields.count:
        yield Flag(FlagKind.GPU_GAP, "the pool has no allocatable GPUs until its new nodes are ready")


def _generations(step: Step) -> Iterator[record.Change]:
    """The provider's pools that a replacement makes and removes, and the nodes that it cordons and drains."""
    if step.target and not step.live:
        yield _generation(record.Action.CREATE, "provider pool", step.target)
    if step.live and step.is_called_off:
        yield _generation(record.Action.UPDATE, "nodes of", step.live, Field("cordoned", True, False))
    for pool in step.retired:
        if pool.may_have_nodes:
            yield _generation(record.Action.UPDATE, "nodes of", pool, Field("drained", False, True))
        yield _generation(record.Action.DELETE, "provider pool", pool)


def _generation(action: record.Action, kind: str, pool: Pool, *fields: Field) -> record.Change:
    details = {"provider_names": list(pool.provider_names), "node_selector": dict(pool.provider_selector)}
    return record.Change(action=action, kind=kind, name=",".join(pool.provider_names), fields=fields, details=details)


def _node(name: str, step: Step, says: str, field: Field) -> record.Change:
    return record.Change(
        action=record.Action.UPDATE, kind="Node", name=name, says=says, part_of=f"pool {step.name}", fields=(field,)
    )
