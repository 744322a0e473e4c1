"""Calls to Civo's API. Its replies hold kubeconfigs and passwords, so only chosen fields ever leave this package."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from ..._cloud_api.rest import Refusal, Reply, RestClient
from ..._core.errors import (
    AccessError,
    CapacityError,
    GpuReadyError,
    InputError,
    QuotaError,
    ThrottledError,
    TransientError,
)
from ..._core.inputs import Json
from ..._core.run import Run

ACCESS_OPTIONS: Json = {"civo_token": {"type": "str", "no_log": True}}

_ENDPOINT = "https://api.civo.com"
_CREATE_TRIES = 3
# Civo's own clients go by an error's code, and not by its HTTP status.
_STATUSES = {
    "authentication_failed": 401,
    "authentication_invalid_key": 401,
    "requires_authentication": 401,
    "database_kubernetes_cluster_not_found": 404,
    "database_cluster_pool_not_found": 404,
    "database_firewall_not_found": 404,
    # Neither may pass for a missing cluster or for one that is busy.
    "region_unavailable": 400,
    "database_kubernetes_cluster_no_pools": 400,
}
_BUSY_CODE = "cannot_scale_already_rescaling_cluster"
_TOKEN_HELP = "Give civo_token, set CIVO_TOKEN, or run 'civo apikey save'."


class _NoGpusError(CapacityError):
    """Civo has one code for an account without GPUs and for a region that has run out."""

    advice = "Ask Civo's support to enable GPUs for this account. If they are enabled, try another size or region."


_SHORTAGES = {"quota_limit_reached": QuotaError, "out_of_capacity": CapacityError, "gpu_count_exceeded": _NoGpusError}


class Civo:
    def __init__(self, params: Json, run: Run) -> None:
        token = _first(params.get("civo_token"), os.environ.get("CIVO_TOKEN"))
        region = _first(params.get("region"), os.environ.get("CIVO_REGION"))
        if not token:
            token, usual_region = _login_of_the_cli()
            region = region or usual_region
        run.keep_secret(token)
        if not region:
            raise InputError("No Civo region is given.", "Set region (gpu_region in an inventory), such as LON1.")
        self.region = region.upper()
        self._run = run
        self._endpoint = _first(params.get("endpoint_url"), os.environ.get("CIVO_API_URL"), _ENDPOINT).rstrip("/")
        self._rest = RestClient(
            "Civo",
            run,
            auth_headers=lambda renew: {"Authorization": f"bearer {token}"},
            read_refusal=_refusal,
            verify=params.get("validate_certs") is not False,
        )

    def call(self, method: str, path: str, action: str, body: Json | None = None, **query: str) -> Any:
        return self._rest.call(
            method,
            f"{self._endpoint}/v2{path}",
            action,
            None if body is None else {**body, "region": self.region},
            query={"region": self.region, **query},
            repeatable=method != "POST",
        ).body

    @cached_property
    def account(self) -> str:
        """The id of the key's account. Empty if Civo does not tell, or lists several."""
        try:
            accounts = self.call("GET", "/accounts", "look up the account").get("items") or []
        except GpuReadyError:
            return ""
        return _first(accounts[0].get("id")) if len(accounts) == 1 else ""

    def create(self, path: str, action: str, body: Json, exists: Callable[[], object]) -> None:
        """Creates an object at most once.

        Civo has no request ids, so after a POST with no answer only a look can tell whether to send it again. The pause
        before that look blocks, which holds up no other pool: Civo changes one at a time.
        """
        for attempt in range(1, _CREATE_TRIES + 1):
            try:
                self.call("POST", path, action, body)
                return
            except TransientError as error:
                self._run.clock.sleep(attempt)
                if exists():
                    return
                if attempt == _CREATE_TRIES or isinstance(error, ThrottledError):
                    raise


def _first(*values: object) -> str:
    return next((value.strip() for value in values if isinstance(value, str) and value.strip()), "")


def _login_of_the_cli() -> tuple[str, str]:
    """The current key and the default region."""
    name = _first(os.environ.get("CIVO_CREDENTIAL_FILE"), os.environ.get("CIVO_CONFIG"), "~/.civo.json")
    try:
        config = json.loads(Path(name).expanduser().read_bytes())
        meta = config["meta"]
        if token := _first(config["apikeys"][meta["current_apikey"]]):
            return token, _first(meta.get("default_region"))
        cause = "has an empty key"
    except OSError as error:
        cause = f"cannot be read ({error.strerror})"
    except (ValueError, RecursionError):
        cause = "is not JSON"
    except (LookupError, TypeError):
        cause = "names no current key"
    raise AccessError(f"No Civo API key is given, and {name} {cause}.", _TOKEN_HELP)


def _refusal(reply: Reply) -> Refusal:
    body = reply.body if isinstance(reply.body, dict) else {}
    code = _first(body.get("code"), body.get("result"))
    reason = ", ".join(filter(None, (_first(body.get(key)) for key in ("reason", "details"))))
    return Refusal(code, reason, status=_STATUSES.get(code), busy=code == _BUSY_CODE, shortage=_SHORTAGES.get(code))
