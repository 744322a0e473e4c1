---
- name: Check Ansible, the inventory and the limit
  ansible.builtin.import_playbook: _begin.yml
  vars:
    _gpuready_wishes: {needs: [clusters], works_on: [clusters]}

- name: Remove what the collection made for each cluster
  hosts: "{{ gpu_clusters_group | default('gpu_clusters', true) }}"
  gather_facts: false
  become: false
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    # A host that names neither a provider nor a cluster must not lead to whichever cluster the environment names.
    _names_cluster: "{{ (gpu_kubeconfig | default('', true) | trim or gpu_context | default('', true) | trim) is truthy }}"
    _provider: "{{ gpu_provider | default('') | gpuready.k8s._provider(fallback='existing' if _names_cluster else '') }}"
  tasks:
    - name: Require a known provider
      ansible.builtin.import_tasks: tasks/require_provider.yml

    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:

    - name: List what the collection made, and remove it once that is confirmed
      ansible.builtin.include_role:
        name: gpuready.k8s.{{ _provider.name }}
        tasks_from: teardown
