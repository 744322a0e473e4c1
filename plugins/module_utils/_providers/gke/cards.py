"""Google's names for NVIDIA's GPUs, and what its API does not tell of them. Pure."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ..._core.gpu_models import canonical_model, memory_gb_in
from ..._model.pool import Gpu


class Card(NamedTuple):
    memory_gb: int
    quota: str  # its name in quotas, such as NVIDIA_T4_GPUS or the family NVIDIA_H100
    is_attached: bool = False  # to an N1 machine; the others come with their machine type


CARDS = {
    "nvidia-tesla-p4": Card(8, "NVIDIA_P4", is_attached=True),
    "nvidia-tesla-p100": Card(16, "NVIDIA_P100", is_attached=True),
    "nvidia-tesla-v100": Card(16, "NVIDIA_V100", is_attached=True),
    "nvidia-tesla-t4": Card(16, "NVIDIA_T4", is_attached=True),
    "nvidia-l4": Card(24, "NVIDIA_L4"),
    "nvidia-tesla-a100": Card(40, "NVIDIA_A100"),
    "nvidia-a100-80gb": Card(80, "NVIDIA_A100_80GB"),
    "nvidia-h100-80gb": Card(80, "NVIDIA_H100"),
    "nvidia-h100-mega-80gb": Card(80, "NVIDIA_H100_MEGA"),
    "nvidia-h200-141gb": Card(141, "NVIDIA_H200"),
    "nvidia-b200": Card(180, "NVIDIA_B200"),
    "nvidia-gb200": Card(186, "NVIDIA_GB200"),
    "nvidia-rtx-pro-6000": Card(96, "NVIDIA_RTX_PRO_6000"),
}
ATTACHED = tuple(name for name, card in CARDS.items() if card.is_attached)


def takes_attached_gpus(machine_type: str) -> bool:
    return machine_type.startswith(("n1-", "custom-"))


def memory_gb(name: str) -> int | None:
    return CARDS[name].memory_gb if name in CARDS else memory_gb_in(name)


def describes(stated: Gpu | None, found: Gpu | None) -> bool:
    """Whether a user's GPUs are the ones that Google names. H100 stands for each of Google's H100s."""
    if not (stated and found) or stated.model in CARDS:
        return stated == found
    is_model = canonical_model(stated.model) == canonical_model(found.model) and "vws" not in stated.model
    return is_model and stated.count == found.count and memory_gb_in(stated.model) in (None, memory_gb(found.model))


def as_attached(gpu: Gpu) -> Gpu:
    """With Google's name for the model, if it is one that can be attached."""
    return next((each for name in ATTACHED if describes(gpu, each := replace(gpu, model=name))), gpu)
