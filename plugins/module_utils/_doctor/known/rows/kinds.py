"""Kinds of error, for a message that no other row knows. They are tried only on the line that ended a program."""

from __future__ import annotations

from ..fixes import (
    describe_pod,
    on_node,
)
from ..model import KnownCause, Rank, Where
from ..sources import (
    CUDA_ERRORS,
    OPERATOR_GUIDE,
)

ROWS = (
    KnownCause(
        "image_and_chart_differ",
        Where.STACK,
        (
            "flag provided but not defined",
            "unknown flag",
            "could not parse ... for flag",
            "Required flag",
            "executable file not found",
            "command not found",
            "invalid -c <component-name>",
        ),
        "The pod's command, flags or variables do not fit its image, so its chart and its image are of "
        "different releases.",
        describe_pod("drop a pinned image tag or a variable of your own, or use the chart of the image's release"),
        OPERATOR_GUIDE,
        rank=Rank.KIND,
    ),
    KnownCause(
        "settings_malformed",
        Where.STACK,
        ("unmarshal", "error converting YAML", "failed to parse", "error parsing"),
        "It cannot parse a setting or a file: that is malformed, or has a form that this release does not know.",
        describe_pod("correct what the evidence names; if that is none of yours, upgrade the component"),
        OPERATOR_GUIDE,
        rank=Rank.KIND,
    ),
    KnownCause(
        "out_of_threads",
        Where.STACK,
        (
            "failed to create new OS thread",
            "fork: retry",
            "pthread_create failed: Operation not permitted",
            "pthread_create failed: Resource temporarily",
        ),
        "It cannot start a thread: the node's limit of processes is reached, or an old runtime's seccomp "
        "profile refuses clone3.",
        describe_pod("raise the kubelet's podPidsLimit, or upgrade the node's container runtime"),
        OPERATOR_GUIDE,
        rank=Rank.KIND,
    ),
    KnownCause(
        "out_of_files",
        Where.STACK,
        ("too many open files",),
        "It has run out of inotify instances or of file descriptors.",
        on_node(
            "sudo sysctl -w fs.inotify.max_user_instances=8192",
            "keep it in /etc/sysctl.d, and raise LimitNOFILE of the container runtime",
        ),
        OPERATOR_GUIDE,
        rank=Rank.KIND,
    ),
    KnownCause(
        "access_refused",
        Where.STACK,
        ("permission denied", "operation not permitted", "Insufficient Permissions"),
        "It is refused access: it is not privileged, or SELinux or AppArmor confines it.",
        on_node(
            "sudo journalctl --grep=denied --since=-1h",
            "allow what that shows, or give the container privileged: true and runAsUser: 0",
        ),
        OPERATOR_GUIDE,
        rank=Rank.KIND,
    ),
    KnownCause(
        "path_read_only",
        Where.STACK,
        ("read-only file system",),
        "It writes to a path that is read-only, on this system or in its container.",
        describe_pod("move that path in the chart's values, or drop readOnlyRootFilesystem"),
        OPERATOR_GUIDE,
        rank=Rank.KIND,
    ),
    KnownCause(
        "certificate_refused",
        Where.STACK,
        ("x509:",),
        "It does not trust the certificate of what it connects to, as behind a proxy or with a wrong clock.",
        describe_pod("add the service network to NO_PROXY or give it the proxy's CA, and check the node's clock"),
        OPERATOR_GUIDE,
        rank=Rank.KIND,
    ),
    KnownCause(
        "network_fails",
        Where.STACK,
        ("dial tcp", "dial udp", "no such host", "network is unreachable"),
        "It cannot reach a service: the pod network or DNS fails on this node, or a proxy or a NetworkPolicy "
        "is in the way.",
        describe_pod("mend the node's CNI, kube-proxy and DNS, and add the service network to NO_PROXY"),
        OPERATOR_GUIDE,
        rank=Rank.KIND,
    ),
    KnownCause(
        "gpu_lacks_feature",
        Where.STACK,
        ("Not Supported", "ERROR_NOT_SUPPORTED"),
        "It asks the driver for something that this GPU does not offer, as with a vGPU, a consumer GPU or one"
        " newer than its release.",
        describe_pod("upgrade the component, or turn off the feature that the evidence names"),
        OPERATOR_GUIDE,
        rank=Rank.KIND,
    ),
    KnownCause(
        "nvml_fails",
        Where.STACK,
        ("ERROR_UNKNOWN", "nvml ... Unknown Error", "error ... device ... Unknown Error"),
        "The driver fails a call: a GPU is failing, or the container has lost its access to the GPUs.",
        on_node(
            "nvidia-smi",
            "if that works, restart this pod; if not, reboot the node once it is idle, and see the Xid in sudo dmesg",
        ),
        OPERATOR_GUIDE,
        rank=Rank.KIND,
    ),
    KnownCause(
        "library_unfit",
        Where.STACK,
        ("error while loading shared libraries", "undefined symbol", "pthread_create failed: Invalid argument"),
        "A library that it needs is missing or of another version, as when the driver or the toolkit is older"
        " than the component.",
        describe_pod(
            "upgrade the node's driver and toolkit, or use an earlier image of the component; take the host's own "
            "libraries out of its LD_LIBRARY_PATH"
        ),
        OPERATOR_GUIDE,
        rank=Rank.KIND,
    ),
    KnownCause(
        "path_elsewhere",
        Where.STACK,
        ("no such file or directory",),
        "It misses a file, mostly as this system keeps the driver, the kubelet or the runtime at another path"
        " than the pod mounts.",
        describe_pod("find what the evidence names on the node, and set that path in the chart's values"),
        OPERATOR_GUIDE,
        rank=Rank.KIND,
    ),
    KnownCause(
        "program_crashes",
        Where.STACK,
        ("panic: runtime error", "SIGSEGV", "Segmentation fault", "Illegal instruction"),
        "The program crashes by a fault of this release, mostly on a GPU or a driver that is newer than it.",
        describe_pod("upgrade the component, or go back to the release that last worked"),
        OPERATOR_GUIDE,
        rank=Rank.KIND,
    ),
    KnownCause(
        "cuda_does_not_start",
        Where.WORKLOAD,
        (
            "cudaGetDeviceCount",
            "cuInit",
            "CUDA initialization",
            "failed to initialize CUDA",
            "Unable to initialize backend 'cuda'",
            "Failed to allocate device vector",
            "initialize NVML",
            "NVMLError",
        ),
        "CUDA or NVML does not start in the container: the image's CUDA does not fit the driver, or the "
        "node's driver fails.",
        on_node("nvidia-smi", "if that fails, mend the driver; if not, use an image built for the CUDA that it shows"),
        CUDA_ERRORS,
        rank=Rank.KIND,
        unless=("warning",),
    ),
)
