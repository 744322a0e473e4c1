"""Whether a node's allocatable GPUs are whole cards, shares or MIG slices, and of how many cards."""

from __future__ import annotations

from .._core.gpu_models import parse_product
from .._model.counts import MIG_SLICE, SHARE, Devices
from .._model.platforms import GPU_PRODUCT_LABEL, PLATFORMS
from .checks.counts import devices_per_gpu, has_mig, physical_gpus, stated_sharing
from .survey import NodeContext

_SHARING_LABELS = frozenset(key for each in PLATFORMS for key in each.sharing_labels)
_MIG_LABELS = frozenset(each.mig_label for each in PLATFORMS if each.mig_label)


def devices_of(context: NodeContext) -> list[Devices]:
    """What the node offers."""
    node, part = context.node, part_of(context)
    if not part:
        return [Devices(node.gpus)]
    physical = physical_gpus(context)
    # With the mixed strategy, slices have resource names of their own, beside the cards that were left whole.
    if slices := sum(amount for name, amount in node.allocatable.items() if "/mig-" in name):
        whole = node.gpus - slices
        return [Devices(whole), Devices(slices, MIG_SLICE, physical - whole if physical and physical > whole else None)]
    each = devices_per_gpu(stated_sharing(context), context)
    if each > 1 and node.gpus == physical and (node.gpus % each or not _shows_parts(context)):
        return [Devices(node.gpus)]  # the sharing is stated, and not in force
    cards = -(-node.gpus // each) if each > 1 else physical
    return [Devices(node.gpus, part, min(cards, physical) if cards and physical else cards)]


def part_of(context: NodeContext) -> str:
    """What the node's GPUs are meant to be split into. Empty: they stay whole."""
    labels, sharing = context.node.labels, stated_sharing(context)
    if (sharing and sharing.method == "mig") or has_mig(context) or not labels.keys().isdisjoint(_MIG_LABELS):
        return MIG_SLICE
    is_marked = _shows_parts(context) or not labels.keys().isdisjoint(_SHARING_LABELS)
    return SHARE if sharing or is_marked or devices_per_gpu(None, context) > 1 else ""


def _shows_parts(context: NodeContext) -> bool:
    product = parse_product(context.node.labels.get(GPU_PRODUCT_LABEL, ""))
    return product.is_shared or bool(product.mig_profile) or any(".shared" in name for name in context.node.allocatable)
