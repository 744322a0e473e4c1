"""The GPUs that pending pods wait for."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .._core.inputs import Json
from .._doctor.snapshot import DRA_GPUS, PendingPod
from .._kube.placement import selects
from .cards import WHOLE, part_by_name
from .gpu_nodes import GpuNode
from .groups import PARTS
from .records import Contents

Cell = tuple[str, str]  # a pool and a model


class Waiting(NamedTuple):
    pod: PendingPod
    amounts: Mapping[str, int]  # by WHOLE, SHARE or MIG_SLICE
    cells: list[Cell]  # where its node selector and affinity let it run

    @property
    def pool(self) -> str | None:
        return _only({pool for pool, _ in self.cells})

    @property
    def model(self) -> str | None:
        return _only({model for _, model in self.cells})

    def add_to(self, group: Json) -> None:
        if group["pending"] is not None:
            group["pending"] += self.amounts.get(WHOLE, 0)
            group["pending_pods"] += 1
            for part, name in PARTS.items():
                group[name]["pending"] += self.amounts.get(part, 0)

    def to_result(self) -> Json:
        return {
            "namespace": self.pod.namespace,
            "name": self.pod.name,
            "gpus": self.amounts.get(WHOLE, 0),
            **{name: self.amounts.get(part, 0) for part, name in PARTS.items()},
            "model": self.model,
            "reason": self.pod.scheduler_says,
        }


def waiting_pods(contents: Contents, examples: Mapping[Cell, GpuNode]) -> Iterator[Waiting]:
    """Each pod is tried on one node of each pool and model, and the pods of one job only once."""
    cells_by_placement: dict[str, list[Cell]] = {}
    counted_claims = set()
    for pod in contents.pending.values():
        wants = Counter(pod.wants)
        for key in ((pod.namespace, name) for name in pod.claims):
            found = contents.claims.get(key)
            if found and not found.devices and key not in counted_claims:
                counted_claims.add(key)
                wants[DRA_GPUS] += found.claim.gpus
        if not +wants:
            continue
        if (placement := json.dumps(pod.placement)) not in cells_by_placement:
            cells_by_placement[placement] = [
                cell for cell, each in examples.items() if selects(pod.placement, each.node.labels, each.node.name)
            ]
        cells = cells_by_placement[placement]
        cells = [cell for cell in cells if wants.keys() & examples[cell].layout.installed.keys()] or cells
        amounts: Counter[str] = Counter()
        for name, amount in wants.items():
            part = _only({examples[cell].layout.part(name) for cell in cells})
            amounts[part or part_by_name(name)] += amount
        yield Waiting(pod, amounts, cells)


def _only(values: set[str]) -> str | None:
    return min(values) if len(values) == 1 else None
