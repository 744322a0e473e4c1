"""CUDA's errors in a workload. Only what is about GPUs belongs here: a user's own crash is no finding."""

from __future__ import annotations

from ...findings import once_idle
from ..fixes import (
    OLDER_IMAGE,
    UPGRADE_TOOLKIT,
    faulty_image,
    in_pod,
    on_node,
)
from ..model import Advice, Fault, KnownCause, Platform, Rank, Where
from ..sources import (
    CUDA_ERRORS,
    TOOLKIT_GUIDE,
    VLLM_GUIDE,
    nvidia_guide,
    thread,
)

ROWS = (
    KnownCause(
        "compat_library_older",
        Where.WORKLOAD,
        (
            "unsupported display driver / cuda driver combination",
            "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
            "cudaErrorSystemDriverMismatch",
        ),
        "The image loads its own libcuda from cuda/compat, which does not fit the node's driver.",
        in_pod(
            "start LD_LIBRARY_PATH with the driver's folders, "
            "/usr/local/nvidia/lib64:/usr/lib/x86_64-linux-gnu:/usr/lib64, or drop cuda-compat from the image; "
            "if nvidia-smi fails on the node too, reboot that"
        ),
        thread("gpustack/gpustack", 4678),
        fault=Fault.POD,
        while_running=True,
    ),
    KnownCause(
        "compat_on_wrong_gpu",
        Where.WORKLOAD,
        (
            "forward compatibility was attempted",
            "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE",
            "cudaErrorCompatNotSupportedOnDevice",
        ),
        "The image's CUDA is newer than the node's driver, and its compatibility libraries work only on data "
        "centre GPUs.",
        OLDER_IMAGE,
        CUDA_ERRORS,
        fault=Fault.POD,
        while_running=True,
    ),
    KnownCause(
        "driver_too_old_for_image",
        Where.WORKLOAD,
        (
            "NVIDIA driver on your system is too old",
            "PTX was compiled with an unsupported toolchain",
            "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
            "cudaErrorUnsupportedPtxVersion",
            "API call is not supported in the installed CUDA driver",
            "This container was built for NVIDIA Driver Release",
            "device kernel image is invalid",
            "undefined symbol: cuTensorMap",
        ),
        "The image's CUDA needs a newer driver than the node has.",
        OLDER_IMAGE,
        VLLM_GUIDE,
        fault=Fault.POD,
        while_running=True,
    ),
    KnownCause(
        "driver_insufficient",
        Where.WORKLOAD,
        ("driver version is insufficient", "cudaErrorInsufficientDriver"),
        "The image's CUDA needs a newer driver than the node has, or the container got no driver at all.",
        in_pod(
            "use an older image, built for the CUDA that nvidia-smi shows on the node, or upgrade the driver; "
            "if the pod has no nvidia-smi, set runtimeClassName: nvidia"
        ),
        CUDA_ERRORS,
        fault=Fault.POD,
        while_running=True,
        on={
            Platform.GKE: Advice(
                in_pod(
                    "add /usr/local/nvidia/lib64 to LD_LIBRARY_PATH; then use an older image, or "
                    "gpu-driver-version=latest for the pool (gke.driver)"
                )
            )
        },
    ),
    KnownCause(
        "image_lacks_architecture",
        Where.WORKLOAD,
        (
            "Unsupported gpu architecture 'compute_",
            "CUBLAS_STATUS_ARCH_MISMATCH",
            "no kernel image is available",
            "CUDA_ERROR_NO_BINARY_FOR_GPU",
            "cudaErrorNoKernelImageForDevice",
            "is not compatible with the current PyTorch installation",
            "is not defined for option 'gpu-name'",
            "CUDA error: invalid device function",
        ),
        "The image's CUDA does not support this GPU: it was not built for its compute capability.",
        in_pod(
            "use an image built for this GPU: Blackwell needs CUDA 12.8 or later, and GPUs before Turing a CUDA "
            "before 13"
        ),
        CUDA_ERRORS,
        fault=Fault.POD,
        while_running=True,
    ),
    KnownCause(
        "stub_library",
        Where.WORKLOAD,
        ("CUDA driver is a stub library", "CUDA_ERROR_STUB_LIBRARY", "cudaErrorStubLibrary"),
        "The program loads CUDA's stub of libcuda, which is only for linking.",
        in_pod("take the folder stubs out of LD_LIBRARY_PATH"),
        CUDA_ERRORS,
        fault=Fault.POD,
        while_running=True,
    ),
    KnownCause(
        "vgpu_unlicensed",
        Where.WORKLOAD | Where.VALIDATOR,
        ("doesn't have valid Grid license", "CUDA_ERROR_DEVICE_NOT_LICENSED", "cudaErrorDeviceNotLicensed"),
        "The node's vGPU has no licence.",
        on_node(
            "nvidia-smi -q",
            "under vGPU Software Licensed Product, see the status; start nvidia-gridd with a valid token (the "
            "GPU Operator's driver.licensingConfig)",
        ),
        thread("Azure/AKS", 4880),
        while_running=True,
        on=faulty_image("The node's vGPU has no licence, as its image does not run nvidia-gridd."),
    ),
    KnownCause(
        "mps_unreachable",
        Where.WORKLOAD,
        (
            "MPS client failed to connect",
            "CUDA_ERROR_MPS_CONNECTION_FAILED",
            "MPS server is not ready to accept",
            "CUDA_ERROR_MPS_MAX_CLIENTS_REACHED",
        ),
        "The container cannot use the node's MPS server: the daemon restarted or is full, or it serves another "
        "user ID.",
        in_pod("run all pods that share the GPU as one user, with no volume over /dev/shm, and create this pod again"),
        CUDA_ERRORS,
        fault=Fault.POD,
        while_running=True,
        on={Platform.GKE: Advice(in_pod("set hostIPC: true, which GKE's MPS needs"))},
    ),
    KnownCause(
        "gpu_busy",
        Where.WORKLOAD,
        ("CUDA ... busy or unavailable", "CUDA_ERROR_DEVICE_UNAVAILABLE", "cudaErrorDevicesUnavailable"),
        "The GPU refuses a new program: another holds it in exclusive compute mode, which MPS sets and can leave "
        "behind, or it is a vGPU without a licence.",
        on_node(
            "nvidia-smi -q",
            "if License Status is Unlicensed, start nvidia-gridd, or on a cloud upgrade the node image; if Compute "
            "Mode is exclusive, run one process on each GPU, or without MPS set nvidia-smi -c DEFAULT",
        ),
        CUDA_ERRORS,
        fault=Fault.POD,
    ),
    KnownCause(
        "gpu_ordinal",
        Where.WORKLOAD,
        (
            "DP adjusted local rank ... is out of bounds",
            "is larger than the number of visible GPUs",
            "invalid device ordinal",
            "CUDA_ERROR_INVALID_DEVICE:",
            "is larger than the number of available GPUs",
            "number of required GPUs exceeds the total number of available",
        ),
        "The program uses more GPUs than the container was given.",
        in_pod(
            "raise its limit of nvidia.com/gpu or lower its number of ranks, and drop CUDA_VISIBLE_DEVICES; "
            "shares of one GPU count as one"
        ),
        CUDA_ERRORS,
        fault=Fault.POD,
    ),
    KnownCause(
        "model_cache_too_large",
        Where.WORKLOAD,
        (
            "Not enough memory ... mem-fraction-static",
            "No available memory for the cache blocks",
            "is larger than the maximum number of tokens that can be stored in KV cache",
            "larger than the available KV cache memory",
        ),
        "The model leaves too little GPU memory for its context.",
        in_pod("lower --max-model-len or raise --gpu-memory-utilization; or use more GPUs, or a quantized model"),
        VLLM_GUIDE,
        fault=Fault.POD,
    ),
    KnownCause(
        "gpu_memory_taken",
        Where.WORKLOAD,
        ("Free memory on device ... is less than desired GPU memory utilization",),
        "Another process already uses part of the GPU's memory, as on a shared GPU.",
        in_pod("lower --gpu-memory-utilization, or ask for a GPU that is not shared"),
        VLLM_GUIDE,
        fault=Fault.POD,
    ),
    KnownCause(
        "gpu_out_of_memory",
        Where.WORKLOAD,
        (
            "CUDA failed with error out of memory",
            "OOM when allocating tensor ... GPU",
            "RESOURCE_EXHAUSTED: Out of memory while trying",
            "Cuda Runtime (out of memory)",
            "CUDA out of memory",
            "CUDA error: out of memory",
            "CUDA_ERROR_OUT_OF_MEMORY",
            "cudaErrorMemoryAllocation",
            "cudaMalloc failed: out of memory",
            "Cuda failure ... 'out of memory'",
            "cudaGetDeviceCount ... Error 2: out of memory",
        ),
        "The program needs more GPU memory than is free. Pods that share a GPU by time-slicing share its memory too.",
        in_pod("lower the batch size or the model's size, or ask for a larger GPU or one that is not shared"),
        VLLM_GUIDE,
        fault=Fault.POD,
    ),
    KnownCause(
        "number_type_too_new",
        Where.WORKLOAD,
        (
            "fp8e4nv not supported in this architecture",
            "FlashInfer requires ... sm75",
            "FlashAttention 2 is only supported on",
            "only supported on GPUs with compute capability",
            "FlashAttention only supports Ampere",
            "is not supported for the current GPU. Minimum capability",
            "out of resource: shared memory",
        ),
        "The program uses a number type or a kernel that this GPU is too old for.",
        in_pod("use float16 (--dtype=half) and another quantization or attention backend, or select a newer GPU"),
        VLLM_GUIDE,
        fault=Fault.POD,
    ),
    KnownCause(
        "tensorflow_without_cuda",
        Where.WORKLOAD,
        ("Cannot dlopen some GPU libraries",),
        "TensorFlow lacks a CUDA library of the version that it was built for, and runs on the CPU.",
        in_pod("use TensorFlow's image for GPUs, or install tensorflow[and-cuda]"),
        nvidia_guide("container-toolkit/docker-specialized.md"),
        fault=Fault.POD,
        rank=Rank.GENERAL,
        while_running=True,
    ),
    KnownCause(
        "image_without_cuda",
        Where.WORKLOAD,
        (
            "libnvrtc ... cannot open shared object",
            "libcusparse ... cannot open shared object",
            "libcufft ... cannot open shared object",
            "libcurand ... cannot open shared object",
            "libcupti ... cannot open shared object",
            "libnvinfer ... cannot open shared object",
            "Torch not compiled with CUDA enabled",
            "libcudart.so ... cannot open shared object",
            "libcudnn ... cannot open shared object",
            "libcublas ... cannot open shared object",
            "libnccl.so ... cannot open shared object",
        ),
        "The image lacks CUDA's libraries, or has another major version than the program was built for. The node "
        "supplies only the driver.",
        in_pod("use an image with the CUDA runtime and a build of the program for it"),
        nvidia_guide("container-toolkit/docker-specialized.md"),
        fault=Fault.POD,
        unless=("dso_loader",),
    ),
    KnownCause(
        "video_libraries_missing",
        Where.WORKLOAD,
        (
            "Cannot load libnvidia-encode.so",
            "Cannot load libnvcuvid.so",
            "libnvcuvid.so.1: cannot open",
            "libnvidia-encode.so.1: cannot open",
            "libGLX_nvidia.so.0: cannot open",
            "libEGL_nvidia.so.0: cannot open",
        ),
        "The container was not given the driver's video or graphics libraries.",
        in_pod(
            "set NVIDIA_DRIVER_CAPABILITIES=all; the node's driver must include those libraries, which headless "
            "packages leave out"
        ),
        nvidia_guide("container-toolkit/docker-specialized.md"),
        fault=Fault.POD,
        while_running=True,
    ),
    KnownCause(
        "driver_not_in_loaders_cache",
        Where.WORKLOAD,
        ("couldn't find libnvidia-ml.so",),
        "The container has nvidia-smi, and its loader does not find the driver's libraries: the toolkit's "
        "ldconfig did not run, or they are mounted outside its search path.",
        in_pod(
            "add their folder to LD_LIBRARY_PATH, which is /usr/local/nvidia/lib64 on GKE, or run ldconfig first;"
            ' on Debian, set ldconfig = "/sbin/ldconfig" in the toolkit\'s config.toml. An image that brings its '
            "own nvidia-smi needs runtimeClassName: nvidia"
        ),
        TOOLKIT_GUIDE,
        fault=Fault.POD,
        while_running=True,
    ),
    KnownCause(
        "container_without_driver",
        Where.WORKLOAD,
        (
            "Device string must not be empty",
            "NVMLError_LibraryNotFound",
            'msg="no GPU detected',
            "libcuda.so.1: cannot open",
            "libcuda.so: cannot open",
            "libnvidia-ml.so.1: cannot open",
            "Cannot load libcuda.so",
            "Found no NVIDIA driver on your system",
            "NVIDIA Driver was not detected",
            "NVML Shared Library Not Found",
            "nvidia-smi: not found",
            "nvidia-smi: command not found",
            '"nvidia-smi": executable file not found',
            "vLLM is running on UnspecifiedPlatform",
            "Failed to infer device type",
            "no compatible GPUs were discovered",
            'msg="inference compute" id=cpu',
            "nvidia-smi: no such file or directory",
            "failed call to cuInit: UNKNOWN ERROR (303)",
        ),
        "The container does not find the driver's libraries: it runs without NVIDIA's runtime, or it is not the "
        "container that asks for the GPU.",
        in_pod(
            "set runtimeClassName: nvidia, and ask for nvidia.com/gpu in this container; or make that runtime "
            "the default (nvidia_gpu_stack_default_runtime). If it ran before, it started ahead of the driver or "
            "containerd's config was overwritten: restart the toolkit's pod, and create this one again"
        ),
        thread("vllm-project/vllm", 23935),
        fault=Fault.POD,
        while_running=True,
        on={
            Platform.GKE: Advice(
                in_pod(
                    "add /usr/local/nvidia/lib64 to LD_LIBRARY_PATH, and /usr/local/nvidia/bin to PATH; "
                    "an entrypoint that "
                    "changes the user with sudo must pass both on"
                ),
                "GKE mounts the driver at /usr/local/nvidia, which the image's search paths leave out.",
            )
        },
    ),
    KnownCause(
        "system_call_refused",
        Where.WORKLOAD | Where.VALIDATOR,
        ("OS call failed or operation not supported on this OS", "CUDA_ERROR_OPERATING_SYSTEM"),
        "A system call of CUDA is refused, as by a seccomp or AppArmor profile or by a sandbox such as gVisor.",
        in_pod("try seccompProfile: Unconfined and no sandbox; if that works, allow the call in the profile"),
        CUDA_ERRORS,
        fault=Fault.POD,
        while_running=True,
    ),
    KnownCause(
        "driver_library_left_out",
        Where.WORKLOAD,
        ("Error 500: named symbol not found",),
        "The toolkit is older than the driver, and leaves out one of its libraries.",
        UPGRADE_TOOLKIT,
        CUDA_ERRORS,
        while_running=True,
    ),
    KnownCause(
        "cuda_cannot_initialise",
        Where.WORKLOAD | Where.VALIDATOR,
        (
            "error code initialization error",
            "CUDA driver initialization failed",
            "Error 3: initialization error",
            "cuInit ... CUDA_ERROR_NOT_INITIALIZED",
            "cuda driver library init failure: 3",
        ),
        "CUDA cannot start although the driver is there. Either MIG is on with no instance, or the open modules' "
        "HMM in nvidia-uvm conflicts with the kernel.",
        once_idle(
            "if nvidia-smi shows MIG enabled, set a mig.strategy and label the node nvidia.com/mig.config with a "
            "profile or all-disabled; otherwise "
            "add options nvidia_uvm uvm_disable_hmm=1 to /etc/modprobe.d, or to the GPU Operator's "
            "driver.kernelModuleConfig, and reboot it; the kernel option nokaslr, the proprietary modules or a "
            "newer kernel also mend it"
        ),
        thread("NVIDIA/open-gpu-kernel-modules", 797),
        rank=Rank.GENERAL,
        while_running=True,
    ),
    KnownCause(
        "uvm_unusable",
        Where.WORKLOAD | Where.VALIDATOR,
        (
            "CUDA unknown error - this may be due to",
            "error code unknown error",
            "cuInit ... CUDA_ERROR_UNKNOWN",
            "cuInit: UNKNOWN ERROR (999)",
        ),
        "CUDA cannot start: nvidia-uvm is not loaded, the container's device file for it is missing or stale, or a "
        "GPU has failed.",
        on_node(
            "sudo nvidia-modprobe -u -c 0",
            "repeat it at each boot; then write the CDI spec again or restart the device plugin's pod, and "
            "create the pod again. If sudo dmesg shows an Xid, reboot the node once it is idle instead",
        ),
        thread("NVIDIA/k8s-device-plugin", 222),
        rank=Rank.GENERAL,
        while_running=True,
    ),
    KnownCause(
        "container_sees_no_gpu",
        Where.WORKLOAD,
        (
            "torch.cuda.is_available() is False",
            "only supported with GPUs, no GPUs found",
            "No supported gpu backend found",
            "Torch is not able to use GPU",
            "no CUDA-capable device is detected",
            "No CUDA GPUs are available",
            "CUDA_ERROR_NO_DEVICE",
            "cudaErrorNoDevice",
            "No devices were found",
        ),
        "The container has the driver and sees no GPU: a variable hides it, or the container lost its access.",
        in_pod(
            "drop CUDA_VISIBLE_DEVICES and NVIDIA_VISIBLE_DEVICES, ask for nvidia.com/gpu in this container, "
            "and create the pod again; if it ran at first, the plugin's PASS_DEVICE_SPECS=true or CDI keeps its access"
        ),
        CUDA_ERRORS,
        fault=Fault.POD,
        rank=Rank.GENERAL,
        while_running=True,
    ),
    KnownCause(
        "feature_not_offered",
        Where.WORKLOAD,
        ("CUDA error: operation not supported", "CUDA driver error: operation not supported", "cudaErrorNotSupported"),
        "The GPU does not offer a feature that the program uses, as a vGPU lacks unified memory by default.",
        in_pod(
            "turn off expandable_segments, cudaMallocAsync or the like; or have the hypervisor enable unified "
            "memory for the vGPU"
        ),
        thread("ollama/ollama", 8980),
        fault=Fault.POD,
        rank=Rank.GENERAL,
    ),
)
