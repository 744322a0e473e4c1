---
# With a node, it is the drain that requires consent.
- name: Require a way to drain, or else consent to the reboot
  gpuready.k8s.gpu_show:
    error: >-
      {{ inventory_hostname }} needs a reboot: {{ _nvidia_gpu_stack_driver.reboot_reason }}. Its packages are in place.
      {{ '' if _nvidia_gpu_stack_host.consented else _nvidia_gpu_stack_host.consent_step }}
      A Kubernetes node needs gpu_member_of, and is then drained first.
  when: not (_nvidia_gpu_stack_has_node or (_nvidia_gpu_stack_host.consented and not _nvidia_gpu_stack_host.is_node))

- name: Drain before the reboot
  ansible.builtin.include_tasks: drain.yml
  vars:
    _nvidia_gpu_stack_node_reasons: ["its packages are in place, and it needs a reboot, as {{ _nvidia_gpu_stack_driver.reboot_reason }}"]
  when: not _nvidia_gpu_stack_drained

- name: Reboot the drained host
  ansible.builtin.import_tasks: restart.yml
  vars:
    _nvidia_gpu_stack_reboot_reason: "{{ _nvidia_gpu_stack_driver.reboot_reason }}"

- name: Plan again, as the host may run another kernel now
  ansible.builtin.import_tasks: host/plan.yml

- name: Finish the driver
  when: _nvidia_gpu_stack_terms.purpose != 'remove_host_stack'
  block:
    - name: Install and load the driver
      ansible.builtin.import_tasks: driver.yml

    - name: Require that the reboot helped
      gpuready.k8s.gpu_show:
        error: >-
          {{ inventory_hostname }} was rebooted, and still {{ _nvidia_gpu_stack_driver.reboot_reason }}.
          Look for the module in the initramfs and on the kernel's command line.
      when: _nvidia_gpu_stack_driver.reboot_reason is not none
