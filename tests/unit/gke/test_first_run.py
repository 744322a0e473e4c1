"""What a project must have, found out before the first write."""

import re

import pytest
import yaml

from tests.contract.expectations import refusal
from tests.contract.harness import CLUSTER
from tests.sandbox.google import rights
from tests.sandbox.paths import ROOT
from tests.unit.gke.project import DEFAULT_NETWORK, GONE, MEGA, NODE_ROLE, A, B, C

pytestmark = pytest.mark.usefixtures("no_kubernetes")

PAGE = (ROOT / "docs/providers/gke.md").read_text()
TRAINER = {"kubernetes_account": {"name": "trainer"}}


def grant_to_nodes(cloud, *roles):
    for role in roles:
        member = f"serviceAccount:{cloud.cloud.default_account}"
        cloud.cloud.iam.bind(cloud.cloud.project, {"role": role, "members": [member]})


def test_all_that_a_project_lacks_is_told_at_once(cloud):
    cloud.cloud.permissions = rights.held_by(["roles/editor"]) - {rights.ACT_AS, "compute.firewalls.create"}
    cloud.cloud.compute.quotas["NETWORKS"] = 5
    cloud.cloud.disabled_apis.add("monitoring")

    lines = str(cloud.cluster_refusal(preflight=True, pools=[MEGA], gke=TRAINER)).splitlines()

    for problem, remedy in (
        ("resourcemanager.projects.setIamPolicy", "gke_node_roles"),
        ("iam.serviceAccounts.setIamPolicy", "roles/iam.serviceAccountAdmin"),
        ("iam.serviceAccounts.actAs", "roles/iam.serviceAccountUser"),
        ("compute.firewalls.create", "roles/compute.securityAdmin"),
        ("9 more, but its quota NETWORKS leaves 4", "raised"),
        ("monitoring.googleapis.com has not been used", "gcloud services enable"),
    ):
        assert [remedy in line for line in lines if problem in line] == [True], lines


def test_a_plan_by_a_reader_only_warns_of_the_rights_that_the_run_will_need(cloud):
    cloud.cloud.permissions = {each for each in rights.EVERYTHING if re.search(r"\.(get|list)", each)}
    assert cloud.cluster(check=True, preflight=True)["changed"]
    for permission in ("container.clusters.create", rights.ACT_AS):
        assert any(permission in warning for warning in cloud.run.warnings)
    assert "container.clusters.create" in str(cloud.cluster_refusal(preflight=True))


def test_a_run_for_pools_alone_names_all_missing_rights_before_it_writes(cloud):
    lacking = {"container.clusters.update", "compute.resourcePolicies.create", rights.ACT_AS}
    cloud.cloud.permissions -= lacking
    pool = cloud.pool(instance_type="a2-highgpu-1g", compact_placement=True)

    cloud.apply(pool, check=True)
    for said in (" ".join(cloud.run.warnings), str(refusal(cloud, pool))):
        assert {each for each in lacking if f"lacks {each}" in said} == lacking


def test_pools_need_no_right_that_only_a_check_or_another_write_takes(cloud):
    cloud.cloud.disabled_apis |= {"cloudresourcemanager", "iam"}
    cloud.apply(cloud.pool(count=1))
    assert any("Could not check this identity's rights" in warning for warning in cloud.run.warnings)

    cloud.cloud.disabled_apis.clear()
    cloud.cloud.permissions -= {rights.ACT_AS, "container.clusters.create"}
    assert cloud.apply(cloud.pool(count=2))["changed"]


def test_a_disabled_api_is_no_missing_right_and_one_command_enables_all(cloud):
    cloud.cloud.disabled_apis.add("container")
    error = cloud.cluster_refusal(preflight=True)
    assert "Grant" not in str(error)
    assert set(re.findall(r"(\w+)\.googleapis\.com", error.next_step)) == set(
        re.search(r"gcloud services enable \{(.*)\}", PAGE)[1].split(",")
    )


@pytest.mark.parametrize(
    "roles",
    [
        ["roles/editor"],
        [NODE_ROLE],
        ["roles/logging.logWriter", "roles/monitoring.metricWriter", "roles/monitoring.viewer"],
    ],
)
def test_an_editor_makes_a_cluster_whose_nodes_have_enough(cloud, roles):
    grant_to_nodes(cloud, *roles)
    cloud.cloud.permissions = rights.held_by(["roles/editor"])
    assert cloud.build()["exists"]
    assert cloud.sent("setIamPolicy") == []


