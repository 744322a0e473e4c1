"""From a pool of ours to GKE's NodePool. Pure."""

from __future__ import annotations

import re
from typing import Any

from ..._core.inputs import Json
from ..._core.markers import CREATED_FOR_TAG, POOL_LABEL
from ..._core.taints import Taint
from ..._model.gate import registered_taints
from ..._model.pool import Fields, Gpu, Pool
from . import labels
from .cluster import RawPool
from .fabrics import MANAGED
from .flex_start import waits_for_capacity
from .reader import SHARING_METHODS


def node_pool(pool: Pool, cluster_name: str, *, on_channel: bool, policy: str | None = None) -> Json:
    fields = pool.fields
    upgrades = fields["gke.auto_upgrade"]
    body = {
        "name": pool.provider_names[0],
        "locations": list(fields.zones),
        "initialNodeCount": fields.count // len(fields.zones),
        "version": fields.get("gke.version"),
        "config": _config(pool, cluster_name),
        "autoscaling": _autoscaling(fields),
        # A release channel refuses autoUpgrade: false. There an exclusion holds the nodes still.
        "management": {"autoRepair": fields["gke.auto_repair"], "autoUpgrade": upgrades or on_channel},
        "maintenancePolicy": {"exclusionUntilEndOfSupport": {"enabled": True}} if on_channel and not upgrades else None,
        "upgradeSettings": {"maxSurge": fields["gke.max_surge"], "maxUnavailable": fields["gke.max_unavailable"]},
        "networkConfig": _network_config(fields),
        "queuedProvisioning": {"enabled": True} if fields.get("gke.queued_provisioning") else None,
        "placementPolicy": _stated(type="COMPACT" if fields.compact_placement else None, policyName=policy) or None,
    }
    return _stated(**body)


def for_creation(body: Json, raw: RawPool) -> Json:
    """The body with the settings that have no field, and without the taints that GKE adds."""
    merged = _merged(raw.body, body) | _stated(upgradeSettings=raw.body.get("upgradeSettings"))
    config, network = merged["config"], merged["networkConfig"]
    config["taints"] = [taint for taint in config["taints"] if Taint.from_api(taint) not in raw.added_taints]
    for interface in network.get("additionalNodeNetworkConfigs", ()):
        interface |= raw.shared_subnets.get(f"{interface['network']}/{interface['subnetwork']}", {})
    return merged


def _merged(under: Json, over: Json) -> Json:
    deep = {key: _merged(under[key], value) for key, value in over.items() if isinstance(under.get(key), dict)}
    return under | over | deep


def node_labels(pool: Pool) -> dict[str, str]:
    marker = {POOL_LABEL: pool.name} if pool.ours else {}
    return {**pool.fields.labels, **labels.derived_labels(pool.fields), **marker}


def _config(pool: Pool, cluster_name: str) -> Json:
    fields = pool.fields
    return _stated(
        machineType=fields.instance_type,
        imageType=fields["gke.image_type"],
        diskSizeGb=fields.disk_size_gb,
        diskType=fields.disk_type,
        bootDiskKmsKey=fields.disk_key,
        spot=fields.spot,
        labels=node_labels(pool),
        taints=[_taint(taint) for taint in (*registered_taints(fields), *pool.provider_taints)],
        resourceLabels={**fields.tags, **({CREATED_FOR_TAG: cluster_name} if pool.ours else {})},
        accelerators=[_accelerator(fields.gpu, fields)] if fields.gpu else None,
        serviceAccount=fields["gke.service_account"],
        oauthScopes=list(fields["gke.scopes"]),
        metadata={**labels.USUAL_METADATA, **fields["gke.metadata"]},
        shieldedInstanceConfig={
            "enableSecureBoot": fields["gke.secure_boot"],
            "enableIntegrityMonitoring": fields["gke.integrity_monitoring"],
        },
        gvnic=_stated(enabled=fields.get("gke.gvnic")) or None,
        workloadMetadataConfig=_stated(mode=fields.get("gke.workload_metadata")) or None,
        ephemeralStorageLocalSsdConfig=_stated(localSsdCount=fields["gke.local_ssds"] or None) or None,
        hostMaintenancePolicy=_stated(maintenanceInterval=fields.get("gke.maintenance_interval")) or None,
        reservationAffinity=_reservation(fields),
        flexStart=fields.get("gke.flex_start") or None,
        maxRunDuration=f"{seconds}s" if (seconds := fields.get("gke.max_run_seconds")) else None,
        gpuDirectConfig={"gpuDirectStrategy": "RDMA"} if fields.get("gke.rdma_installer") else None,
        tags=list(fields.get("gke.network_tags", ())) or None,
    )


def _accelerator(gpu: Gpu, fields: Fields) -> Json:
    driver = fields["gke.driver"]
    if driver[0].isdigit():
        installation = {"gpuDriverVersion": "SPECIFIC", "specificVersion": driver}
    else:
        # Always sent, since what an unset one means depends on GKE's version.
        installation = {
            "gpuDriverVersion": driver.upper() if driver in ("default", "latest") else "INSTALLATION_DISABLED"
        }
    card: Json = {
        "acceleratorType": gpu.model,
        "acceleratorCount": str(gpu.count),
        "gpuDriverInstallationConfig": installation,
    }
    sharing = fields.sharing if fields["gke.device_plugin"] else fields.get("leftover_sharing")
    if sharing and sharing.method == "mig":
        card["gpuPartitionSize"] = sharing.value
    elif sharing:
        strategy = next(name for name, method in SHARING_METHODS.items() if method == sharing.method)
        card["gpuSharingConfig"] = {"gpuSharingStrategy": strategy, "maxSharedClientsPerGpu": str(sharing.value)}
    return card


def _autoscaling(fields: Fields) -> Json:
    if not (bounds := fields.autoscaling):
        return {"enabled": False}
    policy = fields.get("gke.location_policy")
    return _stated(enabled=True, totalMinNodeCount=bounds.min, totalMaxNodeCount=bounds.max, locationPolicy=policy)


def _reservation(fields: Fields) -> Json | None:
    if name := fields.reservation:
        key = "compute.googleapis.com/reservation-name"
        return {"consumeReservationType": "SPECIFIC_RESERVATION", "key": key, "values": [name]}
    return {"consumeReservationType": "NO_RESERVATION"} if fields.spot or waits_for_capacity(fields) else None


def _network_config(fields: Fields) -> Json:
    is_managed = fields["gke.networks"] == MANAGED
    pairs = () if is_managed else fields["gke.networks"]
    interfaces = [dict(zip(("network", "subnetwork"), pair.split("/"), strict=True)) for pair in pairs]
    return _stated(
        acceleratorNetworkProfile="auto" if is_managed else None,
        additionalNodeNetworkConfigs=interfaces or None,
        enablePrivateNodes=fields.get("gke.private_nodes"),
        subnetwork=fields.get("gke.subnetwork"),
        podRange=fields.get("gke.pod_range_name"),
    )


def _taint(taint: Taint) -> Json:
    return {**taint.to_api(), "effect": re.sub(r"(?<=[a-z])(?=[A-Z])", "_", taint.effect).upper()}


def _stated(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
