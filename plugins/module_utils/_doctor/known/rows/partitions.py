"""The MIG manager and the DRA driver."""

from __future__ import annotations

from ...findings import once_idle
from ..fixes import (
    BY_DRIVER_ROOT,
    describe_pod,
    in_pod,
    kubectl_fix,
    on_node,
    operator_setting,
)
from ..model import Fault, KnownCause, Rank, Where
from ..sources import (
    DRA_CODE,
    MIG_PARTED,
    OPERATOR_NOTES,
    nvidia_guide,
    source_file,
    thread,
)

_NEXT_TRY = ("Updating to MIG config",)

ROWS = (
    KnownCause(
        "mig_config_unknown",
        Where.MIG,
        ("selected mig-config not present", "Unable to validate the selected MIG configuration"),
        "The node's label nvidia.com/mig.config names a layout that the MIG manager's ConfigMap lacks.",
        kubectl_fix(
            "get node NODE --label-columns nvidia.com/mig.config",
            "correct the label, or add the layout to the ConfigMap in migManager.config.name",
        ),
        MIG_PARTED,
        over_by=_NEXT_TRY,
    ),
    KnownCause(
        "gpu_without_mig",
        Where.MIG,
        ("on non MIG-capable GPU",),
        "The layout turns MIG on for a GPU that has none.",
        kubectl_fix(
            "get node NODE --label-columns nvidia.com/mig.config",
            "set all-disabled, or a layout whose devices list only GPUs with MIG",
        ),
        MIG_PARTED,
        over_by=_NEXT_TRY,
    ),
    KnownCause(
        "mig_gpu_in_use",
        Where.MIG,
        ("In use by another client", "ERROR_IN_USE", "GPUs could not be reset"),
        "The MIG layout cannot change while a pod, a program of the host or the module nvidia_drm uses the GPU.",
        once_idle(
            "stop what sudo lsof /dev/nvidia* shows and unload nvidia_drm, or reboot it; then set "
            "nvidia.com/mig.config again"
        ),
        thread("NVIDIA/mig-parted", 181),
        over_by=_NEXT_TRY,
    ),
    KnownCause(
        "mig_needs_reboot",
        Where.MIG,
        ("error resetting all GPUs", "MIG mode change did not take effect", "Resetting GPU ... is not supported"),
        "The change of MIG mode needs a reset of the GPU, which a virtual machine may not do.",
        once_idle("reboot it; WITH_REBOOT=true in migManager.env lets the MIG manager do so itself"),
        thread("NVIDIA/mig-parted", 9),
        over_by=_NEXT_TRY,
    ),
    KnownCause(
        "mig_cannot_stop_services",
        Where.MIG,
        ("Unable to shutdown GPU clients on host", "failed to shutdown host GPU clients"),
        "The MIG manager cannot stop the host's GPU services through systemd.",
        operator_setting(
            "list only units that exist in the ConfigMap of migManager.gpuClientsConfig, or set "
            "WITH_SHUTDOWN_HOST_GPU_CLIENTS=false in migManager.env"
        ),
        source_file("NVIDIA/mig-parted", "pkg/mig/reconfigure"),
        over_by=_NEXT_TRY,
    ),
    KnownCause(
        "mig_layout_unfit",
        Where.MIG,
        (
            "not found on this GPU",
            "error attempting multiple config orderings",
            "error creating GPU instance for",
            "unsupported MIG Device specified",
        ),
        "The layout has a profile that this GPU lacks, or more instances than fit on it.",
        on_node(
            "nvidia-smi mig -lgip", "choose a layout of these profiles, in nvidia.com/mig.config or the pool's sharing"
        ),
        MIG_PARTED,
        over_by=_NEXT_TRY,
    ),
    KnownCause(
        "mig_manager_for_newer_system",
        Where.MIG,
        ("nvidia-mig-parted: ... GLIBC_ ... not found",),
        "The MIG manager runs its program on the host, whose C library is too old for it.",
        operator_setting("set migManager.version=v0.12.3, or upgrade the node's system"),
        OPERATOR_NOTES,
        versions="MIG manager 0.13.1 and later on RHEL 8 with a host's driver",
    ),
    KnownCause(
        "dra_library_elsewhere",
        Where.DRA,
        ("/nvidia-smi', libnvidia-ml.so.1: not found",),
        "The DRA driver finds nvidia-smi, and libnvidia-ml.so.1 is missing or in a folder that it does not search, "
        "such as /usr/lib.",
        on_node(
            "sh -c 'ldconfig -p | grep libnvidia-ml'",
            "install the driver's libraries if that shows none; otherwise link the library into /usr/lib64, or "
            "upgrade the DRA driver",
        ),
        thread("kubernetes-sigs/dra-driver-nvidia-gpu", 692),
        rank=Rank.WAITING,
    ),
    KnownCause(
        "dra_driver_root_wrong",
        Where.DRA,
        ("Has the NVIDIA GPU driver been set up", "nvidia-smi: not found, libnvidia-ml.so.1: not found"),
        "The DRA driver finds no GPU driver under its nvidiaDriverRoot.",
        describe_pod(
            "set nvidiaDriverRoot in its chart: / for a host's driver, /run/nvidia/driver for the GPU "
            "Operator's, whose pod must be ready"
        ),
        source_file("NVIDIA/k8s-dra-driver-gpu", "hack/kubelet-plugin-prestart.sh"),
        rank=Rank.WAITING,
        on=BY_DRIVER_ROOT,
    ),
    KnownCause(
        "dra_needs_newer_driver",
        Where.DRA,
        (
            "IMEXDaemonsWithDNSNames feature requires GPU driver",
            "minimum version not satisfied for IMEXDaemonsWithDNSNames",
        ),
        "The DRA driver's compute domains need a newer GPU driver.",
        describe_pod("upgrade the GPU driver, or set featureGates.IMEXDaemonsWithDNSNames=false in the chart"),
        DRA_CODE,
    ),
    KnownCause(
        "dra_fabric_not_ready",
        Where.DRA,
        ("NVLink fabric not attached", "NVLink fabric registration error"),
        "A GPU has not joined its NVLink fabric, so the DRA driver refuses to start.",
        on_node(
            "nvidia-smi -q",
            "under Fabric, State must be Completed: mend the fabric manager or the NVLink switches; without "
            "multi-node NVLink, set resources.computeDomains.enabled=false",
        ),
        DRA_CODE,
    ),
    KnownCause(
        "dra_gates_conflict",
        Where.DRA | Where.START,
        ("is currently mutually exclusive with", "MPS is not yet supported when using featureGates"),
        "Two features of the DRA driver are on that cannot be combined.",
        describe_pod("turn one of them off under featureGates in its chart"),
        DRA_CODE,
    ),
    KnownCause(
        "dra_checkpoint_unreadable",
        Where.DRA,
        ("checkpoint is corrupted", "checkpoint failed checksum verification"),
        "The DRA driver cannot read its checkpoint, as after a change to a release with another format.",
        once_idle(
            "remove checkpoint.json under /var/lib/kubelet/plugins/gpu.nvidia.com, and restart the driver's "
            "pod; or return to the earlier release"
        ),
        DRA_CODE,
    ),
    KnownCause(
        "dra_api_missing",
        Where.DRA,
        ("ResourceSlice ... could not find the requested resource",),
        "The API server does not serve the version of resource.k8s.io that the DRA driver uses.",
        kubectl_fix(
            "api-resources --api-group=resource.k8s.io",
            "use Kubernetes 1.34 or later, or turn on DynamicResourceAllocation and that API; or choose a "
            "release of the driver that fits",
        ),
        nvidia_guide("gpu-operator/dra-intro-install.rst"),
    ),
    KnownCause(
        "kubelet_claim_api_missing",
        Where.START,
        ("failed to fetch ResourceClaim ... could not find the requested resource",),
        "The API server does not serve the version of resource.k8s.io that this kubelet uses, as with a kubelet "
        "before 1.34 under a later control plane.",
        kubectl_fix(
            "get node NODE -o wide",
            "upgrade the node to the control plane's version, or turn on resource.k8s.io/v1beta1 in the API server",
        ),
        thread("kubernetes-sigs/dra-driver-nvidia-gpu", 766),
    ),
    KnownCause(
        "dra_not_registered",
        Where.START,
        ("nvidia.com is not registered", "nvidia.com not found in the list of registered DRA plugins"),
        "The DRA driver has not registered with this node's kubelet: its pod does not run there, or the kubelet "
        "has another root folder.",
        kubectl_fix(
            "get pods --all-namespaces --field-selector spec.nodeName=NODE",
            "the driver's kubelet plugin must be ready; set kubeletPlugin.kubeletRegistrarDirectoryPath and "
            "kubeletPluginsDirectoryPath to the kubelet's folders",
        ),
        thread("kubernetes-sigs/dra-driver-nvidia-gpu", 814),
    ),
    KnownCause(
        "compute_domain_elsewhere",
        Where.START,
        ("namespace is different than the ComputeDomain's namespace",),
        "The pod's claim is in another namespace than its ComputeDomain.",
        in_pod("create the ComputeDomain in the pod's namespace"),
        DRA_CODE,
        fault=Fault.POD,
    ),
    KnownCause(
        "imex_channel_taken",
        Where.START,
        ("channel ... already allocated by claim", "channel- ... is already allocated to different claim"),
        "Another claim holds the node's IMEX channel, and a node serves one ComputeDomain at a time.",
        in_pod(
            "run one pod of one ComputeDomain on each node, and delete a claim that an ended job has left; if that "
            "claim is gone, the DRA driver's checkpoint is stale, so upgrade the driver"
        ),
        DRA_CODE,
        fault=Fault.POD,
    ),
    KnownCause(
        "claim_needs_gate",
        Where.START,
        ("is selected as the GPU sharing strategy, but the", "unknown GPU sharing strategy"),
        "The pod's claim shares its GPU in a way that the DRA driver has not turned on.",
        describe_pod(
            "set featureGates.TimeSlicingSettings=true or featureGates.MPSSupport=true in the DRA driver's chart,"
            " or drop sharing from the claim"
        ),
        source_file("NVIDIA/k8s-dra-driver-gpu", "api/nvidia.com/resource/v1beta1"),
        fault=Fault.POD,
    ),
    KnownCause(
        "claim_mps_daemon_down",
        Where.START,
        ("MPS control daemon is not yet ready", "control daemon not yet ready"),
        "The MPS control daemon that the DRA driver starts for the claim does not get ready.",
        kubectl_fix(
            "get pods --all-namespaces --field-selector spec.nodeName=NODE",
            "its pod needs nvidia-cuda-mps-control and a shell under nvidiaDriverRoot; upgrade the DRA driver",
        ),
        DRA_CODE,
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "claim_device_gone",
        Where.START,
        ("requested device is not allocatable", "allocatable not found for device"),
        "The claim was given a device that the DRA driver no longer has, as after a change of the MIG layout.",
        kubectl_fix(
            "get resourceslices --field-selector spec.nodeName=NODE",
            "restart the DRA driver's kubelet plugin there, then create the pod and its claim again",
        ),
        DRA_CODE,
    ),
    KnownCause(
        "node_in_other_domain",
        Where.START,
        ("label already exists for a different ComputeDomain",),
        "The node still belongs to another ComputeDomain.",
        kubectl_fix(
            "get node NODE --label-columns resource.nvidia.com/computeDomain",
            "wait for that domain's job; if the domain is gone, remove the label",
        ),
        DRA_CODE,
        fault=Fault.POD,
    ),
    KnownCause(
        "iommu_off",
        Where.START | Where.DRA,
        ("IOMMU is not enabled in the kernel",),
        "A GPU is to be passed through, and the node's IOMMU is off.",
        once_idle("turn it on in the firmware, and boot with intel_iommu=on or amd_iommu=on"),
        DRA_CODE,
    ),
    KnownCause(
        "claim_config_unfit",
        Where.START,
        (
            "cannot apply GpuConfig to device",
            "cannot apply MigDeviceConfig to device",
            "cannot apply VfioDeviceConfig to device",
        ),
        "The pod's claim has a config for another kind of device than it was given.",
        in_pod("use GpuConfig for the class gpu.nvidia.com, and MigDeviceConfig for mig.nvidia.com"),
        DRA_CODE,
        fault=Fault.POD,
    ),
    KnownCause(
        "dra_spec_empty",
        Where.START | Where.DRA,
        ("invalid device, empty device edits",),
        "The DRA driver keeps what it learned of the GPUs at its start, which is void since the toolkit or "
        "the driver was replaced.",
        kubectl_fix(
            "get pods --all-namespaces --field-selector spec.nodeName=NODE",
            "restart the DRA driver's kubelet plugin there",
        ),
        thread("kubernetes-sigs/dra-driver-nvidia-gpu", 1144),
    ),
    KnownCause(
        "compute_domain_waits",
        Where.START,
        ("error asserting ComputeDomain Ready", "current node not ready in ComputeDomain"),
        "The pod waits for its ComputeDomain: the domain's daemon on this node is not ready, or fewer pods "
        "run than numNodes says.",
        kubectl_fix(
            "get computedomains --all-namespaces -o yaml",
            "set numNodes to the job's number of nodes or to 0, and mask the host's nvidia-imex.service",
        ),
        thread("kubernetes-sigs/dra-driver-nvidia-gpu", 1162),
        fault=Fault.POD,
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "dynamic_mig_no_room",
        Where.START,
        ("error creating GPU instance for ... Insufficient Resources",),
        "The GPU has no room for the claim's MIG instance, as instances that the DRA driver does not know are"
        " left on it.",
        once_idle(
            "remove them with nvidia-smi mig -dci and -dgi, keep the MIG manager off the node, and restart the "
            "DRA driver's pod"
        ),
        thread("kubernetes-sigs/dra-driver-nvidia-gpu", 35),
    ),
    KnownCause(
        "no_mediated_devices",
        Where.STACK,
        ("unable to read MDEV devices directory",),
        "The node has no mediated devices: the vGPU Manager's driver is not loaded, or SR-IOV or the IOMMU is off.",
        on_node(
            "ls /sys/class/mdev_bus",
            "mend the vGPU Manager's pod, with an image built from the host's vGPU package; turn on SR-IOV and "
            "the IOMMU in the firmware",
        ),
        thread("NVIDIA/gpu-operator", 591),
    ),
)
