---
- name: Look at the host's node
  ansible.builtin.import_tasks: host/node.yml
  vars:
    _nvidia_gpu_stack_node_state: in_service
    _nvidia_gpu_stack_node_dry_run: true

# The wait would return it, with its driver half done or its checks failed.
- name: Refuse a node that another run has left since this one checked its host
  gpuready.k8s.gpu_show:
    error: >-
      A run of {{ _nvidia_gpu_stack_node_result.purpose }} has left node {{ _nvidia_gpu_stack_node }} out of service
      meanwhile, and it stays so. Run that playbook again to finish it.
  when: _nvidia_gpu_stack_node_result.standing | default('') == 'left' and not ansible_check_mode

- name: Wait until the host's node offers GPUs
  ansible.builtin.import_tasks: host/node.yml
  vars:
    _nvidia_gpu_stack_node_state: in_service
    _nvidia_gpu_stack_node_min_gpus: 1
