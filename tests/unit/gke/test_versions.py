"""Pools that follow their control plane."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.records import read_plan

from tests.contract.expectations import assert_settled, refusal
from tests.contract.harness import CLUSTER
from tests.unit.gke.project import DEFAULT_NETWORK

FOLLOWING = {"gke": {"version": " Cluster"}}
OLD, PATCHED, NEXT = "1.34.1-gke.1431000", "1.34.3-gke.1051000", "1.35.1-gke.1396000"


def move_control_plane(cloud, version):
    cloud.cloud.clusters.named(CLUSTER).body["currentMasterVersion"] = version


def notices(result):
    return [(each.subject, each.text.partition(";")[0]) for each in read_plan(result["planned"]).notices]


def test_the_plan_of_an_upgrade_shows_who_follows_and_who_stays_behind(cloud):
    pools = cloud.pool(**FOLLOWING), cloud.pool("fixed")
    cloud.apply(*pools)
    assert notices(cloud.apply(*pools, plan_only=True, cluster_version="1.34")) == []

    planned = cloud.apply(*pools, plan_only=True, cluster_version="1.35")
    change = {"field": "gke.version", "before": PATCHED, "after": "1.35", "class": "disruptive"}
    assert [(step["pool"], step["changes"]) for step in planned["plan"]] == [("gpua", [change])]
    assert notices(planned) == [("pool fixed", "stays at 1.34, 1 minor version behind the control plane")]
    assert not cloud.apply(*pools, cluster_version="1.35")["changed"]

    move_control_plane(cloud, NEXT)
    cloud.nodes.gpu_pods = ["ml/train"]
    assert "allow_disruption" in str(refusal(cloud, *pools))
    assert cloud.apply(*pools, allow_disruption=True)["plan"][0]["changes"] == [change]
    assert [cloud.stored(name).body["version"] for name in ("gpua", "fixed")] == [NEXT, PATCHED]
    assert_settled(cloud, *pools)


@pytest.mark.parametrize("version", ["cluster", "1.35"])
def test_a_new_pool_is_planned_with_the_version_to_come(cloud, version):
    planned = cloud.apply(cloud.pool(gke={"version": version}), check=True, cluster_version="1.35.1")
    assert planned["diff"]["after"]["gpua"]["gke.version"] == "1.35"


def test_a_pool_gets_the_control_planes_own_patch_and_does_not_roll_for_the_next(cloud):
    move_control_plane(cloud, "1.33.5-gke.2100000")
    cloud.apply(cloud.pool(**FOLLOWING))
    move_control_plane(cloud, OLD)
    pools = cloud.pool(**FOLLOWING), cloud.pool("new", **FOLLOWING)
    cloud.apply(*pools, allow_disruption=True)
    assert [cloud.stored(name).body["version"] for name in ("gpua", "new")] == [OLD, OLD]
    move_control_plane(cloud, PATCHED)
    assert_settled(cloud, *pools)


def test_the_pools_of_a_new_cluster_may_follow_it(cloud):
    pool = cloud.pool("default-pool", instance_type=cloud.cpu_type, **FOLLOWING)
    assert cloud.apply(pool, cluster="new", preflight=True, cluster_version="1.33")["changed"]
    cloud.cluster(pools=[pool], version="1.33", gke=DEFAULT_NETWORK)
    assert not cloud.apply(pool, cluster="new")["changed"]
