---
- name: Create the networks that are missing
  ansible.builtin.include_tasks: networks.yml
  when: _gke_missing.values() | flatten | length > 0 and not ansible_check_mode

- name: Apply the cluster
  ansible.builtin.import_role:
    name: gpuready.k8s.cloud_common
    tasks_from: apply_cluster

- name: Take the stack's RDMA installer off the nodes to come that get GKE's
  ansible.builtin.include_role:
    name: gpuready.k8s.nvidia_gpu_stack
    tasks_from: install
  when:
    - not ansible_check_mode
    - cloud_common_pools | selectattr('status', 'eq', 'planned') | selectattr('details.rdma_installer', 'defined') | length > 0

- name: Apply the pools
  ansible.builtin.import_role:
    name: gpuready.k8s.cloud_common
    tasks_from: apply_pools
