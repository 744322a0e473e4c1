"""Clusters, and the control planes behind them."""

from __future__ import annotations

import base64
import copy
import secrets
import socket
from typing import TYPE_CHECKING

from tests.sandbox.aws.eks import cluster_config
from tests.sandbox.aws.eks.state import EksCluster
from tests.sandbox.aws.eks.tags import checked_tags
from tests.sandbox.aws.eks.updates import require_idle, start_update
from tests.sandbox.aws.errors import in_use, invalid_parameter, invalid_request
from tests.sandbox.aws.images import DEFAULT_VERSION, OLDEST_STANDARD_SUPPORT, PATCH_VERSIONS, minor
from tests.sandbox.aws.wire import Call, Json, service_model
from tests.sandbox.kube.pki import new_pki

if TYPE_CHECKING:
    from tests.sandbox.aws.region import Region


class Clusters:
    def __init__(self, region: Region) -> None:
        self._region = region
        self._aws = region.aws

    def register(self, params: Json) -> EksCluster:
        """Accept a cluster, in status CREATING."""
        params = copy.deepcopy(params)
        name, version, access = params["name"], params.get("version", DEFAULT_VERSION), params.get("accessConfig", {})
        if name in self._region.clusters:
            raise in_use(f"Cluster already exists with name: {name}")
        if version not in PATCH_VERSIONS:
            raise invalid_parameter(f"unsupported Kubernetes version {version}")
        self._aws.moto.require_role(params["roleArn"], "eks.amazonaws.com")
        described = service_model("eks").shape_for("Cluster").members
        description = {
            "upgradePolicy": {"supportType": "EXTENDED"},
            "deletionProtection": False,
            **{key: value for key, value in params.items() if key in described and key != "clientRequestToken"},
            "arn": self._region.arn("eks", f"cluster/{name}"),
            "createdAt": self._aws.timeline.now(),
            "version": version,
            "platformVersion": "eks.9",
            "status": "CREATING",
            "resourcesVpcConfig": cluster_config.network(self._region, {}, params["resourcesVpcConfig"]),
            "kubernetesNetworkConfig": {"serviceIpv4Cidr": "172.20.0.0/16", "ipFamily": "ipv4"}
            | params.get("kubernetesNetworkConfig", {}),
            "logging": cluster_config.logging({}, params.get("logging", {})),
            "accessConfig": {"authenticationMode": access.get("authenticationMode", "CONFIG_MAP")},
            "certificateAuthority": {},
            "health": {"issues": []},
            "tags": checked_tags(params.get("tags", {})),
        }
        creator_is_admin = access.get("bootstrapClusterCreatorAdminPermissions", True)
        cluster = self._region.clusters[name] = EksCluster(description=description, creator_is_admin=creator_is_admin)
        is_auto = params.get("computeConfig", {}).get("enabled", False)
        cluster.has_own_cni = params.get("bootstrapSelfManagedAddons", not is_auto)
        self._aws.cleanup.enter_context(cluster.cleanup)
        return cluster

    def activate(self, cluster: EksCluster) -> None:
        cluster.status = "FAILED"  # stays so if the control plane does not start
        endpoint, ca_pem = self._start_control_plane(cluster)
        cluster.description["resourcesVpcConfig"]["clusterSecurityGroupId"] = self._make_security_group(cluster)
        issuer = f"https://oidc.eks.{self._region.name}.amazonaws.com/id/{secrets.token_hex(16).upper()}"
        cluster.description.update(
            status="ACTIVE",
            endpoint=endpoint,
            certificateAuthority={"data": base64.b64encode(ca_pem.encode()).decode()},
            identity={"oidc": {"issuer": issuer}},
        )

    def _start_control_plane(self, cluster: EksCluster) -> tuple[str, str]:
        if self._aws.cluster_factory is None:
            # Bound but not listening: connections are refused at once, and nothing else can take the port.
            closed_port = cluster.cleanup.enter_context(socket.socket())
            closed_port.bind(("127.0.0.1", 0))
            return f"https://127.0.0.1:{closed_port.getsockname()[1]}", new_pki().ca_pem

        def authenticate(token: str) -> str | None:
            return self._aws.authenticate(cluster.name, token) if cluster.creator_is_admin else None

        plane = cluster.control_plane = self._aws.cluster_factory(cluster.name, authenticate)
        cluster.cleanup.callback(plane.stop)
        return plane.endpoint, plane.ca_pem

    def _make_security_group(self, cluster: EksCluster) -> str:
        ec2, name = self._region.moto_ec2, f"eks-cluster-sg-{cluster.name}-{secrets.randbelow(10**9)}"
        tags = {"Name": name, f"kubernetes.io/cluster/{cluster.name}": "owned", "aws:eks:cluster-name": cluster.name}
        group = ec2.create_security_group(name, "EKS created security group", cluster.vpc_id, tags)
        ec2.authorize_security_group_ingress(
            group.id, "-1", None, None, [], source_groups=[{"GroupId": group.id}], vpc_id=cluster.vpc_id
        )
        return str(group.id)

    def create_cluster(self, call: Call) -> Json:
        cluster = self.register(call.params)
        self._aws.schedule(lambda: self.activate(cluster))
        return {"cluster": cluster.description}

    def describe_cluster(self, call: Call) -> Json:
        return {"cluster": self._region.cluster(call.params["name"]).description}

    def list_clusters(self, call: Call) -> Json:
        return call.paged("clusters", sorted(self._region.clusters))

    def list_fargate_profiles(self, call: Call) -> Json:
        return call.paged("fargateProfileNames", self._region.cluster(call.params["clusterName"]).fargate_profiles)

    def list_insights(self, call: Call) -> Json:
        self._region.cluster(call.params["clusterName"])
        categories = call.params.get("filter", {}).get("categories")
        insights = [each for each in self._aws.insights if not categories or each["category"] in categories]
        return call.paged("insights", insights)

    def delete_cluster(self, call: Call) -> Json:
        cluster = self._region.cluster(call.params["name"])
        if cluster.description["deletionProtection"]:
            raise invalid_request("Cluster has deletion protection enabled. Disable it before deleting the cluster.")
        if cluster.nodegroups or cluster.fargate_profiles:
            raise in_use(f"Cluster has {'nodegroups' if cluster.nodegroups else 'Fargate profiles'} attached")
        if cluster.status == "CREATING" or cluster.has_running_update:
            raise in_use(f"Cannot delete because cluster {cluster.name} currently has an operation in progress")

        def finish() -> None:
            del self._region.clusters[cluster.name]
            group_id = cluster.description["resourcesVpcConfig"].get("clusterSecurityGroupId")
            if not self._region.ec2.has_interfaces(group_id):
                self._region.moto_ec2.groups[cluster.vpc_id].pop(group_id, None)
            cluster.cleanup.close()

        if cluster.status != "DELETING":
            cluster.status = "DELETING"
            self._aws.schedule(finish)
        return {"cluster": cluster.description}

    def update_cluster_config(self, call: Call) -> Json:
        cluster = self._region.cluster(call.params["name"])
        require_idle(cluster, "Cluster")
        kind, changes = cluster_config.plan_update(self._region, cluster, call.params)
        return start_update(self._region, cluster, kind, {}, lambda: cluster.description.update(changes))

    def update_cluster_version(self, call: Call) -> Json:
        cluster, version = self._region.cluster(call.params["name"]), call.params["version"]
        require_idle(cluster, "Cluster")
        if version not in PATCH_VERSIONS or minor(version) != minor(cluster.version) + 1:
            raise invalid_parameter(f"Unsupported Kubernetes minor version update from {cluster.version} to {version}")
        params = {"Version": version}
        return start_update(
            self._region, cluster, "VersionUpdate", params, lambda: cluster.description.update(version=version)
        )

    def describe_cluster_versions(self, call: Call) -> Json:
        wanted = call.params.get("clusterVersions") or PATCH_VERSIONS
        versions = [
            _version_information(version)
            for version in reversed(PATCH_VERSIONS)
            if version in wanted and (version == DEFAULT_VERSION or not call.params.get("defaultOnly"))
        ]
        for field in ("status", "versionStatus"):
            versions = [each for each in versions if call.params.get(field) in (None, each[field])]
        return call.paged("clusterVersions", versions)


def _version_information(version: str) -> Json:
    support = "standard" if minor(version) >= minor(OLDEST_STANDARD_SUPPORT) else "extended"
    return {
        "clusterVersion": version,
        "clusterType": "eks",
        "defaultPlatformVersion": "eks.9",
        "defaultVersion": version == DEFAULT_VERSION,
        "status": f"{support}-support",
        "versionStatus": f"{support.upper()}_SUPPORT",
        "kubernetesPatchVersion": PATCH_VERSIONS[version],
    }
