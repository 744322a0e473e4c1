---
# Beside the sandbox's own inventory, which says how to reach the hosts, the cluster and the repositories.
gpu_clusters:
  hosts:
    rack:
      gpu_pools:
        - name: h100
          nodes: [gpu01, gpu02]
          taints: ["dedicated=training:NoSchedule"]
gpu_hosts:
  hosts:
    gpu01:
      nvidia_gpu_stack_host_dcgm: true
    gpu02:
      nvidia_gpu_stack_host_nccl: true
      nvidia_gpu_stack_host_nccl_conf: {NCCL_SOCKET_IFNAME: eth}
  vars:
    nvidia_gpu_stack_driver_version: 595.71.05
all:
  vars:
    nvidia_gpu_stack_wait_timeout: 300
    # The test hosts can pull no image.
    gpu_canary_checks: none
