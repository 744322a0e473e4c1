"""What a first run meets on a real project: CCE's counts and states, the VPC, other pools, and the policy."""

import json
import re

import pytest
import yaml

from tests.contract.expectations import assert_settled, failure, refusal
from tests.contract.test_machines import tend
from tests.sandbox.otc.node_pools import layout, scale
from tests.sandbox.otc.rights import ACTIONS
from tests.sandbox.otc.state import stable_id
from tests.sandbox.otc.wire import OtcError
from tests.sandbox.paths import ROOT

OBS = "https://drivers.obs.eu-de.otc.t-systems.com/NVIDIA-Linux-x86_64-570.86.15.run"


def test_nodes_that_are_being_created_count_once(cce):
    cce.apply(cce.pool(), wait=False)
    cce.clock.sleep(10)
    cce.nodes.gpu_pods = ["ml/job"]
    assert (cce.spec()["count"], cce.member().describe()["status"]["creatingNode"]) == (2, 2)
    assert cce.apply(cce.pool(), check=True)["plan"] == []


def test_a_label_edit_buys_no_machine_while_the_autoscaler_adds_some(cce, monkeypatch):
    def grow(pool):
        cce.member().size = 5
        scale(cce.cloud, cce.cluster, cce.member())
        cce.clock.sleep(10)
        return []

    cce.apply(cce.pool(autoscaling={"min": 2, "max": 10}), cce.pool("gone"))
    with monkeypatch.context() as patch:
        patch.setattr(cce.nodes, "gpu_pods_on", grow)
        cce.apply({"name": "gpua", "labels": {"a": "b"}}, {"name": "gone", "state": "absent"})
    assert {request["spec"]["initialNodeCount"] for request in cce.sent("update_pool")} == {5}


def test_a_stuck_autoscaled_pool_is_freed_by_a_lower_minimum(cce):
    cce.apply(cce.pool(autoscaling={"min": 3, "max": 4}))
    cce.make_stuck("gpua")
    assert cce.apply(cce.pool(autoscaling={"min": 2, "max": 4}), wait_timeout=100)["pools"][0]["status"] == "active"


@pytest.mark.parametrize(
    ("code", "times", "goes_on"),
    [("CCE.01403003", 4, True), ("CCE.01403009", 4, True), ("CCE.01403001", 1, True), ("CCE.01403001", 2, False)],
)
def test_a_403_is_waited_out_if_it_means_busy_and_else_tried_once_more(cce, monkeypatch, code, times, goes_on):
    admit = cce.cloud._admit

    def refusing(route, path, request):
        if route.handler.__name__ == "create_pool" and len(cce.sent("create_pool")) <= times:
            raise OtcError(403, code, "The state does not allow this.")
        admit(route, path, request)

    monkeypatch.setattr(cce.cloud, "_admit", refusing)
    assert cce.apply(cce.pool())["changed"] if goes_on else failure(cce, cce.pool()).kind == "access"


@pytest.mark.parametrize(
    ("phase", "condition", "kind"),
    [
        ("SoldOut", "QuotaInsufficient", "quota"),
        ("Synchronizing", "QuotaInsufficient", "quota"),
        ("Synchronizing", "ResourceInsufficient", "capacity"),
        ("QuotaInsufficient", None, "quota"),
        ("ConfigurationInvalid", None, "other"),
    ],
)
def test_a_pool_that_cannot_grow_says_why_at_once(cce, phase, condition, kind):
    cce.make_foreign_pool("legacy")
    member = cce.member("legacy")
    member.servers.clear()
    member.phase, member.spec["autoscaling"] = phase, {}
    if condition:
        member.conditions = [
            {"type": "Scalable", "status": "False"},
            {"type": condition, "status": "True", "message": "8 of 8 used"},
        ]
    error = refusal(cce, {"name": "legacy"}, wait_timeout=30)
    assert (error.kind, ("8 of 8 used" if condition else phase) in str(error)) == (kind, True)


def test_a_pool_in_an_unknown_state_is_not_taken_as_empty_and_fails_no_run(cce):
    cce.apply(cce.pool(count=0))
    cce.member().phase = "Migrating"
    assert_settled(cce, cce.pool(count=0))
    assert "Migrating" in cce.run.warnings[0]
    cce.nodes.gpu_pods = ["ml/job"]
    assert refusal(cce, {"name": "gpua", "state": "absent"}).kind == "consent"


def test_a_pool_with_several_flavors_is_never_written(cce):
    cce.make_unsized_pool("legacy", "several flavors")
    assert "several flavors" in str(refusal(cce, {"name": "legacy", "labels": {"a": "b"}}))


def test_the_add_on_stays_for_a_pool_whose_second_flavor_has_gpus(cce):
    cce.install_addon()
    cce.make_unsized_pool("legacy", "several flavors")
    cce.member("legacy").template["flavor"] = cce.cpu_type
    assert "the add-on gpu-beta: it serves pool 'legacy'" in cce.tear_down()["kept"]


def test_an_edit_that_will_not_reach_the_nodes_is_told(cce):
    cce.make_foreign_pool("legacy")
    cce.member("legacy").spec |= {"labelPolicyOnExistingNodes": "ignore", "taintPolicyOnExistingNodes": "refresh"}
    cce.apply({"name": "legacy", "labels": {"a": "b"}, "taints": []})
    (warning,) = cce.run.warnings
    assert "labels reach only new nodes" in warning
    assert cce.sent("update_pool")[0]["spec"]["labelPolicyOnExistingNodes"] == "ignore"


def test_a_tag_that_only_an_update_takes_can_be_added_later(cce):
    cce.apply(cce.pool())
    assert cce.apply(cce.pool(tags={"team.name": "a b"}))["changed"]


