"""A cluster's version, add-ons and rights, and AWS's recorded replies."""

import json

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import (
    ClusterFailedError,
    ConsentError,
    ForbiddenError,
    InputError,
    QuotaError,
)
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.rights import NEEDED

from tests.contract.expectations import assert_settled
from tests.eks_account import NAME, POLICY, policy_without
from tests.sandbox.aws.rights import allows
from tests.sandbox.aws.wire import SERVICES, service_model
from tests.sandbox.upstream import UPSTREAM


def recorded(name):
    path = UPSTREAM / "recorded" / f"eks-{name}.json"
    return json.loads(path.read_text()) if path.exists() else pytest.skip(f"../shared/upstream lacks {path.name}")


def addons(account):
    names = account.eks.list_addons(clusterName=NAME)["addons"]
    return {
        name: account.eks.describe_addon(clusterName=NAME, addonName=name)["addon"]["addonVersion"] for name in names
    }


def warnings(account):
    return " ".join(account.run.warnings)


def test_the_add_ons_follow_the_cluster_and_never_go_back_or_return(account):
    account.create(version="1.35")
    assert addons(account)["kube-proxy"].startswith("v1.35")
    account.aws.settle()
    account.eks.update_addon(clusterName=NAME, addonName="vpc-cni", addonVersion="v1.21.1-eksbuild.1")
    account.eks.delete_addon(clusterName=NAME, addonName="coredns")
    account.aws.settle()

    account.cluster(version="1.36")

    assert addons(account) == {"kube-proxy": "v1.36.0-eksbuild.2", "vpc-cni": "v1.21.1-eksbuild.1"}
    assert [each.params["resolveConflicts"] for each in account.aws.writes if "Addon" in each.operation] == ["PRESERVE"]


def test_a_cluster_from_before_gets_add_ons_only_when_asked(account):
    account.create(version="1.35", eks={"addons": False})
    assert not account.cluster()["changed"]
    account.cluster(version="1.36")
    assert (addons(account), "Update them after each upgrade" in warnings(account)) == ({}, True)

    with pytest.raises(ConsentError, match="overwrites"):
        account.cluster(eks={"addons": True})
    assert addons(account) == {}
    account.cluster(eks={"addons": True}, allow_disruption=True)
    assert len(addons(account)) == 3

    account.aws.seed_cluster("theirs")
    with pytest.raises(InputError, match="did not create the cluster"):
        account.cluster(name="theirs", eks={"addons": True})


def test_an_add_on_that_failed_to_install_fails_each_run_until_it_is_mended(account):
    account.aws.addon_outcomes["coredns"] = ("CREATE_FAILED", "AdmissionRequestDenied")
    for run in (account.create, account.cluster):
        with pytest.raises(ClusterFailedError, match=r"coredns .*AdmissionRequestDenied.*webhook.*delete-addon"):
            run()

    account.aws.addon_outcomes.clear()
    account.eks.delete_addon(clusterName=NAME, addonName="coredns", preserve=True)
    account.cluster()

    assert account.eks.describe_addon(clusterName=NAME, addonName="coredns")["addon"]["status"] == "DEGRADED"
    assert "coredns" not in warnings(account)
    assert not account.cluster()["changed"]


@pytest.mark.parametrize("outcome", [("CREATING", None), ("DEGRADED", "AdmissionRequestDenied")])
def test_a_coredns_in_doubt_does_not_keep_back_the_nodes_that_it_needs(account, outcome):
    account.aws.addon_outcomes["coredns"] = outcome
    account.create()
    assert f"The add-on coredns of EKS cluster 'prod' is {outcome[0]}" in warnings(account)


def test_a_cluster_is_made_without_the_rights_for_add_ons(account):
    account.aws.policy = policy_without("eks:CreateAddon")
    assert account.create()["cluster"]["status"] == "active"
    assert "eks:CreateAddon" in warnings(account)
    assert not account.cluster()["changed"]
    with pytest.raises(ForbiddenError):
        account.cluster(eks={"addons": True}, allow_disruption=True)


