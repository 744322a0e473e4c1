"""The driver's build and its kernel modules. A healthy build also speaks of nouveau, headers and signatures."""

from __future__ import annotations

from ...codes import Code
from ...findings import Fix, once_idle
from ..fixes import (
    describe_pod,
    driver_setting,
    kubectl_fix,
    on_node,
    operator_upgrade,
    pool_setting,
    talos,
)
from ..model import Advice, KnownCause, Platform, Rank, Where
from ..sources import (
    DRIVER_MANAGER,
    DRIVER_SCRIPT,
    INSTALLER,
    OPERATOR_GUIDE,
    OPERATOR_NOTES,
    source_file,
    thread,
)

ROWS = (
    KnownCause(
        "open_modules_required",
        Where.DRIVER | Where.HOST | Where.PLUGIN,
        ("requires use of the NVIDIA open kernel modules",),
        "This GPU needs the open kernel modules.",
        on_node(
            "cat /proc/driver/nvidia/version",
            "install the open modules (nvidia_gpu_stack_driver_flavour: open), or give the GPU Operator "
            "driver.kernelModuleType=open",
        ),
        thread("cozystack/cozystack", 3563),
        code=Code.OPEN_MODULES_REQUIRED,
        rank=Rank.ROOT,
        on={Platform.TALOS: Advice(talos("use the extension nvidia-open-gpu-kernel-modules"))},
    ),
    KnownCause(
        "vgpu_needs_guest_driver",
        Where.DRIVER | Where.HOST,
        ("NVRM: The NVIDIA vGPU", "cannot find match for compatible vgpu driver"),
        "The GPU is a vGPU, which works only with a guest (GRID) driver of a branch that fits the hypervisor's.",
        driver_setting("set driver.repository and driver.version to an image of the matching guest driver"),
        DRIVER_SCRIPT,
        code=Code.DRIVER_DOES_NOT_SUPPORT_GPU,
        rank=Rank.ROOT,
        on={
            Platform.AKS: Advice(
                pool_setting(
                    "set aks.gpu_driver: install, so that AKS installs its GRID driver, and give the GPU "
                    "Operator driver.enabled=false"
                )
            )
        },
    ),
    KnownCause(
        "gpu_too_old",
        Where.DRIVER | Where.HOST | Where.PLUGIN,
        ("is not supported by open", "not include the required GPU", "supported through the NVIDIA ... Legacy"),
        "The driver's branch or its open kernel modules do not support this GPU.",
        on_node(
            "lspci -nn -d 10de:",
            "Maxwell to Volta need the proprietary modules of branch 580, and Kepler 470: set "
            "nvidia_gpu_stack_driver_flavour and nvidia_gpu_stack_driver_version, or the GPU Operator's "
            "driver.kernelModuleType and driver.version",
        ),
        source_file("NVIDIA/open-gpu-kernel-modules", "src/nvidia/arch/nvalloc/unix/src/osapi.c"),
        code=Code.DRIVER_DOES_NOT_SUPPORT_GPU,
        rank=Rank.ROOT,
    ),
    KnownCause(
        "gpu_unknown_to_driver",
        Where.DRIVER | Where.HOST,
        ("installed in this system is not supported by the",),
        "This release of the driver does not know the GPU: the GPU is newer, or it is a vGPU that needs the guest "
        "driver.",
        driver_setting(
            "set driver.version to a newer driver, or use the GRID driver for a vGPU; for a host's driver, set "
            "nvidia_gpu_stack_driver_version"
        ),
        source_file("NVIDIA/open-gpu-kernel-modules", "src/nvidia/arch/nvalloc/unix/src/osapi.c"),
        code=Code.DRIVER_DOES_NOT_SUPPORT_GPU,
        rank=Rank.ROOT,
    ),
    KnownCause(
        "unsigned_module",
        Where.DRIVER | Where.HOST | Where.PLUGIN | Where.VALIDATOR,
        (
            "key was rejected by service",
            "required key not available",
            "unsigned module is rejected",
            "unsigned module loading is restricted",
            "could not insert 'nvidia': Operation not permitted",
            "nvidia.ko: Operation not permitted",
            "module load error: ... Operation not permitted",
        ),
        "The kernel takes only signed modules, as under Secure Boot.",
        on_node(
            "mokutil --sb-state",
            "turn Secure Boot off, enrol the build's key, or use signed modules: the GPU Operator's "
            "driver.usePrecompiled=true, or nvidia_gpu_stack_driver_source: distribution",
        ),
        thread("NVIDIA/gpu-operator", 1142),
        code=Code.MODULE_SIGNATURE_REJECTED,
        rank=Rank.ROOT,
        on={
            Platform.GKE: Advice(
                pool_setting("set gke.secure_boot: false, or use Container-Optimized OS, whose drivers are signed")
            )
        },
    ),
    KnownCause(
        "nouveau",
        Where.DRIVER | Where.HOST,
        (
            "nouveau kernel driver is currently in use",
            "failed to unload nouveau",
            "already bound to nouveau",
            "Module nouveau is in use",
        ),
        "The nouveau driver holds the GPU.",
        Fix(
            ("sudo", "tee", "/etc/modprobe.d/keep-nouveau-off-gpus.conf"),
            "on the node; then rebuild the initramfs and reboot",
            stdin="blacklist nouveau",
        ),
        OPERATOR_GUIDE,
        code=Code.NOUVEAU_LOADED,
        rank=Rank.ROOT,
    ),
    KnownCause(
        "held_by_vfio",
        Where.DRIVER | Where.HOST,
        ("already bound to vfio-pci", "failed to unbind vfio-pci driver"),
        "The GPU is bound to vfio-pci, for virtual machines, so NVIDIA's driver cannot take it.",
        on_node(
            "grep -r vfio /etc/modprobe.d /proc/cmdline",
            "remove what claims the GPU, and reboot when no VM or job runs",
        ),
        DRIVER_MANAGER,
        rank=Rank.ROOT,
    ),
    KnownCause(
        "held_by_other_driver",
        Where.DRIVER | Where.HOST,
        ("NVIDIA probe routine was not called", "request_mem_region failed for", "is already bound to nova"),
        "Another kernel driver, such as nouveau, nova or a framebuffer, has taken the GPU first.",
        on_node("lspci -nnk -d 10de:", "blacklist the driver that it shows in use, rebuild the initramfs and reboot"),
        source_file("NVIDIA/open-gpu-kernel-modules", "kernel-open/nvidia/nv.c"),
        code=Code.KERNEL_MODULE_REFUSED,
    ),
    KnownCause(
        "firmware_missing",
        Where.DRIVER | Where.HOST,
        ("No firmware image found", "Direct firmware load for nvidia/ ... failed"),
        "The kernel cannot find the driver's GSP firmware, without which the GPU does not start.",
        on_node(
            "cat /sys/module/firmware_class/parameters/path",
            "for the GPU Operator's driver, clear another search path or upgrade the operator; for a host's, "
            "install the firmware package of the same version",
        ),
        OPERATOR_NOTES,
    ),
    KnownCause(
        "adapter_fails",
        Where.DRIVER | Where.HOST,
        ("RmInitAdapter failed", "rm_init_adapter failed"),
        "The driver finds a GPU and cannot start it: the GPU is faulty, or a VM passes it through without enough "
        "MMIO space.",
        once_idle(
            "power it off and on; give a VM UEFI and a larger 64-bit MMIO window; if it stays, have the GPU replaced"
        ),
        thread("microsoft/pai", 4344),
    ),
    KnownCause(
        "compiler_too_old",
        Where.DRIVER,
        (
            "unrecognized command-line option",
            "unrecognized command line option",
            "gcc-12: not found",
            "gcc-13: not found",
            "gcc-14: not found",
            "Compiler version check failed",
            "Failed CC version check",
            "cc_version_check] Error",
        ),
        "The driver does not build, as the kernel was made with a newer compiler than the driver's image has.",
        driver_setting(
            "set driver.version to a newer driver, whose image has that compiler, or "
            "driver.usePrecompiled=true; or boot the distribution's own kernel"
        ),
        thread("NVIDIA/gpu-operator", 564),
        unless=("warning:", "note:"),
    ),
    KnownCause(
        "kernel_too_new",
        Where.DRIVER,
        (
            "GPL-incompatible module",
            "ERROR: modpost:",
            "error: implicit declaration of function",
            "error: too many arguments to function",
            "error: too few arguments to function",
            "error: ... has no member named",
            "error: ... incompatible pointer type",
            "error: conflicting types for",
            "error: assignment of read-only member",
            "fatal error: ... .h: No such file",
            "error: ... undeclared",
        ),
        "This release of the driver does not compile against the node's kernel, which is newer than it.",
        driver_setting(
            "set driver.version to a newer driver, such as the latest of its branch; or boot the earlier kernel"
        ),
        thread("NVIDIA/gpu-operator", 751),
    ),
    KnownCause(
        "build_out_of_memory",
        Where.DRIVER,
        ("Killed signal terminated program cc1", "virtual memory exhausted"),
        "The driver's build ran out of memory.",
        driver_setting("raise the memory limit in driver.resources, or set driver.usePrecompiled=true"),
        thread("NVIDIA/gpu-operator", 504),
    ),
    KnownCause(
        "peermem_refused",
        Where.DRIVER,
        ("could not insert 'nvidia_peermem'", "failed to load nvidia-peermem module"),
        "The module nvidia-peermem does not load: it was built against other RDMA modules than the node runs, and "
        "it needs MLNX_OFED's or DOCA's.",
        driver_setting(
            "set driver.rdma.enabled=false, as the open modules do GPUDirect RDMA through DMA-BUF; or install "
            "OFED first, set driver.rdma.useHostMofed to match, and reboot"
        ),
        thread("NVIDIA/gpu-operator", 2868),
    ),
    KnownCause(
        "storage_module_refused",
        Where.DRIVER,
        ("could not insert 'nvidia_fs'", "could not insert 'gdrdrv'"),
        "The module of GPUDirect Storage or GDRCopy does not load. Storage needs the open kernel modules, and "
        "neither loads under Secure Boot.",
        driver_setting(
            "set driver.kernelModuleType=open, drop a pinned gds.version, or turn off gds.enabled and gdrcopy.enabled"
        ),
        OPERATOR_NOTES,
    ),
    KnownCause(
        "module_for_other_kernel",
        Where.DRIVER | Where.HOST,
        (
            "could not insert 'nvidia ... Exec format error",
            "nvidia ... Invalid module format",
            "nvidia: disagrees about version of symbol",
            "nvidia: version magic",
        ),
        "The module was built for another kernel, or with other headers, than the one that runs.",
        once_idle(
            "reboot it into its newest kernel, so that the driver is built again with matching headers; a driver's "
            "image must be the one for the node's release"
        ),
        INSTALLER,
        code=Code.KERNEL_MODULE_REFUSED,
    ),
    KnownCause(
        "driver_image_for_other_system",
        Where.DRIVER,
        ("GLIBC_ ... not found (required by ... scripts/", "GLIBC_ ... not found (required by ... objtool"),
        "The kernel's build tools need a newer C library than the driver's image has, so that image is for "
        "another release than the node or its kernel.",
        driver_setting(
            "use the driver's image for the node's release, or driver.usePrecompiled=true; or boot the "
            "distribution's own kernel"
        ),
        DRIVER_SCRIPT,
    ),
    KnownCause(
        "module_lacks_symbols",
        Where.DRIVER,
        (
            "could not insert 'nvidia ... Unknown symbol",
            "modprobe: FATAL: Module ipmi_msghandler not found",
            "modprobe: FATAL: Module i2c_core not found",
            "load error: ... Unknown symbol",
        ),
        "The driver needs kernel modules that the node has not loaded, such as i2c_core, ipmi_msghandler, drm or "
        "video.",
        on_node(
            "sudo modprobe -a i2c_core ipmi_msghandler drm video",
            "list them in /etc/modules-load.d; on Ubuntu's cloud kernels, install linux-modules-extra first",
        ),
        DRIVER_SCRIPT,
        code=Code.KERNEL_MODULE_REFUSED,
    ),
    KnownCause(
        "driver_in_use",
        Where.DRIVER,
        (
            "driver is in use",
            "Module nvidia is in use",
            "Module nvidia_uvm is in use",
            "Failed to unload kernel module nvidia",
            "Could not stop NVIDIA ... daemon",
        ),
        "The loaded driver cannot be replaced while GPU pods or programs of the host, such as a display manager "
        "or DCGM, use it.",
        once_idle("stop what sudo lsof /dev/nvidia* still shows, or reboot it; the driver's pod then goes on"),
        DRIVER_MANAGER,
    ),
    KnownCause(
        "eviction_blocked",
        Where.DRIVER,
        (
            "cannot proceed until all GPU pods are drained",
            "Cannot delete all GPU pods",
            "failed to delete all GPU pods",
            "would violate the pod's disruption budget",
            "cannot delete Pods with local storage",
            "still hold GPU resource claims",
            "failed to drain node",
        ),
        "The driver's pod has to evict the node's GPU pods and may not: one has no controller, uses emptyDir, or "
        "has a disruption budget.",
        once_idle(
            "delete the GPU pods that are left; force and deleteEmptyDir in the Helm value "
            "driver.upgradePolicy.gpuPodDeletion let the operator do so"
        ),
        DRIVER_MANAGER,
    ),
    KnownCause(
        "driver_on_host",
        Where.DRIVER,
        (
            "appears to already be loaded in your kernel",
            "appears to be already loaded in your kernel",
            "presence of an alternate driver installation",
            "could not insert 'nvidia': File exists",
        ),
        "The host has loaded a driver of its own, beside which the driver's pod cannot install.",
        driver_setting("set driver.enabled=false to keep the host's driver; or remove its packages and reboot"),
        INSTALLER,
        on={
            Platform.GKE: Advice(
                once_idle("reboot or recreate it, and the installer puts in the new version"),
                "The node has loaded another version of the driver, which the installer cannot replace while it runs.",
            )
        },
    ),
    KnownCause(
        "second_driver_pod",
        Where.DRIVER,
        ("An instance of the NVIDIA driver is already running",),
        "Another driver container holds the node's lock, as when two DaemonSets install a driver.",
        kubectl_fix("get daemonsets --all-namespaces", "keep one that installs the driver on this node"),
        DRIVER_SCRIPT,
    ),
    KnownCause(
        "no_gpu_for_driver",
        Where.DRIVER | Where.HOST,
        (
            "NVRM: No NVIDIA GPU found",
            "NVRM: No NVIDIA graphics adapter found",
            "You do not appear to have an NVIDIA GPU supported",
        ),
        "The driver finds no GPU that it supports on the node's PCI bus.",
        on_node(
            "lspci -nn -d 10de:",
            "with no GPU listed, check the passthrough or remove the node's GPU labels; with one, choose a "
            "driver.version that supports it",
        ),
        source_file("NVIDIA/open-gpu-kernel-modules", "kernel-open/nvidia/nv.c"),
    ),
    KnownCause(
        "module_finds_no_device",
        Where.DRIVER,
        ("could not insert 'nvidia': No such device", "load error: ... No such device"),
        "The module was built and takes no GPU: nouveau or vfio-pci holds it, or this driver does not support it, "
        "as with a vGPU or with open modules before Turing.",
        on_node(
            "lspci -nnk -d 10de:",
            "blacklist another driver that it shows in use, and reboot; otherwise change driver.version or "
            "driver.kernelModuleType to suit the GPU",
        ),
        INSTALLER,
        code=Code.KERNEL_MODULE_REFUSED,
    ),
    KnownCause(
        "module_refused",
        Where.DRIVER | Where.HOST,
        ("unable to load the kernel module", "could not insert 'nvidia"),
        "The module was built, and the kernel refuses it. Check Secure Boot first, then a loaded nouveau.",
        on_node(
            "sh -c 'mokutil --sb-state; lsmod | grep nouveau; sudo dmesg | tail'",
            "turn Secure Boot off or use signed modules, or blacklist nouveau",
        ),
        INSTALLER,
        code=Code.KERNEL_MODULE_REFUSED,
    ),
    KnownCause(
        "bad_module_type",
        Where.DRIVER,
        ("invalid value for the KERNEL_MODULE_TYPE",),
        "The type of kernel module is misspelt.",
        driver_setting("set driver.kernelModuleType to auto, open or proprietary"),
        DRIVER_SCRIPT,
    ),
    KnownCause(
        "no_memory_hotplug",
        Where.DRIVER | Where.START,
        (
            "auto_online_blocks ... no such file",
            "failed to mkdir ... auto_online_blocks",
            "auto_online_blocks is not a file",
        ),
        "The driver's pod mounts a file of memory hotplug, which this kernel was built without.",
        operator_upgrade("the newest release no longer needs the file; or boot a kernel with CONFIG_MEMORY_HOTPLUG"),
        OPERATOR_NOTES,
    ),
    KnownCause(
        "driver_is_the_hosts",
        Where.DRIVER,
        ("driver is already pre-installed on the node",),
        "The host has a driver of its own, so the driver's pod waits for ever.",
        kubectl_fix(
            "label node NODE nvidia.com/gpu.deploy.driver=pre-installed --overwrite",
            "if all nodes have their own, give the GPU Operator driver.enabled=false instead",
        ),
        thread("NVIDIA/gpu-operator", 381),
    ),
    KnownCause(
        "driver_container_restarted",
        Where.DRIVER,
        ("Unable to open ... kernel/dkms.conf",),
        "The driver's container was restarted with the files of its last run, from which this old image "
        "cannot install.",
        describe_pod("delete this pod, so that it starts afresh, and upgrade the GPU Operator"),
        thread("NVIDIA/gpu-operator", 137),
    ),
    KnownCause(
        "driver_root_left_mounted",
        Where.DRIVER,
        (
            "/lib/firmware ... no such file or directory: unknown",
            "mkdir ... /lib/firmware/nvidia ... No such file",
            "cannot create directory ... /lib/firmware/nvidia",
            "failed to unmount stale",
        ),
        "An earlier driver pod has left /run/nvidia/driver mounted, so the new one cannot write its firmware.",
        once_idle(
            "unmount /run/nvidia/driver or reboot, and delete the driver's pod; a newer driver.manager.version "
            "clears it itself"
        ),
        thread("NVIDIA/gpu-operator", 2559),
    ),
    KnownCause(
        "operands_do_not_stop",
        Where.DRIVER | Where.MIG,
        ("Failed to wait for ... to shutdown", "timed out waiting for the condition on pods/"),
        "It waits for another pod of the stack to leave the node, and that pod does not end.",
        kubectl_fix(
            "get pods --all-namespaces --field-selector spec.nodeName=NODE",
            "for one that stays Terminating, mend the container runtime or reboot the node once it is idle; a "
            "plugin or exporter of your own must select the operator's nvidia.com/gpu.deploy labels",
        ),
        DRIVER_MANAGER,
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "module_not_installed",
        Where.DRIVER | Where.VALIDATOR,
        ("FATAL: Module nvidia ... not found in directory",),
        "There is no module of the driver for the running kernel: the kernel was upgraded, or a precompiled "
        "image is for another one.",
        on_node(
            "uname -r",
            "for a host's driver, install this kernel's headers and build the driver again; for the GPU "
            "Operator's, use the image for this kernel or driver.usePrecompiled=false",
        ),
        DRIVER_SCRIPT,
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "persistence_daemon_fails",
        Where.DRIVER,
        ("nvidia-persistenced failed to initialize",),
        "The modules are loaded and the driver cannot open a GPU, mostly as they are the wrong kind for it or"
        " a VM passes it through badly.",
        on_node(
            "sudo journalctl --dmesg --grep=NVRM",
            "Blackwell needs driver.kernelModuleType=open and GPUs before Turing proprietary; give a VM UEFI and "
            "a larger 64-bit MMIO window",
        ),
        DRIVER_SCRIPT,
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "vgpu_driver_without_vgpu",
        Where.DRIVER,
        ("cannot find vgpu devices on host",),
        "The driver's image is a guest driver for vGPUs, and the node has none.",
        driver_setting("use the data centre driver's image for a whole GPU"),
        DRIVER_SCRIPT,
        rank=Rank.GENERAL,
    ),
)
