"""Creates, changes and deletes node pools."""

from __future__ import annotations

from functools import partial

from ..._cloud_api.pools import require_no_growth
from ..._core.errors import RefusedError
from ..._core.inputs import Json
from ..._core.operations import ALL_SENT, Operation, until
from ..._core.versions import is_within
from ..._model.pool import Pool
from ..._pools.provider import health_error
from . import bodies
from .cluster import GkeCluster, raw_of
from .operations import await_gke, creation, deletion, health_issue_in, send
from .placement import Placement
from .reader import BUSY, read_sizes
from .updates import Update, updates


class Writer:
    def __init__(self, cluster: GkeCluster, placement: Placement) -> None:
        self._cluster = cluster
        self._google = cluster.google
        self._placement = placement

    def create(self, target: Pool) -> Operation:
        yield from self._placement.ensure(target)
        body = bodies.for_creation(self._body(target, self._placement.name_for(target)), raw_of(target))
        url, what = self._cluster.url("/nodePools", "v1beta1"), self._title(target)
        write = creation(self._google, url, what, {"nodePool": body})
        operation = yield from send(self._google, f"started to create {what}", write)
        yield ALL_SENT
        failed = f"Cannot create {what} in {self._cluster.title}"
        yield from await_gke(self._google, operation, failed)
        yield from until(partial(self._busy, target))
        if (ended := self._read(target))["status"] != "RUNNING":
            raise health_error(failed, health_issue_in(ended.get("conditions", [])))

    def update(self, live: Pool, target: Pool, changed: frozenset[str]) -> Operation:
        calls = updates(self._body(live), self._body(target), raw_of(live).sizes, resizes="count" in changed)
        for call in calls:
            what = f"the {call.subject} of {self._title(live)}"
            operation = yield from send(
                self._google, f"started to change {what}", partial(self._send, live, call, what)
            )
            if call is calls[-1]:
                yield ALL_SENT
            yield from await_gke(self._google, operation, f"Cannot change {what} in {self._cluster.title}")

    def delete(self, live: Pool) -> Operation:
        what = self._title(live)
        write = deletion(self._google, self._url(live), what)
        operation = yield from send(self._google, f"started to delete {what}", write)
        yield ALL_SENT
        yield from await_gke(self._google, operation, f"Cannot delete {what} in {self._cluster.title}")

    def _send(self, pool: Pool, call: Update, what: str) -> Json:
        """Sends one update.

        It reads first, so that a write that meets a stale etag or a busy cluster is made anew when it is repeated.
        """
        live = self._read(pool)
        request = call.request(live) | ({} if call.verb or "etag" not in live else {"etag": live["etag"]})
        if "nodeCount" in request:
            self._require_no_zone_grew(pool, live, request["nodeCount"])
        try:
            return self._google.call(
                "POST" if call.verb else "PUT", self._url(pool) + call.verb, f"change {what}", request
            )
        except RefusedError as error:
            if "accelerators" not in request:
                raise
            next_step = (
                "Its nodes keep their GPU settings. If GKE cannot make that change, the pool needs replacing: "
                "add one with another name and the new settings, move the jobs there, and only then set "
                "this one's state to absent."
            )
            raise RefusedError(error.problem, next_step, **error.details) from error

    def _require_no_zone_grew(self, planned: Pool, now: Json, per_zone: int) -> None:
        sizes, _ = read_sizes(now, self._cluster)
        title, total = self._title(planned), sum(sizes.values())
        for zone, size in raw_of(planned).sizes.items():
            require_no_growth(title, planned=size, now=sizes.get(zone, 0), wanted=per_zone, total=total)

    def _body(self, pool: Pool, policy: str | None = None) -> Json:
        on_channel = self._cluster.channel != "UNSPECIFIED"
        body = bodies.node_pool(pool, self._cluster.name, on_channel=on_channel, policy=policy)
        newest = self._cluster.body.get("currentMasterVersion", "")
        # GKE takes 1.35 for the newest patch that it has, which may be ahead of the control plane.
        return body | {"version": newest} if body.get("version") and is_within(newest, body["version"]) else body

    def _busy(self, pool: Pool) -> str | None:
        status = self._read(pool)["status"]
        return f"it is {BUSY[status]}" if status in BUSY else None

    def _read(self, pool: Pool) -> Json:
        return self._google.call("GET", self._url(pool), f"read {self._title(pool)}")

    def _url(self, pool: Pool) -> str:
        return self._cluster.url(f"/nodePools/{pool.provider_names[0]}")

    def _title(self, pool: Pool) -> str:
        return f"node pool '{pool.provider_names[0]}'"
