"""The cluster's part of gpu_cluster. CCE clusters are neither made nor deleted, so that is the GPU add-on."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from ..._clusters.model import Cluster
from ..._clusters.plan import ClusterPlan, ClusterStep, Removal, setting
from ..._clusters.request import ClusterRequest
from ..._core import inputs
from ..._core.errors import ClusterFailedError, ConflictError, GpuReadyError, NotFoundError, sentence, some
from ..._core.inputs import Json, refuse
from ..._core.operations import ALL_SENT, Operation, until, when_free
from ..._core.run import Run
from ..._plan.model import Flag, FlagKind
from ..._plan.writes import created, deleted, updated
from ..._tolerations.preview import OF_COMING_DAEMONSETS
from .adapter import CcePools
from .addons import DRIVER_URL, EXAMPLE_DRIVER, GPU_ADDON, MARKER_VALUE, Addon, parse_driver_url
from .cluster import CceCluster

_PARSERS: dict[str, Callable[[object, str], object]] = {
    "gpu_addon": inputs.boolean,
    "gpu_addon_version": lambda raw, where: inputs.text(raw, where).lower().removeprefix("v"),
    "gpu_driver_url": parse_driver_url,
}
_INSTALLED_CODE = "CCE.03409001"


class CceManager:
    can_create = False

    def __init__(self, cluster: CceCluster, run: Run) -> None:
        self._cluster = cluster
        self._run = run
        self._pools = CcePools(cluster, run, preflight=True)
        self._addons = self._pools.addons
        self._title = f"the add-on {GPU_ADDON} of {cluster.title}"

    def describe(self) -> Cluster:
        return self._cluster.describe()

    def kubeconfig(self) -> Json:
        return self._cluster.kubeconfig()

    def plan(self, request: ClusterRequest, live: Cluster | None) -> ClusterPlan:
        stated = inputs.stated_fields(request.options, f"{request.title}: cce", _PARSERS)
        options = {name: _PARSERS[name](value, request.where(name)) for name, value in stated.items()}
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
                [self._installation(request, options)] if options.get("gpu_addon") or self._has_gpus(request) else []
            )
        return ClusterPlan(steps=steps, details={"gpu_addon_changes": bool(steps)})

    def plan_removal(self, request: ClusterRequest, removal: Removal) -> ClusterPlan:
        self._pools.list_pools()
        kept = self._pools.kept_keys(list(removal.foreign_pools))
        addon = self._addons.installed.get(GPU_ADDON) if removal.live else None
        if addon is None:
            return ClusterPlan(kept=kept)
        users = self._pools.gpu_users(list(removal.foreign_pools)) if addon.ours else []
        if addon.ours and not users:
            return ClusterPlan(steps=[self._removal(addon, danger="")], kept=kept)
        reason = f"it serves {some(users)}" if users else "the collection did not install it"
        return ClusterPlan(kept=[*kept, f"the add-on {GPU_ADDON}: {reason}"])

    def _has_gpus(self, request: ClusterRequest) -> bool:
        """Whether a stated pool has GPUs. One that names no flavor is live, or takes it from the defaults."""
        live = {pool.name: pool.fields.instance_types for pool in self._pools.list_pools()}
        default = request.pool_defaults.instance_types
        flavors = (spec.fields.instance_types or live.get(spec.name) or default for spec in request.pools)
        return any(self._pools.catalog.gpu_of(flavor) for each in flavors for flavor in each)

    def _installation(self, request: ClusterRequest, options: Json) -> ClusterStep:
        template = self._addons.template(options.get("gpu_addon_version", "latest"), request.where("gpu_addon_version"))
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
            operation=partial(self._write, None, template, url),
            writes=(addon, replace(OF_COMING_DAEMONSETS, part_of=addon.subject, says="tolerations for GPU pools")),
            changes=(setting("gpu_addon_version", None, template["version"]), setting("gpu_driver_url", None, url)),
            danger=self._on_gpu_nodes("installs a driver and a device plugin on the running GPU nodes of"),
        )

    def _kept_in_step(self, request: ClusterRequest, options: Json, addon: Addon) -> list[ClusterStep]:
        if addon.status == "deleting":
            raise ConflictError(f"Someone is removing {self._title}.", "Run again when it is gone.")
        version, where = options.get("gpu_addon_version", addon.version), request.where("gpu_addon_version")
        if version != addon.version:
            version = self._addons.template(version, where)["version"]
        live_url = addon.custom.get(DRIVER_URL)
        url = options.get("gpu_driver_url", live_url)
        settings = (setting("gpu_addon_version", addon.version, version), setting("gpu_driver_url", live_url, url))
        if changes := tuple(change for change in settings if change.before != change.after):
            template = self._addons.template(version, where) if version != addon.version else {}
            harm = "restarts the device plugin, and may change the driver at the next reboot, on the nodes of"
            words = [f"version {addon.version} -> {version}"] * (version != addon.version) + ["another driver"] * (
                url != live_url
            )
            step = ClusterStep(
                description=f"update the add-on {GPU_ADDON}",
                operation=partial(self._write, addon, template, url if url != live_url else None),
                changes=changes,
                writes=(updated("add-on", GPU_ADDON, says="; ".join(words)),),
                danger=self._on_gpu_nodes(harm),
            )
            return [step]
        self._require_no_failure(addon)
        waiting = ClusterStep(description=f"wait for the add-on {GPU_ADDON}", operation=partial(until, self._pending))
        return [waiting] if addon.is_busy else []

    def _turned_off(self, addon: Addon | None) -> list[ClusterStep]:
        if addon and addon.ours:
            return [self._removal(addon, self._on_gpu_nodes("takes the GPUs away from the nodes of"))]
        if addon:
            self._run.warn(f"gpu_addon is false, but {self._title} stays: the collection did not install it.")
        return []

    def _removal(self, addon: Addon, danger: str) -> ClusterStep:
        description = f"remove the add-on {GPU_ADDON}"
        change = deleted("add-on", GPU_ADDON).flagged(*([Flag(FlagKind.GPU_GAP, f"it {danger}")] if danger else []))
        return ClusterStep(
            description=description, operation=partial(self._remove, addon), danger=danger, writes=(change,)
        )

    def _on_gpu_nodes(self, harm: str) -> str:
        users = self._pools.gpu_users([pool for pool in self._pools.list_pools() if pool.fields.count])
        return f"{harm} {some(users)}" if users else ""

    def _write(self, addon: Addon | None, template: Json, driver_url: str | None) -> Operation:
        """Installs or updates the add-on. With no template it keeps its version, and with no address its driver."""
        kind, method, path = ("upgrade", "PUT", f"/{addon.uid}") if addon else ("install", "POST", "")

        def start() -> None:
            # The values go whole and CCE has no guard, so they are read anew for each try.
            now = self._existing() if addon else None
            values = now.values if now else {"custom": {MARKER_VALUE: self._cluster.marker}}
            body = {
                "kind": "Addon",
                "apiVersion": "v3",
                "metadata": {"annotations": {f"addon.{kind}/type": kind}},
                "spec": {
                    "clusterID": self._cluster.id,
                    "version": now.version if now and not template else template["version"],
                    "addonTemplateName": GPU_ADDON,
                    "values": _values(template, values, driver_url),
                },
            }
            with self._run.writing(f"started to {kind} the add-on {GPU_ADDON}"):
                try:
                    self._cluster.session.call(method, self._addons.url + path, f"{kind} {self._title}", body)
                except ConflictError as error:
                    # After a lost reply, the second try meets the first.
                    if error.details.get("code") != _INSTALLED_CODE:
                        raise

        yield from when_free(start, self._cluster.obstacle)
        yield ALL_SENT
        yield from until(self._pending)

    def _remove(self, addon: Addon) -> Operation:
        def start() -> None:
            url = f"{self._addons.url}/{addon.uid}"
            with self._run.writing(f"started to remove the add-on {GPU_ADDON}"), suppress(NotFoundError):
                self._cluster.session.call("DELETE", url, f"remove {self._title}", cluster_id=self._cluster.id)

        def pending() -> str | None:
            left = self._addons.read().get(GPU_ADDON)
            if left and left.status.startswith("delete"):
                self._require_no_failure(left)
            return "removing" if left else None

        if addon.status != "deleting":
            yield from when_free(start)
        yield ALL_SENT
        yield from until(pending)

    def _existing(self) -> Addon:
        addon = self._addons.read().get(GPU_ADDON)
        if addon is None:
            raise GpuReadyError(f"Someone removed {self._title} while it was being changed.", "Run again.")
        return addon

    def _pending(self) -> str | None:
        addon = self._existing()
        self._require_no_failure(addon)
        return (addon.status or "starting") if addon.is_busy else None

    def _require_no_failure(self, addon: Addon) -> None:
        if not addon.has_failed:
            return
        if addon.status.startswith("delete"):
            next_step = "Uninstall it in the console, and run again."
        elif addon.status.startswith("install"):
            next_step = "State another version or driver, or uninstall the add-on in the console, and run again."
        else:
            next_step = "State a version and a driver that worked, and run again. Keep it installed: nodes rely on it."
        cause = sentence(addon.message or "it gives no reason")
        raise ClusterFailedError(f"CCE reports {self._title} as {addon.status}: {cause}", next_step)


def _values(template: Json, live: Json, driver_url: str | None) -> Json:
    """The add-on's values for a write.

    What an update leaves out falls back to the template, so the live values are repeated. `basic` holds the image tags,
    which must follow the version.
    """
    defaults = template.get("input") or {}
    driver = {DRIVER_URL: driver_url, "is_driver_from_nvidia": True} if driver_url else {}
    return {
        **live,
        "basic": {**(live.get("basic") or {}), **(defaults.get("basic") or {})},
        "custom": {**((defaults.get("parameters") or {}).get("custom") or {}), **(live.get("custom") or {}), **driver},
    }
