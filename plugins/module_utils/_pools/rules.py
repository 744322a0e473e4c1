"""A provider's limits as data: which fields it has, and what changing each one costs."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from .._core.errors import GpuReadyError, InputError, combined
from .._core.inputs import Json, near_miss, refuse
from .._core.labels import in_domain
from .._model.platforms import PROVIDER_BLOCKS
from .._model.pool import Fields, Pool
from .._model.spec import ANY_ZONE, Parser, PoolSpec, parse_pools
from .._plan.model import ChangeClass as ChangeClass


@dataclass(frozen=True)
class FieldRule:
    # None marks a field that only steers the collection. The provider does not store it, so it is never compared.
    change: ChangeClass | None
    parse: Parser | None = None  # for the provider's own options
    # Whether a stated value (first) means the same as the live one, such as a name and its ARN.
    same: Callable[[Any, Any], bool] = operator.eq
    when_adopted: ChangeClass | None = None
    replaces_if_allowed: bool = False  # where allow_replace names the pool, a successor brings the change instead
    derived: bool = False  # computed by the adapter, and never stated
    in_companion: bool = False  # it is written to an object beside the pool, which a plan shows instead
    secret: bool = False  # its values can hold secrets, so no plan and no import shows them
    # For a change that may take nodes from under their pods, what it does. It needs consent while GPU pods run.
    risk: str = ""
    # How a change in place, from the first value to the second, can stop a job later. It always needs consent.
    harm: Callable[[Any, Any], str] = lambda before, after: ""
    # What stays true of a live value when the cloud patches the pool, such as a version's minor, or None for nothing.
    # A printed spec and a successor get only that.
    lasting: Callable[[Any], Any] = lambda live: live
    # For the reference: what the field means, and in words what a new pool gets when it is left out.
    doc: str = ""
    default: str = ""
    # For a field that is not compared itself, the derived one that stands for it, and whose class a change so has.
    compared_as: str = ""

    def class_for(self, pool: Pool) -> ChangeClass | None:
        return self.change if pool.ours else self.when_adopted or self.change


@dataclass(frozen=True, kw_only=True)
class Rules:
    name: str
    title: str
    fields: Mapping[str, FieldRule]
    reserved_label_domains: tuple[str, ...] = ()
    pools_at_once: int | None = None  # None: any number may change at the same time
    removes_machines: bool = True  # a smaller or deleted pool loses machines, and so may stop jobs
    restores_minimum: bool = False  # its autoscaler regrows a pool that evictions took below its minimum
    # The provider refuses to leave a cluster with no pool of this kind.
    is_vital: Callable[[Pool], bool] = lambda pool: False
    vital_kind: str = "pool"
    # How many nodes a roll for these changed fields takes away before any new one is there.
    roll_takes: Callable[[Fields, frozenset[str]], int] = lambda fields, changed: 0
    # Whether a pool's `gpu` is attached to machines of this type, which have none of their own.
    attaches_gpus: Callable[[str], bool] = lambda instance_type: False
    # The pool that a new cluster gets unasked. No inventory need list it.
    first_pool: str | None = None
    # Whether gpu_cluster creates a missing cluster when its task leaves `create` out.
    creates_cluster_by_default: bool = True
    # Why its nodes cannot have a gate, where `fields` has none.
    why_no_gate: str = "it is not known to let a pod lift a pool's taint from a node"
    # Further checks that need no call to the provider.
    check: Callable[[PoolSpec], None] = lambda spec: None

    def preferring_successors(self) -> Rules:
        """The rules for a pool that may be replaced."""
        either = {name: rule for name, rule in self.fields.items() if rule.replaces_if_allowed}
        fixed = {name: replace(rule, change=ChangeClass.REPLACE) for name, rule in either.items()}
        return replace(self, fields={**self.fields, **fixed})

    def lasting(self, fields: Fields) -> Fields:
        """A live pool's fields, less what the cloud moves by itself."""
        known = {name: value for name, value in fields.items() if name in self.fields and value is not None}
        return fields | {name: self.fields[name].lasting(value) for name, value in known.items()}


