"""The Auto Scaling groups behind node groups. moto's would launch instances, and lack the limits on tags."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.sandbox.aws.errors import AwsError
from tests.sandbox.aws.wire import Call, Json

MAX_TAGS = 50


@dataclass
class ScalingGroup:
    name: str
    facts: Json  # the fields of a description that never change
    scaling: Json  # the node group's own scalingConfig, so the two cannot disagree
    tags: dict[str, tuple[str, bool]]  # key: value, and whether it propagates at launch
    on_resize: Callable[[], None]
    instances: Callable[[], list[Json]]
    activities: list[Json] = field(default_factory=list)  # the newest first

    def record(self, now: float, description: str, failure: str | None = None) -> Json:
        activity = {
            "ActivityId": str(uuid.uuid4()),
            "AutoScalingGroupName": self.name,
            "Description": description,
            "Cause": "A difference between desired and actual capacity.",
            "StartTime": now,
            "StatusCode": "Failed" if failure else "Successful",
            "StatusMessage": failure,
        }
        self.activities.insert(0, activity)
        return activity

    def resize(self, desired: int) -> None:
        low, high = self.scaling["minSize"], self.scaling["maxSize"]
        if not low <= desired <= high:
            bound = f"above max value {high}" if desired > high else f"below min value {low}"
            raise _invalid(f"New SetDesiredCapacity value {desired} is {bound} for the AutoScalingGroup.")
        self.scaling["desiredSize"] = desired
        self.on_resize()

    def described_tags(self) -> list[Json]:
        owner = {"ResourceId": self.name, "ResourceType": "auto-scaling-group"}
        return [
            {**owner, "Key": key, "Value": value, "PropagateAtLaunch": propagate}
            for key, (value, propagate) in sorted(self.tags.items())
        ]

    def describe(self) -> Json:
        return {
            **self.facts,
            "AutoScalingGroupName": self.name,
            "MinSize": self.scaling["minSize"],
            "MaxSize": self.scaling["maxSize"],
            "DesiredCapacity": self.scaling["desiredSize"],
            "DefaultCooldown": 300,
            "HealthCheckType": "EC2",
            "Instances": self.instances(),
            **{name: [] for name in ("LoadBalancerNames", "TargetGroupARNs")},
            **{name: [] for name in ("EnabledMetrics", "SuspendedProcesses")},
            "Tags": self.described_tags(),
        }


def _invalid(message: str) -> AwsError:
    return AwsError("ValidationError", message)


def _tag_matches(tag: Json, condition: Json) -> bool:
    name, values = condition.get("Name", ""), condition.get("Values", [])
    if name.startswith("tag:"):
        return tag["Key"] == name.removeprefix("tag:") and tag["Value"] in values
    if name == "propagate-at-launch":
        return str(tag["PropagateAtLaunch"]).lower() in values
    fields = {
        "auto-scaling-group": "ResourceId",
        "key": "Key",
        "tag-key": "Key",
        "value": "Value",
        "tag-value": "Value",
    }
    if name not in fields:
        raise _invalid(f"Filter type {name} is not correct.")
    return tag[fields[name]] in values


class AutoScaling:
    def __init__(self) -> None:
        self.groups: dict[str, ScalingGroup] = {}

    def _group(self, name: str) -> ScalingGroup:
        if name not in self.groups:
            raise _invalid(f"AutoScalingGroup name not found - AutoScalingGroup '{name}' not found")
        return self.groups[name]

    def _tagged_group(self, tag: Json) -> ScalingGroup:
        if tag.get("ResourceType") != "auto-scaling-group":
            raise _invalid("The only supported ResourceType is auto-scaling-group.")
        if not 1 <= len(tag.get("Key", "")) <= 128 or len(tag.get("Value", "")) > 256:
            raise _invalid("A tag's key must have length 1 to 128, and its value at most 256.")
        if tag["Key"].startswith("aws:"):
            raise _invalid("Tag keys starting with 'aws:' are reserved for internal use.")
        return self._group(tag.get("ResourceId", ""))

    def _tags_to_change(self, call: Call) -> list[tuple[ScalingGroup, Json]]:
        if not call.params.get("Tags"):
            raise _invalid("At least one tag must be given.")
        return [(self._tagged_group(tag), tag) for tag in call.params["Tags"]]

    def describe_auto_scaling_groups(self, call: Call) -> Json:
        names, filters = call.params.get("AutoScalingGroupNames"), call.params.get("Filters", [])
        groups = [group.describe() for name, group in sorted(self.groups.items()) if not names or name in names]
        matching = [g for g in groups if all(any(_tag_matches(tag, f) for tag in g["Tags"]) for f in filters)]
        return call.paged("AutoScalingGroups", matching)

    def describe_scaling_activities(self, call: Call) -> Json:
        return call.paged("Activities", self._group(call.params["AutoScalingGroupName"]).activities)

    def describe_tags(self, call: Call) -> Json:
        filters = call.params.get("Filters", [])
        tags = [tag for _, group in sorted(self.groups.items()) for tag in group.described_tags()]
        return call.paged("Tags", [tag for tag in tags if all(_tag_matches(tag, f) for f in filters)])

    def create_or_update_tags(self, call: Call) -> Json:
        changed: dict[str, dict[str, tuple[str, bool]]] = {}
        for group, tag in self._tags_to_change(call):
            if "PropagateAtLaunch" not in tag:
                raise _invalid("Incomplete tags information for these tags: PropagateAtLaunch is required.")
            tags = changed.setdefault(group.name, dict(group.tags))
            tags[tag["Key"]] = (tag.get("Value", ""), tag["PropagateAtLaunch"])
            if len(tags) > MAX_TAGS:
                raise AwsError("LimitExceeded", f"You may not have more than {MAX_TAGS} tags per Auto Scaling group.")
        for name, tags in changed.items():
            self.groups[name].tags = tags
        return {}

    def delete_tags(self, call: Call) -> Json:
        for group, tag in self._tags_to_change(call):
            group.tags.pop(tag["Key"], None)
        return {}

    def update_auto_scaling_group(self, call: Call) -> Json:
        """Only the sizes have an effect here."""
        group = self._group(call.params["AutoScalingGroupName"])
        bounds = {"minSize": "MinSize", "maxSize": "MaxSize"}
        group.scaling |= {key: call.params[name] for key, name in bounds.items() if name in call.params}
        group.resize(call.params.get("DesiredCapacity", group.scaling["desiredSize"]))
        return {}

    def disable_metrics_collection(self, call: Call) -> Json:
        """No group here collects any."""
        self._group(call.params["AutoScalingGroupName"])
        return {}

    def describe_lifecycle_hooks(self, call: Call) -> Json:
        self._group(call.params["AutoScalingGroupName"])
        return {"LifecycleHooks": []}
