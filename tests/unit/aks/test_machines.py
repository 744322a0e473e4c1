"""The repair of one machine on AKS."""

from dataclasses import replace

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import GpuReadyError
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.aks import entry

from tests.contract.expectations import assert_settled
from tests.contract.test_machines import tend


def first_machine(aks):
    return aks.machines("gpua")[0][0]


def test_an_autoscaled_pool_gets_its_size_and_its_bounds_back_though_a_reply_is_lost(aks):
    aks.make_foreign_pool("gpua")
    spec, (old, other) = aks.spec(), aks.machines("gpua")
    assert_settled(aks, spec)
    aks.cloud.faults.inject("lost_reply", "managedClusters/agentPools/deleteMachines/action")
    tend(aks, "replace", old[0], 2)
    after = aks.machines("gpua")
    assert (len(after), old in after, other in after, aks.held()["enableAutoScaling"]) == (2, False, True, True)
    assert_settled(aks, spec)


def test_a_stock_out_is_named_and_no_further_machine_is_given_up(aks):
    aks.apply(aks.pool())
    aks.cloud.out_of_stock.add(aks.gpu_type.lower())
    with pytest.raises(GpuReadyError) as caught:
        tend(aks, "replace", first_machine(aks), 2)
    adapter = entry.pools(aks.params(), aks.run)
    pool = next(each for each in adapter.list_pools() if each.name == "gpua")
    assert (caught.value.kind, adapter.why_not("reboot", pool)) == ("capacity", "")
    assert "may reimage other nodes" in adapter.why_not("replace", pool)


@pytest.mark.parametrize(
    ("properties", "change", "words"),
    [({}, {"provider_id": ""}, "no machine of"), ({"mode": "System"}, {}, "a second one")],
)
def test_what_cannot_be_replaced_is_refused_before_any_write(aks, properties, change, words):
    aks.cloud.seed_pool("prod", "gpua", vmSize=aks.gpu_type, **properties)
    aks.apply({"name": "gpua"})
    with pytest.raises(GpuReadyError, match=words):
        tend(aks, "replace", replace(first_machine(aks), **change), 1)
    assert aks.cloud.writes == []


def test_a_refused_reboot_names_the_group_that_needs_the_right(aks):
    aks.apply(aks.pool())
    aks.cloud.manager.granted = ["*/read"]
    with pytest.raises(GpuReadyError, match="MC_prod_eastus2"):
        tend(aks, "reboot", first_machine(aks))
