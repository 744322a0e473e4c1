"""What has to change on one node. Labels and taints that we did not add are never changed or removed."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from ..._core.inputs import Json
from ..._core.labels import changed_keys
from ..._core.markers import GATE_ANNOTATION, POOL_LABEL
from ..._core.taints import Taint
from ..._harm.node_edits import MIG_DEFAULT, Hazard, label_hazards, taint_hazards
from ..._kube.managed import Managed
from ..._model.gate import GATE_TAINT
from ..._model.node_labels import MIG_CONFIG_LABEL, MIG_STATE_LABEL, sharing_labels
from ..._model.pool import Fields
from ..._model.spec import PoolSpec
from ..._pools.changes import merge_fields
from .node import ExistingNode, stored_form
from .rules import RULES

K = TypeVar("K")
V = TypeVar("V")


class _Aim(NamedTuple):
    """What a pool wants of a node."""

    record: Json
    labels: Mapping[str, str]
    taints: Mapping[tuple[str, str], Taint]
    # On a node that is in the pool already, a field that is left out stays as it is, even if it has drifted.
    frozen_labels: Collection[str] = ()
    frozen_taints: Collection[tuple[str, str]] = ()
    sets_mig: bool = False


@dataclass(frozen=True)
class Membership:
    spec: PoolSpec
    settings: Fields  # the whole pool's, which a node that joins gets
    busy: Collection[str] = ()  # the joining nodes with GPU jobs, which its gate leaves open
    _aims: dict[str, _Aim] = field(default_factory=dict, compare=False, repr=False)

    def aim_for(self, node: ExistingNode) -> _Aim:
        """It is worked out once for all nodes that have the same record."""
        record = node.managed.pool if node.pool == self.spec.name else {}
        if (key := repr(record)) not in self._aims:
            settings = settings_after(self.spec, node.settings) if record else self.settings
            omitted = settings.without(*self.spec.fields) if record else Fields()
            self._aims[key] = _Aim(
                record=stored_form(self.spec.name, settings),
                labels={**_labels(settings), POOL_LABEL: self.spec.name},
                taints=_by_identity(settings.taints),
                frozen_labels=_labels(omitted),
                frozen_taints=_by_identity(omitted.taints),
                sets_mig=MIG_CONFIG_LABEL in sharing_labels(settings.sharing),
            )
        return self._aims[key]


@dataclass(frozen=True, kw_only=True)
class Edit:
    node: ExistingNode
    membership: Membership | None  # None: the node leaves its pool
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    managed: Managed
    clashes: tuple[str, ...]  # what someone else has set to another value

    @cached_property
    def is_needed(self) -> bool:
        node = self.node
        return (self.labels, self.taints, self.managed) != (node.labels, node.taints, node.managed)

    @cached_property
    def hazards(self) -> tuple[Hazard, ...]:
        """How the edit can stop a job."""
        node = self.node
        of_labels = label_hazards(node.labels, self.labels, of_node=True, offers_gpus=node.has_offered_gpus)
        return (*taint_hazards(node.taints, self.taints), *of_labels)

    @property
    def closes(self) -> bool:
        return GATE_TAINT in self.taints and GATE_TAINT not in self.node.taints

    @property
    def ends_gate(self) -> bool:
        return self.node.settings.gate and not self.managed.pool.get("gate")

    @property
    def pools(self) -> frozenset[str | None]:
        """The pools that the node is in, before and after."""
        return frozenset(filter(None, (self.node.pool, self.membership.spec.name if self.membership else None)))

    def difference(self) -> tuple[Json, Json]:
        """What the node has that it will not have, and the reverse."""
        node = self.node
        return (
            _only_in(node.labels, node.taints, self.labels, self.taints),
            _only_in(self.labels, self.taints, node.labels, node.taints),
        )

    def patch(self) -> Json:
        node = self.node
        labels = {key: self.labels.get(key) for key in changed_keys(node.labels, self.labels)}
        patch: Json = {"metadata": {"labels": labels, "annotations": self.managed.annotations()}}
        if self.closes or self.ends_gate:
            patch["metadata"]["annotations"] |= {GATE_ANNOTATION: None}
        if self.taints != node.taints:
            as_they_came = dict(zip(node.taints, node.api_taints, strict=True))
            patch["spec"] = {"taints": [as_they_came.get(each) or each.to_api() for each in self.taints] or None}
        return patch


def settings_after(spec: PoolSpec, before: Fields) -> Fields:
    """A pool's settings once the spec is applied. Naming its nodes ends an earlier selector."""
    settings = merge_fields(spec, before, RULES)
    return settings.replace(node_selector=None) if spec.fields.has("nodes") else settings


