"""Checks a wanted pool against Google's data, and gives it as it will be read back."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..._cloud_api.pools import planned_pool
from ..._core.inputs import Json, refuse
from ..._core.nested import dig
from ..._core.taints import Taint
from ..._core.versions import version_numbers
from ..._model.node_labels import sharing_of, successor_name
from ..._model.platforms import GKE
from ..._model.pool import Fields, Pool
from ..._pools.provider import Wanted
from . import connections, flex_start, gpudirect, labels, review
from .api import short_name
from .cards import takes_attached_gpus
from .catalog import Catalog, ComputeMachineType
from .cluster import GkeCluster, RawPool, check_name, is_version, raw_of
from .counts import reachable_count
from .fabrics import MANAGED, default_networks, fabric_of
from .inheritance import inheritance, other_local_ssds
from .placement import Placement
from .reader import described
from .rules import RULES

# What a successor does not inherit, unless it is stated, when the first field changes.
_FOLLOWERS = {
    "instance_type": ("gke.local_ssds", "gke.networks", "gke.gvnic"),
    **dict.fromkeys(
        flex_start.SWITCHES, ("gke.auto_repair", "gke.max_surge", "gke.max_unavailable", "gke.max_run_seconds")
    ),
    "reservation": ("gke.placement_policy",),
    "compact_placement": ("gke.placement_policy", "gke.max_distance"),
    "gke.placement_policy": ("gke.max_distance",),
    "gke.max_distance": ("gke.placement_policy",),
}
_OF_GPUS = ("sharing", "gke.driver", "gke.device_plugin")


@dataclass
class Predictor:
    cluster: GkeCluster
    catalog: Catalog
    placement: Placement
    preflight: bool
    prerequisites: list[str] = field(default_factory=list)

    def predict(self, wanted: Wanted) -> Pool:
        pool = self._changed(wanted, wanted.live) if wanted.live else self._new(wanted)
        fields = pool.fields.replace(count=reachable_count(wanted, pool.fields.zones))
        if not fields.autoscaling:
            fields |= {"gke.location_policy": wanted.spec.get("gke.location_policy")}
        if labels.NETWORK_CLAIMS in labels.derived_labels(fields):
            others = {key: value for key, value in fields.labels.items() if key != labels.NETWORK_CLAIMS}
            fields = fields.replace(labels=others)
        pool = review.without_gkes_taints(replace(pool, fields=fields), wanted.spec, self.cluster.google.run)
        review.check_pool(pool, wanted)
        self._check_software(wanted, fields)
        gpudirect.check(wanted, fields, self._version(fields), self.cluster.google.run)
        self._check_disk(wanted, fields)
        return described(replace(pool, fields=self._with_reservation(wanted, pool.fields)), self.cluster)

    def _changed(self, wanted: Wanted, live: Pool) -> Pool:
        fields = wanted.fields
        if fields.zones != live.fields.zones:
            self.catalog.machine_for(wanted.spec, fields.instance_type, fields.zones, live.gpu)
        if fields.get("leftover_sharing") and not _keeps_gkes_sharing(live, fields):
            fields |= {"leftover_sharing": None}
        return replace(live, fields=fields)

    def _new(self, wanted: Wanted) -> Pool:
        spec, fields = wanted.spec, _inherited(wanted)
        name = successor_name(spec.name, wanted.generation)
        check_name(name, spec.where("name"))
        if not fields.instance_types:
            raise refuse(f"pool '{spec.name}'", "does not exist and has no instance_type", "Give one to create it.")
        machine_type = fields.instance_type
        fields = fields.replace(zones=fields.zones or self.cluster.default_zones())
        attached = fields.gpu if takes_attached_gpus(machine_type) else spec.fields.gpu
        machine = self.catalog.machine_for(spec, machine_type, fields.zones, attached)
        if not machine.gpu:
            fields = fields.without(*(name for name in _OF_GPUS if name not in spec.fields))
        prefix = fields.get("gke.network_prefix") or wanted.defaults.get("gke.network_prefix") or self.cluster.name
        own_networks = default_networks(machine_type, prefix)
        fields = {"gke.networks": own_networks} | fields.replace(gpu=machine.gpu)
        fields = connections.fitted(wanted, self._defaults(fields) | fields, self.cluster.body)
        flex_start.check_new(wanted, fields, self._version(fields))
        unnamed, left_behind = self._without_field(wanted, fields, machine)
        fields = _with_local_ssds(wanted, fields, machine, other_local_ssds(unnamed))
        connections.check_further_networks(wanted, fields, self.cluster.body, self.preflight)
        shared_subnets = self._find_subnets(wanted, fields["gke.networks"], own_networks)
        if (policy := fields.get("gke.placement_policy")) and policy not in self.placement.policies:
            cause = f"is {policy}, which does not exist in {self.cluster.google.region}"
            raise refuse(
                spec.where("gke.placement_policy"), cause, "Remove it, and set compact_placement for a new one."
            )
        added = _added_taints(fields, machine, unnamed)
        return replace(
            planned_pool(wanted, "gke", name, RawPool(unnamed, added_taints=added, shared_subnets=shared_subnets)),
            fields=fields,
            left_behind=left_behind,
            provider_selector={GKE.pool_label: name},
            # GKE adds it only beside a pool without GPUs, and never later, so it is always sent.
            provider_taints=(*added, labels.GPU_TAINT) if machine.gpu else added,
        )

    def _without_field(
        self, wanted: Wanted, fields: Fields, machine: ComputeMachineType
    ) -> tuple[Json, tuple[str, ...]]:
        """A new pool's settings that have no field, and those of its predecessor that it does not get."""
        old = wanted.predecessor
        settings, left_behind = inheritance(old, fields, machine.local_ssds) if old else ({}, ())
        if flex_start.waits_for_capacity(fields) and not fields["gke.max_surge"] + fields["gke.max_unavailable"]:
            settings.setdefault("upgradeSettings", {"strategy": "SHORT_LIVED"})
        return settings, left_behind

    def _find_subnets(
        self, wanted: Wanted, networks: tuple[str, ...] | str, own_networks: tuple[str, ...] | str
    ) -> dict[str, Json]:
        """Requires the further networks, and gives the paths of those in a Shared VPC."""
        missing = [] if networks == MANAGED else [pair for pair in networks if pair not in self.catalog.subnets()]
        if missing and self.preflight and networks == own_networks:
            self.prerequisites[:] = ["gpu_networks"]
            return {}
        return connections.in_host_project(wanted, missing, self.cluster, self.catalog)

    def _version(self, fields: Fields) -> str:
        """The nodes' whole version, or nothing while the cluster is yet to be made."""
        stated, newest = fields.get("gke.version"), self.cluster.body.get("currentMasterVersion", "")
        if not newest or not stated or "-gke." in stated:
            return str(stated or newest) if newest else ""
        offered = self.cluster.server_config["validNodeVersions"]
        fits = (
            each for each in offered if is_version(stated, each) and version_numbers(each) <= version_numbers(newest)
        )
        return str(next(fits, ""))

    def _defaults(self, fields: Fields) -> Json:
        has_gpus, is_flexible = bool(fields.gpu), flex_start.waits_for_capacity(fields)
        # A surge needs a spare GPU machine, which a reservation or a quota seldom has.
        surge = fields.get(
            "gke.max_surge",
            int(not (has_gpus or is_flexible) or (fields.get("gke.max_unavailable") == 0 and not is_flexible)),
        )
        has_identity = not self.cluster.body or dig(self.cluster.body, "workloadIdentityConfig", "workloadPool")
        is_cos = fields.get("gke.image_type", review.COS) == review.COS
        # Google's guides for GPUDirect use the latest driver.
        gkes, ours = ("latest", "installer-latest") if is_cos and fabric_of(fields) else ("default", "installer")
        driver = gkes if fields.get("gke.device_plugin", True) else ours if is_cos else "none"
        of_gpus = {"gke.driver": driver, "gke.device_plugin": True, "disk.size_gb": 200}
        return (of_gpus if has_gpus else {}) | {
            "spot": False,
            "tags": {},
            "compact_placement": bool(fields.get("gke.placement_policy") or fields.get("gke.max_distance")),
            "gke.image_type": review.COS,
            "gke.gvnic": True if fields["gke.networks"] else None,
            "gke.workload_metadata": "GKE_METADATA" if has_identity else None,
            "gke.service_account": "default",
            "gke.scopes": ("https://www.googleapis.com/auth/cloud-platform",),
            "gke.metadata": {},
            # Only the drivers for Container-Optimized OS are signed.
            "gke.secure_boot": is_cos or not has_gpus,
            "gke.integrity_monitoring": True,
            "gke.max_surge": surge,
            "gke.max_unavailable": int(not (surge or is_flexible)),
            "gke.auto_repair": not is_flexible,
            "gke.auto_upgrade": not has_gpus,
            "gke.location_policy": "ANY",
        }

    def _check_software(self, wanted: Wanted, fields: Fields) -> None:
        newest = version_numbers(self.cluster.body.get("currentMasterVersion", ""))
        for name, listing in (("gke.image_type", "validImageTypes"), ("gke.version", "validNodeVersions")):
            stated = wanted.spec.get(name)
            if not stated or (wanted.live and wanted.live.fields[name] == fields[name]):
                continue
            offered = self.cluster.server_config[listing]
            if name == "gke.version" and newest:
                # No node may be newer than its control plane.
                offered = [each for each in offered if version_numbers(each) <= newest]
            if not any(RULES.fields[name].same(stated, each) for each in offered):
                next_step = f"Use one such as: {', '.join(offered[:6])}."
                raise refuse(wanted.spec.where(name), f"is {stated}, which the cluster cannot have", next_step)

    def _check_disk(self, wanted: Wanted, fields: Fields) -> None:
        live = wanted.live.fields if wanted.live else Fields()
        stated = wanted.spec.fields.disk_type
        if stated and (stated, fields.zones) != (live.disk_type, live.zones):
            self.catalog.check_disk_type(wanted.spec, stated, fields.zones)

    def _with_reservation(self, wanted: Wanted, fields: Fields) -> Fields:
        """Checks that the reservation has room, and gives a new pool the reservation's placement policy."""
        reservation = fields.reservation
        sizes = raw_of(wanted.live).sizes if wanted.live else {}
        if not reservation or (wanted.live and fields.count <= sum(sizes.values())):
            return fields
        spec, per_zone = wanted.spec, fields.count // len(fields.zones)
        for zone in fields.zones:
            needed = 0 if wanted.ignores_stock else per_zone - sizes.get(zone, 0)
            found = self.catalog.reservation(spec, reservation, fields.instance_type, zone, needed)
            policy = short_name(next(iter(found.get("resourcePolicies", {}).values()), ""))
            if not wanted.live:
                review.check_reserved_placement(spec, fields, policy)
                if policy:
                    fields = fields.replace(compact_placement=True) | {"gke.placement_policy": policy}
        return fields


