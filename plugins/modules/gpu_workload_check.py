#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_workload_check
short_description: Prove with Jobs that a cluster's GPUs work
version_added: 0.1.0
author: The gpuready.k8s maintainers
description:
  - Reads each GPU's health, runs CUDA, DCGM, burn, NCCL and vLLM checks on free GPUs, and judges their logs.
  - The Jobs never preempt a pod, yield to any ordinary one, and are removed afterwards.
  - The task fails when a node fails, when a chosen node has no usable GPU, or when no node passes.
    A node on which a check could not run is reported as not tested.
extends_documentation_fragment:
  - gpuready.k8s.kubernetes
  - gpuready.k8s.report
attributes:
  check_mode:
    description: Checks the options and lists the nodes. It runs no Job, and reports every node as not tested.
    support: full
  diff_mode:
    description: Its only lasting change is a cordon, which RV(cordoned) lists.
    support: none
options:
  checks:
    description:
      - The checks to run. Only V(health) and V(cuda) apply to shared and MIG GPUs, which pass on those alone.
      - V(health) reads C(nvidia-smi) in a privileged pod that takes no GPU, so it also runs on busy nodes. It fails on
        a missing GPU, uncorrected ECC errors since the driver loaded, a pending or failed row remap, a reset that is
        due, lost PCIe lanes or NVLinks, a fabric that is not up, and a hardware slowdown. What some healthy machines
        show too, such as slots of mixed widths, is a warning. C(N/A) is no fault.
      - V(cuda) adds two vectors on each free GPU, or on one shared or MIG device. It passes when each prints C(Test
        PASSED).
      - V(dcgm) runs C(dcgmi diag) on the free whole GPUs, with C(SYS_ADMIN). It passes when some test ran and none
        failed.
      - V(burn) multiplies matrices and copies memory on each free whole GPU. It fails on a wrong value, or on a GPU
        that is behind its peers. It warns below a default floor, which is 55% of the datasheet's memory bandwidth,
        and about half of its dense 16-bit TFLOPS, or a quarter for a card in a slot. The A100, H100, H200, B200, L40S,
        L4, A10G and T4 have one.
      - V(nccl) runs C(all_reduce_perf) within each node, and then between pairs of nodes. It needs all of a node's
        GPUs, and passes when no value is wrong and the bandwidth is enough. On a pool with a fabric, a pair that fell
        back to TCP fails.
      - V(vllm) serves O(vllm_model) on one node of each kind in a pool. It needs O(vllm_gpus) free whole GPUs, and
        passes when one completion has text.
    type: list
    elements: str
    default: [cuda]
  pools:
    description:
      - The pools to test, as written in C(gpu_pools) or as returned by M(gpuready.k8s.gpu_node_pool).
      - They also give the fabric for NCCL. With no pools, every GPU node is tested.
    type: raw
  nodes:
    description: Test only these nodes.
    type: list
    elements: str
  node_selector:
    description: Test only the nodes with these labels.
    type: dict
  include_cordoned:
    description: Also test nodes that are cordoned, or closed by their pool's gate. They stay so.
    type: bool
    default: false
  cordon_failed:
    description:
      - Cordon the nodes that fail. It evicts nothing.
      - It spares a node when the fault may lie elsewhere. That is so for vLLM's failures, an image that does not suit
        the driver, a limit on locked memory, a setting that DCGM dislikes, CUDA or NCCL that fails on several nodes and
        passes on none, and a floor that most nodes miss.
    type: bool
    default: false
  cordon_max:
    description:
      - The most nodes of a pool that may be cordoned for a failed check, earlier runs included, such as V(2) or V(10%).
        By default a third of the pool, and at least 5.
      - The failure names the nodes that this spared, and a pool that has no node left for jobs.
    type: raw
  strict:
    description: Fail a node that would pass with a warning, as below a default floor.
    type: bool
    default: false
  require_all:
    description: Also fail when a node could not be tested.
    type: bool
    default: false
  concurrency:
    description: The most nodes under test at one time. A pair needs two, also when this is 1.
    type: int
    default: 10
  start_timeout:
    description: The seconds that a pod may take to start, which includes pulling its image.
    type: int
    default: 1200
  run_timeout:
    description:
      - The seconds that a check may run before it counts as failed.
      - By default 120 for health, 300 for CUDA, 300 for burn, 1200 for NCCL, 1800 for vLLM, and 600, 1200, 3600 or
        14400 by DCGM's level. Burn gets O(burn_seconds) on top.
    type: int
  namespace:
    description:
      - An existing namespace for the Jobs. By default a temporary one is made.
      - For V(health), V(dcgm), and V(nccl) over RDMA, its Pod Security level must be C(privileged). With this and
        O(priority_class), nothing is created outside it.
    type: str
  priority_class:
    description: An existing PriorityClass that never preempts. By default a temporary one is made, with value -1000.
    type: str
  images:
    description:
      - Other images, by the name of the check. Pools with EFA default to AWS's nccl-tests image.
      - One for V(nccl) needs bash, Open MPI, ssh and an MPI build of nccl-tests. If it has no C(sshd), the pod installs
        one with apt. A pair runs under C(mpirun), over SSH on port 2222 of the pod network, with a key made for that
        run.
      - C(ghcr.io/coreweave/nccl-tests:12.9.1-devel-ubuntu24.04-nccl2.30.4-1-2eedd7c) has C(sshd), and so needs no apt.
      - One for V(burn) needs Python and PyTorch 2.5 or later. V(health) needs a shell and glibc, and by default takes
        that of V(cuda).
    type: dict
  mirror:
    description: A registry, with or without a path, that takes the place of each image's own.
    type: str
  pull_secrets:
    description: The names of image pull Secrets in O(namespace).
    type: list
    elements: str
  dcgm_level:
    description: From 1 to 4. Level 1 takes seconds, 2 about two minutes, and 3 about fifteen.
    type: int
    default: 1
  burn_seconds:
    description: How long each GPU is loaded. Its figures come from the second half of each load, when it is hot.
    type: int
    default: 60
  burn_median_share:
    description: The share that each GPU must reach of the median among its pool's like GPUs. V(0) turns this off.
    type: float
    default: 0.8
  nccl_floor:
    description:
      - The least bus bandwidth within a node, in GB/s. One number, or numbers by pool name. V(0) means none.
      - Without it, a board of eight GPUs gets a warning below 185 (A100), 290 (H100, H200) or 540 (B200), which a
        healthy one passes also without NVLS. Default floors need an O(nccl_size) of V(4G) or more.
    type: raw
  nccl_pair_floor:
    description:
      - The least bus bandwidth between two nodes, in GB/s. One number, or numbers by pool name.
      - Each node of a slow pair runs again with a node from a good one, and fails only if it is slow there too. Two
        nodes alone can be judged only by this floor.
      - Without it, such boards get a warning below half of their fabric's line rate. That is 200 on EFA (25 for the
        A100) and gIB, 100 on TCPXO and 50 on TCPX. On InfiniBand and RoCE it is 6 (A100), 12 (H100, H200) or 25 (B200),
        as one adapter gives.
    type: raw
  nccl_median_share:
    description:
      - The share that each node must reach of the median bandwidth among its pool's nodes with the same GPU model and
        count. V(0) turns this off.
    type: float
    default: 0.8
  nccl_size:
    description: The largest message, at which bandwidth is judged, such as V(512M) or V(8G).
    type: str
    default: 4G
  vllm_model:
    description: The model that vLLM serves.
    type: str
  vllm_gpus:
    description: How many GPUs the model is spread over.
    type: int
    default: 1
  vllm_args:
    description: Further arguments of C(vllm serve).
    type: list
    elements: str
  vllm_privileged:
    description:
      - Run vLLM privileged, as openSUSE has needed. It then takes all of a node's GPUs, as it can reach them all.
    type: bool
    default: false
  vllm_token_secret:
    description: The name of a Secret in O(namespace) whose key C(token) is a Hugging Face token, for a gated model.
    type: str
