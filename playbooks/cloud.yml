---
- name: Check Ansible, the inventory and the limit
  ansible.builtin.import_playbook: _begin.yml
  vars:
    _gpuready_wishes: {needs: [clusters], works_on: [clusters]}

- name: Take cloud clusters to node pools with usable GPUs
  hosts: "{{ gpu_clusters_group | default('gpu_clusters', true) }}"
  gather_facts: false
  become: false
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    _provider: "{{ gpu_provider | default('') | gpuready.k8s._provider }}"
  tasks:
    - name: Require a known provider
      ansible.builtin.import_tasks: tasks/require_provider.yml

    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:
      register: _gpuready_start

    - name: Manage the cluster and its pools
      ansible.builtin.include_role:
        name: gpuready.k8s.{{ _provider.name }}

    - name: Make the GPUs allocatable
      ansible.builtin.import_role:
        name: gpuready.k8s.nvidia_gpu_stack
        tasks_from: after_provider
        rolespec_validate: false  # it has no spec, and reading the others takes long
