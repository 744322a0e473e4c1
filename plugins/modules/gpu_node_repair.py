#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_node_repair
short_description: Drain, reboot or replace single GPU nodes, and return them once they pass their checks
version_added: 0.2.0
author: The gpuready.k8s maintainers
description:
  - It cordons a node with the reason, and drains it as M(gpuready.k8s.gpu_node_maintenance) does. It does not wait for
    an evicted pod that is two minutes past its grace period, as on a dead kubelet or a hung GPU.
  - A reboot is proven by the node's boot id. A new machine is cordoned as it joins, and its pool keeps its size.
  - Each step is noted in the cluster first, so after an interruption the same task goes on from there. A node that
    another run still holds is refused, and so is one that is in maintenance for other work.
  - It lifts the cordon of a failed check of M(gpuready.k8s.gpu_workload_check), and never someone else's.
  - A failed gate is evidence too. It opens the gate of a node that has passed both C(health) and C(cuda).
  - A node with two earlier repairs in 30 days is named as a repeat offender.
  - In a cloud it needs the rights to read pools and to reboot or replace a machine, which each provider's page lists.
extends_documentation_fragment:
  - gpuready.k8s.provider
  - gpuready.k8s.kubernetes
  - gpuready.k8s.plan
attributes:
  check_mode:
    description: It runs no check. Where V(auto) has no other evidence, it shows the most that C(health) could call for.
    support: full
  diff_mode:
    description: The plan shows the changes instead.
    support: none
options:
  provider:
    description: Who runs the cluster. A cloud reboots and replaces its machines.
    type: str
    required: false
    default: existing
    choices: [eks, gke, cce, civo, aks, existing]
  cluster:
    description: The cluster's name or id at a cloud.
    type: str
  nodes:
    description:
      - The nodes to repair. One whose replacement is unfinished keeps its old name here.
      - With none, it runs C(health) on every GPU node, lists those that need repair or are out for it, and changes
        nothing.
    type: list
    elements: str
  skip_missing:
    description: Pass over the O(nodes) that this cluster does not have.
    type: bool
    default: false
  action:
    description:
      - V(auto) takes the least step that the doctor, the check C(health) or the O(reason) calls for. It leaves a sound
        node alone. Where a reboot cannot help, or cannot be had, it drains the node and fails with what is left to do.
      - V(drain) leaves the node out of service, for work of your own.
      - V(reboot) drains and reboots it, and then returns it.
      - V(replace) drains it, gives its machine up, and returns the new one. The local disks are lost, and the cloud may
        have no other such machine.
      - V(return) waits for its GPUs, runs the O(checks), and uncordons it if they pass. It also gives up waiting for a
        new machine that does not come.
    type: str
    default: auto
    choices: [auto, drain, reboot, replace, return]
  reason:
    description:
      - Why, in up to 200 characters. The Node, its history and the doctor show it. By default it is the evidence.
      - Xids in it, such as V(Xid 79), count as evidence by NVIDIA's catalogue.
    type: str
  max_nodes:
    description: The most nodes of the cluster that may be out for repair at once, those of earlier runs included.
    type: int
    default: 1
  max_out_of_service:
    description: The same for nodes that the collection has taken out for any maintenance.
    type: int
  force:
    description:
      - Go on although most of the node's pool fails alike. Without it that is refused, as the cause is then elsewhere.
      - Most is over half, and at least two. For a fault that C(health) finds, up to 8 other nodes of the pool are
        tested.
    type: bool
    default: false
  allow_disruption:
    description: Consent to the evictions, as V(true) or as pool names. An idle node needs none, unless its host is to
      be rebooted and has work outside Kubernetes.
    type: raw
    default: false
  checks:
    description: The checks of M(gpuready.k8s.gpu_workload_check) that a node must pass before it returns. One that
      cannot run keeps it out. With V(none) no Job is run at all, and allocatable GPUs are enough.
    type: list
    elements: str
    default: [health, cuda]
  check_options:
    description: Further options of that module, such as C(mirror).
    type: dict
  pools:
    description: Pools as written in C(gpu_pools) or as returned by M(gpuready.k8s.gpu_node_pool). By default nodes are
      grouped by their labels.
    type: raw
  hosts:
    description: The cluster's hosts that you can reach over SSH. Their facts are evidence too. With the provider
      V(existing), a reboot stops at the state V(awaits_reboot); reboot the host, then call again with O(rebooted).
    type: list
    elements: dict
    suboptions:
      name:
        description: The host's name.
        type: str
        required: true
      node:
        description: Its node's name, if that differs.
        type: str
      facts:
        description: What M(gpuready.k8s.gpu_host_facts) read there.
        type: dict
      error:
        description: Why it could not be read.
        type: str
  rebooted:
    description: The hosts of the O(nodes) were rebooted, so only wait for the new boot id and go on.
    type: bool
    default: false
  wait_timeout:
    description: The longest time for each wait, in seconds.
    type: int
    default: 1800
  caller:
    description: The run that calls the module. It is filled in, so leave it out.
    type: dict
  report_dir:
    description:
      - A folder for the evidence that a cloud's or a vendor's support asks for. It is saved as JSON before a drain, and
        again after a failed check. If it cannot be written, the node is not touched.
      - It holds the machine's ids, the GPUs' serial numbers, the report of C(nvidia-smi), the node's conditions, events
        and earlier repairs, and for O(hosts) the kernel log.
    type: path
  report_name:
    description: The start of those files' names.
    type: str
    default: cluster
"""

EXAMPLES = r"""
- name: Replace a machine whose GPU keeps falling off the bus
  gpuready.k8s.gpu_node_repair:
    provider: eks
    cluster: research
    nodes: [ip-10-0-0-13.us-east-2.compute.internal]
    action: replace
    reason: Xid 79, for the third time
    allow_disruption: train
    report_dir: "{{ playbook_dir }}/evidence"
"""

RETURN = r"""
nodes:
  description: The named nodes, or with none named those that need repair, are out for it, or are repeat offenders.
  returned: also when a node could not be repaired
  type: list
  elements: dict
  contains:
    name:
      description: The node's name.
      type: str
    pool:
      description: Its pool, or null.
      type: str
    action:
      description: The step that was taken or is called for, or null.
      type: str
    state:
      description: V(in_service), V(out_of_service), V(unchanged), V(awaits_reboot), V(cordoned) by someone else after
        its repair, V(gated) by its pool, or V(given_up) for a replacement.
      type: str
    reason:
      description: The reason, or the evidence.
      type: str
    repeat_offender:
      description: Its earlier repairs in words, if they are too many, or null.
      type: str
    replaced_by:
      description: After a replacement, the new node's name if it has another.
      type: str
    host:
      description: With V(awaits_reboot), the host to reboot.
      type: str
summary:
  description: The outcome in a line.
  returned: with RV(nodes)
  type: str
table:
  description: The lines of a table of those nodes.
  returned: with RV(nodes)
  type: list
  elements: str
reports:
  description: The paths of the evidence.
  returned: with RV(nodes)
  type: list
  elements: str
cluster_identity:
  description: The cluster, for the option O(cluster_identity) of later tasks.
  returned: with RV(nodes)
  type: dict
planned:
  description: The changes, in the form of C(CLUSTER-plan.json), and the C(refusals) for want of consent.
  returned: with O(plan_only)
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import run_module
from ..module_utils._services.repair import OPTIONS, repair_nodes


def main() -> None:
    run_module(AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True), repair_nodes)


if __name__ == "__main__":
    main()
