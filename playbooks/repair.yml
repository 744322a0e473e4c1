---
- name: Check Ansible, the inventory and the limit
  ansible.builtin.import_playbook: _begin.yml
  vars:
    _gpuready_wishes: {needs: [clusters], works_on: [clusters], widens_to: [clusters, hosts]}

- name: Examine the GPU hosts
  hosts: "{{ _hosts or '!all' }}"
  gather_facts: false
  vars_files: [vars/inspect.yml]
  tasks:
    - name: Examine the host
      ansible.builtin.import_tasks: tasks/examine_host.yml

- name: Repair the nodes
  hosts: "{{ gpu_clusters_group | default('gpu_clusters', true) }}"
  # Every cluster has looked for the nodes before any is changed.
  strategy: ansible.builtin.linear
  gather_facts: false
  become: false
  vars_files: [vars/inspect.yml]
  vars: &on_the_controller
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
  tasks:
    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:

    - name: Plan the repair
      ansible.builtin.import_tasks: tasks/plan_repair.yml

    - name: Repair the nodes, or list those that need it
      ansible.builtin.include_tasks: tasks/repair_phase.yml
      vars:
        _gpuready_phase: apply
      when: _gpuready_repair.has_work and not (ansible_check_mode and _gpuready_repair.found | length > 0)

- name: Reboot the hosts whose nodes were drained for it
  hosts: "{{ _hosts or '!all' }}"
  gather_facts: false
  become: true
  vars_files: [vars/inspect.yml]
  vars:
    _repair: "{{ hostvars[_doctor_cluster]._gpuready_repair | default({}) }}"
  tasks:
    - name: Reboot the host
      when: inventory_hostname in _repair.reboots | default({})
      block:
        - name: Reboot it as the host's role does
          ansible.builtin.include_role:
            name: gpuready.k8s.nvidia_gpu_stack
            tasks_from: host_reboot
          vars:
            _nvidia_gpu_stack_node: "{{ _repair.reboots[inventory_hostname].name }}"
            _nvidia_gpu_stack_node_identity: "{{ _repair.place.cluster_identity }}"
            _nvidia_gpu_stack_reboot_reason: its node is being repaired
            _nvidia_gpu_stack_drained: true
            _nvidia_gpu_stack_terms: {purpose: repair, max_out: ""}
            _nvidia_gpu_stack_host:
              machine_id: "{{ _doctor_host.facts.machine_id }}"
              # One with work beside its node's may be a control plane.
              is_control_plane: "{{ _doctor_host.facts.cordon_gap != '' }}"
              boot_id: ""
              cordon_gap: ""
              unconsented: []

        - name: Note the reboot
          ansible.builtin.set_fact:
            _gpuready_rebooted: true
      # Ansible starts no further play once every host of one has failed.
      rescue:
        - name: Leave the failure to the cluster's report
          ansible.builtin.set_fact:
            _gpuready_rebooted: false

- name: Return the rebooted hosts' nodes, and report
  hosts: "{{ gpu_clusters_group | default('gpu_clusters', true) }}"
  gather_facts: false
  become: false
  vars_files: [vars/inspect.yml]
  vars: *on_the_controller
  tasks:
    - name: Test and return the nodes of rebooted hosts
      ansible.builtin.include_tasks: tasks/repair_phase.yml
      vars:
        _gpuready_phase: finish
      when: _gpuready_repair.reboots | length > 0

    - name: Publish the result as an artifact
      gpuready.k8s.gpu_role_step:
        step: repair
        inputs: {phase: report}

    - name: Fail where a node is not repaired
      gpuready.k8s.gpu_show:
        error: "{{ _gpuready_repair.failure }}"
      when: _gpuready_repair.failure != ''

- name: Restore the limit
  ansible.builtin.import_playbook: _end.yml
