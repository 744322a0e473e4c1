"""The steps of the roles. Each runs all the modules that it needs in one task, and so in one process."""

from __future__ import annotations

from functools import partial
from typing import Any

from ansible.errors import AnsibleUndefinedVariable
from ansible.utils.display import Display

from ..module_utils._core.errors import GpuReadyError
from ..module_utils._core.inputs import Json, is_blank, one_of
from ..module_utils._kube.logins import answer_in_process
from ..module_utils._plan.records import assemble
from ..module_utils._providers.eks import token_plugin
from ..plugin_utils._action import ModuleAction
from ..plugin_utils._caller import this_run
from ..plugin_utils._in_process import CAN_RUN_IN_PROCESS, preload, through_json
from ..plugin_utils._show import plain
from ..plugin_utils._steps import binding, rack, repair, result, review, stack
from ..plugin_utils._steps.host import Host, ModuleFailedError
from ..plugin_utils._steps.planning import Planning, existing_target
from . import gpu_apply

_STEPS = (
    *("identify", "refuse_twins", "forget_plans", "plan", "review", "review_with_hosts"),
    *("fail", "finish", "iam_role", "rack_terms", "canary", "repair"),
)
_REVIEWED_FOR = "_nvidia_gpu_stack_reviewed_for"
_CLOUD_MODULES = ("gpu_cluster", "gpu_cluster_info", "gpu_node_pool", "gpu_node_pool_info", "gpu_node_repair")

# Ansible imports an action in its main process. No other cloud's library is as slow to import as boto3.
preload("boto3", *(f"..modules.{name}" for name in ("gpu_cluster", "gpu_node_pool", "gpu_stack_info")))
if CAN_RUN_IN_PROCESS:
    answer_in_process(token_plugin)


