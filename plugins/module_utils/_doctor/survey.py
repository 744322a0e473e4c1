"""A snapshot and the pools, indexed once so that every check of a node takes constant time."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property

from .._core.labels import has_labels
from .._core.markers import POOL_LABEL
from .._core.taints import Taint
from .._kube.components import Component
from .._kube.nodes import GpuEvidence, Node, gpu_evidence
from .._kube.placement import selects, unmet_requirements
from .._model.platforms import CLOUDS, GPU_PRESENT_LABEL, NFD_PREFIX, POOL_NAME_LABELS
from .._model.view import PoolView, pool_name_of
from .hosts import Host, hosts_by_node
from .known.model import Platform
from .log_choice import platform_of_node
from .snapshot import DRA_GPUS, DaemonPod, DaemonSet, Event, Helper, Layer, PlacedPod, PodKey, Role, Slice, Snapshot

NO_POOL = "(no pool)"

WORKLOAD_LABEL = "nvidia.com/gpu.workload.config"
_DEPLOY = "nvidia.com/gpu.deploy."

Placed = tuple[DaemonSet, DaemonPod]


class Server(Enum):
    """Who is meant to hand out a node's GPUs."""

    PLUGIN = auto()
    DRA = auto()
    SYSTEM = auto()  # a device plugin that is part of the node's image
    VM_MANAGER = auto()


class ClusterSurvey:
    def __init__(self, snapshot: Snapshot, pools: Sequence[PoolView], hosts: Sequence[Host] = ()) -> None:
        self.snapshot = snapshot
        self.pools = pools
        self.dra_devices = _dra_devices(snapshot.slices)
        nodes = _awaiting_fences(_with_dra(snapshot.nodes, self.dra_devices), snapshot.daemonsets)
        self.nodes = sorted(nodes, key=lambda node: node.name)
        self.policy = next(iter(snapshot.policies), None)
        self.hosts, self.hosts_without_node = hosts_by_node(hosts, self.nodes)
        self.members = _members(self.nodes, pools)
        self._daemonsets: dict[Layer, list[DaemonSet]] = defaultdict(list)
        for daemonset in sorted(snapshot.daemonsets, key=str):
            self._daemonsets[daemonset.component].append(daemonset)
        plugins = self.daemonsets(Component.DEVICE_PLUGIN)
        on_the_bus = {name for name, host in self.hosts.items() if host.facts.get("gpus")}
        self.gpu_pools = {pool.name for pool in pools if _has_gpus(pool, self.members[pool.name], plugins, on_the_bus)}
        by_name = {(each.namespace, each.name): each for each in snapshot.daemonsets}
        self._pods: dict[tuple[str, Layer], list[Placed]] = defaultdict(list)
        for pod in snapshot.pods:
            if owner := by_name.get((pod.namespace, pod.daemonset)):
                self._pods[pod.node, owner.component].append((owner, pod))
        oldest_first = sorted(snapshot.events, key=lambda event: event.seen)
        self._events = {(each.reason, each.kind, each.namespace, each.name): each for each in oldest_first}
        self._events_of_pods: dict[PodKey, list[Event]] = defaultdict(list)
        for event in reversed(oldest_first):
            if event.kind == "Pod":
                self._events_of_pods[event.namespace, event.name].append(event)
        self._placed: dict[tuple[str, Role], list[PlacedPod]] = defaultdict(list)
        for other in sorted(snapshot.placed, key=lambda each: each.key):
            self._placed[other.node, other.role].append(other)

    def placed(self, node: Node, role: Role = Role.WORKLOAD) -> Sequence[PlacedPod]:
        return self._placed.get((node.name, role), ())

    def free_gpus(self, node: Node) -> int:
        """Its allocatable GPUs that no user's pod holds by its limits."""
        return max(0, node.gpus - sum(pod.devices for pod in self.placed(node) if not pod.is_over))

    def events_of(self, pod: PodKey) -> Sequence[Event]:
        """A pod's events, the newest first."""
        return self._events_of_pods.get(pod, ())

    def daemonsets(self, component: Layer) -> Sequence[DaemonSet]:
        return self._daemonsets.get(component, ())

    def pods(self, node: Node, component: Layer) -> Sequence[Placed]:
        return self._pods.get((node.name, component), ())

    def latest_event(self, reason: str, kind: str, namespace: str, name: str) -> Event | None:
        return self._events.get((reason, kind, namespace, name))

    def knows(self, kind: str) -> bool:
        return (kind, "") not in self.snapshot.unread and ("cluster", "") not in self.snapshot.unread

    def knows_pods_of(self, daemonset: DaemonSet) -> bool:
        """Whether the DaemonSet's pods were read.

        A live cluster is asked namespace by namespace, and a file has all pods or none.
        """
        return ("pods", daemonset.namespace if self.snapshot.taken else "") not in self.snapshot.unread

    @cached_property
    def labels_itself(self) -> bool:
        """Whether something in the cluster adds hardware labels to nodes."""
        has_operator = self.policy is not None or any(daemonset.owner for daemonset in self.snapshot.daemonsets)
        return has_operator or bool(self.daemonsets(Component.NODE_FEATURE_DISCOVERY))

    @cached_property
    def playbook(self) -> str:
        """The name of the playbook that sets up this cluster. With no pools to tell, `cloud` takes any provider."""
        if self.pools:
            return "cloud" if any(pool.provider in CLOUDS or not pool.exists for pool in self.pools) else "stack"
        return "cloud" if any(key in node.labels for node in self.nodes for key in POOL_NAME_LABELS) else "stack"

    @property
    def operator_is_ours(self) -> bool:
        return self.policy is not None and self.policy.is_ours

    @cached_property
    def serving(self) -> set[str]:
        """The DaemonSets that have a pod on a node which offers GPUs."""
        offering = {node.name for node in self.nodes if node.gpus}
        pairs = {(pod.namespace, pod.daemonset) for pod in self.snapshot.pods if pod.node in offering}
        return set(map("/".join, pairs))

    @cached_property
    def _taints_by_pool(self) -> Counter[tuple[str | None, Taint | None]]:
        """How many nodes of each pool have each taint. Under None are all of its nodes."""
        pools = ((pool_name_of(node.labels), node) for node in self.nodes)
        return Counter((pool, taint) for pool, node in pools for taint in (None, *node.taints))

    def is_rare_in_pool(self, taint: Taint, node: Node) -> bool:
        """Whether at most half of the nodes in this node's pool have the taint."""
        pool = pool_name_of(node.labels)
        return pool is not None and 2 * self._taints_by_pool[pool, taint] <= self._taints_by_pool[pool, None]

    @cached_property
    def operator_refusal(self) -> Event | None:
        events = (each for each in self._events.values() if (each.reason, each.kind) == ("FailedCreate", "ReplicaSet"))
        return next((event for event in events if "gpu-operator" in event.name), None)

    @cached_property
    def contexts(self) -> list[NodeContext]:
        pools_of: dict[str, list[PoolView]] = defaultdict(list)
        for pool in self.pools:
            for node in self.members[pool.name]:
                pools_of[node.name].append(_generation_of(node, pool) if pool.other_generations else pool)
        return [NodeContext(node, tuple(pools_of.get(node.name, ())), self) for node in self.nodes]


