"""From GKE's node pools to ours. Replies leave out false, 0 and empty values, and give some numbers as text."""

from __future__ import annotations

from dataclasses import replace

from ..._core.inputs import Json
from ..._core.markers import CREATED_FOR_TAG, GKE_INSTALLER_LABEL, POOL_LABEL
from ..._core.nested import dig
from ..._core.taints import Taint
from ..._model.gate import taint_fields
from ..._model.node_labels import generation_of, sharing_of, successor_name
from ..._model.platforms import GKE
from ..._model.pool import Bounds, Fields, Gpu, Pool, Preinstalled, Sharing, StackHints, Status, Unsized
from . import labels
from .api import short_name
from .cluster import GkeCluster, RawPool
from .fabrics import MANAGED, fabric_of
from .flex_start import waits_for_capacity
from .groups import groups_of
from .operations import health_issue_in
from .placement import Placement

BUSY = {"PROVISIONING": Status.CREATING, "RECONCILING": Status.UPDATING, "STOPPING": Status.DELETING}
MACHINE_BOUND = ("disk.type", "gke.local_ssds", "gke.networks", "gke.gvnic", "gke.rdma_installer")
SHARING_METHODS = {"TIME_SHARING": "time_slicing", "MPS": "mps"}


def described(pool: Pool, cluster: GkeCluster) -> Pool:
    """Adds all that follows from a pool's fields, so that a predicted pool and a live one agree."""
    fields = pool.fields
    gpu = fields.gpu
    has_plugin = bool(gpu and fields["gke.device_plugin"])
    details = {name: fields.get(f"gke.{name}") for name in ("image_type", "driver", "networks")}
    details |= {"rdma_installer": True} if fields.get("gke.rdma_installer") else {}
    return replace(
        pool,
        gpu=gpu,
        provider_labels={
            **labels.derived_labels(fields),
            **pool.provider_selector,
            **({GKE.model_label: gpu.model} if gpu else {}),
            **({POOL_LABEL: pool.name} if pool.ours else {}),
        },
        preinstalled=Preinstalled(bool(gpu and fields["gke.driver"] != "none"), has_plugin, has_plugin),
        is_time_limited=bool(waits_for_capacity(fields) or fields.get("gke.max_run_seconds")),
        fabric=fabric_of(fields),
        stack_hints=_stack_hints(fields, cluster) if gpu else None,
        details={**details, "zones": fields.zones},
    )


def _stack_hints(fields: Fields, cluster: GkeCluster) -> StackHints:
    driver = fields["gke.driver"]
    installer = "Google's driver installer" if driver in labels.INSTALLERS else None
    if not fields["gke.device_plugin"]:
        return StackHints(driver_installer=installer, operator=True)
    has_exporter = "DCGM" in (dig(cluster.body, "monitoringConfig", "componentConfig", "enableComponents") or ())
    # GKE's plugin mounts the driver into pods itself. With no NVIDIA runtime, none of NVIDIA's pods could run there.
    return StackHints(
        driver_installer=installer,
        exclusive=True,
        supplies=("dcgm_exporter",) if has_exporter else (),
        lacks=("driver",) if driver == "none" else (),
    )


def inventory_name(body: Json, cluster_name: str) -> str:
    marked_name = dig(body, "config", "labels", POOL_LABEL) if _is_ours(body, cluster_name) else None
    return str(marked_name or body["name"])


def networks_of(body: Json) -> tuple[str, ...] | str:
    if dig(body, "networkConfig", "acceleratorNetworkProfile"):
        return MANAGED
    interfaces = dig(body, "networkConfig", "additionalNodeNetworkConfigs") or ()
    return tuple(f"{short_name(each['network'])}/{short_name(each['subnetwork'])}" for each in interfaces)


def connection_of(body: Json, cluster: Json) -> Json:
    network = body.get("networkConfig", {})
    by_default = dig(cluster, "networkConfig", "defaultEnablePrivateNodes")
    return {
        "gke.private_nodes": bool(network.get("enablePrivateNodes", by_default)),
        "gke.subnetwork": short_name(network.get("subnetwork", "")) or None,
        "gke.pod_range_name": network.get("podRange"),
        "gke.network_tags": tuple(sorted(body["config"].get("tags", ()))),
    }


