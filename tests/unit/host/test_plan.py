import json
import os
import stat

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import ConsentError, GpuReadyError, InputError
from ansible_collections.gpuready.k8s.plugins.module_utils._host.machine import NOT_FOUND, Outcome

from tests.unit.host.fakes import B200, DRIVER, FABRIC, H100, K80, KERNEL, NEW, NEXT, OLD, V100, FakeHost

CONSENT = {"allow_disruption": True, "can_drain": True}
MARKER = "/etc/gpuready/driver.json"


def words(plan):
    return [word for command in plan["commands"] for word in command["argv"]]


def content(plan, path):
    return next(file["content"] for file in plan["files"] + plan["repository_files"] if file["path"] == path)


def test_a_new_host_gets_signed_repositories_and_then_the_newest_of_the_default_branch(host):
    first = host.plan()
    assert first["commands"] == []
    source = content(first, "/etc/apt/sources.list.d/gpuready-cuda.sources")
    assert "/repos/debian12/x86_64/\nSuites: /\nSigned-By: /usr/share/keyrings/gpuready-cuda.gpg" in source
    plan = host.resolved_plan()
    assert {f"nvidia-kernel-open-dkms={NEW}-1", "dkms", "nvidia-container-toolkit=1.20.0-1"} <= set(words(plan))
    assert "blacklist nouveau" in content(plan, "/etc/modprobe.d/gpuready-nouveau.conf")
    assert plan["disruptions"] == []


def test_a_finished_host_has_nothing_to_do_and_asks_no_repository(host):
    host.set_up(OLD).commands.clear()
    for version in (None, "580", 580, OLD):
        assert host.plan(driver_version=version)["summary"] == []
    assert not [line for line in host.commands if line.startswith("apt-")]


@pytest.mark.parametrize("driver", [None, "vfio-pci"])
def test_a_host_with_no_gpu_of_its_own_is_skipped_whatever_it_runs(tmp_path, driver):
    host = FakeHost(tmp_path, system="gentoo 2", gpus=())
    if driver:
        host.fit(0x10DE, 0x030200, H100, driver)
    assert host.plan()["skipped_because"]


@pytest.mark.parametrize("system", ["fedora 42", "ubuntu 20.04", "ubuntu 24.10", "debian 11", "rocky 7.9"])
def test_an_unsupported_system_is_refused(tmp_path, system):
    with pytest.raises(GpuReadyError, match=f"runs {system} on x86_64, which is not supported.*debian 12, 13"):
        FakeHost(tmp_path, system=system).plan()


def test_headers_of_only_a_newer_kernel_are_refused_before_any_repository(host):
    host.offered["linux-headers-6.1.0-41-amd64"] = host.offered.pop(f"linux-headers-{KERNEL}")
    with pytest.raises(GpuReadyError, match=r"headers of the running kernel 6\.1\.0-40.*Update the kernel"):
        host.plan()
    host.commands.clear()
    host.plan(check_mode=True)
    assert "headers of the running kernel" in host.warnings[0]
    assert not [line for line in host.commands if line.startswith("apt-get")]


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("/sys/firmware/efi/efivars/SecureBoot-8be4df61", "\x06\x00\x00\x00\x01", "Secure Boot is on"),
        ("/sys/module/module/parameters/sig_enforce", "Y\n", "enforces module signatures"),
    ],
)
def test_an_unsigned_module_is_refused_until_its_key_is_enrolled(host, path, value, cause):
    host.write(path, value)
    host.write("/var/lib/dkms/mok.pub", "")
    host.load("nouveau", users=1)
    with pytest.raises(GpuReadyError, match=f"{cause}.*mokutil --import /var/lib/dkms/mok.pub"):
        host.plan()
    host.answers["mokutil"] = Outcome(1, "/var/lib/dkms/mok.pub is already enrolled")
    with pytest.raises(ConsentError, match="nouveau is in use"):
        host.plan()


def test_ubuntus_signed_modules_need_neither_key_nor_headers(tmp_path):
    host = FakeHost(tmp_path, system="ubuntu 24.04", kernel="6.8.0-85-generic")
    host.write("/sys/firmware/efi/efivars/SecureBoot-8be4df61", "\x06\x00\x00\x00\x01")
    with pytest.raises(GpuReadyError, match="driver_source distribution come signed"):
        host.plan()
    module = "linux-modules-nvidia-580-server-open-6.8.0-85-generic"
    user_space = ("nvidia-headless-no-dkms-580-server-open", "nvidia-utils-580-server")
    host.depends[module] = f"nvidia-kernel-common-580-server (>= {OLD})"
    host.archive |= {module: ["6.8.0-85.85"], **{name: [f"{OLD}-0ubuntu0.24.04.2"] for name in user_space}}
    plan = host.resolved_plan(driver_source="distribution")
    assert f"{module}=6.8.0-85.85" in words(plan)
    assert "dkms" not in words(plan)
    assert not host.exists("/etc/apt/sources.list.d/gpuready-cuda.sources")


