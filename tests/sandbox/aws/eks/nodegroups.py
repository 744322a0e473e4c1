"""The life of a managed node group."""

from __future__ import annotations

import copy
import re
import uuid
from typing import TYPE_CHECKING

from tests.sandbox.aws.autoscaling import ScalingGroup
from tests.sandbox.aws.eks import config_rules, machine_rules
from tests.sandbox.aws.eks.failures import FAILURES, Failure, injected_failure, launch_failure
from tests.sandbox.aws.eks.nodes import sync_nodes
from tests.sandbox.aws.eks.state import EksCluster, NodeGroup, Template
from tests.sandbox.aws.eks.tags import checked_tags
from tests.sandbox.aws.eks.updates import require_idle, start_update
from tests.sandbox.aws.errors import in_use, invalid_parameter, invalid_request
from tests.sandbox.aws.wire import Call, Json

if TYPE_CHECKING:
    from tests.sandbox.aws.region import Region

# However long EKS then waits for nodes, Auto Scaling starts soon, and tries again after each refusal.
_SCALING_GROUP_SECONDS = 45
_RELAUNCH_SECONDS = 60
_MOST_RELAUNCHES = 30
_KEPT_AS_SENT = ("nodegroupName", "clusterName", "nodeRole", "remoteAccess", "nodeRepairConfig", "warmPoolConfig")


def _store(description: Json, changes: Json) -> None:
    description.update(changes)
    for name in ("labels", "taints"):  # describe leaves them out when there are none
        if not description.get(name):
            description.pop(name, None)


