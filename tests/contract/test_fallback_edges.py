"""A fallback beside pools that serve, runs that were interrupted, and shortages that are known beforehand."""

from contextlib import closing, nullcontext, suppress

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import CapacityError
from ansible_collections.gpuready.k8s.plugins.module_utils._model.pool import Fields, Pool, Status
from ansible_collections.gpuready.k8s.plugins.module_utils._model.prices import PriceList
from ansible_collections.gpuready.k8s.plugins.module_utils._pools.cost import cost_of
from ansible_collections.gpuready.k8s.plugins.module_utils._pools.plan import Plan

from tests.contract.expectations import assert_settled, failure, refusal
from tests.contract.fake_api import pod
from tests.contract.harness import harness_of
from tests.contract.sweep import die_after
from tests.contract.test_fallback import CONSENT, gpu_quota, sell_out, types_of, with_fallback, with_market
from tests.contract.test_market import gpus_of


@pytest.fixture
def start(monkeypatch):
    started = []
    yield lambda provider: started.append(harness_of(provider)(monkeypatch)) or started[-1]
    for harness in started:
        harness.cleanup.close()


def after(cloud, seconds, event):
    due, pause, events = cloud.clock.now() + seconds, cloud.clock.sleep, [event]

    def sleep(seconds):
        pause(seconds)
        if cloud.clock.now() > due and events:
            events.pop()()

    cloud.monkeypatch.setattr(cloud.clock, "sleep", sleep)


def test_a_pool_that_failed_to_grow_is_no_failed_attempt(start):
    aks = start("aks")
    aks.apply(with_fallback(aks))
    sell_out(aks, aks.gpu_type)
    failure(aks, with_fallback(aks, count=3))
    failure(aks, with_fallback(aks, count=3))
    assert (types_of(aks), len(aks.machines("gpua"))) == ([aks.gpu_type], 2)


def test_a_job_cannot_land_between_the_look_and_the_removal(start):
    aks = start("aks")
    api = aks.nodes.api
    api.after_cordon = lambda: setattr(api, "pods", [pod("ml/train", "gpua-0")])
    sell_out(aks, aks.gpu_type)
    assert "ml/train" in str(failure(aks, with_fallback(aks)))
    assert (types_of(aks), [node["spec"]["unschedulable"] for node in api.nodes.values()]) == (
        [aks.gpu_type],
        [None, None],
    )


def test_an_attempt_that_is_taken_up_gets_what_was_stated_since(start):
    aks = start("aks")
    aks.cloud.operation_seconds = 100
    failure(aks, with_fallback(aks), wait_timeout=5)
    assert aks.apply(with_fallback(aks, count=3))["pools"][0]["count"] == 3


def test_it_moves_back_from_an_entry_that_names_only_gpus(start):
    civo = start("civo")
    pool = civo.pool(fallback=[{"gpu": gpus_of(civo, civo.bigger_gpu_type)}])
    sell_out(civo, civo.gpu_type)
    civo.apply(pool)
    sell_out(civo)
    civo.apply(pool, **CONSENT)
    assert types_of(civo) == [civo.gpu_type]


def test_attempts_that_differ_only_in_size_are_told_apart(start):
    civo = start("civo")
    with_market(civo, quotas=gpu_quota(lambda _: 3))
    pool = civo.pool(count=2, fallback=[{"count": 4}])
    assert len(set(civo.apply(pool, check=True)["plan"][0]["attempts"])) == 2
    assert civo.apply(pool)["pools"][0]["count"] == 2


def test_the_last_attempt_that_can_be_made_waits_for_its_machines(start):
    gke = start("gke")
    with_market(gke, quotas=gpu_quota(lambda machine: 8 if machine.type == gke.gpu_type else 0))
    sell_out(gke, gke.gpu_type)
    gke.cloud.operation_seconds = 600
    began, failed = gke.clock.now(), []
    gke.progress = type("Lines", (), {"append": lambda _, line: "failed" in line and failed.append(gke.clock.now())})()
    failure(gke, with_fallback(gke))
    assert failed[0] - began >= 600


def test_successors_that_fit_the_quota_one_after_the_other_are_not_refused(start):
    civo = start("civo")
    civo.apply(civo.pool("a"), civo.pool("b"))
    pools = [civo.pool(name, civo={"public_ip": True}) for name in "ab"]
    with_market(civo, quotas=gpu_quota(lambda _: 6, used=4))
    assert civo.apply(*pools, allow_replace=["a", "b"], check=True)["changed"]
    with_market(civo, quotas=gpu_quota(lambda _: 5, used=4))
    assert refusal(civo, pools[0], allow_replace=["a"]).kind == "quota"


def test_a_full_reservation_is_passed_over(start):
    eks = start("eks")
    full = eks.cloud.seed_reservation(eks.gpu_type, f"{eks.cloud.region}a", 1)
    assert eks.apply(eks.pool(fallback=[{"reservation": full}]), check=True)["changed"]
    assert eks.apply(eks.pool(reservation=full, retry_for=60), check=True)["changed"]


def test_it_waits_for_room_in_a_reservation(start):
    gke = start("gke")
    pool = gke.pool(reservation="block", compact_placement=False)
    gke.cloud.seed_reservation("block", pool["zones"][0], gke.gpu_type, 1)
    assert "has 1 free" in str(refusal(gke, pool | {"retry_for": 100}))
    after(gke, 300, lambda: gke.cloud.seed_reservation("block", pool["zones"][0], gke.gpu_type, 2))
    gke.apply(pool | {"retry_for": 600})
    assert_settled(gke, pool)


