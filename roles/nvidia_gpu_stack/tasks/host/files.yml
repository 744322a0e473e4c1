---
- name: Make the missing folders
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    mode: "0755"
  loop: "{{ _nvidia_gpu_stack_files | map(attribute='missing_folder') | select | unique }}"
  register: _nvidia_gpu_stack_made
  ignore_unreachable: true

- name: Require contact
  ansible.builtin.import_tasks: contact.yml
  vars:
    _nvidia_gpu_stack_reply: "{{ _nvidia_gpu_stack_made }}"

- name: Write the files
  ansible.builtin.copy:
    dest: "{{ item.path }}"
    content: "{{ item.content }}"
    backup: "{{ item.backup }}"
    mode: "0644"
  loop: "{{ _nvidia_gpu_stack_files }}"
  loop_control:
    label: "{{ item.path }}"
  register: _nvidia_gpu_stack_written
  ignore_unreachable: true

- name: Require contact
  ansible.builtin.import_tasks: contact.yml
  vars:
    _nvidia_gpu_stack_reply: "{{ _nvidia_gpu_stack_written }}"
