"""Civo's replies, errors and request bodies. The fields are those of its Go client."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from tests.sandbox.cloudkit import HttpResponse

Json = dict[str, Any]

POOL = {"id": str, "size": str, "count": int, "labels": dict, "taints": list, "public_ip_node_pool": bool}
CLUSTER = {
    **dict.fromkeys(("name", "network_id", "cluster_type", "kubernetes_version", "cni_plugin"), str),
    **dict.fromkeys(("instance_firewall", "firewall_id", "tags", "applications"), str),
    "pools": list,
}
FIREWALL = {"name": str, "network_id": str, "create_rules": bool, "rules": list}
RULE = {**dict.fromkeys(("protocol", "start_port", "end_port", "direction", "action", "label"), str), "cidr": list}


def reply(body: object, status: int = 200) -> HttpResponse:
    return HttpResponse(status, json.dumps(body).encode(), {"Content-Type": "application/json"})


class CivoError(Exception):
    """Civo documents no HTTP status for its codes, so most are a plain 400 here and a client must read the code."""

    def __init__(self, code: str, reason: str, details: str = "", status: int = 400) -> None:
        super().__init__(reason)
        self.response = reply(without_empty({"code": code, "reason": reason, "details": details}), status)


def check_fields(body: Json, known: Mapping[str, type]) -> None:
    for key, value in body.items():
        if type(value) is not known.get(key):
            raise CivoError("parameter_value_invalid", f"The field {key} is unknown or has the wrong type")


def without_empty(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}


FAULTS = {
    "throttle": HttpResponse(429, b"Too Many Requests"),
    "server_error": reply({"status": 500}, 500),
    "expired_token": reply({"result": "requires_authentication"}, 401),
    "denied": reply({"code": "authentication_access_denied", "reason": "Access denied"}, 403),
}
