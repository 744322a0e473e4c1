"""EC2's offers, prices and quotas, and the early signs of a stock-out."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import CapacityError, QuotaError
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.health import health_issue_of

from tests.contract.expectations import assert_settled, failure, refusal
from tests.contract.test_fallback import types_of, with_fallback
from tests.contract.test_market import offers
from tests.eks_account import policy_without
from tests.sandbox.aws.market import list_price

ON_DEMAND_G = "L-DB2E81BA"
A, B, C = (f"us-east-2{letter}" for letter in "abc")


def test_an_offer_has_its_prices_quota_reservations_and_hint(eks):
    eks.cloud.quotas[ON_DEMAND_G] = 200
    eks.apply(eks.pool(), eks.pool("cheap", spot=True, count=1))
    reservation = eks.cloud.seed_reservation("g5.48xlarge", B, 3)
    eks.cloud.seed_reservation("g5.48xlarge", B, 3, State="expired")
    (offer,) = offers(eks, model="A10G", count=8)
    assert (offer["instance_type"], offer["zones"]) == ("g5.48xlarge", [A, B, C])
    price = list_price("g5.48xlarge")
    assert (offer["price"], offer["spot_price"]) == pytest.approx((price, price / 2))
    assert (offer["quota"]["used"], offer["quota"]["machines"], offer["spot_quota"]["used"]) == (8, 1, 4)
    assert offer["reservations"] == [{"name": reservation, "zone": B, "free": 3}]
    assert offer["stock"] == "spot placement score 9 of 10 for any A10G type"


def test_slices_are_no_offers_and_too_few_types_get_no_score(eks):
    names = [each["instance_type"] for each in offers(eks, model="L4", count=1)]
    assert ("g6.xlarge" in names, [name for name in names if "6f." in name]) == (True, [])
    assert {each["stock"] for each in offers(eks, model="H100")} == {None}


def test_the_quota_refuses_only_what_cannot_work(eks):
    eks.cloud.quotas[ON_DEMAND_G] = 12
    eks.apply(eks.pool())
    error = str(refusal(eks, eks.pool(count=4)))
    assert f"8 more vCPUs of the quota 'Running On-Demand G and VT instances ({ON_DEMAND_G})'" in error
    assert "Ask for 16 or more" in error

    targeted = eks.cloud.seed_reservation(eks.gpu_type, A, 4)
    for pool in (eks.pool(count=3), eks.pool("b", spot=True), eks.pool("b", reservation=targeted)):
        assert eks.apply(pool, check=True)["changed"]
    eks.cloud.seed_reservation(eks.gpu_type, A, 4, InstanceMatchCriteria="open")
    assert eks.apply(eks.pool(count=4), check=True)["changed"]


def test_a_fallback_works_without_the_optional_rights(eks):
    eks.cloud.policy = policy_without(
        "pricing:GetProducts", "servicequotas:GetServiceQuota", "autoscaling:DescribeScalingActivities"
    )
    eks.cloud.out_of_stock.add(eks.gpu_type)
    eks.cloud.operation_seconds = 100
    assert eks.apply(with_fallback(eks), check=True)["cost"]["after"] is None
    eks.apply(with_fallback(eks))
    assert types_of(eks) == [eks.bigger_gpu_type]
    assert any("only when the provider gives up" in warning for warning in eks.run.warnings)


def test_a_price_is_asked_for_once(eks):
    eks.cloud.faults.inject("server_error", operation="GetProducts")
    assert eks.apply(with_fallback(eks), check=True)["cost"]["after"] is None
    assert [each.operation for each in eks.cloud.requests].count("GetProducts") == 1


def test_a_partly_filled_zone_is_emptied_before_the_next(eks):
    eks.cloud.stock |= {(eks.gpu_type, A): 1, (eks.gpu_type, B): 0}
    eks.cloud.operation_seconds = 200
    pool = eks.pool(zones=[A], fallback=[{"zones": "any"}])
    eks.apply(pool)
    steps = [each.operation for each in eks.cloud.writes if each.operation.endswith("Nodegroup")]
    assert steps == ["CreateNodegroup", "DeleteNodegroup"] * 2 + ["CreateNodegroup"]
    assert [(each.serial, each.zone) for each in eks.stored("gpua").instances] == [(2, C), (3, C)]
    assert_settled(eks, pool)


def test_a_partly_filled_attempt_with_a_job_stays(eks):
    eks.cloud.stock[eks.gpu_type, A] = 1
    eks.cloud.operation_seconds = 200
    eks.nodes.gpu_pods = ["ml/train"]
    assert "ml/train" in str(failure(eks, with_fallback(eks, zones=[A])))
    assert (len(eks.stored("gpua").instances), eks.sent("DeleteNodegroup")) == (1, [])


def test_one_refusal_does_not_end_an_attempt_that_has_other_zones(eks):
    eks.cloud.stock |= {(eks.gpu_type, zone): 0 for zone in (A, B, C)}
    eks.cloud.operation_seconds = 200
    eks.cloud.timeline.after(100, lambda: eks.cloud.stock.pop((eks.gpu_type, B)))
    eks.apply(with_fallback(eks))
    assert (types_of(eks), eks.sent("DeleteNodegroup")) == ([eks.gpu_type], [])


def test_a_full_reservation_is_passed_over(eks):
    small, large = (eks.cloud.seed_reservation(eks.gpu_type, A, count) for count in (1, 2))
    eks.apply(eks.pool(reservation=small, fallback=[{"reservation": large}]))
    assert (len(eks.sent("CreateNodegroup")), eks.stored("gpua").template.reservation_id) == (1, large)


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        ("You have requested more vCPU capacity than your current vCPU limit of 0 allows", QuotaError),
        ("Max spot instance count exceeded. Launching EC2 instance failed.", QuotaError),
        ("We currently do not have sufficient p5.48xlarge capacity in the Availability Zone", CapacityError),
        ("RequestLimitExceeded - Request limit exceeded.", None),
    ],
)
def test_a_quota_is_told_from_a_stock_out_without_a_code(message, fault):
    found = health_issue_of([{"code": "Failed", "message": message}]).fault
    assert (found if found in (QuotaError, CapacityError) else None) is fault
