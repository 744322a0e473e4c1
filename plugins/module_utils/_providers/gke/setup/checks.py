"""What the project can tell of a plan before its first write: the caller's rights, and the quotas for networks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ...._core.errors import ForbiddenError, QuotaError
from ...._core.preflight import Preflight
from ...._plan.model import Action, Change
from ...._pools.provider import Write
from ..api import Google
from . import nat
from .iam import NO_NODE_ROLES, POLICY_KIND, Iam

_NETWORK_ADMIN = "roles/compute.networkAdmin"
# By the kind of a new object: the permission on the project that it takes, and a role that holds it.
_TO_CREATE = {
    "cluster": ("container.clusters.create", "roles/container.admin"),
    "network": ("compute.networks.create", _NETWORK_ADMIN),
    "subnet": ("compute.subnetworks.create", _NETWORK_ADMIN),
    nat.KIND: ("compute.routers.create", _NETWORK_ADMIN),
    "firewall rule": ("compute.firewalls.create", "roles/compute.securityAdmin"),
    "placement policy": ("compute.resourcePolicies.create", "roles/compute.instanceAdmin.v1"),
    "dashboard": ("monitoring.dashboards.create", "roles/monitoring.dashboardEditor, or set gke_dashboard to false"),
}
_TO_WRITE_POOLS = ("container.clusters.update", "roles/container.admin")
_QUOTAS = {"network": "NETWORKS", "subnet": "SUBNETWORKS", "firewall rule": "FIREWALLS", nat.KIND: "ROUTERS"}


def check_pool_rights(iam: Iam, pools: Sequence[Write], companions: Sequence[Change], preflight: Preflight) -> None:
    accounts = dict.fromkeys(write.target.fields["gke.service_account"] for write in pools if not write.live)
    check_rights(iam, companions, list(accounts), preflight, also=[_TO_WRITE_POOLS])


def check_rights(
    iam: Iam,
    writes: Sequence[Change],
    node_accounts: Sequence[str],
    preflight: Preflight,
    also: Sequence[tuple[str, str]] = (),
) -> None:
    """`node_accounts` are those of new pools. `also` holds further permissions on the project, each with its role."""
    on_project = dict(also) | dict(
        _TO_CREATE[each.kind] for each in writes if each.action is Action.CREATE and each.kind in _TO_CREATE
    )
    on_accounts = [(account, "iam.serviceAccounts.actAs", "roles/iam.serviceAccountUser") for account in node_accounts]
    for title in dict.fromkeys(each.name for each in writes if each.kind == POLICY_KIND):
        if title == iam.project_title:
            on_project["resourcemanager.projects.setIamPolicy"] = (
                f"roles/resourcemanager.projectIamAdmin. {NO_NODE_ROLES}"
            )
        else:
            remedy = "roles/iam.serviceAccountAdmin, or remove gke_kubernetes_account"
            on_accounts.append((title, "iam.serviceAccounts.setIamPolicy", remedy))
    with preflight.checking("this identity's rights on the project"):
        lacking = iam.lacking(list(on_project))
        # The answer leaves out a grant whose condition names the objects, and not the project.
        is_sure = bool(lacking) and iam.has_no_conditions()
        for permission in lacking:
            error = _lack(permission, iam.project_title, on_project[permission])
            if is_sure:
                _refuse_unless_planning(error, preflight)
            else:
                preflight.doubt(f"{error.problem} A grant with a condition may stand in for it.", error.next_step)
    for account, permission, remedy in on_accounts:
        with preflight.checking("this identity's rights on the service account"):
            if iam.lacking([permission], address := iam.address(account)):
                _refuse_unless_planning(_lack(permission, address, remedy), preflight)


def _refuse_unless_planning(error: ForbiddenError, preflight: Preflight) -> None:
    """A reader may plan for someone else."""
    if preflight.run.check_mode:
        preflight.doubt(error.problem, error.next_step)
    else:
        preflight.refuse(error)


def _lack(permission: str, title: str, remedy: str) -> ForbiddenError:
    return ForbiddenError(f"This identity lacks {permission} on {title}.", f"Grant it {remedy.rstrip('.')}.")


def check_quotas(google: Google, writes: Sequence[Change], preflight: Preflight) -> None:
    needs = Counter(_QUOTAS[each.kind] for each in writes if each.action is Action.CREATE and each.kind in _QUOTAS)
    with preflight.checking("the project's quotas for networks"):
        for quota in google.project_facts.get("quotas", ()) if needs else ():
            needed, left = needs[quota["metric"]], int(quota["limit"] - quota.get("usage", 0))
            # A limit of -1 is none.
            if needed > max(left, 0) and quota["limit"] >= 0:
                problem = (
                    f"Project {google.project} needs {needed} more, but its quota {quota['metric']} leaves {left}."
                )
                preflight.refuse(QuotaError(problem, "Have the quota raised, or delete some that are unused."))
