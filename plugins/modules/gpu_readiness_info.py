#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_readiness_info
short_description: Tell whether a cluster's GPUs are usable, and if not, why
version_added: 0.1.0
author: The gpuready.k8s maintainers
description:
  - Follows each GPU node from its pool to its allocatable GPUs, and reports the first broken link.
    Nodes with the same cause share one finding.
  - It only reads. It needs to list nodes, DaemonSets, pods and events, and to watch them for O(wait).
    It also reads a sample of the logs of failing pods, the GPU Operator's ClusterPolicy, ResourceSlices and
    ResourceClaims, and when no node shows a GPU, Karpenter's NodePools and the Cluster Autoscaler's status.
    A kind that it may not read gives the finding C(not_checked).
  - Without O(wait) it also looks at users' GPU pods that fail now. A fault of their node is an error, and one of the
    pod is a warning. A program's own crash is no finding.
  - Findings fail the task only when a wait gives up.
extends_documentation_fragment:
  - gpuready.k8s.kubernetes
  - gpuready.k8s.report
attributes:
  check_mode:
    description: Reports the present state, does not wait, and writes no file.
    support: full
  diff_mode:
    description: It changes nothing, so there is no diff.
    support: none
options:
  pools:
    description:
      - The pools to judge, as written in C(gpu_pools) or as returned by M(gpuready.k8s.gpu_node_pool).
      - A broken GPU node outside them is a warning. With no pools, every GPU node is judged.
      - A spec without C(gpu) counts as a GPU pool when its labels, its taints or one of its nodes show a GPU, or a
        device plugin selects it by name.
    type: raw
  drivers:
    description:
      - Who supplies the driver, as text by pool name, for RV(table).
      - For other pools it is told from the pool and the cluster.
    type: dict
  wait:
    description:
      - Wait until RV(ready) is true, or fail with the findings.
      - The wait ends early on a cause that will not clear by itself, such as an untolerated taint.
      - A pool whose nodes are all cordoned or in maintenance is not awaited. The task warns, and returns RV(ready) as
        false. Where only someone's passing taint holds them, it first waits for 60 seconds.
      - The cluster is listed once and then watched. An identity that may not watch lists every 30 seconds. While the
        API server is away, the wait goes on and never reports ready. When GPUs work but the plugin is rolling out, it
        waits up to 60 seconds for the new pods.
    type: bool
    default: false
  wait_timeout:
    description: The longest wait, in seconds. The default leaves the GPU Operator time to build a driver.
    type: int
    default: 1500
  max_unready:
    description:
      - How many nodes of each pool may be broken, as a count or as a percentage such as V(10%), which is rounded down.
        Their errors are then warnings.
      - A node that is still starting is not broken, and a cordoned one does not count. A pool with no working node is
        never ready.
    type: raw
    default: 0
  run_began:
    description:
      - When the run began, in seconds since the epoch. With it, O(wait) does not wait for a node that was broken by
        then, unless O(run_changed) may mend it.
    type: float
  run_changed:
    description:
      - What the run has changed since O(run_began). V(cluster) stands for pools, tolerations and the GPU stack.
    type: list
    elements: str
    choices: [cluster, hosts]
    default: [cluster, hosts]
  deep:
    description:
      - Also read the logs of up to 64 running GPU pods, for jobs that have lost their GPU or run without it. What they
        show is a warning. It cannot be used with O(wait).
    type: bool
    default: false
  snapshot:
    description:
      - A file or folder to read instead of a cluster. It cannot be used with O(wait).
      - A file is from C(kubectl get nodes,daemonsets,pods,events -A -o json), C(-o yaml) or
        C(kubectl cluster-info dump -A). It may hold several documents or an array, as UTF-8 or UTF-16, and be gzipped.
      - A folder is from C(cluster-info dump --output-directory) or OpenShift's must-gather. A dump's pod logs are read.
      - Kinds and namespaces that are missing count as unknown. A list that is cut off is refused, as is a field of the
        wrong type.
      - The limits are 2 GiB of JSON or 512 MiB of YAML when unpacked, 16 MiB for one object, 2 million objects and
        500,000 files. YAML aliases and gzip that expand out of all proportion are refused.
    type: path
  save_snapshot:
    description:
      - A file in which to save what the checks read of the cluster, for O(snapshot).
      - It has no environment values, arguments, users' annotations or Secrets. It cannot be used with O(wait).
      - Of each log that was read it has one line, redacted. Of a user's pod it has that only if it names a known cause.
    type: path
  hosts:
    description:
      - GPU hosts, whose driver, fabric manager, container runtime and kernel log are then checked too.
      - With these, a cluster that cannot be reached is a finding and not a failure. It cannot be used with O(wait).
    type: list
    elements: dict
    suboptions:
      name:
        description: The host's name.
        type: str
        required: true
      node:
        description: The name of its Node. By default that is found by the host's name or its machine id.
        type: str
      facts:
        description: The fact C(gpu_host) from M(gpuready.k8s.gpu_host_facts).
        type: dict
      error:
        description: Why there are no facts.
        type: str
  excuse_other_nodes:
    description:
      - Judge only the nodes of O(hosts). The errors of other nodes become warnings, while those of a pool or of the
        cluster stay errors.
    type: bool
    default: false
  hosts_only:
    description: Judge only O(hosts), and contact no cluster.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Wait until every pool offers its GPUs
  gpuready.k8s.gpu_readiness_info:
    pools: "{{ gpu_pools }}"
    wait: true
  register: readiness

