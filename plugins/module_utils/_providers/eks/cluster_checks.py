"""What EKS and EC2 can tell about a new cluster or an upgrade, before the first write."""

from __future__ import annotations

from ..._clusters.plan import ClusterPlan
from ..._core.errors import QuotaError, sentence
from ..._core.inputs import Json
from ..._core.preflight import Preflight
from .cluster import EksCluster
from .cluster_changes import API_RANGES, endpoint_access, is_open
from .cluster_options import ClusterOptions
from .network import Network
from .rights import check_rights

# By the kind of a new object: its quota's code in the service "vpc".
_QUOTAS = {"VPC": "L-F678F1CE", "internet gateway": "L-A4707A72", "NAT gateway": "L-FE5A380F"}


def check_creation(cluster: EksCluster, options: ClusterOptions, plan: ClusterPlan, preflight: Preflight) -> None:
    if is_open({"endpointPublicAccess": True, **endpoint_access(options)}):
        preflight.doubt(
            f"The API of {cluster.title} will take requests with valid credentials from any address.",
            f"To limit that, set eks.public_access_cidrs ({API_RANGES} in an inventory).",
        )
    made = ["cluster", *(need.rpartition("_")[2] for need in plan.prerequisites)]
    check_rights(cluster, made, options.role or cluster.role_name("cluster"), preflight)
    if "network" in plan.details:
        with preflight.checking("the quotas for networks"):
            _check_network_quotas(cluster, plan, preflight)
    if "network" in plan.details and not plan.details["network"]["address"]:
        with preflight.checking("the quota of Elastic IP addresses"):
            _check_addresses(cluster, preflight)


def _check_network_quotas(cluster: EksCluster, plan: ClusterPlan, preflight: Preflight) -> None:
    zone = plan.details["network"]["public"]["zone"]
    for kind in (change.kind for change in plan.before_steps if change.kind in _QUOTAS):
        code, action = _QUOTAS[kind], f"read the quota of {kind}s"
        reply = cluster.aws.call(
            "service-quotas", "get_service_quota", action, briefly=True, ServiceCode="vpc", QuotaCode=code
        )
        most, used = int(reply["Quota"]["Value"]), len(_counted(cluster, kind, zone))
        place = zone if kind == "NAT gateway" else cluster.aws.region
        problem = f"The account holds {used} of {most} {kind}s in {place}, and the cluster needs one more."
        remedy = f"Delete one, have the quota {code} raised, or give eks_subnets."
        if used == most:
            preflight.refuse(QuotaError(problem, remedy))
        elif used > most:
            # Then the limit that EC2 enforces may be another.
            preflight.doubt(problem, remedy)


def _counted(cluster: EksCluster, kind: str, zone: str) -> list[Json]:
    """What counts against a quota. That is nothing which another account shares with this one."""
    find = Network(cluster).find

    def own(found: list[Json]) -> list[Json]:
        return [each for each in found if each.get("OwnerId", cluster.account) == cluster.account]

    if kind == "VPC":
        return own(find("vpcs", "Vpcs"))
    if kind == "internet gateway":
        return own(find("internet_gateways", "InternetGateways"))
    subnets = {each["SubnetId"] for each in own(find("subnets", "Subnets", **{"availability-zone": zone}))}
    gateways = find("nat_gateways", "NatGateways")
    return [each for each in gateways if each.get("SubnetId") in subnets and each["State"] not in ("deleted", "failed")]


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
