from contextlib import closing

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.session import Aws

from tests.contract.clouds.eks import Cloud
from tests.contract.harness import CLUSTER
from tests.eks_account import open_account, under_the_policy


class Eks(Cloud):
    """The contract's harness, with ways to look at what AWS holds."""

    def group(self, name="gpua"):
        return self.cloud.client("eks").describe_nodegroup(clusterName=CLUSTER, nodegroupName=name)["nodegroup"]

    def scaling_group(self, name="gpua"):
        return self.group(name)["resources"]["autoScalingGroups"][0]["name"]

    def scaling_group_tags(self, name="gpua"):
        reply = self.cloud.client("autoscaling").describe_auto_scaling_groups(
            AutoScalingGroupNames=[self.scaling_group(name)]
        )
        return {tag["Key"]: tag["Value"] for tag in reply["AutoScalingGroups"][0]["Tags"]}

    def template(self, name="gpua"):
        reference = self.group(name)["launchTemplate"]
        reply = self.cloud.client("ec2").describe_launch_template_versions(
            LaunchTemplateId=reference["id"], Versions=[reference["version"]]
        )
        return reply["LaunchTemplateVersions"][0]["LaunchTemplateData"]

    def sent(self, operation):
        return [write.params for write in self.cloud.writes if write.operation == operation]


@pytest.fixture(autouse=True)
def shared_clients(monkeypatch):
    """Making a client costs more than a run's calls, and each run would make its own."""
    clients, make = {}, Aws._client

    def client(aws, service, briefly=False):
        key = service, briefly, aws.region
        return clients.get(key) or clients.setdefault(key, make(aws, service, briefly))

    monkeypatch.setattr(Aws, "_client", client)


@pytest.fixture
def eks(monkeypatch):
    harness = Eks(monkeypatch)
    with closing(harness.cleanup), under_the_policy(harness.cloud):
        yield harness


@pytest.fixture
def account(monkeypatch):
    """An empty AWS account whose clusters have no Kubernetes API."""
    with open_account(monkeypatch) as opened:
        yield opened
