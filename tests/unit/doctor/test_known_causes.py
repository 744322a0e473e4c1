"""The table of known causes: each row is found by its line, in a log as programs write it, and by nothing healthy."""

import re
import shlex
from pathlib import Path

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.known.lookup import (
    advice_of,
    known_cause,
    telling_line,
)
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.known.model import (
    Platform,
    Rank,
    Setting,
    Where,
    platform_of,
)
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.known.table import BY_NAME, TABLE
from ansible_collections.gpuready.k8s.plugins.module_utils._kube.components import Component
from ansible_collections.gpuready.k8s.plugins.module_utils._kube.redact import quotable

from tests.unit.doctor.healthy_logs import HEALTHY

ROOT = Path(__file__).parents[3]
LINES = [
    line.split(" ", 2)
    for line in Path(__file__).with_name("known_lines.txt").read_text().splitlines()
    if line and not line.startswith("#")
]
FIXES = [fix for row in TABLE for fix in (row.fix, *(advice.fix for advice in row.on.values()))]


def setting(place, **more):
    return Setting(Where[place.upper()] | (Where.HOST if place == "host" else Where.START), **more)


def name_in(text, where):
    found = known_cause(text, where)
    return found and found.row.name


def test_every_row_has_a_line_and_a_name_of_its_own():
    assert sorted({name for name, _, _ in LINES}) == sorted(row.name for row in TABLE)


@pytest.mark.parametrize(("name", "place", "line"), LINES, ids=[each[0] for each in LINES])
def test_a_row_is_found_amid_a_healthy_log_and_again_by_its_quote(name, place, line):
    where = setting(place, has_failed=True)
    row = BY_NAME[name]
    after = "" if row.over_by or row.last_lines or row.rank >= Rank.WAITING else HEALTHY[place]
    found = known_cause(f"{HEALTHY[place]}{line}\r\n{after}", where)
    assert (found.row.name, found.line in line) == (name, True)
    assert name_in(quotable(found.line), where) == name


def test_no_sign_is_hidden_by_an_earlier_rows():
    for row in TABLE:
        for sign in row.signs:
            assert row.name in {name_in(sign, Setting(place, has_failed=True)) for place in row.where}, sign


@pytest.mark.parametrize("place", HEALTHY)
def test_a_healthy_log_has_no_cause(place):
    assert known_cause(HEALTHY[place], setting(place)) is None


def test_a_ready_container_is_not_judged_by_what_it_got_over():
    log = "Could not register device plugin: context deadline exceeded\nRegistered device plugin with Kubelet\n"
    assert known_cause(log, Setting.of_stack(Component.DEVICE_PLUGIN, is_ready=True)) is None
    assert name_in("XidCriticalError: Xid=79", Setting.of_stack(Component.DEVICE_PLUGIN, is_ready=True)) == "gpu_lost"


@pytest.mark.parametrize(
    "line",
    [
        "OSError: [Errno 28] No space left on device",
        "failed to create fsnotify watcher: too many open files",
        "curl: (6) Could not resolve host: data.example",
        "botocore.exceptions.ClientError: An error occurred (VcpuLimitExceeded)",
        "exec /app/train: exec format error",
        "main.c:4:1: error: implicit declaration of function 'f'",
        "RuntimeError: CUDA error: device-side assert triggered",
        'pods is forbidden: User "system:serviceaccount:team:default" cannot list resource "pods"',
    ],
)
def test_a_users_own_crash_has_no_cause(line):
    assert known_cause(line, Setting.of_workload()) is None


@pytest.mark.parametrize(
    ("root", "consequence"),
    [
        ("repository_name_unresolved", "no_headers"),
        ("unsigned_module", "module_refused"),
        ("kernel_too_new", "build_failed"),
        ("compiler_too_old", "kernel_too_new"),
        ("driver_toolkit_unfit", "no_entitlement"),
        ("open_modules_required", "adapter_fails"),
        ("mig_without_instances", "driver_sees_no_gpu"),
        ("compat_library_older", "container_sees_no_gpu"),
        ("device_links_fail", "validator_misses_driver"),
    ],
)
def test_the_root_cause_wins_wherever_it_stands(root, consequence):
    lines = {name: (place, line) for name, place, line in LINES}
    (place, first), (_, second) = lines[root], lines[consequence]
    assert {name_in(log, setting(place)) for log in (f"{first}\n{second}", f"{second}\n{first}")} == {root}


def test_an_init_container_speaks_for_the_program_that_it_runs():
    line = "failed to validate the driver, retrying after 5 seconds"
    assert known_cause(line, Setting.of_stack(Component.TOOLKIT, "driver-validation")).row.rank is Rank.WAITING
    assert known_cause(line, Setting.of_stack(Component.TOOLKIT, "nvidia-container-toolkit-ctr")) is None