def test_ubuntus_names_lose_their_branch_from_590(tmp_path):
    host = FakeHost(tmp_path, system="ubuntu 24.04")
    named = ("nvidia-dkms-580-open", "libnvidia-compute-580", "nvidia-utils-580", "nvidia-compute-utils-580")
    host.offered |= {name: [f"{OLD}-1"] for name in named}
    host.offered |= {name: [f"{NEXT}-1"] for name in ("nvidia-dkms-open", "libnvidia-compute")}
    host.write_files(host.resolved_plan(driver_version=580))
    host.add_driver(OLD, packages=named)
    changed = words(host.plan(driver_version=595, **CONSENT))
    assert {f"nvidia-dkms-open={NEXT}-1", *(f"{name}-" for name in named)} <= set(changed)


@pytest.mark.parametrize(
    ("gpus", "module"),
    [
        ((0x2C3A,), "nvidia-kernel-open-dkms"),
        ((0x4A01,), "nvidia-kernel-open-dkms"),
        ((V100, H100), "nvidia-kernel-dkms"),
    ],
)
def test_the_flavour_follows_the_generation_and_an_unknown_gpu_gets_open(tmp_path, gpus, module):
    assert f"{module}={NEW}-1" in words(FakeHost(tmp_path, gpus=gpus).resolved_plan())


@pytest.mark.parametrize(
    ("gpus", "stated", "message"),
    [
        ((V100,), {"driver_version": 595}, "no longer supports the Volta GPU 10de:1db4.*to 580"),
        ((K80,), {}, "no longer supports the Kepler"),
        ((B200,), {"driver_version": 535}, "does not know the Blackwell.*570 or later"),
        ((B200,), {"driver_flavour": "proprietary"}, "does not run with the proprietary"),
        ((V100, B200), {}, "a host loads only one"),
        ((H100,), {"driver_version": 620, "driver_flavour": "proprietary"}, "no proprietary kernel module"),
    ],
)
def test_a_driver_that_does_not_suit_a_gpu_is_refused(tmp_path, gpus, stated, message):
    with pytest.raises(GpuReadyError, match=message):
        FakeHost(tmp_path, gpus=gpus).plan(**stated)


def test_a_version_may_keep_the_quotes_that_a_survey_needs(host):
    assert host.resolved_plan(driver_version=f'"{OLD}"')["driver"]["version"] == OLD


def test_the_fabric_manager_comes_only_with_switches_and_limits_the_version(host):
    assert not [word for word in words(host.resolved_plan()) if "fabric" in word]
    host.fit_switch()
    host.offered["nvidia-fabricmanager"].remove(f"{NEW}-1")
    assert {f"{name}={OLD}-1" for name in (*FABRIC, "nvidia-driver-cuda")} <= set(words(host.plan()))
    with pytest.raises(GpuReadyError, match=f"offers nvidia-fabricmanager at version {NEW}. Offered: {NEXT}, {OLD}"):
        host.plan(driver_version=NEW)


def test_nvlink5_brings_the_subnet_manager(tmp_path):
    host = FakeHost(tmp_path, gpus=(B200,))
    host.write(f"{host.fit(0x15B3, 0x020700, 0x1021)}/vpd", "SW_MNG")
    host.offered |= {"nvlsm": ["2025.06.5-1"], "infiniband-diags": ["56.1-1"], "libnvsdm": [f"{NEW}-1"]}
    plan = host.resolved_plan()
    assert {"nvlsm", f"libnvsdm={NEW}-1", f"nvidia-fabricmanager={NEW}-1"} <= set(words(plan))
    assert "ib_umad" in plan["activation"]["modules"]


def test_consent_by_name_covers_only_a_host_of_that_pool(host):
    host.set_up(OLD).add_containerd()
    upgrade = {"driver_version": 580, "upgrade": True, "can_drain": True, "allow_disruption": "train"}
    for pool, value in ((None, "true"), ("infer", "train,infer")):
        with pytest.raises(ConsentError, match=f"-e gpu_allow_disruption={value} "):
            host.plan(**upgrade, pool=pool)
    assert host.plan(**upgrade, pool="train")["consented"]


