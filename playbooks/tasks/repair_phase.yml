---
- name: Work on a cloud's cluster
  ansible.builtin.include_tasks: reach_cluster.yml
  vars:
    _cloud_common_inspection: repair.yml
  when: _provider.name != 'existing'

- name: Plan or carry out the repair
  gpuready.k8s.gpu_role_step:
    step: repair
    inputs: {phase: "{{ _gpuready_phase }}"}
  register: _repair_step
  when: _provider.name == 'existing'

- name: Note where the repair stands
  ansible.builtin.set_fact:
    _gpuready_repair: "{{ _repair_step.state if _provider.name == 'existing' else _cloud_common_repair.state }}"
