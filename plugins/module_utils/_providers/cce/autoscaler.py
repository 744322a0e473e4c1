"""The add-on without which no pool autoscales. It is installed when asked for, and then left at its version."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from ..._clusters.plan import ClusterPlan, ClusterStep, setting
from ..._core.errors import some
from ..._core.inputs import Json
from ..._core.preflight import Preflight
from ..._model.pool import Pool
from ..._plan.writes import created
from .adapter import CcePools
from .addon_writer import AddonWriter
from .addons import AUTOSCALER, Addon

# For a template that offers none. These are the figures of CCE's manual.
_FLAVOR = {
    "replicas": 1,
    "resources": [
        {
            "name": AUTOSCALER,
            "requestsCpu": "1000m",
            "limitsCpu": "1000m",
            "requestsMem": "1000Mi",
            "limitsMem": "1000Mi",
        }
    ],
}


@dataclass(frozen=True)
class Autoscaler:
    writer: AddonWriter
    pools: CcePools

    @property
    def _live(self) -> Addon | None:
        return self.pools.addons.installed.get(AUTOSCALER)

    def steps(self, wanted: bool | None, where: str) -> list[ClusterStep]:
        addon = self._live
        if wanted and addon:
            self.writer.require_staying(addon)
            return self.writer.unchanged(addon)
        if wanted:
            return [self._installation(where)]
        if wanted is False and addon:
            if addon.ours:
                return [self.writer.removal(addon)]
            self.writer.run.warn(
                f"autoscaler is false, but {self.writer.title} stays: the collection did not install it."
            )
        return []

    def check(self, preflight: Preflight) -> None:
        with preflight.checking(f"whether the add-on {AUTOSCALER} has a node to run on"):
            if self._live is None and not self.writer.cluster.nodes():
                preflight.doubt(
                    f"{self.pools.cluster_title} has no node yet, and the add-on {AUTOSCALER} needs one to run on.",
                    "Keep a pool with at least one node that has no taint.",
                )

    def removal(self, staying: list[Pool]) -> ClusterPlan:
        addon = self._live
        if not (addon and addon.ours):
            return ClusterPlan()
        if users := [f"pool '{pool.name}'" for pool in staying if pool.fields.autoscaling or pool.unsized]:
            return ClusterPlan(kept=[f"the add-on {AUTOSCALER}: it serves {some(users)}"])
        return ClusterPlan(steps=[self.writer.removal(addon)])

    def _installation(self, where: str) -> ClusterStep:
        template = self.pools.addons.template(AUTOSCALER, "latest", where)
        shrinkable = [
            f"pool '{pool.name}'"
            for pool in self.pools.list_pools()
            if pool.unsized or (pool.fields.autoscaling and pool.fields.count > pool.fields.autoscaling.min)
        ]
        return ClusterStep(
            description=f"install the add-on {AUTOSCALER} {template['version']}",
            operation=partial(self.writer.write, None, template, partial(self._values, template)),
            writes=(created("add-on", AUTOSCALER, says=f"version {template['version']}"),),
            changes=(setting("autoscaler", None, True),),
            danger=f"may remove the little used nodes of {some(shrinkable)}" if shrinkable else "",
        )

    def _values(self, template: Json, values: Json) -> Json:
        """It gets the flavor with the fewest pods, as each needs a node. By default it would never shrink a pool."""
        cluster, parameters = self.writer.cluster, (template.get("input") or {}).get("parameters") or {}
        flavors = [flavor for name, flavor in parameters.items() if name.startswith("flavor")]
        custom = {"cluster_id": cluster.id, "tenant_id": cluster.session.project_id, "scaleDownEnabled": True}
        return values | {
            "flavor": min(flavors, key=lambda flavor: int(flavor.get("replicas") or 1), default=_FLAVOR),
            "custom": values["custom"] | custom,
        }
