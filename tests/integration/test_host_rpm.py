"""The plan's own commands, run by the real dnf and zypper in an empty root against stand-in repositories."""

import os
import shutil
from pathlib import Path

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import GpuReadyError
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._host.machine import NOT_FOUND, Outcome
from ansible_collections.gpuready.k8s.plugins.module_utils._host.removal import remove_stack

from tests.sandbox.hosts.commands import run
from tests.sandbox.hosts.packages import signing_key
from tests.sandbox.hosts.rpm_repositories import OLD_BRANCH, RHEL_KERNEL, SUSE_KERNEL, build_rpm_repositories
from tests.sandbox.processes import scratch_folder
from tests.unit.host.fakes import B200, NEW, NEXT, OLD, V100, Tree

PROGRAMS = ("createrepo_c", "dnf", "gpg", "rpmbuild", "rpmsign", "zypper")
pytestmark = [
    pytest.mark.skipif(
        os.geteuid() != 0 or not all(map(shutil.which, PROGRAMS)), reason=f"needs root and {', '.join(PROGRAMS)}"
    ),
    pytest.mark.xdist_group("rpm"),  # so that one worker builds the repositories
]


@pytest.fixture(scope="module")
def served():
    with scratch_folder("sandbox-rpm-") as folder:
        build_rpm_repositories(folder / "served", folder)
        # Debian cannot have dnf's plugins and zypper installed together.
        run("apt-get", "download", "dnf-plugins-core", cwd=folder)
        run("dpkg-deb", "--extract", *folder.glob("*.deb"), folder / "plugins")
        yield folder / "served"


class RpmHost(Tree):
    def __init__(self, root, served, **options):
        super().__init__(root, **options)
        self.root, self.served = root, served
        self.mirrors = {
            "cuda_repository": f"file://{served}/{{distro}}",
            "toolkit_repository": f"file://{served}/toolkit",
            "toolkit_repository_key": f"file://{served}/key.asc",
        }
        for folder in ("yum.repos.d", "zypp/repos.d"):
            self.write(f"/etc/{folder}/base.repo", f"[base]\nname=base\nbaseurl=file://{served}/base\ngpgcheck=0\n")
        self.write("/etc/yum.repos.d/epel.repo", f"[epel]\nname=epel\nbaseurl=file://{served}/epel\ngpgcheck=0\n")
        locks = self.path("/etc/dnf/plugins/versionlock.list")
        self.write("/etc/dnf/plugins/versionlock.conf", f"[main]\nenabled=1\nlocklist={locks}\n")
        locks.touch()

    def run(self, *argv, seconds=60):
        variables, argv = (argv[1:2], argv[2:]) if argv[0] == "env" else ((), argv)
        root, python = self.root, self.served.with_name("plugins") / "usr/lib/python3/dist-packages"
        database = f"--dbpath={root}/var/lib/rpm"
        plugins = (f"--setopt=pluginpath={python}/dnf-plugins", f"--setopt=pluginconfpath={root}/etc/dnf/plugins")
        in_root = {
            "uname": (),
            "rpm": (database,),
            "zypper": (f"--root={root}",),
            "dnf": (f"--installroot={root}", "--releasever=9", f"--setopt=reposdir={root}/seen-by-dnf", *plugins),
        }
        if argv[0] not in in_root:
            return Outcome(NOT_FOUND)
        # Debian's rpm keeps its database in the home folder. Both programs look for keys outside the root.
        self.write("/home/.rpmmacros", "%_dbpath /var/lib/rpm\n")
        for name in self.find("/etc/yum.repos.d/*"):
            self.write(name.replace("etc/yum.repos.d", "seen-by-dnf"), self.with_real_paths(self.read(name)))
        words = (self.with_real_paths(word) for word in argv[1:])
        environment = ("env", f"HOME={root}/home", f"PYTHONPATH={python}", *variables)
        return super().run(*environment, argv[0], *in_root[argv[0]], *words, seconds=300)

    def with_real_paths(self, text):
        return text.replace("/etc/pki/", f"{self.root}/etc/pki/")

    def converge(self, key=None, **stated):
        """The rounds of the role."""
        for _ in range(5):
            plan = self.plan(**self.mirrors, **stated)
            self.write_files(plan)
            for wanted in plan["signing_keys"]:
                self.write(wanted["path"], key or Path(wanted["url"].removeprefix("file://")).read_text())
            if not plan["signing_keys"] and not plan["commands"]:
                return self.packages()
            for command in plan["key_commands"] + plan["commands"]:
                self.must_run(*command["argv"])
            if any(name.endswith("-devel") for name in self.packages()):
                self.write(f"/lib/modules/{self.value('/proc/sys/kernel/osrelease')}/build/Makefile", "")
        raise AssertionError(plan["commands"])

    def packages(self):
        listing = self.must_run("rpm", "-qa", "--queryformat", "%{NAME} %{VERSION}-%{RELEASE}\n")
        return dict(line.split() for line in listing.splitlines())


def driver(packages):
    family = {name: full for name, full in packages.items() if "nvidia" in name and "container" not in name}
    return {full.split("-")[0].split("_")[0] for full in family.values()}


@pytest.mark.slow
def test_dnf_installs_holds_upgrades_and_goes_back(tmp_path, served):
    host = RpmHost(tmp_path, served, system="rocky 9.6", kernel=RHEL_KERNEL)
    host.fit_switch()
    packages = host.converge(driver_version=OLD)
    assert driver(packages) == {OLD}
    assert {"kmod-nvidia-open-dkms", "libnvidia-ml", "nvidia-fabricmanager", "libnvidia-container1"} <= set(packages)
    assert packages["kernel-devel"] == "5.14.0-570.12.1.el9_6"
    host.must_run("dnf", "--assumeyes", "upgrade")
    assert driver(host.packages()) == {OLD}
    assert driver(host.converge(driver_version=595)) == {NEXT}
    packages = host.converge(driver_version=580, driver_flavour="proprietary")
    assert driver(packages) == {NEW}
    assert [name for name in packages if name.startswith("kmod")] == ["kmod-nvidia-latest-dkms"]


