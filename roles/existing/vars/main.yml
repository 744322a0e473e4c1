---
_existing_stated_access:
  provider: existing
  cluster: "{{ gpu_cluster_name | default('', true) | trim or inventory_hostname }}"
  kubeconfig: "{{ gpu_kubeconfig | default('') }}"
  context: "{{ gpu_context | default('') }}"

# The identity is from an earlier play of bare_metal.yml.
_existing_first_access: "{{ _existing_stated_access | combine({'cluster_identity': _existing_expected | default({})}) }}"
# Every task after the first is bound to the cluster that it found.
_existing_access: "{{ _existing_stated_access | combine({'cluster_identity': existing_cluster.identity}) }}"

_existing_pool_options:
  pools: "{{ gpu_pools | default('') }}"
  rollout: "{{ gpu_rollout | default('') }}"
  allow_disruption: "{{ gpu_allow_disruption | default('') }}"

_existing_clusters_under_limit: >-
  {{ query('ansible.builtin.inventory_hostnames', gpu_clusters_group | default('gpu_clusters', true))
     if ansible_limit is defined else [] }}