def test_an_upgrade_shows_the_insights_that_concern_it(account):
    def insight(name, status, version="1.36"):
        state = {"status": status, "reason": "Deprecated API usage detected"}
        return {
            "id": name,
            "name": name,
            "category": "UPGRADE_READINESS",
            "kubernetesVersion": version,
            "insightStatus": state,
        }

    account.aws.seed_cluster(NAME, "1.35")
    account.aws.insights = [insight("due", "ERROR"), insight("fine", "PASSING"), insight("later", "WARNING", "1.38")]

    account.cluster(check=True, version="1.36")
    (warning,) = (each for each in account.run.warnings if "rates" in each)
    assert "'due' as ERROR: Deprecated API usage detected." in warning

    account.aws.policy = policy_without("eks:ListInsights")
    assert account.cluster(version="1.36")["cluster"]["version"] == "1.36"


def test_extended_support_is_warned_of_in_a_plan(account):
    for version, is_extended in ((None, False), ("1.35", False), ("1.34", True)):
        account.cluster(preflight=True, version=version)
        assert ("Move to 1.35 or 1.36" in warnings(account)) == is_extended
    account.aws.seed_cluster(NAME, "1.34")
    account.cluster(plan_only=True)
    assert "out of standard support" in warnings(account)


def test_a_new_clusters_doubts_come_together(account):
    account.cluster(preflight=True, eks={"public_access_cidrs": ["192.0.2.0/24"]})
    assert account.run.warnings == []

    account.aws.policy = policy_without("ec2:CreateNatGateway", "iam:CreateRole")
    for _ in range(5):
        account.ec2.allocate_address(Domain="vpc")
    account.cluster(preflight=True)
    for doubt in ("from any address", "denies ec2:CreateNatGateway, iam:CreateRole", "5 of 5 Elastic IP"):
        assert doubt in warnings(account)


def test_full_network_quotas_are_refused_together_and_only_for_what_is_still_to_be_made(account):
    account.prepare()
    vpcs = len(account.ec2.describe_vpcs()["Vpcs"])
    account.aws.quotas |= {"L-F678F1CE": vpcs, "L-A4707A72": 1, "L-FE5A380F": 1}
    account.cluster(preflight=True)

    with pytest.raises(QuotaError) as caught:
        account.cluster(name="next", preflight=True)

    for said in (f"{vpcs} of {vpcs} VPCs", "1 of 1 internet gateways", "1 of 1 NAT gateways in us-east-2a"):
        assert said in str(caught.value)
    assert not account.aws.writes


def test_a_network_quota_that_is_unreadable_or_already_exceeded_is_only_a_doubt(account):
    account.ec2.create_vpc(CidrBlock="10.9.0.0/16")
    account.aws.quotas["L-F678F1CE"] = 0
    account.cluster(preflight=True)
    assert "of 0 VPCs" in warnings(account)

    account.aws.policy = policy_without("servicequotas:GetServiceQuota")
    account.cluster(preflight=True)
    assert warnings(account).count("Could not check the quotas for networks") == 1


def test_the_policy_fits_iam_and_names_real_actions():
    """That it holds every call is checked by the fixtures, which run the product under it."""
    actions = {action for statement in POLICY["Statement"] for action in statement["Action"]}
    real = {
        f"{prefix}:{name}" for prefix, service in SERVICES.items() for name in service_model(service).operation_names
    }
    unknown = set(actions) - real
    assert unknown == {"iam:PassRole"}  # a right with no call
    assert len(json.dumps(POLICY, separators=(",", ":"))) <= 6144
    assert {action for needed in NEEDED.values() for action in needed} <= actions
    assert not allows(POLICY, "iam:AttachRolePolicy", "admin")


def test_the_recorded_versions(account, monkeypatch):
    reply = recorded("describe-cluster-versions")
    monkeypatch.setattr("tests.sandbox.aws.eks.clusters.Clusters.describe_cluster_versions", lambda *_: reply)

    # The reply still says standard, and gives a date that has passed.
    assert account.cluster(preflight=True)["diff"]["after"]["version"] == "1.34"
    assert "1.34 of EKS cluster 'prod' is out of standard support" in warnings(account)
    with pytest.raises(InputError, match="does not offer"):
        account.cluster(preflight=True, version="1.28")


def test_the_recorded_node_group(eks):
    description = recorded("describe-nodegroup")["nodegroup"]
    eks.make_foreign_pool(name := description["nodegroupName"])
    eks.stored(name).description = description | {"subnets": eks.seeded.subnets}  # its ids were replaced

    spec = eks.spec(name)

    assert (spec["instance_type"], spec["count"], spec["disk"]) == ("t3.medium", 1, {"size_gb": 20})
    assert not spec["eks"].keys() & {"version", "release_version"}
    assert_settled(eks, spec)
