---
- name: Create the cluster, or wait for one that is being created
  ansible.builtin.import_role:
    name: gpuready.k8s.cloud_common
    tasks_from: apply_cluster

- name: Apply the pools
  ansible.builtin.import_role:
    name: gpuready.k8s.cloud_common
    tasks_from: apply_pools
