"""The machines of node groups, as EC2 and Auto Scaling show and tend them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from moto.ec2.models.instance_types import INSTANCE_TYPES

from tests.sandbox.aws.ec2 import matches
from tests.sandbox.aws.eks.nodes import sync_nodes
from tests.sandbox.aws.eks.state import EksCluster, Instance, NodeGroup
from tests.sandbox.aws.errors import AwsError
from tests.sandbox.aws.wire import Call, Json

if TYPE_CHECKING:
    from tests.sandbox.aws.region import Region


class Instances:
    def __init__(self, region: Region) -> None:
        self._region = region

    def _all(self) -> dict[str, tuple[EksCluster, NodeGroup, Instance]]:
        return {
            instance.id: (cluster, group, instance)
            for cluster in self._region.clusters.values()
            for group in cluster.nodegroups.values()
            for instance in group.instances
        }

    def describe_instances(self, call: Call) -> Json:
        found = [_described(*each) for each in self._all().values()]
        found += self._region.aws.other_instances
        filters = call.params.get("Filters", [])
        if "InstanceIds" in call.params:
            raise NotImplementedError
        launches = [{"Instances": [each]} for each in found if all(matches(each, f) for f in filters)]
        return call.paged("Reservations", launches)

    def reboot_instances(self, call: Call) -> Json:
        known = self._all()
        if missing := [each for each in call.params["InstanceIds"] if each not in known]:
            raise AwsError("InvalidInstanceID.NotFound", f"The instance ID '{missing[0]}' does not exist")
        for cluster, group, instance in map(known.__getitem__, call.params["InstanceIds"]):
            instance.reboots += 1
            sync_nodes(self._region, cluster, group)
        return {}

    def terminate_instance_in_auto_scaling_group(self, call: Call) -> Json:
        name = call.params["InstanceId"]
        if name not in self._all() or self._all()[name][2].is_terminating:
            message = f"Instance Id not found - No managed instance found for instance ID: {name}"
            raise AwsError("ValidationError", message)
        cluster, group, instance = self._all()[name]
        instance.is_terminating = True

        def finish() -> None:
            if instance in group.instances:
                group.instances.remove(instance)
                group.description["scalingConfig"]["desiredSize"] -= call.params["ShouldDecrementDesiredCapacity"]
                sync_nodes(self._region, cluster, group)

        self._region.aws.schedule(finish)
        scaling_group = self._region.autoscaling.groups[group.scaling_group_name]
        return {"Activity": scaling_group.record(self._region.aws.timeline.now(), f"Terminating EC2 instance: {name}")}


def _described(cluster: EksCluster, group: NodeGroup, instance: Instance) -> Json:
    tags = {f"kubernetes.io/cluster/{cluster.name}": "owned", "eks:nodegroup-name": group.description["nodegroupName"]}
    cpus = INSTANCE_TYPES[group.instance_type]["VCpuInfo"]
    return {
        "InstanceId": instance.id,
        "InstanceType": group.instance_type,
        "State": {"Code": 16, "Name": "running"},
        "Placement": {"AvailabilityZone": instance.zone, "Tenancy": "default"},
        "CpuOptions": {"CoreCount": cpus.get("DefaultCores"), "ThreadsPerCore": cpus.get("DefaultThreadsPerCore")},
        "InstanceLifecycle": {"SPOT": "spot", "CAPACITY_BLOCK": "capacity-block"}.get(
            group.description["capacityType"]
        ),
        "SecurityGroups": [{"GroupId": each} for each in group.template.security_groups or [cluster.security_group_id]],
        "Tags": [{"Key": key, "Value": value} for key, value in tags.items()],
        "CapacityReservationId": group.template.reservation_id,
    }
