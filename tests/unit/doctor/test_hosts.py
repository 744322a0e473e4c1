"""The host's side, from facts as gpu_host_facts gives them."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.readiness import check_readiness
from ansible_collections.gpuready.k8s.plugins.module_utils._host.facts import gather_facts
from ansible_collections.gpuready.k8s.plugins.module_utils._host.machine import NOT_FOUND, Outcome

from tests.unit.doctor.objects import CRASH, DRIVER, TAINT, TOOLKIT, codes, daemonset, examine, node, pod
from tests.unit.host.fakes import FakeHost
from tests.unit.host.test_runtime import handler, nvidia

OLD, NEW = "580.95.05", "580.178.04"
GPU = {"address": "0000:18:00.0", "device_id": "2330", "flavours": ["open", "proprietary"], "bound_driver": "nvidia"}
HEALTHY = {
    "gpus": [GPU],
    "nvswitch": {"present": True},
    "rdma_nics": ["0000:19:00.0"],
    "driver": {"loaded": NEW, "loaded_flavour": "proprietary", "installed": NEW, "libraries": NEW, "mismatch": False},
    "fabric_manager": {"version": NEW, "active": True},
    "kernel": {"release": "6.8.0", "headers": True},
    "runtime": {"nvidia_handler": True, "default_runtime": "nvidia", "systemd_cgroup": True, "memlock": "unlimited"},
    "toolkit": True,
    "machine_id": "id-a",
    "kernel_log": ["nvidia: module verification failed: signature and/or required key missing - tainting kernel"],
}
NO_DRIVER = dict.fromkeys(("loaded", "loaded_flavour", "installed", "libraries"))
WORKING = [node(), daemonset(), pod()]
CRASHING = [node(gpus=0), daemonset(), pod(waiting=CRASH, message="could not load NVML library")]


def host(name="a", **changes):
    merged = {key: HEALTHY[key] | value if isinstance(value, dict) else value for key, value in changes.items()}
    return {"name": name, "facts": HEALTHY | merged}


def xid(code, rest="pid=1, name=python"):
    return f"[ 12.5] NVRM: Xid (PCI:0000:18:00): {code}, {rest}"


def sxid(rest):
    return f"[ 12.5] nvidia-nvswitch1: SXid (PCI:0000:06:00.0): {rest}"


HOST_FAULTS = [
    ("host_has_no_gpu", {"gpus": []}),
    ("driver_version_mismatch", {"driver": {"loaded": OLD, "mismatch": True}}),
    ("nouveau_loaded", {"gpus": [GPU | {"bound_driver": "nouveau"}], "driver": NO_DRIVER, "secure_boot": True}),
    ("module_signature_rejected", {"driver": {"loaded": None}, "secure_boot": True}),
    ("host_driver_not_loaded", {"driver": {"loaded": None}}),
    ("kernel_headers_missing", {"driver": NO_DRIVER | {"libraries": NEW}, "kernel": {"headers": False}}),
    ("host_driver_missing", {"driver": NO_DRIVER}),
    ("host_driver_broken", {"driver": {"smi_error": "No devices were found"}}),
    ("open_modules_required", {"gpus": [GPU | {"device_id": "2c3a", "flavours": ["open"]}]}),
    ("gpus_passed_through", {"gpus": [GPU | {"bound_driver": "vfio-pci"}]}),
    ("fabric_manager_mismatch", {"fabric_manager": {"version": OLD, "active": False}}),
    ("fabric_manager_not_running", {"fabric_manager": {"version": None, "active": False}}),
    ("runtime_drop_in_ignored", {"runtime": {"nvidia_handler": False, "ignored_drop_ins": ["config.d/99.toml"]}}),
    ("runtime_handler_missing", {"runtime": {"nvidia_handler": False}}),
    ("host_toolkit_missing", {"runtime": {"nvidia_handler": False}, "toolkit": False}),
    ("plugin_without_nvidia_runtime", {"runtime": {"default_runtime": "runc"}}),
]


@pytest.mark.parametrize(("code", "changes"), HOST_FAULTS)
def test_the_hosts_fault_takes_the_place_of_the_crash_that_it_causes(code, changes):
    assert codes(examine(*CRASHING, hosts=[host(**changes)])) == [code]


QUIET_HOSTS = [
    ([], [], {}),
    ([], [], {"secure_boot": True}),
    ([], [], {"nvswitch": {"present": False}, "fabric_manager": {"active": False}}),
    ([], [], {"kernel_log": [xid(45), xid(63), xid(145, "SAW_MVB Nonfatal XC0")]}),
    ([], [], {"kernel_log": [xid(154, "from 0x0 (None) to 0x1 (Reset)"), xid(154, "from 0x1 to 0x0 (None)")]}),
    (["xid_needs_reboot"], ["xid_application_fault"], {"kernel_log": [xid(13), xid(48), xid(79)]}),
    (["xid_needs_reboot"], [], {"kernel_log": [xid(154, "changed from 0x0 (None) to 0x2 (Node Reboot Required)")]}),
    (["xid_needs_reset"], [], {"kernel_log": ["NVRM: Xid (0000:05:00): 48, DBE"]}),
    (["nvswitch_fault"], [], {"kernel_log": [sxid("20034, Fatal, Link 48 LTSSM Fault Up"), sxid("20034, Severity 1")]}),
    ([], [], {"kernel_log": [sxid("12028, Non-fatal, Link 32 egress non-posted PRIV error"), sxid("12028, Data {0}")]}),
    (["gpu_lost"], [], {"kernel_log": ["NVRM: fallen off the bus and is not responding to commands."]}),
    (["xid_needs_reboot"], [], {"kernel_log": [xid(79, "GPU has fallen off the bus.")]}),
    (["gpu_without_driver"], [], {"gpus": [GPU, GPU | {"address": "0000:2a:00.0", "bound_driver": None}]}),
    ([], [], {"gpus": [GPU, GPU | {"address": "0000:2a:00.0", "bound_driver": None, "device_id": "1cb6"}]}),
    (["xid_needs_inspection"], [], {"kernel_log": [xid(145, "SAW_MVB Fatal XC0")]}),
    ([], ["xid_unknown"], {"kernel_log": [xid(999)]}),
    ([], ["not_checked"], {"kernel_log": None}),
    ([], ["driver_version_mismatch"], {"driver": {"installed": "595.91.07", "mismatch": True}}),
    ([], ["runtime_config_broken"], {"runtime": {"problem": "drop-in config version 4 higher than root"}}),
    ([], ["device_links_missing"], {"missing_device_links": ["/dev/char/195:0"]}),
    ([], ["runtime_handler_drifted"], {"runtime": {"handler_drift": ["options.SystemdCgroup"]}}),
    ([], ["memlock_limited"], {"runtime": {"memlock": "8388608"}}),
    ([], ["nccl_may_use_loopback"], {"nccl_socket_ifname": "^docker0"}),
    ([], [], {"nccl_socket_ifname": "^docker0,lo"}),
]


@pytest.mark.parametrize(("errors", "warnings", "changes"), QUIET_HOSTS)
def test_the_host_of_a_node_that_looks_well(errors, warnings, changes):
    result = examine(*WORKING, hosts=[host(**changes)])
    assert (codes(result), codes(result, "warning")) == (errors, warnings)


def test_a_broken_runtime_config_explains_a_node_that_is_not_ready():
    broken = host(runtime={"problem": "drop-in config version 4 higher than root config version 2"})
    assert codes(examine(node(ready=False), daemonset(), hosts=[broken])) == ["runtime_config_broken"]


def test_a_host_needs_no_driver_or_toolkit_that_the_operator_brings():
    operands = [daemonset(DRIVER), daemonset(TOOLKIT), pod(of=DRIVER, waiting="ContainerCreating")]
    bare = host(driver=NO_DRIVER, toolkit=False, runtime={"nvidia_handler": False}, secure_boot=True)
    assert codes(examine(node(gpus=0), daemonset(), *operands, hosts=[bare])) == ["pod_starting"]


def test_a_host_hides_no_fault_of_the_cluster():
    tainted = [node(gpus=0, taints=[TAINT]), daemonset()]
    assert set(codes(examine(*tainted, hosts=[host(driver=NO_DRIVER)]))) == {"untolerated_taint", "host_driver_missing"}
    result = examine(*tainted, hosts=[{"name": "a", "error": "Connection refused"}])
    assert (codes(result), codes(result, "warning")) == (["untolerated_taint"], ["host_not_checked"])


@pytest.mark.parametrize(
    ("names", "changes"),
    [({"name": "a.example.com"}, {"machine_id": ""}), ({"name": "rack1"}, {}), ({"name": "x", "node": "a"}, {})],
)
def test_a_host_finds_its_node(names, changes):
    (finding,) = examine(*WORKING, hosts=[host(kernel_log=[xid(79)], **changes) | names])["findings"]
    assert finding["nodes"] == ["a"]


def test_a_host_that_has_not_joined_is_still_checked():
    result = examine(*WORKING, hosts=[host("b", machine_id="other", driver=NO_DRIVER)])
    assert (codes(result), codes(result, "warning")) == (["host_driver_missing"], ["host_not_in_cluster"])


def test_a_cluster_that_cannot_be_read_hides_no_fault_of_a_host(tmp_path):
    params = {"kubeconfig": str(tmp_path / "absent"), "wait": False, "wait_timeout": 1}
    result = check_readiness(params | {"hosts": [host(driver=NO_DRIVER)]}, Run())
    assert set(codes(result)) == {"not_checked", "host_driver_missing"}
    assert check_readiness(params | {"hosts": [host()], "hosts_only": True}, Run())["ready"]


def test_the_facts_that_a_host_really_gives_are_understood(tmp_path):
    machine = FakeHost(tmp_path)

    def errors():
        return codes(examine(*WORKING, hosts=[{"name": "a", "facts": gather_facts(machine)}]))

    assert errors() == ["host_driver_missing"]
    machine.add_driver(OLD)
    assert errors() == []
    machine.add_driver(NEW, loaded=False)
    assert errors() == ["driver_version_mismatch"]
    machine.module, machine.answers["nvidia-smi"] = None, Outcome(NOT_FOUND)
    machine.write(*machine.find("/usr/lib/*/libnvidia-ml*"), None)
    assert errors() == ["host_driver_missing"]


@pytest.mark.parametrize(
    ("runcs", "drifts"), [("SystemdCgroup = true", True), ('SystemdCgroup = false\nRoot = ""', False)]
)
def test_a_handler_that_has_drifted_from_runc_is_seen_by_the_doctor_and_by_the_plan(tmp_path, runcs, drifts):
    machine = FakeHost(tmp_path).set_up()
    config = handler().replace("SystemdCgroup = true", runcs) + nvidia().replace("SystemdCgroup = true", "")
    machine.add_containerd(f"version = 2\n{config}")
    machine.write("/usr/bin/nvidia-container-runtime", "")
    warned = codes(examine(*WORKING, hosts=[{"name": "a", "facts": gather_facts(machine)}]), "warning")
    assert ("runtime_handler_drifted" in warned, machine.plan()["runtime_changes"]) == (drifts, [])
    assert any("differs from runc in options.SystemdCgroup," in each for each in machine.warnings) == drifts
