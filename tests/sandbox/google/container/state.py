"""What GKE remembers."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
from collections import Counter
from dataclasses import dataclass, field

from tests.sandbox.google import catalog
from tests.sandbox.google.errors import Json, not_found
from tests.sandbox.kube import KubeCluster


@dataclass
class NodePool:
    cluster_name: str
    body: Json
    targets: dict[str, int]  # each zone's instance group's size
    running: dict[str, int] = field(default_factory=dict)
    rolls: int = 0  # how often all its nodes were made anew
    hides_groups: bool = False  # Compute Engine does not find the instance groups that it names
    launch_errors: dict[str, list[Json]] = field(default_factory=dict)  # by zone; they stay when machines have come
    # By the names of machines.
    going: set[str] = field(default_factory=set)
    deleted: set[str] = field(default_factory=set)
    resets: Counter[str] = field(default_factory=Counter)

    @property
    def name(self) -> str:
        return str(self.body["name"])

    @property
    def config(self) -> Json:
        config: Json = self.body["config"]
        return config

    @property
    def accelerator(self) -> Json:
        return next(iter(self.config.get("accelerators", [])), {})

    @property
    def gpus(self) -> int:
        """On each node."""
        return int(self.accelerator.get("acceleratorCount", 0))

    @property
    def etag(self) -> str:
        return _checksum(self.body)

    def machines(self, zone: str) -> list[str]:
        """The names of those that run. None is given twice."""
        names = (f"gke-{self.cluster_name}-{self.name}-{zone[-1]}{self.rolls}-{n}" for n in itertools.count())
        return list(itertools.islice((name for name in names if name not in self.deleted), self.running.get(zone, 0)))

    def group_name(self, zone: str) -> str:
        return f"gke-{self.cluster_name}-{self.name}-{zone[-1]}-grp"

    def view(self, project: str) -> Json:
        zones = f"https://www.googleapis.com/compute/v1/projects/{project}/zones"
        urls = [f"{zones}/{zone}/instanceGroupManagers/{self.group_name(zone)}" for zone in self.targets]
        return {**self.body, "etag": self.etag, "instanceGroupUrls": urls}


@dataclass
class GkeCluster:
    body: Json
    pools: dict[str, NodePool] = field(default_factory=dict)
    # The running operations, by the pool that each holds. None stands for the whole cluster.
    holders: dict[str | None, str] = field(default_factory=dict)
    control_plane: KubeCluster | None = None
    cleanup: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    @property
    def name(self) -> str:
        return str(self.body["name"])

    @property
    def region(self) -> str:
        return catalog.region_of(self.body["location"])

    @property
    def channel(self) -> str | None:
        channel = self.body["releaseChannel"].get("channel", "UNSPECIFIED")
        return None if channel == "UNSPECIFIED" else channel

    @property
    def etag(self) -> str:
        return _checksum(self.body)

    def pool(self, name: str) -> NodePool:
        if name not in self.pools:
            raise not_found(f"node pool {name}")
        return self.pools[name]

    def view(self, project: str) -> Json:
        return {**self.body, "etag": self.etag, "nodePools": [pool.view(project) for pool in self.pools.values()]}


def _checksum(body: Json) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()[:16]


def version_key(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.replace("-gke", "").split("."))


def matching_version(wanted: str, offered: tuple[str, ...]) -> str | None:
    """The newest that an alias such as 1.34 or latest stands for."""
    fits = (each for each in offered if wanted in (each, "latest") or each.startswith((f"{wanted}.", f"{wanted}-")))
    return next(fits, None)
