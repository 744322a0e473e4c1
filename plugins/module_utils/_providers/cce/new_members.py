"""The members of a pool that is yet to be created, checked against the region's data."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass

from ..._core.errors import InputError, ReservationFullError
from ..._core.inputs import Json, near_miss, refuse
from ..._core.markers import CREATED_FOR_TAG
from ..._core.taints import PREFER_NO_SCHEDULE, Taint
from ..._model.machine import MachineType
from ..._model.pool import Fields, Pool
from ..._model.spec import PoolSpec
from ..._pools.provider import Wanted
from . import counts
from .catalog import Catalog
from .cluster import CceCluster
from .disk_keys import NEW_KEY, DiskKeys
from .grouping import PoolIdentity
from .inherit import Inheritance
from .key_pair import KeyPairs
from .member import EXTENDED, SCRIPTS, Member, members_of, volume, wire_tags
from .network import POD_GROUPS, usual_network

_DEFAULTS: Json = {
    "autoscaling": None,
    "tags": {},
    "sharing": None,
    "disk.size_gb": 100,
    "disk.type": "SSD",
    "cce.os": "HCE OS 2.0",
    "cce.runtime": "containerd",
    "cce.root_disk_size_gb": 50,
    "cce.root_disk_type": "SSD",
    "cce.scale_down_cooldown_minutes": 15,
    "cce.priority": 1,
}
_GPU_TAINT = Taint("gpu-node", "true", PREFER_NO_SCHEDULE)
_ANY_ZONE = ("random",)
_LONGEST_SCRIPTS = 10240  # both together, in Base64
_PUBLIC_IP_MBPS = 100
# A creation takes fewer signs in a tag than an update does.
_TAG_SIGN = r"[A-Za-z0-9_@\u4e00-\u9fa5-]"


class _SoldOutError(ReservationFullError):
    """A shortage that is known before any write, which a fallback passes over. Without one it is wrong input."""

    kind = InputError.kind


@dataclass(frozen=True)
class Draft:
    identity: PoolIdentity
    members: list[Member]
    left_behind: tuple[str, ...] = ()


@dataclass(frozen=True)
class NewMembers:
    cluster: CceCluster
    catalog: Catalog
    key_pairs: KeyPairs
    disk_keys: DiskKeys
    live_pools: Callable[[], list[Pool]]

    def draft(self, wanted: Wanted) -> Draft:
        spec, is_successor = wanted.spec, wanted.predecessor is not None
        fields = Fields(_DEFAULTS | {name: value for name, value in wanted.fields.items() if value is not None})
        if not is_successor:
            fields = usual_network(self.cluster, self.live_pools()) | fields
        _check_tags(spec, fields)
        stated = wanted.defaults | spec.fields
        flavor = self._flavor(spec, fields)
        if flavor.gpu and not is_successor and not stated.has("taints"):
            fields = fields.replace(taints=(_GPU_TAINT,))
        try:
            zones = self._zones(spec, fields, flavor, wanted.ignores_stock)
        except _SoldOutError:
            if spec.retry_for:
                self.catalog.forget_stock()  # the next round must look again
            raise
        identity = PoolIdentity(spec.name, zones, wanted.generation)
        zones, total = identity.zones, fields.count
        if fields.autoscaling:
            bounds = counts.bounds_of_a_zone(fields.autoscaling, zones, spec.where("autoscaling"))
            fields = fields.replace(autoscaling=bounds)
        elif (count := (spec.fields if is_successor else stated).stated_count) is not None:
            counts.check_count(count, zones, spec.where("count"))
        elif not is_successor:
            total = len(zones)
        shared = self._shared_spec(wanted, fields, identity)
        left_behind: list[str] = []
        if wanted.predecessor:
            inheritance = Inheritance(members_of(wanted.predecessor)[0], shared)
            shared, left_behind = inheritance.spec, inheritance.left_behind
        members = [
            Member(name=identity.member_name(zone), spec=shared, size=size).with_template(az=zone).with_settings(fields)
            for zone, size in zip(zones, counts.spread([0] * len(zones), total), strict=True)
        ]
        return Draft(identity, members, tuple(left_behind))

    def sibling(self, live: Member, identity: PoolIdentity, zone: str, spec: PoolSpec) -> Member:
        """The member that an interrupted run did not get to."""
        fields = live.fixed_fields() | live.changeable_fields()
        self._zones(spec, fields.replace(zones=(zone,)), self._flavor(spec, fields))
        scripts = {name: live.script(name) for name in SCRIPTS}
        shared = Inheritance(live, _pool_spec(fields, identity, self.cluster.marker, scripts)).spec
        size = live.bounds.min if live.bounds else live.size
        return (
            Member(name=identity.member_name(zone), spec=shared, size=size).with_template(az=zone).with_settings(fields)
        )

    def _flavor(self, spec: PoolSpec, fields: Fields) -> MachineType:
        if not fields.instance_types:
            raise refuse(spec.where("instance_type"), "is missing", "A new pool needs a flavor, such as pi2.2xlarge.4.")
        name = fields.instance_type
        flavor = self.catalog.machine_type(name)
        if flavor is None:
            cause = f"is '{name}', which is not a flavor in {self.cluster.session.region}"
            raise refuse(spec.where("instance_type"), cause, f"{near_miss(name, self.catalog.flavors)}Correct it.")
        return flavor

    def _zones(
        self, spec: PoolSpec, fields: Fields, flavor: MachineType, ignores_stock: bool = False
    ) -> tuple[str, ...]:
        known, name, with_stock = self.catalog.zones, flavor.name, flavor.zones
        sold_out = self.catalog.sold_out_zones(name)
        with_stock += tuple(sold_out) if ignores_stock else ()
        if not with_stock:
            error = refuse(spec.where("instance_type"), f"is {name}, which is on sale in no zone", "Choose another.")
            raise _SoldOutError(error.problem, error.next_step) if sold_out else error
        zones = fields.zones or (with_stock[0],)
        for zone in () if zones == _ANY_ZONE else zones:
            if zone not in known:
                raise refuse(spec.where("zones"), f"has '{zone}', which the region lacks", f"Use: {', '.join(known)}.")
            if zone not in with_stock:
                cause = f"has {zone}, where {name} is sold out or not offered"
                error = refuse(spec.where("zones"), cause, f"It is on sale in: {', '.join(with_stock)}.")
                raise _SoldOutError(error.problem, error.next_step) if zone in sold_out else error
        return zones

    def _shared_spec(self, wanted: Wanted, fields: Fields, identity: PoolIdentity) -> Json:
        spec = wanted.spec
        for name in ("disk.type", "cce.root_disk_type"):
            if fields[name].upper() == "SATA":
                raise refuse(spec.where(name), "is SATA, of which no new disks are made", "State another, such as SSD.")
        if spec.get("cce.public_ip_mbps") and not fields.get("cce.public_ip"):
            raise refuse(
                spec.where("cce.public_ip_mbps"), "is set for nodes with no public address", "Set cce.public_ip."
            )
        key_pair = self._key_pair(spec, fields)
        if not self.key_pairs.can_import(key_pair) and not self.key_pairs.exists(key_pair):
            cause = f"is '{key_pair}', but this user has no such key pair"
            raise refuse(spec.where("cce.key_pair"), cause, "Name one that exists. A new pool can leave it out.")
        resolved = fields | {"cce.key_pair": key_pair, "disk_key_id": self._key_id(spec, fields)}
        return _pool_spec(resolved, identity, self.cluster.marker, _scripts(wanted))

    def _key_pair(self, spec: PoolSpec, fields: Fields) -> str:
        """A pool's own public key goes before a default or inherited name, and that before a default public key."""
        name, public_key = fields.get("cce.key_pair"), fields.get("cce.public_key")
        if public_key and (spec.get("cce.public_key") or not name):
            return self.key_pairs.name_for(public_key)
        return name or self.key_pairs.our_name

    def _key_id(self, spec: PoolSpec, fields: Fields) -> str | None:
        if spec.fields.disk_encrypted is False:
            return None
        if key := fields.disk_key:
            return self.disk_keys.id_of(key, spec.where("disk.key"))
        return (self.disk_keys.ours_for(spec.name) or NEW_KEY) if fields.disk_encrypted else None