def test_a_right_that_may_hold_under_a_condition_is_only_doubted(cloud):
    cloud.cloud.iam.conditional_permissions = {"container.clusters.create"}
    binding = {"role": "roles/container.admin", "members": ["user:a@example.com"], "condition": {"expression": "x"}}
    cloud.cloud.iam.bind(cloud.cloud.project, binding)
    assert cloud.cluster(gke=DEFAULT_NETWORK)["exists"]
    assert any("container.clusters.create" in warning for warning in cloud.run.warnings)


def test_checks_that_may_not_be_made_stop_neither_a_creation_nor_a_teardown(cloud):
    cloud.cloud.disabled_apis |= {"cloudresourcemanager", "iam"}
    cloud.cloud.permissions -= {"compute.projects.get", "compute.routers.list"}
    assert cloud.build(gke={"node_roles": []})["exists"]
    assert any("Could not check" in warning for warning in cloud.run.warnings)
    assert not cloud.cluster(**GONE)["exists"]


def test_a_later_run_needs_no_right_to_the_policy_or_the_dashboard(cloud):
    cloud.build()
    cloud.cloud.permissions = rights.held_by(["roles/container.admin", "roles/compute.viewer"])
    assert cloud.cluster()["summary"] == []
    assert len(cloud.run.warnings) == 2
    assert "gke_node_roles" in str(cloud.cluster_refusal(gke={"node_roles": ["roles/viewer"]}))


def test_the_pages_roles_suffice_and_each_is_needed(cloud):
    roles = re.findall(r"`(roles/[\w.]+)`", PAGE.partition("## Cloud rights")[2].partition("\n## ")[0])
    google = cloud.cloud
    google.permissions = rights.held_by(roles)
    google.seed_reservation("block", A, cloud.gpu_type, 3)
    pools = [MEGA | {"compact_placement": True}, cloud.pool(reservation="block", disk={"type": "pd-ssd"})]

    cloud.build(pools=pools, gke=TRAINER | {"private_nodes": True})
    cloud.apply(*pools, cluster="new")
    cloud.apply(MEGA | {"count": 3, "labels": {"a": "b"}}, cluster="new")
    cloud.cluster(version="1.34", gke={"tags": {"a": "b"}})
    cloud.cluster(**GONE)

    assert 403 not in {request.status for request in google.requests}
    # The narrower role stands beside one that holds all of it, and that few users need.
    for role in set(roles) - {"roles/compute.viewer"}:
        assert google.permissions_used - rights.held_by(set(roles) - {role}), role


def test_the_first_example_is_one_gpu_in_one_network_and_is_the_pages(cloud):
    inventory = yaml.safe_load((ROOT / "inventories/gke/hosts.yml").read_text())
    assert yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1]) == inventory
    ((name, host),) = inventory["gpu_clusters"]["hosts"].items()
    cloud.cloud.compute.quotas["NETWORKS"] = 2

    cloud.build(name, region=host["gpu_region"], pools=host["gpu_pools"])
    pools = cloud.apply(*host["gpu_pools"], cluster=name, region=host["gpu_region"])["pools"]

    assert [(pool["count"], pool["gpu"]) for pool in pools] == [(1, None), (1, {"model": "nvidia-l4", "count": 1})]
    assert len(cloud.cloud.clusters.named(name).pools) == 2


def test_an_ai_zone_is_no_default(cloud):
    cloud.cloud.compute.ai_zones.append("us-central1-ai1a")
    assert cloud.cluster(gke=DEFAULT_NETWORK)["cluster"]["details"]["zones"] == [A, B, C]


def test_without_the_default_pool_a_listed_one_comes_with_the_cluster(cloud):
    absent = {"name": "default-pool", "state": "absent"}
    pools = [absent, cloud.pool(), cloud.pool("system", instance_type=cloud.cpu_type)]
    cloud.cluster(gke=DEFAULT_NETWORK, pools=pools)
    assert list(cloud.cloud.clusters.named("new").pools) == ["system"]
    assert [step["pool"] for step in cloud.apply(*pools, cluster="new")["plan"]] == ["gpua"]

    cloud.cluster("bare", check=True, gke=DEFAULT_NETWORK, pools=pools[:2])
    assert any("cluster DNS" in warning for warning in cloud.run.warnings)


def test_a_pool_that_gke_created_itself_goes_with_our_cluster_and_stays_with_anothers(cloud):
    cloud.build()
    auto = {"name": "nap-e2-medium-1x2y", "autoscaling": {"enabled": True, "maxNodeCount": 9, "autoprovisioned": True}}
    for cluster in ("new", CLUSTER):
        cloud.cloud.seed_pool(cluster, auto)
        cloud.cluster(cluster, **GONE)
    assert [list(cluster.pools) for cluster in cloud.cloud.clusters.running.values()] == [[auto["name"]]]
    assert "global/networks/new" not in cloud.cloud.compute.resources
