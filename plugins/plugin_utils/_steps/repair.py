"""The phases of the playbook repair on one cluster. Hosts reboot between `apply` and `finish`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from ansible import context

from ...filter._inventory import host_readings
from ...filter._results import file_texts
from ...module_utils._core import inputs
from ...module_utils._core.errors import InputError, NotFoundError, some
from ...module_utils._core.inputs import Json
from ...module_utils._plan.model import Target
from ...module_utils._plan.records import RESULT_KEY, assemble
from .._in_process import through_json
from . import review
from .binding import bind_existing, identity_of
from .host import Host, ModuleFailedError
from .planning import check_options, existing_target

# Each phase gives the next one its `state`, which the playbook keeps in this fact.
STATE = "_gpuready_repair"
REBOOTED = "_gpuready_rebooted"  # a fact of each host that was


def whole_reason(stated: object, extra_vars: Sequence[str]) -> object:
    """Ansible cuts -e gpu_repair_reason="Xid 79" at the space, since the shell has taken its quotes."""
    for argument in reversed(extra_vars):
        if found := re.search(r"(?:^|\s)gpu_repair_reason=(.*?)(?=\s+(?:gpu|nvidia|ansible)_\w+=|$)", argument):
            return found[1] if found[1].split()[:1] == [stated] else stated
    return stated


class Repair:
    def __init__(self, host: Host, hostvars: review.HostVariables, caller: Json) -> None:
        self._host = host
        self._hostvars = hostvars
        self._caller = caller
        self._state: Json = host.get(STATE, {})
        self._named = [name.lower() for name in inputs.text_list(host.get("gpu_repair_nodes"), "gpu_repair_nodes")]

    def take(self, phase: str) -> Json:
        phases: dict[str, Callable[[], Json]] = {
            "plan": self._plan,
            "review": self._review,
            "apply": self._apply,
            "finish": self._finish,
            "report": self._report,
        }
        return phases[phase]()

    def _plan(self) -> Json:
        host = self._host
        within = host.get("_gpuready_scope")["nodes"].get(host.name)
        if host.get("_provider")["name"] == "existing":
            identity = bind_existing(host, {"provider": "existing", "cluster": host.name, **host.access("gpu")})
            host.facts.clear()  # nothing after this playbook may rely on them
            place = {"cluster_identity": identity, "pools": host.get("gpu_pools")}
        else:
            identity = identity_of(host.get("cloud_common_cluster"))
            name = host.get("_cloud_common_stated_name")
            place = {"cluster": name, "cluster_identity": identity, "pools": host.get("cloud_common_pools")}
        self._state = {"place": place, "nodes": [], "reports": [], "failure": "", "reboots": {}}
        alone = len(host.get("_clusters")) == 1
        result = host.call(
            "gpu_node_repair", self._options(self._named) | {"plan_only": True, "skip_missing": not alone}
        )
        found = [node["name"] for node in result["nodes"]]
        if outside := [name for name in found if within and name not in within]:
            raise InputError(
                f"--limit stands for {some(within)}, and leaves out {some(outside)}.", "Correct the limit."
            )
        has_work = bool(found) or not self._named
        return {"state": self._state | {"found": found, "has_work": has_work, RESULT_KEY: result[RESULT_KEY]}}

    def _review(self) -> Json:
        host = self._host
        clusters: dict[str, list[str]] = defaultdict(list)
        for cluster in (each for each in host.get("ansible_play_hosts") if each in host.get("_clusters")):
            for name in self._hostvars[cluster][STATE]["found"]:
                clusters[name].append(cluster)
        for name in self._named:
            if not clusters[name]:
                raise NotFoundError(
                    f"No cluster that this run has read has a node {name}.", "Correct gpu_repair_nodes."
                )
            if len(clusters[name]) > 1:
                raise InputError(f"{some(clusters[name])} each have a node {name}.", "Name one of them with --limit.")
        if not (self._state["found"] or host.get("_gpuready_review") == "plan"):
            return {}
        return review.review_alone(host, assemble(self._target(), [self._state]))

    def _target(self) -> Target:
        identity = self._state["place"]["cluster_identity"]
        if "cluster" not in self._state["place"]:
            return existing_target(self._host.name, identity, {"provider": "existing"})
        place = {key: identity[key] for key in ("provider", "account", "region")}
        return Target(name=self._host.name, place=place, identity={"id": identity["id"]})

    def _apply(self) -> Json:
        outcome = self._carry_out(self._options(self._state["found"]))
        waiting = (node for node in outcome["state"]["nodes"] if node.get("host"))
        outcome["state"]["reboots"] = {node["host"]: node for node in waiting}
        return outcome

    def _finish(self) -> Json:
        reboots = self._state["reboots"]
        rebooted = [node["name"] for name, node in reboots.items() if self._hostvars[name].get(REBOOTED)]
        if left := [node["name"] for node in reboots.values() if node["name"] not in rebooted]:
            problem = f"The host of {some(left)} was not rebooted, so it stays out of service. The cause is above."
            self._state["failure"] = f"{self._state['failure']}\n{problem}".strip()
        if not rebooted:
            return {"state": self._state}
        # What the hosts showed before their reboot no longer holds.
        return self._carry_out(self._options(rebooted) | {"action": "reboot", "rebooted": True, "hosts": []})

    def _carry_out(self, options: Json) -> Json:
        """A verdict on nodes is kept for the report, so that the other nodes' hosts still reboot."""
        state, result = self._state, self._host.run_module("gpu_node_repair", options)
        if result.get("failed") and "nodes" not in result:
            raise ModuleFailedError(result)
        self._host.show([f"{self._host.name}: {result['summary']}", *result["table"]])
        nodes = {node["name"]: node for node in (*state["nodes"], *result["nodes"])}
        failure = f"{state['failure']}\n{result['msg']}".strip() if result.get("failed") else state["failure"]
        news = {"nodes": list(nodes.values()), "reports": state["reports"] + result["reports"], "failure": failure}
        return {"changed": result["changed"], "state": state | news}

    def _report(self) -> Json:
        reports = self._state["reports"]
        if reports:
            self._host.show([f"Evidence: {' '.join(reports)}"])
        published = {"nodes": self._state["nodes"], "files": file_texts(reports)}
        return review.artifact("gpuready_repair", {self._host.name: published})

    def _options(self, nodes: list[str]) -> Json:
        host = self._host
        hosts = [each for each in host.get("_hosts") if each in host.get("_gpuready_scope")["in_run"]]
        return {
            "action": host.get("gpu_repair_action"),
            "max_nodes": host.get("gpu_repair_max"),
            "force": host.get("gpu_repair_force"),
            "checks": host.get("gpu_repair_checks"),
            "wait_timeout": host.get("gpu_repair_timeout"),
            "max_out_of_service": host.get("gpu_max_out_of_service"),
            "allow_disruption": host.get("gpu_allow_disruption"),
            **host.access("gpu"),
            **self._state["place"],
            **through_json({"hosts": host_readings(hosts, host.name, self._hostvars)}),
            "nodes": nodes,
            "reason": whole_reason(host.get("gpu_repair_reason"), context.CLIARGS.get("extra_vars") or ()),
            "check_options": check_options(host),
            "report_dir": review.report_folder(host),
            "report_name": host.name,
            "caller": self._caller,
        }
