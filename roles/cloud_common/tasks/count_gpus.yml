---
- name: Get access, and read every pool
  ansible.builtin.import_tasks: read_cluster.yml
  vars:
    _cloud_common_pools_to_read: ""

- name: Count the GPUs, at the cloud's prices
  gpuready.k8s.gpu_fleet_info:
    cluster: "{{ _cloud_common_name }}"
    kubeconfig: "{{ cloud_common_kubeconfig }}"
    context: "{{ cloud_common_context | default('') }}"
    cluster_identity: "{{ _cloud_common_identity }}"
    pools: "{{ cloud_common_pools }}"
    name: "{{ _cloud_common_count_options.name }}"
    prices: "{{ _cloud_common_count_options.prices }}"
    measure_use: "{{ _cloud_common_count_options.measure_use }}"
    prometheus: "{{ _cloud_common_count_options.prometheus }}"
    idle_minutes: "{{ _cloud_common_count_options.idle_minutes }}"
  register: _cloud_common_counted
