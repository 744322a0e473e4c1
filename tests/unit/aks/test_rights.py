"""The role definitions of the manual hold the calls that are made, and no others."""

import json

from tests.contract.test_fault_sweep_clusters import TEARDOWN
from tests.contract.test_machines import tend
from tests.contract.test_market import offers
from tests.sandbox.paths import ROOT
from tests.unit.aks.test_agent_pools import RESERVATION
from tests.unit.clusters_support import run_gpu_cluster

POOLS, CLUSTERS = (
    json.loads((ROOT / f"docs/providers/aks-{name}-role.json").read_text())["Actions"] for name in ("pools", "clusters")
)
CHECKS = {
    "Microsoft.Authorization/locks/read",
    "Microsoft.Authorization/permissions/read",
    "Microsoft.Compute/capacityReservationGroups/capacityReservations/read",
    "Microsoft.Compute/capacityReservationGroups/read",
    "Microsoft.Compute/locations/usages/read",
    "Microsoft.ContainerService/locations/kubernetesversions/read",
    "Microsoft.ContainerService/managedClusters/agentPools/abort/action",
    "Microsoft.ContainerService/managedClusters/agentPools/deleteMachines/action",
    "Microsoft.Compute/virtualMachineScaleSets/virtualMachines/restart/action",
}


def actions(aks):
    return {f"{each.service}/{each.operation}" for each in aks.cloud.requests if each.service != "prices"}


def life_of_pools(aks):
    run_gpu_cluster(aks, credentials=True)
    aks.apply(aks.pool(count=3))
    aks.held()["provisioningState"] = "Failed"
    aks.apply(aks.pool(count=3))
    aks.apply(aks.pool(spot=True), allow_replace=["gpua"])


def test_the_role_for_pools_is_what_their_life_takes(aks):
    aks.cloud.manager.granted = POOLS
    aks.apply(aks.pool())
    tend(aks, "reboot", machine := aks.machines("gpua")[0][0])
    tend(aks, "replace", machine, 2)
    life_of_pools(aks)
    aks.cloud.agent_pools.reservations[RESERVATION] = 1
    offers(aks, model="T4")
    aks.make_stuck("gpuar1")
    aks.apply(aks.pool(count=1))
    run_gpu_cluster(aks, **TEARDOWN)
    assert actions(aks) == set(POOLS)
    assert [each.operation for each in aks.cloud.requests if each.status == 403] == []


def test_the_rights_of_the_first_release_still_do(aks):
    aks.cloud.manager.granted = sorted(set(POOLS) - CHECKS)
    life_of_pools(aks)
    assert all(warning.startswith("Could not check") for warning in aks.run.warnings)
    run_gpu_cluster(aks, **TEARDOWN)
    assert aks.resources() == ["system"]
    assert not run_gpu_cluster(aks, name="gone", **TEARDOWN)["changed"]


def test_the_role_for_clusters_adds_what_their_life_takes(aks):
    aks.cloud.manager.granted, empty = POOLS + CLUSTERS, aks.contents()
    aks.build()
    aks.build(**TEARDOWN)
    added = {"*/read" if action.endswith("/read") else action for action in actions(aks) - set(POOLS)}
    assert (added, aks.contents()) == (set(CLUSTERS), empty)
