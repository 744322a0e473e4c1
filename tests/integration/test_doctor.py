"""Logs, saved snapshots and playbooks/doctor.yml, on the real control plane."""

import json
from dataclasses import dataclass, replace

import pytest

from tests.integration.readiness_support import MACHINE, install, readiness, settled
from tests.integration.rights import grant, refused
from tests.sandbox.kube.behaviours import GPU, Behaviour
from tests.sandbox.kube.pods import Crashing
from tests.sandbox.processes import free_port
from tests.sandbox.waiting import eventually
from tests.unit.doctor.objects import DRA, TAINT, claim, claiming_pod, codes, devices, resource_slice
from tests.unit.doctor.test_hosts import host, xid

SECRET = "s3cr3t-value"
MISMATCH = f"proxy http://bob:{SECRET}@proxy\nFailed to initialize NVML: Driver/library version mismatch\nexiting\n"


@dataclass
class Logs(Behaviour):
    """The stack's pods crash with no termination message, as NVIDIA's do."""

    by_node: dict

    def pod_state(self, host, pod):
        log = self.by_node.get(host.machine.name)
        return Crashing(log=log) if log and pod["metadata"]["namespace"] == "gpu" else None


def crash(cluster, by_node):
    cluster.behaviours.append(Logs(by_node))
    cluster.set_machines("train", [replace(MACHINE, name=name) for name in by_node])
    install(cluster)
    eventually(lambda: cluster.kubectl("get", "pods", "-A").count("CrashLoopBackOff") == len(by_node), 60)
    cluster.clear_requests()


def test_logs_tell_crashes_apart_for_those_who_may_read_them(cluster):
    crash(cluster, {"a": MISMATCH, "b": "panic: something new\n"})
    findings = {
        each["code"]: each
        for each in settled(cluster, ["driver_version_mismatch", "device_plugin_crashing"])["findings"]
    }
    assert {code: each["nodes"] for code, each in findings.items()} == {
        "driver_version_mismatch": ["a"],
        "device_plugin_crashing": ["b"],
    }
    assert "panic: something new" in findings["device_plugin_crashing"]["message"]

    cluster.kubectl("create", "clusterrole", "some", "--verb=list", "--resource=nodes,daemonsets.apps,pods,events")
    cluster.kubectl("create", "clusterrolebinding", "some", "--clusterrole=some", "--user=alice")
    alice = str(cluster.kubeconfig_for("alice"))
    result = settled(cluster, ["device_plugin_crashing"], ["not_checked"], kubeconfig=alice)
    assert result["findings"][0]["nodes"] == ["a", "b"]


def test_a_sample_of_logs_speaks_for_many_nodes(cluster):
    crash(cluster, {f"n{index:02}": MISMATCH for index in range(20)})
    (finding,) = readiness(cluster, kubeconfig=grant(cluster, "doctor"))["findings"]
    assert (finding["code"], len(finding["nodes"])) == ("driver_version_mismatch", 20)
    assert eventually(lambda: sum("/log" in request.uri for request in cluster.requests())) <= 8


def test_a_saved_snapshot_gives_the_same_findings_and_holds_no_secret(cluster, tmp_path):
    crash(cluster, {"a": MISMATCH})
    cluster.set_machines("more", [replace(MACHINE, name="b"), replace(MACHINE, name="c", taints=[TAINT])])
    for name, gpus in {"cramped": 2, "pending": 8}.items():
        container = {"name": "main", "image": "example/train:1", "resources": {"limits": {GPU: str(gpus)}}}
        container |= {"command": [f"train --key {SECRET}", SECRET], "env": [{"name": "KEY", "value": SECRET}]}
        metadata = {"name": name, "annotations": {"note": SECRET}}
        cluster.api.post("/api/v1/namespaces/default/pods", {"metadata": metadata, "spec": {"containers": [container]}})
    settled(cluster, ["driver_version_mismatch", "untolerated_taint"], ["gpu_pod_pending", "shared_memory_too_small"])
    path = tmp_path / "snapshot.json"
    doctor = grant(cluster, "doctor")

    def agree():
        live = readiness(cluster, kubeconfig=doctor, save_snapshot=str(path))
        assert readiness(cluster, snapshot=str(path)) | {"cluster_identity": live["cluster_identity"]} == live
        return live

    assert set(codes(eventually(agree, 60))) == {"driver_version_mismatch", "untolerated_taint"}
    assert SECRET not in path.read_text()
    assert (cluster.writes(), refused(cluster)) == ([], set())


