"""gpu_fleet_info and playbooks/fleet.yml, on the real control plane."""

import json
from dataclasses import replace

import pytest

from tests.integration.readiness_support import MACHINE, install, readiness
from tests.integration.rights import grant
from tests.sandbox.waiting import eventually
from tests.unit.doctor.objects import DRA, claim, daemonset, resource_slice
from tests.unit.fleet.support import by_name, cards, fleet, job


@pytest.fixture
def busy(cluster):
    """Two nodes of four GPUs, of which a job holds three, and a job that waits for eight."""
    cluster.set_machines("train", [replace(MACHINE, name=name) for name in "ab"])
    install(cluster)
    eventually(lambda: cluster.allocatable("a") == cluster.allocatable("b") == 4, 120)
    for pod in (job(gpus=3, namespace="gpu"), job("big", None, 8, "gpu")):
        cluster.api.post("/api/v1/namespaces/gpu/pods", pod)
    return cluster


def test_the_doctors_rights_and_its_snapshot_give_the_same_count(busy, tmp_path):
    version = {"apiVersion": "resource.k8s.io/v1"}
    offered = resource_slice(2) | version
    offered["spec"] |= {"nodeName": "dra", "pool": {"name": "dra", "generation": 1, "resourceSliceCount": 1}}
    busy.set_machines("dra", [replace(MACHINE, name="dra", gpus=0, labels={})])
    driver = daemonset(DRA, nodeSelector={"runs": "nowhere"}) | {"metadata": {"name": DRA, "namespace": "gpu"}}
    driver["spec"]["selector"] = {"matchLabels": {"app": DRA}}
    driver["spec"]["template"]["metadata"] = {"labels": {"app": DRA}}
    busy.api.apply(offered, claim() | version, driver | {"apiVersion": "apps/v1"})
    held = {"request": "gpu", "driver": "gpu.nvidia.com", "pool": "dra", "device": "gpu-0"}
    status = json.dumps({"status": {"allocation": {"devices": {"results": [held]}}}})
    busy.kubectl("-n", "gpu", "patch", "resourceclaim", "gpus", "--subresource=status", "--type=merge", "-p", status)
    kubeconfig = grant(busy, "doctor")
    busy.clear_requests()

    live = fleet(kubeconfig=kubeconfig)["totals"]
    assert (cards(live), live["pending"], live["largest_job"]) == ((10, 4, 6, 0), 8, 4)
    assert busy.writes() == []
    readiness(busy, save_snapshot=str(tmp_path / "saved.json"))
    assert fleet(snapshot=str(tmp_path / "saved.json"))["totals"] == live

    busy.kubectl("delete", "clusterrolebinding", "gpuready-doctor")
    busy.kubectl("create", "clusterrole", "some", "--verb=list", "--resource=nodes")
    busy.kubectl("create", "clusterrolebinding", "some", "--clusterrole=some", "--user=alice")
    eventually(lambda: fleet(kubeconfig=kubeconfig)["totals"]["requested"] is None, 60)


def test_the_report_is_written_before_an_unreachable_cluster_fails_the_run(busy, ansible, tmp_path):
    hosts = {"down": {"gpu_kubeconfig": tmp_path / "missing"}, "lab": {"gpu_kubeconfig": busy.kubeconfig}}
    inventory = {"gpu_clusters": {"hosts": hosts}}
    run = ansible.playbook("playbooks/fleet.yml", inventory=inventory, extra_vars={"gpu_report_dir": tmp_path})

    assert (run.rc, run.failed, run.changed) == (2, 1, 0)
    assert "8 GPUs in 1 cluster: 3 requested, 5 free, 0 out of service. Not reached: down." in run.output
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fleet.csv", "fleet.html", "fleet.json"]
    assert "missing" in by_name(json.loads((tmp_path / "fleet.json").read_text())["clusters"])["down"]["error"]


@pytest.mark.slow
def test_a_clouds_pools_count_whether_or_not_the_inventory_lists_them(aws, ansible, tmp_path):
    aws.seed_cluster("demo")
    pools = [{"name": "train", "instance_type": "g5.12xlarge", "count": 1}]
    host = {"gpu_provider": "eks", "gpu_report_dir": tmp_path, "gpu_fleet_measure_use": False}
    built = ansible.playbook(
        "playbooks/cloud.yml", inventory={"gpu_clusters": {"hosts": {"demo": host | {"gpu_pools": pools}}}}
    )
    aws.requests.clear()
    hosts = {"demo": host | {"gpu_prices": {"g5.12xlarge": 6}}, "typo": host}
    run = ansible.playbook("playbooks/fleet.yml", inventory={"gpu_clusters": {"hosts": hosts}})

    report = json.loads((tmp_path / "fleet.json").read_text())
    assert (built.rc, run.failed, aws.writes, report["unreachable_clusters"]) == (0, 1, [], ["typo"])
    assert [(each["name"], each["models"], each["free"], each["cost_per_hour"]) for each in report["pools"]] == [
        ("train", ["A10G"], 4, 6)
    ]
