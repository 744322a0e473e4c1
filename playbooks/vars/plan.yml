---
_clusters: >-
  {{ query('ansible.builtin.inventory_hostnames', gpu_clusters_group) if gpu_clusters_group | default('')
     else groups.gpu_clusters | default([]) }}
_hosts: "{{ groups[gpu_hosts_group | default('gpu_hosts', true)] | default([]) }}"
# The roles then stop after their plan, and leave its review to the last play.
_gpuready_review: plan
