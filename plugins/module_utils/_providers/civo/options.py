"""The block `civo` of gpu_cluster."""

from __future__ import annotations

from dataclasses import dataclass

from ..._clusters.request import ClusterRequest
from ..._core import inputs
from ..._core.inputs import refuse
from ..._model.spec import Parser
from .rules import cluster_type


@dataclass(frozen=True, kw_only=True)
class Options:
    """The cluster's options. None stands for what is not stated."""

    type: str | None = None
    network: str | None = None
    firewall: str | None = None
    api_cidrs: tuple[str, ...] | None = None
    cni: str | None = None

    @classmethod
    def parse(cls, request: ClusterRequest) -> Options:
        stated = inputs.stated_fields(request.options, f"{request.title}: civo", _PARSERS)
        options = cls(**{name: _PARSERS[name](value, request.where(name)) for name, value in stated.items()})
        if options.firewall and options.api_cidrs:
            cause = "is for the firewall that the collection makes, but another is named"
            raise refuse(request.where("api_cidrs"), cause, "Remove one of the two.")
        if (options.type, options.cni) == ("talos", "cilium"):
            raise refuse(request.where("cni"), "is cilium, which Civo does not offer on Talos", "Use flannel, or k3s.")
        return options


def _cidrs(raw: object, where: str) -> tuple[str, ...]:
    if not (ranges := inputs.ip_ranges(raw, where)):
        raise refuse(where, "is empty, so nobody could reach the cluster", "Give a range, or leave it out.")
    return ranges


_PARSERS: dict[str, Parser] = {
    "type": cluster_type,
    "network": inputs.text,
    "firewall": inputs.text,
    "api_cidrs": _cidrs,
    "cni": lambda raw, where: inputs.text(raw, where).lower(),
}
