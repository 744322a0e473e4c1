"""The defaults that GKE fills into a node pool, and what it refuses."""

from __future__ import annotations

import copy
import re
from typing import TYPE_CHECKING

from tests.sandbox.google import catalog
from tests.sandbox.google.container.state import GkeCluster, matching_version, version_key
from tests.sandbox.google.errors import Json, invalid

if TYPE_CHECKING:
    from tests.sandbox.google.project import Google

_GPU_TAINT = {"key": "nvidia.com/gpu", "value": "present", "effect": "NO_SCHEDULE"}
_ARM_TAINT = {"key": "kubernetes.io/arch", "value": "arm64", "effect": "NO_SCHEDULE"}
_QUEUED_TAINT = {"key": "cloud.google.com/gke-queued", "value": "true", "effect": "NO_SCHEDULE"}
_FIRST_WITH_NETWORK_PROFILES = "1.34.1-gke.1829001"
_FIRST_WITH_RDMA_INSTALLER = "1.36.2-gke.1368000"
_SSD_LAYOUTS = ("ephemeralStorageLocalSsdConfig", "localNvmeSsdBlockConfig")


def with_defaults(cluster: GkeCluster, request: Json) -> Json:
    pool = {
        "locations": cluster.body["locations"],
        "management": {"autoRepair": True, "autoUpgrade": True},
        "upgradeSettings": {"maxSurge": 1, "strategy": "SURGE"},
        "maxPodsConstraint": {"maxPodsPerNode": 110},
        **copy.deepcopy(request),
    }
    wanted = pool.get("version", cluster.body["currentMasterVersion"])
    pool["version"] = matching_version(wanted, catalog.VERSIONS) or wanted
    pool["networkConfig"] = {
        "podRange": cluster.body["ipAllocationPolicy"]["clusterSecondaryRangeName"],
        "subnetwork": cluster.body["subnetwork"],
        "enablePrivateNodes": cluster.body["networkConfig"].get("defaultEnablePrivateNodes"),
        **pool.get("networkConfig", {}),
        "networkTierConfig": {"networkTier": "NETWORK_TIER_DEFAULT"},
    }
    subnets = cluster.body["networkConfig"]["subnetwork"].rpartition("/")[0]
    pool["networkConfig"]["subnetwork"] = f"{subnets}/{pool['networkConfig']['subnetwork'].rpartition('/')[2]}"
    config = pool["config"] = {
        "machineType": "e2-medium",
        "imageType": "COS_CONTAINERD",
        "diskSizeGb": 100,
        "diskType": "pd-balanced",
        "serviceAccount": "default",
        "oauthScopes": ["https://www.googleapis.com/auth/logging.write"],
        "shieldedInstanceConfig": {"enableIntegrityMonitoring": True},
        "effectiveCgroupMode": "EFFECTIVE_CGROUP_MODE_V2",
        **pool.get("config", {}),
    }
    config["metadata"] = {"disable-legacy-endpoints": "true", **config.get("metadata", {})}
    if cluster.body.get("workloadIdentityConfig", {}).get("workloadPool"):
        config.setdefault("workloadMetadataConfig", {"mode": "GKE_METADATA"})
    hardware = catalog.MACHINE_TYPES.get(config["machineType"], catalog.MachineType())
    if hardware.local_ssds and not _local_ssds(config):
        config["ephemeralStorageLocalSsdConfig"] = {"localSsdCount": hardware.local_ssds}
    if hardware.accelerator.startswith("nvidia-"):
        config.setdefault(
            "accelerators", [{"acceleratorType": hardware.accelerator, "acceleratorCount": hardware.count}]
        )
    for accelerator in config.get("accelerators", []):
        accelerator.setdefault("gpuDriverInstallationConfig", {"gpuDriverVersion": "DEFAULT"})
        # Only now, and only beside a pool with no GPUs.
        if any(not other.gpus for other in cluster.pools.values()) and _GPU_TAINT not in config.get("taints", []):
            config["taints"] = [*config.get("taints", []), _GPU_TAINT]
    if hardware.architecture == "ARM64" and config.get("taintConfig", {}).get("architectureTaintBehavior") != "NONE":
        config["taints"] = [*config.get("taints", []), _ARM_TAINT]
    if pool.get("queuedProvisioning", {}).get("enabled"):
        config["taints"] = [*config.get("taints", []), _QUEUED_TAINT]
    add_own_labels(config)
    return pool


