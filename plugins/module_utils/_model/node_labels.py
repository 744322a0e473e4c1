"""The labels that the collection derives for a pool's nodes: its marker, and its way of sharing GPUs.

Where a provider has no setting for sharing, these labels store it, and NVIDIA's components act on them.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from .._core.markers import POOL_LABEL
from .platforms import GPU_PRODUCT_LABEL
from .pool import Sharing

PLUGIN_CONFIG_LABEL = "nvidia.com/device-plugin.config"
MIG_CONFIG_LABEL = "nvidia.com/mig.config"
MIG_STATE_LABEL = "nvidia.com/mig.config.state"  # only a node that has had a MIG manager has it
MIG_OFF = "all-disabled"

_MIG_COUNT = re.compile(r"nvidia\.com/mig-.+\.count")


def sharing_labels(sharing: Sharing | None) -> dict[str, str]:
    if sharing is None:
        return {}
    if sharing.method == "mig":
        return {MIG_CONFIG_LABEL: f"all-{sharing.value}".replace("+", ".")}
    return {PLUGIN_CONFIG_LABEL: f"gpuready-{sharing.method.replace('_', '-')}-{sharing.value}"}


def sharing_of(labels: Mapping[str, str]) -> Sharing | None:
    return _sharing_in(labels.get(MIG_CONFIG_LABEL, ""), labels.get(PLUGIN_CONFIG_LABEL, ""))


@lru_cache(maxsize=256)
def _sharing_in(mig_config: str, plugin_config: str) -> Sharing | None:
    if found := re.fullmatch(r"all-([0-9]+g\.[0-9]+gb)(\.me)?", mig_config):
        return Sharing("mig", found[1] + ("+me" if found[2] else ""))
    if found := re.fullmatch(r"gpuready-(time-slicing|mps)-([1-9][0-9]*)", plugin_config):
        return Sharing(found[1].replace("-", "_"), int(found[2]))
    return None


def shows_mig(labels: Mapping[str, str]) -> bool:
    """Whether GPU Feature Discovery has found the node's GPUs partitioned."""
    return "-MIG-" in labels.get(GPU_PRODUCT_LABEL, "") or any(_MIG_COUNT.fullmatch(key) for key in labels)


def users_labels(labels: Mapping[str, str], derived: Mapping[str, str]) -> dict[str, str]:
    """A live pool's labels without those that were derived, so that they compare with the stated ones."""
    hidden = {**derived, **sharing_labels(sharing_of(labels))}
    return {key: value for key, value in labels.items() if key != POOL_LABEL and hidden.get(key) != value}


def successor_name(name: str, generation: int) -> str:
    """A provider's name for a pool. A replacement exists beside the old pool for a while, so it needs another."""
    return f"{name}-r{generation}" if generation else name


def generation_of(provider_name: str, name: str) -> int:
    found = re.fullmatch(re.escape(name) + r"-r([1-9][0-9]*)", provider_name)
    return int(found[1]) if found else 0
