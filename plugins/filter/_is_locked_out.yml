---
DOCUMENTATION:
  name: _is_locked_out
  short_description: Whether a package command failed on another program's lock, without waiting for it
  description: Private to the collection's roles and playbooks. It may change or go in any release.
  author: The gpuready.k8s maintainers
  options:
    _input:
      description: The result of M(ansible.builtin.command).
      type: dict
      required: true
EXAMPLES: |
  value: "{{ ran | gpuready.k8s._is_locked_out }}"
RETURN:
  _value:
    description: Whether to try it again.
    type: bool
