"""Kubernetes versions, and the EKS-optimized images that exist for them."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

DEFAULT_VERSION = "1.36"
OLDEST_STANDARD_SUPPORT = "1.35"
PATCH_VERSIONS = {
    "1.31": "1.31.13",
    "1.32": "1.32.9",
    "1.33": "1.33.5",
    "1.34": "1.34.3",
    "1.35": "1.35.2",
    "1.36": "1.36.1",
}


def minor(version: str) -> int:
    return int(version.split(".")[1])


@dataclass(frozen=True)
class Image:
    """What an amiType holds. It is read from the name, so types that a test invents work too."""

    ami_type: str

    @property
    def is_custom(self) -> bool:
        return self.ami_type == "CUSTOM"

    @property
    def is_bottlerocket(self) -> bool:
        return self.ami_type.startswith("BOTTLEROCKET")

    @property
    def architecture(self) -> str:
        return "arm64" if "_ARM_64" in self.ami_type else "x86_64"

    @property
    def has_nvidia(self) -> bool:
        return "_NVIDIA" in self.ami_type or self.ami_type.endswith("_GPU")

    @property
    def os_name(self) -> str:
        names = {"AL2": "Amazon Linux 2", "BOTTLEROCKET": "Bottlerocket OS 1.52.0", "CUSTOM": "Ubuntu 24.04.3 LTS"}
        return names.get(self.ami_type.split("_")[0], "Amazon Linux 2023.9.20261201")

    def exists_for(self, version: str) -> bool:
        return not (self.ami_type.startswith("AL2_") and minor(version) >= 33)

    def release(self, version: str, date: str) -> str:
        return f"1.52.0-{date}" if self.is_bottlerocket else f"{PATCH_VERSIONS[version]}-{date}"

    def image_id(self, release: str) -> str:
        return "ami-" + hashlib.sha256(f"{self.ami_type} {release}".encode()).hexdigest()[:17]
