"""A cluster from an empty subscription and back."""

import json

import pytest
from ansible.module_utils.testing import patch_module_args
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import GpuReadyError
from ansible_collections.gpuready.k8s.plugins.modules import gpu_cluster

from tests.contract.test_fault_sweep_clusters import TEARDOWN
from tests.unit.aks.networks import NODES, PODS

IDENTITY = "/subscriptions/0/resourceGroups/r/providers/Microsoft.ManagedIdentity/userAssignedIdentities/aks"
GROUP = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/fresh"


def refusal(aks, /, **options):
    aks.forget_requests()
    with pytest.raises(GpuReadyError) as caught:
        aks.build(**options)
    assert aks.cloud.writes == []
    return caught.value


def test_a_cluster_is_made_with_its_group_and_a_system_pool_and_leaves_nothing(aks):
    empty = aks.contents()
    assert aks.build(check=True)["summary"] == [
        "create the resource group 'fresh'",
        "create the cluster with pool 'system'",
    ]
    assert aks.contents() == empty

    cluster = aks.build(version="1.35", pools=[aks.pool()])["cluster"]
    assert (cluster["ours"], cluster["version"], cluster["status"]) == (True, "1.35.6", "active")
    assert aks.made.body["properties"]["autoUpgradeProfile"]["nodeOSUpgradeChannel"] == "None"
    assert "any address" in aks.run.warnings[0]
    assert not aks.build(version="1.35", pools=[aks.pool()])["changed"]
    assert aks.fill(aks.pool())["unlisted_pools"] == []

    assert [aks.build(**TEARDOWN)["changed"] for _ in range(2)] == [True, False]
    assert aks.contents() == empty


@pytest.mark.slow
@pytest.mark.parametrize("system", [{"name": "system"}, {"name": "core-pool", "aks": {"mode": "System"}}])
def test_a_listed_system_pool_comes_with_the_cluster_as_it_was_planned(aks, system):
    pools = [aks.pool(), {"instance_type": aks.cpu_type, "count": 1, "labels": {"a": "b"}, **system}]
    planned = aks.fill(*pools, preflight=True)["plan"][1]["changes"]
    assert ("aks.mode", "System") in [(each["field"], each["after"]) for each in planned]
    aks.build(pools=pools)
    assert [step["pool"] for step in aks.fill(*pools)["plan"]] == ["gpua"]
    assert len(aks.made.pools) == 2


def test_the_options_reach_the_cluster_and_a_later_difference_is_refused(aks):
    options = {
        "tier": "standard",
        "authorized_ip_ranges": "192.0.2.7, 198.51.100.0/24",
        "identity": IDENTITY,
        "service_cidr": "172.20.0.0/16",
        "node_os_upgrades": "nodeimage",
        "tags": {"team": "ml"},
    }
    subnets = {"aks": {"subnet": NODES, "pod_subnet": PODS}}
    aks.build(aks=options, pool_defaults=subnets)
    body = aks.made.body
    assert (body["sku"]["tier"], body["tags"]["team"], aks.run.warnings) == ("Standard", "ml", [])
    assert body["properties"]["apiServerAccessProfile"]["authorizedIPRanges"] == ["192.0.2.7/32", "198.51.100.0/24"]
    assert (aks.made.pools["system"].properties["podSubnetID"], body["identity"]["type"]) == (PODS, "UserAssigned")
    assert not aks.build(aks=options)["changed"]

    others = {"tier": "free", "authorized_ip_ranges": "192.0.2.8", "tags": {"team": "x"}, "node_os_upgrades": "none"}
    assert all(f"aks.{name} differs" in str(refusal(aks, aks=others)) for name in others)
    assert "does not upgrade" in str(refusal(aks, version="1.37"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"create": False}, "gpu_cluster_create"),
        ({"region": None}, "gpu_region"),
        ({"region": "atlantis"}, "atlantis"),
        ({"name": "no good"}, "name that AKS refuses"),
        ({"name": "n" * 63, "resource_group": "g" * 20}, "80 characters"),
        ({"version": "1.34"}, "Use one of: 1.35, 1.36, 1.37"),
        ({"version": "1.36.99"}, "1.36.2"),
        ({"version": "latest"}, "Give a version"),
        ({"aks": {"teir": "free"}}, "Did you mean 'tier'"),
        ({"aks": {"authorized_ip_ranges": "192.0.2.0/33"}}, "faulty range"),
        ({"aks": {"service_cidr": "10.0.0.0/30"}}, "/13 to /28"),
        ({"aks": {"tags": {"gpuready-created-for": "x"}}}, "reserved"),
        ({"pools": [{"name": "a", "instance_type": "Standard_D4s"}]}, "does not offer"),
        ({"pools": [{"name": "system", "state": "absent"}]}, "no System pool"),
        (
            {"pools": [{"name": "system", "instance_type": "Standard_D4s_v5", "aks": {"mode": "User"}}]},
            "no System pool",
        ),
        ({"version": "1.35", "pool_defaults": {"aks": {"version": "1.36"}}}, "ahead of the control plane"),
        ({"pool_defaults": {"aks": {"pod_subnet": PODS}}}, "needs aks.subnet"),
    ],
)
def test_bad_input_creates_nothing(aks, options, said):
    assert said in str(refusal(aks, **options))


