"""The entry points of gpu_stack_info and gpu_apply, and the only list of stack extensions.

It is apart from the list of providers, so that Ansible packs only each cloud's `stack` folder with these modules.
"""

from __future__ import annotations

from functools import partial

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._core.inputs import Json, is_blank, refuse
from .._core.run import Run
from .._kube.access import KUBECONFIG_OPTIONS
from .._plan.records import PLAN_OPTIONS
from .._providers.civo.stack import extension as civo
from .._providers.eks.stack import extension as eks
from .._providers.gke.stack import extension as gke
from .._stack import apply, plan, request
from .._stack.extension import option_names
from .._stack.monitoring import extension as monitoring
from .._stack.nccl import extension as nccl
from .._verify.gate import extension as gate

# In the order in which their objects are applied and their values merged.
EXTENSIONS = (eks.EXTENSION, gke.EXTENSION, civo.EXTENSION, monitoring.EXTENSION, nccl.EXTENSION, gate.EXTENSION)

OPTIONS: Json = request.OPTIONS | PLAN_OPTIONS | {name: {"type": "dict"} for name in option_names(EXTENSIONS)}
APPLY_OPTIONS: Json = {
    "steps": {"type": "list", "elements": "dict", "required": True},
    "replan": {"type": "dict"},
    "series": {"type": "dict"},
}


def plan_stack(params: Json, run: Run) -> Json:
    return plan.plan_stack(params, run, EXTENSIONS)


def apply_steps(params: Json, run: Run) -> Json:
    replan = None if params.get("replan") is None else partial(_new_steps, _replan_params(params), run)
    return apply.take_steps(params, run, replan)


def _replan_params(params: Json) -> Json:
    """The options of gpu_stack_info for a new plan, on the cluster of this task."""
    stated = {name: value for name, value in params["replan"].items() if not is_blank(value)}
    checked = ArgumentSpecValidator(OPTIONS).validate(stated)
    if checked.error_messages:
        raise refuse("the option replan", f"is not valid ({checked.errors.msg})", "Give gpu_stack_info's options.")
    access = {name: params.get(name) for name in KUBECONFIG_OPTIONS}
    # The tolerations were widened before the steps.
    return {**checked.validated_parameters, **access, "expect_tolerations": False}


def _new_steps(params: Json, run: Run) -> list[Json]:
    # A run of its own, as the first plan has given the warnings.
    steps: list[Json] = plan_stack(params, Run(clock=run.clock))["steps"]
    return steps
