"""The options of gpu_node_repair, checked before anything is read."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .._core import inputs
from .._core.consent import CONSENT_OPTION, Consent
from .._core.inputs import Json
from .._doctor.files import REPORT_OPTIONS
from .._doctor.hosts import HOSTS_OPTION, Host, parse_hosts
from .._kube.redact import quotable
from .._model.view import PoolView, parse_pool_views
from .._plan.records import PLAN_OPTIONS
from .._verify.programs.health import REBOOT, REPLACE
from .._verify.request import CHECKS

AUTO, DRAIN, RETURN = "auto", "drain", "return"
ACTIONS = (AUTO, DRAIN, REBOOT, REPLACE, RETURN)
CAP_VARIABLE = "gpu_repair_max"
OPTIONS: Json = {
    "nodes": {"type": "list", "elements": "str"},
    "skip_missing": {"type": "bool", "default": False},
    "action": {"type": "str", "default": AUTO, "choices": list(ACTIONS)},
    "reason": {"type": "str"},
    "max_nodes": {"type": "int", "default": 1},
    "max_out_of_service": {"type": "int"},
    "force": {"type": "bool", "default": False},
    "allow_disruption": CONSENT_OPTION,
    "checks": {"type": "list", "elements": "str", "default": ["health", "cuda"]},
    "check_options": {"type": "dict"},
    "pools": {"type": "raw"},
    "hosts": HOSTS_OPTION,
    "rebooted": {"type": "bool", "default": False},
    "wait_timeout": {"type": "int", "default": 1800},
    "caller": {"type": "dict"},
    **REPORT_OPTIONS,
    **PLAN_OPTIONS,
}
_LONGEST_REASON = 200


@dataclass(frozen=True, kw_only=True)
class RepairRequest:
    nodes: tuple[str, ...]
    skip_missing: bool
    action: str
    reason: str
    max_nodes: int
    max_out_of_service: int | None
    force: bool
    consent: Consent
    checks: tuple[str, ...]
    pools: Sequence[PoolView]
    hosts: Sequence[Host]
    rebooted: bool
    seconds: int
    caller: str
    report_dir: str
    report_name: str

    @classmethod
    def parse(cls, params: Json) -> RepairRequest:
        names = tuple(dict.fromkeys(name.lower() for name in inputs.text_list(params["nodes"], "nodes")))
        for name in names:
            if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", name):
                raise inputs.refuse("nodes", f"has {name!r}, which no node can be called", "Put commas between names.")
        if params["action"] != AUTO and not names:
            cause = f"is {params['action']}, and no node is named"
            raise inputs.refuse("action", cause, "Name one in gpu_repair_nodes (in a task, nodes).")
        checks = inputs.text_list(params["checks"], "checks")
        if not checks:
            raise inputs.refuse("checks", "is empty", "Name some, or none to return a node unproven.")
        most = params["max_out_of_service"]
        return cls(
            nodes=names,
            skip_missing=params["skip_missing"],
            action=params["action"],
            reason=short_reason(params["reason"]),
            max_nodes=inputs.whole_number(params["max_nodes"], f"max_nodes ({CAP_VARIABLE})", 1),
            max_out_of_service=None if most is None else inputs.whole_number(most, "max_out_of_service", 1),
            force=params["force"],
            consent=Consent.parse(params["allow_disruption"]),
            checks=() if checks == ("none",) else tuple(inputs.one_of(each, "a check", CHECKS) for each in checks),
            pools=parse_pool_views(params["pools"]),
            hosts=parse_hosts(params["hosts"]),
            rebooted=params["rebooted"],
            seconds=inputs.whole_number(params["wait_timeout"], "wait_timeout", 1),
            caller=quotable((params["caller"] or {}).get("name")) or "a task of gpu_node_repair",
            report_dir=params["report_dir"] or "",
            report_name=params["report_name"] or "cluster",
        )


def short_reason(text: object) -> str:
    return quotable(text)[:_LONGEST_REASON].rstrip(". ")
