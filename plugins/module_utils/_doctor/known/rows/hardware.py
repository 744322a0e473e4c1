"""Faults of a GPU, its links or the machine, which any program may report."""

from __future__ import annotations

from ...codes import Code
from ...findings import once_idle
from ..fixes import (
    driver_setting,
    faulty_image,
    on_node,
    talos,
)
from ..model import Advice, KnownCause, Platform, Rank, Where
from ..sources import (
    CUDA_ERRORS,
    DRIVER_SCRIPT,
    OPERATOR_GUIDE,
    TOOLKIT_GUIDE,
    XID,
    source_file,
    thread,
)

ROWS = (
    KnownCause(
        "gpu_lost",
        Where.ANYWHERE,
        (
            "GPU is lost",
            "GPU_IS_LOST",
            "fallen off the bus",
            "Unable to determine the device handle for GPU",
            "XidCriticalError: Xid=79",
            "NvidiaXID79Error",
        ),
        "The driver has lost a GPU, as when it falls off the bus.",
        once_idle("reboot it, and replace it if the GPU is lost again"),
        thread("NVIDIA/k8s-device-plugin", 231),
        code=Code.GPU_LOST,
        rank=Rank.ROOT,
        while_running=True,
    ),
    KnownCause(
        "gpu_needs_reset",
        Where.ANYWHERE,
        (
            "GPU requires reset",
            "ERROR_RESET_REQUIRED",
            "Timeout waiting for RPC from GSP",
            "XidCriticalError: Xid=119",
            "XidCriticalError: Xid=120",
            "NvidiaXID119Error",
            "NvidiaXID120Error",
        ),
        "A GPU or its GSP firmware has stopped answering, and works again only after a reset.",
        once_idle(
            "run sudo nvidia-smi --gpu-reset there or reboot it; if it recurs, move to the branch's newest driver"
        ),
        XID,
        rank=Rank.ROOT,
        while_running=True,
    ),
    KnownCause(
        "memory_errors",
        Where.ANYWHERE,
        (
            "uncorrectable ECC error encountered",
            "CUDA_ERROR_ECC_UNCORRECTABLE",
            "cudaErrorECCUncorrectable",
            "XidCriticalError: Xid=48",
            "XidCriticalError: Xid=64",
            "XidCriticalError: Xid=95",
            "XidCriticalError: Xid=140",
            "NvidiaDoubleBitError",
            "NvidiaXID48Error",
            "NvidiaXID95Error",
        ),
        "A GPU's memory has an uncorrectable ECC error.",
        once_idle(
            "reset the GPU or reboot, which remaps the bad rows; replace the GPU if nvidia-smi -q -d "
            "ROW_REMAPPER shows a failure"
        ),
        XID,
        rank=Rank.ROOT,
        while_running=True,
    ),
    KnownCause(
        "nvlink_errors",
        Where.ANYWHERE,
        (
            "uncorrectable NVLink error",
            "CUDA_ERROR_NVLINK_UNCORRECTABLE",
            "cudaErrorNvlinkUncorrectable",
            "XidCriticalError: Xid=74",
            "NvidiaNVLinkError",
            "NvidiaXID74Error",
        ),
        "An NVLink of the node has an uncorrectable error.",
        once_idle("reboot it; if it recurs, send the output of sudo nvidia-bug-report.sh to the hardware's vendor"),
        CUDA_ERRORS,
        rank=Rank.ROOT,
        while_running=True,
    ),
    KnownCause(
        "power_cable",
        Where.ANYWHERE,
        ("necessary power cables", "insufficient external power", "ERROR_INSUFFICIENT_POWER"),
        "A GPU's power cables are missing or loose.",
        once_idle("power it off, and connect every power cable of the GPU"),
        OPERATOR_GUIDE,
        rank=Rank.ROOT,
    ),
    KnownCause(
        "no_address_space",
        Where.DRIVER | Where.HOST,
        ("PCI I/O region assigned to your NVIDIA device is invalid", "NVRM: FATAL: Failed to re-allocate BAR1"),
        "The firmware gave the GPU no PCI address space for its memory.",
        once_idle(
            "turn on Above 4G Decoding in its firmware, or boot with pci=realloc; give a VM UEFI and a larger "
            "64-bit MMIO window"
        ),
        source_file("NVIDIA/open-gpu-kernel-modules", "kernel-open/nvidia/nv-pci.c"),
        rank=Rank.ROOT,
    ),
    KnownCause(
        "inforom_corrupt",
        Where.VALIDATOR | Where.DRIVER | Where.HOST,
        ("infoROM is corrupted",),
        "A GPU's infoROM is corrupt, so nvidia-smi ends with status 14 and the driver never counts as ready.",
        once_idle("power it off and on; if the warning stays, have the GPU replaced"),
        OPERATOR_GUIDE,
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "fabric_manager_mismatch",
        Where.ANYWHERE,
        ("don't match with driver version", "doesn't match with driver version"),
        "The fabric manager runs only with a driver of exactly its own version.",
        on_node(
            "nv-fabricmanager --version",
            "install the driver's version of it, and hold both; if it is the one in the GPU Operator's driver image, "
            "set another driver.version",
        ),
        OPERATOR_GUIDE,
        code=Code.FABRIC_MANAGER_MISMATCH,
        rank=Rank.ROOT,
        while_running=True,
    ),
    KnownCause(
        "version_mismatch",
        Where.ANYWHERE,
        ("driver/library version mismatch", "LIB_RM_VERSION_MISMATCH", "NVRM: API mismatch"),
        "The loaded kernel module differs from the installed driver, so a reboot is needed.",
        once_idle("reboot it, and keep automatic upgrades off NVIDIA's packages"),
        thread("Azure/AKS", 5869),
        code=Code.DRIVER_VERSION_MISMATCH,
        rank=Rank.ROOT,
        while_running=True,
        on=faulty_image(
            "The loaded kernel module differs from the driver's libraries. On a new node, the node image is "
            "faulty and a reboot changes nothing."
        ),
    ),
    KnownCause(
        "infiniband_modules_missing",
        Where.DRIVER,
        ("waiting for the mlx5_core and ib_umad kernel modules",),
        "On B200 and later the fabric manager reaches the NVSwitches through InfiniBand, and the host has not "
        "loaded those modules.",
        on_node(
            "sudo modprobe -a mlx5_ib ib_umad",
            "list both in /etc/modules-load.d; on Ubuntu they come with linux-modules-extra",
        ),
        DRIVER_SCRIPT,
        rank=Rank.WAITING,
        code=Code.FABRIC_MANAGER_NOT_RUNNING,
    ),
    KnownCause(
        "fabric_manager_finds_no_switch",
        Where.DRIVER,
        ("NV_WARN_NOTHING_TO_DO", 'Kernel module "ib_umad" has not been loaded'),
        "The fabric manager found no NVSwitch and ended. B200 and later reach theirs through InfiniBand, whose "
        "modules the host has not loaded; a VM needs its switches passed through.",
        on_node(
            "sudo modprobe -a mlx5_ib ib_umad",
            "list both in /etc/modules-load.d (Ubuntu has them in linux-modules-extra), then restart the driver's pod",
        ),
        thread("NVIDIA/gpu-operator", 2781),
        rank=Rank.ROOT,
        code=Code.FABRIC_MANAGER_NOT_RUNNING,
        while_running=True,
    ),
    KnownCause(
        "fabric_manager_start_broken",
        Where.DRIVER,
        ("Unknown option: ... fabricmanager.cfg",),
        "This image of the driver calls the fabric manager's start script wrongly, so the fabric manager does not run.",
        driver_setting("set driver.version to a newer driver"),
        thread("NVIDIA/gpu-operator", 1595),
        rank=Rank.ROOT,
        code=Code.FABRIC_MANAGER_NOT_RUNNING,
        while_running=True,
    ),
    KnownCause(
        "fabric_manager_down",
        Where.ANYWHERE,
        (
            "system not yet initialized",
            "CUDA_ERROR_SYSTEM_NOT_READY",
            "cudaErrorSystemNotReady",
            "FabricManagerNotRunning",
        ),
        "CUDA cannot start on a board with NVSwitch until the fabric manager runs.",
        on_node(
            "sudo systemctl enable --now nvidia-fabricmanager",
            "install it at the driver's version if it is missing. The GPU Operator's driver pod runs its own "
            "instead: see /var/log/fabricmanager.log there. B200 and later also need nvlsm and the modules "
            "ib_umad and mlx5_ib",
        ),
        OPERATOR_GUIDE,
        code=Code.FABRIC_MANAGER_NOT_RUNNING,
        while_running=True,
        on={Platform.TALOS: Advice(talos("add the extension nvidia-fabricmanager, at the driver's version"))},
    ),
    KnownCause(
        "device_access_lost",
        Where.ANYWHERE,
        (
            "initialize NVML: Unknown Error",
            "NVMLError_Unknown: Unknown Error",
            "initialize NVML: ERROR_UNKNOWN",
            "nvml init failed: Unknown Error",
            "nvml init failed: ERROR_UNKNOWN",
            "GPU access blocked by the operating system",
        ),
        "The container's cgroup denies it the GPUs. A reload of systemd takes them away where /dev/char has no links "
        "to them; with no-cgroups, or under crun 1.18 and later, a container can lack them from its start.",
        on_node(
            "sudo nvidia-ctk system create-dev-char-symlinks --create-all",
            "repeat it at each boot, and restart any pod that has lost its GPUs. CDI or the plugin's "
            "PASS_DEVICE_SPECS=true prevents it, and no-cgroups must be false in the toolkit's config. "
            "With crun, put runc first in that config's runtimes",
        ),
        TOOLKIT_GUIDE,
        code=Code.DEVICE_ACCESS_LOST,
        while_running=True,
        unless=("failed to generate CDI spec",),
    ),
    KnownCause(
        "gpu_does_not_answer",
        Where.STACK | Where.START,
        (
            "detection error: nvml error: unknown error",
            "error getting device handle for index ... Unknown Error",
            "Unable to determine the number of GPUs",
            "failed to get device handle ... Unknown Error",
            "failed to generate CDI spec ... Unknown Error",
        ),
        "One of the node's GPUs does not answer the driver, most often because it has fallen off the bus.",
        once_idle("reboot it, and replace it if that recurs; sudo dmesg shows the GPU's Xid"),
        source_file("leptonai/gpud", "components/accelerator/nvidia/sxid/README.md"),
    ),
    KnownCause(
        "gpu_marked_unhealthy",
        Where.PLUGIN,
        ("XidCriticalError: Xid=", "Marking all devices as unhealthy"),
        "The driver reported an Xid error, so the plugin withholds the GPU until the plugin restarts.",
        once_idle(
            "reset the GPU or reboot; for an Xid that a job causes, restart the plugin's pod and list the "
            "number in its DP_DISABLE_HEALTHCHECKS"
        ),
        OPERATOR_GUIDE,
        while_running=True,
    ),
)
