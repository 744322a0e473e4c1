---
- name: Check Ansible, the inventory and the limit
  ansible.builtin.import_playbook: _begin.yml
  vars:
    _gpuready_wishes: {needs: [clusters], works_on: [clusters]}

- name: Print the images and the chart that each cluster's GPU stack needs
  hosts: "{{ gpu_clusters_group | default('gpu_clusters', true) }}"
  gather_facts: false
  become: false
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    # Without a kubeconfig the list comes from the inventory alone.
    cloud_common_cluster_exists: "{{ gpu_kubeconfig | default('', true) | length > 0 }}"
    _provider: "{{ gpu_provider | default('') | gpuready.k8s._provider(fallback='existing') }}"
  tasks:
    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:

    - name: Require that the kubeconfig leads to the host's cluster, if its cloud can be asked
      ansible.builtin.include_role:
        name: gpuready.k8s.{{ _provider.name }}
        tasks_from: inspect
      vars:
        _cloud_common_inspection: check_route.yml
      when: _provider.name in _provider.clouds and cloud_common_cluster_exists

    - name: List them
      ansible.builtin.import_role:
        name: gpuready.k8s.nvidia_gpu_stack
        tasks_from: images
      vars:
        # Nothing is written, so there is nothing to refuse for want of consent.
        nvidia_gpu_stack_allow_disruption: true