def is_auto_created(body: Json) -> bool:
    """Whether GKE made the pool for pending pods. A user's own pool can have the mark too, but not the name."""
    return bool(dig(body, "autoscaling", "autoprovisioned") and body["name"].startswith("nap-"))


def read_pool(body: Json, cluster: GkeCluster, placement: Placement) -> Pool:
    config = body["config"]
    sizes, running = read_sizes(body, cluster)
    name = inventory_name(body, cluster.name)
    fields = Fields(count=sum(sizes.values())) | _settings(body) | _gpu(config) | placement.fields_of(body)
    fields |= connection_of(body, cluster.body)
    hidden = {**labels.derived_labels(fields), POOL_LABEL: name}
    users_labels = {
        key: value
        for key, value in config.get("labels", {}).items()
        if hidden.get(key) != value and key not in (POOL_LABEL, *labels.OPTIONS)
    }
    taints = sorted(map(Taint.from_api, config.get("taints", ())))
    gkes_own = (*labels.ADDED_TAINTS, labels.GPU_TAINT) if fields.gpu else labels.ADDED_TAINTS
    fields = fields.replace(labels=users_labels) | taint_fields(taint for taint in taints if taint not in gkes_own)
    status = _status(body["status"], running)
    reports = body.get("conditions") or [{"message": body.get("statusMessage") or f"its status is {body['status']}"}]
    pool = Pool(
        name=name,
        provider="gke",
        provider_names=(body["name"],),
        status=status,
        fields=fields,
        provider_selector={GKE.pool_label: body["name"]},
        ours=_is_ours(body, cluster.name),
        generation=generation_of(body["name"], name),
        health_issue=health_issue_in(reports) if status in (Status.FAILED, Status.DEGRADED) else None,
        provider_taints=tuple(taint for taint in taints if taint in gkes_own),
        unsized=_unsized(body, sizes),
        machine_bound=tuple(name for name in MACHINE_BOUND if fields.get(name)),
        auto_created=is_auto_created(body),
        raw=RawPool(body, sizes),
    )
    return described(pool, cluster)


def _unsized(body: Json, sizes: dict[str, int]) -> Unsized | None:
    # In other states a zone's group may be yet to come, or gone.
    if body["status"].startswith("RUNNING") and (unread := sorted(set(body["locations"]) - sizes.keys())):
        cause = f"has no instance group in {', '.join(unread)} that Compute Engine can find"
        return Unsized(cause, "Look at the pool in Google's console, or add another and remove this one.")
    return None


def _is_ours(body: Json, cluster_name: str) -> bool:
    """Whether the collection created the pool.

    A pool may inherit its cluster's cloud labels, and a copy of ours has both markers but another name.
    """
    has_tag = dig(body, "config", "resourceLabels", CREATED_FOR_TAG) == cluster_name
    name = dig(body, "config", "labels", POOL_LABEL)
    return bool(has_tag and name and successor_name(name, generation_of(body["name"], name)) == body["name"])


def _status(status: str, running_machines: int) -> Status:
    if status == "RUNNING":
        return Status.ACTIVE
    # A pool in error that has machines may have jobs, and can still be resized.
    return BUSY.get(status) or (Status.FAILED if status == "ERROR" and not running_machines else Status.DEGRADED)


def read_sizes(body: Json, cluster: GkeCluster) -> tuple[dict[str, int], int]:
    """Each zone's size, and how many machines run. Only a pool's instance groups know either."""
    groups = groups_of(body, cluster.google)
    sizes: dict[str, int] = {}
    for group in groups:
        sizes[group.zone] = sizes.get(group.zone, 0) + group.size
    if not sizes and body["status"] == "PROVISIONING":
        sizes = dict.fromkeys(body["locations"], int(body.get("initialNodeCount", 0)))
    return sizes, sum(group.running for group in groups)