def test_consent_is_deferred_only_to_a_caller_that_can_drain(host):
    host.set_up(OLD).add_containerd()
    upgrade = {"driver_version": 580, "upgrade": True, "defer_consent": True}
    with pytest.raises(ConsentError, match="gpu_allow_disruption=true"):
        host.plan(**upgrade)
    assert "has to make way" in host.plan(**upgrade, can_drain=True)["unconsented"][0]
    assert host.plan(**upgrade, **CONSENT)["unconsented"] == []


def test_an_upgrade_moves_the_whole_family_and_needs_consent_and_a_drain(host):
    host.fit_switch()
    host.set_up(OLD).add_containerd()
    upgrade = {"driver_version": 580, "upgrade": True}
    with pytest.raises(ConsentError, match=f"{OLD} .open. has to make way for {NEW}.*gpu_allow_disruption"):
        host.plan(**upgrade)
    with pytest.raises(ConsentError, match="gpu_member_of"):
        host.plan(**upgrade, allow_disruption=True)
    plan = host.plan(**upgrade, **CONSENT)
    assert [command["name"].split()[0] for command in plan["commands"]] == ["stop", "release", "install"]
    assert {f"{name}={NEW}-1" for name in (*DRIVER, *FABRIC)} <= set(words(plan))
    assert json.loads(content(plan, MARKER))["previous"] == OLD


def test_an_interrupted_upgrade_goes_on_to_its_version_once_a_package_has_changed(host):
    host.write_files(host.set_up(OLD).plan(driver_version=NEW, **CONSENT))
    plan = host.plan(driver_version=580)
    assert (plan["driver"], plan["disruptions"]) == ({"owner": "gpuready", "version": OLD, "previous": None}, [])
    host.installed["libnvidia-ml1"] = f"{NEW}-1"
    assert host.plan(**CONSENT)["driver"] == {"owner": "gpuready", "version": NEW, "previous": OLD}


@pytest.mark.parametrize(("is_reloaded", "kept"), [(False, OLD), (True, NEW)])
def test_an_upgrade_that_is_given_up_keeps_the_loaded_driver(host, is_reloaded, kept):
    host.write_files(host.set_up(OLD).plan(driver_version=NEW, **CONSENT))
    host.add_driver(NEW, loaded=is_reloaded)
    plan = host.plan(driver_version=NEXT, upgrade=True, give_up=True, **CONSENT)
    assert (plan["driver"]["version"], f"libnvidia-ml1={OLD}-1" in words(plan)) == (kept, not is_reloaded)


def test_a_module_whose_driver_was_removed_is_no_driver_of_someone_elses(host):
    host.module = OLD
    host.load("nvidia")
    host.module, host.answers["nvidia-smi"] = None, Outcome(NOT_FOUND)
    plan = host.resolved_plan(**CONSENT)
    assert (plan["driver"]["owner"], plan["driver"]["version"], bool(plan["disruptions"])) == ("gpuready", NEW, True)
    assert "its files are gone" in host.warnings[0]
    host.write("/run/nvidia/driver/usr/bin/nvidia-smi", "")
    assert host.plan()["driver"]["owner"] == "operator"


def test_the_whole_family_is_held_and_a_library_that_drifted_goes_back(host):
    host.set_up(OLD).held.clear()
    assert words(host.plan()) == ["apt-mark", "hold", *sorted(DRIVER)]
    host.installed["libnvidia-ml1"] = f"{NEW}-1"
    with pytest.raises(ConsentError, match="libnvidia-ml1 would be replaced under the loaded driver"):
        host.plan()
    assert f"libnvidia-ml1={OLD}-1" in words(host.plan(**CONSENT))


def test_a_change_of_flavour_removes_the_other_module(host):
    changed = words(host.set_up(OLD).plan(driver_flavour="proprietary", **CONSENT))
    assert changed[-2:] == [f"nvidia-kernel-dkms={OLD}-1", "nvidia-kernel-open-dkms-"]


def test_someone_elses_driver_is_left_alone_and_reported(host):
    host.add_driver(OLD)
    host.add_driver(NEW, loaded=False)
    plan = host.resolved_plan(driver_version=595)
    assert [command["name"].split(",")[0] for command in plan["commands"]] == ["install nvidia-container-toolkit"]
    assert [file["path"] for file in plan["files"]] == ["/etc/udev/rules.d/71-gpuready-dev-char.rules"]
    assert plan["activation"]["version"] is None
    assert "left alone, so driver_version has no effect" in host.warnings[0]
    assert "A reboot is needed" in host.warnings[1]
    with pytest.raises(GpuReadyError, match="not this role's to upgrade"):
        host.plan(driver_version=595, upgrade=True)


