"""Updates: accepted at once, visible on the resource a little later, and applied only when they end."""

from __future__ import annotations

import json
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING

from tests.sandbox.aws.eks.state import Resource
from tests.sandbox.aws.errors import in_use, not_found
from tests.sandbox.aws.wire import Call, Json

if TYPE_CHECKING:
    from tests.sandbox.aws.region import Region


def require_idle(resource: Resource, kind: str) -> None:
    if resource.has_running_update:
        raise in_use(f"{kind} cannot be updated as it already has an update in progress")
    if resource.status not in ("ACTIVE", "DEGRADED"):
        raise in_use(f"{kind} cannot be updated as it is currently not in Active State")


def start_update(
    region: Region, resource: Resource, kind: str, params: Json, apply: Callable[[], None], error: Json | None = None
) -> Json:
    """Start an update that ends by calling `apply`, or else by failing with `error`."""
    timeline = region.aws.timeline
    update: Json = {
        "id": str(uuid.uuid4()),
        "status": "InProgress",
        "type": kind,
        "params": [
            {"type": name, "value": value if isinstance(value, str) else json.dumps(value)}
            for name, value in params.items()
            if value is not None
        ],
        "createdAt": timeline.now(),
        "errors": [],
    }
    resource.updates[update["id"]] = update

    def show() -> None:
        if resource.status != "DELETING":
            resource.status = "UPDATING"

    def finish() -> None:
        if resource.status == "DELETING":
            update["status"] = "Cancelled"
            return
        resource.status = resource.resting_status
        if error:
            update.update(status="Failed", errors=[error])
            return
        update["status"] = "Successful"
        if "modifiedAt" in resource.description:
            resource.description["modifiedAt"] = timeline.now()
        apply()

    region.aws.schedule(show, progress=0.3)
    region.aws.schedule(finish)
    return {"update": update}


class Updates:
    def __init__(self, region: Region) -> None:
        self._region = region

    def _updates(self, params: Json) -> dict[str, Json]:
        cluster = self._region.cluster(params["name"])
        if "nodegroupName" in params:
            return cluster.nodegroup(params["nodegroupName"]).updates
        return (cluster.addon(params["addonName"]) if "addonName" in params else cluster).updates

    def describe_update(self, call: Call) -> Json:
        updates, update_id = self._updates(call.params), call.params["updateId"]
        if update_id not in updates:
            raise not_found(f"No update found for ID: {update_id}")
        return {"update": updates[update_id]}