def _check_tags(spec: PoolSpec, fields: Fields) -> None:
    for key, value in fields.tags.items():
        if not (re.fullmatch(_TAG_SIGN + "{1,36}", key) and re.fullmatch(_TAG_SIGN + "{0,43}", value)):
            raise refuse(
                spec.where("tags"),
                f"has the tag '{key}', which CCE refuses in a new pool",
                "There a key has up to 36 letters, digits or -_@, and a value 43. State the tags without it, "
                "and add it in a later run.",
            )


def _scripts(wanted: Wanted) -> dict[str, bytes]:
    """A new pool's scripts: the stated ones, or else its predecessor's, which are not among its fields."""
    scripts = {name: members_of(wanted.predecessor)[0].script(name) if wanted.predecessor else b"" for name in SCRIPTS}
    scripts |= {name: wanted.fields[f"cce.{name}"].encode() for name in SCRIPTS if f"cce.{name}" in wanted.fields}
    if (length := sum(len(base64.b64encode(script)) for script in scripts.values())) > _LONGEST_SCRIPTS:
        raise refuse(
            wanted.spec.where("cce.post_install"),
            f"and cce.pre_install come to {length} characters in Base64, but CCE takes {_LONGEST_SCRIPTS}",
            "Have the script download the rest.",
        )
    return scripts


def _pool_spec(fields: Fields, identity: PoolIdentity, marker: str, scripts: dict[str, bytes]) -> Json:
    """What CCE fixes at creation, and the markers."""
    extended = {name: fields[field] for field, name in EXTENDED.items() if fields.get(field) is not None}
    extended |= {SCRIPTS[name]: base64.b64encode(script).decode() for name, script in scripts.items() if script}
    template = {
        "flavor": fields.instance_type,
        "count": 1,
        "os": fields["cce.os"],
        "runtime": {"name": fields["cce.runtime"]},
        "login": {"sshKey": fields["cce.key_pair"]},
        "rootVolume": volume(fields["cce.root_disk_size_gb"], fields["cce.root_disk_type"], fields["disk_key_id"]),
        "dataVolumes": [volume(fields.disk_size_gb, fields.disk_type, fields["disk_key_id"])],
        "extendParam": extended,
        "k8sTags": identity.marker_labels,
        "userTags": wire_tags({CREATED_FOR_TAG: marker}),
    }
    if subnet := fields.get("cce.subnet_id"):
        template["nodeNicSpec"] = {"primaryNic": {"subnetId": subnet}}
    if fields.get("cce.public_ip"):
        size = fields.get("cce.public_ip_mbps") or _PUBLIC_IP_MBPS
        bandwidth = {"chargemode": "traffic", "size": size, "sharetype": "PER"}
        template["publicIP"] = {"count": 1, "eip": {"iptype": "5_bgp", "bandwidth": bandwidth}}
    groups = {
        "customSecurityGroups": list(fields.get("cce.security_groups") or ()),
        "podSecurityGroups": [{"id": group} for group in fields.get(POD_GROUPS) or ()],
    }
    return {"type": "vm", "nodeTemplate": template, **{name: ids for name, ids in groups.items() if ids}}
