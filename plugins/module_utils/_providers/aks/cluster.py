"""An AKS cluster's facts, and access to it."""

from __future__ import annotations

import base64
import re
from contextlib import suppress
from urllib.parse import quote

from ..._cloud_api.kubeconfig import exec_plugin_user, with_one_name
from ..._clusters.model import Cluster, ClusterStatus
from ..._core.errors import InputError, NotFoundError
from ..._core.inputs import Json, refuse
from ..._core.markers import CREATED_FOR_TAG
from ..._core.run import Run
from ..._kube.route import ProviderIds
from . import token_plugin
from .session import Azure, location_of, setting

API_VERSION = "2026-09-01"
# The application that stands for the API server of every AKS cluster with managed Entra ID.
_SERVER_ID = "6dae42f8-4368-4678-94ff-3960e28e3630"
_RESOURCE_ID = "/subscriptions/{}/resourceGroups/{}/providers/Microsoft.ContainerService/managedClusters/{}"
_STATUSES = {
    "Succeeded": ClusterStatus.ACTIVE,
    "Creating": ClusterStatus.CREATING,
    "Deleting": ClusterStatus.DELETING,
    "Failed": ClusterStatus.FAILED,
    "Canceled": ClusterStatus.FAILED,
}


class AksCluster:
    def __init__(self, params: Json, run: Run) -> None:
        subscription, self.group, self._name = _address(params)
        self.subscription = quote(subscription, safe="")
        self.azure = Azure(params, run)
        self.title = f"AKS cluster '{self._name}'"
        self.id = _RESOURCE_ID.format(self.subscription, quote(self.group, safe=""), quote(self._name, safe=""))
        self.api_version = (params.get("aks_api_version") or "").strip() or API_VERSION
        if not re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(-preview)?", self.api_version):
            raise refuse("the option aks_api_version", f"is '{self.api_version}'", f'Give one such as "{API_VERSION}".')
        self._region = location_of(params)
        self._description: Json | None = None
        self._absence: NotFoundError | None = None

    def path(self, below: str = "") -> str:
        return f"{self.id}{below}?api-version={self.api_version}"

    @property
    def description(self) -> Json:
        return self._description or self.read()

    @property
    def exists(self) -> bool:
        if not (self._description or self._absence):
            with suppress(NotFoundError):
                self.read()
        return self._absence is None

    @property
    def has_group(self) -> bool:
        return self.exists or bool(self._absence and self._absence.details["code"] != "ResourceGroupNotFound")

    @property
    def location(self) -> str:
        """Where it is, or is to be."""
        return self._region if self._region and not self.exists else str(self.description["location"])

    @property
    def has_place(self) -> bool:
        return self.exists or bool(self._region)

    @property
    def name(self) -> str:
        """The cluster's name as Azure spells it, since it takes a name in any case."""
        return str(self.description["name"]) if self.exists else self._name

    @property
    def version(self) -> str:
        properties = self.description["properties"]
        return str(properties.get("currentKubernetesVersion") or properties["kubernetesVersion"])

    def pool_profiles(self) -> list[Json]:
        return list(self.description["properties"].get("agentPoolProfiles") or ()) if self.exists else []

    def read(self) -> Json:
        try:
            description: Json = self.azure.call("GET", self.path(), f"read {self.title}").body
        except NotFoundError as error:
            self._absence = NotFoundError(
                f"{self.title} does not exist in the resource group '{self.group}' ({error.details['code']}).",
                "Check its name, the resource group and the subscription.",
                code=error.details["code"],
            )
            raise self._absence from error
        if self._region not in ("", description["location"]):
            raise InputError(
                f"{self.title} is in {description['location']}, not in {self._region}.",
                "Correct the region, or leave it out.",
            )
        self._description, self._absence = description, None
        return description

    def describe(self) -> Cluster:
        cluster = self.read()
        properties = cluster["properties"]
        status, ours = status_of(cluster), is_made_for(self.name, cluster)
        host = properties.get("fqdn") or properties.get("privateFQDN")
        if ours and status is ClusterStatus.FAILED:
            # AKS says Failed after any failed operation. With no machine at all, that was the creation.
            host = any(self.count_machines(pool["name"]) for pool in properties.get("agentPoolProfiles") or ()) and host
        return Cluster(
            name=self.name,
            id=cluster["id"].lower(),
            status=status,
            version=self.version,
            endpoint=f"https://{host}" if host else "",
            ours=ours,
            account=self.subscription.lower(),
            region=cluster["location"],
            provider_ids=self._provider_ids(properties.get("nodeResourceGroup")),
            details={
                "region": cluster["location"],
                "resource_group": self.group,
                "node_resource_group": properties.get("nodeResourceGroup"),
                "entra_id": bool(properties.get("aadProfile")),
            },
        )

    def _provider_ids(self, node_group: str | None) -> ProviderIds | None:
        """How its nodes are known: by the resource group of their machines, which no other cluster uses."""
        start = f"azure:///subscriptions/{self.subscription}/resourceGroups/{node_group}/"
        return ProviderIds(re.escape(start), is_unique=True) if node_group else None

    def count_machines(self, agent_pool: str) -> int:
        return len(self.machines(agent_pool))

    def machines(self, agent_pool: str) -> list[Json]:
        path = self.path(f"/agentPools/{agent_pool}/machines")
        return list(self.azure.items(path, f"list the machines of agent pool '{agent_pool}'"))

    def kubeconfig(self) -> Json:
        entra_id = self.description["properties"].get("aadProfile")
        reply = self.azure.call("POST", self.path("/listClusterUserCredential"), f"get access to {self.title}").body
        kubeconfig = with_one_name(base64.b64decode(reply["kubeconfigs"][0]["value"]), self.name, self.title)
        if entra_id:
            server_id = entra_id.get("serverAppID") or _SERVER_ID
            kubeconfig["users"][0]["user"] = exec_plugin_user(token_plugin, self.azure.login, server_id)
        return kubeconfig


