"""The placement policies that the collection makes for compact pools."""

from __future__ import annotations

import hashlib
from functools import cached_property, partial

from ..._core.inputs import Json
from ..._core.nested import dig
from ..._core.operations import Operation, until
from ..._model.pool import Fields, Pool, Status
from ..._plan.model import Change
from ..._plan.writes import created, deleted
from ..._pools.provider import Leftover
from .cluster import GkeCluster, raw_of
from .operations import await_compute, creation, delete_compute_resource, send

_KIND = "placement policy"


class Placement:
    def __init__(self, cluster: GkeCluster) -> None:
        self._cluster = cluster
        self._google = cluster.google
        self._folder = f"regions/{cluster.google.region}/resourcePolicies"
        self._marker = f"{cluster.marker} pool="

    @cached_property
    def policies(self) -> dict[str, Json]:
        # Only the beta shows maxDistance.
        return self._google.by_name(self._google.compute(self._folder, "beta"), "list the placement policies")

    def forget(self) -> None:
        vars(self).pop("policies", None)

    def fields_of(self, pool: Json) -> Fields:
        name = dig(pool, "placementPolicy", "policyName")
        policy = self.policies.get(name, {}) if name else {}
        is_ours = policy.get("description", "").startswith(self._marker)
        return Fields(compact_placement=dig(pool, "placementPolicy", "type") == "COMPACT") | {
            "gke.placement_policy": None if is_ours else name,
            "gke.max_distance": dig(policy, "groupPlacementPolicy", "maxDistance") if is_ours else None,
        }

    def name_for(self, pool: Pool) -> str | None:
        """The name of the pool's placement policy, if any.

        One of ours cannot be changed, so its name stands for its settings.
        """
        if pool.fields.get("gke.placement_policy") or not pool.fields.compact_placement:
            return pool.fields.get("gke.placement_policy")
        name = f"{self._cluster.name}-{pool.provider_names[0]}"
        settings = f"{self._cluster.id} {pool.provider_names[0]} {pool.fields.get('gke.max_distance')}"
        return f"{name[:54]}-{hashlib.sha256(settings.encode()).hexdigest()[:8]}"

    def _missing_for(self, pool: Pool) -> str | None:
        name = self.name_for(pool)
        return None if not name or pool.fields.get("gke.placement_policy") or name in self.policies else name

    def changes(self, pool: Pool) -> list[Change]:
        """What `ensure` would write."""
        name, settings = self._missing_for(pool), {"max_distance": pool.fields.get("gke.max_distance")}
        return [created(_KIND, name, settings, says=_KIND, part_of=f"pool {pool.name}")] if name else []

    def ensure(self, pool: Pool) -> Operation:
        if not (name := self._missing_for(pool)):
            return
        distance = pool.fields.get("gke.max_distance")
        body = {
            "name": name,
            "description": self._marker + pool.name,
            "groupPlacementPolicy": {"collocation": "COLLOCATED", **({"maxDistance": distance} if distance else {})},
        }
        google, path, what = self._google, f"{self._folder}/{name}", _title(name)
        url = google.compute(self._folder, "beta" if distance else "v1")
        operation = yield from send(google, f"created {what}", creation(google, url, what, body))
        yield from await_compute(google, operation, path, f"Cannot create {what}")
        yield from until(lambda: None if google.find(google.compute(path), f"read {what}") else f"waiting for {what}")

    def leftovers(self, pools: list[Pool]) -> list[Leftover]:
        used = {
            self.name_for(pool)
            if pool.status is Status.PLANNED
            else dig(raw_of(pool).body, "placementPolicy", "policyName")
            for pool in pools
        }
        return [
            Leftover(
                policy["description"].removeprefix(self._marker),
                _title(name),
                partial(self._remove, name),
                deleted(_KIND, name),
            )
            for name, policy in self.policies.items()
            if policy.get("description", "").startswith(self._marker) and name not in used
        ]

    def _remove(self, name: str) -> Operation:
        yield from delete_compute_resource(self._google, f"{self._folder}/{name}", _title(name))
        self.forget()


def _title(name: str) -> str:
    return f"the {_KIND} {name}"
