"""Plans the attempts at a new pool or a successor, in the order of its `fallback`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from .._core.errors import InputError, ReservationFullError
from .._model.machine import MachineType
from .._model.pool import Fields, Pool
from .._model.spec import ANY_ZONE, PoolSpec
from .changes import merge_fields
from .fallback import Attempt, Shopper, entries, lacks_the_gpus, only_of_the_fallback, restated
from .provider import Wanted
from .rules import Rules
from .safeguards import check_owners_stay
from .successors import left_behind, successor_fields


@dataclass(frozen=True, kw_only=True)
class Builder:
    rules: Rules
    predict: Callable[[Wanted], Pool]
    defaults: Fields
    shopper: Shopper

    def attempts(
        self,
        spec: PoolSpec,
        old: Pool | None = None,
        generation: int = 0,
        before_entry: int | None = None,
        *,
        resumes: bool = False,
    ) -> list[Attempt]:
        """At least one has a target. An entry that is wrong in itself is refused, though it may not be needed."""
        attempts: list[Attempt] = []
        # An attempt that was left may itself hold what looks taken.
        can_wait = resumes or bool(spec.retry_for)
        for number, entry in enumerate(entries(spec)[:before_entry]):
            dropped = only_of_the_fallback(spec, old, entry, self.rules) if old else []
            typed = self._with_a_type(entry, None if "instance_type" in dropped else old, is_successor=bool(old))
            try:
                found = self._of_entry(number, typed, old and self._without(old, dropped), generation, can_wait)
            except InputError as error:
                if not number:
                    raise
                raise type(error)(f"With entry {number} of its fallback, {error.problem}", error.next_step) from error
            known = [each.target.fields for each in attempts if each.target]
            titles = {each.title for each in attempts}
            found = [each for each in found if not (each.target and each.target.fields in known)]
            attempts += [replace(each, has_namesake=each.title in titles) for each in found]
        if not any(each.target for each in attempts):
            raise next(each.obstacle for each in attempts if each.obstacle)
        return attempts

    def target_of(self, wanted: Wanted) -> Pool:
        target = self.predict(wanted)
        if (old := wanted.predecessor) is None:
            return target
        check_owners_stay(wanted.spec, old, target)
        return replace(target, left_behind=left_behind(wanted.spec, old, target, self.rules))

    def _without(self, old: Pool, names: list[str]) -> Pool:
        """Its type stays, as that tells which of its other settings suit the successor."""
        dropped = [name for name in names if name != "instance_type"]
        kept = old.fields.without(*(name for name in dropped if name not in ("count", "labels", "taints")))
        return replace(old, fields=kept | {name: self.defaults[name] for name in dropped if name in self.defaults})

    def _of_entry(
        self, number: int, typed: Iterator[PoolSpec], old: Pool | None, generation: int, can_wait: bool
    ) -> list[Attempt]:
        """Of several types or zones, those that do not suit the cluster are passed over."""
        refusals: list[InputError] = []
        sold_out: list[Attempt] = []
        for definite in typed:
            attempts = []
            for wanted in self.shopper.in_each_zone(self._wanted(definite, old, generation)):
                try:
                    attempts.append(self._attempt(number, wanted, can_wait))
                except InputError as error:
                    refusals.append(error)
            if not all(each.obstacle for each in attempts):
                return attempts
            sold_out += attempts
        if sold_out:
            return sold_out
        raise refusals[0]

    def _attempt(self, number: int, wanted: Wanted, can_wait: bool) -> Attempt:
        try:
            return Attempt(entry=number, wanted=wanted, target=self.target_of(wanted))
        except ReservationFullError as error:
            target = self.target_of(replace(wanted, ignores_stock=True)) if can_wait else None
            return Attempt(entry=number, wanted=wanted, target=target, obstacle=error)

    def _with_a_type(self, entry: PoolSpec, old: Pool | None, *, is_successor: bool) -> Iterator[PoolSpec]:
        """`old` is the pool whose type may be taken over."""
        inherited = (old.fields if old else self.defaults).instance_types
        stays = inherited and not (old and lacks_the_gpus(entry, old) and not self.rules.attaches_gpus(inherited[0]))
        if entry.fields.instance_types or not entry.fields.gpu or stays or not self.rules.removes_machines:
            takes_default = is_successor and inherited and not (old or entry.fields.instance_types)
            yield replace(entry, fields=entry.fields.replace(instance_types=inherited)) if takes_default else entry
            return
        for each in self.shopper.types_for(entry, entry.fields.gpu):
            yield replace(entry, fields=entry.fields | _fields_of(each))

    def _wanted(self, spec: PoolSpec, old: Pool | None, generation: int) -> Wanted:
        if old is None:
            fields = Fields(count=1, labels={}, taints=()) | merge_fields(spec, self.defaults, self.rules)
        else:
            fields = successor_fields(spec, old, self.defaults, self.rules)
        wanted = Wanted(spec=spec, fields=fields, defaults=self.defaults, predecessor=old, generation=generation)
        return restated(wanted, Fields(zones=(ANY_ZONE,))) if spec.fields.zones == (ANY_ZONE,) else wanted


def _fields_of(machine_type: MachineType) -> Fields:
    """The GPUs too, in the provider's own spelling."""
    return Fields(instance_types=(machine_type.name,), gpu=machine_type.gpu)
