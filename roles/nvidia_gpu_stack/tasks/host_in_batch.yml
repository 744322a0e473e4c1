---
# The failure is put off, so that the other hosts of the batch are finished and not left drained.
# The play must not set any_errors_fatal, which would send them all to the rescue.
- name: Work on the host
  block:
    - name: Check and set up the host
      ansible.builtin.import_tasks: host.yml
      vars:
        _nvidia_gpu_stack_is_in_batch: true
  rescue:
    - name: Note the failure
      ansible.builtin.set_fact:
        _nvidia_gpu_stack_failure: "{{ ansible_failed_result.msg | default('See above.') }}"

- name: Stop before the next batch
  gpuready.k8s.gpu_show:
    error: >-
      Stopped at {{ inventory_hostname }}. {{ _nvidia_gpu_stack_failure }}
      Later hosts were not touched, and a node that was drained stays cordoned until a run succeeds.
      {{ 'To go back, run upgrade_driver.yml with -e nvidia_gpu_stack_driver_version=%s.' | format(_previous)
         if _previous else '' }}
      {{ 'To return the node with the driver that it runs, add -e gpu_upgrade_give_up=true.'
         if _nvidia_gpu_stack_has_heartbeat | default(false) and _nvidia_gpu_stack_terms.purpose == 'upgrade_driver' else '' }}
  vars:
    _previous: "{{ _nvidia_gpu_stack_host.driver.previous | default('', true) }}"
  any_errors_fatal: true
  when: _nvidia_gpu_stack_failure is defined

# Before its drain, a host that becomes unreachable is dropped with no rescue.
- name: Stop before the next batch, if a host was lost
  gpuready.k8s.gpu_show:
    error: >-
      Stopped, as contact with {{ _lost | join(', ') }} was lost. {{ inventory_hostname }} is finished.
      Later hosts were not touched, and a node that was drained stays cordoned until a run succeeds.
  vars:
    _lost: "{{ ansible_play_hosts_all | difference(ansible_play_hosts) }}"
  any_errors_fatal: true
  when: _lost | length > 0