def test_someone_elses_driver_gets_only_a_missing_fabric_manager(host):
    host.fit_switch()
    host.add_driver(OLD)
    assert f"nvidia-fabricmanager={OLD}-1" in words(host.resolved_plan())
    assert "Pin-Priority: 90" in host.value("/etc/apt/preferences.d/gpuready-cuda")


def test_only_a_driver_from_packages_can_be_adopted(host):
    host.add_driver(OLD)
    plan = host.resolved_plan(driver_adopt=True)
    assert (plan["driver"]["version"], plan["disruptions"]) == (OLD, [])
    host.write("/usr/bin/nvidia-uninstall", "")
    with pytest.raises(GpuReadyError, match="did not come from packages"):
        host.plan(driver_adopt=True)


def test_for_the_operator_the_host_is_only_prepared(host):
    host.add_containerd()
    assert host.plan(driver_source="operator")["summary"] == ["write /etc/modprobe.d/gpuready-nouveau.conf"]


@pytest.mark.parametrize(
    "stated", [{"driver_flavour": "proprietary"}, {"driver_source": "distribution"}, {"driver_packages": ["a"]}]
)
def test_a_setting_that_someone_elses_driver_ignores_is_named(host, stated):
    host.add_driver(OLD)
    host.plan(driver_flavour="open", driver_version=580)
    assert "no effect" not in host.warnings[0]
    host.plan(**stated)
    assert f"so {next(iter(stated))} has no effect" in host.warnings[0]


@pytest.mark.parametrize("stated", [{"driver_version": 580}, {"toolkit_version": "1.20.0"}, {"default_runtime": False}])
def test_a_setting_that_the_operator_ignores_is_named(host, stated):
    host.plan(driver_source="operator", **stated)
    assert f"so {next(iter(stated))} has no effect" in host.warnings[0]


def add_gpu_job(host, cgroup):
    host.write("/proc/41/cgroup", f"0::{cgroup}\n")
    host.write("/proc/41/comm", "train\n")
    host.path("/proc/41/fd").mkdir()
    host.path("/proc/41/fd/7").symlink_to("/dev/nvidia0")
    # Any character device will do, and making one would take root.
    host.path("/dev/char").mkdir(parents=True)
    host.path("/dev/nvidia0").symlink_to(os.devnull)
    assert stat.S_ISCHR(host.path("/dev/nvidia0").stat().st_mode)


def test_a_reload_of_systemd_under_a_job_needs_the_device_links(host):
    host.set_up().offered["datacenter-gpu-manager-4-cuda13"] = ["1:4.6.0-1"]
    add_gpu_job(host, "/kubepods.slice/kubepods-pod1.slice/cri-containerd-0a1b.scope")
    assert host.plan()["disruptions"] == []
    with pytest.raises(ConsentError, match="a reload of systemd would take the GPUs from train, as /dev/char lacks"):
        host.plan(dcgm=True)
    host.path("/dev/char/1:3").symlink_to("../nvidia0")
    assert host.plan(dcgm=True)["disruptions"] == []
    host.installed["nvidia-container-toolkit"] = "1.17.8-1"
    with pytest.raises(ConsentError, match=r"toolkit 1\.17\.8"):
        host.plan(dcgm=True)


def test_a_job_under_cgroupfs_does_not_mind_a_reload(host):
    host.set_up().offered["datacenter-gpu-manager-4-cuda13"] = ["1:4.6.0-1"]
    add_gpu_job(host, "/kubepods/pod1/0a1b")
    assert host.plan(dcgm=True)["disruptions"] == []


@pytest.mark.parametrize(("gpu", "nccl", "cuda"), [(H100, "2.27.7-1+cuda13.0", 13), (V100, "2.27.7-1+cuda12.9", 12)])
def test_nccl_and_dcgm_suit_the_driver_and_the_gpus(tmp_path, gpu, nccl, cuda):
    host = FakeHost(tmp_path, gpus=(gpu,))
    dcgm = f"datacenter-gpu-manager-4-cuda{cuda}"
    host.offered |= {dcgm: ["1:4.6.0-1"], "libnccl2": ["2.27.7-1+cuda12.9", "2.27.7-1+cuda13.0", "2.30.1-1+cuda14.0"]}
    plan = host.resolved_plan(nccl=True, dcgm=True)
    assert {f"libnccl2={nccl}", dcgm} <= set(words(plan))
    assert "nvidia-dcgm" in plan["services"]


