"""A new pool in a cluster that another tool made: subnets, security groups, role, CNI and rights."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.adapter import EksPools

from tests.contract.expectations import assert_settled, failure, refusal
from tests.contract.harness import CLUSTER
from tests.eks_account import policy_without

EFA = {"instance_type": "p5.48xlarge", "eks": {"efa": True}}
AUTO_MODE = {"computeConfig": {"enabled": True}}


def other_cluster(eks, monkeypatch=None, daemonsets=(), **settings):
    """A second cluster, and the options that lead to it."""
    eks.seeded = eks.cloud.seed_cluster("other", **settings)
    if monkeypatch:
        eks.nodes.api.daemonsets = list(daemonsets)
        monkeypatch.setattr(EksPools, "_connect", lambda _: eks.nodes.api)
    return {"cluster": "other"}


def subnets_of(eks, cluster):
    return eks.cloud.client("eks").describe_nodegroup(clusterName=cluster, nodegroupName="gpua")["nodegroup"]["subnets"]


def new_subnets(eks, kind, count=2):
    return sorted(eks.cloud.seed_subnet(eks.seeded.vpc_id, zone, kind) for zone in eks.seeded.zones[:count])


def group_with_own_security_group(eks, name, group=None):
    ec2 = eks.cloud.client("ec2")
    group = group or ec2.create_security_group(GroupName=name, Description=name, VpcId=eks.seeded.vpc_id)["GroupId"]
    rule = {"IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, "UserIdGroupPairs": [{"GroupId": group}]}
    if name != "second":
        ec2.authorize_security_group_ingress(GroupId=eks.seeded.security_group_id, IpPermissions=[rule])
    ec2.create_launch_template(LaunchTemplateName=name, LaunchTemplateData={"SecurityGroupIds": [group]})
    eks.make_foreign_pool(name, launchTemplate={"name": name})
    assert eks.group(name)["status"] == "ACTIVE"
    return group


def test_a_pool_goes_where_the_working_ones_are_and_not_into_the_control_planes_subnets(eks):
    options = other_cluster(eks, subnets="intra")
    working = new_subnets(eks, "private")
    eks.make_foreign_pool("legacy", clusterName="other", subnets=working)

    eks.apply(eks.pool(), **options)

    assert (subnets_of(eks, "other"), eks.run.warnings) == (working, [])


def test_a_pool_of_ours_in_one_zone_does_not_confine_the_next(eks):
    eks.apply(eks.pool("first", zones=eks.seeded.zones[:1]))
    eks.apply(eks.pool())
    assert eks.group()["subnets"] == sorted(eks.seeded.subnets)


@pytest.mark.parametrize(("good", "others"), [("private", "public"), ("public", "intra"), ("private", "unmapped")])
def test_subnets_are_chosen_by_their_routes(eks, good, others):
    wanted = new_subnets(eks, good)
    eks.apply(
        eks.pool(),
        pool_defaults={"eks": {"subnets": wanted + new_subnets(eks, others), "node_role": eks.seeded.node_role_arn}},
    )
    assert (eks.group()["subnets"], eks.run.warnings) == (wanted, [])


def test_a_subnet_with_no_default_route_is_a_doubt_as_endpoints_may_serve_it(eks):
    (intra,) = new_subnets(eks, "intra", 1)
    assert failure(eks, eks.pool("lost", eks={"subnets": [intra]})).kind == "join"
    assert f"goes into {intra}, with no default route" in eks.run.warnings[0]

    service = f"com.amazonaws.{eks.cloud.region}.ecr.dkr"
    eks.cloud.client("ec2").create_vpc_endpoint(
        VpcId=eks.seeded.vpc_id, ServiceName=service, VpcEndpointType="Interface"
    )
    eks.apply(eks.pool(eks={"subnets": [intra]}))
    eks.apply(eks.pool("next", eks={"subnets": [intra]}))
    assert eks.run.warnings == []


def test_the_successor_of_a_pool_that_never_joined_leaves_its_subnets(eks):
    failure(eks, eks.pool(eks={"subnets": new_subnets(eks, "intra")}))
    eks.apply(eks.pool(), allow_replace=["gpua"])
    assert eks.group("gpua-r1")["subnets"] == sorted(eks.seeded.subnets)


def test_subnets_from_which_no_node_can_join_are_refused_together(eks):
    (unmapped,), (public,) = new_subnets(eks, "unmapped", 1), new_subnets(eks, "public", 1)
    fabric = eks.pool("fabric", instance_type="p5.48xlarge", eks={"efa": True, "subnets": [public]})

    said = str(refusal(eks, eks.pool(eks={"subnets": [unmapped]}), fabric))

    assert f"{unmapped}, behind an internet gateway" in said
    assert f"several cards and lies in the public {public}" in said


def test_efa_on_several_cards_is_only_doubted_in_a_public_subnet_where_such_nodes_work(eks):
    (public,) = new_subnets(eks, "public", 1)
    eks.apply(eks.pool("first", **EFA))
    eks.stored("first").description["subnets"] = [public]  # as with VPC endpoints

    eks.apply(eks.pool(instance_type="p5.48xlarge", eks={"efa": True, "subnets": [public]}), check=True)

    assert any("several cards" in warning for warning in eks.run.warnings)


def test_efa_on_several_cards_passes_over_the_public_subnets_of_working_groups(eks):
    eks.make_foreign_pool("legacy", subnets=new_subnets(eks, "public"))
    eks.apply(eks.pool(**EFA))
    assert set(eks.group()["subnets"]) <= set(eks.seeded.subnets)


def test_a_pool_joins_the_security_group_that_stands_in_for_the_clusters(eks):
    shared = group_with_own_security_group(eks, "first")
    group_with_own_security_group(eks, "second", shared)

    eks.apply(eks.pool())

    assert (set(eks.template()["SecurityGroupIds"]), eks.run.warnings) == ({shared, eks.seeded.security_group_id}, [])
    assert_settled(eks, eks.pool())


def test_a_degraded_group_still_tells_which_security_group_reaches_its_pods(eks):
    shared = group_with_own_security_group(eks, "first")
    eks.stored("first").description["status"] = "DEGRADED"

    eks.apply(eks.pool())

    assert eks.group("first")["status"] == "DEGRADED"
    assert shared in eks.template().get("SecurityGroupIds", ())


def test_a_pool_that_exists_gets_no_further_security_group(eks):
    eks.apply(eks.pool())
    group_with_own_security_group(eks, "first")
    assert_settled(eks, eks.pool())
    eks.apply(eks.pool(disk={"size_gb": 200}), allow_disruption=True)
    assert "SecurityGroupIds" not in eks.template()


def test_neighbours_with_no_security_group_in_common_are_warned_of(eks):
    groups = sorted(group_with_own_security_group(eks, name) for name in ("first", "third"))
    eks.apply(eks.pool(), check=True)
    assert f"of {', '.join(groups)} to eks.security_groups" in eks.run.warnings[0]


def test_nodes_of_no_managed_group_that_share_no_security_group_are_warned_of(eks):
    def node(name, cluster, *groups):
        return {
            "InstanceId": name,
            "InstanceType": "m6i.large",
            "State": {"Name": "running"},
            "SecurityGroups": [{"GroupId": group} for group in groups],
            "Tags": [{"Key": f"kubernetes.io/cluster/{cluster}", "Value": "owned"}],
        }

    made = eks.cloud.client("ec2").create_security_group(GroupName="own", Description="own", VpcId=eks.seeded.vpc_id)
    theirs = made["GroupId"]
    eks.cloud.other_instances += [
        node("i-apart", CLUSTER, theirs),
        node("i-near", CLUSTER, "sg-more", eks.seeded.security_group_id),
        node("i-far", "other", "sg-far"),
    ]

    eks.apply(eks.pool(), check=True)
    (warning,) = eks.run.warnings
    assert "with the self-managed or Karpenter nodes i-apart, so" in warning
    assert f"of {theirs} to eks.security_groups" in warning

    eks.apply(eks.pool(eks={"security_groups": [theirs]}), check=True)
    assert eks.run.warnings == []


def test_a_role_that_may_go_with_its_one_group_is_warned_of_unless_it_is_named(eks):
    def warned(**options):
        eks.apply(eks.pool(), check=True, **options)
        return any("borrows the role prod-seeded-node from 'legacy'" in each for each in eks.run.warnings)

    eks.make_foreign_pool("legacy")
    assert (warned(pool_defaults={}), warned()) == (True, False)
    eks.make_foreign_pool("second")
    assert not warned(pool_defaults={})


def test_our_role_is_in_doubt_on_an_ipv6_cluster(eks):
    options = other_cluster(eks, kubernetesNetworkConfig={"ipFamily": "ipv6"})
    eks.apply(eks.pool(), pool_defaults={}, preflight=True, **options)
    assert "uses IPv6" in eks.run.warnings[0]


def test_auto_mode_is_refused_until_it_has_a_cni(eks, monkeypatch):
    options = other_cluster(eks, monkeypatch, **AUTO_MODE)
    assert "vpc-cni, kube-proxy and coredns" in str(refusal(eks, eks.pool(), **options))

    eks.cloud.client("eks").create_addon(clusterName="other", addonName="vpc-cni")
    assert eks.apply(eks.pool(), **options)["pools"][0]["status"] == "active"


def test_any_cni_will_do_and_one_that_cannot_be_seen_is_a_doubt(eks, monkeypatch):
    cilium = {"spec": {"template": {"spec": {"volumes": [{"hostPath": {"path": "/etc/cni/net.d"}}]}}}}
    options = other_cluster(eks, monkeypatch, [cilium], **AUTO_MODE)
    eks.apply(eks.pool(), check=True, **options)
    assert eks.run.warnings == []

    eks.nodes.api.forbidden.add("daemonsets")
    eks.apply(eks.pool(), check=True, **options)
    assert "Could not check that EKS cluster 'other' has a CNI" in eks.run.warnings[0]


def test_another_cluster_with_no_cni_is_warned_of(eks, monkeypatch):
    assert failure(eks, eks.pool(), **other_cluster(eks, monkeypatch, bootstrapSelfManagedAddons=False)).kind == "join"
    assert "shows no CNI" in eks.run.warnings[0]


def test_types_with_different_gpus_are_warned_of(eks):
    eks.apply(eks.pool(instance_type=["g5.xlarge", "g5.2xlarge"]), check=True)
    assert eks.run.warnings == []
    eks.apply(eks.pool(instance_type=["g4dn.xlarge", "g6.xlarge"]), check=True)
    assert "T4 with 16 GB on g4dn.xlarge, L4 with 22 GB on g6.xlarge" in eks.run.warnings[0]


def test_missing_rights_are_named_before_the_first_write(eks):
    eks.cloud.policy = policy_without("ec2:RunInstances", "iam:PassRole", "ec2:CreateVpc")
    eks.apply(eks.pool(), check=True)
    assert "denies ec2:RunInstances, iam:PassRole to" in eks.run.warnings[0]


def test_a_pool_is_made_without_the_rights_for_the_checks(eks):
    eks.cloud.policy = policy_without("ec2:DescribeRouteTables", "iam:SimulatePrincipalPolicy")
    assert eks.apply(eks.pool())["pools"][0]["status"] == "active"
    assert [each.partition(",")[0] for each in eks.run.warnings] == [
        "Could not check the routes of the subnets",
        "Could not check the identity's rights",
    ]


def test_a_label_that_the_kubelet_may_set_or_the_group_has_is_taken(eks):
    eks.make_foreign_pool("legacy", labels={"node.kubernetes.io/lifecycle": "spot"})
    assert_settled(eks, eks.spec("legacy"))
    role = {"labels": {"node-role.kubernetes.io/gpu": "true"}}
    for pool in (eks.pool(**role), eks.spec("legacy") | role):
        cause = f"Pool '{pool['name']}': labels has the key 'node-role.kubernetes.io/gpu', whose prefix is reserved"
        assert cause in str(refusal(eks, pool))

    eks.stored("legacy").description["labels"]["node-role.kubernetes.io/gpu"] = "true"
    assert_settled(eks, eks.spec("legacy"))


def test_a_pool_moves_neither_back_nor_to_a_version_between(eks):
    eks.apply(eks.pool())
    old = eks.group()["releaseVersion"]
    eks.patch_pool("gpua")
    assert "does not go back" in str(refusal(eks, eks.pool(eks={"release_version": old}), allow_disruption=True))

    for version in ("1.35", "1.36"):
        eks.cloud.client("eks").update_cluster_version(name=CLUSTER, version=version)
        eks.cloud.settle()
    assert "to the cluster's" in str(refusal(eks, eks.pool(eks={"version": "1.35"}), allow_disruption=True))


def test_an_adopted_spec_outlasts_an_upgrade_and_a_new_version_of_its_template(eks):
    group = group_with_own_security_group(eks, "legacy")
    spec, client = eks.spec("legacy"), eks.cloud.client("eks")
    data = {"SecurityGroupIds": [group], "MetadataOptions": {"HttpPutResponseHopLimit": 1}}
    eks.cloud.client("ec2").create_launch_template_version(LaunchTemplateName="legacy", LaunchTemplateData=data)
    client.update_cluster_version(name=CLUSTER, version="1.35")
    eks.cloud.settle()
    client.update_nodegroup_version(
        clusterName=CLUSTER, nodegroupName="legacy", launchTemplate={"name": "legacy", "version": "2"}
    )
    eks.cloud.settle()

    assert_settled(eks, spec)
