---
- name: Widen the tolerations before the taints arrive
  ansible.builtin.import_role:
    name: gpuready.k8s.nvidia_gpu_stack
    tasks_from: tolerations

- name: Put the GPU stack in place for a rollout, which must prove GPUs
  ansible.builtin.include_role:
    name: gpuready.k8s.nvidia_gpu_stack
    tasks_from: install
  when: _gpuready_stack_first | default(false) and not ansible_check_mode

- name: Write the pools
  when: existing_plan | length > 0 and not ansible_check_mode
  block:
    - name: Label and taint the nodes
      gpuready.k8s.gpu_node_pool:
      module_defaults:
        gpuready.k8s.gpu_node_pool: "{{ _existing_access | combine(_existing_pool_options, _gpuready_rollout_options) }}"
      register: _existing_applied

    - name: Note the pools as they are
      ansible.builtin.set_fact:
        existing_pools: "{{ _existing_applied.pools }}"
