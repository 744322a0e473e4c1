"""The login to Azure, and calls to its Resource Manager."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from ..._cloud_api.rest import Refusal, Reply, RestClient
from ..._core.errors import (
    AccessError,
    CapacityError,
    EvictionError,
    ForbiddenError,
    GpuReadyError,
    InputError,
    JoinError,
    MissingLibraryError,
    NotFoundError,
    ProviderFaultError,
    QuotaError,
    sentence,
)
from ..._core.inputs import Json, refuse
from ..._core.operations import Operation, until
from ..._core.run import Run
from ..._model.pool import HealthIssue
from .token_plugin import new_token

COMPUTE_API_VERSION = "2026-04-01"
# The names are those of azure.azcollection, but for the last.
ACCESS_OPTIONS: Json = {
    "subscription_id": {"type": "str"},
    "resource_group": {"type": "str"},
    "tenant": {"type": "str"},
    "client_id": {"type": "str"},
    "secret": {"type": "str", "no_log": True},
    "auth_source": {"type": "str", "choices": ["auto", "cli", "msi"]},
    "cloud_environment": {"type": "str"},
    "aks_api_version": {"type": "str"},
}
# AWX and azure.azcollection set the first spelling, and Azure's SDKs read the second.
_VARIABLES = {
    "subscription_id": ("AZURE_SUBSCRIPTION_ID",),
    "tenant": ("AZURE_TENANT", "AZURE_TENANT_ID"),
    "client_id": ("AZURE_CLIENT_ID",),
    "secret": ("AZURE_SECRET", "AZURE_CLIENT_SECRET"),
    "auth_source": ("ANSIBLE_AZURE_AUTH_SOURCE",),
    "cloud_environment": ("AZURE_CLOUD_ENVIRONMENT",),
    "endpoint_url": ("AZURE_ENDPOINT_URL",),
}
# Each cloud's Resource Manager and login host.
_CLOUDS = {
    "AzureCloud": ("https://management.azure.com", "login.microsoftonline.com"),
    "AzureUSGovernment": ("https://management.usgovcloudapi.net", "login.microsoftonline.us"),
    "AzureChinaCloud": ("https://management.chinacloudapi.cn", "login.chinacloudapi.cn"),
}
# Matched within an error's codes, of which Azure has several for each cause.
_CAUSES: dict[type[ProviderFaultError], tuple[str, ...]] = {
    QuotaError: ("quota",),
    CapacityError: ("allocationfail", "overconstrained", "skunotavailable"),
    EvictionError: ("drainfail", "poddisruptionbudget"),
    JoinError: ("vmextension",),
}
_BUSY_CODES = ("AnotherOperationInProgress", "AKSOperationPreempted", "EtagMismatch")
# These codes also stand for refusals that never clear, so the message decides.
_MAYBE_BUSY_CODES = ("OperationNotAllowed", "Conflict")
_BUSY_WORDS = re.compile(r"in.progress|another .*operation|is being", re.IGNORECASE)
_OTHER_API_VERSION = "If AKS does not offer this API version here, set aks_api_version to the newest that it names."
_REMEDIES = {
    "ScopeLocked": "Remove the lock, which 'az lock list' shows, then run again.",
    "MissingSubscriptionRegistration": "Register that with 'az provider register --namespace NAME', then run again.",
    "InvalidApiVersionParameter": _OTHER_API_VERSION,
    "NoRegisteredProviderFound": f"Check the region. {_OTHER_API_VERSION}",
}
_LOGIN_HELP = "Give a service principal in tenant, client_id and secret, run 'az login', or set auth_source to msi."


def setting(params: Json, name: str) -> str:
    values = (params.get(name), *(os.environ.get(variable) for variable in _VARIABLES[name]))
    return next((value.strip() for value in values if value and value.strip()), "")


def location_of(params: Json) -> str:
    """The region as the API spells it: the portal's "East US 2" is eastus2."""
    return (params.get("region") or "").replace(" ", "").lower()


