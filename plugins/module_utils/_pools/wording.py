"""Pools and their changes in the few words of a plan's summary."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from .._core.errors import some
from .._core.gpu_models import canonical_model
from .._model.pool import Gpu, Pool, Sharing
from .._plan.fields import arrow, shown
from .._plan.model import Field

_SHARING = {"time_slicing": "time-sliced x{}", "mps": "MPS x{}", "mig": "MIG {}"}
_MOST_EDITS = 4


def nodes_text(count: int) -> str:
    return f"{count} node{'s' * (count != 1)}"


def cards_text(gpu: Gpu, nodes: int) -> str:
    return f"{gpu.count * nodes} {canonical_model(gpu.model).upper()}"


def machines_text(pool: Pool, size: object = None) -> str:
    types = " or ".join(pool.fields.instance_types)
    return f"{size or pool.fields.count} x {types}" if types else nodes_text(pool.fields.count)


def pool_text(pool: Pool) -> str:
    """A pool's size and GPUs: "2 x g6.xlarge (2 L4, time-sliced x4)"."""
    fields, bounds = pool.fields, pool.fields.autoscaling
    facts = []
    if pool.gpu:
        facts.append(f"up to {cards_text(pool.gpu, bounds.max)}" if bounds else cards_text(pool.gpu, fields.count))
    facts += [_sharing_text(fields.sharing)] if fields.sharing else []
    facts += ["spot"] * fields.spot + ["gated"] * fields.gate
    machines = machines_text(pool, bounds and f"{bounds.min}..{bounds.max}")
    return f"{machines} ({', '.join(facts)})" if facts else machines


def edits_text(fields: Iterable[Field], provider: str) -> list[str]:
    return [_edit_text(field.name.removeprefix(f"{provider}."), field) for field in fields]


def _sharing_text(sharing: Sharing) -> str:
    return _SHARING[sharing.method].format(sharing.value)


def _edit_text(name: str, field: Field) -> str:
    before, after = field.before, field.after
    if name == "gate":
        return "gate on: new nodes stay closed until they pass" if after else "gate off: closed nodes open"
    if name == "autoscaling":
        before, after = (f"{bounds['min']}..{bounds['max']}" if bounds else "off" for bounds in (before, after))
    elif name == "sharing":
        before, after = (
            _sharing_text(Sharing(*each.popitem())) if each else None for each in map(dict, (before or {}, after or {}))
        )
    elif isinstance(before or after, Mapping) and name != "gpu":
        before, after = before or {}, after or {}
        gained = [f"+{key}={shown(value)}" for key, value in after.items() if before.get(key) != value]
        return f"{name} {some([*gained, *(f'-{key}' for key in before if key not in after)], _MOST_EDITS)}"
    elif name in ("taints", "nodes"):
        before, after = set(before or ()), set(after or ())
        edits = [*(f"+{each}" for each in sorted(after - before)), *(f"-{each}" for each in sorted(before - after))]
        return f"{name} {some(edits, _MOST_EDITS)}"
    return arrow(Field(name, before, after, field.known))
