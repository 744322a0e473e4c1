"""A host as a tree of files, with scripted commands."""

from __future__ import annotations

import re
import shutil

from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._host import settings
from ansible_collections.gpuready.k8s.plugins.module_utils._host.machine import NOT_FOUND, Machine, Outcome
from ansible_collections.gpuready.k8s.plugins.module_utils._host.plan import plan_host

OLD, NEW, NEXT = "580.95.05", "580.178.04", "595.91.07"
H100, V100, B200, K80 = 0x2330, 0x1DB4, 0x2901, 0x102D
KERNEL = "6.1.0-40-amd64"
DRIVER = ("nvidia-kernel-open-dkms", "nvidia-driver-cuda", "nvidia-persistenced", "libnvidia-ml1")
FABRIC = ("nvidia-fabricmanager", "libnvidia-nscq")
TOOLKIT = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)


def params(options, **stated):
    return {name: option.get("default") for name, option in options.items()} | stated


class Clock:
    seconds = 0.0

    def now(self):
        return self.seconds

    def sleep(self, seconds):
        self.seconds += seconds


class Tree(Machine):
    """Hardware and a system, with no commands."""

    def __init__(self, root, system="debian 12", gpus=(H100,), kernel=KERNEL):
        super().__init__(root)
        name, version = system.split()
        self.write("/etc/os-release", f'PRETTY_NAME="Some OS"\nID="{name}"\nVERSION_ID="{version}"\n')
        self.write("/proc/sys/kernel/osrelease", f"{kernel}\n")
        self.warnings = []
        for device_id in gpus:
            self.fit(0x10DE, 0x030200, device_id)

    def fit(self, vendor, pci_class, device_id, driver=None):
        folder = f"/sys/bus/pci/devices/0000:{len(self.find('/sys/bus/pci/devices/*')):02x}:00.0"
        for name, value in (("vendor", vendor), ("class", pci_class), ("device", device_id)):
            self.write(f"{folder}/{name}", f"{value:#06x}\n")
        if driver:
            self.path(f"{folder}/driver").symlink_to(f"../../../bus/pci/drivers/{driver}")
        return folder

    def fit_switch(self):
        self.fit(0x10DE, 0x068000, 0x22A3)

    def plan(self, check_mode=False, **stated):
        run = Run(check_mode=check_mode)
        self.warnings = run.warnings
        return plan_host(self, params(settings.OPTIONS, **stated), run)["plan"]

    def write_files(self, plan):
        for key in plan["signing_keys"]:
            self.write(key["path"], "a key")
        for path in plan["obsolete_files"]:
            self.write(path, None)
        for file in (*plan["repository_files"], *plan["files"]):
            self.write(file["path"], file["content"])

    def resolved_plan(self, **stated):
        """The plan once the repositories are in place."""
        self.write_files({**self.plan(**stated), "files": []})
        return self.plan(**stated)


