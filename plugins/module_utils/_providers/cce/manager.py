"""The cluster's part of gpu_cluster. CCE clusters are neither made nor deleted, so that is two add-ons."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from ..._clusters.model import Cluster
from ..._clusters.plan import ClusterPlan, ClusterStep, Removal, setting
from ..._clusters.request import ClusterRequest
from ..._core import inputs
from ..._core.errors import some
from ..._core.inputs import Json, refuse
from ..._core.preflight import Preflight
from ..._core.run import Run
from ..._model.pool import Fields, Pool
from ..._plan.model import Flag, FlagKind
from ..._plan.writes import created, updated
from ..._tolerations.preview import OF_COMING_DAEMONSETS
from .adapter import CcePools
from .addon_writer import AddonWriter
from .addons import AUTOSCALER, DRIVER_URL, EXAMPLE_DRIVER, GPU_ADDON, Addon, parse_driver_url
from .autoscaler import Autoscaler
from .cluster import CceCluster
from .network import check_route_out

_PARSERS: dict[str, Callable[[object, str], object]] = {
    "gpu_addon": inputs.boolean,
    "gpu_addon_version": lambda raw, where: inputs.text(raw, where).lower().removeprefix("v"),
    "gpu_driver_url": parse_driver_url,
    "autoscaler": inputs.boolean,
}


class CceManager:
    can_create = False

    def __init__(self, cluster: CceCluster, run: Run) -> None:
        self._cluster = cluster
        self._run = run
        self._pools = CcePools(cluster, run, preflight=True)
        self._addons = self._pools.addons
        self._gpu_addon = AddonWriter(GPU_ADDON, cluster, self._addons, run)
        self._autoscaler = Autoscaler(AddonWriter(AUTOSCALER, cluster, self._addons, run), self._pools)

    def describe(self) -> Cluster:
        return self._cluster.describe()

    def kubeconfig(self) -> Json:
        return self._cluster.kubeconfig()

    def plan(self, request: ClusterRequest, live: Cluster | None) -> ClusterPlan:
        options = _options(request)
        addon = self._addons.installed.get(GPU_ADDON)
        # A signed address holds its credential in the query.
        for url in (options.get("gpu_driver_url"), addon and addon.custom.get(DRIVER_URL)):
            self._run.keep_secret(urlsplit(str(url)).query)
        if options.get("gpu_addon") is False:
            steps = self._turned_off(addon)
        elif addon:
            steps = self._kept_in_step(request, options, addon)
        else:
            steps = (
                [self._installation(request, options)] if options.get("gpu_addon") or self._gpu_pools(request) else []
            )
        scaling = self._autoscaler.steps(options.get("autoscaler"), request.where("autoscaler"))
        return ClusterPlan(steps=[*steps, *scaling], details={"gpu_addon_changes": bool(steps)})

    def check(self, request: ClusterRequest, live: Cluster | None, plan: ClusterPlan, preflight: Preflight) -> None:
        options, addon = _options(request), self._addons.installed.get(GPU_ADDON)
        if error := self._cluster.unfit_for_writes(self._cluster.description["status"]["phase"]):
            preflight.refuse(error)
        url = options.get("gpu_driver_url")
        if url and options.get("gpu_addon") is not False and not (addon and addon.custom.get(DRIVER_URL) == url):
            private = [name for name, fields in self._gpu_pools(request).items() if not fields.get("cce.public_ip")]
            check_route_out(self._cluster, [f"pool '{name}'" for name in private], url, preflight)
        if options.get("autoscaler"):
            self._autoscaler.check(preflight)

    def plan_removal(self, request: ClusterRequest, removal: Removal) -> ClusterPlan:
        self._pools.list_pools()
        kept = self._pools.kept_keys(list(removal.foreign_pools))
        if removal.live is None:
            return ClusterPlan(kept=kept)
        gpus, scaling = (of(list(removal.foreign_pools)) for of in (self._gpu_addon_removal, self._autoscaler.removal))
        return ClusterPlan(steps=[*gpus.steps, *scaling.steps], kept=[*kept, *gpus.kept, *scaling.kept])

    def _gpu_addon_removal(self, staying: list[Pool]) -> ClusterPlan:
        addon = self._addons.installed.get(GPU_ADDON)
        if addon is None:
            return ClusterPlan()
        users = self._pools.gpu_users(staying) if addon.ours else []
        if addon.ours and not users:
            return ClusterPlan(steps=[self._gpu_addon.removal(addon)])
        reason = f"it serves {some(users)}" if users else "the collection did not install it"
        return ClusterPlan(kept=[f"the add-on {GPU_ADDON}: {reason}"])

    def _gpu_pools(self, request: ClusterRequest) -> dict[str, Fields]:
        """The stated pools that have GPUs. What one does not state is the live pool's, or comes from the defaults."""
        live = {pool.name: pool.fields for pool in self._pools.list_pools()}
        pools = {spec.name: live.get(spec.name, request.pool_defaults) | spec.fields for spec in request.pools}
        return {name: each for name, each in pools.items() if self._has_gpus(each)}

    def _has_gpus(self, fields: Fields) -> bool:
        return (
            any(map(self._pools.catalog.gpu_of, fields.instance_types)) if fields.instance_types else bool(fields.gpu)
        )

    def _installation(self, request: ClusterRequest, options: Json) -> ClusterStep:
        template = self._addons.template(
            GPU_ADDON, options.get("gpu_addon_version", "latest"), request.where("gpu_addon_version")
        )
        if "gpu_driver_url" not in options:
            raise refuse(
                request.where("gpu_driver_url"),
                f"is missing, and the add-on {GPU_ADDON} has no driver of its own",
                f"Give one (cce_gpu_driver_url in an inventory), such as {EXAMPLE_DRIVER}, or turn the add-on off.",
            )
        url = options["gpu_driver_url"]
        addon = created("add-on", GPU_ADDON, says=f"version {template['version']}")
        return ClusterStep(
            description=f"install the add-on {GPU_ADDON} {template['version']}",
            operation=partial(self._gpu_addon.write, None, template, partial(_with_driver, url)),
            writes=(addon, replace(OF_COMING_DAEMONSETS, part_of=addon.subject, says="tolerations for GPU pools")),
            changes=(setting("gpu_addon_version", None, template["version"]), setting("gpu_driver_url", None, url)),
            danger=self._on_gpu_nodes("installs a driver and a device plugin on the running GPU nodes of"),
        )

    def _kept_in_step(self, request: ClusterRequest, options: Json, addon: Addon) -> list[ClusterStep]:
        self._gpu_addon.require_staying(addon)
        version, where = options.get("gpu_addon_version", addon.version), request.where("gpu_addon_version")
        if version != addon.version:
            version = self._addons.template(GPU_ADDON, version, where)["version"]
        live_url = addon.custom.get(DRIVER_URL)
        url = options.get("gpu_driver_url", live_url)
        settings = (setting("gpu_addon_version", addon.version, version), setting("gpu_driver_url", live_url, url))
        if changes := tuple(change for change in settings if change.before != change.after):
            template = self._addons.template(GPU_ADDON, version, where) if version != addon.version else {}
            harm = "restarts the device plugin, and may change the driver at the next reboot, on the nodes of"
            words = [f"version {addon.version} -> {version}"] * (version != addon.version) + ["another driver"] * (
                url != live_url
            )
            step = ClusterStep(
                description=f"update the add-on {GPU_ADDON}",
                operation=partial(
                    self._gpu_addon.write, addon, template, partial(_with_driver, url if url != live_url else None)
                ),
                changes=changes,
                writes=(updated("add-on", GPU_ADDON, says="; ".join(words)),),
                danger=self._on_gpu_nodes(harm),
            )
            return [step]
        return self._gpu_addon.unchanged(addon)

    def _turned_off(self, addon: Addon | None) -> list[ClusterStep]:
        if addon and addon.ours:
            danger = self._on_gpu_nodes("takes the GPUs away from the nodes of")
            return [
                self._gpu_addon.removal(addon, danger, *([Flag(FlagKind.GPU_GAP, f"it {danger}")] if danger else []))
            ]
        if addon:
            self._run.warn(f"gpu_addon is false, but {self._gpu_addon.title} stays: the collection did not install it.")
        return []

    def _on_gpu_nodes(self, harm: str) -> str:
        users = self._pools.gpu_users([pool for pool in self._pools.list_pools() if pool.fields.count or pool.unsized])
        return f"{harm} {some(users)}" if users else ""


def _options(request: ClusterRequest) -> Json:
    stated = inputs.stated_fields(request.options, f"{request.title}: cce", _PARSERS)
    return {name: _PARSERS[name](value, request.where(name)) for name, value in stated.items()}


def _with_driver(url: str | None, values: Json) -> Json:
    """The GPU add-on's values with another driver. With no address they keep theirs."""
    return values | {"custom": values["custom"] | ({DRIVER_URL: url, "is_driver_from_nvidia": True} if url else {})}
