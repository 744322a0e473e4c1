---
# Ansible drops a host that is unreachable without running any rescue, so the tasks before this one let it pass.
- name: Require contact with the host
  gpuready.k8s.gpu_show:
    error: >-
      No contact with {{ inventory_hostname }}:
      {{ _nvidia_gpu_stack_reply.results | default([_nvidia_gpu_stack_reply]) | select('unreachable') | map(attribute='msg') | first | trim }}
      {{ 'Its node stays drained and cordoned.' if _nvidia_gpu_stack_drained | default(false) else '' }}
      Mend that and run again, or leave it out with --limit '!{{ inventory_hostname }}'.
  when: _nvidia_gpu_stack_reply is unreachable
