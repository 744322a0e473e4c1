---
_cloud_common_name: "{{ gpu_cluster_name | default('', true) | trim or inventory_hostname }}"
_cloud_common_route: "{{ gpu_kubeconfig | default('') or '' }}"
_cloud_common_cluster_result: "{{ _cloud_common_found }}"
# What the first task found. Every later one is bound to it.
_cloud_common_identity: "{{ cloud_common_cluster.identity | default({}) }}"

_cloud_common_options:
  cluster: "{{ _cloud_common_name }}"
  kubeconfig: "{{ _cloud_common_route }}"
  context: "{{ gpu_context | default('') }}"
  allow_disruption: "{{ gpu_allow_disruption | default('') }}"
  # A provider's plan names a longer default for machines that are slow to come.
  wait_timeout: >-
    {{ cloud_common_details.wait_timeout | default('') if cloud_common_wait_timeout in ['', none] else cloud_common_wait_timeout }}

_cloud_common_pool_options: >-
  {{ _cloud_common_options | combine({
       'cluster_identity': _cloud_common_identity,
       'pools': gpu_pools | default(''),
       'pool_defaults': cloud_common_pool_defaults,
       'max_unready': gpu_max_unready | default(''),
       'prices': gpu_prices | default(''),
       'max_hourly_cost': gpu_max_hourly_cost | default(''),
       'cluster_version': gpu_cluster_version | default(''),
       'rollout': gpu_rollout | default(''),
       'allow_replace': gpu_allow_replace | default('')}) }}

_cloud_common_present_options: >-
  {{ _cloud_common_options | combine(cloud_common_cluster_options, {
       'create': (gpu_cluster_create | default('') or '') | string | trim or false,
       'version': gpu_cluster_version | default(''),
       'pools': gpu_pools | default(''),
       'pool_defaults': cloud_common_pool_defaults,
       'prices': gpu_prices | default(''),
       'credentials': not _cloud_common_route}) }}

_cloud_common_absent_options: >-
  {{ _cloud_common_options | combine(cloud_common_cluster_options, {'state': 'absent', 'keep_foreign': true}) }}

_cloud_common_unsettled: "{{ cloud_common_pools | rejectattr('status', 'eq', 'active') }}"

_cloud_common_clusters_under_limit: >-
  {{ query('ansible.builtin.inventory_hostnames', gpu_clusters_group | default('gpu_clusters', true))
     if ansible_limit is defined else [] }}

_cloud_common_confirmations: >-
  {{ inventory_hostname | gpuready.k8s._confirmations(
       _cloud_common_name, cloud_common_place.id, ansible_play_hosts_all, _cloud_common_clusters_under_limit, hostvars) }}

_cloud_common_teardown: "{{ _cloud_common_found | gpuready.k8s._cloud_teardown }}"
