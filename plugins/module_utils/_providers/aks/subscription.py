"""What the subscription allows: this identity's rights, locks, resource providers and Kubernetes versions."""

from __future__ import annotations

from dataclasses import dataclass
from fnmatch import fnmatchcase

from ..._core.errors import ForbiddenError
from ..._core.inputs import Json
from ..._core.preflight import Preflight
from ..._core.versions import version_numbers
from .cluster import AksCluster

CLUSTERS = "Microsoft.ContainerService/managedClusters"
RESOURCES_API_VERSION = "2021-04-01"
_USUAL_SUPPORT = "KubernetesOfficial"


@dataclass(frozen=True)
class Rights:
    roles: list[Json]

    def allow(self, action: str) -> bool:
        def matches(patterns: list[str] | None) -> bool:
            return any(fnmatchcase(action.lower(), pattern.lower()) for pattern in patterns or ())

        return any(matches(role.get("actions")) and not matches(role.get("notActions")) for role in self.roles)

    @property
    def see_everything(self) -> bool:
        hides = any(
            each.lower().endswith(("/read", "*")) for role in self.roles for each in role.get("notActions") or ()
        )
        return self.allow("*/read") and not hides


def rights_on(cluster: AksCluster, scope: str) -> Rights:
    path = f"{scope}/providers/Microsoft.Authorization/permissions?api-version=2022-04-01"
    return Rights(list(cluster.azure.items(path, "read this identity's rights")))


def check_rights(cluster: AksCluster, scope: str, actions: list[str], preflight: Preflight) -> None:
    with preflight.checking("this identity's rights"):
        rights = rights_on(cluster, scope)
        if lacking := [action for action in actions if not rights.allow(action)]:
            problem = f"This identity may not {', '.join(lacking)} on {scope}."
            remedy = "Grant it the roles of docs/providers/aks.md, or Contributor."
            # A reader may plan for someone else. And a list that lacks a right which was just used is not whole.
            if preflight.run.check_mode or not rights.allow(f"{CLUSTERS}/read"):
                preflight.doubt(problem, remedy)
            else:
                preflight.refuse(ForbiddenError(problem, remedy))


def lock_names(cluster: AksCluster) -> list[str]:
    path = f"{cluster.id}/providers/Microsoft.Authorization/locks?api-version=2016-09-01"
    return [lock["name"] for lock in cluster.azure.items(path, f"list the locks on {cluster.title}")]


def is_registered(cluster: AksCluster, namespace: str) -> bool:
    path = f"/subscriptions/{cluster.subscription}/providers/{namespace}?api-version={RESOURCES_API_VERSION}"
    state = cluster.azure.call("GET", path, f"read the state of {namespace}").body.get("registrationState")
    return state not in ("NotRegistered", "Unregistered")


def supported_versions(cluster: AksCluster, plan: str | None = None) -> dict[str, Json]:
    """The region's minor versions that a support plan covers, oldest first."""
    region = f"/subscriptions/{cluster.subscription}/providers/Microsoft.ContainerService/locations/{cluster.location}"
    path = f"{region}/kubernetesVersions?api-version={cluster.api_version}"
    listed = cluster.azure.call("GET", path, f"list the Kubernetes versions of {cluster.location}").body["values"]
    plans = {_USUAL_SUPPORT, plan}
    return {
        each["version"]: each
        for each in sorted(listed, key=lambda each: version_numbers(each["version"]))
        if plans.intersection((each.get("capabilities") or {}).get("supportPlan") or [_USUAL_SUPPORT])
    }
