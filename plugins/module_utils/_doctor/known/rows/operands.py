"""The GPU Operator's toolkit and validator, and Node Feature Discovery."""

from __future__ import annotations

from ...findings import once_idle
from ..fixes import (
    BY_CONTAINERD_PATH,
    BY_DRIVER_ROOT,
    describe_pod,
    driver_setting,
    kubectl_fix,
    on_node,
    operator_setting,
)
from ..model import KnownCause, Rank, Where
from ..sources import (
    RKE2_GUIDE,
    VALIDATOR_CODE,
    nvidia_guide,
    source_file,
    thread,
)

ROWS = (
    KnownCause(
        "containerd_config_too_new",
        Where.TOOLKIT,
        ("unsupported config version",),
        "The toolkit is too old for this containerd's version of the config.",
        operator_setting(
            "drop a pinned toolkit.version, or set a newer one; version 3 needs 1.17.4 or later. With a second "
            "containerd on the host, as beside k0s or k3s, add RUNTIME_CONFIG_SOURCE=file to toolkit.env"
        ),
        thread("NVIDIA/gpu-operator", 2060),
        versions="containerd 2",
    ),
    KnownCause(
        "containerd_socket_elsewhere",
        Where.TOOLKIT,
        ("unable to dial ... .sock", "unable to signal containerd"),
        "The toolkit cannot reach the container runtime's socket to make it reload, mostly because the socket is "
        "at another path.",
        operator_setting(
            "in toolkit.env, set CONTAINERD_SOCKET and CONTAINERD_CONFIG to the paths that the node's containerd uses"
        ),
        RKE2_GUIDE,
        versions="GPU Operator 25.3.3 ignores CONTAINERD_SOCKET",
        on=BY_CONTAINERD_PATH,
    ),
    KnownCause(
        "containerd_program_elsewhere",
        Where.TOOLKIT,
        (
            "unable to load containerd config ... exit status",
            "unable to load containerd config ... executable file not found",
            "unable to load config: failed to run command",
        ),
        "The toolkit reads the config by running containerd, which is not on this node's PATH or is another "
        "containerd than the kubelet's.",
        operator_setting("set toolkit.version to 1.17.1 or later, and RUNTIME_CONFIG_SOURCE=file in toolkit.env"),
        thread("NVIDIA/gpu-operator", 1099),
        versions="toolkit 1.17.0 on k3s, RKE2 and MicroK8s",
    ),
    KnownCause(
        "containerd_config_unreadable",
        Where.TOOLKIT,
        (
            "unable to load containerd config",
            "unable to load config: (",
            "failed to parse config version",
            "unsupported type for version field",
        ),
        "The toolkit cannot parse the file that it takes for containerd's config, as when that is a template.",
        operator_setting(
            "point CONTAINERD_CONFIG in toolkit.env at a valid TOML file, on k3s and RKE2 at config.toml and "
            "not at its .tmpl"
        ),
        thread("NVIDIA/gpu-operator", 473),
    ),
    KnownCause(
        "nri_off",
        Where.TOOLKIT,
        ("failed to find valid nri socket", "unable to start NRI plugin server"),
        "The toolkit's NRI plugin is on, and the container runtime offers no NRI socket.",
        operator_setting("set cdi.nriPluginEnabled=false, or turn NRI on in the runtime's config"),
        nvidia_guide("gpu-operator/cdi.rst"),
    ),
    KnownCause(
        "toolkit_runs_twice",
        Where.TOOLKIT,
        ("unable to get flock on pidfile",),
        "Another toolkit container holds the node's lock, as when two GPU Operators are installed.",
        kubectl_fix("get daemonsets --all-namespaces", "keep one that installs the toolkit on this node"),
        source_file("NVIDIA/nvidia-container-toolkit", "cmd/nvidia-ctk-installer/main.go"),
    ),
    KnownCause(
        "runtime_restart_failed",
        Where.TOOLKIT,
        ("error restarting ... using systemd",),
        "The toolkit cannot restart the container runtime: the runtime has another unit, or it refuses its new config.",
        on_node(
            "sudo systemctl status containerd crio",
            "mend the config that it refuses; if neither is the node's runtime, set RUNTIME_RESTART_MODE=signal "
            "and its socket in toolkit.env",
        ),
        source_file("NVIDIA/nvidia-container-toolkit", "cmd/nvidia-ctk-installer/container/container.go"),
    ),
    KnownCause(
        "driver_root_wrong",
        Where.TOOLKIT | Where.PLUGIN | Where.MIG | Where.DRA,
        (
            "failed to locate libcuda.so",
            "pattern libcuda.so ... not found",
            "failed to locate libnvidia-ml.so",
            "error locating ... libnvidia-ml.so.1",
            "failed to locate driver libraries",
            "libcuda.so ... : not found",
            "no NVIDIA device nodes found",
            "failed to determine libcuda.so version",
        ),
        "The driver's libraries are not under the driver root that this component was given.",
        describe_pod(
            "set hostPaths.driverInstallDir (GPU Operator) or nvidiaDriverRoot (other charts): / for a host's "
            "driver, /run/nvidia/driver for the operator's"
        ),
        nvidia_guide("gpu-operator/google-gke.rst"),
        unless=("level=warn", "level=info", "skipping", "ignoring", "using *.*"),
        on=BY_DRIVER_ROOT,
    ),
    KnownCause(
        "device_links_fail",
        Where.VALIDATOR,
        ("Failed to create symlinks under /dev/char", "error creating symlink creator", "error creating symlinks"),
        "The validator cannot create the links in /dev/char, as when it cannot load nvidia-uvm or read a device's "
        "files.",
        operator_setting("add DISABLE_DEV_CHAR_SYMLINK_CREATION=true to validator.driver.env"),
        VALIDATOR_CODE,
    ),
    KnownCause(
        "toolkit_injects_nothing",
        Where.VALIDATOR,
        ("nvidia-smi ... executable file not found in $PATH",),
        "The validator's container got no driver files, so its runtime handler is not NVIDIA's: the toolkit wrote "
        "to a config that containerd does not use, or is off and not on the host.",
        on_node(
            "sudo containerd config dump",
            "the nvidia handler's BinaryName must be nvidia-container-runtime; set CONTAINERD_CONFIG in "
            "toolkit.env to the file in use, or toolkit.enabled=true, and restart containerd. CRI-O needs "
            "/run/containers/oci/hooks.d in its hooks_dir",
        ),
        thread("NVIDIA/gpu-operator", 1374),
        on=BY_CONTAINERD_PATH,
    ),
    KnownCause(
        "validator_cuda_too_new",
        Where.VALIDATOR,
        (
            "driver version is insufficient for CUDA runtime",
            "forward compatibility was attempted",
            "PTX was compiled with an unsupported toolchain",
            "unsupported display driver / cuda driver combination",
        ),
        "The validator's CUDA test does not fit the node's driver: the driver is too old for this GPU Operator, "
        "or the test's pod ran without NVIDIA's runtime.",
        operator_setting(
            "upgrade the driver, and see that the nvidia handler works; WITH_WORKLOAD=false in "
            "validator.cuda.env skips the test"
        ),
        thread("NVIDIA/gpu-operator", 415),
    ),
    KnownCause(
        "validator_drops_gpu",
        Where.VALIDATOR,
        ("no kernel image is available", "busy or unavailable"),
        "The validator's CUDA test cannot run on this GPU: its build no longer covers GPUs before Turing, or "
        "another process holds the GPU in exclusive mode.",
        operator_setting(
            "add WITH_WORKLOAD=false to validator.cuda.env, or keep an earlier release; if nvidia-smi shows an "
            "exclusive compute mode without MPS, set it to DEFAULT"
        ),
        thread("NVIDIA/gpu-operator", 2842),
        versions="GPU Operator 26.7 on Volta",
    ),
    KnownCause(
        "validator_lacks_memory",
        Where.VALIDATOR,
        ("error code out of memory",),
        "The validator's CUDA test gets no GPU memory, as running jobs hold all of it.",
        operator_setting("wait for those jobs, or add WITH_WORKLOAD=false to validator.cuda.env"),
        VALIDATOR_CODE,
    ),
    KnownCause(
        "test_pod_refused",
        Where.VALIDATOR,
        ("failed to create ... validation pod",),
        "The API server refuses the validator's test pod, as for Pod Security, a quota or a policy's webhook.",
        operator_setting(
            "exempt the namespace from what the evidence names, or add WITH_WORKLOAD=false to validator.cuda.env "
            "and validator.plugin.env"
        ),
        VALIDATOR_CODE,
        unless=("is forbidden: User", "dial tcp"),
    ),
    KnownCause(
        "validator_finds_no_device",
        Where.VALIDATOR,
        ("error code no CUDA-capable device is detected",),
        "The validator's CUDA test sees no GPU, as MIG is on and no instance exists, or as CDI is on and the "
        "host's own toolkit does not serve it.",
        kubectl_fix(
            "get node NODE --show-labels",
            "set nvidia.com/mig.config to a profile or to all-disabled (the pool's sharing), when no job runs "
            "there; without MIG, give the GPU Operator cdi.enabled=false or toolkit.enabled=true",
        ),
        thread("NVIDIA/gpu-operator", 1900),
    ),
    KnownCause(
        "not_bound_to_vfio",
        Where.VALIDATOR,
        ("device not bound to 'vfio-pci'",),
        "The node is meant for passthrough, and a GPU is not bound to vfio-pci: the IOMMU is off, or a host's "
        "driver holds the GPU.",
        once_idle(
            "boot it with intel_iommu=on or amd_iommu=on and without a host's driver; for containers, set "
            "nvidia.com/gpu.workload.config=container instead"
        ),
        VALIDATOR_CODE,
    ),
    KnownCause(
        "discovery_cannot_reach_master",
        Where.DISCOVERY,
        (
            "Error while dialing ... node-feature-discovery-master",
            "failed to connect to ... node-feature-discovery-master",
            "failed to connect to ... nfd-master",
            "failed to connect: context deadline exceeded",
            "Error while dialing ... :8080",
        ),
        "The worker of Node Feature Discovery cannot reach its master, so the node gets no GPU labels.",
        describe_pod(
            "see that the master's pod runs, and that the CNI, DNS and firewalls let pods on this node reach "
            "it; from 0.14 on, workers do not need that connection"
        ),
        thread("NVIDIA/gpu-operator", 512),
    ),
    KnownCause(
        "discovery_crd_missing",
        Where.DISCOVERY | Where.PLUGIN,
        ("could not find the requested resource ... nodefeatures", 'no matches for kind "NodeFeature"'),
        "The CRDs of Node Feature Discovery are missing or old. Helm does not upgrade CRDs.",
        kubectl_fix("get crd nodefeatures.nfd.k8s-sigs.io", "apply the CRDs of the chart's version"),
        nvidia_guide("gpu-operator/upgrade.rst"),
    ),
    KnownCause(
        "no_vgpus",
        Where.VALIDATOR,
        ("no vGPU devices found", "vGPU Manager parent devices not ready"),
        "The node is meant for vGPUs, and none was created.",
        kubectl_fix(
            "get node NODE --label-columns nvidia.com/vgpu.config,nvidia.com/vgpu.config.state",
            "name a config whose vGPU type this GPU has, and turn on SR-IOV in the firmware",
        ),
        VALIDATOR_CODE,
        rank=Rank.WAITING,
    ),
    KnownCause(
        "validator_misses_module",
        Where.VALIDATOR,
        ("nvidia-fs driver is not ready", "gdrcopy driver is not ready", "nvidia-peermem driver is not ready"),
        "The validator waits for the module of GPUDirect Storage, GDRCopy or RDMA, which is not loaded.",
        driver_setting(
            "turn off gds.enabled, gdrcopy.enabled or driver.rdma.enabled, or load the module; Storage needs the "
            "open kernel modules, and RDMA needs OFED"
        ),
        VALIDATOR_CODE,
        rank=Rank.WAITING,
    ),
    KnownCause(
        "validator_misses_driver",
        Where.VALIDATOR,
        (
            "failed to run command 'nvidia-smi'",
            "failed to validate the driver, retrying",
            "driver is not ready",
            "waiting for nvidia drivers to be loaded",
        ),
        "The validator finds no working driver, neither at /usr/bin/nvidia-smi on the host nor under "
        "hostPaths.driverInstallDir.",
        operator_setting(
            "with driver.enabled=false, install a driver on the host, or set hostPaths.driverInstallDir to "
            "where it is; otherwise mend the driver's pod"
        ),
        VALIDATOR_CODE,
        rank=Rank.WAITING,
        on=BY_DRIVER_ROOT,
    ),
)
