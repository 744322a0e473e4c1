---
- name: Get access, and read every pool
  ansible.builtin.include_tasks: read_cluster.yml
  vars:
    _cloud_common_pools_to_read: ""
  when: _gpuready_phase == 'plan'

- name: Plan or carry out the repair, with the cloud's login
  gpuready.k8s.gpu_role_step:
    step: repair
    inputs: {phase: "{{ _gpuready_phase }}"}
  register: _cloud_common_repair
