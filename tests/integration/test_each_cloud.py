"""One short run of playbooks/cloud.yml for each cloud. EKS has longer ones."""

import pytest

from tests.sandbox.catalog import CLOUDS
from tests.sandbox.clouds import stand_in

OTHER_CLOUDS = [
    name for name, cloud in CLOUDS.items() if cloud.fleet and cloud.fleet.provider not in ("eks", "existing")
]


@pytest.mark.parametrize("name", OTHER_CLOUDS)
def test_a_new_tainted_pool_offers_gpus_and_no_secret_is_shown(name, clusters, ansible):
    member = CLOUDS[name].fleet
    with stand_in(name, clusters.create) as cloud:
        cloud.seed_cluster("demo")
        inventory = {"gpu_clusters": {"hosts": {"demo": member.host_variables}}}

        run = ansible.playbook("playbooks/cloud.yml", "-vvv", inventory=inventory, env=cloud.env)

        assert run.rc == 0
        (node,) = clusters["demo"].api.items("/api/v1/nodes?labelSelector=gpuready/pool=train")
        assert clusters["demo"].allocatable(node["metadata"]["name"]) >= 1
        assert "team" in [taint["key"] for taint in node["spec"]["taints"]]
        assert [secret for secret in member.secrets if cloud.env[secret] in run.output] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["google", "azure"])
def test_a_pool_catches_up_with_its_control_plane_in_a_rollout(name, clusters, ansible):
    member = CLOUDS[name].fleet
    with stand_in(name, clusters.create) as cloud:
        cloud.seed_cluster("demo")

        def kubelet_after(version, **variables):
            pools = [pool | {member.provider: {"version": version}} for pool in member.host_variables["gpu_pools"]]
            host = member.host_variables | {"gpu_pools": pools} | variables
            run = ansible.playbook(
                "playbooks/cloud.yml", inventory={"gpu_clusters": {"hosts": {"demo": host}}}, env=cloud.env
            )
            assert (run.rc, "cuda: 1 of 1" in run.output) == (0, bool(variables))
            (node,) = clusters["demo"].api.items("/api/v1/nodes?labelSelector=gpuready/pool=train")
            return node["status"]["nodeInfo"]["kubeletVersion"][:5]

        assert kubelet_after("1.33") == "v1.33"
        assert kubelet_after("cluster", gpu_rollout={"checks": ["cuda"]}) == "v1.34"
