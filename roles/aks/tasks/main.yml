---
- name: Manage an AKS cluster and its agent pools
  module_defaults:
    group/gpuready.k8s.cloud: "{{ _aks_cloud }}"
  vars:
    cloud_common_cluster_options: "{{ _aks_cluster_options }}"
    cloud_common_pool_defaults:
      aks:
        subnet: "{{ aks_subnet_id }}"
        pod_subnet: "{{ aks_pod_subnet_id }}"
  block:
    - name: Check and plan everything
      ansible.builtin.import_role:
        name: gpuready.k8s.cloud_common
        tasks_from: validate

    - name: Apply the plan, if it has anything to write
      ansible.builtin.include_tasks: apply.yml
      when: _gpuready_has_work
