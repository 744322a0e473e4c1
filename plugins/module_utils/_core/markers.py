"""Every key that the collection stores. Users' clusters and accounts hold them, so none changes without a migration."""

from __future__ import annotations

from typing import NamedTuple


class StoredKey(NamedTuple):
    key: str
    place: str
    meaning: str


# The manual's reference lists these.
STORED_KEYS: list[StoredKey] = []


def _stored(key: str, place: str, meaning: str) -> str:
    STORED_KEYS.append(StoredKey(key, place, meaning))
    return key


FIELD_MANAGER = "gpuready"
# The start of the names of the DaemonSets that fence a joining node. The stack and the doctor know them by it.
FENCES_NAME = "gpuready-operator-fences"

POOL_LABEL = _stored(
    "gpuready/pool",
    "Label on nodes",
    "The name of the node's pool in the inventory. A cloud's pool that was adopted does not get it.",
)
CREATED_FOR_TAG = _stored(
    "gpuready-created-for",
    "Tag on cloud resources",
    "The name of the cluster for which the collection created the resource. Teardown deletes only what bears it. On "
    "CCE it is the cluster's id where the name has more than 43 characters.",
)
MANAGED_ANNOTATION = _stored(
    "gpuready/managed",
    "Annotation on nodes, DaemonSets and the GPU Operator's resources",
    "JSON: the labels, taints or tolerations that the collection added. Only these are pruned.",
)
OWNER_LABEL = _stored(
    "gpuready/owned-by",
    "Label on Kubernetes objects",
    "The part of the collection that made the object, which deletes no other: `nvidia_gpu_stack`, "
    "`nvidia_gpu_operator`, `cluster_autoscaler` or `gke-identity`. An object that is only edited does not get it.",
)
HASH_ANNOTATION = _stored(
    "gpuready/applied-hash",
    "Annotation on the collection's objects",
    "A digest of the applied manifest without its tolerations. It shows that a field is no longer wanted, which the "
    "live object cannot.",
)


class CordonPurpose:
    """The values of CORDON_ANNOTATION."""

    POOL_REPLACEMENT = "pool-replacement"
    HOST_MAINTENANCE = "host-maintenance"
    FAILED_GPU_CHECK = "failed-gpu-check"
    IDLE_CHANGE = "idle-change"


CORDON_ANNOTATION = _stored(
    "gpuready/cordoned-for",
    "Annotation on nodes",
    "Why the collection cordoned the node: `pool-replacement`, `host-maintenance`, `failed-gpu-check`, or "
    "`idle-change` while it changes a node that has no jobs. It never lifts someone else's cordon.",
)
HOLD_ANNOTATION = _stored(
    "gpuready/cordon-hold",
    "Annotation on nodes",
    "JSON, beside an `idle-change` cordon: the `run` that holds it, a `beat` that this run counts up while it lives, "
    "and the `daemonsets` whose rollout must end first.",
)
MAINTENANCE_KEY = _stored(
    "gpuready/maintenance",
    "Taint and annotation on nodes",
    "The node is out of service for work on its host. The taint keeps off the DaemonSet pods that use its GPUs. The "
    "annotation is JSON with `version` 1, the `gpus` that must come back, a `holder`, a `purpose` and `since` when. A "
    "playbook adds a `heartbeat` every 5 seconds, and drops its `holder` as it ends. While it works under a person's "
    "drain, that is in `kept_for` and `kept_by`. A record with only `gpus` is an earlier release's. A repair adds its "
    "`reason`, the `step` under way, the `boot_id` that a reboot must change, and the action that it `awaits`.",
)
REPAIRS_ANNOTATION = _stored(
    "gpuready/repairs",
    "Annotation on nodes",
    "JSON: the node's last 10 repairs, each with the time `since` which it was out, the `action` and the `reason`.",
)
REPLACEMENTS_CONFIG_MAP = _stored(
    "gpuready-replacements",
    "Name of a ConfigMap in `kube-system`",
    "By node, as JSON: the machines that a repair is replacing, with the size of their pool. It goes with its last "
    "entry.",
)
GATE_TAINT_KEY = _stored(
    "startup-taint.cluster-autoscaler.kubernetes.io/gpuready",
    "Taint on a cloud's pool and on new nodes",
    "The pool has `gate`, and the node has yet to pass it. Its effect is `NoSchedule`.",
)
GATE_ANNOTATION = _stored(
    "gpuready/gate",
    "Annotation on nodes",
    "JSON: the `state` (`waiting`, `checking`, `failed` or `open`), its `reason`, for a failure the `action` that can "
    "mend it, and the system UUID of the `machine`. A machine that is `open` is not tested again.",
)
GATE_NAME = _stored(
    "gpuready-gate",
    "Start of the names of the gate's objects",
    "A ConfigMap, and a DaemonSet for each pool, whose annotation `gpuready/pool` names that. With `-agent`, their "
    "ServiceAccount, its ClusterRole, the admission policy that narrows it, and the bindings of both.",
)

