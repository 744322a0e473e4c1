"""The node sizes of a region, and their GPUs, as the sizes API tells them."""

from __future__ import annotations

import re
from functools import cached_property

from ..._core.inputs import Json
from ..._model.machine import MachineType, Offer
from ..._model.pool import Gpu
from .session import Civo

_UNKNOWN = "unknown"
_MODEL = re.compile(r"(?<![a-z0-9])(?:g?[bh]|a|l)[0-9]{2,3}s?(?:sxm)?(?![a-z0-9])", re.IGNORECASE)
_OTHER_MAKERS = re.compile(r"\b(amd|intel)\b", re.IGNORECASE)


class Catalog:
    def __init__(self, civo: Civo) -> None:
        self._civo = civo

    @cached_property
    def _listed(self) -> dict[str, Json]:
        sizes = self._civo.call("GET", "/sizes", f"list the sizes of {self._civo.region}")
        return {size["name"]: size for size in sizes if size.get("type", "").lower() == "kubernetes"}

    @property
    def names_on_sale(self) -> list[str]:
        return [name for name in self._listed if self.machine_type(name).offers]

    def machine_type(self, name: str) -> MachineType:
        """The size of that name. One that is not sold has no offers, but a live pool may still have it."""
        size = self._listed.get(name, {})
        # Civo has no zones.
        offers = (Offer(None),) if size.get("selectable") else ()
        return MachineType(name=name, gpu=_gpu_of(size), vcpus=size.get("cpu_cores"), offers=offers)

    def takes(self, name: str, figure: str) -> int:
        """How much one node takes of a figure of the sizes API, such as "ram_mb". 0 where it does not say."""
        return int(self._listed.get(name, {}).get(figure) or 0)

    def doubt_about(self, name: str) -> str:
        """What is unclear about a size's GPUs, as words that follow its name."""
        size = self._listed.get(name, {})
        if gpu := _gpu_of(size):
            return "has GPUs of a model that Civo does not name" if gpu.model == _UNKNOWN else ""
        words = _words_of(size)
        if size.get("gpu_count") or _MODEL.search(words) or re.search("nvidia|gpu", words, re.IGNORECASE):
            return "seems to have GPUs, but Civo lists none of NVIDIA's, so its nodes get no GPU stack"
        return ""


def _words_of(size: Json) -> str:
    return " ".join(size.get(key) or "" for key in ("name", "nice_name", "description"))


def _gpu_of(size: Json) -> Gpu | None:
    count, kind = size.get("gpu_count") or 0, size.get("gpu_type") or ""
    if not count or _OTHER_MAKERS.search(kind):
        return None
    # Such as nvidia.com/AD102GL_L40S: the chip, and then the model.
    model = re.sub(r"^[A-Z]{2}[0-9]{3}[A-Z]*_", "", kind.rpartition("/")[2]).replace("_", "-")
    named = _MODEL.search(_words_of(size))
    return Gpu(model or (named[0].upper() if named else _UNKNOWN), count)
