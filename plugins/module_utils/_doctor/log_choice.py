"""Which logs may hold a cause, and a bounded sample of them. A live cluster and a dump are read alike."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cached_property

from .._kube.components import Component
from .._kube.nodes import GpuEvidence, Node
from .._kube.pods import Stall
from .._kube.redact import quotable
from .._model.node_labels import MIG_STATE_LABEL
from .known.ending import cause_of_the_end
from .known.lookup import known_cause, telling_line
from .known.model import Platform, Rank, Setting, Where, platform_of
from .pod_records import NEVER_RAN, OOM_KILLED
from .snapshot import DaemonPod, DaemonSet, Layer, PlacedPod, PodKey, Restart, Role, Snapshot, seconds_of

RECENT_SECONDS = 3600.0  # a failure is of the present for as long as the cluster keeps its events
USUAL_START_SECONDS = 60.0
_MOST_CONTAINERS = 3
_RESTARTS_OF_A_HABIT = 5
_LAST_ROUNDS = 300  # lines of a controller that runs, which repeats what still holds
_GPU_IMAGE = re.compile(r"cuda|gpu|nvcr\.io|vllm|pytorch|tritonserver|sglang")
# These stay ready when they fail at their work.
_FAIL_WHILE_READY = (Component.DEVICE_PLUGIN, Component.DRA_DRIVER, Component.MIG_MANAGER, Component.MPS_DAEMON)
_BELOW_THE_PLUGIN = (Component.DRIVER, Component.TOOLKIT)

Source = tuple[str, bool]  # a container, and whether its run before the present one is meant


class Need(IntEnum):
    """Why a log is read, the most pressing first."""

    CRASH = auto()
    WAIT = auto()
    NO_RESULT = auto()  # the pod is ready, and its node is not well
    NO_GPU_SHOWN = auto()  # its node may well have no GPU
    FAILING_JOB = auto()
    FAILING_BESIDE_GPUS = auto()  # nothing but its node suggests that the pod wants a GPU
    RUNNING_JOB = auto()


# How many kinds of failure are read, and how many pods of each: for the stack, and for each sort of users' pods.
_BOUNDS = {Need.CRASH: (16, 8), Need.FAILING_JOB: (16, 4), Need.FAILING_BESIDE_GPUS: (16, 1), Need.RUNNING_JOB: (16, 4)}
MOST_PODS = sum(kinds * pods for kinds, pods in _BOUNDS.values())


@dataclass(frozen=True, slots=True)
class Wanted:
    pod: PodKey
    sources: tuple[Source, ...]  # tried in this order
    setting: Setting
    is_users: bool = False  # so that only a line which names a known cause may be kept
    last_lines: int = 0  # if set, the rest of the log is of the past

    def line(self, read: Callable[[Source], str | None]) -> str:
        """The line of the first log that settles a cause, or else the best of the rest."""
        logs = []
        for source in self.sources:
            if log := read(source):
                if self.last_lines:
                    log = "\n".join(log.splitlines()[-self.last_lines :])
                found = (cause_of_the_end if self.is_users else known_cause)(log, self.setting)
                if found and found.row.rank <= Rank.USUAL:
                    return quotable(found.line)
                logs.append(found.line if found else "" if self.is_users else telling_line(log, self.setting))
        known = (line for line in logs if known_cause(line, self.setting))
        return quotable(next(known, "") or next(filter(None, logs), ""))


def platform_of_node(node: Node | None) -> Platform:
    return platform_of(node.labels, node.kubelet_version, node.os_image, node.kernel_version) if node else Platform.NONE


def stack_setting(component: Layer, pod: DaemonPod, platform: Platform) -> Setting:
    is_ready = pod.stall is None and component not in _FAIL_WHILE_READY
    setting = Setting.of_stack(component, pod.stall.container if pod.stall else "", platform, is_ready=is_ready)
    return _after(pod.stall, setting)


def _after(stall: Stall | None, setting: Setting) -> Setting:
    """The setting, with whether the container has failed by an error of its own."""
    if stall is None or stall.was_stopped or stall.reason == OOM_KILLED:
        return setting
    return replace(setting, has_failed=stall.crashed or stall.reason in NEVER_RAN)


def restart_setting(component: Layer, restart: Restart, platform: Platform) -> Setting:
    return replace(Setting.of_stack(component, restart.container, platform), has_failed=True)


def habitual_restart(pod: DaemonPod | PlacedPod, node: Node, snapshot: Snapshot) -> Restart | None:
    """The last crash of a pod that is ready only between many. Those around its node's boot do not count."""
    last = pod.restart
    if last is None or last.count < _RESTARTS_OF_A_HABIT or last.reason != "Error":
        return None
    is_settled = last.ended > seconds_of(node.state_since) + RECENT_SECONDS
    return last if is_settled and snapshot.is_within(RECENT_SECONDS / 4, last.ended) else None


