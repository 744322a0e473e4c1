"""One node's cards: how many it has, how they are offered, and how many are requested, free or out of service."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from .._core.gpu_models import parse_product
from .._core.mig import mig_profiles
from .._doctor.checks.counts import physical_gpus
from .._doctor.checks.node import holding_taints
from .._doctor.devices import devices_of
from .._doctor.survey import NodeContext
from .._kube.nodes import Node
from .._model.counts import MIG_SLICE, SHARE
from .._model.platforms import GPU_COUNT_LABEL, GPU_PRODUCT_LABEL, PLATFORMS, gpu_model_of

WHOLE = ""

_SHARES_LABELS = tuple(each.shares_label for each in PLATFORMS if each.shares_label)
_MIG_LABELS = tuple(each.mig_label for each in PLATFORMS if each.mig_label)


@dataclass(frozen=True, slots=True)
class Layout:
    """What a node has, whatever its state."""

    installed: Mapping[str, int]  # by resource name, healthy or not
    parts: Mapping[str, str]  # what each resource is: WHOLE, SHARE or MIG_SLICE
    whole: int  # cards, also those that nothing offers
    split: int  # the cards that shares and slices are made of
    is_counted: bool  # False: it has more cards, and nothing tells how many

    @property
    def cards(self) -> int:
        return self.whole + self.split

    def part(self, resource: str) -> str:
        return self.parts.get(resource, part_by_name(resource))

    def whole_in(self, devices: Mapping[str, int]) -> int:
        return sum(amount for name, amount in devices.items() if not self.part(name))

    def split_in(self, devices: Mapping[str, int]) -> tuple[int, int]:
        """The cards that the parts among these devices would fill, as a fraction."""
        if not self.split:
            return 0, 1
        return self.split * min(self._weight(devices), total := self._weight(self.installed)), total

    def _weight(self, devices: Mapping[str, int]) -> int:
        return sum(amount * _units(name) for name, amount in devices.items() if self.part(name))


def part_by_name(resource: str) -> str:
    return MIG_SLICE if "/mig-" in resource else SHARE if resource.endswith(".shared") else WHOLE


def layout_of(context: NodeContext, known_cards: int | None = None) -> Layout:
    """The layout of a node whose record has its installed devices as allocatable."""
    installed, labels = context.node.allocatable, context.node.labels
    physical = known_cards or physical_gpus(context)
    parts = {name: part_by_name(name) for name in installed}
    if any(parts.values()):  # then the other names stand for whole cards
        whole = sum(amount for name, amount in installed.items() if not parts[name])
        # NVIDIA's label counts instances only where the product names their profile.
        if not physical and not parse_product(labels.get(GPU_PRODUCT_LABEL, "")).mig_profile:
            physical = _number(labels, GPU_COUNT_LABEL)
        split = physical - whole if physical and physical > whole else _cards_of_named_slices(context.node)
        return Layout(installed, parts, whole, split, bool(split))
    if not installed:
        return Layout(installed, parts, physical or 0, 0, bool(physical))
    amount, part, cards = devices_of(context)[0]
    labelled = _number(labels, GPU_COUNT_LABEL)
    if not part and 0 < labelled < amount and amount % labelled == 0:
        part, cards = SHARE, labelled  # as with HAMi's plugin, which sets no label of its own
    if not part:
        return Layout(installed, parts, max(amount, physical or 0), 0, True)
    split = cards or _cards_by_labels(labels, amount)
    return Layout(installed, dict.fromkeys(installed, part), max(0, (physical or 0) - split), split, bool(split))


def requested_and_free(layout: Layout, node: Node, held: Mapping[str, int], is_open: bool) -> tuple[int, int]:
    """In cards. Parts count as the cards that they would fill, and a card that is partly held is not free."""
    if not node.ready:
        return 0, 0
    filled, of = layout.split_in(held)
    requested_split = -(-filled // of)
    requested = min(layout.whole_in(held), layout.whole) + requested_split
    if not is_open:
        return requested, 0
    left = left_of(node, held)
    unfilled, of = layout.split_in(left)
    return requested, layout.whole_in(left) + min(unfilled // of, layout.split - requested_split)


def left_of(node: Node, held: Mapping[str, int]) -> dict[str, int]:
    return {name: max(0, amount - held.get(name, 0)) for name, amount in node.allocatable.items()}


def why_out_of_service(node: Node) -> str:
    if not node.ready:
        return "not Ready"
    if node.leaving:
        return "being deleted"
    if node.cordoned:
        return "cordoned"
    if taints := holding_taints(node):
        return f"held by the taint {taints[0].key}"
    if node.unhealthy:
        return "unhealthy devices"
    return "offers fewer GPUs than it has" if node.gpus else "offers no GPU"


def _cards_of_named_slices(node: Node) -> int:
    """The cards that slices with resource names of their own fill, or 0."""
    slices = {name.partition("/mig-")[2]: amount for name, amount in node.allocatable.items() if "/mig-" in name}
    profiles = mig_profiles(gpu_model_of(node.labels) or "") or {}
    if not slices or not slices.keys() <= profiles.keys():
        return 0
    if len(slices) == 1:
        ((profile, amount),) = slices.items()
        return -(-amount // profiles[profile])
    units = sum(amount * _units(f"/mig-{profile}") for profile, amount in slices.items())
    return -(-units // max(_units(f"/mig-{profile}") for profile in profiles))


def _cards_by_labels(labels: Mapping[str, str], devices: int) -> int:
    """The cards behind devices that a cloud shares, or whose profile the product's label names. 0: nothing tells."""
    shares = max((_number(labels, key) for key in _SHARES_LABELS), default=0)
    product = parse_product(labels.get(GPU_PRODUCT_LABEL, ""))
    profile = next((labels[key] for key in _MIG_LABELS if key in labels), product.mig_profile)
    if not profile:
        return -(-devices // shares) if shares else 0
    slices = (mig_profiles(gpu_model_of(labels) or "") or {}).get(profile)
    replicas = shares or _number(labels, "nvidia.com/gpu.replicas") or 1
    return -(-devices // (slices * replicas)) if slices else 0


def _number(labels: Mapping[str, str], key: str) -> int:
    return int(value) if (value := labels.get(key, "")).isdecimal() else 0


@lru_cache(maxsize=256)
def _units(resource: str) -> int:
    found = re.search(r"/mig-([1-7])g\.", resource)
    return int(found[1]) if found else 1
