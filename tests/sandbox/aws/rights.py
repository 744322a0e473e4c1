"""An identity's IAM policy, as far as its actions and the names of IAM's roles go. Conditions are not looked at."""

from __future__ import annotations

from fnmatch import fnmatchcase

from tests.sandbox.aws.wire import Call, Json


def allows(policy: Json | None, action: str, role: str | None = None) -> bool:
    """Whether the policy allows the action. None stands for an administrator."""
    if policy is None or action == "sts:GetCallerIdentity":
        return True
    resource = f"arn:aws:iam::0:role/{role}" if role else "*"
    return any(
        statement["Effect"] == "Allow"
        and any(fnmatchcase(action, pattern) for pattern in statement["Action"])
        and fnmatchcase(resource, statement["Resource"])
        for statement in policy["Statement"]
    )


def simulate(policy: Json | None, call: Call) -> Json:
    roles = [arn.partition(":role/")[2] or None for arn in call.params.get("ResourceArns") or ["*"]]
    results = [
        {
            "EvalActionName": action,
            "EvalDecision": "allowed" if all(allows(policy, action, role) for role in roles) else "implicitDeny",
        }
        for action in call.params["ActionNames"]
    ]
    return {"EvaluationResults": results, "IsTruncated": False}
