from ansible_collections.gpuready.k8s.plugins.module_utils._pools.machines import NodeMachine

from tests.contract.harness import CLUSTER, Harness
from tests.sandbox.google import Google

_TUNING = {
    "kubeletConfig": {"cpuManagerPolicy": "static"},
    "advancedMachineFeatures": {"threadsPerCore": "1"},
    "taintConfig": {"architectureTaintBehavior": "NONE"},
    "tags": ["fw"],
}


class Cloud(Harness):
    provider = "gke"
    libraries = ("google",)
    in_place = """
        count autoscaling labels taints gate gke.max_surge gke.max_unavailable gke.auto_repair gke.auto_upgrade
        gke.location_policy
    """
    disruptive = """
        zones tags sharing disk.size_gb disk.type gke.driver gke.device_plugin gke.image_type gke.version gke.gvnic
        gke.workload_metadata
    """
    replace = """
        instance_type gpu spot reservation compact_placement disk.key gke.local_ssds gke.networks
        gke.placement_policy gke.max_distance gke.maintenance_interval gke.service_account gke.scopes gke.metadata
        gke.secure_boot gke.integrity_monitoring gke.flex_start gke.queued_provisioning gke.max_run_seconds
        gke.rdma_installer gke.private_nodes gke.network_tags gke.subnetwork gke.pod_range_name
    """
    not_compared = "disk.encrypted gke.network_prefix gke.network_project"

    cpu_type = "e2-standard-4"
    gpu_type = "g2-standard-8"
    bigger_gpu_type = "g2-standard-48"
    # Compact, so that each pool has a placement policy to be left behind.
    base_fields = {"zones": ["us-central1-a"], "compact_placement": True}  # noqa: RUF012
    other_suppliers = ({"gke": {"driver": "default"}}, {"gke": {"driver": "none"}})
    changeable = {  # noqa: RUF012
        "zones": (["us-central1-a"], ["us-central1-b"]),
        "tags": ({"owner": "ml", "old": "x"}, {"owner": "research", "new": "y"}),
        "sharing": ({"time_slicing": 2}, {"mps": 4}),
        "disk.size_gb": (120, 300),
        "disk.type": ("pd-balanced", "pd-ssd"),
        "gke.image_type": ("UBUNTU_CONTAINERD", "COS_CONTAINERD"),
        "gke.driver": ("default", "installer"),
        "gke.device_plugin": (True, False),
        "gke.gvnic": (True, False),
        "gke.workload_metadata": ("GCE_METADATA", "GKE_METADATA"),
        "gke.max_surge": (0, 2),
        "gke.max_unavailable": (1, 0),
        "gke.auto_repair": (True, False),
        "gke.auto_upgrade": (False, True),
    }
    has_early_signs = True
    harmful_in_place = "gke.auto_upgrade"
    unsized_kinds = ("without instance groups",)
    left_behind = ("disk.type pd-balanced", "minCpuPlatform")

    def new_stand_in(self):
        return Google(clock=self.clock.now)

    def start(self):
        google = self.cleanup.enter_context(self.new_stand_in())
        for name, value in google.env.items():
            self.monkeypatch.setenv(name, value)
        google.seed_cluster(CLUSTER)
        google.deletes_unfinished_pools = True  # tests/unit/gke/test_market.py has the other case
        return google

    def access(self):
        return {"region": self.cloud.region}

    def autoscale(self, name, size):
        self.cloud.autoscale(CLUSTER, name, size)

    def machines(self, name):
        with self.cloud.current_state():
            pool = self.cloud.clusters.named(CLUSTER).pools[name]
            return [
                (
                    NodeMachine(name=each, provider_id=f"gce://{self.cloud.project}/{zone}/{each}", labels={}),
                    pool.resets[each],
                )
                for zone in pool.running
                for each in pool.machines(zone)
            ]

    def make_foreign_pool(self, name, config=(), **settings):
        usual = {
            "machineType": self.gpu_type,
            "labels": {"team": "ml"},
            "taints": [{"key": "dedicated", "value": "ml", "effect": "NO_SCHEDULE"}],
            "resourceLabels": {"terraform": "true"},
        }
        pool = {
            "name": name,
            "locations": ["us-central1-a"],
            "initialNodeCount": 2,
            "autoscaling": {"enabled": True, "minNodeCount": 1, "maxNodeCount": 4},
            "config": usual | dict(config),
        }
        self.cloud.seed_pool(CLUSTER, pool | settings)

    def make_unsized_pool(self, name, kind):
        self.make_foreign_pool(name, autoscaling={})
        self.cloud.clusters.named(CLUSTER).pools[name].hides_groups = True

    def make_tuned_pool(self, name):
        self.make_foreign_pool(name, _TUNING | {"minCpuPlatform": "Intel Cascade Lake"})

    def tuning(self, provider_name):
        return {key: self.cloud.clusters.named(CLUSTER).pools[provider_name].config.get(key) for key in _TUNING}

    def patch_pool(self, name):
        cluster = self.cloud.clusters.named(CLUSTER)
        cluster.body["currentMasterVersion"] = cluster.pools[name].body["version"] = "1.35.1-gke.1396000"

    def make_stuck(self, name):
        pool = self.cloud.clusters.named(CLUSTER).pools[name]
        pool.body["status"], pool.running = "RECONCILING", dict.fromkeys(pool.targets, 2)

    def make_busy(self, name):
        holders = self.cloud.clusters.named(CLUSTER).holders
        holders[None] = "operation-of-gke"
        return lambda: holders.pop(None)

    def resources(self):
        with self.cloud.current_state():
            policies = [path for path in self.cloud.compute.resources if "/resourcePolicies/" in path]
            return sorted([*self.cloud.clusters.named(CLUSTER).pools, *policies])
