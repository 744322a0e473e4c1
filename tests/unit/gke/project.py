"""The contract's harness, with gpu_cluster added."""

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import GpuReadyError
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._services.clusters import ensure_cluster
from ansible_collections.gpuready.k8s.plugins.modules.gpu_cluster import ARGUMENT_SPEC

from tests.contract.clouds.gke import Cloud
from tests.contract.harness import CLUSTER

A, B, C = (f"us-central1-{letter}" for letter in "abc")
MEGA = {"name": "train", "instance_type": "a3-megagpu-8g", "count": 2, "zones": [A]}
DEFAULT_NETWORK = {"network": "default"}
GONE = {"state": "absent", "keep_foreign": True, "allow_disruption": True}
NODE_ROLE = "roles/container.defaultNodeServiceAccount"
T4 = {"instance_type": "n1-standard-8", "gpu": {"model": "nvidia-tesla-t4", "count": 2}}


class Project(Cloud):
    base_fields = {"zones": [A]}  # noqa: RUF012

    def stored(self, pool="gpua", cluster=CLUSTER):
        return self.cloud.clusters.named(cluster).pools[pool]

    def sent(self, operation):
        return [record.params for record in self.cloud.writes if record.operation.endswith(operation)]

    def seed_gpu_networks(self, count=8, prefix=CLUSTER):
        for number in range(count):
            self.cloud.seed_network(f"{prefix}-gpu-{number}", f"192.168.{number}.0/24", 8244)

    def cluster(self, name="new", check=False, **options):
        """What gpu_cluster does, on the fake clock."""
        checked = ArgumentSpecValidator(ARGUMENT_SPEC).validate(
            {"provider": "gke", "name": name, **self.access(), **options}
        )
        assert not checked.error_messages
        plan_only = checked.validated_parameters["plan_only"]
        self.run = Run(check_mode=check or plan_only, plan_only=plan_only, clock=self.clock)
        return ensure_cluster(checked.validated_parameters, self.run)

    def build(self, name="new", **options):
        """What the role does, with the stand-in's own hands in place of google.cloud's."""
        missing = self.cluster(name, preflight=True, **options)["details"]["missing"]
        fields = {"ip_cidr_range": "ipCidrRange", "source_ranges": "sourceRanges"}
        for kind, parts in missing.items():
            for part in parts:
                folder = f"regions/{part['region']}" if "region" in part else "global"
                resource = {fields.get(key, key): value for key, value in part.items() if key != "allowed"}
                resource["network"] = part.get("network", {}).get("selfLink")
                self.cloud.compute.add(f"{folder}/{kind}/{part['name']}", resource)
                self.cloud.permissions_used.add(f"compute.{kind}.create")
        return self.cluster(name, **options)

    def cluster_refusal(self, name="new", **options):
        self.forget_requests()
        with pytest.raises(GpuReadyError) as caught:
            self.cluster(name, **options)
        assert self.cloud.writes == []
        return caught.value
