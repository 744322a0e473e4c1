"""The registries of EKS's own images. Each region has one, and GovCloud and China cannot pull from the others'."""

from __future__ import annotations

from ...._core import pins

_USUAL_REGIONS = """
    ap-northeast-1 ap-northeast-2 ap-northeast-3 ap-south-1 ap-southeast-1 ap-southeast-2 ca-central-1 eu-central-1
    eu-north-1 eu-west-1 eu-west-2 eu-west-3 sa-east-1 us-east-1 us-east-2 us-west-1 us-west-2
"""
# From the EKS user guide. A region that is newer pulls from the pinned registry.
_ACCOUNTS = dict.fromkeys(_USUAL_REGIONS.split(), "602401143452") | {
    "af-south-1": "877085696533",
    "ap-east-1": "800184023465",
    "ap-south-2": "900889452093",
    "ap-southeast-3": "296578399912",
    "ap-southeast-4": "491585149902",
    "ca-west-1": "761377655185",
    "cn-north-1": "918309763551",
    "cn-northwest-1": "961992271922",
    "eu-central-2": "900612956339",
    "eu-south-1": "590381155156",
    "eu-south-2": "455263428931",
    "il-central-1": "066635153087",
    "me-central-1": "759879836304",
    "me-south-1": "558608220178",
    "us-gov-east-1": "151742754352",
    "us-gov-west-1": "013241004608",
}
_REGISTRIES = {
    region: f"{account}.dkr.ecr.{region}.amazonaws.com{'.cn' if region.startswith('cn-') else ''}"
    for region, account in _ACCOUNTS.items()
}


def plugin_image(region: str, live_image: str) -> str:
    """The EFA plugin's image in the region's registry. One that can be pulled stays, as a move restarts the plugin."""
    pinned, _, path = pins.EFA_DEVICE_PLUGIN_IMAGE.partition("/")
    live = live_image.partition("/")[0]
    stays = live in _REGISTRIES.values() and not region.startswith(("cn-", "us-gov-"))
    return f"{live if stays else _REGISTRIES.get(region, pinned)}/{path}"
