"""What every cloud tells of the GPUs that it sells."""

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpuready.k8s.plugins.module_utils._core.gpu_models import model_name
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._services.capacity import list_offers
from ansible_collections.gpuready.k8s.plugins.module_utils._services.providers import PROVIDERS
from ansible_collections.gpuready.k8s.plugins.modules.gpu_capacity_info import ARGUMENT_SPEC

from tests.contract.expectations import assert_settled, needs, refusal
from tests.contract.test_fallback import sell_out, types_of, with_fallback


@pytest.fixture(autouse=True)
def has_market(cloud):
    if PROVIDERS[cloud.provider].market is None:
        pytest.skip(f"{cloud.provider} has no market")


def parameters(cloud, **options):
    place = {"provider": cloud.provider, **cloud.access(), **cloud.market_access}
    place.pop("pool_defaults", None)
    checked = ArgumentSpecValidator(ARGUMENT_SPEC).validate(place | options)
    assert not checked.error_messages
    return checked.validated_parameters


def offers(cloud, **options):
    return list_offers(parameters(cloud, **options), Run(clock=cloud.clock))["offers"]


def gpus_of(cloud, instance_type):
    market = PROVIDERS[cloud.provider].market(parameters(cloud), Run(clock=cloud.clock))
    gpu = next(each.gpu for each in market.gpu_types() if each.name == instance_type)
    return {"model": model_name(gpu.model), "count": gpu.count}


def test_the_offers_of_a_model_are_listed_with_no_write(cloud):
    gpu = gpus_of(cloud, cloud.gpu_type)
    found = offers(cloud, model=gpu["model"].lower(), prices={cloud.gpu_type: 0.01})
    assert (found[0]["instance_type"], found[0]["price"]) == (cloud.gpu_type, 0.01)
    assert {each["gpu"]["model"] for each in found} == {gpu["model"]}
    assert all(each["price"] is None or each["price"] > 0 for each in found)
    assert (offers(cloud, model="K9000"), cloud.cloud.writes) == ([], [])


def test_a_pool_that_asks_for_gpus_gets_the_cheapest_type_and_keeps_it(cloud):
    pool = cloud.pool(instance_type=None, gpu=gpus_of(cloud, cloud.gpu_type))
    cloud.apply(pool, prices={cloud.gpu_type: 0.01})
    assert types_of(cloud) == [cloud.gpu_type]
    assert_settled(cloud, pool)

    bigger = pool | {"gpu": gpus_of(cloud, cloud.bigger_gpu_type)}
    cloud.apply(bigger, prices={cloud.bigger_gpu_type: 0.01}, allow_replace=["gpua"])
    assert types_of(cloud) == [cloud.bigger_gpu_type]
    assert_settled(cloud, bigger)


def test_gpus_that_no_type_has_are_refused(cloud):
    gpu = gpus_of(cloud, cloud.gpu_type) | {"count": 7}
    assert "gpu_capacity_info" in str(refusal(cloud, cloud.pool(instance_type=None, gpu=gpu)))


def test_any_zone_is_tried_one_by_one(cloud):
    needs(cloud, "zones")
    pool = cloud.pool(fallback=[{"zones": "any"}])
    attempts = cloud.apply(pool, check=True)["plan"][0]["attempts"]
    assert len(set(attempts)) == len(attempts) > 1
    cloud.cloud.fail_next_operation("capacity")
    cloud.apply(pool)
    assert attempts[1] == f"{cloud.gpu_type} in {cloud.spec()['zones'][0]}"
    assert_settled(cloud, pool)


def test_a_stock_out_is_noticed_from_its_early_signs(cloud):
    if not cloud.has_early_signs:
        pytest.skip(f"{cloud.provider} gives no early sign")
    sell_out(cloud, cloud.gpu_type)
    cloud.cloud.operation_seconds = 1800
    began, noticed = cloud.clock.now(), []

    class Progress(list):
        def append(self, line):
            if "failed" in line:
                noticed.append(cloud.clock.now() - began)
                cloud.cloud.operation_seconds = 20

    cloud.progress = Progress()
    cloud.apply(with_fallback(cloud))
    assert (noticed[0] <= 180, cloud.clock.now() - began < 900) == (True, True)
    assert types_of(cloud) == [cloud.bigger_gpu_type]
