---
- name: Publish the host's driver as an artifact
  ansible.builtin.set_stats:
    data:
      gpuready_hosts: "{{ {inventory_hostname: {'driver': _nvidia_gpu_stack_loaded, 'out_of_service_seconds': _seconds}} }}"
  vars:
    _seconds: "{{ _nvidia_gpu_stack_node_result.out_of_service_seconds | default(none) }}"
