"""The gate's objects in the stack, its probe, and what the doctor says of closed nodes."""

import json
import os
import subprocess

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import InputError
from ansible_collections.gpuready.k8s.plugins.module_utils._harm.jobs import is_job
from ansible_collections.gpuready.k8s.plugins.module_utils._stack.facts import Facts
from ansible_collections.gpuready.k8s.plugins.module_utils._verify import scripts
from ansible_collections.gpuready.k8s.plugins.module_utils._verify.programs.gate import Keeper

from tests.sandbox.smi import query
from tests.unit.doctor.objects import CLOSED, codes, daemonset, examine, gated_node, pod, returned_pool
from tests.unit.stack.builders import cloud_pool, desired_stack, request_of

TOLERATION = {**CLOSED, "operator": "Exists"}


def daemonsets(pools, live=(), **options):
    request = request_of({"pools": pools, "offline": True, **options})
    desired = desired_stack(request, Facts(daemonsets=list(live)))
    stamped = [step.definition for step in desired.part.plan(desired.objects, [])]
    return {each["metadata"]["name"]: each for each in stamped if each["kind"] == "DaemonSet"}


def spec_of(daemonset):
    return daemonset["spec"]["template"]["spec"]


def test_the_whole_stack_tolerates_the_taint_and_the_gate_pulls_from_the_mirror():
    found = daemonsets([cloud_pool("a", gate=True, provider="gke")], mirror="mirror.example")
    assert all(TOLERATION in spec_of(each)["tolerations"] for each in found.values())
    spec = spec_of(found["gpuready-gate-a"])
    assert all(each["image"].startswith("mirror.example/") for each in (*spec["initContainers"], *spec["containers"]))
    assert [mount["name"] for mount in spec["initContainers"][1]["volumeMounts"]] == ["driver", "results"]
    metadata = {"name": "p", "labels": {}, "ownerReferences": [{"kind": "DaemonSet", "name": "gpuready-gate-a"}]}
    assert not is_job({"metadata": metadata, "spec": spec})


@pytest.mark.parametrize(
    ("pools", "stays"),
    [
        ([cloud_pool("other")], True),
        ([{"name": "Big_1", "gate": False}], True),
        ([{"name": "Big_1", "gate": True, "taints": ["nvidia.com/gpu:NoSchedule"]}], True),
        ([cloud_pool("Big_1", provider="eks")], False),
        ([{"name": "Big_1", "state": "absent"}], False),
    ],
)
def test_a_gate_stays_as_it_is_until_its_provider_says_that_it_is_off(pools, stays):
    before = daemonsets([cloud_pool("Big_1", gate=True, provider="gke", default_runtime=False)])
    (name,) = (name for name in before if name.startswith("gpuready-gate-big-1-"))
    assert daemonsets(pools, [before[name]]).get(name) == (before[name] if stays else None)


def test_a_gate_that_would_never_open_is_refused():
    with pytest.raises(InputError, match="nothing shows that they have GPUs"):
        daemonsets([cloud_pool("a"), {"name": "b", "provider": "existing", "provider_names": ["b"], "gate": True}])


def test_the_images_are_listed_for_a_spec_that_shows_no_gpus():
    desired = desired_stack(request_of({"pools": [cloud_pool("a"), {"name": "b", "gate": True}]}), Facts())
    assert any("library/python" in image for image in desired.images)


@pytest.fixture
def probe(tmp_path, monkeypatch):
    """Runs the probe on a whole GPU and a partitioned one, and gives the verdict and the devices that CUDA got."""
    listing = "GPU 0: H100 (UUID: GPU-0)\nGPU 1: H100 (UUID: GPU-1)"
    listing += "\n  MIG 1g Device 0: (UUID: MIG-a)\n  MIG 1g Device 1: (UUID: MIG-b)"
    variables = {"GATE_FOLDER": str(tmp_path), "GATE_GPUS": "2", "PATH": f"{tmp_path}:{os.defpath}"}
    for name in ("NODE_NAME", "GATE_TAINT", "GATE_ANNOTATION", "GATE_ACCESS", *variables):
        monkeypatch.setenv(name, variables.get(name, "unused"))

    def run(cuda, is_closed=True):
        programs = {
            "nvidia-smi": f"case $1 in -L) echo '{listing}' ;; -q) echo '{query([{}, {}])}' ;; esac",
            "vectorAdd": f'echo "$CUDA_VISIBLE_DEVICES" >> tried; {cuda}',
            "sleep": "",
        }
        for name, text in programs.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
            (tmp_path / name).chmod(0o700)
        for name in ("tried", *["closed"] * is_closed):
            (tmp_path / name).touch()
        subprocess.run(["sh", "-c", scripts.GATE_PROBE], env=variables, check=True)
        return Keeper()._verdict(), sorted((tmp_path / "tried").read_text().split())

    return run


