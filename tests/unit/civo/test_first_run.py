"""What a first run meets on a real account: its quota, its sizes, and what a teardown cannot take along."""

import re

import pytest
import yaml
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import GpuReadyError

from tests.contract.expectations import assert_settled, failure, refusal
from tests.contract.test_machines import tend
from tests.contract.test_market import offers
from tests.sandbox.civo.catalog import ORDINARY_QUOTA, SIZES
from tests.sandbox.paths import ROOT
from tests.unit.clusters_support import run_gpu_cluster

PAGE = (ROOT / "docs/providers/civo.md").read_text()
(EXAMPLE,) = yaml.safe_load((ROOT / "inventories/civo/hosts.yml").read_text())["gpu_clusters"]["hosts"].values()


def create(civo, /, **options):
    return run_gpu_cluster(civo, "new", **{"pools": EXAMPLE["gpu_pools"], **options})


def tear_down(civo, **options):
    return run_gpu_cluster(civo, "new", state="absent", **options)


def test_an_ordinary_quota_is_found_before_anything_is_billed(civo):
    civo.cloud.kubernetes.limits = dict(ORDINARY_QUOTA)
    with pytest.raises(GpuReadyError, match="98304 more MB of the quota 'RAM', which is 64512") as caught:
        create(civo)
    assert (caught.value.kind, civo.cloud.writes) == ("quota", [])

    said = str(refusal(civo, civo.pool(count=3), cluster="new", preflight=True))
    assert [unit for unit in ("36 more cores", "'RAM'", "600 more GB") if unit not in said] == []


def test_the_example_has_one_gpu_and_needs_only_the_memory_that_the_page_names(civo):
    civo.cloud.kubernetes.clusters.clear()
    civo.cloud.kubernetes.limits = ORDINARY_QUOTA | {"ram_mb": int(re.search(r"(\d+) GB of memory", PAGE)[1]) * 1024}
    create(civo)
    (pool,) = civo.apply(*EXAMPLE["gpu_pools"], cluster="new")["pools"]
    assert (pool["gpu"], pool["status"], civo.run.warnings) == ({"model": "L40S", "count": 1}, "active", [])


def test_a_quota_that_the_same_run_may_free_is_only_a_doubt(civo):
    civo.apply(civo.pool("old"))
    civo.cloud.kubernetes.limits["cpu_core"] = 30
    assert civo.apply({"name": "old", "state": "absent"}, civo.pool())["changed"]
    assert "24 more cores" in civo.run.warnings[0]
    assert refusal(civo, civo.pool(count=3), {"name": "dashboard", "count": 1}).kind == "quota"


def test_a_pool_can_shrink_over_the_quota_and_grow_when_that_cannot_be_read(civo):
    civo.cloud.faults.inject("denied", "GET /quota")
    civo.apply(civo.pool(count=3))
    assert "Could not check the account's quota" in civo.run.warnings[0]
    civo.cloud.kubernetes.limits = dict(ORDINARY_QUOTA)
    assert (civo.apply(civo.pool(count=2))["changed"], civo.run.warnings) == (True, [])


def test_an_account_without_gpus_is_not_told_that_it_lacks_a_right(civo):
    civo.cloud.kubernetes.gpus_enabled = False
    error = failure(civo, civo.pool())
    assert (error.kind, "available 0" in str(error), "enable GPUs" in str(error)) == ("capacity", True, True)


def test_a_new_clusters_first_pool_may_ask_for_gpus_and_falls_back(civo):
    pool = {"name": "gpu", "gpu": {"model": "L40S", "count": 1}, "fallback": [{"gpu": {"model": "H100", "count": 1}}]}
    civo.cloud.out_of_stock |= {civo.gpu_type, "an.g1.h100.kube.x1"}
    with pytest.raises(GpuReadyError, match=f"(?s)With {civo.gpu_type}.*With an.g1.h100") as caught:
        create(civo, pools=[pool])
    assert caught.value.kind == "capacity"

    civo.cloud.timeline.after(100, lambda: civo.cloud.out_of_stock.remove("an.g1.h100.kube.x1"))
    create(civo, pools=[pool | {"retry_for": 600}])
    result = civo.apply(pool, cluster="new")
    assert (result["changed"], result["pools"][0]["instance_type"]) == (False, "an.g1.h100.kube.x1")


def test_a_first_pool_gets_the_cheapest_of_several_sizes(civo, monkeypatch):
    monkeypatch.setitem(SIZES, "other", SIZES[civo.gpu_type] | {"name": "other"})
    pool = {"name": "gpu", "gpu": {"model": "L40S", "count": 1}}
    create(civo, pools=[pool], prices={"other": 1, civo.gpu_type: 2})
    result = civo.apply(pool, cluster="new")
    assert (result["changed"], result["pools"][0]["instance_type"]) == (False, "other")


