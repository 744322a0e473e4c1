---
# Ansible would skip a play that has no hosts, and report success. So each playbook says in _gpuready_wishes:
#   needs      the groups of which the inventory must have one, of `clusters` and `hosts`
#   works_on   what a limit must leave, of those two, `existing` (a cluster that is no cloud's) and `localhost`
#   widens_to  `hosts` lets a cluster in the limit stand for its hosts, and `clusters` a host for its cluster.
#              Such a playbook ends with _end.yml.
# The wishes may use the variables of the file in _gpuready_variables.
- name: Check Ansible, the inventory and the limit
  # An old Ansible cannot load our plugins, and would render a plain variable even in the branch that it does not take.
  hosts: "{{ 'localhost,all' if _is_too_old else lookup('ansible.builtin.vars', '_refusing_host') }}"
  gather_facts: false
  become: false
  vars_files: "{{ _gpuready_variables | default('vars/inspect.yml') }}"
  vars:
    _is_too_old: "{{ [ansible_version.major, ansible_version.minor] < [2, 19] }}"
    _refusing_host: >-
      {{ _gpuready_wishes | default({}) | gpuready.k8s._scope(gpu_clusters_group | default(''), gpu_hosts_group | default('')) }}
  tasks:
    - name: Refuse an ansible-core that is too old
      ansible.builtin.fail:
        msg: >-
          gpuready.k8s needs ansible-core 2.19 or later and this is {{ ansible_version.full }}, so upgrade it, or in AWX
          give the template the environment that is built from the collection's execution-environment.yml.
      when: _is_too_old
      run_once: true  # noqa: run-once[task]

    - name: Refuse a run that has nothing to do
      gpuready.k8s.gpu_show:
        error: "{{ _gpuready_scope.refusal }}"
      run_once: true  # noqa: run-once[task]
