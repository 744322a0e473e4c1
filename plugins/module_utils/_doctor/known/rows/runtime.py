"""Why a container does not start: the container runtime, CDI and NVIDIA's hook, as the kubelet quotes them."""

from __future__ import annotations

from ...codes import Code
from ..fixes import (
    BY_CONTAINERD_PATH,
    IMAGE_WITHOUT_DRIVER,
    INSTALL_DRIVER,
    REFRESH_CDI,
    UPGRADE_TOOLKIT,
    describe_pod,
    in_pod,
    kubectl_fix,
    on_node,
    operator_setting,
    talos,
)
from ..model import Advice, Fault, KnownCause, Platform, Rank, Where
from ..sources import (
    HOOK,
    OPERATOR_GUIDE,
    OPERATOR_NOTES,
    TALOS_GUIDE,
    nvidia_guide,
    source_file,
    thread,
)

ROWS = (
    KnownCause(
        "handler_missing",
        Where.START,
        (
            "no runtime for ... nvidia ... is configured",
            "failed to find runtime handler nvidia",
            'RuntimeHandler "nvidia" not supported',
        ),
        "The container runtime has no handler for NVIDIA's RuntimeClass: the toolkit has not set it up, or wrote "
        "to a config that the runtime does not read.",
        on_node(
            "sudo nvidia-ctk runtime configure --runtime=containerd",
            "then restart containerd. With the GPU Operator, its driver and toolkit pods must be ready first, "
            "and the imports of containerd's config must cover conf.d",
        ),
        OPERATOR_GUIDE,
        code=Code.RUNTIME_HANDLER_MISSING,
        on={**BY_CONTAINERD_PATH, Platform.TALOS: Advice(talos("add the extension nvidia-container-toolkit"))},
    ),
    KnownCause(
        "handler_without_type",
        Where.START,
        ("container.Runtime.Name must be set",),
        "The nvidia handler in containerd's config has no runtime_type, as the toolkit found none to copy into "
        "its drop-in.",
        on_node(
            "sudo grep -rn runtime_type /etc/containerd",
            'give the runtimes runc and nvidia runtime_type = "io.containerd.runc.v2", and restart containerd; '
            "the toolkit copies it from the root config's runc when its pod restarts",
        ),
        thread("NVIDIA/nvidia-container-toolkit", 1956),
    ),
    KnownCause(
        "runtime_binary_missing",
        Where.START,
        (
            "nvidia-container-runtime: no such file",
            'nvidia-container-runtime": executable file not found',
            'nvidia-container-runtime\\": executable file not found',
            "nvidia-container-runtime-hook: no such file",
            "nvidia-cdi-hook: no such file",
            "nvidia-ctk: no such file",
            "nvidia-container-runtime-hook ... executable file not found",
        ),
        "The container runtime's config or a CDI spec names a program of the NVIDIA Container Toolkit that is not "
        "on the node.",
        on_node(
            "sudo grep -rn nvidia /etc/containerd /etc/cdi /var/run/cdi",
            "install nvidia-container-toolkit or correct the path, or remove what an uninstalled GPU Operator "
            "left; then restart containerd",
        ),
        thread("Azure/aksArc", 272),
        on={
            Platform.TALOS: Advice(
                operator_setting("add NVIDIA_CDI_HOOK_PATH=/usr/local/bin/nvidia-cdi-hook to devicePlugin.env"),
                "Talos keeps the toolkit's programs in /usr/local/bin, and the CDI spec looks for them in /usr/bin.",
            )
        },
    ),
    KnownCause(
        "runc_not_found",
        Where.START,
        ("no runtime binary found from candidate list",),
        "NVIDIA's runtime cannot find runc or crun, which this distribution keeps outside the PATH.",
        on_node(
            "sudo nvidia-ctk config",
            "put the full path of runc in nvidia-container-runtime.runtimes, or link it into /usr/bin",
        ),
        source_file("NVIDIA/nvidia-container-toolkit", "internal/oci/runtime_low_level.go"),
    ),
    KnownCause(
        "cgroup_driver_differs",
        Where.START,
        (
            "mount error: open failed: /sys/fs/cgroup/devices/",
            "expected cgroupsPath to be of format",
        ),
        "The runtime's handler and the kubelet use different cgroup drivers.",
        on_node(
            "sudo grep -rn SystemdCgroup /etc/containerd",
            "give the runc and nvidia handlers the value that fits the kubelet's cgroupDriver, and restart containerd",
        ),
        thread("NVIDIA/nvidia-docker", 1788),
    ),
    KnownCause(
        "sandbox_killed",
        Where.START,
        ("Pod sandbox changed, it will be killed",),
        "Its sandbox is killed again and again, as when the runtime's nvidia handler lacks the SystemdCgroup "
        "setting that the kubelet's cgroup driver needs.",
        on_node(
            "sudo grep -rn SystemdCgroup /etc/containerd /var/lib/rancher --include=*.toml",
            "set SystemdCgroup = true in the options of the nvidia handler too, and restart containerd; k3s and "
            "RKE2 do so in releases since October 2023",
        ),
        thread("k3s-io/k3s", 7130),
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "sandbox_dies_at_once",
        Where.STACK,
        ("lstat on namespace path ... no such file", "failed to get sandbox container task"),
        "Its sandbox ends before the container starts, as when an old NVIDIA runtime does not fit the node's runc.",
        UPGRADE_TOOLKIT,
        thread("k3s-io/k3s", 4391),
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "image_name_unset",
        Where.START,
        ("FILLED_BY_THE_OPERATOR",),
        "The GPU Operator has not filled in the name of an image.",
        operator_setting("give each component a repository, an image and a version, or upgrade the GPU Operator"),
        thread("NVIDIA/gpu-operator", 366),
    ),
    KnownCause(
        "cni_path_lost",
        Where.STACK,
        ("failed to find plugin ... in path [/opt/cni/bin]",),
        "The CNI's programs are not where containerd looks, as happens when the toolkit rewrites its config with "
        "default paths.",
        operator_setting(
            "add RUNTIME_CONFIG_SOURCE=file to toolkit.env; then restore the CNI's bin_dir in containerd's "
            "config, or replace the node"
        ),
        thread("NVIDIA/nvidia-container-toolkit", 1222),
        versions="GKE 1.33 and later",
    ),
    KnownCause(
        "runtime_without_driver",
        Where.START,
        (
            "construct device spec generators ... ERROR_LIBRARY_NOT_FOUND",
            "OCI runtime create failed ... ERROR_LIBRARY_NOT_FOUND",
            "initialization error: load library failed",
            "initialization error: driver error: failed to process request",
            "initialization error: change root failed",
        ),
        "NVIDIA's runtime finds no driver on the node: none is installed, or the toolkit's root is not where the "
        "driver is.",
        INSTALL_DRIVER,
        HOOK,
        rank=Rank.ROOT,
        on=IMAGE_WITHOUT_DRIVER,
    ),
    KnownCause(
        "driver_rpc_timeout",
        Where.START,
        ("driver rpc error: timed out", "driver error: timed out"),
        "The driver took too long to answer the toolkit: without persistence mode it starts every GPU each time, "
        "or a GPU is failing.",
        on_node(
            "sudo nvidia-smi -pm 1",
            "keep nvidia-persistenced enabled; if sudo dmesg shows an Xid, reboot the node once it is idle",
        ),
        OPERATOR_GUIDE,
    ),
    KnownCause(
        "image_requires_newer_driver",
        Where.START,
        (
            "unsatisfied condition: cuda>=",
            "unsatisfied condition: driver",
            "unsatisfied condition: brand",
            "requirements not met: ... cuda>=",
        ),
        "The image's CUDA needs a newer driver than the node has.",
        in_pod("use an older image, built for the CUDA that nvidia-smi shows on the node; or upgrade the driver"),
        HOOK,
        fault=Fault.POD,
    ),
    KnownCause(
        "image_holds_driver_files",
        Where.START,
        ("mount error: file creation failed ... file exists",),
        "The image already has a file of the driver, which the toolkit cannot mount over.",
        in_pod(
            "use an image without the driver's packages, nvidia-smi and libnvidia-ml; if it ran before the "
            "node's image changed, upgrade the node's toolkit"
        ),
        thread("awslabs/amazon-eks-ami", 2165),
        fault=Fault.POD,
    ),
    KnownCause(
        "pod_mounts_over_socket",
        Where.START,
        ("nvidia-persistenced/socket: no such device or address",),
        "The pod mounts the host's /run or /var/run, over which the toolkit cannot mount the persistence daemon's "
        "socket.",
        in_pod("mount only the folder that it needs, or mount it elsewhere"),
        thread("NVIDIA/nvidia-docker", 1690),
        fault=Fault.POD,
    ),
    KnownCause(
        "mount_is_read_only",
        Where.START,
        ("mount error: file creation failed ... read-only file system",),
        "The toolkit mounts a file of the driver into a folder that the pod has mounted read-only.",
        in_pod("move or drop that volume; a container that needs no GPU can set NVIDIA_VISIBLE_DEVICES=void"),
        HOOK,
        fault=Fault.POD,
    ),
    KnownCause(
        "persistence_daemon_down",
        Where.START,
        ("nvidia-persistenced/socket ... no such file", "nvidia-fabricmanager/socket ... no such file"),
        "The CDI spec mounts the socket of a daemon of the driver that no longer runs.",
        on_node(
            "sudo systemctl enable --now nvidia-persistenced",
            "likewise nvidia-fabricmanager on NVSwitch; or write the spec again with nvidia-ctk cdi generate",
        ),
        nvidia_guide("container-toolkit/cdi-support.md"),
    ),
    KnownCause(
        "device_root_wrong",
        Where.START,
        ("stat /run/nvidia/driver/dev/ ... no such file",),
        "The plugin hands out device files under /run/nvidia/driver, where there are none: the driver is the "
        "host's, or its pod has restarted.",
        describe_pod(
            "with a host's driver, set nvidiaDriverRoot to /; otherwise restart the plugin's pod once the "
            "driver's is ready"
        ),
        thread("NVIDIA/gpu-operator", 377),
    ),
    KnownCause(
        "device_nodes_missing",
        Where.START | Where.PLUGIN | Where.TOOLKIT,
        (
            'failed to stat CDI host device "/dev/nvidia',
            'failed to stat CDI host device \\"/dev/nvidia',
            "stat failed: /dev/nvidia",
            "stat /dev/nvidia ... no such file",
            "failed to create control device nodes",
            "adding custom device ... /dev/nvidia",
        ),
        "A device file of the driver is missing on the node, as before the first use of nvidia-uvm or "
        "nvidia-modeset after a boot.",
        on_node(
            "sudo nvidia-ctk system create-device-nodes --control-devices --load-kernel-modules",
            "run it and nvidia-smi at each boot, before the kubelet; then write the CDI spec again or restart "
            "the plugin's pod",
        ),
        thread("NVIDIA/k8s-device-plugin", 222),
        on={Platform.GKE: IMAGE_WITHOUT_DRIVER[Platform.GKE]},
    ),
    KnownCause(
        "cdi_spec_outdated",
        Where.START,
        (
            "failed to stat CDI host device ... /dev/dri/",
            "failed to fulfil mount request ... nvidia",
            "failed to fulfil mount request ... libnvidia-",
            "failed to fulfil mount request ... libcuda",
            "failed to fulfil mount request ... _nvidia",
            "error mounting ... libnvidia- ... no such file",
            "error mounting ... _nvidia ... no such file",
            "cannot stat ... libnvidia-",
            "cannot stat ... _nvidia.so",
        ),
        "The CDI spec names files of a driver version that is no longer on the node.",
        REFRESH_CDI,
        nvidia_guide("container-toolkit/cdi-support.md"),
    ),
    KnownCause(
        "cdi_management_spec_missing",
        Where.START,
        ("unresolvable CDI devices management.nvidia.com/gpu=all",),
        "The CDI spec for management containers is missing: the toolkit's pod has yet to write it, or the GPU "
        "Operator runs with CDI and without its toolkit.",
        operator_setting(
            "mend the toolkit's pod if it is not ready, and if that fails in the same way, make runc the node's "
            "default runtime; with a toolkit of the host's, set cdi.enabled=false"
        ),
        nvidia_guide("gpu-operator/cdi.rst"),
    ),
    KnownCause(
        "cdi_through_runtime_class",
        Where.START,
        ("unresolvable CDI devices management.nvidia.com/gpu=",),
        "With CDI on, NVIDIA's RuntimeClass serves management containers, whose spec has only the device all. "
        "This pod asks it for single GPUs.",
        in_pod(
            "drop runtimeClassName and NVIDIA_VISIBLE_DEVICES, and ask for nvidia.com/gpu; also remove a "
            "DEVICE_LIST_STRATEGY of your own from the plugin, or set cdi.enabled=false"
        ),
        thread("NVIDIA/nvidia-container-toolkit", 1239),
        fault=Fault.POD,
    ),
    KnownCause(
        "cdi_plugin_spec_missing",
        Where.START,
        ("unresolvable CDI devices k8s.device-plugin.nvidia.com",),
        "The container runtime does not find the CDI spec that the device plugin writes in /var/run/cdi.",
        on_node(
            "ls /var/run/cdi",
            "if the plugin's spec is missing, restart the plugin's pod; otherwise add that folder to "
            "containerd's cdi_spec_dirs, with enable_cdi = true",
        ),
        nvidia_guide("gpu-operator/cdi.rst"),
    ),
    KnownCause(
        "cdi_claim_spec_missing",
        Where.START,
        ("unresolvable CDI devices k8s.gpu.nvidia.com", "unresolvable CDI devices k8s.compute-domain.nvidia.com"),
        "The CDI spec of the pod's claim is gone, as after a reboot, or containerd does not read the DRA driver's "
        "folder.",
        on_node(
            "ls /var/run/cdi",
            "create the pod again, so that its claim is prepared anew; containerd's cdi_spec_dirs must have "
            "that folder",
        ),
        thread("kubernetes/kubernetes", 141433),
    ),
    KnownCause(
        "cdi_device_unknown",
        Where.START,
        ("unresolvable CDI devices nvidia.com/", "unresolvable CDI devices runtime.nvidia.com"),
        "The node's CDI spec is missing, or does not name the GPU as the device plugin does.",
        REFRESH_CDI,
        thread("NVIDIA/nvidia-container-toolkit", 1895),
    ),
    KnownCause(
        "cdi_hook_unknown",
        Where.START,
        (
            "No help topic for ... enable-cuda-compat",
            "No help topic for ... disable-device-node-modification",
            "No help topic for ... create-soname-symlinks",
            "error running createContainer hook ... flag provided but not defined",
        ),
        "The CDI spec was written by a newer plugin or toolkit than the node's nvidia-cdi-hook, which lacks one "
        "of its hooks.",
        UPGRADE_TOOLKIT,
        thread("kubernetes-sigs/dra-driver-nvidia-gpu", 568),
    ),
    KnownCause(
        "hook_in_cdi_mode",
        Where.START,
        ("invoking the NVIDIA Container Runtime Hook directly",),
        "NVIDIA's legacy hook is called although the toolkit is in CDI mode, as by an old OCI hook file.",
        on_node(
            "ls /usr/share/containers/oci/hooks.d /run/containers/oci/hooks.d",
            "remove NVIDIA's hook file, or set nvidia-container-runtime.mode back to auto",
        ),
        source_file("NVIDIA/nvidia-container-toolkit", "cmd/nvidia-container-runtime-hook/hook_config.go"),
    ),
    KnownCause(
        "user_namespace",
        Where.START,
        (
            "error creating device nodes: mount /dev/nvidia",
            "failed to determine container root ... permission denied",
            "failed to load OCI spec ... permission denied",
            "read status from sync socket: No such process",
        ),
        "NVIDIA's CDI hook cannot run in a pod with a user namespace of its own.",
        in_pod("drop hostUsers: false, or CRI-O's annotation userns-mode"),
        OPERATOR_NOTES,
        fault=Fault.POD,
    ),
    KnownCause(
        "ldcache_hook_cannot_pivot",
        Where.START,
        ("error running pivot_root",),
        "The toolkit's hook for the loader's cache uses pivot_root, which fails on a system that runs from RAM.",
        on_node(
            "nvidia-ctk --version",
            "move to the newest toolkit or back to 1.17, or set nvidia-container-runtime.mode=legacy",
        ),
        thread("NVIDIA/nvidia-container-toolkit", 1385),
        versions="toolkit 1.18.0",
    ),
    KnownCause(
        "link_hook_fails",
        Where.START,
        ("failed to check if link exists", "error running ... hook ... failed to create link"),
        "The toolkit's hook cannot make a library's link, as the image has one of that name.",
        UPGRADE_TOOLKIT,
        thread("NVIDIA/nvidia-container-toolkit", 772),
        versions="toolkit 1.17.0",
    ),
    KnownCause(
        "profile_hook_cannot_write",
        Where.START,
        ("failed to create application profiles directory",),
        "The toolkit's hook writes under /etc/nvidia in the container, where the pod has a read-only volume.",
        describe_pod(
            "mount that volume elsewhere, or use another release of the toolkit, which on a cloud is another node image"
        ),
        thread("awslabs/amazon-eks-ami", 2790),
        fault=Fault.POD,
        versions="toolkit 1.20.0",
    ),
    KnownCause(
        "ldconfig_not_found",
        Where.START,
        (
            "ldcache error: process /sbin/ldconfig.real failed",
            "ldcache error: open failed",
            "ldconfig.real: no such file",
        ),
        "The toolkit's config names an ldconfig that this system does not have.",
        on_node(
            "sudo nvidia-ctk config --in-place --set nvidia-container-cli.ldconfig=@/sbin/ldconfig",
            "Ubuntu's is @/sbin/ldconfig.real. For the GPU Operator's toolkit, as on kind, link /sbin/ldconfig.real "
            "to /sbin/ldconfig instead",
        ),
        HOOK,
    ),
    KnownCause(
        "ldconfig_fails",
        Where.START,
        ("nvidia-container-cli ... ldcache error",),
        "The toolkit's legacy hook fails in ldconfig, as after an upgrade of the host's C library or of the toolkit.",
        on_node(
            "sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml",
            "then nvidia-ctk config --in-place --set nvidia-container-runtime.mode=cdi, which needs no such "
            "hook; or upgrade the toolkit",
        ),
        thread("NVIDIA/k8s-device-plugin", 1400),
    ),
    KnownCause(
        "device_filter_hardened",
        Where.START,
        ("failed to add device rules ... load program",),
        "The kernel refuses the toolkit's eBPF device filter, as it does with net.core.bpf_jit_harden=2.",
        on_node("sudo sysctl -w net.core.bpf_jit_harden=1", "keep it in /etc/sysctl.d; CDI mode needs no such filter"),
        TALOS_GUIDE,
        on={Platform.TALOS: Advice(talos("set net.core.bpf_jit_harden: 1 under machine.sysctls"))},
    ),
    KnownCause(
        "device_cgroup_forbidden",
        Where.START,
        ("bpf_prog_query(BPF_CGROUP_DEVICE) failed", "failed to add device rules"),
        "The toolkit may not change the device cgroup, as on a node that is itself an unprivileged container or "
        "is rootless.",
        on_node(
            "sudo nvidia-ctk config --in-place --set nvidia-container-cli.no-cgroups=true",
            "only on such a node; elsewhere upgrade the toolkit, or use CDI",
        ),
        thread("NVIDIA/nvidia-container-toolkit", 139),
    ),
    KnownCause(
        "toolkit_lacks_cgroup_v2",
        Where.START,
        ("cgroup subsystem devices not found",),
        "The NVIDIA Container Toolkit is too old for cgroup v2.",
        UPGRADE_TOOLKIT,
        thread("NVIDIA/k8s-device-plugin", 324),
        versions="toolkit before 1.8",
    ),
    KnownCause(
        "toolkit_for_newer_system",
        Where.START | Where.TOOLKIT | Where.VALIDATOR,
        ("GLIBC_ ... not found (required by ... nvidia",),
        "The toolkit's programs were built for a newer C library than the node has.",
        operator_setting(
            "set toolkit.version to a tag for an older system, such as one that ends in ubi8 or centos7, or "
            "upgrade the node's system"
        ),
        OPERATOR_NOTES,
        unless=("kubevirt",),
    ),
    KnownCause(
        "toolkit_packages_differ",
        Where.START,
        (
            "nvidia-container-cli ... unrecognized option",
            "nvidia-container-cli ... undefined symbol",
            "nvidia-container-cli ... error while loading shared libraries",
            "nvidia-container-cli ... version `NVC_",
        ),
        "The packages of the NVIDIA Container Toolkit are of different versions, or one is missing.",
        on_node(
            "nvidia-container-cli --version",
            "install nvidia-container-toolkit, its -base, libnvidia-container-tools and libnvidia-container1 at "
            "one version (nvidia_gpu_stack_toolkit_version)",
        ),
        nvidia_guide("container-toolkit/release-notes.md"),
    ),
    KnownCause(
        "share_not_assigned",
        Where.START,
        ("device error: no-gpu-has-",),
        "The plugin for shared GPUs found no GPU assigned to the pod, as its scheduler extender did not place it.",
        describe_pod("add the gpushare extender to kube-scheduler's config, drop nodeName, and create the pod again"),
        thread("NVIDIA/nvidia-container-toolkit", 223),
        fault=Fault.POD,
    ),
    KnownCause(
        "volume_list_ignored",
        Where.START,
        ("device error: /var/run/nvidia-container-devices",),
        "The plugin lists GPUs as volume mounts, and the toolkit is not set to read them, or has lost that "
        "setting in an upgrade.",
        on_node(
            "sudo nvidia-ctk config --in-place --set accept-nvidia-visible-devices-as-volume-mounts=true",
            "and upgrade toolkit 1.14.0, which misses its config",
        ),
        thread("NVIDIA/nvidia-container-toolkit", 108),
    ),
    KnownCause(
        "gpu_id_unknown",
        Where.START,
        ("device error: ... unknown device", "failed to get device handle from UUID"),
        "The container is given a GPU that the node does not have: its MIG layout or its GPUs changed, or the pod "
        "sets NVIDIA_VISIBLE_DEVICES itself.",
        in_pod(
            "drop NVIDIA_VISIBLE_DEVICES if it is set; otherwise restart the device plugin's pod, and create "
            "this pod again"
        ),
        HOOK,
    ),
    KnownCause(
        "mig_needs_privilege",
        Where.START,
        ("insufficient privileges to read device list", "cannot set MIG_ ... in non privileged container"),
        "The container sets a variable of NVIDIA's that only a privileged container may use.",
        in_pod(
            "drop NVIDIA_MIG_CONFIG_DEVICES, NVIDIA_MIG_MONITOR_DEVICES and NVIDIA_VISIBLE_DEVICES, or make a "
            "monitoring pod privileged"
        ),
        source_file("NVIDIA/nvidia-container-toolkit", "cmd/nvidia-container-runtime-hook/container_config.go"),
        fault=Fault.POD,
    ),
    KnownCause(
        "capability_unknown",
        Where.START,
        ("unsupported capabilities found in", "unknown driver capability"),
        "The container's NVIDIA_DRIVER_CAPABILITIES names a capability that the node's toolkit does not allow.",
        in_pod("set NVIDIA_DRIVER_CAPABILITIES=compute,utility, or all"),
        source_file("NVIDIA/nvidia-container-toolkit", "cmd/nvidia-container-runtime-hook/container_config.go"),
        fault=Fault.POD,
    ),
    KnownCause(
        "wsl_without_gpu",
        Where.START,
        ("WSL environment detected but no adapters were found",),
        "WSL shows no GPU to Linux.",
        on_node("ls /dev/dxg", "install NVIDIA's driver on Windows and none in Linux, then run wsl --update"),
        HOOK,
    ),
    KnownCause(
        "hook_fails_under_crun",
        Where.START,
        ("error executing hook ... nvidia-container-runtime-hook",),
        "NVIDIA's hook fails under crun, which hides its message. One release of crun broke the hook; it also "
        "fails while the driver is not ready.",
        operator_setting(
            "once the driver's pod is ready, upgrade crun or use runc; or set cdi.enabled=true, which needs no "
            "such hook"
        ),
        thread("NVIDIA/gpu-operator", 1598),
        rank=Rank.GENERAL,
        versions="OpenShift 4.18.21 to 4.18.23",
        on={
            Platform.OPENSHIFT: Advice(
                kubectl_fix(
                    "get clusterversion", "update OpenShift, to 4.18.24 or later on 4.18, or switch the nodes to runc"
                )
            )
        },
    ),
    KnownCause(
        "runtime_ends_silently",
        Where.START,
        ("nvidia-container-runtime did not terminate successfully",),
        "NVIDIA's runtime ends before it calls runc: it cannot find runc, cannot read its config, or does not "
        "suit this system.",
        on_node(
            "nvidia-container-runtime --version",
            "it must print runc's version too; put runc on the PATH of the container runtime's unit, mend "
            "/etc/nvidia-container-runtime/config.toml, or upgrade the toolkit",
        ),
        thread("NVIDIA/nvidia-container-toolkit", 104),
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "cdi_hook_failed",
        Where.START,
        (
            "error running createContainer hook",
            "error executing hook ... nvidia-cdi-hook",
            "error executing hook ... nvidia-ctk",
            "Error updating ldcache",
        ),
        "A hook of the CDI spec fails, as when the spec is older than the driver or the toolkit, or the "
        "toolkit's release is faulty.",
        on_node(
            "nvidia-ctk --version",
            "upgrade the toolkit, and write the spec again with nvidia-ctk cdi generate, or by restarting the GPU"
            " Operator's toolkit and plugin",
        ),
        thread("NVIDIA/nvidia-container-toolkit", 46),
        rank=Rank.GENERAL,
    ),
    KnownCause(
        "hook_failed",
        Where.START,
        ("nvidia-container-cli ... error:", "failed to create the automatic CDI modifier"),
        "The toolkit fails as it adds the GPU to the container, mostly because it is older than the driver or was "
        "set up for another one.",
        on_node(
            "sudo nvidia-container-cli -k -d /dev/tty info",
            "it repeats the failing step; upgrade the toolkit (nvidia_gpu_stack_toolkit_version, or the GPU "
            "Operator's toolkit.version)",
        ),
        HOOK,
        rank=Rank.GENERAL,
        unless=("driver not loaded",),
    ),
)
