"""Checks a wanted pool against the region and the cluster, and gives it as AKS will report it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..._cloud_api.pools import planned_pool
from ..._core.inputs import Json, near_miss, refuse
from ..._core.markers import CREATED_FOR_TAG, POOL_LABEL
from ..._core.versions import is_within, version_numbers
from ..._model.pool import Fields, Gpu, Pool, Status
from ..._model.sharing import check_sharing
from ..._model.spec import PoolSpec
from ..._pools.provider import Wanted
from .agent_pool import SPOT_TAINT, agent_pool_name, described, managed_tag, properties_of
from .catalog import Catalog, VmSize
from .cluster import AksCluster, model_pool
from .rules import FIRST_POOL


@dataclass(frozen=True)
class Predictor:
    cluster: AksCluster
    catalog: Catalog
    future_version: str | None = None  # of a cluster that is yet to be made, where it is stated

    def predict(self, wanted: Wanted) -> Pool:
        spec, live, fields = wanted.spec, wanted.live, wanted.fields
        size = self.catalog.machine_type(fields.instance_type if fields.instance_types else "")
        gpu = fields.gpu or (live.gpu if live else size.gpu)
        fields = _keeping_the_managed_tag(fields, live or wanted.predecessor)
        if live is None:
            self._check_size(spec, fields, size)
            fields = self._in_the_cluster(spec, fields)
            fields = _with_defaults(spec, fields, size, gpu)
        elif gpu and not fields["aks.gpu_driver"]:
            raise refuse(spec.where("gpu"), f"is set, but {size.name} has no NVIDIA GPUs for Linux", "Remove it.")
        if fields.spot:
            # Terraform has users state it, so it is often copied from there.
            fields = fields.replace(taints=tuple(taint for taint in fields.taints if taint != SPOT_TAINT))
        if fields.get("windows_sku"):
            fields |= {"windows_sku": fields["aks.os_sku"]}
        if "missing_nodes" in fields:
            fields |= {"missing_nodes": 0 if live else None}
        upgrade = _open_upgrade(live) if live else None
        if "failed_operation" in fields and not upgrade:
            fields |= {"failed_operation": None}
        changed = {name for name in fields if live is None or fields[name] != live.fields.get(name)}
        if "sharing" in changed:
            check_sharing(gpu, fields.sharing, spec.where("sharing"), size.gpu_memory_gb)
            fields |= {"gpu_instance_profile": _instance_profile(spec, fields, size)}
        if "aks.version" in changed and fields["aks.version"]:
            self._check_version(spec, fields["aks.version"], live)
        if upgrade and changed - {"gpu"} and "aks.version" not in changed:
            raise refuse(
                f"pool '{spec.name}'",
                f"has an upgrade to {upgrade} that failed, and any change would resume it",
                f'To finish it, set aks.version to "{upgrade}". That rolls its nodes, so it needs allow_disruption.',
            )
        if changed:
            _check_combinations(spec, fields, changed)
        if live:
            return described(live, fields, gpu)
        pool = self._new_pool(wanted)
        if wanted.predecessor and not spec.fields.disk_type and not size.holds_disk(fields):
            # AKS chose the type for the old disk's size, and chooses again.
            fields = fields.replace(disk_type=None)
            pool = replace(pool, left_behind=(*pool.left_behind, "disk.type Ephemeral"))
        return described(pool, fields, gpu)

    @property
    def _model(self) -> Json:
        return model_pool(self.cluster.description) if self.cluster.exists else {}

    def _in_the_cluster(self, spec: PoolSpec, fields: Fields) -> Fields:
        """A new pool's fields, with what follows from the pools that are there."""
        for name, key in (("aks.subnet", "vnetSubnetID"), ("aks.pod_subnet", "podSubnetID")):
            fields |= {name: fields.get(name) or self._model.get(key)}
        is_first = spec.name == FIRST_POOL and not self.cluster.exists
        return fields | {"aks.mode": fields.get("aks.mode", "System" if is_first else "User")}

    def _new_pool(self, wanted: Wanted) -> Pool:
        name = wanted.spec.name
        markers = {"nodeLabels": {POOL_LABEL: name}, "tags": {CREATED_FOR_TAG: self.cluster.name}}
        old = wanted.predecessor
        allocation = {"podIPAllocationMode": self._model.get("podIPAllocationMode")}
        raw = {**allocation, **(properties_of(old) if old else {}), "powerState": None, **markers}
        pool = planned_pool(wanted, "aks", agent_pool_name(name, wanted.generation), raw)
        # A snapshot holds one node image, which suits one family of sizes.
        if old and old.fields.instance_types != wanted.fields.instance_types and raw.pop("creationData", None):
            return replace(pool, left_behind=("the snapshot that it was made from",))
        return pool

    def _check_size(self, spec: PoolSpec, fields: Fields, size: VmSize) -> None:
        where, region = spec.where("instance_type"), self.cluster.location
        if not size.name:
            raise refuse(where, "is needed to create the pool", "Give a VM size such as Standard_NC4as_T4_v3.")
        if not size.offers:
            others = (sku["name"] for sku in self.catalog.listed.values() if sku["name"] != size.name)
            raise refuse(
                where,
                f"is {size.name}, which {region} does not offer to this subscription",
                f"{near_miss(size.name, others)}'az vm list-skus --location {region}' lists the sizes.",
            )
        if size.unknown_gpus and not fields.gpu:
            raise refuse(
                where,
                f"is {size.name}, which has GPUs, and Azure does not say whose",
                f"If they are NVIDIA's, add gpu: {{model: MODEL, count: {size.unknown_gpus}}}.",
            )
        if missing := sorted(set(fields.zones) - set(size.zones)):
            choice = f"Use some of: {', '.join(size.zones)}." if size.zones else "Leave zones out."
            raise refuse(spec.where("zones"), f"has {', '.join(missing)}, where {size.name} is not offered", choice)

    def _check_version(self, spec: PoolSpec, version: str, live: Pool | None) -> None:
        def numbers(text: str) -> tuple[int, ...]:
            return version_numbers(text)[: version.count(".") + 1]

        where = spec.where("aks.version")
        plane = self.cluster.version if self.cluster.exists else self.future_version
        if plane and numbers(version)[: plane.count(".") + 1] > numbers(plane):
            cause = f"is {version}, ahead of the control plane's {plane}"
            raise refuse(where, cause, "Upgrade the control plane first.")
        if live and numbers(version) < numbers(running := live.fields["aks.version"]):
            raise refuse(where, f"is {version}, but the pool runs {running}", "AKS does not downgrade: correct it.")


