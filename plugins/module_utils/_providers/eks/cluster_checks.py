"""What EKS and EC2 can tell about a new cluster or an upgrade, before the first write."""

from __future__ import annotations

from ..._clusters.plan import ClusterPlan
from ..._core.errors import sentence
from ..._core.preflight import Preflight
from .cluster import EksCluster
from .cluster_changes import API_RANGES, endpoint_access, is_open
from .cluster_options import ClusterOptions
from .network import Network
from .rights import check_rights


def check_creation(cluster: EksCluster, options: ClusterOptions, plan: ClusterPlan, preflight: Preflight) -> None:
    if is_open({"endpointPublicAccess": True, **endpoint_access(options)}):
        preflight.doubt(
            f"The API of {cluster.title} will take requests with valid credentials from any address.",
            f"To limit that, set eks.public_access_cidrs ({API_RANGES} in an inventory).",
        )
    made = ["cluster", *(need.rpartition("_")[2] for need in plan.prerequisites)]
    check_rights(cluster, made, options.role or cluster.role_name("cluster"), preflight)
    if "network" in plan.details and not plan.details["network"]["address"]:
        with preflight.checking("the quota of Elastic IP addresses"):
            _check_addresses(cluster, preflight)


def _check_addresses(cluster: EksCluster, preflight: Preflight) -> None:
    name = "vpc-max-elastic-ips"
    reply = cluster.aws.call("ec2", "describe_account_attributes", "read EC2's limits", AttributeNames=[name])
    used = len(Network(cluster).find("addresses", "Addresses", domain="vpc"))
    for attribute in reply["AccountAttributes"]:
        # Addresses that the account brought itself do not count, so this is not sure.
        if attribute["AttributeName"] == name and used >= (
            most := int(attribute["AttributeValues"][0]["AttributeValue"])
        ):
            preflight.doubt(
                f"The account holds {used} of {most} Elastic IP addresses in {cluster.aws.region}, and the NAT gateway "
                "needs one more.",
                "Release one, have the quota raised, or give eks_subnets.",
            )


def check_upgrade(cluster: EksCluster, version: str, preflight: Preflight) -> None:
    with preflight.checking("EKS's upgrade insights"):
        for insight in cluster.aws.pages(
            "eks",
            "list_insights",
            f"list the insights of {cluster.title}",
            "insights",
            clusterName=cluster.name,
            filter={"categories": ["UPGRADE_READINESS"]},
        ):
            state = insight.get("insightStatus", {})
            if state.get("status") != "PASSING" and insight.get("kubernetesVersion") in (None, version):
                preflight.doubt(
                    f"For the upgrade to {version}, EKS rates '{insight.get('name')}' as {state.get('status')}: "
                    f"{sentence(state.get('reason') or 'it names no reason')}",
                    "An upgrade cannot be undone, so first see: "
                    f"aws eks describe-insight --cluster-name {cluster.name} --id {insight.get('id')}",
                )
