#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_cluster
short_description: Create, change and delete a managed cluster for GPU pools
version_added: 0.1.0
description:
  - Brings a cluster, and what its provider needs beside it, to what is stated.
  - It creates clusters on EKS, GKE, AKS and Civo. On CCE the cluster must exist.
  - An option that is left out, null or C("") stays as it is. Defaults apply at creation only.
  - It deletes only what the collection made, and a cluster only when no pool of someone else's is left in it.
author: The gpuready.k8s maintainers
extends_documentation_fragment:
  - gpuready.k8s.provider
  - gpuready.k8s.kubernetes
  - gpuready.k8s.provider.cluster
  - gpuready.k8s.plan
attributes:
  check_mode:
    description: Gives the plan that a real run would follow, and refuses what it would refuse.
    support: full
  diff_mode:
    description: Shows each changed setting, and the steps.
    support: full
options:
  name:
    description: The cluster's name or id at the provider.
    type: str
    required: true
    aliases: [cluster]
  state:
    description: With V(absent), the collection's pools go too, and whatever else it made for the cluster.
    type: str
    choices: [present, absent]
    default: present
  create:
    description:
      - Whether a missing cluster is created. Otherwise it is a failure.
      - On AKS the default does not apply, and a cluster is created only if the task states V(true).
    type: bool
    default: true
  keep_foreign:
    description:
      - With O(state=absent), what to do about a cluster that the collection did not create, or that holds such pools.
      - V(true) keeps those and removes the rest. V(false) fails.
    type: bool
    default: false
  pools:
    description:
      - The cluster's pools, as for M(gpuready.k8s.gpu_node_pool). Zones and the autoscaler follow from them.
      - A provider that needs a pool at creation gets one from this list. The others are not created here.
    type: raw
  pool_defaults:
    description: Pool fields for new pools that do not state their own.
    type: dict
  prices:
    description: Your price for an hour by instance type, by which a first pool that states only C(gpu) gets its type.
    type: raw
  allow_disruption:
    description:
      - Consent to changes that can stop jobs, such as deleting a pool or a cluster while GPU pods run on it, or when
        that cannot be checked.
      - It is V(true), or the names of pools as a list or with commas. Names cover only the deletion of those pools.
    type: raw
    default: false
  preflight:
    description:
      - Only plan, as in check mode, and assume that the provider's role will first create RV(prerequisites).
      - With O(state=absent) it lists the steps without asking for consent.
    type: bool
    default: false
  wait:
    description: Whether to wait for the last step to end and read it back. Earlier steps are always waited for.
    type: bool
    default: true
  wait_timeout:
    description: The seconds that all waits together may take.
    type: int
    default: 3600
  credentials:
    description: Whether to return RV(kubeconfig). The task's result is then hidden, as with C(no_log).
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Keep a cluster in subnets of our own
  gpuready.k8s.gpu_cluster:
    provider: eks
    name: research
    region: us-east-2
    version: "1.36"
    eks:
      role: research-cluster
      subnets: [subnet-0a1b2c3d, subnet-4e5f6a7b]

- name: Remove what the collection made, and keep the rest
  gpuready.k8s.gpu_cluster:
    provider: eks
    name: research
    region: us-east-2
    state: absent
    keep_foreign: true
"""

RETURN = r"""
exists:
  description: Whether the cluster exists now. In check mode nothing was created or deleted.
  returned: success
  type: bool
reachable:
  description: Whether the cluster exists and its Kubernetes API should answer.
  returned: success
  type: bool
id:
  description: Tells this cluster from any other, also before it exists.
  returned: success
  type: str
account:
  description: The account, project or subscription in which the cluster is, or is to be made. It can be empty.
  returned: success
  type: str
region:
  description: The same for the region.
  returned: success
  type: str
cluster:
  description: The cluster as M(gpuready.k8s.gpu_cluster_info) gives it, or null.
  returned: success
  type: dict
plan:
  description: The steps, each with C(description), C(class), C(danger) and C(changes).
  returned: on success, and when consent is missing
  type: list
  elements: dict
planned:
  description: Every object that the provider's role would write for the cluster, as in a plan's file.
  returned: with O(plan_only)
  type: dict
summary:
  description: The prerequisites, steps and objects, one line each.
  returned: success
  type: list
  elements: str
prerequisites:
  description: What a preflight assumed that the provider's role would create first.
  returned: success
  type: list
  elements: str
objects:
  description:
    - Steps for M(gpuready.k8s.gpu_apply), for Kubernetes objects that belong with the cluster, such as its autoscaler.
    - This module does not take them. The cloud roles do.
  returned: success
  type: list
  elements: dict
details:
  description: Facts for the provider's role.
  returned: success
  type: dict
stays:
  description: Whether the cluster is kept.
  returned: when O(state=absent)
  type: bool
kept:
  description: What is not removed, each with the reason.
  returned: when O(state=absent)
  type: list
  elements: str
harms:
  description: The pods that a removal stops, as in the plan of M(gpuready.k8s.gpu_node_pool). A real run has none left.
  returned: with O(state=absent)
  type: list
  elements: dict
other_gpu_nodes:
  description: In a preflight for a cluster that stays, its GPU nodes that are in no pool, such as Karpenter's.
  returned: when O(state=absent)
  type: list
  elements: str
foreign_gpu_pools:
  description: The GPU pools that stay, and so still need their GPU stack.
  returned: when O(state=absent)
  type: list
  elements: str
kubeconfig:
  description: A kubeconfig mapping, as from M(gpuready.k8s.gpu_cluster_info).
  returned: when O(credentials) and RV(reachable) are true
  type: dict
failure:
  description: Its C(kind), such as V(input), V(consent) or V(quota), and the writes C(done) before it.
  returned: failure
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule, _load_params

from ..module_utils._clusters.request import CLUSTER_OPTIONS
from ..module_utils._module import run_module
from ..module_utils._services.clusters import ensure_cluster
from ..module_utils._services.providers import PROVIDER_OPTIONS

ARGUMENT_SPEC = {**PROVIDER_OPTIONS, **CLUSTER_OPTIONS}


def main() -> None:
    module = AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True)
    # Only the raw options tell a stated value from the default.
    if "create" not in _load_params():
        module.params["create"] = None
    run_module(module, ensure_cluster)


if __name__ == "__main__":
    main()
