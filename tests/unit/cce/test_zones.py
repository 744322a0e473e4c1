"""One pool over several zones, each with a CCE node pool of its own."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.cce.counts import spread
from hypothesis import given
from hypothesis import strategies as st

from tests.contract.expectations import assert_settled, failure, refusal

ZONES = ["eu-de-01", "eu-de-02"]
FIRST, SECOND = "gpua-eu-de-01", "gpua-eu-de-02"


def bounds(member):
    return member.spec["autoscaling"].get("minNodeCount", 0), member.spec["autoscaling"]["maxNodeCount"]


def test_totals_are_shared_out(cce):
    pools = [cce.pool(zones=ZONES, count=4), cce.pool("auto", zones=ZONES, autoscaling={"min": 2, "max": 10})]
    pools.append({"name": "plain", "instance_type": cce.gpu_type, "zones": ZONES})
    fixed, auto, plain = cce.apply(*pools)["pools"]

    assert (fixed["provider_names"], fixed["details"]["count_by_zone"]) == ([FIRST, SECOND], dict.fromkeys(ZONES, 2))
    assert (auto["count"], auto["autoscaling"], plain["count"]) == (2, {"min": 2, "max": 10}, 2)
    assert bounds(cce.member("auto-eu-de-02")) == (1, 5)
    assert_settled(cce, *pools)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"zones": ZONES, "count": 3}, "multiples of 2"),
        ({"zones": ZONES, "autoscaling": {"min": 0, "max": 5}}, "multiples of 2"),
        ({"zones": ["eu-nl-01"]}, "Use: eu-de-01, eu-de-02, eu-de-03"),
        ({"zones": ZONES, "instance_type": "p2s.2xlarge.8"}, "It is on sale in: eu-de-02."),
    ],
)
def test_zones_are_checked(cce, fields, said):
    assert said in str(refusal(cce, cce.pool(**fields)))


def test_an_uneven_total_is_refused_for_a_live_pool_too(cce):
    cce.apply(cce.pool(zones=ZONES))
    assert "multiples of 2" in str(refusal(cce, {"name": "gpua", "count": 3}))


def test_the_default_zone_has_the_flavor(cce):
    assert cce.apply(cce.pool(instance_type="p2s.2xlarge.8"))["pools"][0]["provider_names"] == [SECOND]


@pytest.mark.parametrize("size", [{"count": 4}, {"autoscaling": {"min": 4, "max": 8}}])
@pytest.mark.parametrize("restated", [True, False])
def test_a_zone_that_a_stopped_run_left_out_is_added(cce, size, restated):
    pool = cce.pool(zones=ZONES, disk={"encrypted": True}, cce={"post_install": "date"}, **size)
    cce.cloud.faults.inject("denied", "create_pool", skip=1, times=2)
    failure(cce, pool)
    assert list(cce.sizes()) == [FIRST]

    (step,) = cce.apply(pool if restated else {"name": "gpua"})["plan"]

    assert (step["action"], step["class"], cce.sizes()) == ("update", "in_place", {FIRST: 2, SECOND: 2})
    for part in ("dataVolumes", "extendParam", "taints", "userTags"):
        assert cce.member(FIRST).template[part] == cce.member(SECOND).template[part]
    assert_settled(cce, pool)


def test_a_taint_that_reached_one_zone_still_needs_consent_for_the_other(cce):
    cce.apply(cce.pool(zones=ZONES, labels={"old": "x"}))
    changed = cce.pool(taints=["evict:NoExecute"], labels={})
    cce.cloud.faults.inject("denied", "update_pool", skip=1, times=2)
    failure(cce, changed, allow_disruption=True)

    cce.nodes.gpu_pods = ["ml/job"]
    assert refusal(cce, changed).kind == "consent"
    cce.apply(changed, allow_disruption=True)
    assert [update["metadata"]["name"] for update in cce.sent("update_pool")] == [SECOND]
    assert "old" not in cce.member(SECOND).template["k8sTags"]


def test_a_label_in_one_zone_stays_until_labels_are_stated(cce):
    cce.apply(cce.pool(zones=ZONES, labels={}))
    cce.member(SECOND).template["k8sTags"]["by-hand"] = "x"
    cce.apply({"name": "gpua", "count": 4})
    assert "by-hand" in cce.member(SECOND).template["k8sTags"]
    cce.apply({"name": "gpua", "labels": {}})
    assert "by-hand" not in cce.member(SECOND).template["k8sTags"]


def test_a_zone_that_was_sold_out_is_tried_again(cce):
    cce.cloud.fail_next_operation("capacity")
    error = failure(cce, cce.pool(zones=ZONES))
    assert (error.kind, FIRST in str(error), cce.live()["status"]) == ("capacity", True, "degraded")
    assert cce.apply(cce.pool(zones=ZONES))["pools"][0]["status"] == "active"
    assert cce.sizes() == {FIRST: 1, SECOND: 1}


def test_no_zone_loses_nodes_unless_the_total_falls(cce):
    cce.apply(cce.pool(zones=ZONES, autoscaling={"min": 0, "max": 8}))
    cce.autoscale("gpua", 4)
    cce.nodes.gpu_pods = ["ml/job"]

    assert refusal(cce, cce.pool(autoscaling={"min": 0, "max": 4})).kind == "consent"
    assert "would take nodes from eu-de-01" in str(refusal(cce, cce.pool(autoscaling={"min": 4, "max": 4})))
    cce.apply(cce.pool(count=6))
    assert cce.sizes() == {FIRST: 4, SECOND: 2}
    assert_settled(cce, *cce.info()["specs"])


@given(st.lists(st.integers(0, 9), min_size=1, max_size=4), st.integers(0, 40))
def test_sizes_move_in_one_direction(sizes, total):
    result = spread(sizes, total)
    assert sum(result) == total
    assert all((new - old) * (total - sum(sizes)) >= 0 for old, new in zip(sizes, result, strict=True))


def test_other_zones_need_a_successor_which_takes_the_live_size(cce):
    cce.apply(cce.pool(autoscaling={"min": 0, "max": 8}))
    cce.autoscale("gpua", 5)
    moved = {"name": "gpua", "zones": ["eu-de-02", "eu-de-03"]}
    assert "allow_replace" in str(refusal(cce, moved))
    cce.apply(moved, allow_replace=["gpua"])
    assert cce.sizes() == {"gpua-r1-eu-de-02": 3, "gpua-r1-eu-de-03": 2}


def test_a_copy_made_in_the_console_is_not_ours(cce):
    cce.apply(cce.pool())
    markers = {part: cce.member().template[part] for part in ("k8sTags", "userTags")}
    cce.make_foreign_pool("copy", az="eu-de-01", **markers)
    assert (cce.live()["provider_names"], cce.live("copy")["adopted"]) == ([FIRST], True)


@pytest.mark.parametrize("name", ["Train_1.a", "8x", "a" * 63])
def test_any_pool_name_is_made_to_fit(cce, name):
    pool = cce.pool(name, disk={"encrypted": True})
    assert cce.apply(pool)["pools"][0]["name"] == name
    assert_settled(cce, pool)


def test_an_empty_pool_that_is_sold_out_has_not_failed(cce):
    pool = cce.pool(autoscaling={"min": 0, "max": 8})
    cce.apply(cce.pool(count=1))
    cce.apply(pool)
    cce.autoscale("gpua", 0)
    cce.member().phase = "SoldOut"
    assert_settled(cce, pool)
    assert "SoldOut" in cce.live()["problem"]


def test_an_autoscaled_successor_that_one_zone_failed_does_not_take_over_short(cce):
    pool = cce.pool(zones=ZONES, autoscaling={"min": 0, "max": 8})
    cce.apply(pool)
    cce.autoscale("gpua", 4)
    bigger = pool | {"instance_type": cce.bigger_gpu_type}
    cce.cloud.fail_next_operation("capacity")
    assert failure(cce, bigger, allow_replace=["gpua"]).kind == "capacity"
    assert cce.sizes()[FIRST] == 4

    cce.apply(bigger, allow_replace=["gpua"])
    assert cce.sizes() == {"gpua-r2-eu-de-01": 2, "gpua-r2-eu-de-02": 2}
