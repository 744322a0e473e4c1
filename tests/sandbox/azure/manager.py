"""What Resource Manager does itself: resource groups, rights, locks and the registration of providers."""

from __future__ import annotations

from collections.abc import Callable
from fnmatch import fnmatchcase

from tests.sandbox.azure.sizes import LOCATION
from tests.sandbox.azure.wire import SUBSCRIPTION, ArmError, Json
from tests.sandbox.cloudkit import StandIn

RESOURCE_GROUP = "sandbox"


class ResourceManager:
    def __init__(self, cloud: StandIn, cluster_ids: Callable[[], list[str]]) -> None:
        self.groups: dict[str, Json] = {}
        self.other_resources: list[str] = []  # by id
        self.granted = ["*"]  # the caller's actions
        self.locks: dict[str, str] = {}  # each locked scope, with CanNotDelete or ReadOnly
        self.unregistered: set[str] = set()
        self._cloud = cloud
        self._cluster_ids = cluster_ids
        self.put_group(RESOURCE_GROUP, {"location": LOCATION})

    def allows(self, action: str) -> bool:
        return any(fnmatchcase(action.lower(), pattern.lower()) for pattern in self.granted)

    def check_write(self, method: str, path: str, service: str) -> None:
        if service in self.unregistered:
            message = f"The subscription is not registered to use namespace '{service}'."
            raise ArmError(409, "MissingSubscriptionRegistration", message)
        for lock in self.locks_on(path):
            if method == "DELETE" or lock["properties"]["level"] == "ReadOnly":
                raise ArmError(
                    409, "ScopeLocked", f"The scope '{path}' is locked. Please remove the lock and try again."
                )

    def locks_on(self, path: str) -> list[Json]:
        return [
            {
                "id": f"{scope}/providers/Microsoft.Authorization/locks/keep",
                "name": "keep",
                "properties": {"level": level},
            }
            for scope, level in self.locks.items()
            if f"{path.lower()}/".startswith(f"{scope.lower()}/")
        ]

    def provider(self, namespace: str) -> Json:
        state = "NotRegistered" if namespace in self.unregistered else "Registered"
        return {"namespace": namespace, "registrationState": state}

    def group(self, name: str) -> Json:
        if group := self.groups.get(name.lower()):
            return group
        raise ArmError(404, "ResourceGroupNotFound", f"Resource group '{name}' could not be found.")

    def put_group(self, name: str, body: Json) -> Json:
        """Its tags are replaced whole."""
        place = {
            "id": f"/subscriptions/{SUBSCRIPTION}/resourceGroups/{name}",
            "name": name,
            "location": body["location"],
        }
        self.groups[name.lower()] = body | place | {"properties": {"provisioningState": "Succeeded"}}
        return self.group(name)

    def delete_group(self, name: str) -> None:
        """It takes along all that it holds, also what the caller may not see."""
        group = self.group(name)
        group["properties"]["provisioningState"] = "Deleting"

        def end() -> None:
            self.other_resources = [each for each in self.other_resources if not each.startswith(f"{group['id']}/")]
            self.groups.pop(name.lower(), None)

        self._cloud.schedule(end)

    def resources(self, name: str) -> list[Json]:
        """Only those that the caller may read."""
        start = f"{self.group(name)['id']}/providers/"
        paths = [
            each.removeprefix(start) for each in (*self._cluster_ids(), *self.other_resources) if each.startswith(start)
        ]
        found = [
            {"id": start + path, "type": path.rpartition("/")[0], "name": path.rpartition("/")[2]} for path in paths
        ]
        return [each for each in found if self.allows(f"{each['type']}/read")]
