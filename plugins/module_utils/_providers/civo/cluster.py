"""A Civo cluster's facts, and access to it."""

from __future__ import annotations

import itertools

from ..._cloud_api.kubeconfig import with_one_name
from ..._clusters.model import Cluster, ClusterStatus
from ..._core.errors import InputError, NotFoundError
from ..._core.inputs import Json
from ..._core.markers import CIVO_CREATED_TAG, CIVO_UNMARKED_POOL_TAG
from .session import Civo

CLUSTERS = "/kubernetes/clusters"
_STATUSES = {
    "ACTIVE": ClusterStatus.ACTIVE,
    "SCALING": ClusterStatus.UPDATING,
    "UPGRADING": ClusterStatus.UPDATING,
    "DELETING": ClusterStatus.DELETING,
    "ERROR": ClusterStatus.FAILED,
    "FAILED": ClusterStatus.FAILED,
}


class CivoCluster:
    def __init__(self, civo: Civo, name_or_id: str | None, *, names_account: bool = False) -> None:
        self.civo = civo
        self._names_account = names_account
        self._name_or_id = (name_or_id or "").strip()
        if not self._name_or_id:
            raise InputError("No Civo cluster is named.", "Give the cluster's name or id.")
        self.title = f"Civo cluster '{self._name_or_id}'"
        # The last reply, or nothing for a cluster that is missing. It holds the kubeconfig.
        self.found: Json = {}
        # It outlasts the cluster, whose firewall is found by it.
        self.name = self._name_or_id

    @property
    def path(self) -> str:
        return f"{CLUSTERS}/{self.found['id']}"

    @property
    def type(self) -> str:
        return str(self.found.get("cluster_type") or "k3s")

    @property
    def status(self) -> ClusterStatus:
        return _STATUSES.get(self.found.get("status", ""), ClusterStatus.CREATING)

    @property
    def _only_scales(self) -> bool:
        """Whether it serves although it shows BUILDING, as it can for as long as a new node does not come."""
        instances = (each for pool in self.found.get("pools") or () for each in pool.get("instances") or ())
        serves = self.found.get("api_endpoint") and any(each.get("status") == "ACTIVE" for each in instances)
        return bool(self.status is ClusterStatus.CREATING and serves and not self.unmarked_pool)

    @property
    def tags(self) -> list[str]:
        return list(self.found.get("tags") or ())

    @property
    def unmarked_pool(self) -> str | None:
        tags = (tag for tag in self.tags if tag.startswith(CIVO_UNMARKED_POOL_TAG))
        return next((tag.removeprefix(CIVO_UNMARKED_POOL_TAG) for tag in tags), None)

    def exists(self) -> bool:
        """Reads the cluster afresh, and says whether it exists."""
        if self.found:
            try:
                self.found = self.civo.call("GET", self.path, f"read {self.title}")
            except NotFoundError:
                self.found = {}
        else:
            self.found = self._search()
        self.name = str(self.found.get("name", self.name))
        return bool(self.found)

    def refresh(self) -> None:
        if not self.exists():
            raise NotFoundError(
                f"{self.title} does not exist in {self.civo.region}.",
                "Check the cluster's name, the region and the API key's account.",
            )

    def _search(self) -> Json:
        for page in itertools.count(1):
            try:
                reply = self.civo.call("GET", CLUSTERS, "list the clusters", page=str(page), per_page="100")
            except NotFoundError as error:
                raise InputError(error.problem, "Check the endpoint and the region.") from error
            for cluster in reply.get("items") or ():
                if self._name_or_id in (cluster["id"], cluster.get("name")):
                    return Json(cluster)
            if page >= reply.get("pages", 0):
                break
        return {}

    def describe(self) -> Cluster:
        self.refresh()
        found = self.found
        return Cluster(
            name=self.name,
            id=found["id"],
            status=ClusterStatus.UPDATING if self._only_scales else self.status,
            version=found.get("kubernetes_version", ""),
            endpoint=found.get("api_endpoint", ""),
            ours=CIVO_CREATED_TAG in self.tags,
            account=self.civo.account if self._names_account else "",
            region=self.civo.region,
            details={
                "region": self.civo.region,
                "type": self.type,
                "cni": found.get("cni_plugin"),
                "network_id": found.get("network_id"),
                "firewall_id": found.get("firewall_id"),
            },
        )

    def kubeconfig(self) -> Json:
        """Access with Civo's administrator's certificate, which outlasts any run."""
        if not self.found:
            self.refresh()
        # The first read is the list, which may leave the kubeconfig out.
        if not self.found.get("kubeconfig"):
            self.refresh()
        return with_one_name(self.found.get("kubeconfig") or "", self.name, self.title)
