"""The settings that a node group gets once, when it is created."""

from __future__ import annotations

from functools import cached_property

from ..._core.errors import ReservationFullError
from ..._core.inputs import Json, refuse
from ..._core.markers import CREATED_FOR_TAG
from ..._core.run import Run
from ..._model.node_labels import successor_name
from ..._model.pool import Fields
from ..._model.spec import PoolSpec
from ..._pools.provider import Wanted
from . import hardware, images, subnets, successor
from .catalog import Catalog, InstanceType, Reservation, Subnet
from .cluster import EksCluster
from .iam import Roles
from .neighbours import Neighbours
from .node_group import NodeGroup
from .rules import MOST_MACHINE_TAGS, TEMPLATE_FIELDS
from .versions import Versions

_NEW_TEMPLATE: Json = {
    # EKS's own 20 GiB does not hold two CUDA images.
    "disk.size_gb": 100,
    "disk.type": "gp3",
    "disk.encrypted": True,
    "compact_placement": False,
    "eks.efa": False,
    "eks.security_groups": (),
    # Pods that use instance metadata, such as the CSI drivers, are one hop further away than the node.
    "eks.metadata_hop_limit": 2,
}


class NewGroups:
    def __init__(self, cluster: EksCluster, catalog: Catalog, versions: Versions, run: Run, preflight: bool) -> None:
        self._cluster = cluster
        self._catalog = catalog
        self._versions = versions
        self._run = run
        self._preflight = preflight
        self.neighbours = Neighbours()
        self.prerequisites: list[str] = []

    def draft(self, wanted: Wanted) -> NodeGroup:
        spec, fields = wanted.spec, wanted.fields
        reference, users_template = self._versions.users_template(wanted)
        if reference:
            hardware.check_fits_template(spec, users_template, reference["name"])
            fields |= users_template
        instances = hardware.instance_types(spec, fields, self._catalog, self._cluster.aws.region)
        ami_type = hardware.ami_type_for(spec, fields, instances[0])
        self._warn_of_driver(spec, instances[0], ami_type)
        hardware.check_fabric(spec, fields, instances)
        reservation = hardware.reservation_for(spec, fields, self._catalog)
        if reservation and not wanted.ignores_stock:
            try:
                hardware.check_room(spec, reservation, fields.count)
            except ReservationFullError:
                self._catalog.reservation.cache_clear()  # a later attempt must look again
                raise
        template = users_template
        if not reference:
            fields |= hardware.placement(spec, reservation, fields) | self._fitting_defaults(wanted)
            template = our_template(spec, fields, self._cluster)
            hardware.check_boot(spec, template, ami_type, instances)
        several_interfaces = bool(fields.get("eks.efa")) and len(instances[0].efa_cards) > 1
        is_block = bool(reservation and reservation.capacity_block)
        description: Json = {
            "nodegroupName": successor_name(spec.name, wanted.generation),
            "status": "PLANNED",
            "subnets": self._subnets(wanted, fields, reservation, several_interfaces),
            "nodeRole": self._node_role(spec, fields.get("eks.node_role")),
            # A capacity block's template names the instance type, and it may stand in one place only.
            "instanceTypes": None if is_block or template.has("instance_type") else list(fields.instance_types),
            "amiType": ami_type,
            "capacityType": "CAPACITY_BLOCK" if is_block else "SPOT" if fields.spot else "ON_DEMAND",
            "launchTemplate": reference,
            "tags": {CREATED_FOR_TAG: self._cluster.name},
            **successor.kept_settings(wanted.predecessor),
            **self._versions.of_new_group(spec, ami_type),
        }
        if fields.reservation:
            # The default strategy adds nodes before it removes any, for which a full reservation has no room.
            description["updateConfig"] = description.get("updateConfig", {"maxUnavailable": 1}) | {
                "updateStrategy": "MINIMAL"
            }
        template = template.replace(instance_types=fields.instance_types)
        is_named = "eks.node_role" in spec.fields or (wanted.defaults.get("eks.node_role") and not wanted.predecessor)
        return NodeGroup(
            description=description, template=template, has_our_template=not reference, borrows_role=not is_named
        )

    def _fitting_defaults(self, wanted: Wanted) -> Json:
        """What a template of ours gets unless it is stated: the neighbours' security groups, the old script, tags."""
        spec, fields = wanted.spec, wanted.fields
        defaults: Json = {}
        if "eks.security_groups" not in spec.fields and not fields.get("eks.security_groups"):
            defaults["eks.security_groups"] = self.neighbours.shared_security_groups
        old = wanted.predecessor.fields if wanted.predecessor else Fields()
        if "eks.user_data" not in spec.fields:
            defaults["eks.user_data"] = fields.get("eks.user_data") or old.get("eks.user_data")
        if "eks.machine_tags" not in spec.fields:
            # The pool's tags may have changed since its machines got them.
            own = {key: value for key, value in (old.get("eks.machine_tags") or {}).items() if key not in old.tags}
            tags = {**own, **(wanted.defaults.get("eks.machine_tags") or {}), **fields.tags}
            if len(tags) > MOST_MACHINE_TAGS:
                self._run.warn(
                    f"The machines of pool '{spec.name}' get none of its {len(tags)} tags, as they have room for "
                    f"{MOST_MACHINE_TAGS}. Choose some in eks.machine_tags."
                )
                tags = {}
            defaults["eks.machine_tags"] = tags or None
        return defaults

    def _warn_of_driver(self, spec: PoolSpec, instance: InstanceType, ami_type: str) -> None:
        if ami_type != images.CUSTOM and instance.name.partition(".")[0] in images.FAMILIES_NEEDING_A_CUSTOM_IMAGE:
            self._run.warn(
                f"Pool '{spec.name}': {instance.name} needs driver 595 or later, which EKS's own images may not have. "
                "If its GPUs stay unusable, give an image of your own through eks.launch_template."
            )

    def _subnets(
        self, wanted: Wanted, fields: Fields, reservation: Reservation | None, several_interfaces: bool
    ) -> list[str]:
        spec = wanted.spec
        zones = subnets.usable_zones(
            spec, fields.instance_types, reservation.zone if reservation else None, self._catalog
        )
        hardware.check_one_zone(spec, fields, set(spec.fields.zones))
        network = self._cluster.network

        def look_up(ids: list[str]) -> list[Subnet]:
            return subnets.existing_subnets(ids, network.get("vpcId"), spec.where("eks.subnets"), self._catalog)

        if "eks.subnets" in spec.fields:
            chosen = look_up(spec.get("eks.subnets"))
            subnets.check_stated(spec, chosen, zones)
            hardware.check_one_zone(spec, fields, {subnet.zone for subnet in chosen})
        else:
            inherited = wanted.predecessor.fields["eks.subnets"] if wanted.predecessor else ()
            if given := wanted.defaults.get("eks.subnets"):
                offered = [look_up(given)]
            elif of_cluster := network.get("subnetIds"):
                # The cluster's own may be for its control plane alone.
                offered = [self._catalog.subnets(self.neighbours.subnets(of_cluster)), look_up(of_cluster)]
            else:
                return []
            rank = subnets.ranking(self._catalog, self.neighbours.proven_subnets, several_interfaces)
            one_zone = bool(fields.compact_placement or fields.get("eks.efa"))
            chosen = subnets.choose(spec, [look_up(list(inherited)), *offered], zones, one_zone, rank)
        return [subnet.id for subnet in chosen]

    def _node_role(self, spec: PoolSpec, stated: str | None) -> str:
        if stated and stated.startswith("arn:"):
            return stated
        if not stated and len(self.neighbours.roles) == 1:
            return min(self.neighbours.roles)
        name = stated or self._cluster.node_role_name
        if arn := self._catalog.role_arn(name):
            if self._preflight and not stated and arn not in self.neighbours.roles and self._own_role_is_unfinished:
                self.prerequisites = ["node_role"]
            return arn
        if stated:
            raise refuse(
                spec.where("eks.node_role"), f"'{name}' does not exist in IAM", "Check its name, or give its ARN."
            )
        if not self._preflight:
            cause = f"is not given, the cluster's other groups do not suggest one, and IAM has no role '{name}'"
            raise refuse(
                spec.where("eks.node_role"), cause, "Give one, or use the role gpuready.k8s.eks, which makes it."
            )
        self.prerequisites = ["node_role"]
        return name

    @cached_property
    def _own_role_is_unfinished(self) -> bool:
        roles = Roles(self._cluster, self._run)
        role = roles.find(self._cluster.node_role_name)
        return role is not None and roles.is_unfinished(role, "node")


def our_template(spec: PoolSpec, fields: Fields, cluster: EksCluster) -> Fields:
    """The fields that go in a launch template of ours, with their defaults."""
    template = Fields(
        {name: _NEW_TEMPLATE.get(name) if fields.get(name) is None else fields[name] for name in TEMPLATE_FIELDS}
    )
    # The cluster's own group is always there, so it is not read back as one of the pool's.
    implied = cluster.network.get("clusterSecurityGroupId")
    groups = tuple(group for group in fields.get("eks.security_groups") or () if group != implied)
    template |= {"eks.security_groups": groups, "reserved_placement": fields.get("reserved_placement")}
    for name, kinds in (("eks.disk_iops", ("gp3", "io")), ("eks.disk_throughput", ("gp3",))):
        if name not in spec.fields and not (template.disk_type or "").startswith(kinds):
            template |= {name: None}
    if spec.fields.disk_encrypted is False:
        return template.replace(disk_key=None)
    return template.replace(disk_encrypted=True) if template.disk_key else template
