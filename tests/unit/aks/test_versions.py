"""Agent pools that follow their control plane."""

from ansible_collections.gpuready.k8s.plugins.module_utils._plan.records import read_plan

from tests.contract.expectations import assert_settled, refusal

FOLLOWING = {"aks": {"version": "cluster"}}


def test_a_pool_follows_to_the_control_planes_own_patch_and_the_plan_names_who_stays(aks):
    pool = aks.pool(**FOLLOWING)
    aks.apply(pool)
    aks.cluster.version, aks.nodes.gpu_pods = "1.35.2", ["ml/train"]
    assert "allow_disruption" in str(refusal(aks, pool))
    notices = read_plan(aks.apply(pool, {"name": "system"}, plan_only=True)["planned"]).notices
    assert [each.subject for each in notices if "1 minor version behind" in each.text] == ["pool system"]

    aks.apply(pool, aks.pool("new", **FOLLOWING), allow_disruption=True)
    assert [aks.held(name)["currentOrchestratorVersion"] for name in ("gpua", "new")] == ["1.35.2"] * 2
    aks.cluster.version = "1.35.6"
    assert_settled(aks, pool)


def test_the_pools_of_a_new_cluster_may_follow_it(aks):
    system = {"name": "system", "instance_type": aks.cpu_type, **FOLLOWING}
    assert aks.fill(system, preflight=True, cluster_version="1.35")["changed"]
    aks.build(pools=[system], version="1.35")
    assert not aks.fill(system)["changed"]