def status_of(cluster: Json) -> ClusterStatus:
    return _STATUSES.get(cluster["properties"]["provisioningState"], ClusterStatus.UPDATING)


def is_made_for(name: str, resource: Json) -> bool:
    """Whether the collection made this cluster or resource group, for the cluster of that name."""
    return str((resource.get("tags") or {}).get(CREATED_FOR_TAG, "")).lower() == name.lower()


def model_pool(cluster: Json) -> Json:
    """The pool whose network new pools follow: a system pool, and if possible a healthy one."""
    pools: list[Json] = cluster.get("properties", {}).get("agentPoolProfiles") or [{}]
    return max(pools, key=lambda pool: (pool.get("mode") == "System", pool.get("provisioningState") == "Succeeded"))


def _address(params: Json) -> tuple[str, str, str]:
    """The subscription, the resource group and the name."""
    name = (params.get("cluster") or "").strip()
    if found := re.fullmatch(_RESOURCE_ID.format(*["([^/]+)"] * 3), name, re.IGNORECASE):
        if (stated := (params.get("subscription_id") or "").strip()) and stated.lower() != found[1].lower():
            raise InputError(
                f"The cluster {name} is not in the subscription {stated}.",
                "Correct subscription_id (aks_subscription_id in an inventory) or the id, or leave the first out.",
            )
        return found[1], found[2], found[3]
    subscription, group = setting(params, "subscription_id"), (params.get("resource_group") or "").strip()
    parts = {"name": name, "subscription_id": subscription, "resource_group": group}
    if missing := [option for option, value in parts.items() if not value]:
        raise InputError(
            f"The AKS cluster's {' and '.join(missing)} must be given.",
            "In an inventory, set aks_subscription_id and aks_resource_group, or name the cluster by its resource id.",
        )
    return subscription, group, name
