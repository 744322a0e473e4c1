---
_nvidia_gpu_stack_cluster: "{{ gpu_member_of | default('', true) | trim }}"
_nvidia_gpu_stack_has_node: "{{ _nvidia_gpu_stack_cluster != '' }}"
_nvidia_gpu_stack_node: "{{ gpu_node_name | default('', true) | trim or inventory_hostname }}"
_nvidia_gpu_stack_node_pool: >-
  {{ hostvars[_nvidia_gpu_stack_cluster].gpu_pools | default([]) | gpuready.k8s._pool_of_node(_nvidia_gpu_stack_node) }}
_nvidia_gpu_stack_reboot_timeout: >-
  {{ 1800 if nvidia_gpu_stack_reboot_timeout in ['', none] else nvidia_gpu_stack_reboot_timeout }}
# Then the playbook shows the host's plan first, and refuses what lacks consent.
_nvidia_gpu_stack_awaits_review: "{{ _gpuready_review is defined }}"

_nvidia_gpu_stack_canaries: _gpuready_canaries_{{ _nvidia_gpu_stack_cluster | hash('sha1') }}
_nvidia_gpu_stack_checks_unasked: >-
  {{ _nvidia_gpu_stack_left_by == 'upgrade_driver'
     or (_nvidia_gpu_stack_terms.purpose == 'upgrade_driver' and _nvidia_gpu_stack_is_in_batch | default(false)) }}
# A cluster's first node, and any that an earlier run left, perhaps because it failed this very check.
_nvidia_gpu_stack_is_canary: >-
  {{ _nvidia_gpu_stack_terms.purpose != 'remove_host_stack'
     and (_nvidia_gpu_stack_checks_unasked if _nvidia_gpu_stack_terms.checks is none else _nvidia_gpu_stack_terms.checks != [])
     and (nvidia_gpu_stack_host_needs == 'resume' or _nvidia_gpu_stack_canaries not in groups) }}

# The pools of a cluster whose nodes are inventory hosts that bring their own driver, or true for all.
_nvidia_gpu_stack_pools_of_hosts: >-
  {{ gpu_pools | default([]) | gpuready.k8s._host_pools(_nvidia_gpu_stack_cluster or inventory_hostname, _nvidia_gpu_stack_hosts, hostvars) }}
_nvidia_gpu_stack_hosts: "{{ groups[gpu_hosts_group | default('gpu_hosts', true)] | default([]) }}"
