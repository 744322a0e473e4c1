---
# A new Civo cluster with two GPU pools. These machines cost money: see docs/providers/civo.md.
gpu_clusters:
  hosts:
    demo:
      gpu_provider: civo
      gpu_region: LON1
      gpu_cluster_create: true
      gpu_pools:
        - name: system
          instance_type: g4s.kube.medium
          count: 1
          labels: {role: system}
        - name: serving
          instance_type: an.g1.h100.kube.x1
          count: 1
          taints: ["nvidia.com/gpu:NoSchedule"]
        - name: training
          instance_type: an.g1.h100.kube.x8
          count: 1
          taints: ["dedicated=training:NoSchedule"]