- name: Show the pools
  gpuready.k8s.gpu_show:
    text: "{{ readiness.table }}"

- name: Diagnose a cluster from a file
  gpuready.k8s.gpu_readiness_info:
    snapshot: ~/snapshot.json
  register: readiness
  failed_when: not readiness.ready
"""

RETURN = r"""
ready:
  description:
    - Whether no finding is an error.
    - A fixed pool needs C(count) nodes, or every node in C(nodes), or else one. An autoscaled pool needs C(min), and
      one if the provider reports any. A pool at zero is ready.
    - Each node of a GPU pool must be Ready and offer its GPUs times its sharing, from a plugin with a ready pod there.
      Bottlerocket needs no such pod, and with DRA alone the devices in the node's ResourceSlices of C(gpu.nvidia.com)
      count.
    - A broken node that is cordoned, being deleted or within O(max_unready) is only a warning.
    - A pool whose nodes are all out of service is not ready, nor one that its cloud does not have, nor a cluster with
      no pools and no GPU node, unless an autoscaler holds a pool at zero. Busy GPUs are ready.
  returned: success, or when a wait gives up
  type: bool
gpus:
  description: The allocatable GPUs of the judged nodes, whether whole, shared or MIG. Stale counts are left out.
  returned: success, or when a wait gives up
  type: int
schedulable_gpus:
  description: Those of RV(gpus), busy or free, whose node is not cordoned, being deleted or held by a passing taint.
  returned: success, or when a wait gives up
  type: int
expected_gpus:
  description: What RV(gpus) would be if the pools had all their nodes, and each worked. Null if nothing tells.
  returned: success, or when a wait gives up
  type: int
cluster_identity:
  description: The cluster that was read.
  returned: success, on a live cluster
  type: dict
findings:
  description: One entry for each cause, with errors first.
  returned: success, or when a wait gives up
  type: list
  elements: dict
  contains:
    code:
      description: A stable name for the cause.
      type: str
      sample: untolerated_taint
    severity:
      description: V(error) or V(warning).
      type: str
    nodes:
      description: The nodes that have this cause.
      type: list
      elements: str
    pools:
      description: The judged pools that it concerns.
      type: list
      elements: str
    objects:
      description: The DaemonSet involved, and one of its pods or the pending pods.
      type: list
      elements: str
      sample: [DaemonSet kube-system/nvidia-device-plugin]
    message:
      description: The cause, with the values involved.
      type: str
    fix:
      description: One shell line that mends the cause or shows the next clue, with a comment. It stops no job.
      type: str
    consequences:
      description: What else is wrong because of this cause, such as pods that wait. They need no fix of their own.
      type: list
      elements: str
pools:
  description: The given pools or, with none given, the GPU nodes grouped by their pool label.
  returned: success, or when a wait gives up
  type: list
  elements: dict
  contains:
    name:
      description: Its name.
      type: str
    nodes:
      description: How many of its nodes are in the cluster.
      type: int
    gpu_model:
      description: The GPU model, V(unknown), or null for a CPU pool.
      type: str
    gpus:
      description: Its allocatable GPUs, whether whole, shared or MIG.
      type: int
    cards:
      description: How many physical GPUs those are, or null if nothing tells.
      type: int
    allocatable:
      description: Both in words, or null for a CPU pool.
      type: str
      sample: 2 L4, 8 shares
    schedulable_gpus:
      description: Its share of RV(schedulable_gpus).
      type: int
    expected_gpus:
      description: Its share of RV(expected_gpus), or null.
      type: int
    driver:
      description: Who supplies the driver, or null for a CPU pool.
      type: str
      sample: node image
    ready:
      description: Whether no error concerns it.
      type: bool
table:
  description: RV(pools) as aligned lines of text, under a line of headings.
  returned: success, or when a wait gives up
  type: list
  elements: str
reports:
  description: The paths of the reports that were written.
  returned: success
  type: list
  elements: str
msg:
  description: A summary.
  returned: always
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._doctor.readiness import OPTIONS, check_readiness
from ..module_utils._kube.access import ACCESS_OPTIONS
from ..module_utils._module import run_module


def main() -> None:
    run_module(AnsibleModule(argument_spec=ACCESS_OPTIONS | OPTIONS, supports_check_mode=True), check_readiness)


if __name__ == "__main__":
    main()
