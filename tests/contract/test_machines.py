"""What a cloud promises when one machine of a pool is rebooted or replaced."""

from dataclasses import replace

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import GpuReadyError
from ansible_collections.gpuready.k8s.plugins.module_utils._core.operations import run_operations
from ansible_collections.gpuready.k8s.plugins.module_utils._core.waiting import Deadline
from ansible_collections.gpuready.k8s.plugins.module_utils._pools.machines import TendsMachines
from ansible_collections.gpuready.k8s.plugins.module_utils._services.providers import PROVIDERS

from tests.contract.expectations import assert_settled


def tend(cloud, action, machine, *more):
    adapter = PROVIDERS[cloud.provider].pools(cloud.params(), cloud.run)
    pool = next(pool for pool in adapter.list_pools() if pool.name == "gpua")
    if reason := adapter.why_not(action, pool):
        pytest.skip(reason)
    operation = getattr(adapter, f"{action}_machine")(pool, machine, *more)
    run_operations({action: operation}, cloud.run, Deadline(cloud.clock, 3600))
    cloud.cloud.settle()


@pytest.fixture
def machines(cloud):
    cloud.apply(cloud.pool(), cloud.pool("other"))
    if not isinstance(PROVIDERS[cloud.provider].pools(cloud.params(), cloud.run), TendsMachines):
        pytest.skip(f"{cloud.provider} tends no machines")
    return cloud.machines("gpua")


def test_a_reboot_reaches_that_machine_alone(cloud, machines):
    (first, boot), (second, other_boot) = machines
    tend(cloud, "reboot", first)
    boots = {machine.name: boot for machine, boot in cloud.machines("gpua")}
    assert (boots[first.name] != boot, boots[second.name]) == (True, other_boot)


def test_a_replacement_keeps_the_size_and_the_other_machine(cloud, machines):
    first, second = machines
    tend(cloud, "replace", first[0], 2)
    after = cloud.machines("gpua")
    assert (len(after), second in after, first in after) == (2, True, False)

    tend(cloud, "replace", first[0], 2)
    assert second in cloud.machines("gpua")
    assert_settled(cloud, cloud.pool())


@pytest.mark.parametrize(("action", "more"), [("reboot", ()), ("replace", (2,))])
def test_a_machine_of_another_pool_is_left_alone(cloud, machines, action, more):
    others = cloud.machines("other")
    with pytest.raises(GpuReadyError):
        tend(cloud, action, replace(others[0][0], labels=machines[0][0].labels), *more)
    assert cloud.machines("other") == others
