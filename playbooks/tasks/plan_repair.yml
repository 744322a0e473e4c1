---
- name: Find the nodes, and plan their repair
  ansible.builtin.import_tasks: repair_phase.yml
  vars:
    _gpuready_phase: plan

- name: Review the plan
  gpuready.k8s.gpu_role_step:
    step: repair
    inputs: {phase: review}
