"""Private nodes, the API's addresses, and Shared VPC."""

import pytest

from tests.unit.gke.project import DEFAULT_NETWORK, GONE, MEGA

pytestmark = pytest.mark.usefixtures("no_kubernetes")

ROUTER = "regions/us-central1/routers/new-nat"
SHARED = {"pool_defaults": {"gke": {"network_project": "host"}}}
IN_SHARED = {"network": "corp", "pod_range_name": "pods"}


def has_nat_warning(cloud):
    return any("Cloud NAT" in warning for warning in cloud.run.warnings)


def test_private_nodes_get_a_nat_before_they_start_and_it_goes_with_the_network(cloud):
    untouched = set(cloud.cloud.compute.resources)
    cloud.build(gke={"private_nodes": True})

    writes = [write.operation for write in cloud.cloud.writes]
    assert writes.index("compute.routers.insert") < writes.index("container.clusters.create")
    (nat,) = cloud.cloud.compute.resources[ROUTER]["nats"]
    assert nat["sourceSubnetworkIpRangesToNat"] == "ALL_SUBNETWORKS_ALL_IP_RANGES"
    assert not has_nat_warning(cloud)
    cloud.apply(cloud.pool(), cluster="new")
    assert (cloud.stored(cluster="new").body["networkConfig"]["enablePrivateNodes"], cloud.run.warnings) == (True, [])
    assert cloud.cluster(gke={"private_nodes": True})["summary"] == []

    cloud.cluster(**GONE)
    assert set(cloud.cloud.compute.resources) == untouched


def test_private_nodes_in_a_network_without_a_nat_are_a_doubt(cloud):
    cloud.cluster(gke=DEFAULT_NETWORK | {"private_nodes": True})
    assert (has_nat_warning(cloud), cloud.sent("routers.insert")) == (True, [])
    cloud.apply(cloud.pool(), cluster="new", check=True)
    assert has_nat_warning(cloud)

    compute = cloud.cloud.compute
    compute.add(ROUTER, {"network": compute.link("global/networks/default"), "nats": [{"name": "theirs"}]})
    cloud.apply(cloud.pool(), cluster="new", check=True)
    assert not has_nat_warning(cloud)


def test_the_dns_endpoint_is_used_without_the_clusters_authority(cloud):
    def server(**options):
        result = cloud.cluster(credentials=True, allow_disruption=True, **options)
        entry = result["kubeconfig"]["clusters"][0]["cluster"]
        assert entry["server"] == result["cluster"]["endpoint"]
        return entry["server"].split(":")[1], "certificate-authority-data" in entry

    by_ip, by_name = ("//127.0.0.1", True), ("//localhost", False)
    assert server(gke=DEFAULT_NETWORK) == by_ip
    assert "gke_dns_endpoint" in str(cloud.cluster_refusal(gke_api_address="dns", credentials=True))
    assert "needs dns_endpoint" in str(cloud.cluster_refusal(gke={"ip_endpoint": False}))
    assert server(gke={"dns_endpoint": True}, gke_api_address="dns") == by_name
    assert server() == by_ip
    assert cloud.cluster_refusal(gke={"ip_endpoint": False}).kind == "consent"
    assert server(gke={"ip_endpoint": False}) == by_name
    assert server(name="other", gke=DEFAULT_NETWORK | {"dns_endpoint": True, "ip_endpoint": False}) == by_name


def test_an_identity_that_may_not_use_the_dns_endpoint_keeps_the_private_address(cloud):
    cloud.cluster(gke=DEFAULT_NETWORK | {"dns_endpoint": True})
    by_ip = cloud.cloud.clusters.named("new").body["controlPlaneEndpointsConfig"]["ipEndpointsConfig"]
    by_ip |= {"enablePublicEndpoint": False, "privateEndpoint": "10.0.0.2"}
    assert "localhost" in cloud.cluster()["cluster"]["endpoint"]

    cloud.cloud.permissions -= {"container.clusters.connect"}
    assert cloud.cluster()["cluster"]["endpoint"] == "https://10.0.0.2"
    assert "localhost" in cloud.cluster(gke_api_address="dns")["cluster"]["endpoint"]


def test_a_cluster_and_its_gpu_networks_can_be_in_a_shared_vpc(cloud):
    names = [f"fast-{number}" for number in range(8)]
    cloud.cloud.seed_shared_network("host", "corp", "pods")
    for name in names:
        cloud.cloud.seed_shared_network("host", name)
    pool = MEGA | {"gke": {"networks": names}}
    cloud.apply(pool, cluster="new", preflight=True, **SHARED)

    cloud.cluster(gke=IN_SHARED, pools=[pool], **SHARED)
    cloud.apply(pool, cluster="new")

    config = cloud.cloud.clusters.named("new").body["networkConfig"]
    assert config["subnetwork"] == "projects/host/regions/us-central1/subnetworks/corp"
    first = cloud.stored("train", "new").body["networkConfig"]["additionalNodeNetworkConfigs"][0]
    assert first["network"] == "projects/host/global/networks/fast-0"
    assert cloud.cluster(gke=IN_SHARED, pools=[pool], **SHARED)["summary"] == []
    assert not cloud.apply(pool, cluster="new")["changed"]
    assert not cloud.cluster(**GONE)["exists"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"gke": {}}, "without a network"),
        ({"gke": {"network": "corp"}}, "pod_range_name"),
        ({"gke": IN_SHARED | {"service_range_name": "svc"}}, "Use one of: pods"),
        ({"gke": IN_SHARED | {"pod_range": "/16"}}, "Keep one"),
        ({"gke": IN_SHARED | {"subnetwork": "other"}}, "no subnet other"),
        ({"name": "prod"}, "fixes that"),
    ],
)
def test_a_shared_vpc_that_cannot_work_is_refused(cloud, options, said):
    cloud.cloud.seed_shared_network("host", "corp", "pods")
    error = cloud.cluster_refusal(preflight=True, **SHARED, **options)
    assert (error.kind, said in str(error)) == ("input", True), error
