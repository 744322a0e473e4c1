"""The running kernel: its modules, headers, signature rules and log."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from .._core.versions import version_numbers
from .hardware import OPEN, PROPRIETARY
from .machine import NOT_FOUND, Machine
from .versions import DRIVER_VERSION

# The drivers that take NVIDIA's GPUs if nothing stops them.
RIVAL_MODULES = ("nouveau", "nova_drm", "nova_core")
CONTAINER_DRIVER = "/run/nvidia/driver/usr"
# Debian's own packages rename the module.
_MODULE_NAMES = ("nvidia", "nvidia-current", "nvidia-current-open")
_LIBRARIES = ("/usr/lib/*-linux-gnu", "/usr/lib/*-linux-gnu/nvidia/current", "/usr/lib64")
_DKMS_KEYS = ("/var/lib/shim-signed/mok/MOK.der", "/var/lib/dkms/mok.pub")
_OF_INTEREST = re.compile(r"NVRM|SXid|nvidia.*(verification failed|Key was rejected|unsigned module)")
_XID = re.compile(r"Xid \([^)]*\): [0-9]+,( Fatal)?|fallen off the bus")
_MOST_LOG_LINES = 200


class Module(NamedTuple):
    version: str
    flavour: str

    def __str__(self) -> str:
        return f"{self.version} ({self.flavour})"


@dataclass(frozen=True)
class Driver:
    loaded: Module | None
    installed: Module | None  # for the running kernel
    libraries: str | None

    @property
    def version(self) -> str | None:
        module = self.installed or self.loaded
        return module.version if module else self.libraries

    @property
    def mismatch(self) -> str | None:
        if self.loaded and self.installed and self.installed != self.loaded:
            return f"driver {self.loaded} is loaded, but {self.installed} is installed"
        if self.loaded and self.libraries and self.libraries != self.loaded.version:
            return f"driver {self.loaded.version} is loaded, but its libraries are at {self.libraries}"
        return None


def read_driver(machine: Machine) -> Driver:
    files = machine.find(*(f"{folder}/libnvidia-ml.so.*.*" for folder in _LIBRARIES))
    libraries = max((name.rpartition(".so.")[2] for name in files), key=version_numbers, default=None)
    return Driver(_loaded(machine), _installed(machine), libraries)


def is_loaded_without_files(machine: Machine, driver: Driver) -> bool:
    """Whether the driver was removed from under its module. One that runs from a container has its files there."""
    if not driver.loaded or driver.installed or driver.libraries or machine.exists(CONTAINER_DRIVER):
        return False
    return machine.run("nvidia-smi", "-L").status == NOT_FOUND


def _loaded(machine: Machine) -> Module | None:
    line = machine.value("/proc/driver/nvidia/version").partition("\n")[0]
    found = re.search(rf"\s({DRIVER_VERSION})(\s|$)", line)
    return Module(found[1], OPEN if "Open Kernel Module" in line else PROPRIETARY) if found else None


def _installed(machine: Machine) -> Module | None:
    for name in _MODULE_NAMES:
        fields = dict(re.findall(r"^(version|license): +(.+)$", machine.run("modinfo", name).output, re.MULTILINE))
        if "version" in fields:
            return Module(fields["version"].strip(), OPEN if "GPL" in fields.get("license", "") else PROPRIETARY)
    return None


def release(machine: Machine) -> str:
    return machine.value("/proc/sys/kernel/osrelease")


def has_headers(machine: Machine) -> bool:
    return machine.exists(f"/lib/modules/{release(machine)}/build/Makefile")


def is_loaded(machine: Machine, module: str) -> bool:
    return machine.exists(f"/sys/module/{module}")


def may_have_module(machine: Machine, module: str) -> bool:
    return is_loaded(machine, module) or machine.run("modinfo", module).status in (0, NOT_FOUND)


def is_in_use(machine: Machine, module: str) -> bool:
    return machine.value(f"/sys/module/{module}/refcnt") not in ("", "0")


def loaded_rivals(machine: Machine) -> list[str]:
    return [module for module in RIVAL_MODULES if is_loaded(machine, module)]


def has_secure_boot(machine: Machine) -> bool:
    variables = machine.find("/sys/firmware/efi/efivars/SecureBoot-*")
    return any((machine.read_bytes(name) or b"").endswith(b"\x01") for name in variables)


def demands_signatures(machine: Machine) -> bool:
    return (
        has_secure_boot(machine)
        or machine.value("/sys/module/module/parameters/sig_enforce") == "Y"
        or re.search(r"\[(integrity|confidentiality)]", machine.value("/sys/kernel/security/lockdown")) is not None
    )


def dkms_key(machine: Machine) -> str | None:
    """The certificate of the key with which DKMS signs what it builds."""
    return next((name for name in _DKMS_KEYS if machine.exists(name)), None)


def trusts_dkms(machine: Machine) -> bool:
    key = dkms_key(machine)
    return key is not None and "is already enrolled" in machine.run("mokutil", "--test-key", key).output


def driver_log(machine: Machine) -> list[str] | None:
    """The driver's lines in the kernel's log, or None where that may not be read."""
    outcome = machine.run("dmesg")
    lines = [line for line in outcome.output.splitlines() if _OF_INTEREST.search(line)]
    # A failing GPU floods the log, so the latest of each Xid on each GPU is kept however old it is.
    xids = {found[0]: index for index, line in enumerate(lines) if (found := _XID.search(line))}
    kept = {*xids.values(), *range(len(lines))[-_MOST_LOG_LINES:]}
    return [lines[index] for index in sorted(kept)] if outcome.ok else None


def count_listed_gpus(listing: str) -> int:
    """Count the GPUs in the output of nvidia-smi -L."""
    return len(re.findall(r"^GPU [0-9]+:", listing, re.MULTILINE))
