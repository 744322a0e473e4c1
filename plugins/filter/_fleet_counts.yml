---
DOCUMENTATION:
  name: _fleet_counts
  short_description: Collect what the playbook fleet counted on each cluster
  description: Private to the collection's roles and playbooks. It may change or go in any release.
  author: The gpuready.k8s maintainers
  positional: hostvars
  options:
    _input:
      description: The hosts of the play.
      type: list
      required: true
    hostvars:
      description: Ansible's C(hostvars).
      type: dict
      required: true
EXAMPLES: |
  results: "{{ ansible_play_hosts_all | gpuready.k8s._fleet_counts(hostvars) }}"
RETURN:
  _value:
    description: Each cluster's result or failure, by its name.
    type: dict