class NodeContext:
    """One node, as its checks see it. What most of them ask is worked out at once."""

    def __init__(self, node: Node, pools: tuple[PoolView, ...], survey: ClusterSurvey) -> None:
        self.node = node
        self.pools = pools
        self.survey = survey
        self.host: Host | None = survey.hosts.get(node.name)
        # The pool that says what its GPUs should be.
        self.pool = next((pool for pool in pools if pool.name in survey.gpu_pools), None)
        self.has_gpus = self._has_gpus()
        self.runs_bottlerocket = "bottlerocket" in node.os_image.lower()
        self.plugin_is_built_in = self._has_built_in_plugin()
        self.server = self._server()
        self.uses_dra = self.server is Server.DRA

    def _has_gpus(self) -> bool:
        if self.pool is not None:
            return True
        # A pool that is known to have no GPUs is not judged by a label that it happens to carry.
        denied = bool(self.pools) and all(pool.has_gpus is False for pool in self.pools) and not self.node.gpus
        on_the_bus = self.host is not None and bool(self.host.facts.get("gpus"))
        return (self.node.gpu_evidence >= GpuEvidence.HINTED or on_the_bus) and not denied

    @property
    def pool_names(self) -> tuple[str, ...]:
        """The names of the node's pools. With no pools given, GPU nodes are grouped by their labels."""
        if self.has_gpus and not self.survey.pools:
            return (pool_name_of(self.node.labels) or NO_POOL,)
        return tuple(pool.name for pool in self.pools)

    def pods(self, component: Layer) -> Sequence[Placed]:
        return self.survey.pods(self.node, component)

    def selecting(self, component: Layer) -> list[DaemonSet]:
        node = self.node
        return [each for each in self.survey.daemonsets(component) if selects(each.placement, node.labels, node.name)]

    @property
    def defaults_to_runc(self) -> bool:
        if self.host and (default := self.host.part("runtime").get("default_runtime")):
            return not default.startswith("nvidia")
        # k3s and RKE2 add NVIDIA's runtime by themselves, and do not make it the default.
        return "+k3s" in self.node.kubelet_version or "+rke2" in self.node.kubelet_version

    @cached_property
    def platform(self) -> Platform:
        return platform_of_node(self.node)

    def _server(self) -> Server:
        labels = self.node.labels
        is_default = WORKLOAD_LABEL not in labels and labels.get(f"{_DEPLOY}sandbox-device-plugin") == "true"
        if labels.get(WORKLOAD_LABEL, "").startswith("vm-") or is_default:
            return Server.VM_MANAGER
        if self._is_left_to_dra():
            return Server.DRA
        return Server.SYSTEM if self.plugin_is_built_in else Server.PLUGIN

    def _is_left_to_dra(self) -> bool:
        """Beside a device plugin, the DRA driver may serve only multi-node NVLink, so no plugin must be due here."""
        if DRA_GPUS in self.node.allocatable:
            return True
        if not self.survey.daemonsets(Component.DRA_DRIVER) or (self.node.gpus and self.plugin_is_built_in):
            return False
        if not (plugins := self.survey.daemonsets(Component.DEVICE_PLUGIN)):
            return True
        if self.node.gpus or self.selecting(Component.DEVICE_PLUGIN) or not self.selecting(Component.DRA_DRIVER):
            return False
        # The GPU Operator's plugin comes once the operator has labelled the node.
        return self.node.labels.get(f"{_DEPLOY}device-plugin") == "false" or not any(each.owner for each in plugins)

    def _has_built_in_plugin(self) -> bool:
        """Whether the device plugin is part of the node's image.

        A cloud may bring the plugin as a DaemonSet, which is then checked like any other.
        """
        promised = self.pool is not None and self.pool.preinstalled.device_plugin
        return self.runs_bottlerocket or (promised and not self.selecting(Component.DEVICE_PLUGIN))


