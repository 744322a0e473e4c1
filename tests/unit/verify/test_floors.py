"""NCCL's default floors, its fall back to TCP, and the cap on cordons."""

from types import SimpleNamespace

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.allowance import Allowance
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.diagnosis import diagnose
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.saved import snapshot_of
from ansible_collections.gpuready.k8s.plugins.module_utils._verify import cordons, figures, logs
from ansible_collections.gpuready.k8s.plugins.module_utils._verify.results import Result
from ansible_collections.gpuready.k8s.plugins.module_utils._verify.runner import Ending

from tests.sandbox.kube.behaviours.workloads import nccl_log
from tests.unit.doctor.objects import node


@pytest.mark.parametrize(
    ("model", "healthy"),
    [("NVIDIA A100-SXM4-80GB", 228), ("NVIDIA H100 80GB HBM3", 367), ("NVIDIA H200", 367), ("NVIDIA B200", 682)],
)
def test_a_healthy_board_passes_without_nvls_and_one_at_half_speed_does_not(model, healthy):
    assert healthy / 2 < figures.nccl_floor(model, 8, 4096) < 0.85 * healthy


@pytest.mark.parametrize(
    "case",
    [("H100 PCIe", 8, 4096), ("H100", 4, 4096), ("H100", 8, 512), ("L40S", 8, 4096), ("H100", 8, 4096, "none")],
)
def test_no_floor_where_no_figure_is_known(case):
    assert figures.nccl_floor(*case) == 0


@pytest.mark.parametrize(
    ("line", "fabric", "state"),
    [
        ("Using network Socket", "efa", "failed"),
        ("NET/OFI Selected Provider is tcp (found 1 nics)", "efa", "failed"),
        ("Using network Socket", "none", "passed"),
        ("NET/Socket : Using [0]eth0:10.0.0.1<0>\npod:1:1 [0] NCCL INFO Using network IB", "roce", "passed"),
    ],
)
def test_tcp_fails_only_on_a_fabric(line, fabric, state):
    log = f"pod:1:1 [0] NCCL INFO {line}\n{nccl_log(['a', 'b'], 2**23, 2**32, 300)}"
    assert logs.read_nccl(Ending(0, log), 2, fabric).state == state


def cordon(monkeypatch, size, failed, cap=None, earlier=0):
    nodes = [node(f"n{index:02}", gpus=4) for index in range(size)]
    for each in nodes[size - earlier :]:
        each["spec"]["unschedulable"] = True
        each["metadata"]["annotations"] = {"gpuready/cordoned-for": "failed-gpu-check"}
    written = []
    monkeypatch.setattr(cordons, "cordon", lambda _, live, *__: written.append(live))
    results = {f"n{index:02}": {"cuda": Result("failed", "")} for index in range(failed)}
    cordoned, notes = cordons.cordon_failed(SimpleNamespace(get=str), diagnose(snapshot_of(nodes)), results, cap, Run())
    assert len(written) == len(cordoned)
    return len(cordoned), " ".join(notes)


def test_cordons_stop_at_the_cap_which_counts_earlier_runs(monkeypatch):
    assert cordon(monkeypatch, 6, 4) == (4, "")
    assert cordon(monkeypatch, 30, 20)[0] == 10
    count, said = cordon(monkeypatch, 10, 3, Allowance(30, True), earlier=2)
    assert (count, said.startswith("n01, n02 failed and can still take jobs: at most 3")) == (1, True)


def test_the_last_node_of_a_pool_is_named(monkeypatch):
    count, said = cordon(monkeypatch, 2, 1, earlier=1)
    assert (count, "cordon of n00" in said, "no node left" in said) == (1, True, True)
