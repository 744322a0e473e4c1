---
- name: Check Ansible, the inventory and the limit
  ansible.builtin.import_playbook: _begin.yml
  vars:
    _gpuready_wishes: {needs: [clusters], works_on: [clusters]}

- name: Write each cluster's live pools as an inventory
  hosts: "{{ gpu_clusters_group | default('gpu_clusters', true) }}"
  gather_facts: false
  become: false
  vars_files: [vars/inspect.yml]
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    _imported: "{{ _import_existing if _provider.name == 'existing' else _cloud_common_live }}"
  # A cloud's role reads the pools, as it alone knows how to log in.
  module_defaults:
    gpuready.k8s.gpu_node_pool_info:
      inventory_host: "{{ inventory_hostname }}"
      save_as: "{{ _report_dir }}/{{ inventory_hostname | regex_replace('[^\\w.-]+', '_') }}-pools.yml"
  tasks:
    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:

    - name: Import the pools of a cloud's cluster
      ansible.builtin.import_tasks: tasks/reach_cluster.yml

    - name: Import the pools of an existing cluster
      gpuready.k8s.gpu_node_pool_info:
        provider: existing
        kubeconfig: "{{ gpu_kubeconfig | default('') }}"
        context: "{{ gpu_context | default('') }}"
      register: _import_existing
      when: _provider.name == 'existing'

    - name: Publish the inventory as an artifact
      ansible.builtin.set_stats:
        data:
          gpuready_import: "{{ {inventory_hostname: _imported.inventory} }}"
