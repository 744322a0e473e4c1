"""One name for each NVIDIA GPU model, however a cloud, a label or a user spells it.

The name is for comparing, looking up and showing. What is returned or stored keeps the spelling that it came in.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

# One that has MIG needs its profiles in mig.py too.
KNOWN_MODELS = frozenset(
    {
        *("k80", "m60", "p4", "p40", "p100", "v100", "v100s", "t4", "t4g"),
        *("a10", "a10g", "a30", "a40", "a100", "l4", "l40", "l40s"),
        *("h20", "h100", "h200", "gh200", "b200", "gb200", "b300", "gb300", "rtxpro6000"),
    }
)
# Clouds and users call each of these by the plainer name too.
_VARIANTS = {"a10g": "a10", "t4g": "t4", "v100s": "v100", "gb200": "b200", "gb300": "b300"}
_BRANDS = ("nvidia", "tesla")


class Product(NamedTuple):
    """The parts of a product label of GPU Feature Discovery, such as NVIDIA-A100-SXM4-40GB-MIG-1g.5gb-SHARED."""

    model: str  # as it is spelt there
    mig_profile: str
    is_shared: bool


@lru_cache(maxsize=256)
def parse_product(label: str) -> Product:
    model, _, profile = label.removesuffix("-SHARED").partition("-MIG-")
    return Product(model, profile, label.endswith("-SHARED"))


def canonical_model(spelling: str) -> str:
    """The model's name, such as "h100". One that is not known here keeps all of its words but the brand."""
    words = _words(spelling)
    return next((word for word in words if word in KNOWN_MODELS), "-".join(words))


@lru_cache(maxsize=256)
def model_name(spelling: str) -> str:
    """The name that people are shown, such as "H100"."""
    return canonical_model(spelling).upper().replace("RTXPRO", "RTX PRO ")


@lru_cache(maxsize=256)
def are_different_models(first: str, second: str) -> bool:
    """Whether two spellings surely name different GPUs. One that is not known here could be any."""
    names = {_VARIANTS.get(name, name) for name in map(canonical_model, (first, second))}
    return len(names & KNOWN_MODELS) == 2


def memory_gb_in(spelling: str) -> int | None:
    """The memory of a whole GPU, where the spelling names it."""
    return next((int(word[:-2]) for word in _words(spelling) if re.fullmatch(r"[0-9]+gb", word)), None)


def _words(spelling: str) -> list[str]:
    name = re.sub(r"rtx.?pro.?(server.?)?6000", "rtxpro6000", parse_product(spelling).model.lower())
    return [word for word in re.findall(r"[a-z0-9]+", name) if word not in _BRANDS]
