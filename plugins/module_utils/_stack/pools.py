"""A pool together with its live nodes: where a component has to run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from .._core.inputs import Json
from .._core.markers import OPERANDS_MARK, POOL_LABEL
from .._core.runtimes import RUNTIMES
from .._core.taints import Taint, untolerated
from .._kube.nodes import GpuEvidence, gpu_evidence
from .._kube.placement import daemon_tolerations, pod_spec_of, selects
from .._model.platforms import models_for_driver
from .._model.pool import StackHints
from .._model.view import PoolView, pool_name_of
from .affinity import distinct, label_term, name_term
from .facts import OPERANDS_LABEL, StackNode
from .request import StackRequest

LINUX = {"kubernetes.io/os": "linux"}


@dataclass(frozen=True, kw_only=True)
class PoolWithNodes:
    """A listed pool that may have GPUs, and the nodes that it has now."""

    view: PoolView
    described: bool  # by its cloud, so that what its image holds is known
    nodes: Sequence[StackNode]  # with the labels that the pool is about to give them
    is_kept_off: bool = False  # from the operator, by a label that the collection gave it and that `view` lacks

    @property
    def name(self) -> str:
        return self.view.name

    @cached_property
    def hints(self) -> StackHints:
        return self.view.stack_hints

    @property
    def known_labels(self) -> Mapping[str, str]:
        """What each node that `terms` select is sure to have."""
        return {**LINUX, **(self.view.node_selector or {})}

    @property
    def samples(self) -> Sequence[StackNode]:
        """The live nodes, or for a pool at zero the node that would join."""
        labels = {POOL_LABEL: self.name, **self.view.labels, **self.known_labels}
        return self.nodes or [StackNode(name="", labels=labels)]

    @property
    def terms(self) -> list[Json]:
        """The node selector terms that find its nodes, also those that join later."""
        if self.view.node_selector:
            return [label_term(self.view.node_selector)]
        if self.view.nodes is not None:
            return [name_term(name) for name in sorted(self.view.nodes)]
        # A spec does not say whether its pool was adopted, so its nodes show which label names it.
        unmarked = (node.labels for node in self.nodes if POOL_LABEL not in node.labels)
        keys = sorted({key for labels in unmarked for key in labels if pool_name_of({key: labels[key]}) == self.name})
        return distinct(label_term({key: self.name}) for key in (POOL_LABEL, *keys))

    @property
    def shows_gpus(self) -> bool:
        """Whether its nodes or its spec say that it has GPUs. Here the GPU taint counts, since a user wrote it."""
        stated = max(gpu_evidence(self.known_labels), gpu_evidence(self.view.labels, self.view.taints))
        is_stated = stated >= GpuEvidence.TAINTED or self.view.sharing is not None
        return is_stated or any(node.shows_gpus for node in self.nodes)

    @property
    def distributions(self) -> set[str]:
        return ({node.distribution for node in self.nodes} or {self.hints.distribution or ""}) & RUNTIMES.keys()

    @property
    def gpu_models(self) -> list[str]:
        """The model that the pool states, or else each spelling in the labels by which a driver is chosen."""
        if self.view.gpu and self.view.gpu.model:
            return [self.view.gpu.model]
        return sorted({model for node in self.samples for model in models_for_driver(node.labels)})

    @property
    def mig_by_provider(self) -> bool:
        return bool(self.view.details.get("mig_by_provider"))

    @property
    def sharing_needs_operator(self) -> bool:
        """Whether its sharing takes the MPS daemon or the MIG manager, which only the operator brings."""
        return bool(self.view.sharing and self.view.sharing.method != "time_slicing" and not self.mig_by_provider)

    @property
    def may_ignore_cdi(self) -> bool:
        """Whether a node has a containerd that knows CDI devices only if its config says so."""
        return any(node.container_runtime.startswith("containerd://1.") for node in self.nodes)

    def admits(self, daemonset: Json) -> bool:
        """Whether the DaemonSet tolerates the pool's taints."""
        return tolerates_all(daemonset, self.view.stack_taints)

    def is_covered_by(self, daemonsets: Sequence[Json]) -> bool:
        return all(any(selects_node(each, node) for each in daemonsets) for node in self.samples)


def pools_with_nodes(request: StackRequest, nodes: Sequence[StackNode]) -> list[PoolWithNodes]:
    by_name: dict[str | None, list[StackNode]] = defaultdict(list)
    for node in nodes:
        by_name[pool_name_of(node.labels)].append(node)

    def nodes_of(pool: PoolView) -> list[StackNode]:
        named_only = pool.nodes is None and pool.node_selector is None
        held = by_name[pool.name] if named_only else [node for node in nodes if pool.holds(node.name, node.labels)]
        return [replace(node, labels={**node.labels, **pool.labels}) for node in held]

    def with_nodes(pool: PoolView) -> PoolWithNodes:
        ours = (OPERANDS_LABEL, OPERANDS_MARK) if OPERANDS_MARK in pool.labels else ()
        stated = replace(pool, labels={key: value for key, value in pool.labels.items() if key not in ours})
        return PoolWithNodes(
            view=stated,
            described=pool.name in request.cloud_pools,
            nodes=nodes_of(stated),
            is_kept_off=bool(ours) and pool.labels.get(OPERANDS_LABEL) == "false",
        )

    return list(map(with_nodes, request.possible_gpu_pools))


def left_by(pools: Iterable[PoolWithNodes], terms: Iterable[Json]) -> list[Json]:
    """An unlisted pool's terms, without those that name a node which is now in one of the pools."""
    taken = {node.name for pool in pools for node in pool.nodes}

    def names(term: Json) -> set[str]:
        return {name for each in term.get("matchFields") or () if each["operator"] == "In" for name in each["values"]}

    return [term for term in terms if taken.isdisjoint(names(term))]


def selects_node(daemonset: Json, node: StackNode) -> bool:
    return selects(pod_spec_of(daemonset), node.labels, node.name)


def tolerates_all(daemonset: Json, taints: Iterable[Taint]) -> bool:
    blocking = (taint for taint in taints if taint.blocks_scheduling)
    return not untolerated(blocking, daemon_tolerations(pod_spec_of(daemonset)))


def reaches(daemonset: Json, node: StackNode) -> bool:
    """Whether the DaemonSet both selects the node and tolerates its lasting taints."""
    return selects_node(daemonset, node) and tolerates_all(daemonset, node.lasting_taints)
