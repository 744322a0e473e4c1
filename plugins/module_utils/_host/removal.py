"""Takes off a host what the collection put there. What is left to do is read from the host, so any run can finish."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._core.consent import CONSENT_OPTION, Consent, disruption_refusal
from .._core.errors import ConflictError, GpuReadyError, sentence, some
from .._core.run import Run
from . import nccl, units
from .activation import INITRAMFS_STAMP, rebuild_initramfs
from .choice import MARKER_FILE
from .hardware import read_hardware
from .host import Host
from .machine import Machine
from .packages.manager import MANAGED
from .repositories import CUDA_REPOSITORY, TOOLKIT_REPOSITORY
from .runtime.discovery import find_containerd
from .runtime.removal import toolkit_as_default, without_handler
from .selection import NVLINK5_PACKAGES, TOOLKIT

OPTIONS: dict[str, Any] = {
    "nccl": {"type": "bool", "default": False},
    "dcgm": {"type": "bool", "default": False},
    "allow_disruption": CONSENT_OPTION,
}

# Written before the first change that takes a reboot, which clears it.
REBOOT_STAMP = "/run/gpuready/removal-needs-reboot"
REBOOT_REASON = "the kernel and running containers still hold what is removed"
_OUR_FILES = tuple(
    f"{folder}/*gpuready*"
    for folder in (
        *("/etc/modprobe.d", "/etc/modules-load.d", "/etc/udev/rules.d", "/etc/security/limits.d"),
        *("/etc/systemd/system/*.service.d", "/etc/apt/preferences.d", "/etc/apt/sources.list.d"),
        *("/etc/yum.repos.d", "/etc/zypp/repos.d", "/usr/share/keyrings", "/etc/pki"),
    )
)
_RECORDS = "/var/lib/gpuready"
_DCGM = "datacenter-gpu-manager"
_OF_NVIDIA = re.compile(rf"(^|-|^lib)(nvidia|cuda|nccl)|^libnv|{_DCGM}")
_REMOVAL_SECONDS = 3600


@dataclass
class Removal:
    runtime_files: dict[str, str | None] = field(default_factory=dict)
    packages: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    needs_reboot: bool = False

    @property
    def steps(self) -> list[str]:
        return [
            *(f"take the handler nvidia out of {path}" for path in self.runtime_files),
            *([f"remove the packages {', '.join(self.packages)}"] if self.packages else []),
            *(f"remove {path}" for path in self.files),
            *(["reboot"] if self.needs_reboot else []),
        ]


def plan_removal(host: Host, *, has_nccl: bool, has_dcgm: bool) -> Removal:
    machine = host.machine
    owns_driver = machine.exists(MARKER_FILE)
    # A repository is only ever added for a package that must come from it.
    owns_toolkit = machine.exists(host.packages.definition_path(TOOLKIT_REPOSITORY))
    has_added = owns_driver or machine.exists(host.packages.definition_path(CUDA_REPOSITORY))
    present = host.packages.present()
    ours = {
        *(host.family if owns_driver else ()),
        *(NVLINK5_PACKAGES[:1] if owns_driver else ()),
        *(TOOLKIT if owns_toolkit else ()),
        *([host.system.nccl] if has_nccl and has_added else []),
        *(name for name in present if name.startswith(_DCGM) and has_dcgm and has_added),
    }
    going = ours & present
    # What a half-done installation takes along shows only once it is finished, and finishing it is a write.
    if going and not host.packages.repair():
        going |= _dependants(host, sorted(going))
    removal, containerd = Removal(packages=sorted(going)), find_containerd(machine)
    removal.runtime_files = without_handler(machine, containerd, edits_others=owns_driver or owns_toolkit)
    has_begun = machine.exists(REBOOT_STAMP)
    if going & {*TOOLKIT} and (
        path := toolkit_as_default(machine, containerd, removal.runtime_files, has_begun=has_begun)
    ):
        raise ConflictError(
            f"By {path}, the default handler runs the container toolkit, so without that no container would start.",
            "The collection did not set that. Make runc the default, restart the runtime, and run again.",
        )
    # The marker is last, as it tells the next run whose the rest is.
    removal.files = [
        *machine.find(*_OUR_FILES),
        *([nccl.CONF_FILE] if (machine.read(nccl.CONF_FILE) or "").startswith(MANAGED) else []),
        *machine.find(f"{_RECORDS}/*", MARKER_FILE),
    ]
    removal.needs_reboot = bool(removal.packages or removal.runtime_files) or has_begun
    if others := sorted(name for name in host.installed if _OF_NVIDIA.search(name) and name not in going):
        host.run.warn(f"These packages stay, as nothing shows that the collection installed them: {some(others)}.")
    return removal


def _dependants(host: Host, packages: list[str]) -> frozenset[str]:
    """What would go with the packages. Only NVIDIA's own may."""
    effects = host.packages.simulate_removal(packages)
    if effects.obstacle:
        raise GpuReadyError(
            f"The package manager cannot remove {some(packages)}: {sentence(effects.obstacle)}", "Mend that first."
        )
    if others := sorted(name for name in effects.removed - set(packages) if not _OF_NVIDIA.search(name)):
        raise ConflictError(
            f"Removing the GPU stack would also remove {some(others)}, which depend on it.",
            "If they can go, remove them yourself first.",
        )
    if held := sorted((effects.removed - set(packages)) & host.packages.held()):
        raise ConflictError(
            f"Removing the GPU stack would also remove {some(held)}, which someone has put on hold.",
            f"If they can go, run {' '.join(host.packages.release(held))}.",
        )
    return effects.removed


