"""What components print on a sound node, with the alarming lines that are no fault. Written after their sources."""

HEALTHY = {
    "driver": """\
time=2026-02-25T10:00:00Z level=info msg=Successfully unloaded nouveau driver
time=2026-02-25T10:00:00Z level=info msg=No NVIDIA driver loaded, skipping eviction of GPU clients and workloads
DRIVER_ARCH is x86_64
WARNING: Unable to determine the default X library path. The path /tmp/null/lib will be used
WARNING: You specified the '--no-kernel-module' command line option, nvidia-installer will not install a kernel module
WARNING: This NVIDIA driver package includes Vulkan components, but no Vulkan ICD loader was detected on this system.
Stopping NVIDIA persistence daemon...
Unloading NVIDIA driver kernel modules...
Updating the package cache...
Resolving Linux kernel version...
Installing Linux kernel headers...
failed to retrieve the recommended kernel module type from nvidia-installer, falling back to using the driver branch
warning: the compiler differs from the one used to build the kernel
nvidia/nv-mmap.c:321:5: warning: conflicting types for 'nv_encode_caching' due to enum/integer mismatch
Skipping BTF generation for nvidia.ko due to unavailability of vmlinux
WARNING: The nvidia-drm module will not be installed. As a result, DRM-KMS will not function
No Mellanox devices were found...
WARNING: A search path is already configured in /sys/module/firmware_class/parameters/path
+ modprobe nvidia
Starting NVIDIA fabric manager daemon...
Done, now waiting for signal
""",
    "toolkit": """\
level=info msg="Skipping library candidate '/usr/lib64/libnvidia-ml.so': error resolving link: no such file"
level=warning msg="Could not locate libnvidia-vulkan-producer.so: pattern libnvidia-vulkan-producer.so not found"
level=warning msg="Could not locate /dev/nvidia-modeset: pattern /dev/nvidia-modeset not found"
level=warning msg="Could not locate nvidia-fabricmanager/socket: pattern nvidia-fabricmanager/socket not found"
level=warning msg="Could not locate nvidia-persistenced/socket: pattern nvidia-persistenced/socket not found"
level=warning msg="Failed to locate libcuda.so: pattern libcuda.so.*.* not found; using the ldcache"
level=info msg="Using config version 3"
level=info msg="Successfully signaled containerd"
level=info msg="Waiting for signal"
""",
    "validator": """\
nvidia driver modules are not yet loaded, invoking runc directly
level=info msg="Attempting to validate a pre-installed driver on the host"
level=info msg="No pre-installed driver detected on the host: failed to find an executable 'nvidia-smi' on the host"
level=info msg="creating symlinks under /dev/char that correspond to NVIDIA character devices"
level=warning msg="Could not create symlink: symlink /dev/nvidia0 /host-dev-char/195:0: file exists"
|  No running processes found                                                             |
level=info msg="pod nvidia-cuda-validator-abcde is curently in Pending phase"
level=info msg="GPU resources are not yet discovered by the node, retry: 1"
Test PASSED
""",
    "plugin": """\
I0301 10:00:00.0 1 main.go:245] Starting FS watcher for /var/lib/kubelet/device-plugins
    "failOnInitError": true,
    "migStrategy": "single",
I0301 10:00:00.0 1 factory.go:107] Detected NVML platform: found NVML library
I0301 10:00:00.0 1 factory.go:107] Detected non-Tegra platform: /sys/devices/soc0/family file not found
W0301 10:00:00.0 1 devices.go:77] Ignoring error getting device memory: Not Supported
W0301 10:00:00.0 1 client_config.go:659] Neither --kubeconfig nor --master was specified.
I0301 10:00:00.0 1 main.go:203] No devices are configured for MPS sharing; Waiting indefinitely.
W0301 10:00:00.0 1 lib.go:52] Failed to locate libcuda.so: pattern libcuda.so.*.* not found; using *.*
I0301 10:00:00.0 1 health.go:170] Skipping event {EventType:8 EventData:43}
I0301 10:00:00.0 1 server.go:146] Registered device plugin for 'nvidia.com/gpu' with Kubelet
""",
    "mig": """\
Asserting that the requested configuration is present in the configuration file
level=fatal msg="Assertion failure: selected configuration not currently applied"
Applying the MIG mode change from the selected config to the node (and double checking it took effect)
If the -r option was passed, the node will be automatically rebooted if this is not successful
MIG configuration applied successfully
""",
    "dra": """\
2026-03-01T10:00:00Z  /driver-root (/ on host): nvidia-smi: '/usr/bin/nvidia-smi', libnvidia-ml.so.1: '/usr/lib64/x'
nvidia-smi returned with code 0: success, leave
I0423 20:52:13.441073       1 device_state.go:77] Using devRoot=/
""",
    "exporter": """\
level=info msg="DCGM successfully initialized!"
level=info msg="Not collecting DCP metrics: This request is serviced by a module of DCGM that is not currently loaded"
level=info msg="Not collecting DCP metrics: Error getting supported metrics: Profiling is not supported for this GPU"
level=warning msg="Skipping line 20 ('DCGM_FI_PROF_GR_ENGINE_ACTIVE'): metric not enabled"
level=info msg="Not collecting NvSwitch metrics; no fields to watch for device type: 3"
""",
    "discovery": """\
E0707 19:01:20.5 1 network.go:143] "failed to read net iface attribute" err="read speed: invalid argument"
I0707 19:01:20.5 1 nfd-worker.go:560] "feature discovery completed"
""",
    "operator": """\
{"level":"info","logger":"controllers.ClusterPolicy","msg":"ClusterPolicy step completed","status":"notReady"}
{"level":"error","logger":"controllers.ClusterPolicy","msg":"ClusterPolicy is not ready, states not ready: [driver]"}
""",
    "out_of_memory": "step 7, loss 0.3\n",
    "workload": """\
NOTE: CUDA Forward Compatibility mode ENABLED.
NOTE: The SHMEM allocation limit is set to the default of 64MB.  This may be insufficient for PyTorch.
E cuda_dnn.cc:8310] Unable to register cuDNN factory: Attempting to register factory for plugin cuDNN
W dso_loader.cc:64] Could not load dynamic library 'libnvinfer.so.7'; dlerror: libnvinfer.so.7: cannot open shared
W dso_loader.cc:64] Could not load dynamic library 'libcudnn.so.8'; libcudnn.so.8: cannot open shared object file
INFO 08-29 10:00:00 [__init__.py:241] Automatically detected platform cuda.
WARNING 08-29 10:00:00 Cannot use FA version 2: FA2 is only supported on devices with compute capability >= 8
a:1:1 [0] NCCL INFO NET/Plugin: Could not find: libnccl-net.so. Using internal network plugin.
a:1:1 [0] NCCL INFO NET/Plugin : Plugin load (libnccl-net.so) returned 2 : libnccl-net.so: cannot open shared object
a:1:1 [0] NCCL INFO Call to ibv_modify_qp failed with 110 Connection timed out, retrying 1/34 after 100 msec of sleep
a:1:1 [0] NCCL INFO NET/IB : No device found.
a:1:1 [0] NCCL INFO NVLS multicast support is not available on dev 0
""",
    "cluster": "kubelet is posting ready status\npod triggered scale-up: [{gpu 0->1 (max: 4)}]\n",
    "host": """\
[    9.0] nvidia: module verification failed: signature and/or required key missing - tainting kernel
[    9.1] NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.95.05  Release Build
[    9.9] NVRM: Persistence mode is deprecated and will be removed in a future release.
""",
}
