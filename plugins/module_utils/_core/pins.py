"""Every image and version that the stack pins."""

OPERATOR_REPOSITORY = "https://helm.ngc.nvidia.com/nvidia"
OPERATOR_VERSION = "v26.7.0"
# The last branch that runs GPUs from before Turing.
LEGACY_DRIVER_VERSION = "580.178.04"
SUSE_DRIVER_REPOSITORY = "registry.suse.com/third-party/nvidia"

# The pair that the GPU Operator ships.
DEVICE_PLUGIN_IMAGE = "nvcr.io/nvidia/k8s-device-plugin:v0.20.0"
DCGM_EXPORTER_IMAGE = "nvcr.io/nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless"

CUDA_SAMPLE_IMAGE = "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04"
DCGM_IMAGE = "nvcr.io/nvidia/cloud-native/dcgm:4.6.0-1-ubuntu24.04"
NCCL_TESTS_IMAGE = "nvcr.io/nvidia/pytorch:25.06-py3"
# For the fabrics whose libraries that image lacks.
NCCL_TESTS_FABRIC_IMAGES = {
    "efa": "public.ecr.aws/hpc-cloud/nccl-tests:cuda12.8.1-efa1.43.2-ofiv1.16.3-ncclv2.27.7-1-testsv2.16.9"
}
VLLM_IMAGE = "docker.io/vllm/vllm-openai:v0.11.0"

SHELL_IMAGE = "docker.io/library/busybox:1.37.0"
PYTHON_IMAGE = "docker.io/library/python:3.13.7-slim"
PAUSE_IMAGE = "registry.k8s.io/pause:3.10"
KUBECTL_IMAGE = "registry.k8s.io/kubectl:v1.34.1"

_DRIVER_MANAGER_IMAGE = "nvcr.io/nvidia/cloud-native/k8s-driver-manager:v0.12.0"
_OPERATOR_IMAGE = f"nvcr.io/nvidia/gpu-operator:{OPERATOR_VERSION}"

# What the chart of OPERATOR_VERSION pulls, by the section of its values that names the image.
OPERATOR_IMAGES = {
    "operator": _OPERATOR_IMAGE,
    "validator": _OPERATOR_IMAGE,
    "driver": "nvcr.io/nvidia/driver:595.91.07",
    "driver.manager": _DRIVER_MANAGER_IMAGE,
    "toolkit": "nvcr.io/nvidia/k8s/container-toolkit:v1.20.0",
    "devicePlugin": DEVICE_PLUGIN_IMAGE,
    "gfd": DEVICE_PLUGIN_IMAGE,
    "dcgm": DCGM_IMAGE,
    "dcgmExporter": DCGM_EXPORTER_IMAGE,
    "migManager": "nvcr.io/nvidia/cloud-native/k8s-mig-manager:v0.15.0",
    "nodeStatusExporter": _OPERATOR_IMAGE,
    "gds": "nvcr.io/nvidia/cloud-native/nvidia-fs:2.29.4",
    "gdrcopy": "nvcr.io/nvidia/cloud-native/gdrdrv:v2.6",
}
NFD_IMAGE = "registry.k8s.io/nfd/node-feature-discovery:v0.19.0"

EFA_DEVICE_PLUGIN_IMAGE = "602401143452.dkr.ecr.us-west-2.amazonaws.com/eks/aws-efa-k8s-device-plugin:v0.5.20"
CLUSTER_AUTOSCALER_IMAGE = "registry.k8s.io/autoscaling/cluster-autoscaler"
# The newest patch for each Kubernetes minor version.
CLUSTER_AUTOSCALER_PATCHES = {"1.30": 7, "1.31": 5, "1.32": 7, "1.33": 6, "1.34": 5, "1.35": 2, "1.36": 1}

# GKE. Each NCCL plugin's tag, with that of the one sidecar that matches it. The first is the default.
GKE_NCCL_REPOSITORY = "us-docker.pkg.dev/gce-ai-infra"
GKE_NCCL_RELEASES = {
    "tcpx": {"v3.1.12": "v2.0.15", "v3.1.9": "v2.0.12"},
    "tcpxo": {"v1.0.17": "v1.0.23", "v1.0.15": "v1.0.21"},
    "gib": {"v1.1.2": ""},
}
GKE_DEVICE_INJECTOR_IMAGE = (
    "gcr.io/gke-release/nri-device-injector@sha256:6e79483d52abdc28454bf186320b10a56b0f117a10e8d65d5c74dbb821a76970"
)
GKE_PAUSE_IMAGE = "gke.gcr.io/pause:3.8"
GKE_HOST_SHELL_IMAGE = "docker.io/library/ubuntu:24.04"
