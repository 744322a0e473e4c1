"""Asks IAM whether the identity may make a plan's writes, so that it does not find out halfway."""

from __future__ import annotations

from collections.abc import Collection

from ..._core.preflight import Preflight
from .cluster import EksCluster

# By what a plan makes. All are in docs/providers/eks-policy.json.
NEEDED = {
    "cluster": ("eks:CreateCluster", "eks:TagResource", "iam:PassRole"),
    "network": (
        "ec2:CreateVpc",
        "ec2:CreateSubnet",
        "ec2:CreateInternetGateway",
        "ec2:AllocateAddress",
        "ec2:CreateNatGateway",
        "ec2:CreateRouteTable",
        "ec2:CreateRoute",
        "ec2:CreateTags",
    ),
    "role": ("iam:CreateRole", "iam:TagRole", "iam:AttachRolePolicy"),
    "pool": ("eks:CreateNodegroup", "eks:TagResource", "ec2:RunInstances", "iam:PassRole"),
    "template": ("ec2:CreateLaunchTemplate", "ec2:CreateTags"),
    "autoscaler tags": ("autoscaling:CreateOrUpdateTags",),
}


def check_rights(cluster: EksCluster, made: Collection[str], role: str, preflight: Preflight) -> None:
    """Warns of the rights that seem to be missing. `role` is the name or ARN of the role that is made or passed on.

    It refuses nothing, as a policy with conditions, or for single resources, can allow what the simulator denies.
    """
    aws, actions = cluster.aws, sorted({action for each in made for action in NEEDED[each]})
    with preflight.checking("the identity's rights"):
        caller = aws.call("sts", "get_caller_identity", "look up the AWS identity")["Arn"]
        kind, _, name = caller.rpartition(":")[2].partition("/")
        if kind == "assumed-role":
            # A session's ARN lacks the role's path, which single sign-on's roles have.
            name = name.partition("/")[0]
            caller = aws.call("iam", "get_role", f"look up the IAM role {name}", RoleName=name)["Role"]["Arn"]
        elif kind != "user":
            return
        role_arn = role if role.startswith("arn:") else f"arn:{cluster.partition}:iam::{cluster.account}:role/{role}"
        context = {"aws:RequestedRegion": aws.region, "iam:PassedToService": "eks.amazonaws.com"}
        denied = []
        for resource, on_roles in (("*", False), (role_arn, True)):
            reply = aws.call(
                "iam",
                "simulate_principal_policy",
                "ask IAM's policy simulator",
                PolicySourceArn=caller,
                ActionNames=[action for action in actions if action.startswith("iam:") == on_roles],
                ResourceArns=[resource],
                ContextEntries=[
                    {"ContextKeyName": key, "ContextKeyValues": [value], "ContextKeyType": "string"}
                    for key, value in context.items()
                ],
            )
            denied += [
                each["EvalActionName"] for each in reply["EvaluationResults"] if each["EvalDecision"] != "allowed"
            ]
        if denied:
            preflight.doubt(
                f"IAM's policy simulator denies {', '.join(denied)} to {caller}, so the run may stop halfway.",
                "Grant what docs/providers/eks-policy.json lists, unless a narrower policy allows it.",
            )
