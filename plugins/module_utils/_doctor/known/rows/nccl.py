"""NCCL's errors in a workload. Most come from the pod's settings or the network, and so blame no node."""

from __future__ import annotations

from ...findings import once_idle
from ..fixes import (
    in_pod,
    on_node,
)
from ..model import Fault, KnownCause, Rank, Where
from ..sources import (
    NCCL_GUIDE,
    NCCL_NETWORK_GUIDE,
    VLLM_GUIDE,
    source_file,
    thread,
)

ROWS = (
    KnownCause(
        "shared_memory_small",
        Where.WORKLOAD,
        (
            "out of shared memory. Please try to raise",
            "unable to write to file </torch_",
            "unable to allocate shared memory(shm)",
            "posix_fallocate failed",
            "Error while creating shared memory segment",
            "failed to extend /dev/shm/nccl",
            "Error while attaching to shared memory segment",
            "insufficient shared memory (shm)",
            "is killed by signal: Bus error",
        ),
        "/dev/shm is too small.",
        in_pod("mount an emptyDir with medium: Memory at /dev/shm"),
        NCCL_GUIDE,
        fault=Fault.POD,
    ),
    KnownCause(
        "locked_memory_limited",
        Where.WORKLOAD,
        (
            "NET/OFI Couldn't enable endpoint ... Cannot allocate memory",
            "ibv_reg_mr ... failed",
            "ibv_create_qp failed",
            "ibv_create_cq failed",
        ),
        "Locked memory is limited, so RDMA cannot register its buffers.",
        in_pod(
            "add the capability IPC_LOCK, or set LimitMEMLOCK=infinity on the container runtime's unit "
            "(nvidia_gpu_stack_unlimited_memlock)"
        ),
        NCCL_NETWORK_GUIDE,
        fault=Fault.POD,
    ),
    KnownCause(
        "ranks_share_a_gpu",
        Where.WORKLOAD,
        ("Duplicate GPU detected", "Multiple Ranks are using the same GPU"),
        "Two ranks run on one GPU, as when they get shares of it or all choose device 0.",
        in_pod("ask for one whole GPU for each rank, and choose the device by the local rank"),
        source_file("NVIDIA/nccl", "src/init.cc"),
        fault=Fault.POD,
    ),
    KnownCause(
        "interface_unknown",
        Where.WORKLOAD,
        ("no socket interface found", "NET/Socket : no interface found", "NET/IB : No IP interface found"),
        "NCCL_SOCKET_IFNAME names no interface that the pod has.",
        in_pod("set NCCL_SOCKET_IFNAME=eth0, or drop it"),
        NCCL_NETWORK_GUIDE,
        fault=Fault.POD,
    ),
    KnownCause(
        "network_plugin_missing",
        Where.WORKLOAD,
        ("Failed to initialize any NET plugin", "NCCL WARN Error: network ... not found"),
        "NCCL_NET names a network whose plugin or devices the pod does not have.",
        in_pod("ask for the fabric's devices and use an image with its plugin, or drop NCCL_NET"),
        source_file("NVIDIA/nccl", "src/plugin/net.cc"),
        fault=Fault.POD,
    ),
    KnownCause(
        "roce_address_wrong",
        Where.WORKLOAD,
        ("ibv_modify_qp failed",),
        "The RDMA NICs cannot address each other, mostly for a wrong GID index on RoCE.",
        in_pod(
            "drop NCCL_IB_GID_INDEX, or set it to the RoCE v2 entry of show_gids; limit NCCL_IB_HCA to the NICs "
            "of the fabric"
        ),
        NCCL_NETWORK_GUIDE,
        fault=Fault.POD,
        unless=("retrying",),
    ),
    KnownCause(
        "rdma_transfer_fails",
        Where.WORKLOAD,
        ("NET/IB ... Got completion",),
        "An RDMA transfer failed: a link or a switch drops packets, or PCI access control stops GPUDirect.",
        on_node(
            "ibstat",
            "every port of the fabric must be Active at full rate, here and on the peer; then test the pair "
            "with ib_write_bw, and turn ACS off",
        ),
        NCCL_NETWORK_GUIDE,
    ),
    KnownCause(
        "multicast_fails",
        Where.WORKLOAD,
        ("Failed to bind NVLink SHARP", "nvls.cc ... Cuda failure"),
        "NVLink SHARP fails, as when the fabric manager restarted without a reset of the GPUs.",
        once_idle(
            "reset its GPUs and restart the fabric manager, or reboot it; until then NCCL_NVLS_ENABLE=0 avoids it"
        ),
        source_file("NVIDIA/nccl", "src/transport/nvls.cc"),
    ),
    KnownCause(
        "imex_missing",
        Where.WORKLOAD,
        ("MNNVL ... is available but not working",),
        "The GPUs have NVLink between nodes, and the pod has no working IMEX channel.",
        in_pod("claim a channel of a ComputeDomain, or set NCCL_MNNVL_ENABLE=0"),
        source_file("NVIDIA/nccl", "src/mnnvl.cc"),
        fault=Fault.POD,
    ),
    KnownCause(
        "peer_access_unsupported",
        Where.WORKLOAD,
        ("peer access is not supported between these two devices",),
        "NCCL tries direct access between GPUs that this machine or driver does not allow.",
        in_pod("set NCCL_CUMEM_HOST_ENABLE=0, or else NCCL_P2P_DISABLE=1; or upgrade the driver"),
        VLLM_GUIDE,
        fault=Fault.POD,
    ),
    KnownCause(
        "peer_unreachable",
        Where.WORKLOAD,
        ("NCCL WARN ... Connect to ... failed", "NCCL WARN ... No route to host"),
        "NCCL cannot connect to a peer: it chose an interface that does not reach it, a mesh or a policy is "
        "in the way, or the peer has ended.",
        in_pod(
            "set NCCL_SOCKET_IFNAME=eth0, keep a mesh's sidecar out (sidecar.istio.io/inject: false), and allow "
            "all ports between the job's pods"
        ),
        thread("NVIDIA/nccl-tests", 248),
        fault=Fault.POD,
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "system_call_fails",
        Where.WORKLOAD,
        ("NCCL error: unhandled system error", "ncclSystemError: System call"),
        "A system call of NCCL failed, mostly for too small a /dev/shm or too little locked memory.",
        in_pod(
            "mount an emptyDir with medium: Memory at /dev/shm, and add the capability IPC_LOCK; "
            "NCCL_DEBUG=WARN names the call"
        ),
        VLLM_GUIDE,
        fault=Fault.POD,
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "efa_library_too_old",
        Where.WORKLOAD,
        ("NET/OFI Unable to register memory ... RC: -22", "unable to set memops for cuda ptr"),
        "The image's Libfabric is too old for its NCCL, and cannot register GPU memory with EFA.",
        in_pod("set FI_EFA_SET_CUDA_SYNC_MEMOPS=0, or build the image with EFA installer 1.29.1 or later"),
        thread("awslabs/awsome-distributed-ai", 203),
        fault=Fault.POD,
    ),
    KnownCause(
        "efa_transfer_fails",
        Where.WORKLOAD,
        ("NET/OFI Request ... completed with error",),
        "A transfer over EFA failed: the peer has died, as for want of memory, or the security group blocks it.",
        in_pod(
            "raise the memory limit if a peer was killed; the nodes need one zone, and a security group that "
            "allows all traffic from and to itself"
        ),
        thread("awslabs/awsome-distributed-ai", 312),
        fault=Fault.POD,
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "cuda_call_fails",
        Where.WORKLOAD,
        (
            "NCCL WARN Cuda failure ... 'invalid argument'",
            "NCCL error: unhandled cuda error",
            "ncclUnhandledCudaError: Call",
        ),
        "A CUDA call of NCCL failed, mostly as its newer memory calls or direct access between GPUs do not "
        "work on this machine, or as it is older than the GPU.",
        in_pod(
            "set NCCL_CUMEM_HOST_ENABLE=0, or else NCCL_P2P_DISABLE=1, and use a recent NCCL; NCCL_DEBUG=WARN "
            "names the call"
        ),
        thread("NVIDIA/nccl", 1838),
        fault=Fault.POD,
        rank=Rank.GENERAL,
    ),
)
