---
# Each is an option of gpu_host_stack_info, which has the defaults. "" leaves it unstated.
nvidia_gpu_stack_driver_source: ""
nvidia_gpu_stack_driver_version: ""
nvidia_gpu_stack_driver_flavour: ""
nvidia_gpu_stack_driver_packages: []
nvidia_gpu_stack_driver_adopt: false
nvidia_gpu_stack_driver_upgrade: false
nvidia_gpu_stack_host_remove: false
nvidia_gpu_stack_cuda_repository: ""
nvidia_gpu_stack_cuda_repository_key: ""
nvidia_gpu_stack_toolkit_repository: ""
nvidia_gpu_stack_toolkit_repository_key: ""
nvidia_gpu_stack_toolkit_version: ""
nvidia_gpu_stack_default_runtime: ""
nvidia_gpu_stack_enable_cdi: ""
nvidia_gpu_stack_container_runtime: ""
nvidia_gpu_stack_host_nccl: false
nvidia_gpu_stack_host_nccl_version: ""
nvidia_gpu_stack_host_nccl_conf: ""
nvidia_gpu_stack_host_dcgm: false
nvidia_gpu_stack_unlimited_memlock: ""
nvidia_gpu_stack_gpudirect_rdma: false

nvidia_gpu_stack_drain_timeout: 1800
nvidia_gpu_stack_reboot_timeout: 1800
