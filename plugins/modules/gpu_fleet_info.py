#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_fleet_info
short_description: Count the GPUs of one or many clusters, with their use and their cost
version_added: 0.2.0
author: The gpuready.k8s maintainers
description:
  - Counts every NVIDIA GPU of a cluster or a snapshot by model, pool and namespace, or adds up the O(results) of
    several clusters. It only reads, and needs no pools.
  - It must list nodes. To tell what is requested it lists pods, and ResourceSlices and ResourceClaims for DRA. What it
    may not read, or a snapshot lacks, is null and never zero. Each cluster's C(notes) say why.
  - It counts as the scheduler does. M(gpuready.k8s.gpu_readiness_info) tells why a GPU is out of service.
  - GPUs that Volcano hands out under its own resource names are not seen.
extends_documentation_fragment:
  - gpuready.k8s.provider
  - gpuready.k8s.kubernetes
attributes:
  check_mode:
    description: It only reads, and in check mode writes no file.
    support: full
  diff_mode:
    description: It changes nothing, so there is no diff.
    support: none
options:
  provider:
    description:
      - Who runs the cluster. A cloud gives its list prices, and access to O(cluster) unless there is a O(kubeconfig).
    type: str
    required: false
    default: existing
    choices: [eks, gke, cce, civo, aks, existing]
  cluster:
    description: The cluster's name or id at a cloud.
    type: str
  name:
    description: The cluster's name in the result. By default O(cluster), or else V(cluster).
    type: str
  pools:
    description:
      - Pools as written in C(gpu_pools) or as returned by M(gpuready.k8s.gpu_node_pool). They name their nodes' group,
        and tell the GPUs of a node whose labels do not.
      - Nodes outside them count too, grouped by their pool label.
    type: raw
  prices:
    description: The price of a machine for an hour, by instance type. It wins over the cloud's, also for spot machines.
    type: raw
  measure_use:
    description:
      - Whether to look for GPUs that are held but idle, which is under 5% busy. A failure to measure is only a note.
      - The pods of up to four Prometheus servers in the cluster are asked through the API server, which takes the right
        to get C(pods/proxy). If none has DCGM's metrics, up to 512 exporters are read the same way. That is one
        reading, so a job that pauses just then counts as idle.
      - DCGM cannot tie the use of a time-sliced GPU to a pod, so shares are not judged.
    type: bool
    default: true
  prometheus:
    description:
      - The Prometheus to ask, or a server with its API such as Thanos.
      - V(NAMESPACE/SERVICE:PORT), which a path may follow, is reached through the API server with the right to get
        C(services/proxy). A URL is asked directly, and may hold a user and a password.
    type: str
  idle_minutes:
    description:
      - For how long Prometheus must have seen a GPU idle in one pod, up to a day. A quiet pod that is younger counts
        as not measured.
    type: int
    default: 30
  snapshot:
    description:
      - A file or folder to read instead of a cluster, in the forms that M(gpuready.k8s.gpu_readiness_info) takes.
        C(kubectl get nodes,pods -A -o json) is enough, and with DRA also C(resourceslices,resourceclaims).
      - Those that the first release saved lack running pods, so what is requested and free is unknown.
    type: path
  results:
    description:
      - What tasks of this module registered, by the name of each cluster. They are added up, and no cluster is read.
      - The result of a failed task makes its cluster unreachable, which does not fail this task. A cluster that was
        read under two names counts once.
    type: dict
  report_dir:
    description:
      - A folder in which to write C(fleet.json), C(fleet.csv) and the self-contained C(fleet.html).
      - They replace those of the last run, and do not count as a change. A folder that cannot be written is a warning.
      - In the CSV, an apostrophe stands before a text that a spreadsheet would take for a formula, a number or a date.
    type: path
"""

EXAMPLES = r"""
- name: Count a cluster's GPUs
  gpuready.k8s.gpu_fleet_info:
    kubeconfig: ~/.kube/lab
    name: lab
    prices: {p5.48xlarge: 55.04}
  register: lab

- name: Count those of a snapshot
  gpuready.k8s.gpu_fleet_info:
    snapshot: ~/edge.json
    name: edge
  register: edge

- name: Add them up, and write the reports
  gpuready.k8s.gpu_fleet_info:
    results:
      lab: "{{ lab }}"
      edge: "{{ edge }}"
    report_dir: ~/gpu-reports
  register: fleet

- name: Show the tables
  gpuready.k8s.gpu_show:
    text: "{{ fleet.table }}"
