"""The logic of gpu_host_facts. It reports what it can read, and judges nothing."""

from __future__ import annotations

import posixpath
import re

from .._core.errors import GpuReadyError
from .._core.inputs import Json
from .._core.nccl import INTERFACES
from . import kernel, nccl
from .devices import missing_links
from .hardware import Hardware, read_hardware
from .machine import NOT_FOUND, Machine
from .outside_jobs import cordon_gap
from .runtime.config import HANDLERS, default_handler, drift_from_runc, has_cdi, nvidia_program
from .runtime.discovery import Containerd, find_containerd, kubernetes_distribution, runs_control_plane, uses_crio
from .runtime.wiring import RUNTIME_PROGRAM
from .systems import find_system, read_release
from .units import FABRIC_MANAGER, locked_memory_limit, read_unit
from .versions import DRIVER_VERSION

_FALLEN_OFF_THE_BUS = re.compile(r"Xid \([^)]*\): 79,|fallen off the bus")
_RUNTIME_KEYS = (
    *("name", "version", "service", "config", "memlock", "problem"),
    *("nvidia_handler", "default_runtime", "systemd_cgroup", "cdi", "ignored_drop_ins", "handler_drift"),
)


def gather_facts(machine: Machine) -> Json:
    hardware = read_hardware(machine)
    driver = kernel.read_driver(machine)
    release = read_release(machine)
    containerd = find_containerd(machine)
    log = kernel.driver_log(machine)
    reasons = _reboot_reasons(machine, driver, log or [])
    interfaces = re.search(rf"^{INTERFACES}=(.*)$", machine.value(nccl.CONF_FILE), re.MULTILINE)
    return {
        "gpus": [
            {
                "address": gpu.address,
                "device_id": f"{gpu.device_id:04x}",
                "generation": gpu.generation.name,
                "flavours": list(gpu.generation.flavours),
                "bound_driver": gpu.bound_driver,
            }
            for gpu in hardware.gpus
        ],
        "nvswitch": {
            "present": hardware.needs_fabric_manager,
            "count": len(hardware.switches),
            "nvlink5": hardware.has_nvlink5,
        },
        "rdma_nics": [nic.address for nic in hardware.rdma_nics],
        "driver": _driver(machine, driver, hardware),
        "nouveau": bool(kernel.loaded_rivals(machine)),
        "fabric_manager": _fabric_manager(machine),
        "secure_boot": kernel.has_secure_boot(machine),
        "kernel": {
            "release": kernel.release(machine),
            "headers": kernel.has_headers(machine),
            "demands_signatures": kernel.demands_signatures(machine),
        },
        "os": {**release._asdict(), "supported": find_system(release) is not None},
        "kubernetes": kubernetes_distribution(machine, containerd),
        "runtime": _runtime(machine, containerd),
        "toolkit": machine.exists(RUNTIME_PROGRAM),
        "missing_device_links": sorted(missing_links(machine)),
        "nccl_socket_ifname": interfaces[1].strip() if interfaces else None,
        "reboot": {"due": bool(reasons), "reasons": reasons},
        "cordon_gap": cordon_gap(machine, is_control_plane=runs_control_plane(machine, containerd)),
        "machine_id": machine.value("/etc/machine-id"),
        "kernel_log": log,
    }


def _driver(machine: Machine, driver: kernel.Driver, hardware: Hardware) -> Json:
    return {
        "loaded": driver.loaded and driver.loaded.version,
        "loaded_flavour": driver.loaded and driver.loaded.flavour,
        "installed": driver.installed and driver.installed.version,
        "installed_flavour": driver.installed and driver.installed.flavour,
        "libraries": driver.libraries,
        "mismatch": driver.mismatch is not None,
        "files_missing": kernel.is_loaded_without_files(machine, driver),
        # Where the module is not loaded, nvidia-smi would load it.
        "smi_error": _smi_error(machine, hardware) if driver.loaded else None,
    }


def _smi_error(machine: Machine, hardware: Hardware) -> str | None:
    """What nvidia-smi complains of, if anything.

    It also succeeds when it leaves out a GPU that the driver could not start.
    """
    answer = machine.run("nvidia-smi", "-L")
    if not answer.ok:
        return None if answer.status == NOT_FOUND else answer.complaint
    listed, bound = kernel.count_listed_gpus(answer.output), sum(gpu.bound_driver == "nvidia" for gpu in hardware.gpus)
    return f"It lists only {listed} of {bound} GPUs." if listed < bound else None


def _fabric_manager(machine: Machine) -> Json:
    version = re.search(DRIVER_VERSION, machine.run("nv-fabricmanager", "--version").output)
    return {"version": version and version[0], "active": read_unit(machine, FABRIC_MANAGER).active}


def _reboot_reasons(machine: Machine, driver: kernel.Driver, log: list[str]) -> list[str]:
    reasons = [f"{name} is in use" for name in kernel.loaded_rivals(machine) if kernel.is_in_use(machine, name)]
    if driver.mismatch:
        reasons.append(driver.mismatch)
    if any(_FALLEN_OFF_THE_BUS.search(line) for line in log):
        reasons.append("a GPU has fallen off the bus (Xid 79)")
    if machine.exists("/run/reboot-required") or machine.exists("/run/reboot-needed"):
        reasons.append("the package manager asks for one")
    return reasons


def _runtime(machine: Machine, containerd: Containerd | None) -> Json | None:
    facts: Json = dict.fromkeys(_RUNTIME_KEYS)
    if containerd is None:
        return {**facts, "name": "cri-o", "service": "crio"} if uses_crio(machine) else None
    facts.update(
        name="containerd",
        version=containerd.version or None,
        service=containerd.unit.name,
        config=containerd.config_path,
        memlock=locked_memory_limit(machine, containerd.unit),
    )
    if machine.read(containerd.config_path) is None and (
        containerd.generates_config or machine.exists(containerd.config_path)
    ):
        return facts
    try:
        config = containerd.read_config(machine)
    except GpuReadyError as error:
        return {**facts, "problem": error.problem.rstrip(".")}
    cri, read = config.cri, [file.path for file in config.files]
    drop_ins = machine.find(f"{posixpath.dirname(containerd.config_path)}/*.d/*.toml")
    return {
        **facts,
        "problem": config.problem,
        "nvidia_handler": nvidia_program(cri) is not None,
        "default_runtime": default_handler(cri),
        "systemd_cgroup": cri.get((*HANDLERS, default_handler(cri), "options", "SystemdCgroup")) == "true",
        "handler_drift": drift_from_runc(cri),
        "cdi": has_cdi(cri, containerd.release),
        "ignored_drop_ins": [name for name in drop_ins if name not in read and "nvidia" in machine.value(name)],
    }
