#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_node_pool
short_description: Create, change and delete the node pools of a GPU cluster
version_added: 0.1.0
description:
  - Brings one pool, or many at once, to what is stated, in the same words on every provider.
  - A field that is left out, null or C("") stays as it is. Only C([]) or C({}) clears one.
    Defaults apply at creation only.
  - All input is checked before the first write, and every stated field is read back after the last.
  - A change that can stop a job needs O(allow_disruption), and one that needs a new pool needs O(allow_replace).
author: The gpuready.k8s maintainers
extends_documentation_fragment:
  - gpuready.k8s.provider
  - gpuready.k8s.kubernetes
  - gpuready.k8s.provider.pool
  - gpuready.k8s.plan
attributes:
  check_mode:
    description: Gives the plan that a real run would follow, and refuses what it would refuse.
    support: full
  diff_mode:
    description: Shows each changed field, by pool.
    support: full
options:
  cluster:
    description: The cluster's name or id at the provider.
    type: str
  pools:
    description:
      - A list of up to 1,000 pools, each with the fields from O(name) to O(node_selector) and a provider's block.
      - They are applied side by side where the provider allows it, and one's failure does not stop the others. A pool
        that is not listed is left alone.
    type: raw
  complete:
    description:
      - Whether the task lists all of your pools in this cluster. Each of RV(unlisted_pools) then gives a warning, with
        the entry that removes it. Nothing is removed.
    type: bool
    default: false
  pool_defaults:
    description: Pool fields for the pools that this task creates, where they do not state their own.
    type: dict
  name:
    description:
      - The pool's name, and the value of its nodes' label C(gpuready/pool). The provider's names for the pool can
        differ.
    type: raw
  state:
    description: V(present), the default, or V(absent), which deletes the pool, also an adopted one.
    type: raw
  instance_type:
    description:
      - The provider's name for the machine, or a list where the provider takes several. Its GPUs are known from the
        provider's data. A new pool needs this or O(gpu).
    type: raw
  gpu:
    description:
      - C({model, count}) of each node. It attaches GPUs where the provider does that, and otherwise overrides the
        provider's data.
      - With no O(instance_type), a new pool gets the cheapest type that has these GPUs, or the smallest where prices
        are unknown. It keeps that type until other GPUs are stated and O(allow_replace) names it.
    type: raw
  count:
    description:
      - A fixed number of nodes. A new pool with neither this nor O(autoscaling) gets one. On an autoscaled pool it
        turns autoscaling off.
    type: raw
  autoscaling:
    description: C({min, max}) for the whole pool. The live size is kept, and moved only when the new bounds exclude it.
    type: raw
  zones:
    description:
      - The zones in which the pool runs. Where a provider counts by zone, a total that does not divide evenly is
        refused. V(any) tries each zone that offers the type, as O(fallback) does.
    type: raw
  spot:
    description: Whether to use spot machines. They cannot use a O(reservation).
    type: raw
  reservation:
    description: The capacity reservation to use.
    type: raw
  compact_placement:
    description: Whether to place the machines close together, in one zone.
    type: raw
  disk:
    description:
      - C({size_gb, type, encrypted, key}) of the disk that holds images and containers. C(key) is the key that encrypts
        it.
    type: raw
  fallback:
    description:
      - Up to 20 entries, which are tried in order when a new pool or a successor meets a stock-out or a quota. Each
        overrides fields of the pool, such as O(zones), O(instance_type), O(gpu), O(spot) or O(reservation).
      - An entry with only O(instance_type) or only O(gpu) sets the other aside, unless GPUs are attached to that type.
      - A failed attempt is removed before the next. If a job has landed on it, it stays and no other is tried.
      - A pool that stands on an entry is no drift. With O(allow_replace) it moves back, if an earlier entry can be had.
      - It does not help a pool that grows later, nor one that starts with no nodes.
    type: raw
  retry_for:
    description: The seconds for which the attempts are repeated when all have failed. They add to O(wait_timeout).
    type: raw
  tags:
    description: The whole set of the pool's cloud tags, apart from the collection's marker.
    type: raw
  labels:
    description:
      - The whole set of node labels, apart from those that the provider and the collection add.
      - Quote any value but a whole number or a boolean. YAML turns C(12.10) into 12.1, so a decimal number is refused.
        It also turns C(010) into 8 and C(yes) into true, which cannot be noticed.
    type: raw
  taints:
    description:
      - The whole set of node taints, up to 1,000, apart from those that the provider adds. Each is C(key=value:Effect),
        C(key:Effect), C(key=:Effect) or a mapping with C(key), C(value) and C(effect).
      - One taint may stand in place of a list, and an effect may be in any case or in any provider's spelling. A new
        C(NoExecute) taint is disruptive on every provider.
    type: raw
  gate:
    description:
      - Whether a new node, also an autoscaler's, takes no job until the checks V(health) and V(cuda) of
        M(gpuready.k8s.gpu_workload_check) have passed there. It is offered on EKS, GKE and V(existing), and needs
        Kubernetes 1.30 and a device plugin.
      - The node starts with the taint C(startup-taint.cluster-autoscaler.kubernetes.io/gpuready:NoSchedule), which the
        Cluster Autoscaler knows as one that passes. Karpenter needs it in C(startupTaints). A pod that tolerates every
        taint gets past it.
      - The GPU stack installs the DaemonSet that lifts it, so without the stack new nodes stay closed. Its checks run
        in a privileged container with no token. An admission policy lets the pod change only that taint and the
        annotation C(gpuready/gate), on its own node.
      - A node that fails stays closed, with the reason in that annotation and in the event C(GpuGateFailed). A reboot,
        or deleting the gate's pod, tests it again. Removing the taint by hand opens it for good.
      - Turning it on leaves the pool's nodes in service, untested. The stack must come to tolerate the taint, which
        needs consent where that would restart a driver. Turning it off opens every node, also one that failed.
      - Turn it off before you remove the stack from a cloud's pool that stays.
    type: raw
  purge_labels:
    description: Set it to false to keep live labels that are not stated.
    type: raw
  purge_taints:
    description: Set it to false to keep live taints that are not stated.
    type: raw
  purge_tags:
    description: Set it to false to keep live tags that are not stated.
    type: raw
  sharing:
    description:
      - >-
        One of C({time_slicing: N}), C({mps: N}) and C({mig: PROFILE}), which makes each GPU several C(nvidia.com/gpu).
        C(N) is at least 2, and a profile is checked against the GPU model.
      - A change of MPS or MIG is disruptive on every provider.
    type: raw
  nodes:
    description: The names of the nodes that form the pool, where those exist already.
    type: raw
  node_selector:
    description: The labels of the nodes that form the pool, in place of O(nodes).
    type: raw
  allow_disruption:
    description:
      - Consent to changes that can stop jobs. It is V(true), or the names of pools (V(train) or V(CLUSTER/train)), as a
        list or with commas.
      - A roll of the nodes, a new NoExecute taint and a change of MIG or MPS need it, unless the nodes hold only
        DaemonSet pods, none of them a job. They are then cordoned while the change lasts, which takes O(wait).
      - A shrink, a deletion and a label that steers the GPU Operator need it while GPU pods run there, or when that
        cannot be checked. So does a label edit that is seen to take a GPU DaemonSet from its nodes.
    type: raw
    default: false
  allow_replace:
    description:
      - The pools that may be replaced when a field that is fixed at creation changes, or when they have failed.
      - The successor is created and must show allocatable GPUs. Only then is the old pool drained and deleted.
    type: list
    elements: str
    default: []
  max_unready:
    description:
      - How many nodes of a successor may be broken when the old pool is drained into it, as a count or a percentage
        such as V(10%). Every node must have joined, and one at least must work.
    type: raw
    default: 0
  prices:
    description: Your own price for an hour, by instance type, which wins over the cloud's, also for spot machines.
    type: raw
  max_hourly_cost:
    description:
      - Refuses a plan after which all of the cluster's pools can cost more than this, or whose cost is unknown.
        Autoscaled pools count at their maximum, and a pool with O(fallback) as its dearest attempt.
      - A plan that adds no machine always passes, as does one that lowers the cost.
    type: raw
  cluster_version:
    description:
      - The Kubernetes version, in quotes, that an earlier task is to give the control plane. Check mode and plans then
        show the pools that will follow it. A run that writes goes by the version that the control plane has.
    type: raw
  rollout:
    description:
      - Takes the disruptive changes in turns of C(pools_at_once) pools (1), each with a O(wait_timeout) of its own.
        A turn's GPUs must be usable, and pass the C(checks) of M(gpuready.k8s.gpu_workload_check), before the next.
        A failure stops the rest, also in the next run while it lasts.
      - C(wait_for_jobs) is the seconds for which a pool is cordoned so that its jobs can finish. A change that then
        stops nothing needs no consent. If they do not finish, the cordons are lifted and the task names them. With
        consent it goes ahead after that time.
      - Waiting is no substitute for consent on an autoscaled pool, or for pods of a Deployment or a StatefulSet.
    type: raw
  check_options:
    description: Further options of M(gpuready.k8s.gpu_workload_check) for the checks of O(rollout), such as a mirror.
    type: dict
  preflight:
    description:
      - Only plan, as in check mode, and assume that the provider's role will first create what is missing, such as the
        cluster. A degraded pool does not fail a preflight.
    type: bool
    default: false
  wait:
    description:
      - Whether to wait for the last change to end and read it back. Without that, what a deleted pool used goes in the
        next run.
      - A change that another follows is always waited for.
    type: bool
    default: true
  wait_timeout:
    description: The seconds that all waits together may take.
    type: int
    default: 3600
