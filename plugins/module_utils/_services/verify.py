"""The entry point of gpu_workload_check. Its NCCL check runs on the fabrics that the stack's extensions bring."""

from __future__ import annotations

from collections.abc import Sequence

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._core.inputs import Json, is_blank, refuse
from .._core.run import Run
from .._stack.extension import fabrics_of
from .._verify import service
from .._verify.request import OPTIONS, parse_request
from .stack import EXTENSIONS


def check_workloads(params: Json, run: Run) -> Json:
    return service.check_workloads(params, run, fabrics_of(EXTENSIONS))


def checked_options(raw: Json | None, checks: Sequence[str]) -> Json:
    """What the option check_options of another module states. That module chooses the checks and the nodes itself."""
    usable = OPTIONS.keys() - {"checks", "nodes", "node_selector"}
    stated = {name: value for name, value in (raw or {}).items() if name in usable and not is_blank(value)}
    checked = ArgumentSpecValidator(OPTIONS).validate(stated | {"checks": list(checks)})
    if checked.error_messages:
        raise refuse("check_options", f"is not valid: {checked.error_messages[0]}", "Correct it.")
    parse_request(checked.validated_parameters)
    return {name: checked.validated_parameters[name] for name in stated}
