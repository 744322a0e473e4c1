---
- name: Prove the GPUs while the node is still cordoned
  when: _nvidia_gpu_stack_is_canary
  block:
    - name: Wait for its GPUs
      ansible.builtin.import_tasks: node.yml
      vars:
        _nvidia_gpu_stack_node_state: in_service
        _nvidia_gpu_stack_node_keep_cordon: true

    - name: Run the canary's checks
      gpuready.k8s.gpu_role_step:
        step: canary
        inputs:
          node: "{{ _nvidia_gpu_stack_node }}"
          options: "{{ _of_cluster.gpu_verify | default(gpu_verify) | default({}, true) }}"
          access:
            kubeconfig: "{{ _of_cluster.gpu_kubeconfig | default('') }}"
            context: "{{ _of_cluster.gpu_context | default('') }}"
            cluster_identity: "{{ _nvidia_gpu_stack_node_identity }}"
            mirror: "{{ _of_cluster.nvidia_gpu_stack_mirror | default('') }}"
            pull_secrets: "{{ _pull_secrets }}"
            # The stack's pull secrets exist only in its own namespace.
            namespace: "{{ _of_cluster.nvidia_gpu_stack_namespace | default('gpu-stack', true) if _pull_secrets else '' }}"
      delegate_to: localhost
      vars:
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
        ansible_become: false
        _of_cluster: "{{ hostvars[_nvidia_gpu_stack_cluster] }}"
        _pull_secrets: "{{ _of_cluster.nvidia_gpu_stack_pull_secrets | default('', true) }}"
      when: _nvidia_gpu_stack_node_result.gpus > 0

    - name: Note that the cluster has had its canary
      ansible.builtin.group_by:
        key: "{{ _nvidia_gpu_stack_canaries }}"
      changed_when: false
      when: _nvidia_gpu_stack_node_result.gpus > 0

- name: Return the node once its GPUs are allocatable
  ansible.builtin.import_tasks: node.yml
  vars:
    _nvidia_gpu_stack_node_state: in_service

- name: Say for how long it was out
  gpuready.k8s.gpu_show:
    text: "{{ inventory_hostname }}: node {{ _nvidia_gpu_stack_node }} was out of service for {{ _seconds }} s."
  vars:
    _seconds: "{{ _nvidia_gpu_stack_node_result.out_of_service_seconds }}"
  when: _seconds is not none
