"""Keystone v3: project-scoped tokens, the catalog, and the gateway's check of requests signed with an access key."""

from __future__ import annotations

import hashlib
import hmac
import re
from urllib.parse import parse_qsl, quote, unquote

from tests.sandbox.cloudkit import HttpRequest, HttpResponse
from tests.sandbox.otc.state import PROJECT_ID, REGION
from tests.sandbox.otc.wire import Call, Json, OtcError, Route, reply

USER, DOMAIN, PROJECT = "sandbox-user", "OTC00000000001000000000", "eu-de_sandbox"
ACCESS_KEY, SECRET_KEY = "SANDBOXACCESSKEY", "sandbox-dummy-secret-key"

_SERVICES = {
    "cce": "/retired-cce-v1",
    "ccev2.0": "/cce",
    "ecs": f"/ecs/v1/{PROJECT_ID}",
    "compute": f"/ecs/v2.1/{PROJECT_ID}",
    "kms": "/kms/v1.0",
    "nat": "/nat/v2.0",
    "volumev2": f"/evs/v2/{PROJECT_ID}",
}


def describe_version(call: Call) -> HttpResponse:
    links = [{"rel": "self", "href": f"{call.otc.endpoint}/v3/"}]
    return reply({"version": {"id": "v3.6", "status": "stable", "links": links}})


def log_in(call: Call) -> HttpResponse:
    otc, identity = call.otc, call.body["auth"]["identity"]
    user = identity.get("password", {}).get("user", {})
    by_password = (user.get("name"), user.get("domain"), user.get("password")) == (USER, {"name": DOMAIN}, otc.password)
    if not by_password and identity.get("token", {}).get("id") not in otc.tokens:
        raise OtcError(401, "IAM.0001", "The username or password is wrong.")
    domain = {"id": "0123456789abcdef0123456789abcdef", "name": DOMAIN}
    token: Json = {
        "expires_at": "2999-01-01T00:00:00.000000Z",
        "methods": identity["methods"],
        "user": {"id": "fedcba9876543210fedcba9876543210", "name": USER, "domain": domain},
        "catalog": [],
    }
    if project := call.body["auth"].get("scope", {}).get("project"):
        if project.get("name") != PROJECT and project.get("id") != PROJECT_ID:
            raise OtcError(401, "IAM.0001", "The request you have made requires authentication.")
        token["project"] = {"id": PROJECT_ID, "name": PROJECT, "domain": domain}
        token["catalog"] = [
            _entry(kind, otc.catalog_urls.get(kind, otc.endpoint + path)) for kind, path in _SERVICES.items()
        ]
    otc.tokens.append(f"sandbox-otc-token-{len(otc.tokens)}-end")
    return reply({"token": token}, 201, {"X-Subject-Token": otc.tokens[-1]})


def list_projects(call: Call) -> HttpResponse:
    return reply({"projects": [{"id": "0" * 32, "name": REGION}, {"id": PROJECT_ID, "name": PROJECT}]})


def show_catalog(call: Call) -> HttpResponse:
    """Keystone's catalog holds a placeholder where no token names the project."""
    paths = {kind: path.replace(PROJECT_ID, "$(tenant_id)s") for kind, path in _SERVICES.items()}
    return reply({"catalog": [_entry(kind, call.otc.endpoint + path) for kind, path in paths.items()]})


def is_signed(request: HttpRequest) -> bool:
    stated = re.fullmatch(
        r"SDK-HMAC-SHA256 Access=(\w+), SignedHeaders=(\S+), Signature=(\w+)", request.headers.get("authorization", "")
    )
    if not stated or stated[1] != ACCESS_KEY or not {"host", "x-sdk-date"} <= set(stated[2].split(";")):
        return False
    canonical = f"{request.method}\n{quote(unquote(request.path)).rstrip('/')}/\n"
    pairs = sorted(parse_qsl(request.query, keep_blank_values=True))
    canonical += "&".join(f"{quote(name, '')}={quote(value, '')}" for name, value in pairs) + "\n"
    for name in stated[2].split(";"):
        canonical += f"{name}:{request.headers[name].strip()}\n"
    canonical += f"\n{stated[2]}\n{hashlib.sha256(request.body).hexdigest()}"
    text = f"SDK-HMAC-SHA256\n{request.headers['x-sdk-date']}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
    return stated[3] == hmac.new(SECRET_KEY.encode(), text.encode(), "sha256").hexdigest()


def _entry(kind: str, url: str) -> Json:
    endpoint = {"id": kind, "interface": "public", "region": REGION, "region_id": REGION, "url": url}
    return {"type": kind, "name": kind, "id": kind, "endpoints": [endpoint]}


ROUTES = [
    Route("iam", "GET", "/v3/?", describe_version),
    Route("iam", "GET", "/v3/auth/projects", list_projects),
    Route("iam", "GET", "/v3/auth/catalog", show_catalog),
    Route("iam", "POST", "/v3/auth/tokens", log_in, reads=True),
]