def test_a_new_pool_follows_the_network_of_the_pools_that_work(cce):
    def network(name):
        member = cce.member(f"{name}-eu-de-01")
        groups = [member.spec.get(key) for key in ("customSecurityGroups", "podSecurityGroups")]
        return member.template["nodeNicSpec"]["primaryNic"]["subnetId"], *groups

    cce.apply(cce.pool("empty", count=0))
    cce.make_foreign_pool("legacy", nodeNicSpec={"primaryNic": {"subnetId": "nodes"}})
    cce.member("legacy").spec |= {"customSecurityGroups": ["workers"], "podSecurityGroups": [{"id": "pods"}]}
    assert_settled(cce, cce.pool("empty", count=0))
    own = {"subnet_id": stable_id("subnet"), "security_groups": []}
    cce.apply(cce.pool(), cce.pool("own", cce=own))
    assert network("gpua") == ("nodes", ["workers"], [{"id": "pods"}])
    assert network("own")[:2] == (stable_id("subnet"), None)

    cce.apply(cce.pool("late"))
    assert network("late")[:2] == (stable_id("subnet"), None)


def test_a_pool_that_is_scaling_is_followed_too(cce):
    cce.make_foreign_pool("legacy", nodeNicSpec={"primaryNic": {"subnetId": "nodes"}})
    cce.member("legacy").phase = "Synchronizing"
    cce.apply(cce.pool())
    assert cce.member().template["nodeNicSpec"]["primaryNic"]["subnetId"] == "nodes"


def test_a_successor_with_another_disk_and_system_keeps_the_layout_and_not_the_image(cce):
    disk = {"size": 100, "volumetype": "SAS"}
    cce.make_foreign_pool("legacy", storage=layout(disk, 70), extendParam={"alpha.cce/NodeImageID": "image-1"})
    changed = {"name": "legacy", "disk": {"size_gb": 300, "encrypted": True}, "cce": {"os": "HCE OS 2.0"}}
    assert cce.apply(changed, allow_replace=["legacy"])["plan"][0]["left_behind"] == ["its image"]
    template = cce.member("legacy-r1-eu-de-02").template
    assert template["storage"] == layout(disk | {"size": 300}, 70)
    assert "alpha.cce/NodeImageID" not in template["extendParam"]


def test_a_successor_encrypts_every_disk_and_names_a_layout_that_no_longer_fits(cce):
    cce.make_tuned_pool("legacy")
    result = cce.apply({"name": "legacy", "disk": {"encrypted": True}}, allow_replace=["legacy"])
    assert result["plan"][0]["left_behind"] == ["the layout of its data disks"]
    keys = [volume["metadata"]["__system__cmkid"] for volume in cce.member("legacy-r1-eu-de-02").volumes]
    assert keys == list(cce.cloud.keys) * 3


@pytest.mark.parametrize("lacking", ["nat_gateways", "snat_rules"])
def test_gpu_nodes_with_no_route_out_are_a_doubt(cce, lacking):
    def doubts(result):
        return result["changed"] and any("cce.public_ip" in each for each in cce.run.warnings)

    getattr(cce.cloud, lacking).clear()
    public = cce.pool(cce={"public_ip": True})
    assert doubts(cce.apply(cce.pool(), check=True))
    assert doubts(cce.gpu_cluster(pools=[cce.pool()], cce={"gpu_driver_url": cce.driver}, check=True))
    assert not doubts(cce.gpu_cluster(pools=[public], cce={"gpu_driver_url": cce.driver}, check=True))
    assert not doubts(cce.apply(public, cce.pool("cpu", instance_type=cce.cpu_type), check=True))
    assert not doubts(cce.gpu_cluster(pools=[cce.pool()], cce={"gpu_driver_url": OBS}))
    assert not doubts(cce.apply(cce.pool()))


def test_a_route_that_may_not_be_read_stops_no_run(cce):
    cce.cloud.faults.inject("denied", "list_nat_gateways")
    assert cce.apply(cce.pool())["changed"]
    assert "Could not check" in cce.run.warnings[0]


def test_the_example_has_one_gpu_and_needs_no_nat_gateway(cce):
    (host,) = yaml.safe_load((ROOT / "inventories/cce/hosts.yml").read_text())["gpu_clusters"]["hosts"].values()
    cce.cloud.nat_gateways.clear()
    cce.gpu_cluster(pools=host["gpu_pools"], cce={"gpu_driver_url": host["cce_gpu_driver_url"]})
    assert cce.run.warnings == []
    (pool,) = cce.apply(*host["gpu_pools"])["pools"]
    assert (pool["gpu"]["count"], sum(cce.sizes().values()), cce.run.warnings) == (1, 1, [])


def test_the_pages_policy_allows_every_call_and_nothing_else(cce):
    page = (ROOT / "docs/providers/cce.md").read_text()
    (statement,) = json.loads(re.search(r"(?s)```json\n(.*?)```", page)[1])["Statement"]
    cce.cloud.policy = set(statement["Action"])
    cce.install_addon(gpu_addon_version="2.8.4")
    cce.gpu_cluster(cce={"gpu_addon_version": "latest"}, credentials=True)
    cce.apply(cce.pool(disk={"encrypted": True}, tags={"a": "b"}))
    tend(cce, "reboot", cce.machines("gpua")[0][0])
    tend(cce, "replace", cce.machines("gpua")[0][0], 2)
    cce.cloud.unlisted_flavors.add(cce.gpu_type)
    cce.apply(cce.pool(count=3))
    cce.tear_down()
    assert [request.operation for request in cce.cloud.requests if request.status == 403] == []
    assert {
        ACTIONS[request.operation] for request in cce.cloud.requests if request.service != "iam"
    } == cce.cloud.policy
