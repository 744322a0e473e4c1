"""A pool as the cluster side sees it: read from an inventory's spec, or from what gpu_node_pool returned."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .._core.inputs import Json, as_list
from .._core.labels import has_labels
from .._core.markers import POOL_LABEL
from .._core.taints import Taint, parse_taints
from .gate import with_gate
from .platforms import CLOUDS, POOL_NAME_LABELS, PROVIDER_BLOCKS
from .pool import MISSING, Bounds, Gpu, Pool, Preinstalled, Sharing, StackHints
from .spec import PoolSpec, parse_pools

_WITHOUT_CLOUD = [provider for provider in PROVIDER_BLOCKS if provider not in CLOUDS]


@dataclass(frozen=True, kw_only=True)
class PoolView:
    name: str
    has_gpus: bool | None  # None: a spec that only the provider could decide
    provider: str | None = None  # None: a spec
    instance_type: str | None = None
    has_mixed_types: bool = False  # it lists several instance types, so its nodes' GPUs may differ
    details: Json = field(default_factory=dict)
    gpu: Gpu | None = None
    count: int | None = None
    autoscaling: Bounds | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    gate: bool = False
    sharing: Sharing | None = None
    fabric: str | None = None
    preinstalled: Preinstalled = field(default_factory=Preinstalled)
    nvidia_default_runtime: bool = False
    node_selector: Mapping[str, str] | None = None
    nodes: tuple[str, ...] | None = None
    exists: bool = True  # false for a listed pool that its cloud does not have
    provider_names: tuple[str, ...] = ()
    status: str | None = None
    problem: str | None = None
    provider_selector: Mapping[str, str] | None = None  # selects this generation's nodes alone
    other_generations: tuple[PoolView, ...] = ()  # beside it during a replacement

    @classmethod
    def of(cls, pool: Pool) -> PoolView:
        return cls(
            name=pool.name,
            has_gpus=_has_gpus(pool.gpu, pool.provider),
            provider=pool.provider,
            instance_type=next(iter(pool.fields.instance_types), None),
            has_mixed_types=len(pool.fields.instance_types) > 1,
            details=pool.returned_details,
            gpu=pool.gpu,
            count=pool.fields.count,
            autoscaling=pool.fields.autoscaling,
            labels=pool.node_labels,
            taints=pool.node_taints,
            gate=pool.fields.gate,
            sharing=pool.fields.sharing,
            fabric=pool.fabric,
            preinstalled=pool.preinstalled,
            nvidia_default_runtime=pool.nvidia_default_runtime,
            node_selector=pool.node_selector,
            nodes=pool.fields.nodes,
            provider_names=pool.provider_names,
            status=str(pool.status),
            problem=pool.health_issue.text if pool.health_issue else None,
            provider_selector=pool.provider_selector,
        )

    @property
    def stack_hints(self) -> StackHints:
        return StackHints.from_json(self.details.get("stack") or {})

    @property
    def stack_taints(self) -> tuple[Taint, ...]:
        """What the GPU stack must tolerate. It has to run before the gate opens, and no job may."""
        return with_gate(self.taints, self.gate)

    def holds(self, node_name: str, labels: Mapping[str, str]) -> bool:
        if self.nodes is not None:
            return node_name in self.nodes
        if self.node_selector is not None:
            return has_labels(labels, self.node_selector)
        return pool_name_of(labels) == self.name


def pool_name_of(labels: Mapping[str, str]) -> str | None:
    """A node's pool by our marker, or for an adopted pool by its cloud's label."""
    return next((labels[key] for key in (POOL_LABEL, *POOL_NAME_LABELS) if key in labels), None)


def parse_pool_views(raw: object) -> list[PoolView]:
    """Read a list that may mix results with specs. Pools with `state: absent` are left out."""
    items = as_list(raw, "the list of pools")
    specs = parse_pools([without_status(item) for item in items if not _is_result(item)])
    missing = {item.get("name") for item in items if _is_missing(item)}
    results = [_from_result(dict(item)) for item in items if _is_result(item)]
    return [*results, *(replace(_from_spec(spec), exists=spec.name not in missing) for spec in specs if spec.present)]


def without_status(item: Any) -> Any:
    """The spec in the result for a pool that is missing. Anything else is given back as it is."""
    return {key: value for key, value in item.items() if key != "status"} if _is_missing(item) else item


def _is_missing(item: object) -> bool:
    return isinstance(item, Mapping) and item.get("status") == MISSING


def _is_result(item: object) -> bool:
    return isinstance(item, Mapping) and "provider_names" in item


def _has_gpus(gpu: object, provider: str | None) -> bool | None:
    """Whether a live pool has GPUs. Only a cloud can say no, since nodes with no GPU stack yet show none."""
    return bool(gpu) or (None if provider in _WITHOUT_CLOUD else False)


def _from_spec(spec: PoolSpec) -> PoolView:
    fields = spec.fields
    # With no cloud to describe the machines, the options that the user states are the pool's details.
    details = {name: value for provider in _WITHOUT_CLOUD for name, value in fields.block(provider).items()}
    return PoolView(
        name=spec.name,
        has_gpus=True if fields.gpu or fields.sharing else None,
        has_mixed_types=len(fields.instance_types) > 1,
        gpu=fields.gpu,
        count=fields.stated_count,
        autoscaling=fields.autoscaling,
        labels=fields.labels,
        taints=fields.taints,
        gate=fields.gate,
        sharing=fields.sharing,
        node_selector=fields.node_selector,
        nodes=fields.nodes,
        fabric=details.get("fabric"),
        details=details,
    )


def _from_result(pool: Json) -> PoolView:
    return PoolView(
        name=pool["name"],
        has_gpus=_has_gpus(pool.get("gpu"), pool.get("provider")),
        provider=pool.get("provider"),
        instance_type=next(iter(as_list(pool.get("instance_type"))), None),
        has_mixed_types=len(as_list(pool.get("instance_type"))) > 1,
        details=pool.get("details") or {},
        gpu=Gpu(**pool["gpu"]) if pool.get("gpu") else None,
        count=pool.get("count"),
        autoscaling=Bounds(**pool["autoscaling"]) if pool.get("autoscaling") else None,
        labels=pool.get("labels") or {},
        taints=parse_taints(pool.get("taints"), f"pool '{pool['name']}': taints"),
        gate=bool(pool.get("gate")),
        sharing=Sharing(*next(iter(pool["sharing"].items()))) if pool.get("sharing") else None,
        fabric=pool.get("fabric"),
        preinstalled=Preinstalled(**pool.get("preinstalled") or {}),
        nvidia_default_runtime=bool(pool.get("nvidia_default_runtime")),
        node_selector=pool.get("node_selector"),
        nodes=tuple(pool["nodes"]) if pool.get("nodes") is not None else None,
        provider_names=tuple(pool["provider_names"] or ()),
        status=pool.get("status"),
        problem=pool.get("problem"),
        provider_selector=pool.get("provider_selector"),
        other_generations=tuple(map(_from_result, pool.get("other_generations") or ())),
    )
