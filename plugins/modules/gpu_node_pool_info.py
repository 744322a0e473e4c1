#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_node_pool_info
short_description: Describe the node pools of a cluster, and give specs that adopt them
version_added: 0.1.0
description:
  - Lists every pool of a cluster, whoever made it.
author: The gpuready.k8s maintainers
extends_documentation_fragment:
  - gpuready.k8s.provider
  - gpuready.k8s.kubernetes
attributes:
  check_mode:
    description: It only reads, and in check mode saves no file.
    support: full
  diff_mode:
    description: It only reads.
    support: N/A
    details: There is nothing to compare.
options:
  cluster:
    description: The cluster's name or id at the provider.
    type: str
  pools:
    description:
      - The pools as for M(gpuready.k8s.gpu_node_pool). RV(pools) then has only those that are to be present.
      - A stated C(gpu) overrides the provider's data, and a pool that does not exist is returned as its spec, so that
        M(gpuready.k8s.gpu_readiness_info) reports it.
    type: raw
  inventory_host:
    description: The host for which to return RV(inventory). With O(save_as) it is by default O(cluster).
    type: str
  save_as:
    description: A new file for RV(inventory). One that exists with other content stays, and fails the task.
    type: path
"""

EXAMPLES = r"""
- name: Read the pools that Terraform made
  gpuready.k8s.gpu_node_pool_info:
    provider: eks
    cluster: research
    region: us-east-2
  register: found

- name: Show them, ready to be pasted into gpu_pools
  ansible.builtin.debug:
    var: found.specs

- name: Save them as an inventory
  gpuready.k8s.gpu_node_pool_info:
    provider: eks
    cluster: research
    region: us-east-2
    save_as: ~/imported/research.yml
"""

RETURN = r"""
pools:
  description: The pools, by name.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: The name in the inventory.
      type: str
    provider:
      description: The provider that described it.
      type: str
    provider_names:
      description: The names at the provider.
      type: list
      elements: str
    status:
      description:
        - V(active), V(creating), V(updating), V(deleting), V(degraded), V(failed) or V(stopped).
        - V(planned) in check mode.
        - V(missing) for a pool of O(pools) that the cloud does not have. The entry then holds only what was stated.
      type: str
    problem:
      description: What the provider says of a degraded or failed pool, or null.
      type: str
    adopted:
      description: True for a pool that the collection did not create.
      type: bool
    instance_type:
      description: The machine, or a list of them.
      type: raw
    count:
      description: The number of nodes that the provider aims for.
      type: int
    autoscaling:
      description: C(min) and C(max), or null for a fixed size.
      type: dict
    gpu:
      description: The C(model) and the C(count) on each node, or null for a pool with no NVIDIA GPUs.
      type: dict
    sharing:
      description: How its GPUs are shared, or null.
      type: dict
    labels:
      description: The effective labels, with those that the provider and the collection add.
      type: dict
    taints:
      description: The effective taints, each as C(key[=value]:Effect).
      type: list
      elements: str
    gate:
      description: Whether new nodes must pass the gate. Its taint is not among the others.
      type: bool
    node_selector:
      description: The labels that select its nodes.
      type: dict
    provider_selector:
      description: The labels that select its nodes without those of its other generations.
      type: dict
    other_generations:
      description: With O(pools), the entries of an unfinished replacement's other pools, beside this serving one.
      type: list
      elements: dict
    nodes:
      description: The names of its nodes, where the pool is defined by them, or null.
      type: list
      elements: str
    preinstalled:
      description: Whether the image or the cloud brings the C(driver), the C(toolkit) and the C(device_plugin).
      type: dict
    nvidia_default_runtime:
      description: Whether pods get the NVIDIA runtime without naming a RuntimeClass.
      type: bool
    fabric:
      description: The network between its GPUs, such as V(efa), or null.
      type: str
    details:
      description: Facts that only this provider has.
      type: dict
specs:
  description: Entries for C(gpu_pools) that change nothing when they are applied.
  returned: success
  type: list
  elements: dict
inventory:
  description:
    - An inventory in YAML that sets C(gpu_pools) to the live pools. Text like a template is marked C(!unsafe).
    - Each entry has been planned. A field or a pool that a run would refuse or change is left out, with a comment and
      a warning. So is a field that can hold secrets.
  returned: with O(inventory_host) or O(save_as)
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import run_module
from ..module_utils._services.pools import describe_pools
from ..module_utils._services.providers import PROVIDER_OPTIONS

ARGUMENT_SPEC = {
    "cluster": {"type": "str"},
    "pools": {"type": "raw"},
    "inventory_host": {"type": "str"},
    "save_as": {"type": "path"},
    **PROVIDER_OPTIONS,
}


def main() -> None:
    run_module(AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True), describe_pools)


if __name__ == "__main__":
    main()
