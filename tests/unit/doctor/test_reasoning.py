"""Causes that no single row gives: what a program got over, kinds of error, and what the objects rule out."""

from dataclasses import replace

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.diagnosis import diagnose
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.export import _drop_users_words
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.log_choice import LogChoice
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.report import report
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.saved import snapshot_of
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.shapes import conformed

from tests.unit.doctor.healthy_logs import HEALTHY
from tests.unit.doctor.objects import (
    CLOCK,
    CRASH,
    DRIVER,
    NFD,
    NOW,
    TOOLKIT,
    VALIDATOR,
    crashing,
    daemonset,
    event,
    job_pod,
    node,
    placed_job,
    pod,
    policy,
)

WORKING = [node(), daemonset(), pod()]
EXPORTER = "nvidia-dcgm-exporter"
READY = {"conditions": [{"type": "Ready", "status": "True"}]}
NO_DRIVER = "RuntimeError: Found no NVIDIA driver on your system."


def said(*objects, **logs):
    """Each finding as one text. A log belongs to the pod whose name has that keyword."""
    snapshot = snapshot_of([*objects, event(), CLOCK])
    choice = LogChoice(snapshot)

    def line(wanted):
        return wanted.line(lambda _: next((log for word, log in logs.items() if word in wanted.pod[1]), ""))

    snapshot = replace(snapshot, logs=choice.lines({wanted: line(wanted) for wanted in choice.sample}))
    return [
        f"{each['severity']} {each['message'].partition(' Evidence: ')[0]} {each['fix']}"
        for each in report(diagnose(snapshot), {})["findings"]
    ]


def ended(code, reason="Error", **more):
    status = crashing(reason=reason)
    status["containerStatuses"][0]["lastState"]["terminated"]["exitCode"] = code
    status["containerStatuses"][0] |= more
    return status


def broken(name, status=None, kubelet="v1.34.3", **spec):
    own = pod(of=name) | {"status": status or crashing()}
    return [node(gpus=0, kubelet=kubelet), daemonset(), pod(), daemonset(name, **spec), own]


@pytest.mark.parametrize(
    "noise",
    [
        "W: GPG error: InRelease: NO_PUBKEY A4B469963BF863CC\nProceeding with Linux kernel version 6.8.0",
        "cc1: note: unrecognized command-line option '-Wno-self-assign' may have been intended to silence",
        "Waiting for MOFED to be installed...\n" + "CC [M] nv.o\n" * 300,
    ],
    ids=["a stage that was passed", "the compiler's note", "a wait that ended"],
)
def test_what_a_driver_got_over_is_not_its_cause(noise):
    log = f"{noise}\nnvidia-persistenced failed to initialize. Check syslog for more details.\n"
    assert "cannot open a GPU" in said(*broken(DRIVER), driver=log)[0]
    assert "keeps crashing. sudo" in said(*broken(DRIVER), driver=f"{noise}\nERROR: no widget\n")[0]


def test_a_plugin_that_has_since_registered_is_not_blamed_for_the_socket():
    log = f"Could not register device plugin: context deadline exceeded\n{HEALTHY['plugin']}"
    assert "socket" not in said(node(gpus=3, capacity=4), daemonset(), pod(), plugin=log)[0]


def test_an_unknown_error_is_named_by_its_kind_only_where_it_ended_the_program():
    log = f'{HEALTHY["toolkit"]}level=error msg="error installing widget: open /x: permission denied"\n'
    assert "SELinux" in said(*broken(TOOLKIT), toolkit=log)[0]
    assert "SELinux" not in said(*broken(TOOLKIT, ended(143)), toolkit=log)[0]
    assert "SELinux" not in said(node(gpus=0), daemonset(), pod(), plugin=log)[0]


def test_a_pod_that_was_killed_for_memory_is_not_judged_by_its_log():
    (first, *_) = said(*broken(DRIVER, ended(137, "OOMKilled")), driver="make: *** [Makefile:82: modules] Error 2")
    assert "twice the present limit" in first


def test_a_pod_that_is_stopped_with_no_event_to_say_why():
    log = 'Received signal "terminated", shutting down.'
    assert "SystemdCgroup" in said(*WORKING, *broken(EXPORTER, ended(0, "Completed"))[3:], exporter=log)[0]


@pytest.mark.parametrize(("mounted", "is_wrong"), [("/run/containerd", True), ("/run/k3s/containerd/", False)])
def test_a_toolkit_is_not_told_of_the_socket_that_it_mounts(mounted, is_wrong):
    objects = broken(TOOLKIT, kubelet="v1.34.3+rke2r1", volumes=[{"hostPath": {"path": mounted}}])
    assert ("CONTAINERD_SOCKET" in said(*objects)[0]) == is_wrong


