"""What the collection makes in EC2 for node groups: launch templates, placement groups, and the EFA security group."""

from __future__ import annotations

import hashlib
import json
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ..._core.errors import BusyError, ConflictError, ForbiddenError, NotFoundError, some
from ..._core.inputs import Json
from ..._core.markers import CREATED_FOR_TAG, EKS_POOL_TAG
from ..._core.operations import Operation, when_free
from ..._core.run import Run
from ..._core.waiting import Deadline
from ..._model.pool import Pool
from ..._plan.model import Change, Field
from ..._plan.writes import created, deleted, updated
from ..._pools.provider import Leftover
from .catalog import InstanceType
from .cluster import EksCluster
from .launch_template import template_data
from .leaks import LINGER_SECONDS, clear_interfaces, named
from .session import tag_mapping


class PoolResources:
    def __init__(self, cluster: EksCluster, run: Run) -> None:
        self._cluster = cluster
        self._aws = cluster.aws
        self._run = run
        self._efa_group_name = f"gpuready-{cluster.name}-efa"

    def name_for(self, node_group: str) -> str:
        """The name of a group's launch template and its placement group.

        The dot keeps "a-b", "c" apart from "a", "b-c".
        """
        return f"gpuready.{self._cluster.name[:54]}.{node_group}"

    @property
    def cluster_group(self) -> str:
        return str(self._cluster.network.get("clusterSecurityGroupId"))

    def efa_group(self) -> Json | None:
        filters = [
            {"Name": "group-name", "Values": [self._efa_group_name]},
            {"Name": "vpc-id", "Values": [self._cluster.network.get("vpcId", "")]},
        ]
        action = f"look up the security group {self._efa_group_name}"
        return next(self._aws.pages("ec2", "describe_security_groups", action, "SecurityGroups", Filters=filters), None)

    def template_version(self, template: str, version: str) -> Json | None:
        """One version of a launch template, or None if it does not exist. `template` is a name or an id."""
        key = "LaunchTemplateId" if template.startswith("lt-") else "LaunchTemplateName"
        action = f"read version {version} of the launch template {template}"
        request: Json = {key: template, "Versions": [version]}
        try:
            reply = self._aws.call("ec2", "describe_launch_template_versions", action, **request)
        except NotFoundError:
            return None
        return next(iter(reply["LaunchTemplateVersions"]), None)

    def ensure_template(self, target: Pool, instance: InstanceType) -> Json:
        """The id and version of a template for this pool. What an interrupted run made is used again."""
        name = self.name_for(target.provider_names[0])
        groups = [self.cluster_group, *([self._ensure_efa_group()] if target.fields["eks.efa"] else [])]
        if _has_own_placement(target):
            self._ensure_placement_group(name, target.name)
        data = template_data(target.fields, instance, name, groups)
        digest = _digest(data)
        request = {"LaunchTemplateName": name, "LaunchTemplateData": data, "VersionDescription": digest}
        latest = self.template_version(name, "$Latest")
        if latest is None:
            tags = self._tag_specification("launch-template", target.name)
            # A conflict means that the reply to an earlier try was lost.
            with self._run.writing(f"created the launch template {name}"), suppress(ConflictError):
                self._write(
                    "create_launch_template", f"create the launch template {name}", TagSpecifications=tags, **request
                )
            latest = self.template_version(name, "$Latest") or {"LaunchTemplateName": name, "VersionNumber": 1}
        elif latest.get("VersionDescription") != digest:
            with self._run.writing(f"added a version to the launch template {name}"):
                reply = self._write("create_launch_template_version", f"change the launch template {name}", **request)
            latest = reply["LaunchTemplateVersion"]
        return {"name": name, "version": str(latest["VersionNumber"])}

    def template_changes(self, target: Pool, instance: InstanceType, fields: tuple[Field, ...]) -> Iterator[Change]:
        """What `ensure_template` would write."""
        name, groups = self.name_for(target.provider_names[0]), [self.cluster_group]
        if target.fields["eks.efa"]:
            group = None if self._cluster.assumed else self.efa_group()
            groups.append(group["GroupId"] if group else "")
            if group is None or _closed_directions(group):
                rules = {"allows": "all traffic within itself"}
                yield created("security group", self._efa_group_name, rules, says="EFA security group")
        if _has_own_placement(target) and not self._has_placement_group(name):
            yield created("placement group", name, {"strategy": "cluster"}, says="placement group")
        latest = self.template_version(name, "$Latest")
        if latest is None:
            yield replace(created("launch template", name, says="launch template"), fields=fields)
        elif latest.get("VersionDescription") != _digest(template_data(target.fields, instance, name, groups)):
            yield updated("launch template", name, *fields, says="new launch template version")

    def _has_placement_group(self, name: str) -> bool:
        return any(group["GroupName"] == name for group in self._ours("describe_placement_groups", "PlacementGroups"))

    def _write(self, operation: str, action: str, **request: Any) -> Json:
        return self._aws.call("ec2", operation, action, ClientToken=str(uuid.uuid4()), **request)

    def _ensure_placement_group(self, name: str, pool: str) -> None:
        if self._has_placement_group(name):
            return
        tags = self._tag_specification("placement-group", pool)
        action = f"create the placement group {name}"
        with self._run.writing(f"created the placement group {name}"), suppress(ConflictError):
            self._aws.call(
                "ec2", "create_placement_group", action, GroupName=name, Strategy="cluster", TagSpecifications=tags
            )

    def _ensure_efa_group(self) -> str:
        """The id of the security group for EFA, which is created if need be.

        It allows all traffic to and from itself, and serves every pool of the cluster.
        """
        name = self._efa_group_name
        group = self.efa_group()
        if group is None:
            with self._run.writing(f"created the security group {name}"), suppress(ConflictError):
                self._aws.call(
                    "ec2",
                    "create_security_group",
                    f"create the security group {name}",
                    GroupName=name,
                    Description=f"EFA traffic between the nodes of {self._cluster.name}",
                    VpcId=self._cluster.network["vpcId"],
                    TagSpecifications=self._tag_specification("security-group", None),
                )
            group = self.efa_group()
        if group is None:
            raise NotFoundError(f"EC2 does not show the new security group {name} yet.", "Run again.")
        group_id: str = group["GroupId"]
        rule = {"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": group_id}]}
        for direction in _closed_directions(group):
            with self._run.writing(f"allowed {direction} within {name}"), suppress(ConflictError):
                action = f"allow {direction} within {name}"
                self._aws.call(
                    "ec2", f"authorize_security_group_{direction}", action, GroupId=group_id, IpPermissions=[rule]
                )
        return group_id

    def leftovers(self, pools: list[Pool]) -> list[Leftover]:
        """What none of these pools uses, in an order in which it can be deleted."""
        used: set[str] = set()
        placed: set[str] = set()
        for pool in pools:
            # A group may have been given the template that was made for another.
            names = {self.name_for(pool.provider_names[0]), pool.fields["eks.launch_template"]}
            used |= names
            placed |= {pool.fields.get("reserved_placement") or name for name in names if pool.fields.compact_placement}
        found = [
            self._leftover(template, "launch template", template["LaunchTemplateName"], "LaunchTemplateName")
            for template in self._ours("describe_launch_templates", "LaunchTemplates")
            if template["LaunchTemplateName"] not in used
        ]
        for group in self._ours("describe_placement_groups", "PlacementGroups"):
            if group["GroupName"] not in placed:
                found.append(self._leftover(group, "placement group", group["GroupName"], "GroupName"))
        if not any(pool.fields["eks.efa"] for pool in pools):
            efa_group = self.efa_group()
            if efa_group and tag_mapping(efa_group.get("Tags")).get(CREATED_FOR_TAG) == self._cluster.name:
                found.append(self._leftover(efa_group, "security group", self._efa_group_name, "GroupId"))
        return found

    def _leftover(self, resource: Json, kind: str, name: str, key: str) -> Leftover:
        description = f"the {kind} {name}"
        remove = partial(self._remove, f"delete_{kind.replace(' ', '_')}", description, {key: resource[key]})
        return Leftover(tag_mapping(resource.get("Tags")).get(EKS_POOL_TAG), description, remove, deleted(kind, name))

    def _remove(self, operation: str, description: str, request: Json) -> Operation:
        grace = Deadline(self._run.clock, LINGER_SECONDS)

        def delete() -> None:
            try:
                with self._run.writing(f"deleted {description}"), suppress(NotFoundError):
                    self._aws.call("ec2", operation, f"delete {description}", **request)
            except BusyError as error:
                if grace.remaining:
                    raise
                raise ConflictError(
                    error.problem, "Something else uses it. Take it from that, and run again."
                ) from error

        if group := request.get("GroupId"):
            yield from self._wait_for_interfaces(group, description, grace)
        # Machines and their interfaces outlive their node group by a little.
        yield from when_free(delete)

    def _wait_for_interfaces(self, group: str, description: str, grace: Deadline) -> Operation:
        try:
            while holders := some(named(clear_interfaces(self._cluster, self._run, "group-id", group))):
                if not grace.remaining:
                    problem = f"Cannot delete {description}, which the interfaces {holders} hold."
                    raise ConflictError(problem, "Take it from them, and run again.")
                yield f"waiting for {holders} to go"
        except ForbiddenError as error:
            self._run.warn(f"Could not clear leaked interfaces from {description}: {error.problem}")

    def _ours(self, operation: str, key: str) -> Iterator[Json]:
        filters = [{"Name": f"tag:{CREATED_FOR_TAG}", "Values": [self._cluster.name]}]
        return self._aws.pages("ec2", operation, f"list what was made for {self._cluster.title}", key, Filters=filters)

    def _tag_specification(self, resource_type: str, pool: str | None) -> list[Json]:
        tags = {CREATED_FOR_TAG: self._cluster.name, **({EKS_POOL_TAG: pool} if pool else {})}
        return [{"ResourceType": resource_type, "Tags": [{"Key": key, "Value": value} for key, value in tags.items()]}]


def _has_own_placement(pool: Pool) -> bool:
    return pool.fields.compact_placement and not pool.fields.get("reserved_placement")


def _digest(data: Json) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def _closed_directions(group: Json) -> list[str]:
    """The directions in which a security group does not yet allow all traffic within itself."""
    return [
        direction
        for direction, key in (("ingress", "IpPermissions"), ("egress", "IpPermissionsEgress"))
        if not any(
            pair.get("GroupId") == group["GroupId"]
            for rule in group.get(key, ())
            if rule["IpProtocol"] == "-1"
            for pair in rule.get("UserIdGroupPairs", ())
        )
    ]
