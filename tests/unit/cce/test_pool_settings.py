"""What a pool sends to CCE, and what an update must not lose."""

import base64
import json

import pytest

from tests.contract.expectations import assert_settled, failure, refusal

TAINT = {"key": "dedicated", "value": "ml", "effect": "NoSchedule"}


def test_defaults(cce):
    gpu, cpu = cce.apply(cce.pool(), cce.pool("cpu", instance_type=cce.cpu_type))["pools"]
    assert (gpu["taints"], gpu["gpu"], cpu["taints"]) == (
        ["gpu-node=true:PreferNoSchedule"],
        {"model": "T4", "count": 1},
        [],
    )
    template = cce.member().template
    assert (template["os"], template["runtime"]) == ("HCE OS 2.0", {"name": "containerd"})
    assert (template["rootVolume"], template["dataVolumes"]) == (
        {"size": 50, "volumetype": "SSD"},
        [{"size": 100, "volumetype": "SSD"}],
    )
    assert cce.apply(cce.pool("bare", taints=[]))["pools"][0]["taints"] == []
    assert cce.run.warnings == []


def test_every_option_is_sent_and_read_back(cce):
    options = {
        "os": "Ubuntu 22.04",
        "runtime": "docker",
        "root_disk_size_gb": 80,
        "root_disk_type": "GPSSD",
        "key_pair": "terraform",
        "subnet_id": "subnet-1",
        "security_groups": ["group-1"],
        "max_pods": 32,
        "container_size_gb": 20,
        "agency": "nodes",
        "scale_down_cooldown_minutes": 30,
        "priority": 2,
        "public_ip": True,
        "public_ip_mbps": 50,
    }
    pool = cce.pool(disk={"size_gb": "200", "type": "essd"}, tags={"owner": "ml"}, cce=options)
    cce.apply(pool)

    assert (cce.spec()["cce"], cce.spec()["disk"]) == (options, {"size_gb": 200, "type": "ESSD", "encrypted": False})
    assert cce.member().template["userTags"] == [
        {"key": "owner", "value": "ml"},
        {"key": "gpuready-created-for", "value": "prod"},
    ]
    assert list(cce.cloud.key_pairs) == ["terraform"]
    assert_settled(cce, pool)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"instance_type": "pi2.2xlarge4"}, "Did you mean 'pi2.2xlarge.4'"),
        ({"instance_type": ["pi2.2xlarge.4", "pi2.4xlarge.4"]}, "several flavors"),
        ({"spot": True}, "not offered by CCE"),
        ({"disk": {"size_gb": 50}}, "100 to 32768"),
        ({"disk": {"type": "sata"}}, "SATA"),
        ({"disk": {"key": "nope"}}, "no such key"),
        ({"cce": {"key_pair": "nope"}}, "no such key pair"),
        ({"cce": {"runtime": "cri-o"}}, "containerd, docker"),
        ({"cce": {"post_install": "x" * 8000}}, "10240"),
        ({"cce": {"gpu_addon": True}}, "belongs to the cluster"),
        ({"labels": {"cce.cloud.com/x": "y"}}, "reserved"),
        ({"labels": {f"k{number}": "v" for number in range(16)}}, "room for 15"),
        ({"tags": {f"k{number}": "v" for number in range(8)}}, "room for 7"),
        ({"tags": {"team.name": "x"}}, "in a new pool"),
        ({"tags": {"team": "x" * 44}}, "in a new pool"),
        ({"cce": {"public_ip_mbps": 50}}, "no public address"),
        ({"cce": {"public_key": "~/.ssh/id_rsa.pub"}}, "not an OpenSSH public key"),
        ({"cce": {"autoscaler": True}}, "belongs to the cluster"),
        ({"tags": {"system": "x"}}, "CCE refuses"),
    ],
)
def test_bad_input_fails_before_any_write(cce, fields, said):
    assert said in str(refusal(cce, cce.pool("good"), cce.pool(**fields)))


def test_a_pool_that_is_full_of_labels_and_tags_can_be_updated(cce):
    def full(value):
        return cce.pool(labels={f"k{n}": value for n in range(15)}, tags={f"k{n}": value for n in range(7)})

    cce.apply(full("a"))
    assert cce.apply(full("b"))["changed"]


def test_a_script_is_always_encoded_and_never_shown(cce):
    """The word `date` is valid Base64 itself."""
    pool = cce.pool(cce={"post_install": "date", "pre_install": "login hunter2\r\n"})
    shown = json.dumps([cce.info(pools=[pool]), cce.apply(pool), cce.info()])
    sent = cce.member().template["extendParam"]
    assert base64.b64decode(sent["alpha.cce/postInstall"]) == b"date"
    assert base64.b64decode(sent["alpha.cce/preInstall"]) == b"login hunter2\n"
    assert "hunter2" not in shown
    assert sent["alpha.cce/preInstall"] not in shown

    assert_settled(cce, cce.pool(cce={"post_install": "date\n"}))
    assert "post_install" in str(refusal(cce, cce.pool(cce={"post_install": "uptime"})))
    cce.apply(cce.pool(cce={"post_install": []}), allow_replace=["gpua"])
    inherited = cce.member("gpua-r1-eu-de-01").template["extendParam"]
    assert (inherited["alpha.cce/preInstall"], "alpha.cce/postInstall" in inherited) == (
        sent["alpha.cce/preInstall"],
        False,
    )


