---
- name: Drain the node
  ansible.builtin.include_tasks: drain.yml

- name: Look at the node again
  ansible.builtin.import_tasks: still_drained.yml

- name: Remove the handler, the packages and the files
  gpuready.k8s.gpu_host_removal:
    nccl: "{{ _nvidia_gpu_stack_host.removal.options.nccl }}"
    dcgm: "{{ _nvidia_gpu_stack_host.removal.options.dcgm }}"
    allow_disruption: "{{ _nvidia_gpu_stack_drained }}"
  register: _nvidia_gpu_stack_driver
  ignore_unreachable: true

- name: Require contact
  ansible.builtin.import_tasks: contact.yml
  vars:
    _nvidia_gpu_stack_reply: "{{ _nvidia_gpu_stack_driver }}"

- name: Reboot
  ansible.builtin.include_tasks: reboot.yml
  when: _nvidia_gpu_stack_driver.reboot_reason is not none

- name: Say what is left to the user
  gpuready.k8s.gpu_show:
    text: "{{ inventory_hostname }} has no GPU stack now. Take it out of gpu_hosts and of its pool, or bare_metal installs it again."
