"""Held but idle GPUs, behind a stand-in for an API server and its proxy to pods."""

import json
from base64 import b64encode
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import ForbiddenError, InputError
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._fleet.use import hardware_query, idle_query
from ansible_collections.gpuready.k8s.plugins.module_utils._kube.access import build_kubeconfig
from ansible_collections.gpuready.k8s.plugins.module_utils._model.market import Marketplace
from ansible_collections.gpuready.k8s.plugins.module_utils._services.providers import PROVIDERS

from tests.sandbox.cloudkit.server import HttpResponse, LoopbackServer
from tests.unit.doctor.objects import node, pod
from tests.unit.fleet.support import H100, MIG_A100, PRICES, SHARED_L4, fleet, h100, job

EXPORTER = "/api/v1/namespaces/gpu/pods/dcgm-exporter-{}:9400/proxy/metrics"
PROMETHEUS = "/api/v1/namespaces/monitoring/pods/prometheus-0:9090/proxy/api/v1/query"
FORBIDDEN = HttpResponse(403, b'{"message": "forbidden"}')


class Server(LoopbackServer):
    def __init__(self):
        self.objects, self.replies, self.asked = [h100(), job(gpus=3), job("quiet", gpus=2)], {}, []
        super().__init__(self._answer)

    def _answer(self, request):
        self.asked.append(request)
        if kind := {"/api/v1/nodes": "Node", "/api/v1/pods": "Pod"}.get(request.path):
            items = [each for each in self.objects if each["kind"] == kind]
            return HttpResponse(200, json.dumps({"metadata": {}, "items": items}).encode())
        reply = self.replies.get(request.path, HttpResponse(404))
        return reply(parse_qs(request.query)["query"][0]) if callable(reply) else reply

    def count(self, run=None, **params):
        kubeconfig = build_kubeconfig("c", f"http://127.0.0.1:{self.port}", "", {"token": "a-token"})
        return fleet(run, **{"kubeconfig": kubeconfig, "prices": PRICES, **params})

    def add_exporter(self, on, *lines):
        exporter = pod(on, "dcgm-exporter")
        self.objects.append(exporter | {"status": {"phase": "Running"}})
        self.replies[EXPORTER.format(on)] = HttpResponse(200, "\n".join(["# HELP x y", *lines, ""]).encode())

    def add_prometheus(self, reply):
        self.objects.append(job("prometheus-0", "cpu", namespace="monitoring", containers=[{"name": "prometheus"}]))
        self.replies[PROMETHEUS] = reply


@pytest.fixture
def server():
    started = Server()
    yield started
    started.stop()


def line(gpu, holder, value, name="DCGM_FI_DEV_GPU_UTIL", more=""):
    labels = f'gpu="{gpu}",modelName="NVIDIA H100",DCGM_FI_DRIVER_VERSION="580.95.05",namespace="ml",pod="{holder}"'
    return f"{name}{{{labels}{more}}} {value}"


def prometheus(*peaks, minutes=30):
    hardware = [{"metric": {"node": "a", "DCGM_FI_DRIVER_VERSION": "580.95.05"}, "value": [0, "1"]}]
    held = [
        {"metric": {"node": on, "gpu": str(gpu), "namespace": "ml", "pod": holder}, "value": [0, str(value)]}
        for gpu, (on, holder, value) in enumerate(peaks)
    ]
    results = {hardware_query(): hardware if peaks else [], idle_query(minutes): held}
    return lambda query: HttpResponse(200, json.dumps({"data": {"result": results[query]}}).encode())


def idle(result):
    return [(each["name"], each["gpus"], each["mig_slices"], each["cost_per_hour"]) for each in result["idle_pods"]]


def test_prometheus_is_found_and_tells_the_idle_gpus_of_pods_that_still_hold_them(server):
    peaks = [("a", "job", 90), ("a", "job", 4), ("a", "job", "NaN"), ("a", "quiet", 0), ("a", "quiet", 1)]
    server.add_prometheus(prometheus(*peaks, ("a", "ended", 0), ("of-another-cluster", "job", 0)))
    server.add_exporter("a")
    result = server.count()
    assert idle(result) == [("quiet", 2, 0, 20), ("job", 1, 0, 10)]
    for group in (result["totals"], *result["namespaces"]):
        assert (group["idle"], group["unmeasured"], group["idle_cost_per_hour"]) == (3, 1, 30)
    assert result["clusters"][0]["use"] == {"source": "prometheus", "minutes": 30}
    assert result["totals"]["driver_versions"] == {"580.95.05": 1}
    assert {request.method for request in server.asked} == {"GET"}
    assert EXPORTER.format("a") not in [request.path for request in server.asked]


