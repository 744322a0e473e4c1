---
- name: Hold the host to the approved plan, unless a playbook has done that
  ansible.builtin.include_tasks: host/review.yml
  vars:
    _gpuready_review: with_hosts  # noqa: var-naming[no-role-prefix]
  when: gpu_approved_plan | default('') is truthy and not _nvidia_gpu_stack_host_is_reviewed | default(false)

- name: Check the host
  ansible.builtin.import_tasks: host/validate.yml
  vars: &about_to_change
    _nvidia_gpu_stack_is_next: true

- name: Set up the host
  ansible.builtin.include_tasks: host/main.yml
  vars: *about_to_change
  when: _nvidia_gpu_stack_host.skipped_because is none
