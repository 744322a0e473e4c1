"""The objects that a stand-in or an API server was asked to write, and those that a plan names, in the same words.

The writes are read from the requests alone. One that is not known here fails the test.
"""

import re
from typing import NamedTuple

_POOL = "pool"
_RELEASE = "Helm release"


class Written(NamedTuple):
    kind: str
    name: str
    is_deleted: bool = False


def planned_objects(*results):
    """The cloud's objects in the changes of modules' results, or of a plan file."""
    found = set()
    for change in _changes(results):
        is_deleted = change["action"] == "delete"
        if change["kind"] in (_POOL, "provider pool"):
            # The entry of a replacement sums up its provider's pools, which have their own.
            if change["kind"] != _POOL or change["class"] != "replace":
                found |= {Written(_POOL, name, is_deleted) for name in change["details"]["provider_names"]}
        elif change["kind"] != "nodes of" and not _is_of_kubernetes(change):
            found.add(Written(change["kind"], change["name"], is_deleted))
    return found


def planned_in_cluster(*results):
    return {
        Written(_RELEASE, "")
        if change["kind"] == _RELEASE
        else Written(_plural(change["kind"]), change["name"], change["action"] == "delete")
        for change in _changes(results)
        if _is_of_kubernetes(change)
    }


def written_in_cluster(cluster):
    """A chart's objects and CRDs count as its release. The Lease that guards Helm is gone when the run ends."""
    return {
        Written(_RELEASE, "")
        if each.agent.lower().startswith("helm") or each.resource == "customresourcedefinitions"
        else Written(each.resource, "/".join(filter(None, (_namespace(each), each.name))), each.verb == "delete")
        for each in cluster.writes()
        if each.resource != "leases"
    }


def _namespace(request):
    return "" if request.resource == "namespaces" else request.namespace


def _changes(results):
    return [change for result in results for change in result.get("planned", result)["changes"]]


def _is_of_kubernetes(change):
    return change["kind"] == _RELEASE or bool(re.fullmatch(r"([A-Z][a-z]+)+", change["kind"]))


def _plural(kind):
    return re.sub("ys$", "ies", kind.lower() + ("es" if kind.endswith("s") else "s"))


class Watch:
    """Starts to watch a stand-in, and remembers the names of what it may delete by id."""

    def __init__(self, provider, stand_in):
        self._stand_in = stand_in
        self._read, self._names_now = _READERS[provider], _NAMES.get(provider, lambda stand_in: {})
        self._names = self._names_now(stand_in)
        stand_in.requests.clear()

    def written(self):
        records = self._stand_in.writes
        names = self._names | self._names_now(self._stand_in)
        return {Written(*self._read(record, names)) for record in records}


_NETWORK_OF_AWS = {
    "Vpc": "VPC",
    "Subnet": "subnet",
    "InternetGateway": "internet gateway",
    "Address": "address",
    "NatGateway": "NAT gateway",
    "RouteTable": "route table",
}


def _account_of(association):
    return f"{association['namespace']}/{association['serviceAccount']}"


def _names_at_aws(aws):
    ec2, eks = aws.client("ec2"), aws.client("eks")
    names = {group["GroupId"]: group["GroupName"] for group in ec2.describe_security_groups()["SecurityGroups"]}
    for cluster in eks.list_clusters()["clusters"]:
        for each in eks.list_pod_identity_associations(clusterName=cluster)["associations"]:
            names[each["associationId"]] = _account_of(each)
        for name in eks.list_nodegroups(clusterName=cluster)["nodegroups"]:
            resources = eks.describe_nodegroup(clusterName=cluster, nodegroupName=name)["nodegroup"].get(
                "resources", {}
            )
            names |= {group["name"]: name for group in resources.get("autoScalingGroups", ())}
    for noun, kind in _NETWORK_OF_AWS.items():
        plural = f"{noun}{'es' if noun == 'Address' else 's'}"
        for each in getattr(ec2, "describe" + re.sub("([A-Z])", r"_\1", plural).lower())()[plural]:
            name = next((tag["Value"] for tag in each.get("Tags", ()) if tag["Key"] == "Name"), None)
            names[each["AllocationId" if noun == "Address" else f"{noun}Id"]] = kind, name
            if noun == "Subnet":
                names[each["CidrBlock"]] = kind, name
    return names


