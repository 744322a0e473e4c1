"""What each method asks of its caller, and which of those permissions Google's predefined roles hold."""

from __future__ import annotations

from collections.abc import Iterable

from tests.sandbox.google.discovery import Call

ACT_AS = "iam.serviceAccounts.actAs"
# The methods whose permission has another name.
_VERBS = {
    "insert": "create",
    "listErrors": "get",
    **dict.fromkeys(("patch", "resize", "deleteInstances"), "update"),
    **dict.fromkeys(("aggregatedList", "listManagedInstances"), "list"),
}


def _each(service: str, resources: str, verbs: str) -> set[str]:
    return {f"{service}.{resource}.{verb}" for resource in resources.split() for verb in verbs.split()}


_NETWORK_READS = _each("compute", "networks subnetworks firewalls routers", "get list") | _each(
    "compute", "projects regions globalOperations regionOperations zoneOperations", "get"
)
_MACHINE_READS = _each("compute", "acceleratorTypes machineTypes instanceGroupManagers instances", "get list")
_ALL_READS = {
    *_NETWORK_READS,
    *_MACHINE_READS,
    *_each("compute", "diskTypes reservations", "get list"),
    "compute.advice.capacity",
    *_each("compute", "resourcePolicies", "get list"),
}
_ROLES = {
    "roles/container.admin": {
        *_each("container", "clusters", "get create update delete connect"),
        "container.operations.get",
    },
    "roles/compute.viewer": _ALL_READS,
    "roles/compute.networkAdmin": {
        *_NETWORK_READS,
        *_MACHINE_READS,
        *_each("compute", "networks subnetworks routers", "create delete"),
    },
    "roles/compute.securityAdmin": _NETWORK_READS | _each("compute", "firewalls", "create delete"),
    "roles/compute.instanceAdmin.v1": {
        *_ALL_READS,
        *_each("compute", "resourcePolicies", "create delete"),
        "compute.instances.reset",
        "compute.instanceGroupManagers.update",
    },
    "roles/cloudquotas.viewer": {"cloudquotas.quotas.get"},
    "roles/iam.serviceAccountUser": _each("iam", "serviceAccounts", "get actAs"),
    "roles/iam.serviceAccountAdmin": _each("iam", "serviceAccounts", "get getIamPolicy setIamPolicy"),
    "roles/resourcemanager.projectIamAdmin": _each("resourcemanager", "projects", "getIamPolicy setIamPolicy"),
    "roles/monitoring.dashboardEditor": _each("monitoring", "dashboards", "get create update delete"),
}
EVERYTHING = frozenset().union(*_ROLES.values())
_ROLES["roles/editor"] = {each for each in EVERYTHING if not each.endswith(".setIamPolicy")}


def held_by(roles: Iterable[str]) -> frozenset[str]:
    return frozenset().union(*(_ROLES[role] for role in roles))


def asked_by(call: Call) -> set[str]:
    if call.name == "cloudquotas.quotaInfos.get":
        return {"cloudquotas.quotas.get"}
    service, resource, verb = call.name.removeprefix("cloud").split(".")
    if verb == "testIamPermissions":
        return set()
    if service != "container":
        return {f"{service}.{resource}.{_VERBS.get(verb, verb)}"}
    if resource == "operations":
        return {"container.operations.get"}
    # Node pools have no permissions of their own.
    is_own = resource == "clusters" and verb in ("create", "delete")
    permission = f"container.clusters.{verb if is_own else 'update' if call.is_write else 'get'}"
    return {permission, ACT_AS} if verb == "create" else {permission}
