"""The EC2 calls that moto lacks, gets wrong or answers slowly. A handler that returns None leaves the call to moto."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from moto.ec2.models.instance_types import INSTANCE_TYPE_OFFERINGS, INSTANCE_TYPES

from tests.sandbox.aws.errors import AwsError
from tests.sandbox.aws.wire import Call, Json
from tests.sandbox.cloudkit import Pager, Timeline

_FILTER_FIELDS = {
    "availability-zone": "AvailabilityZone",
    "group-name": "GroupName",
    "instance-id": "InstanceId",
    "state": "State",
    "strategy": "Strategy",
    "subnet-id": "SubnetId",
    "vpc-id": "VpcId",
}


def matches(resource: Json, condition: Json) -> bool:
    name, values = condition["Name"], condition.get("Values", [])
    tags = {tag["Key"]: tag.get("Value", "") for tag in resource.get("Tags", [])}
    if name.startswith("tag:"):
        return tags.get(name.removeprefix("tag:")) in values
    if name == "tag-key":
        return any(key in tags for key in values)
    if name == "instance-state-name":
        return resource["State"]["Name"] in values
    if name == "instance-type":
        return any(fnmatchcase(resource["InstanceType"], pattern) for pattern in values)
    if name not in _FILTER_FIELDS:
        raise AwsError("InvalidParameterValue", f"The filter '{name}' is invalid")
    return resource.get(_FILTER_FIELDS[name]) in values


def _filtered(resources: list[Json], call: Call) -> list[Json]:
    return [item for item in resources if all(matches(item, f) for f in call.params.get("Filters", []))]


def _in_long_pages(call: Call, member: str, items: list[Json]) -> Json:
    """A catalogue in pages of two would take longer than a test."""
    return replace(call, pager=Pager(50, False)).paged(member, items)


@cache
def _zonal_offerings(region: str) -> dict[str, list[Json]]:
    by_type: dict[str, list[Json]] = {}
    for offering in INSTANCE_TYPE_OFFERINGS["availability-zone"].get(region, ()):
        by_type.setdefault(offering["InstanceType"], []).append(offering)
    return by_type


def requested_tags(call: Call, resource_type: str) -> list[Json]:
    specifications = call.params.get("TagSpecifications", [])
    if any(spec.get("ResourceType") != resource_type for spec in specifications):
        raise AwsError(
            "InvalidParameterValue", f"Only '{resource_type}' is a taggable resource type for this operation."
        )
    return [tag for spec in specifications for tag in spec.get("Tags", [])]


class Ec2:
    def __init__(self, backend: Any, timeline: Timeline, instances_using: Callable[[str], int]) -> None:
        self._backend = backend
        self._timeline = timeline
        self._instances_using = instances_using
        self.placement_groups: dict[str, Json] = {}
        self.reservations: dict[str, Json] = {}

    def describe_instance_types(self, call: Call) -> Json | None:
        names = call.params.get("InstanceTypes")
        if not names and [each["Name"] for each in call.params.get("Filters", [])] == ["instance-type"]:
            return _in_long_pages(call, "InstanceTypes", _filtered(list(INSTANCE_TYPES.values()), call))
        if not names or "Filters" in call.params:
            return None
        if len(names) > 100 or len(set(names)) < len(names):
            raise AwsError("InvalidParameterValue", "Give at most 100 instance types, each of them once.")
        if unknown := [name for name in names if name not in INSTANCE_TYPES]:
            message = f"The following supplied instance types do not exist: [{', '.join(unknown)}]"
            raise AwsError("InvalidInstanceType", message)
        # EC2 promises no order.
        return call.paged("InstanceTypes", [INSTANCE_TYPES[name] for name in sorted(names, reverse=True)])

    def offerings(self, instance_types: list[str]) -> list[Json]:
        by_type = _zonal_offerings(self._backend.region_name)
        return [each for name in instance_types for each in by_type.get(name, ())]

    def describe_instance_type_offerings(self, call: Call) -> Json | None:
        filters = {each["Name"]: each["Values"] for each in call.params.get("Filters", [])}
        if call.params.get("LocationType") != "availability-zone" or list(filters) != ["instance-type"]:
            return None
        return _in_long_pages(call, "InstanceTypeOfferings", self.offerings(filters["instance-type"]))

    def has_interfaces(self, group_id: str | None) -> bool:
        return any(group.id == group_id for each in self._backend.enis.values() for group in each.group_set)

    def delete_security_group(self, call: Call) -> None:
        if self._instances_using(group_id := call.params.get("GroupId", "")) or self.has_interfaces(group_id):
            raise AwsError("DependencyViolation", f"resource {group_id} has a dependent object")

    def _placement_group(self, name: str) -> Json:
        if name not in self.placement_groups:
            raise AwsError("InvalidPlacementGroup.Unknown", f"The placement group '{name}' is unknown.")
        return self.placement_groups[name]

    def create_placement_group(self, call: Call) -> Json:
        name, strategy = call.params.get("GroupName"), call.params.get("Strategy")
        if not name or strategy not in ("cluster", "spread", "partition"):
            raise AwsError("InvalidParameterValue", "A placement group needs a name and a valid strategy.")
        if name in self.placement_groups:
            raise AwsError("InvalidPlacementGroup.Duplicate", f"The placement group '{name}' already exists.")
        if call.params.get("DryRun"):
            raise AwsError("DryRunOperation", "Request would have succeeded, but DryRun flag is set.", 412)
        self.placement_groups[name] = {
            "GroupName": name,
            "GroupId": f"pg-{secrets.token_hex(9)[:17]}",
            "GroupArn": f"arn:aws:ec2:{call.region}:{self._backend.account_id}:placement-group/{name}",
            "State": "available",
            "Strategy": strategy,
            "Tags": requested_tags(call, "placement-group"),
        }
        return {"PlacementGroup": self.placement_groups[name]}

    def describe_placement_groups(self, call: Call) -> Json:
        groups = [self._placement_group(name) for name in call.params.get("GroupNames") or self.placement_groups]
        ids = call.params.get("GroupIds")
        return {"PlacementGroups": _filtered([group for group in groups if not ids or group["GroupId"] in ids], call)}

    def delete_placement_group(self, call: Call) -> Json:
        name = self._placement_group(call.params["GroupName"])["GroupName"]
        if self._instances_using(name):
            raise AwsError("InvalidPlacementGroup.InUse", f"The placement group '{name}' is in use.")
        if call.params.get("DryRun"):
            raise AwsError("DryRunOperation", "Request would have succeeded, but DryRun flag is set.", 412)
        del self.placement_groups[name]
        return {}

    def add_reservation(self, instance_type: str, zone: str, count: int, capacity_block: bool, fields: Json) -> str:
        reservation_id, now = f"cr-{secrets.token_hex(9)[:17]}", self._timeline.now()
        arn_prefix = f"arn:aws:ec2:{self._backend.region_name}:{self._backend.account_id}"
        self.reservations[reservation_id] = {
            "CapacityReservationId": reservation_id,
            "CapacityReservationArn": f"{arn_prefix}:capacity-reservation/{reservation_id}",
            "OwnerId": self._backend.account_id,
            "InstanceType": instance_type,
            "InstancePlatform": "Linux/UNIX",
            "InstanceMatchCriteria": "targeted",
            "AvailabilityZone": zone,
            "Tenancy": "default",
            "TotalInstanceCount": count,
            "State": "active",
            "StartDate": now,
            "EndDate": now + 7 * 86400 if capacity_block else None,
            "EndDateType": "limited" if capacity_block else "unlimited",
            "ReservationType": "capacity-block" if capacity_block else "default",
            **fields,
        }
        return reservation_id

    def free_instances(self, reservation_id: str) -> int:
        return max(
            0, int(self.reservations[reservation_id]["TotalInstanceCount"]) - self._instances_using(reservation_id)
        )

    def describe_capacity_reservations(self, call: Call) -> Json:
        ids = call.params.get("CapacityReservationIds") or list(self.reservations)
        if unknown := [each for each in ids if each not in self.reservations]:
            raise AwsError(
                "InvalidCapacityReservationId.NotFound", f"The capacity reservation '{unknown[0]}' was not found"
            )
        found = [{**self.reservations[each], "AvailableInstanceCount": self.free_instances(each)} for each in ids]
        return call.paged("CapacityReservations", _filtered(found, call))
