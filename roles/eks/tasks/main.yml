---
- name: Manage an EKS cluster and its node pools
  module_defaults:
    group/gpuready.k8s.cloud: "{{ _eks_cloud }}"
  # Or amazon.aws would miss a relative AWS_CONFIG_FILE, and could build in another account.
  environment: "{{ playbook_dir | gpuready.k8s._user_environment }}"
  vars:
    cloud_common_cluster_options: "{{ _eks_cluster_options }}"
    cloud_common_pool_defaults:
      eks:
        subnets: "{{ eks_subnets or none }}"
        node_role: "{{ eks_node_role }}"
        machine_tags: "{{ eks_tags or none }}"
  block:
    - name: Check and plan everything
      ansible.builtin.import_role:
        name: gpuready.k8s.cloud_common
        tasks_from: validate

    - name: Apply the plan, if it has anything to write
      ansible.builtin.include_tasks: apply.yml
      when: _gpuready_has_work or (cloud_common_details.autoscaler | default('') == 'pending' and not _gpuready_review | default(''))