def same_but_for_case(stated: object, live: object) -> bool:
    return str(stated).lower() == str(live).lower()


def parse_defaults(raw: Json | None, rules: Rules) -> Fields:
    """Parse the option pool_defaults, whose fields are those of a pool."""
    return fit_to_provider(parse_pools({**(raw or {}), "name": "pool_defaults"}), rules)[0].fields


def fit_to_provider(specs: list[PoolSpec], rules: Rules) -> list[PoolSpec]:
    """Parse the provider's own options, and refuse by name whatever it lacks."""
    fitted: list[PoolSpec] = []
    faults: list[GpuReadyError] = []
    for spec in specs:
        try:
            fitted.append(_fit(spec, rules))
        except InputError as error:
            faults.append(error)
    if faults:
        raise combined(faults)
    return fitted


def _fit(spec: PoolSpec, rules: Rules) -> PoolSpec:
    if (spec.fallback or spec.retry_for) and not rules.removes_machines:
        raise _unsupported(spec, "fallback" if spec.fallback else "retry_for", rules)
    fitted = _fit_fields(spec, rules)
    alternatives = []
    for number, entry in enumerate(spec.fallback, start=1):
        try:
            alternatives.append(_fit_fields(replace(spec, fields=_overridden(spec.fields, entry, rules)), rules))
        except InputError as error:
            raise InputError(f"With entry {number} of its fallback, {error.problem}", error.next_step) from error
    return replace(fitted, alternatives=tuple(alternatives))


def _overridden(own: Fields, entry: Fields, rules: Rules) -> Fields:
    """A pool's fields under an entry of its fallback, less those that the entry contradicts."""
    types = entry.instance_types or own.instance_types
    goes_together = bool(types) and rules.attaches_gpus(types[0])
    dropped = {
        "gpu": entry.instance_types and not goes_together,
        "instance_type": entry.gpu and not goes_together,
        "spot": entry.reservation,
        "reservation": entry.spot,
        "count": entry.autoscaling,
        "autoscaling": entry.has("count"),
    }
    return own.without(*(name for name, goes in dropped.items() if goes)) | entry


def _fit_fields(spec: PoolSpec, rules: Rules) -> PoolSpec:
    fields = {}
    for name, value in spec.fields.items():
        rule = rules.fields.get(name)
        if rule is None and name == "zones" and value == (ANY_ZONE,):
            continue  # the provider has only the one
        if rule is None and name == "gate":
            if value:
                cause = f"is not offered by {rules.title}, as {rules.why_no_gate}"
                raise refuse(spec.where(name), cause, "Remove the field, and test new nodes with the playbook verify.")
            continue
        if rule is None or rule.derived:
            raise _unsupported(spec, name, rules)
        fields[name] = rule.parse(value, spec.where(name)) if rule.parse else value
    for key in spec.fields.labels:
        if any(in_domain(key, domain) for domain in rules.reserved_label_domains):
            raise refuse(
                spec.where("labels"),
                f"has the key '{key}', whose prefix is reserved on {rules.title}",
                "Use a key with no prefix, or with a domain of your own.",
            )
    fitted = replace(spec, fields=Fields(fields))
    if fitted.present:
        rules.check(fitted)
    return fitted


def _unsupported(spec: PoolSpec, name: str, rules: Rules) -> InputError:
    known = [field for field, rule in rules.fields.items() if not rule.derived]
    block = name.partition(".")[0]
    if block == rules.name:
        own = ", ".join(field.partition(".")[2] for field in known if field.startswith(f"{block}."))
        return refuse(spec.where(name), "is an unknown option", f"{near_miss(name, known)}Known under {block}: {own}.")
    cause = (
        f"is for the provider {block}, not {rules.name}"
        if block in PROVIDER_BLOCKS
        else f"is not offered by {rules.title}"
    )
    return refuse(spec.where(name), cause, "Remove the field.")
