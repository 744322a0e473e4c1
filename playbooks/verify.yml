---
- name: Check Ansible, the inventory and the limit
  ansible.builtin.import_playbook: _begin.yml
  vars:
    _gpuready_wishes: {needs: [clusters], works_on: [clusters], widens_to: [clusters]}

- name: Prove that the GPUs work
  hosts: "{{ gpu_clusters_group | default('gpu_clusters', true) }}"
  gather_facts: false
  become: false
  vars_files: [vars/inspect.yml]
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    _pull_secrets: "{{ nvidia_gpu_stack_pull_secrets | default('', true) }}"
    _limit_nodes: "{{ _gpuready_scope.nodes[inventory_hostname] | default([]) }}"
    _stated_nodes: "{{ gpu_verify.nodes | default(gpu_verify_nodes) | default('') | gpuready.k8s._names }}"
    _nodes: "{{ _limit_nodes | select('in', _stated_nodes or _limit_nodes) }}"
    _verify_options:
      checks: "{{ gpu_verify_checks | default('') }}"
      nodes: "{{ gpu_verify_nodes | default('') }}"
      cordon_failed: "{{ gpu_verify_cordon_failed | default('') }}"
      strict: "{{ gpu_verify_strict | default('') }}"
      mirror: "{{ nvidia_gpu_stack_mirror | default('') }}"
      pull_secrets: "{{ _pull_secrets }}"
      # The stack's pull secrets exist only in its own namespace.
      namespace: "{{ nvidia_gpu_stack_namespace | default('gpu-stack', true) if _pull_secrets else '' }}"
  tasks:
    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:

    - name: Refuse a limit that leaves no node to check
      gpuready.k8s.gpu_show:
        error: >-
          --limit {{ ansible_limit }} leaves nothing to do: it stands for {{ _limit_nodes | join(', ') }}, and the nodes
          to check are {{ _stated_nodes | join(', ') }}. Nothing was changed. Drop the limit, or gpu_verify_nodes.
      when: _limit_nodes | length > 0 and _nodes | length == 0

    - name: Reach the cluster
      ansible.builtin.import_tasks: tasks/reach_cluster.yml

    - name: Run the checks
      gpuready.k8s.gpu_workload_check:
      module_defaults:
        gpuready.k8s.gpu_workload_check: >-
          {{ _cluster_options | combine(_verify_options, gpu_verify | default({}, true), {'nodes': _nodes} if _nodes else {}) }}
      register: _verify
      # A verdict is shown first, and fails the play below.
      failed_when: _verify is failed and _verify.failure.kind | default('') != 'check_failed'

    - name: Show the nodes' results
      ansible.builtin.import_tasks: tasks/show_result.yml
      vars:
        _result: "{{ _verify }}"
        _artifact: gpuready_verify
        _subject: "{{ _cluster_name }}"

    - name: Fail when the GPUs are not proven
      gpuready.k8s.gpu_show:
        error: "{{ _verify.msg }}"
      when: not _verify.passed and not ansible_check_mode

- name: Restore the limit
  ansible.builtin.import_playbook: _end.yml
