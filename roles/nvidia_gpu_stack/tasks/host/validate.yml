---
- name: Check the host's cluster and timeouts
  gpuready.k8s.gpu_show:
    error: >-
      The gpu_member_of of {{ inventory_hostname }} must name a cluster of the inventory, and its drain and reboot
      timeouts must be seconds. This task changed nothing.
  when: >-
    (_nvidia_gpu_stack_has_node is truthy and _nvidia_gpu_stack_cluster not in groups.all)
    or _nvidia_gpu_stack_reboot_timeout | int <= 0
    or (nvidia_gpu_stack_drain_timeout not in ['', none] and nvidia_gpu_stack_drain_timeout | int(-1) < 0)

- name: Check how nodes are to be taken out of service
  gpuready.k8s.gpu_role_step:
    step: rack_terms
  register: _nvidia_gpu_stack_terms_result

- name: Keep those terms
  ansible.builtin.set_fact:
    _nvidia_gpu_stack_terms: "{{ _nvidia_gpu_stack_terms_result.terms }}"
    _nvidia_gpu_stack_drained: false
    _nvidia_gpu_stack_has_heartbeat: false

- name: Make sure of a Python that can run modules
  ansible.builtin.raw: sh -c {{ lookup('ansible.builtin.file', 'ensure_python.sh') | quote }}
  register: _nvidia_gpu_stack_python
  changed_when: "'gpuready installed Python' in _nvidia_gpu_stack_python.stdout"
  when: _nvidia_gpu_stack_host is undefined
  ignore_unreachable: true
  any_errors_fatal: false  # or a lost host would end the play before it is named

- name: Require contact
  ansible.builtin.import_tasks: contact.yml
  vars:
    _nvidia_gpu_stack_reply: "{{ _nvidia_gpu_stack_python }}"

- name: Plan
  ansible.builtin.import_tasks: host/plan.yml

- name: Look at the host's node
  ansible.builtin.import_tasks: node.yml
  vars:
    _nvidia_gpu_stack_node_state: >-
      {{ 'drained' if _nvidia_gpu_stack_awaits_review and _nvidia_gpu_stack_host.disruptions else 'in_service' }}
    _nvidia_gpu_stack_node_dry_run: true
  when: _nvidia_gpu_stack_host.skipped_because is none

- name: Note what the host needs
  ansible.builtin.set_fact:
    nvidia_gpu_stack_host_needs: "{{ _nvidia_gpu_stack_host | gpuready.k8s._host_needs(_nvidia_gpu_stack_node_result) }}"
    _nvidia_gpu_stack_host_is_reviewed: "{{ _nvidia_gpu_stack_awaits_review or _nvidia_gpu_stack_host_is_reviewed | default(false) }}"
    _nvidia_gpu_stack_left_by: "{{ _nvidia_gpu_stack_node_result.purpose | default('', true) }}"
    _nvidia_gpu_stack_node_identity: "{{ _nvidia_gpu_stack_node_result.cluster_identity | default({}) }}"

- name: Note what an approval covers
  ansible.builtin.set_fact:
    _nvidia_gpu_stack_approved: "{{ _reviewed if _approval else {} }}"
  vars:
    _approval: "{{ gpu_approved_plan | default('') or hostvars[_nvidia_gpu_stack_cluster].gpu_approved_plan | default('') }}"
    _reviewed:
      driver: "{{ _nvidia_gpu_stack_host.driver.version | default(none) }}"
      drain: "{{ nvidia_gpu_stack_host_needs in ['drain', 'resume'] }}"
  when: _nvidia_gpu_stack_awaits_review

# Hours may lie between the review and a host's turn.
- name: Refuse a driver that has come out since the review
  gpuready.k8s.gpu_show:
    error: >-
      {{ inventory_hostname }} would now get driver {{ _nvidia_gpu_stack_host.driver.version }}, and the approved plan has
      {{ _nvidia_gpu_stack_approved.driver }}. The host was not changed. State that version, or approve a new plan.
  when: _nvidia_gpu_stack_approved.driver | default(none) not in [none, _nvidia_gpu_stack_host.driver.version | default(none)]

# Now too, so that a run that stops still tells which host has which.
- name: Publish the driver that the host has so far
  ansible.builtin.import_tasks: publish.yml
  vars:
    _nvidia_gpu_stack_loaded: "{{ _nvidia_gpu_stack_host.loaded_driver }}"
  when: _nvidia_gpu_stack_awaits_review and nvidia_gpu_stack_host_needs != 'no_gpu'

- name: Skip a host with no GPU
  gpuready.k8s.gpu_show:
    text: "Skipped {{ inventory_hostname }}: {{ _nvidia_gpu_stack_host.skipped_because }}."
  when: nvidia_gpu_stack_host_needs == 'no_gpu'
