---
DOCUMENTATION:
  name: _batches
  short_description: The sizes of a play's batches, for its keyword serial
  description: Private to the collection's roles and playbooks. It may change or go in any release.
  author: The gpuready.k8s maintainers
  positional: hostvars
  options:
    _input:
      description: The play's hosts, once they have been checked.
      type: raw
      required: true
    hostvars:
      description: Ansible's C(hostvars).
      type: dict
      required: true
EXAMPLES: |
  value: "{{ hosts | gpuready.k8s._batches(hostvars) }}"
RETURN:
  _value:
    description: One host alone, and then the smallest size that any host's settings allow.
    type: list
