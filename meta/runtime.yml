---
requires_ansible: ">=2.19.0"

action_groups:
  # Modules that take kubernetes.core's access options.
  kubernetes:
    - gpu_daemonset_tolerations
    - gpu_fleet_info
    - gpu_node_maintenance
    - gpu_node_repair
    - gpu_readiness_info
    - gpu_stack_info
    - gpu_workload_check
  # Modules that take a provider's access options.
  cloud:
    - gpu_capacity_info
    - gpu_cluster
    - gpu_cluster_info
    - gpu_fleet_info
    - gpu_node_pool
    - gpu_node_pool_info
    - gpu_node_repair

plugin_routing:
  modules:
    gpu_daemonset_tolerations: &shared_action
      action_plugin: gpuready.k8s.gpu_node_pool
    gpu_capacity_info: *shared_action
    gpu_cluster: *shared_action
    gpu_cluster_info: *shared_action
    gpu_fleet_info: *shared_action
    gpu_host_driver: *shared_action
    gpu_host_removal: *shared_action
    gpu_host_runtime: *shared_action
    gpu_host_stack_info: *shared_action
    gpu_node_pool: *shared_action
    gpu_node_pool_info: *shared_action
    gpu_node_repair:
      action_plugin: gpuready.k8s.gpu_node_maintenance
    gpu_readiness_info: *shared_action
    gpu_stack_info: *shared_action
    gpu_workload_check: *shared_action
