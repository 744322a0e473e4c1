"""What the stand-in's regions offer."""

from __future__ import annotations

from dataclasses import dataclass

ZONES = {"us-central1": ("a", "b", "c", "f"), "europe-west4": ("a", "b", "c")}
VERSIONS = (
    *("1.36.2-gke.1368000", "1.35.1-gke.1396000"),
    *("1.34.3-gke.1051000", "1.34.1-gke.1431000", "1.33.5-gke.2100000"),
)
DEFAULT_VERSION = VERSIONS[2]
CHANNELS = {"RAPID": VERSIONS[:3], "REGULAR": VERSIONS[2:], "STABLE": VERSIONS[3:], "EXTENDED": VERSIONS[2:]}
DISK_TYPES = ("pd-standard", "pd-balanced", "pd-ssd", "hyperdisk-balanced")
# Cards for N1 machines: the most on one machine, and the zones' letters.
ATTACHABLE = {"nvidia-tesla-t4": (4, "abc"), "nvidia-tesla-v100": (8, "a")}


@dataclass(frozen=True)
class MachineType:
    vcpus: int = 0
    accelerator: str = ""
    count: int = 0
    local_ssds: int = 0
    zones: str = "abcf"
    architecture: str = "X86_64"


MACHINE_TYPES = {
    "e2-medium": MachineType(2),
    "e2-standard-2": MachineType(2),
    "e2-standard-4": MachineType(4),
    "c4a-standard-4": MachineType(4, architecture="ARM64"),
    "n1-standard-8": MachineType(8),
    "n1-standard-16": MachineType(16),
    "g2-standard-4": MachineType(4, "nvidia-l4", 1, zones="abc"),
    "g2-standard-8": MachineType(8, "nvidia-l4", 1, zones="abc"),
    "g2-standard-48": MachineType(48, "nvidia-l4", 4, zones="abc"),
    "a2-highgpu-1g": MachineType(12, "nvidia-tesla-a100", 1),
    "a3-highgpu-1g": MachineType(26, "nvidia-h100-80gb", 1, 2, "ac"),
    "a3-highgpu-8g": MachineType(208, "nvidia-h100-80gb", 8, 16, "ac"),
    "a3-edgegpu-8g": MachineType(208, "nvidia-h100-80gb", 8, 16, "a"),
    "a3-megagpu-8g": MachineType(208, "nvidia-h100-mega-80gb", 8, 16, "ac"),
    "a3-ultragpu-8g": MachineType(224, "nvidia-h200-141gb", 8, 32, "b"),
    "a4-highgpu-8g": MachineType(224, "nvidia-b200", 8, 32, "b"),
    "a4x-highgpu-4g": MachineType(140, "nvidia-gb200", 4, 4, "a", "ARM64"),
    "ct5lp-hightpu-4t": MachineType(112, "ct5lp", 4, zones="a"),
}


def zones_of(region: str) -> list[str]:
    return [f"{region}-{letter}" for letter in ZONES.get(region, ())]


def region_of(location: str) -> str:
    return location if location in ZONES else location.rpartition("-")[0]


def machine_type(name: str, zone: str) -> MachineType | None:
    found = MACHINE_TYPES.get(name)
    return found if found and zone in zones_of(region_of(zone)) and zone[-1] in found.zones else None


def most_cards(accelerator: str, zone: str) -> int:
    most, letters = ATTACHABLE.get(accelerator, (0, ""))
    return most if zone[-1] in letters else 0
