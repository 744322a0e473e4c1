"""One project and location, and the addresses of Google's APIs for them.

Links in replies name Google's own hosts, so they are never followed: every address is built here.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import quote

from ..._cloud_api.rest import Refusal, Reply, RestClient
from ..._core import inputs
from ..._core.errors import InputError, QuotaError
from ..._core.inputs import Json
from ..._core.nested import dig
from ..._core.run import Run
from .login import Login

_BUSY_TEXTS = ("running incompatible operation", "Please wait and try again", "is currently being created")
_SERVICES = ("container", "compute", "cloudresourcemanager", "iam", "monitoring")


class Google:
    def __init__(self, params: Json, run: Run) -> None:
        self.project = _setting(params, "project", "GCP_PROJECT", "gke_project", r"[a-z][-a-z0-9.:]*")
        self.location = _setting(params, "region", "GCP_REGION", "gpu_region", r"[a-z]+-[a-z]+[0-9]+(-[a-z0-9]+)?")
        self.region = "-".join(self.location.split("-")[:2])
        self.run = run
        self.login = Login(params, run)
        self._endpoint = (params.get("endpoint_url") or os.environ.get("GCP_ENDPOINT_URL", "")).rstrip("/")
        self.rest = RestClient(
            "Google",
            run,
            auth_headers=self.login.headers,
            read_refusal=_read_refusal,
            verify=params.get("validate_certs") is not False,
        )

    @cached_property
    def project_facts(self) -> Json:
        return self.call("GET", self.compute(""), "read the project")

    @cached_property
    def region_facts(self) -> Json:
        found = self.find(self.compute(f"regions/{self.region}"), f"read the region {self.region}")
        if found is None:
            raise inputs.refuse("the region", f"is '{self.location}', which does not exist", "Correct it.")
        return found

    @property
    def region_zones(self) -> list[str]:
        return sorted(map(short_name, self.region_facts["zones"]))

    def url(self, service: str, path: str) -> str:
        return f"{self._endpoint or f'https://{service}.googleapis.com'}/{quote(path, safe='/:@')}"

    def container(self, path: str, version: str = "v1") -> str:
        return self.url("container", f"{version}/projects/{self.project}/locations/{self.location}/{path}")

    def compute(self, path: str, version: str = "v1", project: str = "") -> str:
        return self.url("compute", f"compute/{version}/projects/{project or self.project}/{path}".rstrip("/"))

    def call(self, method: str, url: str, action: str, body: Json | None = None) -> Json:
        return self.rest.call(method, url, action, body).body or {}

    def find(self, url: str, action: str) -> Json | None:
        found: Json | None = self.rest.find(url, action)
        return found

    def by_name(self, url: str, action: str) -> dict[str, Json]:
        """A whole Compute Engine collection."""
        return {item["name"]: item for page in self.pages(url, action) for item in page.get("items", ())}

    def pages(self, url: str, action: str, method: str = "GET") -> Iterator[Json]:
        query: dict[str, str] = {}
        while True:
            page = self.rest.call(method, url, action, query=query).body
            yield page
            if not page.get("nextPageToken"):
                return
            query = {"pageToken": page["nextPageToken"]}


def short_name(link: str) -> str:
    return link.rpartition("/")[2]


def _setting(params: Json, name: str, variable: str, inventory_name: str, form: str) -> str:
    value = str(params.get(name) or os.environ.get(variable, "")).strip()
    if not value:
        raise InputError(f"GKE needs a {name}.", f"Give {name} ({inventory_name} in an inventory), or set {variable}.")
    if not re.fullmatch(form, value):
        raise inputs.refuse(f"the {name}", f"is '{value}', which Google does not accept", "Give its id, not its title.")
    return value


def _read_refusal(reply: Reply) -> Refusal:
    error = reply.body.get("error") if isinstance(reply.body, dict) else None
    if not isinstance(error, dict):
        return Refusal()
    message = str(error.get("message", ""))
    reasons = [each.get("reason", "") for each in (*error.get("errors", ()), *error.get("details", ()))]
    code = error.get("status") or next(iter(reasons), "")
    if {"CLUSTER_ALREADY_HAS_OPERATION", "resourceNotReady"} & set(reasons) or any(t in message for t in _BUSY_TEXTS):
        return Refusal(code, message, busy=True)
    if {"SERVICE_DISABLED", "accessNotConfigured"} & set(reasons):
        # All at once, since each run would meet only the next. The project can be that of the credentials.
        consumers = (dig(each, "metadata", "consumer") for each in error.get("details", ()))
        project = short_name(next(filter(None, consumers), "PROJECT"))
        command = f"gcloud services enable {' '.join(f'{name}.googleapis.com' for name in _SERVICES)}"
        return Refusal(code, message, next_step=f"Enable the APIs with `{command} --project {project}`.")
    if "rateLimitExceeded" in reasons:
        return Refusal(code, message, status=429)
    # A quota that is checked up front is refused as if a right were missing.
    if reply.status == 403 and ("quotaExceeded" in reasons or re.search(r"Insufficient \w* ?quota", message)):
        return Refusal(code, message, shortage=QuotaError)
    return Refusal(code, message, busy=code == "ABORTED")
