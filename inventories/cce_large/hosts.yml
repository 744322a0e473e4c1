---
# For gpuready.k8s.cloud, on a CCE cluster whose VPC has a NAT gateway. These machines cost money.
gpu_clusters:
  hosts:
    research:
      gpu_provider: cce
      gpu_region: eu-de
      cce_gpu_driver_url: https://us.download.nvidia.com/tesla/570.86.15/NVIDIA-Linux-x86_64-570.86.15.run
      cce_autoscaler: true
      gpu_pools:
        - name: serve
          instance_type: pi2.2xlarge.4
          zones: [eu-de-01, eu-de-02]
          autoscaling: {min: 2, max: 10}  # totals: 1 to 5 in each zone
          labels: {team: serving}
          tags: {cost-centre: ml}
        - name: train
          instance_type: pi2.4xlarge.4
          count: 1
          taints: ["dedicated=training:NoSchedule"]
          disk: {size_gb: 300, encrypted: true}
          cce:
            post_install: |
              #!/bin/sh
              echo 'vm.max_map_count = 262144' > /etc/sysctl.d/90-training.conf && sysctl --system
