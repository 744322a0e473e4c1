---
# What doctor.yml, fleet.yml and verify.yml share.
_provider: "{{ gpu_provider | default('') | gpuready.k8s._provider(fallback='existing') }}"
_clusters: "{{ groups[gpu_clusters_group | default('gpu_clusters', true)] | default([]) }}"
_hosts: "{{ groups[gpu_hosts_group | default('gpu_hosts', true)] | default([]) }}"
_names_cluster: "{{ (gpu_snapshot | default('') or gpu_kubeconfig | default('') or gpu_context | default('')) is truthy }}"
_cluster_name: "{{ inventory_hostname if _clusters else 'cluster' }}"
# A module would take a relative path from the playbook's folder, and the user means their own.
_report_dir: "{{ gpu_report_dir | default('gpu-reports', true) | expanduser | realpath }}"
_cluster_options:
  kubeconfig: "{{ cloud_common_kubeconfig | default(gpu_kubeconfig) | default('') }}"
  context: "{{ cloud_common_context | default(gpu_context) | default('') }}"
  cluster_identity: "{{ cloud_common_cluster.identity | default({}) }}"
  pools: "{{ cloud_common_pools | default(gpu_pools) | default('') }}"
  report_dir: "{{ _report_dir }}"
  report_name: "{{ _cluster_name }}"
