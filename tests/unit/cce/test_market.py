"""Stock, quota and fallback on CCE, and the repair of one machine."""

from ansible_collections.gpuready.k8s.plugins.module_utils._providers.cce import entry

from tests.contract.expectations import assert_settled, refusal
from tests.contract.test_machines import tend
from tests.contract.test_market import offers

V100 = "p2s.2xlarge.8"  # sold out in eu-de-01
TWO_ZONES = ["eu-de-01", "eu-de-02"]


def test_an_offer_tells_its_zones_stock_and_quota(cce):
    cce.cloud.limits["maxTotalCores"] = 40
    cce.apply(cce.pool())
    (offer,) = offers(cce, model="V100")
    assert (offer["zones"], offer["stock"], offer["price"]) == (["eu-de-02"], "sold out in eu-de-01", None)
    assert (offer["quota"]["name"], offer["quota"]["machines"]) == ("ECS: vCPUs", 3)
    assert "Ask for 48 or more" in str(refusal(cce, cce.pool(count=6)))


def test_a_zone_that_is_known_to_be_sold_out_is_passed_over(cce):
    pool = cce.pool(instance_type=V100, zones=["eu-de-01"])
    assert refusal(cce, pool).kind == "input"
    cce.apply(pool | {"fallback": [{"zones": "any"}]})
    assert (cce.sizes(), len(cce.sent("create_pool"))) == ({"gpua-eu-de-02": 2}, 1)


def test_a_partly_filled_attempt_goes_before_the_next_comes(cce):
    cce.cloud.zones_out_of_stock.add("eu-de-02")
    pool = cce.pool(zones=TWO_ZONES, fallback=[{"zones": ["eu-de-03"]}])
    cce.apply(pool)
    writes = [request.operation for request in cce.cloud.writes if request.operation.endswith("_pool")]
    assert writes == ["create_pool", "create_pool", "delete_pool", "delete_pool", "create_pool"]
    assert cce.sizes() == {"gpua-eu-de-03": 2}
    assert_settled(cce, pool)


def test_a_pool_that_only_asks_for_gpus_brings_the_add_on(cce):
    pools = [{"name": "gpua", "gpu": {"model": "T4", "count": 1}}]
    assert cce.gpu_cluster(pools=pools, cce={"gpu_driver_url": cce.driver})["changed"]


def test_a_replaced_machine_comes_back_in_its_zone(cce):
    cce.apply(cce.pool(zones=TWO_ZONES, autoscaling={"min": 2, "max": 8}))
    cce.cloud.autoscale("prod", "gpua-eu-de-02", 3)
    machine, _ = cce.machines("gpua")[-1]
    tend(cce, "replace", machine, 4)
    assert cce.sizes() == {"gpua-eu-de-01": 1, "gpua-eu-de-02": 3}
    assert machine not in [each for each, _ in cce.machines("gpua")]


def test_no_machine_is_given_up_where_the_pool_could_not_grow_again(cce):
    cce.apply(cce.pool(cce={"key_pair": "terraform"}))
    cce.cloud.key_pairs.clear()
    adapter = entry.pools(cce.params(), cce.run)
    (pool,) = adapter.list_pools()
    assert ("terraform" in adapter.why_not("replace", pool), adapter.why_not("reboot", pool)) == (True, "")
