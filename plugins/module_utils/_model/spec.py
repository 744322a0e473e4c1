"""What the user asked of a pool, normalised and checked in one place."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._core import inputs
from .._core.errors import GpuReadyError, InputError, combined
from .._core.inputs import Json, refuse
from .._core.labels import check_value, parse_labels
from .._core.markers import CREATED_FOR_TAG, GATE_TAINT_KEY, POOL_LABEL
from .._core.taints import Taint, parse_taints
from .platforms import PROVIDER_BLOCKS
from .pool import Bounds, Fields, Gpu, Sharing

# Takes the raw value, and the words that name the field in a message.
Parser = Callable[[Any, str], Any]

PURGEABLE = ("labels", "taints", "tags")
MOST_POOLS = 1000
ANY_ZONE = "any"
_MOST_FALLBACKS = 20


@dataclass(frozen=True, kw_only=True)
class PoolSpec:
    name: str
    present: bool = True
    # Only what was stated. A provider's own options stay raw here, until its rules parse them.
    fields: Fields = field(default_factory=Fields)
    # The fields of PURGEABLE whose live entries stay beside the stated ones.
    add_only: frozenset[str] = frozenset()
    fallback: tuple[Fields, ...] = ()  # what each entry states
    alternatives: tuple[
        PoolSpec, ...
    ] = ()  # the whole pool that each entry stands for, once it is fitted to a provider
    retry_for: int = 0

    def get(self, name: str) -> Any:
        """One of the provider's own options, or None when it is not stated."""
        return self.fields.get(name)

    def where(self, field_name: str) -> str:
        return f"pool '{self.name}': {field_name}"


def parse_pools(raw: object) -> list[PoolSpec]:
    """Check a list of pools, and report every faulty one together."""
    items = inputs.as_list(raw, "the list of pools")
    if len(items) > MOST_POOLS:
        raise refuse("the list of pools", f"has {len(items)} entries", f"Give at most {MOST_POOLS}.")
    specs: dict[str, PoolSpec] = {}
    faults: list[GpuReadyError] = []
    for position, item in enumerate(items, start=1):
        try:
            spec = _parse_pool(item, position)
            if spec.name in specs:
                raise refuse(spec.where("name"), "is a duplicate", "Rename or remove one of the two pools.")
            specs[spec.name] = spec
        except InputError as error:
            faults.append(error)
    if faults:
        raise combined(faults)
    return list(specs.values())


def _parse_pool(raw: object, position: int) -> PoolSpec:
    name = inputs.mapping(raw, f"pool number {position}").get("name")
    if inputs.is_blank(name):
        raise refuse(f"pool number {position}", "has no name", "Add the field 'name'.")
    name = inputs.text(name, f"pool number {position}: name")
    where = f"pool '{name}'"
    check_value("name", name, where)
    stated = inputs.stated_fields(raw, where, POOL_FIELDS)
    return PoolSpec(
        name=name,
        present=inputs.one_of(stated.get("state", "present"), f"{where}: state", ("present", "absent")) == "present",
        fields=_parse_fields(stated, where),
        fallback=_parse_fallback(stated.get("fallback", []), f"{where}: fallback"),
        retry_for=inputs.whole_number(stated.get("retry_for", 0), f"{where}: retry_for"),
        add_only=frozenset(
            key for key in PURGEABLE if not inputs.boolean(stated.get(f"purge_{key}", True), f"{where}: purge_{key}")
        ),
    )


def _parse_fields(stated: Json, where: str) -> Fields:
    fields = {key: parse(stated[key], f"{where}: {key}") for key, parse in _PARSERS.items() if key in stated}
    for key, value in inputs.stated_fields(stated.get("disk", {}), f"{where}: disk", _DISK_PARSERS).items():
        fields[f"disk.{key}"] = _DISK_PARSERS[key](value, f"{where}: disk.{key}")
    for block in PROVIDER_BLOCKS:
        options = inputs.mapping(stated.get(block, {}), f"{where}: {block}")
        fields |= {f"{block}.{str(key).strip()}": item for key, item in options.items() if not inputs.is_blank(item)}
    _check_combinations(Fields(fields), where)
    return Fields(fields)


def _parse_fallback(raw: object, where: str) -> tuple[Fields, ...]:
    items = inputs.as_list(raw, where)
    if len(items) > _MOST_FALLBACKS:
        raise refuse(where, f"has {len(items)} entries", f"Give at most {_MOST_FALLBACKS}.")
    entries = []
    for number, item in enumerate(items, start=1):
        place = f"{where}, entry {number}"
        if not (fields := _parse_fields(inputs.stated_fields(item, place, _ENTRY_FIELDS), place)):
            raise refuse(place, "is empty", "State what it changes, such as zones or instance_type.")
        entries.append(fields)
    return tuple(entries)


def _check_combinations(fields: Fields, where: str) -> None:
    if fields.has("count") and fields.autoscaling:
        raise refuse(where, "has both count and autoscaling", "Keep one: an autoscaler owns its pool's size.")
    if fields.has("autoscaling") and fields.autoscaling is None and not fields.has("count"):
        raise refuse(f"{where}: autoscaling", "is empty, which turns it off", "Give the fixed size in count.")
    if ANY_ZONE in fields.zones and len(fields.zones) > 1:
        raise refuse(f"{where}: zones", f"has {ANY_ZONE} beside other zones", "Give each its own entry of fallback.")
    if fields.has("nodes") and fields.has("node_selector"):
        raise refuse(where, "has both nodes and node_selector", "Keep one of them.")
    if fields.spot and fields.reservation:
        raise refuse(where, "has both spot and reservation", "Keep one: spot machines cannot use a reservation.")
    if fields.disk_key and fields.disk_encrypted is False:
        raise refuse(f"{where}: disk", "has a key but encrypted is false", "Remove one of them.")


