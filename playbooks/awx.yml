---
- name: Check Ansible, the inventory and the limit
  ansible.builtin.import_playbook: _begin.yml
  vars:
    _gpuready_wishes: {works_on: [localhost]}

- name: Set AWX up to run the collection's playbooks
  hosts: localhost
  gather_facts: false
  vars:
    _awx_prefix: "{{ gpu_awx_prefix | default('GPU', true) }}"
    _awx_organization: "{{ gpu_awx_organization | default('Default', true) }}"
    _awx_applied: "{{ gpu_awx_workflow_playbook | default('cloud', true) }}"
    _awx_wanted: "{{ gpu_awx_workflows | default(_awx_workflows | list) | gpuready.k8s._names }}"
  vars_files:
    - vars/awx.yml
  tasks:
    - name: Check for misspelt variables
      gpuready.k8s.gpu_variables_info:
      # This play reaches no cluster, so a near miss stays a warning.
      failed_when: false

    - name: Require a project and an inventory
      gpuready.k8s.gpu_show:
        error: >-
          gpu_awx_project or gpu_awx_inventory is missing. Nothing was changed.
          Give the names in AWX of the project that holds this repository, and of your inventory.
      when: not (gpu_awx_project | default('') and gpu_awx_inventory | default(''))

    - name: Require a playbook that the workflow can plan and apply
      gpuready.k8s.gpu_show:
        error: >-
          gpu_awx_workflow_playbook is '{{ _awx_applied }}'. Nothing was changed.
          Use one of: {{ _awx_appliable | join(', ') }}.
      when: _awx_applied not in _awx_appliable

    - name: Require playbooks that can have a workflow
      gpuready.k8s.gpu_show:
        error: >-
          gpu_awx_workflows has {{ _awx_wanted | difference(_awx_workflows) | join(', ') }}. Nothing was changed.
          Use some of: {{ _awx_workflows | join(', ') }}.
      when: _awx_wanted is not subset(_awx_workflows)

    - name: Create the credential types that AWX lacks
      awx.awx.credential_type:
        name: "{{ item.name }}"
        kind: cloud
        inputs: "{{ item.inputs }}"
        injectors: "{{ item.injectors }}"
      loop: "{{ _awx_credential_types }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Create a job template for each playbook
      awx.awx.job_template:
        name: "{{ _awx_prefix }} {{ item.key }}"
        organization: "{{ _awx_organization }}"
        project: "{{ gpu_awx_project }}"
        inventory: "{{ gpu_awx_inventory }}"
        playbook: playbooks/{{ item.key }}.yml
        credentials: "{{ [gpu_awx_credentials] | flatten if gpu_awx_credentials | default('') else omit }}"
        execution_environment: "{{ gpu_awx_execution_environment | default(omit, true) }}"
        job_type: run
        diff_mode: true
        ask_job_type_on_launch: true
        ask_limit_on_launch: true
        survey_enabled: "{{ item.value | length > 0 }}"
        survey_spec: "{{ item.value | gpuready.k8s._survey(_awx_questions) if item.value else omit }}"
      loop: "{{ _awx_job_templates | dict2items }}"
      loop_control:
        label: "{{ item.key }}"
      register: _awx_templates

    - name: Create the workflow of gpu_awx_workflow_playbook
      ansible.builtin.import_tasks: tasks/awx_workflow.yml
      vars:
        _awx_workflow: "{{ _awx_prefix }} plan, approve, apply, verify"
        _awx_playbook: "{{ _awx_applied }}"

    - name: Create each playbook's own workflow
      ansible.builtin.include_tasks: tasks/awx_workflow.yml
      vars:
        _awx_workflow: "{{ _awx_prefix }} {{ _awx_playbook }} with approval"
      loop: "{{ _awx_wanted }}"
      loop_control:
        loop_var: _awx_playbook
