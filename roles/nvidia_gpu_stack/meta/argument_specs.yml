---
# Booleans and numbers are raw, since a typed option refuses the "" of an unanswered survey question.
argument_specs:
  main:
    short_description: Install what the GPU pools lack, and wait until their GPUs are allocatable
    description:
      - As C(install), and then wait until the GPUs are allocatable and print them. It reads C(gpu_max_unready).
      - Within a play, entry points with the same inputs share their work. When nothing changes, C(validate),
        C(tolerations) and C(main) together run two modules, send no write and do not start Helm.
    examples: |
      - name: Make the GPUs of two nodes allocatable, where the hosts have the driver and the toolkit
        hosts: localhost
        gather_facts: false
        vars:
          gpu_kubeconfig: ~/.kube/rack-a
          gpu_pools:
            - {name: train, nodes: [gpu01, gpu02], gpu: {model: H100, count: 8}}
          nvidia_gpu_stack_mode: device_plugin
        roles:
          - gpuready.k8s.existing
          - gpuready.k8s.nvidia_gpu_stack
    options: &options
      nvidia_gpu_stack_pools:
        description:
          - Pool specs, or the pools that M(gpuready.k8s.gpu_node_pool) returned. Empty means those of the provider's
            role, or else C(gpu_pools).
        type: raw
        default: ""
      nvidia_gpu_stack_kubeconfig:
        description:
          - A kubeconfig, as a path or a mapping. Empty means that of a cloud's role, or else C(gpu_kubeconfig).
          - With one, every C(K8S_AUTH_*) and C(HELM_KUBE*) variable is ignored.
          - Where the provider's role sees it too, one that leads to another cluster is refused.
        type: raw
        default: ""
      nvidia_gpu_stack_context:
        description: The kubeconfig's context. Empty means C(gpu_context).
        type: str
        default: ""
      nvidia_gpu_stack_allow_disruption:
        description: Consent to a change that can stop a job, as V(true) or pool names. By default C(gpu_allow_disruption).
        type: raw
      nvidia_gpu_stack_offline:
        description:
          - Plan for an empty cluster and contact none. Installing then needs check mode. Empty means true while a
            cloud's cluster does not exist.
        type: raw
        default: ""
      nvidia_gpu_stack_host_pools:
        description:
          - The names of the pools whose hosts bring driver and container toolkit, or V(true) for all. They count as GPU
            pools.
          - Empty means the pools of the hosts in C(gpu_hosts).
        type: raw
        default: ""
      nvidia_gpu_stack_mode:
        description:
          - V(auto), V(device_plugin), V(operator) or V(provider).
          - It is the option C(mode) of M(gpuready.k8s.gpu_stack_info).
        type: str
        default: auto
      nvidia_gpu_stack_migrate:
        description:
          - Whether to move a stack that an earlier gpuready.k8s set up to the layout with one owner for each node.
          - It is the option C(migrate) of M(gpuready.k8s.gpu_stack_info).
        type: raw
        default: false
      nvidia_gpu_stack_namespace:
        description:
          - The namespace of the stack.
          - It is the option C(namespace) of M(gpuready.k8s.gpu_stack_info).
        type: str
        default: gpu-stack
      nvidia_gpu_stack_label_namespace:
        description:
          - Whether the stack's namespace gets the Pod Security level C(privileged).
          - It is the option C(label_namespace) of M(gpuready.k8s.gpu_stack_info).
        type: raw
        default: true
      nvidia_gpu_stack_selinux_type:
        description:
          - The SELinux type of the plain plugin's and exporter's pods.
          - It is the option C(selinux_type) of M(gpuready.k8s.gpu_stack_info).
        type: raw
        default: ""
      nvidia_gpu_stack_dcgm_exporter:
        description:
          - Whether to run the DCGM exporter where nobody else does.
          - It is the option C(dcgm_exporter) of M(gpuready.k8s.gpu_stack_info).
        type: raw
        default: true
      nvidia_gpu_stack_device_plugin_image:
        description:
          - A full image name that replaces the pinned one of the device plugin, with or without the GPU Operator.
        type: str
        default: ""
      nvidia_gpu_stack_dcgm_exporter_image:
        description:
          - A full image name that replaces the pinned one of the DCGM exporter, with or without the GPU Operator.
        type: str
        default: ""
      nvidia_gpu_stack_operator_chart:
        description:
          - The GPU Operator's chart, as a repository's URL, an C(oci://) reference or a path.
          - It is the option C(operator_chart) of M(gpuready.k8s.gpu_stack_info).
        type: str
        default: ""
      nvidia_gpu_stack_operator_version:
        description:
          - Replaces the pinned version of the chart.
          - It is the option C(operator_version) of M(gpuready.k8s.gpu_stack_info).
        type: str
        default: ""
      nvidia_gpu_stack_operator_values:
        description:
          - Helm values that are merged over the role's.
          - It is the option C(operator_values) of M(gpuready.k8s.gpu_stack_info).
        type: raw
        default: {}
      nvidia_gpu_stack_driver_proxy:
        description:
          - C(http_proxy), C(https_proxy) and C(no_proxy) for the operator's driver.
          - It is the option C(driver_proxy) of M(gpuready.k8s.gpu_stack_info).
        type: raw
        default: {}
      nvidia_gpu_stack_mirror:
        description:
          - A registry as C(host[:port][/path]), from which every image and the chart come.
          - It is the option C(mirror) of M(gpuready.k8s.gpu_stack_info).
        type: str
        default: ""
      nvidia_gpu_stack_pull_secrets:
        description:
          - The names of the Secrets with which the images are pulled.
          - It is the option C(pull_secrets) of M(gpuready.k8s.gpu_stack_info).
        type: raw
        default: []
      nvidia_gpu_stack_monitoring:
        description:
          - The settings of the ServiceMonitor, the alert rules and the dashboard.
          - It is the option C(monitoring) of M(gpuready.k8s.gpu_stack_info).
        type: raw
        default: {}
      nvidia_gpu_stack_nccl:
        description:
          - The settings of NCCL for training pods.
          - It is the option C(nccl) of M(gpuready.k8s.gpu_stack_info).
        type: raw
        default: {}
      nvidia_gpu_stack_gke:
        description:
          - The settings that only GKE's pools have.
          - It is the option C(gke) of M(gpuready.k8s.gpu_stack_info).
        type: raw
        default: {}
      nvidia_gpu_stack_wait:
        description:
          - Whether to wait until the GPUs are allocatable, and fail with the cause when they are not. Check mode never
            waits.
          - V(false) also switches all pools between the plain plugin and the operator together.
        type: raw
        default: true
      nvidia_gpu_stack_wait_timeout:
        description: The longest wait for the GPUs, in seconds, also after a host's driver upgrade.
        type: raw
        default: 1800
  validate:
    short_description: Refuse what the role would refuse, and write nothing
    description: Plan, refuse what cannot work, check Helm and the chart, and write nothing.
    options: *options
  tolerations:
    short_description: Let the GPU DaemonSets that exist tolerate the pools' taints
    description: Add the pools' taints to the GPU stack that exists. Call it before the taints reach the nodes.
    options: *options
  images:
    short_description: Print the images and the chart that the pools need
    description: Print the images and the chart that the pools need.
    options: *options
  remove:
    short_description: Remove all that the role installed in the cluster
    description: Remove all that the role installed in the cluster, from every pool.
    options: *options
  install:
    short_description: Install what the GPU pools lack, and do not wait
    description: Plan, print who supplies what, widen the tolerations and install what the GPU pools lack. Do not wait.
    options: *options
  host:
    short_description: Install the driver, the fabric manager and the container toolkit on a GPU host
    description:
      - Install the driver, the fabric manager and the container toolkit on a GPU host. Set C(serial), or all hosts that
        need it are drained at once.
      - An empty variable is unstated, so a host that has the part keeps it as it is. Turning one off removes no package
        and lifts no setting. A driver or toolkit setting that has no effect, as the driver is someone else's, gives a
        warning.
    options: &host_options
      nvidia_gpu_stack_driver_source:
        description:
          - Where the driver comes from. It is V(nvidia), V(distribution) or V(operator).
          - It is the option C(driver_source) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: ""
      nvidia_gpu_stack_driver_version:
        description:
          - A branch of the driver, or an exact version.
          - It is the option C(driver_version) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: ""
      nvidia_gpu_stack_driver_flavour:
        description:
          - The kernel module, V(open) or V(proprietary).
          - It is the option C(driver_flavour) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: ""
      nvidia_gpu_stack_driver_packages:
        description:
          - Other names for the driver's packages.
          - It is the option C(driver_packages) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: []
      nvidia_gpu_stack_driver_adopt:
        description:
          - Whether to take over a driver that came from packages by other means.
          - It is the option C(driver_adopt) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: false
      nvidia_gpu_stack_driver_upgrade:
        description:
          - Whether a branch means its newest version.
          - It is the option C(upgrade) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: false
      nvidia_gpu_stack_host_remove:
        description:
          - Whether to take the stack off the host, as the playbook C(remove_host_stack) does.
          - It is the option C(remove) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: false
      nvidia_gpu_stack_cuda_repository:
        description:
          - A mirror of NVIDIA's CUDA repository.
          - It is the option C(cuda_repository) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: ""
      nvidia_gpu_stack_cuda_repository_key:
        description:
          - The URL of the CUDA repository's signing key.
          - It is the option C(cuda_repository_key) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: ""
      nvidia_gpu_stack_toolkit_repository:
        description:
          - A mirror of the container toolkit's repository.
          - It is the option C(toolkit_repository) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: ""
      nvidia_gpu_stack_toolkit_repository_key:
        description:
          - The URL of the toolkit repository's signing key.
          - It is the option C(toolkit_repository_key) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: ""
      nvidia_gpu_stack_toolkit_version:
        description:
          - The container toolkit's version.
          - It is the option C(toolkit_version) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: ""
      nvidia_gpu_stack_default_runtime:
        description:
          - Whether C(nvidia) is containerd's default handler.
          - It is the option C(default_runtime) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: ""
      nvidia_gpu_stack_enable_cdi:
        description:
          - Whether to turn CDI on in a host's containerd 1.7.
          - It is the option C(enable_cdi) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: ""
      nvidia_gpu_stack_container_runtime:
        description:
          - V(cri-o) or V(microk8s), which are wired only on request.
          - It is the option C(container_runtime) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: ""
      nvidia_gpu_stack_host_nccl:
        description:
          - Whether to install NCCL on the host.
          - It is the option C(nccl) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: false
      nvidia_gpu_stack_host_nccl_version:
        description:
          - The version of NCCL on the host.
          - It is the option C(nccl_version) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: ""
      nvidia_gpu_stack_host_nccl_conf:
        description:
          - The whole of C(/etc/nccl.conf).
          - It is the option C(nccl_conf) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: ""
      nvidia_gpu_stack_host_dcgm:
        description:
          - Whether to install and start DCGM.
          - It is the option C(dcgm) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: false
      nvidia_gpu_stack_unlimited_memlock:
        description:
          - Whether to lift the locked-memory limit.
          - It is the option C(unlimited_memlock) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: ""
      nvidia_gpu_stack_gpudirect_rdma:
        description:
          - Whether to load C(nvidia-peermem).
          - It is the option C(gpudirect_rdma) of M(gpuready.k8s.gpu_host_stack_info).
        type: raw
        default: false
      nvidia_gpu_stack_drain_timeout:
        description: The seconds for which a drain waits for disruption budgets. No pod goes before all can.
        type: raw
        default: 1800
      nvidia_gpu_stack_reboot_timeout:
        description: How long a reboot may take, in seconds.
        type: raw
        default: 1800
  host_validate:
    short_description: Refuse what the host side would refuse, and set nvidia_gpu_stack_host_needs
    description: Refuse what C(host) would refuse, set C(nvidia_gpu_stack_host_needs), and change nothing.
    options: *host_options
  host_in_batch:
    short_description: As host, but a failure waits until the other hosts of the batch are finished
    description: As C(host), but a failure waits until the other hosts of the batch are finished.
    options: *host_options
  host_wait:
    short_description: After host, wait until the host's node offers GPUs
    description: After C(host), wait until the host's node offers GPUs.
    options: *host_options
