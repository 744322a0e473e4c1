"""A CCE cluster's facts, and access to it."""

from __future__ import annotations

from collections.abc import Callable, Generator
from functools import cached_property
from typing import TypeVar
from urllib.parse import urlsplit

from ..._clusters.model import Cluster, ClusterStatus
from ..._core.errors import BusyError, ForbiddenError, GpuReadyError, InputError, NotFoundError
from ..._core.inputs import Json
from ..._core.operations import when_free
from ..._kube.access import build_kubeconfig
from .session import Session

T = TypeVar("T")

_STATUSES = {
    "Available": ClusterStatus.ACTIVE,
    "Empty": ClusterStatus.ACTIVE,
    "Creating": ClusterStatus.CREATING,
    "Deleting": ClusterStatus.DELETING,
    **dict.fromkeys(
        ("ScalingUp", "ScalingDown", "Upgrading", "Resizing", "RollingBack", "Awaking"), ClusterStatus.UPDATING
    ),
}
POOL_ID = "kubernetes.io/node-pool.id"  # an annotation of a node
_CERTIFICATE_DAYS = 1  # the shortest that CCE gives, and longer than any wait of ours
_LONGEST_TAG_VALUE = 43


class CceCluster:
    def __init__(self, session: Session, params: Json) -> None:
        self.session = session
        self.given_name = str(params.get("cluster") or "").strip()
        if not self.given_name:
            raise InputError("No CCE cluster is named.", "Give the cluster's name or id.")
        self.title = f"CCE cluster '{self.given_name}'"
        self._address = params.get("cce_api_address")
        self._verify = params.get("validate_certs") is not False

    @cached_property
    def _found(self) -> Json | None:
        clusters = self.session.call("GET", self._clusters_url, "list the CCE clusters").get("items") or ()
        return next((each for each in clusters if self.given_name in map(each["metadata"].get, ("uid", "name"))), None)

    @property
    def exists(self) -> bool:
        return self._found is not None

    @property
    def description(self) -> Json:
        if self._found is None:
            raise NotFoundError(
                f"{self.title} does not exist in {self.session.region}.",
                "Check the cluster's name or id, the region and the project.",
            )
        return self._found

    @property
    def id(self) -> str:
        return str(self.description["metadata"]["uid"])

    @property
    def name(self) -> str:
        """The cluster's name, also when it is gone. Keys outlive it, and are found by this name."""
        return str(self.description["metadata"]["name"]) if self.exists else self.given_name

    @property
    def marker(self) -> str:
        """The value of the tag that says that the collection made something."""
        return self.name if len(self.name) <= _LONGEST_TAG_VALUE else self.id

    @property
    def url(self) -> str:
        return f"{self._clusters_url}/{self.id}"

    @property
    def network_mode(self) -> str:
        return str(self.description["spec"].get("containerNetwork", {}).get("mode", "unknown"))

    @property
    def host_network(self) -> Json:
        """The ids of its `vpc` and `subnet`."""
        return Json(self.description["spec"].get("hostNetwork") or {})

    def describe(self) -> Cluster:
        spec, status = self.description["spec"], self.description["status"]
        endpoints = status.get("endpoints") or {}
        if isinstance(endpoints, list):
            endpoints = {each["type"].lower(): each["url"] for each in endpoints}
        return Cluster(
            name=self.name,
            id=self.id,
            status=_STATUSES.get(status["phase"], ClusterStatus.FAILED),
            version=spec["version"],
            endpoint=endpoints.get(self._address or "external") or endpoints.get("internal", ""),
            ours=False,
            account=self.session.project_id,
            region=self.session.region,
            details={"phase": status["phase"], "category": spec.get("category"), "network_mode": self.network_mode},
        )

    def nodes(self) -> list[Json]:
        return list(self.session.call("GET", f"{self.url}/nodes", f"list the nodes of {self.title}").get("items") or ())

    def _obstacle(self) -> str | None:
        """What a write has to wait for. CCE refuses one while the cluster is doing something else."""
        phase = self.session.call("GET", self.url, f"read {self.title}")["status"]["phase"]
        if error := self.unfit_for_writes(phase):
            raise error
        return None if _STATUSES[phase] == ClusterStatus.ACTIVE else f"waiting for the cluster, which is {phase}"

    def unfit_for_writes(self, phase: str) -> GpuReadyError | None:
        """The error for a phase that no wait ends, such as Hibernation."""
        is_fit = _STATUSES.get(phase) in (ClusterStatus.ACTIVE, ClusterStatus.CREATING, ClusterStatus.UPDATING)
        return None if is_fit else GpuReadyError(f"{self.title} is {phase}.", "Run again when it is Available.")

    def when_free(self, write: Callable[[], T]) -> Generator[str, None, T]:
        """Sends a write once CCE takes it. CCE has a plain 403 for "not now" too, so that gets a second try."""
        refusals: list[ForbiddenError] = []

        def attempt() -> T:
            try:
                return write()
            except ForbiddenError as error:
                if refusals:
                    raise
                refusals.append(error)
                raise BusyError(error.problem, error.next_step) from error

        return when_free(attempt, self._obstacle)

    def kubeconfig(self) -> Json:
        """Access with a short-lived certificate. The request is a POST, but it changes nothing.

        The key is not masked: that would damage a kubeconfig that the same task returns.
        """
        action = f"get a certificate for {self.title}"
        issued = self.session.call("POST", f"{self.url}/clustercert", action, {"duration": _CERTIFICATE_DAYS})
        servers = {each["name"]: each["cluster"] for each in issued["clusters"]}
        internal, external = servers["internalCluster"], servers.get("externalCluster")
        if self._address == "external" and not external:
            raise InputError(f"{self.title} has no public address.", "Bind an EIP to it, or use the internal address.")
        chosen = external if external and self._address != "internal" else internal
        authority, user = internal["certificate-authority-data"], issued["users"][0]["user"]
        kubeconfig = build_kubeconfig(self.name, chosen["server"], authority, user)
        entry = kubeconfig["clusters"][0]
        if not self._verify:
            entry["cluster"] = {"server": chosen["server"], "insecure-skip-tls-verify": True}
        elif chosen is external:
            # CCE turns the check off here, as the certificate may lack the EIP. It does name the internal address.
            entry["cluster"]["tls-server-name"] = urlsplit(internal["server"]).hostname
        return kubeconfig

    @property
    def _clusters_url(self) -> str:
        return f"{self.session.cce_url}/projects/{self.session.project_id}/clusters"
