"""The block `eks` of gpu_cluster, checked without a call to AWS."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass

from ..._clusters.request import ClusterRequest
from ..._core import inputs
from ..._core.inputs import refuse
from ..._core.markers import CREATED_FOR_TAG, EKS_ADDONS_TAG
from ..._model.spec import Parser, sorted_texts
from .rules import check_tags, minor_version

_MOST_RANGES = 40


@dataclass(frozen=True, kw_only=True)
class ClusterOptions:
    """The cluster's options. None means not stated."""

    version: str | None = None
    role: str | None = None
    subnets: tuple[str, ...] | None = None
    vpc_cidr: str | None = None
    public_access: bool | None = None
    public_access_cidrs: tuple[str, ...] | None = None
    tags: dict[str, str] | None = None
    addons: bool | None = None
    autoscaler: bool | None = None
    autoscaler_image: str | None = None
    autoscaler_role: str | None = None
    wait_for_autoscaler: bool | None = None


def parse_options(request: ClusterRequest) -> ClusterOptions:
    stated = inputs.stated_fields(request.options, f"{request.title}: eks", _PARSERS)
    values = {name: _PARSERS[name](value, request.where(name)) for name, value in stated.items()}
    version = request.version and minor_version(request.version, f"{request.title}: version")
    return ClusterOptions(version=version, **values)


def _range(raw: object, where: str) -> ipaddress.IPv4Network:
    try:
        return ipaddress.IPv4Network(inputs.text(raw, where))
    except ValueError as error:
        raise refuse(where, f"is no IPv4 range: {error}", "Write it like 10.0.0.0/16.") from error


def _vpc_range(raw: object, where: str) -> str:
    network = _range(raw, where)
    if not 16 <= network.prefixlen <= 21:
        raise refuse(where, f"is a /{network.prefixlen}", "Give a range from /16 to /21: each pod takes an address.")
    return str(network)


def _public_ranges(raw: object, where: str) -> tuple[str, ...]:
    ranges = tuple(sorted({str(_range(item, where)) for item in inputs.text_list(raw, where)}))
    if not 0 < len(ranges) <= _MOST_RANGES:
        raise refuse(where, f"has {len(ranges)} ranges", f"Give 1 to {_MOST_RANGES}, or set public_access to false.")
    return ranges


def _tags(raw: object, where: str) -> dict[str, str]:
    tags = inputs.text_mapping(raw, where)
    for marker in tags.keys() & {CREATED_FOR_TAG, EKS_ADDONS_TAG}:
        raise refuse(where, f"has '{marker}', which marks what the collection made", "Remove it.")
    check_tags(tags, where)
    return tags


def _image(raw: object, where: str) -> str:
    image = inputs.text(raw, where)
    if not re.fullmatch(r"[A-Za-z0-9][-\w.:@/]*", image, re.ASCII):
        raise refuse(where, f"is '{image}'", "Write it as registry/name, with or without a tag.")
    return image


_PARSERS: dict[str, Parser] = {
    "role": inputs.text,
    "subnets": sorted_texts,
    "vpc_cidr": _vpc_range,
    "public_access": inputs.boolean,
    "public_access_cidrs": _public_ranges,
    "tags": _tags,
    "addons": inputs.boolean,
    "autoscaler": inputs.boolean,
    "autoscaler_image": _image,
    "autoscaler_role": inputs.text,
    "wait_for_autoscaler": inputs.boolean,
}
