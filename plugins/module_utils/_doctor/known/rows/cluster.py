"""What keeps the stack's pods or a GPU node from coming at all: images, controllers, autoscalers and the kubelet."""

from __future__ import annotations

from ...findings import once_idle
from ..fixes import (
    describe_pod,
    kubectl_fix,
    on_node,
)
from ..model import Advice, KnownCause, Platform, Rank, Where
from ..sources import (
    EKS_AGENT,
    nvidia_guide,
    thread,
)

ROWS = (
    KnownCause(
        "pull_rate_limited",
        Where.STACK,
        ("toomanyrequests", "429 Too Many Requests"),
        "The registry limits the rate of pulls from this address.",
        describe_pod(
            "pull with a login (nvidia_gpu_stack_pull_secrets, or each component's imagePullSecrets), or from a "
            "mirror (nvidia_gpu_stack_mirror)"
        ),
        thread("NVIDIA/gpu-operator", 1563),
    ),
    KnownCause(
        "pull_denied",
        Where.STACK,
        (
            "failed to authorize",
            "pull access denied",
            "no basic auth credentials",
            "unauthorized: authentication required",
            "unable to retrieve auth token",
            "unexpected status from ... 401 Unauthorized",
            "unexpected status from ... 403 Forbidden",
        ),
        "The registry refuses the pull: the pull secret is missing, expired or for other images, the image's name "
        "is wrong, or the registry blocks this address.",
        describe_pod(
            "mend or drop the pull secret in this namespace (nvidia_gpu_stack_pull_secrets), as public images "
            "need none; or use a mirror (nvidia_gpu_stack_mirror)"
        ),
        thread("NVIDIA/gpu-operator", 2295),
    ),
    KnownCause(
        "registry_untrusted",
        Where.STACK,
        (
            "failed to do request ... x509:",
            "pinging container registry ... x509:",
            "server gave HTTP response to HTTPS client",
        ),
        "The node's container runtime does not trust the registry, or the proxy before it.",
        on_node(
            "ls /etc/containerd/certs.d /etc/containers/certs.d",
            "add the CA there or to the system's store, or mark a plain HTTP registry as such in hosts.toml",
        ),
        nvidia_guide("gpu-operator/install-gpu-operator-air-gapped.rst"),
    ),
    KnownCause(
        "registry_unreachable",
        Where.STACK,
        (
            "failed to do request ... dial tcp",
            "failed to do request ... timeout",
            "failed to do request ... connection reset",
            "pinging container registry",
            "pinging docker registry",
        ),
        "The node cannot reach the registry.",
        describe_pod(
            "give the node a route and DNS, or the container runtime's unit HTTPS_PROXY; or use a mirror "
            "(nvidia_gpu_stack_mirror)"
        ),
        thread("NVIDIA/gpu-operator", 199),
    ),
    KnownCause(
        "config_map_missing",
        Where.STACK,
        (
            "MountVolume.SetUp failed ... configmap ... not found",
            "MountVolume.SetUp failed ... secret ... not found",
            "configmap references non-existent config key",
        ),
        "The pod mounts a ConfigMap or a Secret that its namespace lacks, such as the plugin's config for sharing.",
        kubectl_fix(
            "-n NAMESPACE get configmaps,secrets",
            "create the one that the evidence names in this namespace, or correct its name in the chart's values",
        ),
        nvidia_guide("gpu-operator/gpu-sharing.rst"),
    ),
    KnownCause(
        "operator_crd_missing",
        Where.STACK,
        (
            "no matches for kind ... nvidia.com/v1",
            "nvidia.com/v1alpha1: the server could not find",
            "failed to wait for nvidia-driver-controller caches to sync",
        ),
        "The GPU Operator lacks one of its CRDs, as Helm does not upgrade them.",
        kubectl_fix(
            "get crd clusterpolicies.nvidia.com nvidiadrivers.nvidia.com",
            "apply the CRDs of the chart's version, or upgrade with operator.upgradeCRD=true",
        ),
        thread("NVIDIA/gpu-operator", 602),
    ),
    KnownCause(
        "lease_lost",
        Where.STACK,
        ("leader election lost",),
        "The controller could not renew its lease in time, as the API server or etcd is slow, or its own CPU "
        "limit is too low.",
        describe_pod(
            "raise its CPU limit and the GPU Operator's --leader-lease-renew-deadline, and look at etcd's latency"
        ),
        thread("NVIDIA/gpu-operator", 772),
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "cloud_quota",
        Where.CLUSTER,
        (
            "GCE quota exceeded",
            "VcpuLimitExceeded",
            "MaxSpotInstanceCountExceeded",
            "exceeding approved ... quota",
            "QUOTA_EXCEEDED",
            "QuotaExceeded",
        ),
        "The cloud account's quota allows no further GPU node.",
        describe_pod(
            "raise the region's quota for this GPU or instance family; Spot has its own, and Google Cloud also "
            "one for all regions"
        ),
        thread("huggingface/Google-Cloud-Containers", 126),
    ),
    KnownCause(
        "cloud_capacity",
        Where.CLUSTER,
        (
            "GCE out of resources",
            "InsufficientInstanceCapacity",
            "ZONE_RESOURCE_POOL_EXHAUSTED",
            "AllocationFailed",
            "UnfulfillableCapacity",
            "SkuNotAvailable",
            "had a required offering",
        ),
        "The cloud has no such GPU machine free in the allowed zones.",
        describe_pod("allow more zones, instance types or capacity types for the pool, or reserve capacity"),
        thread("aws/karpenter-provider-aws", 5527),
    ),
    KnownCause(
        "node_pool_limit",
        Where.CLUSTER,
        ("exceed limits for nodepool", "exceed limits for provisioner"),
        "Another GPU node would exceed the limits of Karpenter's NodePool.",
        kubectl_fix("get nodepools -o wide", "raise spec.limits, for CPU and memory too"),
        thread("aws/karpenter-provider-aws", 8068),
        rank=Rank.ROOT,
    ),
    KnownCause(
        "node_group_full",
        Where.CLUSTER,
        ("max node group size reached",),
        "A node group that would fit has reached its largest size.",
        describe_pod("raise the GPU pool's max, or wait for its jobs"),
        thread("cortexlabs/cortex", 1685),
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "autoscaler_backs_off",
        Where.CLUSTER,
        ("in backoff after failed scale-up",),
        "The autoscaler failed to add a GPU node and waits before it tries again, mostly for want of quota or "
        "capacity.",
        kubectl_fix(
            "-n kube-system describe configmap cluster-autoscaler-status",
            "shows the cloud's error; raise the quota, or allow more zones or machine types",
        ),
        thread("cortexlabs/cortex", 1685),
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "node_pool_lacks_label",
        Where.CLUSTER,
        ("does not have known values",),
        "The pod selects a label that no NodePool of Karpenter sets. A label that is added after a node has "
        "joined does not count.",
        kubectl_fix(
            "get nodepools -o yaml",
            "put it in the GPU NodePool's template, or select Karpenter's own label instance-gpu-name instead",
        ),
        thread("aws/karpenter-provider-aws", 5975),
    ),
    KnownCause(
        "no_instance_type_fits",
        Where.CLUSTER,
        ("no instance type satisfied resources", "no instance type has enough resources"),
        "No instance type that Karpenter's NodePools allow has what the pod asks for. Karpenter does not count "
        "shares or MIG slices.",
        kubectl_fix(
            "get nodepools -o yaml",
            "allow a GPU instance family that has the pod's GPUs, CPU and memory, beside the DaemonSets' share",
        ),
        thread("aws/karpenter-provider-aws", 5975),
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "runtime_down",
        Where.CLUSTER,
        ("container runtime is down", "higher than root config version"),
        "The container runtime is down. If that began with the toolkit's pod, the runtime refuses the config that "
        "the toolkit wrote, as containerd 2 does a drop-in of a higher version.",
        on_node(
            "sudo containerd config dump",
            "if it names 99-nvidia.toml, set RUNTIME_CONFIG_SOURCE=file in the GPU Operator's toolkit.env, "
            "remove that file and start containerd",
        ),
        thread("NVIDIA/aicr", 1688),
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "network_config_lost",
        Where.CLUSTER,
        ("cni plugin not initialized",),
        "The node has no pod network. If it had one before NVIDIA's runtime was set up, containerd's config has "
        "lost the CNI's paths.",
        on_node(
            "ls /etc/cni/net.d",
            "on a new node, mend the CNI's pod; otherwise restore containerd's config, and set "
            "RUNTIME_CONFIG_SOURCE=file in the GPU Operator's toolkit.env",
        ),
        thread("NVIDIA/gpu-operator", 473),
        rank=Rank.GENERAL,
        on={
            Platform.K3S | Platform.RKE2: Advice(
                on_node(
                    "sh -c 'sudo find /var/lib/rancher -name \"config*.toml.tmpl\"'",
                    "remove a template that was made for NVIDIA and restart the service, which finds the "
                    "runtime itself; CONTAINERD_CONFIG must not name a template",
                )
            )
        },
    ),
    KnownCause(
        "gpus_missing",
        Where.CLUSTER,
        ("NvidiaDeviceCountMismatch",),
        "The node shows fewer GPUs than its machine has.",
        once_idle("replace it, as a GPU has failed or fallen off the bus"),
        EKS_AGENT,
    ),
    KnownCause(
        "fabric_untrained",
        Where.CLUSTER,
        ("NvidiaFabricError",),
        "A GPU failed to join the NVSwitch fabric, which a reboot does not mend.",
        once_idle("replace it"),
        EKS_AGENT,
    ),
    KnownCause(
        "operator_lacks_labels",
        Where.STACK,
        ("Could not find kernel full version", "unable to retrieve OS ... from label"),
        "The GPU Operator needs the labels of Node Feature Discovery, and the GPU nodes have none.",
        kubectl_fix(
            "get nodes --label-columns feature.node.kubernetes.io/kernel-version.full",
            "install Node Feature Discovery, and on OpenShift create its NodeFeatureDiscovery object",
        ),
        thread("NVIDIA/gpu-operator", 149),
    ),
)
