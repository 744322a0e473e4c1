#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_role_step
short_description: Take a step of the collection's own roles
version_added: 0.1.0
description:
  - Not for direct use, as its steps depend on the roles' private variables. Call a role or a playbook instead.
  - It runs several of the other modules in one task. Only the steps C(iam_role) and C(canary) write.
author: The gpuready.k8s maintainers
attributes:
  check_mode:
    description: It writes nothing.
    support: full
  diff_mode:
    description: In check mode, a review shows the changes that it has planned.
    support: full
options:
  step:
    description: The step to take.
    type: str
    required: true
  inputs:
    description: What the role gives that step.
    type: dict
"""

EXAMPLES = r"""
- name: Refuse two inventory hosts for the cluster that a role has found
  gpuready.k8s.gpu_role_step:
    step: refuse_twins
    inputs:
      clusters_under_limit: []
"""

RETURN = r"""
facts:
  description: The facts that the role sets next. They can hold credentials.
  returned: when the step found any
  type: dict
"""
