---
DOCUMENTATION:
  name: _scope
  short_description: Apply the limit as a playbook reads it
  description: Private to the collection's roles and playbooks. It may change or go in any release.
  author: The gpuready.k8s maintainers
  positional: clusters_group, hosts_group
  options:
    _input:
      description: What the playbook needs and works on. An empty mapping restores the user's limit.
      type: dict
      required: true
    clusters_group:
      description: The group of the clusters, if it is not the usual one.
      type: str
    hosts_group:
      description: The group of the GPU hosts, if it is not the usual one.
      type: str
EXAMPLES: |
  hosts: "{{ {'needs': ['hosts'], 'works_on': ['hosts']} | gpuready.k8s._scope }}"
RETURN:
  _value:
    description: The hosts of the play that refuses the run.
    type: str
