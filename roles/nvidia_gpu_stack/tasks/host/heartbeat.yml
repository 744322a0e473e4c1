---
- name: Show on the node that this run lives, for as long as it does
  ansible.builtin.import_tasks: node.yml
  vars:
    _nvidia_gpu_stack_node_state: held
    _nvidia_gpu_stack_node_heartbeat: true

- name: Note the heartbeat
  ansible.builtin.set_fact:
    _nvidia_gpu_stack_has_heartbeat: true
