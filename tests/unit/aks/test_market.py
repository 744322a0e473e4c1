"""Offers, prices, quota and fallback on AKS."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import InputError

from tests.contract.expectations import assert_settled, refusal
from tests.contract.test_market import offers
from tests.unit.aks.test_agent_pools import RESERVATION

T4_FAMILY = "Standard NCASv3_T4 Family"


def test_an_offer_tells_its_linux_prices_quota_and_reservations(aks):
    aks.cloud.agent_pools.quota.limits |= {T4_FAMILY: 20, "lowPriorityCores": 4}
    aks.cloud.agent_pools.reservations[RESERVATION] = 3
    aks.cloud.seed_pool("prod", "plain", vmSize=aks.gpu_type, count=2)
    aks.cloud.seed_pool("prod", "held", vmSize=aks.gpu_type, count=1, capacityReservationGroupID=RESERVATION)
    (offer,) = offers(aks, model="T4", count=1)
    assert (offer["region"], offer["price"], offer["spot_price"]) == ("eastus2", 1.2, 0.3)
    assert (offer["quota"]["machines"], offer["spot_quota"]["machines"]) == (3, 1)
    assert offer["reservations"] == [{"name": RESERVATION, "zone": None, "free": 2}]


def test_only_whole_gpus_that_the_subscription_may_have_are_offered(aks):
    found = {each["instance_type"]: each for each in offers(aks)}
    assert not found.keys() & {"Standard_NV6ads_A10_v5", "Standard_ND96isr_H100_v5", "Standard_ND96isr_MI300X_v5"}
    offer = found["Standard_NC48ads_A100_v4"]
    assert (offer["zones"], offer["stock"]) == (["1", "3"], "closed to this subscription in zone 2")
    with pytest.raises(InputError, match="Set region"):
        offers(aks, region="")


def test_the_price_list_is_tried_once_and_fails_no_plan(aks):
    assert aks.apply(aks.pool(instance_type=aks.gpu_type.lower()), check=True)["cost"]["after"]
    aks.forget_requests()
    aks.cloud.faults.inject("server_error", "retail/prices")
    assert aks.apply(aks.pool(), check=True)["cost"]["after"] is None
    assert sum(each.service == "prices" for each in aks.cloud.requests) == 1


def test_the_quota_refuses_only_what_takes_from_it(aks):
    aks.cloud.agent_pools.quota.limits[T4_FAMILY] = 4
    error = refusal(aks, aks.pool())
    assert (error.kind, T4_FAMILY in str(error), "Ask for 8 or more" in str(error)) == ("quota", True, True)
    aks.cloud.agent_pools.reservations[RESERVATION] = 2
    assert aks.apply(aks.pool(spot=True), aks.pool("held", reservation=RESERVATION))["changed"]


def test_a_pool_that_may_restart_deallocated_machines_is_not_refused(aks):
    aks.cloud.seed_pool("prod", "gpua", vmSize=aks.gpu_type, count=0, scaleDownMode="Deallocate")
    aks.cloud.agent_pools.quota.limits[T4_FAMILY] = aks.cloud.agent_pools.quota.used_elsewhere[T4_FAMILY] = 8
    assert aks.apply(aks.pool(), check=True)["changed"]


def test_empty_and_partly_filled_zones_are_left_before_the_next_is_tried(aks):
    aks.cloud.agent_pools.zone_stock |= {"1": 0, "2": 1}
    pool = aks.pool(zones=["1"], fallback=[{"zones": "any"}])
    aks.apply(pool)
    assert [each.operation.rpartition("/")[2] for each in aks.cloud.writes] == ["write", "delete"] * 2 + ["write"]
    assert (aks.held()["availabilityZones"], aks.cluster.pools["gpua"].machines) == (["3"], 2)
    assert_settled(aks, pool)


def test_a_new_cluster_may_list_a_pool_by_its_gpus(aks):
    system = {"name": "system", "instance_type": aks.cpu_type, "retry_for": 60}
    assert aks.build(pools=[system, {"name": "train", "gpu": {"model": "A100", "count": 2}}], check=True)["changed"]
    assert any("only its first attempt" in warning for warning in aks.run.warnings)
