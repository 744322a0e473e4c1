---
# For a host whose node the playbook repair has drained.
- name: Start the heartbeat
  ansible.builtin.import_tasks: host/heartbeat.yml

- name: Take up the node
  ansible.builtin.import_tasks: host/node.yml
  vars:
    _nvidia_gpu_stack_node_state: held

- name: Reboot the drained host
  ansible.builtin.import_tasks: host/restart.yml
