"""Resource Manager's replies and errors."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from tests.sandbox.cloudkit import HttpResponse

Json = dict[str, Any]
SUBSCRIPTION = "00000000-0000-0000-0000-000000000000"
_OF_THE_MANAGER = ("ScopeLocked", "MissingSubscriptionRegistration", "NoRegisteredProviderFound")


def reply(status: int, body: object, headers: Mapping[str, str] | None = None) -> HttpResponse:
    return HttpResponse(status, json.dumps(body).encode(), {"Content-Type": "application/json", **(headers or {})})


class ArmError(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.body = {"code": code, "message": message}

    def response(self) -> HttpResponse:
        # AKS's own refusals come bare, and those of Resource Manager in a wrapper.
        is_bare = self.status in (400, 409) and self.body["code"] not in _OF_THE_MANAGER
        return reply(self.status, self.body if is_bare else {"error": self.body})


def invalid(message: str, code: str = "InvalidParameter") -> ArmError:
    return ArmError(400, code, message)


def in_progress(state: str) -> ArmError:
    message = f"Operation is not allowed: Another operation ({state}) is in progress, please wait for it to finish."
    return ArmError(409, "OperationNotAllowed", message)


FAULTS = {
    "throttle": ArmError(429, "Throttled", "The request has been throttled."),
    "server_error": ArmError(500, "InternalOperationError", "Internal server error."),
    "expired_token": ArmError(401, "ExpiredAuthenticationToken", "The access token has expired."),
    "denied": ArmError(403, "AuthorizationFailed", "The client does not have authorization to perform this action."),
}
FAILURES = {
    "capacity": {
        "code": "CreateVMSSAgentPoolFailed",
        "message": "The scale set could not be written.",
        "details": [{"code": "ZonalAllocationFailed", "message": "There is not enough capacity for this VM size."}],
    },
    "quota": {"code": "ErrCode_InsufficientVCPUQuota", "message": "Insufficient vcpu quota for this family."},
    "join": {"code": "VMExtensionProvisioningError", "message": "The node could not reach the API server."},
    "subnet": {"code": "SetVNetOwnershipFailed", "message": "Another operation on the subnet is in progress."},
    "eviction": {"code": "PodDrainFailure", "message": "An eviction was refused by a disruption budget."},
}