POOLS_ANNOTATION = _stored(
    "gpuready/pools",
    "Annotation on the plain plugin's and exporter's DaemonSets",
    "JSON: for each pool, a digest of each term of the node affinity that is there for that pool.",
)
OPERANDS_MARK = _stored(
    "gpuready/sets-operands",
    "Label on a cloud's pool",
    "`true`. The pool's label `nvidia.com/gpu.deploy.operands` is the collection's, which may change it.",
)
FENCES_ANNOTATION = _stored(
    "gpuready/operator-fences",
    "Annotation on nodes",
    "The keys of the labels that the collection set to steer the GPU Operator, with commas between them. It removes "
    "no other.",
)
INCOMPLETE_ANNOTATION = _stored(
    "gpuready/incomplete",
    "Annotation on a Helm revision's Secret",
    "Helm deployed the revision, but its ClusterPolicy lost fields, so the next run deploys again.",
)
RELEASE_LEASE = _stored(
    "gpuready-gpu-operator",
    "Name of a Lease in `kube-system`",
    "A run holds it while it changes a stack that has the GPU Operator. One that a killed run left lasts a minute.",
)

LOG_ANNOTATION = _stored(
    "gpuready/log-line", "Annotation on pods in a saved snapshot", "The most telling line of the pod's log."
)
VERIFY_RUN_LABEL = _stored(
    "gpuready/verify-run", "Label on the workload checks' objects", "The id of the run that made them."
)
VERIFY_JOB_LABEL = _stored("gpuready/verify-job", "Label on the workload checks' pods", "The name of the pod's Job.")

EKS_POOL_TAG = _stored(
    "gpuready-pool", "Tag on launch templates and placement groups (EKS)", "The pool for which it was created."
)
EKS_ADDONS_TAG = _stored(
    "gpuready-addons",
    "Tag on clusters (EKS)",
    "The version of Kubernetes to which the CNI, kube-proxy and CoreDNS were brought as add-ons. It is `pending` until "
    "they are installed, and `denied` if the identity lacked a right. A cluster without it keeps what it has.",
)
EKS_RESOURCES_TAG = _stored(
    "gpuready-describes-storage",
    "Tag on Auto Scaling groups (EKS)",
    "The autoscaler's tags for `ephemeral-storage` and `hugepages-2Mi` are the collection's, and not the user's.",
)
GKE_INSTALLER_LABEL = _stored(
    "gpuready/driver-installer",
    "Label on nodes (GKE)",
    "The driver, `default` or `latest`, that the stack's installer is to put on the node. It places that DaemonSet's "
    "pods.",
)
GKE_POOLS_ANNOTATION = _stored(
    "gpuready/gke-pools",
    "Annotation on installers and network objects (GKE)",
    "The pools that use the object, with commas between them. A pool that is not listed so keeps what it had.",
)
GKE_DASHBOARD_LABEL = _stored(
    "gpuready-digest",
    "Label on the monitoring dashboard (GKE)",
    "A digest of its charts, since Google fills in defaults. A user's edits last until the charts change.",
)
CCE_GENERATION_LABEL = _stored(
    "gpuready/generation",
    "Label on nodes (CCE)",
    "How often the pool was replaced. With the pool's label it selects one generation's nodes in all zones.",
)
CCE_ZONES_LABEL = _stored(
    "gpuready/zones",
    "Label on nodes (CCE)",
    "All of the pool's zones, with `_` between them, so that the next run adds one that an interrupted run left out.",
)
CIVO_CREATED_TAG = _stored(
    "gpuready-created",
    "Tag on clusters (Civo)",
    "The collection created the cluster. Teardown deletes it, unless it holds a pool that someone else made.",
)
CIVO_CREATED_FOR_LABEL = _stored(
    "gpuready/created-for",
    "Label on node pools (Civo)",
    "The cluster for which the collection created the pool, as Civo's pools have no tags. Teardown deletes such a "
    "pool.",
)
CIVO_UNMARKED_POOL_TAG = _stored(
    "gpuready-unmarked-",
    "Start of a tag on clusters (Civo)",
    "Followed by the id of the cluster's first pool, whose labels Civo drops. It marks that pool as the collection's "
    "until the labels are written again.",
)
CCE_KEY_ALIAS_PREFIX = _stored(
    "gpuready/", "Start of the alias of disk keys (CCE)", "Followed by the cluster's name, the pool's and a number."
)
