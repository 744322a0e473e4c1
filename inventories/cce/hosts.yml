---
# One T4 in a CCE cluster that exists. With real credentials it costs money: see docs/providers/cce.md.
gpu_clusters:
  hosts:
    research:
      gpu_provider: cce
      gpu_region: eu-de
      cce_gpu_driver_url: https://us.download.nvidia.com/tesla/570.86.15/NVIDIA-Linux-x86_64-570.86.15.run
      gpu_pools:
        - name: gpu
          instance_type: pi2.2xlarge.4
          count: 1
          cce: {public_ip: true}  # to download the driver. Leave it out where the VPC has a NAT gateway
