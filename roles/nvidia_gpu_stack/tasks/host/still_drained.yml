---
- name: Require that the node is still this run's, closed and empty
  ansible.builtin.import_tasks: node.yml
  vars:
    _nvidia_gpu_stack_node_state: still_drained
  when: _nvidia_gpu_stack_drained
