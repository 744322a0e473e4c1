---
# The plays that follow an import of ours get the limit as the user gave it.
- name: Restore the limit
  hosts: "{{ {} | gpuready.k8s._scope }}"
  gather_facts: false
