"""How clouds, autoscalers and NVIDIA's tools mark what they manage. A new cloud adds one record to PLATFORMS.

This is data below the providers because the doctor and the stack read any cluster, with no provider chosen.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .._core.labels import in_domain

INSTANCE_TYPE_LABEL = "node.kubernetes.io/instance-type"
ZONE_LABEL = "topology.kubernetes.io/zone"
GPU_PRODUCT_LABEL = "nvidia.com/gpu.product"
GPU_COUNT_LABEL = "nvidia.com/gpu.count"
GPU_PRESENT_LABEL = "nvidia.com/gpu.present"
NFD_DOMAIN = "feature.node.kubernetes.io"
NFD_PREFIX = f"{NFD_DOMAIN}/"
NFD_GPU_LABELS = tuple(f"{NFD_PREFIX}pci-{device}.present" for device in ("10de", "0300_10de", "0302_10de"))
GKE_DRIVER_LABEL = "cloud.google.com/gke-gpu-driver-version"
KARPENTER_GROUP = "karpenter.sh"
EFA_RESOURCE = "vpc.amazonaws.com/efa"
# No platform sets this one. Guides tell people to, so it may hold anything.
_CUSTOMARY_LABEL = "accelerator"


@dataclass(frozen=True, kw_only=True)
class Platform:
    title: str
    provider: str = ""  # the collection's provider for it, and so the name of its block in a pool
    pool_label: str = ""  # names a node's pool. It finds the nodes of a pool that has no marker
    join_domain: str = ""  # of the labels that a node gets when it joins, with values that a pool does not tell
    label_domains: tuple[str, ...] = ()  # further ones, whose labels are its own to write

    gpu_labels: Mapping[str, str] = field(default_factory=dict)  # a value that starts so means NVIDIA GPUs
    gpu_label_hint: str = ""  # a pattern of further label keys that suggest them
    gpu_instance_types: str = ""  # a pattern, in lower case
    lone_h100_instance_types: str = ""  # a pattern of those with one H100, whose NVLink has no peer
    model_label: str = ""
    model_picks_driver: bool = False  # turning it on can change the driver of a running cluster
    model_picks_mig_profiles: bool = False  # its label tells apart the variants of a model, whose profiles differ
    count_label: str = ""
    sharing_labels: tuple[str, ...] = ()  # present where the platform shares or partitions the GPUs
    mig_label: str = ""  # the one of them that means MIG
    shares_label: str = ""  # holds how many shares each GPU or MIG slice gives
    spot_label: tuple[str, str] | None = None  # on a node that was bought on the spot market

    driver_folder: str = ""  # holds the driver on nodes whose runtime does not bring it into a container

    leaving_taints: tuple[str, ...] = ()  # the node is being removed
    ephemeral_taints: tuple[str, ...] = ()  # other keys that hold pods off for a while
    ephemeral_taint_domains: tuple[str, ...] = ()

    addon_label: tuple[str, str] | None = None  # on the objects whose edits the platform reverts
    addon_field_manager: str = ""  # holds the fields that it reverts
    limits_critical_pods: bool = False  # a critical priority class is admitted only where a quota names it
    autoscaler_advice: str = ""  # what the Cluster Autoscaler needs there to expect GPUs on a new node


NVIDIA = Platform(
    title="GPU Feature Discovery",
    label_domains=("nvidia.com",),
    gpu_labels={GPU_PRESENT_LABEL: "true", GPU_PRODUCT_LABEL: ""},
    model_label=GPU_PRODUCT_LABEL,
    model_picks_driver=True,
    model_picks_mig_profiles=True,
    count_label=GPU_COUNT_LABEL,
)
EKS = Platform(
    title="EKS",
    provider="eks",
    pool_label="eks.amazonaws.com/nodegroup",
    join_domain="eks.amazonaws.com",
    label_domains=("k8s.amazonaws.com", "k8s.aws"),
    gpu_labels={"k8s.amazonaws.com/accelerator": "nvidia"},
    gpu_instance_types=r"(?!g4ad)(p|g|gr)[2-9][a-z0-9-]*\.([0-9]*x?large|metal)",  # g4ad has AMD's GPUs
    model_label="k8s.amazonaws.com/accelerator",
    model_picks_driver=True,
    ephemeral_taint_domains=("aws-node-termination-handler",),
    addon_label=("app.kubernetes.io/managed-by", "eks"),
    addon_field_manager="eks",
    spot_label=("eks.amazonaws.com/capacityType", "SPOT"),
    autoscaler_advice="on AWS also label the pool with k8s.amazonaws.com/accelerator",
)
GKE = Platform(
    title="GKE",
    provider="gke",
    pool_label="cloud.google.com/gke-nodepool",
    join_domain="cloud.google.com",
    label_domains=("gke.io",),
    gpu_labels={"cloud.google.com/gke-accelerator": "nvidia"},
    gpu_instance_types=r"(a2|a3|a4x?)-[a-z]+gpu-.+|g[24]-(standard|custom)-.+",
    model_label="cloud.google.com/gke-accelerator",
    model_picks_driver=True,
    model_picks_mig_profiles=True,
    sharing_labels=("cloud.google.com/gke-gpu-sharing-strategy", "cloud.google.com/gke-gpu-partition-size"),
    mig_label="cloud.google.com/gke-gpu-partition-size",
    driver_folder="/home/kubernetes/bin/nvidia",
    ephemeral_taints=("cloud.google.com/impending-node-termination", "cloud.google.com/maintenance-window-started"),
    limits_critical_pods=True,
    shares_label="cloud.google.com/gke-max-shared-clients-per-gpu",
    spot_label=("cloud.google.com/gke-spot", "true"),
)
CCE = Platform(title="CCE", provider="cce", pool_label="cce.cloud.com/cce-nodepool", join_domain="cce.cloud.com")
CIVO = Platform(
    title="Civo",
    provider="civo",
    pool_label="kubernetes.civo.com/civo-node-pool",
    label_domains=("civo.com",),
    gpu_instance_types=r"g4g\..+|an\.g1\..+",
    lone_h100_instance_types=r"an\.g1\.h100\..*x1",
)
AKS = Platform(
    title="AKS",
    provider="aks",
    pool_label="kubernetes.azure.com/agentpool",
    join_domain="kubernetes.azure.com",
    gpu_labels={"kubernetes.azure.com/accelerator": "nvidia"},
    gpu_instance_types=r"standard_n[cd](?!.*mi[0-9]).+|standard_nv.+_a10_v5",
    addon_label=("kubernetes.azure.com/managedby", "aks"),
    spot_label=("kubernetes.azure.com/scalesetpriority", "spot"),
)

# Where several platforms label one node, the first counts.
PLATFORMS = (
    NVIDIA,
    Platform(
        title="Node Feature Discovery",
        gpu_labels=dict.fromkeys(NFD_GPU_LABELS, "true"),
        # It can be told to put the device's id in the label too.
        gpu_label_hint=r"feature\.node\.kubernetes\.io/pci-(030[02]_)?10de_[0-9a-f_]+\.present",
    ),
    EKS,
    GKE,
    CCE,
    CIVO,
    AKS,
    Platform(
        title="Karpenter",
        label_domains=(KARPENTER_GROUP,),
        gpu_labels={"karpenter.k8s.aws/instance-gpu-manufacturer": "nvidia"},
        model_label="karpenter.k8s.aws/instance-gpu-name",
        count_label="karpenter.k8s.aws/instance-gpu-count",
        leaving_taints=("karpenter.sh/disrupted", "karpenter.sh/disruption"),
        ephemeral_taints=("karpenter.sh/unregistered",),
        spot_label=("karpenter.sh/capacity-type", "spot"),
    ),
    Platform(
        title="EKS Auto Mode",
        gpu_labels={"eks.amazonaws.com/instance-gpu-manufacturer": "nvidia"},
        model_label="eks.amazonaws.com/instance-gpu-name",
        count_label="eks.amazonaws.com/instance-gpu-count",
    ),
    Platform(
        title="the Cluster Autoscaler",
        leaving_taints=("ToBeDeletedByClusterAutoscaler",),
        ephemeral_taints=("DeletionCandidateOfClusterAutoscaler",),
        ephemeral_taint_domains=("cluster-autoscaler.kubernetes.io",),  # startup-taint., status-taint., ignore-taint.
    ),
    Platform(
        title="Cluster API",
        ephemeral_taints=("node.cluster.x-k8s.io/uninitialized", "node.cluster.x-k8s.io/outdated-revision"),
    ),
)

CLOUDS = tuple(each.provider for each in PLATFORMS if each.provider)
PROVIDER_BLOCKS = (*CLOUDS, "existing")
POOL_NAME_LABELS = tuple(each.pool_label for each in PLATFORMS if each.pool_label)

_GPU_LABELS = (*(pair for each in PLATFORMS for pair in each.gpu_labels.items()), (_CUSTOMARY_LABEL, "nvidia"))
_MODEL_LABELS = tuple(each.model_label for each in PLATFORMS if each.model_label)
_SPOT_LABELS = tuple(each.spot_label for each in PLATFORMS if each.spot_label)
_LABEL_DOMAINS = (
    "kubernetes.io",
    "k8s.io",
    *(domain for each in PLATFORMS for domain in (each.join_domain, *each.label_domains) if domain),
)


def is_platform_key(key: str) -> bool:
    """Whether a label or a taint belongs to Kubernetes, a cloud or NVIDIA's tools, which act on it."""
    return any(in_domain(key, domain) for domain in _LABEL_DOMAINS)