@pytest.mark.parametrize("reply", [prometheus(), FORBIDDEN, HttpResponse(200, b"<html>"), None])
def test_the_exporters_stand_in_for_a_prometheus_that_cannot_tell(server, reply):
    server.objects += [node("b", 56, MIG_A100), job("slices", "b", 2), node("c", 16, SHARED_L4), job("share", "c")]
    server.add_prometheus(reply)
    engine = "DCGM_FI_PROF_GR_ENGINE_ACTIVE"
    server.add_exporter("a", line(0, "job", 0, engine), line(0, "job", 70), line(3, "quiet", 0), line(5, "", 0))
    server.add_exporter("b", *(line(0, "slices", n / 10, engine, f',GPU_I_ID="{n}"') for n in (0, 1)))
    server.add_exporter("c", line(0, "share", 0))
    result = server.count()
    assert idle(result) == [("quiet", 1, 0, 10), ("slices", 0, 1, None)]
    totals = result["totals"]
    assert (totals["idle"], totals["mig_slices"]["idle"], totals["shares"]["idle"]) == (1, 1, None)
    assert (totals["unmeasured"], totals["idle_cost_per_hour"]) == (3, None)
    assert "at one reading" in result["clusters"][0]["notes"][0]


def test_what_cannot_be_measured_is_said_and_costs_few_calls(server):
    assert (
        "Use was not measured: no Prometheus and no DCGM exporter was found." in server.count()["clusters"][0]["notes"]
    )
    for name in ("a", *map(str, range(60))):
        server.add_exporter(name)
        server.replies[EXPORTER.format(name)] = FORBIDDEN
    result = server.count()
    assert (result["totals"]["idle"], result["totals"]["unmeasured"], result["idle_pods"]) == (None, 5, [])
    assert "needs the right to get pods/proxy in gpu" in result["clusters"][0]["notes"][0]
    server.count(measure_use=False)
    assert sum("/proxy" in request.path for request in server.asked) == 16


def test_a_named_service_or_url_is_asked(server):
    reply = prometheus(("a", "quiet", 0), minutes=5)
    server.replies["/api/v1/namespaces/m/services/thanos:web/proxy/sub/api/v1/query"] = reply
    server.replies["/api/v1/query"] = reply
    assert idle(server.count(prometheus="m/thanos:web/sub", idle_minutes=5)) == [("quiet", 1, 0, 10)]

    run = Run()
    result = server.count(run, prometheus=f"http://bob:hunter2@127.0.0.1:{server.port}/", idle_minutes=5)
    assert (len(result["idle_pods"]), run.secrets >= {"hunter2"}) == (1, True)
    assert server.asked[-1].headers["authorization"] == f"Basic {b64encode(b'bob:hunter2').decode()}"


@pytest.mark.parametrize("params", [{"prometheus": "prometheus"}, {"prometheus": "a/b/../c"}, {"idle_minutes": 2000}])
def test_bad_options_are_refused_before_any_call(server, params):
    with pytest.raises(InputError):
        server.count(**params)
    assert server.asked == []


def test_a_cloud_prices_each_machine_as_it_was_bought_and_its_failure_is_a_note(server, monkeypatch):
    class Market(Marketplace):
        def hourly_price(self, machine):
            if machine.type == "g6.12xlarge":
                raise ForbiddenError("No right.", "Grant it.")
            return {(False, ()): 50, (True, ("z1",)): 20}[machine.spot, machine.zones]

    cloud = SimpleNamespace(market=Market())
    monkeypatch.setitem(PROVIDERS, "eks", replace(PROVIDERS["eks"], pools=lambda *_: cloud))
    spot = {"eks.amazonaws.com/capacityType": "SPOT", "topology.kubernetes.io/zone": "z1"}
    server.objects += [h100("b", labels=H100 | spot), node("c", 16, SHARED_L4, "infer")]
    result = server.count(provider="eks", prices=None)
    assert {each["name"]: each["cost_per_hour"] for each in result["pools"]} == {"train": 70, "infer": None}
    assert result["clusters"][0]["notes"][-1] == "The cloud's prices could not be read. No right."
