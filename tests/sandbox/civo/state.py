"""A cluster and its pools: as they were asked for, as they are, and as machines."""

from __future__ import annotations

import base64
import uuid
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import yaml

from tests.sandbox.civo.catalog import REGION, SIZES
from tests.sandbox.civo.wire import Json, without_empty
from tests.sandbox.kube.pki import new_pki
from tests.sandbox.machines import Cluster, Machine

NODE_PASSWORD = "sandbox-civo-node-password"
STATSD_TOKEN = "sandbox-civo-statsd-token"


@dataclass
class Pool:
    spec: Json
    instances: list[str]  # each one's status
    recycles: Counter[int] = field(default_factory=Counter)  # by an instance's place. Each makes a new machine

    def hostnames(self) -> list[str]:
        slug = self.spec["id"].lower().replace("_", "-")
        return [f"node-pool-{slug}-{number}{'r' * self.recycles[number]}" for number in range(len(self.instances))]

    def resource(self) -> Json:
        hidden = {"initial_password": NODE_PASSWORD, "civostatsd_token": STATSD_TOKEN}
        instances = [
            {"id": name, "hostname": name, "status": status, **hidden}
            for name, status in zip(self.hostnames(), self.instances, strict=True)
        ]
        return without_empty(
            {**self.spec, "labels": self.labels(), "instances": instances, "instance_names": self.hostnames()}
        )

    def labels(self) -> dict[str, str]:
        return {
            **self.spec.get("labels", {}),
            "kubernetes.civo.com/civo-node-pool": self.spec["id"],
            "kubernetes.civo.com/civo-node-size": self.spec["size"],
        }


@dataclass
class KubernetesCluster:
    settings: Json
    status: str = "BUILDING"
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    required: dict[str, Json] = field(default_factory=dict)
    pools: dict[str, Pool] = field(default_factory=dict)
    control_plane: Cluster | None = None

    def resource(self) -> Json:
        is_new = self.status == "BUILDING" and not self.pools
        access = {} if is_new else {"api_endpoint": self._endpoint, "kubeconfig": self._kubeconfig}
        return without_empty(
            {
                **self.settings,
                **access,
                "id": self.id,
                "status": self.status,
                "ready": self.status != "BUILDING",
                "required_pools": [without_empty(spec) for spec in self.required.values()],
                "pools": [pool.resource() for pool in self.pools.values()],
            }
        )

    @property
    def _endpoint(self) -> str:
        return self.control_plane.endpoint if self.control_plane else "https://civo.invalid:6443"

    @cached_property
    def _pems(self) -> list[str]:
        """The authority, and the administrator's certificate and key, in base64."""
        if plane := self.control_plane:
            pems = (plane.ca_pem, *plane.admin_certificate)
        else:
            pki = new_pki()
            pems = (pki.ca_pem, pki.admin_certificate_pem, pki.admin_key_pem)
        return [base64.b64encode(pem.encode()).decode() for pem in pems]

    @property
    def admin_key(self) -> str:
        return self._pems[2]

    @cached_property
    def _kubeconfig(self) -> str:
        name, (authority, certificate, key) = self.settings["name"], self._pems
        cluster = {"server": self._endpoint, "certificate-authority-data": authority}
        user = {"client-certificate-data": certificate, "client-key-data": key}
        return yaml.safe_dump(
            {
                "clusters": [{"name": name, "cluster": cluster}],
                "users": [{"name": name, "user": user}],
                "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
                "current-context": name,
            }
        )

    def converge(self, pool_id: str, new_status: str = "ACTIVE") -> None:
        """Bring a pool to what is required of it."""
        old = self.pools.pop(pool_id, None)
        machines = []
        if spec := self.required.get(pool_id):
            instances = [*(old.instances if old else ()), *[new_status] * spec["count"]][: spec["count"]]
            pool = self.pools[pool_id] = Pool(dict(spec), instances, old.recycles if old else Counter())
            names = (name for name, status in zip(pool.hostnames(), instances, strict=True) if status == "ACTIVE")
            machines = [self._machine(name, pool) for name in names]
        if self.control_plane:
            self.control_plane.set_machines(pool_id, machines)

    def _machine(self, name: str, pool: Pool) -> Machine:
        size, is_talos = SIZES[pool.spec["size"]], self.settings["cluster_type"] == "talos"
        has_gpus = size["gpu_count"] > 0
        return Machine(
            name=name,
            labels={
                **pool.labels(),
                "node.kubernetes.io/instance-type": size["name"],
                "topology.kubernetes.io/region": REGION.lower(),
            },
            taints=pool.spec.get("taints", ()),
            provider_id=f"civo://{name}",
            os_image="Talos (v1.5.0)" if is_talos else "Ubuntu 22.04.5 LTS",
            kubelet_version="v1.34.3" if is_talos else "v1.34.2+k3s1",
            container_runtime="containerd://1.7.27" if is_talos else "containerd://2.1.4-k3s1",
            gpus=size["gpu_count"],
            gpu_model=f"NVIDIA {size['gpu_type'].partition('_')[2].replace('_', ' ')}" if has_gpus else "",
            has_driver=has_gpus and is_talos,
            has_toolkit=has_gpus,
        )
