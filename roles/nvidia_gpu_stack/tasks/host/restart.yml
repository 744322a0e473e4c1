---
- name: Look at the node again
  ansible.builtin.import_tasks: still_drained.yml

- name: Reboot the host
  ansible.builtin.reboot:
    msg: "Rebooting, as {{ _nvidia_gpu_stack_reboot_reason }}"
    reboot_timeout: "{{ _nvidia_gpu_stack_reboot_timeout | int }}"
  # One at a time, so that etcd keeps its quorum.
  throttle: "{{ 1 if _nvidia_gpu_stack_host.is_control_plane else 0 }}"
  register: _nvidia_gpu_stack_rebooted
  ignore_unreachable: true

- name: Require contact
  ansible.builtin.import_tasks: contact.yml
  vars:
    _nvidia_gpu_stack_reply: "{{ _nvidia_gpu_stack_rebooted }}"
