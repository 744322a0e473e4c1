"""What AKS's API can tell before the first write to a pool."""

import pytest

from tests.contract.expectations import refusal
from tests.unit.aks.networks import ELSEWHERE, NODES, OTHER_NODES, PODS
from tests.unit.aks.test_agent_pools import RESERVATION

POOLS = "Microsoft.ContainerService/managedClusters/agentPools"


def test_an_ordinary_pool_gives_no_warning_and_a_settled_one_no_check(aks):
    aks.apply(aks.pool())
    assert aks.run.warnings == []
    aks.forget_requests()
    aks.apply(aks.pool())
    assert {each.operation for each in aks.cloud.requests} == {
        "managedClusters/read",
        "managedClusters/agentPools/read",
        "skus/read",
    }


def test_all_that_cannot_work_is_refused_at_once(aks):
    aks.cloud.seed_cluster("own", vnetSubnetID=NODES).body["identity"] = {"type": "SystemAssigned"}
    aks.cloud.manager.granted = ["*/read"]
    pools = [
        aks.pool("a", reservation=RESERVATION),
        aks.pool("b", aks={"pod_subnet": PODS}),
        aks.pool("c", aks={"subnet": ELSEWHERE}),
        aks.pool("d", disk={"type": "ephemeral", "size_gb": 320}),
        aks.pool("e", instance_type=aks.cpu_type, disk={"type": "ephemeral"}),
    ]
    first, *lines = refusal(aks, *pools, cluster="own").problem.splitlines()
    assert first == "There are 6 problems:"
    for words in ("user-assigned", "has no pod subnets", "another virtual network", "176 GB", "no ephemeral", "/write"):
        assert sum(words in line for line in lines) == 1


def test_a_plan_by_a_reader_only_warns_of_the_rights_that_the_run_will_need(aks):
    aks.cloud.manager.granted = ["*/read"]
    assert aks.apply(aks.pool(), check=True)["changed"]
    assert f"{POOLS}/write" in aks.run.warnings[0]


def test_no_successor_is_built_if_the_old_pool_could_not_be_deleted(aks):
    aks.apply(aks.pool())
    aks.cloud.manager.granted = ["*/read", f"{POOLS}/write"]
    assert f"{POOLS}/delete" in str(refusal(aks, aks.pool(spot=True), allow_replace=["gpua"]))

    aks.cloud.manager.granted = ["*"]
    aks.lock("gpua")
    aks.apply(aks.pool(spot=True), allow_replace=["gpua"], check=True)
    assert "lock 'keep'" in aks.run.warnings[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "properties", "words"),
    [
        ({"sku": {"name": "Automatic"}}, {}, "--excluded-ns gpu-stack"),
        ({}, {"networkProfile": {"networkPlugin": "none"}}, "no CNI"),
        ({}, {"networkProfile": {"outboundType": "userDefinedRouting"}}, "route out"),
        ({}, {"supportPlan": "KubernetesOfficial"}, "1.34, which AKS no longer supports"),
    ],
)
def test_a_doubt_is_a_warning(aks, body, properties, words):
    cluster = aks.cloud.seed_cluster("own", vnetSubnetID=NODES)
    cluster.body |= body
    cluster.body["properties"] |= properties
    assert aks.apply(aks.pool(aks={"subnet": OTHER_NODES}), cluster="own")["changed"]
    assert [words in warning for warning in aks.run.warnings] == [True]