class NodeGroups:
    def __init__(self, region: Region) -> None:
        self._region = region
        self._aws = region.aws

    def _find(self, call: Call) -> tuple[EksCluster, NodeGroup]:
        cluster = self._region.cluster(call.params["clusterName"])
        return cluster, cluster.nodegroup(call.params["nodegroupName"])

    def describe_nodegroup(self, call: Call) -> Json:
        return {"nodegroup": self._find(call)[1].description}

    def list_nodegroups(self, call: Call) -> Json:
        return call.paged("nodegroups", sorted(self._region.cluster(call.params["clusterName"]).nodegroups))

    def create_nodegroup(self, call: Call) -> Json:
        cluster, name = self._region.cluster(call.params["clusterName"]), call.params["nodegroupName"]
        if not cluster.is_usable:
            raise invalid_request(f"Cluster '{cluster.name}' is not in ACTIVE status")
        if name in cluster.nodegroups:
            raise in_use(f"NodeGroup already exists with name {name} and cluster name {cluster.name}")
        if not re.fullmatch(r"[0-9A-Za-z][A-Za-z0-9_-]{0,62}", name):
            raise invalid_parameter(
                "The nodegroup name must match ^[0-9A-Za-z][A-Za-z0-9-_]* and have at most 63 characters."
            )
        group = cluster.nodegroups[name] = self._checked_group(cluster, copy.deepcopy(call.params))
        injected = injected_failure(self._region, group, launches=group.description["scalingConfig"]["desiredSize"] > 0)

        def finish() -> None:
            if group.status != "CREATING":
                return
            failure = injected or launch_failure(self._region, cluster, group, group.template)
            if failure := failure or self._fill(cluster, group):
                group.status = "CREATE_FAILED"
                group.report_issue(failure.issue_code, failure.message)
            else:
                group.status = group.resting_status

        def start() -> None:
            self._add_scaling_group(cluster, group)
            self._try_launch(cluster, group, injected, _MOST_RELAUNCHES)

        self._aws.timeline.after(min(0.3 * self._aws.operation_seconds, _SCALING_GROUP_SECONDS), start)
        self._aws.schedule(finish)
        return {"nodegroup": group.description}

    def _fill(self, cluster: EksCluster, group: NodeGroup) -> Failure | None:
        sync_nodes(self._region, cluster, group)
        is_short = len(group.instances) < group.description["scalingConfig"]["desiredSize"]
        return FAILURES["capacity"] if is_short else None

    def _try_launch(self, cluster: EksCluster, group: NodeGroup, injected: Failure | None, tries_left: int) -> None:
        """Show in the group's activities what EKS will report only at the end."""
        if group.status != "CREATING":
            return
        scaling_group, now = self._region.autoscaling.groups[group.scaling_group_name], self._aws.timeline.now()
        failure = injected or launch_failure(self._region, cluster, group, group.template)
        if not failure and any((group.instance_type, zone) in self._aws.stock for zone in group.zones):
            before = len(group.instances)
            failure = self._fill(cluster, group)
            for instance in group.instances[before:]:
                scaling_group.record(now, f"Launching a new EC2 instance: {instance.id}")
        if failure and failure.issue_code == "AsgInstanceLaunchFailures":
            # An activity may lack the code.
            message = re.sub(r"^.*? - ", "", failure.message)
            scaling_group.record(now, f"Launching a new EC2 instance.  Status Reason: {message}", message)
            if tries_left:
                self._aws.timeline.after(
                    _RELAUNCH_SECONDS, lambda: self._try_launch(cluster, group, injected, tries_left - 1)
                )

    def _checked_group(self, cluster: EksCluster, params: Json) -> NodeGroup:
        region, name, unique = self._region, params["nodegroupName"], uuid.uuid4()
        subnets = region.subnets(params["subnets"])
        if not subnets or any(subnet.vpc_id != cluster.vpc_id for subnet in subnets):
            raise invalid_parameter(f"Subnets specified must belong to the cluster's VPC: {cluster.vpc_id}")
        self._aws.moto.require_role(params["nodeRole"], "ec2.amazonaws.com")
        description = {field: params[field] for field in _KEPT_AS_SENT if field in params}
        template = Template()
        if "launchTemplate" in params:
            description["launchTemplate"], template = machine_rules.resolve_template(
                region, cluster, params["launchTemplate"]
            )
        _store(
            description,
            {
                **machine_rules.machine_fields(region, cluster, params, template),
                "nodegroupArn": region.arn("eks", f"nodegroup/{cluster.name}/{name}/{unique}"),
                "createdAt": self._aws.timeline.now(),
                "modifiedAt": self._aws.timeline.now(),
                "status": "CREATING",
                "subnets": sorted(params["subnets"]),  # not in the order sent
                "scalingConfig": params.get("scalingConfig") or {"minSize": 1, "maxSize": 2, "desiredSize": 2},
                "updateConfig": config_rules.checked_update_config(
                    {"maxUnavailable": 1}, params.get("updateConfig", {})
                ),
                "labels": config_rules.checked_labels(params.get("labels", {})),
                "taints": config_rules.checked_taints(params.get("taints", [])),
                "tags": checked_tags(params.get("tags", {})),
                "health": {"issues": []},
            },
        )
        zones = sorted({subnet.availability_zone for subnet in subnets})
        config_rules.check_scaling(description["scalingConfig"])
        machine_rules.check_hardware(region, description, template, zones)
        return NodeGroup(
            description=description, template=template, zones=zones, scaling_group_name=f"eks-{name}-{unique}"
        )

    def _add_scaling_group(self, cluster: EksCluster, group: NodeGroup) -> None:
        if group.status == "DELETING":
            return
        name = group.scaling_group_name
        tags = {
            "eks:cluster-name": cluster.name,
            "eks:nodegroup-name": group.name,
            "k8s.io/cluster-autoscaler/enabled": "true",
            f"k8s.io/cluster-autoscaler/{cluster.name}": "owned",
            f"kubernetes.io/cluster/{cluster.name}": "owned",
        }
        facts = {
            "AutoScalingGroupARN": self._region.arn(
                "autoscaling", f"autoScalingGroup:{uuid.uuid4()}:autoScalingGroupName/{name}"
            ),
            "AvailabilityZones": group.zones,
            "VPCZoneIdentifier": ",".join(group.description["subnets"]),
            "CreatedTime": self._aws.timeline.now(),
            # EKS launches from a copy of the group's template, or from one of its own.
            "LaunchTemplate": {"LaunchTemplateId": f"lt-{uuid.uuid4().hex[:17]}", "Version": "1"},
        }

        def on_resize() -> None:
            if group.status != "CREATING":
                sync_nodes(self._region, cluster, group)

        self._region.autoscaling.groups[name] = ScalingGroup(
            name,
            facts,
            group.description["scalingConfig"],
            {key: (tags[key], True) for key in tags},
            on_resize,
            lambda: [each.as_member() for each in group.instances],
        )
        group.description["resources"] = {"autoScalingGroups": [{"name": name}]}

    def update_nodegroup_config(self, call: Call) -> Json:
        cluster, group = self._find(call)
        require_idle(group, "Nodegroup")
        changes, sizes = (
            config_rules.planned_changes(group.description, call.params),
            call.params.get("scalingConfig", {}),
        )

        def apply() -> None:
            _store(group.description, changes)
            scaling = group.description["scalingConfig"]
            scaling.update(sizes)
            # The autoscaler may have moved the size while the update ran.
            scaling["desiredSize"] = min(max(scaling["desiredSize"], scaling["minSize"]), scaling["maxSize"])
            sync_nodes(self._region, cluster, group)

        labels, taints = call.params.get("labels", {}), call.params.get("taints", {})
        summary = {
            "LabelsToAdd": labels.get("addOrUpdateLabels"),
            "LabelsToRemove": labels.get("removeLabels"),
            "TaintsToAdd": taints.get("addOrUpdateTaints"),
            "TaintsToRemove": taints.get("removeTaints"),
            **{name[0].upper() + name[1:]: size for name, size in sizes.items()},
        }
        failure = injected_failure(self._region, group, launches=sizes.get("desiredSize", 0) > len(group.instances))
        error = failure.as_update_error(group) if failure else None
        return start_update(self._region, group, "ConfigUpdate", summary, apply, error)

    def update_nodegroup_version(self, call: Call) -> Json:
        cluster, group = self._find(call)
        require_idle(group, "Nodegroup")
        changes, template = machine_rules.planned_roll(self._region, cluster, group, call.params)

        def apply() -> None:
            _store(group.description, changes)
            group.template = template
            group.instances.clear()
            sync_nodes(self._region, cluster, group)

        summary = {
            "Version": changes["version"],
            "ReleaseVersion": changes["releaseVersion"],
            "LaunchTemplateVersion": changes.get("launchTemplate", {}).get("version"),
        }
        force = call.params.get("force", False)
        injected = injected_failure(self._region, group, launches=bool(group.instances), force=force)
        failure = injected or launch_failure(self._region, cluster, group, template)
        error = failure.as_update_error(group) if failure else None
        return start_update(self._region, group, "VersionUpdate", summary, apply, error)

    def delete_nodegroup(self, call: Call) -> Json:
        cluster, group = self._find(call)
        if group.has_running_update:
            raise in_use("Nodegroup cannot be deleted as it has an update in progress")

        def finish() -> None:
            if self._aws.leaks_interfaces and group.instances:
                self._region.moto_ec2.create_network_interface(
                    self._region.subnets(group.description["subnets"])[0],
                    None,
                    group_ids=sorted(set(group.template.security_groups)) or [cluster.security_group_id],
                    description=f"aws-K8S-{group.instances[0].id}",
                )
            del cluster.nodegroups[group.name]
            self._region.autoscaling.groups.pop(group.scaling_group_name, None)
            sync_nodes(self._region, cluster, group)

        if group.status != "DELETING":
            group.status = "DELETING"
            self._aws.schedule(finish)
        return {"nodegroup": group.description}
