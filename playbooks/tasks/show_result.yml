---
- name: Show the result
  gpuready.k8s.gpu_show:
    text: "{{ _result | gpuready.k8s._result_lines(_subject) }}"

- name: Publish the result as an artifact
  ansible.builtin.set_stats:
    data: "{{ {_artifact: {_subject: _figures | combine({'files': _result.reports | gpuready.k8s._file_texts})}} }}"
  vars:
    _figures: "{{ _result | dict2items | selectattr('key', 'in', _published) | items2dict }}"
    _published: [ready, gpus, schedulable_gpus, expected_gpus, pools, findings, passed, nodes, cordoned]