def _keeping_the_managed_tag(fields: Fields, old: Pool | None) -> Fields:
    """Stated tags replace the others. Without this one, new nodes would come with no device plugin."""
    if not (old and (tag := managed_tag(old.fields.tags))):
        return fields
    if old.fields["aks.gpu_driver"] != fields["aks.gpu_driver"] == "none":
        return fields.replace(tags={key: value for key, value in fields.tags.items() if key not in tag})
    return fields.replace(tags={**tag, **fields.tags})


def _with_defaults(spec: PoolSpec, fields: Fields, size: VmSize, gpu: Gpu | None) -> Fields:
    """A new pool's fields with their defaults. What it only inherits, and what no longer applies, is dropped."""
    fields = fields.replace(instance_types=(size.name,), spot=fields.spot, tags=fields.tags)
    if fields.gpu and not (size.gpu or size.unknown_gpus):
        raise refuse(spec.where("gpu"), f"is set, but {size.name} has no NVIDIA GPUs", "Choose a GPU size.")
    if gpu:
        driver = fields.get("aks.gpu_driver") or "install"
        fields |= {"aks.gpu_driver": "managed" if driver == "install" and managed_tag(fields.tags) else driver}
    needs = {
        "aks.gpu_driver": (gpu, "NVIDIA GPUs"),
        "aks.spot_max_price": (fields.spot, "spot machines"),
        "aks.eviction_policy": (fields.spot, "spot machines"),
        "aks.max_surge": (not fields.spot, "regular machines"),
    }
    for name, (applies, what) in needs.items():
        if not applies:
            if name in spec.fields:
                raise refuse(spec.where(name), f"is only for a pool with {what}", "Remove it.")
            fields |= {name: None}
    return fields


def _instance_profile(spec: PoolSpec, fields: Fields, size: VmSize) -> str | None:
    """AKS's name for the pool's MIG profile, if AKS is to set it.

    With no driver of AKS's, that is the GPU Operator's work.
    """
    sharing = fields.sharing
    if not sharing or sharing.method != "mig" or fields["aks.gpu_driver"] == "none":
        return None
    if sharing.value not in size.instance_profiles:
        choice = f"Use one of {', '.join(sorted(size.instance_profiles))}, or set" if size.instance_profiles else "Set"
        raise refuse(
            spec.where("sharing"),
            f"asks for the MIG profile {sharing.value}, which AKS cannot set on {size.name}",
            f"{choice} aks.gpu_driver to none, so that the GPU Operator sets it.",
        )
    return size.instance_profiles[sharing.value]


def _open_upgrade(live: Pool) -> str | None:
    """The version of an upgrade that failed. Any write to such a pool would go on replacing its nodes."""
    wanted = properties_of(live).get("orchestratorVersion")
    is_open = live.status is Status.DEGRADED and wanted and not is_within(live.fields["aks.version"], wanted)
    return wanted if is_open else None


def _check_combinations(spec: PoolSpec, fields: Fields, changed: set[str]) -> None:
    bounds, sharing = fields.autoscaling, fields.sharing
    if fields.get("aks.gpu_driver") == "managed" and "sharing" in changed and sharing and sharing.method != "mig":
        cause = f"is managed, which allows no {sharing.method}"
        raise refuse(spec.where("aks.gpu_driver"), cause, "Use the driver 'install', or remove that field.")
    if fields.get("aks.pod_subnet") and not fields.get("aks.subnet"):
        raise refuse(spec.where("aks.pod_subnet"), "needs aks.subnet", "State the nodes' subnet too, or neither.")
    if fields["aks.mode"] == "System" and (fields.spot or (bounds.min if bounds else fields.count) < 1):
        raise refuse(spec.where("aks.mode"), "is System", "Give it at least one node, and no spot machines.")
