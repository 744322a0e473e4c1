---
# For a real Azure subscription: a new cluster with one T4. It costs money until gpuready.k8s.teardown runs.
gpu_clusters:
  hosts:
    research:
      gpu_provider: aks
      gpu_region: eastus2
      gpu_cluster_create: true
      gpu_cluster_version: "1.36"
      aks_resource_group: gpuready-research
      gpu_pools:
        - name: system
          instance_type: Standard_D4s_v5
          count: 1
        - name: serve
          instance_type: Standard_NC4as_T4_v3
          count: 1
          taints: ["nvidia.com/gpu:NoSchedule"]