def placed_setting(pod: PlacedPod, snapshot: Snapshot, platform: Platform) -> Setting:
    if pod.role is Role.WORKLOAD:
        setting = Setting.of_workload(platform, is_ready=not is_failing(pod, snapshot))
        if pod.asks and pod.stall and pod.stall.reason == OOM_KILLED:
            return replace(setting, where=setting.where | Where.OUT_OF_MEMORY)
        return _after(pod.stall, setting) if pod.is_for_gpus else setting
    if pod.role is Role.TEST:
        stack = Setting.of_stack(Component.VALIDATOR, platform=platform)
        return _after(pod.stall, Setting(stack.where | Setting.of_workload().where, platform))
    where = Where.DISCOVERY if pod.role is Role.LABELLER else Where.OPERATOR
    return _after(pod.stall, Setting(where | Where.START, platform))


def is_failing(pod: PlacedPod, snapshot: Snapshot) -> bool:
    """Whether a pod crashes or cannot start, or did so a short while ago."""
    if pod.stall is None:
        return pod.restart is not None and snapshot.is_within(RECENT_SECONDS / 4, pod.restart.ended)
    if pod.is_over or pod.stall.runs_again:
        return snapshot.is_within(RECENT_SECONDS, pod.failed_at)
    return pod.stall.crashed or bool(pod.stall.reason)


