"""Checks a pool's machines against EC2's data: instance types, image, disk, EFA and reservation."""

from __future__ import annotations

from ..._core.errors import ReservationFullError
from ..._core.inputs import Json, refuse
from ..._model.pool import Fields
from ..._model.spec import PoolSpec
from . import images, user_data
from .catalog import Catalog, InstanceType, Reservation
from .rules import MOST_MACHINE_TAGS, TEMPLATE_FIELDS

_HARD_DISKS = ("st1", "sc1")
_NOT_YET_ACTIVE = ("pending", "scheduled", "payment-pending", "assessing", "delayed")


def instance_types(spec: PoolSpec, fields: Fields, catalog: Catalog, region: str) -> list[InstanceType]:
    where = spec.where("instance_type")
    if not fields.instance_types:
        raise refuse(where, "is missing, and the pool does not exist yet", "Give one, such as g6.xlarge.")
    found = []
    for name in fields.instance_types:
        if (instance := catalog.machine_type(name)) is None:
            raise refuse(where, f"'{name}' is unknown to EC2 in {region}", "Check its spelling and the region.")
        found.append(instance)
    if len({(instance.arm, instance.gpu and instance.gpu.count) for instance in found}) > 1:
        raise refuse(where, "mixes architectures or numbers of GPUs", "Give types of one shape, or make two pools.")
    return found


def check_fits_template(spec: PoolSpec, template: Fields, template_name: str) -> None:
    """Refuses a stated field that the user's own launch template decides otherwise."""
    for name in (*TEMPLATE_FIELDS, *(name for name in ("instance_type", "eks.ami_type") if name in template)):
        if name in spec.fields and spec.get(name) != template.get(name):
            cause = f"is decided by the launch template '{template_name}', which says otherwise"
            raise refuse(spec.where(name), cause, "Change it there, and give the new eks.launch_template_version.")


def ami_type_for(spec: PoolSpec, fields: Fields, instance: InstanceType) -> str:
    ami_type: str | None = fields.get("eks.ami_type")
    if ami_type == images.CUSTOM:
        if not fields.get("eks.launch_template"):
            raise refuse(spec.where("eks.ami_type"), "is CUSTOM, with no image", "Give eks.launch_template.")
        if instance.gpu and "eks.preinstalled" not in fields:
            cause = "is missing, and nothing else says what the launch template's image holds"
            raise refuse(
                spec.where("eks.preinstalled"), cause, "List which of driver, toolkit and device_plugin it has."
            )
        return ami_type
    if ami_type is None:
        return images.default_ami_type(instance)
    suits = images.suits_architecture(ami_type, instance)
    # With eks.preinstalled the user says that they know what the image lacks.
    has_driver = images.contents_of(ami_type).driver or "eks.preinstalled" in fields
    if "eks.ami_type" not in spec.fields and not (suits and has_driver == bool(instance.gpu)):
        return images.default_ami_type(instance, like=ami_type)
    where, fitting = spec.where("eks.ami_type"), images.default_ami_type(instance, like=ami_type)
    if not suits:
        raise refuse(where, f"{ami_type} does not suit the architecture of {instance.name}", f"Use {fitting}.")
    if instance.gpu and not has_driver:
        raise refuse(where, f"{ami_type} has no NVIDIA driver for the GPUs of {instance.name}", f"Use {fitting}.")
    return ami_type


def check_known(spec: PoolSpec, name: str, known: list[str]) -> None:
    if spec.get(name) not in known:
        next_step = f"Use one of: {', '.join(known)}. For one that is newer than this botocore, upgrade botocore."
        raise refuse(spec.where(name), f"is '{spec.get(name)}'", next_step)


def check_disk_type(spec: PoolSpec, ami_type: str, known: list[str]) -> None:
    """Refuses a disk type that a machine cannot start with.

    EC2 takes it in a launch template, and refuses it only later.
    """
    check_known(spec, "disk.type", known)
    disk_type, where = spec.fields.disk_type or "", spec.where("disk.type")
    if disk_type in _HARD_DISKS and not images.is_bottlerocket(ami_type):
        raise refuse(where, f"is {disk_type}, from which a machine cannot boot", "Use gp3.")


def check_security_groups(spec: PoolSpec, vpc: str | None, catalog: Catalog) -> None:
    stated = spec.get("eks.security_groups") or ()
    found = catalog.security_groups(stated) if stated else {}
    if wrong := [group for group in stated if group not in found or vpc not in (None, found[group])]:
        cause = f"has {', '.join(wrong)}, not found in the cluster's VPC"
        raise refuse(spec.where("eks.security_groups"), cause, "Check the ids and the region.")


