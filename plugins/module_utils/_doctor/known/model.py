"""What a row of the table of known causes holds, and what is known about the text that is looked up in it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, Flag, IntEnum, auto

from ..._kube.components import Component
from ..._model.platforms import AKS, EKS, GKE
from ..codes import Code
from ..findings import Fix

GAP = " ... "  # in a sign, any text on the same line


class Where(Flag):
    """Whose words a sign is."""

    DRIVER = auto()
    TOOLKIT = auto()
    VALIDATOR = auto()
    PLUGIN = auto()  # also GPU Feature Discovery and the MPS daemon, which share its code
    MIG = auto()
    DRA = auto()
    EXPORTER = auto()
    DISCOVERY = auto()
    OPERATOR = auto()
    WORKLOAD = auto()
    OUT_OF_MEMORY = auto()  # a workload that was killed at its memory limit
    START = auto()  # an event or the status of any pod
    CLUSTER = auto()  # a node's condition, or an autoscaler's event
    HOST = auto()  # nvidia-smi and the kernel log
    STACK = DRIVER | TOOLKIT | VALIDATOR | PLUGIN | MIG | DRA | EXPORTER | DISCOVERY | OPERATOR
    KUBELET = START | CLUSTER
    ANYWHERE = STACK | WORKLOAD | KUBELET | HOST


class Platform(Flag):
    NONE = 0
    BOTTLEROCKET = auto()
    TALOS = auto()
    OPENSHIFT = auto()
    K3S = auto()
    RKE2 = auto()
    K0S = auto()
    MICROK8S = auto()
    KIND = auto()
    WSL = auto()
    JETSON = auto()
    EKS = auto()
    GKE = auto()
    AKS = auto()


class Fault(Enum):
    NODE = "node"  # of its hardware, its system or the GPU stack on it
    POD = "pod"  # of a workload's spec or image, so it would fail on a sound node too


class Rank(IntEnum):
    """Which row wins when a log has the signs of several."""

    ROOT = auto()
    USUAL = auto()
    GENERAL = auto()  # many faults end in these words, and the row names the most frequent
    WAITING = auto()  # a healthy start prints it too, so it is a fault only when it lasts
    KIND = auto()  # it names only a kind of error, and is tried on the telling line of what has failed


@dataclass(frozen=True)
class Advice:
    fix: Fix
    cause: str = ""  # empty: the row's own


@dataclass(frozen=True, eq=False)
class KnownCause:
    name: str
    where: Where
    signs: tuple[str, ...]  # any one of them, within a line and in any case
    cause: str
    fix: Fix
    source: str
    _: KW_ONLY
    code: Code | None = None  # None: the finding keeps the code of what fails, such as toolkit_crashing
    fault: Fault = Fault.NODE
    rank: Rank = Rank.USUAL
    unless: tuple[str, ...] = ()  # a line with one of these is no sign
    on: Mapping[Platform, Advice] = field(default_factory=dict)  # the first that fits replaces cause and fix
    versions: str = ""
    while_running: bool = False  # it is a fault even in the log of a container that is ready
    over_by: tuple[str, ...] = ()  # a later line with one of these shows that the program got past it
    last_lines: int = 0  # if set, a sign counts only this near the log's end


_OF_COMPONENT = {
    Component.NODE_FEATURE_DISCOVERY: Where.DISCOVERY,
    Component.DRIVER: Where.DRIVER,
    Component.TOOLKIT: Where.TOOLKIT,
    Component.VALIDATOR: Where.VALIDATOR,
    Component.STATUS_EXPORTER: Where.VALIDATOR,
    Component.DEVICE_PLUGIN: Where.PLUGIN,
    Component.MPS_DAEMON: Where.PLUGIN,
    Component.GPU_FEATURE_DISCOVERY: Where.PLUGIN,
    Component.MIG_MANAGER: Where.MIG,
    Component.DCGM: Where.EXPORTER,
    Component.DCGM_EXPORTER: Where.EXPORTER,
    Component.DRA_DRIVER: Where.DRA,
}
# The pods of one component run another's program in an init container.
_OF_CONTAINER = {"validation": Where.VALIDATOR, "driver-manager": Where.DRIVER, "installer": Where.DRIVER}


@dataclass(frozen=True)
class Setting:
    """Where a text comes from. By default nothing is known, and every row applies."""

    where: Where = Where.ANYWHERE
    platform: Platform = Platform.NONE
    is_ready: bool = False  # the container runs and is ready, so most complaints in its log are over
    has_failed: bool = False  # it crashed or could not be started, so an unknown error in its log is no noise

    @classmethod
    def of_stack(
        cls, component: object, container: str = "", platform: Platform = Platform.NONE, *, is_ready: bool = False
    ) -> Setting:
        where = _OF_COMPONENT.get(component, Where.STACK) if isinstance(component, Component) else Where.STACK
        for word, program in _OF_CONTAINER.items():
            if word in container:
                where |= program
        return cls(where | Where.START, platform, is_ready)

    @classmethod
    def of_workload(cls, platform: Platform = Platform.NONE, *, is_ready: bool = False) -> Setting:
        return cls(Where.WORKLOAD | Where.START, platform, is_ready)


def platform_of(labels: Mapping[str, str], kubelet: str = "", os_image: str = "", kernel: str = "") -> Platform:
    """What a Node shows of its distribution and its system. It can be several, as Bottlerocket on EKS."""
    shown = {
        Platform.BOTTLEROCKET: "Bottlerocket" in os_image,
        Platform.TALOS: "Talos" in os_image,
        Platform.OPENSHIFT: "node.openshift.io/os_id" in labels or "Red Hat Enterprise Linux CoreOS" in os_image,
        Platform.K3S: "+k3s" in kubelet,
        Platform.RKE2: "+rke2" in kubelet,
        Platform.K0S: "+k0s" in kubelet,
        Platform.MICROK8S: "microk8s.io/cluster" in labels,
        Platform.KIND: "minikube.k8s.io/name" in labels or labels.get("kubernetes.io/hostname", "").startswith("kind-"),
        Platform.WSL: "WSL2" in kernel,
        Platform.JETSON: "tegra" in kernel,
        Platform.EKS: "-eks-" in kubelet or EKS.pool_label in labels,
        Platform.GKE: "-gke." in kubelet or GKE.pool_label in labels,
        Platform.AKS: any(key.startswith(f"{AKS.join_domain}/") for key in labels),
    }
    return Platform(sum(platform.value for platform, is_shown in shown.items() if is_shown))
