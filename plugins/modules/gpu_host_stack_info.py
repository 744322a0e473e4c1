#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_host_stack_info
short_description: Check a GPU host, and plan what its NVIDIA stack lacks
version_added: 0.1.0
author: The gpuready.k8s maintainers
description:
  - Refuses a host on which the driver cannot work, and a plan that would harm jobs without consent.
  - Has the package manager simulate the installation, and refuses one that would fail.
  - It writes nothing but the package index, which it refreshes when a package is lacking.
  - The role C(nvidia_gpu_stack) applies the plan, and is the usual way to call it.
requirements:
  - Python 3.9 or later on the host
attributes:
  check_mode:
    description: The package index is not refreshed, so a package that it lacks gives a warning and not a failure.
    support: full
  diff_mode:
    description: Changes nothing.
    support: N/A
options:
  driver_source:
    description:
      - V(nvidia) is NVIDIA's CUDA repository, and V(distribution) Ubuntu's signed modules or Debian's non-free.
      - The driver comes from that source alone. A host that has Ubuntu's build under NVIDIA's names stays with it
        within the branch.
      - With V(operator), the host gets neither driver nor toolkit, and is only prepared for the GPU Operator.
      - Unstated, it stays as it is, and is V(nvidia) on a new host.
    type: str
    choices: [nvidia, distribution, operator]
  driver_version:
    description:
      - A branch of the driver such as V(580), or an exact version. A host that is on the branch keeps its version,
        except in an upgrade, which needs this stated.
      - Unstated, it stays as it is, and is the newest of branch 580 on a new host. NVIDIA has no 580 for Debian 13,
        Ubuntu 26.04, SLES 16 and Leap 16, which get 595 from it.
    type: raw
  driver_flavour:
    description:
      - The kernel module, V(open) or V(proprietary), which GPUs before Turing need. Unstated, a new host gets V(open)
        if all its GPUs can run it.
    type: str
    choices: [open, proprietary]
  driver_packages:
    description:
      - Replaces the names of the packages that are installed at the driver's version, the kernel module first. Use it
        where the collection's name for one is wrong. They may come from any repository.
      - A name may hold C({branch}) and C({kernel}).
    type: list
    elements: str
  driver_adopt:
    description: Take over a driver that was installed from packages by other means.
    type: bool
    default: false
  upgrade:
    description: A branch of the driver means its newest version, and someone else's driver is refused.
    type: bool
    default: false
  give_up:
    description: Plan for the driver that is loaded, whatever O(driver_version) and an unfinished upgrade say. With none
      loaded, it is the one that is built, or else the one before the upgrade.
    type: bool
    default: false
  remove:
    description: Plan what M(gpuready.k8s.gpu_host_removal) would do.
    type: bool
    default: false
  download:
    description:
      - For a plan that needs a drain, wait up to ten minutes for the package manager's lock, and fetch the packages
        into its cache. Nothing is installed.
      - It then fails unless C(/usr) and C(/var/lib) have 500 MB free, in C(/usr) beyond the growth that apt announces.
    type: bool
    default: false
  cuda_repository:
    description:
      - NVIDIA's CUDA repository or a mirror. C({distro}) and C({arch}) are filled in.
      - Unstated, it stays as it is. A new host gets
        C(https://developer.download.nvidia.com/compute/cuda/repos/{distro}/{arch}).
      - A repository is added when a package must come from it. One that another apt source lists already is used as it
        is.
    type: str
  cuda_repository_key:
    description:
      - The URL of the CUDA repository's signing key. If never stated, NVIDIA's file for the system, in that repository.
        Signatures are always checked.
      - For apt, a key whose URL ends in C(.gpg) is binary. Any other is armoured.
      - To fetch a repository's key again, remove its C(gpuready-*) file from C(/usr/share/keyrings) or C(/etc/pki).
    type: str
  toolkit_repository:
    description:
      - The container toolkit's repository or a mirror. C({format}) becomes V(deb) or V(rpm).
      - Unstated, it stays as it is. A new host gets
        C(https://nvidia.github.io/libnvidia-container/stable/{format}/{arch}).
    type: str
  toolkit_repository_key:
    description:
      - The URL of the toolkit repository's signing key. If never stated,
        C(https://nvidia.github.io/libnvidia-container/gpgkey).
    type: str
  toolkit_version:
    description: The container toolkit's version. Unstated, it stays as it is, and is the newest on a new host.
    type: raw
  default_runtime:
    description:
      - Whether C(nvidia) is containerd's default handler, so that GPU pods need no C(runtimeClassName). Any container
        that sets C(NVIDIA_VISIBLE_DEVICES), as CUDA images do, then sees GPUs without asking for them.
      - Unstated, it becomes the default when it is added, unless the host has one other than runc.
    type: bool
  enable_cdi:
    description:
      - Turn CDI on in containerd 1.7, which otherwise ignores the GPUs that the GPU Operator's plugin gives a pod.
        V(false) leaves the setting alone.
      - Unstated, it is turned on when the handler is added. A host that has the handler gets a warning and no restart.
    type: bool
  container_runtime:
    description:
      - Wire this runtime, which is otherwise left alone. A host that does not have it is refused.
      - V(cri-o) gets a drop-in, and NVIDIA's runtime is set to hand over to CRI-O's own runc or crun.
      - V(microk8s) gets the handler in containerd's template. Do not use its add-on C(nvidia) as well.
    type: str
    choices: [cri-o, microk8s]
  nccl:
    description: Install NCCL, in the newest build that suits the driver. Containers bring their own.
    type: bool
    default: false
  nccl_version:
    description: Install this version of NCCL.
    type: raw
  nccl_conf:
    description:
      - The whole content of C(/etc/nccl.conf), as names and values. Unstated, the file is left alone. A C(^) list in
        C(NCCL_SOCKET_IFNAME) must exclude C(lo).
    type: dict
  unlimited_memlock:
    description:
      - Lift the locked-memory limit for logins, and for containers through containerd's unit. By default on hosts with
        an RDMA NIC.
    type: bool
  gpudirect_rdma:
    description: Load C(nvidia-peermem). MLNX_OFED or DOCA-OFED must be there first. V(false) stops loading it at boot.
    type: bool
    default: false
  dcgm:
    description: Install and start DCGM.
    type: bool
    default: false
  allow_disruption:
    description: Accept a plan that can stop jobs. It is V(true), or pool names among which is O(pool).
    type: raw
    default: false
  pool:
    description: The name of the pool that holds the host's node.
    type: str
  can_drain:
    description: Whether the caller will drain the host's node. Without it, such a plan is refused on a node.
    type: bool
    default: false
  plan_only:
    description: Do not fail for want of consent or of a way to drain. The playbooks show such a refusal after the plan.
    type: bool
    default: false
  defer_consent:
    description: With O(can_drain), return a plan that lacks consent. The caller gives RV(plan.unconsented) to
      M(gpuready.k8s.gpu_node_maintenance), whose refusal names the jobs.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: See what a move to the newest driver of branch 595 would take
  gpuready.k8s.gpu_host_stack_info:
    driver_version: 595
    upgrade: true
    allow_disruption: true
    can_drain: true
  become: true
  register: host
"""

RETURN = r"""
plan:
  description: The plan. Its other keys are for the role, and may change.
  returned: success
  type: dict
  contains:
    skipped_because:
      description: Why the host needs no GPU stack, or null.
      type: str
    driver:
      description: Its owner (V(gpuready), V(operator) or V(other)), the version it is to have, and the one before.
      type: dict
      sample: {owner: gpuready, version: 580.178.04, previous: 580.95.05}
    disruptions:
      description: The reasons to drain the node first.
      type: list
      elements: str
    consented:
      description: Whether O(allow_disruption) covers this host.
      type: bool
    unconsented:
      description: The disruptions, unless O(allow_disruption) covers this host.
      type: list
      elements: str
    cordon_gap:
      description: Why the host needs consent even if its node is idle, or empty. It is for
        M(gpuready.k8s.gpu_node_maintenance).
      type: str
      sample: slurmd can start jobs on the host
    summary:
      description: What is left to do. Packages show once their repositories are in place.
      type: list
      elements: str
"""

from functools import partial

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.machine import Machine
from ..module_utils._host.plan import plan_host
from ..module_utils._host.settings import OPTIONS
from ..module_utils._module import run_module


def main() -> None:
    run_module(AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True), partial(plan_host, Machine()))


if __name__ == "__main__":
    main()