def _local_ssds(config: Json) -> int:
    return sum(count for layout in _SSD_LAYOUTS for count in config.get(layout, {}).values())


def add_own_labels(config: Json) -> None:
    labels = config.setdefault("resourceLabels", {})
    labels["goog-gke-node-pool-provisioning-model"] = "spot" if config.get("spot") else "on-demand"
    for accelerator in config.get("accelerators", []):
        labels["goog-gke-accelerator-type"] = accelerator["acceleratorType"]


def check(google: Google, cluster: GkeCluster, pool: Json) -> None:
    if not re.fullmatch(r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?", pool.get("name", "")):
        raise invalid("Node_pool.name must be at most 40 lower-case letters, digits and hyphens.")
    newest = version_key(cluster.body["currentMasterVersion"])
    if pool["version"] not in catalog.VERSIONS or version_key(pool["version"]) > newest:
        raise invalid(f'Node version "{pool["version"]}" is unsupported, or newer than the master.')
    if cluster.channel and not pool["management"].get("autoUpgrade"):
        raise invalid(f"Auto_upgrade must be true when release_channel {cluster.channel} is set.")
    upgrades = pool["upgradeSettings"]
    if upgrades.get("strategy", "SURGE") == "SURGE" and not (
        upgrades.get("maxSurge") or upgrades.get("maxUnavailable")
    ):
        raise invalid("Max_surge and max_unavailable cannot both be 0.")
    config = pool["config"]
    if config["serviceAccount"] not in ("default", *google.iam.bindings):
        raise invalid(f'Service account "{config["serviceAccount"]}" does not exist.')
    has_identity = cluster.body.get("workloadIdentityConfig", {}).get("workloadPool")
    if config.get("workloadMetadataConfig", {}).get("mode") == "GKE_METADATA" and not has_identity:
        raise invalid("Workload Identity must be enabled on the cluster before GKE_METADATA can be used.")
    _check_labels(config)
    _check_autoscaling(pool.get("autoscaling", {}))
    for zone in pool["locations"]:
        _check_hardware(cluster, config, zone)
    _check_networks(google, cluster, pool)
    _check_placement(google, cluster, pool)
    _check_flex_start(pool)
    _check_gpudirect(pool)


def _check_flex_start(pool: Json) -> None:
    config = pool["config"]
    if not (config.get("flexStart") or pool.get("queuedProvisioning", {}).get("enabled")):
        if pool["upgradeSettings"].get("strategy") == "SHORT_LIVED":
            raise invalid("Short-lived upgrades are for flex-start and queued provisioning.")
        return
    if pool.get("initialNodeCount") or not pool.get("autoscaling", {}).get("enabled"):
        raise invalid("Flex-start and queued node pools need autoscaling and an initial node count of 0.")
    if pool["management"].get("autoRepair") or config.get("spot"):
        raise invalid("Flex-start and queued node pools support neither auto-repair nor Spot VMs.")
    if config.get("reservationAffinity", {}).get("consumeReservationType") != "NO_RESERVATION":
        raise invalid("Flex-start and queued node pools need the reservation affinity none.")


def _check_gpudirect(pool: Json) -> None:
    config, version = pool["config"], version_key(pool["version"])
    first_with_tcpx = {34: "1.34.5-gke.1153000", 35: "1.35.2-gke.1485000"}.get(version[1], "1")
    if config["machineType"] == "a3-highgpu-8g" and version < version_key(first_with_tcpx):
        raise invalid(f"a3-highgpu-8g is not supported on {pool['version']}.")
    has_rdma = config["machineType"] in ("a3-ultragpu-8g", "a4-highgpu-8g")
    if config.get("gpuDirectConfig") and (not has_rdma or version < version_key(_FIRST_WITH_RDMA_INSTALLER)):
        raise invalid(f"The GPUDirect strategy needs A3 Ultra or A4, and {_FIRST_WITH_RDMA_INSTALLER}.")


def _check_labels(config: Json) -> None:
    identities = [(taint["key"], taint["effect"]) for taint in config.get("taints", [])]
    for key, effect in identities:
        if identities.count((key, effect)) > 1:
            raise invalid(f"Found more than one taint with key {key} and effect {effect}.")
    if sum(len(key) + len(value) for key, value in config.get("labels", {}).items()) > 1024:
        raise invalid("Node labels exceed 1,024 characters.")
    for key, value in config["resourceLabels"].items():
        if not re.fullmatch(r"[a-z][-_a-z0-9]{0,62}=[-_a-z0-9]{0,63}", f"{key}={value}"):
            raise invalid(f"Invalid field 'resource_labels': {key}={value}.")


def _check_autoscaling(autoscaling: Json) -> None:
    per_zone = autoscaling.get("minNodeCount") or autoscaling.get("maxNodeCount")
    total = autoscaling.get("totalMinNodeCount") or autoscaling.get("totalMaxNodeCount")
    if autoscaling.get("enabled") and bool(per_zone) == bool(total):
        raise invalid("Autoscaling takes either the limits per zone or the total limits.")


def _check_hardware(cluster: GkeCluster, config: Json, zone: str) -> None:
    name = config["machineType"]
    hardware = catalog.machine_type(name, zone)
    if not hardware or catalog.region_of(zone) != cluster.region:
        raise invalid(f'Invalid machine type "{name}" in zone "{zone}".')
    if hardware.local_ssds and _local_ssds(config) != hardware.local_ssds:
        raise invalid(f"{name} has exactly {hardware.local_ssds} local SSDs.")
    for card in config.get("accelerators", []):
        model, count = card["acceleratorType"], int(card["acceleratorCount"])
        attachable = name.startswith("n1-") and count <= catalog.most_cards(model, zone)
        if not attachable and (model, count) != (hardware.accelerator, hardware.count):
            raise invalid(f'{count} of accelerator type "{model}" do not suit {name} in zone {zone}.')
        driver = card["gpuDriverInstallationConfig"]["gpuDriverVersion"]
        if driver in ("LATEST", "SPECIFIC") and config["imageType"] != "COS_CONTAINERD":
            raise invalid(f"GPU driver version {driver} is only supported on Container-Optimized OS.")


def _check_networks(google: Google, cluster: GkeCluster, pool: Json) -> None:
    extra = pool["networkConfig"].get("additionalNodeNetworkConfigs", [])
    if extra and not cluster.body["networkConfig"].get("enableMultiNetworking"):
        raise invalid("Additional node networks need multi-networking on the cluster.")
    for nic in extra:
        google.compute.check_subnet(cluster.region, nic["network"], nic["subnetwork"])
    too_old = version_key(pool["version"]) < version_key(_FIRST_WITH_NETWORK_PROFILES)
    if pool["networkConfig"].get("acceleratorNetworkProfile") and (extra or too_old):
        raise invalid(f"A network profile needs {_FIRST_WITH_NETWORK_PROFILES} and no additional networks.")


def _check_placement(google: Google, cluster: GkeCluster, pool: Json) -> None:
    placement, affinity = pool.get("placementPolicy", {}), pool["config"].get("reservationAffinity", {})
    if placement.get("type") == "COMPACT" and len(pool["locations"]) > 1:
        raise invalid("Compact placement is only supported in a single zone.")
    policy = placement.get("policyName")
    if policy and f"regions/{cluster.region}/resourcePolicies/{policy}" not in google.compute.resources:
        raise invalid(f'Resource policy "{policy}" does not exist.')
    if affinity.get("consumeReservationType") == "SPECIFIC_RESERVATION":
        if pool["config"].get("spot") or affinity.get("key") != "compute.googleapis.com/reservation-name":
            raise invalid("This reservation affinity is not valid for the pool.")
        for zone in pool["locations"]:
            is_own = "/" not in affinity["values"][0]
            if is_own and f"zones/{zone}/reservations/{affinity['values'][0]}" not in google.compute.resources:
                raise invalid(f"Reservation {affinity['values'][0]} does not exist in {zone}.")
