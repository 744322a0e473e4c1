"""A project at Open Telekom Cloud. openstacksdk finds the credentials, logs in and reads the catalog."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlsplit

from ..._cloud_api.rest import Refusal, Reply, RestClient
from ..._core import errors
from ..._core.errors import CapacityError, QuotaError
from ..._core.inputs import Json, is_blank
from ..._core.run import Run
from ..._core.waiting import retry_after_seconds, with_retries
from .access_key import AccessKey

_SECRET_AUTH = ("password", "token", "access_key", "secret_key", "security_token")
_PLAIN_AUTH = ("auth_url", "username", "user_domain_name", "domain_name", "project_name", "project_id")
ACCESS_OPTIONS: Json = {
    "cloud": {"type": "str"},
    "auth": {
        "type": "dict",
        "options": {
            **{name: {"type": "str"} for name in (*_PLAIN_AUTH, "project_domain_name")},
            **{name: {"type": "str", "no_log": True} for name in _SECRET_AUTH},
        },
    },
    "cce_addon_endpoint_url": {"type": "str"},
    "cce_api_address": {"type": "str", "choices": ["external", "internal"]},
}

_TITLE = "Open Telekom Cloud"
_LOGIN_SECONDS = 60
_GIVE_CREDENTIALS = (
    "Name an entry of clouds.yaml in cloud, give auth, or set the OS_* variables, with a project and a password, "
    "a token or an access key."
)
# CCE wants a content type even where there is no body.
_JSON = {"Content-Type": "application/json"}
_QUOTA_CODES = {f"CCE.0140{number:04}" for number in range(7, 14)}
_NO_STOCK_CODE = "CCE.01400021"
# Locked by another request, and a pool or a cluster in no state for the write. The last two come as 403.
_BUSY_CODES = ("CCE.01429002", "CCE.01403003", "CCE.01403009")


class Session:
    def __init__(self, params: Json, run: Run) -> None:
        try:
            import openstack.config
            from keystoneauth1 import exceptions
        except ImportError as error:
            raise errors.MissingLibraryError("openstacksdk") from error
        self._failures = exceptions
        self._params = params
        self._run = run
        try:
            # Validating would refuse an access key.
            self._config = openstack.config.get_cloud_region(validate=False, **_settings(params))
            self._key = AccessKey.in_config(self._config.config)
            if self._key is None:
                self._config = openstack.config.get_cloud_region(**_settings(params))
        except errors.AccessError:
            raise
        except Exception as error:
            # A YAML error quotes the offending line, which may hold the password.
            is_safe = isinstance(error, openstack.exceptions.ConfigException | exceptions.ClientException | OSError)
            cause = errors.sentence(error) if is_safe else "clouds.yaml or an OS_* variable is malformed."
            raise errors.AccessError(f"Cannot load the credentials for {_TITLE}: {cause}", _GIVE_CREDENTIALS) from error
        auth = self._config.config.get("auth") or {}
        run.keep_secret(*(str(auth[name]) for name in ("password", "token", "passcode") if auth.get(name)))
        verify, _ = self._config.get_requests_verify_args()
        self._client = partial(RestClient, _TITLE, run, read_refusal=_read_refusal, verify=verify)
        if self._key:
            run.keep_secret(self._key.secret, self._key.security_token)
            self._client = partial(self._client, sign=self._key.sign)
        self._rest = self._client(auth_headers=self._headers)

    def call(self, method: str, url: str, action: str, body: Json | None = None, **query: str) -> Json:
        reply: Json = self._rest.call(method, url, action, body, query=query).body or {}
        return reply

    def find(self, url: str, action: str) -> Json | None:
        found: Json | None = self._rest.find(url, action)
        return found

    @property
    def region(self) -> str:
        return str(self._config.get_region_name() or "the project's region")

    @cached_property
    def project_id(self) -> str:
        if self._key is None:
            return str(self._first_access.project_id)
        return self._key.project_id or self._project_named(self._key)

    @cached_property
    def cce_url(self) -> str:
        """The address of CCE's API. The catalog's `cce` is the retired API."""
        url = str(self._params.get("endpoint_url") or self.url_of("ccev2.0"))
        return url.partition("/api/v")[0].rstrip("/") + "/api/v3"

    def addon_url(self, cluster_id: str) -> str:
        """The address of the add-ons' API, whose host name starts with the cluster's id."""
        if stated := self._params.get("cce_addon_endpoint_url") or self._config.get_endpoint("cce_addon"):
            return f"{stated.rstrip('/')}/api/v3"
        parts = urlsplit(self.cce_url)
        return parts._replace(netloc=f"{cluster_id}.{parts.netloc}").geturl()

    @cached_property
    def kms_url(self) -> str:
        """The address of KMS. Catalogs differ in whether it ends in the version and the project."""
        base = re.sub(r"/v1(\.0)?(/.*)?$", "", self.url_of("kmsv1", "kms"))
        return f"{base}/v1.0/{self.project_id}/kms"

    def url_of(self, *service_types: str) -> str:
        for kind in service_types:
            urls = self._catalog.get_urls(
                service_type=kind,
                interface=self._config.get_interface(kind) or "public",
                region_name=self._config.get_region_name() or None,
            )
            if url := self._config.get_endpoint(kind) or next(iter(urls), None):
                return re.sub(r"[$%]\((tenant|project)_id\)s", self.project_id, str(url)).rstrip("/")
        raise errors.AccessError(
            f"The catalog of {_TITLE} has no service {service_types[0]} in {self.region}.",
            "Check that the project belongs to that region.",
        )

    def _project_named(self, key: AccessKey) -> str:
        if not key.project_name:
            raise errors.AccessError(f"The login to {_TITLE} names no project.", _GIVE_CREDENTIALS)
        unscoped = self._client(auth_headers=lambda renew: _JSON)
        listed = unscoped.call("GET", f"{key.iam_url}/auth/projects", "list the access key's projects").body["projects"]
        ids = {project["name"]: str(project["id"]) for project in listed}
        if key.project_name not in ids:
            problem = f"The access key has no project '{key.project_name}' at {_TITLE}."
            raise errors.AccessError(problem, f"Name one of: {errors.some(sorted(ids), 20)}.")
        return ids[key.project_name]

    @cached_property
    def _catalog(self) -> Any:
        if self._key is None:
            return self._first_access.service_catalog
        from keystoneauth1.access.service_catalog import ServiceCatalogV3

        return ServiceCatalogV3(self.call("GET", f"{self._key.iam_url}/auth/catalog", "read the catalog")["catalog"])

    @cached_property
    def _first_access(self) -> Any:
        return with_retries(self._log_in, self._run.clock)

    def _headers(self, renew: bool) -> Mapping[str, str]:
        if self._key:
            return _JSON | {"X-Project-Id": self.project_id}
        if renew:
            self._config.get_auth().invalidate()
        return _JSON | {"X-Auth-Token": self._log_in().auth_token}

    def _log_in(self) -> Any:
        """The current token and catalog. keystoneauth keeps a token until shortly before it expires."""
        plugin = self._config.get_auth()
        if not hasattr(plugin, "get_access"):
            raise errors.AccessError(f"The auth_type does not log in to {_TITLE}.", _GIVE_CREDENTIALS)
        try:
            access = plugin.get_access(self._config.get_session())
        except self._failures.ClientException as error:
            raise self._translate(error) from error
        self._run.keep_secret(access.auth_token)
        if not access.project_id:
            raise errors.AccessError(f"The login to {_TITLE} names no project.", _GIVE_CREDENTIALS)
        return access

    def _translate(self, error: Any) -> errors.GpuReadyError:
        problem = f"Cannot log in to {_TITLE}: {errors.sentence(error)}"
        status = getattr(error, "http_status", None) or 0
        if status == 429:
            pause = retry_after_seconds(error.response.headers.get("Retry-After"))
            return errors.ThrottledError(problem, "Run again later.", retry_after=pause)
        if isinstance(error, self._failures.SSLError) or "CERTIFICATE_VERIFY_FAILED" in str(error):
            return errors.AccessError(problem, "Name the certificate authority in OS_CACERT.")
        if status >= 500 or isinstance(error, self._failures.ConnectionError | self._failures.DiscoveryFailure):
            return errors.TransientError(problem, "Check auth_url and the route to it, then run again.")
        return errors.AccessError(problem, "Check the user, its domain, the password or token, and the project.")


def _settings(params: Json) -> Json:
    auth = {name: value for name, value in (params.get("auth") or {}).items() if not is_blank(value)}
    stated = {
        "cloud": params.get("cloud"),
        "region_name": params.get("region"),
        "verify": params.get("validate_certs"),
        "auth": auth or None,
        "api_timeout": _LOGIN_SECONDS,
    }
    settings = {name: value for name, value in stated.items() if not is_blank(value)}
    if "auth_url" in auth and "cloud" not in settings:
        # A login that is stated whole must not pick up another account's project from the surroundings.
        kind = "v3token" if "token" in auth else "v3password"
        settings |= {"load_envvars": False, "load_yaml_config": False, "auth_type": kind}
    return settings


def _read_refusal(reply: Reply) -> Refusal:
    """Reads an error's body. CCE's errors are flat. The other services wrap theirs in one key, whose name varies."""
    body = reply.body if isinstance(reply.body, dict) else {}
    fault = next((value for value in body.values() if isinstance(value, dict)), {}) | body
    code = str(fault.get("errorCode") or fault.get("error_code") or "")
    message = str(fault.get("errorMessage") or fault.get("error_msg") or fault.get("message") or "")
    shortage = QuotaError if code in _QUOTA_CODES else CapacityError if code == _NO_STOCK_CODE else None
    return Refusal(code, message, busy=code in _BUSY_CODES, shortage=shortage)