def test_an_offer_tells_the_quota_and_the_regions_stock(civo):
    civo.cloud.kubernetes.limits = dict(ORDINARY_QUOTA)
    civo.cloud.kubernetes.region["out_of_capacity"] = True
    (offer,) = offers(civo, model="L40S", count=1)
    assert (offer["quota"]["name"], offer["quota"]["machines"], offer["spot_quota"]) == ("RAM", 0, None)
    assert offer["stock"] == "the region is out of capacity"


@pytest.mark.parametrize(
    ("reply", "gpu", "warns"),
    [
        ({"gpu_count": 1, "gpu_type": "H100"}, {"model": "H100", "count": 1}, False),
        ({"gpu_count": 2, "description": "Small - Nvidia A100 80GB"}, {"model": "A100", "count": 2}, False),
        ({"gpu_count": 1}, {"model": "unknown", "count": 1}, True),
        ({"description": "Small - Nvidia L40S 40GB"}, None, True),
        ({"gpu_count": 1, "gpu_type": "amd.com/MI300X"}, None, True),
        ({"description": "Small - Standard"}, None, False),
    ],
)
def test_a_sizes_gpus_go_by_their_count_and_a_doubt_is_told(civo, monkeypatch, reply, gpu, warns):
    monkeypatch.setitem(SIZES, "g9.kube.small", SIZES[civo.cpu_type] | {"name": "g9.kube.small"} | reply)
    (pool,) = civo.apply(civo.pool(instance_type="g9.kube.small"), check=True)["pools"]
    assert (pool["gpu"], any("state them in gpu" in each for each in civo.run.warnings)) == (gpu, warns)
    civo.apply(civo.pool(instance_type="g9.kube.small", gpu={"model": "B200", "count": 1}), check=True)
    assert civo.run.warnings == []


@pytest.mark.parametrize("options", [{"version": "1.30"}, {"civo": {"type": "talos"}}, {"civo": {"cni": "flannel"}}])
def test_a_new_cluster_of_a_deprecated_kind_is_a_doubt(civo, options):
    create(civo, check=True, **options)
    assert ["deprecat" in each for each in civo.run.warnings] == [True]


def test_a_cluster_that_shows_building_while_it_scales_holds_no_run_up(civo):
    civo.apply(civo.pool(count=3))
    civo.make_stuck("gpua")
    assert run_gpu_cluster(civo, wait_timeout=30)["reachable"]


def test_a_reply_without_the_required_pools_does_not_read_as_a_deletion(civo):
    civo.apply(civo.pool())
    civo.cluster.required.clear()
    assert_settled(civo, civo.pool())


def test_a_teardown_names_the_volumes_that_stay_and_repeats_a_failed_deletion(civo):
    create(civo)
    api = civo.cloud.kubernetes
    api.volumes += [
        {"id": "1", "name": "pvc-checkpoints", "size_gb": 500, "cluster_id": civo.cloud.cluster("new").id},
        {"id": "2", "name": "pvc-other", "size_gb": 5, "cluster_id": civo.cluster.id},
    ]
    api.failing_firewall_deletions = 2
    (kept,) = tear_down(civo, check=True)["kept"]
    assert kept.startswith("the volume 'pvc-checkpoints' (500 GB)")
    tear_down(civo)
    assert "pvc-checkpoints" in civo.run.warnings[0]
    assert "gpuready-new" not in [firewall["name"] for firewall in api.firewalls.values()]


def test_a_teardown_goes_on_when_the_volumes_cannot_be_listed(civo):
    create(civo)
    civo.cloud.faults.inject("denied", "GET /volumes")
    assert not tear_down(civo)["exists"]
    assert "Could not check" in civo.run.warnings[0]


def test_the_page_lists_exactly_the_calls_that_are_made(civo):
    create(civo, version="1.34")
    create(civo, civo={"api_cidrs": "0.0.0.0/0"})
    for pool in (civo.pool(), civo.pool(count=3), {"name": "gpua", "state": "absent"}):
        civo.apply(pool, cluster="new")
    offers(civo)
    civo.apply(civo.pool())
    tend(civo, "replace", civo.machines("gpua")[0][0], 2)
    tear_down(civo, preflight=True)
    tear_down(civo)

    lines = re.search(r"(?s)## Cloud rights.*?```text\n(.*?)```", PAGE)[1].splitlines()
    listed = {f"{line.split()[0]} /{path}" for line in lines for path in line.split()[1:]}
    assert listed == {request.operation.replace("{}", "ID") for request in civo.cloud.requests}
