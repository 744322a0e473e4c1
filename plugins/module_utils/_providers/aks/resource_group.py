"""The cluster's resource group, which is made if it is missing and removed only when it is ours and empty."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from ..._core.errors import ForbiddenError, NotFoundError, some
from ..._core.inputs import Json
from ..._core.markers import CREATED_FOR_TAG
from ..._core.operations import ALL_SENT, Operation, until, when_free
from ..._core.run import Run
from .cluster import AksCluster, is_made_for
from .subscription import RESOURCES_API_VERSION, rights_on


@dataclass(frozen=True)
class ResourceGroup:
    cluster: AksCluster
    run: Run

    @property
    def id(self) -> str:
        return self.cluster.id.partition("/providers/")[0]

    @property
    def title(self) -> str:
        return f"the resource group '{self.cluster.group}'"

    def is_ours(self) -> bool:
        try:
            return bool(self.cluster.has_group and is_made_for(self.cluster.name, self._read() or {}))
        except ForbiddenError as error:
            self.run.warn(f"Could not check whether the collection made {self.title}, so it stays: {error.problem}")
            return False

    def why_it_stays(self) -> str:
        """Deleting a group deletes all that it holds, and Azure lists only what the caller may read."""
        try:
            listed = self.cluster.azure.items(self._path("/resources"), f"list what {self.title} holds")
            # The list can lag behind the cluster's deletion.
            if others := [each["name"] for each in listed if each["id"].lower() != self.cluster.id.lower()]:
                return f"it holds {some(others)}"
            is_whole = rights_on(self.cluster, self.id).see_everything
        except NotFoundError:
            return ""
        except ForbiddenError:
            is_whole = False
        return "" if is_whole else "this identity may not see all that it could hold, which takes */read"

    def create(self, tags: dict[str, str]) -> Operation:
        def write() -> None:
            # A PUT would replace the tags of a group that has been made since the plan.
            if self._read() is None:
                body = {"location": self.cluster.location, "tags": {**tags, CREATED_FOR_TAG: self.cluster.name}}
                with self.run.writing(f"created {self.title}"):
                    self.cluster.azure.call("PUT", self._path(), f"create {self.title}", body)

        yield from when_free(write)

    def delete(self) -> Operation:
        def write() -> None:
            if (group := self._read()) and group["properties"]["provisioningState"] != "Deleting":
                with self.run.writing(f"started deleting {self.title}"), suppress(NotFoundError):
                    self.cluster.azure.call("DELETE", self._path(), f"delete {self.title}")

        if self.why_it_stays():
            return
        yield from when_free(write)
        yield ALL_SENT
        yield from until(lambda: "deleting" if self._read() else None)

    def _read(self) -> Json | None:
        with suppress(NotFoundError):
            return Json(self.cluster.azure.call("GET", self._path(), f"read {self.title}").body)
        return None

    def _path(self, below: str = "") -> str:
        return f"{self.id}{below}?api-version={RESOURCES_API_VERSION}"