def test_its_own_words_come_before_a_guess():
    log = 'Get "https://10.43.0.1:443/api/v1/nodes": dial tcp 10.43.0.1:443: i/o timeout'
    assert "API server" in said(*broken(TOOLKIT, kubelet="v1.34.3+k3s1"), toolkit=log)[0]


def test_a_validator_that_waits_for_a_free_gpu():
    validator = [daemonset(VALIDATOR), pod(of=VALIDATOR, init="plugin-validation")]
    assert ["WITH_WORKLOAD" in said(*WORKING, *validator, placed_job(gpus=n))[0] for n in (4, 3)] == [True, False]


@pytest.mark.parametrize(("count", "reason", "found"), [(9, "Error", 1), (2, "Error", 0), (9, "Unknown", 0)])
def test_a_pod_that_is_ready_only_between_crashes(count, reason, found):
    plugin = pod() | {"status": ended(1, reason, restartCount=count) | READY}
    findings = said(node(), daemonset(), plugin, plugin="failed to create FS watcher: too many open files")
    assert [each.startswith("warning") and "inotify" in each for each in findings] == [True] * found


@pytest.mark.parametrize(("since", "found"), [(NOW, 0), ("2026-01-01T10:00:00Z", 1)])
def test_an_extra_that_never_gets_ready_is_a_warning(since, found):
    waiting = pod(of=EXPORTER, waiting="ContainerCreating")
    waiting["metadata"]["creationTimestamp"] = since
    assert len(said(*WORKING, daemonset(EXPORTER), waiting)) == found


def test_feature_discovery_that_crashes_beside_working_gpus_is_a_warning():
    assert [each[:7] for each in said(*WORKING, daemonset(NFD), pod(of=NFD, waiting=CRASH))] == ["warning"]


def test_the_log_of_an_operator_that_deploys_nothing_is_read():
    operator = placed_job("gpu-operator-5cd848855d-vjhjp", gpus=0)
    old, now = "leader election lost\n", 'no matches for kind "RuntimeClass" in version "node.k8s.io/v1beta1"\n'
    objects = [node(gpus=0), daemonset("kube-proxy"), policy("notReady"), operator]
    assert "has removed" in said(*objects, operator=f"{now}{HEALTHY['operator']}")[0]
    assert "lease" not in said(*objects, operator=old + HEALTHY["operator"] * 200)[0]


@pytest.mark.parametrize(
    ("labels", "says"), [({}, "nfd.enabled=true"), ({"feature.node.kubernetes.io/cpu-model.id": "1"}, "lspci")]
)
def test_an_operator_that_finds_no_gpu_node(labels, says):
    assert says in said(node(gpus=0, labels=labels), daemonset("kube-proxy"), policy())[0]


@pytest.mark.parametrize("ready", [True, False])
def test_a_broken_default_runtime_is_named_by_a_pod_that_wants_no_gpu(ready):
    network = pod(of="aws-node", waiting="ContainerCreating")
    network["spec"]["containers"] = [{"name": "main"}]

    def refused(message):
        return event("FailedCreatePodSandBox", message, "Pod", "aws-node-a") | {"lastTimestamp": NOW}

    objects = [node(ready=ready), daemonset(), pod(), network]
    missing = refused("fork/exec /usr/bin/nvidia-container-runtime: no such file or directory")
    assert "install nvidia-container-toolkit" in said(*objects, missing)[0]
    assert len(said(*objects, refused("failed to get sandbox image"))) == (not ready)


def test_a_pod_is_not_told_of_the_runtime_class_that_it_has():
    (found,) = said(*WORKING, placed_job(status=crashing(), runtimeClassName="nvidia"), job=NO_DRIVER)
    assert ("runtimeClassName" in found, "NVIDIA_DRIVER_CAPABILITIES" in found) == (False, True)


def test_the_container_that_fails_is_not_the_one_that_asks():
    job = placed_job(status=ended(1, name="sidecar"))
    job["spec"]["containers"].append({"name": "sidecar"})
    assert "Its container sidecar looks for a GPU" in said(*WORKING, job, job=NO_DRIVER)[0]


def test_an_image_too_new_is_told_the_nodes_driver():
    parts = {"driver-version.major": "550", "runtime-version.major": "12", "runtime-version.minor": "4"}
    subject = node(labels={f"nvidia.com/cuda.{key}": value for key, value in parts.items()})
    log = "RuntimeError: The NVIDIA driver on your system is too old"
    assert "550, for CUDA up to 12.4" in said(subject, daemonset(), pod(), placed_job(status=crashing()), job=log)[0]


LOADING = "Loading safetensors checkpoint shards:  25% Completed | 1/4\n"


