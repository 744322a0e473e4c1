"""Takes credentials, account numbers and addresses out of what goes into a bug report."""

from __future__ import annotations

import os
import re
from typing import Any

REPLIES_VARIABLE = "LIVE_REPLIES_FILE"
HIDDEN = "REDACTED"

# Their replies are nothing but credentials.
_LOGIN = re.compile(r"token|oauth|credential|clustercert|AssumeRole|/metadata/|/computeMetadata/", re.I)
_SECRET_NAME = re.compile(
    r"secret|token|passw|credential|cert|kubeconfig|user_?data|script|[a-z]install$|signature|[a-z_-]key(.?data|.?id)?$"
    r"|^[as]k$|InstanceMetadata$",
    re.I,
)
_SECRET_VARIABLE = re.compile(r"SECRET|TOKEN|PASSWORD|KEY|CONTENTS")
_SHORTEST_SECRET = 8
_PRIVATE_TEXT = re.compile(
    "|".join(
        (
            r"-----BEGIN [\s\S]*?-----END [^-]*-----",
            r"(?<![\w+=-])(?=[\w+=-]*[A-Z])[\w+=-]{80,}",  # tokens and other encoded data
            r"(?<=://)[^/\s@]+(?=@)",  # a proxy's login
            r"(?<=[\w/]\?)[\w.-]+=[^\s\"']*",  # a signed address holds its credential in the query
            r"[\w.+-]{1,64}@[\w-]+(\.[\w-]+)+",
            r"\b[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b",  # subscriptions, tenants and projects
            r"\b\d{12}\b",  # AWS's accounts and Google's project numbers
            r"\b(AKIA|ASIA|AROA|AIDA)[A-Z0-9]{12,}",
            r"(?<![\w.-])(?!0\.|10\.|127\.|192\.168\.|172\.(1[6-9]|2\d|3[01])\.)(\d{1,3}\.){3}\d{1,3}(?![\w-]|\.\d)",
        )
    )
)


def redacted_reply(request: str, status: int, body: object) -> dict[str, Any]:
    is_login = _LOGIN.search(request) and status < 400
    return {"request": redacted_text(request), "status": status, "body": HIDDEN if is_login else _redacted(body)}


def redacted_text(text: str) -> str:
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, HIDDEN)
    return _PRIVATE_TEXT.sub(HIDDEN, text)


def _redacted(value: object) -> object:
    if isinstance(value, dict):
        return {
            redacted_text(key): HIDDEN if item and _is_secret(key, value) else _redacted(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return list(map(_redacted, value))
    return redacted_text(value) if isinstance(value, str) else value


def _is_secret(name: str, holder: dict[str, Any]) -> bool:
    # On Google's machines it is the user's, under any keys. Elsewhere it holds an object's name.
    if name == "metadata":
        return "machineType" in holder
    return bool(_SECRET_NAME.search(name.replace("description", "").replace("Description", "")))
