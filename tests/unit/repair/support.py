"""A cluster in memory, behind the product's own client. Its kubelets follow the machines whenever the clock moves."""

import json
from copy import deepcopy

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import (
    ConflictError,
    ForbiddenError,
    NotFoundError,
    ThrottledError,
)
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._kube.client import KubeClient
from ansible_collections.gpuready.k8s.plugins.module_utils._kube.maintenance import timestamp
from ansible_collections.gpuready.k8s.plugins.module_utils._model.pool import Fields, Pool, Status
from ansible_collections.gpuready.k8s.plugins.module_utils._pools.machines import NodeMachine
from ansible_collections.gpuready.k8s.plugins.module_utils._repair.means import Means
from ansible_collections.gpuready.k8s.plugins.module_utils._repair.request import OPTIONS, RepairRequest
from ansible_collections.gpuready.k8s.plugins.module_utils._repair.service import Repairs
from ansible_collections.gpuready.k8s.plugins.module_utils._verify.programs.health import Fault
from ansible_collections.gpuready.k8s.plugins.module_utils._verify.results import FAILED, NOT_TESTED, PASSED, Result

from tests.contract.harness import FakeClock
from tests.contract.sweep import Killed
from tests.unit.doctor import objects

RECORD, HISTORY = "gpuready/maintenance", "gpuready/repairs"
POOL = {"gpuready/pool": "train"}
BOOT_SECONDS, PLUGIN_SECONDS = 60, 40


class Cloud:
    """Its pool shrinks as a machine goes. With `keeps_names`, the new machine gets the old one's name and id."""

    cluster_title = "the cluster"

    def __init__(self, clock, names, keeps_names=False):
        self.clock, self.keeps_names = clock, keeps_names
        self.boots = dict.fromkeys(names, 0)
        self.size, self.calls, self.refusals, self.has_stock = len(names), [], {}, True
        self.after_write = lambda: None
        self._due = []

    def machines(self):
        for _, step in [each for each in self._due if each[0] <= self.clock.now()]:
            step()
        self._due = [each for each in self._due if each[0] > self.clock.now()]
        return [(NodeMachine(name=name, provider_id=f"id/{name}", labels=POOL), n) for name, n in self.boots.items()]

    def list_pools(self):
        known = {"provider_names": ("train",), "provider_selector": POOL, "ours": True}
        return [Pool(name="train", provider="any", status=Status.ACTIVE, fields=Fields({"count": self.size}), **known)]

    def why_not(self, action, pool):
        return self.refusals.get(action, "")

    def reboot_machine(self, pool, machine):
        self._write("reboot", machine.name, lambda: self.reboot(machine.name))
        yield "sent"

    def reboot(self, name):
        self.boots[name] += 1

    def replace_machine(self, pool, machine, size):
        if machine.name in self.boots:
            del self.boots[machine.name]
            self.size -= 1
            self._write("delete", machine.name, lambda: None)
        yield "deleting"
        while self.size < size:
            self.size += 1
            name = machine.name if self.keeps_names else f"new{len(self.calls)}"
            self._write("grow", name, lambda name=name: self.has_stock and self.boots.update({name: 100}))

    def _write(self, what, name, later):
        self.calls.append((what, name))
        self._due.append((self.clock.now() + BOOT_SECONDS, later))
        self.after_write()