def _generation_of(node: Node, pool: PoolView) -> PoolView:
    """The generation of a pool that holds the node. During a replacement their GPUs and labels differ."""
    others = (each for each in pool.other_generations if each.provider_selector)
    return next((each for each in others if has_labels(node.labels, each.provider_selector or {})), pool)


def _dra_devices(slices: Sequence[Slice]) -> dict[str, int]:
    """The GPUs that each node offers through DRA. Only the slices of its newest generation count."""
    offered: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
    for each in slices:
        offered[each.node][each.generation] += each.devices
    return {name: by_generation[max(by_generation)] for name, by_generation in offered.items()}


def _with_dra(nodes: Sequence[Node], devices: dict[str, int]) -> list[Node]:
    return [
        replace(node, allocatable={DRA_GPUS: devices[node.name]}, gpu_evidence=GpuEvidence.OFFERS)
        if devices.get(node.name) and not node.gpus
        else node
        for node in nodes
    ]


def _awaiting_fences(nodes: Sequence[Node], daemonsets: Sequence[DaemonSet]) -> list[Node]:
    """The nodes, with a hint of GPUs on those that wait for their fences.

    Fences are set only in GPU pools, and until then nothing looks for a node's GPUs.
    """
    placements = [each.placement for each in daemonsets if each.component is Helper.OPERATOR_FENCES]
    return [
        replace(node, gpu_evidence=GpuEvidence.HINTED)
        if not node.gpu_evidence and any(selects(each, node.labels, node.name) for each in placements)
        else node
        for node in nodes
    ]


def _has_gpus(pool: PoolView, nodes: Sequence[Node], plugins: Sequence[DaemonSet], on_the_bus: set[str]) -> bool:
    if pool.has_gpus is not None:
        return pool.has_gpus
    marked = gpu_evidence(pool.labels, pool.taints) >= GpuEvidence.TAINTED
    shown = any(node.gpu_evidence >= GpuEvidence.HINTED or node.name in on_the_bus for node in nodes)
    return marked or shown or any(map(_awaits_nfd, nodes)) or any(_names(plugin, pool) for plugin in plugins)


def _awaits_nfd(node: Node) -> bool:
    """Whether a new operator has taken back the GPU label of a node that it is kept off, until NFD has looked."""
    is_denied = all(node.labels.get(key) == "false" for key in (GPU_PRESENT_LABEL, "nvidia.com/gpu.deploy.operands"))
    return is_denied and not any(key.startswith(NFD_PREFIX) for key in node.labels)


def _names(daemonset: DaemonSet, pool: PoolView) -> bool:
    """Whether it asks for this pool by its marker."""
    ways = unmet_requirements(daemonset.placement, {})
    return any(each["key"] == POOL_LABEL and pool.name in (each.get("values") or ()) for way in ways for each in way)


def _members(nodes: Sequence[Node], pools: Sequence[PoolView]) -> dict[str, list[Node]]:
    keys = {key for pool in pools for each in (pool, *pool.other_generations) for key in each.node_selector or ()}
    by_name = {node.name: node for node in nodes}
    by_pool: dict[str | None, list[Node]] = defaultdict(list)
    by_label: dict[tuple[str, str], list[Node]] = defaultdict(list)
    for node in nodes:
        by_pool[pool_name_of(node.labels)].append(node)
        for key in keys & node.labels.keys():
            by_label[key, node.labels[key]].append(node)

    def members(pool: PoolView) -> list[Node]:
        if pool.nodes is not None:
            return [by_name[name] for name in pool.nodes if name in by_name]
        if pool.node_selector is None:
            return by_pool[pool.name]
        fewest = min((by_label[label] for label in pool.node_selector.items()), key=len, default=[])
        return [node for node in fewest if pool.holds(node.name, node.labels)]

    def of_all_generations(pool: PoolView) -> list[Node]:
        # The nodes of an adopted pool lack the marker that its successor's have.
        found = {node.name: node for each in (pool, *pool.other_generations) for node in members(each)}
        return list(found.values())

    return {pool.name: of_all_generations(pool) if pool.other_generations else members(pool) for pool in pools}
