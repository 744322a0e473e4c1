---
# The first round installs. Later ones correct a dependency that came at another version, and hold the whole set.
- name: Bring files and packages in line
  ansible.builtin.include_tasks: packages.yml
  loop: [1, 2, 3]
  loop_control:
    loop_var: _nvidia_gpu_stack_round
  when: _nvidia_gpu_stack_host.summary | length > 0

- name: Require that the packages are as planned
  gpuready.k8s.gpu_show:
    error: >-
      The package manager succeeded, but this is still to do:
      {{ _nvidia_gpu_stack_host.commands | map(attribute='name') | join('; ') }}.
      Look for pins or locks of your own that stand in the way.
  when: _nvidia_gpu_stack_host.commands | length > 0

- name: Load the driver
  gpuready.k8s.gpu_host_driver:
    version: "{{ _nvidia_gpu_stack_host.activation.version }}"
    modules: "{{ _nvidia_gpu_stack_host.activation.modules }}"
    evict_nouveau: "{{ _nvidia_gpu_stack_host.activation.evict_nouveau }}"
    device_links: "{{ _nvidia_gpu_stack_host.activation.device_links }}"
    allow_disruption: "{{ _nvidia_gpu_stack_drained }}"
  register: _nvidia_gpu_stack_driver
  ignore_unreachable: true

- name: Require contact
  ansible.builtin.import_tasks: contact.yml
  vars:
    _nvidia_gpu_stack_reply: "{{ _nvidia_gpu_stack_driver }}"
