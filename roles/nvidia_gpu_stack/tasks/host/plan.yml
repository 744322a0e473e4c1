---
- name: Check the host, and plan what it lacks
  gpuready.k8s.gpu_host_stack_info:
    driver_source: "{{ nvidia_gpu_stack_driver_source }}"
    driver_version: "{{ nvidia_gpu_stack_driver_version }}"
    driver_flavour: "{{ nvidia_gpu_stack_driver_flavour }}"
    driver_packages: "{{ nvidia_gpu_stack_driver_packages }}"
    driver_adopt: "{{ nvidia_gpu_stack_driver_adopt }}"
    upgrade: "{{ nvidia_gpu_stack_driver_upgrade }}"
    give_up: "{{ _nvidia_gpu_stack_terms.gives_up }}"
    remove: "{{ nvidia_gpu_stack_host_remove }}"
    download: "{{ _nvidia_gpu_stack_is_next | default(false) and not _nvidia_gpu_stack_drained }}"
    cuda_repository: "{{ nvidia_gpu_stack_cuda_repository }}"
    cuda_repository_key: "{{ nvidia_gpu_stack_cuda_repository_key }}"
    toolkit_repository: "{{ nvidia_gpu_stack_toolkit_repository }}"
    toolkit_repository_key: "{{ nvidia_gpu_stack_toolkit_repository_key }}"
    toolkit_version: "{{ nvidia_gpu_stack_toolkit_version }}"
    default_runtime: "{{ nvidia_gpu_stack_default_runtime }}"
    enable_cdi: "{{ nvidia_gpu_stack_enable_cdi }}"
    container_runtime: "{{ nvidia_gpu_stack_container_runtime }}"
    nccl: "{{ nvidia_gpu_stack_host_nccl }}"
    nccl_version: "{{ nvidia_gpu_stack_host_nccl_version }}"
    nccl_conf: "{{ nvidia_gpu_stack_host_nccl_conf }}"
    dcgm: "{{ nvidia_gpu_stack_host_dcgm }}"
    unlimited_memlock: "{{ nvidia_gpu_stack_unlimited_memlock }}"
    gpudirect_rdma: "{{ nvidia_gpu_stack_gpudirect_rdma }}"
    allow_disruption: "{{ nvidia_gpu_stack_allow_disruption }}"
    pool: "{{ _nvidia_gpu_stack_node_pool }}"
    can_drain: "{{ _nvidia_gpu_stack_has_node }}"
    defer_consent: true
    plan_only: "{{ _nvidia_gpu_stack_awaits_review }}"
  register: _nvidia_gpu_stack_host_result
  ignore_unreachable: true
  any_errors_fatal: false  # or a lost host would end the play before it is named

- name: Require contact
  ansible.builtin.import_tasks: contact.yml
  vars:
    _nvidia_gpu_stack_reply: "{{ _nvidia_gpu_stack_host_result }}"

# A task that is skipped would overwrite a registered value.
- name: Keep the plan
  ansible.builtin.set_fact:
    _nvidia_gpu_stack_host: "{{ _nvidia_gpu_stack_host_result.plan }}"

# The host knows neither its node's pods nor, for certain, its pool.
- name: Require consent, naming the node's jobs
  ansible.builtin.import_tasks: node.yml
  vars:
    _nvidia_gpu_stack_node_state: drained
    _nvidia_gpu_stack_node_dry_run: true
  when: _nvidia_gpu_stack_host.unconsented | length > 0 and not _nvidia_gpu_stack_awaits_review