class Cluster(KubeClient):
    server = "https://cluster"

    def __init__(self, clock, machines):
        self._clock, self._machines = clock, machines
        self.nodes, self.jobs, self.config_map = {}, {}, None
        self.faults = {}  # by node: the code of a fault that health finds, and whether a reboot leaves it
        self.protected, self.hung, self.forbidden, self.untestable = set(), set(), set(), set()
        self.writes, self.tested, self.opened_untested = [], [], []
        self.writes_left = None  # until the run is killed
        self._gpus_from, self._versions, self._runs = {}, 0, 0
        self._follow(since=-PLUGIN_SECONDS)
        pause = clock.sleep
        clock.sleep = lambda seconds: (pause(seconds), self._follow())

    def identity(self):
        return {}

    def repair(self, *nodes, means=None, check=False, **stated):
        self._runs += 1
        stated = {"nodes": list(nodes), "caller": {"name": f"run {self._runs}"}, **stated}
        checked = ArgumentSpecValidator(OPTIONS).validate(stated)
        assert not checked.error_messages
        is_plan = stated.get("plan_only", False)
        self.run = Run(clock=self._clock, check_mode=check or is_plan, plan_only=is_plan)
        request = RepairRequest.parse(checked.validated_parameters)
        cloud = means(self.run) if means else self.cloud
        return Repairs(self, request, Means(cloud), self._check, self.run, self._clock.now).carry_out()

    def _check(self, options):
        self.tested += [] if self.run.check_mode else [(name, *options["checks"]) for name in options["nodes"]]
        return {name: {check: self._result(name, check) for check in options["checks"]} for name in options["nodes"]}

    def _result(self, name, check):
        if self.run.check_mode or name in self.untestable or not self.is_ready(name):
            return Result(NOT_TESTED, "It did not run.")
        if check == "health" and name in self.faults:
            fault = Fault(self.faults[name][0], f"GPU 0 has {self.faults[name][0]}.")
            return Result(FAILED, fault.text, faults=(fault,), log="<serial>1650</serial>")
        return Result(PASSED, "Fine.") if check == "health" or self.gpus(name) else Result(NOT_TESTED, "No GPU.")

    def _follow(self, since=0):
        machines = {machine.name: (machine, str(boot)) for machine, boot in self._machines()}
        for name in self.nodes.keys() - machines.keys():
            del self.nodes[name]
            self.faults.pop(name, None)
        for name, (machine, boot) in machines.items():
            if name not in self.nodes:
                self.nodes[name] = objects.node(name, labels=objects.PRESENT | dict(machine.labels))
                self.nodes[name]["spec"]["providerID"] = machine.provider_id
                self.nodes[name]["metadata"] |= {"uid": f"{name}-{boot}", "resourceVersion": "0"}
            status = self.nodes[name]["status"]
            if status["nodeInfo"].get("bootID") != boot:
                status["nodeInfo"]["bootID"] = boot
                status["conditions"] = [{"type": "Ready", "status": "True"}]
                self._gpus_from[name] = self._clock.now() + since + PLUGIN_SECONDS
                self.jobs = {key: job for key, job in self.jobs.items() if job["spec"]["nodeName"] != name}
                self.faults = {key: fault for key, fault in self.faults.items() if key != name or fault[1]}
            if self._gpus_from[name] is None and RECORD not in str(self.nodes[name]["spec"]):
                self._gpus_from[name] = self._clock.now() + PLUGIN_SECONDS
            has_gpus = self._gpus_from[name] is not None and self._gpus_from[name] <= self._clock.now()
            status["allocatable"][objects.GPU] = "4" if has_gpus else "0"

    def once(self, method, path, body=None, query=None, content_type="", seconds=0):
        if self.writes_left == 0:
            raise Killed
        if any(word in path for word in self.forbidden):
            raise ForbiddenError(f"No right to {path}.", "Grant it.")
        query = query or {}
        if method == "GET":
            return json.dumps(self._read(path, query.get("fieldSelector", ""))).encode()
        name = path.removesuffix("/eviction").rpartition("/")[2]
        if name in self.protected:
            raise ThrottledError("No.", "Wait.", causes=[{"message": "the budget keep needs it"}])
        if not query.get("dryRun"):
            self._write(method, path, name, body)
            self.writes.append((method, path))
            self.count_write()
        return b"{}"

    def count_write(self):
        if self.writes_left is not None:
            self.writes_left -= 1
            if self.writes_left == 0:
                raise Killed

    def _read(self, path, selector):
        kind, name = path.rpartition("/")[2], path.rpartition("/nodes/")[2]
        if found := self.config_map if "/configmaps/" in path else self.nodes.get(name):
            return found
        plugins = [objects.pod(name) for name in self.nodes if self._gpus_from[name] is not None]
        lists = {
            "nodes": [each for each in self.nodes.values() if not selector or each["spec"].get("unschedulable")],
            "pods": plugins if "/namespaces/" in path else [*plugins, *self.jobs.values()],
            "daemonsets": [objects.daemonset()],
            "events": [],
        }
        if kind not in lists:
            raise NotFoundError(f"No {path}.", "")
        if selector.startswith("spec.nodeName="):
            on = selector.partition(",")[0].partition("=")[2]
            lists["pods"] = [each for each in lists["pods"] if each["spec"]["nodeName"] == on]
        return {"metadata": {}, "items": lists[kind]}

    def _write(self, method, path, name, body):
        if path.endswith("/eviction") and name in self.hung:
            self.jobs[name]["metadata"]["deletionTimestamp"] = timestamp(self._clock.now() + 30)
        elif path.endswith("/eviction"):
            del self.jobs[name]
        elif "/pods/" in path:
            self._gpus_from[name.removeprefix(f"{objects.PLUGIN}-")] = None
        elif method == "POST" and self.config_map:
            raise ConflictError("It exists.", "")
        elif "/configmaps" in path:
            self.config_map = None if method == "DELETE" else self._merged(self.config_map or {}, body)
        elif name not in self.nodes:
            raise NotFoundError(f"No node {name}.", "")
        else:
            was_out = self.is_out(name)
            self.nodes[name] = self._merged(self.nodes[name], body)
            if was_out and not self.is_out(name) and (name, "health", "cuda") not in self.tested:
                self.opened_untested.append(name)

    def _merged(self, live, patch):
        self._versions += 1
        merged = merge(live, patch)
        merged["metadata"]["resourceVersion"] = str(self._versions)
        return merged

    def add_job(self, on, name="llama"):
        self.jobs[name] = objects.placed_job(name, on)
        self.jobs[name]["metadata"] |= {"namespace": "ml", "uid": name}

    def annotation(self, name, key):
        return json.loads(self.nodes[name]["metadata"].get("annotations", {}).get(key, "null"))

    def gpus(self, name):
        return int(self.nodes[name]["status"]["allocatable"][objects.GPU])

    def is_ready(self, name):
        return self.nodes[name]["status"]["conditions"][0]["status"] == "True"

    def is_out(self, name):
        return bool(self.nodes[name]["spec"].get("unschedulable"))

    def is_whole(self):
        """Whether every node takes jobs, and nothing is left of a repair but its history."""
        marks = [key for each in self.nodes.values() for key in each["metadata"].get("annotations", ())]
        closed = [name for name, each in self.nodes.items() if self.is_out(name) or each["spec"].get("taints")]
        return not (closed or self.config_map or set(marks) - {HISTORY}) and all(map(self.gpus, self.nodes))


def merge(live, patch):
    if not isinstance(patch, dict):
        return deepcopy(patch)
    merged = {**(live or {}), **{key: merge((live or {}).get(key), value) for key, value in patch.items()}}
    return {key: value for key, value in merged.items() if value is not None}


def cluster_of(names="abc", **kind):
    clock = FakeClock()
    cloud = Cloud(clock, names, **kind)
    cluster = Cluster(clock, cloud.machines)
    cluster.cloud, cluster.clock, cloud.after_write = cloud, clock, cluster.count_write
    return cluster
