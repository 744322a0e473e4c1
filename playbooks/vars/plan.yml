---
# For each value of gpu_plan_for, what that playbook works on, in the terms of _begin.yml.
_plannable:
  all: {needs: [clusters, hosts], works_on: [clusters, hosts], widens_to: [clusters, hosts]}
  cloud: {needs: [clusters], works_on: [clusters]}
  stack: {needs: [clusters], works_on: [existing]}
  bare_metal: {needs: [hosts], works_on: [hosts, existing], widens_to: [clusters]}
  upgrade_driver: {needs: [hosts], works_on: [hosts], widens_to: [hosts]}
  remove_host_stack: {needs: [hosts], works_on: [hosts], widens_to: [hosts]}
  repair: {needs: [clusters], works_on: [clusters, hosts], widens_to: [clusters, hosts]}

_provider: "{{ gpu_provider | default('') | gpuready.k8s._provider(fallback='existing') }}"
_plan_for: "{{ gpu_plan_for | default('all', true) | trim }}"
_plan_wishes: "{{ _plannable[_plan_for] | default(_plannable.all) }}"
_gpuready_plans_clusters: "{{ _plan_wishes.works_on != ['hosts'] }}"
_clusters: >-
  {{ [] if not _gpuready_plans_clusters
     else query('ansible.builtin.inventory_hostnames', gpu_clusters_group) if gpu_clusters_group | default('')
     else groups.gpu_clusters | default([]) }}
_hosts: "{{ groups[gpu_hosts_group | default('gpu_hosts', true)] | default([]) if 'hosts' in _plan_wishes.works_on else [] }}"
# The roles then stop after their plan, and leave its review to the last play.
_gpuready_review: plan
