"""Counts one cluster's GPUs, by pool and model and by namespace."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from .._core.gpu_models import model_name
from .._core.inputs import Json
from .._core.memory import collector_paused
from .._doctor.checks.node import takes_pods
from .._model.counts import MIG_SLICE, SHARE
from .._model.view import PoolView
from .._stack.monitoring.queries import IDLE_PERCENT
from .cards import WHOLE, Layout, left_of, requested_and_free, why_out_of_service
from .gpu_nodes import GpuNode, PriceOf, gpu_nodes_of
from .groups import CARDS, COSTS, IDLENESS, PARTS, STATES, UNKNOWN, empty_group
from .records import Contents, Holder, dra_resource
from .use import Use


class Tally:
    """A group while it is counted."""

    def __init__(self) -> None:
        self.group = empty_group()
        self.unknown: set[str] = set()  # fields of the group
        self.measured = 0  # devices
        self.example: GpuNode | None = None

    def add_devices(self, layout: Layout, devices: Mapping[str, int], *states: str) -> None:
        for name, amount in devices.items():
            if part := layout.part(name):
                for state in states:
                    self.group[PARTS[part]][state] += amount

    def finished(self, is_use_measured: bool) -> Json:
        group, unknown = self.group, set(self.unknown)
        if group["uncounted_nodes"] and not group["physical"]:
            unknown |= {"physical", *CARDS}
        group["known_cost_per_hour"] = group["cost_per_hour"]
        if group["unpriced_nodes"]:
            unknown |= {*COSTS[:3], *(() if group["cost_per_hour"] else ["known_cost_per_hour"])}
        if not is_use_measured or (not self.measured and (group["requested"] or "unmeasured" in unknown)):
            unknown |= {*IDLENESS}
        for part in PARTS.values():
            if group[part]["total"] and "requested" in self.unknown:
                group[part] |= {"requested": None, "free": None, "idle": None}
            elif group[part]["requested"] and (part == PARTS[SHARE] or not self.measured):
                group[part]["idle"] = None
        group |= {name: round(group[name], 4) for name in (*COSTS, "known_cost_per_hour")}
        return group | dict.fromkeys(unknown)


def dra_holders(contents: Contents) -> list[Holder]:
    """The pods that hold devices through claims. A device that several claims share counts for the first."""
    taken: set[tuple[str, str]] = set()
    held: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for (namespace, _), allocation in sorted(contents.claims.items(), key=lambda each: each[0]):
        for node, device in set(allocation.devices) - taken:
            held[namespace, allocation.pod, node][dra_resource(device)] += 1
        taken.update(allocation.devices)
    return [Holder(*key, dict(devices)) for key, devices in held.items()]


class Census:
    @collector_paused()
    def __init__(self, contents: Contents, pools: Sequence[PoolView], use: Use, price_of: PriceOf) -> None:
        self._contents, self._use = contents, use
        self.gpu_nodes = gpu_nodes_of(contents, pools, use, price_of)
        for holder in (*contents.holders.values(), *dra_holders(contents)):
            if gpu_node := self.gpu_nodes.get(holder.node):
                gpu_node.holders.append(holder)
        self.cells: dict[tuple[str, str], Tally] = defaultdict(Tally)  # by pool and model
        self.namespaces: dict[str, Tally] = defaultdict(Tally)
        self.idle_pods: list[Json] = []
        self.out_of_service: list[Json] = []
        self.gaps: set[str] = set()  # why what is requested is unknown
        for gpu_node in self.gpu_nodes.values():
            self._count(gpu_node)
        with_nodes = {pool for pool, _ in self.cells}
        for pool in pools:
            if pool.has_gpus and pool.name not in with_nodes:
                self.cells[pool.name, model_name(pool.gpu.model) if pool.gpu else UNKNOWN] = Tally()

    def _count(self, gpu_node: GpuNode) -> None:
        node, layout, tally = gpu_node.node, gpu_node.layout, self.cells[gpu_node.pool, gpu_node.model]
        group, is_open = tally.group, node.ready and takes_pods(node)
        if tally.example is None or (layout.installed and not tally.example.layout.installed):
            tally.example = gpu_node
        gap = self._gap(gpu_node)
        held: dict[str, int] = {}
        for holder in () if gap else gpu_node.holders:
            for name, amount in holder.devices.items():
                held[name] = held.get(name, 0) + amount
            self._count_holder(holder, gpu_node, tally)
        requested, free = requested_and_free(layout, node, held, is_open)
        cards = {"requested": requested, "free": free, "out_of_service": max(0, layout.cards - requested - free)}
        for name, amount in (("nodes", 1), ("physical", layout.cards), ("split", layout.split), *cards.items()):
            group[name] += amount
        group["uncounted_nodes"] += not layout.is_counted
        for name, version in (("driver_versions", gpu_node.driver), ("kubernetes_versions", node.kubelet_version)):
            group[name][version or UNKNOWN] = group[name].get(version or UNKNOWN, 0) + 1
        left = left_of(node, held) if is_open else {}
        if any(layout.parts.values()):
            _count_parts(tally, layout, held if node.ready else {}, left)
        if (room := layout.whole_in(left)) > group["largest_job"]:
            group["largest_job"], group["largest_job_node"] = room, node.name
        _count_cost(tally, gpu_node, cards)
        if gap:
            self.gaps.add(gap)
            tally.unknown |= {"requested", "free", "free_cost_per_hour", "unmeasured"}
            tally.unknown |= {"largest_job", "largest_job_node"}
        if gap and gap == self._contents.lacks_slices:
            tally.unknown |= {"out_of_service", "out_of_service_cost_per_hour"}
        elif cards["out_of_service"] or not (layout.is_counted or (is_open and node.gpus)):
            gpus = cards["out_of_service"] if layout.is_counted else None
            self.out_of_service.append(
                {"name": node.name, "pool": gpu_node.pool, "gpus": gpus, "reason": why_out_of_service(node)}
            )

    def _gap(self, gpu_node: GpuNode) -> str:
        contents = self._contents
        if not gpu_node.layout.installed and contents.lacks_slices:
            return contents.lacks_slices
        return contents.lacks_claims if gpu_node.is_dra else contents.lacks_holders

    def _count_holder(self, holder: Holder, gpu_node: GpuNode, of_node: Tally) -> None:
        layout, tally = gpu_node.layout, self.namespaces[holder.namespace]
        state = "requested" if gpu_node.node.ready else "out_of_service"
        whole = layout.whole_in(holder.devices)
        tally.group["physical"] += whole
        tally.group[state] += whole
        tally.add_devices(layout, holder.devices, "total", state)
        filled, of = layout.split_in(holder.devices)
        if gpu_node.price is None or not (layout.is_counted and layout.cards):
            tally.group["unpriced_nodes"] += holder is next(
                each for each in gpu_node.holders if each.namespace == holder.namespace
            )
            each_card = None
        else:
            each_card = gpu_node.price / layout.cards
            for name in ("cost_per_hour", *(() if gpu_node.node.ready else ["out_of_service_cost_per_hour"])):
                tally.group[name] += each_card * (whole + filled / of)
        if gpu_node.node.ready:
            self._count_use(holder, gpu_node, each_card, (tally, of_node))

    def _count_use(self, holder: Holder, gpu_node: GpuNode, each_card: float | None, tallies: Iterable[Tally]) -> None:
        """DCGM cannot tie a share's use to a pod, so only whole cards and MIG slices are judged."""
        layout = gpu_node.layout
        amounts = {WHOLE: 0, SHARE: 0, MIG_SLICE: 0}
        for name, amount in holder.devices.items():
            amounts[layout.part(name)] += amount
        readings = self._use.of((holder.namespace, holder.name), holder.node) if self._use.source else ()
        if not readings:
            for tally in tallies:
                tally.group["unmeasured"] += amounts[WHOLE]
            return
        # The busiest first, in case a pod of this name had other devices before.
        cards, slices = (
            sorted((peak for peak, is_slice in readings if is_slice is bool(part)), reverse=True)[: amounts[part]]
            for part in (WHOLE, MIG_SLICE)
        )
        idle_cards, idle_slices = ([peak for peak in peaks if peak < IDLE_PERCENT] for peaks in (cards, slices))
        filled, of = layout.split_in(holder.devices)
        worth = len(idle_cards) + (filled / of * len(idle_slices) / amounts[MIG_SLICE] if idle_slices else 0)
        cost = None if each_card is None else each_card * worth
        for tally in tallies:
            tally.measured += len(cards) + len(slices)
            tally.group["unmeasured"] += amounts[WHOLE] - len(cards)
            tally.group["idle"] += len(idle_cards)
            tally.group[PARTS[MIG_SLICE]]["idle"] += len(idle_slices)
            tally.group["idle_cost_per_hour"] += cost or 0
            if cost is None and (idle_cards or idle_slices):
                tally.unknown.add("idle_cost_per_hour")
        if idle_cards or idle_slices:
            self.idle_pods.append(
                {
                    "namespace": holder.namespace,
                    "name": holder.name,
                    "node": holder.node,
                    "model": gpu_node.model,
                    "gpus": len(idle_cards),
                    "mig_slices": len(idle_slices),
                    "peak_percent": round(max(idle_cards + idle_slices), 1),
                    "cost_per_hour": None if cost is None else round(cost, 4),
                }
            )


def _count_parts(tally: Tally, layout: Layout, held: Mapping[str, int], left: Mapping[str, int]) -> None:
    requested = {name: min(amount, held.get(name, 0)) for name, amount in layout.installed.items()}
    rest = {name: amount - requested[name] - left.get(name, 0) for name, amount in layout.installed.items()}
    for state, devices in zip(("total", *STATES), (layout.installed, requested, left, rest), strict=True):
        tally.add_devices(layout, devices, state)


def _count_cost(tally: Tally, gpu_node: GpuNode, cards: Mapping[str, int]) -> None:
    """A machine's price is spread evenly over its cards."""
    if gpu_node.price is None:
        tally.group["unpriced_nodes"] += 1
        return
    tally.group["cost_per_hour"] += gpu_node.price
    if gpu_node.layout.is_counted:
        for state in ("free", "out_of_service"):
            tally.group[f"{state}_cost_per_hour"] += gpu_node.price * cards[state] / gpu_node.layout.cards
    elif not (gpu_node.node.gpus and gpu_node.node.ready):
        tally.group["out_of_service_cost_per_hour"] += gpu_node.price
    else:
        tally.unknown |= {"free_cost_per_hour", "out_of_service_cost_per_hour"}
