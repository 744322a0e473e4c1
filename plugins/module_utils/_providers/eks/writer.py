"""Creates, updates and deletes node groups, and follows each change to its end."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ..._cloud_api.pools import deleted_meanwhile, require_no_growth
from ..._cloud_api.rebase import edited, rebased
from ..._core.errors import NotFoundError
from ..._core.inputs import Json
from ..._core.operations import ALL_SENT, Operation, until, when_free
from ..._core.run import Run
from ..._model.pool import Pool
from ..._pools.provider import health_error
from . import bodies
from .catalog import Catalog
from .cluster import EksCluster
from .health import health_issue_of, health_of
from .iam import once_usable
from .node_group import group_of, scaling_group_of
from .pool_resources import PoolResources
from .reader import Reader
from .rules import ROLLING_FIELDS, TEMPLATE_FIELDS

_TAGS_PER_CALL = 25


class Writer:
    def __init__(
        self, cluster: EksCluster, catalog: Catalog, resources: PoolResources, reader: Reader, run: Run
    ) -> None:
        self._cluster = cluster
        self._aws = cluster.aws
        self._catalog = catalog
        self._resources = resources
        self._reader = reader
        self._run = run

    def create(self, target: Pool) -> Operation:
        name = target.provider_names[0]
        request = bodies.creation(target, self._template_of(target))
        # Made once, so that a retry after a lost reply cannot be taken for a second request.
        request["clientRequestToken"] = str(uuid.uuid4())

        def send() -> None:
            with self._run.writing(f"started creating node group '{name}'"):
                self._eks("create_nodegroup", "create", name, **request)

        yield from once_usable(send, self._run)
        if target.fields["autoscaler_tags"]:
            yield from self._retag({}, target)
        yield ALL_SENT
        yield from until(lambda: "creating" if self._not_failed(name)["status"] == "CREATING" else None)

    def update(self, live: Pool, target: Pool, changed: frozenset[str]) -> Operation:
        name = live.provider_names[0]
        if "tags" in changed:
            self._write_tags(live, target)
        updates: list[Operation] = []
        if bodies.configuration(live, target, changed, live.fields.count):
            configuration = partial(self._configuration, live, target, changed)
            updates.append(self._update(name, "update_nodegroup_config", configuration))
        if "autoscaler_tags" in changed:
            updates.append(self._retag(live.fields["autoscaler_tags"], target))
        if changed.intersection(ROLLING_FIELDS):
            # Last, so that the roll follows the new update strategy and a failed one holds nothing else up.
            updates.append(self._update(name, "update_nodegroup_version", partial(self._roll, live, target, changed)))
        for update in updates:
            yield from (state for state in update if state != ALL_SENT or update is updates[-1])

    def regrow(self, live: Pool, size: int) -> Operation:
        """Raise a group that has fallen below this size, as far as its maximum allows."""
        name = live.provider_names[0]

        def request() -> Json:
            scaling = self._existing(name)["scalingConfig"]
            wanted = min(size, scaling["maxSize"])
            return {"scalingConfig": {"desiredSize": wanted}} if scaling["desiredSize"] < wanted else {}

        return self._update(name, "update_nodegroup_config", request)

    def delete(self, live: Pool) -> Operation:
        name = live.provider_names[0]

        def start() -> None:
            if (self._reader.describe(name) or {}).get("status") not in (None, "DELETING"):
                with self._run.writing(f"started deleting node group '{name}'"), suppress(NotFoundError):
                    self._eks("delete_nodegroup", "delete", name)

        def pending() -> str | None:
            group = self._reader.describe(name)
            if group and group["status"] == "DELETE_FAILED":
                raise health_error(f"Deleting {self._title(name)} failed", health_of(group))
            return "deleting" if group else None

        yield from when_free(start)
        yield ALL_SENT
        yield from until(pending)

    def _template_of(self, target: Pool) -> Json:
        """The pool's launch template for a request, made first if it is ours.

        EKS describes a template by both id and name, but takes only one of them.
        """
        if not group_of(target).has_our_template:
            return {key: group_of(target).description["launchTemplate"][key] for key in ("id", "version")}
        instance = self._catalog.machine_type(target.fields.instance_type)
        if instance is None:
            raise NotFoundError(f"EC2 no longer knows the instance type of pool '{target.name}'.", "Choose another.")
        return self._resources.ensure_template(target, instance)

    def _configuration(self, live: Pool, target: Pool, changed: frozenset[str]) -> Json:
        name = live.provider_names[0]
        # The autoscaler may have acted since the plan was made.
        size = self._existing(name)["scalingConfig"]["desiredSize"] if "count" in changed else live.fields.count
        bounds = target.fields.autoscaling
        most = bounds.max if bounds else target.fields.count
        require_no_growth(self._title(name), planned=live.fields.count, now=size, wanted=most)
        request = bodies.configuration(live, target, changed, size)
        if "updateConfig" in request:
            now, before = (
                each.get("updateConfig") or {} for each in (self._existing(name), group_of(live).description)
            )
            request["updateConfig"] = edited(now, before, request["updateConfig"])
        return request

    def _roll(self, live: Pool, target: Pool, changed: frozenset[str]) -> Json:
        """The request that replaces the nodes. It names the whole template and both versions, as they are by now."""
        now = self._reader.fields_of(self._existing(live.provider_names[0]))
        target = replace(target, fields=rebased(now, live.fields, target.fields))
        has_new_template = changed & {*TEMPLATE_FIELDS, "eks.launch_template_version"}
        return bodies.roll(target, changed, self._template_of(target) if has_new_template else None)

    def _update(self, name: str, operation: str, make_request: Callable[[], Json]) -> Operation:
        rolls = operation == "update_nodegroup_version"

        def start() -> Json:
            # Made anew for each try, as the autoscaler goes on while the group is busy.
            if not (request := make_request()):
                return {"status": "Successful"}
            token = str(uuid.uuid4())
            with self._run.writing(f"started {'replacing the nodes of' if rolls else 'updating'} node group '{name}'"):
                started: Json = self._eks(operation, "update", name, clientRequestToken=token, **request)["update"]
            return started

        update = yield from when_free(start)

        # The group's own status will not do: it lags, and it is ACTIVE again after a failed update too.
        def pending() -> str | None:
            if update["status"] == "InProgress":
                query = {"name": self._cluster.name, "nodegroupName": name, "updateId": update["id"]}
                action = f"follow the update of {self._title(name)}"
                update.update(self._aws.call("eks", "describe_update", action, **query)["update"])
            if update["status"] in ("Failed", "Cancelled"):
                issues = [*(update.get("errors") or ()), *self._existing(name).get("health", {}).get("issues", ())]
                raise health_error(
                    f"The update of {self._title(name)} ended as {update['status']}", health_issue_of(issues)
                )
            return None if update["status"] == "Successful" else "replacing its nodes" if rolls else "updating"

        yield ALL_SENT
        yield from until(pending)

    def _retag(self, before: Mapping[str, str], target: Pool) -> Operation:
        name = target.provider_names[0]
        yield from until(lambda: None if scaling_group_of(self._not_failed(name)) else "creating")
        self._write_autoscaler_tags(before, target)

    def _write_autoscaler_tags(self, before: Mapping[str, str], target: Pool) -> None:
        name = target.provider_names[0]
        group = scaling_group_of(self._existing(name)) or ""
        live = self._reader.scaling_group_tags([group]).get(group, {})
        wanted = edited(live, before, target.fields["autoscaler_tags"])
        resource = {"ResourceId": group, "ResourceType": "auto-scaling-group"}
        stale = [{**resource, "Key": key} for key in sorted(live, reverse=True) if key not in wanted]
        fresh = [
            {**resource, "Key": key, "Value": value, "PropagateAtLaunch": False}
            for key, value in sorted(wanted.items())
            if live.get(key) != value
        ]
        # Stale ones go first, to make room. In this order our marker is the first to come and the last to go.
        for operation, verb, tags in (("delete_tags", "removed", stale), ("create_or_update_tags", "set", fresh)):
            for start in range(0, len(tags), _TAGS_PER_CALL):
                with self._run.writing(f"{verb} autoscaler tags of node group '{name}'"):
                    action = f"tag the Auto Scaling group of {self._title(name)}"
                    self._aws.call("autoscaling", operation, action, Tags=tags[start : start + _TAGS_PER_CALL])

    def _write_tags(self, live: Pool, target: Pool) -> None:
        name, arn = live.provider_names[0], group_of(live).description["nodegroupArn"]
        added, removed = bodies.difference(live.fields.tags, target.fields.tags)
        for operation, key, value in (("untag_resource", "tagKeys", removed), ("tag_resource", "tags", added)):
            if value:
                request: Json = {"resourceArn": arn, key: value}
                with self._run.writing(f"changed the tags of node group '{name}'"):
                    self._aws.call("eks", operation, f"tag {self._title(name)}", **request)

    def _not_failed(self, name: str) -> Json:
        group = self._existing(name)
        if group["status"] == "CREATE_FAILED":
            raise health_error(f"Creating {self._title(name)} failed", health_of(group))
        return group

    def _existing(self, name: str) -> Json:
        group = self._reader.describe(name)
        if group is None:
            raise deleted_meanwhile(self._title(name))
        return group

    def _eks(self, operation: str, verb: str, name: str, **request: Any) -> Json:
        action = f"{verb} {self._title(name)}"
        return self._aws.call("eks", operation, action, clusterName=self._cluster.name, nodegroupName=name, **request)

    def _title(self, name: str) -> str:
        return f"node group '{name}' of {self._cluster.title}"
