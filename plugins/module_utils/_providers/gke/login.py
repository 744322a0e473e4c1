"""Who we are to Google. Options and variables are those of google.cloud."""

from __future__ import annotations

import os

from ..._cloud_api.kubeconfig import exec_plugin_user
from ..._core import inputs
from ..._core.errors import AccessError, MissingLibraryError, TransientError, sentence
from ..._core.inputs import Json
from ..._core.run import Run
from . import endpoints, token_plugin

_AUTH_KINDS = ["application", "machineaccount", "serviceaccount", "accesstoken"]
ACCESS_OPTIONS: Json = {
    "project": {"type": "str"},
    "auth_kind": {"type": "str", "choices": _AUTH_KINDS},
    "service_account_file": {"type": "path"},
    "service_account_contents": {"type": "jsonarg", "no_log": True},
    "service_account_email": {"type": "str"},
    "access_token": {"type": "str", "no_log": True},
    "scopes": {"type": "list", "elements": "str"},
    "gke_api_address": {"type": "str", "choices": list(endpoints.KINDS)},
}


class Login:
    def __init__(self, params: Json, run: Run) -> None:
        stated = {name: params.get(name) for name in ("auth_kind", *token_plugin.KINDS)}
        stated["scopes"] = ",".join(params.get("scopes") or ())
        if stated["service_account_file"]:
            stated["service_account_file"] = os.path.abspath(stated["service_account_file"])
        self._stated = {name: str(value) for name, value in stated.items() if not inputs.is_blank(value)}
        self._login = token_plugin.completed(self._stated)
        self._run = run
        self._token = ""
        run.keep_secret(self._login.get("access_token"), self._login.get("service_account_contents"))
        self.kind = self._checked_kind()

    def headers(self, renew: bool) -> dict[str, str]:
        if renew or not self._token:
            self._token = self._fetch()
            self._run.keep_secret(self._token)
        return {"Authorization": f"Bearer {self._token}"}

    def kubeconfig_user(self) -> Json:
        return exec_plugin_user(token_plugin, self._stated)

    def _checked_kind(self) -> str:
        if not self._login["auth_kind"]:
            raise AccessError(
                "No Google credentials are given.",
                "Give service_account_file or access_token, or set auth_kind (gke_auth_kind in an inventory).",
            )
        kind = inputs.one_of(self._login["auth_kind"], "auth_kind", _AUTH_KINDS)
        needed = [name for name, owner in token_plugin.KINDS.items() if owner == kind]
        # A machine has a default account, so naming one is optional.
        if needed and kind != "machineaccount" and not self._login.keys() & set(needed):
            raise AccessError(
                f"The auth_kind is {kind}, but its credential is missing.", f"Give {' or '.join(needed)}."
            )
        return kind

    def _fetch(self) -> str:
        try:
            from google.auth import exceptions
        except ImportError as error:
            raise MissingLibraryError("google-auth") from error
        try:
            return token_plugin.fetch_token(self._login)[0]
        except exceptions.TransportError as error:
            raise TransientError(f"Cannot get a Google token: {sentence(error)}", "Run again later.") from error
        except (ValueError, TypeError, AttributeError):
            # The library's text may quote the key.
            raise AccessError(
                "The Google service account key is not a valid key file.", "Give the JSON key as it was downloaded."
            ) from None
        except (exceptions.GoogleAuthError, OSError) as error:
            cause = error if isinstance(error, OSError) else error.args[0]
            raise AccessError(f"Cannot log in to Google: {sentence(cause)}", "Check the credentials.") from error
