"""The playbooks on AKS with Entra ID, run as a user runs them."""

import pytest

from tests.sandbox.azure import Azure, entra
from tests.sandbox.azure.subscription import RESOURCE_GROUP
from tests.sandbox.paths import ROOT

POOL = {"name": "train", "instance_type": "Standard_NC4as_T4_v3", "count": 1, "taints": "team=ml:NoSchedule"}


@pytest.fixture
def azure(clusters, ansible):
    with Azure(cluster_factory=clusters.create) as cloud:
        ansible.env.update(cloud.env)
        yield cloud


def inventory(pool, **variables):
    host = {"gpu_provider": "aks", "aks_resource_group": RESOURCE_GROUP, "gpu_pools": [pool], **variables}
    host |= {"nvidia_gpu_stack_wait_timeout": 300}
    return {"gpu_clusters": {"hosts": {"demo": host}}}


@pytest.mark.slow
def test_an_adopted_pool_is_replaced_by_a_spot_pool_and_then_torn_down(azure, ansible):
    managed = azure.seed_cluster("demo")
    cluster = managed.control_plane
    azure.seed_pool("demo", "train", vmSize=POOL["instance_type"], nodeTaints=["team=ml:NoSchedule"])

    successor = inventory(POOL | {"spot": True}, gpu_allow_replace=["train"])
    assert ansible.playbook("playbooks/cloud.yml", "-vvv", inventory=successor).rc == 0
    (node,) = cluster.api.items("/api/v1/nodes?labelSelector=gpuready/pool=train")
    assert {taint["key"] for taint in node["spec"]["taints"]} == {"team", "kubernetes.azure.com/scalesetpriority"}
    assert cluster.allocatable(node["metadata"]["name"]) == 1

    confirmed = {"gpu_teardown_confirm": "demo"}
    assert ansible.playbook("playbooks/teardown.yml", inventory=successor, extra_vars=confirmed).rc == 0
    assert list(managed.pools) == ["system"]
    assert cluster.api.items("/apis/apps/v1/daemonsets") == []
    shown = "".join(run.output for run in ansible.runs)
    assert not [secret for secret in (entra.SECRET, *azure.entra.tokens) if secret in shown]


@pytest.mark.slow
@pytest.mark.own_control_planes
def test_the_example_from_nothing_to_nothing(azure, ansible, clusters):
    def play(name, *arguments, **variables):
        azure.requests.clear()
        inventory = ROOT / "inventories/aks"
        return ansible.playbook(f"playbooks/{name}.yml", *arguments, inventory=inventory, extra_vars=variables)

    check = play("cloud", "--check")
    assert (check.rc, azure.writes) == (0, [])
    for line in ("+ resource group gpuready-research", "+ cluster research", "+ pool serve"):
        assert line in check.output

    assert play("cloud").rc == 0
    (node,) = clusters["research"].api.items("/api/v1/nodes?labelSelector=gpuready/pool=serve")
    assert clusters["research"].allocatable(node["metadata"]["name"]) == 1
    assert (play("cloud").changed, azure.writes) == (0, [])

    assert play("teardown", gpu_teardown_confirm="research").rc == 0
    assert (azure.clusters, list(azure.manager.groups)) == ({}, [RESOURCE_GROUP])
