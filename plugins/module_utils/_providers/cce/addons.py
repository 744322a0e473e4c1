"""A cluster's add-ons, the versions that they can have, and the driver addresses that the GPU add-on takes."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache, cached_property
from urllib.parse import urlsplit

from ..._core.inputs import Json, near_miss, refuse, text
from ..._core.versions import version_numbers
from .cluster import CceCluster

GPU_ADDON = "gpu-beta"
AUTOSCALER = "autoscaler"
DRIVER_URL = "nvidia_driver_download_url"
# A stored format. An add-on takes no tags, so the marker is one of its values.
MARKER_VALUE = "gpuready_created_for"

EXAMPLE_DRIVER = "https://us.download.nvidia.com/tesla/570.86.15/NVIDIA-Linux-x86_64-570.86.15.run"


@dataclass(frozen=True)
class Addon:
    uid: str
    version: str
    values: Json
    status: str
    message: str

    @classmethod
    def from_api(cls, item: Json) -> Addon:
        spec, status = item["spec"], item.get("status") or {}
        message = ": ".join(filter(None, (status.get("Reason"), status.get("message"))))
        return cls(
            item["metadata"]["uid"], spec["version"], spec.get("values") or {}, status.get("status", ""), message
        )

    @property
    def custom(self) -> Json:
        return dict(self.values.get("custom") or {})

    @property
    def ours(self) -> bool:
        return MARKER_VALUE in self.custom

    @property
    def has_failed(self) -> bool:
        return "fail" in self.status.lower()

    @property
    def is_busy(self) -> bool:
        """Whether a change to it is under way.

        `abnormal` is not waited out: it can last for as long as no node has GPUs.
        """
        return self.status in ("", "installing", "upgrading", "rollbacking", "deleting")


class Addons:
    def __init__(self, cluster: CceCluster) -> None:
        self._cluster = cluster
        self._session = cluster.session
        self._suitable = cache(self._read_suitable)

    @property
    def url(self) -> str:
        return f"{self._session.addon_url(self._cluster.id)}/addons"

    def read(self) -> dict[str, Addon]:
        action = f"list the add-ons of {self._cluster.title}"
        items = self._session.call("GET", self.url, action, cluster_id=self._cluster.id).get("items") or ()
        return {item["spec"]["addonTemplateName"]: Addon.from_api(item) for item in items}

    @cached_property
    def installed(self) -> dict[str, Addon]:
        return self.read()

    def template(self, name: str, version: str, where: str) -> Json:
        """An add-on at a version that suits the cluster. CCE lists them by date, not by number."""
        suitable = sorted(self._suitable(name), key=version_numbers)
        if suitable and version in ("latest", *suitable):
            return self._suitable(name)[suitable[-1] if version == "latest" else version]
        cluster_version = self._cluster.description["spec"]["version"]
        raise refuse(
            where,
            f"is '{version}', but CCE has no such version of {name} for a cluster at {cluster_version}",
            f"{near_miss(version, suitable)}Use latest, or one of: {', '.join(suitable)}."
            if suitable
            else "Turn the add-on off, or upgrade the cluster.",
        )

    def _read_suitable(self, name: str) -> dict[str, Json]:
        url, spec = f"{self._session.cce_url}/addontemplates", self._cluster.description["spec"]
        listed = self._session.call("GET", url, f"list the versions of {name}", addon_template_name=name)
        return {
            version["version"]: version
            for template in listed.get("items") or ()
            for version in template["spec"]["versions"]
            for support in version.get("supportVersions") or ()
            if support["clusterType"] == spec["type"]
            and any(re.fullmatch(pattern, spec["version"]) for pattern in support["clusterVersion"])
        }


def parse_driver_url(raw: object, where: str) -> str:
    """Checks the address of a driver's installer. CCE does not, and a wrong one shows only as nodes with no GPUs."""
    url = text(raw, where)
    next_step = f"Give the address of a data centre driver's installer, such as {EXAMPLE_DRIVER}."
    if not re.fullmatch(r"https?://[\w.-]+(:[0-9]+)?/[^\s?#]+\.run(\?\S*)?", url):
        raise refuse(where, "is not the http or https address of a .run file", next_step)
    file_name = urlsplit(url).path.rpartition("/")[2]
    if re.search(r"grid|vgpu", file_name, re.IGNORECASE):
        raise refuse(where, f"names {file_name}, a GRID driver, which the add-on cannot use", next_step)
    if "aarch64" in file_name or file_name.startswith("cuda_"):
        raise refuse(where, f"names {file_name}, which is not a driver for x86-64", next_step)
    return url