@pytest.mark.parametrize(
    ("name", "node", "says"),
    [
        ("version_mismatch", ({}, "v1.32.4"), "reboot it"),
        ("version_mismatch", ({"kubernetes.azure.com/agentpool": "gpu"}, "v1.32.4"), "--node-image-only"),
        ("no_library", ({}, "v1.29.3-eks-ae9a62a", "Amazon Linux 2023"), "AL2023_x86_64_NVIDIA"),
        ("no_library", ({}, "v1.30.4-eks-16b398d", "Bottlerocket OS 1.27.1"), "NVIDIA variant of Bottlerocket"),
        ("containerd_socket_elsewhere", ({}, "v1.33.3+rke2r1"), "/var/lib/rancher/rke2/"),
        ("containerd_socket_elsewhere", ({}, "v1.33.4+k3s1"), "/var/lib/rancher/k3s/"),
        ("containerd_socket_elsewhere", ({"microk8s.io/cluster": "true"}, "v1.29.4"), "/var/snap/microk8s/"),
        ("validator_misses_driver", ({}, "v1.33.2", "Talos (v1.10.5)"), "/usr/local"),
        ("container_without_driver", ({}, "v1.33.2-gke.1111000"), "LD_LIBRARY_PATH"),
    ],
)
def test_the_fix_suits_the_platform(name, node, says):
    assert says in advice_of(BY_NAME[name], platform_of(*node)).fix.note


def test_a_fix_names_the_pod():
    fix = advice_of(BY_NAME["gpu_out_of_memory"], Platform.NONE).fix_for("team", "trainer-0")
    assert fix.line(["a"]).startswith("kubectl -n team describe pod trainer-0  # ")


def test_no_command_stops_a_job():
    for fix in FIXES:
        words = set(shlex.split(fix.line(["a"]), comments=True))
        assert not words & {"reboot", "drain", "delete", "--gpu-reset", "rmmod", "rollout", "containerd.service"}, fix
        assert not {"restart", "containerd"} <= words


def test_a_fix_names_only_variables_and_fields_that_exist():
    reference = "".join((ROOT / f"docs/reference/{page}.md").read_text() for page in ("variables", "pool-fields"))
    named = {name for fix in FIXES for name in re.findall(r"nvidia_gpu_stack_\w+|\b(?:eks|gke|aks)\.\w+", fix.note)}
    assert len(named) > 10
    assert {name for name in named if f"`{name}`" not in reference} == set()


@pytest.mark.parametrize(
    ("log", "tells"),
    [
        (
            "starting\npanic: runtime error: index out of range\n\ngoroutine 1 [running]:\nmain.start()\n"
            "\t/build/main.go:12 +0x1d\n",
            "panic: runtime error",
        ),
        (
            f"{HEALTHY['driver']}ERROR: the widget is missing\nERROR: Installation has failed.  Please see the file\n"
            "Stopping NVIDIA persistence daemon...\nUnmounting NVIDIA driver rootfs...\n",
            "widget",
        ),
        (
            f'{HEALTHY["toolkit"]}level=error msg="error running nvidia-toolkit: no widget"\n'
            'level=info msg="Shutting Down"\n',
            "widget",
        ),
        (
            "(EngineCore pid=7) ERROR 08-29 [core.py:700] EngineCore failed to start.\n"
            "(EngineCore pid=7) ERROR 08-29 [core.py:700] Traceback (most recent call last):\n"
            "(EngineCore pid=7) ERROR 08-29 [core.py:700]     raise OSError(\n"
            "(EngineCore pid=7) ERROR 08-29 [core.py:700] OSError: You are trying to access a gated repo.\n"
            "(APIServer pid=1) RuntimeError: Engine core initialization failed. See root cause above.\n",
            "gated repo",
        ),
        (
            "b: Test NCCL failure all_reduce.cu:44 'remote process exited or there was a network error / '\n"
            " .. b pid 34: Test failure common.cu:484\n .. b pid 34: Test failure common.cu:1100\n",
            "remote process exited",
        ),
        ("a NCCL WARN socket closed\na: Test NCCL failure x.cu:1 'internal error'\n", "socket closed"),
        ("E0101 lost a watch, going on\n" + "fine\n" * 100 + "\x1b[31mE0101 no widget\x1b[0m\nbye\n", "no widget"),
        ("one\ntwo\n\n", "two"),
        ("", ""),
    ],
)
def test_the_line_that_tells(log, tells):
    line = telling_line(log)
    assert (tells in line, "\n" in line, bool(line)) == (True, False, bool(log))


def test_the_cause_at_the_end_of_a_long_line_is_quoted_and_no_secret_before_it():
    wrapped = "failed to do one more thing: " * 200
    for lead in (wrapped, f"password: hunter2222 {wrapped}", f"{wrapped}token: 8f3kQ92mZp1 "):
        quote = quotable(telling_line(f"İİİ\n{lead}nvml: GPU is lost, which is unexpected"))
        assert ("GPU is lost" in quote, "hunter2222" in quote, "8f3kQ92mZp1" in quote) == (True, False, False)


def test_a_sign_is_found_across_the_installers_line_breaks():
    log = "ERROR: An NVIDIA kernel module 'nvidia-uvm' appears to already be loaded in\n       your kernel.\n"
    assert name_in(log, setting("driver")) == "driver_on_host"