notes:
  - The cluster's API is used only to look for jobs, to cordon and to drain. It is reached with the cloud's own
    access, or through O(kubeconfig).
  - A pool that is active proves nothing about its GPUs. M(gpuready.k8s.gpu_readiness_info) does.
"""

EXAMPLES = r"""
- name: Keep a training pool that scales from zero
  gpuready.k8s.gpu_node_pool:
    provider: eks
    cluster: research
    region: us-east-2
    name: train
    instance_type: p5.48xlarge
    autoscaling: {min: 0, max: 8}
    labels: {team: ml}
    taints: ["dedicated=training:NoSchedule"]

- name: Grow one pool and delete another
  gpuready.k8s.gpu_node_pool:
    provider: eks
    cluster: research
    region: us-east-2
    pools:
      - {name: serve, instance_type: g6.xlarge, count: 3}
      - {name: trial, state: absent}

# The whole way, from a new pool to GPUs that pods can use.
- name: Add a tainted pool whose GPUs are shared
  gpuready.k8s.gpu_node_pool:
    provider: eks
    cluster: research
    region: us-east-2
    name: infer
    instance_type: g6.xlarge
    count: 1
    sharing: {time_slicing: 4}
    taints: ["tier=infer:NoSchedule"]
  register: infer

- name: Get access to the cluster, as the next modules know no cloud
  gpuready.k8s.gpu_cluster_info:
    provider: eks
    name: research
    region: us-east-2
    credentials: true
  register: research

