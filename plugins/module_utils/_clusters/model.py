"""A managed cluster in the same words on every provider, and the record by which a provider is known."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from .._core.inputs import Json
from .._core.run import Run
from .._kube.route import ProviderIds
from .._model.market import Marketplace
from .._pools.provider import Provider
from .._pools.rules import Rules


class ClusterStatus(StrEnum):
    CREATING = "creating"
    UPDATING = "updating"
    DELETING = "deleting"
    ACTIVE = "active"
    FAILED = "failed"


@dataclass(frozen=True, kw_only=True)
class Cluster:
    name: str
    id: str  # the same however the cluster was named, and different for any other cluster
    status: ClusterStatus
    version: str
    endpoint: str
    ours: bool  # created by the collection
    details: Json = field(default_factory=dict)  # the provider's own facts; never a secret
    account: str = ""  # the account, project or subscription, where the provider tells it
    region: str = ""
    provider_ids: ProviderIds | None = None
    access_identity: Json = field(default_factory=dict)  # of a cluster that is known only by its Kubernetes API

    @property
    def is_reachable(self) -> bool:
        """Whether its Kubernetes API should answer."""
        return bool(self.endpoint) and self.status not in (ClusterStatus.CREATING, ClusterStatus.DELETING)

    def result(self) -> Json:
        shown = ("name", "id", "version", "endpoint", "ours", "details")
        return {name: getattr(self, name) for name in shown} | {"status": str(self.status)}


class ClusterReader(Protocol):
    def describe(self) -> Cluster:
        """Read the cluster afresh. A missing one raises NotFoundError."""

    def kubeconfig(self) -> Json:
        """A kubeconfig that renews its own access, for us, kubernetes.core and Helm alike. It may hold secrets."""


@dataclass(frozen=True, kw_only=True)
class ProviderEntry:
    """All that the modules need of one provider. The factories take a module's options, and may import libraries."""

    rules: Rules
    access_options: Json  # how it logs in, as an argument spec
    cluster: Callable[[Json, Run], ClusterReader]
    pools: Callable[[Json, Run], Provider]
    market: Callable[[Json, Run], Marketplace] | None = None  # of the options' region, with no cluster
    # How the cloud's own tool makes a kubeconfig, with keys of the cluster's identity and details in braces.
    kubeconfig_command: str = ""
