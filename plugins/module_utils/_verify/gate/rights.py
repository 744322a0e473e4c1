"""The identity of the gate's pods. RBAC cannot name a node's field, so an admission policy narrows what it grants."""

from __future__ import annotations

from ..._core.inputs import Json
from ..._core.markers import GATE_ANNOTATION, GATE_NAME, GATE_TAINT_KEY
from ..._kube.objects import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, SERVICE_ACCOUNT, Kind

POLICY = Kind("ValidatingAdmissionPolicy", "admissionregistration.k8s.io/v1", "validatingadmissionpolicies")
POLICY_BINDING = Kind("ValidatingAdmissionPolicyBinding", POLICY.api_version, "validatingadmissionpolicybindings")
# In the order of deletion: the rights go before what narrows them.
KINDS = (CLUSTER_ROLE_BINDING, CLUSTER_ROLE, SERVICE_ACCOUNT, POLICY_BINDING, POLICY)
AGENT = f"{GATE_NAME}-agent"

# The API server puts this into the identity of a token that is bound to a pod.
_OWN_NODE = "request.userInfo.extra[?'authentication.kubernetes.io/node-name'].orValue([])"


def _same_but(path: str, *free: str) -> str:
    """An expression: the object's mapping at this path is as it was, apart from the free keys."""
    new, old = (f"dyn({each}){path}.orValue({{}})" for each in ("object", "oldObject"))
    return (
        f"{new}.all(key, key in {list(free)} || (key in {old} && {new}[key] == {old}[key])) && "
        f"{old}.all(key, key in {list(free)} || key in {new})"
    )


def _taints_only_lose_the_gate() -> str:
    new, old = (f"dyn({each}).?spec.?taints.orValue([])" for each in ("object", "oldObject"))
    return f"{new} == {old} || {new} == {old}.filter(taint, taint.key != '{GATE_TAINT_KEY}')"


_OF_NODES = {
    f"object.metadata.name in {_OWN_NODE}": "may change only its own node",
    _same_but(".?spec", "taints"): "may change no field of a node's spec but its taints",
    _taints_only_lose_the_gate(): "may only lift its own taint",
    _same_but(".?metadata", "annotations", "managedFields"): "may change no label or other metadata",
    _same_but(".?metadata.?annotations", GATE_ANNOTATION): "may write only its own annotation",
}
_OF_EVENTS = {
    f"dyn(object).involvedObject.kind == 'Node' && dyn(object).involvedObject.name in {_OWN_NODE}": (
        "may report only on its own node"
    )
}


def manifests(namespace: str) -> list[Json]:
    """The policy comes before the rights that it narrows."""
    named = {"name": AGENT}
    rules = [
        {"apiGroups": [""], "resources": ["nodes"], "verbs": ["list", "watch", "patch"]},
        {"apiGroups": [""], "resources": ["events"], "verbs": ["create"]},
    ]
    return [
        POLICY.manifest(named, spec=_policy()),
        POLICY_BINDING.manifest(named, spec={"policyName": AGENT, "validationActions": ["Deny"]}),
        SERVICE_ACCOUNT.manifest({**named, "namespace": namespace}, automountServiceAccountToken=False),
        CLUSTER_ROLE.manifest(named, rules=rules),
        CLUSTER_ROLE_BINDING.manifest(
            named,
            roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": CLUSTER_ROLE.name, **named},
            subjects=[{"kind": SERVICE_ACCOUNT.name, **named, "namespace": namespace}],
        ),
    ]


def _policy() -> Json:
    # In any namespace, so that the old account is still bound by it while the stack moves to another.
    is_agent = f"request.userInfo.username.matches('^system:serviceaccount:[^:]+:{AGENT}$')"
    matched = {"apiGroups": [""], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "scope": "*"}
    return {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [{**matched, "resources": ["nodes", "events"]}]},
        "matchConditions": [{"name": "by-the-gate", "expression": is_agent}],
        "validations": [
            {"expression": f"request.resource.resource != '{resource}' || ({test})", "message": f"The gate {words}."}
            for resource, tests in (("nodes", _OF_NODES), ("events", _OF_EVENTS))
            for test, words in tests.items()
        ],
    }
