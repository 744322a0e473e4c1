#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_host_facts
short_description: Gather facts about a host's NVIDIA GPUs, driver and container runtime
version_added: 0.1.0
author: The gpuready.k8s maintainers
description:
  - Reads sysfs and proc, so it works on a host with no driver, and on any Linux distribution.
  - Works without root. What only root may read is then null.
requirements:
  - Python 3.9 or later on the host
attributes:
  check_mode:
    description: Only reads.
    support: full
  diff_mode:
    description: Changes nothing.
    support: N/A
"""

EXAMPLES = r"""
- name: Look at the GPUs
  gpuready.k8s.gpu_host_facts:
  become: true

- name: Say why a reboot is due
  ansible.builtin.debug:
    var: ansible_facts.gpu_host.reboot.reasons
  when: ansible_facts.gpu_host.reboot.due
"""

RETURN = r"""
ansible_facts:
  description: The facts.
  returned: always
  type: dict
  contains:
    gpu_host:
      description: The host. A value that is absent or unreadable is null.
      type: dict
      contains:
        gpus:
          description: Each GPU, with the flavours of kernel module that can run it.
          type: list
          elements: dict
          sample:
            - {address: "0000:18:00.0", device_id: "2330", generation: Hopper, flavours: [open, proprietary],
               bound_driver: nvidia}
        nvswitch:
          description: Whether the host needs a fabric manager. NVLink 5 switches are not on the bus, so not counted.
          type: dict
          sample: {present: true, count: 4, nvlink5: false}
        rdma_nics:
          description: The PCI addresses of the Mellanox NICs.
          type: list
          elements: str
        driver:
          description: The versions of the loaded module, the one on disk and the libraries, and nvidia-smi's complaint.
          type: dict
          sample: {loaded: 580.95.05, loaded_flavour: open, installed: 580.178.04, installed_flavour: open,
                   libraries: 580.178.04, mismatch: true, files_missing: false, smi_error: null}
        nouveau:
          description: Whether nouveau or its successor nova is loaded.
          type: bool
        fabric_manager:
          description: Its version, and whether its unit is active.
          type: dict
          sample: {version: 580.178.04, active: true}
        secure_boot:
          description: Whether Secure Boot is on.
          type: bool
        kernel:
          description: The running kernel, whether its headers are installed, and whether it loads only signed modules.
          type: dict
          sample: {release: 6.8.0-85-generic, headers: true, demands_signatures: false}
        os:
          description: The system, and whether the role C(nvidia_gpu_stack) knows it.
          type: dict
          sample: {id: ubuntu, version: "24.04", architecture: x86_64, supported: true}
        kubernetes:
          description: V(kubeadm), V(rke2), V(k3s), V(canonical) or V(microk8s).
          type: str
        runtime:
          description:
            - The container runtime, with containerd's effective config after imports.
            - C(problem) says why containerd would not start again. C(ignored_drop_ins) mention NVIDIA, but no import
              covers them. C(memlock) is the limit of the running process.
            - C(handler_drift) names the settings in which the handler C(nvidia) differs from runc.
          type: dict
          sample: {name: containerd, version: 1.7.24, service: containerd, config: /etc/containerd/config.toml,
                   nvidia_handler: true, default_runtime: nvidia, systemd_cgroup: true, cdi: false,
                   ignored_drop_ins: [], handler_drift: [], memlock: unlimited, problem: null}
        toolkit:
          description: Whether the NVIDIA Container Toolkit is installed on the host.
          type: bool
        missing_device_links:
          description: The links that NVIDIA's devices lack in C(/dev/char).
          type: list
          elements: str
        nccl_socket_ifname:
          description: The value of C(NCCL_SOCKET_IFNAME) in C(/etc/nccl.conf).
          type: str
        reboot:
          description: Whether a reboot is due, and why.
          type: dict
          sample: {due: true, reasons: [nouveau is in use]}
        cordon_gap:
          description: What the host runs that a cordon does not protect, such as a control plane or Slurm. Else empty.
          type: str
        machine_id:
          description: The content of C(/etc/machine-id), which the host's Node shows too.
          type: str
        kernel_log:
          description: The driver's last 200 lines in the kernel log, with any Xid errors.
          type: list
          elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.facts import gather_facts
from ..module_utils._host.machine import Machine
from ..module_utils._module import run_module


def main() -> None:
    module = AnsibleModule(argument_spec={}, supports_check_mode=True)
    run_module(module, lambda params, run: {"ansible_facts": {"gpu_host": gather_facts(Machine())}})


if __name__ == "__main__":
    main()
