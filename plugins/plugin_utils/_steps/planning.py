"""Checks, reads and plans a cluster, its pools and its GPU stack. It writes nothing, and asks for no consent."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict

from ...module_utils._core.errors import GpuReadyError, InputError
from ...module_utils._core.inputs import Json, is_blank, mapping
from ...module_utils._core.preflight import REFUSED_IN_PREFLIGHT
from ...module_utils._core.run import Run
from ...module_utils._module import failure_result
from ...module_utils._plan.model import Notice, Plan, Target
from ...module_utils._plan.records import RESULT_KEY, handed_over
from ...module_utils._stack.gpu_operator.pool_labels import admits_operator, with_labels
from . import stack
from .binding import bind_cloud, bind_existing, bind_stack_access, identity_of
from .host import Host, ModuleFailedError

# What the review takes: the target, the modules' plans, and the failure that ended the planning.
PLANNED = "_gpuready_planned"
_STACK_FIRST = "_gpuready_stack_first"
_ONLY_PLAN = {"preflight": True, "plan_only": True}


class Planning:
    """One method for each kind of provider. `plan_stack` gives the stack's plan for the facts so far."""

    def __init__(self, host: Host, plan_stack: Callable[[], Json]) -> None:
        self._host = host
        self._plan_stack = plan_stack
        self._provider_results: list[Json] = []
        self._other_results: list[Json] = []

    def cloud(self, provider: str, cluster_options: Json, pool_options: Json) -> None:
        host, name = self._host, cluster_options["cluster"]
        if is_blank(pool_options["pools"]):
            raise InputError(f"'{host.name}' has no gpu_pools.", "List its node pools there.")
        found = self._plan_cluster(cluster_options, pool_options)
        self._provider_results.append(found)
        host.facts["_cloud_common_found"] = found
        bind_cloud(host, name, found)

        def rest() -> bool:
            bind_stack_access(host, name, None if found["exists"] else cluster_options | _ONLY_PLAN)
            pools = self._plan_pools("cloud_common", pool_options, identity_of(found["cluster"]))
            has_work, labelled = self._stack_has_work(), {}
            if labels := host.get(stack.RUN)["plan"]["pool_labels"]:
                labelled = {"pools": with_labels(pool_options["pools"], labels)}
                self._provider_results.pop()
                pools = self._plan_pools("cloud_common", pool_options | labelled, identity_of(found["cluster"]))
            host.facts["_cloud_common_labelled"] = labelled
            host.facts[_STACK_FIRST] |= admits_operator(labels)
            host.facts["cloud_common_prerequisites"] = found["prerequisites"] + pools["prerequisites"]
            is_settled = found["reachable"] and all(pool["status"] == "active" for pool in pools["pools"])
            return has_work or bool(found["summary"] or pools["plan"] or not is_settled)

        self._conclude(_cloud_target(host.cluster, provider, name, found), rest)

    def existing(self, access: Json, pool_options: Json, *, hosts_come_first: bool) -> None:
        """With `hosts_come_first`, the cluster's hosts may be about to get the driver by which a GPU node is known."""
        host = self._host
        identity = bind_existing(host, access)

        def rest() -> bool:
            if not is_blank(pool_options["pools"]):
                pools = self._plan_pools("existing", access | pool_options, identity)
                return self._stack_has_work() or bool(pools["plan"])
            live = host.call("gpu_node_pool_info", access | {"cluster_identity": identity})["pools"]
            if not live:
                self._without_gpu_nodes(hosts_come_first)
                return False
            host.facts |= {"existing_plan": [], "existing_pools": live, "existing_absent_pools": []}
            return self._stack_has_work()

        self._conclude(existing_target(host.cluster, identity, {"provider": "existing"}), rest)

    def _plan_cluster(self, cluster_options: Json, pool_options: Json) -> Json:
        """Where the cluster's checks refuse, the pools' problems are told in the same breath."""
        try:
            return self._host.call("gpu_cluster", cluster_options | _ONLY_PLAN)
        except ModuleFailedError as error:
            if error.result.get("failure", {}).get(REFUSED_IN_PREFLIGHT):
                of_pools = self._host.run_module("gpu_node_pool", pool_options | _ONLY_PLAN)
                if of_pools.get("failed"):
                    error.result["msg"] += f"\nThe pools have problems too. {of_pools['msg']}"
            raise

    def _plan_pools(self, role: str, options: Json, identity: Json) -> Json:
        bound = {"cluster_identity": identity, "complete": True}
        has_rollout = not is_blank(options.get("rollout"))
        checks = {"check_options": check_options(self._host)} if has_rollout else {}
        result = self._host.call("gpu_node_pool", options | checks | _ONLY_PLAN | bound)
        # A successor, and a rollout's turn, must prove their GPUs before the pools' task ends.
        needs_gpus = ("replace", "disruptive") if has_rollout else ("replace",)
        self._provider_results.append(result)
        self._host.facts |= {
            f"{role}_plan": result["plan"],
            f"{role}_pools": result["pools"],
            f"{role}_absent_pools": result["absent"],
            "_gpuready_rollout_options": checks,
            _STACK_FIRST: any(step["class"] in needs_gpus or _turns_gate_on(step) for step in result["plan"]),
        }
        return result

    def _stack_has_work(self) -> bool:
        self._other_results.append(self._plan_stack())
        return stack.has_work(self._host)

    def _without_gpu_nodes(self, hosts_come_first: bool) -> None:
        if not hosts_come_first:
            raise InputError(
                f"'{self._host.name}' has no gpu_pools, and none of its nodes shows an NVIDIA GPU.",
                "List the GPU nodes in gpu_pools, or label them nvidia.com/gpu.present=true.",
            )
        notice = Notice("stack", "not planned, as no node shows a GPU yet; list the nodes in gpu_pools to plan it now")
        self._other_results.append(handed_over(Plan(notices=(notice,)), Run()))

    def _conclude(self, target: Target, rest: Callable[[], bool]) -> None:
        """Plan the rest. Its failure waits for the review, so that a twin of this host is refused all the same."""
        has_work, failure = False, None
        try:
            has_work = rest()
        except ModuleFailedError as error:
            failure = error.result
        except GpuReadyError as error:
            failure = failure_result(error, Run())
        provided = self._provider_results
        self._host.facts["_gpuready_has_work"] = has_work and self._host.get("_gpuready_review") != "plan"
        self._host.facts[PLANNED] = {
            "play": self._host.get("ansible_play_name"),
            "review": self._host.get("_gpuready_review"),
            "target": asdict(target),
            "results": [{RESULT_KEY: result.get(RESULT_KEY)} for result in (*provided, *self._other_results)],
            "failure": failure,
            # Check mode runs no task that would write these, and so none that would show them.
            "changed": any(result["changed"] for result in provided),
            "diff": [entry for result in provided if result["changed"] for entry in _listed(result.get("diff"))],
        }