def test_all_that_the_subscription_lacks_is_told_at_once(aks):
    aks.cloud.manager.unregistered = {"Microsoft.ContainerService", "Microsoft.Network"}
    aks.cloud.manager.granted = ["*/read"]
    first, *lines = refusal(aks, version="1.33").problem.splitlines()
    assert first == "There are 3 problems:"
    for words in ("az provider register --namespace Microsoft.ContainerService", "resourceGroups/write", "1.33"):
        assert sum(words in line for line in lines) == 1
    assert any("Microsoft.Network" in warning for warning in aks.run.warnings)


def test_a_creation_that_fails_names_the_cause_and_can_be_torn_down(aks):
    empty = aks.contents()
    aks.cloud.fail_next_operation("quota")
    with pytest.raises(GpuReadyError, match="teardown") as caught:
        aks.build()
    assert (caught.value.kind, refusal(aks).kind) == ("quota", "failed")
    aks.build(**TEARDOWN)
    assert aks.contents() == empty


@pytest.mark.slow
def test_a_cluster_that_is_never_built_is_torn_down(aks):
    aks.cloud.operation_seconds = 10**6
    aks.build(wait=False)
    aks.cloud.operation_seconds = 20
    assert not aks.build(**TEARDOWN)["exists"]


def test_a_teardown_needs_consent_where_jobs_may_run_and_spares_a_cluster_with_a_foreign_pool(aks):
    aks.build()
    assert refusal(aks, **TEARDOWN | {"allow_disruption": False}).kind == "consent"
    aks.cloud.seed_pool("new", "theirs", vmSize=aks.cpu_type, mode="System")
    assert aks.build(**TEARDOWN)["stays"]
    assert (list(aks.made.pools), "fresh" in aks.cloud.manager.groups) == (["theirs"], True)


def test_a_group_that_was_there_is_neither_written_nor_deleted(aks):
    aks.cloud.manager.put_group("fresh", {"location": "westus", "tags": {"owner": "it"}})
    before = aks.contents()
    aks.build()
    aks.build(**TEARDOWN)
    assert aks.contents() == before


@pytest.mark.parametrize(
    ("granted", "why"),
    [
        (["*"], "it holds models"),
        (
            [
                "Microsoft.ContainerService/*",
                "Microsoft.Compute/*",
                "Microsoft.Resources/*",
                "Microsoft.Authorization/*",
            ],
            "may not see",
        ),
    ],
)
def test_our_group_stays_if_it_holds_anything_else_even_unseen(aks, granted, why):
    aks.build()
    manager = aks.cloud.manager
    manager.other_resources = [f"{GROUP}/providers/Microsoft.Storage/storageAccounts/models"]
    manager.granted = granted
    result = aks.build(**TEARDOWN)
    assert (result["exists"], why in result["kept"][0], len(manager.other_resources)) == (False, True, 1)


@pytest.mark.slow
def test_what_comes_into_the_group_while_the_cluster_goes_is_spared(aks):
    aks.build()
    others = aks.cloud.manager.other_resources
    aks.cloud.timeline.after(10, lambda: others.append(f"{GROUP}/providers/Microsoft.Storage/storageAccounts/late"))
    assert "late" in aks.build(**TEARDOWN)["kept"][0]


@pytest.mark.parametrize(("stated", "kind"), [({}, "not_found"), ({"create": True}, None)])
def test_the_module_creates_a_cluster_only_where_create_is_stated(aks, capsys, stated, kind):
    options = {"provider": "aks", "name": "typo", "region": "eastus2", "preflight": True, **aks.access(), **stated}
    with patch_module_args(options), pytest.raises(SystemExit):
        gpu_cluster.main()
    result = json.loads(capsys.readouterr().out)
    assert (result.get("failure", {}).get("kind"), result["changed"]) == (kind, kind is None)
