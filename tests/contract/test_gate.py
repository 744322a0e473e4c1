"""A cloud stores a pool's gate and leaves its running nodes in service, or refuses the field and says why."""

import json

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import InputError

from tests.contract.expectations import assert_settled, refusal

KEY = "startup-taint.cluster-autoscaler.kubernetes.io/gpuready"
CLOSED, OWN = {"key": KEY, "effect": "NoSchedule"}, "dedicated=ml:NoSchedule"


@pytest.fixture
def gating(cloud):
    if "gate" not in cloud.costs():
        pytest.skip(f"{cloud.provider} has no gate")
    return cloud


def test_a_cloud_without_it_says_why_and_takes_false(cloud):
    if "gate" not in cloud.costs():
        assert ", as it" in refusal(cloud, cloud.pool(gate=True)).problem
    assert cloud.apply(cloud.pool(gate=False), check=True)["pools"][0]["gate"] is False


def test_it_is_stored_apart_from_the_taints_and_stays_until_it_is_turned_off(gating):
    (pool,) = gating.apply(gating.pool(gate=True, taints=[OWN]))["pools"]
    assert (pool["gate"], gating.spec()["gate"], KEY in str([pool["taints"], gating.spec()])) == (True, True, False)
    assert_settled(gating, gating.pool(gate=True, taints=[OWN]))
    assert gating.apply(gating.pool(taints=[]))["pools"][0]["gate"]
    gating.apply(gating.pool(gate=False))
    assert "gate" not in gating.spec()
    assert_settled(gating, gating.pool(gate=False))


def test_turning_it_on_and_off_under_a_job_needs_no_consent_and_leaves_every_node_open(gating, monkeypatch):
    gating.apply(gating.pool())
    gating.nodes.gpu_pods = ["ml/job"]
    nodes, listed, before_the_update = gating.nodes.api.nodes, gating.nodes.listed, []

    def tainted_by_the_cloud(pool):
        for node in nodes.values():
            before_the_update.append(json.loads(node["metadata"]["annotations"]["gpuready/gate"])["state"])
            node["spec"]["taints"] = [CLOSED]
        return listed(pool)

    monkeypatch.setattr(gating.nodes, "listed", tainted_by_the_cloud)
    for is_on in (True, False):
        (step,) = gating.apply(gating.pool(gate=is_on))["plan"]
        assert (step["class"], [change["field"] for change in step["changes"]]) == ("in_place", ["gate"])
        assert [node["spec"]["taints"] for node in nodes.values()] == [None, None]
    assert before_the_update == ["open"] * 4


def test_a_gate_that_nothing_would_open_is_refused(gating):
    assert "no GPU to test" in refusal(gating, gating.pool(instance_type=gating.cpu_type, gate=True)).problem
    with pytest.raises(InputError, match="set gate: true"):
        gating.apply(gating.pool(taints=[f"{KEY}:NoSchedule"]))
