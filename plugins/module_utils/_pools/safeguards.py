"""Plans that no consent makes possible. They are refused before any write."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict

from .._core.errors import InputError, some
from .._core.inputs import refuse
from .._model.pool import Pool, Preinstalled, Status
from .._model.spec import PoolSpec
from .rules import Rules


def check_owners_stay(spec: PoolSpec, old: Pool, successor: Pool) -> None:
    """Refuse a successor with other suppliers of the GPU stack: a name has one set, and both pools bear the name."""
    if not (successor.gpu and old.may_have_nodes) or old.status is Status.FAILED:
        return
    if old.preinstalled == Preinstalled():
        # Of some images and machines only the spec tells what they hold, and it then speaks for both pools.
        has_gpus = old.gpu or old.fields.instance_types == successor.fields.instance_types
        if not has_gpus or f"{old.provider}.preinstalled" in spec.fields:
            return
    before, after = asdict(old.preinstalled), asdict(successor.preinstalled)
    if parts := [part.replace("_", " ") for part in before if before[part] != after[part]]:
        raise refuse(
            f"the replacement of pool '{spec.name}'",
            f"would change who supplies the {' and the '.join(parts)}, also for the old nodes while they run jobs",
            "Add a pool with another name, move the jobs there, and set this one's state to absent.",
        )


def check_size_is_known(pool: Pool, change: str) -> None:
    """Refuse a change that starts from the pool's size, where that cannot be read. `change` is such as "resized"."""
    if pool.unsized:
        raise refuse(f"pool '{pool.name}'", f"{pool.unsized.cause}, so it cannot be {change}", pool.unsized.next_step)


def last_vital_pools(pools: list[Pool], going: Collection[str], rules: Rules) -> list[str]:
    """The names in `going` whose pools the cluster cannot lose together."""
    vital = {pool.name for pool in pools if rules.is_vital(pool) and pool.status is not Status.DELETING}
    return sorted(vital) if vital.issubset(going) else []


def vital_refusal(names: list[str], rules: Rules, next_step: str) -> InputError:
    losses = some([f"'{name}'" for name in names])
    return InputError(
        f"Without {losses} the cluster would have no {rules.vital_kind}, which {rules.title} refuses.", next_step
    )
