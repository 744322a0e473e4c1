---
# A host that is away or hangs becomes a finding, so that it hides no other.
- name: Read the host's driver, runtime and kernel log
  gpuready.k8s.gpu_host_facts:
  become: true
  timeout: 180
  register: _doctor_read
  ignore_errors: true
  ignore_unreachable: true

- name: Note what was read
  ansible.builtin.set_fact:
    # A host whose cluster --limit excludes is judged alone.
    _doctor_cluster: "{{ _member_of if _member_of in _clusters and _member_of in _gpuready_scope.in_run else '' }}"
    _doctor_host:
      name: "{{ inventory_hostname }}"
      node: "{{ gpu_node_name | default('', true) | trim }}"
      facts: "{{ _doctor_read.ansible_facts.gpu_host | default({}) }}"
      error: "{{ _doctor_read.msg | default('') }}"
  vars:
    _member_of: "{{ gpu_member_of | default('', true) | trim }}"
