"""IAM policies of the project and of its service accounts."""

from __future__ import annotations

import base64
import copy
from collections.abc import Callable
from typing import TYPE_CHECKING

from tests.sandbox.google.discovery import Call, Handlers
from tests.sandbox.google.errors import Json, invalid, not_found, stale_etag

if TYPE_CHECKING:
    from tests.sandbox.google.project import Google


class Iam:
    def __init__(self, google: Google) -> None:
        self._google = google
        # By the project's id or an account's address. An account exists if it has an entry.
        self.bindings: dict[str, list[Json]] = {google.project: [], google.default_account: []}
        # Runs once, between a read and the write that follows it: another writer's turn.
        self.before_next_write: Callable[[], None] | None = None
        self.conditional_permissions: frozenset[str] = frozenset()
        self._revision = 0

    def handlers(self) -> Handlers:
        return {
            "cloudresourcemanager.projects.getIamPolicy": self._get,
            "cloudresourcemanager.projects.setIamPolicy": self._set,
            "iam.serviceAccounts.getIamPolicy": self._get,
            "iam.serviceAccounts.setIamPolicy": self._set,
            "iam.serviceAccounts.get": self._account,
            "cloudresourcemanager.projects.testIamPermissions": self._test,
            "iam.serviceAccounts.testIamPermissions": self._test,
        }

    def bind(self, resource: str, binding: Json) -> None:
        self.bindings[resource].append(binding)
        self._revision += 1

    def members(self, resource: str, role: str) -> list[str]:
        return [member for each in self.bindings[resource] if each["role"] == role for member in each["members"]]

    @property
    def _etag(self) -> str:
        return base64.b64encode(str(self._revision).encode()).decode()

    def _stored(self, call: Call) -> list[Json]:
        if call.ids[-1] not in self.bindings:
            raise not_found(call.ids[-1])
        return self.bindings[call.ids[-1]]

    def _account(self, call: Call) -> Json:
        self._stored(call)
        return {"email": call.ids[-1]}

    def _test(self, call: Call) -> Json:
        self._stored(call)
        # A grant whose condition names other resources does not count for the project.
        held = self._google.permissions - self.conditional_permissions
        return {"permissions": [each for each in call.body["permissions"] if each in held]}

    def _get(self, call: Call) -> Json:
        asked = call.body.get("options", {}).get("requestedPolicyVersion")
        version = int(asked or call.query.get("options.requestedPolicyVersion", 1))
        bindings = copy.deepcopy(self._stored(call))
        conditional = [binding for binding in bindings if "condition" in binding]
        for binding in conditional if version < 3 else ():
            del binding["condition"]
            binding["role"] += "_withcond_2b17cc25d2cd9e2c54d8"
        return {"version": version if conditional else 1, "etag": self._etag, "bindings": bindings}

    def _set(self, call: Call) -> Json:
        stored, policy = self._stored(call), call.body["policy"]
        if intruder := self.before_next_write:
            self.before_next_write = None
            intruder()
        # With no etag, the write overwrites whatever is there.
        if policy.get("etag", self._etag) != self._etag:
            raise stale_etag()
        for binding in policy.get("bindings", []):
            if "_withcond_" in binding["role"] or ("condition" in binding and policy.get("version") != 3):
                raise invalid("A policy with conditions must be read and written at version 3.")
            for member in binding["members"]:
                self._check_member(member)
        stored[:] = policy.get("bindings", [])
        self._revision += 1
        return {**policy, "etag": self._etag}

    def _check_member(self, member: str) -> None:
        kind, _, name = member.partition(":")
        if ".svc.id.goog[" in name:
            if not self._google.clusters.has_identity_pool:
                raise invalid(f"Identity Pool does not exist ({name.partition('[')[0]}).")
        elif kind == "serviceAccount" and name not in self.bindings:
            raise invalid(f"Service account {name} does not exist.")
