"""How the playbooks take a rack's nodes out of service: how many at a time, and what the first must prove."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...module_utils._core import inputs
from ...module_utils._core.errors import CheckFailedError, InputError, sentence
from ...module_utils._core.inputs import Json
from ...module_utils._kube.maintenance import REMOVAL, SET_UP, UPGRADE
from ...module_utils._verify.results import FAILED, PASSED
from .host import Host

TERMS = "_nvidia_gpu_stack_terms"
# An image that cannot be pulled would otherwise keep the canary out for twenty minutes, for a check nobody asked for.
_UNASKED_START_SECONDS = 120


def read_terms(host: Host, of_cluster: Mapping[str, Any]) -> Json:
    """The checked settings. Each is the host's own, or else its cluster's."""

    def setting(name: str) -> Any:
        own = host.get(name)
        return of_cluster.get(name, "") if own == "" else own

    def is_set(name: str) -> bool:
        return inputs.boolean(host.get(name) or False, f"the variable {name}")

    purpose = UPGRADE if is_set("nvidia_gpu_stack_driver_upgrade") else SET_UP
    gives_up = purpose == UPGRADE and inputs.boolean(
        host.get("gpu_upgrade_give_up") or False, "the variable gpu_upgrade_give_up"
    )
    if is_set("nvidia_gpu_stack_host_remove"):
        if purpose == UPGRADE:
            raise InputError("An upgrade is asked for, and nvidia_gpu_stack_host_remove is set.", "Choose one.")
        purpose = REMOVAL
    most = setting("gpu_max_out_of_service")
    return {
        "purpose": purpose,
        "gives_up": gives_up,
        "batch_size": _batch_size(setting("gpu_batch_size")),
        "max_out": None
        if inputs.is_blank(most)
        else inputs.whole_number(most, "the variable gpu_max_out_of_service", 1),
        "checks": _checks(setting("gpu_canary_checks")),
    }


def _batch_size(stated: object) -> int | str:
    if inputs.is_blank(stated):
        return 1
    found = re.fullmatch(r"([0-9]{1,9})(?:\.0*)? *(%?)", str(stated).strip())
    if not found or not int(found[1]) or (found[2] and int(found[1]) > 100):
        raise inputs.refuse(
            "the variable gpu_batch_size", f"is {stated!r}", "Give a count from 1, or a share from 1% to 100%."
        )
    return f"{int(found[1])}%" if found[2] else int(found[1])


def _checks(stated: object) -> list[str] | None:
    """None is for checks that are not stated."""
    if stated is False or stated == []:
        return []
    if inputs.is_blank(stated):
        return None
    from ...module_utils._verify.request import CHECKS  # slow to import, and seldom needed

    names = inputs.text_list(stated, "gpu_canary_checks")
    if [name.lower() for name in names] in (["none"], ["false"]):
        return []
    return [inputs.one_of(name, "a check in gpu_canary_checks", CHECKS) for name in names]


def check_canary(host: Host, given: Json) -> str:
    """Test a node that is still cordoned. A check that cannot run stops nothing, and gives a warning."""
    stated, node = host.get(TERMS)["checks"], given["node"].lower()
    mine: Json = {"checks": stated or ["cuda"], "nodes": [node], "include_cordoned": True, "cordon_failed": False}
    patience = {} if stated else {"start_timeout": _UNASKED_START_SECONDS}
    # What narrows a run of verify would leave this node out.
    own = {name: value for name, value in given["options"].items() if name != "node_selector"}
    reply = host.run_module("gpu_workload_check", {**patience, **given["access"], **own, **mine})
    result: Json = next(iter(reply.get("nodes") or ()), {})
    names = ", ".join(mine["checks"])
    if result.get("state") == PASSED:
        host.show([f"{host.name}: node {node} passed {names}."])
        return ""
    details = (
        f"{name}: {each['detail']}" for name, each in result.get("checks", {}).items() if each["state"] != PASSED
    )
    cause = sentence(" ".join(details) or reply.get("msg"))
    if result.get("state") == FAILED or inputs.boolean(own.get("require_all") or False, "require_all"):
        raise CheckFailedError(
            f"Node {node} did not pass its checks, and stays cordoned. {cause}",
            "Mend that and run again, or choose other checks in gpu_canary_checks.",
        )
    return f"Node {node} goes back into service without proof from {names}. {cause}"
