"""Which pools can have GPUDirect, and what they get for it."""

import pytest

from tests.contract.expectations import assert_settled, refusal
from tests.unit.gke.project import MEGA, A, B

HIGH = MEGA | {"instance_type": "a3-highgpu-8g"}
ULTRA = MEGA | {"instance_type": "a3-ultragpu-8g", "zones": [B]}


@pytest.mark.parametrize(
    ("pool", "said"),
    [
        (MEGA | {"gke": {"image_type": "ubuntu_containerd"}}, "gke.networks to []"),
        (MEGA | {"sharing": {"time_slicing": 2}}, "gke.networks to []"),
        (HIGH, "1.34.5-gke.1153000"),
        (MEGA | {"gke": {"rdma_installer": True}}, "no RDMA"),
        (ULTRA | {"gke": {"rdma_installer": True}}, "1.36.2-gke.1368000"),
    ],
)
def test_a_pool_that_cannot_use_its_fabric_is_refused(cloud, pool, said):
    cloud.seed_gpu_networks()
    error = refusal(cloud, pool)
    assert (error.kind, said in str(error)) == ("input", True), error


def test_a_new_cluster_whose_version_lacks_tcpx_is_refused_before_its_networks(cloud):
    assert "1.34.5-gke.1153000" in str(cloud.cluster_refusal(preflight=True, pools=[HIGH]))
    assert cloud.cluster(preflight=True, pools=[HIGH], version="1.33")["prerequisites"]


def test_a_live_pool_that_cannot_use_its_fabric_is_only_warned_of(cloud):
    cloud.seed_gpu_networks()
    cloud.apply(MEGA)
    cloud.stored("train").config["imageType"] = "UBUNTU_CONTAINERD"
    assert_settled(cloud, MEGA)
    assert "cannot use GPUDirect" in cloud.run.warnings[0]


def test_only_a_new_pool_with_a_fabric_gets_the_latest_driver(cloud):
    cloud.seed_gpu_networks()
    cloud.apply(MEGA | {"name": "old", "gke": {"driver": "default"}})
    pools = cloud.apply(MEGA | {"name": "old"}, MEGA, MEGA | {"name": "plain", "gke": {"networks": []}})["pools"]
    assert [pool["details"]["driver"] for pool in pools] == ["default", "latest", "default"]


def test_the_role_is_told_to_wait_two_hours_while_such_a_pool_is_to_be_made(cloud):
    def seconds(pool):
        return cloud.cluster("prod", preflight=True, pools=[pool])["details"].get("wait_timeout")

    assert [seconds(pool) for pool in (MEGA, ULTRA, cloud.pool())] == [7200, 7200, None]
    cloud.apply(ULTRA)
    assert seconds(ULTRA) is None


@pytest.mark.parametrize("machine_type", ["a3-edgegpu-8g", "a4x-highgpu-4g", "a3-megagpu-8g"])
def test_gke_manages_the_networks_of_any_a3_or_a4_and_the_rest_is_said_to_be_the_users(cloud, machine_type):
    pool = cloud.pool(instance_type=machine_type, zones=[A], gke={"networks": "managed"})
    cloud.apply(pool)
    assert cloud.stored().body["networkConfig"]["acceleratorNetworkProfile"] == "auto"
    assert "GPUDirect" in cloud.run.warnings[0]
    assert_settled(cloud, pool)


def test_gkes_own_rdma_installer_is_turned_on_and_read(cloud):
    cloud.cloud.seed_cluster("rapid", releaseChannel={"channel": "RAPID"}, initialClusterVersion="1.36")
    (pool,) = cloud.apply(ULTRA | {"gke": {"rdma_installer": True}}, cluster="rapid")["pools"]
    assert cloud.stored("train", "rapid").config["gpuDirectConfig"] == {"gpuDirectStrategy": "RDMA"}
    assert (pool["fabric"], pool["details"]["rdma_installer"]) == ("gib", True)
