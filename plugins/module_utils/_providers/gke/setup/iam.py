"""IAM bindings. They are only ever added: nothing records who else relies on one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from ...._clusters.plan import ClusterStep
from ...._core.errors import ForbiddenError
from ...._core.inputs import Json, refuse
from ...._core.operations import Operation, when_free
from ...._kube.objects import NAMESPACE, SERVICE_ACCOUNT, Part
from ...._plan.model import Change, Field
from ...._plan.writes import updated
from ..api import Google
from .options import KubernetesAccount

POLICY_KIND = "IAM policy of"
NO_NODE_ROLES = (
    "If the nodes' account has its roles already, set gke.node_roles (gke_node_roles in an inventory) to []."
)
_NODE_ROLE = "roles/container.defaultNodeServiceAccount"
# Each of these is enough for a node. The last is what Google asked for before it had that role.
_ENOUGH = (
    (_NODE_ROLE,),
    ("roles/editor",),
    ("roles/owner",),
    ("roles/logging.logWriter", "roles/monitoring.metricWriter", "roles/monitoring.viewer"),
)
IDENTITY = Part("gke-identity", (NAMESPACE, SERVICE_ACCOUNT))
# Below this version a reply hides its bindings' conditions, and writing it back would lose them.
_POLICY_VERSION = 3

_Grant = tuple[str, str]  # a role and a member


@dataclass(frozen=True)
class _Policy:
    google: Google
    title: str
    url: str
    read_query: dict[str, str] | None = None
    read_body: Json | None = None

    def read(self) -> Json:
        action = f"read the IAM policy of {self.title}"
        reply = self.google.rest.call("POST", f"{self.url}:getIamPolicy", action, self.read_body, query=self.read_query)
        return dict(reply.body)

    def change(self, grants: list[_Grant], says: str) -> Change:
        fields = (Field(f"{member} has {role}", False, True) for role, member in grants)
        return updated(POLICY_KIND, self.title, *fields, says=says, part_of="IAM")

    def add(self, grants: list[_Grant]) -> Operation:
        yield from when_free(partial(self._add_once, grants))

    def _add_once(self, grants: list[_Grant]) -> None:
        """Adds the grants that the policy lacks.

        It goes back with its etag, so another writer's change makes this a conflict.
        """
        policy = self.read()
        bindings = policy.setdefault("bindings", [])
        if not (missing := _lacking(policy, grants)):
            return
        for role, member in missing:
            binding = next((each for each in bindings if each["role"] == role and "condition" not in each), None)
            if binding is None:
                bindings.append(binding := {"role": role, "members": []})
            binding["members"].append(member)
        with self.google.run.writing(f"added to the IAM policy of {self.title}"):
            body = {"policy": policy | {"version": _POLICY_VERSION}}
            self.google.call("POST", f"{self.url}:setIamPolicy", f"change the IAM policy of {self.title}", body)


def _lacking(policy: Json, grants: Iterable[_Grant]) -> list[_Grant]:
    unconditional = (each for each in policy.get("bindings", ()) if "condition" not in each)
    held = {(binding["role"], member) for binding in unconditional for member in binding.get("members", ())}
    return [grant for grant in grants if grant not in held]


class Iam:
    def __init__(self, google: Google) -> None:
        self._google = google
        self.project_title = f"project {google.project}"
        url = google.url("cloudresourcemanager", f"v1/projects/{google.project}")
        options = {"options": {"requestedPolicyVersion": _POLICY_VERSION}}
        self._project = _Policy(google, self.project_title, url, read_body=options)

    def address(self, account: str) -> str:
        return str(self._google.project_facts["defaultServiceAccount"]) if account == "default" else account

    def lacking(self, permissions: list[str], address: str = "") -> list[str]:
        """Those of the permissions that the caller does not have on the project, or on an account."""
        if not permissions:
            return []
        url = f"{self._account_url(address) if address else self._project.url}:testIamPermissions"
        held = self._google.call("POST", url, "ask for this identity's permissions", {"permissions": permissions})
        return [each for each in permissions if each not in held.get("permissions", ())]

    def has_no_conditions(self) -> bool:
        """Whether the project's policy is known to have none."""
        try:
            return not any("condition" in binding for binding in self._project.read().get("bindings", ()))
        except ForbiddenError:
            return False

    def node_steps(self, accounts: Iterable[str], roles: tuple[str, ...] | None) -> list[ClusterStep]:
        """The steps that grant the roles. None stands for the least that a node needs, in any form."""
        if roles == ():
            return []
        policy = self._project
        live, steps = policy.read(), []
        for address in dict.fromkeys(map(self.address, accounts)):
            choices = [roles] if roles else list(_ENOUGH)
            gaps = [_lacking(live, [(role, f"serviceAccount:{address}") for role in each]) for each in choices]
            if all(gaps):
                missing = gaps[0]
                self._require(address)
                description = f"grant {', '.join(role for role, _ in missing)} to {address}"
                steps.append(
                    ClusterStep(
                        description=description,
                        operation=partial(policy.add, missing),
                        writes=(policy.change(missing, description),),
                    )
                )
        return steps

    def identity_steps(self, account: KubernetesAccount, address: str) -> list[ClusterStep]:
        self._require(address)
        query = {"options.requestedPolicyVersion": str(_POLICY_VERSION)}
        policy = _Policy(self._google, address, self._account_url(address), read_query=query)
        name = f"{account.namespace}/{account.name}"
        grants = [("roles/iam.workloadIdentityUser", f"serviceAccount:{self._google.project}.svc.id.goog[{name}]")]
        description = f"let the Kubernetes account {name} act as {address}"
        step = ClusterStep(
            description=description, operation=partial(policy.add, grants), writes=(policy.change(grants, description),)
        )
        return [step] if _lacking(policy.read(), grants) else []

    def _account_url(self, address: str) -> str:
        return self._google.url("iam", f"v1/projects/-/serviceAccounts/{address}")

    def _require(self, address: str) -> None:
        if self._google.find(self._account_url(address), f"read the service account {address}") is None:
            raise refuse(f"the service account {address}", "does not exist", "Create it, or correct its address.")


def identity_objects(account: KubernetesAccount, address: str) -> list[Json]:
    annotations = {"iam.gke.io/gcp-service-account": address}
    metadata = {"name": account.name, "namespace": account.namespace, "annotations": annotations}
    return [
        NAMESPACE.manifest({"name": account.namespace}),
        SERVICE_ACCOUNT.manifest(metadata, automountServiceAccountToken=False),
    ]
