"""Creates, changes and deletes the cluster itself, and follows each change to its end."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..._core.errors import ClusterFailedError, ForbiddenError, NotFoundError, sentence
from ..._core.inputs import Json
from ..._core.operations import ALL_SENT, Operation, until, when_free
from ..._core.run import Run
from .cluster import EksCluster
from .health import health_issue_of, health_of
from .iam import once_usable
from .leaks import clear_interfaces


class ControlPlane:
    def __init__(self, cluster: EksCluster, run: Run) -> None:
        self._cluster = cluster
        self._run = run

    def create(self, request: Json) -> Operation:
        token = str(uuid.uuid4())

        def start() -> None:
            with self._run.writing("started creating the cluster"):
                self._eks("create_cluster", "create", clientRequestToken=token, **request)

        def pending() -> str | None:
            cluster = self._cluster.refresh()
            if cluster["status"] == "FAILED":
                raise ClusterFailedError(
                    f"Creating {self._cluster.title} failed: {sentence(health_of(cluster).text)}",
                    "Mend that, delete the cluster with the playbook gpuready.k8s.teardown, and run again.",
                )
            return "creating" if cluster["status"] in ("CREATING", "PENDING") else None

        yield from once_usable(start, self._run)
        yield ALL_SENT
        yield from until(pending)

    def update_addon(self, name: str, version: str) -> Operation:
        # PRESERVE keeps what users have edited, such as CoreDNS's Corefile.
        request = {"clusterName": self._cluster.name, "addonVersion": version, "resolveConflicts": "PRESERVE"}
        return self.update("update_addon", f"started updating the add-on {name}", lambda: request, addonName=name)

    def update(self, operation: str, done: str, make_request: Callable[[], Json], **part: Any) -> Operation:
        """`part` names the add-on, where the update is not of the cluster itself."""
        title = "".join(f"the add-on {name} of " for name in part.values()) + self._cluster.title

        def start() -> Json:
            # Made anew for each try, as the cluster is busy with someone else's change.
            request, token = make_request(), str(uuid.uuid4())
            with self._run.writing(done):
                target = part or {"name": self._cluster.name}
                reply = self._cluster.aws.call(
                    "eks", operation, f"update {title}", clientRequestToken=token, **target, **request
                )
            started: Json = reply["update"]
            return started

        update = yield from when_free(start)

        # The cluster's own status lags, and is ACTIVE again after a failed update too.
        def pending() -> str | None:
            if update["status"] == "InProgress":
                update.update(
                    self._eks("describe_update", "follow the update of", updateId=update["id"], **part)["update"]
                )
            if update["status"] in ("Failed", "Cancelled"):
                causes = sentence(health_issue_of(update.get("errors") or []).text)
                raise ClusterFailedError(
                    f"The update of {title} ended as {update['status']}: {causes}",
                    "Mend that, and run again.",
                )
            return None if update["status"] == "Successful" else "updating"

        yield ALL_SENT
        yield from until(pending)

    def tag(self, tags: dict[str, str]) -> Operation:
        action = f"tag {self._cluster.title}"
        with self._run.writing("tagged the cluster"):
            self._cluster.aws.call("eks", "tag_resource", action, resourceArn=self._cluster.arn, tags=tags)
        yield ALL_SENT

    def delete(self) -> Operation:
        def start() -> None:
            with self._run.writing("started deleting the cluster"), suppress(NotFoundError):
                self._eks("delete_cluster", "delete")

        def pending() -> str | None:
            try:
                self._cluster.refresh()
            except NotFoundError:
                return None
            return "deleting"

        if group := self._cluster.network.get("clusterSecurityGroupId"):
            # EKS cannot delete its security group while a leaked interface holds that, and leaves it behind.
            try:
                clear_interfaces(self._cluster, self._run, "group-id", group)
            except ForbiddenError as error:
                self._run.warn(f"Could not clear leaked interfaces, so EKS may leave {group} behind: {error.problem}")
        yield from when_free(start)
        yield ALL_SENT
        yield from until(pending)

    def _eks(self, operation: str, verb: str, **request: Any) -> Json:
        action = f"{verb} {self._cluster.title}"
        return self._cluster.aws.call("eks", operation, action, name=self._cluster.name, **request)