class LogChoice:
    """The pods whose logs are wanted, in kinds that fail alike."""

    def __init__(self, snapshot: Snapshot, *, deep: bool = False) -> None:
        self._snapshot = snapshot
        self._nodes = {node.name: node for node in snapshot.nodes if node.ready}
        self._platforms: dict[str, Platform] = {}
        groups: dict[Need, dict[tuple[Need, str, str], list[Wanted]]] = defaultdict(lambda: defaultdict(list))
        for need, kind, wanted in (*self._of_the_stack(), *self._of_other_pods(deep)):
            groups[need if need in _BOUNDS else Need.CRASH][need, kind, wanted.sources[0][0]].append(wanted)
        self._kinds: list[tuple[list[Wanted], list[Wanted]]] = []  # each with its sample
        self.left_out = 0  # failing pods of which none alike is read
        for group, kinds in groups.items():
            most_kinds, most_pods = _BOUNDS[group]
            ordered = [kinds[key] for key in sorted(kinds, key=lambda key: (key[0], -len(kinds[key]), key))]
            self._kinds += [(kind, kind[:: math.ceil(len(kind) / most_pods)]) for kind in ordered[:most_kinds]]
            self.left_out += sum(map(len, ordered[most_kinds:])) if group is Need.FAILING_JOB else 0

    @property
    def sample(self) -> list[Wanted]:
        return [wanted for _, sample in self._kinds for wanted in sample]

    def lines(self, read: Mapping[Wanted, str]) -> dict[PodKey, str]:
        """The line of each pod. Where many of the stack's pods fail alike, a sample that agrees speaks for the rest."""
        lines: dict[PodKey, str] = {}
        for kind, sample in self._kinds:
            own = {wanted: line for wanted in sample if (line := read.get(wanted))}
            rows = {(found := known_cause(line, wanted.setting)) and found.row for wanted, line in own.items()}
            if len(rows) == 1 and None not in rows and not kind[0].is_users:
                lines |= dict.fromkeys((wanted.pod for wanted in kind), next(iter(own.values())))
            lines |= {wanted.pod: line for wanted, line in own.items()}
        return lines

    def _platform(self, node: str) -> Platform:
        if node not in self._platforms:
            self._platforms[node] = platform_of_node(self._nodes[node])
        return self._platforms[node]

    @cached_property
    def _unwell(self) -> set[str]:
        """The nodes whose GPUs are not all offered, or whose validator has not passed."""
        snapshot = self._snapshot
        through_dra = {each.node for each in snapshot.slices if each.devices}
        names = {pod.node for pod in snapshot.pods if pod.stall and "validator" in pod.daemonset}
        return names | {
            name
            for name, node in self._nodes.items()
            if not (node.gpus or name in through_dra)
            or node.unhealthy
            or node.labels.get(MIG_STATE_LABEL, "success") != "success"
        }

    def _of_the_stack(self) -> Iterator[tuple[Need, str, Wanted]]:
        daemonsets = {each.key: each for each in self._snapshot.daemonsets}
        has_gpu_nodes = any(node.gpu_evidence for node in self._nodes.values())
        for pod in self._snapshot.pods:
            if pod.stall is None and pod.restart is None and pod.node not in self._unwell:
                continue
            if not (daemonset := daemonsets.get((pod.namespace, pod.daemonset))) or pod.node not in self._nodes:
                continue
            shows_gpus = self._nodes[pod.node].gpu_evidence >= GpuEvidence.HINTED
            if pod.stall:
                need = Need.CRASH if pod.stall.crashed else Need.WAIT
            elif pod.node not in self._unwell:
                if self._snapshot.has_workloads and (
                    last := habitual_restart(pod, self._nodes[pod.node], self._snapshot)
                ):
                    setting = restart_setting(daemonset.component, last, self._platform(pod.node))
                    yield Need.NO_RESULT, str(daemonset), Wanted(pod.key, ((last.container, True),), setting)
                continue
            elif daemonset.component in (*_FAIL_WHILE_READY, *_BELOW_THE_PLUGIN) and (shows_gpus or not has_gpu_nodes):
                need = Need.NO_RESULT
            else:
                continue
            if need is not Need.CRASH and self._is_just_starting(pod):
                continue
            setting = stack_setting(daemonset.component, pod, self._platform(pod.node))
            if sources := _sources(pod.stall, pod.restart, _containers(daemonset), setting):
                yield need if shows_gpus else Need.NO_GPU_SHOWN, str(daemonset), Wanted(pod.key, sources, setting)

    def _is_just_starting(self, pod: DaemonPod) -> bool:
        """Whether a wait can leave the log for later. The validator's tells at once of a host's broken driver."""
        is_new = self._snapshot.is_within(USUAL_START_SECONDS, seconds_of(pod.state_since))
        return is_new and not self._snapshot.has_workloads and "validator" not in pod.daemonset

    @property
    def _operator_is_stuck(self) -> bool:
        """Whether the GPU Operator has yet to deploy a plugin. Older releases say why only in their log."""
        snapshot = self._snapshot
        has_plugin = any(each.component is Component.DEVICE_PLUGIN for each in snapshot.daemonsets)
        return snapshot.has_workloads and not has_plugin and any(each.state != "ready" for each in snapshot.policies)

    def _of_other_pods(self, deep: bool) -> Iterator[tuple[Need, str, Wanted]]:
        snapshot = self._snapshot
        for pod in snapshot.placed:
            if pod.node not in self._nodes or pod.role is Role.AUTOSCALER:
                continue
            is_users = pod.role is Role.WORKLOAD
            if is_users and not (pod.is_for_gpus or _GPU_IMAGE.search(pod.image)):
                if not (self._nodes[pod.node].gpus and is_failing(pod, snapshot)):
                    continue
                need = Need.FAILING_BESIDE_GPUS
            elif is_failing(pod, snapshot):
                need = Need.FAILING_JOB if is_users else Need.CRASH
            elif deep and is_users and not pod.is_over:
                need = Need.RUNNING_JOB
            elif pod.role is Role.OPERATOR and not pod.stall and self._operator_is_stuck:
                setting = placed_setting(pod, snapshot, self._platform(pod.node))
                own = ((pod.container, False),)
                yield Need.NO_RESULT, pod.role.name, Wanted(pod.key, own, setting, last_lines=_LAST_ROUNDS)
                continue
            else:
                continue
            setting = placed_setting(pod, snapshot, self._platform(pod.node))
            restart = pod.restart if need is not Need.RUNNING_JOB else None
            if sources := _sources(pod.stall, restart, (pod.container,), setting):
                kind = f"{pod.namespace} {pod.image}" if is_users else pod.role.name
                yield need, kind, Wanted(pod.key, sources, setting, is_users)


def _containers(daemonset: DaemonSet) -> Sequence[str]:
    """Its containers, with the main one first. The plugin's chart puts a sidecar in front."""
    return sorted(daemonset.containers, key=lambda name: "sidecar" in name or "config-manager" in name)


def _sources(
    stall: Stall | None, restart: Restart | None, containers: Sequence[str], setting: Setting
) -> tuple[Source, ...]:
    """The logs to try for a pod. It has none if it never ran, and needs none if its status settles the cause."""
    others = [(name, False) for name in containers[:_MOST_CONTAINERS]]
    if stall is None:
        return (*others, *([(restart.container, True)] if restart else ()))
    if stall.reason in NEVER_RAN or not stall.container or (stall.reason and not stall.crashed):
        return ()
    if (found := known_cause(stall.message, setting)) and found.row.rank <= Rank.USUAL:
        return ()
    own = [(stall.container, stall.runs_again), (stall.container, False)]
    return tuple(dict.fromkeys([*own, *(() if stall.is_init else others)]))
