"""Taking the stack off a host."""

import tomllib

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import (
    ConflictError,
    ConsentError,
    GpuReadyError,
)
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._host.machine import Outcome
from ansible_collections.gpuready.k8s.plugins.module_utils._host.removal import OPTIONS, remove_stack

from tests.unit.host.fakes import DRIVER, TOOLKIT, FakeHost, params
from tests.unit.host.test_runtime import NEW_CRI, OLD_CRI, ROOT, handler, nvidia, wire

CONFIG = f"version = 2\n{handler()}"
CONSENT = {"allow_disruption": True, "can_drain": True}


def set_up(host):
    host.write("/etc/nccl.conf.4711.2026-01-01@12:00:00~", "NCCL_DEBUG=INFO\n")
    host.set_up(nccl_conf={"NCCL_DEBUG": "WARN"})
    host.write_files(host.plan(nccl_conf={"NCCL_DEBUG": "WARN"}))
    host.add_containerd(CONFIG)
    host.write("/usr/bin/nvidia-container-runtime", "")
    host.answers["containerd --config"] = lambda: Outcome(0, host.read(ROOT))
    wire(host)
    return host


def remove(host, **stated):
    return remove_stack(host, params(OPTIONS, **{"allow_disruption": True, **stated}), Run())


def traces(host):
    return [str(path) for path in host.path("/").glob("[euv]*/**/*gpuready*")]


def assert_is_bare(host):
    assert (set(host.installed), host.held, traces(host)) == ({"dkms"}, set(), [])
    runtime = tomllib.loads(host.read(ROOT))["plugins"][OLD_CRI]["containerd"]
    assert (runtime["default_runtime_name"], list(runtime["runtimes"])) == ("runc", ["runc"])
    assert (host.read(ROOT).startswith(CONFIG), host.read("/etc/nccl.conf")) == (True, "NCCL_DEBUG=INFO\n")


def test_all_goes_and_a_reboot_is_owed_until_there_was_one(host):
    with pytest.raises(ConsentError):
        remove(set_up(host), allow_disruption=False)
    assert remove(host)["reboot_reason"]
    assert_is_bare(host)
    assert host.plan(remove=True, **CONSENT)["summary"][1:] == ["reboot"]
    host.write(*host.find("/run/gpuready/*"), None)
    assert host.plan(remove=True)["summary"] == []


def test_a_removal_that_is_killed_at_any_write_is_finished_by_the_next(tmp_path):
    class Killed(BaseException):
        pass

    for survived in range(100):
        host = set_up(FakeHost(tmp_path / str(survived)))
        writes = iter(range(survived))

        def write(*arguments, host=host, writes=writes):
            if next(writes, None) is None:
                raise Killed
            FakeHost.write(host, *arguments)

        host.write = write
        try:
            remove(host)
        except Killed:
            del host.write
            assert remove(host)["reboot_reason"]
            assert set(host.installed) == {"dkms"}
            assert (traces(host), host.read("/etc/nccl.conf")) == ([], "NCCL_DEBUG=INFO\n")
        else:
            break
    assert 10 < survived < 99


def test_what_someone_else_installed_stays_and_is_named(host):
    host.add_driver()
    host.write_files(host.resolved_plan())
    host.installed |= dict.fromkeys(TOOLKIT, "1.20.0-1")
    assert host.plan(remove=True, **CONSENT)["removal"]["packages"] == sorted(TOOLKIT)
    assert "These packages stay" in host.warnings[0]
    remove(host)
    assert (set(host.installed), traces(host)) == (set(DRIVER), [])


def test_software_that_depends_on_the_driver_is_not_taken_along(host):
    set_up(host)._apt_get = lambda *_: "Purg libnvidia-ml1 [1]\nRemv site-agent [2]\n"
    with pytest.raises(ConflictError, match="also remove site-agent"):
        host.plan(remove=True, **CONSENT)


def test_a_config_that_containerd_refuses_is_put_back_before_any_package_goes(host):
    before = set_up(host).read(ROOT)
    host.answers["containerd --config"] = Outcome(1, errors="no")
    with pytest.raises(GpuReadyError, match="taken back"):
        remove(host)
    assert (host.read(ROOT), set(TOOLKIT) <= set(host.installed)) == (before, True)