def test_zypper_installs_holds_and_changes_series(tmp_path, served):
    host = RpmHost(tmp_path, served, system="sles 15.6", kernel=SUSE_KERNEL)
    host.fit_switch()
    packages = host.converge(driver_version=OLD)
    assert driver(packages) == {OLD}
    assert {"nvidia-open-driver-G06-signed-cuda-kmp-default", "nvidia-fabricmanager"} <= set(packages)
    assert "kernel-default-devel" not in packages
    host.must_run("zypper", "--non-interactive", "update")
    assert driver(host.packages()) == {OLD}
    steps = [command["name"].split()[0] for command in host.plan(driver_version=595)["commands"]]
    assert steps == ["release", "remove", "install"]
    packages = host.converge(driver_version=595)
    assert driver(packages) == {NEXT}
    assert not [name for name in packages if "G06" in name]
    assert driver(host.converge(driver_version=580)) == {NEW}


@pytest.mark.slow
@pytest.mark.parametrize(("system", "kernel"), [("rocky 9.6", RHEL_KERNEL), ("sles 15.6", SUSE_KERNEL)])
def test_a_download_changes_no_package_and_a_removal_lifts_the_locks(tmp_path, served, system, kernel):
    host = RpmHost(tmp_path, served, system=system, kernel=kernel)
    # zypper cannot index a system that is left with no package at all.
    host.must_run("rpm", "--install", "--nosignature", "--nodeps", str(min(served.glob("base/*/kernel-core-*.rpm"))))
    before = host.converge(driver_version=OLD)
    host.write("/proc/driver/nvidia/version", f"NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {OLD}  x")
    assert host.plan(driver_version=NEW, allow_disruption=True, download=True)["disruptions"]
    assert host.packages() == before
    remove_stack(host, {"nccl": False, "dcgm": False, "allow_disruption": True}, Run())
    assert [name for name in host.packages() if "nvidia" in name] == []
    assert "nvidia" not in host.value("/etc/zypp/locks") + host.value("/etc/dnf/plugins/versionlock.list")


def test_zypper_finds_the_running_kernels_headers_for_the_proprietary_module(tmp_path, served):
    packages = RpmHost(tmp_path, served, system="sles 15.6", kernel=SUSE_KERNEL, gpus=(V100,)).converge()
    assert packages["kernel-default-devel"] == "6.4.0-150600.23.25.1"
    assert packages["nvidia-driver-G06"].startswith(NEW)


@pytest.mark.slow
def test_suse_16_has_its_own_key_and_no_branch_580(tmp_path, served):
    assert driver(RpmHost(tmp_path, served, system="sles 16.0", kernel=SUSE_KERNEL).converge()) == {NEXT}


@pytest.mark.slow
def test_a_locked_kernel_is_no_obstacle_to_a_new_driver(tmp_path, served):
    host = RpmHost(tmp_path, served, system="rocky 9.6", kernel=RHEL_KERNEL)
    running = RHEL_KERNEL.removesuffix(".x86_64")
    host.must_run("rpm", "--install", "--nosignature", *map(str, served.glob(f"base/*/kernel-core-{running}.*")))
    host.write("/etc/dnf/plugins/versionlock.list", f"kernel-core-0:{running}.*\n")
    assert host.converge()["kernel-core"] == running


@pytest.mark.slow
def test_dnf_finds_the_names_of_branch_570_for_a_b200(tmp_path, served):
    host = RpmHost(tmp_path, served, system="rocky 9.6", kernel=RHEL_KERNEL, gpus=(B200,))
    host.write(f"{host.fit(0x15B3, 0x020700, 0x1021)}/vpd", "SW_MNG")
    packages = host.converge(driver_version=570)
    for name in ("nvidia-fabric-manager", "libnvidia-nscq-570", "libnvsdm-570"):
        assert packages[name] == f"{OLD_BRANCH}-1"
    host.must_run("rpm", "--erase", "libnvidia-nscq-570")
    assert host.plan()["commands"] == []


@pytest.mark.slow
@pytest.mark.parametrize(("system", "kernel"), [("rocky 9.6", RHEL_KERNEL), ("sles 15.6", SUSE_KERNEL)])
def test_the_plan_refuses_what_cannot_be_installed(tmp_path, served, system, kernel):
    host = RpmHost(tmp_path, served, system=system, kernel=kernel)
    host.converge(driver_version=OLD)
    host.must_run("rpm", "--install", "--nosignature", *map(str, served.glob("base/*/site-agent-*.rpm")))
    before = host.packages()
    with pytest.raises(GpuReadyError, match=r"cannot install.*site-agent"):
        host.plan(driver_version=NEW)
    assert host.packages() == before


@pytest.mark.parametrize(("system", "kernel"), [("rocky 9.6", RHEL_KERNEL), ("sles 15.6", SUSE_KERNEL)])
def test_a_repository_that_another_key_signed_is_refused(tmp_path, served, system, kernel):
    host = RpmHost(tmp_path, served, system=system, kernel=kernel)
    with scratch_folder("sandbox-key-") as folder, signing_key(folder, folder):
        other_key = (folder / "key.asc").read_text()
    with pytest.raises(GpuReadyError):
        host.converge(key=other_key)
    assert driver(host.packages()) == set()