def _with_local_ssds(wanted: Wanted, fields: Fields, machine: ComputeMachineType, taken: int) -> Fields:
    """The fields with the number of local SSDs for scratch space, of which `taken` already have another use."""
    left = max(machine.local_ssds - taken, 0)
    if machine.local_ssds and fields.get("gke.local_ssds") not in (None, left):
        cause = f"is {fields['gke.local_ssds']}, but {machine.name} always has {machine.local_ssds}"
        cause += f", of which the old pool's settings keep {taken} raw or as a cache" if taken else ""
        raise refuse(wanted.spec.where("gke.local_ssds"), cause, "Remove the field.")
    return {"gke.local_ssds": left} | fields


def _added_taints(fields: Fields, machine: ComputeMachineType, unnamed: Json) -> tuple[Taint, ...]:
    has_arm_taint = machine.is_arm and dig(unnamed, "config", "taintConfig", "architectureTaintBehavior") != "NONE"
    applies = {labels.QUEUED_TAINT: fields.get("gke.queued_provisioning"), labels.ARM_TAINT: has_arm_taint}
    return tuple(taint for taint in applies if applies[taint])


def _keeps_gkes_sharing(live: Pool, fields: Fields) -> bool:
    """Whether GKE's own sharing stays on a pool that has NVIDIA's plugin.

    Another tool may have joined the two. Such a pool lacks our labels, and is left as it is.
    """
    is_untouched = all(fields[name] == live.fields[name] for name in ("sharing", "gke.device_plugin"))
    return is_untouched and not sharing_of(raw_of(live).body["config"].get("labels", {}))


def _inherited(wanted: Wanted) -> Fields:
    """The fields that have a value, without those of a predecessor that no longer fit."""
    dropped: set[str] = set()
    if old := wanted.predecessor:
        changed = [name for name in _FOLLOWERS if wanted.fields.get(name) != old.fields.get(name)]
        dropped = {"gke.version", "leftover_sharing", *(each for name in changed for each in _FOLLOWERS[name])}
        if wanted.spec.get("gke.placement_policy") or wanted.spec.get("gke.max_distance"):
            dropped.add("compact_placement")
    dropped -= wanted.spec.fields.keys()
    return Fields({name: value for name, value in wanted.fields.items() if value is not None and name not in dropped})