def default_is(name, plugin=OLD_CRI, version=2):
    return f'version = {version}\n[plugins."{plugin}".containerd]\ndefault_runtime_name = "{name}"\n'


def test_a_handler_that_finds_the_toolkit_on_the_path_goes_too(host):
    set_up(host).write(ROOT, default_is("nvidia") + handler() + handler("nvidia", program="nvidia-container-runtime"))
    remove(host)
    runtime = tomllib.loads(host.read(ROOT))["plugins"][OLD_CRI]["containerd"]
    assert (runtime["default_runtime_name"], list(runtime["runtimes"])) == ("runc", ["runc"])


def test_runc_becomes_a_default_that_works_where_the_host_had_only_other_handlers(host):
    set_up(host).write(ROOT, default_is("nvidia") + handler("kata") + nvidia())
    remove(host)
    runc = tomllib.loads(host.read(ROOT))["plugins"][OLD_CRI]["containerd"]["runtimes"]["runc"]
    assert runc == {"runtime_type": "io.containerd.runc.v2", "options": {"SystemdCgroup": True}}


K3S = "/var/lib/rancher/k3s/agent/etc/containerd/config.toml"
CRIO = """[crio.runtime]
default_runtime = "nvidia"
[crio.runtime.runtimes.nvidia]
runtime_path = "/usr/bin/nvidia-container-runtime"
"""


@pytest.mark.parametrize(
    ("unit", "path", "text"),
    [
        ("containerd", ROOT, default_is("gpu") + handler("gpu", program="/usr/bin/nvidia-container-runtime.cdi")),
        ("containerd", ROOT, f"version = 2\n{handler(program='/usr/bin/nvidia-container-runtime')}"),
        ("k3s-agent", K3S, default_is("nvidia", NEW_CRI, 3) + nvidia(NEW_CRI)),
        ("crio", "/etc/crio/crio.conf.d/99-nvidia.toml", CRIO),
        ("docker", "/etc/docker/daemon.json", '{"default-runtime": "nvidia"}'),
    ],
    ids=["another name", "runc", "k3s", "cri-o", "docker"],
)
def test_the_toolkit_stays_under_a_default_handler_of_the_users(host, unit, path, text):
    host.set_up().add_unit(unit)
    host.write(path, text)
    with pytest.raises(ConflictError, match=f"{path}.*no container would start"):
        host.plan(remove=True, **CONSENT)


@pytest.mark.parametrize("unit", ["k3s-agent", "crio"])
def test_a_default_from_our_own_drop_in_goes_with_it(host, unit):
    host.set_up().add_unit(unit)
    if unit == "crio":
        host.write("/etc/crio/crio.conf.d/99-gpuready.conf", CRIO)
    else:
        host.write(K3S, default_is("nvidia", NEW_CRI, 3) + nvidia(NEW_CRI))
        host.write("/etc/rancher/k3s/config.yaml.d/99-gpuready.yaml", "default-runtime: nvidia\n")
    # A run that died after the drop-in, while the generated config is still the old one.
    host.answers["apt-mark unhold"] = Outcome(1, errors="no")
    with pytest.raises(GpuReadyError, match="unhold"):
        remove(host)
    del host.answers["apt-mark unhold"]
    remove(host)
    assert (set(host.installed), traces(host)) == ({"dkms"}, [])


def depending(host, name):
    purge = host._apt_get
    host.installed[name] = "1"
    host._apt_get = lambda *words: f"Remv {name} [1]\n" if "--simulate" in words else purge(*words)
    return host


def test_the_plan_lists_what_goes_along_and_refuses_it_on_hold(host):
    depending(set_up(host), "cuda-runtime-12-8")
    assert "cuda-runtime-12-8" in host.plan(remove=True, **CONSENT)["removal"]["packages"]
    host.held.add("cuda-runtime-12-8")
    with pytest.raises(ConflictError, match="cuda-runtime-12-8, which someone has put on hold"):
        host.plan(remove=True, **CONSENT)


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_another_makers_package_stays_whatever_its_name_and_the_state_of_dpkg(host, is_interrupted):
    depending(set_up(host), "python3-pycuda")
    if is_interrupted:
        host.write("/var/lib/dpkg/updates/0001", "")
        host.answers["dpkg --force-confold"] = Outcome(0)
    with pytest.raises(ConflictError, match="also remove python3-pycuda"):
        remove(host)
    assert set(DRIVER) <= host.held
