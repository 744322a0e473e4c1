"""Offers, quotas, stock-outs and single machines on GKE."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import QuotaError
from ansible_collections.gpuready.k8s.plugins.module_utils._services.providers import PROVIDERS

from tests.contract.expectations import assert_settled, failure, refusal
from tests.contract.test_machines import tend
from tests.contract.test_market import offers
from tests.unit.gke.project import DEFAULT_NETWORK, A, B, C

H100 = {"instance_type": "a3-highgpu-1g"}
FLEX = {"autoscaling": {"min": 0, "max": 4}, "gke": {"flex_start": True}}


def test_an_offer_has_its_zones_quota_reservations_and_stock(cloud):
    cloud.cloud.seed_reservation("block", C, "a3-megagpu-8g", 3)
    cloud.cloud.market.family_limits |= {"NVIDIA_H100_MEGA": 24, "NVIDIA_H100": 0}
    cloud.cloud.out_of_stock.add("a3-megagpu-8g")
    found = {each["instance_type"]: each for each in offers(cloud, model="H100", count=8)}
    mega, high = found["a3-megagpu-8g"], found["a3-highgpu-8g"]
    assert (mega["zones"], mega["gpu"]["memory_gb"], mega["price"]) == ([A, C], 80, None)
    assert (mega["quota"]["machines"], mega["quota"]["used"], high["quota"]["machines"]) == (3, None, 0)
    assert (mega["reservations"], high["reservations"]) == ([{"name": "block", "zone": C, "free": 3}], [])
    assert (mega["stock"], high["stock"]) == ("spot obtainability 0.1 of 1", "spot obtainability 0.9 of 1")


def test_gpus_are_attached_to_the_smallest_machine_that_feeds_them(cloud):
    found = [(each["gpu"]["count"], each["instance_type"]) for each in offers(cloud, model="T4")]
    assert found == [(1, "n1-standard-8"), (2, "n1-standard-8"), (4, "n1-standard-16")]
    pool = cloud.pool(instance_type=None, gpu={"model": "T4", "count": 4}, zones="any")
    assert len(cloud.apply(pool, check=True)["plan"][0]["attempts"]) == 3
    assert cloud.apply(pool)["pools"][0]["gpu"] == {"model": "nvidia-tesla-t4", "count": 4}
    assert_settled(cloud, pool)


def test_a_plain_model_name_stands_beside_a_type_unless_it_is_wrong(cloud):
    def pool(model, instance_type="a2-highgpu-1g"):
        return cloud.pool(instance_type=instance_type, gpu={"model": model, "count": 1})

    assert "always has" in str(refusal(cloud, pool("A100 80GB")))
    assert "cannot be attached" in str(refusal(cloud, pool("nvidia-l4", "n1-standard-8")))
    cloud.apply(pool("A100"))
    assert_settled(cloud, pool("a100-40gb"))


@pytest.mark.parametrize(
    ("limits", "fields", "name"),
    [
        ({"NVIDIA_L4_GPUS": 1}, {}, "NVIDIA_L4_GPUS in us-central1"),
        ({"NVIDIA_L4_GPUS": 1}, {"spot": True}, "NVIDIA_L4_GPUS in us-central1"),
        ({"PREEMPTIBLE_NVIDIA_L4_GPUS": 1}, {"spot": True}, "PREEMPTIBLE_NVIDIA_L4_GPUS in us-central1"),
        ({"GPUS_ALL_REGIONS": 1}, {}, "GPUS_ALL_REGIONS"),
        ({}, H100, "GPUS_PER_GPU_FAMILY for NVIDIA_H100 in us-central1"),
    ],
)
def test_the_quota_that_is_too_small_is_named(cloud, limits, fields, name):
    cloud.cloud.market.limits |= limits
    cloud.cloud.market.family_limits["NVIDIA_H100"] = 0
    error = refusal(cloud, cloud.pool(**fields))
    assert (type(error), f"quota '{name}'" in str(error), "Ask for 2" in str(error)) == (QuotaError, True, True)


@pytest.mark.parametrize("fields", [{"spot": True}, {"reservation": "block"}, FLEX, {"gke": {"max_run_seconds": 3600}}])
def test_a_pool_that_may_not_draw_on_the_standard_quota_is_not_held_to_it(cloud, fields):
    cloud.cloud.market.limits |= {"NVIDIA_L4_GPUS": 0, "PREEMPTIBLE_NVIDIA_L4_GPUS": 8, "GPUS_ALL_REGIONS": -1}
    cloud.cloud.seed_reservation("block", A, cloud.gpu_type, 2)
    assert cloud.apply(cloud.pool(**fields), check=True)["changed"]
    assert not any("quota" in warning for warning in cloud.run.warnings)


def test_a_reservation_that_any_machine_may_take_uses_up_no_quota(cloud):
    cloud.cloud.market.limits |= {"NVIDIA_L4_GPUS": 2, "GPUS_ALL_REGIONS": 2}
    cloud.cloud.seed_reservation("block", A, cloud.gpu_type, 2)
    assert "2 are in use" in str(refusal(cloud, cloud.pool()))
    cloud.cloud.compute.resources[f"zones/{A}/reservations/block"]["specificReservationRequired"] = False
    assert cloud.apply(cloud.pool(), check=True)["changed"]


def test_without_the_quotas_api_the_other_quotas_still_count(cloud):
    cloud.cloud.disabled_apis.add("cloudquotas")
    assert cloud.apply(cloud.pool(**H100), check=True)["changed"]
    assert any("H100 and newer" in warning for warning in cloud.run.warnings)
    cloud.cloud.market.limits["GPUS_ALL_REGIONS"] = 0
    assert "GPUS_ALL_REGIONS" in str(refusal(cloud, cloud.pool(**H100)))


def half_sold_out(cloud):
    cloud.cloud.sold_out.add((cloud.gpu_type, B))
    cloud.cloud.operation_seconds = 400
    return cloud.pool(zones=[A, B], fallback=[{"zones": [C]}])


@pytest.mark.parametrize("deletes_early", [True, False])
def test_a_partly_filled_attempt_goes_before_the_next_comes(cloud, deletes_early):
    cloud.cloud.deletes_unfinished_pools = deletes_early
    cloud.apply(half_sold_out(cloud))
    accepted = [each.operation.rpartition(".")[2] for each in cloud.cloud.writes if each.status == 200]
    assert (accepted, cloud.stored().running) == (["create", "delete", "create"], {C: 2})
    assert (len(cloud.sent("nodePools.delete")) == 1) == deletes_early


def test_a_partly_filled_attempt_stays_for_its_job(cloud):
    cloud.nodes.gpu_pods = ["ml/train"]
    assert "ml/train" in str(failure(cloud, half_sold_out(cloud)))
    assert cloud.stored().running == {A: 1, B: 0}


def test_an_early_sign_tells_a_quota_and_ends_once_the_machines_are_there(cloud):
    cloud.cloud.fail_next_operation("quota")
    cloud.cloud.operation_seconds = 1800
    cloud.apply(cloud.pool(), wait=False)
    adapter = PROVIDERS["gke"].pools(cloud.params(), cloud.run)
    (pool,) = adapter.list_pools()
    assert adapter.early_fault(pool) is None
    cloud.clock.sleep(90)
    assert adapter.early_fault(pool).fault is QuotaError
    cloud.stored().running = {A: 2}
    assert adapter.early_fault(pool) is None


@pytest.mark.parametrize(
    "fields",
    [
        {"instance_type": "n1-standard-8", "fallback": [{"instance_type": "n1-standard-16"}]},
        {"gpu": {"model": "T4", "count": 4}},
    ],
)
def test_a_first_pool_with_choices_cannot_leave_the_cluster_in_error(cloud, fields):
    cloud.cloud.out_of_stock.add("n1-standard-8")
    pool = {"name": "default-pool", "zones": [A], **fields}
    assert cloud.cluster(pools=[pool], gke=DEFAULT_NETWORK)["cluster"]["status"] == "active"
    assert cloud.apply(pool, cluster="new")["pools"][0]["instance_type"] == "n1-standard-16"
    assert list(cloud.cloud.clusters.named("new").pools) == ["default-pool"]


def test_a_replacement_stays_in_its_zone_and_spares_its_successor(cloud):
    cloud.apply(cloud.pool(zones=[A, B]))
    old = cloud.machines("gpua")[1][0]
    tend(cloud, "replace", old, 2)
    after = cloud.machines("gpua")
    assert (cloud.stored().running, old in [each for each, _ in after]) == ({A: 1, B: 1}, False)
    cloud.forget_requests()
    tend(cloud, "replace", old, 2)
    assert cloud.cloud.writes == []


def test_a_replacement_that_was_interrupted_restores_the_size(cloud):
    cloud.apply(cloud.pool())
    (old, _), kept = cloud.machines("gpua")
    adapter = PROVIDERS["gke"].pools(cloud.params(), cloud.run)
    cloud.cloud.operation_seconds = 60
    next(adapter.replace_machine(adapter.list_pools()[0], old, 2))
    assert cloud.stored().targets == {A: 1}
    tend(cloud, "replace", old, 2)
    assert (cloud.stored().running, kept in cloud.machines("gpua")) == ({A: 2}, True)


def test_a_machine_of_a_pool_that_waits_for_capacity_is_not_replaced(cloud):
    cloud.apply(cloud.pool(**FLEX))
    adapter = PROVIDERS["gke"].pools(cloud.params(), cloud.run)
    (pool,) = adapter.list_pools()
    assert ("autoscaler" in adapter.why_not("replace", pool), adapter.why_not("reboot", pool)) == (True, "")
