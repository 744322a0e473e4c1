"""What EC2, IAM and SSM know about instance types, subnets, reservations, roles and images. Each is asked once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

from ..._core.errors import GpuReadyError, NotFoundError, some
from ..._core.inputs import Json
from ..._model.machine import MachineType
from ..._model.pool import Gpu
from .routes import WayOut, way_out
from .session import Aws

_MOST_TYPES_PER_CALL = 100


@dataclass(frozen=True, kw_only=True)
class InstanceType(MachineType):
    """An EC2 instance type. Its zones cost a call of their own, so they come from `Catalog.zones_offering`."""

    arm: bool
    neuron: bool
    has_gpu_slice: bool  # a fraction of a card, which counts as one GPU
    efa_cards: tuple[int, ...]  # the indexes of the network cards that take an EFA
    efa_only_cards: tuple[int, ...]  # those of them that carry no IP traffic
    local_disk_gib: int  # of all its NVMe disks


@dataclass(frozen=True)
class Subnet:
    id: str
    zone: str
    vpc: str
    gives_public_addresses: bool
    free_addresses: int


@dataclass(frozen=True)
class Reservation:
    instance_type: str
    zone: str
    capacity_block: bool
    free: int
    state: str
    start: datetime | None
    end: datetime | None
    placement_group: str | None


class Catalog:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self.region = aws.region
        self._types: dict[str, InstanceType | None] = {}
        self._subnets: dict[str, Subnet] = {}
        # Not as decorators, whose cache would be shared by all catalogs and outlive them.
        self.zones_offering = cache(self._zones_offering)
        self.reservation = cache(self._reservation)
        self.role_arn = cache(self._role_arn)
        self._route_tables = cache(self._read_route_tables)
        self.latest_release = cache(self._latest_release)

    def load_instance_types(self, names: Iterable[str]) -> None:
        missing = sorted(set(names) - set(self._types))
        for start in range(0, len(missing), _MOST_TYPES_PER_CALL):
            batch = missing[start : start + _MOST_TYPES_PER_CALL]
            try:
                found = list(
                    self._aws.pages(
                        "ec2", "describe_instance_types", "look up instance types", "InstanceTypes", InstanceTypes=batch
                    )
                )
            except GpuReadyError as error:
                if error.details.get("code") not in ("InvalidInstanceType", "InvalidInstanceType.NotFound"):
                    raise
                found = []
                # One unknown name fails the whole call.
                for name in batch if len(batch) > 1 else ():
                    self.load_instance_types([name])
            self._types |= {data["InstanceType"]: _instance_type(data) for data in found}
            for name in batch:
                self._types.setdefault(name, None)

    def machine_type(self, name: str) -> InstanceType | None:
        """The type of that name, or None if EC2 does not know it in this region."""
        self.load_instance_types([name])
        return self._types[name]

    def accelerated_types(self) -> list[InstanceType]:
        """Those of the families with GPUs, for which EC2 has no filter of its own."""
        filters = [{"Name": "instance-type", "Values": ["g*", "p*"]}]
        found = self._aws.pages(
            "ec2", "describe_instance_types", "list the instance types", "InstanceTypes", Filters=filters
        )
        types = list(map(_instance_type, found))
        self._types |= {each.name: each for each in types}
        return types

    def subnets(self, ids: Iterable[str]) -> list[Subnet]:
        """The subnets among these that exist. A filter, unlike a list of ids, does not fail on a missing one."""
        wanted = sorted(set(ids))
        if missing := [subnet for subnet in wanted if subnet not in self._subnets]:
            filters = [{"Name": "subnet-id", "Values": missing}]
            for data in self._aws.pages("ec2", "describe_subnets", "look up subnets", "Subnets", Filters=filters):
                self._subnets[data["SubnetId"]] = Subnet(
                    data["SubnetId"],
                    data["AvailabilityZone"],
                    data["VpcId"],
                    data.get("MapPublicIpOnLaunch", False),
                    data["AvailableIpAddressCount"],
                )
        return [self._subnets[subnet] for subnet in wanted if subnet in self._subnets]

    def way_out(self, subnet: Subnet) -> WayOut:
        return way_out(subnet.id, subnet.gives_public_addresses, self._route_tables(subnet.vpc))

    def _read_route_tables(self, vpc: str) -> list[Json]:
        filters = [{"Name": "vpc-id", "Values": [vpc]}]
        return list(self._aws.pages("ec2", "describe_route_tables", "read the routes", "RouteTables", Filters=filters))

    def security_groups(self, ids: Iterable[str]) -> dict[str, str]:
        """The VPC of each of these security groups that exists."""
        filters = [{"Name": "group-id", "Values": sorted(ids)}]
        groups = self._aws.pages(
            "ec2", "describe_security_groups", "look up security groups", "SecurityGroups", Filters=filters
        )
        return {group["GroupId"]: group["VpcId"] for group in groups}

    def _zones_offering(self, instance_type: str) -> frozenset[str]:
        return frozenset(self.offerings([instance_type]).get(instance_type, ()))

    def offerings(self, instance_types: list[str]) -> dict[str, set[str]]:
        """The zones of each type that is offered in some."""
        offerings = self._aws.pages(
            "ec2",
            "describe_instance_type_offerings",
            f"look up the zones that offer {some(instance_types)}",
            "InstanceTypeOfferings",
            LocationType="availability-zone",
            Filters=[{"Name": "instance-type", "Values": instance_types}],
        )
        zones: dict[str, set[str]] = {}
        for offering in offerings:
            zones.setdefault(offering["InstanceType"], set()).add(offering["Location"])
        return zones

    def _reservation(self, reservation_id: str) -> Reservation | None:
        action = f"look up the reservation {reservation_id}"
        try:
            reply = self._aws.call(
                "ec2", "describe_capacity_reservations", action, CapacityReservationIds=[reservation_id]
            )
        except GpuReadyError as error:
            if not error.details.get("code", "").startswith("InvalidCapacityReservationId"):
                raise
            return None
        for data in reply["CapacityReservations"]:
            return Reservation(
                instance_type=data["InstanceType"],
                zone=data["AvailabilityZone"],
                capacity_block=data.get("ReservationType") == "capacity-block",
                free=data.get("AvailableInstanceCount", 0),
                state=data.get("State", ""),
                start=data["StartDate"].astimezone(UTC) if "StartDate" in data else None,
                end=data["EndDate"].astimezone(UTC) if "EndDate" in data else None,
                placement_group=data.get("PlacementGroupArn", "").partition(":placement-group/")[2] or None,
            )
        return None

    def _role_arn(self, name: str) -> str | None:
        try:
            return str(self._aws.call("iam", "get_role", f"look up the IAM role {name}", RoleName=name)["Role"]["Arn"])
        except NotFoundError:
            return None

    def _latest_release(self, parameter: str) -> str:
        reply = self._aws.call(
            "ssm", "get_parameter", f"look up the latest image release at {parameter}", Name=parameter
        )
        return str(reply["Parameter"]["Value"])


def _instance_type(data: Json) -> InstanceType:
    nvidia = [gpu for gpu in data.get("GpuInfo", {}).get("Gpus", ()) if gpu.get("Manufacturer") == "NVIDIA"]
    # A type with a fraction of a GPU has a Count of 0.
    count = sum(gpu.get("LogicalGpuCount") or gpu.get("Count") or 1 for gpu in nvidia)
    network = data.get("NetworkInfo", {})
    cards = network.get("NetworkCards") or [{"NetworkCardIndex": 0}]
    most_efas = network.get("EfaInfo", {}).get("MaximumEfaInterfaces", 1) if network.get("EfaSupported") else 0
    kinds = {card["NetworkCardIndex"]: card.get("InterfaceTypes", ["efa"]) for card in cards}
    capable = [index for index in kinds if "efa" in kinds[index] or (index and "efa-only" in kinds[index])]
    local = data.get("InstanceStorageInfo", {})
    return InstanceType(
        name=data["InstanceType"],
        arm="arm64" in data["ProcessorInfo"]["SupportedArchitectures"],
        gpu=Gpu(nvidia[0]["Name"], count) if nvidia else None,
        gpu_memory_gb=round(nvidia[0].get("MemoryInfo", {}).get("SizeInMiB", 0) / 1024) or None if nvidia else None,
        vcpus=data.get("VCpuInfo", {}).get("DefaultVCpus"),
        has_gpu_slice=any(not gpu.get("Count") for gpu in nvidia),
        neuron="NeuronInfo" in data,
        # An older botocore drops InterfaceTypes. Where cards outnumber EFAs, it is the first that has none.
        efa_cards=tuple(capable[-most_efas:]) if most_efas else (),
        efa_only_cards=tuple(index for index in capable if "efa" not in kinds[index]),
        local_disk_gib=local["TotalSizeInGB"] * 10**9 // 2**30
        if local.get("NvmeSupport", "unsupported") != "unsupported"
        else 0,
    )
