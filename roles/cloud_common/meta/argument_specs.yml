---
argument_specs:
  main:
    short_description: The steps that the cloud roles share
    version_added: 0.1.0
    description:
      - Not for direct use. A cloud role enters it through C(validate), C(apply_cluster) and C(apply_pools), or through
        C(inspect) or C(teardown), with its access options in the module defaults of the group C(gpuready.k8s.cloud).
      - It sets C(cloud_common_cluster), C(cloud_common_plan), C(cloud_common_pools), C(cloud_common_kubeconfig) and
        C(cloud_common_context), which the role C(nvidia_gpu_stack) and your own later tasks can use.
      - C(confirm) shows C(cloud_common_place), C(cloud_common_to_remove) and C(cloud_common_to_keep), and requires
        C(gpu_teardown_confirm).
      - For the cloud role it sets C(cloud_common_prerequisites), C(cloud_common_details) and C(cloud_common_reachable).
    author: The gpuready.k8s maintainers
    options:
      cloud_common_cluster_options:
        description: The provider's block for M(gpuready.k8s.gpu_cluster), under the provider's name.
        type: dict
        default: {}
      cloud_common_pool_defaults:
        description: Pool fields for new pools that do not state their own.
        type: dict
        default: {}
      cloud_common_wait_timeout:
        description:
          - The seconds to wait for the cluster, and again for the pools. Empty means an hour, or two while a GKE pool
            with GPUDirect is to be made.
        type: raw
        default: "{{ gpu_wait_timeout | default('') }}"
