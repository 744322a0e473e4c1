---
- name: Check Ansible, the inventory and the limit
  ansible.builtin.import_playbook: _begin.yml
  vars:
    _gpuready_wishes:
      needs: "{{ [] if _names_cluster else ['clusters', 'hosts'] }}"
      hint: There is nothing to diagnose. With no inventory, give -e gpu_kubeconfig=PATH or -e gpu_snapshot=PATH.
      works_on: "{{ ['clusters', 'hosts'] if _clusters or _hosts else ['localhost'] }}"
      widens_to: [clusters, hosts]

- name: Examine the GPU hosts
  hosts: "{{ _hosts or '!all' }}"
  gather_facts: false
  vars_files: [vars/inspect.yml]
  tasks:
    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:

    - name: Examine the host
      ansible.builtin.import_tasks: tasks/examine_host.yml

    - name: Report on the hosts that are in no cluster
      when: _alone | length > 0
      vars:
        _alone: "{{ ansible_play_hosts | gpuready.k8s._host_readings('', hostvars) }}"
      run_once: true  # noqa: run-once[task]
      block:
        - name: Diagnose the hosts
          gpuready.k8s.gpu_readiness_info:
            hosts: "{{ _alone }}"
            hosts_only: true
            report_dir: "{{ _report_dir }}"
            report_name: gpu_hosts
          delegate_to: localhost
          vars: &on_the_controller
            ansible_connection: local
            ansible_python_interpreter: "{{ ansible_playbook_python }}"
            ansible_become: false
          register: _doctor_hosts

        - name: Show the hosts' diagnosis
          ansible.builtin.import_tasks: tasks/show_result.yml
          vars:
            _result: "{{ _doctor_hosts }}"
            _artifact: gpuready_doctor
            _subject: gpu_hosts

- name: Diagnose the clusters
  hosts: "{{ _clusters or ('localhost' if _names_cluster else '!all') }}"
  gather_facts: false
  become: false
  vars_files: [vars/inspect.yml]
  vars:
    <<: *on_the_controller
    _snapshot: "{{ gpu_snapshot | expanduser | realpath if gpu_snapshot | default('') else '' }}"
  tasks:
    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:

    - name: Reach the cluster
      ansible.builtin.import_tasks: tasks/reach_cluster.yml
      when: not _snapshot

    - name: Diagnose the cluster
      gpuready.k8s.gpu_readiness_info:
        snapshot: "{{ _snapshot }}"
        save_snapshot: >-
          {{ _report_dir ~ '/' ~ _cluster_name ~ '-snapshot.json'
             if gpu_save_snapshot | default(false, true) | bool else '' }}
        deep: "{{ gpu_doctor_deep | default(false, true) | bool }}"
        max_unready: "{{ gpu_max_unready | default('') }}"
        hosts: "{{ _hosts | gpuready.k8s._host_readings(inventory_hostname, hostvars) }}"
        excuse_other_nodes: "{{ inventory_hostname in _gpuready_scope.nodes }}"
      module_defaults:
        gpuready.k8s.gpu_readiness_info: "{{ _cluster_options }}"
      register: _doctor

    - name: Refuse two inventory hosts for one cluster
      gpuready.k8s.gpu_show:
        error: >-
          '{{ inventory_hostname }}' leads to the same cluster as {{ _twins | join(', ') }}. Nothing was changed.
          Keep one inventory host for each cluster, and give each its own gpu_kubeconfig or gpu_context, if any.
      vars:
        _twins: >-
          {{ inventory_hostname | gpuready.k8s._diagnosed_twins(ansible_play_hosts_all, hostvars)
             + _cluster_options.cluster_identity | combine(_doctor.cluster_identity | default({}))
               | gpuready.k8s._left_out_twins(inventory_hostname, _clusters, ansible_play_hosts_all, hostvars, playbook_dir) }}
      when: _clusters | length > 1 and not _snapshot and _twins | length > 0

    - name: Show the cluster's diagnosis
      ansible.builtin.import_tasks: tasks/show_result.yml
      vars:
        _result: "{{ _doctor }}"
        _artifact: gpuready_doctor
        _subject: "{{ _cluster_name }}"

    - name: Fail when GPUs are not usable
      gpuready.k8s.gpu_show:
        error: >-
          Not all GPUs are usable: {{ _doctor.findings | selectattr('severity', 'eq', 'error') | map(attribute='code') | unique | join(', ') }}.
          Nothing was changed. The cause and its fix are above.
      when: not _doctor.ready

# Last, since Ansible starts no further play once every host of one has failed.
- name: Judge the hosts that are lost or in no cluster
  hosts: "{{ _hosts or '!all' }}"
  gather_facts: false
  vars_files: [vars/inspect.yml]
  tasks:
    # A limit of clusters alone needs no SSH, so a host that its cluster stands for stays a warning.
    - name: Fail for a host that is lost
      gpuready.k8s.gpu_show:
        error: >-
          No contact with {{ inventory_hostname }}: {{ _doctor_host.error | trim }}
          Nothing was changed. Mend that and run again, or leave it out with --limit '!{{ inventory_hostname }}'.
      when:
        - _doctor_read is unreachable or _doctor_read is timedout
        - inventory_hostname in _gpuready_scope.named

    - name: Fail when the host's GPUs are not usable
      gpuready.k8s.gpu_show:
        error: >-
          The host's GPUs are not usable: {{ _errors | map(attribute='code') | unique | join(', ') }}.
          Nothing was changed. The cause and its fix are above.
      when: _errors | length > 0
      vars:
        _errors: >-
          {{ _doctor_hosts.findings | default([]) | selectattr('severity', 'eq', 'error')
             | selectattr('nodes', 'ansible.builtin.contains', inventory_hostname) }}

- name: Restore the limit
  ansible.builtin.import_playbook: _end.yml
