"""The settings of a node pool that we have no field for, and which of them its successor gets. Pure."""

from __future__ import annotations

from ..._core.inputs import Json
from ..._core.nested import dig
from ..._model.pool import Fields, Pool
from .cluster import raw_of
from .flex_start import waits_for_capacity

_RAW_SSDS, _SCRATCH_SSDS = "localNvmeSsdBlockConfig", "ephemeralStorageLocalSsdConfig"
# By section: what a field of ours stands for, and then what GKE fills in. All else is the user's, even if it is new.
_NOT_COPIED = {
    "": """
        name config networkConfig locations initialNodeCount version autoscaling management maintenancePolicy
        upgradeSettings placementPolicy queuedProvisioning
        conditions etag instanceGroupUrls kubeletCertInfo podIpv4CidrSize selfLink status statusMessage updateInfo
    """,
    "config": """
        machineType imageType diskSizeGb diskType bootDiskKmsKey spot labels taints resourceLabels accelerators tags
        serviceAccount oauthScopes metadata shieldedInstanceConfig gvnic workloadMetadataConfig hostMaintenancePolicy
        flexStart maxRunDuration gpuDirectConfig
        effectiveCgroupMode
    """,
    "networkConfig": """
        acceleratorNetworkProfile additionalNodeNetworkConfigs enablePrivateNodes subnetwork podRange
        createPodRange datapathProvider networkTierConfig podIpv4CidrBlock podIpv4RangeUtilization
    """,
}
_OF_THE_MACHINE_TYPE = (
    *("minCpuPlatform", "nodeGroup", "soleTenantConfig", "networkPerformanceConfig"),
    *(_RAW_SSDS, _SCRATCH_SSDS, "localSsdCount", "ephemeralStorageConfig", "localSsdEncryptionMode"),
)
_OF_THE_DISK_TYPE = ("bootDisk", "storagePools", "enableConfidentialStorage")


def inheritance(old: Pool, fields: Fields, bundled_ssds: int) -> tuple[Json, tuple[str, ...]]:
    """The part of a NodePool that a successor with these fields takes over, and the names of what it cannot."""
    body = raw_of(old).body
    sections = {name: _copied(body.get(name, {}) if name else body, name) for name in _NOT_COPIED}
    config = sections["config"] = _without_fields(sections["config"], old.fields, fields)
    stays_raw = bundled_ssds and _RAW_SSDS in config and not fields.get("gke.local_ssds")
    is_same_type = fields.instance_type == old.fields.instance_type
    unfit = (
        *(() if is_same_type else _OF_THE_MACHINE_TYPE),
        *(() if fields.disk_type == old.fields.disk_type else _OF_THE_DISK_TYPE),
    )
    lost = [key for section in sections.values() for key in unfit if section.pop(key, None)]
    if stays_raw and not is_same_type:
        config[_RAW_SSDS] = {"localSsdCount": bundled_ssds}
        lost.remove(_RAW_SSDS)
    if "bootDisk" in config:
        config["bootDisk"] |= {"diskType": fields.disk_type, "sizeGb": str(fields.disk_size_gb)}
    kept = sections.pop("") | {name: section for name, section in sections.items() if section}
    if (strategy := upgrade_strategy(body)) != "SURGE" and waits_for_capacity(fields) == waits_for_capacity(old.fields):
        if all(fields.get(name) == old.fields[name] for name in ("gke.max_surge", "gke.max_unavailable")):
            kept["upgradeSettings"] = body["upgradeSettings"]
        else:
            lost.append(f"the upgrade strategy {strategy}")
    return kept, tuple(lost)


def upgrade_strategy(body: Json) -> str:
    strategy = dig(body, "upgradeSettings", "strategy") or "SURGE"
    return "SURGE" if strategy.endswith("UNSPECIFIED") else str(strategy)


def other_local_ssds(body: Json) -> int:
    """The local SSDs that are raw or a cache, and so no part of gke.local_ssds."""
    raw, cache = dig(body, "config", _RAW_SSDS, "localSsdCount"), dig(body, "config", _SCRATCH_SSDS, "dataCacheCount")
    return int(raw or 0) + int(cache or 0)


def _copied(section: Json, name: str) -> Json:
    return {key: value for key, value in section.items() if key not in _NOT_COPIED[name].split()}


def _without_fields(config: Json, before: Fields, after: Fields) -> Json:
    """The config, less the settings for which a field speaks only in part, or only at times."""
    config = dict(config)
    for key, spoken_for in (("bootDisk", ("diskType", "sizeGb")), (_SCRATCH_SSDS, ("localSsdCount",))):
        config[key] = {name: value for name, value in config.get(key, {}).items() if name not in spoken_for}
    if before.reservation or waits_for_capacity(before):
        config.pop("reservationAffinity", None)
    if after.spot or waits_for_capacity(after):
        config.pop("preemptible", None)
    # For any other type, it names the image that GKE chose.
    if not after.get("gke.image_type", "").startswith("CUSTOM"):
        config.pop("nodeImageConfig", None)
    return {key: value for key, value in config.items() if value}
