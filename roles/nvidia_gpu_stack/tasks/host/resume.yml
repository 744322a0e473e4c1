---
- name: Start the heartbeat
  ansible.builtin.import_tasks: heartbeat.yml

- name: Take up the node that an earlier run left
  ansible.builtin.import_tasks: node.yml
  vars:
    _nvidia_gpu_stack_node_state: held
