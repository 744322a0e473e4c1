"""A pool's nodes, seen through the cluster's API. It connects only when a step needs it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from .._core.errors import GpuReadyError, MissingLibraryError, NotFoundError
from .._core.inputs import Json
from .._core.markers import CordonPurpose
from .._core.operations import Operation
from .._core.run import Run
from .._core.waiting import Deadline
from .._doctor.allowance import Allowance
from .._harm import idle
from .._harm.model import Disruption
from .._kube import drain
from .._kube.client import KubeClient
from .._kube.components import qualified_name
from .._kube.placement import selector_text
from .._model.pool import Pool, Status
from .._model.view import PoolView

_PURPOSE = CordonPurpose.POOL_REPLACEMENT


class PoolNodes:
    def __init__(self, access: Callable[[], Json], run: Run, *, other_route: bool = False) -> None:
        """Take the access to the cluster. With `other_route` it is the user's, and so might lead to another one."""
        self._access = access
        self._other_route = other_route
        self._run = run

    @cached_property
    def _kube(self) -> KubeClient:
        return KubeClient(self._access(), self._run.clock)

    def connect(self) -> KubeClient:
        return self._kube

    def check_access(self) -> None:
        self._kube.get(drain.NODES, limit="1")

    def shares_route_with(self, own_access: Callable[[], Json]) -> bool:
        """Whether the route has the address or the authority of the provider's own. Labels alone prove nothing."""
        if not self._other_route:
            return True
        try:
            own = KubeClient(own_access(), self._run.clock)
        except GpuReadyError:
            return False
        return own.server == self._kube.server or bool(own.trusted_authorities & self._kube.trusted_authorities)

    def nodes_of(self, pool: Pool) -> list[Json]:
        """The pool's nodes. Finding none where it must have some is an error, and no proof that nothing runs."""
        nodes = self.listed(pool)
        # The machines of an unhealthy pool may never have joined, and then only the route is in doubt.
        if (pool.fields.count or pool.unsized) and not nodes and (self._other_route or pool.status is Status.ACTIVE):
            raise NotFoundError("The Kubernetes API shows none of its nodes.", "Check that it is this cluster's.")
        return nodes

    def listed(self, pool: Pool) -> list[Json]:
        return self._kube.items(drain.NODES, labelSelector=selector_text(pool.provider_selector))

    def left_cordoned(self) -> list[Json]:
        """The nodes that an interrupted run left cordoned. Whoever cannot ask could not have cordoned them."""
        try:
            return idle.cordoned_if_reachable(self._kube)
        except (GpuReadyError, MissingLibraryError):
            return []

    def wait_until_usable(self, pool: Pool, deadline: Deadline, allowance: Allowance | None = None) -> Operation:
        from .._doctor.wait import until_ready  # with all of the doctor, which most runs on pools do not need

        # Judged as a pool of fixed size, since an autoscaled one with no nodes would pass.
        view = replace(PoolView.of(pool), autoscaling=None, node_selector=pool.provider_selector)
        return until_ready(self._kube, [view], self._run, deadline, allowance)

    def let_jobs_end(self, pool: Pool, patience: Deadline) -> Operation:
        def cordoned() -> list[str]:
            nodes = self.listed(pool)
            for node in nodes:
                drain.cordon(self._kube, node, _PURPOSE, self._run)
            return list(map(qualified_name, nodes))

        emptying = Disruption(what="", pools={pool.name}, nodes=cordoned)
        yield from takewhile(lambda _: patience.remaining, idle.jobs_ended(self.connect, [emptying]))

    def drain(self, pool: Pool) -> Operation:
        return drain.drain(self._kube, _PURPOSE, self._run, labelSelector=selector_text(pool.provider_selector))

    def uncordon(self, pool: Pool) -> None:
        for node in self.listed(pool):
            drain.uncordon(self._kube, node, _PURPOSE, self._run)
