"""A managed cluster, and the machines of its agent pools."""

from __future__ import annotations

import base64
import secrets
from collections import Counter
from dataclasses import dataclass, field

import yaml

from tests.sandbox.azure.entra import AKS_SERVER, TENANT
from tests.sandbox.azure.sizes import LOCATION, SIZES
from tests.sandbox.azure.wire import Json, invalid
from tests.sandbox.kube.pki import new_pki
from tests.sandbox.machines import Cluster, Machine

LONG_TERM_VERSIONS = ("1.32.9", "1.33.5", "1.34.3")  # past their usual support
VERSIONS = (*LONG_TERM_VERSIONS, "1.35.6", "1.36.2", "1.37.0")
DEFAULT_VERSION = "1.36.2"
MANAGED_GPU_TAG = "EnableManagedGPUExperience"
_MIG_INSTANCES = {"MIG1g": 7, "MIG2g": 3, "MIG3g": 2, "MIG4g": 1, "MIG7g": 1}


@dataclass
class AgentPool:
    name: str
    properties: Json
    machines: int = 0
    deleted: set[str] = field(default_factory=set)  # the machines that went by name, which no new one takes
    reboots: Counter[str] = field(default_factory=Counter)
    operation: Json | None = None  # the latest
    writes_left: float = 20  # a bucket, which gains one a minute
    written_at: float = 0

    @property
    def wanted(self) -> int:
        """The machines that it has once its operation has succeeded."""
        if self.properties["type"] == "VirtualMachines":
            return sum(each["count"] for each in self.properties["virtualMachineNodesStatus"])
        return int(self.properties["count"])

    @property
    def size(self) -> str:
        return str(self.properties["vmSize"] or self.properties["virtualMachineNodesStatus"][0]["size"])

    def machine_names(self) -> list[str]:
        names = (f"aks-{self.name}-31415926-vmss{number:06}" for number in range(self.machines + len(self.deleted)))
        return [name for name in names if name not in self.deleted][: self.machines]


@dataclass
class ManagedCluster:
    id: str
    name: str
    entra_id: bool
    version: str
    body: Json  # as it was written, less its pools
    state: str = "Succeeded"
    control_plane: Cluster | None = None
    running: bool = True
    pools: dict[str, AgentPool] = field(default_factory=dict)
    local_token: str = field(default_factory=lambda: f"aks-local-{secrets.token_hex(16)}")

    @property
    def node_group(self) -> str:
        """The resource group of its machines."""
        return f"MC_{self.name}_{LOCATION}"

    def resource(self) -> Json:
        properties = {
            **self.body["properties"],
            "provisioningState": self.state,
            "powerState": {"code": "Running" if self.running else "Stopped"},
            "kubernetesVersion": self.version.rpartition(".")[0],
            "currentKubernetesVersion": self.version,
            "agentPoolProfiles": [{"name": name, **pool.properties} for name, pool in self.pools.items()],
            "fqdn": f"{self.name}.aks.invalid",
            "nodeResourceGroup": self.node_group,
            **({"aadProfile": {"managed": True, "tenantID": TENANT}} if self.entra_id else {}),
        }
        return {**self.body, "id": self.id, "name": self.name, "location": LOCATION, "properties": properties}

    def user_credentials(self) -> Json:
        plane = self.control_plane
        cluster = {
            "server": plane.endpoint if plane else f"https://{self.name}.aks.invalid:443",
            "certificate-authority-data": base64.b64encode((plane or new_pki()).ca_pem.encode()).decode(),
        }
        kubelogin = {
            "apiVersion": "client.authentication.k8s.io/v1beta1",
            "command": "kubelogin",
            "args": ["get-token", "--server-id", AKS_SERVER, "--tenant-id", TENANT, "--login", "devicecode"],
        }
        user = {"exec": kubelogin} if self.entra_id else {"token": self.local_token}
        kubeconfig = {
            "clusters": [{"name": self.name, "cluster": cluster}],
            "users": [{"name": "clusterUser", "user": user}],
            "contexts": [{"name": self.name, "context": {"cluster": self.name, "user": "clusterUser"}}],
            "current-context": self.name,
        }
        value = base64.b64encode(yaml.safe_dump(kubeconfig).encode()).decode()
        return {"kubeconfigs": [{"name": "clusterUser", "value": value}]}

    def machine_id(self, name: str) -> str:
        group = f"/subscriptions/{self.id.split('/')[2]}/resourceGroups/{self.node_group}"
        scale_set = f"{group}/providers/Microsoft.Compute/virtualMachineScaleSets/{name[:-6]}"
        return f"{scale_set}/virtualMachines/{int(name[-6:])}"

    def machines(self, pool: AgentPool) -> list[Machine]:
        return [_machine(name, pool, self) for name in pool.machine_names()]

    def reboot(self, pool: AgentPool, name: str) -> None:
        pool.reboots[name] += 1
        self.sync(pool)

    def sync(self, pool: AgentPool) -> None:
        if self.control_plane:
            self.control_plane.set_machines(pool.name, self.machines(pool))


def full_version(version: str) -> str:
    for known in VERSIONS:
        if version in (known, known.rpartition(".")[0]):
            return known
    raise invalid(f"Version {version} is not supported in this region.", "AgentPoolK8sVersionNotSupported")


def _machine(name: str, pool: AgentPool, cluster: ManagedCluster) -> Machine:
    properties = pool.properties
    size, profile = SIZES[pool.size.lower()], properties.get("gpuProfile", {})
    managed = profile.get("nvidia", {}).get("managementMode") == "Managed"
    managed = managed or properties.get("tags", {}).get(MANAGED_GPU_TAG) == "true"
    has_driver = bool(size.product) and (managed or profile.get("driver") != "None")
    taints = []
    for taint in properties.get("nodeTaints", ()):
        rest, _, effect = taint.rpartition(":")
        key, _, value = rest.partition("=")
        taints.append({"key": key, "value": value, "effect": effect})
    return Machine(
        name=name,
        labels={
            **properties.get("nodeLabels", {}),
            **({"kubernetes.azure.com/accelerator": "nvidia"} if size.product else {}),
            "kubernetes.azure.com/agentpool": pool.name,
            "kubernetes.azure.com/mode": properties["mode"].lower(),
            "node.kubernetes.io/instance-type": size.name,
            "topology.kubernetes.io/region": LOCATION,
        },
        taints=taints,
        provider_id="azure://" + cluster.machine_id(name).replace(cluster.node_group, cluster.node_group.lower()),
        reboots=pool.reboots[name],
        kubelet_version=f"v{properties['currentOrchestratorVersion']}",
        # AKS partitions the GPUs as a machine starts, so a plugin finds only the instances.
        gpus=size.gpus * _MIG_INSTANCES.get(properties.get("gpuInstanceProfile", ""), 1) if size.product else 0,
        gpu_model=size.product,
        has_driver=has_driver,
        has_toolkit=has_driver,
        has_device_plugin=managed,
        nvidia_is_default_runtime=has_driver,
    )
