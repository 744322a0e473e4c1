---
- name: Check Ansible, the inventory and the limit
  ansible.builtin.import_playbook: _begin.yml
  vars:
    _gpuready_wishes: {needs: [clusters, hosts], works_on: [clusters, hosts], widens_to: [clusters, hosts]}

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
    _provider: "{{ gpu_provider | default('') | gpuready.k8s._provider(fallback='existing') }}"
  tasks:
    - name: Require a known provider
      ansible.builtin.import_tasks: tasks/require_provider.yml

    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:

    - name: Plan the cluster, its pools and its GPU stack
      ansible.builtin.include_role:
        name: gpuready.k8s.{{ _provider.name }}

- name: Plan the GPU hosts
  hosts: "{{ _hosts or '!all' }}"
  gather_facts: false
  become: true
  check_mode: true
  vars_files: [vars/plan.yml]
  tasks:
    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:

    - name: Check the host, and plan what it lacks
      ansible.builtin.include_role:
        name: gpuready.k8s.nvidia_gpu_stack
        tasks_from: host_validate

- name: Show and save the plans
  hosts: "{{ _clusters + _hosts }}"
  gather_facts: false
  become: false
  vars_files: [vars/plan.yml]
  vars:
    ansible_connection: local
    ansible_become: false
  tasks:
    - name: Review the plans
      ansible.builtin.import_tasks: tasks/review.yml

    - name: Fail where a plan was refused or found drift
      gpuready.k8s.gpu_role_step:
        step: fail
        inputs: "{{ _gpuready_reviewed.refused[inventory_hostname] }}"
      when: inventory_hostname in _gpuready_reviewed.refused

- name: Restore the limit
  ansible.builtin.import_playbook: _end.yml
