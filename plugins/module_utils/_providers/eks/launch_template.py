"""A launch template's data, to and from a pool's fields."""

from __future__ import annotations

from ..._core.inputs import Json
from ..._model.pool import Fields
from . import user_data
from .catalog import InstanceType
from .images import data_disk_of
from .session import tag_mapping

_TAGGED = ("instance", "volume", "network-interface")


def template_fields(data: Json, ami_type: str, cluster_group: str, efa_group: str | None) -> Fields:
    """The pool fields that a template's data sets.

    The two security groups are those that the collection adds by itself.
    """
    disk = _data_disk(data, ami_type)
    interfaces = data.get("NetworkInterfaces") or []
    groups = data.get("SecurityGroupIds") or (interfaces[0].get("Groups", ()) if interfaces else ())
    target = data.get("CapacityReservationSpecification", {}).get("CapacityReservationTarget", {})
    return Fields(
        disk_size_gb=disk.get("VolumeSize"),
        disk_type=disk.get("VolumeType"),
        disk_encrypted=disk.get("Encrypted"),
        disk_key=disk.get("KmsKeyId"),
        reservation=target.get("CapacityReservationId") or target.get("CapacityReservationResourceGroupArn"),
        compact_placement=bool(data.get("Placement", {}).get("GroupName")),
    ) | {
        "eks.efa": any(interface.get("InterfaceType", "").startswith("efa") for interface in interfaces),
        "eks.security_groups": tuple(sorted(set(groups) - {cluster_group, efa_group})),
        "lacks_cluster_group": bool(groups) and cluster_group not in groups,
    }


def our_template_fields(data: Json, ami_type: str) -> Json:
    """The further fields that are read only from a template of ours. In another's, its owner goes on changing them."""
    disk = _data_disk(data, ami_type)
    tags = (each.get("Tags") for each in data.get("TagSpecifications", ()) if each.get("ResourceType") == "instance")
    interfaces = (each.get("InterfaceType", "") for each in data.get("NetworkInterfaces", ()))
    is_reserved = "CapacityReservationTarget" in data.get("CapacityReservationSpecification", {})
    return {
        "eks.disk_iops": disk.get("Iops"),
        "eks.disk_throughput": disk.get("Throughput"),
        "eks.metadata_hop_limit": data.get("MetadataOptions", {}).get("HttpPutResponseHopLimit"),
        "eks.machine_tags": tag_mapping(next(tags, None)) or None,
        **user_data.decoded(data.get("UserData", "")),
        "efa_interfaces": sum(kind.startswith("efa") for kind in interfaces),
        "reserved_placement": data.get("Placement", {}).get("GroupName") if is_reserved else None,
    }


def _data_disk(data: Json, ami_type: str) -> Json:
    disks: dict[str, Json] = {
        each.get("DeviceName"): each.get("Ebs", {}) for each in data.get("BlockDeviceMappings", ())
    }
    return disks.get(data_disk_of(ami_type), {})


def template_data(fields: Fields, instance: InstanceType, placement_group: str, implied_groups: list[str]) -> Json:
    disk = {
        "VolumeSize": fields.disk_size_gb,
        "VolumeType": fields.disk_type,
        "Encrypted": fields.disk_encrypted,
        "KmsKeyId": fields.disk_key,
        "Iops": fields.get("eks.disk_iops"),
        "Throughput": fields.get("eks.disk_throughput"),
        "DeleteOnTermination": True,
    }
    data: Json = {
        "BlockDeviceMappings": [
            {
                "DeviceName": data_disk_of(fields["eks.ami_type"]),
                "Ebs": {name: value for name, value in disk.items() if value is not None},
            }
        ],
        "MetadataOptions": {"HttpTokens": "required", "HttpPutResponseHopLimit": fields["eks.metadata_hop_limit"]},
    }
    if encoded := user_data.encoded(fields, fields["eks.ami_type"]):
        data["UserData"] = encoded
    if tags := [{"Key": key, "Value": value} for key, value in sorted((fields.get("eks.machine_tags") or {}).items())]:
        data["TagSpecifications"] = [{"ResourceType": kind, "Tags": tags} for kind in _TAGGED]
    # Any group in a template stops EKS from adding the cluster's own, so that one is always among them.
    groups = [*implied_groups, *fields["eks.security_groups"]]
    if fields["eks.efa"]:
        data["NetworkInterfaces"] = efa_interfaces(instance, groups)
    elif fields["eks.security_groups"]:
        data["SecurityGroupIds"] = groups
    if fields.compact_placement:
        data["Placement"] = {"GroupName": fields.get("reserved_placement") or placement_group}
    if reservation := fields.reservation:
        key = "CapacityReservationResourceGroupArn" if reservation.startswith("arn:") else "CapacityReservationId"
        data["CapacityReservationSpecification"] = {"CapacityReservationTarget": {key: reservation}}
    if fields["capacity_block"]:
        data |= {"InstanceMarketOptions": {"MarketType": "capacity-block"}, "InstanceType": instance.name}
    return data


def efa_interfaces(instance: InstanceType, groups: list[str]) -> list[Json]:
    """A template's network interfaces for EFA. Card 0 carries the node's address, with or without EFA."""
    kinds = dict.fromkeys(instance.efa_cards, "efa") | dict.fromkeys(instance.efa_only_cards, "efa-only")
    return [
        {
            "NetworkCardIndex": card,
            "DeviceIndex": 0 if card == 0 else 1,
            "InterfaceType": kinds.get(card, "interface"),
            "Groups": groups,
            "DeleteOnTermination": True,
        }
        for card in sorted({0, *instance.efa_cards})
    ]
