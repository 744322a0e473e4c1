---
- name: Check Ansible, the inventory and the limit
  ansible.builtin.import_playbook: _begin.yml
  vars:
    _gpuready_wishes: {needs: [clusters], works_on: [existing]}

- name: Take clusters with a kubeconfig to usable GPUs
  hosts: "{{ gpu_clusters_group | default('gpu_clusters', true) }}"
  gather_facts: false
  become: false
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    _provider: "{{ gpu_provider | default('') | gpuready.k8s._provider(fallback='existing') }}"
  tasks:
    - name: Require a known provider
      ansible.builtin.import_tasks: tasks/require_provider.yml
      vars:
        # bare_metal.yml may have changed hosts by now.
        _state_left: This task changed nothing.

    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:
      register: _gpuready_start

    - name: Leave a cloud's cluster to cloud.yml
      gpuready.k8s.gpu_show:
        text: "Skipped '{{ inventory_hostname }}': its pools are at {{ _provider.name }}, so cloud.yml sets up its GPU stack."
      when: _provider.name != 'existing'

    - name: Set up the pools and the GPU stack
      when: _provider.name == 'existing'
      block:
        - name: Label and taint the pools
          ansible.builtin.import_role:
            name: gpuready.k8s.existing

        - name: Make the GPUs allocatable
          ansible.builtin.import_role:
            name: gpuready.k8s.nvidia_gpu_stack
            tasks_from: after_provider
            rolespec_validate: false  # it has no spec, and reading the others takes long
