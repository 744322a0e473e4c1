#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_node_maintenance
short_description: Drain a GPU node for work on its host, and bring it back once its GPUs are allocatable
version_added: 0.1.0
author: The gpuready.k8s maintainers
description:
  - No pod is evicted until a dry run shows that each could be. That is tried until the deadline, and the failure names
    the budget in the way.
  - After a failure the node stays cordoned, and another run goes on from there.
  - A node that is out of service has a holder and a purpose. The playbooks never return one that a task of yours has
    drained. One that a playbook holds is refused while that run lives, which can take 30 seconds to tell.
  - A cordon that someone else made is never lifted.
extends_documentation_fragment:
  - gpuready.k8s.kubernetes
  - gpuready.k8s.plan
attributes:
  check_mode:
    description: Tells whether the node would enter or leave maintenance, and does not wait.
    support: full
  diff_mode:
    description: Shows that change.
    support: full
options:
  node:
    description: The node's name.
    type: str
    required: true
  state:
    description:
      - V(drained) cordons the node, evicts its pods, and then stops the DaemonSet pods that use its GPUs. The taint
        C(gpuready/maintenance) keeps those away.
      - V(in_service) lifts the taint, waits for as many GPUs as the node had before, and uncordons it.
      - V(still_drained) changes nothing. It fails unless the node is still this holder's, tainted, cordoned and empty.
      - V(held) takes up a node that is out of service, and leaves its pods, taint and cordon as they are.
    type: str
    choices: [drained, still_drained, held, in_service]
    required: true
  holder:
    description: Who takes the node out of service. Only a task with the same holder brings it back.
    type: str
  purpose:
    description: What for, in a few words. The doctor shows them. The names of the playbooks are kept for those.
    type: str
    default: manual
  heartbeat:
    description: For the playbooks, with V(held) and C(async). The task shows on the node that the run lives, until
      the run returns the node or ends.
    type: bool
    default: false
  caller:
    description: The run that calls the module. It is filled in, so leave it out.
    type: dict
  max_out_of_service:
    description: Refuse to drain the node if that leaves more of the cluster's nodes than this in maintenance, whichever
      run or task drained them.
    type: int
  keep_cordon:
    description: With V(in_service), stop before the uncordon, so that the GPUs can be tested first.
    type: bool
    default: false
  machine_id:
    description: The host's C(/etc/machine-id). A node that shows another is refused.
    type: str
  boot_id:
    description: The host's boot id. A node that shows another has not reported since its reboot, and is waited for.
    type: str
  min_gpus:
    description: With V(in_service), wait for at least this many GPUs, also on a node that was not drained.
    type: int
    default: 0
  allow_disruption:
    description: Consent to the evictions, as V(true) or as pool names among which is the node's. V(drained) needs it
      unless the node holds only DaemonSet pods, none of them a job.
    type: raw
    default: false
  host_disruptions:
    description: The harmful steps on the host for which it is drained. A refusal names them.
    type: list
    elements: str
    default: []
  cordon_gap:
    description: What the host runs that a cordon does not protect, as M(gpuready.k8s.gpu_host_stack_info) returns it.
      With this, an idle node needs consent too.
    type: str
  wait_timeout:
    description: The longest wait, in seconds.
    type: int
    default: 1800
"""

EXAMPLES = r"""
- name: Empty the node before a firmware update
  gpuready.k8s.gpu_node_maintenance:
    node: gpu01
    state: drained
    purpose: firmware update
    allow_disruption: true
  delegate_to: localhost

- name: Bring it back
  gpuready.k8s.gpu_node_maintenance:
    node: gpu01
    state: in_service
  delegate_to: localhost
"""

RETURN = r"""
was_in_maintenance:
  description: Whether the node was in maintenance before the task.
  returned: success
  type: bool
standing:
  description:
    - What the node was to this task. V(free) in service, V(own) its holder's, V(left) by a run that has ended, or
      V(kept) by a person or for other work.
    - V(unclaimed) is what a playbook makes of a drain by an earlier release, which noted no holder.
  returned: success
  type: str
purpose:
  description: What it was out of service for, or null.
  returned: success
  type: str
out_of_service_seconds:
  description: Its time out of service, up to the end of the task. Null if it had none, or that is not known.
  returned: success
  type: int
others_out_of_service:
  description: The cluster's other nodes in maintenance. Null unless O(purpose) is a playbook.
  returned: success
  type: list
  elements: str
cluster_identity:
  description: The node's cluster, for the option O(cluster_identity) of later tasks.
  returned: success
  type: dict
pool:
  description: The node's pool by its labels, or null.
  returned: success
  type: str
gpus:
  description: Its allocatable GPUs after the task.
  returned: success
  type: int
planned:
  description: The changes, in the form of C(CLUSTER-plan.json), and the C(refusals) for want of consent.
  returned: with O(plan_only)
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._kube.access import ACCESS_OPTIONS
from ..module_utils._module import run_module
from ..module_utils._nodes.service import OPTIONS, maintain_node


def main() -> None:
    run_module(AnsibleModule(argument_spec=ACCESS_OPTIONS | OPTIONS, supports_check_mode=True), maintain_node)


if __name__ == "__main__":
    main()