def plan_edit(node: ExistingNode, membership: Membership | None) -> Edit:
    if node.damage:
        raise node.damage
    aim = membership.aim_for(node) if membership else _Aim({}, {}, {})
    ours = dict(node.managed.labels)
    if aim.sets_mig and MIG_DEFAULT in node.labels.items():
        ours.setdefault(*MIG_DEFAULT)
    labels = _merge(node.labels, ours, aim.labels, aim.frozen_labels)
    if MIG_STATE_LABEL in node.labels and MIG_CONFIG_LABEL in node.labels:
        labels.entries.setdefault(*MIG_DEFAULT)  # the MIG manager ignores a label that only goes
    live_taints = _by_identity(node.taints)
    taints = _merge(live_taints, _by_identity(node.managed.taints), aim.taints, aim.frozen_taints)
    # The gate's taint is not among ours, which a run would put back.
    if not aim.record.get("gate"):
        if node.settings.gate:
            taints.entries.pop(GATE_TAINT.identity, None)
    elif membership and node.pool != membership.spec.name:
        if node.name in membership.busy:
            taints.entries.pop(GATE_TAINT.identity, None)
        else:
            taints.entries.setdefault(GATE_TAINT.identity, GATE_TAINT)
    return Edit(
        node=node,
        membership=membership,
        labels=labels.entries,
        taints=tuple(taints.entries.values()),
        managed=replace(node.managed, labels=labels.ours, taints=tuple(sorted(taints.ours.values())), pool=aim.record),
        clashes=(
            *(
                f"the label {key}={node.labels[key]}, where the pool wants '{aim.labels[key]}'"
                for key in labels.clashes
            ),
            *(f"the taint {live_taints[key]}, where the pool wants {aim.taints[key]}" for key in taints.clashes),
        ),
    )


@dataclass(slots=True)
class _Merged(Generic[K, V]):
    entries: dict[K, V]
    ours: dict[K, V]
    clashes: list[K]


def _merge(live: Mapping[K, V], ours: Mapping[K, V], wanted: Mapping[K, V], frozen: Collection[K]) -> _Merged[K, V]:
    """Add the wanted entries and drop ours that are unwanted. One that is there already stays its author's."""
    merged = _Merged(dict(live), {key: value for key, value in ours.items() if key in frozen}, [])
    for key, value in ours.items():
        # Whoever gave it another value has taken it over.
        if key not in wanted and live.get(key) == value:
            del merged.entries[key]
    for key, value in wanted.items():
        if key in frozen:
            continue
        if key in ours or key not in live:
            merged.entries[key] = merged.ours[key] = value
        elif live[key] != value:
            merged.clashes.append(key)
    return merged


def _labels(settings: Fields) -> dict[str, str]:
    return {**settings.labels, **sharing_labels(settings.sharing)}


def _by_identity(taints: Iterable[Taint]) -> dict[tuple[str, str], Taint]:
    return {taint.identity: taint for taint in taints}


def _only_in(
    labels: Mapping[str, str], taints: Sequence[Taint], other_labels: Mapping[str, str], other_taints: Sequence[Taint]
) -> Json:
    parts = {
        "labels": {key: labels[key] for key in changed_keys(labels, other_labels) if key in labels},
        "taints": sorted(str(taint) for taint in taints if taint not in other_taints),
    }
    return {name: part for name, part in parts.items() if part}
