"""The logic of gpu_host_driver: from an installed driver to one that is loaded and sees every GPU."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from typing import Any

from .._core.consent import CONSENT_OPTION, Consent, disruption_refusal
from .._core.errors import GpuReadyError, ModuleBuildError, sentence
from .._core.run import Run
from . import devices, kernel, stopped, units
from .build_log import build_failure
from .hardware import read_hardware
from .machine import NOT_FOUND, Machine
from .systems import read_release, system_of

OPTIONS: dict[str, Any] = {
    "version": {"type": "str"},
    "modules": {"type": "list", "elements": "str", "default": ["nvidia", "nvidia_uvm"]},
    "evict_nouveau": {"type": "bool", "default": True},
    "device_links": {"type": "bool", "default": True},
    "allow_disruption": CONSENT_OPTION,
    "install_error": {"type": "str"},
}

INITRAMFS_STAMP = "/var/lib/gpuready/initramfs-without-nouveau"
_UNLOAD_ORDER = ("nvidia_drm", "nvidia_modeset", "nvidia_uvm", "nvidia_peermem", "nvidia_fs", "gdrdrv", "nvidia")
_BUILD_SECONDS = 3600
_LOAD_SECONDS = 300


def activate_driver(machine: Machine, params: Mapping[str, Any], run: Run) -> dict[str, Any]:
    if params["install_error"]:
        run.journal.append("began to change packages")
        raise _installation_failure(machine, params["version"], params["install_error"])
    allowed = Consent.parse(params["allow_disruption"]).everywhere
    activation = _Activation(machine, run)
    obstacle = activation.evict_rivals() if params["evict_nouveau"] else None
    if params["version"]:
        activation.build(params["version"])
        obstacle = obstacle or activation.unload_old(allowed=allowed)
        if not obstacle:
            activation.load(params["modules"])
            activation.count_gpus()
    else:
        activation.load([name for name in params["modules"] if not name.startswith("nvidia")])
    if params["device_links"]:
        activation.link_devices()
    if params["version"] and not obstacle:
        activation.start_again()
    return {
        "changed": bool(run.journal),
        "changes": run.journal,
        "reboot_reason": obstacle,
        "diff": {"prepared": "".join(f"{change}\n" for change in run.journal)},
    }


def _installation_failure(machine: Machine, version: str | None, output: str) -> GpuReadyError:
    installed = kernel.read_driver(machine).installed
    if version and not (installed and installed.version == version) and build_failure(machine, version):
        return _not_built(machine, version)
    return GpuReadyError(f"The package manager failed: {sentence(output)}", "Mend that, then run again.")


def _not_built(machine: Machine, version: str, otherwise: str = "") -> GpuReadyError:
    cause = build_failure(machine, version) or otherwise or "No build log was left"
    return ModuleBuildError(
        f"The kernel module of driver {version} did not build for kernel {kernel.release(machine)}. {sentence(cause)}",
        "A compiler error mostly means that the driver is older than the kernel: choose a newer driver_version, or "
        "boot an older kernel.",
    )


def rebuild_initramfs(machine: Machine) -> None:
    argv = system_of(read_release(machine)).initramfs
    outcome = machine.run(*argv, seconds=_BUILD_SECONDS)
    # A host that boots from the network has no initramfs of its own.
    if outcome.status not in (0, NOT_FOUND):
        raise GpuReadyError(f"{argv[0]} failed: {outcome.complaint}", "Mend that before the next reboot.")


class _Activation:
    def __init__(self, machine: Machine, run: Run) -> None:
        self._machine = machine
        self._run = run
        self._stopped: list[str] = []

    def _try(self, done: str, *argv: str, seconds: float = _LOAD_SECONDS) -> str | None:
        """Run a command, and give its complaint if it fails."""
        if not self._run.check_mode and not (outcome := self._machine.run(*argv, seconds=seconds)).ok:
            return outcome.complaint
        self._run.journal.append(done)
        return None

    def evict_rivals(self) -> str | None:
        """Unload the modules that keep NVIDIA's off the GPUs. Gives the reason for a reboot, if one is needed."""
        if not self._machine.exists(INITRAMFS_STAMP):
            self._rebuild_initramfs()
        for name in kernel.loaded_rivals(self._machine):
            if kernel.is_loaded(self._machine, name) and self._try(f"unloaded {name}", "modprobe", "-r", name):
                return f"{name} will not unload"
        return None

    def _rebuild_initramfs(self) -> None:
        if not self._run.check_mode:
            rebuild_initramfs(self._machine)
            self._machine.write(INITRAMFS_STAMP, "")
        self._run.journal.append("rebuilt the initramfs without nouveau")

    def build(self, version: str) -> None:
        """Build the kernel module where it is missing.

        A package's own build can fail quietly, and none has run for a kernel that came later.
        """
        if self._is_built(version):
            return
        release = kernel.release(self._machine)
        if not self._run.check_mode and not build_failure(self._machine, version) and self._lacks_dkms():
            raise ModuleBuildError(
                f"Kernel {release} has no module of driver {version}, and the host has no DKMS to build one.",
                "Install the package with that kernel's signed module, or boot a kernel that has one.",
            )
        complaint = self._try(f"built for {release}", "dkms", "autoinstall", "-k", release, seconds=_BUILD_SECONDS)
        if not self._run.check_mode and not self._is_built(version):
            raise _not_built(self._machine, version, complaint or "")

    def _lacks_dkms(self) -> bool:
        return self._machine.run("dkms", "--version").status == NOT_FOUND

    def _is_built(self, version: str) -> bool:
        installed = kernel.read_driver(self._machine).installed
        return installed is not None and installed.version == version

    def unload_old(self, *, allowed: bool) -> str | None:
        """Unload a driver that differs from the installed one. Gives the reason for a reboot, if one is needed."""
        driver = kernel.read_driver(self._machine)
        if driver.loaded in (None, driver.installed):
            return None
        if not allowed:
            raise disruption_refusal(f"Jobs would be harmed by a reload: {driver.mismatch}.", "Drain the node.")
        self._stopped = units.active_driver_users(self._machine)
        if self._stopped and not self._run.check_mode:
            self._machine.write(stopped.RECORD_FILE, stopped.record_text(self._machine, self._stopped))
        for name in self._stopped:
            self._try(f"stopped {name}", "systemctl", "stop", name)
        for name in _UNLOAD_ORDER:
            if kernel.is_loaded(self._machine, name) and self._try(f"unloaded {name}", "modprobe", "-r", name):
                return f"the module {name} of driver {driver.loaded} is still in use"
        # Debian's own packages load the module under another name, which modprobe may not find again.
        if not self._run.check_mode and kernel.is_loaded(self._machine, "nvidia"):
            return f"driver {driver.loaded} will not unload"
        return None

    def load(self, modules: list[str]) -> None:
        for name in modules:
            if kernel.is_loaded(self._machine, name):
                continue
            if complaint := self._try(f"loaded {name}", "modprobe", name):
                is_signature = re.search(r"Key was rejected|Required key not available", complaint)
                raise GpuReadyError(
                    f"The module {name} does not load: {complaint}{self._kernel_says()}",
                    "Enrol its key with mokutil, or turn Secure Boot off." if is_signature else "See dmesg.",
                )

    def start_again(self) -> None:
        for name in stopped.to_start_again(self._machine, self._stopped):
            unit = units.read_unit(self._machine, name)
            if not unit.exists:
                self._run.warn(f"{name} ran before the driver changed, and is now masked or not installed.")
            elif name in self._stopped or not unit.active:
                self._start(name)
        if not self._run.check_mode and self._machine.exists(stopped.RECORD_FILE):
            self._machine.write(stopped.RECORD_FILE, None)

    def _start(self, name: str) -> None:
        if complaint := self._try(f"started {name} again", "systemctl", "start", name):
            raise GpuReadyError(
                f"{name} ran before the driver changed, and does not start again: "
                f"{sentence(units.last_words(self._machine, name) or complaint)}",
                f"See journalctl -u {name}. To go on without it, remove its line from {stopped.RECORD_FILE}.",
            )

    def count_gpus(self) -> None:
        if self._run.check_mode:
            return
        expected = len(read_hardware(self._machine).own_gpus)
        outcome = self._machine.run("nvidia-smi", "-L", seconds=_LOAD_SECONDS)
        seen = kernel.count_listed_gpus(outcome.output)
        if seen < expected:
            complaint = "" if outcome.ok else f" {outcome.complaint}"
            raise GpuReadyError(
                f"The driver is loaded, but lists {seen} of {expected} GPUs.{complaint}{self._kernel_says()}",
                "Run the playbook gpuready.k8s.doctor, which reads the kernel log.",
            )

    def _kernel_says(self) -> str:
        lines = (kernel.driver_log(self._machine) or [])[-3:]
        return f" The kernel log says: {sentence(' '.join(lines))}" if lines else ""

    def link_devices(self) -> None:
        for link, target in devices.missing_links(self._machine).items():
            with self._run.writing(f"linked {link} to {posixpath.basename(target)}"):
                if not self._run.check_mode:
                    devices.make_link(self._machine, link, target)
