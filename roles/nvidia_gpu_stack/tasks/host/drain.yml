---
# A need that shows only after validation must not drain all the hosts of a play at once.
- name: Leave the host to the play that drains in batches
  when: _nvidia_gpu_stack_defer_drain | default(false)
  block:
    - name: Put it among the hosts that must be drained
      ansible.builtin.group_by:
        key: _gpuready_drain
      changed_when: false

    - name: End this play for the host
      ansible.builtin.meta: end_host

- name: Refuse a drain that the approver has not seen
  gpuready.k8s.gpu_show:
    error: >-
      {{ inventory_hostname }} must be drained: {{ _nvidia_gpu_stack_node_reasons | default(_nvidia_gpu_stack_host.disruptions) | join('; ') }}.
      The approved plan has no such drain, so no job was stopped. Approve a new plan, or if that has none either, run without one.
  when: not _nvidia_gpu_stack_approved.drain | default(true)

- name: Start the heartbeat
  ansible.builtin.include_tasks: heartbeat.yml
  when: not _nvidia_gpu_stack_has_heartbeat

- name: Drain the node
  ansible.builtin.import_tasks: node.yml
  vars:
    _nvidia_gpu_stack_node_state: drained

- name: Note that no job is left to harm
  ansible.builtin.set_fact:
    _nvidia_gpu_stack_drained: true
