"""What every provider promises of a pool's fallback, its price and its quota."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import ForbiddenError, QuotaError
from ansible_collections.gpuready.k8s.plugins.module_utils._model.market import Marketplace, Quota
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.records import read_plan
from ansible_collections.gpuready.k8s.plugins.module_utils._plan.summary import summary
from ansible_collections.gpuready.k8s.plugins.module_utils._services.providers import PROVIDERS

from tests.contract.expectations import assert_settled, failure, refusal

CONSENT = {"allow_replace": ["gpua"]}


def with_fallback(cloud, **fields):
    return cloud.pool(fallback=[{"instance_type": cloud.bigger_gpu_type}], **fields)


def sell_out(cloud, *types):
    cloud.cloud.out_of_stock.clear()
    cloud.cloud.out_of_stock.update(name.lower() for name in types)


def types_of(cloud):
    """Of every live generation."""
    pools = PROVIDERS[cloud.provider].pools(cloud.params(), cloud.run).list_pools()
    return [pool.fields.instance_type for pool in pools if pool.name == "gpua"]


def with_market(cloud, **methods):
    """Put a market with these methods in place of the provider's."""
    cloud.apply(cloud.pool("cpu", instance_type=cloud.cpu_type), check=True)
    adapter = PROVIDERS[cloud.provider].pools(cloud.params(), cloud.run)
    market = type("Market", (Marketplace,), {name: staticmethod(method) for name, method in methods.items()})()
    cloud.monkeypatch.setattr(type(adapter), "market", property(lambda _: market, lambda *_: None))


def test_a_stock_out_leads_to_the_next_entry_which_is_then_no_drift(cloud):
    sell_out(cloud, cloud.gpu_type)
    (pool,) = cloud.apply(with_fallback(cloud))["pools"]
    assert (pool["instance_type"], pool["status"], types_of(cloud)) == (
        cloud.bigger_gpu_type,
        "active",
        [cloud.bigger_gpu_type],
    )
    assert any(f"attempt 2 of 2, {cloud.bigger_gpu_type}" in line for line in cloud.progress)

    sell_out(cloud)
    assert_settled(cloud, with_fallback(cloud))
    assert cloud.apply(with_fallback(cloud, count=3))["pools"][0]["instance_type"] == cloud.bigger_gpu_type


def test_it_moves_back_only_with_consent_and_only_if_that_can_be_had(cloud):
    sell_out(cloud, cloud.gpu_type)
    cloud.apply(with_fallback(cloud), **CONSENT)
    assert "old pool still serves" in str(failure(cloud, with_fallback(cloud), **CONSENT))
    assert (types_of(cloud), cloud.nodes.events) == ([cloud.bigger_gpu_type], [])

    sell_out(cloud)
    cloud.apply(with_fallback(cloud), **CONSENT)
    assert types_of(cloud) == [cloud.gpu_type]
    assert not cloud.apply(with_fallback(cloud), **CONSENT)["changed"]


def test_when_all_fail_each_cause_is_told_and_nothing_stays(cloud):
    cloud.apply(cloud.pool("other"))
    before = cloud.resources()
    sell_out(cloud, cloud.bigger_gpu_type)
    cloud.cloud.fail_next_operation("quota")
    error = failure(cloud, with_fallback(cloud))
    assert [each["kind"] for each in error.details["attempts"]] == ["quota", "capacity"]
    assert (error.kind, f"- {cloud.gpu_type}" in str(error), cloud.resources()) == ("capacity", True, before)


def test_it_goes_on_trying_for_as_long_as_it_is_told(cloud):
    sell_out(cloud, cloud.gpu_type)
    restocked, pause = cloud.clock.now() + 5000, cloud.clock.sleep

    def sleep(seconds):
        pause(max(seconds, 200))
        if cloud.clock.now() > restocked:
            sell_out(cloud)

    cloud.monkeypatch.setattr(cloud.clock, "sleep", sleep)
    assert failure(cloud, cloud.pool(retry_for=600)).kind == "capacity"
    assert cloud.apply(cloud.pool(retry_for=7200))["pools"][0]["status"] == "active"


def test_a_replacement_falls_back_and_leaves_no_failed_successor(cloud):
    cloud.apply(cloud.pool(instance_type=cloud.cpu_type))
    sell_out(cloud, cloud.gpu_type)
    cloud.apply(with_fallback(cloud), **CONSENT)
    assert (types_of(cloud), [event[0] for event in cloud.nodes.events]) == (
        [cloud.bigger_gpu_type],
        ["usable", "drained"],
    )


