"""The nodes that have GPUs, each with its cards, pool, model, driver and price."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from .._core.gpu_models import model_name
from .._doctor.snapshot import DRA_GPUS, Snapshot
from .._doctor.survey import NO_POOL, ClusterSurvey, NodeContext
from .._kube.nodes import GpuEvidence, Node
from .._model.market import Machine
from .._model.platforms import INSTANCE_TYPE_LABEL, ZONE_LABEL, gpu_model_of, is_spot
from .._model.pool import Gpu
from .._model.view import PoolView, pool_name_of
from .cards import Layout, layout_of
from .groups import UNKNOWN
from .records import Contents, CountedNode, Holder, Offered, dra_resource
from .use import Use

PriceOf = Callable[[Machine], float | None]  # for an hour. None: unknown

_DRIVER_LABEL = "nvidia.com/cuda.driver-version.full"
_OLD_DRIVER_LABELS = tuple(f"nvidia.com/cuda.driver.{part}" for part in ("major", "minor", "rev"))


@dataclass(slots=True)
class GpuNode:
    node: Node
    layout: Layout
    pool: str
    model: str
    driver: str
    instance_type: str
    is_dra: bool
    price: float | None = None
    holders: list[Holder] = field(default_factory=list)


def gpu_nodes_of(contents: Contents, pools: Sequence[PoolView], use: Use, price_of: PriceOf) -> dict[str, GpuNode]:
    slices = _newest_slices(contents.slices.values())
    nodes = {name: _with_dra(node, slices.get(name)) for name, node in contents.nodes.items()}
    # Of a pool with several instance types, only each node can say what it has.
    views = [replace(pool, gpu=None) if pool.has_mixed_types else pool for pool in pools]
    contexts = ClusterSurvey(Snapshot(nodes=[_as_installed(node) for node in nodes.values()]), views).contexts
    gpu_nodes = {}
    for context in contexts:
        if context.has_gpus:
            name = context.node.name
            gpu_nodes[name] = _gpu_node(context, nodes[name], slices.get(name), use)
    _learn_from_peers(gpu_nodes.values())
    for each in gpu_nodes.values():
        each.price = price_of(_as_bought(each)) if each.instance_type else None
    return gpu_nodes


def _gpu_node(context: NodeContext, node: Node, offered: Offered | None, use: Use) -> GpuNode:
    labels, pool = node.labels, context.pool
    dra = offered if any(name.startswith(DRA_GPUS) for name in node.allocatable) else None
    model = gpu_model_of(labels) or (offered and offered.model) or use.models.get(node.name)
    # A label may only say that the maker is NVIDIA.
    model = model_name(model or "") or (model_name(pool.gpu.model) if pool and pool.gpu else "")
    driver = labels.get(_DRIVER_LABEL) or ".".join(filter(None, map(labels.get, _OLD_DRIVER_LABELS)))
    return GpuNode(
        node=node,
        layout=layout_of(context, len({name.partition("-mig-")[0] for name in dra.devices}) if dra else None),
        pool=context.pools[0].name if context.pools else pool_name_of(labels) or NO_POOL,
        model=model or UNKNOWN,
        driver=driver or (offered and offered.driver) or use.drivers.get(node.name, ""),
        instance_type=labels.get(INSTANCE_TYPE_LABEL)
        or (pool and not pool.has_mixed_types and pool.instance_type)
        or "",
        is_dra=dra is not None,
    )


def _as_bought(gpu_node: GpuNode) -> Machine:
    labels, layout = gpu_node.node.labels, gpu_node.layout
    gpu = Gpu(gpu_node.model, layout.cards) if layout.is_counted and gpu_node.model != UNKNOWN else None
    spot, zone = is_spot(labels), labels.get(ZONE_LABEL)
    # Only the spot market's prices differ between zones.
    return Machine(gpu_node.instance_type, gpu, spot, zones=(zone,) if spot and zone else ())


def _learn_from_peers(gpu_nodes: Iterable[GpuNode]) -> None:
    """A node that shows nothing of its GPUs has what the others of its pool and instance type agree on."""
    peers: dict[tuple[str, str], list[GpuNode]] = defaultdict(list)
    for gpu_node in gpu_nodes:
        if gpu_node.instance_type:
            peers[gpu_node.pool, gpu_node.instance_type].append(gpu_node)
    for alike in peers.values():
        cards = {each.layout.cards for each in alike if each.layout.is_counted}
        models = {each.model for each in alike} - {UNKNOWN}
        for gpu_node in alike:
            if len(cards) == 1 and not gpu_node.layout.is_counted and not gpu_node.layout.installed:
                gpu_node.layout = replace(gpu_node.layout, whole=min(cards), is_counted=True)
            if len(models) == 1:
                gpu_node.model = min(models)


def _newest_slices(slices: Iterable[Offered]) -> dict[str, Offered]:
    """What each node offers through DRA. Only the slices of its newest generation count."""
    newest: dict[str, Offered] = {}
    for offered in sorted(slices, key=lambda each: each.slice.generation):
        before = newest.get(offered.slice.node)
        is_more = before is not None and before.slice.generation == offered.slice.generation
        newest[offered.slice.node] = (
            before._replace(devices=before.devices + offered.devices) if before and is_more else offered
        )
    return newest


def _with_dra(node: CountedNode, offered: Offered | None) -> CountedNode:
    if not offered or not offered.devices or node.gpus:
        return node
    # Where slices are made on demand, a card is listed beside all that could be made of it.
    devices = (
        name for name in offered.devices if (card := name.partition("-mig-")[0]) == name or card not in offered.devices
    )
    amounts = dict(Counter(map(dra_resource, devices)))
    return replace(node, allocatable=amounts, capacity=amounts, gpu_evidence=GpuEvidence.OFFERS)


def _as_installed(node: CountedNode) -> CountedNode:
    """The node as if all of its devices were healthy. A resource that was renamed keeps its capacity for a while."""
    if node.capacity == node.allocatable:
        return node
    installed = {name: max(amount, node.capacity.get(name, 0)) for name, amount in node.allocatable.items()}
    return replace(node, allocatable=installed or node.capacity)
