from functools import cache

from ansible_collections.gpuready.k8s.plugins.module_utils._pools.machines import NodeMachine
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.contract.harness import CLUSTER, Harness
from tests.sandbox.kube.nodes import node_info
from tests.sandbox.otc import Otc
from tests.sandbox.otc.node_pools import layout
from tests.sandbox.otc.nodes import machine

# Making an RSA key costs more than the rest of a test.
_one_key = cache(rsa.generate_private_key)


class Cloud(Harness):
    provider = "cce"
    libraries = ("openstack", "keystoneauth1")
    in_place = "count autoscaling labels taints tags sharing cce.scale_down_cooldown_minutes cce.priority"
    replace = """
        instance_type zones disk.size_gb disk.type disk.encrypted cce.os cce.runtime cce.root_disk_size_gb
        cce.root_disk_type cce.key_pair cce.subnet_id cce.security_groups cce.max_pods cce.container_size_gb
        cce.agency cce.public_ip cce.public_ip_mbps
    """
    not_compared = "gpu disk.key cce.pre_install cce.post_install cce.gpu_addon cce.autoscaler cce.public_key"

    cpu_type = "s3.xlarge.4"
    gpu_type = "pi2.2xlarge.4"
    bigger_gpu_type = "pi2.4xlarge.4"
    changeable = {"cce.scale_down_cooldown_minutes": (10, 0), "cce.priority": (1, 5)}  # noqa: RUF012
    unsized_kinds = ("several flavors",)
    left_behind = ("nicMultiqueue",)

    def start(self):
        self.monkeypatch.setattr(rsa, "generate_private_key", _one_key)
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

    def make_unsized_pool(self, name, kind):
        self.make_foreign_pool(name)
        self.cloud.autoscale(CLUSTER, name, 0)
        group = {"metadata": {"name": "more"}, "spec": {"flavor": self.gpu_type, "az": "eu-de-03"}}
        self.cluster.pool_named(name).spec |= {
            "initialNodeCount": 0,
            "autoscaling": {},
            "extensionScaleGroups": [group],
        }

    def make_tuned_pool(self, name):
        disks = [
            {"size": 100, "volumetype": "SAS", "extendParam": {"useType": "docker"}},
            {"size": 500, "volumetype": "SSD"},
        ]
        eip = {"iptype": "5_mailbgp", "bandwidth": {"size": 20, "sharetype": "PER"}}
        extended = {"alpha.cce/NodeImageID": "image-1", "nicMultiqueue": '[{"queue":4}]'}
        self.make_foreign_pool(
            name,
            dataVolumes=disks,
            storage=layout(disks[0], 70),
            publicIP={"count": 1, "eip": eip},
            extendParam=extended,
        )
        self.cluster.pool_named(name).spec |= {
            "nodeManagement": {"serverGroupReference": "group-1"},
            "podSecurityGroups": [{"id": "pods"}],
        }

    def tuning(self, provider_name):
        pool = self.cluster.pool_named(provider_name)
        return (
            [pool.spec.get(name) for name in ("nodeManagement", "podSecurityGroups")],
            [pool.template[name] for name in ("dataVolumes", "storage", "publicIP")],
            pool.template["extendParam"].get("alpha.cce/NodeImageID"),
        )

    def patch_pool(self, name):
        self.cluster.version = "v1.34.3-r10"
        self.cluster.pool_named(name).template["extendParam"]["alpha.cce/NodeImageID"] = "newer"

    def machines(self, name):
        pools = (pool for pool in self.cluster.pools.values() if pool.name.startswith(f"{name}-eu-de"))
        found = (machine(self.cloud, self.cluster, pool, server) for pool in pools for server in pool.servers)
        return [
            (NodeMachine(name=each.name, provider_id=each.provider_id, labels=each.labels), node_info(each)["bootID"])
            for each in found
        ]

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
