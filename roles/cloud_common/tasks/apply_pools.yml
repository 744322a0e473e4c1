---
- name: Widen the tolerations before the taints arrive
  ansible.builtin.import_role:
    name: gpuready.k8s.nvidia_gpu_stack
    tasks_from: tolerations

# A successor and a rollout must prove GPUs, and pools go over to the operator one by one.
- name: Put the GPU stack in place before the pools
  ansible.builtin.include_role:
    name: gpuready.k8s.nvidia_gpu_stack
    tasks_from: install
  when: _gpuready_stack_first and not ansible_check_mode

- name: Write the pools, or wait for those that are not active
  when: not ansible_check_mode if cloud_common_plan else _cloud_common_unsettled | length > 0
  block:
    - name: Apply the node pools
      gpuready.k8s.gpu_node_pool:
      module_defaults:
        gpuready.k8s.gpu_node_pool: "{{ _cloud_common_pool_options | combine(_cloud_common_labelled, _gpuready_rollout_options) }}"
      register: _cloud_common_applied

    - name: Note the pools as they are
      ansible.builtin.set_fact:
        cloud_common_pools: "{{ _cloud_common_applied.pools }}"
