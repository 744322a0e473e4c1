"""A cluster's settings as data: where each lives in GKE's Cluster, its default, and how it is changed. Pure."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from ...._core.inputs import Json
from ...._core.markers import CREATED_FOR_TAG
from ...._core.nested import dig
from ..labels import GKES_OWN_PREFIX

_HOLD = {"scope": "NO_MINOR_OR_NODE_UPGRADES", "endTimeBehavior": "UNTIL_END_OF_SUPPORT"}
_AUTHORIZED = ("ipEndpointsConfig", "authorizedNetworksConfig")
_BY_IP = {"ipEndpointsConfig": {"enabled": True, "enablePublicEndpoint": True}}

# The HTTP method, the custom verb and the body of a change, from the new section and the cluster as it is.
ChangeRequest = Callable[[Json, Json], tuple[str, str, Json]]


@dataclass(frozen=True)
class Setting:
    section: str  # the field of the Cluster that holds it
    read: Callable[[Json], Any]
    write: Callable[[Json, Any], Json]  # gives the section with the value in it
    request: ChangeRequest | None = None  # None: fixed at creation
    default: Any = None  # for a new cluster
    danger: str = ""
    danger_when_off: str = ""
    replaces_nodes: bool = False
    same: Callable[[Any, Any], bool] = operator.eq

    def of(self, cluster: Json) -> Any:
        return self.read(cluster.get(self.section, {}))


def _desired(field: str) -> ChangeRequest:
    return lambda section, cluster: ("PUT", "", {"update": {field: section}})


def _put(section: Json, path: tuple[str, ...], value: object) -> Json:
    return {**section, path[0]: _put(section.get(path[0], {}), path[1:], value) if path[1:] else value}


def _plain(section: str, *path: str, unset: object = None, **rest: Any) -> Setting:
    return Setting(section, lambda found: dig(found, *path) or unset, lambda old, value: _put(old, path, value), **rest)


def _same_range(stated: str, live: str | None) -> bool:
    """Whether the live range is the stated one. A bare mask lets GKE pick the range."""
    return (live or "").endswith(stated) if stated.startswith("/") else stated == live


def _components(section: Json) -> tuple[str, ...]:
    return tuple(sorted(dig(section, "componentConfig", "enableComponents") or ()))


def _with_components(section: Json, components: tuple[str, ...]) -> Json:
    return {**section, "componentConfig": {"enableComponents": list(components)}}


def _with_monitoring(section: Json, components: tuple[str, ...]) -> Json:
    """The section with these components. All but the system's metrics are collected by the managed Prometheus."""
    section = _with_components(section, components)
    return _put(section, ("managedPrometheusConfig", "enabled"), True) if len(components) > 1 else section


def _authorized(section: Json) -> tuple[str, ...] | None:
    config = dig(section, *_AUTHORIZED) or {}
    blocks = tuple(sorted(block["cidrBlock"] for block in config.get("cidrBlocks", ())))
    # Turned on with no range, it shuts everyone out, which [] does not mean.
    return (blocks or None) if config.get("enabled") else ()


def _with_authorized(section: Json, ranges: tuple[str, ...]) -> Json:
    section = _BY_IP | section
    old = dig(section, *_AUTHORIZED) or {}
    named = {block["cidrBlock"]: block for block in old.get("cidrBlocks", ())}
    blocks = [named.get(cidr, {"cidrBlock": cidr}) for cidr in ranges]
    return _put(section, _AUTHORIZED, {**old, "enabled": True, "cidrBlocks": blocks} if ranges else {"enabled": False})


def _with_ip_endpoint(section: Json, is_on: bool) -> Json:
    # Turned off, it takes none of its other settings.
    return section | (_BY_IP if is_on else {"ipEndpointsConfig": {"enabled": False}})


def _exclusions(section: Json) -> Json:
    return dig(section, "window", "maintenanceExclusions") or {}


def _is_hold(exclusion: Json) -> bool:
    return bool(exclusion.get("maintenanceExclusionOptions") == _HOLD)


def _with_hold(section: Json, hold: bool) -> Json:
    exclusions = {name: each for name, each in _exclusions(section).items() if not _is_hold(each)}
    if hold:
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        exclusions["gpuready-hold-upgrades"] = {"startTime": now, "maintenanceExclusionOptions": _HOLD}
    return _put(section, ("window", "maintenanceExclusions"), exclusions)


def _users_tags(labels: Json) -> Json:
    return {key: value for key, value in labels.items() if not key.startswith((CREATED_FOR_TAG, GKES_OWN_PREFIX))}


def _driver(addon: str, pods: str) -> Setting:
    harm = f"takes their volumes from the pods that use {pods}"
    request = _desired("desiredAddonsConfig")
    return _plain("addonsConfig", addon, "enabled", unset=False, request=request, default=True, danger_when_off=harm)


