"""The VM sizes of the one region."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tests.sandbox.azure.wire import Json

LOCATION = "eastus2"


@dataclass(frozen=True)
class VmSize:
    name: str
    gpus: int = 0
    product: str = ""  # empty for GPUs that are not NVIDIA's
    zones: tuple[str, ...] = ("1", "2", "3")
    restricted: bool = False
    local_gb: int = 0  # the room for an ephemeral OS disk
    closed_zones: tuple[str, ...] = ()  # to this subscription

    @property
    def cores(self) -> int:
        return int(re.findall("[0-9]+", self.name)[0])

    @property
    def family(self) -> str:
        """Azure's names follow no one pattern."""
        letters = re.sub("[0-9]+|_", "", self.name.removeprefix("Standard_"), count=1).replace("_", "")
        return "Standard NCASv3_T4 Family" if "_T4_" in self.name else f"standard{letters}Family"

    @property
    def has_mig(self) -> bool:
        return any(model in self.product for model in ("A100", "H100", "H200"))

    def sku(self) -> Json:
        restriction = {
            "type": "Location",
            "values": [LOCATION],
            "restrictionInfo": {"locations": [LOCATION]},
            "reasonCode": "NotAvailableForSubscription",
        }
        of_zones = restriction | {"type": "Zone", "restrictionInfo": {"zones": list(self.closed_zones)}}
        capabilities = {
            "vCPUs": self.cores,
            "MaxResourceVolumeMB": self.local_gb * 1024,
            "EphemeralOSDiskSupported": bool(self.local_gb),
            **({"GPUs": self.gpus} if self.gpus else {}),
        }
        return {
            "resourceType": "virtualMachines",
            "name": self.name,
            "family": self.family,
            "locations": [LOCATION],
            "locationInfo": [{"location": LOCATION, "zones": list(self.zones)}],
            "capabilities": [{"name": name, "value": str(value)} for name, value in capabilities.items()],
            "restrictions": [restriction] * self.restricted + [of_zones] * bool(self.closed_zones),
        }


SIZES = {
    size.name.lower(): size
    for size in (
        VmSize("Standard_D4s_v5"),
        VmSize("Standard_NC144ds_xl_RTXPRO6000BSE_v6", 1, "NVIDIA RTX PRO 6000 Blackwell Server Edition"),
        VmSize("Standard_NC4as_T4_v3", 1, "Tesla T4", local_gb=176),
        VmSize("Standard_NC64as_T4_v3", 4, "Tesla T4", local_gb=2816),
        VmSize("Standard_NC6s_v3", 1, "Tesla V100-PCIE-16GB", local_gb=320),
        VmSize("Standard_NV6ads_A10_v5", 1, "NVIDIA A10-4Q", local_gb=180),
        VmSize("Standard_NC48ads_A100_v4", 2, "NVIDIA A100 80GB PCIe", closed_zones=("2",)),
        VmSize("Standard_NV36ads_A10_v5", 1, "NVIDIA A10-24Q", local_gb=1440),
        VmSize("Standard_NC24ads_A100_v4", 1, "NVIDIA A100 80GB PCIe", zones=("1", "3")),
        VmSize("Standard_ND96asr_v4", 8, "NVIDIA A100-SXM4-40GB", local_gb=2900),
        VmSize("Standard_ND96isr_H100_v5", 8, "NVIDIA H100 80GB HBM3", restricted=True),
        VmSize("Standard_ND128isr_NDR_GB200_v6", 4, "NVIDIA GB200"),
        VmSize("Standard_ND96isr_MI300X_v5", 8),
    )
}
SKUS = [{"resourceType": "disks", "name": "Premium_LRS"}, *(size.sku() for size in SIZES.values())]
