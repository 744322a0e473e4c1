"""Where the rows' words and cures can be looked up."""

from __future__ import annotations


def thread(repository: str, number: int) -> str:
    return f"https://github.com/{repository}/issues/{number}"


def source_file(repository: str, path: str) -> str:
    return f"https://github.com/{repository}/blob/HEAD/{path}"


def nvidia_guide(path: str) -> str:
    return source_file("NVIDIA/cloud-native-docs", path)


OPERATOR_GUIDE = nvidia_guide("gpu-operator/troubleshooting.rst")
OPERATOR_NOTES = nvidia_guide("gpu-operator/release-notes.rst")
TOOLKIT_GUIDE = nvidia_guide("container-toolkit/troubleshooting.md")
XID = "https://docs.nvidia.com/deploy/xid-errors/analyzing-xid-catalog.html"
CUDA_ERRORS = source_file("NVIDIA/cuda-python", "cuda_core/cuda/core/_utils/runtime_cuda_error_explanations_frozen.py")
DRIVER_SCRIPT = source_file("NVIDIA/gpu-driver-container", "ubuntu22.04/nvidia-driver")
DRIVER_MANAGER = source_file("NVIDIA/k8s-driver-manager", "cmd/driver-manager/main.go")
INSTALLER = source_file("NVIDIA/nvidia-installer", "kernel.c")
HOOK = source_file("NVIDIA/libnvidia-container", "src/cli/configure.c")
VALIDATOR_CODE = source_file("NVIDIA/gpu-operator", "cmd/nvidia-validator/main.go")
PLUGIN_GUIDE = source_file("NVIDIA/k8s-device-plugin", "README.md")
PLUGIN_MAIN = source_file("NVIDIA/k8s-device-plugin", "cmd/nvidia-device-plugin/main.go")
CONFIG_MANAGER = source_file("NVIDIA/k8s-device-plugin", "cmd/config-manager/main.go")
MIG_PARTED = source_file("NVIDIA/mig-parted", "cmd/nvidia-mig-parted")
DRA_CODE = source_file("NVIDIA/k8s-dra-driver-gpu", "cmd")
COUNTERS = source_file("NVIDIA/dcgm-exporter", "internal/pkg/counters/counter_config.go")
NCCL_GUIDE = source_file("NVIDIA/nccl", "docs/userguide/source/troubleshooting/runtime_and_mpi_issues.rst")
NCCL_NETWORK_GUIDE = source_file("NVIDIA/nccl", "docs/userguide/source/troubleshooting/networking_troubleshooting.rst")
VLLM_GUIDE = source_file("vllm-project/vllm", "docs/usage/troubleshooting.md")
EKS_AGENT = source_file("aws/eks-node-monitoring-agent", "pkg/reasons/reasons.yaml")
RKE2_GUIDE = source_file("rancher/rke2-docs", "docs/add-ons/gpu_operators.md")
TALOS_GUIDE = source_file(
    "siderolabs/docs", "public/talos/v1.13/configure-your-talos-cluster/hardware-and-drivers/nvidia-gpu.mdx"
)
OPERATOR_CODE = source_file("NVIDIA/gpu-operator", "controllers")
HEALTH_CHECK = source_file("NVIDIA/k8s-device-plugin", "internal/rm/health.go")
