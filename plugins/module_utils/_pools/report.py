"""Pools as the modules return them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._core.inputs import Json
from .._model.pool import MISSING, Pool, Status, nested, plain
from .._model.spec import PoolSpec
from .fallback import spec_for
from .rules import Rules


def pool_result(pool: Pool, others: Sequence[Pool] = ()) -> Json:
    settings = nested(pool.fields)
    return {
        "name": pool.name,
        "provider": pool.provider,
        "provider_names": list(pool.provider_names),
        "status": str(pool.status),
        "problem": pool.health_issue.text if pool.health_issue else None,
        "adopted": not pool.ours,
        **{name: settings.get(name) for name in ("instance_type", "count", "autoscaling", "sharing", "nodes")},
        "gpu": plain(pool.gpu),
        "labels": plain(pool.node_labels),
        "taints": plain(pool.node_taints),
        "gate": pool.fields.gate,
        "node_selector": pool.node_selector,
        "provider_selector": dict(pool.provider_selector),
        "other_generations": [pool_result(other) for other in others],
        "preinstalled": plain(pool.preinstalled),
        "nvidia_default_runtime": pool.nvidia_default_runtime,
        "fabric": pool.fabric,
        "details": pool.returned_details,
    }


def pool_spec(pool: Pool, rules: Rules) -> Json:
    """An entry for gpu_pools that describes the pool as it is."""
    return {"name": pool.name, **nested(stated_fields(pool, rules))}


def stated_fields(pool: Pool, rules: Rules) -> Json:
    """Those of a pool's fields that a user can state."""
    stated = {
        name: value
        for name, value in rules.lasting(pool.fields).items()
        if name in rules.fields and not rules.fields[name].derived and value not in ("", None)
    }
    if pool.fields.autoscaling or pool.unsized or "count" not in rules.fields:
        stated.pop("count", None)
    if pool.unsized:
        stated.pop("autoscaling", None)
    return stated


def as_listed(specs: list[PoolSpec], pools: list[Pool], rules: Rules) -> list[Json]:
    """The listed pools as they are, and the missing ones as they are stated, for a diagnosis.

    Of a name's generations it gives the serving one, with the others inside it.
    """
    listed = []
    for spec in (spec for spec in specs if spec.present):
        if generations := sorted((pool for pool in pools if pool.name == spec.name), key=_serving_first):
            pool, *others = generations
            # Where the provider does not store the GPUs, only the spec may know of them.
            stated_gpu = spec_for(spec, pool, rules).fields.gpu if rules.fields["gpu"].change is None else None
            listed.append(pool_result(replace(pool, gpu=stated_gpu or pool.gpu), others))
        else:
            # A provider's own options say nothing about readiness, and an install script may hold secrets.
            common = {name: value for name, value in spec.fields.items() if name.partition(".")[0] != rules.name}
            # Without a cloud, a pool that no node bears yet is still the nodes that it names.
            status = {"status": MISSING} if rules.removes_machines else {}
            listed.append({"name": spec.name, **nested(common), **status})
    return listed


def _serving_first(pool: Pool) -> tuple[bool, int]:
    return pool.status in (Status.FAILED, Status.DELETING, Status.CREATING), -pool.generation


def newest_of_each_name(pools: list[Pool]) -> list[Pool]:
    """One pool for each name, since during a replacement two live pools share one."""
    return sorted(
        {pool.name: pool for pool in sorted(pools, key=lambda pool: pool.generation)}.values(),
        key=lambda pool: pool.name,
    )