class FakeHost(Tree):
    """A host with apt. NVIDIA's repository offers three drivers, or only the last where it starts after 580."""

    def __init__(self, root, **options):
        super().__init__(root, **options)
        self.architecture = "x86_64"
        self.commands, self.answers, self.units = [], {}, {}
        self.installed, self.held, self.module = {}, set(), None
        drivers = (NEXT,) if options.get("system") in ("debian 13", "ubuntu 26.04") else (OLD, NEW, NEXT)
        self.archive, self.depends = {}, {}  # what the distribution offers, and the dependencies of a package
        self.offered = {
            **{name: [f"{each}-1" for each in drivers] for name in (*DRIVER, *FABRIC, "nvidia-kernel-dkms")},
            **{name: ["1.19.1-1", "1.20.0-1"] for name in TOOLKIT},
            "dkms": ["3.2.2-1"],
            f"linux-headers-{KERNEL}": ["6.1.153-1"],
        }

    def add_unit(self, name, active=True, kill_mode="process"):
        state = {"ActiveState": "active" if active else "inactive", "KillMode": kill_mode, "MainPID": 700}
        self.units[name] = {"LoadState": "loaded", "UnitFileState": "enabled", **state}

    def add_containerd(self, config="version = 2\n", version="1.7.24", kill_mode="process"):
        self.add_unit("containerd", kill_mode=kill_mode)
        self.answers["containerd --version"] = Outcome(0, f"containerd github.com/containerd/containerd v{version} ab1")
        self.write("/etc/containerd/config.toml", config)
        self.write("/etc/kubernetes/kubelet.conf", "")

    def add_driver(self, version=OLD, loaded=True, packages=DRIVER):
        self.installed |= dict.fromkeys(packages, f"{version}-1")
        self.module = version
        for name in self.find("/usr/lib/*/libnvidia-ml*"):
            self.write(name, None)
        self.write(f"/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.{version}", "")
        if loaded:
            self.load("nvidia")

    def set_up(self, version=OLD, **stated):
        """As a finished run leaves it."""
        self.write_files(self.resolved_plan(driver_version=version, **stated))
        self.write(f"/lib/modules/{KERNEL}/build/Makefile", "")
        self.installed |= {"dkms": "3.2.2-1", **dict.fromkeys(TOOLKIT, "1.20.0-1")}
        has_switches = self.plan(**stated)["services"][1:] == ["nvidia-fabricmanager"]
        self.held = {*DRIVER, *(FABRIC if has_switches else ())}
        self.add_driver(version, packages=self.held)
        for name in self.plan(**stated)["services"]:
            self.add_unit(name)
        return self

    def load(self, module, users=0):
        self.write(f"/sys/module/{module}/refcnt", f"{users}\n")
        if module == "nvidia":
            line = f"NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {self.module}  Release Build"
            self.write("/proc/driver/nvidia/version", f"{line}\nGCC version:  gcc version 14.2.0\n")

    def run(self, *argv, seconds=60):
        line = " ".join(argv)
        self.commands.append(line)
        for start, answer in self.answers.items():
            if line.startswith(start):
                return answer() if callable(answer) else answer
        program = getattr(self, f"_{argv[0].replace('-', '_')}", None)
        answer = program(*argv[1:]) if program else Outcome(NOT_FOUND, errors=f"{argv[0]}: No such file")
        return answer if isinstance(answer, Outcome) else Outcome(0, answer or "")

    def _uname(self, _):
        return self.architecture

    def _dpkg_query(self, *_):
        return "".join(f"{'h' if name in self.held else 'i'}i {name} {v}\n" for name, v in self.installed.items())

    def _apt_get(self, *arguments):
        if "purge" in arguments and "--simulate" not in arguments:
            for name in arguments[arguments.index("purge") + 1 :]:
                assert name not in self.held
                del self.installed[name]
        else:
            assert arguments[-1] in ("update", "check", "--download-only") or "--simulate" in arguments

    def _apt_mark(self, action, *names):
        assert action == "unhold"
        self.held -= set(names)

    def _env(self, *words):
        return self.run(*(word for word in words if not re.match(r"[A-Z_]+=", word)))

    def _apt_cache(self, action, *names):
        if action == "show":
            return "".join(f"Version: {v}\nDepends: {self.depends[n]}\n\n" for n in names for v in self.archive[n])
        listed = re.search(r"URIs: (\S+)/", self.value("/etc/apt/sources.list.d/gpuready-cuda.sources"))
        cuda = listed[1] if listed else "https://developer.download.nvidia.com/compute/cuda/repos/some/x86_64"
        places = ((f"{cuda} ", self.offered), ("http://archive stable/non-free amd64", self.archive))
        return "".join(f" {n} | {v} | {at} Packages\n" for n in names for at, has in places for v in has.get(n, ()))

    def _dkms(self, *_):
        return ""

    def _update_initramfs(self, *_):
        return ""

    def _systemctl(self, action, *arguments):
        unit = self.units.get(arguments[-1].removesuffix(".service"), {}) if arguments else {}
        if action == "stop":
            for name in arguments:
                self.units[name]["ActiveState"] = "inactive"
        if action == "start":
            unit["ActiveState"] = "active"
        return "".join(f"{name}={value}\n" for name, value in unit.items())

    def _modinfo(self, name):
        if name == "ib_umad":
            return "license:        Dual BSD/GPL\n"
        known = self.module and name == "nvidia"
        return f"version:        {self.module}\nlicense:        Dual MIT/GPL\n" if known else Outcome(1)

    def _modprobe(self, *arguments):
        name = arguments[-1]
        if arguments[0] != "-r":
            return self.load(name)
        if self.value(f"/sys/module/{name}/refcnt") != "0":
            return Outcome(1, errors=f"modprobe: FATAL: Module {name} is in use.")
        shutil.rmtree(self.path(f"/sys/module/{name}"))
        return self.write(f"/proc/driver/{name}/version", None)

    def _nvidia_smi(self, _):
        return "GPU 0: NVIDIA H100 (UUID: GPU-1)\n  MIG 1g.10gb Device 0: (UUID: MIG-1)\n"