def remove_stack(machine: Machine, params: Mapping[str, Any], run: Run) -> dict[str, Any]:
    """The logic of gpu_host_removal."""
    allowed = Consent.parse(params["allow_disruption"]).everywhere
    host = Host(machine, read_hardware(machine), run)
    removal = plan_removal(host, has_nccl=params["nccl"], has_dcgm=params["dcgm"])
    if removal.steps and not allowed:
        raise disruption_refusal("Jobs would be harmed by the removal of the GPU stack.", "Drain the node.")
    if not run.check_mode:
        if removal.needs_reboot:
            machine.write(REBOOT_STAMP, "")
        _unwire(machine, removal.runtime_files, run)
        _remove_packages(host, removal.packages)
        _remove_files(machine, removal.files, run)
    changes = removal.steps[: -1 if removal.needs_reboot else None]
    return {
        "changed": bool(changes),
        "changes": changes,
        "reboot_reason": REBOOT_REASON if removal.needs_reboot else None,
        "diff": {"prepared": "".join(f"{change}\n" for change in changes)},
    }


def _unwire(machine: Machine, files: Mapping[str, str | None], run: Run) -> None:
    """It comes first, since a default handler whose program is gone lets no pod start."""
    containerd = find_containerd(machine)
    originals = {path: machine.read(path) for path in files}
    for path, text in files.items():
        machine.write(path, text)
    if files and containerd and not containerd.generates_config:
        outcome = machine.run(containerd.program, "--config", containerd.config_path, "config", "dump")
        if not outcome.ok:
            for path, text in originals.items():
                machine.write(path, text)
            raise GpuReadyError(
                f"containerd refuses its config without the handler, so the edit was taken back: {outcome.complaint}",
                f"Take the handler out of {containerd.config_path} by hand.",
            )
    run.journal.extend(f"took the handler out of {path}" for path in files)


def _remove_packages(host: Host, names: list[str]) -> None:
    if not names:
        return
    machine, packages = host.machine, host.packages
    if repair := packages.repair():
        machine.run(*repair, seconds=_REMOVAL_SECONDS)  # it may fail on a module that does not build
        _dependants(host, names)
    # A fabric manager that stays belongs to a driver that stays.
    for unit in units.DRIVER_USERS if machine.exists(MARKER_FILE) else ():
        machine.run("systemctl", "disable", "--now", unit)
    if held := sorted(packages.held() & set(names)):
        host.patiently(lambda: packages.must_run(packages.release(held)))
    host.run.journal.append("began to remove packages")
    host.patiently(lambda: packages.must_run(packages.remove(names), _REMOVAL_SECONDS))


def _remove_files(machine: Machine, paths: list[str], run: Run) -> None:
    for path in paths:
        if path == INITRAMFS_STAMP:  # by now the blacklist is gone
            rebuild_initramfs(machine)
        # Ansible names a backup after the process and the time.
        backups = machine.find(f"{path}.[0-9]*~") if path == nccl.CONF_FILE else []
        first = min(backups, key=lambda name: name.rpartition(".")[2], default=None)
        machine.write(path, machine.read(first) if first else None)
        if first:
            machine.write(first, None)
        run.journal.append(f"removed {path}")
    for folder in map(machine.path, (_RECORDS, MARKER_FILE.rpartition("/")[0])):
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
