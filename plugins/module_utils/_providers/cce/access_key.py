"""A login with an access key (AK/SK), which openstacksdk lacks. There is no token: each request is signed."""

from __future__ import annotations

import hashlib
import hmac
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from ..._core.errors import AccessError
from ..._core.inputs import Json

_ALGORITHM = "SDK-HMAC-SHA256"
_SIGNED_HEADERS = ("content-type", "x-project-id", "x-sdk-date", "x-security-token")


@dataclass(frozen=True, kw_only=True)
class AccessKey:
    id: str
    secret: str = field(repr=False)
    security_token: str = field(repr=False)  # of a temporary key
    iam_url: str
    project_id: str
    project_name: str

    @classmethod
    def in_config(cls, config: Json) -> AccessKey | None:
        """The key in openstacksdk's settings, under the names of OTC's own tools.

        A password or a token goes first, as a key beside one is often there only for object storage.
        """
        values = {**config, **(config.get("auth") or {})}

        def value(*names: str) -> str:
            return next((str(values[name]).strip() for name in names if values.get(name)), "")

        parts = {"access_key": value("access_key", "ak"), "secret_key": value("secret_key", "sk")}
        if value("password", "token", "application_credential_secret") or not any(parts.values()):
            return None
        if missing := [name for name, part in (parts | {"auth_url": value("auth_url")}).items() if not part]:
            raise AccessError(f"The login with an access key lacks {' and '.join(missing)}.", "Add that.")
        return cls(
            id=parts["access_key"],
            secret=parts["secret_key"],
            security_token=value("security_token"),
            iam_url=value("auth_url").rstrip("/").removesuffix("/v3") + "/v3",
            project_id=value("project_id", "tenant_id"),
            project_name=value("project_name", "tenant_name"),
        )

    def sign(self, request: Any) -> Any:
        """Sign a prepared request of the library requests."""
        request.headers["X-Sdk-Date"] = datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
        if self.security_token:
            request.headers["X-Security-Token"] = self.security_token
        request.headers["Authorization"] = authorization(request, self.id, self.secret)
        return request


def authorization(request: Any, key_id: str, secret: str) -> str:
    """The header by which OTC's API gateway checks a request."""
    url = urlsplit(request.url)
    request.headers["Host"] = url.netloc
    headers = {name: request.headers[name] for name in sorted(("host", *_SIGNED_HEADERS)) if name in request.headers}
    query = sorted(parse_qsl(url.query, keep_blank_values=True))
    parts = (
        request.method,
        quote(unquote(url.path)).rstrip("/") + "/",
        "&".join(f"{quote(name, safe='')}={quote(value, safe='')}" for name, value in query),
        "".join(f"{name}:{value}\n" for name, value in headers.items()),
        ";".join(headers),
        hashlib.sha256(request.body or b"").hexdigest(),
    )
    text = "\n".join((_ALGORITHM, headers["x-sdk-date"], hashlib.sha256("\n".join(parts).encode()).hexdigest()))
    signature = hmac.new(secret.encode(), text.encode(), hashlib.sha256).hexdigest()
    return f"{_ALGORITHM} Access={key_id}, SignedHeaders={';'.join(headers)}, Signature={signature}"
