"""The machines of a node group, as they join the cluster."""

from __future__ import annotations

from typing import TYPE_CHECKING

from moto.ec2.models.instance_types import INSTANCE_TYPES

from tests.sandbox.aws.eks.state import EksCluster, Instance, NodeGroup
from tests.sandbox.aws.images import PATCH_VERSIONS, Image, minor
from tests.sandbox.aws.wire import Json
from tests.sandbox.machines import Machine

if TYPE_CHECKING:
    from tests.sandbox.aws.region import Region

_EFFECTS = {"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute", "PREFER_NO_SCHEDULE": "PreferNoSchedule"}


def sync_nodes(region: Region, cluster: EksCluster, group: NodeGroup) -> None:
    """Launch or end instances to reach the desired size, and show the cluster the group as it is now."""
    # A group that has failed keeps the machines that it got.
    sizes = {"DELETING": 0, "CREATE_FAILED": len(group.instances)}
    size = sizes.get(group.status, group.description["scalingConfig"]["desiredSize"])
    del group.instances[size:]
    while len(group.instances) < size and (zones := zones_with_stock(region, group)):
        region.instances_launched += 1
        taken = [each.zone for each in group.instances]
        group.instances.append(Instance(region.instances_launched, min(zones, key=taken.count)))
    if cluster.control_plane:
        cluster.control_plane.set_machines(group.name, [_machine(region, group, each) for each in group.instances])


def zones_with_stock(region: Region, group: NodeGroup) -> list[str]:
    def has_stock(zone: str) -> bool:
        most = region.aws.stock.get((group.instance_type, zone))
        alike = (each for each in region.nodegroups if each.instance_type == group.instance_type)
        return most is None or sum(machine.zone == zone for each in alike for machine in each.instances) < most

    return list(filter(has_stock, group.zones))


def _machine(region: Region, group: NodeGroup, instance: Instance) -> Machine:
    description, hardware = group.description, INSTANCE_TYPES[group.instance_type]
    image_id = group.template.data.get("ImageId")
    image = Image(region.aws.custom_images.get(image_id or "", description["amiType"]))
    gpus = [gpu for gpu in hardware.get("GpuInfo", {}).get("Gpus", []) if gpu["Manufacturer"] == "NVIDIA"]
    labels = {
        **description.get("labels", {}),
        "eks.amazonaws.com/nodegroup": group.name,
        "eks.amazonaws.com/capacityType": description["capacityType"],
        "eks.amazonaws.com/nodegroup-image": image_id or image.image_id(description["releaseVersion"]),
        "node.kubernetes.io/instance-type": group.instance_type,
        "beta.kubernetes.io/instance-type": group.instance_type,
        "topology.kubernetes.io/region": region.name,
        "topology.kubernetes.io/zone": instance.zone,
    }
    if template := description.get("launchTemplate"):
        labels["eks.amazonaws.com/sourceLaunchTemplateId"] = template["id"]
        labels["eks.amazonaws.com/sourceLaunchTemplateVersion"] = template["version"]
    if gpus and image.has_nvidia and not image.is_bottlerocket and minor(description["version"]) >= 35:
        labels["nvidia.com/gpu.present"] = "true"
    subnet, host = divmod(instance.serial, 240)
    return Machine(
        name=f"ip-10-0-{subnet}-{host + 10}.{region.name}.compute.internal",
        labels=labels,
        taints=[taint | {"effect": _EFFECTS[taint["effect"]]} for taint in description.get("taints", [])],
        provider_id=f"aws:///{instance.zone}/{instance.id}",
        reboots=instance.reboots,
        arch="arm64" if "arm64" in hardware["ProcessorInfo"]["SupportedArchitectures"] else "amd64",
        os_image=image.os_name,
        kubelet_version=f"v{PATCH_VERSIONS[description['version']]}-eks-113cf36",
        gpus=sum(gpu.get("LogicalGpuCount") or gpu["Count"] for gpu in gpus),
        gpu_model=_product_name(gpus[0]) if gpus else "",
        efa_interfaces=group.template.efa_interfaces,
        has_driver=image.has_nvidia,
        has_toolkit=image.has_nvidia,
        has_device_plugin=image.has_nvidia and image.is_bottlerocket,
        nvidia_is_default_runtime=image.has_nvidia,
    )


def _product_name(gpu: Json) -> str:
    brand = "Tesla" if gpu["Name"] in ("K80", "M60", "T4", "V100") else "NVIDIA"
    return f"{brand} {gpu['Name']}"
