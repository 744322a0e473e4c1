#!/usr/bin/python3
"""Stands in for the kernel's tools and NVIDIA's programs on a test host. The name that it is called by picks which."""

from __future__ import annotations

import json
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import hardware
import smi

_BUILD_ERROR = "nvidia/nv-pci.c:245:9: error: too few arguments to function 'pci_resize_resource'\n"


def modprobe(args: list[str]) -> str | None:
    for name in (arg.replace("-", "_") for arg in args if not arg.startswith("-")):
        if "-r" in args:
            if hardware.is_loaded(name):
                if int((hardware.MODULES / name / "refcnt").read_text()):
                    return f"modprobe: FATAL: Module {name} is in use."
                hardware.unload(name)
        elif not (name.startswith("nvidia") and hardware.built_module()):
            return f"modprobe: FATAL: Module {name} not found in directory /lib/modules/{os.uname().release}"
        elif hardware.is_loaded("nouveau"):
            return f"modprobe: ERROR: could not insert '{name}': No such device"
        else:
            for module in dict.fromkeys(("nvidia", name)):
                if not hardware.is_loaded(module):
                    hardware.load(module)
    return None


def modinfo(args: list[str]) -> str | None:
    module = hardware.built_module()
    if not (module and args[-1].startswith("nvidia")):
        return f"modinfo: ERROR: Module {args[-1]} not found."
    fields = {"filename": str(hardware.MODULE_FILE), **module}
    print("\n".join(f"{name + ':':<16}{value}" for name, value in fields.items()))
    return None


def dkms(args: list[str]) -> str | None:
    """The build fails while /etc/sandbox-build-fails exists."""
    kernel = os.uname().release
    if args[0] == "remove":
        hardware.MODULE_FILE.unlink(missing_ok=True)
    for source in Path("/usr/src").glob("nvidia-*/module.json"):
        version = json.loads(source.read_text())["version"]
        if args[0] == "autoinstall":
            if not Path(f"/lib/modules/{kernel}/build/Makefile").exists():
                return f"Error! Your kernel headers for kernel {kernel} cannot be found."
            if Path("/etc/sandbox-build-fails").exists():
                log = Path(f"/var/lib/dkms/nvidia/{version}/build/make.log")
                log.parent.mkdir(parents=True, exist_ok=True)
                log.write_text(f"  CC [M]  nvidia/nv-pci.o\n{_BUILD_ERROR}make: *** [Makefile:115: modules] Error 2\n")
                return f"Error! Bad return status for module build on kernel: {kernel}\nConsult {log}."
            hardware.MODULE_FILE.parent.mkdir(parents=True, exist_ok=True)
            hardware.MODULE_FILE.write_text(source.read_text())
    return None


def update_initramfs(_: list[str]) -> None:
    hardware.INITRAMFS.write_text("\n".join(path.read_text() for path in Path("/etc/modprobe.d").glob("*.conf")))


def nvidia_smi(args: list[str]) -> str | None:
    """The report has the fields in the file smi-fields.json of the hardware's state, if there is one."""
    if fault := hardware.nvml_fault():
        return f"Failed to initialize NVML: {fault}"
    if "-x" in args:
        changed = hardware.STATE / "smi-fields.json"
        print(smi.query([json.loads(changed.read_text()) if changed.exists() else {} for _ in hardware.devices()]))
        return None
    visible = os.environ.get("NVIDIA_VISIBLE_DEVICES", "all")
    uuids = [f"GPU-{gpu.name[5:7]}" for gpu in hardware.devices()]
    for index, uuid in enumerate(uuid for uuid in uuids if visible == "all" or uuid in visible.split(",")):
        print(f"GPU {index}: NVIDIA H100 80GB HBM3 (UUID: {uuid})")
    return None


def daemon(args: list[str]) -> str | None:
    name = Path(sys.argv[0]).name
    if name == "nv-fabricmanager" and "--version" in args:
        print(f"Fabric Manager version is : {Path('/usr/lib/nvidia/fabricmanager-version').read_text().strip()}")
        return None
    if not hardware.is_loaded("nvidia"):
        modprobe(["nvidia"])
    if fault := hardware.nvml_fault():
        return f"{name}: {fault}"
    if name == "nv-fabricmanager":
        if not hardware.has_switches():
            return "request to query NVSwitch device information failed: NV_WARN_NOTHING_TO_DO"
        if (own := Path("/usr/lib/nvidia/fabricmanager-version").read_text().strip()) != hardware.loaded_version():
            return f"fabric manager version {own} don't match with driver version {hardware.loaded_version()}"
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    hardware.set_user(name, True)
    signal.sigwait({signal.SIGTERM})
    hardware.set_user(name, False)
    return None


def container_runtime(args: list[str]) -> str | None:
    """Like NVIDIA's, it gives a container that asks for GPUs the host's files, and hands over to runc."""
    if "create" in args:
        path = Path(args[args.index("--bundle") + 1]) / "config.json"
        spec = json.loads(path.read_text())
        variables = dict(entry.split("=", 1) for entry in spec["process"]["env"])
        if variables.get("NVIDIA_VISIBLE_DEVICES", "void") != "void":
            if fault := hardware.nvml_fault():
                return f"nvidia-container-cli: initialization error: nvml error: {fault.lower()}"
            for folder in ("/usr", str(hardware.STATE)):
                spec["mounts"].append(
                    {"destination": folder, "source": folder, "type": "bind", "options": ["bind", "ro"]}
                )
            path.write_text(json.dumps(spec))
            hardware.set_user(args[-1], True)
    elif "delete" in args:
        hardware.set_user(args[-1], False)
    return os.execv("/usr/sbin/runc", ["runc", *args])


PROGRAMS: dict[str, Callable[[list[str]], str | None]] = {
    "sandbox-boot": lambda _: hardware.boot(),
    "modprobe": modprobe,
    "modinfo": modinfo,
    "dkms": dkms,
    "update-initramfs": update_initramfs,
    "nvidia-smi": nvidia_smi,
    "nvidia-persistenced": daemon,
    "nv-fabricmanager": daemon,
    "nv-hostengine": daemon,
    "nvidia-container-runtime": container_runtime,
}

if __name__ == "__main__":
    sys.exit(PROGRAMS[Path(sys.argv[0]).name](sys.argv[1:]))
