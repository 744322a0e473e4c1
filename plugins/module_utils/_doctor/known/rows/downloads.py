"""What the driver's pod downloads before it builds, and the installers of the clouds."""

from __future__ import annotations

from ...codes import Code
from ...findings import once_idle
from ..fixes import (
    MANAGED,
    driver_setting,
    kubectl_fix,
    on_node,
    pool_setting,
    talos,
)
from ..model import Advice, KnownCause, Platform, Rank, Where
from ..sources import (
    DRIVER_MANAGER,
    DRIVER_SCRIPT,
    INSTALLER,
    nvidia_guide,
    thread,
)

_GOT_THE_HEADERS = ("Proceeding with Linux kernel version", "Compiling NVIDIA driver kernel modules")

ROWS = (
    KnownCause(
        "driver_toolkit_unfit",
        Where.DRIVER,
        (
            "broken driver toolkit detected",
            "broken Driver Toolkit image detected",
            "imagetag missing, using entitlement-based fallback",
            "istag/driver-toolkit: ... missing",
        ),
        "OpenShift's Driver Toolkit image is missing or is for another kernel, as when the node's OSTREE_VERSION "
        "label is stale after an upgrade.",
        kubectl_fix(
            "-n openshift get imagestream driver-toolkit",
            "it needs a tag for the node's RHCOS version; restart or upgrade Node Feature Discovery if the "
            "label differs from that",
        ),
        thread("NVIDIA/gpu-operator", 990),
    ),
    KnownCause(
        "repository_key",
        Where.DRIVER,
        ("NO_PUBKEY", "is no longer signed", "EXPKEYSIG", "GPG check FAILED"),
        "The driver's image lacks the current signing key of a package repository.",
        driver_setting("set driver.version to a newer driver, or driver.imagePullPolicy=Always for a rebuilt image"),
        thread("NVIDIA/gpu-operator", 344),
        over_by=_GOT_THE_HEADERS,
    ),
    KnownCause(
        "clock_behind",
        Where.DRIVER,
        ("Release file for ... is not valid yet",),
        "The node's clock is behind, so apt refuses the repositories.",
        on_node("sudo timedatectl set-ntp true", "the driver's pod succeeds once the time is right"),
        thread("NVIDIA/gpu-operator", 457),
        over_by=_GOT_THE_HEADERS,
    ),
    KnownCause(
        "repository_certificate",
        Where.DRIVER,
        ("Certificate verification failed", "SSL certificate problem", "Curl error (60)"),
        "The driver's pod does not trust the certificate of a package repository, or of the proxy before it.",
        driver_setting("put the CA in a ConfigMap, and name that in driver.certConfig.name"),
        nvidia_guide("gpu-operator/install-gpu-operator-air-gapped.rst"),
        over_by=_GOT_THE_HEADERS,
    ),
    KnownCause(
        "repository_name_unresolved",
        Where.DRIVER,
        ("Temporary failure resolving", "Could not resolve host", "Could not resolve '"),
        "The driver's pod cannot resolve the package repositories from which it takes the kernel's headers: the "
        "cluster's DNS fails there, or a proxy is needed.",
        driver_setting(
            "mend DNS for pods on the node; or set the proxy in driver.env (nvidia_gpu_stack_driver_proxy), a "
            "mirror in driver.repoConfig, or driver.usePrecompiled=true"
        ),
        thread("NVIDIA/gpu-operator", 1244),
        over_by=_GOT_THE_HEADERS,
    ),
    KnownCause(
        "no_entitlement",
        Where.DRIVER,
        (
            "RHEL entitlement may be improperly deployed",
            "Failed to download metadata for repo 'rhel-",
            "repository(ies) ... rhel- ... not found",
            "Unknown repo: 'rhel-",
        ),
        "The driver's pod cannot use Red Hat's repositories, which need a subscription.",
        on_node(
            "sudo subscription-manager status",
            "register the node, or name a mirror in the GPU Operator's driver.repoConfig",
        ),
        nvidia_guide("openshift/troubleshooting-gpu-ocp.rst"),
        on={
            Platform.OPENSHIFT: Advice(
                driver_setting(
                    "set operator.use_ocp_driver_toolkit=true, and see that the ImageStream "
                    "openshift/driver-toolkit has the node's RHCOS version"
                ),
                "The driver is built without OpenShift's Driver Toolkit, and that way needs an entitlement.",
            )
        },
    ),
    KnownCause(
        "repository_unreachable",
        Where.DRIVER,
        (
            "Failed to update package cache",
            "failed to reach RHEL package repositories",
            "failed to update the dnf metadata cache",
            "Failed to download metadata for repo",
            "Could not connect to ... :80",
            "Could not connect to ... :443",
            "Cannot initiate the connection to",
            "Failed to fetch ... Connection failed",
            "Proxy Authentication Required",
            "Cannot find a valid baseurl",
        ),
        "The driver's pod cannot reach the package repositories from which it takes the kernel's headers.",
        driver_setting(
            "set the proxy in driver.env (nvidia_gpu_stack_driver_proxy) or a mirror in driver.repoConfig; "
            "driver.usePrecompiled=true needs neither"
        ),
        DRIVER_SCRIPT,
        over_by=_GOT_THE_HEADERS,
    ),
    KnownCause(
        "no_precompiled_modules",
        Where.DRIVER,
        (
            "Unable to locate package linux-objects-nvidia",
            "Unable to locate package linux-modules-nvidia",
            "Unable to locate package linux-signatures-nvidia",
        ),
        "There are no precompiled modules of this driver for the node's kernel.",
        driver_setting("set driver.usePrecompiled=false with a full driver.version, or boot a kernel that has them"),
        thread("siderolabs/talos", 8402),
        on={
            Platform.TALOS: Advice(
                talos(
                    "add NVIDIA's extensions, and give the GPU Operator driver.enabled=false and toolkit.enabled=false"
                ),
                "Talos takes its driver only from a system extension.",
            )
        },
    ),
    KnownCause(
        "driver_package_missing",
        Where.DRIVER,
        (
            "E: Version ... nvidia ... was not found",
            "E: Version ... libnv ... was not found",
            "Unable to locate package nvidia-",
            "Unable to locate package libnvidia-",
            "you have held broken packages",
        ),
        "The driver's image installs a package, such as the fabric manager, that the repository does not have"
        " in this version or by this name.",
        driver_setting("set driver.version to a newer driver, or driver.imagePullPolicy=Always for a rebuilt image"),
        thread("NVIDIA/gpu-driver-container", 451),
    ),
    KnownCause(
        "no_headers",
        Where.DRIVER | Where.HOST,
        (
            "could not resolve linux kernel version",
            "unable to locate package linux-headers",
            "unable to find the kernel source tree",
            "unable to find a match: kernel-",
            "No package kernel-devel",
            "Could not locate Linux kernel version string",
            "Unable to resolve RHEL version from kernel version",
            "Can't find a source to download version ... linux-",
            "Failed to fetch ... linux-headers ... 404",
        ),
        "The running kernel's headers are not to be had, so no driver can be built.",
        on_node(
            "uname -r",
            "boot a kernel whose headers the mirror still has, name an archive in driver.repoConfig, or use a "
            "precompiled driver; a custom kernel needs the driver on the host and driver.enabled=false. If the "
            "mirror has them, use a newer driver image",
        ),
        nvidia_guide("gpu-operator/install-gpu-operator-outdated-kernels.rst"),
        code=Code.KERNEL_HEADERS_MISSING,
        on={
            MANAGED: Advice(
                kubectl_fix(
                    "get node NODE -o wide",
                    "move the pool to a newer node image, whose kernel's headers the mirror still has; or use "
                    "the cloud's own driver, or a precompiled one",
                )
            )
        },
    ),
    KnownCause(
        "gke_installation_off",
        Where.STACK,
        ("GPU driver auto installation is disabled",),
        "The pool has no gpu-driver-version, so GKE installs no driver and its plugin waits for one.",
        pool_setting(
            "set gke.driver: default, which is gpu-driver-version=default in gcloud; or apply Google's "
            "installer daemonset-preloaded.yaml"
        ),
        thread("GoogleCloudPlatform/container-engine-accelerators", 407),
        rank=Rank.WAITING,
    ),
    KnownCause(
        "gke_driver_unfit",
        Where.DRIVER,
        ("failed to verify GPU driver installation", "failed to verify installation"),
        "Google's installer put in a driver that does not work with this GPU, mostly because it is too old for it.",
        pool_setting(
            "set gke.driver: latest, which is gpu-driver-version=latest in gcloud, or upgrade the pool; remove "
            "an installer DaemonSet that pins another version"
        ),
        thread("GoogleCloudPlatform/container-engine-accelerators", 237),
    ),
    KnownCause(
        "gke_driver_download",
        Where.DRIVER,
        (
            "failed to download GPU driver installer",
            "failed to download ... storage.googleapis.com",
            "Could not download ... storage.googleapis.com",
        ),
        "Google's installer cannot download the driver: that version does not exist for this node image, or the "
        "node cannot read Cloud Storage.",
        pool_setting(
            "set gke.driver: default; give the nodes the scope devstorage.read_only, and Private Google Access "
            "if they have no public address"
        ),
        thread("GoogleCloudPlatform/container-engine-accelerators", 177),
    ),
    KnownCause(
        "build_failed",
        Where.DRIVER,
        (
            'An error occurred while performing the step: "Building kernel modules"',
            "nvidia kernel module was not created",
            "make: *** ... modules] Error",
            "no NVIDIA driver generated",
        ),
        "The driver does not compile on this node, mostly because the kernel is newer than the driver's release.",
        driver_setting(
            "set driver.version to a newer driver, such as the latest of its branch; or boot the earlier kernel"
        ),
        INSTALLER,
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "waits_for_ofed",
        Where.DRIVER | Where.VALIDATOR,
        (
            "Waiting for MOFED to be installed",
            "waiting for mellanox ofed",
            "error validating MOFED driver installation",
        ),
        "With driver.rdma.enabled the driver waits for a MOFED driver, and finds none where it looks.",
        driver_setting(
            "set driver.rdma.useHostMofed=true if the host has OFED, or install the Network Operator's, or set "
            "driver.rdma.enabled=false; if the first is set, upgrade driver.manager.version"
        ),
        DRIVER_MANAGER,
        rank=Rank.WAITING,
        versions="k8s-driver-manager 0.9.0 misses the host's OFED",
    ),
    KnownCause(
        "subscription_files_missing",
        Where.DRIVER,
        (
            "hostPath type check failed: /etc/yum.repos.d/redhat.repo",
            "hostPath type check failed: /etc/pki/entitlement",
            "hostPath type check failed: /etc/rhsm",
        ),
        "The driver's pod mounts the files of a Red Hat subscription, and the node has none.",
        on_node(
            "sudo subscription-manager status",
            "register the node; or install the driver on the host and set driver.enabled=false",
        ),
        thread("NVIDIA/gpu-operator", 980),
    ),
    KnownCause(
        "gke_driver_folder_missing",
        Where.STACK,
        ("hostPath type check failed: /home/kubernetes/bin/nvidia",),
        "The folder in which GKE keeps the driver does not exist: no driver was installed, or this is no GPU "
        "node of GKE.",
        pool_setting(
            "set gke.driver: default, which is gpu-driver-version=default in gcloud, or apply Google's installer "
            "daemonset-preloaded.yaml"
        ),
        thread("GoogleCloudPlatform/container-engine-accelerators", 213),
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "gke_driver_folder_in_the_way",
        Where.DRIVER,
        ("/home/kubernetes/bin/nvidia: cannot overwrite directory",),
        "A pod made the driver's folder before Google's installer could put a link there.",
        once_idle("remove the empty /home/kubernetes/bin/nvidia, and apply the newest installer DaemonSet"),
        thread("GoogleCloudPlatform/container-engine-accelerators", 132),
    ),
)