@pytest.mark.parametrize(
    ("log", "medium", "says"),
    [(LOADING, "", "weights"), ("", "Memory", "/dev/shm"), (LOADING + "step 7\n" * 50, "", None)],
    ids=["while it loads a model", "with shared memory", "its own"],
)
def test_a_gpu_pod_that_is_killed_for_memory(log, medium, says):
    job = placed_job(status=ended(137, "OOMKilled"), volumes=[{"name": "shm", "emptyDir": {"medium": medium}}])
    job["spec"]["containers"][0]["volumeMounts"] = [{"name": "shm", "mountPath": "/dev/shm"}]
    findings = said(*WORKING, conformed(job, saving=True), job=log)
    assert [each.startswith("warning") and says in each for each in findings] == [True] * bool(says)
    assert said(*WORKING, placed_job(status=crashing()), job=log) == []


def test_a_termination_message_is_judged_by_what_ended_the_program():
    survived = "CUDA out of memory, halving the batch\nKeyError: 'label'"
    assert said(*WORKING, placed_job(status=crashing(survived))) == []
    assert len(said(*WORKING, placed_job(status=crashing(survived.splitlines()[0])))) == 1
    _drop_users_words(saved := crashing(survived))
    assert "memory" not in str(saved)


def test_a_saved_pod_keeps_that_it_has_a_cdi_annotation_and_no_value():
    job = placed_job(status=crashing("unresolvable CDI devices nvidia.com/gpu=7", "StartError"))
    job["metadata"]["annotations"] = {"cdi.k8s.io/mine": "nvidia.com/gpu=7"}
    saved = conformed(job, saving=True)
    assert saved["metadata"]["annotations"] == {"cdi.k8s.io/devices": ""}
    assert "names its GPUs itself" in said(*WORKING, saved)[0]


@pytest.mark.parametrize(
    ("held", "scheduler", "says"),
    [
        (1, "1 Insufficient memory.", "too little memory"),
        (1, "1 Insufficient vpc.amazonaws.com/efa.", "too little vpc.amazonaws.com/efa."),
        (1, "1 node(s) had volume node affinity conflict.", "another zone"),
        (4, "1 Insufficient cpu, 1 Insufficient nvidia.com/gpu.", "wait for those pods"),
    ],
)
def test_a_pending_pod_beside_free_gpus(held, scheduler, says):
    refused = {"type": "PodScheduled", "status": "False", "message": f"0/1 nodes are available: {scheduler}"}
    assert says in said(*WORKING, placed_job("holder", gpus=held), job_pod() | {"status": {"conditions": [refused]}})[0]


def test_a_pending_pods_fix_does_not_depend_on_its_names():
    (found,) = said(*WORKING, job_pod(nodeSelector={"toleration": "none"}))
    assert ("lacks toleration" in found, "correct that" in found) == (True, True)


@pytest.mark.parametrize(("containers", "found"), [(["main"], 1), (["main", "config-manager"], 0)])
def test_a_config_label_that_no_sidecar_reads(containers, found):
    subject = node(gpus=1, labels={"nvidia.com/device-plugin.config": "shared"})
    findings = said(subject, daemonset(containers=[{"name": each} for each in containers]), pod())
    assert [each.startswith("warning") and "no effect" in each for each in findings] == [True] * found


def test_a_mig_label_that_no_manager_reads():
    labels = {"nvidia.com/mig.config": "all-1g.10gb", "nvidia.com/gpu.product": "NVIDIA-A100-SXM4-80GB"}
    assert "no MIG manager" in said(node(gpus=1, labels=labels), daemonset(), pod())[0]


def test_the_mig_managers_earlier_try_is_past():
    name, labels = (
        "nvidia-mig-manager",
        {"nvidia.com/mig.config": "all-1g.10gb", "nvidia.com/mig.config.state": "failed"},
    )
    log = f"selected mig-config not present: x\nUpdating to MIG config: y\n{HEALTHY['mig']}In use by another client"
    objects = [node(labels=labels), daemonset(), pod(), daemonset(name), pod(of=name)]
    assert "uses the GPU" in said(*objects, manager=log)[0]


def test_a_cloud_whose_default_runtime_is_nvidias_has_no_runtime_class_to_name():
    objects = [daemonset(), pod(), placed_job(status=crashing())]
    fixes = [said(node(kubelet=each), *objects, job=NO_DRIVER)[0] for each in ("v1.34.3-eks-1", "v1.34.3")]
    assert ["runtimeClassName" in each for each in fixes] == [False, True]


def test_a_pod_whose_image_asks_for_the_gpus():
    refused = crashing("nvidia-container-cli: initialization error: nvml error: driver not loaded", "StartError")
    (found,) = said(*WORKING, placed_job(gpus=0, status=refused))
    assert (found[:7], "NVIDIA_VISIBLE_DEVICES=void" in found, "modprobe" in found) == ("warning", True, True)