def has_gpu_label(labels: Mapping[str, str]) -> bool:
    """Whether a label says that the node has NVIDIA GPUs."""
    return any(key in labels and labels[key].startswith(start) for key, start in _GPU_LABELS)


def is_spot(labels: Mapping[str, str]) -> bool:
    return any(labels.get(key) == value for key, value in _SPOT_LABELS)


def gpu_model_of(labels: Mapping[str, str]) -> str | None:
    """The node's GPU model for a report, as the most exact of its labels spells it."""
    return platforms_gpu_model(labels) or labels.get(_CUSTOMARY_LABEL)


def platforms_gpu_model(labels: Mapping[str, str]) -> str | None:
    """The node's GPU model, by the labels that a cloud or NVIDIA's tools set."""
    return next((labels[key] for key in _MODEL_LABELS if key in labels), None)


def models_for_driver(labels: Mapping[str, str]) -> list[str]:
    """The spellings of the node's GPU model by which a driver is chosen."""
    return [labels[each.model_label] for each in PLATFORMS if each.model_picks_driver and each.model_label in labels]


def models_for_mig(labels: Mapping[str, str]) -> list[str]:
    """The spellings of the node's GPU model by which its MIG instances are reckoned, the most exact first."""
    keys = (each.model_label for each in PLATFORMS if each.model_picks_mig_profiles)
    return [labels[key] for key in keys if key in labels]


def driver_folder(labels: Mapping[str, str], provider: str | None = None) -> str:
    """The folder that a pod must mount to get the driver without asking for a GPU, if there is one."""
    own = (each for each in PLATFORMS if each.pool_label in labels or each.provider == provider)
    return next((each.driver_folder for each in own if each.driver_folder), "")


def limits_critical_pods(labels: Mapping[str, str]) -> bool:
    """Whether the node is of a cloud that admits a critical priority class only where a quota names it."""
    return any(each.limits_critical_pods and each.pool_label in labels for each in PLATFORMS)
