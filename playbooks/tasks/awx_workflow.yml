---
- name: Create the workflow
  awx.awx.workflow_job_template:
    name: "{{ _awx_workflow }}"
    organization: "{{ _awx_organization }}"
    ask_limit_on_launch: true
    # AWX gives these to each job of the workflow. What the user has added stays.
    extra_vars: "{{ _stored | from_yaml | default({}, true) | combine({'gpu_plan_for': _awx_playbook, 'gpu_approved_plan': 'artifact'}) }}"
    survey_enabled: true
    survey_spec: "{{ _awx_job_templates[_awx_playbook] | gpuready.k8s._survey(_awx_questions) }}"
  vars:
    _stored: >-
      {{ query('awx.awx.controller_api', 'workflow_job_templates',
               query_params={'name': _awx_workflow, 'organization__name': _awx_organization})
         | map(attribute='extra_vars') | join }}
  register: _awx_made

- name: Give the workflow its steps
  # Check mode has not made what they would belong to.
  when: not (ansible_check_mode and (_awx_made is changed or _awx_templates is changed))
  vars:
    _chain: "{{ ['plan', 'approve', 'apply'] + _awx_workflows[_awx_playbook] }}"
  module_defaults:
    awx.awx.workflow_job_template_node:
      workflow_job_template: "{{ _awx_workflow }}"
      organization: "{{ _awx_organization }}"
      lookup_organization: "{{ _awx_organization }}"
  block:
    - name: Create the steps
      awx.awx.workflow_job_template_node:
        identifier: "{{ item }}"
        unified_job_template: "{{ _awx_prefix ~ ' ' ~ _awx_steps[item].playbook if 'playbook' in _awx_steps[item] else omit }}"
        approval_node: "{{ _awx_steps[item].approval | default(omit) }}"
        job_type: "{{ _awx_steps[item].job_type | default(omit) }}"
      loop: "{{ _chain }}"
      register: _awx_made_steps

    # Given both at once, the module also links the approval's template, for which AWX has no route.
    - name: Link the steps
      awx.awx.workflow_job_template_node:
        identifier: "{{ item.0 }}"
        success_nodes: ["{{ item.1 }}"]
      loop: "{{ _chain | zip(_chain[1:]) }}"
      loop_control:
        label: "{{ item | join(' -> ') }}"
      when: not (ansible_check_mode and _awx_made_steps is changed)
