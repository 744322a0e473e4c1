"""What AWS tells of its offers: the price list, quotas, spot prices and placement scores. The prices are made up."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING

from moto.ec2.models.instance_types import INSTANCE_TYPES

from tests.sandbox.aws.errors import AwsError
from tests.sandbox.aws.wire import Call, Json

if TYPE_CHECKING:
    from tests.sandbox.aws.region import Region

_QUOTAS = {
    "L-DB2E81BA": "Running On-Demand G and VT instances",
    "L-3819A6DF": "All G and VT Spot Instance Requests",
    "L-417A185B": "Running On-Demand P instances",
    "L-7212CCBC": "All P Spot Instance Requests",
}
_VPC_QUOTAS = {
    "L-F678F1CE": "VPCs per Region",
    "L-A4707A72": "Internet gateways per Region",
    "L-FE5A380F": "NAT gateways per Availability Zone",
}
_AMPLE_VCPUS = 100_000
_PRICE_LIST_REGIONS = ("us-east-1", "eu-central-1", "ap-south-1")
_PLAIN = {
    "operatingSystem": "Linux",
    "tenancy": "Shared",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
    "marketoption": "OnDemand",
}
# The products of one type, each with its multiple of the plain price.
_PRODUCTS: tuple[tuple[Json, float], ...] = (
    ({"operatingSystem": "Windows"}, 1.5),
    ({"tenancy": "Dedicated"}, 1.1),
    ({"preInstalledSw": "SQL Std"}, 2),
    ({"capacitystatus": "AllocatedCapacityReservation"}, 0),
    ({"marketoption": "CapacityBlock"}, 0),
    ({}, 1),
)


def vcpus(instance_type: str) -> int:
    return int(INSTANCE_TYPES[instance_type]["VCpuInfo"]["DefaultVCpus"])


def list_price(instance_type: str) -> float:
    gpus = INSTANCE_TYPES[instance_type].get("GpuInfo", {}).get("TotalGpuMemoryInMiB", 0)
    return round(vcpus(instance_type) / 20 + gpus / 30_000, 2)


def quota_code(instance_type: str, spot: bool) -> str | None:
    family = re.match("[a-z]*", instance_type)
    codes = {"p": ("L-417A185B", "L-7212CCBC")} | dict.fromkeys(("g", "gr", "vt"), ("L-DB2E81BA", "L-3819A6DF"))
    return codes[family[0]][spot] if family and family[0] in codes else None


class Market:
    def __init__(self, region: Region) -> None:
        self._region = region

    def limit(self, code: str) -> float:
        return self._region.aws.quotas.get(code, _AMPLE_VCPUS)

    def get_service_quota(self, call: Call) -> Json:
        service, code = call.params["ServiceCode"], call.params["QuotaCode"]
        names = {"ec2": _QUOTAS, "vpc": _VPC_QUOTAS}.get(service, {})
        if code not in names:
            raise AwsError("NoSuchResourceException", "The request failed because the specified quota does not exist.")
        quota = {"ServiceCode": service, "QuotaCode": code, "QuotaName": names[code], "Unit": "None"}
        return {"Quota": quota | {"Value": float(self.limit(code)), "Adjustable": True, "GlobalQuota": False}}

    def get_products(self, call: Call) -> Json:
        if call.region not in _PRICE_LIST_REGIONS:
            raise AwsError("NotSimulated", f"The price list has no endpoint in {call.region}.")
        terms = {each["Field"]: each["Value"] for each in call.params.get("Filters", [])}
        name, products = terms.get("instanceType"), []
        is_sold = call.params["ServiceCode"] == "AmazonEC2" and name in INSTANCE_TYPES
        for index, (variant, factor) in enumerate(_PRODUCTS if is_sold else ()):
            attributes = {"instanceType": name, "regionCode": terms.get("regionCode"), **_PLAIN, **variant}
            if all(attributes.get(field) == value for field, value in terms.items()):
                dimension = {"unit": "Hrs", "pricePerUnit": {"USD": f"{list_price(str(name)) * factor:.10f}"}}
                term = {f"SKU{index}.TERM": {"priceDimensions": {f"SKU{index}.TERM.RATE": dimension}}}
                products.append(json.dumps({"product": {"attributes": attributes}, "terms": {"OnDemand": term}}))
        return call.paged("PriceList", products)

    def _zones_offering(self, instance_type: str) -> list[str]:
        found = self._region.ec2.offerings([instance_type])
        return sorted(each["Location"] for each in found)

    def describe_spot_price_history(self, call: Call) -> Json:
        """Each zone is dearer than the one before. Prices last changed an hour ago, when they fell by half."""
        now, systems = self._region.aws.timeline.now(), {"Linux/UNIX": 1, "Windows": 2}
        changes = [(3600, 1)] if "StartTime" in call.params else [(3600, 1), (86400, 2)]
        history = [
            {
                "InstanceType": name,
                "AvailabilityZone": zone,
                "ProductDescription": system,
                "SpotPrice": f"{list_price(name) * (3 + index) / 10 * systems[system] * factor:.6f}",
                "Timestamp": now - age,
            }
            for age, factor in changes
            for name in call.params["InstanceTypes"]
            for index, zone in enumerate(self._zones_offering(name))
            for system in call.params.get("ProductDescriptions", systems)
        ]
        return call.paged("SpotPriceHistory", history)

    def get_spot_placement_scores(self, call: Call) -> Json:
        in_stock = [name for name in call.params["InstanceTypes"] if not self._region.aws.is_out_of(name)]
        score = 9 if len(in_stock) >= 3 else 1
        regions = call.params.get("RegionNames") or [call.region]
        return call.paged("SpotPlacementScores", [{"Region": name, "Score": score} for name in regions])
