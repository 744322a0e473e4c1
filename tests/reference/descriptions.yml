---
# What the playbooks and roles offer that Ansible has no place to describe. The texts are Markdown.
playbooks:
  plan: Shows what `cloud`, `stack` or `bare_metal` would change and which jobs that would stop, and saves it. It only reads.
  cloud: Checks everything, and then takes each cloud's cluster through its tolerations, pools and GPU stack to allocatable GPUs.
  stack: The same for any cluster with a kubeconfig. It skips a cloud's cluster.
  bare_metal: Installs the driver and the toolkit on the GPU hosts, and then runs `stack`.
  fleet: Counts the GPUs of all clusters, with their use and their cost. It only reads.
  doctor: Says why GPUs are not usable, and fails if they are not. It only reads.
  verify: Runs CUDA, DCGM, NCCL and vLLM checks on free GPUs.
  repair: Drains, reboots or replaces the nodes that you name, and returns them once they pass their checks.
  upgrade_driver: Moves the hosts to the driver in `nvidia_gpu_stack_driver_version`, one canary and then batches.
  remove_host_stack: Drains each GPU host, takes off it what `bare_metal` put there, and reboots it.
  teardown: Lists what the collection made, and removes it once that is confirmed.
  import: Writes each cluster's live pools to `CLUSTER-pools.yml`, as an inventory. It only reads.
  images: Prints the images and the chart that a mirror must hold.
  awx: Sets AWX up to run the others.

# The playbooks call these in each provider's role that has them, whether its argument specs list them or not.
entry_points:
  inspect: Get access to the cluster and read its pools, and write nothing.
  teardown: Remove what the collection made for the cluster, once that is confirmed.

facts:
  cloud_common_cluster: A cloud's cluster, as [`gpu_cluster_info`](modules.md#gpu_cluster_info) returns it, or null.
  cloud_common_cluster_exists: Whether that cluster exists and can be reached. While it is false, the GPU stack plans offline.
  cloud_common_reachable: The same, for the cloud's role.
  cloud_common_details: The `details` of [`gpu_cluster`](modules.md#gpu_cluster), for the cloud's role.
  cloud_common_prerequisites: What the cloud's role must create first, such as a network.
  cloud_common_kubeconfig: The kubeconfig that reaches the cluster. It can hold credentials.
  cloud_common_context: Its context, where `gpu_kubeconfig` gives the route.
  cloud_common_plan: The `plan` of [`gpu_node_pool`](modules.md#gpu_node_pool), from before the first write.
  cloud_common_pools: Its `pools`, as planned and then as they are.
  cloud_common_absent_pools: The pools that are stated as absent.
  existing_cluster: The cluster of the role `existing`, as [`gpu_cluster_info`](modules.md#gpu_cluster_info) returns it.
  existing_plan: The `plan` for its nodes.
  existing_pools: Its pools. With no `gpu_pools` they are those that its nodes show.
  existing_absent_pools: The pools that are stated as absent.
  nvidia_gpu_stack_plan: The result of [`gpu_stack_info`](modules.md#gpu_stack_info), with `nccl`, `monitoring` and `images`.
  nvidia_gpu_stack_readiness: The result of [`gpu_readiness_info`](modules.md#gpu_readiness_info) after the wait.
  nvidia_gpu_stack_host_needs: >-
    What a GPU host needs: `nothing`, `changes` that harm no job, a `drain`, to `resume` a maintenance that an earlier
    run began, or nothing as it has `no_gpu`.

artifacts:
  gpuready_clusters: >-
    From `cloud`, `stack` and `bare_metal`. It has `ready`, `gpus`, `schedulable_gpus`, `expected_gpus`, `pools`, and the codes of the `findings`.
  gpuready_plan: >-
    From `plan`. It has `has_changes`, the lines of the `summary`, `consent_needed`, the `plan_file`, and its text in `files`.
  gpuready_hosts: >-
    From the playbooks that change GPU hosts, and `plan`. By host, it has the loaded `driver` and its node's `out_of_service_seconds`.
  gpuready_import: From `import`. It is the text of the inventory.
  gpuready_fleet: >-
    From `fleet`, once for the whole run. It has `totals`, `models`, `clusters` and `unreachable_clusters` as
    `gpu_fleet_info` returns them, and the reports in `files`.
  gpuready_doctor: >-
    From `doctor`. It has `ready`, `gpus`, `schedulable_gpus`, `expected_gpus`, `pools`, `findings`, and
    in `files` the text of each report by its name. Hosts in no cluster are under `gpu_hosts`.
  gpuready_repair: >-
    From `repair`. It has the `nodes` as `gpu_node_repair` returns them, and the evidence in `files`.
  gpuready_verify: From `verify`. It has `passed`, `nodes`, `cordoned`, `ready`, `pools`, `findings`, and the reports in `files`.
