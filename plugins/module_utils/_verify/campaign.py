"""Runs the checks over the nodes: cheap ones first, and no more nodes at a time than the limit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from .._core.errors import TransientError
from .._core.run import Run
from .._kube.client import KubeClient
from .._kube.gpus import GPU_RESOURCE
from .._stack.nccl.needs import FabricTable, PodNeeds, pod_needs
from . import figures, gpus, logs, pods
from .bandwidth import Bar, Pair, judge_alone, judge_pairs
from .request import Floor, VerifyRequest
from .results import FAILED, NOT_APPLICABLE, NOT_TESTED, Result, spare_if_all_fail
from .runner import NotRunError, Runner
from .targets import Target, free_gpus
from .workspace import Workspace

T = TypeVar("T")

_NEEDS_WHOLE_GPUS = Result(NOT_APPLICABLE, "Its GPUs are shared or partitioned, and this check needs whole ones.")


class Campaign:
    def __init__(
        self, kube: KubeClient, targets: Sequence[Target], request: VerifyRequest, run: Run, fabrics: FabricTable
    ) -> None:
        self.results: dict[str, dict[str, Result]] = {target.name: {} for target in targets}
        self._kube = kube
        self._targets = {target.name: target for target in targets}
        self._request = request
        self._run = run
        self._fabrics = fabrics
        self._nccl_models: dict[str, str] = {}
        self._workspace = Workspace(kube, request, run)
        self._runner = Runner(kube, self._workspace, request, run)

    def carry_out(self) -> None:
        self._workspace.check_given()
        if "nccl" in self._request.checks:
            for target in self._targets.values():
                pod_needs(target.pool, self._fabrics)  # refuses a fabric that it does not know
        obstacles = {
            (name, check): target.health_obstacle if check == "health" else target.obstacle
            for name, target in self._targets.items()
            for check in self._request.checks
        }
        if self._run.check_mode or all(obstacles.values()):
            for (name, check), obstacle in obstacles.items():
                self.results[name][check] = Result(NOT_TESTED, obstacle or "Check mode runs no Job.")
            return
        steps: dict[str, Callable[[], None]] = {
            "health": self._health_on_each_node,
            "cuda": self._cuda_on_each_node,
            "burn": self._burn_on_each_node,
            "dcgm": partial(self._on_each_node, "dcgm", self._dcgm),
            "nccl": self._nccl,
            "vllm": self._vllm_on_each_kind,
        }
        try:
            self._workspace.open()
            for check in self._request.checks:
                steps[check]()
                if self._request.strict:
                    for own in self.results.values():
                        own.update({name: result.strictly() for name, result in own.items()})
        finally:
            self._workspace.close()

    def _on_each_node(self, check: str, trial: Callable[[Target], Result]) -> None:
        targets = self._subjects_of(check)
        results = self._concurrently(check, trial, targets, self._request.concurrency)
        for target, result in zip(targets, results, strict=True):
            self.results[target.name][check] = result

    def _subjects_of(self, check: str) -> list[Target]:
        """The nodes to which a check applies. The others get their result here."""
        subjects = []
        for target in self._targets.values():
            # A node with no usable GPU can look shared, and its obstacle is what the user must hear of.
            if check not in ("health", "cuda") and target.is_shared and not target.obstacle:
                self.results[target.name][check] = _NEEDS_WHOLE_GPUS
            else:
                subjects.append(target)
        return subjects

    def _concurrently(self, check: str, trial: Callable[[T], Result], subjects: Sequence[T], most: int) -> list[Result]:
        results: list[Result] = []
        with ThreadPoolExecutor(most) as threads:
            try:
                self._run.progress(check, f"0 of {len(subjects)} done")
                for result in threads.map(partial(_attempt, trial), subjects):
                    results.append(result)
                    self._run.progress(check, f"{len(results)} of {len(subjects)} done")
            except BaseException:
                self._runner.stopped.set()
                threads.shutdown(cancel_futures=True)
                raise
        return results

    def _like_nodes(self, check: str) -> list[list[Target]]:
        groups: dict[tuple[str, str, int], list[Target]] = defaultdict(list)
        for target in self._subjects_of(check):
            groups[target.pool.name, target.model, target.node.gpus].append(target)
        return list(groups.values())

    def _free(self, target: Target) -> dict[str, int]:
        if target.obstacle:
            raise NotRunError(target.obstacle)
        if not (free := free_gpus(self._kube, target, self._workspace.run_id)):
            raise NotRunError("It has no free GPU.")
        return free

    def _whole_gpus(self, target: Target, needed: int) -> int:
        """The node's free whole GPUs, for a check that loads them fully. Raises where it has too few."""
        for check in ("health", "cuda"):
            if (earlier := self.results[target.name].get(check)) and earlier.state == FAILED:
                raise NotRunError(f"It failed the check {check}.")
        free = self._free(target).get(GPU_RESOURCE, 0)
        if free < needed:
            raise NotRunError(f"It has {free} free GPUs, and this check needs {needed}.")
        return free

    def _health_on_each_node(self) -> None:
        self._on_each_node("health", self._health)
        results = {name: own["health"] for name, own in self.results.items()}
        for name, result in spare_if_all_fail(results).items():
            # A wrong count in the pool, or a stopped service, fails every node. A GPU's own record is its own.
            if all(fault.code in ("no_report", "gpu_missing", "fabric", "pcie_width") for fault in result.faults):
                self.results[name]["health"] = result

    def _health(self, target: Target) -> Result:
        if target.health_obstacle:
            raise NotRunError(target.health_obstacle)
        return gpus.read_health(self._runner.run("health", pods.health(target, self._request))[0], target.expected_gpus)

    def _burn_on_each_node(self) -> None:
        self._on_each_node("burn", self._burn)
        for peers in self._like_nodes("burn"):
            results = {target.name: self.results[target.name]["burn"] for target in peers}
            for name, result in gpus.judge_burn(spare_if_all_fail(results), self._request.burn_median_share).items():
                self.results[name]["burn"] = result

    def _burn(self, target: Target) -> Result:
        count = self._whole_gpus(target, 1)
        endings = self._runner.run("burn", pods.burn(target, self._request, count))
        return gpus.read_burn(endings, f"{count} of {target.node.gpus} GPUs")

    def _cuda_on_each_node(self) -> None:
        self._on_each_node("cuda", self._cuda)
        results = {name: own["cuda"] for name, own in self.results.items()}
        for name, result in spare_if_all_fail(results).items():
            self.results[name]["cuda"] = result

    def _cuda(self, target: Target) -> Result:
        resource, free = max(self._free(target).items(), key=lambda each: each[1])
        count = 1 if target.is_shared else free
        endings = self._runner.run("cuda", pods.cuda(target, self._request, resource, count))
        return logs.read_cuda(endings, f"{count} of {target.node.gpus} GPUs")

    def _dcgm(self, target: Target) -> Result:
        count = self._whole_gpus(target, 1)
        ending = self._runner.run("dcgm", pods.dcgm(target, self._request, count))[0]
        return logs.read_dcgm(ending, f"{count} of {target.node.gpus} GPUs")

    def _nccl(self) -> None:
        request = self._request
        self._on_each_node("nccl", self._nccl_alone)
        for peers in self._like_nodes("nccl"):
            names = [target.name for target in peers]
            alone = {name: self.results[name]["nccl"] for name in names}
            judged = judge_alone(alone, self._bar(request.nccl_floor, peers))
            fit = [name for name in names if judged[name].state not in (FAILED, NOT_TESTED)]
            fabric = peers[0].pool.fabric or "none"
            paired = judge_pairs(fit, self._measure, self._bar(request.nccl_pair_floor, peers, fabric))
            for name in names:
                self.results[name]["nccl"] = judged[name]
                if name in paired:
                    lone = Result(NOT_APPLICABLE, "No other node of its kind was chosen.")
                    self.results[name]["nccl_pair"] = paired[name] if len(names) > 1 else lone

    def _bar(self, floor: Floor, peers: Sequence[Target], fabric: str | None = None) -> Bar:
        request = self._request
        if (stated := floor.of(peers[0].pool.name)) is not None:
            return Bar(stated, request.nccl_median_share)
        model = next(filter(None, (self._nccl_models.get(target.name) for target in peers)), "")
        default = figures.nccl_floor(model, peers[0].node.gpus, request.nccl_mebibytes, fabric)
        return Bar(0, request.nccl_median_share, default)

    def _nccl_alone(self, target: Target) -> Result:
        count = self._whole_gpus(target, target.node.gpus)
        if count == 1:
            return Result(NOT_APPLICABLE, "It has one GPU.")
        ending = self._runner.run("nccl", pods.nccl_alone(target, self._request, self._needs(target)))[0]
        self._nccl_models[target.name] = logs.nccl_model(ending)
        return logs.read_nccl(ending, count)

    def _measure(self, pairs: Sequence[Pair]) -> list[Result]:
        return self._concurrently("nccl_pair", self._nccl_pair, pairs, max(1, self._request.concurrency // 2))

    def _nccl_pair(self, pair: Pair) -> Result:
        leader, follower = (self._targets[name] for name in pair)
        ranks = sum(self._whole_gpus(target, target.node.gpus) for target in (leader, follower))
        request, keys = self._request, self._workspace.name
        with self._runner.serving(
            "nccl", pods.nccl_follower(follower, request, self._needs(follower), keys)
        ) as address:
            ending = self._runner.run("nccl", pods.nccl_leader(leader, request, self._needs(leader), keys, address))[0]
        return logs.read_nccl(ending, ranks, leader.pool.fabric or "none")

    def _needs(self, target: Target) -> PodNeeds:
        if (node := self._kube.get(f"/api/v1/nodes/{target.name}")) is None:
            raise NotRunError("It has left the cluster.")
        return pod_needs(target.pool, self._fabrics, node["status"].get("allocatable"))

    def _vllm_on_each_kind(self) -> None:
        """Run vLLM once for each kind of node, on the first that has room, since it downloads a model."""
        self._concurrently("vllm", self._vllm_on_one, self._like_nodes("vllm"), self._request.concurrency)

    def _vllm_on_one(self, targets: Sequence[Target]) -> Result:
        for target in targets:
            try:
                self._whole_gpus(target, pods.vllm_gpus(target, self._request))
            except NotRunError as error:
                self.results[target.name]["vllm"] = Result(NOT_TESTED, str(error))
                continue
            result = _attempt(self._vllm, target)
            rest = Result(NOT_APPLICABLE, f"It ran on {target.name}.") if result.state != NOT_TESTED else result
            for each in targets:
                self.results[each.name]["vllm"] = result if each is target else rest
            break
        return self.results[targets[0].name]["vllm"]

    def _vllm(self, target: Target) -> Result:
        ending = self._runner.run("vllm", pods.vllm(target, self._request))[0]
        return logs.read_vllm(ending, self._request.vllm.model)


def _attempt(trial: Callable[[T], Result], subject: T) -> Result:
    try:
        return trial(subject)
    except NotRunError as error:
        return Result(NOT_TESTED, str(error))
    except TransientError as error:
        return Result(NOT_TESTED, error.problem)