@pytest.mark.parametrize("zones", ["eu-de-01", "any"])
def test_it_waits_for_what_the_catalogue_shows_as_sold_out(start, zones):
    cce = start("cce")
    specs = cce.cloud.flavors["p2s.2xlarge.8"]
    specs["cond:operation:az"] = "eu-de-01(sellout), eu-de-02(sellout)"
    after(cce, 300, lambda: specs.update({"cond:operation:az": "eu-de-01(normal), eu-de-02(sellout)"}))
    pool = cce.pool(instance_type=None, gpu={"model": "V100", "count": 1}, zones=zones, retry_for=600)
    cce.apply(pool)
    assert cce.spec()["zones"] == ["eu-de-01"]


def test_a_successor_is_not_spot_because_the_old_pool_fell_back_on_that(start):
    aks = start("aks")
    fallback = [{"spot": True}]
    aks.cloud.fail_next_operation("capacity")
    aks.apply(aks.pool(fallback=fallback))
    assert aks.spec()["spot"]
    bigger = aks.pool(instance_type=aks.bigger_gpu_type, fallback=fallback)
    attempts = aks.apply(bigger, check=True, **CONSENT)["plan"][0]["attempts"]
    assert ["spot" in each for each in attempts] == [False, True]


def test_a_pool_of_no_known_type_is_not_free():
    pool = Pool(
        name="a",
        provider="aks",
        provider_names=("a",),
        status=Status.ACTIVE,
        fields=Fields(count=2),
        provider_selector={},
        ours=False,
    )
    assert cost_of(Plan(()), [pool], PriceList({})).unknown == ("pool a",)


def test_an_attempt_that_is_being_removed_needs_no_consent_in_a_preflight(start):
    aks = start("aks")
    sell_out(aks, aks.gpu_type)
    die_after(2, aks.cloud, aks.clock, lambda: aks.apply(with_fallback(aks)))
    assert aks.live()["status"] == "deleting"
    assert aks.apply(with_fallback(aks), preflight=True)["plan"][0]["action"] == "create"


@pytest.mark.slow
def test_a_pool_that_asks_for_gpus_falls_back_by_zone_and_by_model(cloud):
    small, big = (gpus_of(cloud, each) for each in (cloud.gpu_type, cloud.bigger_gpu_type))
    fallback = [{"zones": "any"}, {"instance_type": cloud.bigger_gpu_type, "gpu": big}]
    pool = cloud.pool(instance_type=None, gpu=small, fallback=fallback)
    sell_out(cloud, cloud.gpu_type)
    cloud.apply(pool, prices={cloud.gpu_type: 0.01})
    assert types_of(cloud) == [cloud.bigger_gpu_type]
    sell_out(cloud)
    assert_settled(cloud, pool)
    cloud.apply(pool, prices={cloud.gpu_type: 0.01}, **CONSENT)
    assert types_of(cloud) == [cloud.gpu_type]
    assert not cloud.apply(pool, **CONSENT)["changed"]


def test_a_successor_gets_the_default_type_and_not_that_of_the_fallback(start):
    civo = start("civo")
    pool, options = with_fallback(civo, instance_type=None), {"pool_defaults": {"instance_type": civo.gpu_type}}
    sell_out(civo, civo.gpu_type)
    civo.apply(pool, **options)
    sell_out(civo)
    civo.apply(pool, **options, **CONSENT)
    assert types_of(civo) == [civo.gpu_type]


def test_any_is_read_in_any_case(start):
    civo = start("civo")
    assert civo.apply(civo.pool(zones=" Any"), check=True)["changed"]


@pytest.mark.slow
@pytest.mark.parametrize("replaces", [False, True])
def test_a_fallback_that_dies_after_any_write_is_resumed(new_cloud, replaces):
    def outcome(last_write):
        cloud = new_cloud()
        with closing(cloud.cleanup):
            cloud.cloud.operation_seconds = 1
            if replaces:
                cloud.apply(cloud.pool(instance_type=cloud.cpu_type))
            sell_out(cloud, cloud.gpu_type)
            cloud.forget_requests()

            def run(**options):
                cloud.apply(with_fallback(cloud), **(CONSENT if replaces else {}), **options)

            if last_write:
                die_after(last_write, cloud.cloud, cloud.clock, run)
                run(preflight=True)
            # Once the old pool is gone, the same consent asks for a move back, which fails and changes nothing.
            with suppress(CapacityError) if replaces and last_write else nullcontext():
                run()
            return len(cloud.cloud.writes), (types_of(cloud), len(cloud.resources()))

    writes, expected = outcome(None)
    for last_write in range(1, writes + 1):
        assert outcome(last_write)[1] == expected, f"died after write {last_write}"


@pytest.mark.slow
def test_h100s_fall_back_on_a_zone_then_on_h200s_and_move_back(start):
    eks = start("eks")
    region = eks.cloud.region
    fallback = [
        {"zones": [f"{region}b"]},
        {"instance_type": "p5en.48xlarge", "gpu": {"model": "H200", "count": 8}},
        {"reservation": eks.cloud.seed_reservation("p5.48xlarge", f"{region}a", 1)},
    ]
    pool = {"name": "gpua", "gpu": {"model": "H100", "count": 8}, "count": 4, "fallback": fallback}
    sell_out(eks, "p5.48xlarge")
    assert len(eks.apply(pool)["plan"][0]["attempts"]) == 4
    assert types_of(eks) == ["p5en.48xlarge"]
    sell_out(eks)
    assert_settled(eks, pool)
    eks.apply(pool, **CONSENT)
    assert types_of(eks) == ["p5.48xlarge"]
    assert not eks.apply(pool, **CONSENT)["changed"]
