---
DOCUMENTATION:
  name: _file_texts
  short_description: Read reports for an artifact
  description: Private to the collection's roles and playbooks. It may change or go in any release.
  author: The gpuready.k8s maintainers
  options:
    _input:
      description: The paths of the reports.
      type: list
      required: true
EXAMPLES: |
  value: "{{ _doctor.reports | gpuready.k8s._file_texts }}"
RETURN:
  _value:
    description: The text of each file, by its name.
    type: dict
