---
_awx_credential_types:
  - name: Civo API token
    inputs:
      fields:
        - {id: token, label: API token, type: string, secret: true}
      required: [token]
    injectors:
      env:
        CIVO_TOKEN: !unsafe "{{ token }}"
  - name: Open Telekom Cloud access key
    inputs:
      fields:
        - {id: auth_url, label: Authentication URL, type: string}
        - {id: project_name, label: Project, type: string}
        - {id: access_key, label: Access key, type: string}
        - {id: secret_key, label: Secret key, type: string, secret: true}
      required: [auth_url, project_name, access_key, secret_key]
    injectors:
      env:
        OS_AUTH_URL: !unsafe "{{ auth_url }}"
        OS_PROJECT_NAME: !unsafe "{{ project_name }}"
        OS_ACCESS_KEY: !unsafe "{{ access_key }}"
        OS_SECRET_KEY: !unsafe "{{ secret_key }}"
  - name: Kubeconfig
    inputs:
      fields:
        - {id: kubeconfig, label: Kubeconfig, type: string, secret: true, multiline: true}
      required: [kubeconfig]
    injectors:
      file:
        template: !unsafe "{{ kubeconfig }}"
      env:
        K8S_AUTH_KUBECONFIG: !unsafe "{{ tower.filename }}"

# A survey's answer overrides the inventory for every cluster, so surveys ask only for what belongs to one run.
_awx_questions:
  gpu_allow_disruption:
    question_name: Where may running jobs be stopped? Give false, true, or pools such as train or research/train, with commas.
    type: text
    default: "false"
  gpu_allow_replace:
    question_name: Pools that may be replaced, with commas between them
    type: text
  gpu_max_unready:
    question_name: How many nodes of a pool may be broken already, such as 2 or 5%. This overrides the inventory.
    type: text
  gpu_plan_fail_on_change:
    question_name: Fail if a cluster differs from the inventory?
    type: multiplechoice
    choices: ["false", "true"]
    default: "false"
  gpu_teardown_confirm:
    question_name: The cluster's name, to confirm. Leave it empty to see only what would be removed.
    type: text
  gpu_doctor_deep:
    question_name: Also read a sample of the logs of running GPU pods?
    type: multiplechoice
    choices: ["false", "true"]
    default: "false"
  gpu_verify_checks:
    question_name: The checks to run
    type: multiselect
    choices: [health, cuda, dcgm, burn, nccl, vllm]
    default: cuda
  gpu_verify_nodes:
    question_name: The nodes to check, with commas between them. Leave it empty for all.
    type: text
  gpu_repair_nodes:
    question_name: The nodes to repair, with commas between them. Leave it empty to list those that need it.
    type: text
  gpu_repair_action:
    question_name: What to do. With auto it is the least step that the evidence calls for, up to a reboot.
    type: multiplechoice
    choices: [auto, drain, reboot, replace, return]
    default: auto
  gpu_repair_reason:
    question_name: The reason, such as Xid 79. It is kept on the node.
    type: text
  gpu_batch_size:
    question_name: How many hosts to drain at once after the canary, such as 2 or 25%. This overrides the inventory.
    type: text
  nvidia_gpu_stack_driver_version:
    question_name: >-
      The driver's version, such as 580.95.05, or a branch for its newest. An older version rolls back.
      Put one with a single dot in quotes, as in "570.144".
    type: text
    # A blank answer would override the inventory's version too.
    required: true
    min: 1
  gpu_upgrade_give_up:
    question_name: Give up an interrupted upgrade instead? Its nodes return with the driver that they run, whatever the version.
    type: multiplechoice
    choices: ["false", "true"]
    default: "false"
  nvidia_gpu_stack_mirror:
    question_name: The registry to which the images are to be copied
    type: text

# A template for each playbook, with the questions of its survey.
_awx_job_templates:
  plan: [gpu_plan_fail_on_change]
  cloud: [gpu_allow_disruption, gpu_allow_replace, gpu_max_unready]
  stack: [gpu_allow_disruption, gpu_max_unready]
  bare_metal: [gpu_allow_disruption, gpu_batch_size, gpu_max_unready]
  doctor: [gpu_doctor_deep, gpu_max_unready]
  verify: [gpu_verify_checks, gpu_verify_nodes]
  repair: [gpu_repair_nodes, gpu_repair_action, gpu_repair_reason, gpu_allow_disruption]
  upgrade_driver: [nvidia_gpu_stack_driver_version, gpu_allow_disruption, gpu_batch_size, gpu_upgrade_give_up]
  remove_host_stack: [gpu_allow_disruption, gpu_batch_size]
  fleet: []
  import: []
  images: [nvidia_gpu_stack_mirror]
  teardown: [gpu_teardown_confirm, gpu_allow_disruption]

# The playbooks that can have a workflow, with the steps that follow their run. Each needs its row in plan.yml here.
_awx_workflows:
  cloud: [verify]
  stack: [verify]
  bare_metal: [verify]
  upgrade_driver: [verify]
  remove_host_stack: []
  repair: []

_awx_appliable: "{{ _awx_workflows | dict2items | selectattr('value', 'eq', ['verify']) | map(attribute='key') }}"

_awx_steps:
  plan: {playbook: plan, job_type: check}
  approve: {approval: {name: "Apply this plan?", timeout: 86400}}
  apply: {playbook: "{{ _awx_playbook }}"}
  verify: {playbook: verify}
