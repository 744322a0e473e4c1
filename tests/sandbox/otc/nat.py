"""Public NAT gateways, which lead out of a VPC only for what an SNAT rule names."""

from __future__ import annotations

from tests.sandbox.cloudkit import HttpResponse
from tests.sandbox.otc.wire import Call, Json, Route, reply


def _filtered(call: Call, items: list[Json]) -> list[Json]:
    return [item for item in items if all(item.get(name) == value for name, value in call.query.items())]


def list_nat_gateways(call: Call) -> HttpResponse:
    return reply({"nat_gateways": _filtered(call, call.otc.nat_gateways)})


def list_snat_rules(call: Call) -> HttpResponse:
    return reply({"snat_rules": _filtered(call, call.otc.snat_rules)})


ROUTES = [
    Route("nat", "GET", "/nat/v2.0/nat_gateways", list_nat_gateways),
    Route("nat", "GET", "/nat/v2.0/snat_rules", list_snat_rules),
]
