from ansible_collections.gpuready.k8s.plugins.module_utils._pools.machines import NodeMachine

from tests.contract.harness import CLUSTER, Harness
from tests.sandbox.azure import Azure
from tests.sandbox.azure.subscription import RESOURCE_GROUP

_TUNING = {
    "kubeletConfig": {"cpuManagerPolicy": "static"},
    "linuxOSConfig": {"transparentHugePageEnabled": "never"},
    "enableEncryptionAtHost": True,
    "maxPods": 40,
}


class Cloud(Harness):
    provider = "aks"
    libraries = ("azure", "msal")
    in_place = "count autoscaling labels taints tags sharing aks.mode aks.max_surge"
    disruptive = "aks.version aks.os_sku"
    replace = """
        instance_type zones spot reservation disk.size_gb disk.type aks.gpu_driver aks.spot_max_price
        aks.eviction_policy aks.max_pods aks.subnet aks.pod_subnet aks.proximity_placement_group
    """
    not_compared = "gpu"

    market_access = {"region": "East US 2"}  # noqa: RUF012

    cpu_type = "Standard_D4s_v5"
    gpu_type = "Standard_NC4as_T4_v3"
    bigger_gpu_type = "Standard_NC64as_T4_v3"
    other_suppliers = ({"aks": {"gpu_driver": "install"}}, {"aks": {"gpu_driver": "none"}})
    first_successor = "gpuar1"
    unsized_kinds = ("VirtualMachines", "stopped")
    left_behind = ("disk.size_gb 176", "disk.type Ephemeral", "snapshot")
    changeable = {  # noqa: RUF012
        "aks.mode": ("User", "System"),
        "aks.max_surge": ("1", "33%"),
        "aks.version": ("1.33", "1.34"),
        "aks.os_sku": ("Ubuntu", "AzureLinux"),
    }

    def start(self):
        azure = self.cleanup.enter_context(Azure(clock=self.clock.now))
        for name, value in azure.env.items():
            self.monkeypatch.setenv(name, value)
        self.cluster = azure.seed_cluster(CLUSTER)
        return azure

    def access(self):
        return {"resource_group": RESOURCE_GROUP}

    def autoscale(self, name, size):
        self.cloud.autoscale(CLUSTER, name, size)

    def make_foreign_pool(self, name, **settings):
        properties = {
            "vmSize": self.gpu_type,
            "count": 2,
            "enableAutoScaling": True,
            "minCount": 1,
            "maxCount": 4,
            "nodeLabels": {"team": "ml"},
            "nodeTaints": ["dedicated=ml:NoSchedule"],
            "tags": {"Terraform": "true"},
        }
        self.cloud.seed_pool(CLUSTER, name, **properties | settings)

    def make_unsized_pool(self, name, kind):
        if kind == "stopped":
            self.cloud.seed_pool(CLUSTER, name, vmSize=self.gpu_type, count=2)
            self.cloud.stop_pool(CLUSTER, name)
        else:
            self.cloud.seed_virtual_machines(CLUSTER, name, self.gpu_type, 2)

    def make_tuned_pool(self, name):
        self.make_foreign_pool(name, **_TUNING, creationData={"sourceResourceId": "/subscriptions/0/snapshots/old"})

    def tuning(self, provider_name):
        return {key: self.cluster.pools[provider_name].properties.get(key) for key in _TUNING}

    def patch_pool(self, name):
        self.cluster.pools[name].properties |= {
            "currentOrchestratorVersion": "1.34.4",
            "orchestratorVersion": "1.34.4",
            "nodeImageVersion": "AKSUbuntu-2404gen2containerd-202612.01.0",
        }

    def machines(self, name):
        return [
            (NodeMachine(name=each.name, provider_id=each.provider_id, labels=each.labels), (each.name, each.reboots))
            for each in self.cluster.machines(self.cluster.pools[name])
        ]

    def make_stuck(self, name):
        pool = self.cluster.pools[name]
        pool.machines -= 1
        pool.properties["provisioningState"] = "Scaling"

    def make_busy(self, name):
        self.cluster.state = "Upgrading"
        return lambda: setattr(self.cluster, "state", "Succeeded")

    def lock(self, name):
        self.cloud.manager.locks[self.cluster.id] = "CanNotDelete"

    def resources(self):
        return sorted(self.cluster.pools)
