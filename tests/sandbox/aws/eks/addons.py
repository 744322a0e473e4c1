"""Add-ons, as records only: they put nothing in the cluster."""

from __future__ import annotations

import uuid
from typing import TYPE_CHECKING

from tests.sandbox.aws.eks.state import EksCluster, Resource
from tests.sandbox.aws.eks.tags import checked_tags
from tests.sandbox.aws.eks.updates import require_idle, start_update
from tests.sandbox.aws.errors import in_use, invalid_parameter, invalid_request
from tests.sandbox.aws.images import minor
from tests.sandbox.aws.wire import Call, Json

if TYPE_CHECKING:
    from tests.sandbox.aws.region import Region

NAMES = ("coredns", "eks-pod-identity-agent", "kube-proxy", "vpc-cni")
_ISSUES = {
    "AdmissionRequestDenied": "An admission webhook denied the request.",
    "ConfigurationConflict": "Conflicts found when trying to apply. Will not continue due to resolve conflicts mode.",
    "InsufficientNumberOfReplicas": "The add-on is unhealthy because it doesn't have the desired number of replicas.",
}


def _versions(name: str, kubernetes: str) -> tuple[str, str]:
    """An add-on's versions for a version of Kubernetes: the default, and a newer one."""
    if name not in NAMES:
        raise invalid_parameter(f"Addon {name} specified is not supported")
    return {
        "coredns": (f"v1.{minor(kubernetes) - 22}.3-eksbuild.1", f"v1.{minor(kubernetes) - 22}.4-eksbuild.1"),
        "eks-pod-identity-agent": ("v1.3.9-eksbuild.5", "v1.3.10-eksbuild.2"),
        "kube-proxy": (f"v{kubernetes}.0-eksbuild.2", f"v{kubernetes}.1-eksbuild.2"),
        "vpc-cni": ("v1.20.4-eksbuild.2", "v1.21.1-eksbuild.1"),
    }[name]


def _settings(cluster: EksCluster, params: Json) -> Json:
    versions = _versions(params["addonName"], cluster.version)
    if params.get("addonVersion", versions[0]) not in versions:
        raise invalid_parameter("Addon version specified is not supported")
    return {
        name: params[name]
        for name in ("addonVersion", "serviceAccountRoleArn", "configurationValues")
        if name in params
    }


class Addons:
    def __init__(self, region: Region) -> None:
        self._region = region
        self._aws = region.aws

    def _find(self, call: Call) -> Resource:
        return self._region.cluster(call.params["clusterName"]).addon(call.params["addonName"])

    def create_addon(self, call: Call) -> Json:
        cluster, name = self._region.cluster(call.params["clusterName"]), call.params["addonName"]
        if not cluster.is_usable:
            raise invalid_request(f"Cluster '{cluster.name}' is not in ACTIVE status")
        if name in cluster.addons:
            raise in_use("Addon already exists.")
        addon = self.install(cluster, call.params)
        clashes = cluster.has_own_cni and name != "eks-pod-identity-agent"

        def finish() -> None:
            if addon.status != "CREATING":
                return
            status, code = "ACTIVE", None
            if clashes and call.params.get("resolveConflicts") != "OVERWRITE":
                status, code = "CREATE_FAILED", "ConfigurationConflict"
            elif name == "coredns" and not cluster.nodegroups:
                status, code = "DEGRADED", "InsufficientNumberOfReplicas"
            addon.status, code = self._aws.addon_outcomes.get(name, (status, code))
            addon.description["health"] = {"issues": [{"code": code, "message": _ISSUES[code]}] if code else []}

        self._aws.schedule(finish)
        return {"addon": addon.description}

    def install(self, cluster: EksCluster, params: Json) -> Resource:
        name = params["addonName"]
        description = {
            "addonName": name,
            "clusterName": cluster.name,
            "addonArn": self._region.arn("eks", f"addon/{cluster.name}/{name}/{uuid.uuid4()}"),
            "addonVersion": _versions(name, cluster.version)[0],
            "status": "CREATING",
            "health": {"issues": []},
            "createdAt": self._aws.timeline.now(),
            "modifiedAt": self._aws.timeline.now(),
            "tags": checked_tags(params.get("tags", {})),
        }
        cluster.addons[name] = Resource(description=description | _settings(cluster, params))
        return cluster.addons[name]

    def update_addon(self, call: Call) -> Json:
        addon = self._find(call)
        require_idle(addon, "Addon")
        settings = _settings(self._region.cluster(call.params["clusterName"]), call.params)
        return start_update(self._region, addon, "AddonUpdate", {}, lambda: addon.description.update(settings))

    def describe_addon_versions(self, call: Call) -> Json:
        name, kubernetes = call.params["addonName"], call.params["kubernetesVersion"]
        versions = [
            {"addonVersion": each, "compatibilities": [{"clusterVersion": kubernetes, "defaultVersion": not newer}]}
            for newer, each in enumerate(_versions(name, kubernetes))
        ]
        return call.paged("addons", [{"addonName": name, "addonVersions": versions[::-1]}])

    def describe_addon(self, call: Call) -> Json:
        return {"addon": self._find(call).description}

    def list_addons(self, call: Call) -> Json:
        return call.paged("addons", sorted(self._region.cluster(call.params["clusterName"]).addons))

    def delete_addon(self, call: Call) -> Json:
        addons, addon = self._region.cluster(call.params["clusterName"]).addons, self._find(call)

        def finish() -> None:
            del addons[call.params["addonName"]]

        if addon.status != "DELETING":
            addon.status = "DELETING"
            self._aws.schedule(finish)
        return {"addon": addon.description}