def check_fabric(spec: PoolSpec, fields: Fields, instances: list[InstanceType]) -> None:
    if fields.get("eks.efa") and not instances[0].efa_cards:
        raise refuse(
            spec.where("eks.efa"), f"is set, but {instances[0].name} has no EFA", "Remove it, or choose another type."
        )
    if fields.get("eks.efa") and len({instance.efa_cards for instance in instances}) > 1:
        raise refuse(spec.where("eks.efa"), "needs instance types with the same network cards", "Give one type.")


def placement(spec: PoolSpec, reservation: Reservation | None, fields: Fields) -> Json:
    """The fields that place a pool whose reservation is new to it. One in a placement group is used through that."""
    group = reservation.placement_group if reservation else None
    is_stated = spec.fields.has("compact_placement")
    if group and (spec.fields.compact_placement or not is_stated):
        return {"compact_placement": True, "reserved_placement": group}
    is_inherited = fields.get("reserved_placement") and not is_stated
    is_compact = fields.compact_placement and not is_inherited
    if is_compact and fields.reservation:
        cause = "cannot be joined with this reservation, which lies in no placement group"
        raise refuse(spec.where("compact_placement"), cause, "Remove it, or set it to false.")
    return {"compact_placement": is_compact, "reserved_placement": None}


def check_boot(spec: PoolSpec, template: Fields, ami_type: str, instances: list[InstanceType]) -> None:
    """Refuses settings of our template that EC2 takes there, and with which no machine starts."""
    kind, iops, throughput = template.disk_type or "", template["eks.disk_iops"], template["eks.disk_throughput"]
    if kind.startswith("io") and not iops:
        raise refuse(spec.where("disk.type"), f"is {kind}, which needs a number of IOPS", "Give eks.disk_iops.")
    for name, value, kinds in (("eks.disk_iops", iops, ("gp3", "io")), ("eks.disk_throughput", throughput, ("gp3",))):
        if value and not kind.startswith(kinds):
            raise refuse(spec.where(name), f"cannot be set on a {kind} disk", "Remove it, or use gp3.")
    if (
        kind == "gp3"
        and iops
        and not 3000 <= iops <= (most := max(3000, min(80_000, 500 * (template.disk_size_gb or 0))))
    ):
        raise refuse(
            spec.where("eks.disk_iops"), f"is {iops}", f"This gp3 disk takes 3000 to {most}: 500 for each GiB."
        )
    if kind == "gp3" and throughput and throughput * 4 > (iops or 3000):
        cause = f"is {throughput}, above a quarter of the disk's IOPS"
        raise refuse(spec.where("eks.disk_throughput"), cause, f"Set eks.disk_iops to {throughput * 4} or more.")
    if spec.get("eks.local_storage") and not any(instance.local_disk_gib for instance in instances):
        cause = f"is set, but {instances[0].name} has no local NVMe disk"
        raise refuse(spec.where("eks.local_storage"), cause, "Remove it, or choose another type.")
    if len(template["eks.machine_tags"] or ()) > MOST_MACHINE_TAGS:
        cause = f"has {len(template['eks.machine_tags'])} entries"
        raise refuse(spec.where("eks.machine_tags"), cause, f"An instance has room for {MOST_MACHINE_TAGS}.")
    user_data.check(spec, template, ami_type)


def reservation_for(spec: PoolSpec, fields: Fields, catalog: Catalog) -> Reservation | None:
    """The pool's reservation, checked. None if it has none, or a group of them, from which EC2 picks by itself."""
    reservation_id, where = fields.reservation, spec.where("reservation")
    if not reservation_id or reservation_id.startswith("arn:"):
        return None
    reservation = catalog.reservation(reservation_id)
    if reservation is None or reservation.state not in ("active", *_NOT_YET_ACTIVE):
        cause = f"'{reservation_id}' {f'is {reservation.state}' if reservation else 'does not exist'}"
        raise refuse(where, cause, "Check its id, the region and the account.")
    if fields.instance_types != (reservation.instance_type,):
        raise refuse(where, f"'{reservation_id}' is for {reservation.instance_type}", "Give that instance type alone.")
    if fields.spot:
        raise refuse(where, "cannot be used by spot machines", "Set spot to false.")
    return reservation


def check_room(spec: PoolSpec, reservation: Reservation, count: int) -> None:
    if reservation.state == "active" and reservation.free < count:
        refusal = refuse(
            spec.where("reservation"),
            f"has room for {reservation.free} more machines, and the new node group needs {count}",
            "Enlarge the reservation, or free machines in it. A replacement needs room for both pools at once.",
        )
        raise ReservationFullError(refusal.problem, refusal.next_step)


def check_one_zone(spec: PoolSpec, fields: Fields, zones: set[str]) -> None:
    for name in ("compact_placement", "eks.efa"):
        if fields.get(name) and len(zones) > 1:
            cause = f"works within one zone, but the pool spans {', '.join(sorted(zones))}"
            raise refuse(spec.where(name), cause, "Give a single entry in zones.")
