---
- name: Show the plan
  gpuready.k8s.gpu_show:
    text: ["{{ inventory_hostname }}:", "{{ _nvidia_gpu_stack_host.summary | map('regex_replace', '^', '  ') }}"]
  changed_when: ansible_check_mode
  when: _nvidia_gpu_stack_host.summary | length > 0

- name: Apply the plan
  when: not ansible_check_mode
  block:
    - name: Take up a node that was left out of service
      ansible.builtin.include_tasks: resume.yml
      when: nvidia_gpu_stack_host_needs == 'resume'

    - name: Install the stack
      ansible.builtin.include_tasks: set_up.yml
      when: _nvidia_gpu_stack_terms.purpose != 'remove_host_stack'

    - name: Remove the stack
      ansible.builtin.include_tasks: take_off.yml
      when: _nvidia_gpu_stack_terms.purpose == 'remove_host_stack' and _nvidia_gpu_stack_host.summary | length > 0

    - name: Bring the node back
      ansible.builtin.include_tasks: bring_back.yml
      when: _nvidia_gpu_stack_has_node and (_nvidia_gpu_stack_drained or nvidia_gpu_stack_host_needs == 'resume')

    - name: Publish the driver that the host has now
      ansible.builtin.import_tasks: publish.yml
      vars:
        _nvidia_gpu_stack_loaded: "{{ _nvidia_gpu_stack_host.activation.version | default(_nvidia_gpu_stack_host.loaded_driver, true) }}"

- name: Show the files as they would be
  ansible.builtin.include_tasks: files.yml
  vars:
    _nvidia_gpu_stack_files: "{{ _nvidia_gpu_stack_host.repository_files + _nvidia_gpu_stack_host.files }}"
  when: ansible_check_mode and ansible_diff_mode