def test_the_probe_leaves_a_node_in_service_alone(probe):
    verdict, tried = probe("echo Test PASSED", is_closed=False)
    assert (verdict["state"], tried) == ("open", [])


@pytest.mark.parametrize(("machine_type", "state"), [("g5.48xlarge", "failed"), (None, "failed"), ("g5.12x", "open")])
def test_the_pools_count_of_gpus_binds_only_machines_of_its_type(probe, monkeypatch, machine_type, state):
    """The pods also meet the old nodes of a pool that is being replaced, and those of a successor that fell back."""
    pool = cloud_pool("a", gate=True, provider="eks", instance_type="g5.48xlarge", gpu={"model": "A10G", "count": 8})
    for each in spec_of(daemonsets([pool])["gpuready-gate-a"])["containers"][0]["env"]:
        if each["name"] not in ("NODE_NAME", "PYTHONPATH", "GATE_FOLDER"):
            monkeypatch.setenv(each["name"], each["value"])
    labels = {"node.kubernetes.io/instance-type": machine_type} if machine_type else {}
    node = {"metadata": {"labels": labels}, "status": {"allocatable": {"nvidia.com/gpu": "2"}}}
    monkeypatch.setattr(Keeper, "_states", lambda self: [node])
    monkeypatch.setattr(Keeper, "_tend", lambda *_: True)
    Keeper().wait()
    assert probe("echo Test PASSED")[0]["state"] == state


def test_cuda_runs_on_each_gpu_and_gets_another_try(probe):
    verdict, tried = probe('mkdir "$CUDA_VISIBLE_DEVICES" && exit 1; echo Test PASSED')
    assert (verdict["state"], tried) == ("open", ["GPU-0", "GPU-0", "MIG-a", "MIG-a"])


def test_cuda_that_fails_on_one_gpu_keeps_the_node_closed(probe):
    verdict, _ = probe('[ "$CUDA_VISIBLE_DEVICES" = GPU-0 ] && echo Test PASSED || { echo no device; exit 1; }')
    assert verdict == {"state": "failed", "reason": "CUDA failed on GPU 1, and says: no device", "action": "reboot"}


@pytest.mark.parametrize(
    ("record", "code", "says"),
    [
        (json.dumps({"state": "failed", "reason": "GPU 3 needs a reset."}), "gate_failed", "GPU 3 needs a reset"),
        (json.dumps({"state": "checking", "reason": "Its checks run."}), "gate_closed", "yet to open"),
        ("[1", "gate_closed", "no pod of the gate has reported"),
    ],
)
def test_the_doctor_gives_the_gates_reason(record, code, says):
    found = examine(gated_node(record), daemonset(tolerations=[TOLERATION]), pod(), pools=[returned_pool(gate=True)])
    assert (codes(found), says in found["findings"][0]["message"], found["schedulable_gpus"]) == ([code], True, 0)


def test_a_node_left_closed_in_a_pool_without_a_gate_is_opened_by_a_repair():
    ungated = returned_pool(provider="gke")
    found = examine(gated_node(""), daemonset(tolerations=[TOLERATION]), pod(), pools=[ungated])
    assert (codes(found), "gpu_repair_action=return" in found["findings"][0]["fix"]) == (["gate_closed"], True)


def test_the_doctor_names_an_image_that_the_gate_cannot_pull():
    stack = [daemonset(name, tolerations=[TOLERATION]) for name in ("nvidia-device-plugin", "gpuready-gate-train")]
    stuck = pod(of="gpuready-gate-train", waiting="ImagePullBackOff", init="wait")
    assert codes(examine(gated_node(""), *stack, pod(), stuck)) == ["image_pull_failed"]


def test_a_plugin_that_the_gate_keeps_off_is_told_to_tolerate_it():
    assert codes(examine(gated_node("", gpus=0), daemonset())) == ["untolerated_taint"]
