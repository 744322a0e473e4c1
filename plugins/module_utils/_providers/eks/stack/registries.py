"""The registries of EKS's own images in GovCloud and China, whose nodes cannot log in to the pinned one."""

from __future__ import annotations

from ...._core import pins

_REGISTRIES = {
    "cn-north-1": "918309763551.dkr.ecr.cn-north-1.amazonaws.com.cn",
    "cn-northwest-1": "961992271922.dkr.ecr.cn-northwest-1.amazonaws.com.cn",
    "us-gov-east-1": "151742754352.dkr.ecr.us-gov-east-1.amazonaws.com",
    "us-gov-west-1": "013241004608.dkr.ecr.us-gov-west-1.amazonaws.com",
}


def plugin_image(region: str, live_image: str) -> str:
    """The EFA plugin's image. A run that lists no EFA pool knows no region, and keeps the registry that is in use."""
    pinned, _, path = pins.EFA_DEVICE_PLUGIN_IMAGE.partition("/")
    live = live_image.partition("/")[0]
    return f"{_REGISTRIES.get(region) or (live if live in _REGISTRIES.values() else pinned)}/{path}"
