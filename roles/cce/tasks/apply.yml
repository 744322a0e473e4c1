---
- name: Note whether the GPU add-on is about to change
  ansible.builtin.set_fact:
    _cce_addon_changes: "{{ cloud_common_details.gpu_addon_changes }}"

- name: Apply the add-ons
  ansible.builtin.import_role:
    name: gpuready.k8s.cloud_common
    tasks_from: apply_cluster

- name: Plan the GPU stack again, as the add-on's DaemonSets must tolerate the taints before nodes arrive
  ansible.builtin.include_role:
    name: gpuready.k8s.nvidia_gpu_stack
    tasks_from: validate
  when: _cce_addon_changes and not ansible_check_mode

- name: Apply the pools
  ansible.builtin.import_role:
    name: gpuready.k8s.cloud_common
    tasks_from: apply_pools
