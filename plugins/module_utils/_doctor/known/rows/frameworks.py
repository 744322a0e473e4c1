"""How a workload's image and its framework fail to use a GPU that works."""

from __future__ import annotations

from ..fixes import (
    describe_pod,
    in_pod,
)
from ..model import Fault, KnownCause, Rank, Where
from ..sources import (
    VLLM_GUIDE,
    thread,
)

ROWS = (
    KnownCause(
        "linker_misses_driver",
        Where.WORKLOAD,
        ("cannot find -lcuda", "cannot find -l:libcuda.so", "libcuda.so cannot found"),
        "Triton compiles a kernel at run time, and its linker does not search the folder in which the driver "
        "is mounted.",
        in_pod(
            "set LIBRARY_PATH and TRITON_LIBCUDA_PATH to the folder of libcuda.so.1, which is "
            "/usr/local/nvidia/lib64 on GKE; or run ldconfig on that folder before the program"
        ),
        thread("llm-d/llm-d", 1063),
        fault=Fault.POD,
    ),
    KnownCause(
        "image_without_compiler",
        Where.WORKLOAD,
        (
            "Failed to find C compiler",
            "Could not find nvcc",
            "CUDA_HOME environment variable is not set",
            "CUDA_HOME does not exist",
            "cuda/bin/nvcc: not found",
            "libdevice not found at",
            "Python.h: No such file",
        ),
        "The program compiles GPU kernels at run time, and its image lacks the C compiler, the headers or the"
        " CUDA toolkit for that.",
        in_pod("use a devel image, or add gcc, Python's headers and nvcc to this one"),
        thread("kubeflow/trainer", 2884),
        fault=Fault.POD,
    ),
    KnownCause(
        "cuda_libraries_mixed",
        Where.WORKLOAD,
        (
            "undefined symbol: ... nvJitLink",
            "undefined symbol: nccl",
            "libcudnn ... undefined symbol",
            "libcublas ... undefined symbol",
            "libcudnn ... not defined in file",
            "cuDNN version incompatibility",
            "Loaded runtime CuDNN library",
            "compiled with different CUDA ... versions",
            "CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH",
        ),
        "The image mixes CUDA libraries of two versions, mostly as LD_LIBRARY_PATH puts the system's before "
        "those of the Python packages.",
        in_pod(
            "take the system's CUDA folders out of LD_LIBRARY_PATH, or build the image with one CUDA version for "
            "all packages"
        ),
        thread("pytorch/pytorch", 134929),
        fault=Fault.POD,
    ),
    KnownCause(
        "gpu_named_by_uuid",
        Where.WORKLOAD,
        ("invalid literal for int() ... 'MIG-", "invalid literal for int() ... 'GPU-"),
        "CUDA_VISIBLE_DEVICES holds a UUID, and the program takes only numbers there.",
        in_pod("drop CUDA_VISIBLE_DEVICES or set it to 0, as the container sees only its own GPUs"),
        thread("vllm-project/vllm", 41848),
        fault=Fault.POD,
    ),
    KnownCause(
        "mig_slice_full",
        Where.WORKLOAD,
        ("NVML_SUCCESS == r INTERNAL ASSERT FAILED",),
        "PyTorch ran out of GPU memory, and then failed to ask NVML about it, which a MIG slice does not allow.",
        in_pod(
            "ask for a larger MIG profile or a whole GPU, or lower the batch size; also drop expandable_segments "
            "from PYTORCH_CUDA_ALLOC_CONF"
        ),
        thread("pytorch/pytorch", 112377),
        fault=Fault.POD,
    ),
    KnownCause(
        "mig_hides_its_gpu",
        Where.WORKLOAD,
        ("NVMLError_NoPermission",),
        "The program asks NVML about the whole GPU, which a container with a MIG slice may not.",
        in_pod("use a release of the library that knows MIG, or ask for a whole GPU"),
        thread("NVIDIA/nvidia-container-toolkit", 1363),
        fault=Fault.POD,
    ),
    KnownCause(
        "service_shadows_port",
        Where.WORKLOAD,
        ("VLLM_PORT ... appears to be a URI",),
        "A Service named vllm makes Kubernetes set VLLM_PORT to a URI, which vLLM reads as its own setting.",
        in_pod("set enableServiceLinks: false, or rename the Service"),
        thread("vllm-project/vllm", 34199),
        fault=Fault.POD,
    ),
    KnownCause(
        "model_does_not_split",
        Where.WORKLOAD,
        ("must be divisible by tensor parallel size",),
        "The model's attention heads cannot be divided among this number of GPUs.",
        in_pod("choose a --tensor-parallel-size that divides them, and use --pipeline-parallel-size for the rest"),
        VLLM_GUIDE,
        fault=Fault.POD,
    ),
    KnownCause(
        "cuda_before_fork",
        Where.WORKLOAD,
        ("Cannot re-initialize CUDA in forked subprocess",),
        "The program forks after it has started CUDA.",
        in_pod("start its workers with spawn, as by VLLM_WORKER_MULTIPROC_METHOD=spawn"),
        VLLM_GUIDE,
        fault=Fault.POD,
    ),
    KnownCause(
        "encoder_needs_newer_driver",
        Where.WORKLOAD,
        ("Driver does not support the required nvenc API version",),
        "The image's FFmpeg was built for a newer video encoder API than the node's driver has.",
        in_pod("use an image with an older FFmpeg, or move the node to the driver that its log names"),
        thread("jellyfin/jellyfin", 3087),
        fault=Fault.POD,
        while_running=True,
    ),
    KnownCause(
        "no_encoder_session",
        Where.WORKLOAD,
        ("OpenEncodeSessionEx failed", "No capable devices found"),
        "The GPU gives the program no video encoder: it has none, as the A100 and H100, lacks this codec, or "
        "has reached its limit of sessions.",
        in_pod("select a GPU with NVENC for this codec, such as an L4, or run fewer streams"),
        thread("jellyfin/jellyfin", 3087),
        fault=Fault.POD,
        while_running=True,
    ),
    KnownCause(
        "library_cannot_start",
        Where.WORKLOAD,
        (
            "CUBLAS_STATUS_ALLOC_FAILED",
            "CUBLAS_STATUS_NOT_INITIALIZED",
            "CUDNN_STATUS_NOT_INITIALIZED",
            "CUDNN_STATUS_ALLOC_FAILED",
        ),
        "cuBLAS or cuDNN cannot start, mostly as no GPU memory is left for it, or else as it is too new for "
        "the driver.",
        in_pod(
            "leave some GPU memory free, as by a smaller batch or --gpu-memory-utilization; or use an image built"
            " for the CUDA that nvidia-smi shows on the node"
        ),
        thread("kubernetes-sigs/gateway-api-inference-extension", 21),
        fault=Fault.POD,
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "graphics_driver_missing",
        Where.WORKLOAD,
        ("ERROR_INCOMPATIBLE_DRIVER", "vkCreateInstance failed", "eglInitialize failed", "EGL_NOT_INITIALIZED"),
        "The container was not given the driver's Vulkan or EGL libraries.",
        in_pod(
            "set NVIDIA_DRIVER_CAPABILITIES=all, with libglvnd in the image; the node's driver must include its "
            "graphics libraries"
        ),
        thread("kubernetes/minikube", 19318),
        fault=Fault.POD,
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "opencl_not_registered",
        Where.WORKLOAD,
        ("PLATFORM_NOT_FOUND_KHR", "clGetPlatformIDs ... -1001"),
        "The image does not tell OpenCL's loader of NVIDIA's library.",
        in_pod("add /etc/OpenCL/vendors/nvidia.icd, which holds the line libnvidia-opencl.so.1"),
        thread("kubernetes/kubernetes", 60643),
        fault=Fault.POD,
    ),
    KnownCause(
        "nvml_index_unknown",
        Where.WORKLOAD,
        ("NVMLError_InvalidArgument",),
        "The program asks NVML for a GPU that the container does not have.",
        in_pod("ask for as many GPUs as --tensor-parallel-size says, and drop CUDA_VISIBLE_DEVICES"),
        thread("vllm-project/vllm", 10409),
        fault=Fault.POD,
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "engine_for_other_gpu",
        Where.WORKLOAD,
        (
            "engine plan file is generated on an incompatible device",
            "engine plan file is not compatible with this version",
        ),
        "The TensorRT engine was built for another GPU model or another release of TensorRT.",
        in_pod(
            "build the engine again with this image on this GPU model, or select nodes of the model that it was "
            "built on"
        ),
        thread("NVIDIA/TensorRT", 3130),
        fault=Fault.POD,
    ),
    KnownCause(
        "sharing_library_unfit",
        Where.WORKLOAD,
        (
            "libvgpu.so: undefined symbol",
            "libvgpu.so ... cannot be preloaded",
            "GLIBC_ ... not found (required by ... libvgpu.so",
        ),
        "The library that HAMi preloads is missing on the node, or does not fit the image's C library or the driver.",
        describe_pod(
            "upgrade HAMi, see that its plugin has put libvgpu.so in the node's /usr/local/vgpu, and create the "
            "pod again"
        ),
        thread("Project-HAMi/HAMi", 27),
        fault=Fault.POD,
    ),
    KnownCause(
        "image_for_cpus",
        Where.WORKLOAD,
        ("Automatically detected platform cpu",),
        "The pod asks for a GPU, and its image has the build of vLLM for CPUs.",
        in_pod("use the image's variant for GPUs, such as KServe's tag that ends in -gpu"),
        thread("kserve/kserve", 4640),
        fault=Fault.POD,
        rank=Rank.GENERAL,
        while_running=True,
    ),
    KnownCause(
        "weights_pass_through_memory",
        Where.OUT_OF_MEMORY,
        ("Loading ... checkpoint shards", "Starting to load model"),
        "It is killed at its memory limit while it loads a model, whose weights pass through the node's "
        "memory on their way to the GPU.",
        in_pod("raise its memory limit, to the size of the weights if need be"),
        VLLM_GUIDE,
        fault=Fault.POD,
        rank=Rank.GENERAL,
        last_lines=20,
        over_by=("Loading weights took", "Model loading took", "startup complete"),
        unless=("100%",),
    ),
    KnownCause(
        "pinned_memory_counts",
        Where.OUT_OF_MEMORY,
        ("Possibly too large swap space", "# CPU blocks: ", "cudaHostAlloc", "pin memory thread"),
        "It is killed at its memory limit, which also counts the memory that it pins for the GPU.",
        in_pod("raise its memory limit, or pin less, as with a smaller --swap-space or --cpu-offload-gb"),
        VLLM_GUIDE,
        fault=Fault.POD,
        rank=Rank.GENERAL,
        last_lines=20,
        over_by=("startup complete",),
    ),
)