- name: Let the GPU DaemonSets that the cluster has tolerate the taint
  gpuready.k8s.gpu_daemonset_tolerations:
    kubeconfig: "{{ research.kubeconfig }}"
    pools: "{{ infer.pools }}"

- name: Plan what the pool still lacks, such as a device plugin
  gpuready.k8s.gpu_stack_info:
    kubeconfig: "{{ research.kubeconfig }}"
    pools: "{{ infer.pools }}"
  register: stack

- name: Install that
  gpuready.k8s.gpu_apply:
    kubeconfig: "{{ research.kubeconfig }}"
    steps: "{{ stack.steps }}"

- name: Wait until the GPUs are allocatable, or fail with the cause
  gpuready.k8s.gpu_readiness_info:
    kubeconfig: "{{ research.kubeconfig }}"
    pools: "{{ infer.pools }}"
    wait: true
"""

RETURN = r"""
plan:
  description: One entry for each pool that changes.
  returned: on success, and on a failure after planning
  type: list
  elements: dict
  contains:
    pool:
      description: The pool's name.
      type: str
    action:
      description: V(create), V(update), V(replace), V(delete), or V(clean) for leftovers of an interrupted run.
      type: str
    class:
      description: V(in_place), V(disruptive) or V(replace).
      type: str
    changes:
      description: Each with C(field), C(before), C(after) and C(class).
      type: list
      elements: dict
    removes:
      description: What is deleted at the provider.
      type: list
      elements: str
    left_behind:
      description: The settings that a successor does not take over, such as a disk that suits only the old machines.
      returned: when there are any
      type: list
      elements: str
    attempts:
      description: The machines that are tried, in their order.
      returned: when a pool with O(fallback) or O(retry_for) is built
      type: list
      elements: str
    harms:
      description:
        - The ways in which it can stop pods. Each has C(what), the C(pools) whose consent it takes, and the C(jobs) and
          C(other_pods) that would stop. Both are null where C(unknown) says why the cluster could not be asked.
        - A pod has C(name), C(node), C(gpus), C(owner) and C(budgets), which is null without the right to list them.
      type: list
      elements: dict
pools:
  description:
    - The stated pools that exist, or in check mode would. The entries are those of M(gpuready.k8s.gpu_node_pool_info).
    - The other modules take this list as their C(pools).
  returned: success
  type: list
  elements: dict
absent:
  description: The pools stated as absent, as specs. With them the GPU stack forgets those pools.
  returned: success
  type: list
  elements: dict
unlisted_pools:
  description:
    - The pools that the collection made and that this task does not list, each with its C(name) and what is C(billed).
    - Another task or inventory may list them.
  returned: success
  type: list
  elements: dict
cost:
  description:
    - The list price of the cluster's machines for an hour, C(before) and C(after), each with C(min) and C(max) or null
      if it is unknown. C(unknown) names what has no price, and C(line) says it all in words.
    - It is null unless the cost changes, and this is check mode or O(max_hourly_cost) is set.
  returned: success
  type: dict
planned:
  description: Every object that a run would write, as in the file of the playbook C(plan).
  returned: with O(plan_only)
  type: dict
prerequisites:
  description: What a preflight assumed that the provider's role would create first.
  returned: success
  type: list
  elements: str
failure:
  description: Its C(kind), such as V(input), V(consent), V(quota) or V(capacity), and the writes C(done) before it.
  returned: failure
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import run_module
from ..module_utils._pools.request import REQUEST_OPTIONS
from ..module_utils._services.pools import ensure_pools
from ..module_utils._services.providers import PROVIDER_OPTIONS

ARGUMENT_SPEC = {"cluster": {"type": "str"}, **PROVIDER_OPTIONS, **REQUEST_OPTIONS}


def main() -> None:
    run_module(AnsibleModule(ARGUMENT_SPEC, supports_check_mode=True), ensure_pools)


if __name__ == "__main__":
    main()
