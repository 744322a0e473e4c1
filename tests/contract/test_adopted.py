"""What every provider promises about pools that others made, and that the cloud goes on changing."""

import pytest

from tests.contract.expectations import assert_settled, refusal
from tests.contract.test_plan import planned, text
from tests.contract.test_replacement import CONSENT


def unsized_pools(cloud):
    names = [f"odd{number}" for number in range(len(cloud.unsized_kinds))]
    for name, kind in zip(names, cloud.unsized_kinds, strict=True):
        cloud.make_unsized_pool(name, kind)
    return names or pytest.skip(f"{cloud.provider} tells every pool's size")


def test_a_successor_keeps_what_the_user_chose_and_the_plan_names_the_rest(cloud):
    cloud.make_tuned_pool("gpua")
    chosen = cloud.tuning(cloud.live()["provider_names"][0])
    bigger = {"name": "gpua", "instance_type": cloud.bigger_gpu_type}

    said = text(planned(cloud, bigger)).partition("leaves behind")[2]
    result = cloud.apply(bigger, **CONSENT)

    assert chosen
    assert cloud.tuning(result["pools"][0]["provider_names"][0]) == chosen
    assert bool(said) == bool(cloud.left_behind)
    for told in (said, str(result["plan"][0].get("left_behind")), " ".join(cloud.run.warnings)):
        assert [words for words in cloud.left_behind if words not in told] == []
    assert_settled(cloud, bigger)


def test_a_pool_of_unknown_size_is_not_deleted_under_a_job(cloud):
    cloud.nodes.gpu_pods = ["ml/job"]
    for name in unsized_pools(cloud):
        error = refusal(cloud, {"name": name, "state": "absent"}, check=True)
        assert (error.kind, "ml/job" in str(error)) == ("consent", True)


def test_a_pool_of_unknown_size_is_neither_resized_nor_replaced(cloud):
    for name in unsized_pools(cloud):
        consent = {"allow_disruption": True, "allow_replace": [name]}
        assert "cannot be resized" in str(refusal(cloud, {"name": name, "count": 7}, **consent))
        bigger = {"name": name, "instance_type": cloud.bigger_gpu_type}
        assert "cannot be replaced" in str(refusal(cloud, bigger, **consent))


def test_the_spec_of_a_pool_of_unknown_size_states_no_size(cloud):
    for name in unsized_pools(cloud):
        spec = cloud.spec(name)
        assert not spec.keys() & {"count", "autoscaling"}
        assert cloud.apply(spec, check=True)["plan"] == []


def test_an_adopted_spec_stays_true_when_the_cloud_patches_the_pool(cloud):
    cloud.make_foreign_pool("legacy")
    spec = cloud.spec("legacy")
    cloud.patch_pool("legacy")
    assert_settled(cloud, spec)
    assert cloud.spec("legacy") == spec
