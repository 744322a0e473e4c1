"""The burn's program on a CPU, and how its figures are judged."""

import inspect
import json
import subprocess
import sys

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._verify.gpus import judge_burn, read_burn
from ansible_collections.gpuready.k8s.plugins.module_utils._verify.programs import burn
from ansible_collections.gpuready.k8s.plugins.module_utils._verify.runner import Ending

from tests.sandbox.smi import MODEL


class HeatingDevice:
    """A round takes 1 s at first, and 2 s when it is hot. Its check takes long, and the third round is wrong."""

    amount, time, rounds = 100, 0, 0

    def work(self):
        self.rounds += 1
        self.time += 1 if self.rounds < 6 else 2

    def wrong_results(self):
        self.time += 5
        return int(self.rounds == 3)


def test_the_rate_is_the_hot_one_without_the_checks_time_and_one_wrong_round_counts():
    device = HeatingDevice()
    assert burn.measure(device, 55, lambda: device.time) == (50, 1)
    assert 55 <= device.time < 55 + 7


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="the burn's loads need PyTorch, of which the CPU build is enough")


def test_the_program_runs_as_a_pod_gets_it(torch):
    command = [sys.executable, "-c", inspect.getsource(burn), "cpu", "0.1", "128"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert read_burn([Ending(done.returncode, done.stdout)], "1").state == "passed"


@pytest.mark.parametrize("spoilt", ["_results", "_sources", "_copies"])
def test_one_flipped_bit_is_found(torch, spoilt):
    is_product = spoilt == "_results"
    load = burn.Products(torch, "cpu", 64, torch.bfloat16, int) if is_product else burn.Copies(torch, "cpu", 4096, int)
    assert burn.measure(load, 0)[1] == 0
    if spoilt != "_sources":
        load.work()
    getattr(load, spoilt)[-1].view(torch.int16).view(-1)[5] ^= 1
    if spoilt == "_sources":
        load.work()
    assert load.wrong_results() == 1


def test_a_device_that_is_always_wrong_in_the_same_way_is_found(torch, monkeypatch):
    real = torch.matmul
    monkeypatch.setattr(torch, "matmul", lambda a, b, **out: real(a, b, **out).add_(9 * (a.dtype == torch.bfloat16)))
    assert burn.measure(burn.Products(torch, "cpu", 64, torch.bfloat16, int), 0)[1]


def node(*gpus):
    figures = ({"model": MODEL, "tflops": 660, "memory_gbps": 2900, "wrong": 0, **gpu} for gpu in gpus)
    return read_burn([Ending(0, f"a warning\nBURN:{json.dumps(each)}\n") for each in figures], "some")


@pytest.mark.parametrize(
    ("gpu", "says"),
    [
        ({"tflops": 500}, "GPU 1 has 500 TFLOPS, below 80% of the 660 of its peers"),
        ({"memory_gbps": 2000, "uuid": "GPU-x"}, "GPU-x has 2000 GB/s"),
        ({"wrong": 2}, "2 wrong results"),
        ({"tflops": "fast"}, "did not complete on 1 of 2"),
    ],
)
def test_one_bad_gpu_fails_its_node_alone(gpu, says):
    judged = judge_burn({"a": node({}, {}), "b": node({}, gpu)}, 0.8)
    assert (judged["a"].state, judged["b"].state, judged["b"].blames_node) == ("passed", "failed", True)
    assert says in judged["b"].detail
    assert judged["a"].gpus[0]["tflops_of_peers"] == 1


def test_an_evenly_slow_fleet_gets_a_warning_and_no_blame():
    result = judge_burn({"a": node({"tflops": 300}, {"tflops": 310})}, 0.8)["a"]
    assert (result.state, "default floor of 494" in result.warning) == ("passed", True)
    assert (result.strictly().state, result.strictly().blames_node) == ("failed", False)
    assert not judge_burn({"a": node({"tflops": 300, "model": "NVIDIA H100 PCIe"})}, 0.8)["a"].warning