"""

RETURN = r"""
totals:
  description:
    - The GPUs of the clusters that were read. Every group has these fields too. Null means unknown.
    - Counts are whole cards, and C(physical) is the sum of C(requested), C(free) and C(out_of_service).
  returned: success
  type: dict
  contains:
    nodes:
      description: The nodes that have GPUs.
      type: int
    physical:
      description: Their cards, by what they offer, their labels, their pool, or their peers of the same instance type.
      type: int
    requested:
      description:
        - Those that pods hold on Ready nodes, also cordoned ones.
        - Of split cards, as many as the requested shares or slices would fill, rounded up.
      type: int
    free:
      description: Those that a new pod could get, if it tolerates the pool's lasting taints.
      type: int
    out_of_service:
      description:
        - The rest. They are unhealthy or not offered, or their node is not Ready, cordoned, being deleted or held by a
          passing taint. Where pods are unknown, that is all cards of such a node.
      type: int
    split:
      description: The cards among C(physical) that are offered as shares or MIG slices.
      type: int
    shares:
      description:
        - The shares of time-slicing or MPS, as C(total), C(requested), C(free), C(out_of_service), C(pending) and
          C(idle). They are never added to cards.
      type: dict
    mig_slices:
      description: The same for MIG slices.
      type: dict
    pending:
      description:
        - The cards that pods without a node wait for. Pods behind a scheduling gate do not count.
        - A pod counts for a model or a pool only if its node selector and affinity leave it no other.
      type: int
    pending_pods:
      description: How many pods wait, for cards or for parts.
      type: int
    largest_job:
      description: The most free whole cards on one node. CPU, memory and quotas are not looked at.
      type: int
    largest_job_node:
      description: That node.
      type: str
    idle:
      description: The requested whole cards that were measured and found idle. Null if none was measured.
      type: int
    unmeasured:
      description: The requested whole cards for which there is no reading.
      type: int
    cost_per_hour:
      description:
        - The list price of the GPU machines, in US dollars or in the currency of O(prices). Null if any is unknown.
        - A machine's price is spread evenly over its cards.
      type: float
    free_cost_per_hour:
      description: The part of it for free cards.
      type: float
    out_of_service_cost_per_hour:
      description: The part for cards that are out of service.
      type: float
    idle_cost_per_hour:
      description: The part for idle cards and MIG slices.
      type: float
    known_cost_per_hour:
      description: The price of those machines that have one.
      type: float
    unpriced_nodes:
      description: How many have none.
      type: int
    uncounted_nodes:
      description: Nodes whose cards are left out, since nothing tells their number.
      type: int
    driver_versions:
      description: The number of nodes by driver version, from GPU Feature Discovery, DRA or DCGM's metrics.
      type: dict
      sample: {580.95.05: 12, unknown: 1}
    kubernetes_versions:
      description: The number of nodes by their kubelet's version.
      type: dict
models:
  description: A group for each GPU model, with its C(name).
  returned: success
  type: list
  elements: dict
clusters:
  description:
    - A group for each cluster, with its C(name), its C(notes), and the C(error) of one that is unreachable.
    - Its C(use) has the C(source), which is V(prometheus), V(exporter) or null, and the C(minutes) that were judged.
  returned: success
  type: list
  elements: dict
pools:
  description: A group for each pool, with its C(name), C(cluster) and C(models).
  returned: success
  type: list
  elements: dict
namespaces:
  description:
    - A group for each namespace's C(name), over all clusters. It has what its pods hold, so nothing is free, and split
      cards appear only as shares and slices.
  returned: success
  type: list
  elements: dict
idle_pods:
  description:
    - Each with its C(cluster), C(namespace), C(name), C(node) and C(model), its idle C(gpus) and C(mig_slices), their
      C(peak_percent) and their C(cost_per_hour).
    - This list and the next two hold the 500 entries of each cluster that have the most GPUs.
  returned: success
  type: list
  elements: dict
pending_pods:
  description:
    - Each with its C(cluster), C(namespace) and C(name), the C(gpus), C(shares), C(mig_slices) and C(model) that it
      waits for, and the scheduler's C(reason).
  returned: success
  type: list
  elements: dict
out_of_service_nodes:
  description: Each with its C(cluster), C(name) and C(pool), the C(gpus) that are out of service, and the C(reason).
  returned: success
  type: list
  elements: dict
unreachable_clusters:
  description: The names of the clusters in O(results) that could not be read.
  returned: success
  type: list
  elements: str
cluster_identity:
  description: The cluster that was read.
  returned: success, on a live cluster
  type: dict
snapshot:
  description: The file that was read.
  returned: success, with O(snapshot)
  type: str
table:
  description: The groups and the notes, as lines for a terminal.
  returned: success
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

from ..module_utils._module import run_module
from ..module_utils._services.fleet import OPTIONS, describe_fleet


def main() -> None:
    run_module(AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True), describe_fleet)


if __name__ == "__main__":
    main()
