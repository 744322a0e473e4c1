---
- name: Drain, inspect or bring back the node
  gpuready.k8s.gpu_node_maintenance:
    kubeconfig: "{{ hostvars[_nvidia_gpu_stack_cluster].gpu_kubeconfig | default('') }}"
    context: "{{ hostvars[_nvidia_gpu_stack_cluster].gpu_context | default('') }}"
    cluster_identity: >-
      {{ hostvars[_nvidia_gpu_stack_cluster].existing_cluster.identity | default(_nvidia_gpu_stack_node_identity) | default({}) }}
    node: "{{ _nvidia_gpu_stack_node }}"
    machine_id: "{{ _nvidia_gpu_stack_host.machine_id }}"
    boot_id: "{{ _nvidia_gpu_stack_host.boot_id }}"
    state: "{{ _nvidia_gpu_stack_node_state }}"
    purpose: "{{ _nvidia_gpu_stack_terms.purpose }}"
    heartbeat: "{{ _is_heartbeat }}"
    max_out_of_service: "{{ _nvidia_gpu_stack_terms.max_out }}"
    keep_cordon: "{{ _nvidia_gpu_stack_node_keep_cordon | default(false) }}"
    min_gpus: "{{ _nvidia_gpu_stack_node_min_gpus | default(0) }}"
    allow_disruption: "{{ nvidia_gpu_stack_allow_disruption }}"
    host_disruptions: "{{ _nvidia_gpu_stack_node_reasons | default(_nvidia_gpu_stack_host.unconsented) }}"
    cordon_gap: "{{ _nvidia_gpu_stack_host.cordon_gap }}"
    plan_only: "{{ _nvidia_gpu_stack_awaits_review }}"
    wait_timeout: >-
      {{ nvidia_gpu_stack_drain_timeout if _nvidia_gpu_stack_node_state == 'drained' else nvidia_gpu_stack_wait_timeout }}
  delegate_to: localhost
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    _is_heartbeat: "{{ _nvidia_gpu_stack_node_heartbeat | default(false) }}"
  # The heartbeat ends with the run. This is only Ansible's bound on it.
  async: "{{ 7 * 24 * 3600 if _is_heartbeat else 0 }}"
  poll: 0
  check_mode: "{{ ansible_check_mode or _nvidia_gpu_stack_node_dry_run | default(false) }}"
  diff: "{{ ansible_diff_mode and not _nvidia_gpu_stack_node_dry_run | default(false) }}"
  register: _nvidia_gpu_stack_node_result
  changed_when: _nvidia_gpu_stack_node_result.changed and not (_is_heartbeat or _nvidia_gpu_stack_node_dry_run | default(false))
  when: _nvidia_gpu_stack_has_node
