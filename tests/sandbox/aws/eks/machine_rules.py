"""The rules for what a node group's machines are made from: launch template, instance types and image."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from moto.ec2.models.instance_types import INSTANCE_TYPES

from tests.sandbox.aws.eks.boot_rules import check_boot
from tests.sandbox.aws.eks.state import EksCluster, NodeGroup, Template
from tests.sandbox.aws.errors import invalid_parameter, invalid_request
from tests.sandbox.aws.images import Image
from tests.sandbox.aws.launch_templates import find_template, find_version
from tests.sandbox.aws.wire import Json

if TYPE_CHECKING:
    from tests.sandbox.aws.region import Region


def resolve_template(region: Region, cluster: EksCluster, reference: Json) -> tuple[Json, Template]:
    """The reference as describe shows it, and the data that it points at."""
    if ("id" in reference) == ("name" in reference):
        raise invalid_parameter("Either provide launch template ID or launch template name in the request.")
    found = find_template(region.moto_ec2, reference.get("id"), reference.get("name"))
    version = found and find_version(found, reference.get("version", "$Default"))
    if not version:
        raise invalid_parameter(f"Launch template could not be found: {reference}")
    template = Template(version.data)
    _check_template(template)
    region.require_security_groups(template.security_groups, cluster.vpc_id)
    if template.placement_group and template.placement_group not in region.ec2.placement_groups:
        raise invalid_request(f"The placement group '{template.placement_group}' is unknown.")
    return {"name": found.name, "version": str(version.number), "id": found.id}, template


def _check_template(template: Template) -> None:
    data = template.data
    forbidden = {
        "an instance profile": "IamInstanceProfile" in data,
        "a subnet": any("SubnetId" in interface for interface in template.interfaces),
        "a spot request": data.get("InstanceMarketOptions", {}).get("MarketType") == "spot",
        "hibernation": data.get("HibernationOptions", {}).get("Configured"),
        "a shutdown behavior": "InstanceInitiatedShutdownBehavior" in data,
        "security groups on the instance together with network interfaces": template.interfaces
        and (data.get("SecurityGroupIds") or data.get("SecurityGroups")),
    }
    for what, is_present in forbidden.items():
        if is_present:
            raise invalid_request(f"You cannot specify {what} in the launch template of a node group.")


def machine_fields(region: Region, cluster: EksCluster, params: Json, template: Template) -> Json:
    """The fields of a new node group that describe its machines, with defaults filled in."""
    fields: Json = {"capacityType": params.get("capacityType", "ON_DEMAND")}
    if "launchTemplate" in params:
        if "diskSize" in params:
            raise invalid_parameter("Disk size must be specified within the launch template.")
        if "remoteAccess" in params:
            raise invalid_parameter("Remote access configuration cannot be specified with a launch template.")
    else:
        fields["diskSize"] = params.get("diskSize", 20)
        if not 1 <= fields["diskSize"] <= 16384:
            raise invalid_parameter("diskSize must be between 1 and 16384 GiB.")
    if params.get("instanceTypes") or "InstanceType" not in template.data:
        fields["instanceTypes"] = list(params.get("instanceTypes") or ["t3.medium"])
    ami_type = params.get("amiType", "CUSTOM" if "ImageId" in template.data else "AL2023_x86_64_STANDARD")
    if params.get("version", cluster.version) != cluster.version:
        raise invalid_parameter(f"Nodegroup Kubernetes version should be equal to cluster version {cluster.version}")
    return fields | {"amiType": ami_type} | _image_fields(region, Image(ami_type), cluster.version, params, template)


def _image_fields(region: Region, image: Image, version: str, params: Json, template: Template) -> Json:
    if image.is_custom != ("ImageId" in template.data):
        raise invalid_parameter("The AMI type must be CUSTOM if, and only if, the launch template has an image id.")
    if image.is_custom:
        if params.keys() & {"version", "releaseVersion"}:
            raise invalid_parameter("You cannot specify version or releaseVersion when using a custom AMI.")
        return {"version": version, "releaseVersion": template.data["ImageId"]}
    if not image.exists_for(version):
        raise invalid_parameter(f"AMI Type {image.ami_type} is only supported for kubernetes versions 1.32 or earlier")
    release = params.get("releaseVersion") or image.release(version, region.aws.release_date)
    pattern = r"\d+\.\d+\.\d+-[0-9a-f]{8}" if image.is_bottlerocket else rf"{re.escape(version)}\.\d+-\d{{8}}"
    if not re.fullmatch(pattern, release):
        raise invalid_parameter(f"Requested release version {release} is not valid for kubernetes version {version}.")
    return {"version": version, "releaseVersion": release}


def check_hardware(region: Region, description: Json, template: Template, zones: list[str]) -> None:
    """Check that the instance types, the image, the interfaces and the reservation fit together."""
    if "instanceTypes" in description and "InstanceType" in template.data:
        raise invalid_parameter("Cannot specify instance types in both the launch template and the request.")
    types = description.get("instanceTypes") or [template.data.get("InstanceType")]
    if len(types) > 20 or len(set(types)) < len(types):
        raise invalid_parameter("Specify at most 20 instance types, each of them once.")
    image = Image(description["amiType"])
    check_boot(image, template)
    for name in types:
        if name not in INSTANCE_TYPES:
            raise invalid_parameter(f"The following supplied instance types do not exist: [{name}]")
        architectures = INSTANCE_TYPES[name]["ProcessorInfo"]["SupportedArchitectures"]
        if not image.is_custom and image.architecture not in architectures:
            raise invalid_parameter(f"[{name}] is not a valid instance type for requested amiType {image.ami_type}")
        _check_interfaces(name, template)
    _check_reservation(region, description["capacityType"], types, template, zones)


def _check_interfaces(instance_type: str, template: Template) -> None:
    network = INSTANCE_TYPES[instance_type]["NetworkInfo"]
    if template.efa_interfaces > network.get("EfaInfo", {}).get("MaximumEfaInterfaces", 0):
        raise invalid_request(f"{instance_type} does not support {template.efa_interfaces} EFA interfaces.")
    cards = {card["NetworkCardIndex"]: card for card in network["NetworkCards"]}
    slots = [(each.get("NetworkCardIndex", 0), each.get("DeviceIndex", 0)) for each in template.interfaces]
    if slots and (len(set(slots)) < len(slots) or (0, 0) not in slots):
        raise invalid_request("Each network interface needs a slot of its own, and one must be device 0 of card 0.")
    for slot, interface in zip(slots, template.interfaces, strict=True):
        kind, card = interface.get("InterfaceType", "interface"), cards.get(slot[0])
        if card is None or kind not in card.get("InterfaceTypes", [kind]):
            raise invalid_request(f"Network card {slot[0]} of {instance_type} does not support interface type {kind}.")
        if slot == (0, 0) and kind == "efa-only":
            raise invalid_request("The primary network interface cannot be efa-only.")


def _check_reservation(region: Region, capacity: str, types: list[str], template: Template, zones: list[str]) -> None:
    is_block = capacity == "CAPACITY_BLOCK"
    if is_block != (template.data.get("InstanceMarketOptions", {}).get("MarketType") == "capacity-block"):
        raise invalid_parameter("Capacity type CAPACITY_BLOCK and the market type capacity-block must go together.")
    if is_block and not (template.reservation_id and "InstanceType" in template.data):
        raise invalid_parameter("A capacity block needs its reservation id and instance type in the launch template.")
    if not template.reservation_id:
        return
    reservation = region.ec2.reservations.get(template.reservation_id)
    if reservation is None:
        raise invalid_request(f"The capacity reservation '{template.reservation_id}' was not found")
    if capacity == "SPOT" or is_block != (reservation["ReservationType"] == "capacity-block"):
        raise invalid_parameter(f"Capacity type {capacity} cannot use reservation {template.reservation_id}.")
    if reservation.get("PlacementGroupArn", "").rpartition("/")[2] not in ("", template.placement_group):
        raise invalid_request("The placement group does not match that of the capacity reservation.")
    if types != [reservation["InstanceType"]] or set(zones) != {reservation["AvailabilityZone"]}:
        raise invalid_request(
            f"The capacity reservation is only for {reservation['InstanceType']} in {reservation['AvailabilityZone']}."
        )


def planned_roll(region: Region, cluster: EksCluster, group: NodeGroup, params: Json) -> tuple[Json, Template]:
    """The fields of the description that an UpdateNodegroupVersion call replaces, and the template to use."""
    current, template, changes = group.description, group.template, {}
    if "launchTemplate" in params:
        changes["launchTemplate"], template = resolve_template(region, cluster, params["launchTemplate"])
        if changes["launchTemplate"]["id"] != current.get("launchTemplate", {}).get("id"):
            raise invalid_parameter("A node group can only move to another version of the template it was made with.")
    version = params.get("version", cluster.version)  # the trap: no version means the cluster's
    if version not in (current["version"], cluster.version):
        raise invalid_parameter(f"Version {version} must be the group's own or the cluster's, {cluster.version}.")
    image = Image(current["amiType"])
    changes |= _image_fields(region, image, version, params, template)
    is_older = changes["releaseVersion"].partition("-")[2] < current["releaseVersion"].partition("-")[2]
    if is_older and version == current["version"] and not (image.is_custom or image.is_bottlerocket):
        raise invalid_parameter(f"Release {changes['releaseVersion']} is older than {current['releaseVersion']}.")
    if current["capacityType"] == "CAPACITY_BLOCK" and current["scalingConfig"]["desiredSize"]:
        raise invalid_request("Set the desired size to 0 before updating a capacity block node group.")
    check_hardware(region, current, template, group.zones)
    return changes, template
