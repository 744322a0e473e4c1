"""Pools that follow their control plane."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.records import read_plan

from tests.contract.expectations import assert_settled, refusal
from tests.contract.harness import CLUSTER
from tests.eks_account import SYSTEM

FOLLOWING = {"eks": {"version": "Cluster"}}


def test_the_plan_of_an_upgrade_shows_who_follows_and_who_stays_behind(eks):
    pools = eks.pool(**FOLLOWING), eks.pool("fixed")
    eks.apply(*pools)
    planned = eks.apply(*pools, plan_only=True, cluster_version="1.35")
    change = {"field": "eks.version", "before": "1.34", "after": "1.35", "class": "disruptive"}
    assert [(step["pool"], step["changes"]) for step in planned["plan"]] == [("gpua", [change])]
    assert [each.subject for each in read_plan(planned["planned"]).notices] == ["pool fixed"]

    eks.cloud.client("eks").update_cluster_version(name=CLUSTER, version="1.35")
    eks.cloud.settle()
    eks.nodes.gpu_pods = ["ml/train"]
    assert "allow_disruption" in str(refusal(eks, *pools))
    eks.apply(*pools, allow_disruption=True)
    assert [eks.group(name)["version"] for name in ("gpua", "fixed")] == ["1.35", "1.34"]
    assert_settled(eks, *pools)


@pytest.mark.slow
def test_a_new_clusters_pools_may_follow_it_and_state_only_their_gpus(account):
    pools = SYSTEM | FOLLOWING, {"name": "train", "gpu": {"model": "H100", "count": 8}, "count": 1, **FOLLOWING}
    assert account.pools(*pools, preflight=True, cluster_version="1.34")["changed"]
    account.create(*pools, version="1.34")
    result = account.pools(*pools)
    assert (result["changed"], result["pools"][1]["instance_type"]) == (False, "p5.48xlarge")
