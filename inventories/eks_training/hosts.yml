---
# For a real AWS account. The cluster, its NAT gateway and its machines cost money until gpuready.k8s.teardown runs.
gpu_clusters:
  hosts:
    training:
      gpu_provider: eks
      gpu_region: us-east-2
      gpu_cluster_create: true
      gpu_cluster_version: "1.36"
      eks_tags: {team: ml}
      gpu_pools:
        - name: system
          instance_type: m6i.large
          count: 2
        - name: serve
          instance_type: g6.xlarge
          autoscaling: {min: 1, max: 4}
          taints: ["nvidia.com/gpu:NoSchedule"]
        - name: train
          instance_type: p5.48xlarge
          autoscaling: {min: 0, max: 4}
          compact_placement: true
          disk: {size_gb: 500}
          labels: {workload: training}
          taints: ["dedicated=training:NoSchedule"]
          eks: {efa: true}
