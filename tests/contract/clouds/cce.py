from tests.contract.harness import CLUSTER, Harness
from tests.sandbox.otc import Otc


class Cloud(Harness):
    provider = "cce"
    libraries = ("openstack", "keystoneauth1")
    in_place = "count autoscaling labels taints tags sharing cce.scale_down_cooldown_minutes cce.priority"
    replace = """
        instance_type zones disk.size_gb disk.type disk.encrypted cce.os cce.runtime cce.root_disk_size_gb
        cce.root_disk_type cce.key_pair cce.subnet_id cce.security_groups cce.max_pods cce.container_size_gb
        cce.agency
    """
    not_compared = "gpu disk.key cce.pre_install cce.post_install cce.gpu_addon"

    cpu_type = "s3.xlarge.4"
    gpu_type = "pi2.2xlarge.4"
    bigger_gpu_type = "pi2.4xlarge.4"
    changeable = {"cce.scale_down_cooldown_minutes": (10, 0), "cce.priority": (1, 5)}  # noqa: RUF012

    def start(self):
        otc = self.cleanup.enter_context(Otc(clock=self.clock.now))
        for name, value in otc.env.items():
            self.monkeypatch.setenv(name, value)
        self.cluster = otc.seed_cluster(CLUSTER)
        otc.key_pairs["terraform"] = "ssh-rsa AAAA"
        return otc

    def access(self):
        return {"region": self.cloud.region}

    def autoscale(self, name, size):
        self.cloud.autoscale(CLUSTER, f"{name}-eu-de-01", size)

    def make_foreign_pool(self, name, **settings):
        template = {
            "flavor": self.gpu_type,
            "az": "eu-de-02",
            "count": 1,
            "os": "EulerOS 2.9",
            "login": {"sshKey": "terraform"},
            "rootVolume": {"size": 50, "volumetype": "SSD"},
            "dataVolumes": [{"size": 100, "volumetype": "SAS"}],
            "extendParam": {"dockerBaseSize": 20},
            "k8sTags": {"team": "ml"},
            "taints": [{"key": "dedicated", "value": "ml", "effect": "NoSchedule"}],
            "userTags": [{"key": "Terraform", "value": "true"}],
        }
        scaling = {"enable": True, "minNodeCount": 1, "maxNodeCount": 4, "scaleDownCooldownTime": 15, "priority": 1}
        spec = {"initialNodeCount": 2, "autoscaling": scaling, "nodeTemplate": template | settings}
        self.cloud.seed_pool(CLUSTER, name, spec)

    def make_stuck(self, name):
        self.cloud.make_stuck(CLUSTER, f"{name}-eu-de-01")

    def make_busy(self, name):
        pool = self.cluster.pool_named(f"{name}-eu-de-01")
        pool.is_locked = True
        return lambda: setattr(pool, "is_locked", False)

    def resources(self):
        return sorted(
            [
                *(pool.name for pool in self.cluster.pools.values()),
                *(f"key pair {name}" for name in self.cloud.key_pairs),
                *(f"key {key['key_alias']}" for key in self.cloud.keys.values() if key["key_state"] != "4"),
            ]
        )
