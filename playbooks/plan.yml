---
- name: Check Ansible, the inventory and the limit
  ansible.builtin.import_playbook: _begin.yml
  vars:
    _gpuready_wishes: "{{ _plan_wishes }}"
    _gpuready_variables: vars/plan.yml

- name: Clear the way
  hosts: "{{ _clusters + _hosts }}"
  gather_facts: false
  become: false
  any_errors_fatal: true
  vars_files: [vars/plan.yml]
  vars:
    ansible_connection: local
    ansible_become: false
  run_once: true  # noqa: run-once[play]
  tasks:
    - name: Require a playbook that can be planned
      gpuready.k8s.gpu_show:
        error: "gpu_plan_for is '{{ _plan_for }}'. Nothing was changed. Use one of: {{ _plannable | join(', ') }}."
      when: _plan_for not in _plannable

    - name: Remove the earlier plans, which would pass for those that now fail
      gpuready.k8s.gpu_role_step:
        step: forget_plans
        inputs:
          clusters: "{{ ansible_play_hosts_all | select('in', _clusters) }}"
          hosts: "{{ ansible_play_hosts_all | select('in', _hosts) }}"

- name: Plan the clusters
  hosts: "{{ _clusters or '!all' }}"
  gather_facts: false
  become: false
  check_mode: true
  vars_files: [vars/plan.yml]
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
  tasks:
    - name: Require a known provider
      ansible.builtin.import_tasks: tasks/require_provider.yml

    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:

    - name: Plan the cluster, its pools and its GPU stack
      ansible.builtin.include_role:
        name: gpuready.k8s.{{ _provider.name }}
      when: _plan_for != 'repair' and (_provider.name == 'existing' or 'clusters' in _plan_wishes.works_on)

- name: Plan the GPU hosts
  hosts: "{{ _hosts or '!all' }}"
  gather_facts: false
  become: true
  check_mode: true
  vars_files: [vars/plan.yml]
  vars:
    # What the planned playbook would set.
    nvidia_gpu_stack_driver_upgrade: >-
      {{ _plan_for == 'upgrade_driver' or hostvars[inventory_hostname].nvidia_gpu_stack_driver_upgrade | default(false) }}
    nvidia_gpu_stack_host_remove: >-
      {{ _plan_for == 'remove_host_stack' or hostvars[inventory_hostname].nvidia_gpu_stack_host_remove | default(false) }}
  tasks:
    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:

    - name: Check the host, and plan what it lacks
      ansible.builtin.include_role:
        name: gpuready.k8s.nvidia_gpu_stack
        tasks_from: host_validate
      when: _plan_for != 'repair'

    - name: Examine the host for a repair
      ansible.builtin.include_tasks: tasks/examine_host.yml
      when: _plan_for == 'repair'

- name: Show and save the plans
  hosts: "{{ _clusters + _hosts }}"
  gather_facts: false
  become: false
  vars_files: [vars/plan.yml]
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
  tasks:
    - name: Plan the repair, which needs what the hosts have shown
      ansible.builtin.include_tasks:
        file: tasks/plan_repair.yml
        apply: {check_mode: true}
      when: _plan_for == 'repair' and inventory_hostname in _clusters

    - name: Review the plans
      ansible.builtin.import_tasks: tasks/review.yml
      when: _plan_for != 'repair'

    - name: Fail where a plan was refused or found drift
      gpuready.k8s.gpu_role_step:
        step: fail
        inputs: "{{ _gpuready_reviewed.refused[inventory_hostname] }}"
      when: inventory_hostname in _gpuready_reviewed.refused | default({})

- name: Restore the limit
  ansible.builtin.import_playbook: _end.yml
