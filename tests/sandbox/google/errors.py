"""Google's error bodies."""

from __future__ import annotations

from typing import Any

Json = dict[str, Any]


class GoogleError(Exception):
    def __init__(self, http: int, status: str, message: str, legacy_reason: str, info_reason: str = "") -> None:
        super().__init__(message)
        self.http = http
        self.body: Json = {
            "code": http,
            "message": message,
            "status": status,
            "errors": [{"message": message, "domain": "global", "reason": legacy_reason}],
        }
        if info_reason:
            self.body["details"] = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": info_reason}]


def invalid(message: str) -> GoogleError:
    return GoogleError(400, "INVALID_ARGUMENT", message, "badRequest")


def not_found(name: str) -> GoogleError:
    return GoogleError(404, "NOT_FOUND", f"The resource '{name}' was not found", "notFound")


def already_exists(name: str) -> GoogleError:
    return GoogleError(409, "ALREADY_EXISTS", f"Already exists: {name}.", "alreadyExists")


def stale_etag() -> GoogleError:
    return GoogleError(409, "ABORTED", "The etag does not match. Read the resource again.", "aborted")


def denied(message: str) -> GoogleError:
    return GoogleError(403, "PERMISSION_DENIED", message, "forbidden")


def disabled(service: str, project: str) -> GoogleError:
    message = f"{service} has not been used in project {project} before or it is disabled."
    error = GoogleError(403, "PERMISSION_DENIED", message, "accessNotConfigured", "SERVICE_DISABLED")
    error.body["details"][0]["metadata"] = {"service": service, "consumer": f"projects/{project}"}
    return error


def busy(operation: str) -> GoogleError:
    message = f"Cluster is running incompatible operation {operation}."
    return GoogleError(400, "FAILED_PRECONDITION", message, "failedPrecondition", "CLUSTER_ALREADY_HAS_OPERATION")


def for_fault(kind: str, method: str) -> GoogleError:
    return {
        "throttle": GoogleError(429, "RESOURCE_EXHAUSTED", "Too many requests.", "rateLimitExceeded"),
        "server_error": GoogleError(503, "UNAVAILABLE", "The service is currently unavailable.", "backendError"),
        "expired_token": GoogleError(
            401, "UNAUTHENTICATED", "Request had invalid authentication credentials.", "authError"
        ),
        "denied": denied(f"The caller does not have permission for {method}."),
    }[kind]
