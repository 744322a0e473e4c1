"""The Kubernetes versions that EKS offers, and how long it supports them."""

from __future__ import annotations

from functools import cached_property

from ..._clusters.request import ClusterRequest
from ..._core.inputs import Json, refuse
from ..._core.run import Run
from ..._core.versions import version_numbers
from .cluster import EksCluster


class Support:
    def __init__(self, cluster: EksCluster, run: Run) -> None:
        self._cluster = cluster
        self._run = run

    @cached_property
    def _offered(self) -> dict[str, Json]:
        found = self._cluster.aws.pages("eks", "describe_cluster_versions", "list EKS's versions", "clusterVersions")
        return {each["clusterVersion"]: each for each in found if each.get("versionStatus") != "UNSUPPORTED"}

    @property
    def default(self) -> str | None:
        return next((name for name, each in self._offered.items() if each.get("defaultVersion")), None)

    def require_offered(self, version: str, request: ClusterRequest) -> None:
        if version not in self._offered:
            next_step = f"Use one of: {', '.join(self._offered)}."
            raise refuse(f"{request.title}: version", f"is {version}, which EKS does not offer", next_step)
        self.warn_unless_standard(version)

    def warn_unless_standard(self, version: str) -> None:
        if not self._is_standard(version):
            good = sorted(filter(self._is_standard, self._offered), key=version_numbers)
            self._run.warn(
                f"Kubernetes {version} of {self._cluster.title} is out of standard support, so EKS charges more for "
                f"each hour. Move to {' or '.join(good) or 'a newer version'}."
            )

    def _is_standard(self, version: str) -> bool:
        facts = self._offered.get(version)
        if facts is None or facts.get("versionStatus") == "EXTENDED_SUPPORT":
            return False
        end = facts.get("endOfStandardSupportDate")
        return end is None or bool(end.timestamp() > self._run.clock.now())
