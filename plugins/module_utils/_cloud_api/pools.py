"""What the clouds' pool adapters share: a base class, a planned pool, and guards against changes since the plan."""

from __future__ import annotations

from typing import Generic, Protocol, TypeVar

from .._core.errors import GpuReadyError, StalePlanError
from .._core.inputs import Json
from .._core.operations import Operation
from .._core.preflight import Preflight
from .._model.market import Marketplace
from .._model.pool import Fields, HealthIssue, Pool, Status
from .._plan.model import Change
from .._pools.provider import Leftover, Wanted, Write


class CloudCluster(Protocol):
    title: str

    def kubeconfig(self) -> Json: ...


class PoolWriter(Protocol):
    """The writing half of the provider protocol."""

    def create(self, target: Pool) -> Operation: ...

    def update(self, live: Pool, target: Pool, changed: frozenset[str]) -> Operation: ...

    def delete(self, live: Pool) -> Operation: ...


ClusterT = TypeVar("ClusterT", bound=CloudCluster)


class CloudPools(Generic[ClusterT]):
    """The base of a cloud's adapter. A subclass adds `rules`, `list_pools` and `predict`."""

    def __init__(self, cluster: ClusterT, writer: PoolWriter) -> None:
        self._cluster = cluster
        self._writer = writer

    @property
    def cluster(self) -> ClusterT:
        return self._cluster

    @property
    def cluster_title(self) -> str:
        return self._cluster.title

    @property
    def prerequisites(self) -> list[str]:
        return []

    @property
    def market(self) -> Marketplace:
        return Marketplace()

    def early_fault(self, target: Pool) -> HealthIssue | None:
        return None

    def check(self, writes: list[Write], pools: list[Pool], preflight: Preflight) -> None:
        return

    def create(self, target: Pool) -> Operation:
        return self._writer.create(target)

    def update(self, live: Pool, target: Pool, changed: frozenset[str]) -> Operation:
        return self._writer.update(live, target, changed)

    def delete(self, live: Pool) -> Operation:
        return self._writer.delete(live)

    def leftovers(self, pools: list[Pool]) -> list[Leftover]:
        """What no pool uses any more: by default nothing, as all that a pool needs is made and removed with it."""
        return []

    def companions(self, name: str, live: Pool | None, target: Pool | None, changed: frozenset[str]) -> list[Change]:
        return []

    def prerequisite_changes(self) -> list[Change]:
        return []

    def found_later(self, target: Pool) -> list[str]:
        return []

    def cluster_access(self) -> Json:
        return {"kubeconfig": self._cluster.kubeconfig()}


def planned_pool(wanted: Wanted, provider: str, provider_name: str, raw: object = None) -> Pool:
    """A pool that is yet to be created. The adapter adds its fields, and what follows from them."""
    return Pool(
        name=wanted.spec.name,
        provider=provider,
        provider_names=(provider_name,),
        status=Status.PLANNED,
        fields=Fields(),
        provider_selector={},
        ours=True,
        generation=wanted.generation,
        raw=raw,
    )


def require_no_growth(title: str, *, planned: int, now: int, wanted: int, total: int | None = None) -> None:
    """Refuses to shrink a pool to `wanted` if it has grown from the `planned` size. Call it before each resize.

    Nobody has looked for jobs on the nodes that were added since. If the sizes are one zone's, `total` is the pool's.
    """
    if now > max(planned, wanted):
        raise StalePlanError(f"The {title} grew to {total or now} nodes since the plan was made.", "Run again.")


def deleted_meanwhile(title: str) -> GpuReadyError:
    return GpuReadyError(f"Someone deleted {title} while it was being changed.", "Run again.")


def created_meanwhile(title: str) -> GpuReadyError:
    return GpuReadyError(f"Someone else has just made {title}.", "Run again.")