def _required(raw: object, where: str, names: tuple[str, ...]) -> Json:
    fields = inputs.stated_fields(raw, where, names)
    if missing := [name for name in names if name not in fields]:
        raise refuse(where, f"lacks {' and '.join(missing)}", f"Give both {' and '.join(names)}.")
    return fields


def _not_empty(parse: Parser) -> Parser:
    def parse_some(raw: object, where: str) -> Any:
        if not (value := parse(raw, where)):
            raise refuse(where, "is empty", "Give at least one entry, or leave the field out.")
        return value

    return parse_some


def _bounds(raw: object, where: str) -> Bounds | None:
    if raw == {}:
        return None
    fields = _required(raw, where, ("min", "max"))
    low, high = (
        inputs.whole_number(fields["min"], f"{where}.min"),
        inputs.whole_number(fields["max"], f"{where}.max", 1),
    )
    if low > high:
        raise refuse(where, f"has min {low} above max {high}", "Lower min or raise max.")
    return Bounds(low, high)


def _reservation(raw: object, where: str) -> str | None:
    return None if raw in ([], {}) else inputs.text(raw, where)


def _gpu(raw: object, where: str) -> Gpu:
    fields = _required(raw, where, ("model", "count"))
    return Gpu(
        inputs.text(fields["model"], f"{where}.model"), inputs.whole_number(fields["count"], f"{where}.count", 1)
    )


def _sharing(raw: object, where: str) -> Sharing | None:
    fields = inputs.stated_fields(raw, where, ("time_slicing", "mps", "mig"))
    if len(fields) > 1:
        raise refuse(where, f"has {' and '.join(fields)}", "Keep one: a node shares its GPUs in one way.")
    for method, value in fields.items():
        if method != "mig":
            return Sharing(method, inputs.whole_number(value, f"{where}.{method}", 2))
        profile = inputs.text(value, f"{where}.mig").lower().removeprefix("all-")
        if not re.fullmatch(r"[0-9]+g\.[0-9]+gb(\+me)?", profile):
            raise refuse(f"{where}.mig", f"is '{value}', which is not a MIG profile", "Give one such as 1g.10gb.")
        return Sharing(method, profile)
    return None


def _labels(raw: object, where: str) -> dict[str, str]:
    return _without_marker(parse_labels(raw, where), POOL_LABEL, where)


def _tags(raw: object, where: str) -> dict[str, str]:
    return _without_marker(inputs.text_mapping(raw, where), CREATED_FOR_TAG, where)


def _without_marker(entries: dict[str, str], marker: str, where: str) -> dict[str, str]:
    if marker in entries:
        raise refuse(where, f"has the reserved key '{marker}', which the collection sets itself", "Remove it.")
    return entries


def _taints(raw: object, where: str) -> tuple[Taint, ...]:
    taints: dict[tuple[str, str], Taint] = {}
    for taint in parse_taints(raw, where):
        if taint.key == GATE_TAINT_KEY:
            raise refuse(where, f"has {taint}, which nothing would lift", "Remove it, and set gate: true.")
        if other := taints.get(taint.identity):
            raise refuse(where, f"has both {other} and {taint}", "Keep one: a node holds one value per key and effect.")
        taints[taint.identity] = taint
    return tuple(sorted(taints.values()))


def _gate(raw: object, where: str) -> bool | None:
    """Off is None, as a pool that never had a gate reads."""
    return inputs.boolean(raw, where) or None


def sorted_texts(raw: object, where: str) -> tuple[str, ...]:
    """Parse a list of texts whose order means nothing."""
    return tuple(sorted(inputs.text_list(raw, where)))


def _zones(raw: object, where: str) -> tuple[str, ...]:
    return tuple(ANY_ZONE if zone.lower() == ANY_ZONE else zone for zone in sorted_texts(raw, where))


def positive_number(raw: object, where: str) -> int:
    return inputs.whole_number(raw, where, 1)


_PARSERS: Mapping[str, Parser] = {
    "instance_type": _not_empty(inputs.text_list),
    "gpu": _gpu,
    "count": inputs.whole_number,
    "autoscaling": _bounds,
    "zones": _not_empty(_zones),
    "spot": inputs.boolean,
    "reservation": _reservation,
    "compact_placement": inputs.boolean,
    "labels": _labels,
    "taints": _taints,
    "gate": _gate,
    "tags": _tags,
    "sharing": _sharing,
    "nodes": sorted_texts,
    "node_selector": _not_empty(parse_labels),
}
_DISK_PARSERS: Mapping[str, Parser] = {
    "size_gb": positive_number,
    "type": inputs.text,
    "encrypted": inputs.boolean,
    "key": inputs.text,
}
_ENTRY_FIELDS = (*_PARSERS, "disk", *PROVIDER_BLOCKS)
POOL_FIELDS = (
    *("name", "state", *_PARSERS, "disk", "fallback", "retry_for"),
    *(f"purge_{name}" for name in PURGEABLE),
    *PROVIDER_BLOCKS,
)
