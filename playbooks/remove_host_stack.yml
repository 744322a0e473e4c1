---
- name: Check Ansible, the inventory and the limit
  ansible.builtin.import_playbook: _begin.yml
  vars:
    _gpuready_wishes: {needs: [hosts], works_on: [hosts], widens_to: [hosts]}

- name: Check that the stack can come off every host
  hosts: "{{ gpu_hosts_group | default('gpu_hosts', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  vars:
    nvidia_gpu_stack_host_remove: true
  tasks:
    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:

    - name: Check the host, and plan the removal
      ansible.builtin.import_role:
        name: gpuready.k8s.nvidia_gpu_stack
        tasks_from: host_validate
      vars:
        _gpuready_review: with_hosts

    - name: Review the plans
      ansible.builtin.import_tasks: tasks/review.yml
      vars:
        _gpuready_review: with_hosts

    - name: Sort the hosts by what they need
      ansible.builtin.group_by:
        key: _gpuready_removal_{{ nvidia_gpu_stack_host_needs }}
      changed_when: false

# A node that an earlier run left drained goes first, so that no second node is lost.
- name: Take the stack off one host, and then off batches
  hosts: "{{ _in_order }}"
  gather_facts: false
  become: true
  serial: "{{ _in_order | gpuready.k8s._batches(hostvars) }}"
  vars:
    _in_order: >-
      {{ groups | gpuready.k8s._hosts_in_order('_gpuready_removal_resume', '_gpuready_removal_drain') }}
    nvidia_gpu_stack_host_remove: true
  tasks:
    - name: Drain the node, remove the stack, reboot and bring the node back
      ansible.builtin.import_role:
        name: gpuready.k8s.nvidia_gpu_stack
        tasks_from: host_in_batch

- name: Restore the limit
  ansible.builtin.import_playbook: _end.yml
