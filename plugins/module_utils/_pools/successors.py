"""What a successor takes over: all that the user chose, and nothing that the cloud chose for the old machines."""

from __future__ import annotations

from .._model.pool import Fields, Pool, plain
from .._model.spec import PoolSpec
from .changes import merge_fields
from .rules import Rules


def successor_fields(spec: PoolSpec, old: Pool, defaults: Fields, rules: Rules) -> Fields:
    inherited = rules.lasting(old.fields) | {name: defaults.get(name) for name in _dropped(spec, old, rules)}
    fields = merge_fields(spec, inherited, rules)
    # A successor must prove its GPUs before the old pool goes, and that takes a node.
    return fields.replace(count=max(fields.count, 1))


def left_behind(spec: PoolSpec, old: Pool, successor: Pool, rules: Rules) -> tuple[str, ...]:
    """The fields that stay with the old machine type, and the other settings that the adapter named."""
    lost = [name for name in _dropped(spec, old, rules) if successor.fields.get(name) != old.fields[name]]
    return (*(f"{name} {plain(old.fields[name])}" for name in lost), *successor.left_behind)


def left_behind_warning(successor: Pool) -> str:
    return f"The successor of pool '{successor.name}' does not take over {', '.join(successor.left_behind)}."


def _dropped(spec: PoolSpec, old: Pool, rules: Rules) -> list[str]:
    stated, live = spec.fields.instance_types, old.fields.instance_types
    if not stated or rules.fields["instance_type"].same(stated, live):
        return []
    return [name for name in old.machine_bound if name not in spec.fields and old.fields.get(name) is not None]
