---
- name: Check Ansible, the inventory and the limit
  ansible.builtin.import_playbook: _begin.yml
  vars:
    _gpuready_wishes: {needs: [hosts], works_on: [hosts, existing]}

- name: Check the clusters
  hosts: "{{ groups[gpu_clusters_group | default('gpu_clusters', true)] | default('!all', true) }}"
  gather_facts: false
  any_errors_fatal: true
  vars: &on_the_controller
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
  tasks:
    # Without stated pools there may be nothing to check yet, as no node shows a GPU before its host has a driver.
    - name: Check the pools and the GPU stack
      ansible.builtin.include_role:
        name: gpuready.k8s.existing
        tasks_from: validate
      vars:
        _gpuready_review: with_hosts
      when:
        - (gpu_provider | default('') | gpuready.k8s._provider(fallback='existing')).name == 'existing'
        - (gpu_pools | default('') or gpu_approved_plan | default('')) is truthy

- name: Check the hosts
  hosts: "{{ gpu_hosts_group | default('gpu_hosts', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:

    - name: Check the host, and plan what it lacks
      ansible.builtin.import_role:
        name: gpuready.k8s.nvidia_gpu_stack
        tasks_from: host_validate
      vars:
        _gpuready_review: with_hosts

    - name: Review the plans
      ansible.builtin.import_tasks: tasks/review.yml
      vars:
        _gpuready_review: with_hosts

    - name: Sort the hosts by whether they must be drained
      ansible.builtin.group_by:
        key: _gpuready_{{ nvidia_gpu_stack_host_needs if nvidia_gpu_stack_host_needs in ['drain', 'resume'] else 'at_once' }}
      changed_when: false
      when: nvidia_gpu_stack_host_needs != 'no_gpu'

- name: Set up the hosts on which no job is harmed
  hosts: "{{ groups._gpuready_at_once | default('!all') }}"
  gather_facts: false
  become: true
  vars:
    _nvidia_gpu_stack_defer_drain: true
  tasks:
    - name: Install the host stack
      ansible.builtin.import_role:
        name: gpuready.k8s.nvidia_gpu_stack
        tasks_from: host

- name: Set up the hosts that must be drained, a batch at a time
  hosts: "{{ _in_order }}"
  gather_facts: false
  become: true
  serial: "{{ _in_order | gpuready.k8s._batches(hostvars) }}"
  vars:
    _in_order: >-
      {{ groups | gpuready.k8s._hosts_in_order('_gpuready_resume', '_gpuready_drain') }}
  tasks:
    - name: Install the host stack
      ansible.builtin.import_role:
        name: gpuready.k8s.nvidia_gpu_stack
        tasks_from: host_in_batch

# With --limit, no play can run on a cluster that the limit leaves out. One of its hosts then stands in for it.
- name: Set up the clusters that the limit leaves out
  hosts: "{{ gpu_hosts_group | default('gpu_hosts', true) }}"
  gather_facts: false
  vars:
    <<: *on_the_controller
    _cluster: "{{ gpu_member_of | default('', true) | trim }}"
    _is_left_out: >-
      {{ ansible_limit is defined and _cluster != '' and nvidia_gpu_stack_host_needs != 'no_gpu'
         and _cluster not in _gpuready_scope.in_run }}
  tasks:
    - name: Sort the hosts by cluster
      ansible.builtin.group_by:
        key: _gpuready_of_{{ _cluster | hash('sha1') }}
      changed_when: false
      when: _is_left_out

    - name: Stand in for the cluster
      when:
        - _is_left_out
        - inventory_hostname == groups['_gpuready_of_' ~ _cluster | hash('sha1')] | first
        - (hostvars[_cluster].gpu_provider | default('') | gpuready.k8s._provider(fallback='existing')).name == 'existing'
      # What the roles read of a cluster. Outside this block the host keeps its own.
      vars:
        gpu_cluster_name: "{{ hostvars[_cluster].gpu_cluster_name | default(_cluster, true) }}"
        gpu_kubeconfig: "{{ hostvars[_cluster].gpu_kubeconfig | default('') }}"
        gpu_context: "{{ hostvars[_cluster].gpu_context | default('') }}"
        gpu_pools: "{{ hostvars[_cluster].gpu_pools | default('') }}"
        gpu_allow_disruption: "{{ hostvars[_cluster].gpu_allow_disruption | default(false) }}"
        _existing_expected: "{{ _nvidia_gpu_stack_node_identity | default({}) }}"
      block:
        - name: Take the cluster's settings of the GPU stack
          ansible.builtin.set_fact:
            "{{ item }}": "{{ hostvars[_cluster][item] }}"  # noqa: var-naming[no-jinja]
          loop: "{{ hostvars[_cluster].keys() | select('match', 'nvidia_gpu_stack_') }}"
          no_log: true

        - name: Label and taint the pools
          ansible.builtin.include_role:
            name: gpuready.k8s.existing

        - name: Install the cluster side
          ansible.builtin.include_role:
            name: gpuready.k8s.nvidia_gpu_stack
            tasks_from: install

    - name: Wait for the GPUs
      ansible.builtin.include_role:
        name: gpuready.k8s.nvidia_gpu_stack
        tasks_from: host_wait
      when:
        - _is_left_out
        - hostvars[_cluster].nvidia_gpu_stack_wait | default(true) | string | default('true', true) | bool

- name: Set up the clusters
  ansible.builtin.import_playbook: stack.yml
  vars:
    _gpuready_wishes: {}  # a limit may name only hosts, and the inventory have no cluster
    _existing_expected: >-
      {{ inventory_hostname | gpuready.k8s._identity_seen(groups[gpu_hosts_group | default('gpu_hosts', true)], hostvars) }}
  when: groups[gpu_clusters_group | default('gpu_clusters', true)] | default([]) | length > 0
