"""The CNI, kube-proxy and CoreDNS of a cluster that the collection made, as add-ons that follow its version.

A tag on the cluster says how far that has come, so a run with nothing to do reads no add-on. The cluster is created
with EKS's unmanaged copies, which the add-ons take over: it works also where the identity may not manage add-ons.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ..._clusters.plan import ClusterStep
from ..._clusters.request import ClusterRequest
from ..._core.errors import ClusterFailedError, ConflictError, ForbiddenError, NotFoundError, sentence, some
from ..._core.inputs import Json, refuse
from ..._core.markers import CREATED_FOR_TAG, EKS_ADDONS_TAG
from ..._core.operations import Operation, to_the_end, until
from ..._core.run import Run
from ..._core.versions import version_numbers
from ..._core.waiting import Deadline
from ..._plan.model import Action, Change, Field
from ..._plan.writes import created, updated
from .cluster import EksCluster
from .cluster_options import ClusterOptions
from .control_plane import ControlPlane
from .health import health_of
from .rules import MOST_TAGS

NAMES = ("vpc-cni", "kube-proxy", "coredns")
# The tag's values, beside the version of Kubernetes that the add-ons were last brought to.
_PENDING, _DENIED = "pending", "denied"
_LINE = "add-ons"
# With no node, EKS may show CoreDNS as CREATING for twenty minutes, and the pools come only after it.
_COREDNS_SECONDS = 120
_TAKEOVER = "overwrites any edits to the unmanaged ones, and restarts the CNI and the DNS that running pods use"


def creation_tags(options: ClusterOptions) -> dict[str, str]:
    has_room = len(options.tags or ()) < MOST_TAGS
    return {EKS_ADDONS_TAG: _PENDING} if options.addons is not False and has_room else {}


class Addons:
    def __init__(self, cluster: EksCluster, options: ClusterOptions, plane: ControlPlane, run: Run) -> None:
        self._cluster = cluster
        self._options = options
        self._plane = plane
        self._run = run

    def of_new_cluster(self, version: str) -> Iterator[ClusterStep]:
        if creation_tags(self._options):
            yield self._step(version, [*map(_installation, NAMES)], installs=True)

    def of_live_cluster(self, request: ClusterRequest, version: str) -> Iterator[ClusterStep]:
        cluster, asked = self._cluster, self._options.addons
        tags = cluster.description.get("tags") or {}
        state = tags.get(EKS_ADDONS_TAG)
        if asked and tags.get(CREATED_FOR_TAG) != cluster.name:
            cause = "is set, but the collection did not create the cluster"
            raise refuse(request.where("addons"), cause, "Remove it, and leave the add-ons to the tool that did.")
        if asked is False or (not asked and state in (None, _DENIED)):
            if version != cluster.description["version"]:
                self._warn_of_unmanaged("")
            return
        if state == version:
            return
        # Once installed, an add-on that is missing was removed on purpose, as for another CNI.
        installs = state in (None, _PENDING, _DENIED)
        try:
            writes = [change for name in NAMES if (change := self._planned(name, version, installs))]
        except ForbiddenError as error:
            if asked:
                raise
            self._warn_of_unmanaged(error.problem)
            return
        marked = updated("cluster", cluster.name, Field(f"tags.{EKS_ADDONS_TAG}", state, version))
        # Pods may run on the unmanaged copies as their owner has set them, or on another CNI.
        takes_over = state != _PENDING and any(each.action is Action.CREATE for each in writes)
        yield replace(self._step(version, [*writes, marked], installs), danger=_TAKEOVER if takes_over else "")

    def _step(self, version: str, writes: list[Change], installs: bool) -> ClusterStep:
        return ClusterStep(
            description=f"{'install' if installs else 'update'} the add-ons {some(list(NAMES))}",
            operation=partial(self._bring_to, version, installs),
            writes=tuple(writes),
        )

    def _planned(self, name: str, version: str, installs: bool) -> Change | None:
        if (live := self._find(name)) is None or live["status"] == "DELETING":
            return _installation(name) if installs else None
        if newer := self._newer_default(live, version):
            says = f"{name} {newer}"
            return updated("add-on", name, Field("version", live["addonVersion"], newer), says=says, part_of=_LINE)
        return None

    def _bring_to(self, version: str, installs: bool) -> Operation:
        try:
            existing = (yield from self._install_missing()) if installs else NAMES
            for name in existing:
                if (live := self._find(name)) and (newer := self._newer_default(live, version)):
                    yield from to_the_end(self._plane.update_addon(name, newer))
        except ForbiddenError as error:
            if self._options.addons:
                raise
            self._warn_of_unmanaged(error.problem)
            version = _DENIED
        yield from self._plane.tag({EKS_ADDONS_TAG: version})

    def _install_missing(self) -> Generator[str, None, list[str]]:
        """Waits for all, also those that an earlier run began. It returns the names of those that were there."""
        existing = []
        for name in NAMES:
            while (live := self._find(name)) and live["status"] == "DELETING":
                yield f"waiting for the earlier {name} to go"
            if live:
                existing.append(name)
                continue
            with self._run.writing(f"started installing the add-on {name}"), suppress(ConflictError):
                self._eks("create_addon", "install", name, resolveConflicts="OVERWRITE")
        patience = Deadline(self._run.clock, _COREDNS_SECONDS)
        for name in NAMES:
            yield from until(partial(self._installing, name, patience))
        return existing

    def _installing(self, name: str, patience: Deadline) -> str | None:
        if (live := self._find(name)) is None:
            return f"waiting for EKS to show {name}"
        status, title = live["status"], f"The add-on {name} of {self._cluster.title}"
        codes = {issue.get("code") for issue in live.get("health", {}).get("issues") or ()}
        lacks_only_nodes = codes == {"InsufficientNumberOfReplicas"}
        if status == "ACTIVE" or (lacks_only_nodes and status != "CREATE_FAILED"):
            return None
        if status == "CREATING" and (name != "coredns" or patience.remaining):
            return f"installing {name}"
        cause, target = sentence(health_of(live).text), f"--cluster-name {self._cluster.name} --addon-name {name}"
        if status == "CREATE_FAILED":
            raise ClusterFailedError(
                f"{title} failed to install: {cause}",
                f"Mend that, run 'aws eks delete-addon --preserve {target}', and run again. To go on without "
                "add-ons, set eks.addons (eks_addons in an inventory) to false.",
            )
        self._run.warn(f"{title} is {status}: {cause} Once there are nodes, see: aws eks describe-addon {target}")
        return None

    def _warn_of_unmanaged(self, problem: str) -> None:
        self._run.warn(
            f"{problem} The collection does not keep {some(list(NAMES))} of {self._cluster.title} at its version of "
            "Kubernetes. Update them after each upgrade. On a cluster that it made, eks.addons (eks_addons in an "
            "inventory) does that, given the rights.".strip()
        )

    def _find(self, name: str) -> Json | None:
        try:
            addon: Json = self._eks("describe_addon", "read", name)["addon"]
        except NotFoundError:
            return None
        return addon

    def _newer_default(self, live: Json, version: str) -> str | None:
        """EKS's default for that version of Kubernetes, unless the add-on is already as new."""
        name = live["addonName"]
        listed = self._cluster.aws.pages(
            "eks",
            "describe_addon_versions",
            f"list the versions of the add-on {name}",
            "addons",
            addonName=name,
            kubernetesVersion=version,
        )
        for each in (each for addon in listed for each in addon["addonVersions"]):
            if any(fit.get("defaultVersion") for fit in each["compatibilities"] if fit["clusterVersion"] == version):
                is_newer = version_numbers(each["addonVersion"]) > version_numbers(live["addonVersion"])
                return str(each["addonVersion"]) if is_newer else None
        return None

    def _eks(self, operation: str, verb: str, name: str, **request: Any) -> Json:
        action = f"{verb} the add-on {name} of {self._cluster.title}"
        return self._cluster.aws.call(
            "eks", operation, action, clusterName=self._cluster.name, addonName=name, **request
        )


def _installation(name: str) -> Change:
    return created("add-on", name, says=name, part_of=_LINE)
