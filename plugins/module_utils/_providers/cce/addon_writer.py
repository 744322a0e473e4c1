"""Installs, updates and removes one add-on, and follows each change to its end."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ..._clusters.plan import ClusterStep
from ..._core.errors import ClusterFailedError, ConflictError, GpuReadyError, NotFoundError, sentence
from ..._core.inputs import Json
from ..._core.operations import ALL_SENT, Operation, until
from ..._core.run import Run
from ..._plan.model import Flag
from ..._plan.writes import deleted
from .addons import GPU_ADDON, MARKER_VALUE, Addon, Addons
from .cluster import CceCluster

_INSTALLED_CODE = "CCE.03409001"


@dataclass(frozen=True)
class AddonWriter:
    name: str
    cluster: CceCluster
    addons: Addons
    run: Run

    @property
    def title(self) -> str:
        return f"the add-on {self.name} of {self.cluster.title}"

    def require_staying(self, addon: Addon) -> None:
        if addon.status == "deleting":
            raise ConflictError(f"Someone is removing {self.title}.", "Run again when it is gone.")

    def unchanged(self, addon: Addon) -> list[ClusterStep]:
        """The steps for an add-on that is as it should be: none, or a wait."""
        self._require_no_failure(addon)
        waiting = ClusterStep(description=f"wait for the add-on {self.name}", operation=partial(until, self._pending))
        return [waiting] if addon.is_busy else []

    def removal(self, addon: Addon, danger: str = "", *flags: Flag) -> ClusterStep:
        return ClusterStep(
            description=f"remove the add-on {self.name}",
            operation=partial(self._remove, addon),
            danger=danger,
            writes=(deleted("add-on", self.name).flagged(*flags),),
        )

    def write(self, addon: Addon | None, template: Json, values_for: Callable[[Json], Json]) -> Operation:
        """Installs or updates it. With no template it keeps its version. `values_for` edits its live values."""
        kind, method, path = ("upgrade", "PUT", f"/{addon.uid}") if addon else ("install", "POST", "")

        def start() -> None:
            # The values go whole and CCE has no guard, so they are read anew for each try.
            now = self._existing() if addon else None
            values = now.values if now else {"custom": {MARKER_VALUE: self.cluster.marker}}
            body = {
                "kind": "Addon",
                "apiVersion": "v3",
                "metadata": {"annotations": {f"addon.{kind}/type": kind}},
                "spec": {
                    "clusterID": self.cluster.id,
                    "version": now.version if now and not template else template["version"],
                    "addonTemplateName": self.name,
                    "values": values_for(_over_the_template(template, values)),
                },
            }
            with self.run.writing(f"started to {kind} the add-on {self.name}"):
                try:
                    self.cluster.session.call(method, self.addons.url + path, f"{kind} {self.title}", body)
                except ConflictError as error:
                    # After a lost reply, the second try meets the first.
                    if error.details.get("code") != _INSTALLED_CODE:
                        raise

        yield from self.cluster.when_free(start)
        yield ALL_SENT
        yield from until(self._pending)

    def _remove(self, addon: Addon) -> Operation:
        def start() -> None:
            url = f"{self.addons.url}/{addon.uid}"
            with self.run.writing(f"started to remove the add-on {self.name}"), suppress(NotFoundError):
                self.cluster.session.call("DELETE", url, f"remove {self.title}", cluster_id=self.cluster.id)

        def pending() -> str | None:
            left = self.addons.read().get(self.name)
            if left and left.status.startswith("delete"):
                self._require_no_failure(left)
            return "removing" if left else None

        if addon.status != "deleting":
            yield from self.cluster.when_free(start)
        yield ALL_SENT
        yield from until(pending)

    def _existing(self) -> Addon:
        addon = self.addons.read().get(self.name)
        if addon is None:
            raise GpuReadyError(f"Someone removed {self.title} while it was being changed.", "Run again.")
        return addon

    def _pending(self) -> str | None:
        addon = self._existing()
        self._require_no_failure(addon)
        return (addon.status or "starting") if addon.is_busy else None

    def _require_no_failure(self, addon: Addon) -> None:
        if not addon.has_failed:
            return
        if addon.status.startswith("delete") or self.name != GPU_ADDON:
            next_step = "Uninstall it in the console, and run again."
        elif addon.status.startswith("install"):
            next_step = "State another version or driver, or uninstall the add-on in the console, and run again."
        else:
            next_step = "State a version and a driver that worked, and run again. Keep it installed: nodes rely on it."
        cause = sentence(addon.message or "it gives no reason")
        raise ClusterFailedError(f"CCE reports {self.title} as {addon.status}: {cause}", next_step)


def _over_the_template(template: Json, live: Json) -> Json:
    """The add-on's values for a write.

    What an update leaves out falls back to the template, so the live values are repeated. `basic` holds the image tags,
    which must follow the version.
    """
    defaults = template.get("input") or {}
    return {
        **live,
        "basic": {**(live.get("basic") or {}), **(defaults.get("basic") or {})},
        "custom": {**((defaults.get("parameters") or {}).get("custom") or {}), **(live.get("custom") or {})},
    }
