---
- name: Check Ansible, the inventory and the limit
  ansible.builtin.import_playbook: _begin.yml
  vars:
    _gpuready_wishes:
      needs: "{{ [] if _names_cluster else ['clusters'] }}"
      hint: There is nothing to count. With no inventory, give -e gpu_kubeconfig=PATH or -e gpu_snapshot=PATH.
      works_on: "{{ ['clusters'] if _clusters else ['localhost'] }}"

- name: Count the fleet's GPUs
  hosts: "{{ _clusters or ('localhost' if _names_cluster else '!all') }}"
  # The report waits for every cluster.
  strategy: ansible.builtin.linear
  gather_facts: false
  become: false
  vars_files: [vars/inspect.yml]
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    _is_in_a_cloud: "{{ _provider.name != 'existing' and not gpu_snapshot | default('') }}"
    _fleet_options:
      name: "{{ _cluster_name }}"
      prices: "{{ gpu_prices | default('') }}"
      measure_use: "{{ gpu_fleet_measure_use | default('') }}"
      prometheus: "{{ gpu_fleet_prometheus | default('') }}"
      idle_minutes: "{{ gpu_fleet_idle_minutes | default('') }}"
  tasks:
    - name: Read the cluster
      block:
        - name: Check for misspelt variables
          gpuready.k8s.gpu_variables_info:

        - name: Count the GPUs of a cloud's cluster
          ansible.builtin.include_tasks: tasks/reach_cluster.yml
          vars:
            _cloud_common_inspection: count_gpus.yml
            _cloud_common_count_options: "{{ _fleet_options }}"
          when: _is_in_a_cloud

        - name: Count the GPUs of any other cluster, or of a snapshot
          gpuready.k8s.gpu_fleet_info:
            snapshot: "{{ gpu_snapshot | expanduser | realpath if gpu_snapshot | default('') else '' }}"
            kubeconfig: "{{ gpu_kubeconfig | default('') }}"
            context: "{{ gpu_context | default('') }}"
            pools: "{{ gpu_pools | default('') }}"
          module_defaults:
            gpuready.k8s.gpu_fleet_info: "{{ _fleet_options }}"
          register: _fleet_counted
          when: not _is_in_a_cloud
      rescue:
        - name: Note why it cannot be read
          ansible.builtin.set_fact:
            _fleet_counted: {name: "{{ _cluster_name }}", failed: true, msg: "{{ ansible_failed_result.msg | default('') }}"}

    - name: Report on all clusters
      run_once: true  # noqa: run-once[task]
      block:
        - name: Add the clusters up, and write the reports
          gpuready.k8s.gpu_fleet_info:
            results: "{{ ansible_play_hosts_all | gpuready.k8s._fleet_counts(hostvars) }}"
            report_dir: "{{ _report_dir }}"
          register: _fleet

        - name: Show the fleet
          gpuready.k8s.gpu_show:
            text: "{{ [_fleet.msg, '', _fleet.table, ['Reports: ' ~ _fleet.reports | join(' ')] if _fleet.reports else []] }}"

        - name: Publish the fleet as an artifact
          ansible.builtin.set_stats:
            data:
              gpuready_fleet:
                totals: "{{ _fleet.totals }}"
                models: "{{ _fleet.models }}"
                clusters: "{{ _fleet.clusters }}"
                unreachable_clusters: "{{ _fleet.unreachable_clusters }}"
                files: "{{ _fleet.reports | gpuready.k8s._file_texts }}"
            aggregate: false

    - name: Fail where a cluster could not be read
      gpuready.k8s.gpu_show:
        error: The cluster could not be read, so the totals lack it. Nothing was changed. The cause is above.
      when: _cluster_name in _fleet.unreachable_clusters
