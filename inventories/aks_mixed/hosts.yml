---
# Agent pools on an AKS cluster that exists. These machines cost money: see docs/providers/aks.md.
gpu_clusters:
  hosts:
    demo:
      gpu_provider: aks
      aks_resource_group: sandbox
      gpu_pools:
        - name: gpu-serve
          instance_type: Standard_NC4as_T4_v3
          count: 2
          labels: {team: serving}
          taints: ["sku=gpu:NoSchedule"]
        - name: gpu-burst
          instance_type: Standard_NC64as_T4_v3
          autoscaling: {min: 1, max: 8}
          spot: true
          taints: ["tier=burst:NoSchedule"]
        - name: gpu-notebooks
          instance_type: Standard_NC24ads_A100_v4
          count: 1
          sharing: {mig: 1g.10gb}