def check_options(host: Host) -> Json:
    """As the playbook verify has them."""
    secrets = host.get("nvidia_gpu_stack_pull_secrets")
    of_stack = {"mirror": host.get("nvidia_gpu_stack_mirror"), "pull_secrets": secrets}
    # The stack's pull secrets exist only in its own namespace.
    namespace = (host.get("nvidia_gpu_stack_namespace") or "gpu-stack") if secrets else ""
    return {**of_stack, "namespace": namespace, **mapping(host.get("gpu_verify") or {}, "gpu_verify")}


def existing_target(name: str, identity: Json, place: Json) -> Target:
    # Its address may be a tunnel's, and differ from run to run.
    key = "uid" if identity.get("uid") else "server"
    return Target(name=name, place=place, identity={key: identity.get(key, "")})


def _cloud_target(name: str, provider: str, stated_name: str, found: Json) -> Target:
    place = {"provider": provider, "account": found["account"], "region": found["region"]}
    # Where the cloud picks the id, a missing cluster has only a stand-in for it.
    has_id = found["exists"] or not found["id"].startswith(f"{provider}/")
    return Target(name=name, place=place, identity={"cluster": stated_name, "id": found["id"] if has_id else ""})


def _listed(diff: Json | list[Json] | None) -> list[Json]:
    return [diff] if isinstance(diff, dict) else diff or []


def _turns_gate_on(step: Json) -> bool:
    """Whether a live pool gets a gate, whose pods must be there to open the nodes that come from then on."""
    return step["action"] == "update" and any(each["field"] == "gate" and each["after"] for each in step["changes"])