class Azure:
    def __init__(self, params: Json, run: Run) -> None:
        cloud = setting(params, "cloud_environment") or "AzureCloud"
        if cloud not in _CLOUDS:
            raise refuse("the option cloud_environment", f"is '{cloud}'", f"Use one of: {', '.join(_CLOUDS)}.")
        manager, authority = _CLOUDS[cloud]
        verify = params.get("validate_certs") is not False
        self.login: Json = _login(params) | {
            "authority": os.environ.get("AZURE_AUTHORITY_HOST") or authority,
            "verify": verify,
        }
        run.keep_secret(self.login.get("secret"))
        self._endpoint = (setting(params, "endpoint_url") or manager).rstrip("/")
        self._scope = f"{manager}/.default"
        self._run = run
        self.verify = verify
        self._token = ""
        self._rest = RestClient("Azure", run, auth_headers=self._auth_headers, read_refusal=_refusal, verify=verify)

    def call(
        self, method: str, target: str, action: str, body: object = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        """Sends one request to the Resource Manager.

        `target` is a path with its query, or a link from a reply, whose host is never trusted with our token.
        """
        link = urlsplit(target)
        try:
            return self._rest.call(method, f"{self._endpoint}{link.path}?{link.query}", action, body, headers=headers)
        except GpuReadyError as error:
            if remedy := _REMEDIES.get(error.details.get("code", "")):
                raise type(error)(error.problem, remedy, **error.details) from error
            raise

    def follow(
        self, link: str | None, title: str, doing: str, failure: Callable[[Json | None], Exception]
    ) -> Operation:
        """Waits for an operation, where it can be read. The caller then looks at the resource itself."""

        def pending() -> str | None:
            operation = self.call("GET", link or "", f"follow {title}").body
            if operation["status"] in ("Failed", "Canceled"):
                raise failure(operation.get("error"))
            return None if operation["status"] == "Succeeded" else doing

        if link:
            # Reading operations takes a right outside the resource group.
            with suppress(ForbiddenError, NotFoundError):
                yield from until(pending)

    def items(self, target: str, action: str) -> Iterator[Json]:
        while target:
            page = self.call("GET", target, action).body
            yield from page.get("value") or ()
            target = page.get("nextLink")

    def _auth_headers(self, renew: bool) -> dict[str, str]:
        if renew or not self._token:
            try:
                self._token = new_token(self.login, self._scope).token
            except ImportError as error:
                raise MissingLibraryError("azure-identity") from error
            except Exception as error:  # the SDK's classes cannot be named before it is imported
                raise AccessError(f"Cannot log in to Azure: {sentence(error)}", _LOGIN_HELP) from error
            self._run.keep_secret(self._token)
        return {"Authorization": f"Bearer {self._token}"}


def _login(params: Json) -> Json:
    login = {name: setting(params, name) or None for name in ("tenant", "client_id")}
    source = setting(params, "auth_source")
    secret, token_file = setting(params, "secret"), os.environ.get("AZURE_FEDERATED_TOKEN_FILE")
    if source in ("cli", "msi") or not (secret or token_file):
        return login | {"source": "msi" if source == "msi" else "cli"}
    if missing := [name for name, value in login.items() if not value]:
        raise InputError(f"The Azure login lacks {' and '.join(missing)}.", _LOGIN_HELP)
    if secret:
        return login | {"source": "secret", "secret": secret}
    return login | {"source": "federated", "token_file": token_file}


def health_issue_of(error: Json | None) -> HealthIssue:
    """The cause in one of Azure's errors, which may hide in its details."""
    parts = [error or {}, *((error or {}).get("details") or ())]
    codes = " ".join(f"{part.get('code')} {part.get('subcode')}" for part in parts).lower()
    fault = next(
        (fault for fault, words in _CAUSES.items() if any(word in codes for word in words)), ProviderFaultError
    )
    text = "; ".join(f"{part['code']}: {part.get('message')}" for part in parts if part.get("code"))
    return HealthIssue(fault, text or "its last operation failed; the activity log in Azure has the reason")


def _refusal(reply: Reply) -> Refusal:
    body = reply.body if isinstance(reply.body, dict) else {}
    error = body["error"] if isinstance(body.get("error"), dict) else body
    fault = health_issue_of(error).fault
    is_shortage = fault in (QuotaError, CapacityError) and reply.status != 429
    code, message = error.get("code") or "", error.get("message") or ""
    is_busy = code in _BUSY_CODES or (code in _MAYBE_BUSY_CODES and bool(_BUSY_WORDS.search(message)))
    return Refusal(code, message, busy=is_busy, shortage=fault if is_shortage else None)