class ActionModule(ModuleAction):
    _supports_async = False

    def perform(self, options: Json, task_vars: Json) -> Json:
        self._task_vars = task_vars
        host = Host(
            name=task_vars["inventory_hostname"],
            cluster=self.cluster_host(task_vars),
            check_mode=self._task.check_mode,
            read_variable=self._read,
            run_module=self._call,
            show=self.show,
        )
        try:
            step = getattr(self, f"_{one_of(options.get('step'), 'step', _STEPS)}")
            outcome = step(host, through_json(options.get("inputs", {}))) or {}
        except ModuleFailedError as failure:
            return failure.result
        except GpuReadyError as error:
            return review.refusal_result(error)
        # As ansible_facts they would reach a fact cache, credentials and all. So a set_fact follows.
        return {"changed": False, **outcome, **({"facts": host.facts, "holds_secrets": True} if host.facts else {})}

    def _identify(self, host: Host, inputs: Json) -> None:
        if "access" in inputs:
            binding.bind_existing(host, inputs["access"])
            return
        binding.bind_cloud(host, inputs["name"], inputs["found"])
        if inputs["for_stack"]:
            binding.bind_stack_access(host, inputs["name"])

    def _refuse_twins(self, host: Host, inputs: Json) -> None:
        review.refuse_twins(host, inputs["clusters_under_limit"], self._task_vars["hostvars"])

    def _forget_plans(self, host: Host, inputs: Json) -> None:
        review.forget_plans(host, inputs["clusters"], inputs["hosts"], self._task_vars["hostvars"])

    def _plan(self, host: Host, inputs: Json) -> None:
        purpose, provider = stack.Purpose(inputs["purpose"]), inputs["provider"]
        plan_stack = partial(self._plan_stack, host, inputs, purpose)
        planning = Planning(host, partial(plan_stack, plan_only=True))
        if provider:
            host.facts[_REVIEWED_FOR] = host.digest(inputs["stack"])
        if "cluster" in provider:
            planning.cloud(self._defaults_of("gpu_cluster")["provider"], provider["cluster"], provider["pools"])
        elif "access" in provider:
            hosts_come_first = bool(host.get("_gpuready_review")) and inputs["has_hosts"]
            planning.existing(provider["access"], provider["pools"], hosts_come_first=hosts_come_first)
        else:
            # After a provider's review of the same settings, the plan is only renewed for the pools as they now are.
            is_same = host.get(_REVIEWED_FOR) == host.digest(inputs["stack"])
            is_reviewed = is_same and purpose is not stack.Purpose.REMOVE
            approved = "" if is_reviewed or purpose is stack.Purpose.IMAGES else host.get("gpu_approved_plan")
            plan = plan_stack(plan_only=not is_blank(approved))
            if not is_blank(approved):
                target = existing_target(host.cluster, plan["cluster_identity"], place={})
                review.conclude(host, assemble(target, [plan]), approved_plan=approved)
            is_offline = host.get(stack.RUN)["options"]["offline"]
            if purpose is stack.Purpose.INSTALL or (purpose is stack.Purpose.VALIDATE and is_offline):
                host.show([f"{host.cluster}: who supplies the GPU stack", *(f"  {line}" for line in plan["summary"])])

    def _plan_stack(self, host: Host, inputs: Json, purpose: stack.Purpose, plan_only: bool) -> Json:
        plan = stack.plan_stack(host, inputs["stack"], inputs["wait"], purpose, plan_only=plan_only)
        if purpose is stack.Purpose.VALIDATE and plan["needs_helm"]:
            self._check_helm(plan["steps"])
        return plan

    def _review(self, host: Host, inputs: Json) -> Json:
        self._refuse_twins(host, inputs)
        return review.review_cluster(host)

    def _review_with_hosts(self, host: Host, inputs: Json) -> Json:
        return review.review_with_hosts(host, inputs["in_run"], inputs["hosts"], self._task_vars["hostvars"])

    def _fail(self, host: Host, inputs: Json) -> None:
        raise ModuleFailedError(inputs)

    def _finish(self, host: Host, inputs: Json) -> Json:
        return result.await_gpus(host, inputs["run_so_far"], publish=inputs["publish"])

    def _rack_terms(self, host: Host, inputs: Json) -> Json:
        return {"terms": rack.read_terms(host, self._task_vars["hostvars"][host.cluster])}

    def _canary(self, host: Host, inputs: Json) -> Json:
        if untested := rack.check_canary(host, inputs):
            Display().warning(plain(untested))
        return {}

    def _repair(self, host: Host, inputs: Json) -> Json:
        steps = repair.Repair(host, self._task_vars["hostvars"], this_run(self._task_vars))
        return steps.take(inputs["phase"])

    def _iam_role(self, host: Host, inputs: Json) -> Json:
        """amazon.aws always deprecates a return value, which no user can act on."""
        name = "amazon.aws.iam_role"
        reply: Json = self._execute_module(
            name, self._stated_defaults("group/amazon.aws.aws", name) | inputs, task_vars=self._task_vars
        )
        reply.pop("deprecations", None)
        return reply

    def _check_helm(self, steps: list[Json]) -> None:
        """Have gpu_apply check Helm and render the charts, as it does in check mode."""
        task = self._task.copy()
        task.check_mode, task.diff = True, False
        action = gpu_apply.ActionModule(task, self._connection, self._play_context, self._loader, self._templar)
        if (reply := action.perform({"steps": steps}, self._task_vars)).get("failed"):
            raise ModuleFailedError(reply)

    def _call(self, module: str, options: Json) -> Json:
        stated = self.tidied(self._defaults_of(module) | options, self._task_vars)
        reply = self.run_module(module, stated, self._task_vars)
        reply.pop("invocation", None)
        return reply

    def _defaults_of(self, module: str) -> Json:
        """What module_defaults would give a task of this module through its group, such as a cloud's login."""
        names = [f"group/gpuready.k8s.{'cloud' if module in _CLOUD_MODULES else 'kubernetes'}"]
        if module == "gpu_readiness_info":  # the roles leave some of its options to the user, such as report_dir
            names.append(f"gpuready.k8s.{module}")
        return self._stated_defaults(*names)

    def _stated_defaults(self, *names: str) -> Json:
        stated = {name: values for level in self._task.module_defaults or () for name, values in level.items()}
        return {key: value for name in names for key, value in self._templar.template(stated.get(name, {})).items()}

    def _read(self, name: str) -> Any:
        raw = self._task_vars.get(name)
        try:
            return through_json({name: self._templar.template(raw)})[name]
        except AnsibleUndefinedVariable:
            if isinstance(raw, str):  # as with the filter `default`
                return None
            raise
