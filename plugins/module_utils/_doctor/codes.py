"""The table of findings. A check can raise only what is here, and the manual's reference is made from it.

A code is its member's name in lower case. Codes are public, so none is renamed or removed.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, Flag, StrEnum, auto

from .._core import xids

# Grace periods: the seconds for which a wait bears an error on one node. With None it waits until its timeout.
NEEDS_A_PERSON = 20.0
MAY_BE_REGISTERING = 60.0  # a kubelet that restarts offers no GPU until the plugin has found it again
MAY_BE_CATCHING_UP = 120.0
MAY_RECOVER = 360.0  # longer than the kubelet's longest back-off
MAY_BE_REBOOTING = 900.0  # a GPU server's firmware alone can take ten minutes
WHILE_A_DRIVER_BUILDS = 1320.0  # the GPU Operator's startup probe allows 21 minutes


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Source(StrEnum):
    """Where the evidence for a finding mainly comes from."""

    CLUSTER = "cluster"  # Kubernetes objects
    LOG = "log"  # a termination message, a pod's log, or the host's facts
    HOST = "host"  # the host's facts alone


class Trait(Flag):
    NONE = 0
    GPUS_USABLE = auto()  # the GPUs that the node does offer can still be used
    OF_THE_CLUSTER = auto()  # no fault of the host explains it, so it is reported beside one
    NORMAL_START = auto()  # it is part of a normal start or rollout
    AWAITS_A_LAYER = auto()  # it is part of a normal start until the container crashes
    ON_PURPOSE = auto()  # nothing is broken, so it fails no wait


@dataclass(frozen=True, eq=False)
class Row:
    source: Source
    severity: Severity
    meaning: str
    _: KW_ONLY
    grace_seconds: float | None = None
    other_grace: Mapping[float | None, str] = field(default_factory=dict)  # each other period, and when it applies
    other_severity: str = ""  # says when it has the other one
    traits: Trait = Trait.NONE


def _listed(numbers: Iterable[int]) -> str:
    *most, last = sorted(numbers)
    return f"{', '.join(map(str, most))} or {last}"


_CLUSTER, _LOG, _HOST = Source.CLUSTER, Source.LOG, Source.HOST
_ERROR, _WARNING = Severity.ERROR, Severity.WARNING
_REBUILDING: Mapping[float | None, str] = {None: "while the pod still tries"}


class Code(Enum):
    NO_GPU_NODES = Row(_CLUSTER, _ERROR, "No node shows a GPU by label or resource.")
    POOL_SHORT_OF_NODES = Row(_CLUSTER, _ERROR, "The pool has too few nodes.")
    NO_WORKING_NODE = Row(_CLUSTER, _ERROR, "Every node of the pool is both out of service and broken.")
    POOL_OUT_OF_SERVICE = Row(
        _CLUSTER,
        _ERROR,
        "Every node of the pool is cordoned, or tainted for a while. A wait only warns of this.",
        traits=Trait.ON_PURPOSE,
    )
    POOL_MISSING = Row(_CLUSTER, _ERROR, "The cloud has no such pool.", grace_seconds=0.0)
    POOL_UNHEALTHY = Row(
        _CLUSTER,
        _WARNING,
        "The cloud reports the pool as failed or degraded.",
        other_severity="It is an error if the pool lacks nodes, or failed and has none.",
    )
    REPLACEMENT_UNFINISHED = Row(_CLUSTER, _WARNING, "The cloud has more than one generation of the pool.")
    WRONG_GPU_MODEL = Row(_CLUSTER, _WARNING, "The node's GPUs are not of the model that its pool states.")
    NODE_NOT_READY = Row(_CLUSTER, _ERROR, "The kubelet is not Ready.")
    NODE_CONDITION = Row(_CLUSTER, _ERROR, "Kubernetes tainted the node, as for disk pressure.")
    NODE_HELD = Row(
        _CLUSTER,
        _ERROR,
        "A startup, maintenance or quarantine taint keeps the stack off.",
        other_severity="It is a warning if the stack runs.",
    )
    MAINTENANCE_INTERRUPTED = Row(
        _CLUSTER,
        _ERROR,
        "A playbook took the node out of service, and ended without returning it.",
        traits=Trait.ON_PURPOSE | Trait.OF_THE_CLUSTER,
    )
    GATE_FAILED = Row(
        _CLUSTER,
        _ERROR,
        "The node failed the checks of its pool's gate, and stays closed.",
        grace_seconds=NEEDS_A_PERSON,
        traits=Trait.GPUS_USABLE,
    )
    GATE_CLOSED = Row(
        _CLUSTER,
        _ERROR,
        "The node has yet to pass its pool's gate.",
        other_grace={MAY_RECOVER: "when no pod of the gate has reported"},
        traits=Trait.GPUS_USABLE | Trait.NORMAL_START,
    )
    POOL_LABELS_MISSING = Row(
        _CLUSTER,
        _ERROR,
        "The pool's labels are not on the node.",
        grace_seconds=MAY_BE_CATCHING_UP,
        traits=Trait.GPUS_USABLE | Trait.OF_THE_CLUSTER,
    )
    POOL_TAINTS_MISSING = Row(
        _CLUSTER,
        _ERROR,
        "The pool's taints are not on the node.",
        grace_seconds=MAY_BE_CATCHING_UP,
        traits=Trait.GPUS_USABLE | Trait.OF_THE_CLUSTER,
    )
    NO_DEVICE_PLUGIN = Row(
        _CLUSTER,
        _ERROR,
        "The cluster has no device plugin.",
        grace_seconds=NEEDS_A_PERSON,
        other_grace={MAY_RECOVER: "with Node Feature Discovery or the GPU Operator"},
        traits=Trait.OF_THE_CLUSTER,
    )
    CLUSTER_POLICY_NOT_READY = Row(
        _CLUSTER,
        _ERROR,
        "There is no plugin, and the ClusterPolicy says why.",
        grace_seconds=WHILE_A_DRIVER_BUILDS,
        other_grace={MAY_RECOVER: "when it failed to reconcile"},
        other_severity="It is a warning if it fails to reconcile while a plugin exists.",
        traits=Trait.OF_THE_CLUSTER,
    )
    OPERATOR_DEPLOYS_NO_PLUGIN = Row(
        _CLUSTER,
        _ERROR,
        "The GPU Operator runs and makes no plugin, as under an old CRD.",
        grace_seconds=MAY_RECOVER,
        traits=Trait.OF_THE_CLUSTER,
    )
    SELECTOR_MISMATCH = Row(
        _CLUSTER,
        _ERROR,
        "No plugin's selector and affinity accept the node.",
        grace_seconds=NEEDS_A_PERSON,
        other_grace={WHILE_A_DRIVER_BUILDS: "when Node Feature Discovery or the GPU Operator may yet set the label"},
        traits=Trait.OF_THE_CLUSTER,
    )
    UNTOLERATED_TAINT = Row(
        _CLUSTER,
        _ERROR,
        "A DaemonSet lacks a toleration.",
        grace_seconds=NEEDS_A_PERSON,
        other_grace={None: "while no node shows a GPU"},
        other_severity="It is a warning while an earlier pod still serves the GPUs.",
        traits=Trait.OF_THE_CLUSTER,
    )
    POD_SECURITY_REFUSED = Row(
        _CLUSTER,
        _ERROR,
        "The namespace's Pod Security level refuses the pod.",
        grace_seconds=NEEDS_A_PERSON,
        other_grace={None: "when the refusal is over two minutes old"},
        traits=Trait.OF_THE_CLUSTER,
    )
    QUOTA_REFUSED = Row(
        _CLUSTER,
        _ERROR,
        "A quota is used up, or critical pods have none.",
        grace_seconds=NEEDS_A_PERSON,
        other_grace={None: "when the refusal is over two minutes old"},
        traits=Trait.OF_THE_CLUSTER,
    )
    RUNTIME_CLASS_MISSING = Row(
        _CLUSTER,
        _ERROR,
        "The pod names a RuntimeClass that does not exist.",
        grace_seconds=NEEDS_A_PERSON,
        other_grace={None: "when the refusal is over two minutes old"},
        traits=Trait.OF_THE_CLUSTER,
    )
    ADMISSION_REFUSED = Row(
        _CLUSTER,
        _ERROR,
        "An admission rule other than Pod Security or a quota refuses the pod.",
        grace_seconds=NEEDS_A_PERSON,
        other_grace={None: "when the refusal is over two minutes old"},
        traits=Trait.OF_THE_CLUSTER,
    )
    POD_MISSING = Row(
        _CLUSTER, _ERROR, "A DaemonSet of the stack has no pod on the node yet.", traits=Trait.NORMAL_START
    )
    POD_UNSCHEDULABLE = Row(_CLUSTER, _ERROR, "The node has no room for a pod of the stack.", grace_seconds=MAY_RECOVER)
    IMAGE_PULL_FAILED = Row(
        _CLUSTER,
        _ERROR,
        "An image of the stack cannot be pulled.",
        grace_seconds=WHILE_A_DRIVER_BUILDS,
        other_grace={NEEDS_A_PERSON: "when the image does not exist", MAY_RECOVER: "when the pull is denied"},
        traits=Trait.OF_THE_CLUSTER,
    )
    RUNTIME_HANDLER_MISSING = Row(
        _CLUSTER,
        _ERROR,
        "The container runtime lacks the `nvidia` handler.",
        grace_seconds=MAY_RECOVER,
        other_grace={WHILE_A_DRIVER_BUILDS: "for a pod of the GPU Operator", None: "when the event is old"},
    )
    POD_CANNOT_START = Row(
        _CLUSTER,
        _ERROR,
        "A pod of the stack cannot start, or waits for something that does not come.",
        grace_seconds=MAY_RECOVER,
        other_grace={
            WHILE_A_DRIVER_BUILDS: "for a pod of the GPU Operator",
            None: "when it waits, or the event is old",
        },
    )
    POD_STARTING = Row(_CLUSTER, _ERROR, "A pod of the stack is not ready yet.", traits=Trait.NORMAL_START)
    DRIVER_CRASHING = Row(
        _CLUSTER,
        _ERROR,
        "The driver's pod crashes.",
        grace_seconds=WHILE_A_DRIVER_BUILDS,
        other_grace={MAY_RECOVER: "when it runs out of memory"},
    )
    TOOLKIT_CRASHING = Row(
        _CLUSTER,
        _ERROR,
        "The toolkit's pod crashes.",
        grace_seconds=WHILE_A_DRIVER_BUILDS,
        other_grace={MAY_RECOVER: "when it runs out of memory"},
    )
    DEVICE_PLUGIN_CRASHING = Row(
        _CLUSTER,
        _ERROR,
        "The plugin's pod crashes.",
        grace_seconds=MAY_RECOVER,
        other_grace={WHILE_A_DRIVER_BUILDS: "for a pod of the GPU Operator"},
    )
    POD_CRASHING = Row(
        _CLUSTER,
        _ERROR,
        "The pod of a component other than the driver, the toolkit or the plugin crashes.",
        other_severity="It is a warning for any pod of the stack that is ready between its crashes.",
        grace_seconds=MAY_RECOVER,
        other_grace={WHILE_A_DRIVER_BUILDS: "for a pod of the GPU Operator", None: "for a controller's pod"},
    )
    DRIVER_NOT_READY = Row(
        _CLUSTER,
        _ERROR,
        "An init container waits for the driver.",
        other_grace={WHILE_A_DRIVER_BUILDS: "when the container crashes"},
        traits=Trait.AWAITS_A_LAYER,
    )
    TOOLKIT_NOT_READY = Row(
        _CLUSTER,
        _ERROR,
        "An init container waits for the toolkit.",
        other_grace={WHILE_A_DRIVER_BUILDS: "when the container crashes"},
        traits=Trait.AWAITS_A_LAYER,
    )
    CUDA_VALIDATION_FAILED = Row(
        _CLUSTER,
        _ERROR,
        "The validator's CUDA test has not passed.",
        other_grace={WHILE_A_DRIVER_BUILDS: "when the container crashes"},
        traits=Trait.AWAITS_A_LAYER,
    )
    PLUGIN_VALIDATION_FAILED = Row(
        _CLUSTER,
        _ERROR,
        "The validator's test pod has no GPU.",
        other_grace={WHILE_A_DRIVER_BUILDS: "when the container crashes"},
        traits=Trait.AWAITS_A_LAYER,
    )
    DRIVER_UPGRADING = Row(
        _CLUSTER, _ERROR, "The GPU Operator cordoned the node to upgrade its driver.", traits=Trait.NORMAL_START
    )
    DRIVER_OUTDATED = Row(
        _CLUSTER,
        _ERROR,
        "The node still runs the driver from before a change.",
        other_severity="It is a warning if the operator is someone else's, or does not upgrade the node by itself.",
        traits=Trait.NORMAL_START | Trait.GPUS_USABLE,
    )
    DRIVER_UPGRADE_FAILED = Row(
        _CLUSTER,
        _ERROR,
        "The GPU Operator's driver upgrade failed.",
        grace_seconds=MAY_BE_CATCHING_UP,
        other_severity="It is a warning if the node is in service.",
    )
    MIG_CONFIG_PENDING = Row(_CLUSTER, _ERROR, "A MIG layout is being applied.", traits=Trait.NORMAL_START)
    MIG_CONFIG_FAILED = Row(_CLUSTER, _ERROR, "A MIG layout could not be applied.", grace_seconds=MAY_BE_CATCHING_UP)
    NO_ALLOCATABLE_GPUS = Row(
        _CLUSTER,
        _ERROR,
        "No GPU is offered, although the stack shows no fault.",
        grace_seconds=MAY_RECOVER,
        other_grace={MAY_BE_CATCHING_UP: "when a plugin's pod runs there"},
    )
    GPUS_UNHEALTHY = Row(
        _CLUSTER,
        _ERROR,
        "The device plugin marks some GPUs as unhealthy, so fewer are allocatable than the node has.",
        grace_seconds=MAY_BE_CATCHING_UP,
        traits=Trait.GPUS_USABLE,
    )
    FEWER_GPUS_THAN_EXPECTED = Row(
        _CLUSTER,
        _ERROR,
        "The node offers fewer GPUs than its pool or its labels state.",
        grace_seconds=MAY_BE_CATCHING_UP,
        traits=Trait.GPUS_USABLE,
    )
    MORE_GPUS_THAN_EXPECTED = Row(
        _CLUSTER,
        _WARNING,
        "The node offers more devices than it has GPUs, and its pool states no sharing.",
        grace_seconds=MAY_RECOVER,
        other_severity="It is an error if MIG was turned off and the GPUs are still partitioned.",
        traits=Trait.GPUS_USABLE,
    )
    SHARING_NOT_APPLIED = Row(
        _CLUSTER,
        _ERROR,
        "The number of allocatable GPUs does not fit the pool's sharing.",
        other_severity="It is a warning if only a label names a config that the plugin does not read.",
        grace_seconds=MAY_RECOVER,
        traits=Trait.GPUS_USABLE,
    )
    DUPLICATE_DEVICE_PLUGIN = Row(
        _CLUSTER,
        _WARNING,
        "Two plugins run on the node.",
        grace_seconds=MAY_RECOVER,
        other_severity="It is an error if no GPU is offered.",
    )
    DEVICE_PLUGIN_UNKNOWN = Row(_CLUSTER, _WARNING, "GPUs are offered, and the cluster has no plugin DaemonSet.")
    DEVICE_PLUGIN_UPDATING = Row(
        _CLUSTER, _WARNING, "The plugin's pod has yet to be replaced.", traits=Trait.NORMAL_START
    )
    GPU_DAEMONSET_ON_CPU_NODES = Row(_CLUSTER, _WARNING, "A GPU DaemonSet runs on nodes that show no GPU.")
    NODE_CORDONED = Row(_CLUSTER, _WARNING, "The node is cordoned. If the collection did that, it says why.")
    NODE_OPTED_OUT = Row(
        _CLUSTER, _WARNING, "A label keeps the GPU Operator's pods off the node, or gives its GPUs to virtual machines."
    )
    GPU_NODES_UNTAINTED = Row(
        _CLUSTER, _WARNING, "Ordinary pods can fill GPU nodes, although the cluster has other nodes for them."
    )
    SHARED_MEMORY_TOO_SMALL = Row(
        _CLUSTER, _WARNING, "A running pod has several GPUs and the default `/dev/shm`. A wait does not check this."
    )
    POOL_TAKEN_FOR_CPU = Row(
        _CLUSTER,
        _WARNING,
        "Nothing shows whether the nodes of a pool without `gpu` have GPUs, so it is judged as a CPU pool.",
    )
    FUTURE_NODES_UNTOLERATED_TAINT = Row(
        _CLUSTER, _WARNING, "A DaemonSet does not tolerate the taints of a pool at zero."
    )
    FUTURE_NODES_NOT_SELECTED = Row(_CLUSTER, _WARNING, "No plugin selects the labels of a pool at zero.")
    FUTURE_NODES_NO_PLUGIN = Row(_CLUSTER, _WARNING, "A GPU pool is at zero, and the cluster has no plugin.")
    GPU_POD_PENDING = Row(
        _CLUSTER,
        _WARNING,
        "A pod that asks for GPUs, in its limits or through a ResourceClaim, has no node. The 20 most common "
        "kinds are explained.",
    )
    GPU_PODS_FAIL_ON_NODE = Row(
        _CLUSTER,
        _ERROR,
        "The node offers GPUs, and pods that use them fail by its fault. A wait does not check this.",
        other_severity="It is a warning if the cause is in doubt, or the node may have recovered.",
    )
    GPU_POD_MISCONFIGURED = Row(
        _CLUSTER, _WARNING, "A GPU pod fails for something in its spec or its image. A wait does not check this."
    )
    POD_OUT_OF_MEMORY = Row(_CLUSTER, _WARNING, "A ready pod of the stack was killed for memory in the last day.")
    NODE_GPU_CONDITION = Row(_CLUSTER, _WARNING, "A health agent has set a condition that faults the node's GPUs.")
    GPU_POOL_AT_ZERO = Row(
        _CLUSTER, _WARNING, "No node shows a GPU, and an autoscaler holds pools at zero that may be the GPU pools."
    )
    AUTOSCALER_SEES_NO_GPUS = Row(
        _CLUSTER, _WARNING, "The autoscaler refuses to grow, as its template of the node lacks GPUs."
    )
    NOT_CHECKED = Row(
        _CLUSTER,
        _WARNING,
        "A kind of object or a log could not be read.",
        grace_seconds=0.0,
        other_severity="It is an error for nodes, and for the slices of a cluster that has only DRA.",
    )

    DRIVER_VERSION_MISMATCH = Row(
        _LOG,
        _ERROR,
        "The loaded module differs from the installed driver.",
        grace_seconds=MAY_RECOVER,
        other_grace=_REBUILDING,
        other_severity="It is a warning while the libraries still fit it.",
    )
    GPU_LOST = Row(
        _LOG, _ERROR, "The driver can no longer reach a GPU.", grace_seconds=MAY_RECOVER, other_grace=_REBUILDING
    )
    FABRIC_MANAGER_MISMATCH = Row(
        _LOG,
        _ERROR,
        "The fabric manager's version differs from the driver's.",
        grace_seconds=MAY_RECOVER,
        other_grace=_REBUILDING,
        other_severity="It is a warning while it still runs.",
    )
    FABRIC_MANAGER_NOT_RUNNING = Row(
        _LOG,
        _ERROR,
        "The board has NVSwitch, and no fabric manager runs.",
        grace_seconds=WHILE_A_DRIVER_BUILDS,
        other_grace=_REBUILDING,
    )
    OPEN_MODULES_REQUIRED = Row(
        _LOG, _ERROR, "The GPU needs the open kernel modules.", grace_seconds=MAY_RECOVER, other_grace=_REBUILDING
    )
    DRIVER_DOES_NOT_SUPPORT_GPU = Row(
        _LOG,
        _ERROR,
        "The GPU is too old for the branch or for the open modules.",
        grace_seconds=MAY_RECOVER,
        other_grace=_REBUILDING,
    )
    MODULE_SIGNATURE_REJECTED = Row(
        _LOG, _ERROR, "The kernel takes only signed modules.", grace_seconds=MAY_RECOVER, other_grace=_REBUILDING
    )
    NOUVEAU_LOADED = Row(
        _LOG, _ERROR, "The nouveau driver holds the GPU.", grace_seconds=MAY_RECOVER, other_grace=_REBUILDING
    )
    KERNEL_MODULE_REFUSED = Row(
        _LOG,
        _ERROR,
        "The module was built and does not load, and the log does not say why.",
        grace_seconds=MAY_RECOVER,
        other_grace=_REBUILDING,
    )
    KERNEL_HEADERS_MISSING = Row(
        _LOG, _ERROR, "The running kernel has no headers.", grace_seconds=MAY_RECOVER, other_grace=_REBUILDING
    )
    NVLINK_WITHOUT_PEER = Row(
        _LOG,
        _ERROR,
        "The driver crashes on a lone H100, with no other known cause.",
        grace_seconds=WHILE_A_DRIVER_BUILDS,
        other_grace={MAY_RECOVER: "when it runs out of memory"},
    )
    PLUGIN_WITHOUT_NVIDIA_RUNTIME = Row(
        _LOG,
        _ERROR,
        "The plugin names no RuntimeClass, on k3s, RKE2 or a host whose default runtime is not NVIDIA's.",
        grace_seconds=MAY_RECOVER,
        other_grace={None: "while no node shows a GPU"},
    )
    DEVICE_ACCESS_LOST = Row(
        _LOG,
        _ERROR,
        "A reload of systemd took the GPUs from a container.",
        grace_seconds=MAY_RECOVER,
        other_grace=_REBUILDING,
    )
    DCGM_COUNTERS_INVALID = Row(
        _LOG, _WARNING, "The exporter cannot parse its counters.", grace_seconds=MAY_RECOVER, other_grace=_REBUILDING
    )

    RUNTIME_CONFIG_BROKEN = Row(
        _HOST,
        _ERROR,
        "The container runtime cannot start with its config.",
        other_severity="It is a warning while the node is still Ready.",
    )
    HOST_HAS_NO_GPU = Row(_HOST, _ERROR, "The host's PCI bus shows no NVIDIA GPU.")
    XID_NEEDS_REBOOT = Row(_HOST, _ERROR, f"The kernel log has an Xid that calls for a reboot: {_listed(xids.REBOOT)}.")
    XID_NEEDS_RESET = Row(
        _HOST, _ERROR, f"The kernel log has an Xid that calls for a reset of the GPU: {_listed(xids.RESET)}."
    )
    XID_NEEDS_INSPECTION = Row(
        _HOST,
        _ERROR,
        f"The kernel log has an Xid that calls for an inspection of the hardware: {_listed(xids.INSPECT)}. Those "
        "from 144 on count only when they are fatal.",
    )
    NVSWITCH_FAULT = Row(_HOST, _ERROR, "The kernel log has a fatal SXid, an error of an NVSwitch or of its links.")
    GPU_WITHOUT_DRIVER = Row(_HOST, _ERROR, "No driver holds a GPU, although NVIDIA's holds others of its model.")
    GPUS_PASSED_THROUGH = Row(_HOST, _ERROR, "Every GPU is bound to vfio-pci.")
    HOST_DRIVER_MISSING = Row(_HOST, _ERROR, "Neither the host nor a DaemonSet has a driver.")
    RUNTIME_HANDLER_DRIFTED = Row(_HOST, _WARNING, "The `nvidia` handler lacks settings that runc has.")
    HOST_DRIVER_NOT_LOADED = Row(_HOST, _ERROR, "The driver is installed and not loaded.")
    HOST_DRIVER_BROKEN = Row(_HOST, _ERROR, "The driver is loaded, and `nvidia-smi` fails.")
    HOST_TOOLKIT_MISSING = Row(
        _HOST,
        _ERROR,
        "Neither the host nor a DaemonSet has the toolkit.",
        other_severity="It is a warning if GPUs are offered.",
    )
    RUNTIME_DROP_IN_IGNORED = Row(
        _HOST, _ERROR, "No import covers NVIDIA's drop-in.", other_severity="It is a warning if GPUs are offered."
    )
    XID_APPLICATION_FAULT = Row(
        _HOST,
        _WARNING,
        "The kernel log has an Xid after which only the application needs a restart, such as 13, 31 or 94.",
    )
    XID_UNKNOWN = Row(_HOST, _WARNING, "The kernel log has an Xid that the doctor does not know.")
    DEVICE_LINKS_MISSING = Row(_HOST, _WARNING, "`/dev/char` lacks NVIDIA's links, under the systemd cgroup driver.")
    MEMLOCK_LIMITED = Row(_HOST, _WARNING, "The host has RDMA NICs, and its runtime limits locked memory.")
    NCCL_MAY_USE_LOOPBACK = Row(
        _HOST, _WARNING, "`NCCL_SOCKET_IFNAME` in `/etc/nccl.conf` excludes interfaces, but not `lo`."
    )
    HOST_NOT_IN_CLUSTER = Row(_HOST, _WARNING, "No Node fits the host.")
    HOST_NOT_CHECKED = Row(
        _HOST, _WARNING, "The host could not be examined.", other_severity="It is an error if it is no node either."
    )

    def __str__(self) -> str:
        return self.name.lower()

    @property
    def row(self) -> Row:
        return self.value

    def has(self, trait: Trait) -> bool:
        return trait in self.row.traits
