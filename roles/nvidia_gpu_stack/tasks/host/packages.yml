---
- name: Drain first, where the plan can stop a job
  ansible.builtin.include_tasks: drain.yml
  when: _nvidia_gpu_stack_host.disruptions | length > 0 and not _nvidia_gpu_stack_drained

- name: Apply one round of the plan
  when: (_nvidia_gpu_stack_host.files + _nvidia_gpu_stack_host.commands) | length > 0
  block:
    - name: Look at the node again
      ansible.builtin.import_tasks: still_drained.yml

    - name: Write the driver's settings
      ansible.builtin.import_tasks: files.yml
      vars:
        _nvidia_gpu_stack_files: "{{ _nvidia_gpu_stack_host.files }}"

    - name: Run the package manager
      ansible.builtin.command:
        argv: "{{ item.argv }}"
        expand_argument_vars: false
      environment:
        DEBIAN_FRONTEND: noninteractive
        LC_ALL: C
        # Ubuntu's needrestart would restart containerd and the kubelet.
        NEEDRESTART_SUSPEND: "1"
      loop: "{{ _nvidia_gpu_stack_host.commands }}"
      loop_control:
        label: "{{ item.name }}"
        break_when: _nvidia_gpu_stack_ran.rc | default(1) not in item.good_statuses
      timeout: 5400
      register: _nvidia_gpu_stack_ran
      changed_when: true
      failed_when: false
      until: not _nvidia_gpu_stack_ran | gpuready.k8s._is_locked_out
      retries: 120
      delay: 5
      ignore_unreachable: true

    - name: Require contact
      ansible.builtin.import_tasks: contact.yml
      vars:
        _nvidia_gpu_stack_reply: "{{ _nvidia_gpu_stack_ran }}"

    - name: Explain a failure
      gpuready.k8s.gpu_host_driver:
        version: "{{ _nvidia_gpu_stack_host.activation.version }}"
        install_error: "{{ _failure }}"
      vars:
        _failure: "{{ _nvidia_gpu_stack_ran.results | default([]) | gpuready.k8s._command_failure }}"
      when: _failure != ''

    - name: Plan again
      ansible.builtin.import_tasks: host/plan.yml
