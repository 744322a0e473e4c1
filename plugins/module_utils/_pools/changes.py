"""The difference between a stated pool and a live one, field by field."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .._core.inputs import Json, refuse
from .._harm.model import every_pod
from .._harm.node_edits import Hazard, label_hazards, taint_hazards
from .._model.node_labels import sharing_labels
from .._model.pool import Fields, Pool, plain
from .._model.spec import PoolSpec
from .._plan.fields import fingerprint
from .rules import ChangeClass, FieldRule, Rules


@dataclass(frozen=True)
class Change:
    field: str
    before: Any
    after: Any
    change_class: ChangeClass
    hazards: tuple[Hazard, ...] = ()
    risk: str = ""  # what it does that may take nodes from under their pods
    # Where nodes are edited one by one: those that it reaches, and the pools that they are in or join.
    nodes: tuple[str, ...] = ()
    pools: frozenset[str | None] = frozenset()
    secret: bool = False  # its values are shown only as fingerprints

    @property
    def _values(self) -> tuple[Any, Any]:
        before, after = (
            fingerprint(plain(each)) if self.secret and each else each for each in (self.before, self.after)
        )
        return before, after

    def __str__(self) -> str:
        before, after = self._values
        return f"{self.field} from {_shown(before)} to {_shown(after)}"

    def summary(self) -> Json:
        before, after = self._values
        return {
            "field": self.field,
            "before": plain(before),
            "after": plain(after),
            "class": str(self.change_class),
        }


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(str, value)) or "none"
    return "none" if value is None else str(plain(value))


def highest_class(classes: Iterable[ChangeClass]) -> ChangeClass:
    return max(classes, key=list(ChangeClass).index, default=ChangeClass.IN_PLACE)


def merge_fields(spec: PoolSpec, base: Fields, rules: Rules) -> Fields:
    """Lay the stated fields over `base`. The rest stays, above all the size that an autoscaler chose."""
    merged = dict(base)
    for name, value in spec.fields.items():
        if name in spec.add_only:
            merged[name] = _added(base.get(name), value)
        elif base.get(name) is None or not rules.fields[name].same(value, base[name]):
            merged[name] = value
    fields = Fields(merged)
    _check_labels_fit_sharing(spec, fields)
    if spec.fields.has("count"):
        return fields.replace(autoscaling=None)
    if fields.autoscaling:
        return fields.replace(count=fields.autoscaling.clamp(fields.stated_count or 0))
    return fields


def _check_labels_fit_sharing(spec: PoolSpec, fields: Fields) -> None:
    """Refuse a stated label that contradicts the sharing, whose own label would win without a word."""
    for key, value in sharing_labels(fields.sharing).items():
        if spec.fields.labels.get(key, value) != value:
            raise refuse(
                spec.where("labels"),
                f"sets '{key}', which sharing sets to '{value}'",
                "State the change in sharing, or clear that with sharing: {}.",
            )


def _added(live: Any, stated: Any) -> Any:
    if isinstance(stated, tuple):
        return tuple(sorted({taint.identity: taint for taint in (*(live or ()), *stated)}.values()))
    return {**(live or {}), **stated}


def find_changes(live: Pool, fields: Fields, rules: Rules) -> list[Change]:
    changes = []
    for name, after in fields.items():
        before = live.fields.get(name)
        rule = rules.fields.get(name)
        if before == after or rule is None or (change_class := rule.class_for(live)) is None:
            continue
        hazards = _hazards(name, before, after, rule, change_class)
        if any(hazard.strict for hazard in hazards):
            change_class = ChangeClass.DISRUPTIVE
        risk = "lowering its count" if name == "count" and after < before else rule.risk
        changes.append(Change(name, before, after, change_class, tuple(hazards), risk, secret=rule.secret))
    return changes


def _hazards(name: str, before: Any, after: Any, rule: FieldRule, change_class: ChangeClass) -> list[Hazard]:
    """How a change of a live pool can stop a job."""
    if change_class is not ChangeClass.IN_PLACE:
        return [Hazard("replaces every node", every_pod, strict=True)] * (change_class is ChangeClass.DISRUPTIVE)
    if how := rule.harm(before, after):
        return [Hazard(how, every_pod, strict=True, cordon_gap="the harm comes after the run")]
    if name == "taints":
        return taint_hazards(before or (), after)
    if name == "sharing":
        return label_hazards(sharing_labels(before), sharing_labels(after))
    return label_hazards(before or {}, after) if name == "labels" else []
