"""The seam between a cloud stand-in, which makes machines, and the cluster that they join."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from tests.sandbox.kube import Api


@dataclass(frozen=True, kw_only=True)
class Machine:
    """One machine: what its kubelet registers, its hardware, and what its image holds."""

    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: Sequence[Mapping[str, str]] = ()  # as in a Node's spec
    provider_id: str = ""
    reboots: int = 0  # each gives its Node a new boot id
    arch: str = "amd64"
    os_image: str = "Ubuntu 24.04.3 LTS"
    kubelet_version: str = "v1.34.3"
    container_runtime: str = "containerd://2.1.4"
    gpus: int = 0
    gpu_model: str = ""
    efa_interfaces: int = 0
    has_driver: bool = False
    has_toolkit: bool = False
    has_device_plugin: bool = False  # part of the OS, as on Bottlerocket
    nvidia_is_default_runtime: bool = False


class Cluster(Protocol):
    """A cluster's control plane, as a cloud sees it."""

    @property
    def endpoint(self) -> str: ...

    @property
    def ca_pem(self) -> str: ...

    @property
    def admin_certificate(self) -> tuple[str, str]:
        """A client certificate and its key, in PEM."""

    @property
    def api(self) -> Api:
        """Where a cloud's add-ons make their objects."""

    def set_machines(self, group: str, machines: Sequence[Machine]) -> None:
        """Make these the machines of a group: join new ones, remove missing ones, relabel and retaint the rest."""

    def stop(self) -> None: ...


# Takes a bearer token. Gives the name of the administrator that it proves, or None.
Authenticator = Callable[[str], str | None]
ClusterFactory = Callable[[str, Authenticator], Cluster]
