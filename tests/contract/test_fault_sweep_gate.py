"""Turning a gate on or off under a job strands no node, whichever call fails and wherever the run dies."""

import itertools
import json
from contextlib import closing, contextmanager, suppress
from functools import partial

import pytest

from tests.contract.harness import harness_of
from tests.contract.sweep import FAULTS, Killed, Scene, Sweep

CLOSED = {"key": "startup-taint.cluster-autoscaler.kubernetes.io/gpuready", "effect": "NoSchedule"}
RECORD = "gpuready/gate"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("provider", ["eks", "gke"]),
    pytest.mark.parametrize("is_on", [True, False], ids=["on", "off"]),
]


def takes_jobs(node, has_gate):
    """Under a gate the cloud taints every node, and the gate's pod opens a busy one that is marked open."""
    if has_gate:
        return json.loads(node["metadata"]["annotations"].get(RECORD) or "{}").get("state") == "open"
    return CLOSED not in (node["spec"].get("taints") or ())


@contextmanager
def turning(monkeypatch, provider, is_on):
    cloud = harness_of(provider)(monkeypatch)
    with closing(cloud.cleanup):
        cloud.cloud.operation_seconds = 0
        cloud.apply(cloud.pool(gate=not is_on))
        cloud.cloud.operation_seconds = 1
        cloud.nodes.gpu_pods = ["ml/job"]
        api, name = cloud.nodes.api, cloud.live()["provider_names"][0]
        for number in range(2):
            annotations = {} if is_on else {RECORD: json.dumps({"state": "failed" if number else "open"})}
            metadata = {"name": f"{name}-{number}", "uid": str(number), "annotations": annotations}
            api.nodes[metadata["name"]] = {"metadata": metadata, "spec": {"taints": [] if is_on else [CLOSED]}}

        def perform(_run):
            try:
                cloud.apply(cloud.pool(gate=is_on))
            finally:
                scene.last_run = cloud.run

        def end_state():
            has_gate = cloud.live()["gate"]
            return has_gate, [takes_jobs(node, has_gate) for node in api.nodes.values()], api.cordons, cloud.resources()

        scene = Scene(cloud.cloud, cloud.clock, perform, end_state)
        scene.api = api
        yield scene


@pytest.mark.parametrize("fault", FAULTS)
def test_no_fault_in_a_call_to_the_cloud_strands_a_node(monkeypatch, provider, is_on, fault):
    sweep = Sweep(partial(turning, monkeypatch, provider, is_on))
    assert sweep.end_state[:3] == (is_on, [True, True], [])
    sweep.whole(fault)


def test_no_death_after_a_write_to_a_node_strands_one(monkeypatch, provider, is_on):
    def dying(edit, writes_left, *arguments):
        edit(*arguments)
        if next(writes_left) == 1:
            raise Killed

    for last_write in itertools.count(1):
        with turning(monkeypatch, provider, is_on) as scene:
            scene.api.edit = partial(dying, scene.api.edit, itertools.count(last_write, -1))
            with suppress(Killed):
                scene.run()
                break
            scene.run()
            scene.stand_in.settle()
            assert scene.end_state()[:3] == (is_on, [True, True], []), last_write
    assert last_write > 2
