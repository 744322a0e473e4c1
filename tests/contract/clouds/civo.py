from ansible_collections.gpuready.k8s.plugins.module_utils._pools.machines import NodeMachine

from tests.contract.harness import CLUSTER, Harness
from tests.sandbox.civo import Civo


class Cloud(Harness):
    provider = "civo"
    libraries = ("requests",)
    in_place = "count labels taints sharing"
    replace = "instance_type civo.public_ip"
    not_compared = "gpu civo.cluster_type"

    cpu_type = "g4s.kube.medium"
    gpu_type = "an.g1.l40s.kube.x1"
    bigger_gpu_type = "an.g1.l40s.kube.x2"
    side_by_side = False

    def start(self):
        civo = self.cleanup.enter_context(Civo(clock=self.clock.now))
        for name, value in civo.env.items():
            self.monkeypatch.setenv(name, value)
        # Civo's own clients match names by substring, and so would take this one.
        civo.seed_cluster(f"{CLUSTER}-old")
        self.cluster = civo.seed_cluster(CLUSTER)
        return civo

    def access(self):
        return {}

    def autoscale(self, name, size):
        self.cloud.autoscale(CLUSTER, name, size)

    def make_foreign_pool(self, name, **settings):
        taint = {"key": "dedicated", "value": "ml", "effect": "NoSchedule"}
        spec = {"size": self.gpu_type, "count": 2, "labels": {"team": "ml"}, "taints": [taint]}
        self.cloud.seed_pool(CLUSTER, name, **spec | settings)

    def patch_pool(self, name):
        self.cluster.settings["kubernetes_version"] = "1.34.3-k3s1"

    def machines(self, name):
        pool = self.cluster.pools[name]
        return [
            (NodeMachine(name=each, provider_id=f"civo://{each}", labels=pool.labels()), 0) for each in pool.hostnames()
        ]

    def make_stuck(self, name):
        self.cluster.pools[name].instances[-1] = self.cluster.status = "BUILDING"

    def make_busy(self, name):
        self.cluster.status = "SCALING"
        return lambda: setattr(self.cluster, "status", "ACTIVE")

    def resources(self):
        return sorted(self.cluster.required | self.cluster.pools)
