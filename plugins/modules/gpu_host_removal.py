#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_host_removal
short_description: Take the driver, the container toolkit and the collection's files off a drained host
version_added: 0.1.0
author: The gpuready.k8s maintainers
description:
  - Takes the handler C(nvidia) out of the container runtime, then removes the packages, their holds and repositories,
    and the collection's files. An C(/etc/nccl.conf) that the collection replaced is put back. It never reboots.
  - A driver goes if the collection installed or adopted it, and the toolkit if the collection added its repository.
    A warning names NVIDIA's packages that stay. It refuses where other software depends on what would go,
    and where a default handler that someone else set up runs the toolkit.
  - DKMS, the kernel's headers, containerd's C(enable_cdi), and keys in rpm's database stay.
  - The playbook C(remove_host_stack) is the usual way to call it.
requirements:
  - Python 3.9 or later on the host
attributes:
  check_mode:
    description: Lists what would go.
    support: full
  diff_mode:
    description: Lists the changes.
    support: full
options:
  nccl:
    description: Also remove NCCL, as the collection was asked to install it.
    type: bool
    default: false
  dcgm:
    description: Also remove DCGM, as the collection was asked to install it.
    type: bool
    default: false
  allow_disruption:
    description: Consent to the removal. Only V(true) gives it, as this module knows no pool.
    type: raw
    default: false
"""

EXAMPLES = r"""
- name: See what a removal would take
  gpuready.k8s.gpu_host_removal:
    allow_disruption: true
  become: true
  check_mode: true
"""

RETURN = r"""
changes:
  description: What was done.
  returned: success
  type: list
  elements: str
reboot_reason:
  description: Why only a reboot can finish the work, or null. Until then, new pods may fail to start.
  returned: success
  type: str
"""

from functools import partial

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.machine import Machine
from ..module_utils._host.removal import OPTIONS, remove_stack
from ..module_utils._module import run_module


def main() -> None:
    run_module(AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True), partial(remove_stack, Machine()))


if __name__ == "__main__":
    main()