def test_an_interrupted_run_is_taken_up_without_consent(cloud):
    sell_out(cloud, cloud.gpu_type)
    cloud.cloud.operation_seconds = 100
    failure(cloud, with_fallback(cloud), wait_timeout=5)
    cloud.apply(with_fallback(cloud))
    assert types_of(cloud) == [cloud.bigger_gpu_type]


def test_an_attempt_on_which_a_job_has_landed_stays_whatever_the_consent(cloud):
    cloud.cloud.fail_next_operation("capacity")
    failure(cloud, cloud.pool("probe"))
    if "probe" not in [pool["name"] for pool in cloud.info()["pools"]]:
        pytest.skip(f"{cloud.provider} keeps nothing of a pool that got no machines")
    cloud.cloud.fail_next_operation("capacity")
    cloud.nodes.gpu_pods = ["ml/train"]
    error = failure(cloud, with_fallback(cloud), allow_disruption=True)
    assert ("ml/train" in str(error), types_of(cloud)) == (True, [cloud.gpu_type])


def test_a_fault_that_is_no_shortage_ends_the_run(cloud):
    cloud.cloud.fail_next_operation("join")
    failure(cloud, with_fallback(cloud))
    assert cloud.bigger_gpu_type not in types_of(cloud)


def test_a_wrong_entry_is_refused_before_any_write(cloud):
    error = refusal(cloud, cloud.pool(fallback=[{"instance_type": "no-such-type"}]))
    assert "entry 1 of its fallback" in str(error)


def gpu_quota(limit, used=0):
    return lambda machine: [
        Quota(name=f"GPUs of {machine.type}", unit="GPUs", limit=limit(machine), used=used, per_machine=1)
        for _ in filter(None, [machine.gpu])
    ]


def test_the_whole_plan_is_held_against_the_quota(cloud):
    with_market(cloud, quotas=gpu_quota(lambda _: 4, used=1))
    error = refusal(cloud, cloud.pool("a"), cloud.pool("b"))
    assert isinstance(error, QuotaError)
    assert f"Pools 'a', 'b' need 4 more GPUs of the quota 'GPUs of {cloud.gpu_type}'" in str(error)
    assert "Ask for 5 or more" in str(error)

    if "autoscaling" in cloud.costs():
        cloud.apply(cloud.pool(autoscaling={"min": 1, "max": 9}), check=True)
        assert any("autoscaler's maximum" in warning and "Ask for 10" in warning for warning in cloud.run.warnings)


def test_an_attempt_that_its_quota_rules_out_is_not_made(cloud):
    with_market(cloud, quotas=gpu_quota(lambda machine: 0 if machine.type == cloud.gpu_type else 8))
    cloud.apply(with_fallback(cloud))
    assert types_of(cloud) == [cloud.bigger_gpu_type]
    assert not any("attempt 1 of" in line for line in cloud.progress)


def test_the_plan_shows_the_cost_and_a_run_with_no_change_asks_for_no_price(cloud):
    asked = []
    with_market(cloud, hourly_price=lambda machine: asked.append(machine.type) or 0.5)
    others = sum(pool["count"] for pool in cloud.info()["pools"]) * 0.5
    prices = {cloud.gpu_type.upper(): "2.25"}

    lines = summary(read_plan(cloud.apply(cloud.pool(), plan_only=True, prices=prices)["planned"]))
    assert f"Cost per hour: {others:.2f} -> {others + 4.5:.2f} (list price for machines)" in lines
    assert cloud.gpu_type not in asked

    cloud.apply(cloud.pool())
    asked.clear()
    assert cloud.apply(cloud.pool(labels={"a": "b"}), plan_only=True, max_hourly_cost=0)["cost"] is None
    assert asked == []


def test_a_limit_refuses_a_dearer_or_an_unknown_cost_and_lets_a_pool_shrink(cloud):
    def refused(machine):
        raise ForbiddenError("No right.", "Grant it.")

    with_market(cloud, hourly_price=refused)
    assert cloud.apply(cloud.pool(), check=True)["cost"]["after"] is None
    assert "unknown" in str(refusal(cloud, cloud.pool(), max_hourly_cost=100))

    prices = dict.fromkeys([pool["instance_type"] for pool in cloud.info()["pools"]], 0)
    prices |= {cloud.gpu_type: 3, cloud.bigger_gpu_type: 30}
    error = refusal(cloud, with_fallback(cloud), prices=prices, max_hourly_cost=10)
    assert (error.kind, "60.00" in str(error)) == ("cost", True)
    cloud.apply(cloud.pool(), prices=prices, max_hourly_cost=6)
    assert cloud.apply(cloud.pool(count=1), max_hourly_cost=1)["changed"]
