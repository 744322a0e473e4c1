"""A GKE cluster's facts, and access to it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ..._clusters.model import Cluster, ClusterStatus
from ..._core.errors import ForbiddenError, GpuReadyError, NotFoundError
from ..._core.inputs import Json, refuse
from ..._core.markers import CREATED_FOR_TAG
from ..._core.nested import dig
from ..._core.taints import Taint
from ..._core.versions import is_within
from ..._kube.access import build_kubeconfig
from ..._kube.route import ProviderIds
from ..._model.pool import Pool
from . import endpoints
from .api import Google
from .operations import health_issue_in

_STATUSES = {
    "PROVISIONING": ClusterStatus.CREATING,
    "RECONCILING": ClusterStatus.UPDATING,
    "STOPPING": ClusterStatus.DELETING,
    "ERROR": ClusterStatus.FAILED,
}
_DEFAULT_ZONE_COUNT = 3


@dataclass(frozen=True)
class RawPool:
    """A node pool as GKE gave it. For a planned one, `body` has only the settings that have no field."""

    body: Json = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)  # by zone
    # Of a planned one: the taints that GKE will add, and the paths of the subnets that are another project's.
    added_taints: tuple[Taint, ...] = ()
    shared_subnets: Mapping[str, Json] = field(default_factory=dict)


def raw_of(pool: Pool) -> RawPool:
    raw: RawPool = pool.raw
    return raw


def check_name(name: str, where: str) -> None:
    """Refuses a name that GKE does not take for a cluster or a node pool."""
    if not re.fullmatch(r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?", name):
        rule = "Use at most 40 lower-case letters, digits or '-', with a letter first and no '-' last."
        raise refuse(where, f"is '{name}' on GKE, which does not accept that", rule)


def is_version(stated: str, version: str) -> bool:
    """Whether a version is the stated one. GKE takes 1.34 and 1.34.3 for the newest of their kind."""
    return stated == "latest" or is_within(version, stated)


class GkeCluster:
    def __init__(
        self, google: Google, name: str | None, api_address: str | None = None, has_route: bool = False
    ) -> None:
        """With `has_route` the user has a kubeconfig, and ours only serves to tell whether that leads here."""
        self.google = google
        self._api_address = api_address
        self._has_route = has_route
        self.name = (name or "").strip()
        check_name(self.name, "the cluster's name")
        self.title = f"GKE cluster '{self.name}'"
        self.id = f"projects/{google.project}/locations/{google.location}/clusters/{self.name}"
        # For what takes no labels. It names the location, since networks are global and cluster names are not.
        self.marker = f"{CREATED_FOR_TAG}={self.name} location={google.location}"
        # Empty until it is read, and for a cluster that is yet to be created.
        self.body: Json = {}

    def url(self, suffix: str = "", version: str = "v1") -> str:
        return self.google.container(f"clusters/{self.name}{suffix}", version)

    def refresh(self) -> Json:
        # Only the beta shows a pool's host maintenance policy.
        found = self.google.find(self.url(version="v1beta1"), f"read {self.title}")
        if found is None:
            raise NotFoundError(
                f"{self.title} does not exist in {self.google.location} of project {self.google.project}.",
                "Check the cluster's name and project. A zonal cluster's region is its zone.",
            )
        self.body = found
        return found

    @property
    def channel(self) -> str:
        return str(dig(self.body, "releaseChannel", "channel") or "UNSPECIFIED")

    @property
    def is_ours(self) -> bool:
        return bool(dig(self.body, "resourceLabels", CREATED_FOR_TAG) == self.name)

    @property
    def host_project(self) -> str:
        """The project that owns the cluster's network, if that is another."""
        owner = (dig(self.body, "networkConfig", "network") or "").removeprefix("projects/").partition("/")[0]
        return "" if owner == self.google.project else str(owner)

    @cached_property
    def server_config(self) -> Json:
        return self.google.call("GET", self.google.container("serverConfig"), "read GKE's versions")

    def default_zones(self) -> tuple[str, ...]:
        if self.body:
            return tuple(sorted(self.body["locations"]))
        is_zonal = self.google.location != self.google.region
        if is_zonal:
            return (self.google.location,)
        # An AI zone, such as us-central1-ai1a, restricts machines without accelerators.
        zones = self.google.region_zones
        return tuple(zone for zone in zones if not re.search(r"-ai[0-9]", zone))[:_DEFAULT_ZONE_COUNT]

    def describe(self) -> Cluster:
        body = self.refresh()
        return Cluster(
            name=self.name,
            id=self.id,
            status=_STATUSES.get(body["status"], ClusterStatus.ACTIVE),
            version=body.get("currentMasterVersion", ""),
            endpoint=f"https://{self._address()}" if body.get("endpoint") else "",
            ours=self.is_ours,
            account=self.google.project,
            region=self.google.location,
            provider_ids=ProviderIds(re.escape(f"gce://{self.google.project}/{self.google.region}-")),
            details={
                "project": self.google.project,
                "location": self.google.location,
                "zones": list(self.default_zones()),
                "channel": self.channel.lower(),
                "network": body.get("network"),
                "subnetwork": body.get("subnetwork"),
                "workload_pool": dig(body, "workloadIdentityConfig", "workloadPool"),
                "problem": health_issue_in(body["conditions"]).text if body.get("conditions") else None,
            },
        )

    def kubeconfig(self) -> Json:
        body = self.body or self.refresh()
        if not body.get("endpoint"):
            raise GpuReadyError(f"{self.title} is {body['status']} and has no endpoint.", "Run again when it runs.")
        if self._api_address and self._api_address not in (offered := endpoints.addresses(body)):
            cause = f"is {self._api_address}, but {self.title} has only: {', '.join(offered) or 'none'}"
            raise refuse("gke_api_address", cause, "Choose another. For dns, set gke_dns_endpoint to true.")
        address = self._address()
        authority = "" if endpoints.is_dns(body, address) else body["masterAuth"]["clusterCaCertificate"]
        return build_kubeconfig(self.name, f"https://{address}", authority, self.google.login.kubeconfig_user())

    def _address(self) -> str:
        offered = endpoints.addresses(self.body)
        if stated := offered.get(self._api_address or ""):
            return stated
        # Only beside an IP address is the cluster's authority known, by which a route is told from another's.
        if self._has_route or not offered:
            return str(self.body["endpoint"])
        if list(offered) == ["dns", "private"] and not self._may_use_dns:
            return offered["private"]
        return next(iter(offered.values()))

    @cached_property
    def _may_use_dns(self) -> bool:
        """Whether the identity is known to have the permission that the DNS endpoint takes, and an IP address not."""
        url = self.google.url("cloudresourcemanager", f"v1/projects/{self.google.project}:testIamPermissions")
        asked = {"permissions": ["container.clusters.connect"]}
        try:
            return bool(self.google.call("POST", url, "ask for this identity's permissions", asked).get("permissions"))
        except ForbiddenError as error:
            self.google.run.warn(
                f"{error.problem} So {self.title} is reached at its private address. To choose, set gke_api_address."
            )
            return False