def test_gpudirect_needs_ofed_first(host):
    host.fit(0x15B3, 0x020700, 0x1021)
    with pytest.raises(GpuReadyError, match="DOCA-OFED"):
        host.plan(gpudirect_rdma=True)
    host.write("/usr/src/ofa_kernel/default", "")
    plan = host.plan(gpudirect_rdma=True)
    assert "nvidia_peermem" in content(plan, "/etc/modules-load.d/gpuready.conf")
    assert "memlock unlimited" in content(plan, "/etc/security/limits.d/99-gpuready-memlock.conf")


def test_nccl_interfaces(host):
    def plan(rule):
        return host.plan(driver_source="operator", nccl_conf={"NCCL_SOCKET_IFNAME": rule, "NCCL_IB_DISABLE": False})

    for name in ("lo", "docker0", "eth1", "eth10"):
        host.write(f"/sys/class/net/{name}/mtu", "1500")
    assert "/etc/nccl.conf" not in str(host.plan())
    for rule in ("^docker0", "^=l"):
        with pytest.raises(InputError, match="may choose loopback"):
            plan(rule)
    assert "NCCL_IB_DISABLE=0\nNCCL_SOCKET_IFNAME=^docker,lo\n" in content(plan("^docker,lo"), "/etc/nccl.conf")
    with pytest.raises(GpuReadyError, match="selects none"):
        plan("=eth")
    plan("eth1")
    assert "also selects eth10" in host.warnings[0]


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"driver_version": "latest"}, "Give a branch"),
        ({"driver_version": 570.10}, "Put the value in quotes"),
        ({"upgrade": True}, "an upgrade needs it"),
        ({"driver_packages": ["--purge"]}, "Give package names"),
        ({"driver_packages": ["containerd-"]}, "Give package names"),
        ({"cuda_repository": "https://mirror/{release}"}, "may hold"),
        ({"cuda_repository": "https://mirror\nTrusted: yes"}, "may hold"),
        ({"cuda_repository": "https://me:s3cret@mirror"}, "^(?!.*s3cret).*holds a login"),
        ({"nccl_conf": {"NCCL_DEBUG": "a\nb"}}, "one line"),
    ],
)
def test_bad_input_is_refused_before_the_host_is_asked(host, stated, message):
    with pytest.raises(InputError, match=message):
        host.plan(**stated)
    assert host.commands == []


def test_adopting_packages_of_other_names_needs_consent_before_any_repository(tmp_path):
    host = FakeHost(tmp_path, system="ubuntu 24.04")
    host.add_driver(OLD, packages=("nvidia-dkms-580-server-open", "libnvidia-compute-580-server"))
    named = ("nvidia-dkms-580-open", "libnvidia-compute-580", "nvidia-utils-580", "nvidia-compute-utils-580")
    host.offered |= {name: [f"{OLD}-1"] for name in named}
    for _ in ("without the repository", "with it"):
        with pytest.raises(ConsentError, match=r"nvidia-dkms-580-open.* under the loaded driver"):
            host.plan(driver_adopt=True)
        host.write_files({**host.plan(driver_adopt=True, **CONSENT), "files": []})


def test_the_way_back_is_to_the_driver_that_ran_and_not_to_one_that_failed(host):
    host.write_files(host.set_up(OLD).plan(driver_version=NEW, **CONSENT))
    assert host.plan(driver_version=NEXT, **CONSENT)["driver"]["previous"] == OLD


def test_a_kubelet_of_any_distribution_makes_the_host_a_node(host):
    host.set_up(OLD).write("/var/lib/kubelet/device-plugins/kubelet.sock", "")
    with pytest.raises(ConsentError, match="gpu_member_of"):
        host.plan(driver_version=NEW, allow_disruption=True)


def test_an_interrupted_dpkg_is_finished_before_apt_runs(host):
    host.set_up(OLD).write("/var/lib/dpkg/updates/tmp.i", "")
    assert "--configure" not in words(host.plan(driver_version=NEW, **CONSENT))
    host.write("/var/lib/dpkg/updates/0003", "")
    assert host.plan()["commands"] == []
    first = host.plan(driver_version=NEW, **CONSENT)["commands"][0]
    assert (first["argv"][0], first["argv"][-2:], first["good_statuses"]) == ("dpkg", ["--configure", "-a"], [0, 1, 2])
