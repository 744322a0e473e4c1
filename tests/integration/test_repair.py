"""The playbook repair, on a real API server."""

import json
from dataclasses import replace

import pytest

from tests.integration.readiness_support import MACHINE, install
from tests.integration.rights import grant, refused
from tests.sandbox.catalog import CLOUDS
from tests.sandbox.clouds import stand_in
from tests.sandbox.kube.behaviours.workloads import GpuWorkloads, Health
from tests.sandbox.waiting import eventually

pytestmark = pytest.mark.slow

TRAIN = "/api/v1/nodes?labelSelector=gpuready/pool=train"
CANNOT_REBOOT = {"civo"}
WITH_MACHINES = [name for name, cloud in CLOUDS.items() if cloud.fleet and cloud.fleet.provider != "existing"]


def said(run):
    return " ".join(run.output.split())


def marks(node):
    ours = {"gpuready/maintenance", "gpuready/cordoned-for"} & set(node["metadata"].get("annotations", ()))
    return bool(node["spec"].get("unschedulable")), ours


def start_job(cluster, node):
    container = {"name": "main", "image": "train:1", "resources": {"limits": {"nvidia.com/gpu": 1}}}
    spec = {"nodeName": node, "containers": [container], "terminationGracePeriodSeconds": 0}
    cluster.api.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "llama"}, "spec": spec})
    eventually(lambda: cluster.api.get("/api/v1/namespaces/default/pods/llama")["status"]["phase"] == "Running")


@pytest.mark.long
@pytest.mark.parametrize("name", WITH_MACHINES)
def test_a_clouds_machine_is_rebooted_and_then_replaced(name, clusters, ansible, tmp_path):
    member = CLOUDS[name].fleet
    with stand_in(name, clusters.create) as cloud:
        cloud.seed_cluster("demo")
        inventory = {"gpu_clusters": {"hosts": {"demo": member.host_variables | {"gpu_report_dir": str(tmp_path)}}}}

        def play(playbook, **variables):
            return ansible.playbook(
                f"playbooks/{playbook}.yml", inventory=inventory, env=cloud.env, extra_vars=variables
            )

        assert play("cloud").rc == 0
        cluster = clusters["demo"]
        (old,) = cluster.api.items(TRAIN)
        asked = {"gpu_repair_nodes": old["metadata"]["name"], "gpu_repair_reason": "Xid 79", "gpu_repair_timeout": 180}
        start_job(cluster, old["metadata"]["name"])

        run = play("repair", **asked, gpu_allow_disruption="train")
        (node,) = cluster.api.items(TRAIN)
        if member.provider in CANNOT_REBOOT:
            assert (run.rc, marks(node)[0], "only replace is left" in said(run)) == (2, True, True)
        else:
            assert (run.rc, marks(node), node["metadata"]["uid"]) == (0, (False, set()), old["metadata"]["uid"])
            assert node["status"]["nodeInfo"]["bootID"] != old["status"]["nodeInfo"]["bootID"]
        assert "stops default/llama" in said(run)
        (evidence,) = (json.loads(path.read_text()) for path in tmp_path.glob("demo-repair-*-before.json"))
        assert evidence["provider_id"] == old["spec"]["providerID"]
        assert "<serial>" in "".join(evidence["nvidia_smi"])

        asked["gpu_repair_action"] = "replace"
        assert "the cloud may have no other" in said(play("plan", **asked, gpu_plan_for="repair"))
        run = play("repair", **asked, gpu_approved_plan=str(tmp_path))
        (new,) = cluster.api.items(TRAIN)
        assert (run.rc, marks(new)) == (0, (False, set()))
        assert new["spec"]["providerID"] != old["spec"]["providerID"]
        assert cluster.allocatable(new["metadata"]["name"]) >= 1
        assert "gpuready-replacements" not in cluster.kubectl("get", "configmaps", "-n", "kube-system")
        assert [secret for secret in member.secrets for each in ansible.runs if cloud.env[secret] in each.output] == []


def test_a_node_is_listed_drained_and_returned_with_the_printed_rights(cluster, ansible, tmp_path):
    faults = {"a": Health(smi={"remapped_row_failure": "Yes"})}
    cluster.behaviours.append(GpuWorkloads(faults))
    cluster.set_machines("train", [replace(MACHINE, name=name) for name in "abc"])
    install(cluster)
    eventually(lambda: all(map(cluster.allocatable, "abc")), 60)
    start_job(cluster, "a")
    rack = {"gpu_kubeconfig": grant(cluster, "doctor", "drain", "verify", "repair"), "gpu_report_dir": str(tmp_path)}

    def play(*arguments, twin=False, **variables):
        inventory = {"gpu_clusters": {"hosts": {"rack": rack, **({"twin": rack} if twin else {})}}}
        run = ansible.playbook("playbooks/repair.yml", *arguments, inventory=inventory, extra_vars=variables)
        return run.rc, said(run), marks(cluster.api.get("/api/v1/nodes/a"))[0]

    rc, words, is_out = play()
    assert (rc, "To be repaired: 1 of 3" in words, "replace unchanged GPU" in words, is_out) == (0, True, True, False)
    rc, words, is_out = play(gpu_repair_nodes="a", gpu_allow_disruption=True, twin=True)
    assert (rc, "rack, twin each have a node a" in words, is_out) == (2, True, False)
    rc, words, is_out = play("--check", gpu_repair_nodes="a", gpu_repair_action="drain")
    assert (rc, "gpu_allow_disruption=" in words, is_out) == (2, True, False)
    rc, words, is_out = play("-e", "gpu_repair_reason=Xid 64", gpu_repair_nodes=" A ,", gpu_allow_disruption=True)
    assert "drain out of service Xid 64" in words
    assert (rc, "only replace is left: have its hardware replaced" in words, is_out) == (2, True, True)
    faults.clear()
    assert play(gpu_repair_nodes="a", gpu_repair_action="return")[::2] == (0, False)
    assert refused(cluster) == set()
