"""What EKS remembers. Each resource's `description` is exactly what its describe call returns."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field

from tests.sandbox.aws.errors import not_found
from tests.sandbox.aws.wire import Json
from tests.sandbox.machines import Cluster


@dataclass(frozen=True)
class Template:
    """The data of a launch template version; empty for a node group that has none."""

    data: Json = field(default_factory=dict)

    @property
    def interfaces(self) -> list[Json]:
        return list(self.data.get("NetworkInterfaces", []))

    @property
    def efa_interfaces(self) -> int:
        return sum(interface.get("InterfaceType") in ("efa", "efa-only") for interface in self.interfaces)

    @property
    def security_groups(self) -> list[str]:
        on_interfaces = [group for interface in self.interfaces for group in interface.get("Groups", [])]
        return [*self.data.get("SecurityGroupIds", []), *on_interfaces]

    @property
    def placement_group(self) -> str | None:
        name: str | None = self.data.get("Placement", {}).get("GroupName")
        return name

    @property
    def reservation_id(self) -> str | None:
        target = self.data.get("CapacityReservationSpecification", {}).get("CapacityReservationTarget", {})
        reservation_id: str | None = target.get("CapacityReservationId")
        return reservation_id

    def refers_to(self, resource: str) -> bool:
        return resource in (self.placement_group, self.reservation_id, *self.security_groups)


@dataclass
class Instance:
    serial: int
    zone: str
    reboots: int = 0
    is_terminating: bool = False

    @property
    def id(self) -> str:
        return f"i-{self.serial:017x}"

    def as_member(self) -> Json:
        """As its Auto Scaling group lists it."""
        state = "Terminating:Wait" if self.is_terminating else "InService"
        return {
            "InstanceId": self.id,
            "AvailabilityZone": self.zone,
            "LifecycleState": state,
            "HealthStatus": "Healthy",
        }


@dataclass(kw_only=True)
class Resource:
    description: Json
    updates: dict[str, Json] = field(default_factory=dict)

    @property
    def status(self) -> str:
        return str(self.description["status"])

    @status.setter
    def status(self, value: str) -> None:
        self.description["status"] = value

    @property
    def resting_status(self) -> str:
        return "DEGRADED" if self.description["health"]["issues"] else "ACTIVE"

    @property
    def has_running_update(self) -> bool:
        return any(update["status"] == "InProgress" for update in self.updates.values())


@dataclass(kw_only=True)
class NodeGroup(Resource):
    template: Template
    zones: list[str]
    scaling_group_name: str
    instances: list[Instance] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.description["nodegroupName"])

    @property
    def instance_type(self) -> str:
        return str(self.template.data.get("InstanceType") or self.description["instanceTypes"][0])

    def report_issue(self, code: str, message: str) -> None:
        issue = {"code": code, "message": message, "resourceIds": [self.scaling_group_name]}
        self.description["health"]["issues"].append(issue)

    def degrade(self, code: str | None) -> None:
        if code:
            self.report_issue(code, f"The node group is unhealthy: {code}.")
        else:
            self.description["health"]["issues"].clear()
        if self.status in ("ACTIVE", "DEGRADED"):
            self.status = self.resting_status


@dataclass(kw_only=True)
class EksCluster(Resource):
    creator_is_admin: bool
    has_own_cni: bool = True  # one that is no add-on
    control_plane: Cluster | None = None
    cleanup: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    nodegroups: dict[str, NodeGroup] = field(default_factory=dict)
    addons: dict[str, Resource] = field(default_factory=dict)
    associations: dict[str, Json] = field(default_factory=dict)
    fargate_profiles: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.description["name"])

    @property
    def version(self) -> str:
        return str(self.description["version"])

    @property
    def vpc_id(self) -> str:
        return str(self.description["resourcesVpcConfig"]["vpcId"])

    @property
    def security_group_id(self) -> str:
        return str(self.description["resourcesVpcConfig"]["clusterSecurityGroupId"])

    @property
    def is_usable(self) -> bool:
        return self.status in ("ACTIVE", "UPDATING")

    def nodegroup(self, name: str) -> NodeGroup:
        if name not in self.nodegroups:
            raise not_found(f"No node group found for name: {name}.")
        return self.nodegroups[name]

    def addon(self, name: str) -> Resource:
        if name not in self.addons:
            raise not_found(f"No addon: {name} found in cluster: {self.name}")
        return self.addons[name]
