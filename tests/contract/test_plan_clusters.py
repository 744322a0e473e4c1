"""The plan of gpu_cluster names what its run then writes. integration/test_plan_playbook.py has the roles' part."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.approval import excesses
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.manager import EksManager

from tests.contract.harness import CLUSTER
from tests.contract.test_fault_sweep_clusters import DRIVER, TEARDOWN, EmptyCluster, started
from tests.contract.test_plan import as_plan, flags_of, on, text
from tests.contract.written import Watch, Written, planned_objects
from tests.eks_account import NAME, open_account
from tests.unit.clusters_support import run_gpu_cluster
from tests.unit.gke.project import MEGA, Project


def plan_and_apply(provider, stand_in, run, **options):
    watch = Watch(provider, stand_in)
    result = run(plan_only=True, **options)
    assert watch.written() == set()
    run(**{"allow_disruption": True, **options})
    assert watch.written() == planned_objects(result) != set()
    return result


def test_eks(monkeypatch):
    monkeypatch.setattr(EksManager, "_kube", EmptyCluster())
    pool = {"name": "train", "instance_type": "g5.xlarge", "autoscaling": {"min": 0, "max": 1}}
    with open_account(monkeypatch) as account:
        options = {"pools": [pool], "version": "1.34"}

        def whole_plan():
            only = {"plan_only": True, "preflight": True}
            return as_plan(account.cluster(**only, **options), account.pools(pool, **only))

        assert account.cluster(plan_only=True, preflight=True, **options)["account"] == "123456789012"
        approved = whole_plan()
        kinds = [change.kind for change in approved.changes]
        assert {"VPC", "subnet", "NAT gateway", "launch template", "Deployment"} <= set(kinds)
        assert kinds.count("IAM role") == 3

        account.prepare(pool)
        assert excesses(whole_plan(), approved) == []
        assert flags_of(plan_and_apply("eks", account.aws, account.cluster, **options)) == {"open_api"}
        assert excesses(whole_plan(), approved) == []
        assert f"! cluster {NAME} its API is open to the world" in text(account.cluster(plan_only=True))

        limited = {"tags": {"a": "b"}, "public_access_cidrs": ["192.0.2.0/24"]}
        result = plan_and_apply("eks", account.aws, account.cluster, version="1.35", eks=limited)
        assert (flags_of(result), "version 1.34 -> 1.35" in text(result)) == ({"irreversible"}, True)
        assert account.cluster(plan_only=True)["planned"]["notices"] == []
        opened = account.cluster(plan_only=True, eks={"public_access_cidrs": ["0.0.0.0/0"]})
        assert flags_of(opened) == {"open_api"}


def test_gke(monkeypatch):
    with started(Project, monkeypatch) as cloud:
        everything = cloud.cluster(
            plan_only=True, preflight=True, pools=[MEGA], gke={"kubernetes_account": {"name": "train"}}
        )
        assert "+ networks 9 networks, 9 subnets, 9 firewall rules" in text(everything)
        assert "ServiceAccount default/train" in text(everything)

        watch = Watch("gke", cloud.cloud)
        options = {"version": "1.33", "gke": {"network": "default"}}
        result = cloud.cluster(plan_only=True, **options)
        cloud.cluster(**options)
        # It comes in the cluster's own request.
        assert watch.written() | {Written("pool", "default-pool")} == planned_objects(result)
        assert flags_of(result) == {"open_api"}
        assert cloud.apply(cloud.pool(), cluster="new", check=True)["unlisted_pools"] == []

        edits = {"authorized_networks": ["192.0.2.0/24"], "dashboard": False}
        result = plan_and_apply(
            "gke", cloud.cloud, cloud.cluster, version="1.34", gke=edits, kubeconfig=TEARDOWN["kubeconfig"]
        )
        assert (flags_of(result), as_plan(result).consent_needed) == (
            {"irreversible"},
            {"gpu_allow_disruption": "true"},
        )
        assert result["planned"]["refusals"]


@on("civo")
@pytest.mark.parametrize(("cidrs", "flags"), [([], {"open_api"}), (["192.0.2.0/24"], set())])
def test_civo(cloud, cidrs, flags):
    pools = [cloud.pool(labels={"team": "ml"}), cloud.pool("second")]
    options = {"pools": pools, "civo": {"api_cidrs": cidrs or None}}
    watch = Watch("civo", cloud.cloud)
    only = {"plan_only": True, "preflight": True}
    results = run_gpu_cluster(cloud, "new", **only, **options), cloud.apply(*pools, cluster="new", **only)
    run_gpu_cluster(cloud, "new", **options)
    cloud.apply(*pools, cluster="new")
    assert (watch.written(), flags_of(*results)) == (planned_objects(*results), flags)


@on("aks")
@pytest.mark.parametrize(("ranges", "flags"), [(None, {"open_api"}), (["192.0.2.0/24"], set())])
def test_aks(cloud, ranges, flags):
    place = {"resource_group": "fresh", "region": "eastus2"}
    options = {"pools": [cloud.pool()], "aks": {"authorized_ip_ranges": ranges}, "create": True, **place}

    def whole_plan():
        only = {"plan_only": True, "preflight": True}
        return run_gpu_cluster(cloud, "new", **only, **options), cloud.apply(
            cloud.pool(), cluster="new", **only, **place
        )

    watch, approved = Watch("aks", cloud.cloud), whole_plan()
    run_gpu_cluster(cloud, "new", **options)
    assert excesses(as_plan(*whole_plan()), as_plan(*approved)) == []
    assert ("open to the world" in text(*whole_plan())) == bool(flags)
    cloud.apply(cloud.pool(), cluster="new", **place)
    # The first pool comes in the cluster's own request.
    assert (watch.written() | {Written("pool", "system")}, flags_of(*approved)) == (planned_objects(*approved), flags)

    removal = plan_and_apply(
        "aks", cloud.cloud, lambda **given: run_gpu_cluster(cloud, "new", **given), **TEARDOWN, **place
    )
    assert ("disks" in text(removal), flags_of(removal)) == (True, {"irreversible"})


@on("cce")
def test_cce(cloud):
    def change(**options):
        return plan_and_apply("cce", cloud.cloud, lambda **given: run_gpu_cluster(cloud, CLUSTER, **given), **options)

    result = change(cce={"gpu_addon": True, "gpu_driver_url": f"{DRIVER}?Signature=marker-secret"})
    assert "marker-secret" not in str([result["planned"], cloud.run.masked(result["diff"])])
    change(cce={"gpu_driver_url": DRIVER})
    cloud.apply(cloud.pool())
    assert flags_of(change(cce={"gpu_addon": False}, kubeconfig=TEARDOWN["kubeconfig"])) == {"gpu_gap"}


def test_the_removal_from_a_cluster_that_stays(cloud):
    cloud.apply(cloud.pool())
    plan_and_apply(cloud.provider, cloud.cloud, lambda **given: run_gpu_cluster(cloud, **given), **TEARDOWN)
