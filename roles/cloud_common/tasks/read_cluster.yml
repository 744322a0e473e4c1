---
- name: Get access to the cluster
  gpuready.k8s.gpu_cluster_info:
    name: "{{ _cloud_common_name }}"
    kubeconfig: "{{ _cloud_common_route }}"
    context: "{{ gpu_context | default('') }}"
    credentials: "{{ not _cloud_common_route }}"
  register: _cloud_common_described

- name: Keep the cluster's access
  ansible.builtin.import_tasks: connect.yml
  vars:
    _cloud_common_only_looks: true
    _cloud_common_cluster_result: >-
      {{ _cloud_common_described | combine({'id': _cloud_common_described.cluster.id, 'reachable': true, 'details': {}}) }}

- name: Read the node pools
  gpuready.k8s.gpu_node_pool_info:
    cluster: "{{ _cloud_common_name }}"
    cluster_identity: "{{ _cloud_common_identity }}"
    pools: "{{ _cloud_common_pools_to_read | default(gpu_pools) | default('') }}"
  register: _cloud_common_live

- name: Note the listed pools as they are, and the missing ones as they are stated
  ansible.builtin.set_fact:
    cloud_common_pools: "{{ _cloud_common_live.pools }}"
    cloud_common_absent_pools: []
