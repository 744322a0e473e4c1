---
- name: Check Ansible, the inventory and the limit
  ansible.builtin.import_playbook: _begin.yml
  vars:
    _gpuready_wishes: {needs: [hosts], works_on: [hosts], widens_to: [hosts]}

- name: Check that every host can take the new driver
  hosts: "{{ gpu_hosts_group | default('gpu_hosts', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  vars:
    nvidia_gpu_stack_driver_upgrade: true
  tasks:
    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:

    - name: Check the host, and plan the upgrade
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
        key: _gpuready_upgrade_{{ 'changes' if _is_kept else nvidia_gpu_stack_host_needs }}
      vars:
        # A node that its user has drained stays out, so its GPUs cannot be proven. It is no canary.
        _is_kept: "{{ nvidia_gpu_stack_host_needs == 'drain' and _nvidia_gpu_stack_node_result.standing | default('') == 'kept' }}"
      changed_when: false
      when: nvidia_gpu_stack_host_needs == 'resume' or not _nvidia_gpu_stack_terms.gives_up

# A node that an earlier run left drained goes first, so that it is the canary and no second node is lost.
- name: Upgrade one canary, and then batches
  hosts: "{{ _in_order }}"
  gather_facts: false
  become: true
  serial: "{{ _in_order | gpuready.k8s._batches(hostvars) }}"
  vars:
    _in_order: >-
      {{ groups | gpuready.k8s._hosts_in_order('_gpuready_upgrade_resume', '_gpuready_upgrade_drain', '_gpuready_upgrade_changes') }}
    nvidia_gpu_stack_driver_upgrade: true
  tasks:
    - name: Drain, upgrade and bring back the host
      ansible.builtin.import_role:
        name: gpuready.k8s.nvidia_gpu_stack
        tasks_from: host_in_batch

- name: Restore the limit
  ansible.builtin.import_playbook: _end.yml
