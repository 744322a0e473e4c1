"""Our own DaemonSets: which there can be, and which pools the live ones serve."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .._core.errors import MarkerError
from .._core.inputs import Json
from .._core.markers import GATE_NAME, POOLS_ANNOTATION
from .._core.nested import dig
from .._kube import objects
from .._kube.components import Component, qualified_name
from .._kube.daemonsets import NAME_LABEL, pod_labels
from .._kube.placement import pod_spec_of, required_terms
from .affinity import identity

STACK = objects.Part(
    "nvidia_gpu_stack",
    (
        objects.NAMESPACE,
        objects.RUNTIME_CLASS,
        objects.RESOURCE_QUOTA,
        objects.CONFIG_MAP,
        objects.SERVICE,
        objects.DAEMONSET,
    ),
)

_NO_POOL = ""


_BASE_NAMES = {
    Component.DEVICE_PLUGIN: "gpuready-nvidia-device-plugin",
    Component.DCGM_EXPORTER: "gpuready-dcgm-exporter",
    Component.GPU_FEATURE_DISCOVERY: "gpuready-gpu-feature-discovery",
}

TermsByPool = Mapping[str, list[Json]]


@dataclass(frozen=True)
class Variant:
    """One of our plain DaemonSets.

    A DaemonSet has one pod template for all of its nodes, so a mixed cluster has several of each component.
    """

    component: Component
    names_runtime_class: bool
    replicas: int = 1  # time slices of each GPU
    mig: bool = False  # the cloud has divided the GPUs

    @classmethod
    def named(cls, name: str) -> Variant | None:
        for component, base in _BASE_NAMES.items():
            if found := re.fullmatch(f"{base}(-runtimeclass)?(?:-x([1-9][0-9]*))?(-mig)?", name):
                return cls(component, bool(found[1]), int(found[2] or 1), bool(found[3]))
        return None

    @property
    def app(self) -> str:
        return _BASE_NAMES[self.component]

    @property
    def name(self) -> str:
        traits = {"runtimeclass": self.names_runtime_class, f"x{self.replicas}": self.replicas > 1, "mig": self.mig}
        return "-".join([self.app, *(trait for trait, has in traits.items() if has)])

    @property
    def labels(self) -> dict[str, str]:
        return pod_labels(self.name, self.app)


@dataclass(frozen=True)
class Installed:
    """A live DaemonSet of ours, with the terms of each pool that it serves."""

    variant: Variant
    live: Json
    terms: TermsByPool  # those that someone added by hand are under no pool's name


def find_installed(daemonsets: Iterable[Json], namespace: str) -> dict[Variant, Installed]:
    """Our live DaemonSets.

    One in another namespace counts, so that a move keeps its pools. One in the wanted namespace wins.
    """
    ours = sorted(filter(STACK.owns, daemonsets), key=lambda each: each["metadata"]["namespace"] == namespace)
    return {
        variant: Installed(variant, each, _terms_by_pool(each))
        for each in ours
        if (variant := Variant.named(each["metadata"]["name"]))
    }


def pools_annotation(terms: TermsByPool) -> dict[str, str]:
    record = {pool: [_digest(term) for term in own] for pool, own in terms.items() if pool != _NO_POOL}
    return {POOLS_ANNOTATION: json.dumps(record, sort_keys=True, separators=(",", ":"))}


def with_claims_settled(terms: TermsByPool, claimed: Iterable[Json]) -> dict[str, list[Json]]:
    """The terms, less those of no pool that a listed pool now claims by selecting the same."""
    known = set(map(identity, claimed))
    return {**terms, _NO_POOL: [term for term in terms.get(_NO_POOL, ()) if identity(term) not in known]}


def _terms_by_pool(daemonset: Json) -> TermsByPool:
    live = {_digest(term): term for term in required_terms(pod_spec_of(daemonset)) or ()}
    record = _read_record(daemonset)
    recorded = {digest for digests in record.values() for digest in digests}
    return {
        **{pool: [live[digest] for digest in digests if digest in live] for pool, digests in record.items()},
        _NO_POOL: [term for digest, term in live.items() if digest not in recorded],
    }


def _read_record(daemonset: Json) -> dict[str, list[str]]:
    try:
        record = json.loads((daemonset["metadata"].get("annotations") or {}).get(POOLS_ANNOTATION, "{}"))
    except ValueError:
        record = None
    if not isinstance(record, dict) or not all(isinstance(digests, list) for digests in record.values()):
        raise MarkerError(
            f"The annotation {POOLS_ANNOTATION} of DaemonSet {qualified_name(daemonset)} is damaged.",
            "Remove it; the DaemonSet then keeps the nodes that it selects.",
        )
    return {pool: list(map(str, digests)) for pool, digests in record.items()}


def _digest(term: Json) -> str:
    return hashlib.sha256(identity(term).encode()).hexdigest()[:10]


def is_gate(live: Json) -> bool:
    """Whether an object is the DaemonSet of a pool's gate."""
    return bool(dig(live, "spec", "selector", "matchLabels", NAME_LABEL) == GATE_NAME)
