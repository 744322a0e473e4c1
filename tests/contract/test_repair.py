"""A repair through each cloud's own adapter, also when the run is killed after a write to the cloud."""

import itertools
from contextlib import closing, suppress
from dataclasses import replace

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import TransientError
from ansible_collections.gpuready.k8s.plugins.module_utils._pools.machines import TendsMachines
from ansible_collections.gpuready.k8s.plugins.module_utils._services.providers import PROVIDERS
from ansible_collections.gpuready.k8s.plugins.module_utils._services.repair import OPTIONS

from tests.contract.expectations import assert_settled
from tests.contract.harness import CLUSTER
from tests.contract.sweep import Killed
from tests.unit.repair.support import Cluster


def repair_killed_after(writes, cloud, action):
    """Gives whether the run had so many writes."""
    cloud.apply(cloud.pool())
    stated = {"provider": cloud.provider, "cluster": CLUSTER, **cloud.access()}
    params = ArgumentSpecValidator(OPTIONS).validate(stated).validated_parameters

    def adapter(run):
        return PROVIDERS[cloud.provider].pools(params, run)

    first = adapter(cloud.run)
    if not isinstance(first, TendsMachines) or first.why_not(action, first.list_pools()[0]):
        pytest.skip(f"{cloud.provider} cannot {action} a machine")

    selector = first.list_pools()[0].provider_selector

    def machines():
        with cloud.cloud.current_state():
            return [(replace(each, labels=each.labels or selector), boot) for each, boot in cloud.machines("gpua")]

    def sleep(seconds, pause=cloud.clock.sleep):
        if cloud.cloud.faults.is_cut_off:
            cluster.writes_left = 0
            raise Killed
        pause(seconds)

    cloud.clock.sleep = sleep
    cluster = Cluster(cloud.clock, machines)
    bad, good = machines()
    cloud.cloud.faults.cut_off_after(writes)
    with suppress(Killed, TransientError):
        cluster.repair(bad[0].name, action=action, means=adapter)
    was_killed, cluster.writes_left = cloud.cloud.faults.is_cut_off, None
    cloud.cloud.faults.clear()
    if was_killed:
        cluster.repair(bad[0].name, action=action, means=adapter)

    cloud.cloud.settle()
    after = machines()
    assert (len(after), good in after, bad in after, cluster.is_whole()) == (2, True, False, True)
    assert (bad[0] in [machine for machine, _ in after]) == (action == "reboot")
    assert cluster.opened_untested == []
    assert_settled(cloud, cloud.pool())
    return was_killed


@pytest.mark.slow
@pytest.mark.parametrize("action", ["reboot", "replace"])
def test_a_repair_is_finished_after_a_kill_at_each_write(new_cloud, action):
    for writes in itertools.count(1):
        cloud = new_cloud()
        with closing(cloud.cleanup):
            if not repair_killed_after(writes, cloud, action):
                break
    assert writes > 1
