"""Replies that others recorded, through the readers. No request leaves the process."""

import json

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._cloud_api.rest import Reply, RestClient
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.gke import entry, operations
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.gke.inheritance import inheritance

from tests.sandbox.upstream import UPSTREAM

RECORDED = UPSTREAM / "recorded"
pytestmark = pytest.mark.skipif(not RECORDED.is_dir(), reason="../shared/upstream has no recorded replies")


def recorded(name):
    return json.loads((RECORDED / f"gke-{name}.json").read_text())


def replay(cloud, cluster):
    """Answer with the recorded replies, and give the options that name the cluster."""
    replies = {
        "clusters": cluster,
        "instanceGroupManagers": recorded("instance-group-manager"),
        "operations": recorded("operation-done"),
    }

    def call(self, method, url, *_, **__):
        if url.endswith(":testIamPermissions"):
            return Reply(200, {}, {"permissions": ["container.clusters.connect"]})
        assert method == "GET"
        return Reply(200, {}, replies.get(url.split("/")[-2], {}))

    cloud.monkeypatch.setattr(RestClient, "call", call)
    return {"cluster": cluster["name"], "region": cluster["location"], "project": "demo-project"}


@pytest.mark.parametrize("name", ["cluster", "cluster-dns-only", "cluster-private-ip-and-dns"])
def test_the_specs_of_recorded_pools_plan_no_change(cloud, name):
    cluster = recorded(name)
    place = replay(cloud, cluster)
    found = cloud.info(**place)
    assert [(pool["count"], pool["status"], pool["gpu"]) for pool in found["pools"]] == [(1, "active", None)]
    assert cloud.apply(*found["specs"], check=True, **place)["plan"] == []


@pytest.mark.parametrize(
    ("name", "choice", "host", "has_authority"),
    [
        ("cluster", None, "203.0.113.10", True),
        ("cluster", "private", "10.128.0.2", True),
        ("cluster-dns-only", None, "-a.gke.goog", False),
        ("cluster-private-ip-and-dns", None, "-b.gke.goog", False),
        ("cluster-private-ip-and-dns", "private", "10.128.0.2", True),
    ],
)
def test_the_address_of_a_recorded_cluster(cloud, name, choice, host, has_authority):
    params = cloud.params(**replay(cloud, recorded(name))) | {"gke_api_address": choice}
    found = entry.cluster(params, Run()).kubeconfig()["clusters"][0]["cluster"]
    assert (found["server"].endswith(host), "certificate-authority-data" in found) == (True, has_authority)


def test_a_successor_takes_nothing_that_gke_filled_in(cloud):
    cluster = recorded("cluster") | {"nodePools": [recorded("node-pool")]}
    pools = entry.pools(cloud.params(**replay(cloud, cluster)), Run())
    (old,) = pools.list_pools()
    kept, lost = inheritance(old, old.fields, bundled_ssds=0)
    assert (set(kept), lost) == ({"maxPodsConstraint", "config"}, ())
    assert set(kept["config"]) == {"kubeletConfig", "linuxNodeConfig", "loggingConfig"}


def test_a_recorded_operation_has_ended_well(cloud):
    google = entry.cluster(cloud.params(**replay(cloud, recorded("cluster"))), Run()).google
    assert list(operations.await_gke(google, {"name": "any"}, "It failed")) == []
