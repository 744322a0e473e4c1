"""Faults of the node's system or of the cluster that stop any component of the stack."""

from __future__ import annotations

from ...findings import once_idle
from ..fixes import (
    describe_pod,
    kubectl_fix,
    on_node,
    operator_setting,
)
from ..model import Advice, KnownCause, Platform, Rank, Where
from ..sources import (
    DRIVER_SCRIPT,
    OPERATOR_NOTES,
    nvidia_guide,
    thread,
)

ROWS = (
    KnownCause(
        "inotify_limit",
        Where.STACK,
        ("watcher ... too many open files", "inotify ... too many open files", "watcher ... no space left on device"),
        "The node has used up its inotify instances or watches.",
        on_node(
            "sudo sysctl -w fs.inotify.max_user_instances=8192 fs.inotify.max_user_watches=1048576",
            "keep both in /etc/sysctl.d",
        ),
        thread("NVIDIA/gpu-operator", 441),
    ),
    KnownCause(
        "disk_full",
        Where.STACK,
        ("No space left on device",),
        "A file system of the node is full. The driver's pod needs several GiB, also in /run.",
        on_node("df -h / /run /var/lib", "free space, or give the pool a larger disk"),
        DRIVER_SCRIPT,
        rank=Rank.ROOT,
        unless=("watcher", "inotify"),
    ),
    KnownCause(
        "read_only_system",
        Where.STACK,
        (
            "mkdir /usr/local/nvidia: read-only file system",
            "/usr/local/nvidia ... read-only file system",
            "/etc/containerd ... read-only file system",
            "/runtime/config-dir ... read-only file system",
        ),
        "The GPU Operator's toolkit installs into a folder that is read-only on this system.",
        operator_setting(
            "set toolkit.installDir to a writable folder, or toolkit.enabled=false if the system brings its own"
        ),
        nvidia_guide("gpu-operator/google-gke.rst"),
        on={
            Platform.GKE: Advice(
                operator_setting("set toolkit.installDir and hostPaths.driverInstallDir to /home/kubernetes/bin/nvidia")
            ),
            Platform.BOTTLEROCKET | Platform.TALOS: Advice(
                operator_setting("set toolkit.enabled=false and driver.enabled=false, as the system brings both")
            ),
        },
    ),
    KnownCause(
        "root_not_shared",
        Where.STACK,
        ("is not a shared mount", "is not a shared or slave mount"),
        "The pod needs mount propagation, and the node's file system is mounted private, as in WSL or a container.",
        on_node("sudo mount --make-rshared /", "likewise /run, and repeat it at each boot"),
        thread("NVIDIA/gpu-operator", 315),
    ),
    KnownCause(
        "wrong_architecture",
        Where.STACK,
        ("exec format error", "no match for platform in manifest"),
        "The image is for another CPU architecture than the node's, as when a mirror holds only one.",
        describe_pod(
            "use a release that has the node's architecture, and copy images to a mirror with all of their platforms"
        ),
        OPERATOR_NOTES,
        unless=("modprobe",),
    ),
    KnownCause(
        "cpu_too_old",
        Where.STACK,
        ("CPU does not support x86-64-v",),
        "The image needs CPU instructions that the node lacks, as with a virtual machine's generic CPU model.",
        once_idle("give the virtual machine the host's CPU model"),
        thread("Finsys/dockhand", 119),
    ),
    KnownCause(
        "rights_missing",
        Where.STACK,
        ("is forbidden: User ... system:serviceaccount:",),
        "The component's service account lacks a right, as when its image is newer than its chart or two releases "
        "share a ClusterRole.",
        describe_pod("install the chart again at the image's version, so that its roles and bindings fit"),
        thread("NVIDIA/gpu-operator", 546),
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "api_server_unreachable",
        Where.STACK,
        (
            ":443/api ... i/o timeout",
            ":443/api ... connection refused",
            ":443/api ... no route to host",
            ":443/api ... TLS handshake timeout",
            ":443/api ... Forbidden",
            ":443: i/o timeout",
        ),
        "The pod cannot reach the API server: the CNI or kube-proxy fails on the node, or a proxy, a "
        "NetworkPolicy or a service mesh is in the way.",
        describe_pod(
            "mend the node's pod network; add the service network to NO_PROXY, and keep a mesh's sidecar out of "
            "this namespace"
        ),
        nvidia_guide("gpu-operator/install-gpu-operator-service-mesh.rst"),
        rank=Rank.GENERAL,
        over_by=("successfully acquired lease", "feature discovery completed"),
    ),
    KnownCause(
        "host_path_missing",
        Where.STACK,
        ("hostPath type check failed",),
        "The pod mounts a path that this node does not have, as when the distribution keeps the kubelet's or "
        "the runtime's files elsewhere.",
        describe_pod(
            "in the chart's values, set the path that the evidence names to this distribution's, or create it on "
            "the node"
        ),
        thread("NVIDIA/k8s-device-plugin", 1199),
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "hosts_c_library_injected",
        Where.STACK | Where.WORKLOAD,
        ("libc.so.6: undefined symbol ... GLIBC_PRIVATE",),
        "The CDI spec mounts the host's C library, and the loader's cache prefers it to the image's own.",
        describe_pod(
            "set LD_LIBRARY_PATH to the image's own /lib64 first, or upgrade the node's toolkit and write the "
            "spec again"
        ),
        thread("NVIDIA/k8s-device-plugin", 1182),
    ),
    KnownCause(
        "image_built_wrongly",
        Where.STACK,
        ("GLIBC_ ... not found (required by",),
        "A program of this image needs a newer C library than it is run with.",
        describe_pod("use the next release of the image; kubevirt-gpu-device-plugin 1.2.3 needs 1.2.4"),
        thread("NVIDIA/gpu-operator", 627),
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "sandbox_library_crashes",
        Where.STACK,
        ("ERROR: init 250 result=",),
        "The driver's libnvsandboxutils fails at its start and takes the program with it, as when it does not"
        " find the driver's other libraries.",
        describe_pod(
            "upgrade the component and the toolkit, or go back to the earlier driver; on Talos use other releases"
            " of the two NVIDIA extensions"
        ),
        thread("siderolabs/extensions", 940),
        rank=Rank.GENERAL,
        last_lines=3,
    ),
    KnownCause(
        "started_before_driver",
        Where.PLUGIN | Where.EXPORTER | Where.VALIDATOR | Where.MIG,
        ("nvidia driver modules are not yet loaded, invoking",),
        "The container was started while the driver was not loaded, so it got no GPU and never will.",
        describe_pod("once the driver is loaded, delete this pod"),
        thread("NVIDIA/gpu-operator", 2854),
        over_by=("Attempting to validate", "running command chroot", "waiting for nvidia container stack"),
    ),
    KnownCause(
        "image_has_no_shell",
        Where.STACK,
        (
            'exec: "/bin/bash" ... no such file',
            'exec: "/bin/sh" ... no such file',
            'exec: "sh": executable file not found',
            'exec: "bash": executable file not found',
        ),
        "The pod starts a shell, and its image is a distroless one that has none.",
        describe_pod("use the chart of the image's own release, or call the program without a shell"),
        thread("aws/eks-node-monitoring-agent", 82),
    ),
    KnownCause(
        "fips_self_test",
        Where.STACK,
        ("FATAL FIPS SELFTEST FAILURE",),
        "The node runs in FIPS mode, which the OpenSSL in this image does not support.",
        describe_pod("use an image that is made for FIPS, or turn that mode off on the node"),
        nvidia_guide("gpu-operator/install-gpu-operator-gov-ready.rst"),
    ),
    KnownCause(
        "pod_network_fails",
        Where.STACK,
        ("failed to setup network for sandbox", "failed to create pod network sandbox"),
        "The node's CNI gives the pod no network: its own pod fails there, or it has run out of addresses.",
        kubectl_fix(
            "get pods --all-namespaces --field-selector spec.nodeName=NODE",
            "mend the CNI's pod; if that broke when the toolkit rewrote containerd's config, set "
            "RUNTIME_CONFIG_SOURCE=file in toolkit.env",
        ),
        thread("NVIDIA/nvidia-container-toolkit", 1222),
        rank=Rank.GENERAL,
    ),
)
