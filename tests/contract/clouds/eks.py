from ansible_collections.gpuready.k8s.plugins.module_utils._pools.machines import NodeMachine

from tests.contract.harness import CLUSTER, Harness
from tests.eks_account import shared_loader
from tests.sandbox.aws import Aws

_TUNING = {"nodeRepairConfig": {"enabled": True}, "updateConfig": {"maxUnavailablePercentage": 33}}


class Cloud(Harness):
    provider = "eks"
    libraries = ("boto3", "botocore")
    in_place = "count autoscaling labels taints gate tags sharing eks.max_unavailable eks.update_strategy"
    disruptive = """
        reservation compact_placement disk.size_gb disk.type disk.encrypted disk.key eks.efa eks.security_groups
        eks.disk_iops eks.disk_throughput eks.metadata_hop_limit eks.machine_tags eks.kubelet eks.local_storage
        eks.user_data
        eks.version eks.release_version eks.launch_template_version
    """
    replace = "instance_type zones spot eks.ami_type eks.subnets eks.node_role"
    not_compared = "gpu eks.launch_template eks.autoscaler_tags eks.preinstalled"
    replace_when_adopted = """
        reservation compact_placement disk.size_gb disk.type disk.encrypted disk.key eks.efa eks.security_groups
        eks.disk_iops eks.disk_throughput eks.metadata_hop_limit eks.machine_tags eks.kubelet eks.local_storage
        eks.user_data
    """

    cpu_type = "m6i.large"
    gpu_type = "g5.xlarge"
    bigger_gpu_type = "g5.12xlarge"
    other_suppliers = (
        {"eks": {"ami_type": "AL2023_x86_64_NVIDIA"}},
        {"eks": {"ami_type": "BOTTLEROCKET_x86_64_NVIDIA"}},
    )
    changeable = {  # noqa: RUF012
        "disk.size_gb": (120, 300),
        "disk.type": ("gp3", "gp2"),
        "disk.encrypted": (False, True),
        "eks.max_unavailable": (1, 3),
        "eks.update_strategy": ("DEFAULT", "MINIMAL"),
        "eks.metadata_hop_limit": (2, 1),
    }
    left_behind = ("disk.size_gb 20", "SSH access", "the tags owner")
    has_early_signs = True
    resizes_when_stuck = False

    def start(self):
        self.monkeypatch.setattr("botocore.session.create_loader", shared_loader)
        aws = self.cleanup.enter_context(Aws(clock=self.clock.now))
        for name, value in aws.env.items():
            self.monkeypatch.setenv(name, value)
        self.seeded = aws.seed_cluster(CLUSTER)
        return aws

    def access(self):
        return {"region": self.cloud.region, "pool_defaults": {"eks": {"node_role": self.seeded.node_role_arn}}}

    def autoscale(self, name, size):
        self.cloud.autoscale(CLUSTER, name, size)

    def machines(self, name):
        with self.cloud.current_state():
            return [
                (NodeMachine(name=each.id, provider_id=f"aws:///{each.zone}/{each.id}", labels={}), each.reboots)
                for each in self.stored(name).instances
            ]

    def make_foreign_pool(self, name, **settings):
        request = {
            "clusterName": CLUSTER,
            "subnets": self.seeded.subnets,
            "nodeRole": self.seeded.node_role_arn,
            "instanceTypes": [self.gpu_type],
            "amiType": "AL2023_x86_64_NVIDIA",
            "scalingConfig": {"minSize": 1, "maxSize": 4, "desiredSize": 2},
            "labels": {"team": "ml"},
            "taints": [{"key": "dedicated", "value": "ml", "effect": "NO_SCHEDULE"}],
            "tags": {"Terraform": "true"},
        }
        self.cloud.client("eks").create_nodegroup(nodegroupName=name, **request | settings)
        self.cloud.settle()

    def stored(self, name):
        return self.cloud.nodegroup(CLUSTER, name)

    def make_tuned_pool(self, name):
        self.make_foreign_pool(name, **_TUNING, remoteAccess={"ec2SshKey": "admin"})
        group = {"ResourceId": self.stored(name).scaling_group_name, "ResourceType": "auto-scaling-group"}
        tag = {"Key": "owner", "Value": "finance", "PropagateAtLaunch": True}
        self.cloud.client("autoscaling").create_or_update_tags(Tags=[group | tag])

    def tuning(self, provider_name):
        return {key: self.stored(provider_name).description.get(key) for key in _TUNING}

    def patch_pool(self, name):
        self.cloud.release_date = "20270105"
        self.cloud.client("eks").update_nodegroup_version(clusterName=CLUSTER, nodegroupName=name)
        self.cloud.settle()

    def make_stuck(self, name):
        self.stored(name).status = "CREATING"
        self.stored(name).instances.pop()

    def make_busy(self, name):
        update = self.stored(name).updates["theirs"] = {"status": "InProgress"}
        return lambda: update.update(status="Successful")

    def resources(self):
        ec2 = self.cloud.client("ec2")
        groups = ec2.describe_security_groups()["SecurityGroups"]
        return sorted(
            [
                *self.cloud.client("eks").list_nodegroups(clusterName=CLUSTER)["nodegroups"],
                *(item["LaunchTemplateName"] for item in ec2.describe_launch_templates()["LaunchTemplates"]),
                *(f"placement {item['GroupName']}" for item in ec2.describe_placement_groups()["PlacementGroups"]),
                *(group["GroupName"] for group in groups if group["GroupName"].startswith("gpuready")),
            ]
        )
