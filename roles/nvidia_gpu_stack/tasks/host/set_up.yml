---
- name: Bring NVIDIA's repositories in line
  ansible.builtin.include_tasks: repositories.yml
  when: _nvidia_gpu_stack_host.changes_repositories

- name: Install and load the driver
  ansible.builtin.import_tasks: driver.yml

- name: Look at the node again
  ansible.builtin.include_tasks: still_drained.yml
  when: _nvidia_gpu_stack_drained and _nvidia_gpu_stack_host.runtime_changes | length > 0

- name: Wire the toolkit into the container runtime
  gpuready.k8s.gpu_host_runtime:
    handler: "{{ _nvidia_gpu_stack_host.runtime.handler }}"
    default_runtime: "{{ _nvidia_gpu_stack_host.runtime.default_runtime }}"
    enable_cdi: "{{ _nvidia_gpu_stack_host.runtime.enable_cdi }}"
    container_runtime: "{{ _nvidia_gpu_stack_host.runtime.container_runtime }}"
    unlimited_memlock: "{{ _nvidia_gpu_stack_host.runtime.unlimited_memlock }}"
    allow_disruption: "{{ _nvidia_gpu_stack_drained }}"
  # The servers of RKE2 and k3s restart one at a time, so that etcd keeps its quorum.
  throttle: "{{ 1 if _nvidia_gpu_stack_host.is_control_plane else 0 }}"
  when: _nvidia_gpu_stack_host.runtime_changes | length > 0
  register: _nvidia_gpu_stack_wired
  ignore_unreachable: true

- name: Require contact
  ansible.builtin.import_tasks: contact.yml
  vars:
    _nvidia_gpu_stack_reply: "{{ _nvidia_gpu_stack_wired }}"

- name: Reboot
  ansible.builtin.include_tasks: reboot.yml
  when: _nvidia_gpu_stack_driver.reboot_reason is not none

- name: Start NVIDIA's services
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    state: started
    enabled: true
  loop: "{{ _nvidia_gpu_stack_host.services }}"
  when: item in _nvidia_gpu_stack_host.idle_services or _nvidia_gpu_stack_driver is changed
  register: _nvidia_gpu_stack_started
  ignore_unreachable: true

- name: Require contact
  ansible.builtin.import_tasks: contact.yml
  vars:
    _nvidia_gpu_stack_reply: "{{ _nvidia_gpu_stack_started }}"