"""

EXAMPLES = r"""
- name: Prove the training pool, and cordon the nodes that fail
  gpuready.k8s.gpu_workload_check:
    checks: [cuda, dcgm, nccl]
    node_selector: {gpuready/pool: train}
    nccl_pair_floor: 300
    cordon_failed: true

- name: Serve a 7B model
  gpuready.k8s.gpu_workload_check:
    checks: [vllm]
    vllm_model: Qwen/Qwen2.5-7B-Instruct
"""

RETURN = r"""
passed:
  description: Whether no node failed or is unusable, and at least one passed.
  returned: also when a check fails
  type: bool
nodes:
  description: The result of each chosen node.
  returned: also when a check fails
  type: list
  elements: dict
  contains:
    name:
      description: Its name.
      type: str
    pool:
      description: Its pool.
      type: str
    state:
      description:
        - V(passed) when every check that applies to it ran and passed. V(failed) when a check's program failed, was too
          slow, or still ran at O(run_timeout).
        - V(not_tested) when it has no free GPU, is cordoned or broken, or offers GPUs only through DRA, or when the pod
          was refused, was preempted or could not start. Also when none of O(checks) applies to it.
      type: str
    checks:
      description:
        - By check, with C(nccl_pair) for the test between nodes. Each has a C(state), a C(detail), and for NCCL
          C(busbw) in GB/s.
        - A pass may have a C(warning). V(health) and V(burn) have C(gpus), with each GPU's figures. Those of V(burn)
          are C(tflops) and C(memory_gbps), and their shares of the median, C(tflops_of_peers) and
          C(memory_gbps_of_peers).
        - A failed V(health) has C(faults), each with a C(code), a C(detail) and the least C(action) that can mend it,
          V(reboot) or V(replace).
        - The state can also be V(not_applicable), for shared or MIG GPUs, NCCL within a node of one
          GPU, a pair without a second node, or vLLM that ran elsewhere.
      type: dict
      sample: {nccl: {state: passed, detail: 471.2 GB/s at 4096 MiB., busbw: 471.2}}
cordoned:
  description: The nodes that are cordoned for failing.
  returned: also when a check fails
  type: list
  elements: str
ready:
  description: As M(gpuready.k8s.gpu_readiness_info) would have returned it before the checks.
  returned: also when a check fails
  type: bool
findings:
  description: The findings of M(gpuready.k8s.gpu_readiness_info) before the checks.
  returned: also when a check fails
  type: list
  elements: dict
pools:
  description: The pools as M(gpuready.k8s.gpu_readiness_info) would have returned them before the checks.
  returned: also when a check fails
  type: list
  elements: dict
table:
  description: Up to 40 nodes as aligned lines of text, with those that failed first.
  returned: also when a check fails
  type: list
  elements: str
reports:
  description: The paths of the reports that were written.
  returned: also when a check fails
  type: list
  elements: str
msg:
  description: A summary.
  returned: always
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._doctor.files import REPORT_OPTIONS
from ..module_utils._kube.access import ACCESS_OPTIONS
from ..module_utils._module import run_module
from ..module_utils._services.verify import check_workloads
from ..module_utils._verify.request import OPTIONS


def main() -> None:
    options = ACCESS_OPTIONS | OPTIONS | REPORT_OPTIONS
    run_module(AnsibleModule(argument_spec=options, supports_check_mode=True), check_workloads)


if __name__ == "__main__":
    main()