def test_gpus_that_come_through_dra_are_ready_and_a_claim_for_too_many_is_explained(cluster, tmp_path):
    cluster.set_machines("train", [MACHINE])
    template = {"metadata": {"labels": {"app": "dra"}}, "spec": {"containers": [{"name": "gpus", "image": "dra:1"}]}}
    spec = {"selector": {"matchLabels": {"app": "dra"}}, "template": template}
    cluster.api.apply({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": DRA}, "spec": spec})
    settled(cluster, ["no_allocatable_gpus"])
    offer = resource_slice() | {"apiVersion": "resource.k8s.io/v1"}
    offer["spec"]["pool"] |= {"name": "a", "resourceSliceCount": 1}
    cluster.api.apply(offer)
    doctor = grant(cluster, "doctor")
    assert readiness(cluster, kubeconfig=doctor, wait=True)["gpus"] == 4

    def explained(reason):
        live = readiness(cluster, kubeconfig=doctor, save_snapshot=str(tmp_path / "saved"))
        assert (
            readiness(cluster, snapshot=str(tmp_path / "saved")) | {"cluster_identity": live["cluster_identity"]}
            == live
        )
        return reason in live["findings"][0]["message"]

    cluster.api.post("/api/v1/namespaces/default/pods", claiming_pod() | {"metadata": {"name": "job"}})
    eventually(lambda: explained("its ResourceClaim gpus does not exist"), 120)
    eight = claim({"exactly": devices(8)}) | {"metadata": {"name": "gpus"}}
    cluster.api.post("/apis/resource.k8s.io/v1/namespaces/default/resourceclaims", eight)
    eventually(lambda: explained("it asks for 8 gpu.nvidia.com, and no node that it selects has more than 4"), 120)


@pytest.mark.slow
def test_a_lost_host_fails_by_name_unless_only_its_cluster_was_asked_for(cluster, ansible, tmp_path):
    cluster.set_machines("rack", [replace(MACHINE, name="a")])
    install(cluster)
    eventually(lambda: cluster.allocatable("a"), 120)
    away = {"ansible_host": "127.0.0.1", "ansible_port": free_port(), "ansible_ssh_args": "-F /dev/null"}
    inventory = {
        "gpu_clusters": {"hosts": {"lab": {"gpu_kubeconfig": cluster.kubeconfig, "gpu_report_dir": tmp_path}}},
        "gpu_hosts": {"hosts": {"a": away | {"gpu_member_of": "lab"}}},
    }
    run = ansible.playbook("playbooks/doctor.yml", inventory=inventory)
    assert (run.rc, "No contact with a:" in run.output) == (2, True)
    assert ansible.playbook("playbooks/doctor.yml", "--limit=lab", inventory=inventory).rc == 0


def test_the_playbook_gives_the_clusters_findings_although_a_host_is_away(cluster, ansible, tmp_path):
    crash(cluster, {"a": "panic: {{ 6 * 7 }}\n"})
    cluster.set_machines("more", [replace(MACHINE, name="b")])
    eventually(lambda: cluster.allocatable("b"), 60)
    away = {"ansible_host": "127.0.0.1", "ansible_port": free_port(), "ansible_ssh_args": "-F /dev/null"}
    # In place of its Python, this host has a script that answers as gpu_host_facts would.
    answer = json.dumps({"ansible_facts": {"gpu_host": host(kernel_log=[xid(79)])["facts"]}})
    (script := tmp_path / "python").write_text(f"#!/bin/sh\ncat >/dev/null\necho '{answer}'\n")
    script.chmod(0o700)
    near = {"ansible_connection": "local", "ansible_become": False, "ansible_python_interpreter": script}
    member = {"gpu_member_of": " lab"}
    inventory = {
        "gpu_clusters": {"hosts": {"lab": {"gpu_provider": "existing", "gpu_kubeconfig": cluster.kubeconfig}}},
        "gpu_hosts": {"hosts": {"a": away | member, "rack2": near | member | {"gpu_node_name": "b "}, "alone": away}},
    }
    variables = {"gpu_report_dir": tmp_path, "gpu_save_snapshot": "true"}
    stats = {"ANSIBLE_SHOW_CUSTOM_STATS": "true"}
    run = ansible.playbook("playbooks/doctor.yml", inventory=inventory, extra_vars=variables, env=stats)
    assert (run.rc, run.changed, cluster.writes()) == (2, 0, [])
    report = json.loads((tmp_path / "lab-doctor.json").read_text())
    found = {(finding["code"], *finding["nodes"]) for finding in report["findings"]}
    assert found == {("device_plugin_crashing", "a"), ("host_not_checked", "a"), ("xid_needs_reboot", "b")}
    assert codes(json.loads((tmp_path / "gpu_hosts-doctor.json").read_text())) == ["host_not_checked"]
    assert "panic: {{ 6 * 7 }}" in run.output.partition("CUSTOM STATS")[2]
    assert cluster.admin_token not in run.output


@pytest.mark.slow
def test_both_playbooks_get_access_and_pools_from_a_cloud(aws, clusters, ansible, tmp_path):
    seeded = aws.seed_cluster("demo")
    aws.client("eks").create_nodegroup(
        clusterName="demo",
        nodegroupName="train",
        subnets=seeded.subnets,
        nodeRole=seeded.node_role_arn,
        instanceTypes=["g5.xlarge"],
        amiType="AL2023_x86_64_NVIDIA",
        scalingConfig={"minSize": 1, "maxSize": 1, "desiredSize": 1},
    )
    aws.settle()
    cluster = clusters["demo"]
    install(cluster)
    (machine,) = eventually(cluster.machines)
    eventually(lambda: cluster.allocatable(machine.name), 60)
    host = {"gpu_provider": "eks", "gpu_report_dir": tmp_path, "gpu_pools": [{"name": "train", "count": 1}]}
    aws.requests.clear()
    inventory = {"gpu_clusters": {"hosts": {"demo": host}}}
    run = ansible.playbook("playbooks/doctor.yml", inventory=inventory)
    assert (run.rc, "1 of 1 nodes ready" in run.output, cluster.writes()) == (0, True, [])
    run = ansible.playbook("playbooks/verify.yml", inventory=inventory)
    assert (run.rc, "1 passed, 0 failed" in run.output, aws.writes) == (0, True, [])


def test_the_playbook_needs_no_inventory_for_a_snapshot(cluster, ansible, tmp_path):
    cluster.set_machines("train", [MACHINE])
    install(cluster)
    eventually(lambda: readiness(cluster, save_snapshot=str(tmp_path / "saved.json"))["ready"], 60)
    variables = {"gpu_snapshot": tmp_path / "saved.json", "gpu_report_dir": tmp_path}
    run = ansible.playbook("playbooks/doctor.yml", inventory={"all": {}}, extra_vars=variables)
    assert (run.rc, "1 of 1 nodes ready, 4 GPUs" in run.output) == (0, True)
    assert (tmp_path / "cluster-doctor.html").exists()
    assert "nothing to diagnose" in ansible.playbook("playbooks/doctor.yml", inventory={"all": {}}).output
