"""The device plugin, with GPU Feature Discovery and the MPS daemon, and the kubelet's refusals of its GPUs."""

from __future__ import annotations

from ..fixes import (
    IMAGE_WITHOUT_DRIVER,
    describe_pod,
    faulty_image,
    in_pod,
    kubectl_fix,
    on_node,
    operator_setting,
    plugin_setting,
    pool_setting,
    talos,
)
from ..model import Advice, Fault, KnownCause, Platform, Rank, Where
from ..sources import (
    CONFIG_MANAGER,
    HEALTH_CHECK,
    OPERATOR_NOTES,
    PLUGIN_GUIDE,
    PLUGIN_MAIN,
    TOOLKIT_GUIDE,
    nvidia_guide,
    source_file,
    thread,
)

_REGISTERED = ("Registered device plugin",)

ROWS = (
    KnownCause(
        "mig_layout_not_uniform",
        Where.PLUGIN,
        (
            "More than one MIG device type present",
            "must be configured with the same migEnabled value",
            "Invalid configuration detected for mig-strategy=single",
        ),
        "The MIG strategy is single, and the node's GPUs are not all cut into one profile.",
        plugin_setting(
            "set the strategy to mixed (mig.strategy in the GPU Operator, migStrategy in the plugin's chart), "
            "or choose a uniform layout"
        ),
        source_file("NVIDIA/k8s-device-plugin", "internal/rm/device_map.go"),
    ),
    KnownCause(
        "mig_without_instances",
        Where.PLUGIN,
        ("has no MIG devices configured", "No MIG devices associated with", "has an invalid MIG configuration"),
        "MIG is on for a GPU that has no instances, as after a reboot, which removes them.",
        on_node(
            "nvidia-smi -L",
            "create the instances, with the label nvidia.com/mig.config or the pool's sharing; or turn MIG off "
            "with nvidia-smi -mig 0",
        ),
        source_file("NVIDIA/k8s-device-plugin", "internal/rm/device_map.go"),
        rank=Rank.ROOT,
    ),
    KnownCause(
        "mig_needs_capability",
        Where.PLUGIN,
        (
            "MIG devices ... Insufficient Permissions",
            "error building MIG device map ... Insufficient Permissions",
            "error getting MIG profile ... Insufficient Permissions",
            "memory info ... Insufficient Permissions",
            "device memory ... Insufficient Permissions",
            "missing MIG GPU instance capability path",
        ),
        "The plugin may not read the GPUs that are in MIG mode.",
        plugin_setting(
            "set migStrategy to single or mixed in its chart, which adds SYS_ADMIN and NVIDIA_MIG_MONITOR_DEVICES=all"
        ),
        source_file("NVIDIA/k8s-device-plugin", "deployments/helm/nvidia-device-plugin/templates/_helpers.tpl"),
    ),
    KnownCause(
        "unified_memory",
        Where.PLUGIN | Where.DRA,
        (
            "device memory: Not Supported",
            "memory info for device ... Not Supported",
            "get memory error ret=3",
            "get memory error ret=Not Supported",
        ),
        "This release cannot handle a GPU without memory of its own, such as the GB10.",
        plugin_setting(
            "upgrade it: the device plugin to 0.17.4 or later (nvidia_gpu_stack_device_plugin_image), the DRA "
            "driver to its newest"
        ),
        thread("kubernetes-sigs/dra-driver-nvidia-gpu", 1073),
        unless=("Ignoring error",),
        versions="device plugin before 0.17.4, DRA driver 25.12",
    ),
    KnownCause(
        "mps_with_mig",
        Where.PLUGIN,
        ("is not supported with MPS", "MPS is not supported for MIG devices", "MPS sharing is not supported"),
        "MPS sharing cannot be combined with MIG.",
        plugin_setting("choose one: turn MIG off on the node, or share by time-slicing"),
        PLUGIN_MAIN,
    ),
    KnownCause(
        "mps_without_root",
        Where.PLUGIN,
        ("using MPS requires --mps-root",),
        "The plugin shares by MPS, and was deployed without the MPS daemon's folder.",
        plugin_setting(
            "install it with its Helm chart or the GPU Operator, which set MPS_ROOT and run the MPS control daemon"
        ),
        PLUGIN_MAIN,
    ),
    KnownCause(
        "mps_too_many_replicas",
        Where.PLUGIN,
        ("maximum allowed replicas exceeded",),
        "The MPS config asks for more replicas than a GPU takes: 48, or 16 before Volta.",
        plugin_setting("lower replicas under sharing.mps, which is mps in the pool's sharing"),
        source_file("NVIDIA/k8s-device-plugin", "cmd/mps-control-daemon/mps/device.go"),
    ),
    KnownCause(
        "mps_under_selinux",
        Where.PLUGIN,
        ("error setting SELinux context",),
        "SELinux does not let the MPS daemon label its pipe.",
        plugin_setting("allow it in the node's policy, or share by time-slicing"),
        thread("NVIDIA/k8s-device-plugin", 1105),
        on={
            Platform.BOTTLEROCKET: Advice(
                pool_setting(
                    "share through Bottlerocket's own plugin (settings.kubelet-device-plugins.nvidia), and keep "
                    "this one off the node"
                )
            )
        },
    ),
    KnownCause(
        "mps_program_missing",
        Where.PLUGIN,
        ("nvidia-cuda-mps-control ... executable file not found",),
        "The pod has no nvidia-cuda-mps-control: the node's driver lacks it, or the pod runs without NVIDIA's runtime.",
        on_node(
            "which nvidia-cuda-mps-control",
            "install the driver's compute utilities if it is missing; otherwise set runtimeClassName=nvidia in "
            "the chart",
        ),
        thread("NVIDIA/k8s-device-plugin", 1105),
    ),
    KnownCause(
        "mps_daemon_missing",
        Where.PLUGIN,
        ("error waiting for MPS daemon",),
        "The plugin shares by MPS, and no MPS control daemon answers on the node.",
        kubectl_fix(
            "get node NODE --label-columns nvidia.com/mps.capable",
            "the daemon runs only with that label, which GPU Feature Discovery sets: install the plugin's chart "
            "with gfd.enabled=true",
        ),
        thread("NVIDIA/k8s-device-plugin", 762),
        rank=Rank.WAITING,
        over_by=_REGISTERED,
    ),
    KnownCause(
        "config_name_unknown",
        Where.PLUGIN,
        ("specified config ... does not exist",),
        "The node's label nvidia.com/device-plugin.config, or the default, names a key that the plugin's "
        "ConfigMap lacks.",
        kubectl_fix(
            "get node NODE --label-columns nvidia.com/device-plugin.config",
            "correct the label or the default, or add that key to the ConfigMap",
        ),
        CONFIG_MANAGER,
    ),
    KnownCause(
        "config_not_chosen",
        Where.PLUGIN,
        ("no config was set, no default was provided", "no configuration files available"),
        "The plugin's ConfigMap is empty, or has several configs and none is chosen for this node.",
        plugin_setting(
            "name a key in config.default (devicePlugin.config.default in the GPU Operator), or in the node's "
            "label nvidia.com/device-plugin.config"
        ),
        CONFIG_MANAGER,
    ),
    KnownCause(
        "too_few_replicas",
        Where.PLUGIN,
        ("number of replicas must be >= 2",),
        "The sharing config asks for fewer than 2 replicas.",
        plugin_setting("set replicas to 2 or more, or drop the section sharing"),
        source_file("NVIDIA/k8s-device-plugin", "api/config/v1/replicas.go"),
    ),
    KnownCause(
        "config_invalid",
        Where.PLUGIN,
        (
            "unable to parse config file",
            "error parsing config file",
            "error opening config file",
            "does not match any resource patterns",
            "devices to be replicated, but only",
        ),
        "The plugin's config file is missing or malformed.",
        plugin_setting(
            "mend its ConfigMap: it starts with version: v1, and sharing.timeSlicing.resources is a list of "
            "name and replicas"
        ),
        source_file("NVIDIA/k8s-device-plugin", "api/config/v1/config.go"),
    ),
    KnownCause(
        "flag_invalid",
        Where.PLUGIN,
        (
            "invalid --device-",
            "unknown MIG strategy",
            "invalid deviceListStrategy",
            "invalid IMEX channel IDs",
            "invalid --shared-devices-allocation-policy",
        ),
        "An option of the plugin has a value that this release does not know.",
        plugin_setting("correct the option that the evidence names, in its environment or its ConfigMap"),
        PLUGIN_MAIN,
    ),
    KnownCause(
        "cdi_without_driver_root",
        Where.PLUGIN,
        ("options are only supported on NVML-based systems",),
        "The plugin is set to use CDI, and does not find the driver's NVML library.",
        plugin_setting(
            "set nvidiaDriverRoot to where the driver is, and runtimeClassName=nvidia; on Jetson use "
            "deviceListStrategy=envvar"
        ),
        PLUGIN_MAIN,
    ),
    KnownCause(
        "imex_channel_missing",
        Where.PLUGIN,
        ("error querying IMEX channels",),
        "The plugin requires an IMEX channel that the node does not have.",
        plugin_setting("drop imex.required from its config, or load the driver with NVreg_CreateImexChannel0=1"),
        PLUGIN_GUIDE,
    ),
    KnownCause(
        "plugin_api_differs",
        Where.PLUGIN,
        ("Could not register device plugin ... unknown service", "Could not register device plugin ... API version"),
        "The plugin speaks another version of the device plugin API than the kubelet.",
        plugin_setting("use a current release of it (nvidia_gpu_stack_device_plugin_image)"),
        thread("NVIDIA/k8s-device-plugin", 32),
        over_by=_REGISTERED,
    ),
    KnownCause(
        "kubelet_socket_elsewhere",
        Where.PLUGIN,
        (
            "Could not register device plugin",
            "Could not contact Kubelet",
            "failed to create FS watcher ... no such file",
            "Failed to created FS watcher",
        ),
        "The plugin cannot register with the kubelet, whose socket is not in the folder that the pod mounts, or "
        "SELinux forbids it.",
        on_node(
            "sudo ls -lZ /var/lib/kubelet/device-plugins/kubelet.sock",
            "mount that folder, which the kubelet's root-dir does not move; under SELinux run the plugin privileged",
        ),
        thread("k3s-io/k3s", 2664),
        over_by=_REGISTERED,
    ),
    KnownCause(
        "feature_file_forbidden",
        Where.PLUGIN,
        ("features.d ... permission denied", "error atomically writing file ... permission denied"),
        "GPU Feature Discovery may not write its file of labels, as under enforcing SELinux.",
        operator_setting("add USE_NODE_FEATURE_API=true to gfd.env"),
        OPERATOR_NOTES,
    ),
    KnownCause(
        "plugin_too_old_for_gpu",
        Where.PLUGIN,
        (
            "error getting driver version: Version",
            "failed to create architecture labels",
            "error getting fabric IDs ... Not Supported",
        ),
        "This release of GPU Feature Discovery does not understand the node's GPU or driver.",
        plugin_setting("upgrade the plugin's chart or the GPU Operator"),
        source_file("NVIDIA/k8s-device-plugin", "internal/lm/nvml.go"),
    ),
    KnownCause(
        "nvml_forbidden",
        Where.STACK | Where.START | Where.WORKLOAD,
        (
            "initialize NVML: Insufficient Permissions",
            "nvml error: insufficient permissions",
            "initialize NVML: ERROR_NO_PERMISSION",
        ),
        "The container may not open NVIDIA's device files: SELinux forbids it, or only a group may use them.",
        on_node(
            "sh -c 'ls -lZ /dev/nvidia*'",
            "under SELinux, run setsebool -P container_use_devices 1; otherwise load the driver with "
            "NVreg_DeviceFileMode=0666, or add the files' group to the pod",
        ),
        TOOLKIT_GUIDE,
    ),
    KnownCause(
        "nvml_too_old",
        Where.STACK,
        ("undefined symbol: nvml", "ERROR_FUNCTION_NOT_FOUND"),
        "The component calls a function that the node's older driver does not have.",
        describe_pod(
            "upgrade the driver (nvidia_gpu_stack_driver_version, or the GPU Operator's driver.version), or use "
            "an earlier image of the component"
        ),
        thread("NVIDIA/k8s-device-plugin", 66),
    ),
    KnownCause(
        "driver_not_loaded",
        Where.STACK | Where.START | Where.WORKLOAD,
        ("driver not loaded", "DRIVER_NOT_LOADED", "couldn't communicate with the NVIDIA driver"),
        "The driver's libraries are there, and its kernel module is not loaded or its device files are missing, "
        "as after a kernel upgrade or on a node without a GPU.",
        on_node(
            "sudo modprobe nvidia",
            "then run nvidia-smi, which creates the device files; if the module is not found, install the "
            "running kernel's headers and build the driver again",
        ),
        thread("awslabs/amazon-eks-ami", 1470),
        unless=("sql",),
        rank=Rank.GENERAL,
        on={
            **faulty_image(
                "The node image has the driver's libraries, and the kernel module is not loaded: the image does "
                "not suit this GPU, or the node has none."
            ),
            Platform.TALOS: Advice(
                talos("list nvidia, nvidia_uvm, nvidia_drm and nvidia_modeset under machine.kernel.modules")
            ),
        },
        over_by=_REGISTERED,
    ),
    KnownCause(
        "no_library",
        Where.STACK,
        (
            "library_not_found",
            "libnvidia-ml.so.1: cannot open",
            "libnvidia-ml.so: cannot open",
            "could not load nvml",
            "incompatible platform",
            "incompatible strategy",
            "invalid device discovery strategy",
            "NVML Shared Library Not Found",
            "NVML doesn't exist on this system",
            "couldn't find libnvidia-ml.so",
            "unsupported strategy auto",
            "No valid resources detected",
        ),
        "Either the host has no driver, or the pod runs without NVIDIA's runtime: make that the default, or set "
        "runtimeClassName.",
        on_node(
            "nvidia-smi",
            "if that fails, install the driver; otherwise install the toolkit, and give the pod "
            "runtimeClassName: nvidia or set nvidia_gpu_stack_default_runtime",
        ),
        PLUGIN_GUIDE,
        rank=Rank.GENERAL,
        on=IMAGE_WITHOUT_DRIVER,
        over_by=_REGISTERED,
    ),
    KnownCause(
        "driver_sees_no_gpu",
        Where.STACK,
        (
            "no devices were found",
            "No devices found. Waiting indefinitely",
            "no GPU devices detected",
            "no supported GPU devices found",
        ),
        "The driver shows the container no GPU. Blackwell and later need the open kernel modules.",
        on_node(
            "nvidia-smi -L",
            "if that lists none, use the open modules (driver.kernelModuleType=open), and see "
            "what sudo dmesg says of RmInitAdapter; if it "
            "lists them, give the pod NVIDIA's runtime and NVIDIA_VISIBLE_DEVICES=all, and write the CDI spec "
            "again",
        ),
        thread("kaito-project/kaito", 2326),
        rank=Rank.GENERAL,
        unless=("Mellanox",),
    ),
    KnownCause(
        "shared_gpu_asked_twice",
        Where.START,
        ("maximum request size for shared resources is 1", "GPU sharing ... at most 1 nvidia.com/gpu"),
        "The pod asks for several shares of a GPU, and the node allows one.",
        in_pod(
            "ask for 1, or set failRequestsGreaterThanOne: false in the plugin's config; more shares give no "
            "more compute"
        ),
        nvidia_guide("gpu-operator/gpu-sharing.rst"),
        fault=Fault.POD,
    ),
    KnownCause(
        "link_query_fails",
        Where.START,
        ("unable to get device link information", "error getting NVLink for devices"),
        "The plugin cannot read the links between the GPUs, so the kubelet rejects GPU pods: a GPU is failing, or "
        "the plugin has lost its access to them.",
        on_node(
            "nvidia-smi topo -m",
            "if that works, restart the device plugin's pod and upgrade it; if not, reboot the node once it is idle",
        ),
        source_file("NVIDIA/k8s-device-plugin", "internal/rm/nvml_manager.go"),
    ),
    KnownCause(
        "admitted_before_plugin",
        Where.START,
        ("cannot allocate unhealthy devices nvidia.com/", "cannot allocate unregistered device nvidia.com/"),
        "The kubelet admitted the pod while the plugin offered no healthy GPU, as happens after a reboot, and "
        "does not try a rejected pod again.",
        in_pod("delete the rejected pod and create it again once the node offers GPUs; drain a node before it reboots"),
        thread("openshift/instaslice-operator", 140),
        fault=Fault.POD,
    ),
    KnownCause(
        "bound_before_plugin",
        Where.START,
        ("didn't have enough resource: nvidia.com/ ... capacity: 0",),
        "The pod was bound to the node before the device plugin offered its GPUs, and the kubelet does not try a "
        "rejected pod again.",
        in_pod(
            "drop nodeName and create it again; upgrade an autoscaler that binds pods itself, as early releases "
            "of Karpenter did"
        ),
        thread("aws/karpenter-provider-aws", 1459),
        fault=Fault.POD,
    ),
    KnownCause(
        "gpus_all_taken",
        Where.START,
        ("didn't have enough resource: nvidia.com/",),
        "The pod was bound to a node whose GPUs were all taken: it has a nodeName, or a second scheduler placed it.",
        in_pod("use a nodeSelector instead of nodeName, and one scheduler for all GPU pods; then create it again"),
        thread("aws/karpenter-provider-aws", 1459),
        fault=Fault.POD,
    ),
    KnownCause(
        "gpus_span_numa_nodes",
        Where.START,
        ("cannot be allocated with Topology locality",),
        "The kubelet's topology policy wants the pod's GPUs, CPUs and memory on one NUMA node, and none has "
        "them all free.",
        in_pod("ask for no more than one NUMA node has, or give the kubelet topologyManagerPolicy: best-effort"),
        source_file("kubernetes/kubernetes", "pkg/kubelet/cm/topologymanager/topology_manager.go"),
        fault=Fault.POD,
    ),
    KnownCause(
        "kubelet_remembers_old_gpus",
        Where.START,
        ("invalid allocation request ... unknown device", "invalid request: unknown device"),
        "The kubelet hands out a device that the plugin does not have: the GPUs, their MIG layout or their "
        "sharing changed, or two plugins serve the node.",
        on_node(
            "sudo systemctl restart kubelet", "running pods stay; keep one plugin on the node, and restart its pod"
        ),
        source_file("NVIDIA/k8s-device-plugin", "internal/rm/rm.go"),
    ),
    KnownCause(
        "gpus_counted_twice",
        Where.START,
        ("requested number of devices unavailable for nvidia.com/",),
        "The kubelet has fewer free GPUs than the scheduler counted: a pod that was deleted by force still holds "
        "some, or the pod bypassed the scheduler.",
        on_node("sudo systemctl restart kubelet", "running pods stay; avoid nodeName and forced deletion for GPU pods"),
        thread("kubernetes/kubernetes", 130145),
    ),
    KnownCause(
        "sharing_scheduler_bypassed",
        Where.START,
        ("no binding pod found on node",),
        "HAMi's plugin serves only pods that its scheduler placed, and this one went past it: it has a "
        "nodeName or is privileged, or the webhook is not reached.",
        in_pod(
            "drop nodeName and privileged, and see that the pod gets schedulerName: hami-scheduler; if not, mend "
            "the API server's route to the webhook"
        ),
        thread("Project-HAMi/HAMi", 653),
        fault=Fault.POD,
    ),
    KnownCause(
        "plugin_died_allocating",
        Where.START,
        (
            "Allocate failed due to ... transport is closing",
            "Allocate failed due to ... error reading from server: EOF",
        ),
        "The device plugin ended while it gave the pod its devices, and the kubelet does not try a rejected pod again.",
        kubectl_fix(
            "get pods --all-namespaces --field-selector spec.nodeName=NODE",
            "if the plugin restarts, upgrade it or raise its memory limit; then create the pod again",
        ),
        thread("Project-HAMi/HAMi", 71),
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "plugin_too_old_for_wsl",
        Where.PLUGIN,
        ("GPU device minor number: Not Supported",),
        "This release of the plugin expects Linux's device files, which WSL does not have.",
        plugin_setting("upgrade it (nvidia_gpu_stack_device_plugin_image)"),
        thread("NVIDIA/k8s-device-plugin", 332),
    ),
    KnownCause(
        "discovery_lacks_node_name",
        Where.PLUGIN,
        ('"nvidia-features-for-" is invalid',),
        "GPU Feature Discovery was not told its node's name.",
        plugin_setting(
            "set NODE_NAME from spec.nodeName, and let its role create nodefeatures; the chart of the image's "
            "release does both"
        ),
        thread("NVIDIA/gpu-feature-discovery", 47),
    ),
    KnownCause(
        "health_check_unsupported",
        Where.PLUGIN,
        (
            "too old to support healthchecking",
            "Could not determine device placement",
            "Marking device ... as unhealthy: ",
        ),
        "The plugin cannot watch this GPU for errors, and so marks it as unhealthy.",
        plugin_setting("if nvidia-smi works on the node, upgrade the plugin, or set DP_DISABLE_HEALTHCHECKS=all"),
        HEALTH_CHECK,
        rank=Rank.GENERAL,
        unless=("Xid",),
    ),
    KnownCause(
        "config_manager_alone",
        Where.PLUGIN,
        ("no process found",),
        "The plugin's sidecar does not find the plugin's process, to tell it of a new config.",
        plugin_setting("set shareProcessNamespace: true; if it is set, the plugin's own container has failed"),
        CONFIG_MANAGER,
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "gke_partitions_missing",
        Where.PLUGIN,
        ("does not match expected partition count",),
        "The GPU does not have the MIG partitions that its pool names, as their installer has not run or its "
        "reboot is due.",
        pool_setting(
            "see that gpu-partition-size fits the GPU, and that the driver's installer runs the container "
            "partition-gpus"
        ),
        source_file("GoogleCloudPlatform/container-engine-accelerators", "pkg/gpu/nvidia/mig/mig.go"),
    ),
)