def _settings(body: Json) -> Fields:
    config, bounds = body["config"], _bounds(body)
    affinity = config.get("reservationAffinity", {})
    is_reserved = affinity.get("consumeReservationType") == "SPECIFIC_RESERVATION"
    is_held = dig(body, "maintenancePolicy", "exclusionUntilEndOfSupport", "enabled")
    tags = config.get("resourceLabels", {}).items()
    return Fields(
        instance_types=(config["machineType"],),
        autoscaling=bounds,
        zones=tuple(sorted(body["locations"])),
        spot=config.get("spot", False),
        reservation=affinity["values"][0] if is_reserved else None,
        tags={key: value for key, value in tags if not key.startswith((labels.GKES_OWN_PREFIX, CREATED_FOR_TAG))},
        disk_size_gb=config.get("diskSizeGb"),
        disk_type=config.get("diskType"),
        disk_key=config.get("bootDiskKmsKey"),
    ) | {
        "gke.image_type": config.get("imageType"),
        "gke.version": body.get("version"),
        "gke.gvnic": bool(dig(config, "gvnic", "enabled")),
        "gke.workload_metadata": dig(config, "workloadMetadataConfig", "mode"),
        "gke.local_ssds": dig(config, "ephemeralStorageLocalSsdConfig", "localSsdCount") or 0,
        "gke.networks": networks_of(body),
        "gke.maintenance_interval": dig(config, "hostMaintenancePolicy", "maintenanceInterval"),
        "gke.service_account": config.get("serviceAccount", "default"),
        "gke.scopes": tuple(sorted(config.get("oauthScopes", ()))),
        "gke.metadata": labels.without_usual_metadata(config.get("metadata", {})),
        "gke.secure_boot": bool(dig(config, "shieldedInstanceConfig", "enableSecureBoot")),
        "gke.integrity_monitoring": bool(dig(config, "shieldedInstanceConfig", "enableIntegrityMonitoring")),
        "gke.max_surge": dig(body, "upgradeSettings", "maxSurge") or 0,
        "gke.max_unavailable": dig(body, "upgradeSettings", "maxUnavailable") or 0,
        "gke.auto_repair": bool(dig(body, "management", "autoRepair")),
        "gke.auto_upgrade": bool(dig(body, "management", "autoUpgrade")) and not is_held,
        "gke.flex_start": config.get("flexStart", False),
        "gke.queued_provisioning": bool(dig(body, "queuedProvisioning", "enabled")),
        "gke.max_run_seconds": int(float(config.get("maxRunDuration", "0s").removesuffix("s"))) or None,
        "gke.rdma_installer": dig(config, "gpuDirectConfig", "gpuDirectStrategy") == "RDMA",
        "gke.location_policy": body["autoscaling"].get("locationPolicy") if bounds else None,
    }


def _bounds(body: Json) -> Bounds | None:
    limits, zones = body.get("autoscaling", {}), len(body["locations"])
    if not limits.get("enabled"):
        return None
    if "totalMaxNodeCount" in limits:
        return Bounds(limits.get("totalMinNodeCount", 0), limits["totalMaxNodeCount"])
    return Bounds(limits.get("minNodeCount", 0) * zones, limits.get("maxNodeCount", 0) * zones)


def _gpu(config: Json) -> Fields:
    card = next(
        (each for each in config.get("accelerators", ()) if each["acceleratorType"].startswith("nvidia-")), None
    )
    if card is None:
        return Fields()
    node_labels = config.get("labels", {})
    has_plugin = node_labels.get(labels.NO_PLUGIN) != "true"
    return Fields(
        gpu=Gpu(card["acceleratorType"], int(card["acceleratorCount"])),
        sharing=(None if has_plugin else sharing_of(node_labels)) or _sharing(card),
    ) | {
        "leftover_sharing": None if has_plugin else _sharing(card),
        "gke.driver": _driver(card.get("gpuDriverInstallationConfig", {}), node_labels.get(GKE_INSTALLER_LABEL)),
        "gke.device_plugin": has_plugin,
    }


def _sharing(card: Json) -> Sharing | None:
    if profile := card.get("gpuPartitionSize"):
        return Sharing("mig", profile)
    method = SHARING_METHODS.get(dig(card, "gpuSharingConfig", "gpuSharingStrategy"))
    return Sharing(method, int(card["gpuSharingConfig"]["maxSharedClientsPerGpu"])) if method else None


def _driver(installation: Json, installer_label: str | None) -> str:
    version = installation.get("gpuDriverVersion")
    if version in ("DEFAULT", "LATEST", "SPECIFIC"):
        return str(installation.get("specificVersion") or version.lower())
    return next((name for name, value in labels.INSTALLERS.items() if value == installer_label), "none")