def _at_aws(record, names):
    operation, params = record.operation, record.params
    is_deleted = operation.startswith("Delete")
    if record.service == "autoscaling":
        return "autoscaler tags", names[params["Tags"][0]["ResourceId"]]
    if record.service == "iam":
        return "IAM role", params["RoleName"], is_deleted or operation.startswith("Detach")
    if "resourceArn" in params:
        kind, *parts = params["resourceArn"].rpartition(":")[2].split("/")
        return (_POOL, parts[1]) if kind == "nodegroup" else (kind, parts[0])
    if "PodIdentity" in operation:
        return "pod identity", names.get(params.get("associationId")) or _account_of(params), is_deleted
    by_name = {
        "Nodegroup": (_POOL, "nodegroupName"),
        "Cluster": ("cluster", "name"),
        "Addon": ("add-on", "addonName"),
        "LaunchTemplate": ("launch template", "LaunchTemplateName"),
        "PlacementGroup": ("placement group", "GroupName"),
        "SecurityGroup": ("security group", "GroupName"),
    }
    for noun, (kind, key) in by_name.items():
        if noun in operation:
            return kind, params.get(key) or names[params["GroupId"]], is_deleted
    return _in_network_of_aws(operation, params, names)


def _in_network_of_aws(operation, params, names):
    if operation == "CreateSubnet":
        return names[params["CidrBlock"]]
    if noun := re.fullmatch(f"(?:Create|Allocate)({'|'.join(_NETWORK_OF_AWS)})", operation):
        tags = params["TagSpecifications"][0]["Tags"]
        return _NETWORK_OF_AWS[noun[1]], next(tag["Value"] for tag in tags if tag["Key"] == "Name")
    ids = [params.get(key) for key in ("RouteTableId", "InternetGatewayId", "SubnetId", "VpcId")]
    return names[next(filter(None, ids), None) or params["Resources"][0]]


def _at_google(record, names):
    _, resource, verb = record.operation.split(".")
    params, is_deleted = record.params, verb == "delete"
    last = params["ids"][-1]
    if verb == "setIamPolicy":
        return "IAM policy of", last if "@" in last else f"project {last}"
    kind = {
        "nodePools": _POOL,
        "clusters": "cluster",
        "resourcePolicies": "placement policy",
        "dashboards": "dashboard",
        "networks": "network",
        "subnetworks": "subnet",
        "firewalls": "firewall rule",
    }[resource]
    body = params.get("nodePool") or params.get("cluster") or params
    return kind, body["name"].rpartition("/")[2] if verb in ("create", "insert") else last, is_deleted


def _at_azure(record, names):
    *_, collection, name = record.path.removesuffix("/abort").split("/")
    kind = {"agentPools": _POOL, "managedClusters": "cluster", "resourceGroups": "resource group"}[collection]
    return kind, name, record.operation.endswith("/delete")


def _names_at_civo(civo):
    clusters = {key: each.settings["name"] for key, each in civo.kubernetes.clusters.items()}
    return clusters | {key: each["name"] for key, each in civo.kubernetes.firewalls.items()}


def _at_civo(record, names):
    method, route = record.operation.split()
    kind = (
        _POOL
        if "/pools" in route
        else "cluster"
        if "/clusters" in route
        else {"firewalls": "firewall"}[route.split("/")[1]]
    )
    last = record.path.rpartition("/")[2]
    name = record.params["id" if kind == _POOL else "name"] if method == "POST" else names.get(last, last)
    return kind, name, method == "DELETE"


def _names_at_otc(otc):
    pools = {pool.uid: pool.name for cluster in otc.clusters.values() for pool in cluster.pools.values()}
    addons = {
        addon["metadata"]["uid"]: name for cluster in otc.clusters.values() for name, addon in cluster.addons.items()
    }
    return pools | addons | {key_id: key["key_alias"] for key_id, key in otc.keys.items()}


def _at_otc(record, names):
    operation, params = record.operation, record.params
    is_deleted = "delet" in operation
    if operation.endswith("_pool"):
        return _POOL, names[params["pool"]] if "pool" in params else params["metadata"]["name"], is_deleted
    if operation.endswith("_addon"):
        return "add-on", params.get("spec", {}).get("addonTemplateName") or names[params["addon"]], is_deleted
    if operation.endswith("_key_pair"):
        return "key pair", params.get("keypair", params)["name"], is_deleted
    return "KMS key", params.get("key_alias") or names[params.get("key_id") or params["key"]], is_deleted


_READERS = {"eks": _at_aws, "gke": _at_google, "aks": _at_azure, "civo": _at_civo, "cce": _at_otc}
_NAMES = {"eks": _names_at_aws, "civo": _names_at_civo, "cce": _names_at_otc}