@pytest.mark.parametrize(
    "change", [{"autoscaling": {"min": 1, "max": 12}}, {"labels": {"a": "b"}}, {"tags": {"a": "b"}}]
)
def test_an_update_keeps_the_size_that_the_autoscaler_chose(cce, change):
    cce.make_foreign_pool("legacy")
    cce.cloud.autoscale("prod", "legacy", 4)
    assert cce.member("legacy").spec["initialNodeCount"] == 2

    cce.apply({"name": "legacy", **change})
    cce.cloud.settle()

    assert cce.sizes() == {"legacy": 4}


def grow_before_the_write(cce, monkeypatch, size):
    monkeypatch.setattr(cce.nodes, "gpu_pods_on", lambda pool: cce.autoscale("gpua", size) or [])


def test_growth_between_the_plan_and_the_write_is_kept(cce, monkeypatch):
    cce.apply(cce.pool(autoscaling={"min": 1, "max": 8}), cce.pool("gone"))
    grow_before_the_write(cce, monkeypatch, 6)
    cce.apply({"name": "gpua", "labels": {"a": "b"}}, {"name": "gone", "state": "absent"})
    assert cce.sizes() == {"gpua-eu-de-01": 6}


def test_a_shrink_that_nobody_has_checked_is_not_sent(cce, monkeypatch):
    cce.apply(cce.pool(autoscaling={"min": 1, "max": 8}), cce.pool("gone"))
    grow_before_the_write(cce, monkeypatch, 6)
    error = failure(cce, cce.pool(autoscaling={"min": 1, "max": 4}), {"name": "gone", "state": "absent"})
    assert (error.kind, cce.sizes()) == ("conflict", {"gpua-eu-de-01": 6})


def test_an_update_repeats_labels_taints_and_the_autoscalers_settings(cce):
    cce.make_foreign_pool("legacy", k8sTags={"team": "ml", "node.kubernetes.io/role": "gpu"})
    member = cce.member("legacy")
    labels, scaling = dict(member.template["k8sTags"]), dict(member.spec["autoscaling"])
    assert_settled(cce, *cce.info()["specs"])

    cce.apply({"name": "legacy", "autoscaling": {"min": 1, "max": 9}})

    assert "cce.cloud.com/cce-nodepool-id" in labels
    assert cce.sent("update_pool")[0]["spec"]["nodeTemplate"] == {"k8sTags": labels, "taints": [TAINT]}
    assert member.template["userTags"] == [{"key": "Terraform", "value": "true"}]
    assert member.spec["autoscaling"] == scaling | {"maxNodeCount": 9}


def test_a_pool_in_any_zone_with_an_old_disk_type_is_adopted_and_replaced(cce):
    cce.make_foreign_pool("legacy", az="random")
    cce.member("legacy").template["dataVolumes"][0]["volumetype"] = "SATA"
    assert_settled(cce, *cce.info()["specs"])

    bigger = {"name": "legacy", "instance_type": cce.bigger_gpu_type}
    assert "SATA" in str(refusal(cce, bigger, allow_replace=["legacy"]))
    cce.apply(bigger | {"disk": {"type": "SSD"}}, allow_replace=["legacy"])
    assert cce.sizes() == {"legacy-r1-random": 2}


def test_gpus_come_from_the_flavors_specs(cce):
    del cce.cloud.flavors["p3.4xlarge.8"]["pci_passthrough:alias"]
    two, silent = cce.apply(cce.pool(instance_type="pi2.4xlarge.4"), cce.pool("b", instance_type="p3.4xlarge.8"))[
        "pools"
    ]
    assert (two["gpu"], silent["gpu"]) == ({"model": "T4", "count": 2}, {"model": "unknown", "count": 1})
    assert "State them in gpu" in cce.run.warnings[0]

    cce.cloud.unlisted_flavors.add("pi2.4xlarge.4")
    assert cce.live()["gpu"] == two["gpu"]


def test_warnings_about_the_cluster(cce):
    cce.cluster.network_mode = "overlay_l2"
    del cce.cluster.addons["autoscaler"]
    cce.apply(cce.pool(instance_type=cce.cpu_type), check=True)
    assert cce.run.warnings == []
    assert cce.apply(cce.pool(autoscaling={"min": 1, "max": 2}))["changed"]
    network, autoscaler = cce.run.warnings
    assert ("overlay_l2" in network, "vpc-router" in network, "autoscaler" in autoscaler) == (True, True, True)


def test_writes_wait_for_a_busy_cluster_and_stop_at_one_that_sleeps(cce):
    cce.cluster.phase = "Upgrading"
    cce.cloud.timeline.after(300, lambda: setattr(cce.cluster, "phase", "Available"))
    assert cce.apply(cce.pool())["changed"]
    assert [request.status for request in cce.cloud.writes] == [200, 201]
    cce.cluster.phase = "Hibernation"
    assert "Hibernation" in str(refusal(cce, cce.pool(count=3)))