def settings_for(project: str) -> dict[str, Setting]:
    """The settings by name, in the order in which they are changed."""
    return {
        "channel": _plain(
            "releaseChannel",
            "channel",
            unset="UNSPECIFIED",
            request=_desired("desiredReleaseChannel"),
            default="REGULAR",
            danger="can start upgrades",
        ),
        "hold_upgrades": Setting(
            "maintenancePolicy",
            lambda section: any(map(_is_hold, _exclusions(section).values())),
            _with_hold,
            lambda section, cluster: ("POST", ":setMaintenancePolicy", {"maintenancePolicy": section}),
            default=True,
            danger_when_off="lets GKE upgrade nodes under running jobs",
        ),
        "dataplane_v2": Setting(
            "networkConfig",
            lambda section: section.get("datapathProvider") == "ADVANCED_DATAPATH",
            lambda section, on: {**section, "datapathProvider": "ADVANCED_DATAPATH" if on else "LEGACY_DATAPATH"},
            default=True,
        ),
        "multi_networking": _plain(
            "networkConfig",
            "enableMultiNetworking",
            unset=False,
            request=lambda new, _: (
                "PUT",
                "",
                {"update": {"desiredEnableMultiNetworking": new["enableMultiNetworking"]}},
            ),
            default=True,
            danger="restarts the network agent on every node",
        ),
        "pod_range": _plain("ipAllocationPolicy", "clusterIpv4CidrBlock", default="/14", same=_same_range),
        "service_range": _plain("ipAllocationPolicy", "servicesIpv4CidrBlock", default="/20", same=_same_range),
        "pod_range_name": _plain("ipAllocationPolicy", "clusterSecondaryRangeName"),
        "service_range_name": _plain("ipAllocationPolicy", "servicesSecondaryRangeName"),
        "private_nodes": _plain("networkConfig", "defaultEnablePrivateNodes", unset=False),
        "workload_identity": Setting(
            "workloadIdentityConfig",
            lambda section: bool(section.get("workloadPool")),
            lambda section, on: {"workloadPool": f"{project}.svc.id.goog" if on else ""},
            _desired("desiredWorkloadIdentityConfig"),
            default=True,
            danger_when_off="takes their Google identity from the pods that use one",
        ),
        "shielded_nodes": _plain(
            "shieldedNodes",
            "enabled",
            unset=False,
            request=_desired("desiredShieldedNodes"),
            default=True,
            danger="replaces every node",
            replaces_nodes=True,
        ),
        "dns_endpoint": Setting(
            "controlPlaneEndpointsConfig",
            lambda section: bool(dig(section, "dnsEndpointConfig", "allowExternalTraffic")),
            lambda section, on: _put(_BY_IP | section, ("dnsEndpointConfig", "allowExternalTraffic"), on),
            _desired("desiredControlPlaneEndpointsConfig"),
            danger_when_off="shuts out whatever reaches the API by its name",
        ),
        "ip_endpoint": Setting(
            "controlPlaneEndpointsConfig",
            lambda section: bool(dig(_BY_IP | section, "ipEndpointsConfig", "enabled")),
            _with_ip_endpoint,
            _desired("desiredControlPlaneEndpointsConfig"),
            danger_when_off="shuts out whatever reaches the API by its IP address",
        ),
        "authorized_networks": Setting(
            "controlPlaneEndpointsConfig", _authorized, _with_authorized, _desired("desiredControlPlaneEndpointsConfig")
        ),
        "security_group": Setting(
            "authenticatorGroupsConfig",
            lambda section: section.get("securityGroup", "") if section.get("enabled") else "",
            lambda section, group: {"enabled": bool(group), "securityGroup": group},
            _desired("desiredAuthenticatorGroupsConfig"),
        ),
        "disk_driver": _driver("gcePersistentDiskCsiDriverConfig", "persistent disks"),
        "gcsfuse_driver": _driver("gcsFuseCsiDriverConfig", "Cloud Storage buckets"),
        "logging": Setting(
            "loggingConfig",
            _components,
            _with_components,
            _desired("desiredLoggingConfig"),
            default=("SYSTEM_COMPONENTS", "WORKLOADS"),
        ),
        "monitoring": Setting(
            "monitoringConfig",
            _components,
            _with_monitoring,
            _desired("desiredMonitoringConfig"),
            default=("DCGM", "SYSTEM_COMPONENTS"),
        ),
        "autoscaling_profile": _plain(
            "autoscaling",
            "autoscalingProfile",
            unset="BALANCED",
            request=_desired("desiredClusterAutoscaling"),
            default="OPTIMIZE_UTILIZATION",
        ),
        "tags": Setting(
            "resourceLabels",
            _users_tags,
            lambda labels, tags: {key: labels[key] for key in labels.keys() - _users_tags(labels).keys()} | tags,
            lambda labels, cluster: (
                "POST",
                ":setResourceLabels",
                {"resourceLabels": labels, "labelFingerprint": cluster.get("labelFingerprint", "")},
            ),
        ),
    }
