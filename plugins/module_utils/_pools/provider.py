"""What an adapter gives the shared logic. It translates; planning, consent and waiting are not its business."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from .._core.errors import GpuReadyError
from .._core.inputs import Json
from .._core.operations import Operation
from .._core.preflight import Preflight
from .._model.market import Marketplace
from .._model.pool import Fields, HealthIssue, Pool
from .._model.spec import PoolSpec
from .._plan.model import Change
from .rules import Rules


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """One pool as it should be."""

    spec: PoolSpec
    # The stated fields over those of the live pool, the predecessor, or the user's defaults for new pools.
    fields: Fields
    defaults: Fields = field(default_factory=Fields)
    live: Pool | None = None  # None: the pool is to be created
    predecessor: Pool | None = None  # the pool that the new one replaces
    generation: int = 0
    ignores_stock: bool = False  # the run can wait, so what is sold out now is no ReservationFullError


@dataclass(frozen=True)
class Write:
    """A pool that the plan creates or changes."""

    target: Pool
    live: Pool | None  # None: it is new, or a successor
    changed: frozenset[str]


@dataclass(frozen=True)
class Leftover:
    """Something that the collection made for pools, and that no live pool uses."""

    pool: str | None  # None: it was shared
    description: str
    remove: Callable[[], Operation] = field(compare=False)
    change: Change = field(compare=False)  # its removal, as a plan shows it


class Provider(Protocol):
    @property
    def rules(self) -> Rules: ...

    @property
    def cluster_title(self) -> str:
        """The cluster's name in messages: "EKS cluster 'prod'"."""

    @property
    def prerequisites(self) -> Sequence[str]:
        """What a preflight found missing and assumed that the provider's role would create."""

    @property
    def market(self) -> Marketplace:
        """That of the cluster's region."""

    def list_pools(self) -> list[Pool]:
        """Read every pool afresh. A missing cluster raises NotFoundError, or in a preflight has no pools."""

    def predict(self, wanted: Wanted) -> Pool:
        """Check a pool against the provider's data, and give it as list_pools() will once it is applied.

        It fills in defaults for a new pool, and derived fields. It may read, and never writes.
        """

    def check(self, writes: list[Write], pools: list[Pool], preflight: Preflight) -> None:
        """Find out whether these writes can work, beside the live `pools`. It reads, and only when there is work."""

    def create(self, target: Pool) -> Operation: ...

    def early_fault(self, target: Pool) -> HealthIssue | None:
        """Why a pool that is still being created gets no machines, long before the provider gives up. It only reads."""

    def update(self, live: Pool, target: Pool, changed: frozenset[str]) -> Operation:
        """Write the fields named in `changed`. An autoscaled pool's size is written only if "count" is one."""

    def delete(self, live: Pool) -> Operation: ...

    def leftovers(self, pools: list[Pool]) -> list[Leftover]: ...

    def companions(self, name: str, live: Pool | None, target: Pool | None, changed: frozenset[str]) -> list[Change]:
        """The other objects that writing this pool would write, such as a launch template. It only reads."""

    def prerequisite_changes(self) -> list[Change]:
        """Those of the `prerequisites` that the cluster's own plan does not hold."""

    def found_later(self, target: Pool) -> list[str]:
        """The fields of a new pool whose values only the run will find."""

    def cluster_access(self) -> Json:
        """Options for a KubeClient."""


def health_error(what_failed: str, health_issue: HealthIssue, further_step: str = "") -> GpuReadyError:
    """The error for an unhealthy pool, in the same words on every provider."""
    fault = health_issue.fault
    problem = f"{what_failed}: {fault.cause} ({health_issue.text.rstrip('.')})."
    return fault(problem, f"{fault.advice} {further_step}".strip())
